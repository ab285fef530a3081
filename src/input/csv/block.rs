//! Finds the rows of one block, and extracts its columns as raw fields.

use std::ops::Range;

use super::dialect::{Dialect, RowFormat};
use super::lines::{count_lines, find_next_line, get_line_at};
use super::records::{FieldBuffer, ParseError, Record, RecordParser};
use super::screen::{ScreenResult, starts_with_letter};
use super::uniform::UniformRows;
use super::window::Window;
use crate::input::raw_fields::{NULL_OFFSET, Quoting, RawFields};
use crate::runtime::cpu::Isa;

/// The row, line and anomaly counts of a block. Line numbers are relative to the block's start, from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct BlockStatistics {
    pub row_count: usize,
    pub line_count: u64,
    pub short_rows: AnomalyCounter,
    pub stray_quote_rows: AnomalyCounter,
    pub rejected_row_count: u64,
    pub delimiter_only_row_count: u64,
    pub comment_count: u64,
    /// Number of comments that have as many fields as a row.
    pub full_width_comment_count: u64,
    pub screen_result: ScreenResult,
}

impl BlockStatistics {
    pub fn count_comment(&mut self, line: &[u8], format: &RowFormat) {
        let field_count = 1 + memchr::memchr_iter(format.dialect.delimiter.first_byte(), line).count();
        let prefix_len = format.dialect.comment.as_ref().map_or(0, String::len);
        self.comment_count += 1;
        self.full_width_comment_count +=
            u64::from(field_count == format.column_count && line.get(prefix_len).is_some_and(|&byte| byte != b' '));
    }
}

/// Counts the rows with one kind of anomaly, and records the line of the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct AnomalyCounter {
    pub row_count: u64,
    pub first_line: u64,
}

impl AnomalyCounter {
    /// Counts one row. `preceding_text` runs from the start of the block to the start of that row.
    fn count_row(&mut self, preceding_text: &[u8]) {
        if self.row_count == 0 {
            self.first_line = count_lines(preceding_text);
        }
        self.row_count += 1;
    }
}

/// The reason that a block could not be split into rows. Indices refer to the block's window.
pub enum MalformedRow {
    Unparsable { row_start: usize, error: ParseError },
    TooManyFields { record: Record, row_end: usize },
}

/// A row that [`RecordParser`] split.
#[derive(Debug)]
struct ParsedRow {
    /// The row's index in the window.
    start: u32,
    /// The row's range of [`FieldBuffer::spans`].
    span_indices: Range<u32>,
}

/// A thread's parsing buffers. They are reused for each block, and so stay in the CPU cache.
#[derive(Debug, Default)]
pub struct Block {
    pub window: Window,
    /// The range of the window that the rows occupy.
    pub extent: Range<usize>,
    pub statistics: BlockStatistics,
    /// Whether `uniform_rows` describes the rows. Otherwise `parsed_rows` and `fields` do.
    is_uniform: bool,
    uniform_rows: UniformRows,
    parsed_rows: Vec<ParsedRow>,
    fields: FieldBuffer,
    /// The record and end index of each row that `--rejects` sets aside.
    pub rejected_rows: Vec<(Record, usize)>,
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl Block {
    /// Indexes `extent` with SIMD instructions. Returns `false` unless the rows are [uniform](UniformRows).
    pub fn try_index_uniform_rows(&mut self, isa: Isa, extent: Range<usize>, format: &RowFormat) -> bool {
        let Some(statistics) = self.uniform_rows.index(isa, &self.window, extent.clone(), format) else { return false };
        (self.extent, self.statistics, self.is_uniform) = (extent, statistics, true);
        self.rejected_rows.clear();
        true
    }

    /// Splits the rows that start in `row_starts` with the scalar parser, which accepts irregular rows.
    pub fn split_rows(&mut self, row_starts: Range<usize>, format: &RowFormat) -> Result<(), MalformedRow> {
        let (text, column_count) = (self.window.text(), format.column_count);
        let mut parser = RecordParser::new(text, row_starts.start, &format.dialect);
        let mut statistics = BlockStatistics::default();
        self.fields.spans.clear();
        self.parsed_rows.clear();
        self.rejected_rows.clear();
        while parser.position < row_starts.end {
            let (row_start, first_span_index) = (parser.position, self.fields.spans.len());
            let make_error = |error| MalformedRow::Unparsable { row_start, error };
            let is_skipped = format.is_offset_skipped(self.window.to_file_offset(row_start));
            if is_skipped || format.dialect.is_comment(&text[row_start..]) {
                parser.position =
                    find_next_line(text, row_start).ok_or(make_error(ParseError::Truncated { open_quote: None }))?;
                if !is_skipped {
                    statistics.count_comment(get_line_at(text, row_start, row_start), format);
                }
                continue;
            }
            let record = parser.parse_record(&mut self.fields, column_count).map_err(make_error)?;
            let is_long = record.used_field_count > column_count || record.field_count > format.max_field_count;
            let is_short = record.field_count < column_count;
            if record.is_blank() {
                statistics.delimiter_only_row_count += u64::from(record.field_count > 1);
            } else if format.rejects_rows && (is_long || is_short) {
                self.rejected_rows.push((record, parser.position));
            } else if is_long {
                return Err(MalformedRow::TooManyFields { record, row_end: parser.position });
            } else {
                if is_short {
                    statistics.short_rows.count_row(&text[row_starts.start..row_start]);
                }
                if record.has_stray_quotes {
                    statistics.stray_quote_rows.count_row(&text[row_starts.start..row_start]);
                }
                if format.screen.is_marked_first_byte[usize::from(text[row_start])] {
                    statistics.screen_result.examine_line(get_line_at(text, row_start, row_start), &format.screen);
                }
                if let Some(field) =
                    format.screen.probe_column.and_then(|column| self.fields.get(first_span_index + column))
                    && field.first().is_some_and(|&byte| starts_with_letter(byte))
                {
                    statistics.screen_result.examine_probe_field(field);
                }
                let span_indices = first_span_index as u32..self.fields.spans.len() as u32;
                self.parsed_rows.push(ParsedRow { start: row_start as u32, span_indices });
                continue;
            }
            self.fields.spans.truncate(first_span_index);
        }
        (self.extent, self.is_uniform) = (row_starts.start..parser.position, false);
        self.statistics = BlockStatistics {
            row_count: self.parsed_rows.len(),
            line_count: count_lines(&text[self.extent.clone()]),
            rejected_row_count: self.rejected_rows.len() as u64,
            ..statistics
        };
        Ok(())
    }

    pub fn is_uniform(&self) -> bool {
        self.is_uniform
    }

    /// Returns whether the block is known to contain only ASCII.
    pub fn is_ascii(&self) -> bool {
        self.is_uniform && self.uniform_rows.is_ascii()
    }

    /// Returns the fields of `column`. It may unescape them in place, so it must be called only once per column.
    pub fn extract_column(&mut self, column: usize, format: &RowFormat) -> RawFields<'_> {
        self.find_spans(column, format);
        if self.is_uniform {
            let row_count = self.statistics.row_count;
            self.uniform_rows.unescape_fields(&mut self.window.buffer, &self.starts[..row_count], &mut self.ends);
        }
        if column == 0 {
            self.clear_null_row_quotes(&format.dialect);
        }
        self.get_fields(format)
    }

