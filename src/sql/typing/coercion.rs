//! Explicit casts, implicit coercions, and the common supertype of several expressions.

use super::{build_folded_call, literal, make_type_error};
use crate::expr::{is_castable, zone_mismatch_error};
use crate::plan::{Expr, Op};
use crate::runtime::{ErrorKind, Result};
use crate::table::parse::DecimalSeparator;
use crate::table::{Decimal, TextKind, Type, Value};

/// Builds `CAST(expr AS ty)`, or TRY_CAST if `is_try_cast` is set. Fails if the types are not castable.
pub fn build_cast(expr: Expr, ty: Type, is_try_cast: bool) -> Result<Expr> {
    if !is_castable(expr.ty, ty) {
        let error = make_type_error(format!("cannot cast {} to {ty}", expr.ty));
        return Err(match ty.is_number() {
            true => error.with_help("epoch(x) returns the value in seconds"),
            false if expr.ty.is_number() && ty.has_date() => {
                error.with_help("use to_timestamp(x) for seconds since 1970, or strptime(x, '%Y%m%d') for digits")
            }
            false => error,
        });
    }
    Ok(if is_try_cast && expr.ty != ty { build_folded_call(Op::TryCast, [expr], ty) } else { cast_unchecked(expr, ty) })
}

/// Casts `expr` to `ty`. The caller must know that the types are castable.
pub(super) fn cast_unchecked(expr: Expr, ty: Type) -> Expr {
    match expr.as_literal() {
        _ if expr.ty == ty => expr,
        Some(Value::Null) => Expr::null(ty),
        _ => build_folded_call(Op::Cast, [expr], ty),
    }
}

/// Like [`cast_unchecked`], but omits the cast if the two types have the same physical representation.
pub(super) fn cast_if_storage_differs(expr: Expr, ty: Type) -> Expr {
    if expr.ty.has_same_representation(ty) { expr } else { cast_unchecked(expr, ty) }
}

/// Coerces `expr` for use as a predicate in WHERE, ON, CASE and the like. A number is true unless it is zero.
pub fn coerce_to_boolean(expr: Expr) -> Result<Expr> {
    if !is_castable(expr.ty, Type::Boolean) {
        return Err(make_type_error(format!("a condition must be BOOLEAN, but this expression is {}", expr.ty)));
    }
    Ok(cast_unchecked(expr, Type::Boolean))
}

/// Returns the common supertype of `a` and `b`, as for a column of a UNION.
pub fn unify_types(a: Type, b: Type) -> Result<Type> {
    Ok(match (a, b) {
        _ if a == b => a,
        (Type::Null, other) | (other, Type::Null) => other,
        (Type::Text(a), Type::Text(b)) => Type::Text(a.unify(b)),
        // A number is formatted with a decimal point.
        (Type::Text(kind), Type::Decimal(_) | Type::Double) | (Type::Decimal(_) | Type::Double, Type::Text(kind))
            if kind.is_number_like() =>
        {
            Type::Text(kind.unify(TextKind::Numbers(DecimalSeparator::Point)))
        }
        (text @ Type::Text(_), _) | (_, text @ Type::Text(_)) => text,
        (Type::Boolean, number) | (number, Type::Boolean) if number.is_number() => unify_types(Type::BigInt, number)?,
        (Type::Double, number) | (number, Type::Double) if number.is_number() => Type::Double,
        (Type::TimestampTz { .. }, Type::TimestampTz { .. }) => Type::TimestampTz { offset: 0 },
        (Type::Date, timestamp) | (timestamp, Type::Date) if timestamp.has_date() => timestamp,
        _ if a.has_date() && b.has_date() => {
            let message = format!("{a} and {b} have no common type: only one of them has a time zone");
            return Err(zone_mismatch_error(ErrorKind::Type, message));
        }
        _ => match a.as_decimal().zip(b.as_decimal()) {
            Some((a, b)) => Type::Decimal(unify_decimals(a, b, 0)),
            None => {
                return Err(make_type_error(format!("{a} and {b} have no common type")).with_help("cast one of them"));
            }
        },
    })
}

