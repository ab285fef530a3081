//! Type rules for comparisons, IN lists and sort keys.

use super::coercion::{cast_if_storage_differs, cast_unchecked, find_common_type, unify_types};
use super::{build_call, build_folded_call, literal, make_type_error};
use crate::plan::{Comparison, Expr, Op, SortKey};
use crate::runtime::Result;
use crate::table::{Decimal, TextKind, Type, Value};

/// When a text value is tested against an IN list, up to this many integers are compared individually.
const MAX_INDIVIDUAL_COMPARISONS: usize = 16;

pub fn build_comparison(comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
    let (left, right) = match (left.ty, right.ty) {
        (Type::Null, ty) | (ty, Type::Null) => (cast_unchecked(left, ty), cast_unchecked(right, ty)),
        (Type::Text(_), Type::Text(_))
            if comparison.is_range_comparison() || is_ambiguous_date_comparison(&left, &right) =>
        {
            let ty = unify_types(left.ty, right.ty)?;
            if matches!(ty, Type::Text(TextKind::Numbers(_))) && (left.ty == Type::TEXT || right.ty == Type::TEXT) {
                let error = make_type_error("cannot order text that is mostly numbers against other text".into());
                return Err(error.with_help(
                    "to compare by value, write a number without quotes, or cast the other text to DOUBLE; to compare \
                     as text, cast the column of numbers to TEXT",
                ));
            }
            (build_comparison_key(cast_unchecked(left, ty))?, build_comparison_key(cast_unchecked(right, ty))?)
        }
        (Type::Text(_), Type::Text(_)) => (left, right),
        (Type::Text(_), other_type) => match coerce_text_for_comparison(left, other_type)? {
            left if left.ty.is_text() => (left, right),
            left => return build_comparison(comparison, left, right),
        },
        (other_type, Type::Text(_)) => match coerce_text_for_comparison(right, other_type)? {
            right if right.ty.is_text() => (left, right),
            right => return build_comparison(comparison, left, right),
        },
        // 1 day equals 24 hours although they are stored differently, so compare total microseconds.
        (Type::Interval, Type::Interval) if !comparison.is_range_comparison() => {
            (build_call("epoch_us", vec![left])?, build_call("epoch_us", vec![right])?)
        }
        _ if comparison.is_range_comparison()
            && let Some(floor) = literal::floor_to_type(&right, left.ty) =>
        {
            let is_less_than = matches!(comparison, Comparison::Lt | Comparison::LtEq);
            return build_comparison(if is_less_than { Comparison::LtEq } else { Comparison::Gt }, left, floor);
        }
        _ => coerce_operands(left, right)?,
    };
    Ok(build_folded_call(Op::Compare(comparison), [left, right], Type::Boolean))
}

/// Returns whether one side is text that holds dates in an ambiguous format, and the other is a date literal such as
/// `'2026-04-03'`. A text comparison of the two would never be true.
fn is_ambiguous_date_comparison(left: &Expr, right: &Expr) -> bool {
    [(left, right), (right, left)].into_iter().any(|(column, literal)| {
        column.ty == Type::Text(TextKind::UnparsedDates) && literal::parse_text_as(literal, Type::Date).is_some()
    })
}

/// Coerces `text` for comparison with `other_type`. The result is still text if each row must be parsed separately.
fn coerce_text_for_comparison(text: Expr, other_type: Type) -> Result<Expr> {
    match text.ty {
        // An unparsed value might be equal, so it must be an error.
        Type::Text(TextKind::UnparsedDates) if other_type.has_date() => {
            Ok(cast_unchecked(text, if other_type == Type::Date { Type::Timestamp } else { other_type }))
        }
        Type::Text(TextKind::Quantities(None)) if other_type.is_number() => build_call("as_number", vec![text]),
        _ if other_type.is_number() || other_type.has_date() => {
            Ok(literal::parse_text_as(&text, other_type).unwrap_or(text))
        }
        _ => Ok(cast_unchecked(text, other_type)),
    }
}

