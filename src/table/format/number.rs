//! Formatting of integers, decimals and doubles.

use super::short_text::{ASCII_ZEROS, BLOCK_SIZE, ShortText, extract_block_digits};
use crate::runtime::cpu::{map_block, run_vectorized};
use crate::table::Decimal;

const TEN_POW_8: u64 = 100_000_000;

/// Nonzero doubles below this magnitude are formatted in scientific notation.
const MIN_POSITIONAL_MAGNITUDE: f64 = 1e-4;

/// The positions of a decimal type's digits within 16 bytes, as masks of two 64-bit words each.
#[derive(Clone, Copy)]
struct DigitLayout {
    /// Selects the integer digits, which shift down one byte to leave a gap for the decimal point.
    integer_mask: [u64; 2],
    /// Converts the digits to ASCII, and the gap to the decimal point.
    ascii_mask: [u64; 2],
    /// Has a bit set in the first and the last digit that must be printed even if zero.
    required_digits: [u64; 2],
}

impl DigitLayout {
    /// `scale` must be under 14.
    #[inline(always)]
    fn new(Decimal { scale, display_scale, .. }: Decimal) -> Self {
        let to_words = |bits: u128| [bits as u64, (bits >> 64) as u64];
        let byte_bit = |byte_index: u8| 1u128 << (8 * byte_index);
        let zeros = u128::from_le_bytes([b'0'; 16]);
        if scale == 0 {
            return Self { integer_mask: [0; 2], ascii_mask: to_words(zeros), required_digits: to_words(byte_bit(15)) };
        }
        let point_index = 15 - scale;
        Self {
            integer_mask: to_words(byte_bit(point_index + 1) - 1),
            ascii_mask: to_words(zeros ^ (u128::from(b'0' ^ b'.') * byte_bit(point_index))),
            required_digits: to_words(
                byte_bit(point_index - 1)
                    | if display_scale > 0 { byte_bit(point_index + display_scale.min(scale)) } else { 0 },
            ),
        }
    }

    /// Formats a value from its 16 `digits`, which must have enough leading zeros for the sign and the decimal point.
    /// It is branch-free and uses only 64-bit operations, so that a loop over it is vectorized.
    #[inline(always)]
    fn format_digits<const HAS_POINT: bool>(&self, digits: [u64; 2], is_negative: bool) -> ShortText {
        let [mut low, mut high] = digits;
        if HAS_POINT {
            let (integer_low, integer_high) = (low & self.integer_mask[0], high & self.integer_mask[1]);
            low = (low ^ integer_low) | integer_low >> 8 | integer_high << 56;
            high = (high ^ integer_high) | integer_high >> 8;
        }
        let (printed_low, printed_high) = (low | self.required_digits[0], high | self.required_digits[1]);
        let starts_in_low = printed_low != 0;
        let first_word = if starts_in_low { printed_low } else { printed_high };
        let leading_skip =
            u64::from(first_word.trailing_zeros() / 8) + if starts_in_low { 0 } else { 8 } - u64::from(is_negative);
        let last_word = if printed_high != 0 { printed_high } else { printed_low };
        let trailing_skip = if HAS_POINT {
            u64::from(last_word.leading_zeros() / 8) + if printed_high != 0 { 0 } else { 8 }
        } else {
            0
        };
        let (low, high) = (low | self.ascii_mask[0], high | self.ascii_mask[1]);
        let (low, high) = if leading_skip < 8 { (low, high) } else { (high, 0) };
        let shift = leading_skip % 8 * 8;
        let minus = if is_negative { u64::from(b'0' ^ b'-') } else { 0 };
        ShortText::from_words(
            (low >> shift | high << 1 << (63 - shift)) ^ minus,
            high >> shift,
            16 - leading_skip - trailing_skip,
        )
    }
}

/// Returns the quotient and remainder of `number`, which must be below 10^15, divided by 10^8.
#[inline(always)]
fn split_low_digits(number: u64) -> (u32, u32) {
    // SIMD has no 64-bit integer division, but floating point is exact here: the quotient's error is about 2e-9, and
    // it is at least 5e-9 from a rounding boundary. The low mantissa bits of 2^52 + n are n.
    const TWO_POW_52: f64 = (1u64 << 52) as f64;
    let centered = f64::from_bits(TWO_POW_52.to_bits() | number) - (TWO_POW_52 + 50_000_000.0) + 0.5;
    let upper = (centered * 1e-8 + 1.5 * TWO_POW_52).to_bits() as u32;
    (upper, (number as u32).wrapping_sub(upper.wrapping_mul(TEN_POW_8 as u32)))
}

