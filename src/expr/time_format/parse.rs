//! Parses text in a time format.
//!
//! The fields that are present determine a time, with 1900-01-01 00:00:00 supplying the others. Every parsed field is
//! then checked against that time, so text whose fields contradict each other, or are out of range, does not match.

use jiff::tz::TimeZone;

use super::Field::{self, *};
use super::{Item, LocalTime, TimeFormat, format_error};
use crate::expr::calendar::{self, DAY, HOUR, MINUTE, SECOND};
use crate::expr::time_zone;
use crate::runtime::Result;

const DEFAULT_YEAR: i64 = 1900;
const FIELD_COUNT: usize = Second as usize + 1;

#[derive(Default)]
struct ParsedFields<'a> {
    /// Indexed by [`Field`].
    values: [Option<i64>; FIELD_COUNT],
    fraction_micros: i64,
    offset_seconds: Option<i64>,
    zone_name: Option<&'a [u8]>,
    epoch_seconds: Option<i64>,
}

impl TimeFormat {
    /// Like [`Self::new`], but also rejects a format whose fields cannot be combined into one time.
    pub fn new_parsable(format: &str) -> Result<Self> {
        let parsed = Self::new(format)?;
        let has_any = |fields: &[Field]| parsed.iter_fields().any(|field| fields.contains(&field));
        let (has_year, has_iso_year) = (has_any(&[Year, ShortYear]), has_any(&[IsoYear]));
        if has_year && !has_iso_year && has_any(&[IsoWeek]) && !has_any(&[Day, DayOfYear]) {
            return Err(format_error(format, "the ISO week %V needs the ISO year").with_help("write %G for the year"));
        }
        if has_iso_year && !has_year && has_any(&[Month, Day, DayOfYear, SundayWeek, MondayWeek]) {
            let error = format_error(format, "the ISO year %G determines a date only with the ISO week %V");
            return Err(error.with_help("write %Y for the year"));
        }
        if parsed.0.contains(&Item::EpochSeconds) && parsed.iter_fields().next().is_some() {
            return Err(format_error(format, "%s cannot be combined with a field of a date or a time"));
        }
        Ok(parsed)
    }

    fn iter_fields(&self) -> impl Iterator<Item = Field> {
        self.0.iter().filter_map(|item| match *item {
            Item::Number { field, .. } | Item::Name { field, .. } => Some(field),
            _ => None,
        })
    }

    /// Returns the microseconds since 1970-01-01, in UTC if the format has a time zone.
    pub fn parse(&self, text: &[u8]) -> Option<i64> {
        let mut fields = self.read_fields(text)?;
        if let Some(seconds) = fields.epoch_seconds {
            return calendar::check_range(seconds.checked_mul(SECOND)?.checked_add(fields.fraction_micros)?);
        }
        let local_micros = calendar::check_range(fields.resolve_date()? * DAY + fields.resolve_time()?)?;
        let time = LocalTime::new(local_micros);
        if self.iter_fields().any(|field| fields.get(field).is_some_and(|value| value != time.get_field(field))) {
            return None;
        }
        match (fields.offset_seconds, fields.zone_name) {
            (Some(seconds), _) => Some(local_micros - seconds * SECOND),
            (_, Some(name)) => time_zone::to_instant(&TimeZone::get(str::from_utf8(name).ok()?).ok()?, local_micros),
            _ => Some(local_micros),
        }
    }

