//! Grace hash join: joins a build side of any size within the memory budget.
//!
//! If the build side is too large, both sides are [hash-partitioned](crate::exec::hash_partition) by key, as the MPC
//! join would do for small servers, and joined recursively, one partition at a time. If there is no single set of
//! equality keys, or one key dominates, the build side is split into tiles instead, and each tile is joined with all
//! probe rows.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::in_memory::InMemoryJoin;
use super::layout::JoinLayout;
use super::probe_state::Tile;
use crate::exec::hash_partition::hash_partition;
use crate::exec::pipeline::{ChunkScan, Operator, chain_operators, create_source};
use crate::exec::sort;
use crate::join::{BUILD, INDEX_BYTES_PER_ROW, MAX_BUILD_ROWS, PROBE};
use crate::plan::{Expr, SortKey};
use crate::runtime::Result;
use crate::table::{Batch, Chunk};

/// With a larger fan-out, the partitions' chunks would be too small to read efficiently.
const MAX_PARTITIONS: usize = 32;

/// A build side of up to this many bytes is never split, whatever the memory limit.
const MIN_BUDGET_BYTES: usize = 1024;

fn count_rows(chunks: &[Chunk]) -> usize {
    chunks.iter().map(Chunk::row_count).sum()
}

/// Returns the number of partitions that `build_chunks` needs for each, with its index, to fit the memory budget.
fn count_required_partitions(layout: &JoinLayout, build_chunks: &[Chunk]) -> usize {
    let (row_count, row_bytes) = (count_rows(build_chunks), layout.estimate_row_bytes(BUILD));
    let bytes = build_chunks.iter().map(Chunk::size_bytes).sum::<usize>().max(row_count * row_bytes)
        + row_count * INDEX_BYTES_PER_ROW;
    bytes
        .div_ceil(layout.options.memory_budget.max(MIN_BUDGET_BYTES))
        .max(row_count.div_ceil(MAX_BUILD_ROWS))
        .min(row_count)
}

/// Returns an operator that joins `build_chunks` with `probe`. `level` is the number of times that these rows have
/// already been partitioned.
pub(super) fn join_within_budget<'a>(
    layout: Arc<JoinLayout<'a>>,
    build_chunks: Vec<Chunk>,
    probe: Box<dyn Operator + 'a>,
    estimated_probe_rows: f64,
    level: u32,
) -> Result<Box<dyn Operator + 'a>> {
    let required_partitions = count_required_partitions(&layout, &build_chunks);
    if required_partitions <= 1 {
        let batches: Vec<Batch> = build_chunks.iter().map(Chunk::read_all).collect::<Result<_>>()?;
        drop(build_chunks);
        let build_batch = Batch::concat(&layout.get_physical_types(BUILD), &batches);
        drop(batches);
        return InMemoryJoin::build_operator(layout, build_batch, probe, estimated_probe_rows, None);
    }
    let keys = match &layout.key_sets[..] {
        [key_columns] if !key_columns.keys.is_empty() => &key_columns.keys,
        _ => return join_in_tiles(layout, build_chunks, probe),
    };
    let (total_build_rows, partition_count) =
        (count_rows(&build_chunks), (required_partitions + required_partitions.div_ceil(4)).min(MAX_PARTITIONS));
    let [build_partitions, probe_partitions] =
        [(BUILD, Box::new(ChunkScan::new(build_chunks)) as Box<dyn Operator>), (PROBE, probe)].map(
            |(side, operator)| {
                let column_indices: Vec<usize> = keys.iter().map(|key| key.columns[side]).collect();
                hash_partition(layout.create_pipeline(side, operator), &column_indices, partition_count, level)
            },
        );
    Ok(chain_operators(build_partitions?.into_iter().zip(probe_partitions?).map(move |(build_chunks, probe)| {
        let (layout, estimated_probe_rows, probe) =
            (Arc::clone(&layout), count_rows(&probe) as f64, Box::new(ChunkScan::new(probe)));
        // A partition with nearly all the rows has one heavy key, so partitioning it again would not shrink it.
        if 10 * count_rows(&build_chunks) > 9 * total_build_rows {
            join_in_tiles(layout, build_chunks, probe)
        } else {
            join_within_budget(layout, build_chunks, probe, estimated_probe_rows, level + 1)
        }
    })))
}

