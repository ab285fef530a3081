//! Scalar operations on exact numbers. An integer or decimal is an unscaled integer, in units of 10^-scale.

use std::cmp::Ordering;

use crate::table::parse::{self, DecimalSeparator, LocaleNumber, ParsedDecimal};
use crate::table::{Decimal, PhysicalType, TextKind, Type, Value, to_float_sort_key};

/// Every integer below this limit is exactly representable as a double.
pub const EXACT_DOUBLE_LIMIT: u64 = 1 << 53;

/// Returns 10^`exponent`. `exponent` must be at most 38.
#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    const POWERS: [i128; 39] = {
        let mut powers = [1; 39];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = 10 * powers[exponent - 1];
            exponent += 1;
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

/// Returns the number of decimal digits in `unscaled`, which is 1 for zero.
pub fn count_digits(unscaled: i128) -> u8 {
    unscaled.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1)
}

/// Returns the scale of `ty`, or 0 if it is not a DECIMAL.
pub fn get_scale(ty: Type) -> u8 {
    ty.as_decimal().map_or(0, |decimal| decimal.scale)
}

/// Adds `digit_count` fractional digits to `decimal`, or as many as fit. Two are added even at the maximum precision,
/// which is the type of any sum and is rarely filled.
pub fn add_scale(decimal: Decimal, digit_count: u8) -> Decimal {
    let added_count = digit_count.min((Decimal::MAX_PRECISION - decimal.precision).max(2));
    let add_digits = |count: u8| (count + added_count).min(Decimal::MAX_PRECISION);
    Decimal { precision: add_digits(decimal.precision), scale: add_digits(decimal.scale), ..decimal }
}

/// Returns whether `unscaled` is within the range of the exact type `ty`.
#[inline]
pub fn fits_type(unscaled: i128, ty: Type) -> bool {
    match ty {
        Type::Decimal(decimal) => unscaled.unsigned_abs() < power_of_ten(decimal.precision) as u128,
        _ => i64::try_from(unscaled).is_ok(),
    }
}

/// Divides by a positive `divisor`, rounding half away from zero.
#[inline]
pub fn divide_rounding(unscaled: i128, divisor: i128) -> i128 {
    let (quotient, remainder) = match (i64::try_from(unscaled), i64::try_from(divisor)) {
        (Ok(unscaled), Ok(divisor)) => ((unscaled / divisor).into(), (unscaled % divisor).into()),
        _ => (unscaled / divisor, unscaled % divisor),
    };
    let remainder: i128 = remainder;
    quotient + if remainder.abs() >= divisor - remainder.abs() { remainder.signum() } else { 0 }
}

/// Converts `unscaled` from scale `from` to scale `to`, rounding if necessary. Returns `None` on `i128` overflow.
#[inline]
pub fn rescale(unscaled: i128, from: u8, to: u8) -> Option<i128> {
    match from.cmp(&to) {
        Ordering::Equal => Some(unscaled),
        Ordering::Less => unscaled.checked_mul(power_of_ten(to - from)),
        Ordering::Greater => Some(divide_rounding(unscaled, power_of_ten(from - to))),
    }
}

/// Returns the double nearest to `unscaled` * 10^-`scale`.
#[inline]
pub fn to_double(unscaled: i128, scale: u8) -> f64 {
    // Dividing two exactly representable doubles rounds only once. Powers of ten are exact up to 10^22.
    match i64::try_from(unscaled) {
        Ok(unscaled) if scale == 0 || unscaled.unsigned_abs() < EXACT_DOUBLE_LIMIT && scale <= 18 => {
            unscaled as f64 / power_of_ten(scale) as i64 as f64
        }
        _ => to_double_via_text(unscaled, scale),
    }
}

fn to_double_via_text(unscaled: i128, scale: u8) -> f64 {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled).as_bytes();
    let mut text = [0; 44];
    text[..digits.len()].copy_from_slice(digits);
    text[digits.len()..][..4].copy_from_slice(&[b'e', b'-', b'0' + scale / 10, b'0' + scale % 10]);
    fast_float2::parse(&text[..digits.len() + 4]).expect("digits followed by an exponent parse as a double")
}

