//! Thread-safe random access to the bytes of a file or of a spooled stream.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::spool::Spool;
use crate::runtime::{Context, Error, ErrorKind, Result};

/// Identifies one version of a file, so that modification or replacement can be detected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileVersion {
    pub len: u64,
    device_and_inode: [u64; 2],
    timestamps: [i64; 4],
}

impl FileVersion {
    pub fn from_metadata(metadata: &Metadata) -> Self {
        let timestamps = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
        Self { len: metadata.len(), device_and_inode: [metadata.dev(), metadata.ino()], timestamps }
    }

    pub fn is_same_file(self, other: Self) -> bool {
        self.device_and_inode == other.device_and_inode
    }

    /// Returns the length and the modification time, which are equal on every machine that shares the file.
    #[cfg(feature = "cluster")]
    pub fn to_portable(self) -> (u64, [i64; 2]) {
        (self.len, [self.timestamps[0], self.timestamps[1]])
    }
}

pub fn make_file_changed_error(name: &str) -> Error {
    Error::new(ErrorKind::Input, format!("{name} changed while it was being read"))
        .with_help("run the statement again, or .load the file to work on a snapshot")
}

/// Converts a failed read of `name` to an [`Error`], unwrapping one that was propagated through a [`Read`].
pub fn make_read_error(name: &str, cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::io(format_args!("cannot read {name}"), &cause))
}

#[derive(Debug)]
pub enum ByteSource {
    /// Reopened for each read, so that a large glob keeps no file descriptors open. A read fails if the file no longer
    /// matches `version`.
    File {
        name: String,
        path: PathBuf,
        version: FileVersion,
    },
    Spooled(Spool),
}

impl ByteSource {
    pub fn from_file(name: &str, path: PathBuf, version: FileVersion) -> Self {
        Self::File { name: name.into(), path, version }
    }

    /// Copies `bytes` into memory that is not charged to the memory budget.
    pub fn from_slice(bytes: &[u8]) -> Self {
        Self::Spooled(Spool::from_slice(bytes))
    }

    /// Returns the number of readable bytes. A spool's length grows until it is [complete](Self::is_complete).
    pub fn len(&self) -> u64 {
        match self {
            Self::File { version, .. } => version.len,
            Self::Spooled(spool) => spool.len(),
        }
    }

    /// Returns the file's path and version, or `None` for a spool.
    pub fn as_file(&self) -> Option<(&Path, FileVersion)> {
        if let Self::File { path, version, .. } = self { Some((path, *version)) } else { None }
    }

    pub fn is_complete(&self) -> bool {
        !matches!(self, Self::Spooled(spool) if !spool.is_complete())
    }

    /// Blocks until more than `offset` bytes are readable or the stream has ended, and returns the readable length.
    pub fn buffer_past(&self, offset: u64, context: &Context) -> Result<u64> {
        if let Self::Spooled(spool) = self {
            spool.buffer_past(offset, context)?;
        }
        Ok(self.len())
    }

    /// Spools the remainder of the stream, if any, and returns the total length.
    pub fn buffer_to_end(&self, context: &Context) -> Result<u64> {
        self.buffer_past(u64::MAX, context)
    }

    /// Fills `buffer` starting at `offset`. The range must lie within [`Self::len`].
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match self {
            Self::File { name, path, version } => {
                let file = File::open(path).map_err(|cause| make_read_error(name, cause))?;
                let result = file.read_exact_at(buffer, offset);
                // Checking the version after the read also detects a concurrent write.
                if file.metadata().is_ok_and(|metadata| FileVersion::from_metadata(&metadata) != *version) {
                    return Err(make_file_changed_error(name));
                }
                result.map_err(|cause| make_read_error(name, cause))
            }
            Self::Spooled(spool) => spool.read_at(offset, buffer),
        }
    }

    /// Reads up to `len` bytes starting at `offset`.
    pub fn read_range(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len().saturating_sub(offset).min(len as u64) as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Returns an unbuffered reader starting at `offset`. Convert its errors with [`make_read_error`].
    pub fn open_reader(self: &Arc<Self>, offset: u64) -> ByteSourceReader {
        ByteSourceReader { source: Arc::clone(self), offset }
    }
}

#[derive(Debug)]
pub struct ByteSourceReader {
    source: Arc<ByteSource>,
    offset: u64,
}

impl Read for ByteSourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.len().saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        self.source.read_at(self.offset, &mut buffer[..len]).map_err(io::Error::other)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Seek for ByteSourceReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let offset = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => self.source.len().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.offset.checked_add_signed(distance),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
