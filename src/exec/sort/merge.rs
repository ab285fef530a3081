//! Parallel merge of sorted runs.
//!
//! A run is a list of small blocks, which can spill; their first keys stay in memory. These keys are sorted, and every
//! `fan_in`-th becomes a splitter. The rows between two splitters form a morsel, which is read and sorted on its own.
//! A morsel spans few blocks of each run whatever the skew, because ties are broken by run and by position in the run.
//! If there are more than `fan_in` runs, some are first merged into longer ones. Long keys or rows need large blocks,
//! and so a smaller `fan_in`.

use super::{SortOrder, compute_offsets};
use crate::runtime::{Context, Result, parallel};
use crate::table::{BATCH_ROWS, Batch, Chunk, SelectionVector};

/// The maximum number of runs in one merge, and the number of blocks between two splitters. A morsel also reads the
/// block of each run in which it starts, so at most half of what it reads is discarded.
const MAX_FAN_IN: usize = 32;

/// A block is this many times larger than its first key if memory allows, so that the first keys of all blocks are a
/// small fraction of the data.
const MIN_BLOCK_TO_KEY_RATIO: usize = 64;

struct Block {
    chunk: Chunk,
    /// The sort keys of the first row.
    first_key: Batch,
    /// The memory needed to sort the rows.
    sort_bytes: usize,
}

pub(super) struct Run(Vec<Block>);

impl Run {
    /// Splits `sorted` into blocks. `sort_bytes` is the memory needed to sort all its rows.
    pub fn new(sorted: &Batch, sort_bytes: usize, order: &SortOrder, context: &Context) -> Result<Self> {
        let bytes_per_row = sort_bytes.div_ceil(sorted.row_count().max(1)).max(1);
        let (key_columns, _) = order.project_keys();
        let key_sample = sorted.project(&key_columns).take(SelectionVector::sample(sorted.row_count(), 64));
        let key_bytes = key_sample.compute_decoded_size() / key_sample.row_count().max(1);
        let morsel_bytes = get_morsel_bytes(context);
        let block_bytes = (MIN_BLOCK_TO_KEY_RATIO * key_bytes).clamp(morsel_bytes / MAX_FAN_IN, morsel_bytes / 4);
        let rows_per_block = (block_bytes / bytes_per_row).clamp(1, BATCH_ROWS);
        let blocks = parallel::map_indices(sorted.row_count().div_ceil(rows_per_block), |block_index| {
            context.check_cancelled()?;
            let batch = sorted
                .slice(
                    block_index * rows_per_block,
                    rows_per_block.min(sorted.row_count() - block_index * rows_per_block),
                )
                .to_compact();
            let first_key = batch.project(&key_columns).take(SelectionVector::new(vec![0])).to_compact();
            Ok(Block { chunk: Chunk::new(&batch, context)?, first_key, sort_bytes: batch.row_count() * bytes_per_row })
        })?;
        Ok(Self(blocks))
    }
}

/// Returns the target `sort_bytes` of a morsel, such that the blocks read by four morsels fit the operator budget.
fn get_morsel_bytes(context: &Context) -> usize {
    (context.memory.operator_budget() / 8).clamp(128 << 10, 16 << 20)
}

/// The start of a morsel: the first row of a block of run `run_index`.
struct Splitter {
    run_index: usize,
    /// For each run, the number of blocks that start before that row.
    blocks_before: Vec<usize>,
}

pub(in crate::exec) struct RunMerger {
    runs: Vec<Run>,
    /// For each run, the index of the first row of each block.
    block_starts: Vec<Vec<usize>>,
    splitters: Vec<Splitter>,
    /// The typical `sort_bytes` of a morsel.
    morsel_bytes: usize,
    pub(super) order: SortOrder,
}

impl RunMerger {
    pub(super) fn new(mut runs: Vec<Run>, order: SortOrder, context: &Context) -> Result<Self> {
        let block_sizes = || runs.iter().flat_map(|run| &run.0).map(|block| block.sort_bytes);
        let block_bytes = (block_sizes().sum::<usize>() / block_sizes().count().max(1)).max(1);
        let fan_in = (get_morsel_bytes(context) / block_bytes).clamp(2, MAX_FAN_IN);
        while runs.len() > fan_in {
            // Merge only as many runs as are needed to leave `fan_in`.
            let mut remaining_runs = std::mem::take(&mut runs).into_iter();
            while remaining_runs.len() > 1 && runs.len() + remaining_runs.len() > fan_in {
                let merge_count = fan_in.min(runs.len() + remaining_runs.len() - fan_in + 1);
                let merged_runs = remaining_runs.by_ref().take(merge_count).collect();
                runs.push(Self::new(merged_runs, order.clone(), context)?.into_run(context)?);
            }
            runs.extend(remaining_runs);
        }
        let all_blocks =
            || runs.iter().enumerate().flat_map(|(run, blocks)| blocks.0.iter().map(move |block| (run, block)));
        let (run_by_block, first_keys): (Vec<usize>, Vec<Batch>) =
            all_blocks().map(|(run, block)| (run, block.first_key.clone())).unzip();
        let (_, key_order) = order.project_keys();
        let sorted_blocks =
            key_order.sort_row_indices(&Batch::concat(&key_order.physical_types, &first_keys), context)?;
        let mut blocks_before = vec![0; runs.len()];
        let splitters = sorted_blocks.chunks(fan_in).map(|blocks| {
            let splitter =
                Splitter { run_index: run_by_block[blocks[0] as usize], blocks_before: blocks_before.clone() };
            blocks.iter().for_each(|&block| blocks_before[run_by_block[block as usize]] += 1);
            splitter
        });
        let get_block_starts = |run: &Run| compute_offsets(run.0.iter().map(|block| block.chunk.row_count()));
        Ok(Self {
            block_starts: runs.iter().map(get_block_starts).collect(),
            splitters: splitters.collect(),
            morsel_bytes: get_morsel_bytes(context).max(fan_in * block_bytes),
            runs,
            order,
        })
    }