/// Compares `integer` with `double` exactly, without rounding either.
#[inline]
pub fn compare_int_to_double(integer: i64, double: f64) -> Ordering {
    // Rounding is monotonic, so only a tie needs an exact comparison, and in a tie `double` is an integer.
    to_float_sort_key(integer as f64)
        .cmp(&to_float_sort_key(double))
        .then_with(|| i128::from(integer).cmp(&(double as i128)))
}

/// A value of any numeric type.
#[derive(Debug, Clone, Copy)]
pub enum Number {
    Exact { unscaled: i128, scale: u8 },
    Double(f64),
}

impl From<ParsedDecimal> for Number {
    fn from(ParsedDecimal { digits: unscaled, scale }: ParsedDecimal) -> Self {
        Self::Exact { unscaled, scale }
    }
}

impl Number {
    /// Parses a number without locale formatting. The result is exact if it fits 38 digits.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        parse::parse_decimal(text).map(Self::from).or_else(|| parse::parse_double(text).map(Self::Double))
    }

    /// Parses a number by the rules of CAST. If `kind` has a decimal separator, its locale format is accepted.
    #[inline]
    pub fn parse_as(text: &[u8], kind: TextKind) -> Option<Self> {
        let Some(decimal_separator) = kind.get_decimal_separator() else { return Self::parse(text) };
        let parse_localized = || {
            // Only in a column of mostly numbers is there at most one currency.
            let number = LocaleNumber::parse(text, decimal_separator)
                .filter(|number| number.currency.is_none() || kind.is_orderable())?;
            number.to_decimal().map(Self::from).or_else(|| number.to_double().map(Self::Double))
        };
        (decimal_separator == DecimalSeparator::Point).then(|| Self::parse(text)).flatten().or_else(parse_localized)
    }

    /// Converts a `value` of type `ty`. Returns `None` if it is not a number.
    pub fn from_value(value: &Value, ty: Type) -> Option<Self> {
        match *value {
            Value::Int(unscaled) if ty.is_number() => {
                Some(Self::Exact { unscaled: unscaled.into(), scale: get_scale(ty) })
            }
            Value::Int128(unscaled) if ty.is_number() => Some(Self::Exact { unscaled, scale: get_scale(ty) }),
            Value::Float(double) => Some(Self::Double(double)),
            _ => None,
        }
    }

    #[inline]
    pub fn to_double(self) -> f64 {
        match self {
            Self::Exact { unscaled, scale } => to_double(unscaled, scale),
            Self::Double(double) => double,
        }
    }

    /// Returns the unscaled value at `target_scale`, rounding if necessary. Returns `None` if it is out of range.
    #[inline]
    pub fn to_unscaled(self, target_scale: u8) -> Option<i128> {
        match self {
            Self::Exact { unscaled, scale } => rescale(unscaled, scale, target_scale),
            Self::Double(double) => {
                let scaled = double * to_double(power_of_ten(target_scale), 0);
                if scaled.abs() < 1e15 {
                    return Some((scaled.round() as i64).into());
                }
                // Convert via the shortest decimal representation, which is the number that the user sees.
                match Self::parse(zmij::Buffer::new().format(double).as_bytes())? {
                    Self::Exact { unscaled, scale } => rescale(unscaled, scale, target_scale),
                    Self::Double(_) => (scaled.abs() < 1e38).then_some(scaled as i128),
                }
            }
        }
    }

    /// Compares two exact numbers exactly. If either is a double, both are compared as doubles.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Exact { unscaled: a, scale: a_scale }, Self::Exact { unscaled: b, scale: b_scale }) => {
                let scale = a_scale.max(b_scale);
                let widen = |unscaled: i128, from| unscaled.saturating_mul(power_of_ten(scale - from));
                widen(a, a_scale).cmp(&widen(b, b_scale))
            }
            _ => to_float_sort_key(self.to_double()).cmp(&to_float_sort_key(other.to_double())),
        }
    }
}

/// Wraps `unscaled` in the [`Value`] variant of the exact type `ty`, which it must fit.
pub fn to_value(unscaled: i128, ty: Type) -> Value {
    if ty.physical_type() == PhysicalType::Int128 { Value::Int128(unscaled) } else { Value::Int(unscaled as i64) }
}