/// Coerces two non-text operands to comparable types. Converts a literal rather than a column when that is lossless.
fn coerce_operands(left: Expr, right: Expr) -> Result<(Expr, Expr)> {
    let target_type = find_common_type([&left, &right])?;
    if let Some(right) = literal::convert_losslessly(&right, left.ty) {
        return Ok((left, right));
    }
    if let Some(left) = literal::convert_losslessly(&left, right.ty) {
        return Ok((left, right));
    }
    Ok(match (left.ty, right.ty) {
        (Type::BigInt, Type::Double) | (Type::Double, Type::BigInt) => (left, right),
        (a, b) if a.has_same_representation(b) => (left, right),
        // No decimal type has both the integer digits of one operand and the scale of the other.
        _ if loses_digits(&left, target_type) || loses_digits(&right, target_type) => (left, right),
        _ => (cast_if_storage_differs(left, target_type), cast_if_storage_differs(right, target_type)),
    })
}

fn loses_digits(number: &Expr, ty: Type) -> bool {
    let count_integer_digits = |decimal: Decimal| decimal.precision - decimal.scale;
    literal::find_minimal_decimal(number)
        .zip(ty.as_decimal())
        .is_some_and(|(source, target)| count_integer_digits(source) > count_integer_digits(target))
}

/// Builds `value IN (list)` as one set lookup among the constants, ORed with an equality for each remaining item.
pub fn build_in_list(value: Expr, list: Vec<Expr>) -> Result<Expr> {
    let (mut constants, mut integers, mut remaining_items) = (Vec::new(), Vec::new(), Vec::new());
    for item in list {
        let parsed = if value.ty.is_text() { None } else { literal::parse_text_as(&item, value.ty) };
        let item = parsed.unwrap_or(item);
        match (item.as_literal(), literal::convert_losslessly(&item, value.ty)) {
            (Some(Value::Null), _) => constants.push(Value::Null),
            (Some(_), _) if value.ty == Type::Null => constants.push(Value::Null),
            (_, Some(stored)) if value.ty != Type::Interval && !is_ambiguous_date_comparison(&value, &item) => {
                constants.extend(stored.as_literal().cloned())
            }
            (Some(_), _) if value.ty.is_text() && item.ty == Type::BigInt => integers.push(item),
            _ => remaining_items.push(item),
        }
    }
    let mut disjuncts = Vec::new();
    if !constants.is_empty() {
        constants.sort_unstable();
        constants.dedup();
        disjuncts.push(build_folded_call(Op::In(constants.into()), [value.clone()], Type::Boolean));
    }
    if integers.len() > MAX_INDIVIDUAL_COMPARISONS {
        disjuncts.push(build_text_in_integers(value.clone(), std::mem::take(&mut integers))?);
    }
    for item in integers.into_iter().chain(remaining_items) {
        disjuncts.push(build_comparison(Comparison::Eq, value.clone(), item)?);
    }
    Ok(Expr::from_disjuncts(disjuncts))
}

/// Builds `text IN (integers)` so that `text` is parsed once rather than once per integer.
fn build_text_in_integers(text: Expr, integers: Vec<Expr>) -> Result<Expr> {
    let text = coerce_text_for_comparison(text, Type::BigInt)?;
    let number = build_call("as_integer", vec![text.clone()])?;
    let non_integer_result = Expr::call(Op::In([].into()), [text], Type::Boolean);
    Ok(Expr::call(Op::Coalesce, [build_in_list(number, integers)?, non_integer_result], Type::Boolean))
}

fn is_ordered_by_value(expr: &Expr) -> bool {
    expr.ty.is_text() && expr.ty != Type::TEXT
}

/// Returns the expression by which ORDER BY sorts `key`. Text that is mostly numbers, dates or times sorts by value.
pub fn build_sort_key(key: SortKey) -> Result<SortKey> {
    if !is_ordered_by_value(&key.expr) {
        return Ok(key);
    }
    let arguments = [key.expr].into_iter().chain(key.descending.then(|| Expr::boolean(true))).collect();
    Ok(SortKey { expr: build_call("sort_key", arguments)?, ..key })
}

/// Returns the expression that `<`, `min` and `max` compare for `expr`. Unlike a sort key, it fails for a value that
/// does not conform to its [`TextKind`], because the result would not show where that value was ordered.
pub(super) fn build_comparison_key(expr: Expr) -> Result<Expr> {
    if is_ordered_by_value(&expr) { build_call("comparison_key", vec![expr]) } else { Ok(expr) }
}
