//! Formatting of values as text, shared by every output format and by `CAST(… AS TEXT)`.
//!
//! [`write_value`] formats one value. [`write_values`] formats a range, with SIMD where possible, and
//! [`try_format_short`] is faster still when every result fits in a [`ShortText`].

mod number;
mod short_text;
#[cfg(test)]
mod tests;
mod time;

use std::ops::Range;

pub use short_text::ShortText;
pub use time::civil_from_days;

use self::short_text::BLOCK_SIZE;
use super::{Column, Decimal, TextBuilder, Type, Value, Values};

/// The number of values formatted per iteration, sized so that their [`ShortText`]s stay in the L1 cache.
const STRIP_ROWS: usize = 256;

/// Appends the value at `row` of `values`, which have type `ty`, to `out`.
#[inline]
pub fn write_value(out: &mut Vec<u8>, values: &Values, row: usize, ty: Type) {
    match values {
        Values::Bool(values) => format_boolean(values.value(row)).append_to(out),
        Values::Int(values) => write_int(out, values[row], ty),
        Values::Int128(values) => write_int128(out, values[row], ty),
        Values::Float(values) => number::write_doubles(out, &[values[row]], |_| {}),
        Values::Text(text) => out.extend_from_slice(text.get_bytes(row)),
    }
}

/// Appends the values at `rows` to `out`, and calls `on_value` after each one.
#[inline]
pub fn write_values(
    out: &mut Vec<u8>,
    values: &Values,
    rows: Range<usize>,
    ty: Type,
    mut on_value: impl FnMut(&mut Vec<u8>),
) {
    if let Values::Float(values) = values {
        return number::write_doubles(out, &values[rows], on_value);
    }
    let utc_offset = if let Type::TimestampTz { offset: utc_offset } = ty { Some(utc_offset) } else { None };
    let mut zone_suffix = Vec::new();
    time::write_utc_offset(&mut zone_suffix, utc_offset);
    let zone_suffix = ShortText::new(&zone_suffix);
    for start in rows.clone().step_by(BLOCK_SIZE) {
        let block = start..rows.end.min(start + BLOCK_SIZE);
        let halves = match (values, ty) {
            (Values::Int(ints), Type::BigInt | Type::Decimal(Decimal { scale: 0, .. })) => {
                Some(number::format_integer_halves(&ints[block.clone()]))
            }
            (Values::Int(micros), Type::Timestamp | Type::TimestampTz { .. }) => {
                time::try_format_timestamp_halves(&micros[block.clone()], utc_offset)
            }
            _ => None,
        };
        for (index, row) in block.enumerate() {
            match &halves {
                Some([heads, tails]) => ShortText::append_all([&heads[index], &tails[index], &zone_suffix], out),
                None => write_value(out, values, row, ty),
            }
            on_value(out);
        }
    }
}

/// Formats `value`, which has type `ty`. NULL is formatted as `NULL`.
pub fn format_value(value: &Value, ty: Type) -> String {
    let mut out = Vec::new();
    match *value {
        Value::Null => return "NULL".into(),
        Value::Text(ref text) => return text.to_string(),
        Value::Bool(value) => format_boolean(value).append_to(&mut out),
        Value::Int(value) => write_int(&mut out, value, ty),
        Value::Int128(value) => write_int128(&mut out, value, ty),
        Value::Float(value) => number::write_doubles(&mut out, &[value], |_| {}),
    }
    out.into_iter().map(char::from).collect()
}

/// Converts `column`, which has type `ty`, to a text column with the same NULLs.
pub fn column(column: &Column, ty: Type) -> Column {
    if ty.is_text() {
        return column.clone();
    }
    let mut builder = TextBuilder::with_capacity(column.len(), 0);
    let (mut strip, mut formatted) = ([ShortText::EMPTY; STRIP_ROWS], Vec::new());
    for start in (0..column.len()).step_by(STRIP_ROWS) {
        let rows = start..column.len().min(start + STRIP_ROWS);
        let strip = &mut strip[..rows.len()];
        if try_format_short(&column.values, rows.clone(), ty, strip) {
            strip.iter().for_each(|short| builder.push(short.as_bytes()));
            continue;
        }
        write_values(&mut formatted, &column.values, rows, ty, |formatted| {
            builder.push(formatted);
            formatted.clear();
        });
    }
    Column::new(builder.finish(), column.nulls.clone())
}

/// Formats each value at `rows` into one element of `out`. Returns false if any might not fit in a [`ShortText`].
#[must_use]
pub fn try_format_short(values: &Values, rows: Range<usize>, ty: Type, out: &mut [ShortText]) -> bool {
    match (values, ty) {
        (Values::Bool(values), _) => {
            out.iter_mut().zip(rows).for_each(|(short, row)| *short = format_boolean(values.value(row)));
            true
        }
        (Values::Int(values), Type::BigInt) => number::try_format_decimals(&values[rows], BIGINT_AS_DECIMAL, out),
        (Values::Int(values), Type::Decimal(decimal)) => number::try_format_decimals(&values[rows], decimal, out),
        (Values::Int128(values), Type::Decimal(decimal)) => number::try_format_decimals(&values[rows], decimal, out),
        (Values::Float(values), _) => number::try_format_doubles(&values[rows], out),
        (Values::Int(days), Type::Date) => time::try_format_dates(&days[rows], 0, out),
        _ => false,
    }
}

const BIGINT_AS_DECIMAL: Decimal = Decimal::new(19, 0);

#[inline]
fn format_boolean(value: bool) -> ShortText {
    const LITERALS: [ShortText; 2] = [ShortText::new(b"false"), ShortText::new(b"true")];
    LITERALS[usize::from(value)]
}

#[inline]
fn write_int(out: &mut Vec<u8>, value: i64, ty: Type) {
    match ty {
        Type::Decimal(decimal) => number::write_decimal(out, value.into(), decimal),
        Type::Date => time::write_date(out, value),
        Type::Time => time::write_time(out, value.unsigned_abs()),
        Type::Timestamp => time::write_timestamp(out, value, None),
        Type::TimestampTz { offset: utc_offset } => time::write_timestamp(out, value, Some(utc_offset)),
        _ => number::write_integer(out, value),
    }
}

fn write_int128(out: &mut Vec<u8>, value: i128, ty: Type) {
    match ty {
        Type::Interval => time::write_interval(out, super::Interval::unpack(value)),
        _ => number::write_decimal(out, value, ty.as_decimal().unwrap_or(BIGINT_AS_DECIMAL)),
    }
}
