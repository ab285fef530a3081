//! Comparisons between types that have no lossless common type: BIGINT with DOUBLE, text with a number or a date, and
//! decimals that together need more than 38 digits. Operands are compared by value, without rounding.

use std::cmp::Ordering;

use super::compare::{compare_columns, is_satisfied};
use super::decimal::{self, EXACT_DOUBLE_LIMIT, Number};
use super::operands::{Kernel, Operands, ScalarOrArray};
use super::{calendar, fallibility, suggest_conversion_fix};
use crate::plan::{Comparison, Expr, Op};
use crate::runtime::cpu::map_flagged;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, TextKind, Type, Values};

/// Derives join keys with a common physical representation from the two sides of an equality.
///
/// The keys are equal whenever the sides are equal or match ambiguously, as `'007'` and 7 do. If a side had to be cast,
/// the keys can also produce false positives, so the join must still evaluate the equality itself.
pub fn derive_equality_keys(left: &Expr, right: &Expr) -> (Expr, Expr) {
    let needs_cast = |key_type: Type, other_type: Type| match key_type.as_decimal().zip(other_type.as_decimal()) {
        Some((key_decimal, other_decimal)) => key_decimal.scale < other_decimal.scale,
        None => !key_type.has_same_representation(other_type) && (key_type.is_text() || other_type == Type::Double),
    };
    let derive_key = |side: &Expr, other_side: &Expr| match needs_cast(side.ty, other_side.ty) {
        true => Expr::call(Op::TryCast, [side.clone()], other_side.ty),
        false => side.clone(),
    };
    (derive_key(left, right), derive_key(right, left))
}

pub fn compile_kernel(comparison: Comparison, arguments: &[Expr]) -> Kernel {
    let is_swapped = arguments[1].ty.is_text() || !arguments[0].ty.is_text() && arguments[0].ty == Type::Double;
    let mixed = MixedComparison {
        subject_index: is_swapped.into(),
        other_index: (!is_swapped).into(),
        comparison: if is_swapped { comparison.swap_operands() } else { comparison },
        has_constant: arguments.iter().any(|argument| argument.collect_columns().is_empty()),
    };
    match (arguments[mixed.subject_index].ty, arguments[mixed.other_index].ty) {
        (Type::Text(kind), other_type) if other_type.is_number() => {
            Box::new(move |operands| mixed.compare_text_to_number(kind, operands))
        }
        (Type::Text(kind), other_type) if other_type.has_date() => {
            Box::new(move |operands| mixed.compare_text_to_date(kind, operands))
        }
        (Type::BigInt, Type::Double) => Box::new(move |operands| mixed.compare_int_to_double(operands)),
        (subject_type, other_type) if subject_type.as_decimal().and(other_type.as_decimal()).is_some() => {
            Box::new(move |operands| {
                let compare_row = |row| get_number(operands, 0, row).compare(get_number(operands, 1, row));
                operands.test_rows(|row| Ok(is_satisfied(comparison, compare_row(row))))
            })
        }
        (subject_type, other_type) => Box::new(move |_| {
            Err(Error::new(ErrorKind::Type, format!("cannot compare {subject_type} with {other_type}")))
        }),
    }
}

#[derive(Clone, Copy)]
struct MixedComparison {
    /// The index of the text operand or, if there is none, of the integer operand.
    subject_index: usize,
    other_index: usize,
    /// The comparison, with the subject as its left operand.
    comparison: Comparison,
    has_constant: bool,
}

impl MixedComparison {
    fn compare_int_to_double(self, operands: &Operands) -> Result<Column> {
        let to_double = |integer: i64| (integer as f64, integer.unsigned_abs() > EXACT_DOUBLE_LIMIT);
        if let (doubles, false) = map_flagged(operands.get_column(self.subject_index).as_ints(), to_double) {
            let doubles = Column::new(doubles, None).into();
            return Ok(operands.propagate_nulls(compare_columns(
                self.comparison,
                &doubles,
                &operands.values[self.other_index],
            )));
        }
        let (integers, doubles) = (operands.get_ints(self.subject_index), operands.get_floats(self.other_index));
        operands.test_rows(|row| {
            Ok(is_satisfied(self.comparison, decimal::compare_int_to_double(integers.get(row), doubles.get(row))))
        })
    }

