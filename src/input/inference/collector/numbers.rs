//! Collects the statistics of numbers, once for each decimal separator.

use super::{MAX_UNPARSED_VALUES, TypeStatisticsCollector};
use crate::input::inference::kernel::REJECTED;
use crate::input::inference::number_statistics::{NumberStatistics, is_inexact_as_double};
use crate::input::inference::numbers::NumberScan;
use crate::input::inference::type_statistics::CellPosition;
use crate::table::parse::{self, DecimalSeparator, LocaleNumber, Notation};

impl TypeStatisticsCollector<'_> {
    /// Returns whether a number that depends on its decimal separator may be parsed with `decimal_separator` in `row`.
    fn allows_separator(&self, decimal_separator: DecimalSeparator, row: usize) -> bool {
        let required_separator =
            if self.fields.is_typed(row) { Some(DecimalSeparator::Point) } else { self.overrides.decimal_separator };
        required_separator.is_none_or(|required| required == decimal_separator)
    }

    pub(super) fn observe_plain_numbers(&mut self, scan: &NumberScan, count: usize, first_row: usize) {
        let numbers = || scan.digits.iter().map(|digits| digits.unsigned_abs()).zip(scan.scales.iter().copied());
        let find_first = |is_possible: bool, predicate: fn((u64, u8)) -> bool| {
            is_possible
                .then(|| numbers().position(predicate))
                .flatten()
                .map_or_else(CellPosition::default, |row| self.get_position(row))
        };
        let first_fraction = find_first(scan.max_scale > 0, |(_, scale)| scale != 0 && scale != REJECTED);
        let with_scanned_separator = NumberStatistics {
            count,
            integer_digits: scan.integer_digits,
            min_scale: scan.min_scale,
            max_scale: scan.max_scale,
            max_zero_padded_scale: scan.max_zero_padded_scale,
            has_digits: true,
            has_quantity: scan.has_negative || scan.max_scale > 0,
            has_separator_proof: scan.has_proper_fraction,
            first_separator_dependent: first_fraction,
            first_inexact_as_double: find_first(scan.integer_digits + scan.max_scale > 15, |(magnitude, scale)| {
                is_inexact_as_double(magnitude.into(), scale)
            }),
            ..NumberStatistics::default()
        };
        // With the other separator, `1.234` is an integer with digit grouping, and `1.5` is not a number.
        let first_mismatch = match self.allows_separator(scan.decimal_separator.opposite(), first_row) {
            true => find_first(scan.max_scale > 0, |(magnitude, scale)| {
                !matches!((magnitude, scale), (_, 0 | REJECTED) | (1000..1_000_000, 3))
            }),
            false => first_fraction,
        };
        let with_other_separator = NumberStatistics {
            count: if first_mismatch.is_some() { 0 } else { count },
            first_mismatch,
            integer_digits: with_scanned_separator.integer_digits + with_scanned_separator.max_scale,
            min_scale: 0,
            max_scale: 0,
            max_zero_padded_scale: 0,
            has_quantity: scan.has_negative,
            has_separator_proof: first_fraction.is_some(),
            first_formatted: first_fraction,
            ..with_scanned_separator
        };
        self.statistics.value_count += count;
        self.statistics.number_count += count;
        self.statistics.numbers[scan.decimal_separator as usize] = with_scanned_separator;
        self.statistics.numbers[scan.decimal_separator.opposite() as usize] = with_other_separator;
        self.record_date_mismatch(first_row);
    }

    pub(super) fn observe_number(&mut self, row: usize) -> bool {
        let field = self.fields.get(row);
        if is_rounded_identifier(field) {
            self.statistics.first_rounded = self.statistics.first_rounded.min(self.get_position(row));
        }
        // Fast path: in a column known to have doubles with a decimal point, another value like `1.5e-07` only counts.
        if let [point @ NumberStatistics { has_float: true, has_quantity: true, .. }, comma] =
            &mut self.statistics.numbers
            && point.first_separator_dependent.is_some()
            && comma.first_mismatch.is_some()
            && matches!(field, [b'0'..=b'9', b'.', ..] | [b'-', b'0'..=b'9', b'.', ..])
            && !self.fields.is_string(row)
            && parse::parse_double(field).is_some()
        {
            point.count += 1;
            self.statistics.number_count += 1;
            self.record_date_mismatch(row);
            return true;
        }
        let is_number = self.observe_number_text(row, field, false);
        if is_number {
            self.record_if_string(row);
        }
        is_number
    }

    /// Observes a value that is not a number by itself, but may be one without its unit.
    pub(super) fn observe_number_with_unit(&mut self, row: usize) {
        let number = std::str::from_utf8(self.fields.get(row)).ok().and_then(parse::strip_unit);
        if number.is_some_and(|number| self.observe_number_text(row, number.as_bytes(), true)) {
            self.statistics.unit_count += 1;
        }
    }

    /// Parses `text`, the number in `row`, with each decimal separator. Returns whether either accepts it.
    fn observe_number_text(&mut self, row: usize, text: &[u8], has_unit: bool) -> bool {
        let (position, is_typed) = (self.get_position(row), self.fields.is_typed(row));
        let mut parsed: Option<NumberStatistics> = None;
        let preferred = self.statistics.pick_likelier_separator();
        for decimal_separator in [preferred, preferred.opposite()] {
            // A separator that is far behind cannot be chosen, so skip the values that the other one has parsed.
            let get_count = |decimal_separator| self.statistics.get_numbers(decimal_separator).count;
            if parsed.is_some_and(|parsed| parsed.first_separator_dependent.is_some())
                && get_count(decimal_separator) + MAX_UNPARSED_VALUES < get_count(preferred)
            {
                continue;
            }
            let numbers = parsed.filter(|parsed| !parsed.first_separator_dependent.is_some()).or_else(|| {
                let number = LocaleNumber::parse(text, decimal_separator).filter(|number| {
                    let overflows_double = number.notation != Notation::Positional && number.to_double().is_none();
                    !overflows_double && (!number.depends_on_separator || self.allows_separator(decimal_separator, row))
                })?;
                self.statistics.has_leading_zero |= number.has_leading_zero;
                let numbers = NumberStatistics::from_number(&number, position);
                // A format with a string type would have stored an identifier as a string.
                Some(NumberStatistics {
                    has_quantity: numbers.has_quantity || is_typed,
                    has_digits: numbers.has_digits || is_typed,
                    has_code_like: numbers.has_code_like && !has_unit,
                    has_separator_proof: numbers.has_separator_proof || has_unit,
                    ..numbers
                })
            });
            let totals = &mut self.statistics.numbers[decimal_separator as usize];
            match &numbers {
                Some(numbers) => totals.merge(numbers),
                None => totals.first_mismatch = totals.first_mismatch.min(position),
            }
            parsed = parsed.or(numbers);
        }
        if parsed.is_some() {
            self.statistics.number_count += 1;
            self.record_date_mismatch(row);
        }
        parsed.is_some()
    }
}

/// Returns whether `field` is how a spreadsheet abbreviates an integer of 12 or more digits: `5.01234E+12`.
#[inline]
fn is_rounded_identifier(field: &[u8]) -> bool {
    matches!(field, [b'1'..=b'9', fraction @ .., b'E', b'+', tens @ b'1'..=b'2', ones @ b'0'..=b'9']
        if [*tens, *ones] != *b"10" && matches!(fraction, [] | [b'.' | b',', ..]) && fraction.len() <= 6)
}
