//! Resolves a path, a glob pattern or a directory to a list of files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::byte_source::{ByteSource, FileVersion, make_read_error};
use super::container::{ContainedTable, Container};
use super::partition::PartitionValue;
use super::source_file::FileSelection;
use super::{decoded_file, directory};
use crate::runtime::message_format::{escape_control_chars, find_closest_name};
use crate::runtime::{Context, Error, ErrorKind, Result, expand_home, parallel};

/// A file's name, absolute path and version at the time of resolution.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvedFile {
    pub name: String,
    path: PathBuf,
    /// `None` for a pipe or a device, which can be read only once.
    pub version: Option<FileVersion>,
    /// The version of a SQLite database's write-ahead log, to which changes go first.
    log_version: Option<FileVersion>,
    pub selection: FileSelection,
    /// Whether a glob or a directory matched this file although it is being written, so that it must not be read.
    pub is_output: bool,
}

impl ResolvedFile {
    fn new(name: String, path: PathBuf, version: Option<FileVersion>) -> Self {
        let log_version = get_write_ahead_log_path(&path).metadata().ok().as_ref().map(FileVersion::from_metadata);
        Self { name, path, version, log_version, selection: FileSelection::default(), is_output: false }
    }

    /// Returns the file's undecoded bytes. A pipe is spooled to its end.
    pub fn open_source(&self, context: &Context) -> Result<ByteSource> {
        let name = &self.name;
        let spool = match self.version {
            // Virtual files, such as those in `/proc`, report a length of 0 and must be spooled.
            Some(version) if version.len > 0 => return Ok(ByteSource::from_file(name, self.path.clone(), version)),
            None if self.path == Path::new("-") => decoded_file::spool_stream(name, io::stdin(), context),
            _ => decoded_file::spool_stream(
                name,
                File::open(&self.path).map_err(|cause| make_read_error(name, cause))?,
                context,
            ),
        };
        spool.buffer_to_end(context).map(|_| spool)
    }
}

/// Returns the path of the log of the SQLite database at `database_path`, which may be a symbolic link.
pub fn get_write_ahead_log_path(database_path: &Path) -> PathBuf {
    let target = database_path.is_symlink().then(|| database_path.canonicalize().ok()).flatten();
    let mut path = target.unwrap_or_else(|| database_path.into()).into_os_string();
    path.push("-wal");
    path.into()
}

/// Returns the files that `path` denotes, sorted by name. In order of precedence, `path` is an existing file or
/// directory, a glob, or either of a file and a glob followed by members, as in `feed.zip/trips.txt`.
pub fn resolve_files(path: &str, context: &Context) -> Result<Vec<ResolvedFile>> {
    if path == "-" {
        return Ok(vec![ResolvedFile::new("stdin".into(), path.into(), None)]);
    }
    let error = match resolve_whole_files(path, context) {
        Err(error) if matches!(error.kind(), ErrorKind::Io(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)) => {
            error
        }
        result => return result,
    };
    let is_container = |file: &ResolvedFile| {
        file.version.is_some() && file.open_source(context).is_ok_and(|source| Container::has_magic_number(&source))
    };
    for (offset, _) in path.match_indices('/') {
        let (container_path, member_pattern) = (&path[..offset], &path[offset + 1..]);
        if !expand_home(container_path).is_dir()
            && let Ok(mut files) = resolve_whole_files(container_path, context)
            && files.iter().all(is_container)
        {
            files.iter_mut().for_each(|file| file.selection.member_pattern = Some(member_pattern.into()));
            return Ok(files);
        }
    }
    Err(error)
}

