//! ORDER BY: a stable external sort.
//!
//! The input is materialized in chunks, after pruning if there is a limit (`top_n`). If it fits the operator budget, it
//! is concatenated and only row indices are sorted (`order`); values are gathered later, by the threads that consume
//! them. Otherwise it is sorted into runs of at most that size, which can spill and are then merged (`merge`).
//!
//! Windows and medians read sorted rows by position (`row_buffer`), and find where their keys change (`peer_groups`).

mod external_sort;
mod merge;
mod order;
mod peer_groups;
mod row_buffer;
mod top_n;

pub(super) use external_sort::{SortChunk, SortedRows};
pub(super) use order::{SortColumn, SortOrder, find_value_changes};
pub(super) use peer_groups::PeerGroups;
pub(super) use row_buffer::{RowBuffer, compute_offsets};

use super::pipeline::{Operator, Pipeline, append_projection, defer_operator, get_physical_types};
use crate::expr::Projection;
use crate::plan::{Expr, SortKey};
use crate::runtime::Result;

/// Builds an operator that emits the rows of `input` ordered by `keys`, up to `limit`.
pub fn build_operator<'a>(
    input: Pipeline<'a>,
    keys: &'a [SortKey],
    limit: Option<usize>,
) -> Result<Box<dyn Operator + 'a>> {
    let (context, mut physical_types) = (input.context, get_physical_types(&input.schema));
    let output_column_count = physical_types.len();
    // A key that is not an input column is computed and appended as an extra column.
    let mut computed_keys: Vec<&Expr> = Vec::new();
    let sort_columns = keys.iter().map(|key| {
        let input_index = input.schema.iter().position(|&(id, _)| key.expr.as_column() == Some(id));
        let column_index = input_index.unwrap_or_else(|| {
            computed_keys.push(&key.expr);
            physical_types.push(key.expr.ty.physical_type());
            physical_types.len() - 1
        });
        SortColumn::from_sort_key(column_index, key)
    });
    let order = SortOrder { columns: sort_columns.collect(), physical_types };
    let projection = Projection::new(computed_keys, &input.schema)?;
    let input = Pipeline { operator: append_projection(input.operator, projection), ..input };
    Ok(defer_operator(move || {
        let chunks = match limit {
            Some(0) => Vec::new(),
            Some(limit) => top_n::collect_candidates(input, &order, limit)?,
            None => input.map_collect(|batch| SortChunk::new(&batch, context))?,
        };
        Ok(SortedRows::new(chunks, order, context)?.into_operator(
            output_column_count,
            limit.unwrap_or(usize::MAX),
            context,
        ))
    }))
}
