//! The receiving side of the exchange: delivers segments to servers according to a [`PartitionPlan`].

use super::partition_plan::{BucketAssignment, PartitionPlan};
use super::semi_join::Bucket;
use super::server::{LocalJoin, ProbeRows, Server};
use crate::join::hash::partition_buffer::{Segment, count_segment_rows};
use crate::join::{BUILD, PROBE};

/// A side is divided into at most this many slices for counting. With more, the histograms could outgrow the rows.
const MAX_SLICES: usize = 32;

fn compute_blocks_per_slice(block_count: usize) -> usize {
    block_count.div_ceil(MAX_SLICES).max(1)
}

/// Returns the row counts of `side`, indexed by slice and then by bucket.
pub(super) fn count_rows_by_slice(buckets: &[Bucket], side: usize) -> Vec<Vec<u32>> {
    let block_count = buckets[0][side].len();
    let mut counts = vec![vec![0; buckets.len()]; block_count.div_ceil(compute_blocks_per_slice(block_count)).max(1)];
    for (bucket_index, bucket) in buckets.iter().enumerate() {
        for (counts, segments) in counts.iter_mut().zip(bucket[side].chunks(compute_blocks_per_slice(block_count))) {
            counts[bucket_index] = count_segment_rows(segments) as u32;
        }
    }
    counts
}

/// A bucket whose sides are split into groups. Each combination of a build group and a probe group is joined in one
/// partition. A bucket in a bin has one group per side.
pub(super) struct RoutedBucket<'s> {
    first_partition: usize,
    build_groups: Vec<Vec<Segment<'s>>>,
    pub probe_groups: Vec<ProbeGroup<'s>>,
}

pub(super) struct ProbeGroup<'s> {
    pub segments: Vec<Segment<'s>>,
    /// For each tile that the group is sent to, the match range of each row. Empty if it has only one destination.
    pub tile_match_ranges: Vec<Vec<u64>>,
}

impl<'s> RoutedBucket<'s> {
    /// Splits the bucket at `bucket_index`. Returns `None` if `plan` drops it, and marks its probe rows as unmatched.
    pub fn new(plan: &PartitionPlan, bucket_index: usize, [build, mut probe]: Bucket<'s>) -> Option<Self> {
        let (first_partition, build_groups, probe_groups) = match plan.assignments[bucket_index] {
            BucketAssignment::Dropped => {
                probe.iter_mut().for_each(|segment| segment.keys.fill(0));
                return None;
            }
            BucketAssignment::Bin(partition) => (partition, vec![build], vec![probe]),
            BucketAssignment::Grid { first_partition, shape } => {
                let split_side = |side: usize, segments| {
                    let get_first_row_number = |slice| plan.get_first_row_number(side, slice, bucket_index) as usize;
                    split_into_groups(segments, shape[side] as usize, get_first_row_number)
                };
                (first_partition, split_side(BUILD, build), split_side(PROBE, probe))
            }
        };
        let tile_count = if build_groups.len() > 1 { build_groups.len() } else { 0 };
        let to_group = |segments| ProbeGroup { segments, tile_match_ranges: vec![Vec::new(); tile_count] };
        let probe_groups = probe_groups.into_iter().map(to_group).collect();
        Some(Self { first_partition: first_partition as usize, build_groups, probe_groups })
    }

    /// Returns the number of rows of `side`, without their replicas.
    pub fn count_rows(&self, side: usize) -> usize {
        match side {
            BUILD => self.build_groups.iter().map(|group| count_segment_rows(group)).sum(),
            _ => self.probe_groups.iter().map(|group| count_segment_rows(&group.segments)).sum(),
        }
    }
}

impl<'s> ProbeGroup<'s> {
    /// Returns the group's rows once for each partition that they are sent to.
    fn replicate_rows(&mut self) -> Vec<ProbeRows<'_, 's>> {
        if self.tile_match_ranges.is_empty() {
            return vec![ProbeRows::Exclusive(&mut self.segments)];
        }
        let segments = &self.segments;
        self.tile_match_ranges.iter_mut().map(|match_ranges| ProbeRows::Replicated { segments, match_ranges }).collect()
    }
}

/// Delivers `buckets` to `server_count` servers. `build_row_ids` is allocated here, and divided among their local joins.
pub(super) fn deliver_buckets<'a, 's>(
    buckets: &'a mut [RoutedBucket<'s>],
    plan: &PartitionPlan,
    server_count: usize,
    build_row_ids: &'a mut Vec<u32>,
) -> Vec<Server<'a, 's>> {
    *build_row_ids = vec![0; buckets.iter().map(|bucket| bucket.count_rows(BUILD) * bucket.probe_groups.len()).sum()];
    let (mut unassigned_ids, mut id_offset) = (&mut build_row_ids[..], 0);
    let mut servers: Vec<Server> = (0..server_count).map(|_| Server::default()).collect();
    for RoutedBucket { first_partition, build_groups, probe_groups } in buckets {
        let (build_groups, column_count) = (&*build_groups, probe_groups.len());
        for (column, probe_group) in probe_groups.iter_mut().enumerate() {
            for (row, (build, probe)) in build_groups.iter().zip(probe_group.replicate_rows()).enumerate() {
                let row_count = count_segment_rows(build);
                let build_row_ids = unassigned_ids.split_off_mut(..row_count).expect("every build row was counted");
                let server = plan.server_of_partition[*first_partition + row * column_count + column];
                servers[server as usize].local_joins.push(LocalJoin { build, probe, build_row_ids, id_offset });
                id_offset += row_count;
            }
        }
    }
    servers
}

/// Splits one side of a heavy bucket into `group_count` groups of nearly equal size. `get_first_row_number` returns the
/// number, within that side, of the first row of an input slice.
fn split_into_groups(
    mut segments: Vec<Segment>,
    group_count: usize,
    get_first_row_number: impl Fn(usize) -> usize,
) -> Vec<Vec<Segment>> {
    let row_count = count_segment_rows(&segments);
    let group_end = |group_index: usize| {
        (group_index + 1) * (row_count / group_count) + (group_index + 1).min(row_count % group_count)
    };
    let mut groups: Vec<Vec<Segment>> = (0..group_count).map(|_| Vec::new()).collect();
    let (blocks_per_slice, mut group_index) = (compute_blocks_per_slice(segments.len()), 0);
    for (slice_index, segments) in segments.chunks_mut(blocks_per_slice).enumerate() {
        let mut row_number = get_first_row_number(slice_index);
        for segment in segments {
            while segment.len() > 0 {
                group_index += usize::from(row_number == group_end(group_index));
                let len = segment.len().min(group_end(group_index) - row_number);
                groups[group_index].push(segment.split_to(len));
                row_number += len;
            }
        }
    }
    groups
}
