//! The byte stream that a sink writes to: a file, standard output or any writer.

use std::io::{self, Write};
use std::path::Path;

use super::codec::Codec;
use super::file::{self, AtomicFile};
use super::format::find_unsupported_extension;
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Cancel, Error, ErrorKind, Result};

/// The size from which a write justifies its own system call or compressed member. Smaller writes are buffered.
pub(super) const LARGE_WRITE_BYTES: usize = 32 << 10;

/// A buffered writer that compresses according to the file extension. A file becomes visible atomically, on
/// [`Self::commit`].
pub struct Destination<'a> {
    out: Box<dyn Write + Send + 'a>,
    /// The name used in error messages.
    name: String,
    codec: Option<Codec>,
    pending: Vec<u8>,
    is_unwritten: bool,
    is_file: bool,
    atomic_file: Option<AtomicFile>,
}

pub(super) fn write_error(name: &str, cause: &io::Error) -> Error {
    Cancel::check_current_thread().err().unwrap_or_else(|| Error::io(format_args!("cannot write {name}"), cause))
}

/// Writes `bytes`, or fails if the statement has been cancelled.
fn write_unless_cancelled(out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    Cancel::check_current_thread().map_err(io::Error::other)?;
    out.write_all(bytes)
}

impl Destination<'static> {
    pub fn create_file(path: &Path) -> Result<Self> {
        let name = escape_control_chars(&path.to_string_lossy());
        if let Some(extension) = find_unsupported_extension(path) {
            let message = format!("cannot write {name}: joinsh does not write .{extension} files");
            return Err(Error::new(ErrorKind::Unsupported, message).with_help(
                "joinsh writes .csv, .tsv, .json, .jsonl, .md, .parquet and .xlsx, and compresses to .gz and .zst",
            ));
        }
        let (out, atomic_file) = file::create(path).map_err(|cause| write_error(&name, &cause))?;
        Ok(Self {
            name,
            codec: Codec::from_path(path),
            is_file: atomic_file.is_some(),
            atomic_file,
            ..Self::from_writer(out)
        })
    }

    /// Opens standard output, bypassing the line buffer of [`io::stdout`].
    pub fn open_stdout() -> Result<Self> {
        let name = "to standard output".to_owned();
        let out = file::duplicate_stream(io::stdout()).map_err(|cause| write_error(&name, &cause))?;
        Ok(Self { name, ..Self::from_writer(out) })
    }
}

impl<'a> Destination<'a> {
    pub fn from_writer(out: impl Write + Send + 'a) -> Self {
        let name = "the output".to_owned();
        Self {
            out: Box::new(out),
            name,
            codec: None,
            pending: Vec::new(),
            is_unwritten: true,
            is_file: false,
            atomic_file: None,
        }
    }

    /// Returns a temporary destination that writes to this one. Committing it only flushes it.
    pub fn reborrow(&mut self) -> Result<Destination<'_>> {
        self.write_pending().map_err(|cause| self.to_write_error(&cause))?;
        let is_unwritten = std::mem::take(&mut self.is_unwritten);
        let (name, codec, is_file) = (self.name.clone(), self.codec, self.is_file);
        Ok(Destination { name, codec, is_unwritten, is_file, ..Destination::from_writer(&mut self.out) })
    }

    /// Flushes the buffered bytes and, for a file, publishes it under its name.
    pub fn commit(mut self) -> Result<()> {
        self.finish().map_err(|cause| self.to_write_error(&cause))
    }

    /// Builds the error for a failed write to this destination.
    pub fn to_write_error(&self, cause: &io::Error) -> Error {
        write_error(&self.name, cause)
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn codec(&self) -> Option<Codec> {
        self.codec
    }

    /// Returns whether this is a regular file opened by path, rather than a stream.
    pub(super) fn is_file(&self) -> bool {
        self.is_file
    }

    /// Returns whether nothing has been written yet.
    pub(super) fn is_unwritten(&self) -> bool {
        self.is_unwritten
    }

    /// Writes `bytes` unbuffered. If this destination has a codec, they must already be compressed.
    pub(super) fn write_encoded(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.is_unwritten = false;
        self.write_pending()?;
        write_unless_cancelled(&mut self.out, bytes)
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let result = match self.codec {
            _ if self.pending.is_empty() => Ok(()),
            Some(codec) => {
                codec.compress(&self.pending).and_then(|member| write_unless_cancelled(&mut self.out, &member))
            }
            None => write_unless_cancelled(&mut self.out, &self.pending),
        };
        self.pending.clear();
        result
    }

    fn finish(&mut self) -> io::Result<()> {
        // An empty compressed file must still contain one member.
        if let Some(codec) = self.codec.filter(|_| self.is_unwritten) {
            self.write_encoded(&codec.compress(&[])?)?;
        }
        self.flush()?;
        self.atomic_file.take().map_or(Ok(()), AtomicFile::publish)
    }
}

impl Write for Destination<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_unwritten &= bytes.is_empty();
        if bytes.len() >= LARGE_WRITE_BYTES && self.codec.is_none() {
            return self.write_encoded(bytes).map(|()| bytes.len());
        }
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= 4 * LARGE_WRITE_BYTES {
            self.write_pending()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_pending()?;
        self.out.flush()
    }
}
