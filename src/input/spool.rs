//! Buffers a stream on demand, in fixed-size segments, to allow random access.
//!
//! One thread at a time reads from the stream, while any number of threads read the segments already buffered.
//! Segments stay in memory while the budget allows, and are otherwise [spilled](Spillable).

use std::fmt;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use bytes::Bytes;

use crate::runtime::parallel::lock;
use crate::runtime::{Context, Result, Spillable};

/// Size of every segment except the last.
pub const SEGMENT_BYTES: usize = 1 << 20;

/// A spool spills once its size plus the memory that was already in use for buffered data reaches this limit, so that
/// a long stream uses little memory.
const MAX_IN_MEMORY_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub struct Spool {
    state: Mutex<SpoolState>,
    segment_added: Condvar,
}

#[derive(Debug)]
struct SpoolState {
    segments: Vec<Arc<Segment>>,
    len: u64,
    stream: StreamState,
}

/// The state of the unread remainder of the stream.
#[derive(Debug)]
enum StreamState {
    Idle(SegmentReader),
    /// A thread has taken the [`SegmentReader`] and is reading the next segment.
    Reading,
    Ended(Result<()>),
}

struct SegmentReader {
    read_segment: Box<dyn FnMut() -> Result<Vec<u8>> + Send>,
    /// A segment that was read but could not be stored, even on disk. The next call retries it.
    pending_segment: Option<Vec<u8>>,
    /// Number of additional bytes that may be stored in memory.
    remaining_memory_bytes: usize,
}

impl fmt::Debug for SegmentReader {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("SegmentReader").finish_non_exhaustive()
    }
}

type Segment = Spillable<Bytes>;

impl SegmentReader {
    fn store_segment(&mut self, mut bytes: Vec<u8>, context: &Context) -> Result<Segment> {
        bytes.shrink_to_fit();
        let (bytes, memory) = (Bytes::from(bytes), &context.memory);
        // Check global usage too: other spools, and the columns parsed from this one, grow concurrently.
        let segment = if bytes.len() <= self.remaining_memory_bytes
            && memory.reserved_bytes() < (2 * MAX_IN_MEMORY_BYTES).min(memory.available_bytes())
        {
            self.remaining_memory_bytes -= bytes.len();
            Segment::new(bytes.clone(), bytes.len(), memory)
        } else {
            Segment::new_spilled(&bytes, memory)
        };
        segment.inspect_err(|_| self.pending_segment = Some(bytes.into()))
    }
}

impl Spool {
    /// Creates an empty spool. `read_segment` must return [`SEGMENT_BYTES`] bytes per call, and fewer only at the end.
    pub fn new(read_segment: impl FnMut() -> Result<Vec<u8>> + Send + 'static, context: &Context) -> Self {
        let remaining_memory_bytes = MAX_IN_MEMORY_BYTES.saturating_sub(context.memory.reserved_bytes());
        let stream = StreamState::Idle(SegmentReader {
            read_segment: Box::new(read_segment),
            pending_segment: None,
            remaining_memory_bytes,
        });
        Self { state: SpoolState { segments: Vec::new(), len: 0, stream }.into(), segment_added: Condvar::new() }
    }

    /// Creates a complete in-memory spool of `bytes` that is not charged to the memory budget.
    pub fn from_slice(bytes: &[u8]) -> Self {
        let make_segment = |bytes: &[u8]| Segment::new_pinned(Bytes::copy_from_slice(bytes)).into();
        let (segments, len) = (bytes.chunks(SEGMENT_BYTES).map(make_segment).collect(), bytes.len() as u64);
        Self {
            state: SpoolState { segments, len, stream: StreamState::Ended(Ok(())) }.into(),
            segment_added: Condvar::new(),
        }
    }

    /// Returns the number of bytes buffered so far.
    pub fn len(&self) -> u64 {
        lock(&self.state).len
    }

    pub fn is_complete(&self) -> bool {
        matches!(lock(&self.state).stream, StreamState::Ended(Ok(())))
    }

    /// Blocks until more than `offset` bytes are buffered or the stream has ended.
    pub fn buffer_past(&self, offset: u64, context: &Context) -> Result<()> {
        let mut state = lock(&self.state);
        while state.len <= offset {
            context.check_cancelled()?;
            if let StreamState::Ended(result) = &state.stream {
                return result.clone();
            }
            let StreamState::Idle(mut reader) = std::mem::replace(&mut state.stream, StreamState::Reading) else {
                state = self.segment_added.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(state);
            let bytes = reader.pending_segment.take().map_or_else(&mut reader.read_segment, Ok);
            let stored = bytes.map(|bytes| (bytes.len(), reader.store_segment(bytes, context)));
            state = lock(&self.state);
            self.segment_added.notify_all();
            state.stream = match &stored {
                Err(error) => StreamState::Ended(Err(error.clone())),
                Ok((..SEGMENT_BYTES, Ok(_))) => StreamState::Ended(Ok(())),
                Ok(_) => StreamState::Idle(reader),
            };
            let (len, segment) = stored?;
            state.segments.push(segment?.into());
            state.len += len as u64;
        }
        Ok(())
    }

    /// Fills `buffer` starting at `offset`. The range must lie within [`Self::len`].
    pub fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let segment_offset = offset as usize % SEGMENT_BYTES;
            let (destination, remainder) = buffer.split_at_mut(buffer.len().min(SEGMENT_BYTES - segment_offset));
            let segment = Arc::clone(&lock(&self.state).segments[offset as usize / SEGMENT_BYTES]);
            match &*segment {
                Segment::InMemory { value, .. } => {
                    destination.copy_from_slice(&value[segment_offset..][..destination.len()])
                }
                Segment::Spilled { extent, .. } => extent.read_at(segment_offset, destination)?,
            }
            offset += destination.len() as u64;
            buffer = remainder;
        }
        Ok(())
    }
}
