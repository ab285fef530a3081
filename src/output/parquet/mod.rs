//! The Parquet sink. Row groups are encoded and compressed in parallel, and written in order.
//!
//! Rows are buffered until the [layout](FileLayout) is final, which for a result with durations is at its end. Buffered
//! rows beyond [`MAX_BUFFERED_BYTES`] spill to disk.

mod layout;

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;

use self::layout::{FileLayout, to_parquet_error};
use super::sink::deduplicate_names;
use super::{Destination, EncodedBatch, Encoder, Sink, destination};
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::table::{Batch, Chunk, Field};

/// A row group ends at this row count or at [`MAX_ROW_GROUP_BYTES`], which bounds memory for wide rows.
const MAX_ROW_GROUP_ROWS: usize = 120 << 10;
const MAX_ROW_GROUP_BYTES: usize = 16 << 20;
const MAX_BUFFERED_BYTES: usize = 32 << 20;
const MAX_ENCODER_THREADS: usize = 16;

pub(super) struct ParquetSink<'a> {
    name: String,
    /// `None` until the result begins.
    layout: Option<FileLayout>,
    /// Moved into `file` once the first row group has determined which columns use dictionary encoding.
    destination: Option<Destination<'a>>,
    file: Option<(SerializedFileWriter<Destination<'a>>, ArrowRowGroupWriterFactory)>,
    /// The row groups that are not yet submitted for encoding. Only the last can be incomplete.
    buffered_groups: VecDeque<RowGroup>,
    /// The memory budget of the rows that wait for the layout.
    buffer_context: Context,
    /// A separate pool, because the query's threads block on the sink. It lives as long as the file, because a new
    /// thread would have to fault in new memory.
    encoder_pool: Option<rayon::ThreadPool>,
    in_flight: VecDeque<Receiver<Result<Vec<ArrowColumnChunk>, ParquetError>>>,
}

#[derive(Default)]
struct RowGroup {
    chunks: Vec<Chunk>,
    row_count: usize,
    byte_count: usize,
}

impl RowGroup {
    fn is_full(&self) -> bool {
        // Each encoder thread has a row group in memory, so a low memory limit needs smaller ones.
        let max_bytes = MAX_ROW_GROUP_BYTES.min(4 * Context::from_current_thread().memory.batch_bytes());
        self.row_count >= MAX_ROW_GROUP_ROWS || self.byte_count >= max_bytes
    }
}

impl<'a> ParquetSink<'a> {
    pub fn new(destination: Destination<'a>) -> Self {
        let (name, destination) = (destination.name().to_owned(), Some(destination));
        Self {
            name,
            layout: None,
            destination,
            file: None,
            encoder_pool: None,
            buffered_groups: VecDeque::new(),
            buffer_context: Context::default(),
            in_flight: VecDeque::new(),
        }
    }

    fn to_write_error(&self, cause: ParquetError) -> Error {
        let cause = match cause {
            ParquetError::External(cause) => cause,
            cause => cause.into(),
        };
        match (cause.downcast_ref::<Error>(), cause.downcast_ref::<io::Error>()) {
            (Some(error), _) => error.clone(),
            (_, Some(io_error)) => destination::write_error(&self.name, io_error),
            _ => Error::new(ErrorKind::Value, format!("cannot write {}: {cause}", self.name)),
        }
    }

    /// Submits every buffered row group for encoding, with at most one in flight for each thread.
    fn flush_buffered_groups(&mut self) -> Result<()> {
        let thread_count = rayon::current_num_threads().min(MAX_ENCODER_THREADS);
        while let Some(group) = self.buffered_groups.pop_front() {
            let max_in_flight = if thread_count == 1 { 0 } else { thread_count };
            self.submit_row_group(&group.chunks, max_in_flight).map_err(|cause| self.to_write_error(cause))?;
        }
        Ok(())
    }

    /// Submits `chunks`, if there are any, for encoding. Then writes row groups until at most `max_in_flight` remain.
    fn submit_row_group(&mut self, chunks: &[Chunk], max_in_flight: usize) -> Result<(), ParquetError> {
        let Some(layout) = self.layout.clone() else { return Ok(()) };
        let batches = chunks.iter().map(Chunk::read_all).collect::<Result<Vec<_>>>().map_err(to_parquet_error)?;
        if let Some(destination) = self.destination.take() {
            self.file = Some(layout.start_file(destination, &batches)?);
        }
        let Some((file, factory)) = &mut self.file else { return Ok(()) };
        if !batches.is_empty() {
            let writers = factory.create_column_writers(file.flushed_row_groups().len() + self.in_flight.len())?;
            let encoder_pool = match &mut self.encoder_pool {
                Some(encoder_pool) => encoder_pool,
                empty_pool => {
                    let builder = rayon::ThreadPoolBuilder::new().num_threads(max_in_flight.max(1)).panic_handler(drop);
                    empty_pool.insert(builder.build().map_err(io::Error::other)?)
                }
            };
            let (sender, receiver) = channel();
            encoder_pool.spawn_fifo(move || drop(sender.send(layout.encode_row_group(writers, &batches))));
            self.in_flight.push_back(receiver);
        }
        for receiver in self.in_flight.drain(..self.in_flight.len().saturating_sub(max_in_flight)) {
            let columns = receiver.recv().map_err(io::Error::other)??;
            let mut row_group = file.next_row_group()?;
            columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut row_group))?;
            row_group.close()?;
        }
        Ok(())
    }
}

impl Sink for ParquetSink<'_> {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        if self.layout.is_some() {
            let message = format!("cannot write {}: a Parquet file can contain only one result", self.name);
            return Err(
                Error::new(ErrorKind::Unsupported, message).with_help("write one file per result, with COPY … TO")
            );
        }
        self.buffer_context = Context::from_current_thread().with_separate_budget(MAX_BUFFERED_BYTES);
        self.layout = Some(FileLayout::new(deduplicate_names(fields)));
        Ok(Arc::new(|batch: Batch| Ok(EncodedBatch::new(Chunk::new_pinned(&batch)))))
    }

    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>> {
        let (mut chunk, layout) = (encoded.take::<Chunk>(), self.layout.as_mut().expect("`begin` was called"));
        if !layout.is_final() {
            let batch = chunk.read_all()?;
            layout.observe(&batch);
            chunk = Chunk::new(&batch, &self.buffer_context)?;
        }
        let mut group = self.buffered_groups.pop_back_if(|group| !group.is_full()).unwrap_or_default();
        group.row_count += chunk.row_count();
        group.byte_count += chunk.size_bytes();
        group.chunks.push(chunk);
        let can_flush = group.is_full() && layout.is_final();
        self.buffered_groups.push_back(group);
        if can_flush {
            self.flush_buffered_groups()?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn end(&mut self) -> Result<()> {
        self.flush_buffered_groups()?;
        self.submit_row_group(&[], 0).map_err(|cause| self.to_write_error(cause))
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        let Some((file, _)) = self.file.take() else {
            return Err(Error::new(ErrorKind::Value, format!("cannot write {}: there is no result", self.name)));
        };
        file.into_inner().map_err(|cause| self.to_write_error(cause))?.commit()
    }
}