/// Formats `values`, which must all fit in a [`ShortText`]. If `IS_SMALL`, they have at most eight digits.
#[inline(always)]
fn format_blocks<T: Copy + Into<i128>, const HAS_POINT: bool, const IS_SMALL: bool>(
    values: &[T],
    layout: DigitLayout,
    out: &mut [ShortText],
) {
    for (values, out) in values.chunks(BLOCK_SIZE).zip(out.chunks_mut(BLOCK_SIZE)) {
        let magnitude = |value: T| (value.into() as i64).unsigned_abs();
        let (upper, lower) = if IS_SMALL {
            ([0; BLOCK_SIZE], extract_block_digits(&map_block(values, |value| magnitude(value) as u32)))
        } else {
            let upper = extract_block_digits(&map_block(values, |value| split_low_digits(magnitude(value)).0));
            (upper, extract_block_digits(&map_block(values, |value| split_low_digits(magnitude(value)).1)))
        };
        for (((short, &value), &upper), &lower) in out.iter_mut().zip(values).zip(&upper).zip(&lower) {
            *short =
                layout.format_digits::<HAS_POINT>([if IS_SMALL { 0 } else { upper }, lower], (value.into() as i64) < 0);
        }
    }
}

/// Formats `values` into `out`. Returns false if any might not fit in a [`ShortText`].
pub(super) fn try_format_decimals<T: Copy + Ord + Default + Into<i128>>(
    values: &[T],
    decimal: Decimal,
    out: &mut [ShortText],
) -> bool {
    run_vectorized(
        #[inline(always)]
        || {
            let (mut min, mut max) = (T::default(), T::default());
            for &value in values {
                (min, max) = (min.min(value), max.max(value));
            }
            let (min, max): (i128, i128) = (min.into(), max.into());
            let max_magnitude = min.unsigned_abs().max(max.unsigned_abs());
            let max_digits = ShortText::MAX_LEN as u8 - u8::from(min < 0) - u8::from(decimal.scale > 0);
            if decimal.scale >= max_digits || max_magnitude >= 10u64.pow(max_digits.into()).into() {
                return false;
            }
            let layout = DigitLayout::new(decimal);
            match (decimal.scale, max_magnitude < TEN_POW_8.into()) {
                (0, true) => format_blocks::<T, false, true>(values, layout, out),
                (0, false) => format_blocks::<T, false, false>(values, layout, out),
                (_, true) => format_blocks::<T, true, true>(values, layout, out),
                (_, false) => format_blocks::<T, true, false>(values, layout, out),
            }
            true
        },
    )
}

/// Formats `values` into `out` if each is the double nearest to a short decimal, as most doubles parsed from files are.
/// Returns false otherwise.
///
/// No two decimals of up to 15 digits parse to the same double, so that decimal is the shortest representation.
pub(super) fn try_format_doubles(values: &[f64], out: &mut [ShortText]) -> bool {
    /// Adding this rounds a small double to an integer, which is left in the low mantissa bits.
    const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;
    let mut scaled = vec![0; values.len()];
    let scale = run_vectorized(
        #[inline(always)]
        || {
            let max_magnitude =
                values.iter().fold(0, |max_magnitude, value| max_magnitude.max(value.abs().to_bits() as i64));
            let integer_digits = (f64::from_bits(max_magnitude as u64) as u64).max(1).ilog10() + 1;
            for digit_count in [8, 13].into_iter().filter(|&digit_count| digit_count > integer_digits) {
                let power = 10u64.pow(digit_count - integer_digits) as f64;
                let mut all_exact = true;
                for (scaled, &value) in scaled.iter_mut().zip(values) {
                    let rounded = value * power + ROUNDING_BIAS;
                    *scaled = rounded.to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i64;
                    let round_trips = ((rounded - ROUNDING_BIAS) / power).to_bits() == value.to_bits();
                    all_exact &= round_trips & ((value.abs() >= MIN_POSITIONAL_MAGNITUDE) | (value == 0.0));
                }
                if all_exact {
                    return Some((digit_count - integer_digits) as u8);
                }
            }
            None
        },
    );
    scale
        .is_some_and(|scale| try_format_decimals(&scaled, Decimal { display_scale: 1, ..Decimal::new(18, scale) }, out))
}

