//! Opens an output path. A regular file is replaced atomically; a device, pipe or open descriptor is written in place.

mod atomic;
mod preallocate;

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) use atomic::AtomicFile;

use super::ControlCharEscaper;

type BoxedWriter = Box<dyn Write + Send>;

/// Returns the writer for `path` and, for a regular file, the [`AtomicFile`] that publishes it afterwards.
pub(super) fn create(path: &Path) -> io::Result<(BoxedWriter, Option<AtomicFile>)> {
    let existing = match fs::metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.to_string_lossy().ends_with('/') => None,
        result => Some(result?),
    };
    let target = follow_links(path)?;
    if let Some(existing) = existing.as_ref().filter(|existing| !existing.is_file() || target.is_none()) {
        return Ok((open_in_place(path, existing)?, None));
    }
    let atomic_file = AtomicFile::create(target.ok_or(io::ErrorKind::NotFound)?, existing.as_ref())?;
    let file = atomic_file.file().try_clone()?;
    Ok((preallocate::wrap_file(file), Some(atomic_file)))
}

/// Returns a writer that shares its file offset with `stream`.
pub(super) fn duplicate_stream(stream: impl AsFd) -> io::Result<BoxedWriter> {
    Ok(preallocate::wrap_file(stream.as_fd().try_clone_to_owned()?.into()))
}

fn open_in_place(path: &Path, metadata: &Metadata) -> io::Result<BoxedWriter> {
    // Reopening `/dev/stdout` would create a separate file offset, which other output to that stream would not follow.
    for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let stream_metadata = File::from(stream.try_clone_to_owned()?).metadata()?;
        if (stream_metadata.dev(), stream_metadata.ino()) == (metadata.dev(), metadata.ino()) && !stream.is_terminal() {
            return duplicate_stream(stream);
        }
    }
    let file = File::options().append(true).open(path)?;
    Ok(if file.is_terminal() { Box::new(ControlCharEscaper(file)) } else { Box::new(file) })
}

/// Resolves the symbolic links in `path`; the final target need not exist. Returns `None` if `path` leads to an open
/// file descriptor, as `/dev/stdout` does.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    loop {
        let directory = path.parent().unwrap_or(&path).canonicalize()?;
        if directory.starts_with("/proc") || directory == Path::new("/dev/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(link) => path = directory.join(link),
            Err(_) => return Ok(Some(path)),
        }
    }
}
