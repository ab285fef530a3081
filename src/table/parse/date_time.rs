//! Parsing of dates with an optional time and UTC offset.

use super::cursor::Cursor;
use super::time_of_day::{consume_time_of_day, parse_utc_offset};
use crate::table::Interval;

/// The order of day and month in an ambiguous date such as `03/04/2026`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum DateOrder {
    #[default]
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::DayFirst => Self::MonthFirst,
            Self::MonthFirst => Self::DayFirst,
        }
    }
}

/// The textual format of a date, ordered from least to most ambiguous.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DateStyle {
    /// `2026-01-31`.
    Iso,
    /// `2026/1/31`, `31 Jan 2026` or `2026年1月31日`.
    Unambiguous,
    /// `31.01.2026`: the day is first by convention.
    Dotted,
    /// `03/04/2026` or `03-04-2026`: either the day or the month may be first.
    Slashed,
    /// `03/04/26` or `3-Apr-26`. The year is assumed to be in 1969 to 2068.
    TwoDigitYear,
}

/// A parsed date, its optional time and UTC offset, and its textual format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ParsedDateTime {
    /// The local date in days since 1970-01-01; `utc_offset` is not applied.
    pub days: i64,
    /// The local time in microseconds since midnight.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub utc_offset: Option<i32>,
    pub style: DateStyle,
    /// Whether nonzero digits beyond microsecond precision were dropped.
    pub is_truncated: bool,
}

/// Parses an unambiguous date into days since 1970-01-01. A trailing time is ignored.
pub fn parse_date(text: &[u8]) -> Option<i64> {
    parse_unambiguous(text).map(|parsed| parsed.days)
}

fn parse_unambiguous(text: &[u8]) -> Option<ParsedDateTime> {
    ParsedDateTime::parse(text, DateOrder::DayFirst).filter(|parsed| parsed.style <= DateStyle::Dotted)
}

impl ParsedDateTime {
    /// Parses a date with an optional time. `order` applies if the format does not determine the day and month.
    pub fn parse(text: &[u8], order: DateOrder) -> Option<Self> {
        let mut cursor = Cursor(text.trim_ascii());
        let (year, month, day, style) = consume_date(&mut cursor, order)?;
        if year == 0 || !(1..=12).contains(&month) || !(1..=days_in_month(year, month)).contains(&day) {
            return None;
        }
        let days = days_from_civil(year, month, day).into();
        if cursor.is_at_end() {
            return Some(Self { days, time: None, utc_offset: None, style, is_truncated: false });
        }
        if !cursor.consume("T") {
            cursor.consume(",");
            cursor.consume_spaces();
        }
        let time = consume_time_of_day(&mut cursor)?;
        Some(Self {
            days,
            time: Some(time.micros),
            utc_offset: parse_utc_offset(cursor)?,
            style,
            is_truncated: time.is_truncated,
        })
    }

    /// Returns microseconds since 1970-01-01 00:00:00: in UTC if there is a `utc_offset`, otherwise in local time.
    pub fn to_micros(self) -> i64 {
        self.days * Interval::MICROS_PER_DAY + self.time.unwrap_or(0)
            - i64::from(self.utc_offset.unwrap_or(0)) * 1_000_000
    }
}

/// Consumes a date and returns its year, month, day and style, without validating them against the calendar.
fn consume_date(cursor: &mut Cursor, order: DateOrder) -> Option<(u32, u32, u32, DateStyle)> {
    let initial_len = cursor.0.len();
    if let Some(year) = cursor.consume_number(4, 4) {
        if cursor.consume("年") {
            let month = cursor.consume_number(1, 2).filter(|_| cursor.consume("月"))?;
            return Some((
                year,
                month,
                cursor.consume_number(1, 2).filter(|_| cursor.consume("日"))?,
                DateStyle::Unambiguous,
            ));
        }
        let separator = cursor.consume_one_of(b"-/.")?;
        let (month, has_month_name) = cursor
            .consume_number(1, 2)
            .map(|month| (month, false))
            .or_else(|| Some((consume_month_name(cursor)?, true)))?;
        cursor.consume_one_of(&[separator])?;
        let day = cursor.consume_number(1, 2)?;
        let is_iso = separator == b'-' && !has_month_name && initial_len - cursor.0.len() == 10;
        return Some((year, month, day, if is_iso { DateStyle::Iso } else { DateStyle::Unambiguous }));
    }
    if !cursor.0.iter().any(u8::is_ascii_digit) {
        return None;
    }
    skip_weekday(cursor);
    let (month, day, style) = if let Some(first) = consume_day(cursor) {
        let separator = cursor.consume_one_of(b"-/.");
        // Czech and formal German have `31. 1. 2026`.
        let is_spaced = separator == Some(b'.') && cursor.consume_spaces();
        if let Some(second) = separator.and_then(|_| cursor.consume_number(1, 2)) {
            let style =
                if cursor.consume_one_of(&[separator?])? == b'.' { DateStyle::Dotted } else { DateStyle::Slashed };
            if is_spaced {
                cursor.consume_spaces();
            }
            if order == DateOrder::DayFirst { (second, first, style) } else { (first, second, style) }
        } else {
            cursor.consume_spaces();
            // Spanish and Portuguese have `31 de enero de 2026`.
            let has_preposition = cursor.consume("de ");
            let month = consume_month_name(cursor)?;
            skip_separator(cursor);
            if has_preposition && !cursor.consume("de ") {
                return None;
            }
            (month, first, DateStyle::Unambiguous)
        }
    } else {
        let month = consume_month_name(cursor)?;
        skip_separator(cursor);
        let day = consume_day(cursor)?;
        skip_separator(cursor);
        (month, day, DateStyle::Unambiguous)
    };
    match cursor.consume_number(4, 4) {
        Some(year) => Some((year, month, day, style)),
        None => cursor
            .consume_number(2, 2)
            .map(|year| (year + if year < 69 { 2000 } else { 1900 }, month, day, DateStyle::TwoDigitYear)),
    }
}

