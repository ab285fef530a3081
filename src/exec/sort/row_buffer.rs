//! Random access by row index to rows that are in memory or spilled.

use std::ops::Range;

use crate::runtime::{Context, Result};
use crate::table::{BATCH_ROWS, Batch, Chunk, PhysicalType, SelectionVector};

pub(in crate::exec) struct RowBuffer {
    storage: Storage,
    block_rows: usize,
}

enum Storage {
    InMemory(Batch),
    Chunks {
        chunks: Vec<Chunk>,
        /// The index of each chunk's first row, followed by the total row count.
        offsets: Vec<usize>,
        physical_types: Vec<PhysicalType>,
    },
}

impl RowBuffer {
    pub fn from_batch(batch: Batch) -> Self {
        Self { storage: Storage::InMemory(batch), block_rows: BATCH_ROWS }
    }

    pub fn from_chunks(chunks: Vec<Chunk>, physical_types: Vec<PhysicalType>) -> Self {
        let offsets = compute_offsets(chunks.iter().map(Chunk::row_count));
        Self { storage: Storage::Chunks { offsets, chunks, physical_types }, block_rows: BATCH_ROWS }
    }

    /// Shrinks the blocks to the size of a batch in bytes. `total_bytes` is the decoded size of all rows.
    #[must_use]
    pub fn with_total_bytes(self, total_bytes: usize, context: &Context) -> Self {
        let row_bytes = total_bytes.div_ceil(self.row_count().max(1)).max(1);
        Self { block_rows: (context.memory.batch_bytes() / row_bytes).clamp(1, BATCH_ROWS), ..self }
    }

    pub fn row_count(&self) -> usize {
        match &self.storage {
            Storage::InMemory(batch) => batch.row_count(),
            Storage::Chunks { offsets, .. } => offsets[offsets.len() - 1],
        }
    }

    /// Returns the row count of every block but the last. A block is the unit of parallel work on a buffer.
    pub fn block_rows(&self) -> usize {
        self.block_rows
    }

    pub fn block_count(&self) -> usize {
        self.row_count().div_ceil(self.block_rows)
    }

    pub fn block(&self, block: usize) -> Range<usize> {
        block * self.block_rows..self.row_count().min((block + 1) * self.block_rows)
    }

    pub fn read_range(&self, rows: Range<usize>, column_indices: &[usize]) -> Result<Batch> {
        match &self.storage {
            Storage::InMemory(batch) => Ok(batch.project(column_indices).slice(rows.start, rows.len())),
            Storage::Chunks { chunks, offsets, physical_types } => {
                let first_chunk = offsets.partition_point(|&start| start <= rows.start) - 1;
                let slices = (first_chunk..chunks.len())
                    .take_while(|&chunk_index| offsets[chunk_index] < rows.end)
                    .map(|chunk_index| {
                        let (start, end) =
                            (rows.start.max(offsets[chunk_index]), rows.end.min(offsets[chunk_index + 1]));
                        Ok(chunks[chunk_index].read(column_indices)?.slice(start - offsets[chunk_index], end - start))
                    });
                let physical_types: Vec<PhysicalType> =
                    column_indices.iter().map(|&column_index| physical_types[column_index]).collect();
                Ok(Batch::concat(&physical_types, &slices.collect::<Result<Vec<_>>>()?))
            }
        }
    }

    /// Gathers `column_index` at `row_indices`; fastest when they are ascending. A `None` index yields NULL.
    pub fn gather_column(&self, mut row_indices: &[Option<usize>], column_index: usize) -> Result<Batch> {
        let mut slices = Vec::new();
        while !row_indices.is_empty() {
            let start = row_indices.iter().find_map(|&row_index| row_index).unwrap_or(0);
            let is_in_window =
                |row_index: &&Option<usize>| row_index.is_none_or(|index| index.wrapping_sub(start) < self.block_rows);
            let window;
            (window, row_indices) = row_indices.split_at(row_indices.iter().take_while(is_in_window).count());
            let end = window.iter().flatten().max().map_or(start, |last| last + 1);
            let selection = window
                .iter()
                .map(|row_index| row_index.map_or(SelectionVector::NULL_INDEX, |index| (index - start) as u32));
            let slice =
                self.read_range(start..end, &[column_index])?.take(SelectionVector::from_nullable(selection.collect()));
            // Without the copy, each of many sparse windows would keep the spilled chunks that it read in memory.
            let should_copy = !slices.is_empty() && window.len() < self.block_rows / 2;
            slices.push(if should_copy && matches!(self.storage, Storage::Chunks { .. }) {
                slice.to_compact()
            } else {
                slice
            });
        }
        Ok(Batch::concat(&[slices[0].columns()[0].physical_type()], &slices))
    }
}

/// Returns the prefix sums of `lengths`: the start of each range, followed by the end of the last.
pub(in crate::exec) fn compute_offsets(lengths: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut offsets = vec![0];
    lengths.into_iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
    offsets
}
