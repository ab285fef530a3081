//! Reads the columns of a sheet's table, and reports the cells that are not read as they are stored.

use std::ops::Range;

use super::SheetReader;
use super::cells::{CellKind, SheetCell};
use crate::input::Options;
use crate::input::formats::find_requested_type;
use crate::input::notices::format_type_option;
use crate::input::raw_fields::{NULL_OFFSET, RawFields};
use crate::input::reader::RawColumn;
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Level, Notice, Result};
use crate::table::{Column, Interval, Type};

/// How the cells of one column are converted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnConversion {
    /// The type is inferred from the cells' text. Error values are NULL.
    Inferred,
    /// The user requested TEXT, so error values are text too.
    Verbatim,
    /// The values are all durations or times, and at least one is a duration.
    Interval,
}

impl SheetReader {
    pub(super) fn choose_conversion(&self, column: usize, options: &Options) -> ColumnConversion {
        if find_requested_type(options, &self.column_names[column]).is_some_and(Type::is_text) {
            return ColumnConversion::Verbatim;
        }
        let kinds = || self.iter_column(&self.rows, column).flatten().map(|cell| cell.kind);
        let is_interval = kinds().all(|kind| !matches!(kind, CellKind::Value | CellKind::AmbiguousDate))
            && kinds().any(|kind| kind == CellKind::Duration);
        if is_interval { ColumnConversion::Interval } else { ColumnConversion::Inferred }
    }

    /// Yields the cell in `column` of each of `rows`, if it has one.
    fn iter_column(&self, rows: &[Range<usize>], column: usize) -> impl Iterator<Item = Option<&SheetCell>> {
        rows.iter().map(move |row| {
            let cells = &self.sheet.cells[row.clone()];
            let index = cells.binary_search_by_key(&(self.first_column + column as u32), |cell| cell.column);
            index.ok().map(|index| &cells[index])
        })
    }

    pub(super) fn visit_column(
        &self,
        rows: &[Range<usize>],
        column: usize,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<()> {
        let (cells, conversion) = (self.iter_column(rows, column), self.conversions[column]);
        if conversion == ColumnConversion::Interval {
            let pack = |cell| Interval { micros: self.sheet.find_duration(cell?)?, ..Default::default() }.pack();
            let (values, validity): (Vec<i128>, Vec<bool>) =
                cells.map(pack).map(|packed| (packed.unwrap_or(0), packed.is_some())).unzip();
            return visit(RawColumn::Typed(Column::new(values, Some(validity.into())).into()));
        }
        let texts = self.sheet.texts.as_fields();
        let get_span = |cell: Option<&SheetCell>| match cell {
            Some(cell) if cell.kind != CellKind::Error || conversion == ColumnConversion::Verbatim => {
                (texts.starts[cell.text_index as usize], texts.ends[cell.text_index as usize])
            }
            _ => (NULL_OFFSET, NULL_OFFSET),
        };
        let (starts, ends): (Vec<u32>, Vec<u32>) = cells.map(get_span).unzip();
        visit(RawColumn::Text(RawFields { starts: &starts, ends: &ends, ..texts }))
    }

    pub(super) fn describe_column(&self, column: usize, name: &str) -> Vec<Notice> {
        let get_text = |cell: &SheetCell| String::from_utf8_lossy(self.sheet.get_text(cell)).into_owned();
        let mut notices = Vec::new();
        // Adds a notice if some cells are selected. `describe` is called with their count, as `noun`, and the first text.
        let mut report = |level, noun, is_selected: &dyn Fn(&SheetCell) -> bool, describe: &dyn Fn(_, _) -> String| {
            let mut cells = self.iter_column(&self.rows, column).flatten().filter(|cell| is_selected(cell));
            let Some(first) = cells.next() else { return };
            let description = describe(pluralize(1 + cells.count() as u64, noun), quote_value(&get_text(first)));
            let (file_name, line) = (&self.file_name, u64::from(first.row) + 1);
            let text = format!("{file_name}, line {line}: column {} has {description}", quote_value(name));
            notices.push(Notice { level, text });
        };
        let is_null_error = |cell: &SheetCell| {
            cell.kind == CellKind::Error
                && self.conversions[column] != ColumnConversion::Verbatim
                && !self.null_tokens.contains(&get_text(cell))
        };
        report(Level::Warning, "error value", &is_null_error, &|count, value| {
            let text_option = format_type_option(name, "TEXT");
            format!("{count}, such as {value}, read as NULL; --null {value} accepts that, and {text_option} keeps them")
        });
        report(Level::Warning, "formula", &|cell| cell.kind == CellKind::Uncalculated, &|count, _| {
            format!("{count} with no calculated result, read as NULL; recalculate and save it in a spreadsheet program")
        });
        report(Level::Warning, "date", &|cell| cell.kind == CellKind::AmbiguousDate, &|count, value| {
            format!(
                "{count} outside Excel's calendar, such as {value}, which may be off by one day; \
                 store such dates as text, as in 1850-01-31"
            )
        });
        report(Level::Note, "merged cell", &|cell| cell.is_merged, &|count, value| {
            format!("{count} filled with the first value of the merged range, such as {value}")
        });
        notices
    }
}
