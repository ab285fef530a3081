//! Collects the type statistics of one block: in bulk for the fields that a kernel parsed, and one by one for the rest.
//!
//! Once the block is known to be text, only a sample of its remaining fields is observed, to find its
//! [`TextKind`](crate::table::TextKind).

mod numbers;
mod temporal;

use super::TypeOverrides;
use super::kernel::{KernelOutput, KernelValues};
use super::null_tokens::{is_null_token, is_standard_null_token};
use super::type_statistics::{CellPosition, TypeStatistics, Uniformity};
use crate::input::raw_fields::RawFields;

/// A block is known to be text once this many values, and more than half of those observed, cannot be converted.
const MAX_UNPARSED_VALUES: usize = 32;

/// Testing for a unit or a date layout is slow, so it stops after this many values if none was a quantity.
const MAX_PLAIN_CLASSIFICATIONS: usize = 6;

/// Maximum number of further fields that are observed in a block of text.
const TEXT_SAMPLE_SIZE: usize = 128;

/// Number of sampled fields between two checks of whether the block is plain text, which ends the sampling.
const PLAIN_TEXT_CHECK_INTERVAL: usize = 16;

pub fn collect_type_statistics(
    fields: RawFields,
    block_index: usize,
    scan: &KernelOutput,
    overrides: TypeOverrides,
) -> TypeStatistics {
    let mut collector = TypeStatisticsCollector {
        statistics: TypeStatistics::default(),
        fields,
        block_index,
        overrides,
        classified_count: 0,
    };
    if scan.accepted_count > 0 {
        collector.statistics.markers.observe_quoting(fields, scan.first_accepted_row);
        match &scan.values {
            KernelValues::Numbers(numbers) => {
                collector.observe_plain_numbers(numbers, scan.accepted_count, scan.first_accepted_row)
            }
            KernelValues::Dates(dates) => {
                collector.observe_iso_dates(dates, scan.accepted_count, scan.first_accepted_row)
            }
            KernelValues::Empty => {}
        }
    }
    match scan.values {
        KernelValues::Empty => collector.observe_rows(0..fields.len()),
        _ => collector.observe_rows(scan.rejected_rows.iter().map(|&row| row as usize)),
    }
    if collector.statistics.number_count > 0 {
        collector.observe_widths();
    }
    collector.statistics
}

struct TypeStatisticsCollector<'a> {
    statistics: TypeStatistics,
    fields: RawFields<'a>,
    block_index: usize,
    overrides: TypeOverrides,
    /// Number of unparsed values that were tested for a unit or a date layout.
    classified_count: usize,
}

impl TypeStatisticsCollector<'_> {
    fn get_position(&self, row: usize) -> CellPosition {
        CellPosition::new(self.block_index, row)
    }

    fn record_number_mismatch(&mut self, row: usize) {
        let position = self.get_position(row);
        for numbers in &mut self.statistics.numbers {
            numbers.first_mismatch = numbers.first_mismatch.min(position);
        }
    }

    fn record_date_mismatch(&mut self, row: usize) {
        let position = self.get_position(row);
        self.statistics.dates.iter_mut().for_each(|dates| dates.first_mismatch = dates.first_mismatch.min(position));
    }

    /// Records a parsed value that stays text, if the file format stored it as a string.
    fn record_if_string(&mut self, row: usize) {
        if self.fields.is_string(row) {
            self.statistics.string_count += 1;
            self.statistics.first_string = self.statistics.first_string.min(self.get_position(row));
        }
    }

    fn observe_rows(&mut self, mut rows: impl ExactSizeIterator<Item = usize>) {
        while self.overrides.ty.is_some() || !self.is_text() {
            let Some(row) = rows.next() else { return };
            self.observe_row(row);
        }
        // The step is odd, so that the sample includes both kinds of alternating rows.
        let (mut unobserved_count, step) = (rows.len(), rows.len().div_ceil(TEXT_SAMPLE_SIZE) | 1);
        for (sample_index, row) in rows.step_by(step).enumerate() {
            if sample_index.is_multiple_of(PLAIN_TEXT_CHECK_INTERVAL) && self.is_plain_text() {
                self.statistics.value_count += unobserved_count;
                return;
            }
            self.observe_row(row);
            unobserved_count -= 1;
        }
        self.statistics.unobserved_count = unobserved_count;
    }

    fn is_text(&self) -> bool {
        let statistics = &self.statistics;
        let unconvertible_count = statistics.count_unconvertible_values();
        unconvertible_count >= MAX_UNPARSED_VALUES && 2 * unconvertible_count > statistics.value_count
            || self.has_zero_padded_numbers()
    }

    fn has_zero_padded_numbers(&self) -> bool {
        self.statistics.has_leading_zero && 2 * self.statistics.number_count > self.statistics.value_count
    }

    /// Returns whether enough values have been observed to rule out that most of the block's values are quantities.
    fn is_plain_text(&self) -> bool {
        let statistics = &self.statistics;
        let quantity_count = statistics.number_count + statistics.count_temporal_values();
        statistics.count_significant_values() >= MAX_UNPARSED_VALUES / 2 && !statistics.is_majority(2 * quantity_count)
            || self.has_zero_padded_numbers()
                && statistics.is_identifier_column(statistics.get_numbers(statistics.pick_likelier_separator()))
    }

    fn observe_row(&mut self, row: usize) {
        let field = self.fields.get(row);
        if is_null_token(field) {
            return self.observe_null_token(row);
        }
        self.statistics.value_count += 1;
        self.statistics.markers.observe_quoting(self.fields, row);
        if self.statistics.tokens.count_if_known(self.fields, row) {
            return;
        }
        // The kinds are mutually exclusive, so try the most likely one first.
        let is_parsed = if self.statistics.number_count > 0 {
            self.observe_number(row) || self.observe_date(row) || self.observe_boolean_or_time(row)
        } else {
            self.observe_boolean_or_time(row) || self.observe_date(row) || self.observe_number(row)
        };
        if is_parsed {
            return;
        }
        if !field.iter().any(u8::is_ascii_digit) {
            return self.statistics.tokens.insert(self.fields, row);
        }
        let has_quantities = self.statistics.number_count + self.statistics.count_temporal_values() > 0;
        if has_quantities || self.classified_count < MAX_PLAIN_CLASSIFICATIONS {
            self.classified_count += 1;
            if !self.observe_date_like(row) {
                self.observe_number_with_unit(row);
            }
        }
    }

    fn observe_null_token(&mut self, row: usize) {
        let (field, position, statistics) = (self.fields.get(row), self.get_position(row), &mut self.statistics);
        statistics.has_null_tokens |= !self.fields.is_null(row);
        if field.is_empty() {
            return;
        }
        statistics.markers.observe_field(self.fields, self.block_index, row);
        if !is_standard_null_token(field) {
            statistics.first_placeholder = statistics.first_placeholder.min(position);
        } else if !statistics.first_null_token.is_some() && field.iter().any(u8::is_ascii_alphabetic) {
            statistics.first_null_token = position;
        }
    }

    /// Records whether all fields have the same width. That matters only for numbers that cannot be converted.
    fn observe_widths(&mut self) {
        let statistics = &mut self.statistics;
        let widths = self.fields.starts.iter().zip(self.fields.ends).map(|(start, end)| end - start);
        statistics.width = match statistics.string_count + statistics.unit_count < statistics.number_count {
            true => Uniformity::Mixed,
            false => {
                widths.filter(|&width| width > 0).map(Uniformity::Uniform).fold(Uniformity::None, Uniformity::merge)
            }
        };
    }
}
