//! Top-n per partition: the rows whose `row_number` or `rank` is at most n, in input order. It also serves DISTINCT ON.
//!
//! Each task buffers a block of rows, groups it by partition, and selects the n-th smallest value of the first sort key
//! in each group. A row with a greater value has n rows before it, and is dropped. The remaining candidates include
//! every row that sorts before one of the result, so an ordinary window over them computes the true ranks.
//!
//! For n = 1 and at most one sort key, a partition's first row is an `arg_min` or `arg_max`, and nothing is sorted.
//!
//! A block is bounded by a share of the operator budget. Candidates are kept in chunks, which spill.

use super::hash_window::HashWindow;
use super::{BufferedInput, Window};
use crate::exec::aggregate::GroupTable;
use crate::exec::pipeline::{ChunkScan, Operator, Pipeline, create_source, defer_operator, map_batches};
use crate::exec::sort::compute_offsets;
use crate::expr::Projection;
use crate::plan::{SortKey, TopNPerPartition, WindowFunction, WindowStrategy};
use crate::runtime::{Context, Result};
use crate::table::sort::Ordinals;
use crate::table::{Batch, Chunk, Column, PhysicalType, build_mask};

/// Each task keeps up to n rows of every partition, so fewer tasks leave fewer candidates.
const MAX_TASKS: usize = 8;
const MAX_BLOCK_BYTES: usize = 64 << 20;
/// The memory for a row's group id, and for its sort value in input order and in group order.
const SELECTION_BYTES_PER_ROW: usize = 20;

/// Builds an operator that emits the columns of `input`, followed by the result of the call.
pub fn build_top_n_operator<'a>(input: Pipeline<'a>, top_n: &'a TopNPerPartition) -> Result<Box<dyn Operator + 'a>> {
    let TopNPerPartition { partition_by, order_by, call, limit } = top_n;
    if *limit == 1
        && call.1.function == WindowFunction::RowNumber
        && matches!(order_by[..], [] | [SortKey { nulls_first: false, .. }])
    {
        let (window, input) = Window::resolve(partition_by, order_by, &[], input)?;
        return Ok(defer_operator(move || select_first_rows(input, &window)));
    }
    let keys = Projection::new(partition_by.iter().chain(order_by.first().map(|key| &key.expr)), &input.schema)?;
    Ok(defer_operator(move || {
        let (schema, context) = (input.schema.clone(), input.context);
        let create_selector = || CandidateSelector::new(top_n, &keys, context);
        let chunks = input.fold_with_max_tasks(
            MAX_TASKS,
            create_selector,
            CandidateSelector::push_batch,
            CandidateSelector::finish,
        )?;
        let candidates = Box::new(ChunkScan::new(chunks.into_iter().flatten().collect()));
        let (rank_index, calls) = (schema.len(), std::slice::from_ref(call));
        let candidates = Pipeline { operator: candidates, schema, context };
        let ranked = super::build_operator(candidates, partition_by, order_by, calls, WindowStrategy::Sort)?;
        Ok(map_batches(ranked, move |batch| {
            Ok(batch.filter(&build_mask(batch.get_column(rank_index).as_ints(), |rank| rank as usize <= *limit)))
        }))
    }))
}

fn select_first_rows<'a>(input: Pipeline<'a>, window: &Window) -> Result<Box<dyn Operator + 'a>> {
    let context = input.context;
    let BufferedInput { chunks, sort_chunks, offsets } = window.buffer_input(input)?;
    let is_first = HashWindow { window, offsets: &offsets, context }.find_first_rows(sort_chunks)?;
    Ok(create_source(chunks.len(), usize::MAX, move |morsel, emit| {
        let rows = chunks[morsel].read_all()?.filter(&is_first.slice(offsets[morsel], chunks[morsel].row_count()));
        let row_numbers = Batch::new([Column::new(vec![1i64; rows.row_count()], None)], rows.row_count());
        rows.append_columns(row_numbers).iter_slices().try_for_each(emit)
    }))
}

/// The state of one task.
struct CandidateSelector<'a> {
    top_n: &'a TopNPerPartition,
    /// Evaluates the partition keys, followed by the first sort key if there is one.
    keys: &'a Projection,
    context: &'a Context,
    block: Block,
    candidates: Vec<Chunk>,
}

