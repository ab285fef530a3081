//! Converts values to Excel cells.
//!
//! A value is written as a number or a date only if Excel can represent it exactly. Any other value is written as a
//! string, which Excel never evaluates as a formula.

use rust_xlsxwriter::{Format, Worksheet, XlsxError};
use unicode_width::UnicodeWidthChar;

use crate::table::{Column, Interval, Type, Values, format};

/// The widest that a column is made, in characters.
const MAX_COLUMN_WIDTH: usize = 60;
/// The number of significant digits that Excel stores.
const MAX_DIGITS: u32 = 15;
/// Excel's serial dates count days from 1899-12-30, and are correct from 1900-03-01 to 9999-12-31.
const DAYS_TO_1970: i64 = 25_569;
const VALID_SERIAL_DAYS: std::ops::RangeInclusive<i64> = 61..=2_958_465;

pub(super) fn get_number_format(ty: Type) -> Format {
    Format::new().set_num_format(match ty {
        Type::Decimal(decimal) if decimal.display_scale > 0 => {
            let (display_scale, scale) = (decimal.display_scale.min(30).into(), decimal.scale.min(30).into());
            format!("0.{:#<scale$}", "0".repeat(display_scale))
        }
        // The General format would display a long ID as 1.23457E+11.
        Type::BigInt => "0".into(),
        Type::Decimal(decimal) if decimal.scale == 0 => "0".into(),
        Type::Date => "yyyy-mm-dd".into(),
        Type::Time => "hh:mm:ss".into(),
        Type::Timestamp => "yyyy-mm-dd hh:mm:ss".into(),
        _ => "General".into(),
    })
}

/// Writes the value at `row` of `column` to the cell at `sheet_row` and `sheet_column`.
pub(super) fn write_cell(
    sheet: &mut Worksheet,
    (sheet_row, sheet_column): (u32, u16),
    column: &Column,
    row: usize,
    ty: Type,
    cell_format: &Format,
) -> Result<(), XlsxError> {
    match &column.values {
        _ if column.is_null(row) => return Ok(()),
        Values::Bool(values) => sheet.write_boolean(sheet_row, sheet_column, values.value(row)),
        Values::Text(text) => sheet.write_string(sheet_row, sheet_column, text.get_str(row)),
        values => match to_excel_number(values, row, ty) {
            Some(number) => sheet.write_number_with_format(sheet_row, sheet_column, number, cell_format),
            None => sheet.write_string(sheet_row, sheet_column, format::format_value(&values.get_value(row), ty)),
        },
    }
    .map(drop)
}

/// Converts the value at `row` to an Excel number. Returns `None` if that would lose precision.
fn to_excel_number(values: &Values, row: usize, ty: Type) -> Option<f64> {
    let stored = match values {
        Values::Float(values) => return Some(values[row]).filter(|value| value.is_finite()),
        Values::Int(values) => i128::from(values[row]),
        Values::Int128(values) => values[row],
        Values::Bool(_) | Values::Text(_) => return None,
    };
    let micros_per_day = i128::from(Interval::MICROS_PER_DAY);
    let is_valid_day = |days: i128| i64::try_from(days).is_ok_and(|days| VALID_SERIAL_DAYS.contains(&days));
    match ty {
        Type::Date => {
            Some(stored + i128::from(DAYS_TO_1970)).filter(|&days| is_valid_day(days)).map(|days| days as f64)
        }
        // Excel stores a time as a fraction of a day, which is accurate to a millisecond.
        Type::Time | Type::Timestamp if stored % 1000 == 0 => {
            let micros = stored + if ty == Type::Time { 0 } else { i128::from(DAYS_TO_1970) * micros_per_day };
            (ty == Type::Time || is_valid_day(micros / micros_per_day))
                .then(|| (micros / 1000) as f64 / (micros_per_day / 1000) as f64)
        }
        _ => {
            let (mut unscaled, mut scale) = (stored, ty.as_decimal()?.scale);
            while scale > 0 && unscaled % 10 == 0 {
                (unscaled, scale) = (unscaled / 10, scale - 1);
            }
            // Powers of ten up to 10^22 are exact doubles, so the quotient is correctly rounded.
            (unscaled.abs() < 10i128.pow(MAX_DIGITS) && scale <= 22)
                .then(|| unscaled as f64 / 10i128.pow(scale.into()) as f64)
        }
    }
}

/// Returns the display width of `text` in characters, up to [`MAX_COLUMN_WIDTH`].
pub(super) fn measure_text(text: &str) -> usize {
    text.chars().take(MAX_COLUMN_WIDTH).filter_map(UnicodeWidthChar::width).sum::<usize>().min(MAX_COLUMN_WIDTH)
}

/// Returns the display width of the widest value in `column`. Excel shows `####` for a number or date that does not fit.
pub(super) fn measure_column(column: &Column, ty: Type) -> usize {
    let formatted = if ty.is_text() { column.clone() } else { format::column(column, ty) };
    let non_null_rows = (0..column.len()).filter(|&row| !column.is_null(row));
    non_null_rows.map(|row| measure_text(formatted.as_text().get_str(row))).max().unwrap_or(0)
}
