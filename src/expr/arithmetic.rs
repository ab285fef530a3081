//! Kernels for numeric arithmetic.
//!
//! Integer and decimal arithmetic first runs over all rows with wrapping instructions, and only records whether any
//! row may have overflowed or divided by zero. If so, the non-NULL rows are recomputed one at a time with checked
//! arithmetic.

use super::decimal::{self, power_of_ten};
use super::loops::{zip, zip_flagged};
use super::operands::{Kernel, Operands, ScalarOrArray};
use super::{cast, temporal};
use crate::plan::{Arithmetic, Expr};
use crate::runtime::cpu::{map_flagged, map_items};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, Decimal, PhysicalType, Type, Values};

pub fn compile_kernel(op: Arithmetic, arguments: &[Expr], ty: Type) -> Kernel {
    match ty {
        _ if !arguments.iter().all(|argument| argument.ty.is_number()) => {
            Box::new(move |operands| temporal::eval_arithmetic(op, operands))
        }
        Type::Double => Box::new(move |operands| eval_doubles(op, operands)),
        _ => Box::new(move |operands| match eval_wrapping(op, operands) {
            Some((values, false)) => Ok(operands.propagate_nulls(values)),
            _ => eval_checked(op, operands),
        }),
    }
}

/// Returns whether a result of type `ty` can overflow. A DECIMAL below the maximum precision cannot, because the binder
/// chose its precision to fit every result.
pub fn can_overflow(ty: Type) -> bool {
    !matches!(ty, Type::Double | Type::Decimal(Decimal { precision: ..Decimal::MAX_PRECISION, .. }))
}

/// Computes `op` with wrapping arithmetic. Returns the results and whether any may be wrong, or `None` if there is no
/// vectorized path for the operand types.
fn eval_wrapping(op: Arithmetic, operands: &Operands) -> Option<(Values, bool)> {
    use Arithmetic::{Add, IntegerDivide, Multiply, Remainder, Subtract};
    if op != Multiply && decimal::get_scale(operands.types[0]) != decimal::get_scale(operands.types[1]) {
        return None;
    }
    let (left, right) = (&operands.get_column(0).values, &operands.get_column(1).values);
    let is_checked = can_overflow(operands.ty);
    if let (Values::Int(left), Values::Int(right), PhysicalType::Int) = (left, right, operands.ty.physical_type()) {
        let exceeds_i32 = |value: i64| value != i64::from(value as i32);
        let (values, needs_recheck) = match op {
            Add => zip_flagged(left, right, |a, b| (a.wrapping_add(b), (a ^ a.wrapping_add(b)) & !(a ^ b) < 0)),
            Subtract => zip_flagged(left, right, |a, b| (a.wrapping_sub(b), (a ^ a.wrapping_sub(b)) & (a ^ b) < 0)),
            Multiply if !is_checked => (zip(left, right, i64::wrapping_mul), false),
            Multiply => match zip_flagged(left, right, |a, b| (a.wrapping_mul(b), exceeds_i32(a) | exceeds_i32(b))) {
                (_, true) => zip_flagged(left, right, i64::overflowing_mul),
                products => products,
            },
            IntegerDivide => return Some(divide_ints(left, right, |_, _, quotient| quotient)),
            Remainder => {
                return Some(divide_ints(left, right, |a, b, quotient| a.wrapping_sub(quotient.wrapping_mul(b))));
            }
            Arithmetic::Divide => return None,
        };
        return Some((values.into(), needs_recheck && is_checked));
    }
    if operands.ty.physical_type() != PhysicalType::Int128 {
        return None;
    }
    if let (Values::Int(left), Values::Int(right), Multiply) = (left, right, op) {
        // The product of two `i64` values is at most 2^126, which has 38 digits.
        return Some((zip(left, right, |a, b| i128::from(a) * i128::from(b)).into(), false));
    }
    let (left, right) = (operands.get_i128s(0), operands.get_i128s(1));
    // A sum that wraps around `i128` still exceeds 38 digits, so it is flagged too.
    let flag_overflow = |sum: i128| (sum, sum.unsigned_abs() >= power_of_ten(Decimal::MAX_PRECISION) as u128);
    let exceeds_i64 = |value: i128| value != i128::from(value as i64);
    let (values, needs_recheck) = match op {
        Add => zip_flagged(&left, &right, |a, b| flag_overflow(a.wrapping_add(b))),
        Subtract => zip_flagged(&left, &right, |a, b| flag_overflow(a.wrapping_sub(b))),
        Multiply => zip_flagged(&left, &right, |a, b| (a.wrapping_mul(b), exceeds_i64(a) | exceeds_i64(b))),
        _ => return None,
    };
    Some((values.into(), needs_recheck && is_checked))
}

