//! Atomic file creation: data is written to a temporary file, which is then linked or renamed to the target path.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use tempfile::{Builder, TempPath};

/// An unpublished output file, deleted on drop. With `O_TMPFILE`, it is also deleted if the process is killed.
#[derive(Debug)]
pub(in crate::output) struct AtomicFile {
    file: File,
    target: PathBuf,
    /// The temporary path, if anonymous files are not supported.
    temp_path: Option<TempPath>,
}

fn get_parent_directory(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

fn create_temp_builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".joinsh-");
    builder
}

impl AtomicFile {
    /// Creates a temporary file for the absolute path `target`. `existing` is the metadata of the file to be replaced.
    pub(super) fn create(target: PathBuf, existing: Option<&Metadata>) -> io::Result<Self> {
        if existing.is_some() {
            // A rename would replace even a write-protected file.
            access(&target, Access::WRITE_OK)?;
        }
        let mode = if existing.is_some() { 0o600 } else { 0o666 };
        let (file, temp_path) = match anonymous::create(get_parent_directory(&target), mode) {
            Some(file) => (file, None),
            None => {
                let temp_file = create_temp_builder()
                    .permissions(Permissions::from_mode(mode))
                    .tempfile_in(get_parent_directory(&target))?;
                let (file, path) = temp_file.into_parts();
                (file, Some(path))
            }
        };
        if let Some(existing) = existing {
            // Best effort: only root may change the owner, and some file systems have no owners or permissions.
            let _ = fchown(&file, Some(existing.uid()), Some(existing.gid()))
                .or_else(|_| fchown(&file, None, Some(existing.gid())));
            let _ = file.set_permissions(existing.permissions());
        }
        Ok(Self { file, target, temp_path })
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Gives the file its name. A file that replaces another is synced first, so that a power failure leaves one of the
    /// two versions whole.
    pub(in crate::output) fn publish(self) -> io::Result<()> {
        if self.temp_path.is_none() {
            match anonymous::link(&self.file, &self.target) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                result => return result,
            }
        }
        // This also detects a full disk on a network file system, which may not report it on write.
        self.file.sync_all()?;
        let temp_path = match self.temp_path {
            Some(path) => path,
            None => {
                let link = |path: &Path| anonymous::link(&self.file, path);
                create_temp_builder().make_in(get_parent_directory(&self.target), link)?.into_temp_path()
            }
        };
        Ok(temp_path.persist(&self.target)?)
    }
}

mod anonymous {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};

    use super::*;

    /// An anonymous file can be linked only through its entry in this directory.
    const DESCRIPTOR_DIRECTORY: &str = "/proc/self/fd";

    #[cfg(target_os = "linux")]
    pub fn create(directory: &Path, mode: u32) -> Option<File> {
        use rustix::fs::{OFlags, open};
        let file = open(directory, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, mode.into()).ok()?;
        Path::new(DESCRIPTOR_DIRECTORY).exists().then(|| file.into())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn create(_: &Path, _: u32) -> Option<File> {
        None
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, format!("{DESCRIPTOR_DIRECTORY}/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}