    /// Returns the number of morsels that fit the operator budget at a time.
    pub(super) fn get_max_stage_morsels(&self, context: &Context) -> usize {
        (context.memory.operator_budget() / self.morsel_bytes).max(2)
    }

    /// Returns the number of leading morsels that is guaranteed to cover the first `limit` rows.
    pub(super) fn count_morsels_for_limit(&self, limit: usize) -> usize {
        self.splitters.partition_point(|splitter| {
            let preceding_rows = splitter
                .blocks_before
                .iter()
                .zip(&self.block_starts)
                .map(|(block_count, starts)| starts[block_count.max(&1) - 1]);
            preceding_rows.sum::<usize>() < limit
        })
    }

    /// Returns the number of rows that precede `morsel`, and its rows in sorted order.
    pub(super) fn morsel(&self, morsel: usize, context: &Context) -> Result<(usize, Batch)> {
        let (lower, upper) = (&self.splitters[morsel], self.splitters.get(morsel + 1));
        let (mut slices, mut preceding_row_count) = (Vec::new(), 0);
        for (run_index, Run(blocks)) in self.runs.iter().enumerate() {
            context.check_cancelled()?;
            let first_block = lower.blocks_before[run_index].saturating_sub(usize::from(run_index != lower.run_index));
            preceding_row_count += self.block_starts[run_index][first_block];
            let end_block = upper.map_or(blocks.len(), |upper| upper.blocks_before[run_index]);
            for (block_index, block) in blocks.iter().enumerate().take(end_block).skip(first_block) {
                let batch = block.chunk.read_all()?;
                let start = self.count_rows_before(lower, run_index, block_index, &batch);
                let end = upper
                    .map_or(batch.row_count(), |upper| self.count_rows_before(upper, run_index, block_index, &batch));
                preceding_row_count += start;
                let slice = batch.slice(start, end - start);
                slices.push(if 2 * slice.row_count() < batch.row_count() { slice.to_compact() } else { slice });
            }
        }
        Ok((preceding_row_count, self.order.sort_batches(slices, context)?))
    }

    /// Returns the number of rows of `batch`, which is block `block_index` of run `run_index`, that precede `splitter`.
    fn count_rows_before(&self, splitter: &Splitter, run_index: usize, block_index: usize, batch: &Batch) -> usize {
        if block_index >= splitter.blocks_before[run_index] {
            return 0;
        }
        if block_index + 1 < splitter.blocks_before[run_index] || run_index == splitter.run_index {
            return batch.row_count();
        }
        let (key_columns, order) = self.order.project_keys();
        let (keys, splitter_key) = (
            batch.project(&key_columns),
            &self.runs[splitter.run_index].0[splitter.blocks_before[splitter.run_index]].first_key,
        );
        let (mut low, mut high) = (0, batch.row_count());
        while low < high {
            let middle = low.midpoint(high);
            if order.compare_rows(&keys, middle, splitter_key, 0).then(run_index.cmp(&splitter.run_index)).is_lt() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    fn into_run(self, context: &Context) -> Result<Run> {
        let all_blocks = || self.runs.iter().flat_map(|run| &run.0);
        let bytes_per_row = all_blocks().map(|block| block.sort_bytes).sum::<usize>()
            / all_blocks().map(|block| block.chunk.row_count()).sum::<usize>();
        let mut merged = Vec::new();
        for morsels in (0..self.splitters.len()).collect::<Vec<_>>().chunks(self.get_max_stage_morsels(context)) {
            let runs = parallel::map_each(morsels, |&morsel| {
                let (_, batch) = self.morsel(morsel, context)?;
                Run::new(&batch, batch.row_count() * bytes_per_row, &self.order, context)
            })?;
            merged.extend(runs.into_iter().flat_map(|run| run.0));
        }
        Ok(Run(merged))
    }
}