/// Formats up to [`BLOCK_SIZE`] integers of any magnitude, each as two halves: its leading digits and its last eight.
pub(super) fn format_integer_halves(values: &[i64]) -> [[ShortText; BLOCK_SIZE]; 2] {
    let is_long = |value: i64| value.unsigned_abs() >= TEN_POW_8;
    let leading_values: [_; BLOCK_SIZE] =
        map_block(values, |value| if is_long(value) { value / TEN_POW_8 as i64 } else { value });
    let trailing_values = map_block(values, |value| (value.unsigned_abs() % TEN_POW_8) as u32);
    let [mut heads, mut tails] = [[ShortText::EMPTY; BLOCK_SIZE]; 2];
    run_vectorized(
        #[inline(always)]
        || {
            format_blocks::<_, false, false>(&leading_values, DigitLayout::new(super::BIGINT_AS_DECIMAL), &mut heads);
            for ((tail, digits), &value) in tails.iter_mut().zip(&extract_block_digits(&trailing_values)).zip(values) {
                *tail = ShortText::from_words(digits | ASCII_ZEROS, 0, if is_long(value) { 8 } else { 0 });
            }
        },
    );
    [heads, tails]
}

pub(super) fn write_integer(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends `value` without trailing fractional zeros, but with at least `display_scale` fractional digits.
pub(super) fn write_decimal(out: &mut Vec<u8>, value: i128, Decimal { scale, display_scale, .. }: Decimal) {
    let (scale, display_scale) = (usize::from(scale), usize::from(display_scale));
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(magnitude) => buffer.format(magnitude),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (integer_part, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    if value < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if integer_part.is_empty() { b"0" } else { integer_part });
    let point_index = out.len();
    out.push(b'.');
    out.resize(point_index + 1 + scale - fraction.len(), b'0');
    out.extend_from_slice(fraction);
    let fraction_len = out[point_index + 1..]
        .iter()
        .rposition(|&digit| digit != b'0')
        .map_or(0, |last_index| last_index + 1)
        .max(display_scale);
    out.truncate(point_index + fraction_len + usize::from(fraction_len > 0));
}

/// Appends the shortest round-trip representation of each value, and calls `on_value` after each one.
///
/// Magnitudes from 1e+16 up and below 0.0001 use an exponent with a sign and at least two digits, so that a reader
/// does not mistake the value for an identifier.
#[inline]
pub(super) fn write_doubles(out: &mut Vec<u8>, values: &[f64], mut on_value: impl FnMut(&mut Vec<u8>)) {
    // Copying digits right after storing them would stall store forwarding, so a group is formatted before copying.
    const GROUP_SIZE: usize = 8;
    let mut buffers = [(); GROUP_SIZE].map(|()| zmij::Buffer::new());
    for values in values.chunks(GROUP_SIZE) {
        let mut texts = [""; GROUP_SIZE];
        for ((text, buffer), &value) in texts.iter_mut().zip(&mut buffers).zip(values) {
            *text = buffer.format(value);
        }
        for (text, &value) in texts.iter().zip(values) {
            if value.abs() < MIN_POSITIONAL_MAGNITUDE && value != 0.0 {
                write_small_double(out, text)
            } else {
                out.extend_from_slice(text.as_bytes())
            }
            on_value(out);
        }
    }
}

/// Rewrites the `zmij` representations `0.000015` and `1.5e-7` as `1.5e-05` and `1.5e-07`.
fn write_small_double(out: &mut Vec<u8>, formatted: &str) {
    let parts = match (formatted.split_once("e-"), formatted.split_once("0.0000")) {
        (Some((digits, exponent)), _) => [digits, "e-", if exponent.len() < 2 { "0" } else { "" }, exponent, ""],
        (None, Some((sign, digits))) => {
            [sign, &digits[..1], if digits.len() > 1 { "." } else { "" }, &digits[1..], "e-05"]
        }
        (None, None) => [formatted, "", "", "", ""],
    };
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}
