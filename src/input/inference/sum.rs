//! Sums a column of raw fields without inferring its type, to verify a row of totals.

use std::ops::{Add, Sub};

use super::kernel::KernelValues;
use super::numbers::scan_numbers;
use crate::input::raw_fields::RawFields;
use crate::table::parse::{DecimalSeparator, LocaleNumber};

/// The approximate sum of some numbers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct NumberSum {
    pub total: f64,
    /// Whether some number may be negative, so that a part may exceed the whole.
    pub has_negative: bool,
}

impl NumberSum {
    /// Returns the value of `field`, or `None` if it is not a number.
    pub fn from_field(field: &[u8], decimal_separator: DecimalSeparator) -> Option<Self> {
        let total = LocaleNumber::parse_ignoring_percent(field, decimal_separator)?
            .to_double()
            .filter(|value| value.is_finite())?;
        Some(Self { total, has_negative: total < 0.0 })
    }

    /// Sums those of `fields` that are numbers.
    pub fn from_fields(fields: RawFields, decimal_separator: DecimalSeparator) -> Self {
        let output = scan_numbers(fields, decimal_separator);
        let parse_row = |&row: &u32| Self::from_field(fields.get(row as usize), decimal_separator);
        let rejected_sum = output.rejected_rows.iter().filter_map(parse_row).fold(Self::default(), Add::add);
        let KernelValues::Numbers(numbers) = output.values else { return rejected_sum };
        // The digits of a rejected field are 0.
        let sum_at_scale = |scale: u8| {
            let digit_sum: i128 = if numbers.min_scale == numbers.max_scale {
                numbers.digits.iter().map(|&digits| i128::from(digits)).sum()
            } else {
                let pairs = numbers.digits.iter().zip(&numbers.scales);
                pairs.map(|(&digits, &field_scale)| i128::from(digits * i64::from(field_scale == scale))).sum()
            };
            digit_sum as f64 / 10f64.powi(scale.into())
        };
        let total = (numbers.min_scale..=numbers.max_scale).map(sum_at_scale).sum();
        rejected_sum + Self { total, has_negative: numbers.has_negative }
    }
}

impl Add for NumberSum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, has_negative: self.has_negative || other.has_negative }
    }
}

impl Sub for NumberSum {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { total: self.total - other.total, ..self }
    }
}
