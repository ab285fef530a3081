//! Aggregates over window frames, in linear time regardless of frame size.
//!
//! The endpoints of a block's frames split the rows into segments. Each segment is aggregated like a group, and each
//! frame's state is the merge of a range of segments. A segment that extends far beyond the block takes the states of
//! whole blocks from a segment tree, so only a few blocks of rows are in memory at a time.

use std::ops::Range;

use super::frames::{SortedPartitions, deduplicate_frames};
use crate::exec::aggregate::{AggregateLayout, AggregateStates, GroupIds};
use crate::exec::sort::RowBuffer;
use crate::plan::{FrameBound, WindowFrame};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, SelectionVector};

/// The number of children of a segment tree node.
const FAN_OUT: usize = 16;

pub(super) struct SlidingAggregate {
    layout: AggregateLayout,
    /// The indices of the arguments among the sorted rows' columns.
    argument_columns: Vec<usize>,
    frame: WindowFrame,
    /// The levels of the segment tree, leaves first. A leaf is the state of a block, or empty if that spans partitions.
    tree: Vec<Batch>,
}

impl SlidingAggregate {
    pub fn new(
        layout: AggregateLayout,
        argument_columns: Vec<usize>,
        frame: WindowFrame,
        sorted: &SortedPartitions,
        context: &Context,
    ) -> Result<Self> {
        let block_rows = sorted.buffer.block_rows();
        let is_small_offset =
            |bound| matches!(bound, FrameBound::Rows(offset) if offset.unsigned_abs() < block_rows as u64 / 2);
        let block_count = if is_small_offset(frame.start) && is_small_offset(frame.end) {
            0
        } else {
            sorted.buffer.row_count() / block_rows
        };
        let block_states = parallel::map_indices(block_count, |block_index| {
            context.check_cancelled()?;
            if sorted.partitions.get_boundaries(block_index)?.len() > 2 {
                return Ok(None);
            }
            let (mut accumulated, batch) = (
                layout.create_states(),
                sorted.buffer.read_range(sorted.buffer.block(block_index), &argument_columns)?,
            );
            accumulated.update(&GroupIds { ids: &vec![0; block_rows], new_groups: 0..1 }, batch.columns())?;
            Ok(Some(accumulated.finish(1)))
        })?;
        let mut accumulated = layout.create_states();
        for (block_index, state) in block_states.iter().enumerate() {
            if let Some(state) = state {
                accumulated
                    .merge(&GroupIds { ids: &[block_index as u32], new_groups: block_index..block_index + 1 }, state)?;
            }
        }
        let mut tree = vec![Batch::new(accumulated.finish(block_count), block_count)];
        while let Some(child_level) = tree.last().filter(|level| level.row_count() >= FAN_OUT) {
            let (mut accumulated, node_count) = (layout.create_states(), child_level.row_count().div_ceil(FAN_OUT));
            let group_ids: Vec<u32> = (0..child_level.row_count()).map(|state| (state / FAN_OUT) as u32).collect();
            accumulated.merge(&GroupIds { ids: &group_ids, new_groups: 0..node_count }, child_level.columns())?;
            tree.push(Batch::new(accumulated.finish(node_count), node_count));
        }
        Ok(Self { layout, argument_columns, frame, tree })
    }

    pub fn evaluate(&self, sorted: &SortedPartitions, block_index: usize) -> Result<Batch> {
        // Frames are almost always monotonic, but not with month offsets: 31 January 00:00 plus one month precedes
        // 30 January 23:00 plus one month.
        let (frames, mut last_non_empty) = (sorted.compute_frames(block_index, self.frame)?, 0..0);
        let monotonic_runs = frames.chunk_by(|previous, frame| {
            last_non_empty = if previous.is_empty() { last_non_empty.clone() } else { previous.clone() };
            frame.is_empty() || (last_non_empty.start <= frame.start && last_non_empty.end <= frame.end)
        });
        let results: Vec<Batch> =
            monotonic_runs.map(|frames| self.aggregate_frames(&sorted.buffer, frames)).collect::<Result<_>>()?;
        Ok(Batch::concat(&[results[0].columns()[0].physical_type()], &results))
    }

