//! Converts raw fields to values of a known type, reusing a kernel's output and parsing the other fields one by one.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::kernel::{KernelOutput, KernelValues, REJECTED};
use super::number_statistics::MAX_EXACT_DOUBLE_INTEGER;
use super::numbers::NumberScan;
use super::{ParseFormat, is_null_token};
use crate::input::raw_fields::RawFields;
use crate::runtime::cpu::run_vectorized;
use crate::table::parse::{self, DateStyle, LocaleNumber, ParsedDateTime};
use crate::table::{Column, Decimal, Encoded, Encoding, PhysicalType, Statistics, Type, Value, Values};

/// 10^22 is the largest power of ten that a double represents exactly.
pub const MAX_DOUBLE_SCALE: u8 = 22;

/// Each table has 32 entries, so that masking the index replaces the bounds check.
const INT_POWERS_OF_TEN: [i64; 32] = {
    let (mut powers, mut index) = ([1i64; 32], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1].wrapping_mul(10);
        index += 1;
    }
    powers
};
pub const DOUBLE_POWERS_OF_TEN: [f64; 32] = {
    let (mut powers, mut index) = ([1.0; 32], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10.0;
        index += 1;
    }
    powers
};

#[derive(Debug)]
pub struct ConvertedChunk {
    pub statistics: Statistics,
    pub values: Option<Encoded>,
}

impl ConvertedChunk {
    pub(super) fn from_column(column: Column, keep_values: bool) -> Self {
        let statistics = Statistics::from_column(&column);
        let encode = || {
            let packed = match (&column.values, &statistics.range) {
                (Values::Int(values), &Some((Value::Int(min), Value::Int(max)))) => {
                    Encoding::try_frame_of_reference(values, min, max)
                }
                _ => None,
            };
            Encoded { encoding: packed.unwrap_or(Encoding::Flat(column.values)), nulls: column.nulls }
        };
        Self { values: keep_values.then(encode), statistics }
    }
}

/// Converts `fields` to the non-text type of `format`, reusing the values of `scan` if they are compatible with it.
/// The error is the row index of a value that cannot be converted.
pub fn convert_scanned(fields: RawFields, scan: KernelOutput, format: ParseFormat) -> Result<Column, usize> {
    let KernelOutput { values: kernel_values, rejected_rows, accepted_count, .. } = scan;
    Ok(match (format.ty, kernel_values) {
        (Type::Null, _) => Column::new_null(PhysicalType::Bool, fields.len()),
        (Type::Boolean, _) => {
            let (values, nulls) = parse_remaining_rows(fields, None, |row| parse::parse_boolean(fields.get(row)))?;
            Column::new(BooleanBuffer::from(values), nulls)
        }
        (Type::Time, _) => {
            build_column(parse_remaining_rows(fields, None, |row| parse::parse_exact_time(fields.get(row)))?)
        }
        (Type::Interval, _) => {
            build_column(parse_remaining_rows(fields, None, |row| parse::parse_duration(fields.get(row))?.pack())?)
        }
        (ty, KernelValues::Dates(scan)) if ty.has_date() => {
            let is_scan_usable = scan.has_time == (ty != Type::Date)
                && scan.zoned_count == if is_timestamp_tz(ty) { accepted_count } else { 0 };
            build_column(parse_remaining_rows(fields, is_scan_usable.then_some((scan.values, rejected_rows)), |row| {
                parse_date_time(fields.get(row), format)
            })?)
        }
        (ty, _) if ty.has_date() => {
            build_column(parse_remaining_rows(fields, None, |row| parse_date_time(fields.get(row), format))?)
        }
        (_, KernelValues::Numbers(scan))
            if scan.max_scale == 0 || format.decimal_separator == Some(scan.decimal_separator) =>
        {
            convert_numbers(fields, Some((scan, rejected_rows)), format)?
        }
        _ => convert_numbers(fields, None, format)?,
    })
}

fn build_column<T>((values, nulls): (Vec<T>, Option<NullBuffer>)) -> Column
where
    Vec<T>: Into<Values>,
{
    Column::new(values, nulls)
}

/// Parses the rows that the kernel rejected, or all rows if `kernel_result` is `None`.
fn parse_remaining_rows<T: Copy + Default>(
    fields: RawFields,
    kernel_result: Option<(Vec<T>, Vec<u32>)>,
    parse: impl Fn(usize) -> Option<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), usize> {
    let row_count = fields.len();
    let (mut values, rejected_rows) =
        kernel_result.unwrap_or_else(|| (vec![T::default(); row_count], (0..row_count as u32).collect()));
    let non_empty = fields.build_non_empty_mask();
    if rejected_rows.is_empty() {
        return Ok((values, non_empty.map(NullBuffer::new)));
    }
    let mut validity = BooleanBufferBuilder::new(row_count);
    match non_empty {
        Some(non_empty) => validity.append_buffer(&non_empty),
        None => validity.append_n(row_count, true),
    }
    for row in rejected_rows.into_iter().map(|row| row as usize) {
        values[row] = if is_null_token(fields.get(row)) {
            validity.set_bit(row, false);
            T::default()
        } else {
            parse(row).ok_or(row)?
        };
    }
    Ok((values, Some(validity.finish().into())))
}