    fn read_fields<'a>(&self, text: &'a [u8]) -> Option<ParsedFields<'a>> {
        let is_space = |item: &Item| matches!(item, Item::Literal(byte) if byte.is_ascii_whitespace());
        let (mut fields, mut scanner) = (ParsedFields::default(), Scanner(text.trim_ascii()));
        for (index, item) in self.0.iter().enumerate() {
            match *item {
                // A run of whitespace matches any such run. The text has none left at either end.
                Item::Literal(_) if is_space(item) => {
                    let is_optional = index == 0 || is_space(&self.0[index - 1]) || scanner.0.is_empty();
                    (scanner.skip_whitespace() || is_optional).then_some(())?;
                }
                Item::Literal(byte) => scanner.consume(&[byte]).then_some(())?,
                Item::Number { field, width, padding } => {
                    if padding == Some(b' ') {
                        scanner.skip_whitespace();
                    }
                    fields.set(field, scanner.read_number(1, width)?)?;
                }
                Item::Name { field, names, max_len } => {
                    let name_index =
                        names.iter().position(|name| scanner.consume_name(&name[..name.len().min(max_len)]))?;
                    fields.set(field, name_index as i64 + field.get_first_named_value())?;
                }
                Item::Fraction { digit_count } => {
                    let len_before = scanner.0.len();
                    let digits = scanner.read_number(1, digit_count as usize)?;
                    fields.fraction_micros = digits * 10i64.pow(9 - (len_before - scanner.0.len()) as u32) / 1000;
                }
                Item::Offset { .. } => fields.offset_seconds = Some(scanner.read_offset()?),
                Item::ZoneName if matches!(scanner.0, [b'+' | b'-', ..]) => {
                    fields.offset_seconds = Some(scanner.read_offset()?)
                }
                Item::ZoneName => {
                    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte);
                    fields.zone_name =
                        Some(scanner.take_while(usize::MAX, is_name_byte)).filter(|name| !name.is_empty());
                    fields.zone_name?;
                }
                Item::EpochSeconds => {
                    fields.epoch_seconds = Some(scanner.read_sign().unwrap_or(1) * scanner.read_number(1, 18)?)
                }
            }
        }
        scanner.0.is_empty().then_some(fields)
    }
}

impl ParsedFields<'_> {
    fn get(&self, field: Field) -> Option<i64> {
        self.values[field as usize]
    }

    /// Returns `None` if `field` already has another value.
    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        (*self.values[field as usize].get_or_insert(value) == value).then_some(())
    }

    /// Exempts `fields` from the check against the resolved time.
    fn clear(&mut self, fields: &[Field]) {
        fields.iter().for_each(|&field| self.values[field as usize] = None);
    }

    /// Returns the days since 1970-01-01.
    fn resolve_date(&mut self) -> Option<i64> {
        let expand_year = |short_year: i64| short_year + if short_year < 69 { 2000 } else { 1900 };
        let parsed_year = self.get(Year).or(self.get(ShortYear).map(expand_year));
        let year = parsed_year.unwrap_or(DEFAULT_YEAR);
        let days_since_sunday = self.get(Weekday).or(self.get(IsoWeekday));
        let days_since_monday = days_since_sunday.map(|days| (days + 6) % 7);
        let new_year = calendar::date_to_days(year, 1, 1)?;
        if self.get(Day).or(self.get(DayOfYear)).is_none() {
            if self.get(IsoYear).or(self.get(IsoWeek)).is_some() {
                // ISO week 1 contains 4 January.
                let january_4 = calendar::date_to_days(self.get(IsoYear).unwrap_or(year), 1, 4)?;
                let first_monday = january_4 - calendar::count_days_since_monday(january_4);
                return Some(first_monday + 7 * (self.get(IsoWeek).unwrap_or(1) - 1) + days_since_monday.unwrap_or(0));
            }
            for (field, new_year_offset, day_offset) in [
                (SundayWeek, calendar::count_days_since_sunday(new_year), days_since_sunday.map(|days| days % 7)),
                (MondayWeek, calendar::count_days_since_monday(new_year), days_since_monday),
            ] {
                let Some(week) = self.get(field) else { continue };
                // The first and last weeks extend into the adjacent years.
                self.clear(&[field, Year, ShortYear]);
                let week_start = new_year + (7 - new_year_offset) % 7 + 7 * (week - 1);
                let overlaps_year = (new_year - 6..=calendar::date_to_days(year, 12, 31)?).contains(&week_start);
                return overlaps_year.then_some(week_start + day_offset.unwrap_or(0));
            }
        }
        if parsed_year.and(self.get(DayOfYear).or(self.get(Month).and(self.get(Day)))).is_none() {
            // The weekday of a default date is meaningless.
            (self.get(Weekday).is_none_or(|weekday| weekday < 7)
                && self.get(IsoWeekday).is_none_or(|weekday| (1..=7).contains(&weekday)))
            .then_some(())?;
            self.clear(&[Weekday, IsoWeekday]);
        }
        match self.get(DayOfYear) {
            Some(day_of_year) => Some(new_year + day_of_year - 1),
            None => calendar::date_to_days(year, self.get(Month).unwrap_or(1), self.get(Day).unwrap_or(1)),
        }
    }

    /// Returns the microseconds since midnight.
    fn resolve_time(&mut self) -> Option<i64> {
        let hour = match (self.get(Meridiem), self.get(Hour12), self.get(Hour)) {
            (Some(meridiem), Some(hour), _) => hour % 12 + 12 * meridiem,
            // With AM or PM, %H is on the 12-hour clock.
            (Some(meridiem), None, hour) => {
                self.clear(&[Hour]);
                Some(hour.unwrap_or(0)).filter(|&hour| hour <= 12)? % 12 + 12 * meridiem
            }
            (None, hour12, hour) => hour.or(hour12).unwrap_or(0),
        };
        let [minute, second] = [Minute, Second].map(|field| self.get(field).unwrap_or(0));
        Some(hour * HOUR + minute * MINUTE + second * SECOND + self.fraction_micros)
    }
}

