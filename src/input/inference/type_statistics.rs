//! The statistics from which a column's type is inferred. The statistics of blocks can be merged in any order.

use super::number_statistics::NumberStatistics;
use super::text_markers::MarkerStatistics;
use super::tokens::TokenCounts;
use crate::table::parse::{DateOrder, DecimalSeparator};

/// An optional (block index, row index), packed so that `min` yields the earliest cell. The default means none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct CellPosition(u64);

impl Default for CellPosition {
    fn default() -> Self {
        Self(u64::MAX)
    }
}

impl CellPosition {
    pub fn new(block_index: usize, row_index: usize) -> Self {
        Self((block_index as u64) << 32 | row_index as u64)
    }

    pub fn block_index(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn row_index(self) -> usize {
        self.0 as u32 as usize
    }

    pub fn is_some(self) -> bool {
        self != Self::default()
    }

    pub fn keep_if(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }
}

/// Tracks whether all values that have some property agree on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Uniformity<T> {
    #[default]
    None,
    Uniform(T),
    Mixed,
}

impl<T: PartialEq> Uniformity<T> {
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, value) | (value, Self::None) => value,
            (left, right) if left == right => left,
            _ => Self::Mixed,
        }
    }
}

/// Statistics of the values that parse as dates with one particular order of day and month.
#[derive(Debug, Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct DateStatistics {
    pub count: usize,
    pub first_mismatch: CellPosition,
    pub has_time: bool,
    pub zoned_count: usize,
    pub offset: Uniformity<i32>,
    /// Whether some value depends on the order of day and month.
    pub depends_on_order: bool,
    /// The first date with slashes that the other order would parse differently, or reject.
    pub first_ambiguous: CellPosition,
    pub first_short_year: CellPosition,
}

impl DateStatistics {
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.first_mismatch = self.first_mismatch.min(other.first_mismatch);
        self.has_time |= other.has_time;
        self.zoned_count += other.zoned_count;
        self.offset = self.offset.merge(other.offset);
        self.depends_on_order |= other.depends_on_order;
        self.first_ambiguous = self.first_ambiguous.min(other.first_ambiguous);
        self.first_short_year = self.first_short_year.min(other.first_short_year);
    }
}

/// Statistics of the values that parse as a time of day, a duration, or both.
#[derive(Debug, Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct TimeStatistics {
    pub count: usize,
    /// Number of values with seconds, AM or PM, whose first field is therefore the hour.
    pub complete_count: usize,
    /// Whether some value is only a duration, like `25:10:00`.
    pub has_duration: bool,
    /// Whether some value is only a time of day, like `9:05 PM`.
    pub has_meridiem: bool,
}

#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct TypeStatistics {
    /// Number of fields that are neither NULL nor null tokens, excluding the `unobserved_count`.
    pub value_count: usize,
    /// Number of fields that sampling skipped, in blocks of text that may be quantities.
    pub unobserved_count: usize,
    /// Whether some field, such as `NA` or `""`, would be NULL in a numeric column but not in a text column.
    pub has_null_tokens: bool,
    /// The first standard null token that is not blank.
    pub first_null_token: CellPosition,
    /// The first null token that could have another meaning, such as `-`.
    pub first_placeholder: CellPosition,
    pub markers: MarkerStatistics,
    pub tokens: TokenCounts,
    pub boolean_count: usize,

    /// Number of values that parse as numbers with either decimal separator, including the `unit_count`.
    pub number_count: usize,
    /// Number of numbers with a unit or a flag, which cannot be converted.
    pub unit_count: usize,
    /// Indexed by [`DecimalSeparator`].
    pub numbers: [NumberStatistics; 2],
    /// Whether some number has a leading zero, like `007`, which a conversion would drop.
    pub has_leading_zero: bool,
    /// The first number that looks like an identifier that a spreadsheet has rounded.
    pub first_rounded: CellPosition,
    /// The byte width of the fields, if all numbers are strings or have a unit.
    pub width: Uniformity<u32>,

    /// Number of values that parse as dates in either order.
    pub date_count: usize,
    /// Indexed by [`DateOrder`].
    pub dates: [DateStatistics; 2],
    pub times: TimeStatistics,
    /// Number of values that look like dates or times, but do not parse.
    pub date_like_count: usize,
    /// Whether some date or time has a format whose text order is not chronological.
    pub has_misordered_dates: bool,

    /// Number of parsed values that stay text, because the file format stored them as strings.
    pub string_count: usize,
    pub first_string: CellPosition,
}

