//! Opens a SQLite database read-only, without leaving any file beside it.

use std::os::unix::ffi::OsStrExt;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::input::byte_source::ByteSource;
use crate::input::formats::errors::{DecodeError, run_decoder};
use crate::input::paths::get_write_ahead_log_path;
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Cancel, Error, ErrorKind, Result};

/// Returns the names of the tables and views in the database `source`, without SQLite's internal tables.
pub fn list_tables(name: &str, source: &ByteSource) -> Result<Vec<String>> {
    const SQL: &str = r"SELECT name FROM pragma_table_list
        WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";
    with_connection(name, source, |connection| {
        Ok(connection.prepare(SQL)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    })
}

/// The failure of a function that uses a connection.
pub enum QueryError {
    Sqlite(rusqlite::Error),
    Other(Error),
}

impl From<rusqlite::Error> for QueryError {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Sqlite(cause)
    }
}

/// Opens the database `source` read-only, and calls `action` with the connection.
pub fn with_connection<T>(
    name: &str,
    source: &ByteSource,
    action: impl FnOnce(&Connection) -> Result<T, QueryError>,
) -> Result<T> {
    /// The offset of the header byte that is 2 in write-ahead log mode.
    const WRITE_VERSION_OFFSET: u64 = 18;
    const INSTRUCTIONS_PER_CANCEL_CHECK: i32 = 100_000;
    let (path, _) = source.as_file().ok_or_else(|| make_not_a_file_error(name))?;
    // In that mode even a reader would leave a log and an index beside the database. Without a log, the file is
    // complete, so it is opened as immutable and then checked for changes like any other file.
    let is_immutable = source.read_range(WRITE_VERSION_OFFSET, 1)? == [2] && !get_write_ahead_log_path(path).exists();
    let encoded_path = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{encoded_path}?immutable={}", u8::from(is_immutable));
    let run = || {
        let mut connection =
            Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
        connection.pragma_update(None, "trusted_schema", false)?;
        connection.progress_handler(INSTRUCTIONS_PER_CANCEL_CHECK, Some(|| Cancel::check_current_thread().is_err()))?;
        action(&connection)
    };
    let result = run();
    if is_immutable {
        source.read_range(0, 1)?;
    }
    run_decoder(name, "a SQLite database", || match result {
        Ok(value) => Ok(value),
        Err(QueryError::Other(error)) => Err(error.into()),
        Err(QueryError::Sqlite(cause)) => Err(match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => DecodeError::Corrupt(cause.to_string()),
            Some(ErrorCode::OperationInterrupted) => Error::cancelled().into(),
            _ => Error::new(ErrorKind::Input, escape_control_chars(&format!("cannot read {name}: {cause}"))).into(),
        }),
    })
}

/// Returns the error for a database that is piped, compressed or archived.
pub fn make_not_a_file_error(name: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{name} is a SQLite database, which must be an uncompressed file"))
        .with_help("save or extract it to a file, and pass that file")
}
