//! Ordering and arithmetic for text columns whose values are mostly numbers, dates or times. See [`TextKind`].

use std::io::Write;

use super::Function;
use super::pattern_cache::{as_constant_text, value_error};
use super::signature::ParameterType::{Any, Text};
use super::signature::{ReturnType, TEXT, define_scalar};
use crate::expr::decimal::{self, EXACT_DOUBLE_LIMIT, Number};
use crate::expr::operands::Operands;
use crate::expr::{calendar, suggest_conversion_fix};
use crate::plan::Expr;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, Result};
use crate::table::parse::{self, DecimalSeparator, LocaleNumber, ParsedDecimal};
use crate::table::{Column, Decimal, Interval, TextKind, Type, Value, to_float_sort_key};

/// The result type of `as_number`: 26 integer and 12 fractional digits, displayed without trailing zeros.
const AS_NUMBER_TYPE: Decimal = Decimal { precision: 38, scale: 12, display_scale: 0 };

/// The return type of a function that cleans its first argument, such as `trim`: text of the same [`TextKind`].
pub const CLEANED_TEXT: ReturnType = ReturnType::Inferred(infer_cleaned_type);

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "sort_key(text[, descending])",
        "What ORDER BY compares in a column of mostly numbers, dates or times. Its other values sort last.",
    )
    .with_example("sort_key('a') < sort_key('b')", "true")
    .with_scalar(
        define_scalar(&[Text, Any], TEXT, eval_sort_key)
            .with_optional_count(1)
            .mark_fallible_if(|arguments| !get_text_kind(arguments[0].ty).is_orderable()),
    ),
    Function::new(
        "comparison_key(text)",
        "What `<`, `min` and `max` compare in such a column: as `sort_key`, but any other value is an error.",
    )
    .with_example("comparison_key('a') < comparison_key('b')", "true")
    .with_scalar(
        define_scalar(&[Text], TEXT, |operands| build_comparison_keys(operands, 0))
            .mark_fallible_if(is_compared_by_value),
    ),
    Function::new(
        "as_number(text)",
        "The value that arithmetic uses for such a column: its exact number, or an error if it has none.",
    )
    .with_example("as_number('007') + 0.5", "7.5")
    .with_scalar(
        define_scalar(&[Text], ReturnType::Fixed(Type::Decimal(AS_NUMBER_TYPE)), eval_as_number).mark_fallible(),
    ),
    Function::new("as_integer(text)", "The BIGINT that the text equals, or NULL. Unlike a cast, it never rounds.")
        .with_example("as_integer('7.0')", "7")
        .with_scalar(define_scalar(&[Text], ReturnType::Fixed(Type::BigInt), eval_as_integer)),
    Function::new(
        "strip_unit(text)",
        "The number without its unit, currency or flag, with a decimal point and no thousands separators; or NULL.",
    )
    .with_example("CAST(strip_unit('1,250.5 kg') AS DOUBLE)", "1250.5")
    .with_scalar(
        define_scalar(
            &[Text],
            ReturnType::Fixed(Type::Text(TextKind::Numbers(DecimalSeparator::Point))),
            eval_strip_unit,
        )
        .mark_fallible_if(|arguments| get_text_kind(arguments[0].ty) == TextKind::Quantities(None)),
    ),
];

fn get_text_kind(ty: Type) -> TextKind {
    if let Type::Text(kind) = ty { kind } else { TextKind::Plain }
}

/// Returns whether the first of `arguments` is text that is parsed to be compared, which can fail.
pub fn is_compared_by_value(arguments: &[Expr]) -> bool {
    get_text_kind(arguments[0].ty) != TextKind::Plain
}

/// Keeps the kind of the first of `arguments`. If there are three, the second is a pattern and the third its
/// replacement, which may change the decimal separator.
fn infer_cleaned_type(arguments: &[Expr]) -> Result<Type> {
    let kind = get_text_kind(arguments[0].ty);
    let ([_, pattern, replacement, ..], true) = (arguments, kind.is_number_like()) else { return Ok(Type::Text(kind)) };
    let contains = |expr: &Expr, separator: char| as_constant_text(expr).is_none_or(|text| text.contains(separator));
    Ok(Type::Text(match (contains(replacement, '.'), contains(replacement, ',')) {
        (false, false) => kind,
        (true, false) if contains(pattern, ',') => match kind {
            TextKind::Numbers(_) => TextKind::Numbers(DecimalSeparator::Point),
            _ => TextKind::Quantities(Some(DecimalSeparator::Point)),
        },
        (true, false) if kind.get_decimal_separator() == Some(DecimalSeparator::Point) => kind,
        _ => TextKind::Quantities(None),
    }))
}

/// Parses number-like `text`. Unlike a cast, it does not assume a decimal point if the separator is unknown.
fn parse_number(text: &[u8], kind: TextKind) -> Option<Number> {
    let is_ambiguous = kind == TextKind::Quantities(None) && text.contains(&b'.');
    Number::parse_as(text, kind).filter(|_| !is_ambiguous)
}

fn non_conforming_value_error(action: &str, text: &str, kind: TextKind) -> Error {
    let (problem, target_type) = match kind {
        TextKind::Quantities(None) => ("the decimal separator of its column is unknown", Type::Double),
        TextKind::UnparsedDates => ("the date format of its column is ambiguous or unknown", Type::Timestamp),
        TextKind::Quantities(_) => ("its column is text, with units, flags or several currencies", Type::Double),
        TextKind::Dates(_) => ("it is not a date", Type::Timestamp),
        TextKind::Times => ("it is not a time", Type::Interval),
        TextKind::Plain | TextKind::Numbers(_) => ("it is not an exact number", Type::Double),
    };
    value_error(format!("cannot {action} {}: {problem}", quote_value(text))).with_help(suggest_conversion_fix(
        text,
        kind,
        target_type,
    ))
}

