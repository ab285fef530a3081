//! The non-empty cells of a sheet, as text whose type is inferred later.

use std::ops::RangeInclusive;

use calamine::{DataRef, ExcelDateTime};
use jiff::{Span, SpanRelativeTo};

use super::number_format::NumberFormat;
use crate::input::raw_fields::RawFieldsBuilder;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::table::{Interval, Type, Value, format};

/// Cell text is addressed by 32-bit offsets.
const MAX_TEXT_BYTES: usize = 2 << 30;
/// Bounds the memory for merged ranges, each of which takes a few bytes in the file whatever its size.
const MAX_MERGED_CELLS: usize = 1 << 25;

/// Zero-based coordinates in a sheet. The order is row-major.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellAddress {
    pub row: u32,
    pub column: u32,
}

impl From<(u32, u32)> for CellAddress {
    fn from((row, column): (u32, u32)) -> Self {
        Self { row, column }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    Value,
    /// A time of day, which is a duration in a column that has durations.
    Time,
    Duration,
    /// An error value, such as `#DIV/0!`.
    Error,
    /// A formula without a saved result. It has no text.
    Uncalculated,
    /// A date serial number that spreadsheet programs interpret differently.
    AmbiguousDate,
}

#[derive(Debug, Clone, Copy)]
pub struct SheetCell {
    pub row: u32,
    pub column: u32,
    /// The index of the cell's text in [`SheetCells::texts`].
    pub text_index: u32,
    pub kind: CellKind,
    /// Whether this is a copy of the top-left cell of a merged range.
    pub is_merged: bool,
}

impl SheetCell {
    pub fn address(&self) -> CellAddress {
        CellAddress { row: self.row, column: self.column }
    }
}

#[derive(Debug, Default)]
pub struct SheetCells {
    file_name: String,
    pub texts: RawFieldsBuilder,
    /// In row-major order once [`Self::sort`] has run.
    pub cells: Vec<SheetCell>,
    /// The `text_index` and microseconds of each time and duration, sorted.
    durations: Vec<(u32, i64)>,
    text_bytes: usize,
}

impl SheetCells {
    pub fn new(file_name: &str) -> Self {
        Self { file_name: file_name.into(), ..Self::default() }
    }

    /// Appends `value`, which has the number format `number_format`, unless it is empty.
    pub fn push(&mut self, address: CellAddress, value: DataRef, number_format: &NumberFormat) -> Result<()> {
        let is_string = matches!(value, DataRef::String(_) | DataRef::SharedString(_));
        let (kind, text) = match value {
            DataRef::Empty => return Ok(()),
            DataRef::String(text) | DataRef::DateTimeIso(text) => (CellKind::Value, text),
            DataRef::SharedString(text) => (CellKind::Value, text.into()),
            DataRef::Int(number) => (CellKind::Value, number.to_string()),
            DataRef::Float(number) => (CellKind::Value, number_format.format_number(number)),
            DataRef::Bool(value) => (CellKind::Value, value.to_string()),
            DataRef::Error(error) => (CellKind::Error, error.to_string()),
            DataRef::DateTime(serial) if *number_format == NumberFormat::LocalizedGeneral => {
                (CellKind::Value, number_format.format_number(serial.as_f64()))
            }
            DataRef::DateTime(serial) => self.format_serial(serial),
            DataRef::DurationIso(text) => parse_iso_duration(&text)
                .and_then(|micros| self.format_duration(micros, CellKind::Time))
                .unwrap_or((CellKind::Value, text)),
        };
        self.text_bytes += 1 + text.len();
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(self.make_limit_error(format!("{} GiB of text", MAX_TEXT_BYTES >> 30)));
        }
        if !text.is_empty() {
            self.push_cell(address, kind);
            if is_string { self.texts.push_string(text.as_bytes()) } else { self.texts.push_value(text.as_bytes()) }
        }
        Ok(())
    }

    pub fn push_uncalculated(&mut self, address: CellAddress) {
        self.push_cell(address, CellKind::Uncalculated);
        self.texts.push_null();
    }

    fn push_cell(&mut self, CellAddress { row, column }: CellAddress, kind: CellKind) {
        self.cells.push(SheetCell { row, column, text_index: self.texts.len() as u32, kind, is_merged: false });
    }

