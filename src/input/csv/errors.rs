//! Builds the errors for malformed CSV. Each has the file name, the line number, the offending text and a hint.

use super::lines::{count_lines, get_line_at};
use super::records::{ParseError, Record};
use crate::input::decoded_file::DecodedFile;
use crate::input::{MAX_RECORD_BYTES, make_record_too_long_error};
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Error, ErrorKind, Result};

/// A row with too many fields is suggested as the real header only if it is within this many lines of the top.
const MAX_LINES_ABOVE_HEADER: u64 = 100;

const BACKSLASH_HINT: &str = r"if a backslash escapes a quote, use --escape '\'";

/// A portion of a file's text, in which the line starting at index `start` has the number `first_line`.
pub struct ErrorContext<'a> {
    pub decoded_file: &'a DecodedFile,
    pub text: &'a [u8],
    pub start: usize,
    pub first_line: u64,
}

impl ErrorContext<'_> {
    pub fn get_line_number(&self, index: usize) -> u64 {
        self.first_line + count_lines(&self.text[self.start..index])
    }

    fn format_location(&self, index: usize) -> String {
        format!("{}, line {}", self.decoded_file.name(), self.get_line_number(index))
    }

    fn make_error(&self, index: usize, problem: &str) -> Error {
        let line = get_line_at(self.text, self.start, index);
        let excerpt = quote_value(&String::from_utf8_lossy(&line[..line.len().min(1024)]));
        Error::new(ErrorKind::Input, format!("{}: {problem}: {excerpt}", self.format_location(index)))
    }

    /// Fails unless `text[start..end]` is valid UTF-8.
    pub fn check_encoding(&self, end: usize) -> Result<()> {
        simdutf8::compat::from_utf8(&self.text[self.start..end]).map(drop).map_err(|error| {
            let invalid_index = self.start + error.valid_up_to();
            self.decoded_file.make_encoding_error(
                self.get_line_number(invalid_index),
                get_line_at(self.text, self.start, invalid_index),
            )
        })
    }

    /// Returns the error for a parse failure in the row at `row_start`, when no more text can be read.
    pub fn make_parse_error(&self, row_start: usize, error: ParseError) -> Error {
        let (open_index, problem) = match error {
            ParseError::Truncated { open_quote: None } => {
                return make_record_too_long_error(&self.format_location(row_start));
            }
            ParseError::Truncated { open_quote: Some(open_index) }
                if self.text.len() - row_start > MAX_RECORD_BYTES =>
            {
                (open_index, format!("a quote is still open after {} MiB, the limit for a row", MAX_RECORD_BYTES >> 20))
            }
            ParseError::Truncated { open_quote: Some(open_index) } => {
                (open_index, "a quote opens here and never closes".into())
            }
            ParseError::RunawayQuote { open_index, field_end } => (
                open_index,
                format!(
                    "a quote opens here and closes in the middle of a field on line {}",
                    self.get_line_number(field_end)
                ),
            ),
        };
        let help = match has_backslash_escape(get_line_at(self.text, self.start, open_index)) {
            true => BACKSLASH_HINT,
            false => {
                "if no field of the file is quoted, use --no-quotes; otherwise close the quote, and write a quote \
                 inside quotes twice, as in \"5\"\" disk\""
            }
        };
        self.make_error(open_index, &problem).with_help(help)
    }

    /// Returns the error for `record`, which ends at `row_end`.
    pub fn make_too_many_fields_error(&self, record: Record, row_end: usize, column_count: usize) -> Error {
        let problem = describe_field_count(record, column_count);
        let (first_line, next_line) = (self.get_line_number(record.start), self.get_line_number(row_end));
        let mut hints = vec![match column_count {
            _ if has_backslash_escape(&self.text[record.start..row_end]) => BACKSLASH_HINT.to_string(),
            1 => "if the file has one column, use a --delimiter that does not occur in it".to_string(),
            _ => "quote any field that contains the delimiter, or set another with --delimiter".to_string(),
        }];
        let lines =
            if next_line > first_line + 1 { format!("{first_line}-{}", next_line - 1) } else { first_line.to_string() };
        hints.push(format!(
            "to leave this row out, use --skip-lines {lines}, or --rejects rejects.csv for all such rows"
        ));
        if !self.text[record.start..row_end].iter().any(u8::is_ascii_digit) {
            hints.push(format!("if it starts a second table, use --skip-lines {first_line}-"));
        }
        if let lines_above @ ..MAX_LINES_ABOVE_HEADER = first_line - 1 {
            hints.push(format!("if it is the header, use --skip {lines_above}"));
        }
        self.make_error(record.start, &problem).with_help(hints.join("; "))
    }
}

pub fn describe_field_count(record: Record, column_count: usize) -> String {
    format!("the row has {}, but the header has {column_count}", pluralize(record.field_count as u64, "field"))
}

fn has_backslash_escape(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"\\\"").is_some()
}
