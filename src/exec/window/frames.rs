//! Computes the partition, peers and frame of each sorted row, as ranges of row positions.

use std::ops::Range;

use super::range_bound::RangeBoundSearch;
use crate::exec::sort::{PeerGroups, RowBuffer, SortColumn};
use crate::plan::{FrameBound, WindowFrame};
use crate::runtime::{Context, Result};

/// Rows sorted by the window's PARTITION BY and ORDER BY keys, with their partition and peer boundaries.
pub(super) struct SortedPartitions {
    pub buffer: RowBuffer,
    pub partitions: PeerGroups,
    /// `None` if there is no ORDER BY, so that peer groups equal partitions, or if no call needs peers.
    peers: Option<PeerGroups>,
    order: Vec<SortColumn>,
}

impl SortedPartitions {
    pub fn new(
        buffer: RowBuffer,
        partition: &[SortColumn],
        order: &[SortColumn],
        needs_peers: bool,
        context: &Context,
    ) -> Result<Self> {
        let find_peer_groups = |sort_columns: &[SortColumn], outer| {
            PeerGroups::new(
                &buffer,
                &sort_columns.iter().map(|sort_columns| sort_columns.column_index).collect::<Vec<_>>(),
                outer,
                context,
            )
        };
        let partitions = find_peer_groups(partition, None)?;
        let peers =
            (needs_peers && !order.is_empty()).then(|| find_peer_groups(order, Some(&partitions))).transpose()?;
        Ok(Self { buffer, partitions, peers, order: order.to_vec() })
    }

    pub fn peers(&self) -> &PeerGroups {
        self.peers.as_ref().unwrap_or(&self.partitions)
    }

    /// Calls `map_row` with the position, partition and peers of each row of a block, and returns the results.
    #[inline(always)]
    pub fn map_rows<T>(
        &self,
        block_index: usize,
        mut map_row: impl FnMut(usize, Range<usize>, Range<usize>) -> T,
    ) -> Result<Vec<T>> {
        let (partition_bounds, peer_bounds) =
            (self.partitions.get_boundaries(block_index)?, self.peers().get_boundaries(block_index)?);
        let (mut partition_index, mut peer_index) = (0, 0);
        let visit_row = |row: usize| {
            partition_index += usize::from(row == partition_bounds[partition_index + 1]);
            peer_index += usize::from(row == peer_bounds[peer_index + 1]);
            map_row(
                row,
                partition_bounds[partition_index]..partition_bounds[partition_index + 1],
                peer_bounds[peer_index]..peer_bounds[peer_index + 1],
            )
        };
        Ok(self.buffer.block(block_index).map(visit_row).collect())
    }

    /// Returns the frame of each row of a block. The argument index of a bound is a column index of the sorted rows.
    pub fn compute_frames(&self, block_index: usize, frame: WindowFrame) -> Result<Vec<Range<usize>>> {
        let mut frames = self.map_rows(block_index, |row, partition, peers| {
            let resolve_bound = |bound, partition_bound, peer_bound, row_bound: usize| match bound {
                FrameBound::Unbounded | FrameBound::Value(_) | FrameBound::Comparison { .. } => partition_bound,
                FrameBound::Peers => peer_bound,
                FrameBound::Rows(offset) => {
                    row_bound.saturating_add_signed(offset as isize).clamp(partition.start, partition.end)
                }
            };
            resolve_bound(frame.start, partition.start, peers.start, row)
                ..resolve_bound(frame.end, partition.end, peers.end, row + 1)
        })?;
        for (bound, is_end) in [(frame.start, false), (frame.end, true)] {
            let (column, is_strict, rejects_null) = match bound {
                FrameBound::Value(column) => (column, false, false),
                FrameBound::Comparison { argument_index, is_strict } => (argument_index, is_strict, true),
                _ => continue,
            };
            let values = self.buffer.read_range(self.buffer.block(block_index), &[column])?;
            let mut search = RangeBoundSearch::new(&self.buffer, self.order[0]);
            let partitions = self.map_rows(block_index, |_, partition, _| partition)?;
            for (row, (frame, partition)) in frames.iter_mut().zip(partitions).enumerate() {
                let (values, empty_bound) =
                    (values.get_column(0), if is_end { partition.start } else { partition.end });
                let endpoint = if is_end { &mut frame.end } else { &mut frame.start };
                *endpoint = match rejects_null && values.is_null(row) {
                    true => empty_bound,
                    false => search.find_bound(partition, values, row, is_end != is_strict)?,
                };
            }
        }
        Ok(frames)
    }
}

/// Merges consecutive equal `frames`. Returns the remaining frames, and each row's index among them. Empty frames are
/// normalized to `0..0`.
pub(super) fn deduplicate_frames(frames: &[Range<usize>]) -> (Vec<Range<usize>>, Vec<u32>) {
    let mut distinct_frames: Vec<Range<usize>> = Vec::with_capacity(frames.len());
    let assign_frame_index = |frame: &Range<usize>| {
        let frame = if frame.is_empty() { 0..0 } else { frame.clone() };
        if distinct_frames.last() != Some(&frame) {
            distinct_frames.push(frame);
        }
        distinct_frames.len() as u32 - 1
    };
    let frame_by_row = frames.iter().map(assign_frame_index).collect();
    (distinct_frames, frame_by_row)
}
