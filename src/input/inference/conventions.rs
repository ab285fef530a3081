//! Chooses a column's decimal separator and its order of day and month.

use super::TypeOverrides;
use super::finding::{Finding, FindingKind};
use super::type_statistics::TypeStatistics;
use crate::table::parse::{DateOrder, DecimalSeparator};

/// What a file's delimiter implies about its decimal separator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DelimiterKind {
    /// A comma, or no delimiter, as in JSON. A decimal comma is unusual, and needs proof in its own column.
    Comma,
    /// Typical of the locales that use a decimal comma.
    Semicolon,
    Other,
}

impl DelimiterKind {
    pub fn get_likelier_separator(self) -> DecimalSeparator {
        if self == Self::Semicolon { DecimalSeparator::Comma } else { DecimalSeparator::Point }
    }
}

/// The evidence from outside a column.
#[derive(Debug, Clone, Copy)]
pub struct Conventions {
    pub delimiter: DelimiterKind,
    /// The decimal separator that the file's other columns prove.
    pub decimal_separator: Option<DecimalSeparator>,
    /// The order to assume if both fit.
    pub date_order: Option<DateOrder>,
}

impl Conventions {
    /// Resolves every ambiguity, so that a block is converted before the evidence of the whole column is known.
    pub const OPTIMISTIC: Self = Self {
        delimiter: DelimiterKind::Other,
        decimal_separator: Some(DecimalSeparator::Point),
        date_order: Some(DateOrder::DayFirst),
    };
}

/// A chosen convention. If `value` is `None`, the column cannot be converted, and `finding` gives the reason.
#[derive(Debug, Clone, Copy)]
pub struct Choice<T> {
    pub value: Option<T>,
    pub finding: Option<Finding>,
}

impl<T> Choice<T> {
    fn from_certain(value: T) -> Self {
        Self { value: Some(value), finding: None }
    }
}

impl TypeStatistics {
    /// Returns the decimal separator with which every value parses, provided that the other separator fails.
    pub fn find_proven_separator(&self) -> Option<DecimalSeparator> {
        let decimal_separator = self.pick_likelier_separator();
        let (preferred, alternative) =
            (self.get_numbers(decimal_separator), self.get_numbers(decimal_separator.opposite()));
        let is_proven =
            preferred.count == self.value_count && alternative.count < self.value_count && !self.has_leading_zero;
        (is_proven && !self.is_identifier_column(preferred)).then_some(decimal_separator)
    }

    /// Returns whether the column is mostly numbers, all of which parse with both separators, to different values.
    pub fn has_ambiguous_separator(&self) -> bool {
        self.numbers.iter().all(|numbers| numbers.count == self.number_count)
            && self.numbers[0].first_separator_dependent.is_some()
            && !self.has_leading_zero
            && self.is_majority(self.number_count)
    }

    pub(super) fn choose_decimal_separator(
        &self,
        overrides: TypeOverrides,
        conventions: Conventions,
    ) -> Choice<DecimalSeparator> {
        let ([point, comma], delimiter) = (&self.numbers, conventions.delimiter);
        let report = |value, kind| {
            let position = point.first_separator_dependent.min(comma.first_separator_dependent);
            Choice { value, finding: Some(Finding { kind, position }) }
        };
        if comma.count > point.count {
            // `3,10` beside `3,1` is a list of identifiers.
            let is_proven = delimiter != DelimiterKind::Comma
                || overrides.decimal_separator.is_some()
                || overrides.ty.is_some()
                || comma.has_separator_proof
                || (comma.min_scale, comma.max_scale) == (2, 2);
            return match is_proven {
                true => Choice::from_certain(DecimalSeparator::Comma),
                false => report(None, FindingKind::UnprovenDecimalComma),
            };
        }
        if !self.has_ambiguous_separator() {
            let is_irrelevant = !point.first_separator_dependent.is_some();
            return Choice::from_certain(overrides.decimal_separator.filter(|_| is_irrelevant).unwrap_or_default());
        }
        match (conventions.decimal_separator, delimiter) {
            (Some(DecimalSeparator::Comma), DelimiterKind::Other) => {
                report(Some(DecimalSeparator::Comma), FindingKind::CommaFromOtherColumn)
            }
            (Some(decimal_separator), _) => Choice::from_certain(decimal_separator),
            (None, DelimiterKind::Semicolon) => report(None, FindingKind::AmbiguousDecimalSeparator),
            (None, _) if self.is_decimal_point_doubtful(delimiter) => {
                report(Some(DecimalSeparator::Point), FindingKind::AssumedDecimalPoint)
            }
            (None, _) => Choice::from_certain(DecimalSeparator::Point),
        }
    }

    /// Returns whether the values of an ambiguous column suggest a decimal comma. Every separator in it precedes three
    /// digits. They look like thousands beside small integers or in a currency, and otherwise like decimals.
    fn is_decimal_point_doubtful(&self, delimiter: DelimiterKind) -> bool {
        let ([point, comma], is_comma_delimited) = (&self.numbers, delimiter == DelimiterKind::Comma);
        let (has_points, has_commas) = (point.max_scale > 0, comma.max_scale > 0);
        match (has_points, has_commas) {
            // A writer that prints `950` without decimals would print a decimal `1.200` as `1.2`.
            (true, false) => point.looks_like_thousands() && (!is_comma_delimited || point.max_zero_padded_scale > 0),
            (false, true) => !comma.looks_like_thousands() && !is_comma_delimited,
            _ => has_points,
        }
    }

    pub(super) fn choose_date_order(&self, overrides: TypeOverrides, conventions: Conventions) -> Choice<DateOrder> {
        let date_order = overrides.date_order.unwrap_or(self.pick_likelier_order());
        let (dates, alternative) = (self.get_dates(date_order), self.get_dates(date_order.opposite()));
        let (kind, position) = match () {
            _ if overrides.date_order.or(conventions.date_order).is_some() => return Choice::from_certain(date_order),
            _ if dates.first_short_year.is_some() => (FindingKind::TwoDigitYears, dates.first_short_year),
            _ if dates.count < self.date_count && !self.is_nearly_all(dates.count) => {
                (FindingKind::MixedDateOrders, dates.first_mismatch)
            }
            _ if dates.count == alternative.count && dates.first_ambiguous.is_some() => {
                (FindingKind::AmbiguousDateOrder, dates.first_ambiguous)
            }
            _ => return Choice::from_certain(date_order),
        };
        Choice { value: None, finding: Some(Finding { kind, position }) }
    }
}