/// Where a sort key puts the values that do not conform to their [`TextKind`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum NonConforming {
    Before,
    After,
    Error,
}

fn eval_sort_key(operands: &Operands) -> Result<Column> {
    let is_descending = operands.operand_count() > 1 && operands.get_column(1).get_value(0) == Value::Bool(true);
    build_keys(operands, 0, if is_descending { NonConforming::Before } else { NonConforming::After })
}

/// Returns keys whose physical order is the logical order of the operand's type. A non-conforming value is an error.
pub fn build_comparison_keys(operands: &Operands, operand_index: usize) -> Result<Column> {
    build_keys(operands, operand_index, NonConforming::Error)
}

/// Returns an integer with the order of the value of `text`, or `None` if `text` does not conform to `kind`.
fn normalize_value(text: &[u8], kind: TextKind) -> Option<i64> {
    match kind {
        _ if kind.is_number_like() => parse_number(text, kind).map(|number| to_float_sort_key(number.to_double())),
        TextKind::Times => {
            parse::parse_time(text).or_else(|| parse::parse_duration(text)?.pack().map(Interval::get_total_micros))
        }
        _ => calendar::parse_date_time(text, kind)
            .map(|(local_micros, ty)| calendar::convert_local(local_micros, ty, Type::TimestampTz { offset: 0 })),
    }
}

fn build_keys(operands: &Operands, operand_index: usize, non_conforming: NonConforming) -> Result<Column> {
    let kind = get_text_kind(operands.types[operand_index]);
    if kind == TextKind::Plain {
        return Ok(operands.broadcast_column(operand_index));
    }
    let text = operands.get_strings(operand_index);
    operands.write_strings_with_nulls(operands.get_validity(operand_index), |row, out| {
        let bytes = text.get_bytes(row);
        let Some(normalized_key) = normalize_value(bytes, kind) else {
            let has_unknown_order = !kind.is_orderable() && text.get_str(row).contains(char::is_numeric);
            if non_conforming == NonConforming::Error || has_unknown_order {
                return Err(non_conforming_value_error("order", text.get_str(row), kind));
            }
            out.push(if non_conforming == NonConforming::Before { b'0' } else { b'2' });
            out.extend_from_slice(bytes);
            return Ok(());
        };
        // Seven bits per byte keep the key valid UTF-8, and short enough to be inlined in its view.
        out.push(b'1');
        out.extend(
            (0..10).rev().map(|group_index| ((normalized_key as u64 ^ 1 << 63) >> (7 * group_index)) as u8 & 0x7f),
        );
        if kind.is_number_like() && normalized_key.unsigned_abs() >= to_float_sort_key(EXACT_DOUBLE_LIMIT as f64) as u64
        {
            let integer = parse_number(bytes, kind).and_then(|number| number.to_unscaled(0)).unwrap_or_default();
            let _ = write!(out, "{:032x}", integer as u128 ^ 1 << 127);
        }
        Ok(())
    })
}

fn eval_as_integer(operands: &Operands) -> Result<Column> {
    let (text, kind) = (operands.get_strings(0), get_text_kind(operands.types[0]));
    operands.map_rows_or_null(|row| {
        Ok(Number::parse_as(text.get_bytes(row), kind).and_then(|number| {
            let unscaled = number.to_unscaled(0)?;
            i64::try_from(unscaled).ok().filter(|_| number.compare(Number::Exact { unscaled, scale: 0 }).is_eq())
        }))
    })
}

fn eval_as_number(operands: &Operands) -> Result<Column> {
    let (text, kind) = (operands.get_strings(0), get_text_kind(operands.types[0]));
    operands.map_rows(|row| {
        let unscaled = match parse_number(text.get_bytes(row), kind) {
            Some(Number::Exact { unscaled, scale }) => {
                ParsedDecimal { digits: unscaled, scale }.rescale(AS_NUMBER_TYPE.scale)
            }
            _ => None,
        };
        unscaled
            .filter(|&unscaled| decimal::fits_type(unscaled, operands.ty))
            .ok_or_else(|| non_conforming_value_error("compute with", text.get_str(row), kind))
    })
}

fn eval_strip_unit(operands: &Operands) -> Result<Column> {
    let (text, kind) = (operands.get_strings(0), get_text_kind(operands.types[0]));
    let parse_row = |row| {
        let text = text.get_str(row);
        if kind == TextKind::Quantities(None) && text.contains(['.', ',']) && text.contains(char::is_numeric) {
            return Err(non_conforming_value_error("convert", text, kind));
        }
        let parse = |text: &str| LocaleNumber::parse(text.as_bytes(), kind.get_decimal_separator().unwrap_or_default());
        Ok(parse(text).or_else(|| parse(parse::strip_unit(text)?)))
    };
    let validity = operands.map_rows_or_null(|row| Ok(parse_row(row)?.map(|_| 0i64)))?.nulls;
    operands.write_strings_with_nulls(validity, |row, out| {
        parse_row(row)?.inspect(|number| out.extend_from_slice(number.canonical()));
        Ok(())
    })
}
