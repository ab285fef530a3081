//! A cheap filter, applied while a block is split, for the blocks that may contain rows that are not data. Only those
//! get the [full check](crate::input::structure), so a clean file is read once.

use std::ops::Range;

use super::block::Block;
use super::dialect::{Dialect, RowFormat};
use super::lines::is_line_end;
use super::records::{FieldBuffer, RecordParser};
use super::sample::Sample;
use crate::input::Options;
use crate::input::byte_source::ByteSource;
use crate::input::inference::{NumberSum, is_null_token};
use crate::input::structure::{ColumnProfile, NumericColumn, TAIL_ROWS, is_total_label, may_contain_total_label};
use crate::runtime::Result;
use crate::table::parse::DecimalSeparator;

/// A file with fewer bytes of rows is always checked in full.
const SMALL_FILE_BYTES: usize = 4 << 10;

/// Number of bytes at either end of a file that are searched for the label of a total.
const LABEL_SEARCH_BYTES: usize = 32 << 10;

/// Number of bytes at the end of a file that are searched for a grand total before the file is read.
const TAIL_BYTES: u64 = 8 << 10;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone)]
pub struct RowScreen {
    /// Whether a row that starts with each byte could be blank, a rule, or the header.
    pub is_marked_first_byte: [bool; 256],
    /// The header's line, without its line end.
    header_line: Vec<u8>,
    /// A typed column whose values do not start with a letter, unlike a label, a unit or a column name.
    pub probe_column: Option<usize>,
    /// Whether a sampled row does not match the column types.
    has_sampled_mismatch: bool,
    /// The column that each block sums, because the file seems to end with its total.
    pub summed_column: Option<NumericColumn>,
}

/// What [`RowScreen`] found in the rows of one block.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ScreenResult {
    has_marked_row: bool,
    /// Number of rows with text in the probe column.
    probe_text_count: usize,
    pub is_suspect: bool,
    pub sum: Option<NumberSum>,
}

impl ScreenResult {
    /// Examines a row that starts with a [marked](RowScreen::is_marked_first_byte) byte.
    #[inline]
    pub fn examine_line(&mut self, line: &[u8], screen: &RowScreen) {
        self.has_marked_row |= matches!(line, [b'-' | b'+' | b':', b'-', ..] | [b'=', b'=', ..])
            || line.starts_with(BYTE_ORDER_MARK)
            || line.len() == screen.header_line.len() && line == screen.header_line;
    }

    /// Examines a field of the probe column that [starts with a letter](starts_with_letter).
    #[cold]
    pub fn examine_probe_field(&mut self, field: &[u8]) {
        let unquoted = field.strip_prefix(b"\"").and_then(|field| field.strip_suffix(b"\"")).unwrap_or(field);
        self.probe_text_count += usize::from(!is_null_token(unquoted));
    }
}

/// Returns whether `first_byte` is a letter, or the start of a non-ASCII character.
#[inline(always)]
pub fn starts_with_letter(first_byte: u8) -> bool {
    first_byte >= b'A'
}

impl RowScreen {
    pub fn new(header_line: &[u8], dialect: &Dialect) -> Self {
        let mut is_marked_first_byte = std::array::from_fn(|byte| byte <= usize::from(b' '));
        for &byte in b"-+:=\xef".iter().chain(header_line.first()).chain(&[dialect.delimiter.first_byte()]) {
            is_marked_first_byte[usize::from(byte)] = true;
        }
        Self {
            is_marked_first_byte,
            header_line: header_line.into(),
            probe_column: None,
            has_sampled_mismatch: false,
            summed_column: None,
        }
    }

    pub fn from_sample(header_line: &[u8], sample: &Sample, column_count: usize) -> Self {
        let (rows, profile) = (sample.get_data_rows(), ColumnProfile::from_sample(sample.get_data_rows()));
        let count_letters = |column: usize| {
            rows.iter()
                .filter_map(|row| row.cells.get(column)?.bytes().next())
                .filter(|&byte| starts_with_letter(byte))
                .count()
        };
        let columns = profile.iter_typed_columns().map(|(column, _)| column).filter(|&column| column < column_count);
        Self {
            probe_column: columns
                .min_by_key(|&column| count_letters(column))
                .filter(|&column| 8 * count_letters(column) <= rows.len()),
            has_sampled_mismatch: rows.iter().any(|row| row.measure_fit(&profile).mismatch_count > 0),
            ..Self::new(header_line, &sample.dialect)
        }
    }
}

/// Completes the screening of `block`, after its rows have been examined.
pub fn finish_screening(block: &mut Block, is_first_block: bool, format: &RowFormat) {
    let (screen, text, row_count) =
        (&format.screen, &block.window.text()[block.extent.clone()], block.statistics.row_count);
    let (result, search_len) = (block.statistics.screen_result, text.len().min(LABEL_SEARCH_BYTES));
    let has_empty_fields_in_tail = || {
        let tail = &block.window.text()[block.get_row_start(row_count.saturating_sub(TAIL_ROWS))..block.extent.end];
        !block.is_uniform() || tail.split(is_line_end).any(|line| has_empty_field(line, format))
    };
    let is_suspect = row_count > 0
        && (result.has_marked_row
            // Text in many rows belongs to the column.
            || (1..=1 + row_count / 4).contains(&result.probe_text_count)
            || is_first_block && block.window.is_at_end && text.len() < SMALL_FILE_BYTES
            || is_first_block && (screen.has_sampled_mismatch || may_contain_total_label(&text[..search_len]))
            || block.window.is_at_end && (has_empty_fields_in_tail() || may_contain_total_label(&text[text.len() - search_len..])));
    let sum = screen.summed_column.map(|numeric| {
        NumberSum::from_fields(block.extract_escaped_column(numeric.column, format), numeric.decimal_separator)
    });
    block.statistics.screen_result = ScreenResult { is_suspect, sum, ..result };
}

fn has_empty_field(line: &[u8], format: &RowFormat) -> bool {
    let mut fields = line.split(|&byte| byte == format.dialect.delimiter.first_byte()).take(format.column_count);
    !line.is_empty() && fields.any(|field| matches!(field.trim_ascii(), b"" | b"\"\""))
}

/// If one of the last lines of `data_range` is labelled as a total, returns the column of its largest number.
pub fn find_column_to_sum(
    source: &ByteSource,
    data_range: Range<u64>,
    default_separator: DecimalSeparator,
    format: &RowFormat,
    options: &Options,
) -> Result<Option<NumericColumn>> {
    let start = data_range.end.saturating_sub(TAIL_BYTES).max(data_range.start);
    let tail = source.read_range(start, (data_range.end - start) as usize)?;
    let find_in_line = |line: &[u8]| {
        let (line, mut fields) = ([line, b"\n"].concat(), FieldBuffer::default());
        RecordParser::new(&line, 0, &format.dialect).parse_record(&mut fields, format.column_count).ok()?;
        let parse_field = |(column, field)| {
            let numeric = NumericColumn::new(column, std::iter::once(field), default_separator, options);
            Some((NumberSum::from_field(field, numeric.decimal_separator)?.total.abs(), numeric))
        };
        let largest =
            fields.iter().enumerate().filter_map(parse_field).max_by(|left, right| left.0.total_cmp(&right.0));
        largest.filter(|_| fields.iter().any(is_total_label)).map(|(_, numeric)| numeric)
    };
    let last_lines = tail.rsplit(is_line_end).filter(|line| !line.is_empty()).take(2 * TAIL_ROWS);
    Ok(last_lines.filter(|line| may_contain_total_label(line)).find_map(find_in_line))
}
