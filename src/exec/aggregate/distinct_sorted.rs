//! Aggregate inputs that are deduplicated or sorted before they are aggregated.
//!
//! DISTINCT groups by all the input's columns. ORDER BY and medians use the external sort. Both can spill.

use super::inputs::AggregateInput;
use super::layout::AggregateLayout;
use super::merge;
use super::partial::{Grouping, PartialAggregator, PartialOutput, PayloadKind};
use crate::exec::pipeline::{Operator, Pipeline, create_source};
use crate::exec::sort::{PeerGroups, RowBuffer, SortChunk, SortColumn, SortOrder, SortedRows};
use crate::runtime::{Context, Result};
use crate::table::{Batch, LazyColumn, SelectionVector};

pub(super) struct DistinctOrSortedInput<'a> {
    input: AggregateInput,
    /// Groups by all the columns of `input`.
    distinct_grouping: Grouping<'a>,
}

/// Collects the rows of one task.
pub(super) struct LocalState<'a> {
    source: &'a DistinctOrSortedInput<'a>,
    aggregator: PartialAggregator<'a>,
    sort_chunks: Vec<SortChunk>,
}

/// Buffered input rows: `partials` for a DISTINCT input, and `sort_chunks` for any other.
#[derive(Default)]
pub(super) struct BufferedRows {
    partials: Vec<PartialOutput>,
    sort_chunks: Vec<SortChunk>,
}

impl LocalState<'_> {
    /// Buffers the columns of `batch` that the aggregate input uses.
    pub fn push_batch(&mut self, batch: &Batch) -> Result<()> {
        let input_batch = batch.project(&self.source.input.column_indices);
        if self.source.input.is_distinct {
            return self.aggregator.push_batch(PayloadKind::Rows(0), &input_batch);
        }
        self.sort_chunks.push(create_sort_chunk(
            &self.source.input,
            &input_batch,
            self.source.distinct_grouping.context,
        )?);
        Ok(())
    }

    pub fn finish(self) -> Result<BufferedRows> {
        Ok(BufferedRows { partials: self.aggregator.finish()?, sort_chunks: self.sort_chunks })
    }
}

impl BufferedRows {
    pub fn append(&mut self, other: Self) {
        self.partials.extend(other.partials);
        self.sort_chunks.extend(other.sort_chunks);
    }
}

impl<'a> DistinctOrSortedInput<'a> {
    pub fn new(input: AggregateInput, main_grouping: &Grouping<'a>) -> Self {
        let (key_types, layouts) = (input.physical_types.clone(), vec![AggregateLayout::default()]);
        Self { input, distinct_grouping: Grouping { key_types, layouts, outputs: Vec::new(), ..*main_grouping } }
    }

    pub fn create_local_state(&self) -> LocalState<'_> {
        LocalState {
            source: self,
            aggregator: self.distinct_grouping.create_aggregator(0, 0..1),
            sort_chunks: Vec::new(),
        }
    }

    /// Returns the deduplicated or sorted rows of `buffered`. The first `key_count` columns are the group keys.
    pub fn into_pipeline(self, buffered: BufferedRows, key_count: usize) -> Result<Pipeline<'a>> {
        let (input, context) = (self.input, self.distinct_grouping.context);
        let to_pipeline = |operator| Pipeline { operator, schema: Vec::new(), context };
        let sort_chunks = match (input.is_distinct, input.is_sorted()) {
            (true, false) => {
                return merge::build_merge_operator(self.distinct_grouping, buffered.partials).map(to_pipeline);
            }
            (true, true) => to_pipeline(merge::build_merge_operator(self.distinct_grouping, buffered.partials)?)
                .map_collect(|batch| create_sort_chunk(&input, &batch, context))?,
            (false, _) => buffered.sort_chunks,
        };
        let column_count = input.physical_types.len();
        let sort_columns =
            if input.is_median { (0..column_count).map(SortColumn::ascending).collect() } else { input.order };
        let total_bytes = sort_chunks.iter().map(SortChunk::bytes).sum();
        let sorted = SortedRows::new(
            sort_chunks,
            SortOrder { columns: sort_columns, physical_types: input.physical_types },
            context,
        )?;
        Ok(to_pipeline(match input.is_median {
            true => scan_middle_rows(
                sorted.materialize(context)?.with_total_bytes(total_bytes, context),
                key_count,
                context,
            )?,
            false => sorted.into_operator(column_count, usize::MAX, context),
        }))
    }
}

fn create_sort_chunk(input: &AggregateInput, batch: &Batch, context: &Context) -> Result<SortChunk> {
    let nulls = batch.columns().last().filter(|_| input.is_median).and_then(LazyColumn::gather_nulls);
    SortChunk::new(&nulls.map_or_else(|| batch.clone(), |nulls| batch.filter(nulls.inner())), context)
}

/// Returns an operator that emits the one or two middle rows of each group. `buffer` is sorted, and has `key_count`
/// key columns followed by the value.
fn scan_middle_rows<'a>(buffer: RowBuffer, key_count: usize, context: &Context) -> Result<Box<dyn Operator + 'a>> {
    let column_indices: Vec<usize> = (0..=key_count).collect();
    let groups = PeerGroups::new(&buffer, &column_indices[..key_count], None, context)?;
    Ok(create_source(buffer.block_count(), usize::MAX, move |block_index, emit| {
        let (block_rows, boundaries) = (buffer.block(block_index), groups.get_boundaries(block_index)?);
        let middle_rows =
            boundaries.windows(2).flat_map(|group| (group[0] + group[1] - 1) / 2..=(group[0] + group[1]) / 2);
        let middle_rows = middle_rows.filter(|row| block_rows.contains(row)).map(|row| (row - block_rows.start) as u32);
        let selection = SelectionVector::new(middle_rows.collect::<Vec<_>>());
        buffer.read_range(block_rows, &column_indices)?.take(selection).iter_slices().try_for_each(emit)
    }))
}
