//! The partitioned MPC join.
//!
//! 1. The rows of each side are grouped by bucket into partition buffers. A bucket is a key range or a hash bucket.
//! 2. A semi-join drops rows that cannot match.
//! 3. The [`PartitionPlan`] packs light buckets into bins, and assigns each heavy bucket a grid of tiles.
//! 4. Each server joins its bins and tiles, within the cache.
//! 5. The match ranges are scattered back into probe row order, and become an extra column of the probe side.
//!
//! The result for a probe row is a range of build rows, not a list of pairs. These steps therefore take O(IN) time
//! regardless of the output size, and the pairs are enumerated afterwards by any available thread.
//!
//! Nothing here spills: the caller must budget [`PartitionedIndex::BYTES_PER_PROBE_ROW`] for every probe row.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::bucketing::BucketedBuildSide;
use super::key_formatter::KeyFormatter;
use super::partition_plan::PartitionPlan;
use super::router::{ProbeGroup, RoutedBucket, count_rows_by_slice, deliver_buckets};
use super::semi_join::{self, Bucket};
use super::{MpcProfile, RoundProfile};
use crate::join::candidates::{Run, pack_match_range};
use crate::join::hash::partition_buffer::PartitionBuffer;
use crate::join::{BUILD, Candidates, JoinIndex, KeyEncoder, PROBE, Trace};
use crate::mpc::Cluster;
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, Chunk, Column, Values};

/// Flags the entry of a probe row that was sent to several tiles. The remaining bits of its upper half are its group's
/// index in [`PartitionedIndex::tiled_groups`], and its lower half is the row's index within that group.
const TILED_FLAG: u64 = 1 << 63;

/// The result of the local joins.
pub struct PartitionedJoin {
    pub index: PartitionedIndex,
    /// For each probe chunk, the column of match ranges that `index` expects to be appended to it.
    pub match_ranges: Vec<Column>,
    pub profile: MpcProfile,
}

/// An index for probe batches whose last column holds their precomputed match ranges.
pub struct PartitionedIndex {
    key_encoder: KeyEncoder,
    build_row_ids: Vec<u32>,
    /// The match ranges of the probe rows that were sent to several tiles, indexed by group, tile and row.
    tiled_groups: Vec<Vec<Vec<u64>>>,
    has_duplicate_keys: bool,
}

/// Consecutive probe chunks that share a partition buffer, and the range of their row indices.
struct Block<'a> {
    chunks: &'a [Chunk],
    row_range: Range<usize>,
}

impl PartitionedIndex {
    /// The memory that the exchange needs per probe row.
    pub const BYTES_PER_PROBE_ROW: usize = 12;

    /// Probe rows are identified by 32-bit indices.
    pub const MAX_PROBE_ROWS: usize = u32::MAX as usize;
}

impl PartitionedJoin {
    /// Joins the build side of `key_encoder` with `probe_chunks`, on `requested_server_count` servers if that is given.
    pub fn run(
        key_encoder: KeyEncoder,
        probe_chunks: &[Chunk],
        requested_server_count: Option<usize>,
        trace: Option<&Trace>,
        context: &Context,
    ) -> Result<Self> {
        let row_counts = [key_encoder.build_side().row_count(), probe_chunks.iter().map(Chunk::row_count).sum()];
        let BucketedBuildSide { server_count, bucketing, buffers: mut build_buffers } =
            BucketedBuildSide::new(&key_encoder, row_counts[PROBE], requested_server_count, context)?;
        let blocks = group_into_blocks(probe_chunks, bucketing.compute_rows_per_block());
        let mut probe_buffers = parallel::map_each(&blocks, |block| {
            context.check_cancelled()?;
            let normalize_keys = |batch: &Batch| key_encoder.normalize_keys(PROBE, batch);
            let batches = block.chunks.iter().map(Chunk::read_all);
            PartitionBuffer::new(block.row_range.clone(), batches, normalize_keys, bucketing)
        })?;
        let [build, probe] = [&mut build_buffers, &mut probe_buffers]
            .map(|buffers| PartitionBuffer::split_by_bucket(buffers, bucketing.bucket_count()));
        let mut buckets: Vec<Bucket> = build.into_iter().zip(probe).map(<[_; 2]>::from).collect();

        let filter_bytes = semi_join::reduce_buckets(&mut buckets, bucketing, context)?;
        let mut cluster = Cluster::new(server_count);
        let counts = [BUILD, PROBE].map(|side| count_rows_by_slice(&buckets, side));
        let plan = PartitionPlan::compute(&mut cluster, [&counts[BUILD], &counts[PROBE]]);
        let key_formatter = KeyFormatter { key_encoder: &key_encoder, probe_chunks };
        let describe_heavy_bucket = |&heavy| key_formatter.describe_heavy_bucket(heavy, &buckets, &plan);
        let heavy_keys = plan.heavy_buckets.iter().map(describe_heavy_bucket).collect::<Result<_>>()?;

        let route_bucket = |(bucket_index, bucket)| RoutedBucket::new(&plan, bucket_index, bucket);
        let mut buckets: Vec<RoutedBucket> = buckets.into_iter().enumerate().filter_map(route_bucket).collect();
        let count_routed_rows = |side| buckets.iter().map(|bucket| bucket.count_rows(side)).sum::<usize>();
        let removed_rows = [BUILD, PROBE].map(|side| (row_counts[side] - count_routed_rows(side)) as u64);
        let mut build_row_ids = Vec::new();
        let servers = deliver_buckets(&mut buckets, &plan, server_count, &mut build_row_ids);
        if let Some(trace) = trace.filter(|_| row_counts[PROBE] <= Trace::MAX_ROWS) {
            let received_rows = servers.iter().map(|server| [BUILD, PROBE].map(|side| server.collect_rows(side)));
            key_formatter.add_trace_steps(trace, &Vec::from_iter(received_rows), row_counts)?;
        }
        let results = parallel::map_each(servers, |server| server.run_local_joins(bucketing, context))?;
        let tiled_groups = collect_tiled_groups(buckets)?;
        drop(build_buffers);
        let match_ranges = parallel::map_each(blocks.iter().zip(probe_buffers), |(block, buffer)| {
            context.check_cancelled().map(|()| block.build_match_range_columns(buffer))
        })?;

        let loads: Vec<u64> = results.iter().map(|result| result.load).collect();
        // Until the plan exists, consecutive buckets are divided evenly among the servers.
        let server_filter_bytes =
            filter_bytes.chunks(filter_bytes.len().div_ceil(server_count)).map(|bytes| bytes.iter().sum());
        let rounds = std::iter::once(RoundProfile::from_bytes("semi-join filters", server_filter_bytes))
            .chain(cluster.ledger().iter().map(RoundProfile::from))
            .chain([RoundProfile::from_loads("exchange", &loads)]);
        let profile = MpcProfile {
            has_key_ranges: bucketing.get_range_width().is_some(),
            load_bound: Some(plan.load_bound),
            rounds: rounds.collect(),
            loads,
            removed_rows,
            filter_bytes: filter_bytes.iter().sum(),
            heavy_keys,
            ..MpcProfile::default()
        };
        let has_duplicate_keys = !tiled_groups.is_empty() || results.iter().any(|result| result.has_duplicate_keys);
        let index = PartitionedIndex { key_encoder, build_row_ids, tiled_groups, has_duplicate_keys };
        Ok(Self { index, match_ranges: match_ranges.concat(), profile })
    }
}