fn is_timestamp_tz(ty: Type) -> bool {
    matches!(ty, Type::TimestampTz { .. })
}

fn parse_date_time(field: &[u8], format: ParseFormat) -> Option<i64> {
    let parsed = ParsedDateTime::parse(field, format.date_order.unwrap_or_default())?;
    let is_ambiguous = format.date_order.is_none() && parsed.style > DateStyle::Dotted;
    if is_ambiguous || parsed.is_truncated || parsed.utc_offset.is_some() != is_timestamp_tz(format.ty) {
        return None;
    }
    if format.ty == Type::Date {
        (parsed.time.unwrap_or(0) == 0).then_some(parsed.days)
    } else {
        Some(parsed.to_micros())
    }
}

fn convert_numbers(
    fields: RawFields,
    scan: Option<(NumberScan, Vec<u32>)>,
    format: ParseFormat,
) -> Result<Column, usize> {
    // A number that the file format typed has a decimal point, whatever the strings in its column have.
    let get_separator = |row| format.decimal_separator.filter(|_| !fields.is_typed(row)).unwrap_or_default();
    let parse_number = |row| LocaleNumber::parse(fields.get(row), get_separator(row));
    let Some(Decimal { precision, scale, .. }) = format.ty.as_decimal() else {
        let parse_double = |row| {
            let is_point = get_separator(row) == parse::DecimalSeparator::Point;
            is_point.then(|| parse::parse_double(fields.get(row))).flatten().or_else(|| parse_number(row)?.to_double())
        };
        return Ok(build_column(parse_remaining_rows(fields, scan.map(convert_to_doubles), parse_double)?));
    };
    let limit = 10u128.pow(precision.into());
    let parse_decimal = |row| {
        let digits = parse_number(row)?.to_decimal()?.rescale(scale)?;
        (digits.unsigned_abs() < limit).then_some(digits)
    };
    let scan = scan.filter(|(scan, _)| scan.max_scale <= scale && scan.integer_digits <= precision - scale);
    Ok(if format.ty.physical_type() == PhysicalType::Int {
        let kernel_result = scan.map(|(scan, rejected_rows)| (rescale_to_i64(scan, scale), rejected_rows));
        build_column(parse_remaining_rows(fields, kernel_result, |row| parse_decimal(row)?.try_into().ok())?)
    } else {
        build_column(parse_remaining_rows(
            fields,
            scan.map(|(scan, rejected_rows)| (rescale_to_i128(&scan, scale), rejected_rows)),
            parse_decimal,
        )?)
    })
}

fn rescale_to_i64(mut scan: NumberScan, scale: u8) -> Vec<i64> {
    if scan.min_scale != scale {
        for (digits, &value_scale) in scan.digits.iter_mut().zip(&scan.scales) {
            *digits = digits.wrapping_mul(INT_POWERS_OF_TEN[usize::from(scale.wrapping_sub(value_scale)) % 32]);
        }
    }
    scan.digits
}

fn rescale_to_i128(scan: &NumberScan, scale: u8) -> Vec<i128> {
    let powers: Vec<i128> = (0..=scale).rev().map(|exponent| 10i128.pow(exponent.into())).collect();
    let widen = |(&digits, &value_scale): (&i64, &u8)| i128::from(digits) * powers[usize::from(value_scale.min(scale))];
    scan.digits.iter().zip(&scan.scales).map(widen).collect()
}

/// Divides the digits by a power of ten. If both are exact doubles, that rounds once and so equals parsing. All other
/// rows are added to `rejected_rows`.
fn convert_to_doubles((scan, mut rejected_rows): (NumberScan, Vec<u32>)) -> (Vec<f64>, Vec<u32>) {
    let numbers = || scan.digits.iter().copied().zip(scan.scales.iter().copied());
    let is_inexact = |(digits, scale): (i64, u8)| {
        scale != REJECTED && (digits.unsigned_abs() > MAX_EXACT_DOUBLE_INTEGER || scale > MAX_DOUBLE_SCALE)
    };
    if scan.integer_digits + scan.max_scale > 15 {
        rejected_rows.extend(numbers().zip(0..).filter(|&(number, _)| is_inexact(number)).map(|(_, row)| row));
    }
    let mut values = vec![0.0; scan.digits.len()];
    run_vectorized(
        #[inline(always)]
        || {
            for (value, (digits, scale)) in values.iter_mut().zip(numbers()) {
                *value = digits as f64 / DOUBLE_POWERS_OF_TEN[usize::from(scale) % 32];
            }
        },
    );
    (values, rejected_rows)
}
