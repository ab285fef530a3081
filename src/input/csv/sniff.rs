//! Detects the dialect, the column names and the offset of the data from the first rows of a file.

use super::candidates::{Selection, select_dialect, select_with_delimiter};
use super::dialect::{Delimiter, Dialect, RowFormat};
use super::errors::ErrorContext;
use super::lines::{find_next_line, get_line_at, is_blank_line};
use super::records::{FieldBuffer, ParseError, RecordParser};
use super::sample::{Head, Sample};
use super::screen::RowScreen;
use crate::input::decoded_file::{DecodedFile, HEAD_BYTES};
use crate::input::{MAX_COLUMNS, MAX_RECORD_BYTES, Options};
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Error, ErrorKind, Level, Notice, Result};

/// Maximum size to which the head grows in order to get past a preamble or to include rows after the header.
const MAX_SAMPLE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct SniffResult {
    pub format: RowFormat,
    pub column_names: Vec<String>,
    /// Number of columns up to the last one that has a name, or a value in the sampled rows.
    pub used_column_count: usize,
    /// The byte offset of the first data row, which is on line `first_line`.
    pub data_start: u64,
    pub first_line: u64,
    pub notices: Vec<Notice>,
}

impl SniffResult {
    /// Sniffs `decoded_file`, whose first [`HEAD_BYTES`] are `text`.
    pub fn sniff(decoded_file: &DecodedFile, mut text: Vec<u8>, options: &Options) -> Result<Self> {
        let mut requested_bytes = HEAD_BYTES;
        loop {
            let is_entire_file = text.len() < requested_bytes;
            if is_entire_file {
                text.push(b'\n');
            } else if text.last() == Some(&b'\r') {
                text.pop();
            }
            let start = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
            let head = Head { text: &text, start, first_line: 1, is_entire_file, options };
            if let Some(sniffed) = Self::sniff_head(decoded_file, head)? {
                return Ok(sniffed);
            }
            requested_bytes = (4 * requested_bytes).min(MAX_RECORD_BYTES + HEAD_BYTES);
            text = decoded_file.read_head(requested_bytes)?;
        }
    }

    /// Returns `None` if a longer `head` is required.
    fn sniff_head(decoded_file: &DecodedFile, head: Head) -> Result<Option<Self>> {
        let (Head { text, options, .. }, name) = (head, decoded_file.name());
        let is_final_attempt = head.is_entire_file || text.len() > MAX_RECORD_BYTES;
        let error_context = ErrorContext { decoded_file, text, start: head.start, first_line: 1 };
        let first_line_text = get_line_at(text, head.start, head.start);
        if first_line_text.iter().take(256).any(|&byte| byte == 0) {
            let message = format!("{name}, line 1: the file contains NUL bytes, so it is not UTF-8 text");
            return Err(Error::new(ErrorKind::Input, message)
                .with_help("if it is UTF-16 without a byte-order mark, use --encoding utf-16le or utf-16be"));
        }
        let declared_delimiter = parse_sep_directive(first_line_text).map(Delimiter::Byte);
        let skipped_line_count = options.skip.unwrap_or(0).max(declared_delimiter.is_some().into());
        let Some(start) = (0..skipped_line_count).try_fold(head.start, |index, _| find_next_line(text, index)) else {
            return if is_final_attempt { Err(make_empty_file_error(name, options)) } else { Ok(None) };
        };
        let head = Head { start, first_line: 1 + skipped_line_count as u64, ..head };
        let Selection { sample, warning } = match Delimiter::from_options(options).or(declared_delimiter) {
            Some(delimiter) => select_with_delimiter(head, delimiter),
            None if matches!(decoded_file.detect_extension(), "tsv" | "tab") => select_dialect(head, b'\t'),
            None => select_dialect(head, b','),
        };

        let is_truncated = !is_final_attempt && matches!(sample.error, None | Some(ParseError::Truncated { .. }));
        if is_truncated
            && (sample.rows.is_empty() || sample.get_table_rows().len() < 4 && text.len() < MAX_SAMPLE_BYTES)
        {
            return Ok(None);
        }
        let Some(table_start) = sample.table_start else {
            return Err(sample.error.map_or_else(
                || make_empty_file_error(name, options),
                |error| error_context.make_parse_error(sample.end, error),
            ));
        };
        let (first_record, first_record_end) = sample.get_table_records()[0];
        let data_start = if table_start.has_header { first_record_end } else { first_record.start };
        ErrorContext { start, first_line: head.first_line, ..error_context }.check_encoding(data_start)?;

        let notices = [
            warning.map(|warning| Notice { level: Level::Warning, text: format!("{name}: {warning}") }),
            table_start.make_notice(name, &sample.rows, options).or_else(|| make_comment_note(name, head, &sample)),
            make_row_names_notice(name, &sample),
        ];
        let used_column_count = sample.get_table_rows().iter().map(|row| row.used_width).max().unwrap_or(0);
        let column_names: Vec<String> = if table_start.has_header {
            let row_name_column = sample.has_row_names().then(String::new);
            row_name_column.into_iter().chain(sample.get_table_rows()[0].cells.iter().cloned()).collect()
        } else if options.no_header {
            vec![String::new(); first_record.field_count.max(used_column_count).min(MAX_COLUMNS + 1)]
        } else {
            vec![String::new(); first_record.field_count.min(MAX_COLUMNS + 1)]
        };
        let quotes_every_field = is_every_field_quoted(text, first_record.start, &sample.dialect);
        let header_line = get_line_at(text, first_record.start, first_record.start);
        let format = RowFormat {
            screen: RowScreen::from_sample(header_line, &sample, column_names.len()),
            max_field_count: if options.keep_all_rows {
                usize::MAX
            } else {
                column_names.len().max(find_median_width(&sample))
            },
            rejects_rows: options.rejects.is_some(),
            ..RowFormat::new(Dialect { quotes_every_field, ..sample.dialect }, column_names.len())
        };
        Ok(Some(Self {
            format,
            used_column_count: used_column_count.clamp(1, column_names.len()),
            column_names,
            data_start: data_start as u64,
            first_line: error_context.get_line_number(data_start),
            notices: notices.into_iter().flatten().collect(),
        }))
    }
}

