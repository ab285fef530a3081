//! The statistics of the values that parse as numbers.

use super::type_statistics::{CellPosition, Uniformity};
use crate::table::parse::{self, Currency, LocaleNumber, Notation};

/// A double represents every integer up to this magnitude exactly.
pub const MAX_EXACT_DOUBLE_INTEGER: u64 = 1 << 53;

/// Returns whether the number `magnitude` × 10^-`scale` would lose digits as a double: it is an integer above 2^53, or
/// has more significant digits than the shortest representation of any double, which is 17.
#[inline]
pub fn is_inexact_as_double(mut magnitude: u128, scale: u8) -> bool {
    const SIGNIFICAND_LIMIT: u128 = 10u128.pow(17);
    if scale == 0 {
        return magnitude > MAX_EXACT_DOUBLE_INTEGER.into();
    }
    while magnitude >= SIGNIFICAND_LIMIT && magnitude.is_multiple_of(10) {
        magnitude /= 10;
    }
    magnitude >= SIGNIFICAND_LIMIT
}

/// Statistics of the values that parse as numbers with one particular decimal separator.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct NumberStatistics {
    pub count: usize,
    pub first_mismatch: CellPosition,
    pub integer_digits: u8,
    pub min_scale: u8,
    pub max_scale: u8,
    /// The largest scale of a number whose last fractional digit is 0.
    pub max_zero_padded_scale: u8,
    pub exceeds_bigint: bool,
    /// Whether some value has an exponent, or is `NaN` or `inf`.
    pub has_float: bool,
    /// Whether some value has digits, unlike `NaN` and `inf`.
    pub has_digits: bool,
    /// Whether some value looks like an identifier: `12E3`, `+49151` or `10.200.100.200`.
    pub has_code_like: bool,
    /// Whether some value has a fraction, digit grouping or a minus sign, which an identifier would not have.
    pub has_quantity: bool,
    pub has_negative_zero: bool,
    pub has_plus_sign: bool,
    /// Whether some value could not be a list of integers, as `3,10` could: `1.200,5`, `3,5 €` or `0,5`.
    pub has_separator_proof: bool,
    pub currency: Uniformity<Currency>,
    /// The first number whose value depends on the decimal separator.
    pub first_separator_dependent: CellPosition,
    /// The first number without an exponent that would lose precision as a double.
    pub first_inexact_as_double: CellPosition,
    /// The first number that has a currency, digit grouping, a plus sign or an unusual format.
    pub first_formatted: CellPosition,
}

impl Default for NumberStatistics {
    fn default() -> Self {
        Self {
            count: 0,
            first_mismatch: CellPosition::default(),
            integer_digits: 0,
            min_scale: u8::MAX,
            max_scale: 0,
            max_zero_padded_scale: 0,
            exceeds_bigint: false,
            has_float: false,
            has_digits: false,
            has_code_like: false,
            has_quantity: false,
            has_negative_zero: false,
            has_plus_sign: false,
            has_separator_proof: false,
            currency: Uniformity::None,
            first_separator_dependent: CellPosition::default(),
            first_inexact_as_double: CellPosition::default(),
            first_formatted: CellPosition::default(),
        }
    }
}

impl NumberStatistics {
    pub fn from_number(number: &LocaleNumber, position: CellPosition) -> Self {
        let is_integer = number.notation == Notation::Positional && number.fraction_digits == 0;
        let parse_integer =
            || parse::parse_integer(number.canonical().strip_suffix(b".").unwrap_or(number.canonical()));
        let is_long_integer = is_integer && number.integer_digits > 15;
        let is_inexact = number.notation == Notation::Positional
            && number.integer_digits + number.fraction_digits > 15
            && number.to_decimal().is_none_or(|exact| is_inexact_as_double(exact.digits.unsigned_abs(), exact.scale));
        let is_signed_code = number.has_plus_sign && is_integer && number.currency.is_none();
        let is_code = number.notation == Notation::BareExponent || is_signed_code || number.is_ip_address;
        Self {
            count: 1,
            first_mismatch: CellPosition::default(),
            integer_digits: number.integer_digits,
            min_scale: if number.has_dash_for_zero { u8::MAX } else { number.fraction_digits },
            max_scale: number.fraction_digits,
            max_zero_padded_scale: if number.canonical().ends_with(b"0") { number.fraction_digits } else { 0 },
            exceeds_bigint: is_long_integer && parse_integer().is_none(),
            has_float: number.notation != Notation::Positional,
            has_digits: number.notation != Notation::NonFinite,
            has_code_like: is_code,
            has_quantity: number.is_negative
                || number.fraction_digits > 0
                || number.notation == Notation::Exponent
                || number.has_digit_grouping && !is_code,
            has_negative_zero: number.is_negative && number.canonical().iter().all(|byte| b"-0.".contains(byte)),
            has_plus_sign: number.has_plus_sign,
            has_separator_proof: number.has_digit_grouping
                || number.currency.is_some()
                || number.has_dash_for_zero
                || number.notation == Notation::Exponent
                || number.integer_digits == 0 && number.fraction_digits > 0,
            currency: number.currency.map_or(Uniformity::None, Uniformity::Uniform),
            first_separator_dependent: position.keep_if(number.depends_on_separator),
            first_inexact_as_double: position.keep_if(is_inexact),
            first_formatted: position.keep_if(
                number.has_unusual_format
                    || number.has_digit_grouping
                    || number.has_plus_sign
                    || number.currency.is_some(),
            ),
        }
    }

    /// Returns whether these numbers, each with three decimals or none, would be more natural as thousands.
    pub fn looks_like_thousands(&self) -> bool {
        self.min_scale == 0 && self.integer_digits <= 3 || self.currency != Uniformity::None
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.first_mismatch = self.first_mismatch.min(other.first_mismatch);
        self.integer_digits = self.integer_digits.max(other.integer_digits);
        self.min_scale = self.min_scale.min(other.min_scale);
        self.max_scale = self.max_scale.max(other.max_scale);
        self.max_zero_padded_scale = self.max_zero_padded_scale.max(other.max_zero_padded_scale);
        self.exceeds_bigint |= other.exceeds_bigint;
        self.has_float |= other.has_float;
        self.has_digits |= other.has_digits;
        self.has_code_like |= other.has_code_like;
        self.has_quantity |= other.has_quantity;
        self.has_negative_zero |= other.has_negative_zero;
        self.has_plus_sign |= other.has_plus_sign;
        self.has_separator_proof |= other.has_separator_proof;
        self.currency = self.currency.merge(other.currency);
        self.first_separator_dependent = self.first_separator_dependent.min(other.first_separator_dependent);
        self.first_inexact_as_double = self.first_inexact_as_double.min(other.first_inexact_as_double);
        self.first_formatted = self.first_formatted.min(other.first_formatted);
    }
}
