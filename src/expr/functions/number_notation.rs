//! Fixed-point and scientific notation for finite numbers, as `printf` and `format` write them.

use std::fmt::Write;

use crate::expr::decimal::{self, Number};
use crate::table::{Decimal, Type, Value, format};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrailingZeros {
    Keep,
    Trim,
}

/// Formats `number` with exactly `decimals` fractional digits. An exact number is rounded in decimal arithmetic.
pub fn format_fixed_point(number: Number, decimals: u8) -> String {
    let Number::Exact { unscaled, scale } = number else {
        return format!("{:.*}", decimals.into(), number.to_double());
    };
    let rounded_scale = scale.min(decimals);
    let unscaled = decimal::divide_rounding(unscaled, decimal::power_of_ten(scale - rounded_scale));
    let mut text = format::format_value(
        &Value::Int128(unscaled),
        Type::Decimal(Decimal::new(Decimal::MAX_PRECISION, rounded_scale)),
    );
    let point = if rounded_scale == 0 && decimals > 0 { "." } else { "" };
    let _ = write!(text, "{point}{:0<1$}", "", usize::from(decimals - rounded_scale));
    text
}

/// A number rounded to significant digits: `sign`, then `digits` with a point after the first, times 10^`exponent`.
struct Significand {
    sign: &'static str,
    digits: String,
    exponent: i32,
}

impl Significand {
    fn new(number: Number, digit_count: u8) -> Self {
        let sign = if number.to_double().is_sign_negative() { "-" } else { "" };
        let (digits, exponent) = match number {
            Number::Exact { unscaled, scale } => {
                let dropped_count = decimal::count_digits(unscaled).saturating_sub(digit_count);
                let digits = decimal::divide_rounding(unscaled.abs(), decimal::power_of_ten(dropped_count)).to_string();
                let exponent = digits.len() as i32 - 1 + i32::from(dropped_count) - i32::from(scale);
                (digits, if unscaled == 0 { 0 } else { exponent })
            }
            Number::Double(double) => {
                let text = format!("{:.*e}", usize::from(digit_count - 1), double.abs());
                let (mantissa, exponent) = text.split_once('e').expect("a finite double has an exponent");
                (mantissa.replace('.', ""), exponent.parse().expect("the exponent is an integer"))
            }
        };
        // Rounding up can add a zero, and a short exact number needs padding.
        Self { sign, digits: format!("{digits:0<0$.0$}", usize::from(digit_count)), exponent }
    }

    /// Joins the sign, `integer`, `fraction` and `suffix`. There is no point if `fraction` is empty.
    fn join(&self, integer: &str, fraction: &str, suffix: &str) -> String {
        [self.sign, integer, if fraction.is_empty() { "" } else { "." }, fraction, suffix].concat()
    }

    fn to_scientific(&self) -> String {
        self.join(&self.digits[..1], &self.digits[1..], &format!("e{:+03}", self.exponent))
    }
}

/// Formats `number` as `1.23e+04`, with `decimals` fractional digits.
pub fn format_scientific(number: Number, decimals: u8) -> String {
    Significand::new(number, decimals + 1).to_scientific()
}

/// Formats `number` with `digit_count` significant digits, in scientific notation only if its exponent is below -4 or
/// the digits do not reach the decimal point.
pub fn format_significant(number: Number, digit_count: u8, trailing_zeros: TrailingZeros) -> String {
    let digit_count = digit_count.max(1);
    let mut significand = Significand::new(number, digit_count);
    if trailing_zeros == TrailingZeros::Trim {
        significand.digits.truncate(significand.digits.trim_end_matches('0').len().max(1));
    }
    let Significand { digits, exponent, .. } = &significand;
    match *exponent {
        -4..0 => significand.join("0", &("0".repeat((-1 - exponent) as usize) + digits), ""),
        0.. if *exponent < digit_count.into() => {
            let integer_len = *exponent as usize + 1;
            let padded = format!("{digits:0<integer_len$}");
            match padded.split_at(integer_len) {
                (integer, "") if trailing_zeros == TrailingZeros::Keep => significand.join(integer, "0", ""),
                (integer, fraction) => significand.join(integer, fraction, ""),
            }
        }
        _ => significand.to_scientific(),
    }
}