    fn compare_text_to_number(self, kind: TextKind, operands: &Operands) -> Result<Column> {
        let (text, ty) = (operands.get_strings(self.subject_index), operands.types[self.other_index]);
        operands.test_rows(|row| {
            let ordering = Number::parse_as(text.get_bytes(row), kind)
                .map(|parsed| parsed.compare(get_number(operands, self.other_index, row)));
            if ordering == Some(Ordering::Equal) && !self.has_constant && has_leading_zero(text.get_bytes(row)) {
                return Err(ambiguous_match_error(
                    text.get_str(row),
                    &operands.format_value(self.other_index, row),
                    ty,
                ));
            }
            self.apply_comparison(ordering, kind, operands, row)
        })
    }

    fn compare_text_to_date(self, kind: TextKind, operands: &Operands) -> Result<Column> {
        let (text, dates, ty) = (
            operands.get_strings(self.subject_index),
            operands.get_ints(self.other_index),
            operands.types[self.other_index],
        );
        operands.test_rows(|row| {
            let ordering = match (calendar::parse_date_time(text.get_bytes(row), kind), ty) {
                (None, _) => None,
                (Some((_, Type::Timestamp)), Type::TimestampTz { .. })
                | (Some((_, Type::TimestampTz { .. })), Type::Timestamp) => {
                    let (text_value, other_value) =
                        (quote_value(text.get_str(row)), operands.format_value(self.other_index, row));
                    let message =
                        format!("cannot compare {text_value} with {other_value}: only one of them has a time zone");
                    return Err(fallibility::zone_mismatch_error(ErrorKind::Value, message));
                }
                (Some((local_micros, _)), Type::Date) => {
                    Some(local_micros.cmp(&calendar::to_local(dates.get(row), ty)))
                }
                (Some((local_micros, parsed_type)), _) => {
                    Some(calendar::convert_local(local_micros, parsed_type, ty).cmp(&dates.get(row)))
                }
            };
            self.apply_comparison(ordering, kind, operands, row)
        })
    }

    /// Applies the comparison to `ordering`, which is `None` for unparsable text. Such text is unequal to every value,
    /// and ordering it is an error.
    #[inline]
    fn apply_comparison(
        self,
        ordering: Option<Ordering>,
        kind: TextKind,
        operands: &Operands,
        row: usize,
    ) -> Result<bool> {
        match ordering {
            Some(ordering) => Ok(is_satisfied(self.comparison, ordering)),
            None if self.comparison.is_range_comparison() => Err(self.unordered_error(kind, operands, row)),
            None => Ok(self.comparison == Comparison::NotEq),
        }
    }

    fn unordered_error(self, kind: TextKind, operands: &Operands, row: usize) -> Error {
        let (text, other_value) =
            (operands.format_value(self.subject_index, row), operands.format_value(self.other_index, row));
        let (noun, target_type) = match operands.types[self.other_index] {
            ty if ty.has_date() => ("date", ty),
            _ => ("number", Type::Double),
        };
        Error::new(
            ErrorKind::Value,
            format!("cannot order {} against {other_value}: it is not a {noun}", quote_value(&text)),
        )
        .with_help(suggest_conversion_fix(&text, kind, target_type))
    }
}

#[inline]
fn get_number(operands: &Operands, operand_index: usize, row: usize) -> Number {
    let scale = decimal::get_scale(operands.types[operand_index]);
    match &operands.get_column(operand_index).values {
        Values::Int(values) => Number::Exact { unscaled: ScalarOrArray::new(values).get(row).into(), scale },
        Values::Int128(values) => Number::Exact { unscaled: ScalarOrArray::new(values).get(row), scale },
        _ => Number::Double(operands.get_floats(operand_index).get(row)),
    }
}

/// Returns whether `number` has a redundant leading zero, as `007` does.
fn has_leading_zero(number: &[u8]) -> bool {
    matches!(number.trim_ascii_start(), [b'0', b'0'..=b'9', ..] | [b'+' | b'-', b'0', b'0'..=b'9', ..])
}

fn ambiguous_match_error(text: &str, number: &str, ty: Type) -> Error {
    let message = format!("ambiguous comparison of the text {} with the number {number}", quote_value(text));
    Error::new(ErrorKind::Value, message).with_help(format!(
        "to match them, cast the text to a number with TRY_CAST(x AS {ty}); \
         to treat them as different, cast the number to text with CAST(y AS TEXT)"
    ))
}
