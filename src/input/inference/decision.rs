//! Decides a column's type from its type statistics.
//!
//! A column is converted if all its values parse as one type. Otherwise it is text, and its [`TextKind`] is that of the
//! majority of its values. Text that was nearly converted gets a warning.

use super::TypeOverrides;
use super::conventions::{Choice, Conventions};
use super::finding::{Finding, FindingKind};
use super::number_statistics::NumberStatistics;
use super::text_markers::TextRewrites;
use super::type_statistics::{CellPosition, DateStatistics, TypeStatistics, Uniformity};
use crate::table::parse::{DateOrder, DecimalSeparator};
use crate::table::{Decimal, TextKind, Type};

/// The target type and the conventions with which raw fields are parsed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ParseFormat {
    pub ty: Type,
    /// `None` if no value depends on it. The same applies to `date_order`.
    pub decimal_separator: Option<DecimalSeparator>,
    pub date_order: Option<DateOrder>,
    /// Whether a DECIMAL dropped the sign of a negative zero, which a DOUBLE would preserve.
    pub has_negative_zero: bool,
    pub text_rewrites: TextRewrites,
}

impl ParseFormat {
    /// Text exactly as it is written.
    pub const TEXT: Self = Self::new(Type::TEXT);

    pub const fn new(ty: Type) -> Self {
        Self {
            ty,
            decimal_separator: None,
            date_order: None,
            has_negative_zero: false,
            text_rewrites: TextRewrites::NONE,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct InferredType {
    pub format: ParseFormat,
    pub findings: Vec<Finding>,
    /// Whether some value is displayed with fewer fractional digits than it has in the file.
    pub drops_trailing_zeros: bool,
    pub drops_plus_sign: bool,
}

impl InferredType {
    pub fn new(format: ParseFormat, finding: Option<Finding>) -> Self {
        Self { format, findings: Vec::from_iter(finding), drops_trailing_zeros: false, drops_plus_sign: false }
    }

    fn from_type(ty: Type) -> Self {
        Self::new(ParseFormat::new(ty), None)
    }

    fn from_text_kind(kind: TextKind, finding: Option<Finding>) -> Self {
        Self::new(ParseFormat::new(Type::Text(kind)), finding)
    }
}

/// Infers a column's type. If `overrides` sets a type but the values are ambiguous, the result is text with a finding.
pub fn infer_type(statistics: &TypeStatistics, overrides: TypeOverrides, conventions: Conventions) -> InferredType {
    let decision = TypeDecision {
        statistics,
        decimal_separator: statistics.choose_decimal_separator(overrides, conventions),
        date_order: statistics.choose_date_order(overrides, conventions),
    };
    let mut inferred = match overrides.ty {
        Some(ty) => decision.apply_override(ty),
        None if statistics.string_count > 0 => decision.keep_strings_as_text(decision.detect_type()),
        None => decision.detect_type(),
    };
    let markers = &statistics.markers;
    let first_null = if inferred.format.ty.is_text() {
        inferred.format.text_rewrites = markers.to_rewrites();
        inferred.findings.extend(FindingKind::TextFormula.if_at(markers.first_formula));
        let has_unquoted_nulls = inferred.format.text_rewrites.has_unquoted_nulls == Some(true);
        markers.first_escaped_null.min(markers.first_unquoted_null.keep_if(has_unquoted_nulls))
    } else {
        statistics.first_placeholder
    };
    inferred.findings.extend(FindingKind::TokenAsNull.if_at(first_null));
    inferred
}

struct TypeDecision<'a> {
    statistics: &'a TypeStatistics,
    decimal_separator: Choice<DecimalSeparator>,
    date_order: Choice<DateOrder>,
}

impl TypeDecision<'_> {
    fn get_numbers(&self) -> &NumberStatistics {
        self.statistics.get_numbers(self.decimal_separator.value.unwrap_or(self.statistics.pick_likelier_separator()))
    }

    fn get_dates(&self) -> &DateStatistics {
        self.statistics.get_dates(self.date_order.value.unwrap_or(self.statistics.pick_likelier_order()))
    }

    fn get_number_kind(&self) -> TextKind {
        self.decimal_separator.value.map_or(TextKind::Quantities(None), TextKind::Numbers)
    }

    fn get_date_kind(&self) -> TextKind {
        self.date_order.value.map_or(TextKind::UnparsedDates, TextKind::Dates)
    }

    /// Converts to the number type `ty`, unless the decimal separator is unknown.
    fn convert_numbers(&self, ty: Type) -> InferredType {
        let (Choice { value, finding }, numbers) = (self.decimal_separator, self.get_numbers());
        if value.is_none() {
            return InferredType::from_text_kind(self.get_number_kind(), finding);
        }
        let decimal_separator = value.filter(|_| numbers.first_separator_dependent.is_some());
        let has_negative_zero = numbers.has_negative_zero;
        InferredType::new(ParseFormat { decimal_separator, has_negative_zero, ..ParseFormat::new(ty) }, finding)
    }

    /// Converts to the date or timestamp type `ty`, unless the order of day and month is unknown.
    fn convert_dates(&self, ty: Type) -> InferredType {
        let (Choice { value, finding }, dates) = (self.date_order, self.get_dates());
        let ty = match (ty, dates.offset) {
            _ if value.is_none() => return InferredType::from_text_kind(self.get_date_kind(), finding),
            (Type::TimestampTz { .. }, Uniformity::Uniform(offset)) => Type::TimestampTz { offset },
            _ => ty,
        };
        let date_order = value.filter(|_| dates.depends_on_order);
        InferredType::new(ParseFormat { date_order, ..ParseFormat::new(ty) }, None)
    }

    fn apply_override(&self, ty: Type) -> InferredType {
        match ty {
            _ if ty.is_number() => self.convert_numbers(ty),
            _ if ty.has_date() => self.convert_dates(ty),
            _ => InferredType::from_type(ty),
        }
    }

    fn detect_type(&self) -> InferredType {
        let statistics = self.statistics;
        let has_numbers = self.get_numbers().has_digits && !statistics.is_identifier_column(self.get_numbers());
        match statistics.value_count {
            0 if !statistics.has_null_tokens => InferredType::from_type(Type::Null),
            0 => {
                let position = statistics.first_null_token.keep_if(!statistics.markers.first_escaped_null.is_some());
                InferredType::from_text_kind(TextKind::Plain, FindingKind::OnlyNullTokens.if_at(position))
            }
            value_count if statistics.boolean_count == value_count => InferredType::from_type(Type::Boolean),
            _ if has_numbers && statistics.is_majority(statistics.number_count) => self.detect_number_type(),
            _ if statistics.is_majority(statistics.times.count) => InferredType::from_type(self.detect_time_type()),
            _ if statistics.is_majority(statistics.count_temporal_values()) => self.detect_date_type(),
            _ => InferredType::from_type(Type::TEXT),
        }
    }

    fn detect_number_type(&self) -> InferredType {
        let (statistics, numbers) = (self.statistics, self.get_numbers());
        let bare_count = statistics.number_count - statistics.unit_count;
        let has_units = statistics.unit_count > 0 && !statistics.is_nearly_all(bare_count);
        let has_mixed_separators = numbers.count < statistics.number_count;
        // Fixed-width codes with a suffix, such as Dutch postcodes, are not quantities.
        if has_units && numbers.integer_digits >= 4 && statistics.has_fixed_width_integers(numbers) {
            return InferredType::from_type(Type::TEXT);
        }
        let is_separator_known = (!has_mixed_separators || statistics.is_nearly_all(numbers.count))
            && (statistics.is_nearly_all(bare_count) || !self.has_assumed_separator());
        if has_units || numbers.currency == Uniformity::Mixed {
            let decimal_separator = self.decimal_separator.value.filter(|_| is_separator_known);
            return InferredType::from_text_kind(TextKind::Quantities(decimal_separator), None);
        }
        let finding = match statistics.value_count + statistics.unobserved_count - bare_count {
            _ if statistics.has_leading_zero => None,
            _ if bare_count == statistics.value_count && !has_mixed_separators => return self.choose_number_type(),
            0 => Some(FindingKind::MixedDecimalSeparators),
            count => statistics.is_nearly_all(bare_count).then_some(FindingKind::NonNumericValues(count)),
        };
        let kind = if is_separator_known { self.get_number_kind() } else { TextKind::Quantities(None) };
        let mut inferred = InferredType::from_text_kind(kind, finding.map(|kind| kind.at(numbers.first_mismatch)));
        inferred.findings.extend(self.decimal_separator.finding.filter(|_| is_separator_known && kind.is_orderable()));
        inferred
    }

    fn has_assumed_separator(&self) -> bool {
        self.decimal_separator.finding.is_some_and(|finding| finding.kind == FindingKind::AssumedDecimalPoint)
    }

    /// Returns the narrowest exact type of a column whose values are all numbers.
    fn choose_number_type(&self) -> InferredType {
        let numbers = self.get_numbers();
        let &NumberStatistics { integer_digits, min_scale, max_scale, .. } = numbers;
        let fall_back_to_text = |finding| InferredType::from_text_kind(self.get_number_kind(), Some(finding));
        let precision = (integer_digits + max_scale).max(1);
        let ty = match max_scale {
            _ if numbers.has_float && numbers.first_inexact_as_double.is_some() => {
                return fall_back_to_text(FindingKind::InexactAsDouble.at(numbers.first_inexact_as_double));
            }
            _ if numbers.has_float => Type::Double,
            0 if precision > Decimal::MAX_PRECISION => return InferredType::from_type(Type::TEXT),
            _ if precision > Decimal::MAX_PRECISION => {
                return fall_back_to_text(FindingKind::TooManyDigits.at(CellPosition::default()));
            }
            0 if !numbers.exceeds_bigint => Type::BigInt,
            _ => Type::Decimal(Decimal { precision, scale: max_scale, display_scale: min_scale.min(max_scale) }),
        };
        let mut inferred = self.convert_numbers(ty);
        if inferred.findings.is_empty() {
            inferred.findings.extend(FindingKind::FormattedNumbers.if_at(numbers.first_formatted));
        }
        if inferred.format.ty.as_decimal().is_some() {
            inferred.drops_trailing_zeros = numbers.max_zero_padded_scale > min_scale;
            inferred.drops_plus_sign = numbers.has_plus_sign;
        }
        inferred
    }

    fn detect_time_type(&self) -> Type {
        let (statistics, times) = (self.statistics, &self.statistics.times);
        match (times.has_duration, times.has_meridiem) {
            (false, _) if times.complete_count == statistics.value_count => Type::Time,
            (true, false) if times.complete_count == statistics.value_count => Type::Interval,
            // Beside `1:02:03`, `59:30` could be hours or minutes.
            _ if (1..times.count).contains(&times.complete_count) => Type::Text(TextKind::UnparsedDates),
            _ if times.count == statistics.value_count && !statistics.has_misordered_dates => Type::TEXT,
            _ => Type::Text(TextKind::Times),
        }
    }

    fn detect_date_type(&self) -> InferredType {
        let (statistics, dates) = (self.statistics, self.get_dates());
        let make_text = |finding| InferredType::from_text_kind(self.get_date_kind(), finding);
        if dates.count == statistics.value_count {
            return match dates.zoned_count {
                0 => self.convert_dates(if dates.has_time { Type::Timestamp } else { Type::Date }),
                zoned_count if zoned_count == dates.count => self.convert_dates(Type::TimestampTz { offset: 0 }),
                _ => make_text(Some(FindingKind::MixedTimeZones.at(CellPosition::default()))),
            };
        }
        if statistics.is_nearly_all(dates.count) {
            let count = statistics.value_count + statistics.unobserved_count - dates.count;
            make_text(Some(FindingKind::NonDateValues(count).at(dates.first_mismatch)))
        } else if dates.count == statistics.count_temporal_values() || statistics.date_count == statistics.value_count {
            let finding = FindingKind::MixedDateOrders.at(dates.first_mismatch);
            make_text((statistics.date_count == statistics.value_count).then_some(finding))
        } else {
            let kind = if statistics.has_misordered_dates { TextKind::UnparsedDates } else { TextKind::Plain };
            InferredType::from_text_kind(kind, None)
        }
    }

    /// Adjusts `detected` for a column in which the file format stored some numbers, dates or times as strings.
    fn keep_strings_as_text(&self, detected: InferredType) -> InferredType {
        let (statistics, ty) = (self.statistics, detected.format.ty);
        let parsed_count = statistics.number_count + statistics.date_count + statistics.times.count;
        let has_only_strings = statistics.string_count + statistics.unit_count == parsed_count;
        let kind = match ty {
            Type::Text(kind) => kind,
            _ if ty.is_number() && self.has_assumed_separator() => TextKind::Quantities(None),
            _ if ty.is_number() && statistics.has_fixed_width_integers(self.get_numbers()) => TextKind::Plain,
            _ if ty.is_number() => self.get_number_kind(),
            _ if has_only_strings && !statistics.has_misordered_dates => TextKind::Plain,
            _ if ty.has_date() => self.get_date_kind(),
            _ => TextKind::Times,
        };
        // The statistics of a sample do not bound the precision of a DECIMAL.
        let suggested_type = if statistics.unobserved_count > 0 && ty.is_number() { Type::Double } else { ty };
        let finding = FindingKind::StoredAsString(suggested_type).at(statistics.first_string);
        match ty {
            _ if has_only_strings => InferredType::from_text_kind(kind, None),
            Type::Text(_) => detected,
            _ => InferredType::from_text_kind(kind, Some(finding)),
        }
    }
}
