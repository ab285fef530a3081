//! Parses the first rows of a file in one candidate dialect, and scores the result.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::dialect::Dialect;
use super::lines::{count_lines, find_next_line};
use super::records::{FieldBuffer, ParseError, Record, RecordParser};
use crate::input::structure::{ColumnProfile, SampleRow, TableStart};
use crate::input::{MAX_COLUMNS, Options};

/// Number of rows to sample, not counting title rows.
const SAMPLE_ROWS: usize = 64;
const MAX_TITLE_ROWS: usize = 1000;

/// A prefix of a file, from the first line that `--skip` leaves.
#[derive(Debug, Clone, Copy)]
pub struct Head<'a> {
    pub text: &'a [u8],
    /// The index in `text` of line number `first_line`.
    pub start: usize,
    pub first_line: u64,
    pub is_entire_file: bool,
    pub options: &'a Options,
}

/// The consistency of a sample. A greater score is better.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Score {
    /// Whether there is no preamble, and every row is well quoted and as wide as the first.
    pub is_uniform: bool,
    /// The share of the rows that match the header, from 0 to 1. A row that almost matches counts in part.
    pub row_consistency: f64,
    /// The line of the first row that is not a comment. An earlier one is better.
    first_line: Reverse<u64>,
}

/// The first rows that are neither blank nor skipped.
pub struct Sample {
    pub dialect: Dialect,
    pub rows: Vec<SampleRow>,
    /// The record of each row, and the index after it.
    pub records: Vec<(Record, usize)>,
    /// The start index of each comment line.
    pub comment_starts: Vec<usize>,
    /// The index at which sampling stopped, and the parse error that stopped it, if any.
    pub end: usize,
    pub error: Option<ParseError>,
    /// `None` if there are no rows.
    pub table_start: Option<TableStart>,
}

impl Sample {
    /// Parses `head` in `dialect`, and detects whether its delimiters are followed by a space.
    pub fn new(head: Head, dialect: Dialect) -> Self {
        let sample = Self::parse(head, dialect);
        let is_spaced = |(record, _): &(Record, usize)| record.unspaced_field_count == 0;
        let delimiter = sample.dialect.delimiter.first_byte();
        // An empty or quoted field may lack the space, but the header must have at least one.
        match sample.get_table_records() {
            records @ [(header, header_end), ..]
                if delimiter != b' '
                    && records.iter().take(2).all(is_spaced)
                    && memchr::memmem::find(&head.text[header.start..*header_end], &[delimiter, b' ']).is_some()
                    && sample.has_spaced_names(head) =>
            {
                Self::parse(head, Dialect { has_space_after_delimiter: true, ..sample.dialect })
            }
            _ => sample,
        }
    }

    /// Returns whether the header has a delimiter and a space outside its quoted names.
    fn has_spaced_names(&self, head: Head) -> bool {
        let (pattern, (header, header_end)) =
            ([self.dialect.delimiter.first_byte(), b' '], self.get_table_records()[0]);
        let count_in = |text: &[u8]| memchr::memmem::find_iter(text, &pattern).count();
        let quoted_count: usize = self.get_table_rows()[0].cells.iter().map(|name| count_in(name.as_bytes())).sum();
        count_in(&head.text[header.start..header_end]) > quoted_count
    }

    fn parse(head: Head, dialect: Dialect) -> Self {
        let Head { text, options, .. } = head;
        let (mut parser, mut fields) = (RecordParser::new(text, head.start, &dialect), FieldBuffer::default());
        let (mut rows, mut records, mut comment_starts, mut error) = (Vec::new(), Vec::new(), Vec::new(), None);
        let (mut line, mut table_row_count, mut follows_blank_line) = (head.first_line, 0, false);
        while table_row_count < SAMPLE_ROWS && rows.len() < MAX_TITLE_ROWS && parser.position < text.len() {
            let start = parser.position;
            let is_skipped = options.is_line_skipped(line);
            if is_skipped || dialect.is_comment(&text[start..]) {
                comment_starts.extend((!is_skipped).then_some(start));
                (parser.position, line) = (find_next_line(text, start).unwrap_or(text.len()), line + 1);
                continue;
            }
            fields.spans.clear();
            let Ok(record) =
                parser.parse_record(&mut fields, MAX_COLUMNS + 1).inspect_err(|&cause| error = Some(cause))
            else {
                break;
            };
            if !record.is_blank() {
                let cells = fields.iter().map(|field| String::from_utf8_lossy(field).into()).collect();
                rows.push(SampleRow::new(cells, line, follows_blank_line, options));
                records.push((record, parser.position));
                table_row_count += usize::from(table_row_count > 0 || record.used_field_count > 1);
            }
            follows_blank_line = record.is_blank();
            line += count_lines(&text[start..parser.position]);
        }
        let (end, table_start) = (parser.position, (!rows.is_empty()).then(|| TableStart::locate(&rows, options)));
        Self { dialect, rows, records, comment_starts, end, error, table_start }
    }

