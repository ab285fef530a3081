//! Widens a block's values from the type inferred for that block to the column's type, without parsing the text again.

use super::ParseFormat;
use super::convert::{DOUBLE_POWERS_OF_TEN, MAX_DOUBLE_SCALE};
use super::number_statistics::MAX_EXACT_DOUBLE_INTEGER;
use crate::runtime::cpu::run_vectorized;
use crate::table::parse::ParsedDecimal;
use crate::table::{Column, Encoded, PhysicalType, Statistics, Type, Value, Values};

/// Converts `statistics` from format `from` to format `to`. Returns `None` unless [`widen_values`] would be exact.
pub fn widen_statistics(statistics: &Statistics, from: ParseFormat, to: ParseFormat) -> Option<Statistics> {
    if from.decimal_separator.is_some_and(|_| from.decimal_separator != to.decimal_separator)
        || from.date_order.is_some_and(|_| from.date_order != to.date_order)
        || from
            .text_rewrites
            .has_unquoted_nulls
            .is_some_and(|is_null| Some(is_null) != to.text_rewrites.has_unquoted_nulls)
    {
        return None;
    }
    let (Some(decimal), Some((min, max))) = (from.ty.as_decimal(), &statistics.range) else {
        return (from.ty == Type::Null || from.ty.has_same_representation(to.ty)).then(|| statistics.clone());
    };
    let widen_value = |value: &Value| {
        let digits = match *value {
            Value::Int(digits) => digits.into(),
            Value::Int128(digits) => digits,
            _ => return None,
        };
        let Some(target) = to.ty.as_decimal() else {
            let is_exact =
                digits.unsigned_abs() <= MAX_EXACT_DOUBLE_INTEGER.into() && decimal.scale <= MAX_DOUBLE_SCALE;
            return (to.ty == Type::Double
                && is_exact
                && !from.has_negative_zero
                && from.ty.physical_type() == PhysicalType::Int)
                .then(|| Value::Float(digits as f64 / DOUBLE_POWERS_OF_TEN[usize::from(decimal.scale)]));
        };
        let digits = ParsedDecimal { digits, scale: decimal.scale }.rescale(target.scale)?;
        if target.scale < decimal.scale || digits.unsigned_abs() >= 10u128.pow(target.precision.into()) {
            return None;
        }
        match (from.ty.physical_type(), to.ty.physical_type()) {
            (PhysicalType::Int, PhysicalType::Int) => digits.try_into().ok().map(Value::Int),
            (_, PhysicalType::Int128) => Some(Value::Int128(digits)),
            _ => None,
        }
    };
    Some(Statistics { range: Some((widen_value(min)?, widen_value(max)?)), ..statistics.clone() })
}

pub fn widen_values(encoded: Encoded, from: Type, to: Type) -> Encoded {
    if from.has_same_representation(to) {
        return encoded;
    }
    let Some(decimal) = from.as_decimal() else { return Column::new_null(to.physical_type(), encoded.len()).into() };
    let column = encoded.decode();
    let factor = to.as_decimal().map_or(1, |target| 10i128.pow((target.scale - decimal.scale).into()));
    // The arithmetic wraps, because the arbitrary value in a NULL slot may overflow.
    let values: Values = match (&column.values, to.physical_type()) {
        (Values::Int128(digits), _) => {
            digits.iter().map(|digits| digits.wrapping_mul(factor)).collect::<Vec<_>>().into()
        }
        (_, PhysicalType::Int128) => {
            map_digits(column.as_ints(), |digits| i128::from(digits).wrapping_mul(factor)).into()
        }
        (_, PhysicalType::Int) => map_digits(column.as_ints(), |digits| digits.wrapping_mul(factor as i64)).into(),
        _ => {
            let divisor = DOUBLE_POWERS_OF_TEN[usize::from(decimal.scale)];
            map_digits(column.as_ints(), |digits| digits as f64 / divisor).into()
        }
    };
    Encoded::encode(Column::new(values, column.nulls))
}

fn map_digits<T: Copy + Default>(digits: &[i64], widen: impl Fn(i64) -> T) -> Vec<T> {
    let mut values = vec![T::default(); digits.len()];
    run_vectorized(
        #[inline(always)]
        || values.iter_mut().zip(digits).for_each(|(value, &digits)| *value = widen(digits)),
    );
    values
}
