//! Materialized batches, in memory or spilled to disk.
//!
//! Every table and every buffering operator stores its rows in chunks. A chunk that does not fit in the memory budget
//! is [spilled](Spillable) in its [serialized form](super::serialize).

use arrow_buffer::Buffer;

use super::{Batch, Encoded, Encoding, LazyColumn, Text, Values};
use crate::runtime::{Context, Reservation, Result, Spillable};

/// A batch that owns its values: in memory if they fit in the budget, otherwise in a temporary file.
#[derive(Debug)]
pub struct Chunk {
    row_count: usize,
    size_bytes: usize,
    batch: Spillable<Batch>,
    _slack: Option<Reservation>,
}

impl Chunk {
    pub fn new(batch: &Batch, context: &Context) -> Result<Self> {
        let memory = &context.memory;
        let uncopied = (!memory.is_under_pressure()).then(|| materialize_batch(batch, Compaction::Lazy));
        let slack = uncopied.as_ref().and_then(|uncopied| memory.reserve_slack(count_slack_bytes(uncopied)));
        let batch = uncopied.filter(|_| slack.is_some()).unwrap_or_else(|| materialize_batch(batch, Compaction::Eager));
        let (row_count, size_bytes) = (batch.row_count(), compute_encoded_size(&batch));
        Ok(Self { row_count, size_bytes, batch: Spillable::new(batch, size_bytes, memory)?, _slack: slack })
    }

    /// Creates a chunk that is never spilled and is not counted against the memory budget.
    pub fn new_pinned(batch: &Batch) -> Self {
        let batch = materialize_batch(batch, Compaction::Lazy);
        Self {
            row_count: batch.row_count(),
            size_bytes: compute_encoded_size(&batch),
            batch: Spillable::new_pinned(batch),
            _slack: None,
        }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the in-memory size of the rows, even if they are spilled.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub fn read(&self, column_indices: &[usize]) -> Result<Batch> {
        match &self.batch {
            Spillable::InMemory { value, .. } => Ok(value.project(column_indices)),
            Spillable::Spilled { header, extent } => header.read_columns(extent, column_indices),
        }
    }

    pub fn read_all(&self) -> Result<Batch> {
        match &self.batch {
            Spillable::InMemory { value, .. } => Ok(value.clone()),
            Spillable::Spilled { header, .. } => self.read(&Vec::from_iter(0..header.column_count())),
        }
    }
}

fn compute_encoded_size(materialized: &Batch) -> usize {
    materialized.columns().iter().map(|column| column.source().size_bytes()).sum()
}

/// Returns the bytes that the strings of `materialized` keep alive without using. Text with several buffers is
/// excluded: it is selected from an operator's working memory, which is budgeted already.
fn count_slack_bytes(materialized: &Batch) -> usize {
    let count_column_slack = |column: &LazyColumn| match &column.source().encoding {
        Encoding::Flat(Values::Text(text)) if let [buffer] = &text.buffers()[..] => {
            buffer.len().saturating_sub(text.count_non_inline_bytes())
        }
        _ => 0,
    };
    materialized.columns().iter().map(count_column_slack).sum()
}

/// When the selected strings and dictionary entries are copied out of the buffers that they share with other rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compaction {
    /// Only if a cheap copy frees much memory.
    Lazy,
    /// Whenever the buffers contain anything else.
    Eager,
}

/// Gathers the selected rows of each column of `batch`, so that the source columns can be freed.
pub(super) fn materialize_batch(batch: &Batch, compaction: Compaction) -> Batch {
    let is_eager = compaction == Compaction::Eager;
    // With a single buffer, copying a few strings frees a whole input block. A join's build side has many buffers, and
    // copying from them costs a cache miss per string, so that is done only under memory pressure.
    let should_compact = |text: &Text| {
        (is_eager || text.buffers().len() == 1)
            && text.buffers().iter().map(Buffer::len).sum::<usize>()
                > (if is_eager { 1 } else { 8 }) * text.count_non_inline_bytes()
    };
    let materialize = |column: &LazyColumn| {
        let mut encoded = match column.selection().and_then(|_| column.try_as_dictionary()) {
            Some((values, codes, nulls)) => Encoded { encoding: Encoding::Dictionary { values, codes }, nulls },
            None => column.gather_encoded(),
        };
        let max_dictionary_len = if is_eager { 1 } else { 4 } * batch.row_count();
        if matches!(&encoded.encoding, Encoding::Dictionary { values, .. } if values.len() > max_dictionary_len) {
            encoded = encoded.decode().into();
        }
        if let Encoding::Flat(Values::Text(text)) = &mut encoded.encoding
            && should_compact(text)
        {
            *text = text.to_compact();
        }
        encoded
    };
    Batch::new(batch.columns().iter().map(materialize), batch.row_count())
}
