//! Output formats and their options.

use std::path::Path;

use super::codec::Codec;

/// A file format that joinsh writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csv,
    Tsv,
    /// An array of objects.
    Json,
    /// One object per line.
    JsonLines,
    Markdown,
    Parquet,
    Xlsx,
}

impl Format {
    /// Returns the format with this name or file extension, matched case-insensitively.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "markdown" | "md" => Self::Markdown,
            "parquet" | "pq" => Self::Parquet,
            "xlsx" => Self::Xlsx,
            _ => return None,
        })
    }

    /// Returns the format for the extension of `path`, ignoring a trailing `.gz` or `.zst`.
    pub fn from_path(path: &Path) -> Option<Self> {
        let uncompressed_path = if Codec::from_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        Self::from_name(uncompressed_path.extension()?.to_str()?)
    }

    /// Returns whether the format is line-oriented text, which other text may precede and follow.
    pub fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Xlsx)
    }
}

/// Returns the extension of `path` if it denotes a format or compression that joinsh cannot write.
pub(super) fn find_unsupported_extension(path: &Path) -> Option<&'static str> {
    const UNSUPPORTED: [&str; 14] =
        ["xls", "xlsb", "xlsm", "ods", "arrow", "feather", "avro", "orc", "zip", "7z", "bz2", "xz", "lz4", "br"];
    let extension = path.extension()?;
    UNSUPPORTED.into_iter().find(|unsupported| extension.eq_ignore_ascii_case(unsupported))
}

/// The options of a [`Format`]. Each applies only to the formats that it names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Style {
    /// Whether CSV, TSV, Markdown and XLSX output begins with a header row.
    pub headers: bool,
    /// The text that represents NULL in CSV, TSV and Markdown.
    pub null_text: String,
    /// Whether CSV and TSV output is for Excel: it begins with a byte order mark, which Excel needs to detect UTF-8, and
    /// text that Excel would evaluate as a formula is prefixed with an apostrophe.
    pub bom: bool,
    /// The field delimiter of CSV and TSV, in place of the comma or tab. It must not contain a quote or a line break.
    pub delimiter: Option<String>,
    /// Whether CSV and TSV numbers have a decimal comma.
    pub decimal_comma: bool,
    /// The name of the XLSX sheet, in place of `Sheet1`.
    pub sheet_name: Option<String>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            headers: true,
            null_text: String::new(),
            bom: false,
            delimiter: None,
            decimal_comma: false,
            sheet_name: None,
        }
    }
}
