//! Parsing of numbers in canonical format: a sign, digits, a decimal point and an exponent.

use super::cursor::Cursor;
use crate::table::Decimal;

/// The number `digits` × 10^-`scale`, with precision and scale of at most 38.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ParsedDecimal {
    pub digits: i128,
    pub scale: u8,
}

impl ParsedDecimal {
    /// Returns the unscaled value at `scale`, or `None` if that would drop a nonzero digit or overflow.
    pub fn rescale(self, scale: u8) -> Option<i128> {
        if scale == self.scale {
            return Some(self.digits);
        }
        let factor = 10i128.checked_pow(scale.abs_diff(self.scale).into())?;
        if scale > self.scale {
            self.digits.checked_mul(factor)
        } else {
            (self.digits % factor == 0).then(|| self.digits / factor)
        }
    }
}

/// Parses an integer with an optional sign. Accepts `007` and rejects `1.0`.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let mut cursor = Cursor(text.trim_ascii());
    let is_negative = cursor.consume_one_of(b"+-") == Some(b'-');
    let digits = cursor.consume_digits();
    if digits.is_empty() || !cursor.is_at_end() {
        return None;
    }
    let magnitude = digits
        .iter()
        .try_fold(0u64, |magnitude, digit| magnitude.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    if is_negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// Parses a number such as `-1.50`, `.5` or `1e-3`, preserving the scale of `text`.
pub fn parse_decimal(text: &[u8]) -> Option<ParsedDecimal> {
    const MAX_DIGITS: usize = Decimal::MAX_PRECISION as usize;
    let mut cursor = Cursor(text.trim_ascii());
    let is_negative = cursor.consume_one_of(b"+-") == Some(b'-');
    let integer_part = cursor.consume_digits();
    let mut fraction = if cursor.consume(".") { cursor.consume_digits() } else { &[] };
    if integer_part.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = 0;
    if cursor.consume("e") {
        let sign = if cursor.consume_one_of(b"+-") == Some(b'-') { -1 } else { 1 };
        exponent = sign * i64::from(cursor.consume_number(1, 9)?);
    }
    if !cursor.is_at_end() {
        return None;
    }
    let integer_part = &integer_part[integer_part.iter().take_while(|&&digit| digit == b'0').count()..];
    while let [trimmed @ .., b'0'] = fraction
        && integer_part.len() + fraction.len() > MAX_DIGITS
    {
        fraction = trimmed;
    }
    let append_digit = |magnitude: u128, digit: &u8| {
        (magnitude < 10u128.pow(MAX_DIGITS as u32 - 1)).then(|| magnitude * 10 + u128::from(digit - b'0'))
    };
    let mut digits = integer_part.iter().chain(fraction);
    let mut magnitude = match integer_part.len() + fraction.len() {
        ..20 => digits.fold(0u64, |magnitude, digit| magnitude * 10 + u64::from(digit - b'0')).into(),
        _ => digits.try_fold(0, append_digit)?,
    };
    let scale = fraction.len() as i64 - exponent;
    if magnitude != 0 {
        magnitude = (scale..0).try_fold(magnitude, |magnitude, _| append_digit(magnitude, &b'0'))?;
    }
    let digits = if is_negative { -(magnitude as i128) } else { magnitude as i128 };
    (scale <= MAX_DIGITS as i64).then_some(ParsedDecimal { digits, scale: scale.max(0) as u8 })
}

/// Parses `text` to the nearest double. Accepts `NaN`, `inf` and `Infinity`, but rejects a number that overflows.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text.trim_ascii()).ok()?;
    (!value.is_infinite() || !text.iter().any(u8::is_ascii_digit)).then_some(value)
}
