//! The second phase of aggregation: merges the partial outputs, one partition per thread.
//!
//! No two partitions share a key. A partition whose groups exceed the table budget is partitioned again, recursively.

use std::sync::Mutex;

use super::partial::{Grouping, PARTITION_COUNT, PartialChunk, PartialOutput, PayloadKind};
use crate::exec::pipeline::{Emit, Operator, create_source};
use crate::runtime::Result;
use crate::runtime::parallel::{self, lock};
use crate::table::{Batch, LazyColumn};

/// Up to this many rows are merged by one thread, which preserves the groups' order of first appearance.
const MAX_SERIAL_MERGE_ROWS: usize = 1 << 16;

struct Partition {
    chunks: Vec<PartialChunk>,
    /// The recursion level of the aggregator that merges this partition.
    level: u32,
}

/// Builds an operator that merges `partials`, and emits the keys and aggregates of each group.
pub(super) fn build_merge_operator<'a>(
    mut grouping: Grouping<'a>,
    partials: Vec<PartialOutput>,
) -> Result<Box<dyn Operator + 'a>> {
    grouping.table_budget = Grouping::compute_table_budget(1, grouping.context);
    let partitions = match find_range_partitions(&partials, grouping.key_types.is_empty()) {
        Some(sizes) => {
            let mut chunks = partials.into_iter().filter_map(|partial| match partial {
                PartialOutput::Unpartitioned(chunk, _) => Some(chunk),
                PartialOutput::Partitioned(_) => None,
            });
            sizes.into_iter().map(|size| Partition { chunks: chunks.by_ref().take(size).collect(), level: 1 }).collect()
        }
        None => {
            let ensure_partitioned = |partial| match partial {
                PartialOutput::Unpartitioned(chunk, _) => {
                    grouping.partition_batch(&chunk.payload_kind, &chunk.chunk.read_all()?, 0)
                }
                partitioned => Ok(partitioned),
            };
            collect_hash_partitions(parallel::map_each(partials, ensure_partitioned)?, 1)
        }
    };
    // A table takes a few times the bytes of its keys and states.
    let estimated_bytes: usize =
        partitions.iter().flat_map(|partition| &partition.chunks).map(|chunk| 6 * chunk.bytes).sum();
    let budget = grouping.context.memory.operator_budget();
    let max_stage_morsels =
        if estimated_bytes <= budget { usize::MAX } else { (budget / grouping.table_budget).max(2) };
    let partitions: Vec<Mutex<Option<Partition>>> =
        partitions.into_iter().map(|partition| Mutex::new(Some(partition))).collect();
    Ok(create_source(partitions.len(), max_stage_morsels, move |morsel, emit| {
        let partition = lock(&partitions[morsel]).take().expect("each morsel is produced once");
        merge_partition(&grouping, partition, emit)
    }))
}

/// Returns the number of consecutive `partials` in each partition, or `None` if hash partitioning is needed. It is not
/// needed if they are small, or if their key ranges are sorted.
fn find_range_partitions(partials: &[PartialOutput], is_single_group: bool) -> Option<Vec<usize>> {
    let summaries = partials.iter().map(|partial| match partial {
        PartialOutput::Unpartitioned(chunk, key_range) => Some((chunk.chunk.row_count(), *key_range)),
        PartialOutput::Partitioned(_) => None,
    });
    let summaries: Vec<(usize, Option<(i64, i64)>)> = summaries.collect::<Option<_>>()?;
    let is_small = |summaries: &[(usize, _)]| {
        summaries.len() == 1 || summaries.iter().map(|summary| summary.0).sum::<usize>() <= MAX_SERIAL_MERGE_ROWS
    };
    let compare_ranges =
        |a: &(_, Option<(i64, i64)>), b: &(_, Option<(i64, i64)>)| a.1.zip(b.1).map(|(a, b)| a.1.cmp(&b.0));
    if summaries.len() > 1
        && summaries.is_sorted_by(|a, b| compare_ranges(a, b).is_some_and(|ordering| ordering.is_le()))
    {
        let group_overlapping =
            || summaries.chunk_by(|a, b| compare_ranges(a, b).is_some_and(|ordering| ordering.is_eq()));
        return group_overlapping().all(is_small).then(|| group_overlapping().map(<[_]>::len).collect());
    }
    (is_single_group || is_small(&summaries)).then(|| vec![summaries.len()])
}

fn collect_hash_partitions(partials: Vec<PartialOutput>, level: u32) -> Vec<Partition> {
    let mut partitions: Vec<Partition> =
        (0..PARTITION_COUNT).map(|_| Partition { chunks: Vec::new(), level }).collect();
    for partial in partials {
        let PartialOutput::Partitioned(chunks) = partial else { unreachable!("all partial outputs are partitioned") };
        chunks.into_iter().for_each(|(partition, chunk)| partitions[partition].chunks.push(chunk));
    }
    partitions.retain(|partition| !partition.chunks.is_empty());
    partitions
}

fn merge_partition(grouping: &Grouping, Partition { chunks, level }: Partition, emit: Emit) -> Result<()> {
    // A level-0 aggregator emits states only from its table, so the keys of a single chunk are distinct.
    let input_indices = 0..grouping.layouts.len();
    if let [only_chunk] = &chunks[..]
        && only_chunk.payload_kind == PayloadKind::States(input_indices.clone())
        && level == 1
    {
        return emit_results(grouping, &only_chunk.chunk.read_all()?, emit);
    }
    let mut aggregator = grouping.create_aggregator(level, input_indices);
    for chunk in chunks {
        chunk
            .chunk
            .read_all()?
            .iter_slices()
            .try_for_each(|batch| aggregator.push_batch(chunk.payload_kind.clone(), &batch))?;
    }
    match aggregator.take_if_complete() {
        Some(table) => emit_results(grouping, &table, emit),
        None => collect_hash_partitions(aggregator.finish()?, level + 1)
            .into_iter()
            .try_for_each(|partition| merge_partition(grouping, partition, emit)),
    }
}

fn emit_results(grouping: &Grouping, table: &Batch, emit: Emit) -> Result<()> {
    table.iter_slices().try_for_each(|batch| {
        grouping.context.check_cancelled()?;
        let (keys, mut states) = batch.columns().split_at(grouping.key_types.len());
        let results = grouping.layouts.iter().map(|layout| {
            layout.finalize_states(
                states.split_off(..layout.state_column_count()).expect("the batch has state columns for each input"),
                batch.row_count(),
            )
        });
        let results: Vec<Vec<LazyColumn>> = results.collect::<Result<_>>()?;
        let aggregates =
            grouping.outputs.iter().map(|&(input_index, result_index)| &results[input_index][result_index]);
        emit(Batch::new(keys.iter().chain(aggregates).cloned(), batch.row_count()))
    })
}
