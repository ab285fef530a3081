//! Selects and runs the SIMD parsing kernel for a column of raw fields.

use super::dates::{self, DateScan};
use super::numbers::{self, NumberScan};
use super::{ParseFormat, is_null_token};
use crate::input::raw_fields::{Quoting, RawFields};
use crate::table::parse::DecimalSeparator;

/// The flag that a kernel sets for a field that it did not parse.
pub const REJECTED: u8 = u8::MAX;

/// Number of values that are sampled to choose a kernel. A wrong choice only affects speed.
const KERNEL_SAMPLE_SIZE: usize = 16;

/// The result of running a kernel on a column of fields.
#[derive(Debug)]
pub struct KernelOutput {
    pub values: KernelValues,
    /// The non-empty rows that the kernel rejected, in ascending order. Their entries in `values` are undefined.
    pub rejected_rows: Vec<u32>,
    /// Number of rows that the kernel parsed.
    pub accepted_count: usize,
    pub first_accepted_row: usize,
}

#[derive(Debug)]
pub enum KernelValues {
    /// No kernel ran, so no row is accepted and `rejected_rows` is empty.
    Empty,
    Numbers(NumberScan),
    Dates(DateScan),
}

impl KernelOutput {
    pub const EMPTY: Self =
        Self { values: KernelValues::Empty, rejected_rows: Vec::new(), accepted_count: 0, first_accepted_row: 0 };

    /// Summarizes `flags`, which is [`REJECTED`] for each row that the kernel did not parse.
    #[inline(always)]
    pub fn new(fields: RawFields, flags: &[u8]) -> Self {
        let accepted_count = flags.len() - memchr::memchr_iter(REJECTED, flags).count();
        let first_accepted_row = flags.iter().position(|&flag| flag != REJECTED).unwrap_or(0);
        let mut rejected_rows = Vec::new();
        if accepted_count < flags.len() {
            let mut is_rejected = vec![0; flags.len()];
            for ((is_rejected, &flag), (start, end)) in
                is_rejected.iter_mut().zip(flags).zip(fields.starts.iter().zip(fields.ends))
            {
                *is_rejected = u8::from((flag == REJECTED) & (start != end));
            }
            rejected_rows.extend(memchr::memchr_iter(1, &is_rejected).map(|row| row as u32));
        }
        Self { values: KernelValues::Empty, rejected_rows, accepted_count, first_accepted_row }
    }

    pub fn from_detected_kernel(fields: RawFields, decimal_separator: Option<DecimalSeparator>) -> Self {
        let values = || (0..fields.len()).map(|row| fields.get(row)).filter(|field| !is_null_token(field));
        let Some(first_value) = values().next() else { return Self::EMPTY };
        if let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, time @ ..] = first_value {
            return dates::scan_dates(fields, !time.is_empty());
        }
        let decimal_separator = decimal_separator.unwrap_or_else(|| {
            let has_comma = fields.quoting != Quoting::StringsOnly
                && values().take(KERNEL_SAMPLE_SIZE).any(|field| field.contains(&b','));
            if has_comma && !first_value.contains(&b'.') { DecimalSeparator::Comma } else { DecimalSeparator::Point }
        });
        let digits = first_value.strip_prefix(b"-").unwrap_or(first_value);
        let is_plain = !matches!(digits, [b'0', b'0'..=b'9', ..])
            && digits.iter().all(|&byte| byte.is_ascii_digit() || byte == decimal_separator.as_byte());
        // A column of plain decimals may start with a small value in exponent notation.
        if !is_plain && !first_value.windows(2).any(|pair| pair == b"e-" || pair == b"E-") {
            return Self::EMPTY;
        }
        numbers::scan_numbers(fields, decimal_separator)
    }

    pub fn from_format(fields: RawFields, format: ParseFormat) -> Self {
        if format.ty.is_number() {
            numbers::scan_numbers(fields, format.decimal_separator.unwrap_or_default())
        } else if format.ty.has_date() && format.date_order.is_none() {
            dates::scan_dates(fields, format.ty != crate::table::Type::Date)
        } else {
            Self::EMPTY
        }
    }
}

/// Returns the length of the longest field.
#[inline(always)]
pub fn find_max_len(fields: RawFields) -> usize {
    fields.ends.iter().zip(fields.starts).fold(0, |max_len, (end, start)| max_len.max(end.wrapping_sub(*start)))
        as usize
}