/// Consumes a day of the month with an optional ordinal suffix: `3` or `3rd`.
fn consume_day(cursor: &mut Cursor) -> Option<u32> {
    let day = cursor.consume_number(1, 2)?;
    let _has_suffix = cursor.0.first().is_some_and(u8::is_ascii_alphabetic)
        && ["st", "nd", "rd", "th", "er"].iter().any(|suffix| cursor.consume(suffix));
    Some(day)
}

/// Skips the separator between the components of a date that has a month name.
fn skip_separator(cursor: &mut Cursor) {
    cursor.consume_one_of(b"-/.,");
    cursor.consume_spaces();
}

/// The names of each month in English, which is first, and in German, French, Spanish, Italian, Portuguese, Dutch and
/// the Scandinavian languages. A name that is a prefix of another name of its month is omitted.
const MONTH_NAMES: [&[&str]; 12] = [
    &["january", "jänner", "janvier", "enero", "gennaio", "janeiro", "januari"],
    &["february", "février", "febrero", "febbraio", "fevereiro", "februari"],
    &["march", "märz", "mrz", "mars", "marzo", "março", "maart", "mrt", "marts"],
    &["april", "avril", "abril", "aprile"],
    &["may", "mayo", "maggio", "maio", "mei", "maj"],
    &["june", "juin", "junio", "giugno", "junho"],
    &["july", "juillet", "julio", "luglio", "julho"],
    &["august", "août", "agosto", "augustus", "augusti"],
    &["september", "septembre", "septiembre", "settembre", "setembro"],
    &["october", "oktober", "octobre", "octubre", "ottobre", "outubro"],
    &["november", "novembre", "noviembre", "novembro"],
    &["december", "dezember", "décembre", "diciembre", "dicembre", "dezembro", "desember"],
];

/// Returns whether `word` is `name`, or a prefix of at least three bytes, in any ASCII case.
fn is_abbreviation(word: &[u8], name: &str) -> bool {
    word.len() >= 3 && name.as_bytes().get(..word.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(word))
}

pub fn is_english_month_name(word: &str) -> bool {
    MONTH_NAMES.iter().any(|names| is_abbreviation(word.as_bytes(), names[0]))
}

/// Consumes a word of ASCII and Latin-1 letters if `find` accepts it, and returns the result of `find`.
fn consume_word<T>(cursor: &mut Cursor, find: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    let mut lookahead = *cursor;
    let word = lookahead.consume_while(|&byte| byte.is_ascii_alphabetic() || matches!(byte, 0xc3 | 0x80..0xc0));
    (word.len() >= 3).then(|| find(word))?.inspect(|_| *cursor = lookahead)
}

fn consume_month_name(cursor: &mut Cursor) -> Option<u32> {
    consume_word(cursor, |word| {
        let index = MONTH_NAMES.iter().position(|names| names.iter().any(|name| is_abbreviation(word, name)))?;
        // Only this abbreviation fits two months: juin and juillet.
        (!word.eq_ignore_ascii_case(b"jui")).then_some(index as u32 + 1)
    })
}

fn skip_weekday(cursor: &mut Cursor) {
    const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    if consume_word(cursor, |word| WEEKDAYS.iter().find(|name| is_abbreviation(word, name))).is_some() {
        skip_separator(cursor);
    }
}

/// Returns the number of days in `month`. Like [`days_from_civil`], it compiles without branches, so loops vectorize.
#[inline(always)]
pub fn days_in_month(year: u32, month: u32) -> u32 {
    let is_leap = year & (if year.is_multiple_of(25) { 15 } else { 3 }) == 0;
    if month == 2 { 28 + u32::from(is_leap) } else { 30 + ((month ^ month >> 3) & 1) }
}

/// Converts a date in the years 1 to 9999 to days since 1970-01-01. Other inputs return an unspecified value and do
/// not panic.
#[inline(always)]
pub fn days_from_civil(year: u32, month: u32, day: u32) -> i32 {
    // Years are counted from March, which puts the leap day last.
    let (year, month) = if month <= 2 { (year.wrapping_sub(1), month + 9) } else { (year, month - 3) };
    let (year, month) = (year & 0xffff, month & 0xff);
    let centuries = (year * 5243) >> 19;
    let days_before_year = year * 365 + year / 4 - centuries + centuries / 4;
    let days_before_month = (979 * month + 15) >> 5;
    (days_before_year + days_before_month + (day & 0xff)) as i32 - 719_469
}