/// Applies `finish` to each dividend, divisor and truncated quotient. Also returns whether any division failed.
#[inline(always)]
fn divide_ints(left: &[i64], right: &[i64], finish: impl Fn(i64, i64, i64) -> i64) -> (Values, bool) {
    // Floating-point division vectorizes, and below 2^52 its rounding cannot carry a quotient to the next integer.
    const MAGIC_BIAS: f64 = (3u64 << 51) as f64;
    let (values, needs_recheck) = zip_flagged(left, right, |a, b| {
        let quotient = ((a as f64 / b as f64).trunc() + MAGIC_BIAS).to_bits().wrapping_sub(MAGIC_BIAS.to_bits()) as i64;
        (finish(a, b, quotient), (b == 0) | ((a.unsigned_abs() | b.unsigned_abs()) >> 51 != 0))
    });
    if !needs_recheck {
        return (values.into(), false);
    }
    let (values, has_failed) =
        zip_flagged(left, right, |a, b| a.checked_div(b).map_or((0, true), |quotient| (finish(a, b, quotient), false)));
    (values.into(), has_failed)
}

fn eval_checked(op: Arithmetic, operands: &Operands) -> Result<Column> {
    let (left, right) = (operands.get_i128s(0), operands.get_i128s(1));
    let (left, right) = (ScalarOrArray::new(&left), ScalarOrArray::new(&right));
    let scales = [0, 1].map(|operand_index| decimal::get_scale(operands.types[operand_index]));
    let align_scale =
        |unscaled, operand_index: usize| decimal::rescale(unscaled, scales[operand_index], scales[0].max(scales[1]));
    let compute = |a: i128, b: i128| match op {
        Arithmetic::Add => align_scale(a, 0)?.checked_add(align_scale(b, 1)?),
        Arithmetic::Subtract => align_scale(a, 0)?.checked_sub(align_scale(b, 1)?),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::Divide | Arithmetic::IntegerDivide => align_scale(a, 0)?.checked_div(align_scale(b, 1)?),
        Arithmetic::Remainder => align_scale(a, 0)?.checked_rem(align_scale(b, 1)?),
    };
    let unscaled = operands.map_rows(|row| {
        let result =
            compute(left.get(row), right.get(row)).filter(|&unscaled| decimal::fits_type(unscaled, operands.ty));
        result.ok_or_else(|| match right.get(row) {
            0 if !matches!(op, Arithmetic::Add | Arithmetic::Subtract) => division_by_zero_error(op, operands, row),
            _ => overflow_error(&format_operation(op, operands, row), operands.ty),
        })
    })?;
    Ok(cast::narrow_unscaled(unscaled, operands.ty))
}

fn eval_doubles(op: Arithmetic, operands: &Operands) -> Result<Column> {
    let (left, right) = (cast::to_doubles(operands, 0), cast::to_doubles(operands, 1));
    let (values, has_zero_divisor) = match op {
        Arithmetic::Add => (zip(&left, &right, |a, b| a + b), false),
        Arithmetic::Subtract => (zip(&left, &right, |a, b| a - b), false),
        Arithmetic::Multiply => (zip(&left, &right, |a, b| a * b), false),
        Arithmetic::Divide => zip_flagged(&left, &right, |a, b| (a / b, b == 0.0)),
        Arithmetic::IntegerDivide => zip_flagged(&left, &right, |a, b| ((a / b).trunc(), b == 0.0)),
        Arithmetic::Remainder => zip_flagged(&left, &right, |a, b| (a % b, b == 0.0)),
    };
    let result = operands.propagate_nulls(values);
    let divides_by_zero = |&row: &usize| ScalarOrArray::new(&right).get(row) == 0.0 && !result.is_null(row);
    match has_zero_divisor.then(|| (0..operands.row_count).find(divides_by_zero)).flatten() {
        Some(row) => Err(division_by_zero_error(op, operands, row)),
        None => Ok(result),
    }
}

pub fn negate(operands: &Operands) -> Result<Column> {
    Ok(match &operands.get_column(0).values {
        Values::Int128(_) if operands.ty == Type::Interval => return temporal::negate(operands),
        Values::Int128(values) => operands.propagate_nulls(map_items(values, i128::wrapping_neg)),
        Values::Int(values) => match map_flagged(values, |value| (value.wrapping_neg(), value == i64::MIN)) {
            (values, false) => operands.propagate_nulls(values),
            _ => operands.map_rows(|row| {
                values[row].checked_neg().ok_or_else(|| overflow_error(&format!("-({})", values[row]), operands.ty))
            })?,
        },
        _ => operands.propagate_nulls(map_items(operands.get_column(0).as_floats(), |value| -value)),
    })
}

/// Formats the operation at `row` for an error message, such as `8 // 0`.
pub fn format_operation(op: Arithmetic, operands: &Operands, row: usize) -> String {
    format!("{} {} {}", operands.format_value(0, row), op.as_symbol(), operands.format_value(1, row))
}

pub fn overflow_error(operation: &str, ty: Type) -> Error {
    let error = Error::new(ErrorKind::Value, format!("overflow: {operation} does not fit {ty}"));
    match ty {
        Type::BigInt => error.with_help("cast to DECIMAL(38,0) or DOUBLE first"),
        Type::Decimal(_) => error.with_help("cast to DOUBLE first"),
        _ => error,
    }
}

pub fn division_by_zero_error(op: Arithmetic, operands: &Operands, row: usize) -> Error {
    Error::new(ErrorKind::Value, format!("division by zero: {}", format_operation(op, operands, row)))
        .with_help("write nullif(divisor, 0) to get NULL instead")
}
