//! Parsing of times of day, durations and UTC offsets.

use super::cursor::{Cursor, parse_digits};
use crate::table::Interval;

const MICROS_PER_SECOND: i64 = 1_000_000;

/// A parsed time of day, in microseconds since midnight.
pub(super) struct TimeOfDay {
    pub micros: i64,
    /// Whether nonzero digits beyond microsecond precision were dropped.
    pub is_truncated: bool,
}

/// Parses a time such as `10:30`, `10:30:00.25` or `9:30 PM` into microseconds since midnight.
pub fn parse_time(text: &[u8]) -> Option<i64> {
    parse_time_of_day(text).map(|time| time.micros)
}

/// Parses like [`parse_time`], but returns `None` if `text` exceeds microsecond precision.
pub fn parse_exact_time(text: &[u8]) -> Option<i64> {
    parse_time_of_day(text).filter(|time| !time.is_truncated).map(|time| time.micros)
}

/// Parses a duration such as `25:10:00`, `-0:30`, or `2 days 01:00:00.5`, in which the days have their own sign.
/// Returns `None` if `text` exceeds microsecond precision.
pub fn parse_duration(text: &[u8]) -> Option<Interval> {
    let consume_sign = |cursor: &mut Cursor| if cursor.consume_one_of(b"+-") == Some(b'-') { -1 } else { 1 };
    let mut cursor = Cursor(text.trim_ascii());
    let (mut sign, mut amount, mut days) = (consume_sign(&mut cursor), cursor.consume_number(1, 6)?, 0);
    if cursor.consume(" days") || cursor.consume(" day") {
        days = sign * amount as i32;
        if cursor.is_at_end() {
            return Some(Interval { days, ..Interval::default() });
        }
        cursor.consume(",");
        cursor.consume_spaces();
        (sign, amount) = (consume_sign(&mut cursor), cursor.consume_number(1, 6)?);
    }
    let consume_field = |cursor: &mut Cursor| {
        cursor.consume(":").then(|| cursor.consume_number(2, 2))?.filter(|&count| count < 60).map(i64::from)
    };
    let mut micros = (i64::from(amount) * 60 + consume_field(&mut cursor)?) * 60 * MICROS_PER_SECOND;
    if !cursor.is_at_end() {
        micros += consume_field(&mut cursor)? * MICROS_PER_SECOND;
        micros += consume_fraction(&mut cursor).filter(|fraction| !fraction.is_truncated)?.micros;
    }
    cursor.is_at_end().then_some(Interval { months: 0, days, micros: i64::from(sign) * micros })
}

fn parse_time_of_day(text: &[u8]) -> Option<TimeOfDay> {
    let mut cursor = Cursor(text.trim_ascii());
    consume_time_of_day(&mut cursor).filter(|_| cursor.is_at_end())
}

/// Parses the optional fraction (as microseconds) and UTC offset that follow the seconds of an ISO timestamp. Returns
/// `None` if `text` contains anything else, or if the fraction exceeds microsecond precision.
#[inline]
pub fn parse_timestamp_suffix(text: &[u8]) -> Option<(i64, Option<i32>)> {
    let mut cursor = Cursor(text);
    let fraction = consume_fraction(&mut cursor).filter(|fraction| !fraction.is_truncated)?;
    Some((fraction.micros, parse_utc_offset(cursor)?))
}

pub(super) fn consume_time_of_day(cursor: &mut Cursor) -> Option<TimeOfDay> {
    let mut hour = cursor.consume_number(1, 2)?;
    let (minute, mut second, mut fraction) = (consume_minute(cursor)?, 0, TimeOfDay { micros: 0, is_truncated: false });
    if cursor.consume(":") {
        second = cursor.consume_number(2, 2)?;
        fraction = consume_fraction(cursor)?;
    } else if cursor.consume("分")
        && let Some(seconds) = cursor.consume_number(1, 2)
    {
        second = cursor.consume("秒").then_some(seconds)?;
    }
    let mut lookahead = *cursor;
    lookahead.consume_spaces();
    if let Some(meridiem) = lookahead.consume_one_of(b"AaPp")
        && lookahead.consume("m")
    {
        hour = (1..=12).contains(&hour).then_some(hour % 12 + if matches!(meridiem, b'P' | b'p') { 12 } else { 0 })?;
        *cursor = lookahead;
    }
    let seconds = i64::from(hour * 3600 + minute * 60 + second);
    (hour < 24 && minute < 60 && second < 60)
        .then_some(TimeOfDay { micros: seconds * MICROS_PER_SECOND + fraction.micros, ..fraction })
}

fn consume_minute(cursor: &mut Cursor) -> Option<u32> {
    if cursor.consume(":") {
        cursor.consume_number(2, 2)
    } else {
        cursor.consume("時").then(|| cursor.consume_number(1, 2))?
    }
}

#[inline]
fn consume_fraction(cursor: &mut Cursor) -> Option<TimeOfDay> {
    if cursor.consume_one_of(b".,").is_none() {
        return Some(TimeOfDay { micros: 0, is_truncated: false });
    }
    let digits = Some(cursor.consume_digits()).filter(|digits| !digits.is_empty())?;
    let (micro_digits, excess_digits) = digits.split_at(digits.len().min(6));
    let micros = parse_digits(micro_digits) * [0, 100_000, 10_000, 1000, 100, 10, 1][micro_digits.len()];
    Some(TimeOfDay { micros: micros.into(), is_truncated: excess_digits.iter().any(|&digit| digit != b'0') })
}

/// Parses all remaining input as a UTC offset, in seconds east. Returns `Some(None)` if no input remains.
#[inline]
pub(super) fn parse_utc_offset(mut cursor: Cursor) -> Option<Option<i32>> {
    match cursor.0 {
        [] => return Some(None),
        [b'Z' | b'z'] => return Some(Some(0)),
        _ => {}
    }
    cursor.consume_spaces();
    if (cursor.consume("UTC") || cursor.consume("GMT")) && cursor.is_at_end() {
        return Some(Some(0));
    }
    let sign = if cursor.consume_one_of(b"+-")? == b'-' { -1 } else { 1 };
    let (hours, minutes) = match cursor.consume_number(4, 4) {
        Some(hhmm) => (hhmm / 100, hhmm % 100),
        None => (cursor.consume_number(1, 2)?, if cursor.consume(":") { cursor.consume_number(2, 2)? } else { 0 }),
    };
    (cursor.is_at_end() && hours <= 18 && minutes < 60).then_some(Some(sign * (hours * 3600 + minutes * 60) as i32))
}
