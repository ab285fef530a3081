//! Type rules for numeric and temporal arithmetic.
//!
//! A decimal result gets the precision that its operands require, so it cannot overflow, and typical values fit in
//! 64 bits. Only BIGINT and 38-digit decimal results need overflow checks at run time.

use super::coercion::{
    cast_if_storage_differs, cast_unchecked, coerce_text_to_datetime, coerce_to_number, unify_decimals, unify_types,
};
use super::{build_folded_call, literal, make_type_error};
use crate::plan::Arithmetic::{self, Add, Divide, IntegerDivide, Multiply, Remainder, Subtract};
use crate::plan::{Expr, Op};
use crate::runtime::Result;
use crate::table::{Decimal, Type};

/// The integer digits assumed for a BIGINT or a 38-digit decimal (such as a sum) when deciding whether a product fits
/// in a decimal. The precision of those types reflects their storage, not their values.
const ASSUMED_INTEGER_DIGITS: u8 = 12;

pub fn build_arithmetic(op: Arithmetic, left: Expr, right: Expr) -> Result<Expr> {
    if left.ty == Type::Null || right.ty == Type::Null {
        return Ok(build_folded_call(Op::Arithmetic(op), [left, right], Type::Null));
    }
    if is_temporal(left.ty) || is_temporal(right.ty) {
        return build_temporal_arithmetic(op, left, right);
    }
    let (left, right) = (coerce_to_number(left, op.as_symbol())?, coerce_to_number(right, op.as_symbol())?);
    let ty = match literal::find_minimal_decimal(&left).zip(literal::find_minimal_decimal(&right)) {
        _ if op == Divide => Type::Double,
        None => Type::Double,
        _ if left.ty == Type::BigInt && right.ty == Type::BigInt => Type::BigInt,
        Some((left_decimal, right_decimal)) => match op {
            Multiply => infer_product_type(&left, left_decimal, &right, right_decimal),
            IntegerDivide => Type::Decimal(Decimal::new(
                (left_decimal.precision - left_decimal.scale + right_decimal.scale).clamp(1, Decimal::MAX_PRECISION),
                0,
            )),
            Remainder => Type::Decimal(unify_decimals(left_decimal, right_decimal, 0)),
            _ => Type::Decimal(widen_if_unbounded(unify_decimals(left_decimal, right_decimal, 1), [&left, &right])),
        },
    };
    let operands = match op {
        Multiply | IntegerDivide if ty != Type::Double => [left, right],
        _ => [cast_if_storage_differs(left, ty), cast_if_storage_differs(right, ty)],
    };
    Ok(build_folded_call(Op::Arithmetic(op), operands, ty))
}

fn has_unbounded_precision(expr: &Expr) -> bool {
    expr.as_literal().is_none() && matches!(expr.ty, Type::BigInt | Type::Decimal(Decimal { precision: 38, .. }))
}

/// Widens `result` to the maximum precision if either of `operands` has unbounded precision.
fn widen_if_unbounded(result: Decimal, operands: [&Expr; 2]) -> Decimal {
    match operands.into_iter().any(has_unbounded_precision) {
        true => Decimal { precision: Decimal::MAX_PRECISION, ..result },
        false => result,
    }
}

fn infer_product_type(left: &Expr, left_decimal: Decimal, right: &Expr, right_decimal: Decimal) -> Type {
    let estimate_precision = |expr, decimal: Decimal| {
        if has_unbounded_precision(expr) { ASSUMED_INTEGER_DIGITS + decimal.scale } else { decimal.precision }
    };
    let precision = estimate_precision(left, left_decimal) + estimate_precision(right, right_decimal);
    if precision > Decimal::MAX_PRECISION {
        return Type::Double;
    }
    Type::Decimal(widen_if_unbounded(
        Decimal {
            precision,
            scale: left_decimal.scale + right_decimal.scale,
            display_scale: left_decimal.display_scale + right_decimal.display_scale,
        },
        [left, right],
    ))
}

fn is_temporal(ty: Type) -> bool {
    ty.has_date() || matches!(ty, Type::Time | Type::Interval) || matches!(ty, Type::Text(kind) if kind.is_date_like())
}

fn build_temporal_arithmetic(op: Arithmetic, left: Expr, right: Expr) -> Result<Expr> {
    let error = make_type_error(format!("cannot compute {} {} {}", left.ty, op.as_symbol(), right.ty));
    let right_type = right.ty;
    let left = coerce_text_operand(left, right_type);
    let right = coerce_text_operand(right, left.ty);
    // The kernel expects a date or a time as its first operand, or else an interval.
    let rank = |ty: Type| [ty.has_date(), ty == Type::Time, ty == Type::Interval];
    let is_swapped = matches!(op, Add | Multiply) && rank(left.ty) < rank(right.ty);
    let (left, right) = if is_swapped { (right, left) } else { (left, right) };
    let is_right_integral = right.ty.as_decimal().is_some_and(|decimal| decimal.scale == 0);
    let (operands, ty) = match (left.ty, op, right.ty) {
        (Type::Date, Add | Subtract, _) if is_right_integral => {
            ([left, cast_unchecked(right, Type::BigInt)], Type::Date)
        }
        (Type::Date, Subtract, Type::Date) => ([left, right], Type::BigInt),
        (Type::Date, Add | Subtract, Type::Interval) | (Type::Date, Add, Type::Time) => {
            ([left, right], Type::Timestamp)
        }
        (ty, Add | Subtract, Type::Interval) if !ty.is_number() && ty != Type::Boolean => ([left, right], ty),
        (Type::Time, Subtract, Type::Time) => ([left, right], Type::Interval),
        (a, Subtract, b) if a.has_date() && b.has_date() => {
            let common_type = unify_types(a, b)?;
            ([cast_if_storage_differs(left, common_type), cast_if_storage_differs(right, common_type)], Type::Interval)
        }
        (Type::Interval, Multiply | Divide, Type::Double) => {
            ([left, cast_unchecked(right, Type::Decimal(Decimal::new(30, 12)))], Type::Interval)
        }
        (Type::Interval, Multiply | Divide, factor) if factor.is_number() => ([left, right], Type::Interval),
        (Type::Interval, Divide, Type::Interval) => return Err(error.with_help("write epoch(a) / epoch(b)")),
        (datetime, Add | Subtract, number) if datetime.has_date() && number.is_number() => {
            return Err(error.with_help("add a unit to the number, as in INTERVAL 1 DAY"));
        }
        _ => return Err(error),
    };
    Ok(build_folded_call(Op::Arithmetic(op), operands, ty))
}

/// Coerces a text operand to a type compatible with `other_type`. Other operands are returned unchanged.
fn coerce_text_operand(expr: Expr, other_type: Type) -> Expr {
    if !expr.ty.is_text() {
        return expr;
    }
    let target_type = match other_type {
        Type::Interval => Type::Timestamp,
        _ if other_type.has_date() || other_type == Type::Time => other_type,
        _ => Type::Date,
    };
    let parsed = [target_type, Type::BigInt, Type::Interval]
        .into_iter()
        .find_map(|candidate| literal::parse_text_as(&expr, candidate));
    parsed.unwrap_or_else(|| coerce_text_to_datetime(expr, target_type))
}

pub fn build_negation(expr: Expr) -> Result<Expr> {
    let expr = if expr.ty == Type::Interval { expr } else { coerce_to_number(expr, "-")? };
    let ty = expr.ty;
    Ok(build_folded_call(Op::Negate, [expr], ty))
}
