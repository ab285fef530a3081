//! Sorts materialized chunks within the operator budget: in memory if they fit, and otherwise into runs to merge.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::merge::{Run, RunMerger};
use super::{RowBuffer, SortColumn, SortOrder, compute_offsets};
use crate::exec::pipeline::{Operator, Pipeline, create_source};
use crate::runtime::{Context, Result, parallel};
use crate::table::{BATCH_ROWS, Batch, Chunk, PhysicalType, SelectionVector, sort};

/// A chunk of sort input.
pub(in crate::exec) struct SortChunk {
    chunk: Chunk,
    bytes: usize,
    /// If set, a column of row numbers that starts at this value is appended when the chunk is read.
    first_row_number: Option<usize>,
}

impl SortChunk {
    pub fn new(batch: &Batch, context: &Context) -> Result<Self> {
        let batch = Chunk::new_pinned(batch).read_all()?;
        Ok(Self { chunk: Chunk::new(&batch, context)?, bytes: batch.compute_decoded_size(), first_row_number: None })
    }

    #[must_use]
    pub fn with_row_numbers(self, first_row_number: usize) -> Self {
        Self { first_row_number: Some(first_row_number), bytes: self.bytes + 8 * self.chunk.row_count(), ..self }
    }

    /// Returns the decoded size of the rows.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn chunk(&self) -> &Chunk {
        &self.chunk
    }

    pub fn into_chunk(self) -> Chunk {
        self.chunk
    }

    fn into_batch(self) -> Result<Batch> {
        let batch = self.chunk.read_all()?;
        Ok(if let Some(first_row_number) = self.first_row_number {
            batch.with_row_numbers(first_row_number)
        } else {
            batch
        })
    }

    /// Returns the memory needed to sort these rows, including one decoded key column.
    fn estimate_sort_bytes(&self) -> usize {
        self.bytes + (sort::BYTES_PER_ROW + 8) * self.chunk.row_count()
    }
}

pub(in crate::exec) enum SortedRows {
    /// A selection in sorted order, whose values have not been gathered.
    InMemory(Batch),
    /// Sorted runs that have not been merged.
    Runs(RunMerger),
}

impl SortedRows {
    pub fn new(chunks: Vec<SortChunk>, order: SortOrder, context: &Context) -> Result<Self> {
        let max_sort_bytes = get_max_sort_bytes(context);
        let mut chunks = chunks.into_iter().peekable();
        let mut runs = Vec::new();
        loop {
            let (mut run_chunks, mut sort_bytes) = (Vec::new(), 0);
            while let Some(next) = chunks
                .next_if(|next| run_chunks.is_empty() || sort_bytes + next.estimate_sort_bytes() <= max_sort_bytes)
            {
                sort_bytes += next.estimate_sort_bytes();
                run_chunks.push(next);
            }
            let sorted = order.sort_batches(read_chunks(run_chunks, context)?, context)?;
            let is_last = chunks.peek().is_none();
            if is_last && runs.is_empty() {
                return Ok(Self::InMemory(sorted));
            }
            runs.push(Run::new(&sorted, sort_bytes, &order, context)?);
            if is_last {
                drop(sorted);
                return RunMerger::new(runs, order, context).map(Self::Runs);
            }
        }
    }

    /// Sorts `chunks` by their last column, which must be a permutation of `0..row_count`. The result may omit that
    /// column.
    pub fn from_row_numbers(
        chunks: Vec<SortChunk>,
        mut physical_types: Vec<PhysicalType>,
        context: &Context,
    ) -> Result<Self> {
        let last_column = physical_types.len() - 1;
        let sort_columns = vec![SortColumn::ascending(last_column)];
        if chunks.iter().map(SortChunk::estimate_sort_bytes).sum::<usize>() > get_max_sort_bytes(context) {
            return Self::new(chunks, SortOrder { columns: sort_columns, physical_types }, context);
        }
        let batches = read_chunks(chunks, context)?;
        let offsets = compute_offsets(batches.iter().map(Batch::row_count));
        let positions = vec![0u32; offsets[batches.len()]].into_iter().map(AtomicU32::new).collect::<Vec<_>>();
        parallel::map_each(batches.iter().zip(offsets), |(batch, first_position)| {
            let row_numbers = batch.columns()[last_column].gather_encoded().decode();
            (first_position as u32..)
                .zip(row_numbers.as_ints())
                .for_each(|(position, &row)| positions[row as usize].store(position, Relaxed));
            context.check_cancelled()
        })?;
        physical_types.pop();
        let selection = SelectionVector::new(positions.into_iter().map(AtomicU32::into_inner).collect::<Vec<_>>());
        Ok(Self::InMemory(
            SortOrder { columns: sort_columns, physical_types }.concat_batches(batches, context)?.take(selection),
        ))
    }

    pub fn materialize(self, context: &Context) -> Result<RowBuffer> {
        let physical_types = match self {
            Self::InMemory(batch) => return Ok(RowBuffer::from_batch(batch)),
            Self::Runs(ref merger) => merger.order.physical_types.clone(),
        };
        let operator = self.into_operator(physical_types.len(), usize::MAX, context);
        Ok(RowBuffer::from_chunks(Pipeline { operator, schema: Vec::new(), context }.materialize()?, physical_types))
    }

    /// Returns an operator that emits the first `column_count` columns of the first `limit` rows.
    pub fn into_operator(self, column_count: usize, limit: usize, context: &Context) -> Box<dyn Operator + '_> {
        let column_indices: Vec<usize> = (0..column_count).collect();
        match self {
            Self::InMemory(batch) => {
                let (batch, row_count) = (batch.project(&column_indices), batch.row_count().min(limit));
                create_source(row_count.div_ceil(BATCH_ROWS), usize::MAX, move |morsel, emit| {
                    emit(batch.slice(morsel * BATCH_ROWS, BATCH_ROWS.min(row_count - morsel * BATCH_ROWS)))
                })
            }
            Self::Runs(merger) => create_source(
                merger.count_morsels_for_limit(limit),
                merger.get_max_stage_morsels(context),
                move |morsel, emit| {
                    let (start, batch) = merger.morsel(morsel, context)?;
                    let row_count = batch.row_count().min(limit.saturating_sub(start));
                    batch.project(&column_indices).slice(0, row_count).iter_slices().try_for_each(emit)
                },
            ),
        }
    }
}

/// Returns the memory limit of one in-memory sort. It is capped so that row indices fit in 32 bits.
fn get_max_sort_bytes(context: &Context) -> usize {
    context.memory.operator_budget().min(sort::BYTES_PER_ROW << 31)
}

/// Reads `run_chunks` into batches, and releases the chunks' storage.
fn read_chunks(run_chunks: Vec<SortChunk>, context: &Context) -> Result<Vec<Batch>> {
    let read_chunk = |chunk: SortChunk| context.check_cancelled().and_then(|()| chunk.into_batch());
    if run_chunks.iter().map(|chunk| chunk.chunk.row_count()).sum::<usize>() <= BATCH_ROWS {
        run_chunks.into_iter().map(read_chunk).collect()
    } else {
        parallel::map_each(run_chunks, read_chunk)
    }
}
