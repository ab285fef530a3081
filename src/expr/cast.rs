//! Kernels for CAST and TRY_CAST.

use std::borrow::Cow;

use super::decimal::{self, EXACT_DOUBLE_LIMIT, Number, power_of_ten};
use super::operands::Operands;
use super::{calendar, interval, suggest_conversion_fix};
use crate::runtime::cpu::{map_flagged, map_items};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, PhysicalType, TextKind, Type, Values, build_mask, format, parse};

/// Returns whether a cast from `from` to `to` is defined. It may still fail for individual values.
pub fn is_castable(from: Type, to: Type) -> bool {
    let is_numeric = |ty: Type| ty.is_number() || ty == Type::Boolean;
    match (from, to) {
        (Type::Null | Type::Text(_), _) | (_, Type::Text(_)) => true,
        (Type::Timestamp | Type::TimestampTz { .. }, Type::Time) => true,
        _ => from == to || is_numeric(from) && is_numeric(to) || from.has_date() && to.has_date(),
    }
}

pub fn is_infallible(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::Null, _) | (_, Type::Text(_)) | (Type::Boolean, Type::BigInt) => true,
        (Type::Text(_), _) | (Type::Double | Type::Boolean, Type::BigInt | Type::Decimal(_)) => false,
        _ => from.as_decimal().zip(to.as_decimal()).is_none_or(|(from_decimal, to_decimal)| {
            // Rounding can add a digit, and not every 19-digit number fits a BIGINT.
            let integer_digits =
                from_decimal.precision - from_decimal.scale + u8::from(to_decimal.scale < from_decimal.scale);
            from == to || integer_digits + u8::from(to == Type::BigInt) <= to_decimal.precision - to_decimal.scale
        }),
    }
}

/// Returns whether the cast leaves every stored value unchanged.
pub fn is_no_op(from: Type, to: Type) -> bool {
    from == to || from.has_same_representation(to) && is_infallible(from, to)
}

pub fn eval_cast(operands: &Operands) -> Result<Column> {
    let (source, result) = (operands.get_column(0), eval_try_cast(operands)?);
    if result.null_count() == source.null_count() {
        return Ok(result);
    }
    let (row, to) = (find_failed_row(source, &result), operands.ty);
    let Type::Text(kind) = operands.types[0] else { return Err(out_of_range_error(operands, row, &to.to_string())) };
    let value = operands.format_value(0, row);
    let message = format!("cannot cast {} to {to}", quote_value(&value));
    Err(Error::new(ErrorKind::Value, message).with_help(suggest_conversion_fix(&value, kind, to)))
}

/// Returns the first row that is NULL in `result` but not in `source`.
pub fn find_failed_row(source: &Column, result: &Column) -> usize {
    (0..source.len()).find(|&row| result.is_null(row) && !source.is_null(row)).unwrap_or_default()
}

pub fn out_of_range_error(operands: &Operands, row: usize, type_name: &str) -> Error {
    Error::new(ErrorKind::Value, format!("overflow: cannot cast {} to {type_name}", operands.format_value(0, row)))
        .with_help("cast to a wider type, or use TRY_CAST to get NULL")
}

pub fn eval_try_cast(operands: &Operands) -> Result<Column> {
    let (source, from, to) = (operands.get_column(0), operands.types[0], operands.ty);
    Ok(match (from, to) {
        (_, Type::Text(_)) => format::column(source, from),
        (Type::Text(kind), _) => return cast_from_text(operands, kind),
        (_, Type::Double) => operands.propagate_nulls(to_doubles(operands, 0).into_owned()),
        (_, Type::Boolean) => operands.propagate_nulls(build_mask(&to_doubles(operands, 0), |value| value != 0.0)),
        (_, Type::BigInt | Type::Decimal(_)) => return cast_to_decimal(operands),
        _ => operands.propagate_nulls(map_items(source.as_ints(), |stored| {
            calendar::convert_local(calendar::to_local(stored, from), from, to)
        })),
    })
}

/// Converts a numeric or boolean operand to the nearest doubles.
pub fn to_doubles<'a>(operands: &'a Operands, operand_index: usize) -> Cow<'a, [f64]> {
    let scale = decimal::get_scale(operands.types[operand_index]);
    match &operands.get_column(operand_index).values {
        Values::Bool(values) => values.iter().map(f64::from).collect(),
        Values::Int(values) if scale == 0 => map_items(values, |value| value as f64).into(),
        Values::Int(values) => {
            let divisor = power_of_ten(scale) as f64;
            match map_flagged(values, |value| (value as f64 / divisor, value.unsigned_abs() >= EXACT_DOUBLE_LIMIT)) {
                (doubles, false) => doubles.into(),
                _ => values.iter().map(|&value| decimal::to_double(value.into(), scale)).collect(),
            }
        }
        Values::Int128(values) => values.iter().map(|&value| decimal::to_double(value, scale)).collect(),
        _ => operands.get_column(operand_index).as_floats().into(),
    }
}