/// Returns the match ranges of the probe groups that were sent to several tiles, and overwrites each of their entries
/// with a [reference](TILED_FLAG) to them.
fn collect_tiled_groups(buckets: Vec<RoutedBucket>) -> Result<Vec<Vec<Vec<u64>>>> {
    let groups = buckets.into_iter().flat_map(|bucket| bucket.probe_groups);
    let tiled_groups = groups.filter(|group| !group.tile_match_ranges.is_empty());
    parallel::map_each(tiled_groups.zip(0..), |(ProbeGroup { segments, tile_match_ranges }, group_index)| {
        for (entry, row_index) in segments.into_iter().flat_map(|segment| segment.keys).zip(0..) {
            *entry = TILED_FLAG | pack_match_range(row_index, group_index);
        }
        Ok(tile_match_ranges)
    })
}

fn group_into_blocks(chunks: &[Chunk], rows_per_block: usize) -> Vec<Block<'_>> {
    let (mut blocks, mut first_chunk, mut row_range) = (Vec::new(), 0, 0..0);
    for (chunk_index, chunk) in chunks.iter().enumerate() {
        row_range.end += chunk.row_count();
        if row_range.len() >= rows_per_block || chunk_index + 1 == chunks.len() {
            blocks.push(Block { chunks: &chunks[first_chunk..=chunk_index], row_range: row_range.clone() });
            (first_chunk, row_range.start) = (chunk_index + 1, row_range.end);
        }
    }
    blocks
}

impl Block<'_> {
    /// Scatters the match ranges in `buffer` into row order, and returns one column per chunk. Entries that the
    /// semi-join vacated hold 0, so ORing them in has no effect.
    fn build_match_range_columns(&self, buffer: PartitionBuffer) -> Vec<Column> {
        let (mut entries, first_row) = (vec![0u64; self.row_range.len()], self.row_range.start);
        for (&row, &match_range) in buffer.rows.iter().zip(&buffer.keys) {
            entries[row as usize - first_row] |= match_range;
        }
        let match_ranges = ScalarBuffer::<i64>::from(ScalarBuffer::from(entries).into_inner());
        let next_column = |start: &mut usize, chunk: &Chunk| {
            let match_ranges =
                match_ranges.slice(std::mem::replace(start, *start + chunk.row_count()), chunk.row_count());
            Some(Column::new(Values::Int(match_ranges), None))
        };
        self.chunks.iter().scan(0, next_column).collect()
    }
}

impl JoinIndex for PartitionedIndex {
    fn find_candidates(&self, probe: &Batch, _: &Context) -> Result<Option<Candidates>> {
        let match_ranges: &[u64] = bytemuck::cast_slice(probe.get_column(probe.columns().len() - 1).as_ints());
        if self.tiled_groups.is_empty() {
            return Ok(Some(Candidates::from_match_ranges(0.., match_ranges, self.has_duplicate_keys)));
        }
        let mut runs = Vec::with_capacity(match_ranges.len());
        for (row, &match_range) in match_ranges.iter().enumerate() {
            if match_range & TILED_FLAG == 0 {
                runs.push(Run::from_match_range(row, match_range));
            } else {
                let Run { start: row_index, len: group_index, .. } =
                    Run::from_match_range(row, match_range ^ TILED_FLAG);
                runs.extend(
                    self.tiled_groups[group_index as usize]
                        .iter()
                        .map(|tile_ranges| Run::from_match_range(row, tile_ranges[row_index as usize])),
                );
            }
        }
        runs.retain(|run| run.len > 0);
        Ok(Some(Candidates::Runs(runs)))
    }

    fn build_row_ids(&self) -> &[u32] {
        &self.build_row_ids
    }

    fn inexact_keys(&self) -> Option<&KeyEncoder> {
        self.key_encoder.as_inexact()
    }

    fn has_duplicate_keys(&self) -> bool {
        self.has_duplicate_keys
    }
}
