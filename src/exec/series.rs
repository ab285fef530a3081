//! `range` and `generate_series` with bounds that are known only at run time.
//!
//! The input, usually one row, is materialized. Each of its rows then becomes a stage, whose morsels generate the values
//! in parallel, so memory does not depend on the length of a series.

use super::pipeline::{Operator, Pipeline, chain_operators, create_source, defer_operator};
use crate::expr::Projection;
use crate::plan::Series;
use crate::runtime::{Context, Result};
use crate::table::{Batch, SelectionVector, SeriesTable, Table};

pub(super) fn build_operator<'a>(input: Pipeline<'a>, series: &'a Series) -> Result<Box<dyn Operator + 'a>> {
    let (projection, context) = (Projection::new(&series.bounds, &input.schema)?, input.context);
    Ok(defer_operator(move || {
        let split_rows = |batch: Batch| Ok(Vec::from_iter((0..batch.row_count()).map(|row| batch.slice(row, 1))));
        let rows = input.map_collect(split_rows)?.into_iter().flatten();
        Ok(chain_operators(rows.map(move |row| {
            let bounds = projection.apply(&row)?;
            let table =
                SeriesTable::new(&[0, 1, 2].map(|index| bounds.get_column(index).get_value(0)), series.is_inclusive)?;
            Ok(expand_row(row, table, context))
        })))
    }))
}

/// Returns an operator that emits the single `row` once for each value of `table`, followed by that value.
fn expand_row(row: Batch, table: SeriesTable, context: &Context) -> Box<dyn Operator + '_> {
    create_source(table.morsel_count(), usize::MAX, move |morsel, emit| {
        let values = table.read_morsel(morsel, &[0], context)?;
        let repeated_row = row.take(SelectionVector::new(vec![0; values.row_count()]));
        repeated_row.append_columns(values).iter_slices().try_for_each(emit)
    })
}
