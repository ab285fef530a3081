//! Scalar values, their total order, and the packed representation of intervals.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A scalar in its physical representation. Interpreting it requires its [`Type`](super::Type).
///
/// Values of one physical type compare in SQL sort order: -0.0 equals 0.0, NaN is the greatest number, and NULL sorts
/// last.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Int128(i128),
    Float(f64),
    Text(Arc<str>),
}

/// Maps `value` to an integer with the SQL sort order of doubles. Equal doubles map to the same integer.
#[inline]
pub fn to_float_sort_key(value: f64) -> i64 {
    // Adding 0.0 turns -0.0 into 0.0.
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Returns the stored number as a double, for use in estimates, or `None` for NULL and text.
    pub fn to_approximate_f64(&self) -> Option<f64> {
        match *self {
            Self::Bool(value) => Some(f64::from(value)),
            Self::Int(value) => Some(value as f64),
            Self::Int128(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            Self::Null | Self::Text(_) => None,
        }
    }

    fn to_sort_key(&self) -> (u8, i128, &str) {
        match self {
            Self::Bool(value) => (0, i128::from(*value), ""),
            Self::Int(value) => (1, i128::from(*value), ""),
            Self::Int128(value) => (2, *value, ""),
            Self::Float(value) => (3, i128::from(to_float_sort_key(*value)), ""),
            Self::Text(text) => (4, 0, text),
            Self::Null => (5, 0, ""),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.to_sort_key() == other.to_sort_key()
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_sort_key().cmp(&other.to_sort_key())
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_sort_key().hash(state);
    }
}

/// A duration in months, days and microseconds, three units with no exact conversion between them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const MICROS_PER_DAY: i64 = 86_400_000_000;

    /// Splits a duration of `micros` into whole days and a time part, which have the same sign.
    pub(crate) fn from_duration(micros: i64) -> Self {
        Self { months: 0, days: (micros / Self::MICROS_PER_DAY) as i32, micros: micros % Self::MICROS_PER_DAY }
    }

    fn compute_nominal_micros(months: i32, days: i32) -> i128 {
        (i128::from(months) * 30 + i128::from(days)) * i128::from(Self::MICROS_PER_DAY)
    }

    /// Returns the packed representation, or `None` beyond about 292,000 years. The upper 64 bits are the total
    /// duration in microseconds at 30 days per month, so packed intervals sort by duration.
    pub fn pack(self) -> Option<i128> {
        let total_micros =
            i64::try_from(Self::compute_nominal_micros(self.months, self.days) + i128::from(self.micros)).ok()?;
        Some(i128::from(total_micros) << 64 | i128::from(self.months as u32) << 32 | i128::from(self.days as u32))
    }

    /// Returns the total duration of the `packed` interval in microseconds.
    #[inline]
    pub fn get_total_micros(packed: i128) -> i64 {
        (packed >> 64) as i64
    }

    pub fn unpack(packed: i128) -> Self {
        let (months, days) = ((packed >> 32) as i32, packed as i32);
        Self { months, days, micros: ((packed >> 64) - Self::compute_nominal_micros(months, days)) as i64 }
    }
}
