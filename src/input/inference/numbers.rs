//! The SIMD kernel for plain numbers: an optional minus sign, digits without a leading zero, and at most one decimal
//! separator between digits. Its byte [planes] run backwards from the last byte of each field.

use super::kernel::{KernelOutput, KernelValues, REJECTED};
use super::planes::{self, LANES, Plane, map_lanes, reduce_max, to_mask};
use crate::input::raw_fields::{Quoting, RawFields};
use crate::runtime::cpu::run_vectorized;
use crate::table::parse::DecimalSeparator;

/// The kernel rejects longer fields.
const MAX_FIELD_BYTES: usize = 24;

#[derive(Debug)]
pub struct NumberScan {
    pub decimal_separator: DecimalSeparator,
    /// The unscaled value of each number, or 0 if the field was rejected.
    pub digits: Vec<i64>,
    /// The scale of each number, or [`REJECTED`].
    pub scales: Vec<u8>,
    pub min_scale: u8,
    pub max_scale: u8,
    /// The largest scale of a number whose last fractional digit is 0.
    pub max_zero_padded_scale: u8,
    /// The largest number of digits before the decimal separator.
    pub integer_digits: u8,
    pub has_negative: bool,
    /// Whether some number has a fraction, and 0 as its integer part.
    pub has_proper_fraction: bool,
}

/// Parses the plain numbers in `fields`.
pub fn scan_numbers(fields: RawFields, decimal_separator: DecimalSeparator) -> KernelOutput {
    run_vectorized(
        #[inline(always)]
        || {
            let (mut digits, mut scales) = (Vec::with_capacity(fields.len()), Vec::with_capacity(fields.len()));
            let [mut max_integer_digits, mut max_padded_scales, mut signs, mut proper_fractions] = [[0; LANES]; 4];
            let mut group = FieldGroup { planes: [[0; LANES]; MAX_FIELD_BYTES + 1], lens: [0; LANES], max_len: 0 };
            for (starts, ends) in fields.starts.chunks(LANES).zip(fields.ends.chunks(LANES)) {
                group.load(RawFields { starts, ends, ..fields });
                let mut shapes = group.extract_digits(decimal_separator.as_byte());
                digits.extend_from_slice(&group.compute_values(&mut shapes)[..starts.len()]);
                scales.extend_from_slice(&map_lanes(|lane| shapes.scale[lane] | shapes.rejected[lane])[..starts.len()]);
                max_integer_digits = map_lanes(|lane| {
                    max_integer_digits[lane].max(shapes.integer_digits[lane] & !shapes.rejected[lane])
                });
                max_padded_scales = map_lanes(|lane| {
                    max_padded_scales[lane].max(shapes.zero_padded_scale[lane] & !shapes.rejected[lane])
                });
                signs = map_lanes(|lane| signs[lane] | shapes.negative[lane] & !shapes.rejected[lane]);
                proper_fractions = map_lanes(|lane| {
                    proper_fractions[lane]
                        | shapes.scale[lane] & to_mask(shapes.integer_digits[lane] | shapes.rejected[lane] == 0)
                });
            }
            let numbers = NumberScan {
                decimal_separator,
                min_scale: scales.iter().fold(REJECTED, |min, &scale| min.min(scale)),
                max_scale: scales.iter().fold(0u8, |max, &scale| max.max(scale.wrapping_add(1))).saturating_sub(1),
                max_zero_padded_scale: reduce_max(&max_padded_scales),
                integer_digits: reduce_max(&max_integer_digits),
                has_negative: reduce_max(&signs) != 0,
                has_proper_fraction: reduce_max(&proper_fractions) != 0,
                digits,
                scales,
            };
            let scan = KernelOutput::new(fields, &numbers.scales);
            KernelOutput { values: KernelValues::Numbers(numbers), ..scan }
        },
    )
}

/// Up to [`LANES`] fields, transposed into planes.
struct FieldGroup {
    /// The bytes of the fields, last byte first. [`Self::extract_digits`] replaces them with digit values.
    planes: [Plane; MAX_FIELD_BYTES + 1],
    /// The length of each field, or 0 if it cannot be a number.
    lens: Plane,
    /// The maximum of `lens`.
    max_len: usize,
}

/// The sign, scale and digit count of each field of a group.
struct NumberShapes {
    /// Flags the fields that are not plain numbers. The other planes are undefined in those lanes.
    rejected: Plane,
    negative: Plane,
    scale: Plane,
    /// The scale if the last digit is 0, and otherwise 0.
    zero_padded_scale: Plane,
    integer_digits: Plane,
}

impl FieldGroup {
    #[inline(always)]
    fn load(&mut self, fields: RawFields) {
        let ends = planes::pad_offsets(fields.ends);
        let lens = planes::compute_lengths(&planes::pad_offsets(fields.starts), &ends);
        self.lens = map_lanes(|lane| lens[lane] & to_mask(lens[lane] <= MAX_FIELD_BYTES as u8));
        if fields.quoting == Quoting::StringsOnly {
            (0..fields.len()).for_each(|row| self.lens[row] &= !to_mask(fields.is_quoted(row)));
        }
        self.max_len = reduce_max(&self.lens).into();
        let offsets_before_end = |bytes: u32| map_lanes(|lane| ends[lane].wrapping_sub(bytes));
        for (planes, loaded_bytes) in self.planes.as_chunks_mut().0.iter_mut().zip((0..self.max_len as u32).step_by(8))
        {
            if self.max_len as u32 - loaded_bytes > 4 {
                planes::load_eight_planes(fields.bytes, &offsets_before_end(loaded_bytes + 8), planes);
            } else {
                planes::load_four_planes(
                    fields.bytes,
                    &offsets_before_end(loaded_bytes + 4),
                    &mut planes.as_chunks_mut().0[0],
                );
            }
        }
    }

