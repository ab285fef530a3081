//! Materialized tables: loaded from a file, read from a pipe, or created by SQL.

use std::sync::{Arc, OnceLock};

use super::{BATCH_ROWS, Batch, Chunk, Field, PhysicalType, Statistics, Table};
use crate::runtime::{Context, Result, parallel};

/// An immutable table whose chunks are in memory while the budget allows, and otherwise spilled.
#[derive(Debug)]
pub struct MemoryTable {
    fields: Vec<Field>,
    chunks: Vec<Arc<Chunk>>,
    row_count: usize,
    statistics: Vec<OnceLock<Statistics>>,
}

/// Small chunks are coalesced up to this size.
const MAX_RUN_BYTES: usize = 1 << 20;

/// Consecutive small chunks to coalesce.
#[derive(Default)]
struct ChunkRun {
    chunks: Vec<Arc<Chunk>>,
    row_count: usize,
    size_bytes: usize,
}

impl MemoryTable {
    pub fn new(fields: Vec<Field>, chunks: impl IntoIterator<Item = impl Into<Arc<Chunk>>>) -> Self {
        let chunks: Vec<Arc<Chunk>> = chunks.into_iter().map(Into::into).collect();
        Self {
            row_count: chunks.iter().map(|chunk| chunk.row_count()).sum(),
            statistics: vec![OnceLock::new(); fields.len()],
            fields,
            chunks,
        }
    }

    /// Creates a small table that is pinned in memory, outside the budget.
    pub fn from_batch(fields: Vec<Field>, batch: Batch) -> Self {
        Self::new(fields, (batch.row_count() > 0).then(|| Chunk::new_pinned(&batch)))
    }

    /// Sets the per-column `statistics` that the reader has already computed.
    #[must_use]
    pub fn with_statistics(mut self, statistics: impl IntoIterator<Item = Statistics>) -> Self {
        self.statistics = statistics.into_iter().map(OnceLock::from).collect();
        self
    }

    pub fn chunks(&self) -> &[Arc<Chunk>] {
        &self.chunks
    }

    /// Returns this table with `new_chunks` appended. Runs of small chunks are coalesced, so that single-row INSERTs
    /// or a selective filter do not produce many tiny morsels.
    pub fn with_appended_chunks(&self, new_chunks: Vec<Chunk>, context: &Context) -> Result<Self> {
        let physical_types: Vec<PhysicalType> = self.fields.iter().map(|field| field.ty.physical_type()).collect();
        let mut chunks = self.chunks.clone();
        let can_extend = |run: &ChunkRun, chunk: &Chunk| {
            run.row_count + chunk.row_count() <= BATCH_ROWS / 8 && run.size_bytes + chunk.size_bytes() <= MAX_RUN_BYTES
        };
        let mut runs: Vec<ChunkRun> = Vec::new();
        for chunk in chunks.pop().into_iter().chain(new_chunks.into_iter().map(Arc::new)) {
            let run = match runs.last_mut() {
                Some(last_run) if can_extend(last_run, &chunk) => last_run,
                _ => runs.push_mut(ChunkRun::default()),
            };
            run.row_count += chunk.row_count();
            run.size_bytes += chunk.size_bytes();
            run.chunks.push(chunk);
        }
        chunks.extend(parallel::map_each(runs, |run| match &run.chunks[..] {
            [only] => Ok(Arc::clone(only)),
            small_chunks => {
                let batches: Vec<Batch> = small_chunks.iter().map(|chunk| chunk.read_all()).collect::<Result<_>>()?;
                Chunk::new(&Batch::concat(&physical_types, &batches), context).map(Arc::new)
            }
        })?);
        Ok(Self::new(self.fields.clone(), chunks))
    }
}

impl Table for MemoryTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.row_count
    }

    fn morsel_count(&self) -> usize {
        self.chunks.len()
    }

    fn read_morsel(&self, morsel: usize, column_indices: &[usize], _: &Context) -> Result<Batch> {
        self.chunks[morsel].read(column_indices)
    }

    fn get_statistics(&self, column_index: usize, context: &Context) -> Result<Statistics> {
        if let Some(statistics) = self.statistics[column_index].get() {
            return Ok(statistics.clone());
        }
        let morsel_statistics = parallel::map_indices(self.morsel_count(), |morsel| {
            context.check_cancelled()?;
            Ok(Statistics::from_column(self.read_morsel(morsel, &[column_index], context)?.get_column(0)))
        })?;
        let statistics = morsel_statistics.iter().fold(Statistics::default(), Statistics::merge);
        Ok(self.statistics[column_index].get_or_init(|| statistics).clone())
    }
}
