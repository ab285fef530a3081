//! Selects the files of a directory that is read as one table.

use std::io;
use std::path::{Path, PathBuf};

use super::formats;
use super::header::split_extensions;
use super::partition::PartitionValue;
use crate::runtime::{Error, ErrorKind, Result};

/// Returns the data files among `files`, which are all the visible files below `directory`. `name` is the directory's
/// name in messages.
///
/// A directory is a table if its files are all Parquet or all Arrow, or are in one format and in partition
/// directories. Other directories usually contain unrelated tables.
pub fn select_data_files(name: &str, directory: &Path, mut files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let make_error = |message| Error::new(ErrorKind::Io(io::ErrorKind::IsADirectory), format!("{name} {message}"));
    let is_iceberg = files.iter().any(|file| file.to_string_lossy().ends_with(".metadata.json"));
    if is_iceberg || ["_delta_log", ".hoodie"].iter().any(|log| directory.join(log).is_dir()) {
        return Err(make_error("is a Delta Lake, Iceberg or Hudi table, whose files include deleted rows")
            .with_help("export its current version to Parquet"));
    }
    let get_extension = |file: &PathBuf| split_extensions(&file.to_string_lossy()).1;
    // Writers mark their bookkeeping files with an underscore, as in `_SUCCESS`. Hive's data files have no extension.
    files.retain(|file| {
        let mut components = file.strip_prefix(directory).unwrap_or(file).iter().map(|name| name.to_string_lossy());
        !components.any(|name| name.starts_with('_') && !name.contains('='))
            && (!get_extension(file).is_empty() || file.extension().is_none())
    });
    let is_partitioned = |file: &PathBuf| !PartitionValue::parse_all(file).is_empty();
    let mut extensions = files.iter().map(get_extension);
    let extension = extensions.clone().find(|&extension| formats::is_columnar_extension(extension));
    let extension = extension.or(extensions.clone().next());
    if let Some(extension) = extension
        && extensions.all(|other| other == extension)
        && (formats::is_columnar_extension(extension) || files.iter().all(is_partitioned))
    {
        return Ok(files);
    }
    let extension = extension.filter(|extension| !extension.is_empty()).unwrap_or("csv");
    let wildcard = if files.iter().all(|file| file.parent() == Some(directory)) { "*" } else { "**/*" };
    let pattern = format!("{}/{wildcard}.{extension}", name.trim_end_matches('/'));
    Err(make_error("is a directory").with_help(format!("to read its files as one table, use '{pattern}'")))
}
