//! Table scan with min/max pruning: a morsel is skipped if its column bounds prove that no row passes the filter.

use std::sync::Arc;

use super::pipeline::{Operator, create_source};
use crate::plan::{ColumnId, Comparison, PruningPredicate};
use crate::runtime::Context;
use crate::table::{Table, Value};

/// Builds an operator that reads `columns` of `table`: pairs of an output id and the index of a table column.
pub(super) fn build_operator<'a>(
    table: Arc<dyn Table>,
    columns: &[(ColumnId, usize)],
    pruning_predicates: &'a [PruningPredicate],
    context: &'a Context,
) -> Box<dyn Operator + 'a> {
    let column_indices: Vec<usize> = columns.iter().map(|(_, column_index)| *column_index).collect();
    create_source(table.morsel_count(), usize::MAX, move |morsel, emit| {
        let excludes_morsel = |predicate: &PruningPredicate| {
            table
                .get_morsel_bounds(morsel, predicate.column_index)
                .is_some_and(|bounds| excludes_range(predicate, &bounds))
        };
        if pruning_predicates.iter().any(excludes_morsel) {
            return Ok(());
        }
        table.read_morsel(morsel, &column_indices, context)?.iter_slices().try_for_each(emit)
    })
}

/// Returns whether no value between `min` and `max` satisfies `predicate`.
fn excludes_range(predicate: &PruningPredicate, (min, max): &(Value, Value)) -> bool {
    let constant = &predicate.constant;
    match predicate.comparison {
        Comparison::Eq => constant < min || constant > max,
        Comparison::Lt => min >= constant,
        Comparison::LtEq => min > constant,
        Comparison::Gt => max <= constant,
        Comparison::GtEq => max < constant,
        Comparison::NotEq | Comparison::Distinct | Comparison::NotDistinct => false,
    }
}