/// Converts a column of 128-bit unscaled values to the physical type of `ty`. Every value must fit `ty`.
pub fn narrow_unscaled(unscaled: Column, ty: Type) -> Column {
    match ty.physical_type() {
        PhysicalType::Int => Column::new(map_items(unscaled.as_int128s(), |unscaled| unscaled as i64), unscaled.nulls),
        _ => unscaled,
    }
}

fn cast_to_decimal(operands: &Operands) -> Result<Column> {
    let (source, from, to) = (&operands.get_column(0).values, operands.types[0], operands.ty);
    if let Some(scale_increase) = decimal::get_scale(to).checked_sub(decimal::get_scale(from)) {
        let factor = power_of_ten(scale_increase);
        match (source, to.physical_type(), is_infallible(from, to)) {
            (Values::Int(values), PhysicalType::Int, true) => {
                return Ok(operands.propagate_nulls(map_items(values, |unscaled| unscaled.wrapping_mul(factor as i64))));
            }
            (Values::Int(values), _, true) => {
                return Ok(
                    operands.propagate_nulls(map_items(values, |unscaled| i128::from(unscaled).wrapping_mul(factor)))
                );
            }
            (Values::Int128(values), PhysicalType::Int128, _) => {
                let limit =
                    power_of_ten(to.as_decimal().map_or(0, |decimal| decimal.precision) - scale_increase) as u128;
                let scaled =
                    map_flagged(values, |unscaled| (unscaled.wrapping_mul(factor), unscaled.unsigned_abs() >= limit));
                if let (values, false) = scaled {
                    return Ok(operands.propagate_nulls(values));
                }
            }
            _ => {}
        }
    }
    let scale = decimal::get_scale(from);
    cast_numbers_to_decimal(operands, |row| {
        Some(match source {
            Values::Bool(values) => Number::Exact { unscaled: values.value(row).into(), scale },
            Values::Int(values) => Number::Exact { unscaled: values[row].into(), scale },
            Values::Int128(values) => Number::Exact { unscaled: values[row], scale },
            Values::Float(values) if to == Type::BigInt => {
                let rounded = Some(values[row].round_ties_even()).filter(|rounded| rounded.is_finite())?;
                Number::Exact { unscaled: rounded as i128, scale }
            }
            _ => Number::Double(operands.get_column(0).as_floats()[row]),
        })
    })
}

fn cast_numbers_to_decimal(operands: &Operands, get_number: impl Fn(usize) -> Option<Number>) -> Result<Column> {
    let (ty, scale) = (operands.ty, decimal::get_scale(operands.ty));
    let to_unscaled =
        |row| get_number(row)?.to_unscaled(scale).filter(|&to_unscaled| decimal::fits_type(to_unscaled, ty));
    Ok(narrow_unscaled(operands.map_rows_or_null(|row| Ok(to_unscaled(row)))?, ty))
}

fn cast_from_text(operands: &Operands, kind: TextKind) -> Result<Column> {
    let (text, to) = (operands.get_column(0).as_text(), operands.ty);
    let parse_temporal = |row| {
        calendar::parse_date_time(text.get_bytes(row), kind).map(|(local, ty)| calendar::convert_local(local, ty, to))
    };
    match to {
        Type::Boolean => {
            let flags =
                operands.map_rows_or_null(|row| Ok(parse::parse_boolean(text.get_bytes(row)).map(i64::from)))?;
            Ok(Column::new(build_mask(flags.as_ints(), |flag| flag == 1), flags.nulls))
        }
        Type::BigInt => operands.map_rows_or_null(|row| {
            let parse_rounded = || Number::parse_as(text.get_bytes(row), kind)?.to_unscaled(0)?.try_into().ok();
            Ok(parse::parse_integer(text.get_bytes(row)).or_else(parse_rounded))
        }),
        Type::Decimal(_) => cast_numbers_to_decimal(operands, |row| Number::parse_as(text.get_bytes(row), kind)),
        Type::Double if kind == TextKind::Plain => {
            operands.map_rows_or_null(|row| Ok(parse::parse_double(text.get_bytes(row))))
        }
        Type::Double => {
            operands.map_rows_or_null(|row| Ok(Number::parse_as(text.get_bytes(row), kind).map(Number::to_double)))
        }
        Type::Time => {
            operands.map_rows_or_null(|row| Ok(parse::parse_time(text.get_bytes(row)).or_else(|| parse_temporal(row))))
        }
        Type::Date | Type::Timestamp | Type::TimestampTz { .. } => {
            operands.map_rows_or_null(|row| Ok(parse_temporal(row)))
        }
        Type::Interval => operands
            .map_rows_or_null(|row| Ok(interval::parse_interval(text.get_str(row)).and_then(|parsed| parsed.pack()))),
        Type::Null | Type::Text(_) => Ok(Column::new_null(to.physical_type(), operands.row_count)),
    }
}