    /// Returns the aggregate of each of `frames`. The starts and ends of the non-empty frames must be non-decreasing.
    fn aggregate_frames(&self, buffer: &RowBuffer, frames: &[Range<usize>]) -> Result<Batch> {
        let (frames, frame_by_row) = deduplicate_frames(frames);
        let (boundaries, ranges) = split_into_segments(&frames);
        let states = self.aggregate_segments(buffer, &boundaries)?.finish(boundaries.len().saturating_sub(1));
        let is_one_segment_per_frame = ranges.iter().zip(0..).all(|(range, index)| *range == (index..index + 1));
        let merged = if is_one_segment_per_frame { states } else { self.layout.merge_ranges(&states, &ranges)? };
        let results = Batch::new(self.layout.finalize_states(&merged, frames.len())?, frames.len());
        Ok(if frames.len() == frame_by_row.len() { results } else { results.take(SelectionVector::new(frame_by_row)) })
    }

    /// Returns one state for the rows between each two consecutive `boundaries`.
    fn aggregate_segments(&self, buffer: &RowBuffer, boundaries: &[usize]) -> Result<AggregateStates<'_>> {
        let (mut accumulated, block_rows) = (self.layout.create_states(), buffer.block_rows());
        // The segment index of each pending row. The pending rows are contiguous, up to the `end` of `flush_rows`.
        let mut group_ids: Vec<u32> = Vec::with_capacity(2 * block_rows);
        let flush_rows = |accumulated: &mut AggregateStates, group_ids: &mut Vec<u32>, end: usize| {
            if let Some((&first, &last)) = group_ids.first().zip(group_ids.last()) {
                let batch = buffer.read_range(end - group_ids.len()..end, &self.argument_columns)?;
                accumulated.update(
                    &GroupIds { ids: group_ids, new_groups: first as usize..last as usize + 1 },
                    batch.columns(),
                )?;
            }
            group_ids.clear();
            Result::<()>::Ok(())
        };
        for (segment, pair) in (0..).zip(boundaries.windows(2)) {
            let (mut start, end) = (pair[0], pair[1]);
            let blocks = start.div_ceil(block_rows)..self.tree[0].row_count().min(end / block_rows);
            if !blocks.is_empty() {
                group_ids.extend(std::iter::repeat_n(segment, blocks.start * block_rows - start));
                flush_rows(&mut accumulated, &mut group_ids, blocks.start * block_rows)?;
                start = blocks.end * block_rows;
                self.merge_states(&mut accumulated, segment, 0, blocks)?;
            }
            group_ids.extend(std::iter::repeat_n(segment, end - start));
            if group_ids.len() >= 2 * block_rows {
                flush_rows(&mut accumulated, &mut group_ids, end)?;
            }
        }
        flush_rows(&mut accumulated, &mut group_ids, boundaries.last().copied().unwrap_or(0))?;
        Ok(accumulated)
    }

    /// Merges the `nodes` of tree `level` into `segment`, in order, using parent nodes where possible.
    fn merge_states(
        &self,
        accumulated: &mut AggregateStates,
        segment: u32,
        level: usize,
        nodes: Range<usize>,
    ) -> Result<()> {
        let merge_nodes = |accumulated: &mut AggregateStates, nodes: Range<usize>| {
            if nodes.is_empty() {
                return Ok(());
            }
            let groups =
                GroupIds { ids: &vec![segment; nodes.len()], new_groups: segment as usize..segment as usize + 1 };
            accumulated.merge(&groups, self.tree[level].slice(nodes.start, nodes.len()).columns())
        };
        let parent_nodes = nodes.start.div_ceil(FAN_OUT)..nodes.end / FAN_OUT;
        if parent_nodes.is_empty() {
            return merge_nodes(accumulated, nodes);
        }
        merge_nodes(accumulated, nodes.start..parent_nodes.start * FAN_OUT)?;
        self.merge_states(accumulated, segment, level + 1, parent_nodes.clone())?;
        merge_nodes(accumulated, parent_nodes.end * FAN_OUT..nodes.end)
    }
}

/// Returns the sorted distinct endpoints of `frames`, and each frame as a range of the segments between them.
fn split_into_segments(frames: &[Range<usize>]) -> (Vec<usize>, Vec<Range<u32>>) {
    let (mut boundaries, mut ranges) = (Vec::with_capacity(frames.len() + 1), vec![0..0; frames.len()]);
    let mut add_boundary = |position: usize| {
        if boundaries.last() != Some(&position) {
            boundaries.push(position);
        }
        boundaries.len() as u32 - 1
    };
    let non_empty_frames = || frames.iter().enumerate().filter(|(_, frame)| !frame.is_empty());
    let mut starts = non_empty_frames().peekable();
    for (index, frame) in non_empty_frames() {
        while let Some((index, next)) = starts.next_if(|(_, next)| next.start < frame.end) {
            ranges[index].start = add_boundary(next.start);
        }
        ranges[index].end = add_boundary(frame.end);
    }
    (boundaries, ranges)
}
