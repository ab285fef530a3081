//! The syntax of a delimited file, and the shape of the rows in it.

use std::fmt;
use std::ops::Range;

use super::screen::RowScreen;
use crate::input::Options;
use crate::runtime::message_format::quote_value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// A string of two or more bytes.
    Text(String),
    /// A run of spaces and tabs. A run at either end of a line is ignored.
    Whitespace,
}

impl Delimiter {
    pub fn from_options(options: &Options) -> Option<Self> {
        match (options.delimiter, options.long_delimiter.as_deref()) {
            (Some(byte), _) => Some(Self::Byte(byte)),
            (None, None | Some("")) => None,
            (None, Some("whitespace")) => Some(Self::Whitespace),
            (None, Some(text)) => Some(Self::Text(text.into())),
        }
    }

    pub fn first_byte(&self) -> u8 {
        match self {
            Self::Byte(byte) => *byte,
            Self::Text(text) => text.as_bytes()[0],
            Self::Whitespace => b' ',
        }
    }
}

/// Formats the delimiter as a value of `--delimiter`.
impl fmt::Display for Delimiter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Byte(b'\t') => formatter.write_str("tab"),
            Self::Byte(byte) => write!(formatter, "'{}'", byte.escape_ascii()),
            Self::Text(text) => formatter.write_str(&quote_value(text)),
            Self::Whitespace => formatter.write_str("whitespace"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Dialect {
    pub delimiter: Delimiter,
    /// Whether a space after a delimiter belongs to the delimiter.
    pub has_space_after_delimiter: bool,
    /// `None` if no field is quoted.
    pub quote: Option<u8>,
    /// The byte that escapes a quote or itself inside quotes. A doubled quote is always an escaped quote.
    pub escape: Option<u8>,
    /// The prefix of a comment line. It is not empty.
    pub comment: Option<String>,
    pub quotes_every_field: bool,
}

impl Dialect {
    /// Returns the dialect with `delimiter` that follows `options`, and otherwise RFC 4180.
    pub fn new(delimiter: Delimiter, options: &Options) -> Self {
        let quote = (!options.no_quotes).then_some(options.quote.unwrap_or(b'"'));
        Self {
            delimiter,
            has_space_after_delimiter: false,
            quote,
            escape: options.escape.filter(|&escape| quote.is_some_and(|quote| quote != escape)),
            comment: options.comment.clone().filter(|prefix| !prefix.is_empty()),
            quotes_every_field: false,
        }
    }

    pub fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|prefix| line.starts_with(prefix.as_bytes()))
    }
}

/// Everything that determines how the text below the header is split into rows.
#[derive(Debug, Clone)]
pub struct RowFormat {
    pub dialect: Dialect,
    pub column_count: usize,
    /// The maximum number of fields in a row. Those after the first `column_count` must be blank.
    pub max_field_count: usize,
    /// Whether a row with the wrong number of fields is set aside for `--rejects`.
    pub rejects_rows: bool,
    /// The file offsets of the lines that `--skip-lines` lists, in ascending order.
    pub skipped_offsets: Vec<Range<u64>>,
    pub screen: RowScreen,
}

impl RowFormat {
    pub fn new(dialect: Dialect, column_count: usize) -> Self {
        let screen = RowScreen::new(b"", &dialect);
        Self {
            dialect,
            screen,
            column_count,
            max_field_count: column_count,
            rejects_rows: false,
            skipped_offsets: Vec::new(),
        }
    }

    pub fn is_offset_skipped(&self, offset: u64) -> bool {
        let index = self.skipped_offsets.partition_point(|skipped| skipped.end <= offset);
        self.skipped_offsets.get(index).is_some_and(|skipped| skipped.start <= offset)
    }
}
