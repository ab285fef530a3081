//! Readers for the formats other than CSV, and format detection.

mod arrow_ipc;
mod columnar;
mod errors;
mod json;
mod parquet;
pub mod sqlite;
mod unsupported;
mod workbook;

use std::sync::Arc;

pub use self::errors::run_decoder;
use super::Options;
use super::container::Member;
use super::decoded_file::DecodedFile;
use super::reader::Reader;
use crate::runtime::{Context, Result};
use crate::table::Type;

const PARQUET_EXTENSIONS: [&str; 2] = ["parquet", "pq"];
const ARROW_EXTENSIONS: [&str; 4] = ["arrow", "arrows", "feather", "ipc"];

pub fn is_columnar_extension(extension: &str) -> bool {
    PARQUET_EXTENSIONS.contains(&extension) || ARROW_EXTENSIONS.contains(&extension)
}

/// Returns whether `extension` implies a workbook. Many `.xls` files are really text.
pub fn is_workbook_extension(extension: &str) -> bool {
    matches!(extension, "xlsx" | "xlsm" | "xlsb" | "ods")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryFormat {
    Parquet,
    ArrowIpc,
    Workbook,
    Sqlite,
}

impl BinaryFormat {
    /// Detects the format of a file that starts with `head`.
    pub fn from_magic_number(head: &[u8]) -> Option<Self> {
        Some(match head {
            // A CSV header may start with `PAR1`, but would not continue with a control character.
            [b'P', b'A', b'R', b'1', 0x15 | 0x00, ..] => Self::Parquet,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Workbook,
            _ if head.starts_with(arrow_ipc::FILE_MAGIC) || head.starts_with(arrow_ipc::CONTINUATION_MARKER) => {
                Self::ArrowIpc
            }
            _ if head.starts_with(sqlite::MAGIC) => Self::Sqlite,
            _ => return None,
        })
    }

    fn from_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            _ if PARQUET_EXTENSIONS.contains(&extension) => Self::Parquet,
            _ if ARROW_EXTENSIONS.contains(&extension) => Self::ArrowIpc,
            _ if is_workbook_extension(extension) => Self::Workbook,
            _ => return None,
        })
    }

    fn open_reader(self, file: &DecodedFile, options: &Options, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(match (self, &file.member) {
            (Self::Parquet, _) => Box::new(parquet::open(file, options, context)?),
            (Self::ArrowIpc, _) => Box::new(arrow_ipc::open(file, options, context)?),
            (Self::Workbook, _) => Box::new(workbook::SheetReader::open(file, options, context)?),
            (Self::Sqlite, Some(Member::SqliteTable(table))) => {
                Box::new(sqlite::SqliteReader::open(file.name(), &file.source, table, options)?)
            }
            (Self::Sqlite, _) => return Err(sqlite::make_not_a_file_error(file.name())),
        })
    }
}

/// Opens the file in a binary format or as JSON, or returns `None` if it is neither. The magic number in `head` takes
/// precedence over the extension.
pub fn open_reader(
    decoded_file: &Arc<DecodedFile>,
    head: &[u8],
    options: &Options,
    context: &Context,
) -> Result<Option<Box<dyn Reader>>> {
    let extension = decoded_file.detect_extension();
    if let Some(format) = BinaryFormat::from_magic_number(head).or(BinaryFormat::from_extension(extension)) {
        return format.open_reader(decoded_file, options, context).map(Some);
    }
    Ok(Some(match (extension, head) {
        ("json" | "jsonl" | "ndjson", _) => json::open_reader(decoded_file, options, context)?,
        ("" | "txt" | "dat", _) if json::looks_like_json(head) => json::open_reader(decoded_file, options, context)?,
        _ if options.delimiter.is_some() || options.long_delimiter.is_some() => return Ok(None),
        _ if json::looks_like_json(head) => json::open_reader(decoded_file, options, context)?,
        _ => return unsupported::reject_unsupported_format(decoded_file.name(), head).map(|()| None),
    }))
}

/// Returns the type that `options` request for the column that the file calls `name`.
fn find_requested_type(options: &Options, name: &str) -> Option<Type> {
    let name = name.trim().to_lowercase();
    let requested = options.types.iter().rfind(|(column, _)| column.to_lowercase() == name);
    requested.map(|&(_, ty)| ty).or(options.all_text.then_some(Type::TEXT))
}
