//! Buffers a prefix of a join's probe side, which can then be replayed ahead of the unread rows.
//!
//! The rows are stored in chunks, which spill when the memory budget is exhausted.

use std::ops::Range;

use crate::exec::pipeline::{ChunkScan, Emit, Operator, chain_operators};
use crate::runtime::{Context, Result, parallel};
use crate::table::Chunk;

/// The number of morsels that are read in parallel before the caller decides whether to continue.
const MORSELS_PER_READ: usize = 128;

pub(super) struct ProbeBuffer<'a> {
    chunks: Vec<Chunk>,
    unread: UnreadMorsels<'a>,
}

/// The part of an operator's output that has not been read.
struct UnreadMorsels<'a> {
    input: Box<dyn Operator + 'a>,
    /// The morsels of the input's current stage that have not been read.
    pending_morsels: Range<usize>,
    /// The input's index of morsel 0 in this operator's current stage.
    first_morsel: usize,
}

impl<'a> ProbeBuffer<'a> {
    pub fn new(input: Box<dyn Operator + 'a>) -> Self {
        Self { chunks: Vec::new(), unread: UnreadMorsels { input, pending_morsels: 0..0, first_morsel: 0 } }
    }

    pub fn row_count(&self) -> usize {
        self.chunks.iter().map(Chunk::row_count).sum()
    }

    /// Buffers the next morsels. Returns `false` if the input is exhausted.
    pub fn read_morsels(&mut self, context: &Context) -> Result<bool> {
        let UnreadMorsels { input, pending_morsels, .. } = &mut self.unread;
        if Range::is_empty(pending_morsels) {
            context.check_cancelled()?;
            let Some(morsel_count) = input.advance_stage()? else { return Ok(false) };
            context.progress.begin("running", morsel_count as u64);
            *pending_morsels = 0..morsel_count;
        }
        let morsel_chunks = parallel::map_each(pending_morsels.take(MORSELS_PER_READ), |morsel| {
            context.check_cancelled()?;
            let mut chunks = Vec::new();
            input.produce_morsel(morsel, &mut |batch| Chunk::new(&batch, context).map(|chunk| chunks.push(chunk)))?;
            context.progress.advance(1);
            Ok(chunks)
        })?;
        self.chunks.extend(morsel_chunks.into_iter().flatten());
        Ok(true)
    }

    pub fn into_chunks(self) -> Vec<Chunk> {
        self.chunks
    }

    /// Returns an operator for the buffered rows, followed by the unread rows. The input must not be exhausted.
    pub fn into_operator(self) -> Box<dyn Operator + 'a> {
        let unread: Box<dyn Operator + 'a> = Box::new(self.unread);
        if self.chunks.is_empty() {
            return unread;
        }
        chain_operators([Box::new(ChunkScan::new(self.chunks)), unread].into_iter().map(Ok))
    }
}

impl Operator for UnreadMorsels<'_> {
    fn advance_stage(&mut self) -> Result<Option<usize>> {
        if self.pending_morsels.is_empty() {
            self.first_morsel = 0;
            return self.input.advance_stage();
        }
        self.first_morsel = self.pending_morsels.start;
        Ok(Some(std::mem::take(&mut self.pending_morsels).len()))
    }

    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
        self.input.produce_morsel(self.first_morsel + morsel, emit)
    }
}
