//! The shared writer for CSV, TSV, JSON, JSON Lines and Markdown.
//!
//! A row is a fixed sequence of [formatters](column_formatter): one per column, and one per constant such as a JSON
//! key. Rows are processed in cache-sized strips. First each formatter fills one 16-byte [cell](cells) per row, in a
//! loop that is specialized for the column's type and mostly vectorized. Then [`interleave`] copies the cells to the
//! output row by row, in a type-independent loop. Repeated values are formatted only once: dictionary entries, integers
//! in a narrow range, and [whole rows](row_cache) of the small side of a join.

mod cells;
mod column_formatter;
mod dialect;
mod encoder;
mod escape;
mod interleave;
mod row_cache;
mod template;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use self::dialect::Dialect;
use self::template::RowTemplate;
use super::destination::{self, LARGE_WRITE_BYTES};
use super::{Destination, EncodedBatch, Encoder, Format, Sink, Style};
use crate::runtime::Result;
use crate::runtime::parallel::lock;
use crate::table::{Batch, Field};

pub(super) struct TextSink<'a> {
    destination: Destination<'a>,
    format: Format,
    style: Style,
    has_rows: bool,
    /// Buffers that have been written and can be reused, which avoids page faults.
    free_buffers: Arc<Mutex<Vec<Vec<u8>>>>,
}

/// The formatted rows of one batch.
enum EncodedRows {
    Uncompressed(Vec<u8>),
    Compressed(Vec<u8>),
}

impl<'a> TextSink<'a> {
    pub fn new(destination: Destination<'a>, format: Format, style: Style) -> Self {
        Self { destination, format, style, has_rows: false, free_buffers: Arc::default() }
    }

    /// Returns the suffix of each row that is omitted after the final row.
    fn get_row_separator(&self) -> &'static [u8] {
        if self.format == Format::Json { b"," } else { b"" }
    }

    fn get_epilogue(&self) -> &'static [u8] {
        match self.format {
            Format::Json if self.has_rows => b"\n]\n",
            Format::Json => b"]\n",
            _ => b"",
        }
    }

    fn write(&mut self, write: impl FnOnce(&mut Destination) -> io::Result<()>) -> Result<()> {
        write(&mut self.destination).map_err(|cause| self.destination.to_write_error(&cause))
    }
}

impl Sink for TextSink<'_> {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        let is_single_column_file = self.destination.is_file() && fields.len() == 1 && self.style.headers;
        let dialect = Dialect::new(self.format, &self.style, is_single_column_file)?;
        let prologue = dialect.format_prologue(fields, &self.style, self.destination.is_unwritten());
        self.write(|out| out.write_all(&prologue))?;
        self.has_rows = false;
        let encoder = encoder::RowEncoder::new(RowTemplate::new(dialect, fields, &self.style));
        let (codec, name) = (self.destination.codec(), self.destination.name().to_owned());
        let (free_buffers, row_separator) = (Arc::clone(&self.free_buffers), self.get_row_separator());
        Ok(Arc::new(move |batch: Batch| {
            let mut text = lock(&free_buffers).pop().unwrap_or_default();
            text.clear();
            let warning = encoder.encode(&batch, &mut text);
            // Drop the trailing row separator: only the sink knows whether another row follows.
            text.truncate(text.len().saturating_sub(row_separator.len()));
            let Some(codec) = codec.filter(|_| text.len() >= LARGE_WRITE_BYTES) else {
                return Ok(EncodedBatch::new(EncodedRows::Uncompressed(text)).with_warning(warning));
            };
            let member = codec.compress(&text).map_err(|cause| destination::write_error(&name, &cause))?;
            lock(&free_buffers).push(text);
            Ok(EncodedBatch::new(EncodedRows::Compressed(member)).with_warning(warning))
        }))
    }

    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>> {
        let rows = encoded.take::<EncodedRows>();
        if !matches!(&rows, EncodedRows::Uncompressed(text) if text.is_empty())
            && std::mem::replace(&mut self.has_rows, true)
        {
            let row_separator = self.get_row_separator();
            self.write(|out| out.write_all(row_separator))?;
        }
        match rows {
            EncodedRows::Uncompressed(text) => {
                self.write(|out| out.write_all(&text))?;
                lock(&self.free_buffers).push(text);
            }
            EncodedRows::Compressed(member) => self.write(|out| out.write_encoded(&member))?,
        }
        Ok(ControlFlow::Continue(()))
    }

    fn end(&mut self) -> Result<()> {
        lock(&self.free_buffers).clear();
        let epilogue = self.get_epilogue();
        self.write(|out| out.write_all(epilogue).and_then(|()| out.flush()))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.destination.commit()
    }
}
