//! Reads one sheet of an Excel or OpenDocument workbook. A sheet is a single compressed stream, so it is loaded into
//! memory completely when it is opened.

mod cells;
mod columns;
mod load;
mod number_format;
mod ods;
mod package;

use std::ops::Range;

use self::cells::{CellKind, SheetCell, SheetCells};
use self::columns::ColumnConversion;
use self::load::{LoadedSheet, load_sheet};
use super::errors::run_decoder;
use crate::input::Options;
use crate::input::decoded_file::DecodedFile;
use crate::input::reader::{RawColumn, Reader};
use crate::input::structure::{SampleRow, TableStart, is_total_label};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Context, Error, ErrorKind, Level, Notice, Result};
use crate::table::{BATCH_ROWS, Column, Encoded, Type};

/// Number of leading rows that are searched for titles and the header.
const HEADER_SEARCH_ROWS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct SheetReader {
    file_name: String,
    name: String,
    sheet: SheetCells,
    /// The range of the sheet's cells for each row of the table.
    rows: Vec<Range<usize>>,
    /// The table's first column in the sheet.
    first_column: u32,
    column_names: Vec<String>,
    conversions: Vec<ColumnConversion>,
    /// The `--null` tokens. An error value among them needs no warning.
    null_tokens: Vec<String>,
    notices: Vec<Notice>,
}

impl SheetReader {
    pub fn open(decoded_file: &DecodedFile, options: &Options, context: &Context) -> Result<Self> {
        let (file_name, bytes) = (decoded_file.name(), decoded_file.decode_all(context)?.read_range(0, usize::MAX)?);
        let LoadedSheet { name, cells, notice } =
            run_decoder(file_name, "a workbook", || load_sheet(file_name, &bytes, options.sheet.as_deref(), context))?;
        let mut reader = Self {
            file_name: file_name.into(),
            name,
            sheet: cells,
            null_tokens: options.nulls.clone(),
            notices: notice.into_iter().collect(),
            ..Self::default()
        };
        reader.find_table(file_name, options)?;
        reader.notices.extend(reader.make_totals_warning().filter(|_| !options.keep_all_rows));
        reader.conversions =
            (0..reader.column_names.len()).map(|column| reader.choose_conversion(column, options)).collect();
        Ok(reader)
    }

    /// Locates the data rows, excluding blank rows, titles, the header, the footer and empty columns on either side.
    fn find_table(&mut self, file_name: &str, options: &Options) -> Result<()> {
        let is_blank_cell =
            |cell: &SheetCell| cell.kind != CellKind::Uncalculated && self.sheet.get_text(cell).trim_ascii().is_empty();
        let mut start = 0;
        for row in self.sheet.cells.chunk_by(|a, b| a.row == b.row) {
            let is_blank = row.iter().all(is_blank_cell);
            if !is_blank
                && row[0].row as usize >= options.skip.unwrap_or(0)
                && !options.is_line_skipped(u64::from(row[0].row) + 1)
            {
                self.rows.push(start..start + row.len());
            }
            start += row.len();
        }
        if self.rows.is_empty() {
            let message = format!("{file_name}: the sheet {} is empty", quote_value(&self.name));
            return Err(Error::new(ErrorKind::Input, message).with_help("--sheet selects another"));
        }
        let mut has_header = !options.no_header;
        if has_header {
            let top_rows = &self.rows[..self.rows.len().min(HEADER_SEARCH_ROWS)];
            // Ignore single-cell rows, because a title may be to the left of its table.
            let columns = self.find_column_range(top_rows.iter().filter(|row| row.len() > 1));
            // A single cell above a blank row is a title, whichever column it is in.
            let is_isolated = |row: &Range<usize>| {
                row.len() == 1
                    && self.sheet.cells.get(row.end).is_some_and(|next| next.row - self.sheet.cells[row.start].row > 1)
            };
            let get_strings = |row: &Range<usize>| {
                let mut strings = self.read_row_strings(row, &columns);
                if is_isolated(row) {
                    strings.sort_by_key(String::is_empty);
                }
                strings
            };
            let make_sample_row = |row: &Range<usize>| {
                let line = self.sheet.cells[row.start].row;
                let follows_blank_line = row.start > 0 && line - self.sheet.cells[row.start - 1].row > 1;
                SampleRow::new(get_strings(row), u64::from(line) + 1, follows_blank_line, options)
            };
            let sample: Vec<_> = top_rows.iter().map(make_sample_row).collect();
            let table_start = TableStart::locate(&sample, options);
            self.notices.extend(table_start.make_notice(file_name, &sample, options));
            self.rows.drain(..table_start.row_index);
            has_header = table_start.has_header;
        }
        let header = has_header.then(|| self.rows.remove(0));
        self.rows.truncate(self.rows.len().saturating_sub(options.skip_footer));
        let columns = self.find_column_range(header.iter().chain(&self.rows));
        (self.first_column, self.column_names) =
            (columns.start, self.read_row_strings(&header.unwrap_or_default(), &columns));
        Ok(())
    }

