//! Parses literals, and converts them to other types without changing their value.

use super::build_folded_call;
use super::coercion::cast_unchecked;
use crate::expr::decimal::{self, Number};
use crate::expr::{calendar, interval};
use crate::plan::{Expr, Op};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::parse::{self, ParsedDecimal};
use crate::table::{Decimal, Interval, PhysicalType, Type, Value};

/// Parses a numeric literal: as a BIGINT if it fits, as a DOUBLE if it has an exponent or more than 38 digits, and
/// otherwise as a DECIMAL.
pub fn parse_number(text: &str) -> Result<Expr> {
    let digits = text.replace('_', "");
    let number = match digits.contains(['e', 'E']) {
        true => parse::parse_double(digits.as_bytes()).map(Number::Double),
        false => Number::parse(digits.as_bytes()),
    };
    number.map(build_number_literal).ok_or_else(|| {
        Error::new(ErrorKind::Value, format!("{} is not a number in the supported range", quote_value(text)))
    })
}

/// Parses an interval literal such as `3 days` or `1 year 2 months`.
pub fn parse_interval(text: &str) -> Result<Expr> {
    let packed = interval::parse_interval(text).and_then(Interval::pack).ok_or_else(|| {
        Error::new(ErrorKind::Value, format!("{} is not an interval", quote_value(text)))
            .with_help("write one as INTERVAL 3 DAY or INTERVAL '1 hour 30 minutes'")
    })?;
    Ok(Expr::literal(Value::Int128(packed), Type::Interval))
}

pub fn build_text_literal(string: &str) -> Expr {
    Expr::literal(string.into(), Type::TEXT)
}

fn build_number_literal(number: Number) -> Expr {
    match number {
        Number::Double(double) => Expr::literal(Value::Float(double), Type::Double),
        Number::Exact { unscaled: digits, scale } => {
            let ty = match scale == 0 && decimal::fits_type(digits, Type::BigInt) {
                true => Type::BigInt,
                false => Type::Decimal(Decimal::new(decimal::count_digits(digits).max(scale), scale)),
            };
            Expr::literal(decimal::to_value(digits, ty), ty)
        }
    }
}

pub fn as_number(expr: &Expr) -> Option<Number> {
    Number::from_value(expr.as_literal()?, expr.ty)
}

/// Returns the type of an integer or decimal `expr` as a decimal. A literal gets the minimal precision for its value.
pub fn find_minimal_decimal(expr: &Expr) -> Option<Decimal> {
    let declared = expr.ty.as_decimal()?;
    Some(match as_number(expr) {
        Some(Number::Exact { unscaled: digits, scale }) => {
            Decimal { precision: decimal::count_digits(digits).max(scale), ..declared }
        }
        _ => declared,
    })
}

/// Parses the text literal `expr` as a value in the type family of `target_type`, or returns `None`. Nothing is
/// rounded, so the result type may differ: `'1.5'` with a BIGINT `target_type` becomes a DECIMAL.
pub fn parse_text_as(expr: &Expr, target_type: Type) -> Option<Expr> {
    let (Value::Text(text), Type::Text(kind)) = (expr.as_literal()?, expr.ty) else { return None };
    if target_type.is_number() {
        return Number::parse_as(text.as_bytes(), kind).map(build_number_literal);
    }
    if target_type.has_date() {
        let (local_time, ty) = calendar::parse_date_time(text.as_bytes(), kind)?;
        return Some(Expr::literal(Value::Int(calendar::to_stored(local_time, ty)), ty));
    }
    Some(cast_unchecked(expr.clone(), target_type)).filter(|cast| cast.as_literal().is_some())
}

/// Converts the literal `expr` to the physical representation of `ty`. Returns `None` if that would change which values
/// it equals.
pub fn convert_losslessly(expr: &Expr, ty: Type) -> Option<Expr> {
    let value = expr.as_literal()?;
    if expr.ty.has_same_representation(ty) {
        return Some(expr.clone());
    }
    match (as_number(expr), ty) {
        (Some(Number::Exact { unscaled: digits, scale }), Type::BigInt | Type::Decimal(_)) => {
            let precision = if ty.physical_type() == PhysicalType::Int {
                Decimal::MAX_INT64_PRECISION
            } else {
                Decimal::MAX_PRECISION
            };
            let widest_type =
                if let Type::Decimal(decimal) = ty { Type::Decimal(Decimal { precision, ..decimal }) } else { ty };
            let digits = ParsedDecimal { digits, scale }
                .rescale(decimal::get_scale(ty))
                .filter(|&digits| decimal::fits_type(digits, widest_type))?;
            Some(Expr::literal(decimal::to_value(digits, widest_type), widest_type))
        }
        (Some(number), Type::Double) if expr.ty != Type::BigInt => {
            Some(build_number_literal(Number::Double(number.to_double())))
        }
        (Some(_), Type::BigInt | Type::Double) => cast_if_reversible(expr, value, ty),
        _ if ty.has_date() && (expr.ty == Type::Date || ty == Type::Date && expr.ty.has_date()) => {
            cast_if_reversible(expr, value, ty)
        }
        _ => None,
    }
}

/// Rounds the literal `expr` down to the scale of the integer or decimal type `ty`. Returns `None` if no rounding is
/// needed. This turns `n < 2.5` into `n <= 2`, which avoids widening the column.
pub fn floor_to_type(expr: &Expr, ty: Type) -> Option<Expr> {
    let (Number::Exact { unscaled: digits, scale }, target_scale) = (as_number(expr)?, ty.as_decimal()?.scale) else {
        return None;
    };
    let unit = decimal::power_of_ten(scale.checked_sub(target_scale)?);
    (digits % unit != 0)
        .then(|| build_number_literal(Number::Exact { unscaled: digits.div_euclid(unit), scale: target_scale }))
}

fn cast_if_reversible(expr: &Expr, value: &Value, ty: Type) -> Option<Expr> {
    let converted = build_folded_call(Op::Cast, [expr.clone()], ty);
    (build_folded_call(Op::Cast, [converted.clone()], expr.ty).as_literal() == Some(value)).then_some(converted)
}