    fn count_preamble_rows(&self) -> usize {
        self.table_start.map_or(0, |start| start.row_index)
    }

    /// Returns the rows below the preamble, including the header.
    pub fn get_table_rows(&self) -> &[SampleRow] {
        &self.rows[self.count_preamble_rows()..]
    }

    pub fn get_table_records(&self) -> &[(Record, usize)] {
        &self.records[self.count_preamble_rows()..]
    }

    /// Returns the rows below the header.
    pub fn get_data_rows(&self) -> &[SampleRow] {
        &self.get_table_rows()[usize::from(self.table_start.is_some_and(|start| start.has_header))..]
    }

    /// Returns the number of fields in the table's first row.
    pub fn count_columns(&self) -> usize {
        self.get_table_records().first().map_or(0, |(record, _)| record.field_count)
    }

    pub fn has_evident_header(&self) -> bool {
        self.table_start.is_some_and(|start| start.has_evident_header)
    }

    /// Returns whether the header lacks a name for a first column of unique values, as R's `write.table` writes it.
    pub fn has_row_names(&self) -> bool {
        let (Some(TableStart { has_header: true, .. }), [(header, _), records @ ..]) =
            (self.table_start, self.get_table_records())
        else {
            return false;
        };
        let is_quoted = header.quoted_field_count == header.field_count;
        let mut row_names = HashSet::new();
        (is_quoted || header.field_count > 1 && records.len() > 1)
            && records.iter().all(|(record, _)| record.field_count == header.field_count + 1)
            && records.iter().any(|(record, _)| record.used_field_count > header.field_count)
            && self.get_data_rows().iter().all(|row| row_names.insert(&row.cells[0]))
    }

    pub fn compute_score(&self, head: Head) -> Score {
        const SHORT_ROW_WEIGHT: f64 = 0.6;
        /// Applies to stray quotes, to preamble rows, to a parse error, and to a preamble that no type confirms.
        const PENALTY: f64 = 0.5;
        let Some(&(header, _)) = self.get_table_records().first() else {
            return Score { is_uniform: false, row_consistency: 0.0, first_line: Reverse(u64::MAX) };
        };
        let column_count = header.field_count + usize::from(self.has_row_names());
        let penalize_if = |condition: bool| if condition { PENALTY } else { 1.0 };
        let weigh_row = |(record, _): &(Record, usize)| match record.field_count {
            _ if record.used_field_count > column_count => 0.0,
            field_count if field_count >= header.used_field_count.max(column_count.min(2)) => {
                penalize_if(record.has_stray_quotes)
            }
            ..2 => 0.0,
            _ => SHORT_ROW_WEIGHT,
        };
        let preamble_row_count = self.count_preamble_rows();
        let weight = self.get_table_records().iter().map(weigh_row).sum::<f64>() + PENALTY * preamble_row_count as f64;
        let has_error = match self.error {
            Some(ParseError::Truncated { open_quote }) => open_quote.is_some() && head.is_entire_file,
            error => error.is_some(),
        };
        let row_consistency = weight / self.rows.len() as f64
            * penalize_if(has_error)
            * penalize_if(preamble_row_count > 0 && !self.has_evident_header());
        Score { is_uniform: row_consistency == 1.0, row_consistency, first_line: Reverse(self.rows[0].line) }
    }

    /// Returns the share of the columns that are not text, from 0 to 1.
    pub fn compute_typed_share(&self) -> f64 {
        let typed_count = ColumnProfile::from_sample(self.get_data_rows()).iter_typed_columns().count();
        typed_count as f64 / self.get_table_rows().first().map_or(1, |row| row.kinds.len()) as f64
    }

    /// Returns whether some column is typed, and every data row matches all the typed columns.
    pub fn has_consistent_types(&self) -> bool {
        let profile = ColumnProfile::from_sample(self.get_data_rows());
        profile.iter_typed_columns().next().is_some()
            && self.get_data_rows().iter().all(|row| row.measure_fit(&profile).mismatch_count == 0)
    }
}
