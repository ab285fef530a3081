//! Collects the statistics of dates, once for each order of day and month, and those of times and booleans.

use super::{MAX_UNPARSED_VALUES, TypeStatisticsCollector};
use crate::input::inference::date_shape::{is_date_like, is_ordered_as_text};
use crate::input::inference::dates::DateScan;
use crate::input::inference::type_statistics::{CellPosition, DateStatistics, Uniformity};
use crate::table::parse::{self, DateOrder, DateStyle, ParsedDateTime};

impl TypeStatisticsCollector<'_> {
    pub(super) fn observe_iso_dates(&mut self, scan: &DateScan, count: usize, first_row: usize) {
        let &DateScan { has_time, zoned_count, offset, .. } = scan;
        self.statistics.value_count += count;
        self.statistics.date_count += count;
        self.statistics.dates =
            [DateStatistics { count, has_time, zoned_count, offset, ..DateStatistics::default() }; 2];
        self.record_number_mismatch(first_row);
    }

    pub(super) fn observe_date(&mut self, row: usize) -> bool {
        let (position, field) = (self.get_position(row), self.fields.get(row).trim_ascii());
        let is_date = |date_time: &ParsedDateTime| match date_time.style {
            _ if date_time.is_truncated => false,
            // `1.2.10`, which has no zero padding, is more often a version number than a date.
            DateStyle::TwoDigitYear => {
                self.overrides.date_order.is_some()
                    || field.len() >= "01.02.10".len()
                    || field.iter().any(|&byte| byte == b'/' || byte.is_ascii_alphabetic())
            }
            _ => true,
        };
        let parse = |order| ParsedDateTime::parse(field, order).filter(is_date);
        let preferred = self.overrides.date_order.unwrap_or(self.statistics.pick_likelier_order());
        let (preferred_date, other_order) = (parse(preferred), preferred.opposite());
        // As with decimal separators, an order that is far behind skips the values that the other one has parsed.
        let can_skip = self.statistics.get_dates(other_order).count + MAX_UNPARSED_VALUES
            < self.statistics.get_dates(preferred).count;
        let other_date = match preferred_date {
            Some(date_time) if date_time.style < DateStyle::Dotted => preferred_date,
            Some(_) if can_skip => None,
            None if !field[0].is_ascii_digit() => None,
            _ => parse(other_order),
        };
        let (day_first, month_first) =
            if preferred == DateOrder::DayFirst { (preferred_date, other_date) } else { (other_date, preferred_date) };
        for (totals, date_time) in self.statistics.dates.iter_mut().zip([day_first, month_first]) {
            totals.merge(&date_time.map_or(
                DateStatistics { first_mismatch: position, ..DateStatistics::default() },
                |date_time| DateStatistics {
                    count: 1,
                    first_mismatch: CellPosition::default(),
                    has_time: date_time.time.is_some(),
                    zoned_count: date_time.utc_offset.is_some().into(),
                    offset: date_time.utc_offset.map_or(Uniformity::None, Uniformity::Uniform),
                    depends_on_order: date_time.style >= DateStyle::Dotted,
                    first_ambiguous:
                        position.keep_if(date_time.style >= DateStyle::Slashed && day_first != month_first),
                    first_short_year: position.keep_if(date_time.style == DateStyle::TwoDigitYear),
                },
            ));
        }
        let Some(date_time) = day_first.or(month_first) else { return false };
        self.statistics.date_count += 1;
        self.statistics.has_misordered_dates |= !is_ordered_as_text(field);
        self.record_number_mismatch(row);
        // A format without a date type stores a date as an ISO string.
        if date_time.style != DateStyle::Iso {
            self.record_if_string(row);
        }
        true
    }

    pub(super) fn observe_boolean_or_time(&mut self, row: usize) -> bool {
        let field = self.fields.get(row).trim_ascii();
        if field.eq_ignore_ascii_case(b"true") || field.eq_ignore_ascii_case(b"false") {
            if self.fields.is_string(row) {
                return false;
            }
            self.statistics.boolean_count += 1;
        } else if !self.observe_time(row, field) {
            return false;
        }
        self.record_number_mismatch(row);
        self.record_date_mismatch(row);
        true
    }

    fn observe_time(&mut self, row: usize, field: &[u8]) -> bool {
        if !matches!(field, [b'0'..=b'9' | b'-' | b'+', ..]) || !field.contains(&b':') {
            return false;
        }
        let (is_time, is_duration) = (parse::parse_exact_time(field).is_some(), parse::parse_duration(field).is_some());
        if !is_time && !is_duration {
            return false;
        }
        // Without seconds or AM/PM, `10:30` could be minutes and seconds, a score or a verse, so it stays text.
        let is_complete = !is_duration || field.iter().filter(|&&byte| byte == b':').count() == 2;
        let times = &mut self.statistics.times;
        times.count += 1;
        times.complete_count += usize::from(is_complete);
        times.has_duration |= !is_time;
        times.has_meridiem |= !is_duration;
        self.statistics.has_misordered_dates |= !is_ordered_as_text(field);
        self.record_if_string(row);
        true
    }

    /// Observes a value that no parser accepts. Returns whether it nevertheless looks like a date or a time.
    pub(super) fn observe_date_like(&mut self, row: usize) -> bool {
        let field = self.fields.get(row).trim_ascii();
        let is_date_like = std::str::from_utf8(field).is_ok_and(is_date_like)
            || ParsedDateTime::parse(field, self.statistics.pick_likelier_order()).is_some();
        if is_date_like {
            self.statistics.date_like_count += 1;
            self.statistics.has_misordered_dates |= !is_ordered_as_text(field);
        }
        is_date_like
    }
}