/// Returns the greatest field count that more than half of the data rows reach.
fn find_median_width(sample: &Sample) -> usize {
    let mut widths: Vec<usize> = sample.get_data_rows().iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    widths.get(widths.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}

/// Returns a note if detected comments precede the table.
fn make_comment_note(file_name: &str, head: Head, sample: &Sample) -> Option<Notice> {
    let comments = head.text[head.start..sample.records[0].0.start].trim_ascii_start();
    let first_comment = get_line_at(comments, 0, 0);
    if head.options.comment.is_some() || !super::candidates::has_comment_prefix(first_comment) {
        return None;
    }
    let text = format!(
        "{file_name}: skipped {} of comments above the table, from {}",
        pluralize(sample.rows[0].line - head.first_line, "line"),
        quote_value(&String::from_utf8_lossy(first_comment))
    );
    Some(Notice { level: Level::Note, text })
}

/// Returns a notice if the header lacks a name for the first column. It is a note if the names are quoted, as R's are.
fn make_row_names_notice(file_name: &str, sample: &Sample) -> Option<Notice> {
    let (header, _) = sample.has_row_names().then(|| sample.get_table_records()[0])?;
    let text = format!(
        "{file_name}: the header has one field fewer than the rows, so the first column is read as row names, in \
         column1; to name the columns by position instead, use --skip {} --no-header",
        sample.get_table_rows()[0].line
    );
    Some(Notice {
        level: if header.quoted_field_count == header.field_count { Level::Note } else { Level::Warning },
        text,
    })
}

/// Returns the delimiter that `line` declares, if it is an Excel `sep=;` directive.
fn parse_sep_directive(line: &[u8]) -> Option<u8> {
    let unquoted = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (key, suffix) = unquoted.split_at_checked(4)?;
    let delimiter = *suffix.first().filter(|&&byte| byte.is_ascii() && byte != b'"')?;
    (key.eq_ignore_ascii_case(b"sep=") && is_blank_line(suffix, delimiter)).then_some(delimiter)
}

/// Returns whether every field of `text` from `start` on is quoted, ignoring the empty one after a trailing delimiter.
fn is_every_field_quoted(text: &[u8], start: usize, dialect: &Dialect) -> bool {
    let (mut parser, mut fields) = (RecordParser::new(text, start, dialect), FieldBuffer::default());
    let mut first_row_unquoted_count = None;
    while let Ok(record) = parser.parse_record(&mut fields, 0) {
        let allowed_unquoted_count = *first_row_unquoted_count
            .get_or_insert(record.field_count - record.used_field_count.max(record.quoted_field_count));
        // A line with one field may be a comment or a footer.
        let is_row = !record.is_blank() && (record.field_count > 1 || !dialect.is_comment(&text[record.start..]));
        if is_row && record.quoted_field_count + allowed_unquoted_count < record.field_count {
            return false;
        }
    }
    true
}

fn make_empty_file_error(name: &str, options: &Options) -> Error {
    match options.skip {
        Some(line_count @ 1..) => {
            Error::new(ErrorKind::Input, format!("{name} has no header after --skip {line_count}"))
                .with_help("skip fewer lines")
        }
        _ => Error::new(ErrorKind::Input, format!("{name} is empty: it has no header and no rows")),
    }
}