fn resolve_whole_files(path: &str, context: &Context) -> Result<Vec<ResolvedFile>> {
    let expanded_path = expand_home(path);
    let paths = if expanded_path.is_dir() {
        let pattern = Path::new(&glob::Pattern::escape(&expanded_path.to_string_lossy())).join("**/*");
        let mut paths = expand_glob(path, &pattern, context)?;
        paths.retain(|path| !path.is_dir());
        directory::select_data_files(path, &expanded_path, paths)?
    } else if expanded_path.exists() || !path.contains(['*', '?', '[']) {
        return Ok(Vec::from_iter(resolve_file(path.into(), &expanded_path)?));
    } else {
        expand_glob(path, &expanded_path, context)?
    };
    let outputs: Vec<FileVersion> = context
        .output_paths
        .iter()
        .filter_map(|path| Some(FileVersion::from_metadata(&path.metadata().ok()?)))
        .collect();
    let files = parallel::map_each(paths, |path| resolve_file(path.to_string_lossy().into(), &path))?;
    let mut files: Vec<ResolvedFile> = files.into_iter().flatten().collect();
    let is_one_of_many = files.len() > 1;
    for file in &mut files {
        let partition_values = PartitionValue::parse_all(Path::new(&file.name));
        file.selection = FileSelection { member_pattern: None, partition_values, is_one_of_many };
        file.is_output = file.version.is_some_and(|version| outputs.iter().any(|output| output.is_same_file(version)));
    }
    if files.is_empty() {
        return Err(Error::new(ErrorKind::Io(io::ErrorKind::NotFound), format!("no file matches {path}")));
    }
    Ok(files)
}

/// Returns the paths that match `pattern`, which messages call `name`. A wildcard does not match a leading dot.
fn expand_glob(name: &str, pattern: &Path, context: &Context) -> Result<Vec<PathBuf>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| {
        Error::new(
            ErrorKind::Io(io::ErrorKind::NotFound),
            format!("{name} is neither a file nor a glob: {}", error.msg),
        )
    })?;
    let unwrap_entry = |entry: glob::GlobResult| {
        context.check_cancelled()?;
        entry.map_err(|error| Error::io(format_args!("cannot read {}", error.path().display()), error.error()))
    };
    matches.map(unwrap_entry).collect()
}

/// Reads the metadata of `path`. Returns `None` for a directory.
fn resolve_file(name: String, path: &Path) -> Result<Option<ResolvedFile>> {
    let metadata = path.metadata().map_err(|cause| with_file_name_hint(make_read_error(&name, cause), path))?;
    let path = std::path::absolute(path).map_err(|cause| make_read_error(&name, cause))?;
    let version = metadata.is_file().then(|| FileVersion::from_metadata(&metadata));
    Ok((!metadata.is_dir()).then(|| ResolvedFile::new(name, path, version)))
}

/// Returns the tables in the file `path`, or none if it is not a regular file or not a container.
pub fn list_contained_tables(path: &str, context: &Context) -> Result<Vec<ContainedTable>> {
    let expanded_path = expand_home(path);
    let file = (path != "-" && expanded_path.is_file()).then(|| resolve_file(path.into(), &expanded_path));
    let Some(file) = file.transpose()?.flatten() else { return Ok(Vec::new()) };
    Ok(Container::open(path, &file.open_source(context)?.into())?.map_or_default(|container| container.list_tables()))
}

/// Adds a hint to `error` that suggests a file with a name similar to `missing_path`, if there is one.
fn with_file_name_hint(error: Error, missing_path: &Path) -> Error {
    const MAX_CANDIDATES: usize = 10_000;
    let find_closest_path = || {
        let directory = missing_path.parent()?;
        let entries = Path::new(".").join(directory).read_dir().ok()?.take(MAX_CANDIDATES);
        let names: Vec<String> = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        let missing_name = missing_path.file_name()?.to_str()?;
        Some(directory.join(find_closest_name(
            missing_name,
            names.iter().map(String::as_str).filter(|&name| name != missing_name),
        )?))
    };
    match find_closest_path() {
        Some(closest_path) => {
            error.with_help(format!("did you mean {}?", escape_control_chars(&closest_path.to_string_lossy())))
        }
        None => error,
    }
}
