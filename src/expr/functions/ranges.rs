//! Functions over a range of values: interpolation, and the range checks of casts to narrow integer types.

use std::ops::RangeInclusive;

use arrow_buffer::NullBuffer;

use super::Function;
use super::pattern_cache::{as_constant_text, value_error};
use super::signature::ParameterType::{Any, Number, Text};
use super::signature::{FIRST_TYPE, ReturnType, define_prepared_scalar, define_scalar};
use crate::expr::decimal::{self, power_of_ten};
use crate::expr::operands::{Kernel, Operands, ScalarOrArray};
use crate::expr::{cast, narrow_unscaled, overflow_error};
use crate::plan::Expr;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, Type, Values, build_mask};

/// The maximum scale of an exact fraction, which keeps the products of an interpolation within 128 bits.
pub const MAX_FRACTION_SCALE: u8 = 15;

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "interpolate(low, high, fraction)",
        "The number or time at `fraction`, from 0 to 1, of the distance from `low` to `high`. Exact for decimals.",
    )
    .with_example("interpolate(1.00, 1.01, 0.25)", "1.0025")
    .with_scalar(
        define_scalar(&[Any, Any, Number], ReturnType::Inferred(infer_interpolated_type), eval_interpolate)
            .mark_fallible(),
    ),
    Function::new(
        "check_range(x, type)",
        "The last step of a cast to an integer `type`: `x`, or an error if it does not fit.",
    )
    .with_example("check_range(100, 'TINYINT')", "100")
    .with_scalar(define_prepared_scalar(&[Number, Text], FIRST_TYPE, compile_range_check::<false>).mark_fallible()),
    Function::new("try_check_range(x, type)", "As `check_range`, with NULL for a number that does not fit.")
        .with_example("try_check_range(300, 'TINYINT')", "NULL")
        .with_scalar(define_prepared_scalar(&[Number, Text], FIRST_TYPE, compile_range_check::<true>)),
];

/// Returns the range of the integer type `name`, if it is narrower than that of the type in which it is stored.
pub fn find_integer_range(name: &str) -> Option<RangeInclusive<i128>> {
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let unsigned = |bits: u32| 0..=(1 << bits) - 1;
    Some(match name.split('(').next()?.to_ascii_uppercase().as_str() {
        "TINYINT" | "INT1" => signed(8),
        "SMALLINT" | "INT2" | "INT16" | "SHORT" => signed(16),
        "MEDIUMINT" => signed(24),
        "INTEGER" | "INT" | "INT4" | "INT32" | "SIGNED" => signed(32),
        "UTINYINT" => unsigned(8),
        "USMALLINT" => unsigned(16),
        "UINTEGER" => unsigned(32),
        "UBIGINT" => unsigned(64),
        _ => return None,
    })
}

fn compile_range_check<const TRY: bool>(arguments: &[Expr]) -> Result<Kernel> {
    let is_integer = arguments[0].ty.as_decimal().is_some_and(|decimal| decimal.scale == 0);
    let Some(range) = as_constant_text(&arguments[1]).and_then(find_integer_range).filter(|_| is_integer) else {
        return Err(Error::new(
            ErrorKind::Type,
            "check_range requires an integer and a constant type name, such as 'SMALLINT'",
        ));
    };
    let (min, max) = range.into_inner();
    Ok(Box::new(move |operands| {
        let source = operands.get_column(0);
        let is_in_range = NullBuffer::new(match &source.values {
            Values::Int(values) => {
                let (min, max) = (min as i64, i64::try_from(max).unwrap_or(i64::MAX));
                build_mask(values, move |value| (min <= value) & (value <= max))
            }
            _ => build_mask(source.as_int128s(), move |value| (min..=max).contains(&value)),
        });
        let result = Column::new(source.values.clone(), NullBuffer::union(source.nulls.as_ref(), Some(&is_in_range)));
        if TRY || result.null_count() == source.null_count() {
            return Ok(result);
        }
        Err(cast::out_of_range_error(operands, cast::find_failed_row(source, &result), &operands.format_value(1, 0)))
    }))
}

/// The binder has coerced both bounds to one type, and the fraction to a DECIMAL of at most [`MAX_FRACTION_SCALE`].
fn infer_interpolated_type(arguments: &[Expr]) -> Result<Type> {
    Ok(match arguments[0].ty {
        Type::Decimal(bounds) => Type::Decimal(decimal::add_scale(bounds, decimal::get_scale(arguments[2].ty))),
        ty => ty,
    })
}

fn eval_interpolate(operands: &Operands) -> Result<Column> {
    let (fractions, fraction_scale) = (operands.get_i128s(2), decimal::get_scale(operands.types[2]));
    let get_fraction = |row| match ScalarOrArray::new(&fractions).get(row) {
        fraction if (0..=power_of_ten(fraction_scale)).contains(&fraction) => Ok(fraction),
        _ => Err(value_error(format!("the fraction {} is not from 0 to 1", operands.format_value(2, row)))),
    };
    if operands.ty == Type::Double {
        let (lows, highs) = (operands.get_floats(0), operands.get_floats(1));
        return operands.map_rows(|row| {
            Ok(interpolate_doubles(
                lows.get(row),
                highs.get(row),
                decimal::to_double(get_fraction(row)?, fraction_scale),
            ))
        });
    }
    let [lows, highs] = [0, 1].map(|operand_index| operands.get_i128s(operand_index));
    let added_scale = decimal::get_scale(operands.ty) - decimal::get_scale(operands.types[0]);
    let divisor = power_of_ten(fraction_scale - added_scale);
    let compute = |low: i128, high: i128, fraction: i128| {
        // The distance is divided first, because its product with `fraction` may not fit 128 bits.
        let distance = high.checked_sub(low)?;
        let rounded_part = decimal::divide_rounding(distance % divisor * fraction, divisor);
        let step = (distance / divisor).checked_mul(fraction)?.checked_add(rounded_part)?;
        low.checked_mul(power_of_ten(added_scale))?
            .checked_add(step)
            .filter(|&result| decimal::fits_type(result, operands.ty))
    };
    let unscaled = operands.map_rows(|row| {
        compute(ScalarOrArray::new(&lows).get(row), ScalarOrArray::new(&highs).get(row), get_fraction(row)?).ok_or_else(
            || {
                let [low, high] = [0, 1].map(|operand_index| operands.format_value(operand_index, row));
                overflow_error(&format!("the value between {low} and {high}"), operands.ty)
            },
        )
    })?;
    Ok(narrow_unscaled(unscaled, operands.ty))
}

fn interpolate_doubles(low: f64, high: f64, fraction: f64) -> f64 {
    match high - low {
        _ if fraction == 0.0 => low,
        _ if fraction == 1.0 => high,
        distance if distance.is_finite() => low + distance * fraction,
        _ => low * (1.0 - fraction) + high * fraction,
    }
}
