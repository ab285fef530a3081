//! The ranges of equal keys in sorted rows: aggregate groups, window partitions or peers. A group may span many blocks.

use arrow_buffer::BooleanBuffer;

use super::row_buffer::compute_offsets;
use super::{RowBuffer, find_value_changes};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, Chunk, Column};

pub(in crate::exec) struct PeerGroups {
    blocks: Vec<Block>,
    /// The number of groups that start before each block.
    group_offsets: Vec<usize>,
    block_rows: usize,
}

struct Block {
    /// One boolean column: whether each row starts a group.
    group_starts: Chunk,
    /// The start of the first row's group and the end of the last row's group. Either may lie outside the block.
    first_group_start: usize,
    last_group_end: usize,
}

impl PeerGroups {
    /// Finds the groups of rows of `buffer` that are equal in `key_columns`, nested within the groups of `outer`.
    pub fn new(buffer: &RowBuffer, key_columns: &[usize], outer: Option<&Self>, context: &Context) -> Result<Self> {
        let block_summaries = parallel::map_indices(buffer.block_count(), |block_index| {
            context.check_cancelled()?;
            let (block_rows, overlap) = (buffer.block(block_index), usize::from(block_index > 0));
            let mut group_starts = match outer {
                Some(outer) => outer.read_group_starts(block_index)?,
                None if block_index == 0 => BooleanBuffer::collect_bool(block_rows.len(), |row| row == 0),
                None => BooleanBuffer::new_unset(block_rows.len()),
            };
            for key in buffer.read_range(block_rows.start - overlap..block_rows.end, key_columns)?.columns() {
                group_starts = &group_starts | &find_value_changes(key.get_decoded()).slice(overlap, block_rows.len());
            }
            let start_range =
                group_starts.set_indices().next().zip((0..block_rows.len()).rev().find(|&row| group_starts.value(row)));
            let group_count = group_starts.count_set_bits();
            let group_starts = Chunk::new(&Batch::new([Column::new(group_starts, None)], block_rows.len()), context)?;
            Ok((
                group_starts,
                group_count,
                start_range.map(|(first, last)| (block_rows.start + first, block_rows.start + last)),
            ))
        })?;
        let group_offsets = compute_offsets(block_summaries.iter().map(|&(_, group_count, _)| group_count));
        let (mut blocks, mut latest_start): (Vec<Block>, _) = (Vec::new(), 0);
        for (block_index, (group_starts, _, start_range)) in block_summaries.into_iter().enumerate() {
            let mut first_group_start = latest_start;
            if let Some((first, last)) = start_range {
                blocks[latest_start / buffer.block_rows()..]
                    .iter_mut()
                    .for_each(|open_block| open_block.last_group_end = first);
                first_group_start = if first == buffer.block(block_index).start { first } else { latest_start };
                latest_start = last;
            }
            blocks.push(Block { group_starts, first_group_start, last_group_end: buffer.row_count() });
        }
        Ok(Self { blocks, group_offsets, block_rows: buffer.block_rows() })
    }

    fn read_group_starts(&self, block_index: usize) -> Result<BooleanBuffer> {
        Ok(self.blocks[block_index].group_starts.read_all()?.get_column(0).as_bools().clone())
    }

    /// Returns the start of each group that overlaps the block, followed by the end of the last.
    pub fn get_boundaries(&self, block_index: usize) -> Result<Vec<usize>> {
        let mut boundaries = vec![self.blocks[block_index].first_group_start];
        boundaries.extend(
            self.read_group_starts(block_index)?
                .set_indices()
                .filter(|&row| row > 0)
                .map(|row| block_index * self.block_rows + row),
        );
        boundaries.push(self.blocks[block_index].last_group_end);
        Ok(boundaries)
    }

    /// Returns the start of the group that contains the block's first row.
    pub fn get_first_group_start(&self, block_index: usize) -> usize {
        self.blocks[block_index].first_group_start
    }

    /// Returns the number of groups that start before `position`.
    pub fn count_groups_before(&self, position: usize) -> Result<usize> {
        let (block_index, row) = (position / self.block_rows, position % self.block_rows);
        Ok(self.group_offsets[block_index] + self.read_group_starts(block_index)?.slice(0, row).count_set_bits())
    }
}