struct Block {
    batches: Vec<Batch>,
    bytes: usize,
    groups: GroupTable,
    group_ids: Vec<u32>,
    /// For each row, a value that is greater than that of another row only if the row sorts after it.
    sort_values: Vec<i64>,
    /// The rows whose sort key has no [ordinal](Ordinals). They are always candidates.
    unencoded_rows: Vec<usize>,
}

impl Block {
    fn new(top_n: &TopNPerPartition, context: &Context) -> Self {
        let key_types: Vec<PhysicalType> = top_n.partition_by.iter().map(|key| key.ty.physical_type()).collect();
        let groups = GroupTable::new(&key_types, compute_max_block_bytes(context));
        Self {
            batches: Vec::new(),
            bytes: 0,
            groups,
            group_ids: Vec::new(),
            sort_values: Vec::new(),
            unencoded_rows: Vec::new(),
        }
    }

    fn push_sort_values(&mut self, key: &SortKey, column: &Column) {
        let (Ordinals { ordinals, validity }, first_row) = (Ordinals::from_column(column), self.sort_values.len());
        self.sort_values.extend(ordinals.iter().map(|&ordinal| if key.descending { !ordinal } else { ordinal }));
        let Some(validity) = validity else { return };
        for row in (!validity.inner()).set_indices() {
            let is_null = column.is_null(row);
            self.sort_values[first_row + row] = if is_null && key.nulls_first { i64::MIN } else { i64::MAX };
            self.unencoded_rows.extend((!is_null).then_some(first_row + row));
        }
    }

    /// Returns the `limit`-th smallest sort value of each group, or the maximum value for a group with fewer rows.
    fn compute_thresholds(&self, limit: usize) -> Vec<i64> {
        let mut row_counts = vec![0; self.groups.len()];
        self.group_ids.iter().for_each(|&group| row_counts[group as usize] += 1);
        let offsets = compute_offsets(row_counts);
        let (mut next_indices, mut grouped_values) = (offsets.clone(), vec![0; self.sort_values.len()]);
        for (&group, &value) in self.group_ids.iter().zip(&self.sort_values) {
            grouped_values[next_indices[group as usize]] = value;
            next_indices[group as usize] += 1;
        }
        let select_threshold = |&[start, end]: &[usize; 2]| {
            if end - start > limit { *grouped_values[start..end].select_nth_unstable(limit - 1).1 } else { i64::MAX }
        };
        offsets.array_windows().map(select_threshold).collect()
    }
}

fn compute_max_block_bytes(context: &Context) -> usize {
    (context.memory.operator_budget() / (2 * MAX_TASKS)).min(MAX_BLOCK_BYTES)
}

impl<'a> CandidateSelector<'a> {
    fn new(top_n: &'a TopNPerPartition, keys: &'a Projection, context: &'a Context) -> Self {
        Self { top_n, keys, context, block: Block::new(top_n, context), candidates: Vec::new() }
    }

    fn push_batch(&mut self, batch: Batch) -> Result<()> {
        let (block, keys, row_count) = (&mut self.block, self.keys.apply(&batch)?, batch.row_count());
        let partition_key_count = self.top_n.partition_by.len();
        block.group_ids.extend(block.groups.assign_group_ids(&keys.columns()[..partition_key_count], row_count).ids);
        match self.top_n.order_by.first() {
            Some(key) => block.push_sort_values(key, keys.get_column(partition_key_count)),
            None => block.sort_values.extend(block.sort_values.len() as i64..block.group_ids.len() as i64),
        }
        block.bytes += batch.compute_decoded_size() + SELECTION_BYTES_PER_ROW * row_count;
        block.batches.push(batch);
        if block.bytes + block.groups.memory_bytes() > compute_max_block_bytes(self.context) {
            self.flush_block()
        } else {
            Ok(())
        }
    }

    fn flush_block(&mut self) -> Result<()> {
        let mut block = std::mem::replace(&mut self.block, Block::new(self.top_n, self.context));
        let thresholds = block.compute_thresholds(self.top_n.limit);
        block.unencoded_rows.iter().for_each(|&row| block.sort_values[row] = i64::MIN);
        let mut is_candidate =
            block.group_ids.iter().zip(&block.sort_values).map(|(&group, &value)| value <= thresholds[group as usize]);
        for batch in block.batches {
            let candidates = batch.filter(&is_candidate.by_ref().take(batch.row_count()).collect());
            if candidates.row_count() > 0 {
                self.candidates.push(Chunk::new(&candidates.to_compact(), self.context)?);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Chunk>> {
        self.flush_block().map(|()| self.candidates)
    }
}
