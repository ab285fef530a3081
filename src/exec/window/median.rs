//! Medians over window frames, with an order-statistic tree.
//!
//! A median cannot be merged from partial states, so each partition must fit the operator budget. Otherwise the query
//! fails with a limit error.

use std::ops::Range;

use super::call::CallSpec;
use super::frames::{SortedPartitions, deduplicate_frames};
use crate::exec::aggregate::{AggregateLayout, GroupIds};
use crate::exec::sort::RowBuffer;
use crate::runtime::message_format::pluralize;
use crate::runtime::{Context, Error, ErrorKind, Result, parallel};
use crate::table::sort::{self, KeyColumn};
use crate::table::{BATCH_ROWS, Batch, Chunk, Column, SelectionVector};

/// The memory for a value, its rank, its row index, its count in the tree, and the sort's scratch space.
const BYTES_PER_ROW: usize = 56;

/// Computes the median of `column_index` over the frame of every row of `sorted`.
pub(super) fn compute_all_medians(
    layout: &AggregateLayout,
    column_index: usize,
    call: &CallSpec,
    sorted: &SortedPartitions,
    context: &Context,
) -> Result<RowBuffer> {
    let buffer = &sorted.buffer;
    let mut boundaries: Vec<usize> =
        (0..buffer.block_count()).map(|block_index| sorted.partitions.get_first_group_start(block_index)).collect();
    boundaries.push(buffer.row_count());
    boundaries.dedup();
    let longest_segment_rows = boundaries.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1);
    let max_rows = (context.memory.operator_budget() / BYTES_PER_ROW).clamp(8 * BATCH_ROWS, i32::MAX as usize);
    if longest_segment_rows > max_rows {
        let message =
            format!("a median over a window needs {} in memory at once", pluralize(longest_segment_rows as u64, "row"));
        return Err(Error::new(ErrorKind::Limit, message).with_help("raise --memory-limit, or use GROUP BY"));
    }
    let segments: Vec<Range<usize>> = boundaries.windows(2).map(|pair| pair[0]..pair[1]).collect();
    let mut chunks = Vec::new();
    for concurrent_segments in segments.chunks(max_rows / longest_segment_rows) {
        let segment_chunks = parallel::map_each(concurrent_segments, |segment| {
            let values = buffer.read_range(segment.clone(), &[column_index])?;
            let mut tree = OrderStatisticTree::new(values.get_column(0), context)?;
            let blocks = segment.start / buffer.block_rows()..segment.end.div_ceil(buffer.block_rows());
            let medians = blocks.map(|block_index| {
                context.check_cancelled()?;
                let frames = sorted.compute_frames(block_index, call.frame)?.into_iter().zip(buffer.block(block_index));
                let segment_frames = frames.filter(|(_, row)| segment.contains(row));
                let frames: Vec<_> =
                    segment_frames.map(|(frame, _)| frame.start - segment.start..frame.end - segment.start).collect();
                Chunk::new(&compute_frame_medians(layout, &values, &mut tree, &frames, context)?, context)
            });
            medians.collect::<Result<Vec<_>>>()
        })?;
        chunks.extend(segment_chunks.into_iter().flatten());
    }
    Ok(RowBuffer::from_chunks(chunks, vec![call.ty.physical_type()]))
}

fn compute_frame_medians(
    layout: &AggregateLayout,
    values: &Batch,
    tree: &mut OrderStatisticTree,
    frames: &[Range<usize>],
    context: &Context,
) -> Result<Batch> {
    let (frames, frame_by_row) = deduplicate_frames(frames);
    let mut middle_rows = Vec::with_capacity(2 * frames.len());
    for frame in &frames {
        middle_rows.extend(tree.find_middle_rows(frame, context)?);
    }
    let group_ids: Vec<u32> = (0..middle_rows.len() as u32).map(|index| index / 2).collect();
    let mut states = layout.create_states();
    states.update(
        &GroupIds { ids: &group_ids, new_groups: 0..frames.len() },
        values.take(SelectionVector::from_nullable(middle_rows)).columns(),
    )?;
    let results = layout.finalize_states(&states.finish(frames.len()), frames.len())?;
    Ok(Batch::new(results, frames.len()).take(SelectionVector::new(frame_by_row)))
}

/// The non-NULL values in a sliding frame, as a Fenwick tree of counts indexed by rank.
struct OrderStatisticTree<'a> {
    values: &'a Column,
    row_by_rank: Vec<u32>,
    rank_by_row: Vec<u32>,
    counts: Vec<i32>,
    frame: Range<usize>,
    value_count: i32,
}

impl<'a> OrderStatisticTree<'a> {
    fn new(values: &'a Column, context: &Context) -> Result<Self> {
        let row_by_rank = sort::sort_indices(&[KeyColumn::ascending(values)], values.len(), context)?;
        let mut rank_by_row = vec![0; row_by_rank.len()];
        row_by_rank.iter().zip(0..).for_each(|(&row, rank)| rank_by_row[row as usize] = rank);
        Ok(Self {
            values,
            counts: vec![0; row_by_rank.len() + 1],
            row_by_rank,
            rank_by_row,
            frame: 0..0,
            value_count: 0,
        })
    }

    /// Slides to `frame`, and returns the rows of its lower and upper middle values.
    fn find_middle_rows(&mut self, frame: &Range<usize>, context: &Context) -> Result<[u32; 2]> {
        if frame.is_empty() {
            return Ok([SelectionVector::NULL_INDEX; 2]);
        }
        let old_frame = std::mem::replace(&mut self.frame, frame.clone());
        let subtract_range = |range: &Range<usize>, other: &Range<usize>, delta| {
            [(range.start..range.end.min(other.start), delta), (range.start.max(other.end)..range.end, delta)]
        };
        for (rows, delta) in
            subtract_range(&old_frame, frame, -1).into_iter().chain(subtract_range(frame, &old_frame, 1))
        {
            for row in rows.filter(|&row| !self.values.is_null(row)) {
                context.check_cancelled()?;
                self.value_count += delta;
                let mut node = self.rank_by_row[row] as usize + 1;
                while node < self.counts.len() {
                    self.counts[node] += delta;
                    node += node.isolate_lowest_one();
                }
            }
        }
        Ok(if self.value_count == 0 {
            [SelectionVector::NULL_INDEX; 2]
        } else {
            [(self.value_count - 1) / 2, self.value_count / 2].map(|n| self.find_nth_row(n))
        })
    }

    /// Returns the row whose value has `preceding_count` of the frame's values before it in sorted order.
    fn find_nth_row(&self, mut preceding_count: i32) -> u32 {
        let mut rank = 0;
        for step in (0..=self.counts.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(&count) = self.counts.get(rank + step).filter(|&&count| count <= preceding_count) {
                (rank, preceding_count) = (rank + step, preceding_count - count);
            }
        }
        self.row_by_rank[rank]
    }
}