    /// Replaces the bytes in `planes` with digit values, removing the decimal separator and padding with leading zeros.
    #[inline(always)]
    fn extract_digits(&mut self, decimal_separator: u8) -> NumberShapes {
        let Self { planes, lens, max_len } = self;
        let ends_in_zero = map_lanes(|lane| to_mask(planes[0][lane] == b'0'));
        // `significant_len` counts the bytes from the first non-zero digit to the end of the field.
        let [mut rejected, mut negative, mut has_separator, mut scale, mut significant_len] = [[0; LANES]; 5];
        for (plane, byte_index) in planes[..*max_len].iter_mut().zip(0u8..) {
            for lane in 0..LANES {
                let (byte, is_in_field) = (plane[lane], to_mask(byte_index.cast_signed() < lens[lane].cast_signed()));
                let digit = byte.wrapping_sub(b'0');
                let is_digit = is_in_field & to_mask(digit < 10);
                let is_separator = is_in_field & to_mask(byte == decimal_separator) & !has_separator[lane];
                let is_minus = to_mask(byte == b'-') & to_mask(byte_index + 1 == lens[lane]);
                plane[lane] = digit & is_digit;
                rejected[lane] |= is_in_field & !(is_digit | is_separator | is_minus);
                negative[lane] |= is_minus;
                has_separator[lane] |= is_separator;
                scale[lane] |= byte_index & is_separator;
                significant_len[lane] = significant_len[lane].max((byte_index + 1) & !to_mask(plane[lane] == 0));
            }
        }
        planes[*max_len..=max_len.next_multiple_of(8)].fill([0; LANES]);
        if reduce_max(&has_separator) != 0 {
            for byte_index in 0..*max_len {
                let should_shift = map_lanes(|lane| has_separator[lane] & to_mask(scale[lane] <= byte_index as u8));
                planes[byte_index] = map_lanes(|lane| {
                    planes[byte_index + 1][lane] & should_shift[lane] | planes[byte_index][lane] & !should_shift[lane]
                });
            }
        }
        let mut integer_digits = [0; LANES];
        for lane in 0..LANES {
            let unsigned_len = lens[lane].wrapping_sub(negative[lane] & 1);
            let integer_len = unsigned_len.wrapping_sub(scale[lane]).wrapping_sub(has_separator[lane] & 1);
            let has_leading_zero = to_mask(significant_len[lane] < unsigned_len);
            rejected[lane] |= to_mask(integer_len == 0)
                | has_leading_zero & to_mask(integer_len != 1)
                | has_separator[lane] & to_mask(scale[lane] == 0);
            // Reject negative zero, so that its sign is preserved if the column turns out to be DOUBLE.
            rejected[lane] |= negative[lane] & to_mask(significant_len[lane] == 0);
            integer_digits[lane] = integer_len & !has_leading_zero;
        }
        NumberShapes {
            rejected,
            negative,
            scale,
            zero_padded_scale: map_lanes(|lane| scale[lane] & ends_in_zero[lane]),
            integer_digits,
        }
    }

    /// Combines the digits into signed integers, and rejects those that may overflow `i64`.
    #[inline(always)]
    fn compute_values(&self, NumberShapes { rejected, negative, .. }: &mut NumberShapes) -> [i64; LANES] {
        let plane_groups = self.planes.as_chunks().0;
        let mut values =
            if self.max_len == 0 { [0; LANES] } else { widen_to_i64(&combine_eight_digits(&plane_groups[0])) };
        if self.max_len > 8 {
            let middle = widen_to_i64(&combine_eight_digits(&plane_groups[1]));
            values = map_lanes(|lane| values[lane] + middle[lane] * 10i64.pow(8));
        }
        if self.max_len > 16 {
            // 922 × 10^16 is just under 2^63.
            let high = combine_eight_digits(&plane_groups[2]);
            *rejected = map_lanes(|lane| rejected[lane] | to_mask(high[lane] >= 922));
            values = map_lanes(|lane| values[lane].wrapping_add(i64::from(high[lane]).wrapping_mul(10i64.pow(16))));
        }
        if reduce_max(&map_lanes(|lane| rejected[lane] | negative[lane])) != 0 {
            let mask = |flag: u8| i64::from(flag.cast_signed());
            values = map_lanes(|lane| {
                (values[lane] ^ mask(negative[lane])).wrapping_sub(mask(negative[lane])) & !mask(rejected[lane])
            });
        }
        values
    }
}

/// Combines eight planes of digits, least significant first, into integers. Each step uses the narrowest lanes it can.
#[inline(always)]
fn combine_eight_digits(digits: &[Plane; 8]) -> [u32; LANES] {
    let mut four_digit_values = [[0; LANES]; 2];
    for (four_digit_values, digits) in four_digit_values.iter_mut().zip(digits.as_chunks::<4>().0) {
        let combine_two_digits =
            |byte_index: usize, lane: usize| u16::from(digits[byte_index + 1][lane] * 10 + digits[byte_index][lane]);
        *four_digit_values = map_lanes(|lane| combine_two_digits(2, lane) * 100 + combine_two_digits(0, lane));
    }
    map_lanes(|lane| u32::from(four_digit_values[1][lane]) * 10_000 + u32::from(four_digit_values[0][lane]))
}

#[inline(always)]
fn widen_to_i64(numbers: &[u32; LANES]) -> [i64; LANES] {
    map_lanes(|lane| numbers[lane].into())
}
