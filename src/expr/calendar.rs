//! Scalar date and time calculations.
//!
//! A *local* time is the wall-clock time at which a value is displayed, in microseconds since 1970-01-01 00:00:00. For
//! a TIMESTAMPTZ it includes the UTC offset of the type.

use std::ops::RangeInclusive;

use crate::table::format::civil_from_days;
use crate::table::parse::{DateOrder, DateStyle, ParsedDateTime, days_from_civil, days_in_month};
use crate::table::{Interval, TextKind, Type};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = Interval::MICROS_PER_DAY;

/// The range of a computed date, 0001-01-01 to 9999-12-31, in days since 1970-01-01.
pub const VALID_DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

fn get_offset_micros(ty: Type) -> i64 {
    match ty {
        Type::TimestampTz { offset } => i64::from(offset) * SECOND,
        _ => 0,
    }
}

/// Converts a stored DATE, TIME, TIMESTAMP or TIMESTAMPTZ value to local time.
#[inline]
pub fn to_local(stored: i64, ty: Type) -> i64 {
    if ty == Type::Date { stored.saturating_mul(DAY) } else { stored.saturating_add(get_offset_micros(ty)) }
}

/// Converts a local time to the representation of `ty`. A DATE drops the time of day, and a TIME drops the date.
#[inline]
pub fn to_stored(local_micros: i64, ty: Type) -> i64 {
    match ty {
        Type::Date => local_micros.div_euclid(DAY),
        Type::Time => local_micros.rem_euclid(DAY),
        _ => local_micros.saturating_sub(get_offset_micros(ty)),
    }
}

/// Returns `local_micros` if its date is within [`VALID_DAYS`].
pub fn check_range(local_micros: i64) -> Option<i64> {
    VALID_DAYS.contains(&local_micros.div_euclid(DAY)).then_some(local_micros)
}

/// Returns the days since 1970-01-01, or `None` if the date is invalid.
pub fn date_to_days(year: i64, month: i64, day: i64) -> Option<i64> {
    let is_valid = (1..=9999).contains(&year)
        && (1..=12).contains(&month)
        && (1..=days_in_month(year as u32, month as u32).into()).contains(&day);
    is_valid.then(|| days_from_civil(year as u32, month as u32, day as u32).into())
}

/// Converts days since 1970-01-01 to months since January of the year 0.
pub fn to_month_index(days: i64) -> i64 {
    let (year, month, _) = civil_from_days(days);
    year * 12 + i64::from(month) - 1
}

pub fn count_days_since_monday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

pub fn count_days_since_sunday(days: i64) -> i64 {
    count_days_since_monday(days + 1)
}

/// Converts days since 1970-01-01 to the 1-based day of the year.
pub fn to_day_of_year(days: i64) -> i64 {
    let (year, month, day) = civil_from_days(days);
    let year = year.rem_euclid(400) as u32 + 400;
    (days_from_civil(year, month, day) - days_from_civil(year, 1, 1) + 1).into()
}

/// Returns the Thursday of the ISO week that contains `days`. The week belongs to the year of that day.
fn find_thursday(days: i64) -> i64 {
    days - count_days_since_monday(days) + 3
}

pub fn to_iso_year(days: i64) -> i64 {
    civil_from_days(find_thursday(days)).0
}

pub fn to_iso_week(days: i64) -> i64 {
    (to_day_of_year(find_thursday(days)) + 6) / 7
}

/// Returns the date of `day` in the month `month_index` (see [`to_month_index`]), in days since 1970-01-01. `day` is
/// clamped to the length of the month.
pub fn clamp_day_to_month(month_index: i64, day: u32) -> Option<i64> {
    let (year, month) = (u32::try_from(month_index.div_euclid(12)).ok()?, month_index.rem_euclid(12) as u32 + 1);
    date_to_days(year.into(), month.into(), day.min(days_in_month(year, month)).into())
}

/// Adds `interval` to a local time: first its months, then its days, then its microseconds.
pub fn add_interval(local_micros: i64, interval: Interval) -> Option<i64> {
    let mut days = local_micros.div_euclid(DAY);
    if interval.months != 0 {
        days = clamp_day_to_month(to_month_index(days) + i64::from(interval.months), civil_from_days(days).2)?;
    }
    let midnight = (days + i64::from(interval.days)).checked_mul(DAY)?;
    check_range(midnight.checked_add(local_micros.rem_euclid(DAY))?.checked_add(interval.micros)?)
}

/// Parses a date or timestamp by the rules of CAST. Returns its local time and the type that its format implies.
pub fn parse_date_time(text: &[u8], kind: TextKind) -> Option<(i64, Type)> {
    let parsed = match kind {
        TextKind::Dates(order) => ParsedDateTime::parse(text, order)?,
        _ => ParsedDateTime::parse(text, DateOrder::DayFirst).filter(|parsed| parsed.style <= DateStyle::Dotted)?,
    };
    let ty = match parsed {
        ParsedDateTime { utc_offset: Some(offset), .. } => Type::TimestampTz { offset },
        ParsedDateTime { time: Some(_), .. } => Type::Timestamp,
        _ => Type::Date,
    };
    Some((parsed.days * DAY + parsed.time.unwrap_or(0), ty))
}

/// Converts a local time of type `from` to the representation of `to`. A conversion between two TIMESTAMPTZ types
/// preserves the instant.
#[inline]
pub fn convert_local(local_micros: i64, from: Type, to: Type) -> i64 {
    to_stored(
        local_micros,
        if matches!((from, to), (Type::TimestampTz { .. }, Type::TimestampTz { .. })) { from } else { to },
    )
}
