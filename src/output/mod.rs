//! Writes query results to files and streams.
//!
//! A [`Sink`] serializes results in a [`Format`] and writes the bytes to a `Destination`. Each batch is encoded and
//! compressed on the thread that produced it; only the write is serial.

mod codec;
mod control_chars;
mod destination;
mod file;
mod format;
mod parquet;
mod sink;
#[cfg(test)]
mod tests;
mod text;
mod xlsx;

use std::io::Write;
use std::path::Path;

pub(crate) use control_chars::ControlCharEscaper;
pub(crate) use destination::Destination;
pub use format::{Format, Style};
pub use sink::{EncodedBatch, Encoder, Sink};
pub(crate) use xlsx::{XlsxSink, validate_sheet_name};

use crate::runtime::Result;

impl<'a> Destination<'a> {
    /// Returns a sink that writes to this destination. Committing the sink commits the destination.
    pub fn into_sink(self, format: Format, style: Style) -> Box<dyn Sink + 'a> {
        match format {
            Format::Parquet => Box::new(parquet::ParquetSink::new(self)),
            Format::Xlsx => Box::new(XlsxSink::new(self, style)),
            _ => Box::new(text::TextSink::new(self, format, style)),
        }
    }
}

/// Returns a sink that writes to `writer` in `format`.
pub fn to_writer<'a>(writer: impl Write + Send + 'a, format: Format, style: Style) -> Box<dyn Sink + 'a> {
    Destination::from_writer(writer).into_sink(format, style)
}

/// Returns a sink that writes to `path` in the format of its extension, or in `fallback` if that is not recognized.
pub fn to_file(path: impl AsRef<Path>, fallback: Format, style: Style) -> Result<Box<dyn Sink>> {
    let path = path.as_ref();
    Ok(Destination::create_file(path)?.into_sink(Format::from_path(path).unwrap_or(fallback), style))
}