    /// Like [`Self::extract_column`], but never changes the text, so a quote in a field may still be escaped.
    pub fn extract_escaped_column(&mut self, column: usize, format: &RowFormat) -> RawFields<'_> {
        self.find_spans(column, format);
        self.get_fields(format)
    }

    fn find_spans(&mut self, column: usize, format: &RowFormat) {
        let row_count = self.statistics.row_count;
        if self.starts.len() < row_count {
            self.starts.resize(row_count, 0);
            self.ends.resize(row_count, 0);
        }
        let (starts, ends) = (&mut self.starts[..row_count], &mut self.ends[..row_count]);
        if !self.is_uniform {
            for ((start, end), ParsedRow { span_indices, .. }) in starts.iter_mut().zip(ends).zip(&self.parsed_rows) {
                let span = self.fields.spans[span_indices.start as usize..span_indices.end as usize].get(column);
                (*start, *end) = span.map_or((NULL_OFFSET, NULL_OFFSET), |span| (span.start, span.end));
            }
        } else if row_count > 0 {
            self.uniform_rows.find_spans(&self.window.buffer, column, &format.dialect, starts, ends);
        }
    }

    fn get_fields(&self, format: &RowFormat) -> RawFields<'_> {
        let row_count = self.statistics.row_count;
        let bytes = if self.is_uniform || row_count == 0 { &self.window.buffer } else { &self.fields.bytes };
        let quoting = if format.dialect.quotes_every_field { Quoting::AllFields } else { Quoting::Optional };
        RawFields { bytes, starts: &self.starts[..row_count], ends: &self.ends[..row_count], quoting }
    }

    /// Makes the extracted first field NULL in each row that is `""` followed only by delimiters. A line of only
    /// delimiters would be skipped, so that is how a row of NULLs is written.
    fn clear_null_row_quotes(&mut self, dialect: &Dialect) {
        let (row_count, delimiter) = (self.statistics.row_count, dialect.delimiter.first_byte());
        let spans = self.starts[..row_count].iter().zip(&self.ends[..row_count]);
        if !spans.fold(false, |has_empty, (start, end)| has_empty | (start == end)) {
            return;
        }
        for row in 0..row_count {
            if self.starts[row] == self.ends[row]
                && let Some(tail) = self.window.text()[self.get_row_start(row)..].strip_prefix(b"\"\"")
                && matches!(tail.iter().find(|&&byte| byte != delimiter), None | Some(b'\n' | b'\r'))
            {
                (self.starts[row], self.ends[row]) = (NULL_OFFSET, NULL_OFFSET);
            }
        }
    }

    /// Returns the window index at which `row` starts.
    pub fn get_row_start(&self, row: usize) -> usize {
        match self.is_uniform {
            true => self.uniform_rows.get_row_start(self.window.text(), row),
            false => self.parsed_rows[row].start as usize,
        }
    }

    /// Yields the line number of each of the ascending window `indices`, given that the block starts on `first_line`.
    pub fn iter_line_numbers(
        &self,
        first_line: u64,
        indices: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = u64> {
        let (mut line, mut counted_end) = (first_line, self.extent.start);
        indices.map(move |index| {
            line += count_lines(&self.window.text()[std::mem::replace(&mut counted_end, index)..index]);
            line
        })
    }
}