fn join_in_tiles<'a>(
    layout: Arc<JoinLayout<'a>>,
    mut build_chunks: Vec<Chunk>,
    probe: Box<dyn Operator + 'a>,
) -> Result<Box<dyn Operator + 'a>> {
    if layout.join.logical.asof_condition.is_some() {
        build_chunks = sort_nearest_first(&layout, build_chunks)?;
    }
    let (row_count, tile_count) = (count_rows(&build_chunks), count_required_partitions(&layout, &build_chunks).max(1));
    let (build_rows, probe_rows) = (
        NumberedChunks::new(build_chunks),
        Arc::new(NumberedChunks::new(layout.create_pipeline(PROBE, probe).materialize()?)),
    );
    let matched_flags: Arc<[AtomicBool]> =
        std::iter::repeat_with(AtomicBool::default).take(probe_rows.row_count).collect();
    Ok(chain_operators((0..tile_count).map(move |tile_index| {
        let build_batch = Batch::concat(
            &layout.get_physical_types(BUILD),
            &build_rows.read_range(tile_index * row_count / tile_count, (tile_index + 1) * row_count / tile_count)?,
        );
        let tile = Tile { matched_flags: Arc::clone(&matched_flags), is_last: tile_index + 1 == tile_count };
        let (probe_rows, estimated_probe_rows) = (Arc::clone(&probe_rows), probe_rows.row_count as f64);
        let numbered_probe = create_source(probe_rows.chunks.len(), usize::MAX, move |morsel, emit| {
            let (start, chunk) = &probe_rows.chunks[morsel];
            chunk.read_all()?.with_row_numbers(*start).iter_slices().try_for_each(emit)
        });
        InMemoryJoin::build_operator(Arc::clone(&layout), build_batch, numbered_probe, estimated_probe_rows, Some(tile))
    })))
}

/// Sorts the build side of an ASOF join, so that the first tile in which a probe row matches has its nearest match.
fn sort_nearest_first(layout: &JoinLayout, build_chunks: Vec<Chunk>) -> Result<Vec<Chunk>> {
    let condition = layout.key_sets[0].range_conditions[0];
    let (id, ty) = layout.schemas[BUILD][condition.columns[BUILD]];
    let keys = [SortKey { descending: !condition.is_build_greater, ..SortKey::ascending(Expr::column(id, ty)) }];
    let sorted =
        sort::build_operator(layout.create_pipeline(BUILD, Box::new(ChunkScan::new(build_chunks))), &keys, None)?;
    layout.create_pipeline(BUILD, sorted).materialize()
}

/// Chunks, each with the index of its first row.
struct NumberedChunks {
    chunks: Vec<(usize, Chunk)>,
    row_count: usize,
}

impl NumberedChunks {
    fn new(chunks: Vec<Chunk>) -> Self {
        let mut row_count = 0;
        let assign_first_row = |chunk: Chunk| {
            row_count += chunk.row_count();
            (row_count - chunk.row_count(), chunk)
        };
        Self { chunks: chunks.into_iter().map(assign_first_row).collect(), row_count }
    }

    fn read_range(&self, start: usize, end: usize) -> Result<Vec<Batch>> {
        let overlapping =
            self.chunks.iter().filter(|(first_row, chunk)| *first_row < end && first_row + chunk.row_count() > start);
        let slice_chunk = |(first_row, chunk): &(usize, Chunk)| {
            let (slice_start, slice_end) = (start.saturating_sub(*first_row), chunk.row_count().min(end - first_row));
            Ok(chunk.read_all()?.slice(slice_start, slice_end - slice_start))
        };
        overlapping.map(slice_chunk).collect()
    }
}
