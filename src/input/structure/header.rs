//! Decides from a file's first rows where its table starts, and whether it starts with a header.
//!
//! Both decisions compare one row with the [column types](ColumnProfile) of the rows below it. Without evidence to the
//! contrary, the header is the first row.

use super::profile::{CellKind, ColumnProfile, MAX_PROFILED_COLUMNS, RowFit};
use crate::input::Options;
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Level, Notice};

/// Number of single-field footer rows that header detection tolerates.
const TOLERATED_FOOTER_ROWS: usize = 3;

const YEARS: std::ops::RangeInclusive<i64> = 1900..=2100;

/// One of the first non-blank rows of a file.
#[derive(Debug, Clone)]
pub struct SampleRow {
    pub line: u64,
    pub follows_blank_line: bool,
    pub cells: Vec<String>,
    pub kinds: Vec<CellKind>,
    /// Number of cells up to and including the last non-blank one.
    pub used_width: usize,
}

impl SampleRow {
    pub fn new(cells: Vec<String>, line: u64, follows_blank_line: bool, options: &Options) -> Self {
        let classify = |cell: &String| CellKind::classify(cell.as_bytes(), options);
        let kinds = cells.iter().take(MAX_PROFILED_COLUMNS).map(classify).collect();
        Self { line, follows_blank_line, kinds, used_width: measure_used_width(&cells), cells }
    }

    pub fn measure_fit(&self, profile: &ColumnProfile) -> RowFit {
        profile.measure_fit(|column| self.kinds.get(column).copied().unwrap_or(CellKind::Null))
    }

    fn parse_integer(&self, column: usize) -> Option<i64> {
        self.cells.get(column)?.trim().parse().ok()
    }
}

impl ColumnProfile {
    pub fn from_sample(rows: &[SampleRow]) -> Self {
        Self::from_rows(rows.iter().map(|row| &row.kinds[..]))
    }
}

/// Returns the number of cells up to and including the last non-blank one.
fn measure_used_width(cells: &[impl AsRef<str>]) -> usize {
    cells.iter().rposition(|cell| !cell.as_ref().trim().is_empty()).map_or(0, |last_index| last_index + 1)
}

/// What the column types reveal about the first row of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FirstRow {
    /// It matches none of the typed columns.
    Header,
    /// It matches some of the typed columns, or there are none.
    Unknown,
    /// It matches all of the typed columns.
    Data,
}

fn classify_first_row(rows: &[SampleRow]) -> FirstRow {
    let [first_row, rows_below @ ..] = rows else { return FirstRow::Unknown };
    let profile = ColumnProfile::from_sample(if rows_below.is_empty() { rows } else { rows_below });
    match first_row.measure_fit(&profile) {
        RowFit { match_count: 0, mismatch_count: 0 } if has_address(first_row) => FirstRow::Data,
        RowFit { match_count: 0, mismatch_count: 0 } => FirstRow::Unknown,
        RowFit { match_count: 0, .. } => FirstRow::Header,
        _ if has_numeric_names(first_row, rows_below) => FirstRow::Header,
        RowFit { mismatch_count: 0, .. } => FirstRow::Data,
        _ => FirstRow::Unknown,
    }
}

/// Returns whether `row` has an email address or a URL, which is text but is not a column name.
fn has_address(row: &SampleRow) -> bool {
    let is_email =
        |cell: &str| cell.split_once('@').is_some_and(|(user, domain)| !user.is_empty() && domain.contains('.'));
    row.cells.iter().map(|cell| cell.trim()).any(|cell| !cell.contains(' ') && (is_email(cell) || cell.contains("://")))
}

