//! Exact column statistics.

use arrow_buffer::NullBuffer;

use super::{Column, Value, Values, to_float_sort_key};
use crate::runtime::cpu::run_vectorized;

/// Exact statistics of a contiguous range of rows in a column.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    pub row_count: usize,
    pub null_count: usize,
    /// The minimum and maximum non-NULL values. `None` if there are none, and for text.
    pub range: Option<(Value, Value)>,
    /// Whether the values are known to be non-decreasing and free of NULLs. Always false for non-empty text columns.
    pub is_sorted: bool,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { row_count: 0, null_count: 0, range: None, is_sorted: true }
    }
}

/// Returns the minimum and maximum of the non-NULL `values`.
pub fn find_int_range(values: &[i64], nulls: Option<&NullBuffer>) -> Option<(i64, i64)> {
    let extend_range = |(min, max): (i64, i64), value: i64| (min.min(value), max.max(value));
    let empty_range = (i64::MAX, i64::MIN);
    let range = match nulls {
        Some(nulls) => nulls.valid_indices().map(|row| values[row]).fold(empty_range, extend_range),
        None => run_vectorized(
            #[inline(always)]
            || values.iter().copied().fold(empty_range, extend_range),
        ),
    };
    (range.0 <= range.1).then_some(range)
}

impl Statistics {
    pub fn from_column(column: &Column) -> Self {
        let valid_rows = || (0..column.len()).filter(|&row| !column.is_null(row));
        let (range, is_sorted) = match &column.values {
            Values::Int(ints) => {
                let range = find_int_range(ints, column.nulls.as_ref());
                (range.map(|(min, max)| (Value::Int(min), Value::Int(max))), ints.is_sorted())
            }
            Values::Float(floats) => {
                let sort_keys: Vec<i64> = floats.iter().map(|&float| to_float_sort_key(float)).collect();
                // Flipping the same bits again inverts `to_float_sort_key`.
                let to_value = |sort_key: i64| {
                    Value::Float(f64::from_bits((sort_key ^ ((sort_key >> 63) as u64 >> 1) as i64) as u64))
                };
                let range = find_int_range(&sort_keys, column.nulls.as_ref());
                (range.map(|(min, max)| (to_value(min), to_value(max))), sort_keys.is_sorted())
            }
            Values::Int128(int128s) => {
                let valid_values = || valid_rows().map(|row| int128s[row]);
                (
                    valid_values().min().map(Value::Int128).zip(valid_values().max().map(Value::Int128)),
                    int128s.is_sorted(),
                )
            }
            Values::Text(text) => (None, text.is_empty()),
            Values::Bool(bits) => {
                let true_count = column.to_true_mask().count_set_bits();
                let valid_count = column.len() - column.null_count();
                let range =
                    (valid_count > 0).then_some((Value::Bool(true_count == valid_count), Value::Bool(true_count > 0)));
                (range, bits.iter().is_sorted())
            }
        };
        let null_count = column.null_count();
        Self { row_count: column.len(), null_count, range, is_sorted: is_sorted && null_count == 0 }
    }

    /// Returns the statistics of these rows followed by the rows of `next`.
    #[must_use]
    pub fn merge(self, next: &Self) -> Self {
        let (range, is_in_order) = match (self.range, next.range.clone()) {
            (Some((min, max)), Some((next_min, next_max))) => {
                let is_in_order = max <= next_min;
                (Some((min.min(next_min), max.max(next_max))), is_in_order)
            }
            (range, next_range) => (range.or(next_range), true),
        };
        let is_sorted = self.is_sorted && next.is_sorted && is_in_order;
        Self {
            row_count: self.row_count + next.row_count,
            null_count: self.null_count + next.null_count,
            range,
            is_sorted,
        }
    }
}