/// Returns a decimal type that represents both `a` and `b` with `extra_digits` of headroom, capped at 38 digits.
pub(super) fn unify_decimals(a: Decimal, b: Decimal, extra_digits: u8) -> Decimal {
    let (integer_digits, scale) = ((a.precision - a.scale).max(b.precision - b.scale), a.scale.max(b.scale));
    Decimal {
        precision: (integer_digits + scale + extra_digits).min(Decimal::MAX_PRECISION),
        scale,
        display_scale: a.display_scale.max(b.display_scale),
    }
}

/// Folds [`unify_types`] over `exprs`. A numeric literal contributes only the digits that its value requires.
pub(super) fn find_common_type<'a>(exprs: impl IntoIterator<Item = &'a Expr> + Clone) -> Result<Type> {
    let has_decimal = exprs.clone().into_iter().any(|expr| matches!(expr.ty, Type::Decimal(_)));
    exprs.into_iter().try_fold(Type::Null, |common, expr| {
        let minimal_decimal =
            literal::find_minimal_decimal(expr).filter(|_| has_decimal && expr.as_literal().is_some());
        unify_types(common, minimal_decimal.map_or(expr.ty, Type::Decimal))
    })
}

/// Coerces `exprs`, such as the results of a CASE, to their common type. Text literals are parsed as the type of the
/// other expressions if they all can be; otherwise the common type is text.
pub fn coerce_to_common_type(mut exprs: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let is_text_literal = |expr: &Expr| expr.ty.is_text() && expr.as_literal().is_some();
    let non_literal_type = find_common_type(exprs.iter().filter(|expr| !is_text_literal(expr)))?;
    if non_literal_type != Type::Null && !non_literal_type.is_text() {
        let parse_literal = |expr: &Expr| {
            if is_text_literal(expr) { literal::parse_text_as(expr, non_literal_type) } else { Some(expr.clone()) }
        };
        if exprs.iter().any(is_text_literal) {
            exprs = exprs.iter().map(parse_literal).collect::<Option<_>>().unwrap_or(exprs);
        }
    }
    let ty = find_common_type(&exprs)?;
    Ok((exprs.into_iter().map(|expr| cast_unchecked(expr, ty)).collect(), ty))
}

/// Coerces an operand of the numeric operator or function `operation_name`. Number-like text is parsed per row, so
/// that an error can report the non-numeric value.
pub(super) fn coerce_to_number(expr: Expr, operation_name: &str) -> Result<Expr> {
    match expr.ty {
        Type::Text(kind) if kind.is_number_like() => super::build_call("as_number", vec![expr]),
        Type::Text(_) => literal::parse_text_as(&expr, Type::Double).ok_or_else(|| {
            make_type_error(format!("{operation_name} requires a number, but the argument is TEXT"))
                .with_help("cast it, as in CAST(x AS BIGINT) or TRY_CAST(x AS DOUBLE)")
        }),
        Type::Boolean => Ok(cast_unchecked(expr, Type::BigInt)),
        ty if ty.is_number() || ty == Type::Null => Ok(expr),
        ty => Err(make_type_error(format!("{operation_name} requires a number, but the argument is {ty}"))),
    }
}

/// Coerces `text` to a date or timestamp. A literal gets the type that its format implies; other text is cast to `ty`.
pub(super) fn coerce_text_to_datetime(text: Expr, ty: Type) -> Expr {
    literal::parse_text_as(&text, ty).unwrap_or_else(|| cast_unchecked(text, ty))
}

/// Returns whether `ty` is DATE, or text whose values are mostly dates.
pub(super) fn is_date_like(ty: Type) -> bool {
    ty == Type::Date || matches!(ty, Type::Text(kind) if kind.is_date_like())
}
