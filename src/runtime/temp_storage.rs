//! The temporary files that spilled data is written to, and the limit on their total size.
//!
//! Files are append-only, and any thread may write and read them. They have no name in the file system, so other users
//! cannot open them, and they are deleted even if the process is killed. A file's disk space is reclaimed when its last
//! [`Extent`] is dropped.

use std::env::temp_dir;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use bytesize::ByteSize;

use super::parallel::lock;
use super::{Error, ErrorKind, Result};

/// The default limit, as a percentage of the space that would be free without the temporary files.
const DEFAULT_LIMIT_PERCENT: u64 = 80;

#[derive(Debug, Default)]
pub struct TempStorage {
    state: Mutex<State>,
    /// The total size of the open files.
    used_bytes: Arc<AtomicU64>,
    written_bytes: AtomicU64,
}

#[derive(Debug, Default)]
struct State {
    /// The `temp_limit` setting, or `None` for the default.
    configured_limit: Option<u64>,
    /// The limit that was in effect when `current_file` was created.
    effective_limit: u64,
    current_file: Weak<TempFile>,
}

#[derive(Debug)]
struct TempFile {
    file: File,
    size_bytes: AtomicU64,
    /// [`TempStorage::used_bytes`], from which the file subtracts its size when it is dropped.
    used_bytes: Arc<AtomicU64>,
}

/// A byte range in a temporary file.
#[derive(Debug)]
pub struct Extent {
    file: Arc<TempFile>,
    offset: u64,
}

impl TempStorage {
    /// Sets the limit on the total size of the files. `None` selects the default, which depends on the free space.
    pub fn set_limit(&self, limit_bytes: Option<u64>) {
        let mut state = lock(&self.state);
        if state.configured_limit != limit_bytes {
            *state = State { configured_limit: limit_bytes, ..State::default() };
        }
    }

    /// Returns the total bytes written so far, including those that have been reclaimed.
    pub fn written_bytes(&self) -> u64 {
        self.written_bytes.load(Relaxed)
    }

    pub(super) fn write(&self, bytes: &[u8]) -> Result<Extent> {
        let extent = self.allocate(bytes.len() as u64)?;
        extent.file.file.write_all_at(bytes, extent.offset).map_err(to_spill_error)?;
        self.written_bytes.fetch_add(bytes.len() as u64, Relaxed);
        Ok(extent)
    }

    fn allocate(&self, len: u64) -> Result<Extent> {
        let mut state = lock(&self.state);
        let used_bytes = self.used_bytes.load(Relaxed);
        let has_capacity = |file: &Arc<TempFile>| {
            used_bytes + len <= state.effective_limit
                && file.size_bytes.load(Relaxed) < compute_rotation_bytes(used_bytes, state.effective_limit)
        };
        let file = match state.current_file.upgrade().filter(has_capacity) {
            Some(file) => file,
            None => self.start_file(&mut state, len)?,
        };
        self.used_bytes.fetch_add(len, Relaxed);
        Ok(Extent { offset: file.size_bytes.fetch_add(len, Relaxed), file })
    }

    /// Replaces the current file. Fails if `len` more bytes would exceed the limit.
    fn start_file(&self, state: &mut State, len: u64) -> Result<Arc<TempFile>> {
        let (file, used_bytes) = (tempfile::tempfile().map_err(to_spill_error)?, self.used_bytes.load(Relaxed));
        state.effective_limit = state.configured_limit.unwrap_or_else(|| compute_default_limit(&file, used_bytes));
        if used_bytes + len > state.effective_limit {
            return Err(state.to_limit_error());
        }
        let file = Arc::new(TempFile { file, size_bytes: 0.into(), used_bytes: Arc::clone(&self.used_bytes) });
        state.current_file = Arc::downgrade(&file);
        Ok(file)
    }
}

impl State {
    fn to_limit_error(&self) -> Error {
        let (directory, limit) = (temp_dir(), ByteSize(self.effective_limit));
        let (reason, help) = match self.configured_limit {
            Some(_) => (format!("the temporary files would exceed temp_limit ({limit})"), "raise temp_limit"),
            None => (
                format!(
                    "TMPDIR is nearly full: the temporary files would exceed the default temp_limit of \
                     {DEFAULT_LIMIT_PERCENT}% of its free space ({limit})"
                ),
                "set TMPDIR to a directory with more free space",
            ),
        };
        Error::new(ErrorKind::Limit, format!("cannot spill to {}: {reason}", directory.display()))
            .with_help(format!("if the query is meant to process this much data, {help} or raise --memory-limit"))
            .mark_operator_missing()
    }
}

/// Returns the size at which a new file is started. Small files are reclaimed sooner, but the size grows with
/// `used_bytes` to stay within the process's limit on open files.
fn compute_rotation_bytes(used_bytes: u64, limit_bytes: u64) -> u64 {
    (limit_bytes / 32).min(256 << 20).max(used_bytes / 64)
}

/// Returns the default limit for the file system of `file`, or no limit if that does not report its size.
fn compute_default_limit(file: &File, used_bytes: u64) -> u64 {
    let status = rustix::fs::fstatvfs(file).ok().filter(|status| status.f_blocks > 0);
    status.map_or(u64::MAX, |status| {
        status.f_bavail.saturating_mul(status.f_frsize).saturating_add(used_bytes) / 100 * DEFAULT_LIMIT_PERCENT
    })
}

impl Extent {
    /// Fills `buffer` with the bytes that start `offset` bytes into the extent.
    pub fn read_at(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        self.file.file.read_exact_at(buffer, self.offset + offset as u64).map_err(|cause| {
            Error::io(format_args!("cannot read spilled data back from {}", temp_dir().display()), &cause)
        })
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        self.used_bytes.fetch_sub(*self.size_bytes.get_mut(), Relaxed);
    }
}

fn to_spill_error(cause: io::Error) -> Error {
    to_temp_file_error("cannot spill to", &cause)
        .with_help("set TMPDIR to a directory with free space, or raise --memory-limit")
        .mark_operator_missing()
}

/// Creates the error for a failed write to a temporary file. In its message, the directory follows `operation`.
pub fn to_temp_file_error(operation: impl Display, cause: &io::Error) -> Error {
    let is_full = matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    let reason = if is_full { ": TMPDIR is full" } else { "" };
    Error::io(format_args!("{operation} {}{reason}", temp_dir().display()), cause)
        .with_help("set TMPDIR to a directory with free space")
}