impl TypeStatistics {
    pub fn get_numbers(&self, decimal_separator: DecimalSeparator) -> &NumberStatistics {
        &self.numbers[decimal_separator as usize]
    }

    pub fn get_dates(&self, order: DateOrder) -> &DateStatistics {
        &self.dates[order as usize]
    }

    pub fn pick_likelier_separator(&self) -> DecimalSeparator {
        let [point, comma] = &self.numbers;
        if comma.count > point.count { DecimalSeparator::Comma } else { DecimalSeparator::Point }
    }

    pub fn pick_likelier_order(&self) -> DateOrder {
        let [day_first, month_first] = &self.dates;
        if month_first.count > day_first.count { DateOrder::MonthFirst } else { DateOrder::DayFirst }
    }

    pub fn count_temporal_values(&self) -> usize {
        self.date_count + self.times.count + self.date_like_count
    }

    /// Returns the number of values that force the column to be text, whatever the other values are.
    pub fn count_unconvertible_values(&self) -> usize {
        let parsed_count = self.boolean_count + self.number_count + self.date_count + self.times.complete_count;
        self.value_count + self.unit_count + self.string_count - parsed_count
    }

    /// Returns the number of values other than repeated tokens without digits, such as `pending`.
    pub fn count_significant_values(&self) -> usize {
        self.value_count - self.tokens.count_repeated()
    }

    /// Returns whether `count` is more than half of the significant values.
    pub fn is_majority(&self, count: usize) -> bool {
        2 * count > self.count_significant_values()
    }

    /// Returns whether `count` covers all but a few of the values.
    pub fn is_nearly_all(&self, count: usize) -> bool {
        let non_conforming_count = self.value_count + self.unobserved_count - count;
        count > non_conforming_count && non_conforming_count <= (count / 10).max(3)
    }

    /// Returns whether the values that `numbers` describes are identifiers rather than quantities.
    pub fn is_identifier_column(&self, numbers: &NumberStatistics) -> bool {
        let is_zero_padded_code =
            self.has_leading_zero && numbers.max_scale == 0 && 2 * self.unit_count <= self.number_count;
        is_zero_padded_code || self.markers.first_formula.is_some() || numbers.has_code_like && !numbers.has_quantity
    }

    /// Returns whether the text order of `numbers` is their numeric order, because they are digits of equal width.
    pub fn has_fixed_width_integers(&self, numbers: &NumberStatistics) -> bool {
        matches!(self.width, Uniformity::Uniform(_)) && !numbers.has_quantity && !numbers.first_formatted.is_some()
    }

    pub fn merge(&mut self, other: &Self) {
        self.value_count += other.value_count;
        self.unobserved_count += other.unobserved_count;
        self.has_null_tokens |= other.has_null_tokens;
        self.first_null_token = self.first_null_token.min(other.first_null_token);
        self.first_placeholder = self.first_placeholder.min(other.first_placeholder);
        self.markers.merge(&other.markers);
        self.tokens.merge(&other.tokens);
        self.boolean_count += other.boolean_count;
        self.number_count += other.number_count;
        self.unit_count += other.unit_count;
        self.numbers.iter_mut().zip(&other.numbers).for_each(|(target, source)| target.merge(source));
        self.has_leading_zero |= other.has_leading_zero;
        self.first_rounded = self.first_rounded.min(other.first_rounded);
        self.width = self.width.merge(other.width);
        self.date_count += other.date_count;
        self.dates.iter_mut().zip(&other.dates).for_each(|(target, source)| target.merge(source));
        self.times.count += other.times.count;
        self.times.complete_count += other.times.complete_count;
        self.times.has_duration |= other.times.has_duration;
        self.times.has_meridiem |= other.times.has_meridiem;
        self.date_like_count += other.date_like_count;
        self.has_misordered_dates |= other.has_misordered_dates;
        self.string_count += other.string_count;
        self.first_string = self.first_string.min(other.first_string);
    }
}
