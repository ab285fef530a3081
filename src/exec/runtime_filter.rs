//! Runtime filters: semi-join filters pushed from a join's build side down into its probe side.
//!
//! A join reads its build side before any operator below its probe side runs. It can therefore publish a filter of
//! its keys in time to remove rows without a match before other joins and aggregates process them. Filters are
//! optional: omitting one, because it is unselective or would exceed the operator budget, does not change the result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::metrics::OperatorMetrics;
use super::pipeline::{Pipeline, map_batches};
use crate::join::KeyFilter;
use crate::plan::{ColumnId, PublishedFilter};
use crate::runtime::{Context, Result};
use crate::table::{Batch, Chunk, SelectionVector};

/// The peak memory that building a filter takes for each build row.
const BYTES_PER_BUILD_ROW: usize = 16;

/// The slot in which a join publishes the filter of one key.
pub(super) struct RuntimeFilterSlot {
    filter: OnceLock<KeyFilter>,
    max_build_rows: usize,
}

impl RuntimeFilterSlot {
    pub fn new(filter: &PublishedFilter) -> Self {
        Self { filter: OnceLock::new(), max_build_rows: filter.max_build_rows }
    }

    /// Builds the filter from `column_index` of `build_chunks`, unless they are too many for the plan or the budget.
    pub fn build_filter(&self, build_chunks: &[Chunk], column_index: usize, context: &Context) -> Result<()> {
        let row_count: usize = build_chunks.iter().map(Chunk::row_count).sum();
        if row_count < self.max_build_rows && BYTES_PER_BUILD_ROW * row_count <= context.memory.operator_budget() {
            let read_keys = |chunk_index: usize| build_chunks[chunk_index].read(&[column_index]);
            let filter = KeyFilter::new(build_chunks.len(), read_keys, context)?;
            self.filter.get_or_init(|| filter);
        }
        Ok(())
    }
}

/// Applies the filters in `slots` that have been built to their columns, most selective first. A sample of each batch
/// decides which are selective enough to apply, so that the choice does not depend on timing.
pub(super) fn apply_filters<'a>(
    input: Pipeline<'a>,
    slots: impl Iterator<Item = (ColumnId, Arc<RuntimeFilterSlot>)>,
    metrics: Arc<OperatorMetrics>,
) -> Pipeline<'a> {
    const SAMPLE_ROWS: usize = 64;
    let find_column_index = |column| input.schema.iter().position(|(id, _)| *id == column);
    let slots: Vec<_> = slots.filter_map(|(column, slot)| Some((find_column_index(column)?, slot))).collect();
    if slots.is_empty() {
        return input;
    }
    let operator = map_batches(input.operator, move |mut batch: Batch| {
        let input_row_count = batch.row_count();
        let sample = batch.take(SelectionVector::sample(input_row_count, SAMPLE_ROWS));
        let filters = slots.iter().filter_map(|(column_index, slot)| Some((*column_index, slot.filter.get()?)));
        let mut filters: Vec<_> = filters
            .map(|(column_index, filter)| {
                (filter.test_column(sample.get_column(column_index)).count_set_bits(), column_index, filter)
            })
            .collect();
        filters.retain(|&(pass_count, ..)| 8 * pass_count < 7 * sample.row_count());
        filters.sort_by_key(|&(pass_count, ..)| pass_count);
        for (_, column_index, filter) in filters {
            batch = batch.filter(&filter.test_column(batch.get_column(column_index)));
        }
        metrics.semi_join_filtered_rows.fetch_add((input_row_count - batch.row_count()) as u64, Relaxed);
        Ok(batch)
    });
    Pipeline { operator, ..input }
}