    /// Formats a date serial number as a date, a timestamp, a time or a duration, with millisecond precision.
    fn format_serial(&mut self, serial: ExcelDateTime) -> (CellKind, String) {
        const MAX_DAYS: f64 = 1e7;
        /// 1900-02-29, which exists only in Excel.
        const PHANTOM_LEAP_DAY: f64 = 60.0;
        /// 1899-12-30, in days since 1970-01-01.
        const EPOCH_1900: i64 = -25_569;
        let days = serial.as_f64();
        let as_number = || (CellKind::Value, days.to_string());
        if days.is_nan() || days.abs() >= MAX_DAYS {
            return as_number();
        }
        let elapsed_micros = (days * 86_400_000.0).round() as i64 * 1000;
        if serial.is_duration() || (0.0..1.0).contains(&days) {
            let kind = if serial.is_duration() { CellKind::Duration } else { CellKind::Time };
            return self.format_duration(elapsed_micros, kind).unwrap_or_else(as_number);
        }
        let Some(micros) = serial.as_datetime().map(|date_time| date_time.and_utc().timestamp_micros()) else {
            return as_number();
        };
        let is_1900_system = ExcelDateTime::new(days, calamine::ExcelDateTimeType::DateTime, false) == serial;
        // Excel has no negative dates. LibreOffice and openpyxl count them from 1899-12-30, XlsxWriter from a day later.
        let (kind, micros) = match is_1900_system && (days < 0.0 || days.floor() == PHANTOM_LEAP_DAY) {
            true => (CellKind::AmbiguousDate, EPOCH_1900 * Interval::MICROS_PER_DAY + elapsed_micros),
            false => (CellKind::Value, micros),
        };
        match micros % Interval::MICROS_PER_DAY {
            0 => (kind, format::format_value(&Value::Int(micros / Interval::MICROS_PER_DAY), Type::Date)),
            _ => (kind, format::format_value(&Value::Int(micros), Type::Timestamp)),
        }
    }

    /// Records `micros` for the next cell, and formats it. The cell has `kind` if `micros` is within one day.
    fn format_duration(&mut self, micros: i64, kind: CellKind) -> Option<(CellKind, String)> {
        let packed = Interval { micros, ..Default::default() }.pack()?;
        self.durations.push((self.texts.len() as u32, micros));
        let kind = if (0..Interval::MICROS_PER_DAY).contains(&micros) { kind } else { CellKind::Duration };
        Some((kind, format::format_value(&Value::Int128(packed), Type::Interval)))
    }

    /// Returns the microseconds of `cell`, if it is a time or a duration.
    pub fn find_duration(&self, cell: &SheetCell) -> Option<i64> {
        let index = self.durations.binary_search_by_key(&cell.text_index, |&(text_index, _)| text_index).ok()?;
        Some(self.durations[index].1)
    }

    pub fn get_text(&self, cell: &SheetCell) -> &[u8] {
        self.texts.as_fields().get(cell.text_index as usize)
    }

    /// Sorts the cells. Of several at one address, the first to be appended is retained.
    pub fn sort(&mut self) {
        self.cells.sort_by_key(SheetCell::address);
        self.cells.dedup_by_key(|cell| cell.address());
    }

    /// Copies the top-left cell of each of `ranges` to the range's empty cells. The cells must be sorted.
    ///
    /// Blank rows stay blank, so that a record that is merged over two rows is read once. A value that spans columns
    /// and is alone in its row is a title or a remark, and is not copied.
    pub fn fill_merged_ranges(&mut self, ranges: &[RangeInclusive<CellAddress>], context: &Context) -> Result<()> {
        let rows: Vec<&[SheetCell]> = self.cells.chunk_by(|a, b| a.row == b.row).collect();
        let max_column = self.cells.iter().map(|cell| cell.column).max().unwrap_or(0);
        let mut copies = Vec::new();
        for (start, end) in ranges.iter().map(|range| (range.start(), range.end())) {
            context.check_cancelled()?;
            let rows = &rows[rows.partition_point(|cells| cells[0].row < start.row)..];
            let Some(&first_row) = rows.first() else { continue };
            let Ok(index) = first_row.binary_search_by_key(start, SheetCell::address) else { continue };
            if first_row.len() == 1 && end.column > start.column {
                continue;
            }
            for row in rows.iter().map(|cells| cells[0].row).take_while(|&row| row <= end.row) {
                let columns = start.column..end.column.min(max_column).saturating_add(1);
                if copies.len() + columns.len() > MAX_MERGED_CELLS {
                    return Err(self.make_limit_error(format!("{MAX_MERGED_CELLS} merged cells")));
                }
                copies.extend(columns.map(|column| SheetCell { row, column, is_merged: true, ..first_row[index] }));
            }
        }
        if !copies.is_empty() {
            self.cells.append(&mut copies);
            self.sort();
        }
        Ok(())
    }

    fn make_limit_error(&self, limit: String) -> Error {
        let message = format!("{}: the sheet has more than {limit}", self.file_name);
        Error::new(ErrorKind::Limit, message).with_help("save it as CSV")
    }
}

/// Parses an ISO 8601 duration, such as `PT10H30M00S`, as microseconds.
fn parse_iso_duration(text: &str) -> Option<i64> {
    let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    // Writers derive the text from a floating-point number of days, so digits below a millisecond are noise.
    i64::try_from((duration.as_micros() + 500).div_euclid(1000) * 1000).ok()
}
