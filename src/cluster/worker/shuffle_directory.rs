//! The owner-only temporary directory for a worker's shuffle files.
//!
//! A worker removes its directory on shutdown, but a killed worker cannot. Each worker therefore holds a file lock on
//! its directory, and removes the same user's unlocked directories.

use std::fs::{self, DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::runtime::{Error, Result};

const DIRECTORY_PREFIX: &str = "joinsh-worker-";

/// Created after the directory is locked, so that a new, not yet locked directory is not mistaken for an orphan.
const LOCK_MARKER_FILE: &str = "locked";

pub struct ShuffleDirectory {
    path: String,
    lock: File,
}

impl ShuffleDirectory {
    pub fn create() -> Result<Self> {
        let try_create = || {
            let directory = tempfile::Builder::new()
                .prefix(DIRECTORY_PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?;
            let path = directory.path().to_str().ok_or(io::ErrorKind::InvalidFilename)?.to_owned();
            let lock = File::open(&path)?;
            lock.lock()?;
            File::create(directory.keep().join(LOCK_MARKER_FILE))?;
            Ok(Self { path, lock })
        };
        let make_error = |cause: io::Error| {
            Error::io(format_args!("cannot create a directory in {}", std::env::temp_dir().display()), &cause)
                .with_help("set TMPDIR to a directory with free space")
        };
        try_create().inspect(Self::remove_orphans).map_err(make_error)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Removes the directories of dead workers, ignoring errors.
    pub fn remove_orphans(&self) {
        let remove_if_orphaned = |entry: DirEntry| -> io::Result<()> {
            let (path, metadata) = (entry.path(), entry.metadata()?);
            if metadata.is_dir()
                && metadata.uid() == self.lock.metadata()?.uid()
                && path.join(LOCK_MARKER_FILE).exists()
            {
                File::open(&path)?.try_lock()?;
                fs::remove_dir_all(path)?;
            }
            Ok(())
        };
        let entries = Path::new(&self.path).parent().and_then(|parent| parent.read_dir().ok());
        let siblings = entries.into_iter().flatten().flatten();
        siblings
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(DIRECTORY_PREFIX.as_bytes()))
            .for_each(|entry| drop(remove_if_orphaned(entry)));
    }

    pub fn remove_job(&self, job_id: &str) {
        // A job that failed early has no files.
        let _ = fs::remove_dir_all(Path::new(&self.path).join(job_id));
    }

    /// Removes this directory. Anything that remains is left for another worker's [`Self::remove_orphans`].
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
