//! Reads files into typed columns.
//!
//! The layers, from the bottom up:
//!
//! 1. `paths` resolves a path, a glob or a `directory` to files, and `container` finds the tables in an archive or a
//!    database. `byte_source` reads a file, or the `spool` of a pipe, at any offset.
//! 2. `decoded_file` decompresses the bytes and transcodes them to UTF-8, into another spool.
//! 3. A `Reader`, from `csv` or `formats`, splits the file into blocks, and returns each column of a block as typed
//!    values or as raw text fields. `structure` finds its header, and the rows that are not data.
//! 4. `file_set` combines several files into one table by matching their column names.
//! 5. `inference_pass` validates every row and infers the types of the required columns in a single pass, using the
//!    rules in `inference`. It caches the converted values, up to a memory budget.
//! 6. `table` serves scans from that cache, and parses uncached blocks again on demand.
//!
//! A `Source` owns this state for one path, and resets it when a file changes. On a cluster, `remote` distributes
//! the reads of steps 5 and 6 to workers.

mod byte_source;
mod cache;
mod container;
mod csv;
mod decimal_convention;
mod decoded_file;
mod directory;
mod file_set;
mod formats;
mod gzip;
mod header;
mod inference;
mod inference_pass;
mod notices;
mod options;
mod partition;
mod paths;
mod raw_fields;
mod reader;
#[cfg(feature = "cluster")]
pub(crate) mod remote;
mod source;
mod source_file;
mod spool;
mod structure;
mod table;
#[cfg(test)]
mod tests;
mod value_notices;
mod zip_archive;

pub(crate) use cache::CachePolicy;
pub(crate) use container::ContainedTable;
#[cfg(fuzzing)]
pub(crate) use csv::reference as csv_reference;
pub use header::derive_table_name;
pub(crate) use options::OPTION_SPECS;
pub use options::Options;
pub(crate) use paths::list_contained_tables;
pub(crate) use source::Source;

use crate::runtime::{Error, ErrorKind};
pub use crate::table::parse::{DateOrder, DecimalSeparator};

/// Maximum length of one row of a text file.
const MAX_RECORD_BYTES: usize = 128 << 20;

/// Maximum number of columns in a file-backed table.
const MAX_COLUMNS: usize = 100_000;

/// Returns the error for a row longer than [`MAX_RECORD_BYTES`]. `location` has the form `sales.csv, line 3`.
fn make_record_too_long_error(location: &str) -> Error {
    Error::new(
        ErrorKind::Limit,
        format!("{location}: a row is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20),
    )
    .with_help("check that this is a text file with one row on each line")
}