    /// Returns a warning if the last row has only uncalculated formulas, or is a labelled total of durations. The
    /// general check for totals compares numbers, so it cannot detect such a row.
    fn make_totals_warning(&self) -> Option<Notice> {
        let is_label = |cell: &&SheetCell| is_total_label(self.sheet.get_text(cell).trim_ascii());
        let (labels, values): (Vec<&SheetCell>, Vec<&SheetCell>) =
            self.sheet.cells[self.rows.last()?.clone()].iter().partition(is_label);
        let line = u64::from(values.first()?.row) + 1;
        let text = format!(
            "{}, line {line}: the last row looks like a total, and is read as data; --skip-lines {line} skips it, and \
             --keep-all-rows accepts it",
            self.file_name
        );
        let is_unverifiable = |cell: &&SheetCell| {
            cell.kind == CellKind::Uncalculated || cell.kind == CellKind::Duration && !labels.is_empty()
        };
        values.iter().all(is_unverifiable).then_some(Notice { level: Level::Warning, text })
    }

    /// Returns the column range that `rows` span. It is never empty, and is capped at one over the column limit.
    fn find_column_range<'a>(&self, rows: impl Iterator<Item = &'a Range<usize>>) -> Range<u32> {
        let spans = rows.map(|row| (self.sheet.cells[row.start].column, self.sheet.cells[row.end - 1].column));
        let (first, last) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        first..last.saturating_add(1).min(first.saturating_add(crate::input::MAX_COLUMNS as u32 + 1))
    }

    /// Returns the text of `row` in each of `columns`. A cell outside that range is assigned to the first column.
    fn read_row_strings(&self, row: &Range<usize>, columns: &Range<u32>) -> Vec<String> {
        let mut strings = vec![String::new(); columns.len()];
        for cell in &self.sheet.cells[row.clone()] {
            let index = if columns.contains(&cell.column) { cell.column - columns.start } else { 0 };
            strings[index as usize] = String::from_utf8_lossy(self.sheet.get_text(cell)).into();
        }
        strings
    }

    fn get_block_rows(&self, block_index: usize) -> &[Range<usize>] {
        &self.rows[block_index * BATCH_ROWS..self.rows.len().min((block_index + 1) * BATCH_ROWS)]
    }
}

impl Reader for SheetReader {
    fn column_names(&self) -> &[String] {
        &self.column_names
    }

    fn describe_format(&self) -> String {
        format!("workbook, sheet {}", quote_value(&self.name))
    }

    fn get_declared_type(&self, column: usize) -> Option<Type> {
        (self.conversions[column] == ColumnConversion::Interval).then_some(Type::Interval)
    }

    fn count_blocks(&self, _: &Context) -> Result<usize> {
        Ok(self.rows.len().div_ceil(BATCH_ROWS))
    }

    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        _: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let rows = self.get_block_rows(block_index);
        columns.iter().try_for_each(|&column| self.visit_column(rows, column, visit))?;
        Ok(rows.len())
    }

    fn read_line_numbers(&self, block_index: usize, _: &Context) -> Result<Encoded> {
        let line_numbers =
            self.get_block_rows(block_index).iter().map(|row| i64::from(self.sheet.cells[row.start].row) + 1);
        Ok(Encoded::encode(Column::new(line_numbers.collect::<Vec<_>>(), None)))
    }

    fn collect_notices(&self) -> Vec<Notice> {
        self.notices.clone()
    }

    fn collect_column_notices(&self, column: usize, name: &str) -> Vec<Notice> {
        self.describe_column(column, name)
    }

    fn may_contain_non_data_rows(&self, _: usize) -> bool {
        true
    }
}