/// Returns whether the typed cells of `row` are column names: consecutive years, years above other values, or the
/// `0, 1, 2` that pandas writes.
fn has_numeric_names(row: &SampleRow, rows_below: &[SampleRow]) -> bool {
    let columns = (0..row.kinds.len()).filter(|&column| row.kinds[column].is_typed());
    let Some(numbers) = columns.clone().map(|column| row.parse_integer(column)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let counts_by = |step: i64| numbers.array_windows().all(|[left, right]| left.checked_add(step) == Some(*right));
    if numbers.iter().all(|number| YEARS.contains(number)) {
        let is_year = |row: &SampleRow, column| row.parse_integer(column).is_some_and(|number| YEARS.contains(&number));
        let year_count: usize =
            columns.map(|column| rows_below.iter().filter(|row| is_year(row, column)).count()).sum();
        return numbers.len() > 1 && (counts_by(1) || counts_by(-1))
            || 2 * year_count < numbers.len() * rows_below.len();
    }
    let has_index_column = row.cells[0].trim().is_empty();
    numbers[0] == 0 && counts_by(1) && (numbers.len() >= 3 || has_index_column)
}

/// The position of a table in the first rows of a file.
#[derive(Debug, Clone, Copy)]
pub struct TableStart {
    /// The index of the table's first row, which is the number of preamble rows.
    pub row_index: usize,
    pub has_header: bool,
    /// Whether the column types confirm that the first row is a header.
    pub has_evident_header: bool,
}

impl TableStart {
    /// Locates the table in `rows`, which are the first non-blank rows of a file, and are not empty.
    pub fn locate(rows: &[SampleRow], options: &Options) -> Self {
        let may_have_preamble = options.skip.is_none() && !options.no_header;
        let candidates = 1..if may_have_preamble { rows.len() - 1 } else { 0 };
        let row_index = candidates.rev().find(|&row_index| is_header_below_preamble(rows, row_index)).unwrap_or(0);
        let first_row = classify_first_row(&rows[row_index..]);
        Self {
            row_index,
            has_header: !options.no_header && (options.header || first_row != FirstRow::Data),
            has_evident_header: first_row == FirstRow::Header,
        }
    }

    /// Returns a notice if a preamble was skipped or no header was found in `rows`, the argument of [`Self::locate`].
    pub fn make_notice(&self, file_name: &str, rows: &[SampleRow], options: &Options) -> Option<Notice> {
        let (preamble, first_row) = (&rows[..self.row_index], &rows[self.row_index]);
        if !self.has_header && !options.no_header {
            let text = format!(
                "{file_name}, line {}: the first row has values like the rows below it, so it is read as data, and the \
                 columns are named column1, column2 and so on; use --header if it is a header, or --no-header to confirm",
                first_row.line
            );
            return Some(Notice { level: Level::Warning, text });
        }
        let title = preamble.first()?.cells.iter().find(|cell| !cell.trim().is_empty()).map_or("", String::as_str);
        let line_count = first_row.line - 1;
        let skipped = format!(
            "{file_name}: skipped {} above the header, from {}",
            pluralize(line_count, "line"),
            quote_value(title)
        );
        // Without evidence from the types, only a single cell is certainly not a row.
        let max_title_width = if self.has_evident_header { first_row.used_width - 1 } else { 1 };
        if !is_table(preamble) && preamble.iter().all(|row| row.used_width <= max_title_width) {
            return Some(Notice { level: Level::Note, text: format!("{skipped}; --skip N overrides this") });
        }
        let alternative = match preamble.iter().find(|row| row.used_width > 1) {
            Some(row) if !self.has_evident_header && row.cells.len() >= first_row.used_width => {
                format!("--skip {} to keep them", row.line - 1)
            }
            _ => format!("--skip-lines {}- to read those lines instead", first_row.line),
        };
        let text = format!("{skipped}; use {alternative}, or --skip {line_count} to confirm");
        Some(Notice { level: Level::Warning, text })
    }
}

/// Returns whether `rows[row_index]` is a header, and the rows above it are titles or key-value pairs.
fn is_header_below_preamble(rows: &[SampleRow], row_index: usize) -> bool {
    let (preamble, table) = rows.split_at(row_index);
    let (header, data_rows) = (&table[0], &table[1..]);
    let preamble_width = preamble.iter().map(|row| row.used_width).max().unwrap_or(0);
    let is_wider = header.used_width > preamble_width;
    if header.used_width < 2 || !is_wider && !header.follows_blank_line {
        return false;
    }
    // In a single-column file, a few rows may have a note in a second field, or a delimiter in their text.
    let is_padded = preamble[0].cells.len() >= header.cells.len();
    let has_multiple_fields = |row: &&SampleRow| if is_padded { row.used_width > 1 } else { row.cells.len() > 1 };
    let multi_field_count = data_rows.iter().filter(has_multiple_fields).count();
    let matching_count = data_rows
        .iter()
        .filter(|row| row.cells.len() >= header.used_width && row.used_width <= header.cells.len())
        .count();
    if [multi_field_count, matching_count]
        .iter()
        .any(|&count| count == 0 || 2 * count + TOLERATED_FOOTER_ROWS < data_rows.len())
    {
        return false;
    }
    match classify_first_row(table) {
        FirstRow::Data => false,
        FirstRow::Unknown => {
            let is_set_apart = preamble_width <= 1 && data_rows.len() > 1 || is_wider && header.follows_blank_line;
            is_set_apart && !header.kinds[0].is_typed()
        }
        FirstRow::Header if is_wider => true,
        // Rows that are as wide as the table may be its own first rows, or another table.
        FirstRow::Header => {
            let profile = ColumnProfile::from_sample(data_rows);
            !is_table(preamble) && preamble[1..].iter().all(|row| row.measure_fit(&profile).match_count == 0)
        }
    }
}

/// Returns whether `rows`, after any titles, are a header above two or more rows with a typed column.
fn is_table(rows: &[SampleRow]) -> bool {
    let rows = &rows[rows.iter().take_while(|row| row.used_width <= 1).count()..];
    let is_key = |row: &SampleRow| row.cells[0].trim_end().ends_with(':');
    rows.len() > 2 && !rows.iter().all(is_key) && classify_first_row(rows) == FirstRow::Header
}