/// The unread part of the text.
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    fn take_while(&mut self, max_len: usize, predicate: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take(max_len).take_while(|byte| predicate(byte)).count());
        taken
    }

    /// Returns whether there was any whitespace.
    fn skip_whitespace(&mut self) -> bool {
        !self.take_while(usize::MAX, u8::is_ascii_whitespace).is_empty()
    }

    fn consume(&mut self, prefix: &[u8]) -> bool {
        self.0.strip_prefix(prefix).map(|remaining| self.0 = remaining).is_some()
    }

    /// Like [`Self::consume`], ignoring letter case.
    fn consume_name(&mut self, name: &str) -> bool {
        let prefix = self.0.get(..name.len()).filter(|prefix| prefix.eq_ignore_ascii_case(name.as_bytes()));
        prefix.is_some_and(|prefix| self.consume(prefix))
    }

    fn read_number(&mut self, min_digits: usize, max_digits: usize) -> Option<i64> {
        let digits = self.take_while(max_digits, u8::is_ascii_digit);
        (digits.len() >= min_digits)
            .then(|| digits.iter().fold(0, |number, digit| 10 * number + i64::from(digit - b'0')))
    }

    fn read_sign(&mut self) -> Option<i64> {
        if self.consume(b"-") { Some(-1) } else { self.consume(b"+").then_some(1) }
    }

    /// Reads `Z`, `±HH`, `±HHMM`, `±HH:MM` or `±HH:MM:SS`, and returns the offset in seconds.
    fn read_offset(&mut self) -> Option<i64> {
        if self.consume(b"Z") {
            return Some(0);
        }
        let (sign, hours) = (self.read_sign()?, self.read_number(2, 2)?);
        let mut read_component = |needs_colon: bool| match self.0 {
            [b':', b'0'..=b'9', ..] => self.consume(b":").then(|| self.read_number(2, 2))?,
            [b'0'..=b'9', ..] if !needs_colon => self.read_number(2, 2),
            _ => Some(0),
        };
        let (minutes, seconds) = (read_component(false)?, read_component(true)?);
        (hours < 24 && minutes < 60 && seconds < 60).then_some(sign * (3600 * hours + 60 * minutes + seconds))
    }
}
