//! Formatting of dates, times, timestamps and intervals.

use std::io::Write;
use std::ops::RangeInclusive;

use super::short_text::{ASCII_ZEROS, BLOCK_SIZE, ShortText, extract_block_digits, extract_digits};
use crate::runtime::cpu::{map_block, run_vectorized};
use crate::table::Interval;

const MICROS_PER_SECOND: u64 = 1_000_000;
/// The days in 400 years, the period of the Gregorian calendar.
const DAYS_PER_ERA: i64 = 146_097;
/// The days from 0000-03-01 to 1970-01-01. A year that starts in March has its leap day last.
const UNIX_EPOCH_DAYS: i64 = 719_468;
/// The range 0000-03-01 to 9999-12-31, in days since 1970-01-01.
const FOUR_DIGIT_YEARS: RangeInclusive<i64> = -UNIX_EPOCH_DAYS..=2_932_896;

/// Converts `days` since 1970-01-01 to a year, month and day. The year before 1 is 0.
#[inline]
pub fn civil_from_days(days: i64) -> (i64, u32, u32) {
    let (year, month, day) = civil_from_year_zero_days((days.rem_euclid(DAYS_PER_ERA) + UNIX_EPOCH_DAYS) as u32);
    (i64::from(year) + 400 * days.div_euclid(DAYS_PER_ERA), month, day)
}

/// Converts `days` since 0000-03-01 to a year, month and day. Measured in quarter days, all centuries have the same
/// length, as do all years within a century.
#[inline(always)]
fn civil_from_year_zero_days(days: u32) -> (u32, u32, u32) {
    let quarter_days = 4 * days + 3;
    let (century, century_quarter_days) =
        (quarter_days / DAYS_PER_ERA as u32, (quarter_days % DAYS_PER_ERA as u32) | 3);
    let (year, day_of_year) = (100 * century + century_quarter_days / 1461, century_quarter_days % 1461 / 4);
    // From March on, every five months have 153 days.
    let fifth_days = 5 * day_of_year + 2;
    let (month, day) = (fifth_days / 153, fifth_days % 153 / 5 + 1);
    if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
}

/// Converts `days` since 1970-01-01 to the number `yyyymmdd`.
#[inline(always)]
fn to_yyyymmdd(days: i64) -> u32 {
    let (year, month, day) = civil_from_year_zero_days((days + UNIX_EPOCH_DAYS) as u32);
    year * 10_000 + month * 100 + day
}

/// Formats the `digits` of a [`to_yyyymmdd`] number as `yyyy-mm-dd`, followed by `suffix` unless it is zero.
#[inline(always)]
fn format_date_digits(digits: u64, suffix: u8) -> ShortText {
    let low = digits & 0xffff_ffff | (digits >> 32 & 0xffff) << 40 | u64::from_le_bytes(*b"0000-00-");
    ShortText::from_words(low, digits >> 48 | ASCII_ZEROS >> 48 | u64::from(suffix) << 16, 10 + u64::from(suffix != 0))
}

/// Converts `seconds` since midnight to the number `hhmmss`.
#[inline(always)]
fn to_hhmmss(seconds: u32) -> u32 {
    seconds + 40 * (seconds / 60) + 4000 * (seconds / 3600)
}

/// Formats the `digits` of a [`to_hhmmss`] number and the microsecond digits in `fraction` as `hh:mm:ss.ffffff`,
/// without trailing fractional zeros.
#[inline(always)]
fn format_time_digits(digits: u64, fraction: u64) -> ShortText {
    let spaced = digits >> 16 & 0xffff | (digits >> 32 & 0xffff) << 24 | digits >> 48 << 48;
    let len = 16 - u64::from((fraction >> 8).leading_zeros() / 8);
    ShortText::from_words(
        spaced | u64::from_le_bytes(*b"00:00:00"),
        fraction >> 8 | u64::from_le_bytes(*b".0000000"),
        len,
    )
}

/// Formats `days` into `out`, each followed by `suffix` unless it is zero. Returns false if any date is outside
/// [`FOUR_DIGIT_YEARS`].
pub(super) fn try_format_dates(days: &[i64], suffix: u8, out: &mut [ShortText]) -> bool {
    run_vectorized(
        #[inline(always)]
        || {
            if !days.iter().fold(true, |all_in_range, day| all_in_range & FOUR_DIGIT_YEARS.contains(day)) {
                return false;
            }
            for (days, out) in days.chunks(BLOCK_SIZE).zip(out.chunks_mut(BLOCK_SIZE)) {
                for (short, &digits) in out.iter_mut().zip(&extract_block_digits(&map_block(days, to_yyyymmdd))) {
                    *short = format_date_digits(digits, suffix);
                }
            }
            true
        },
    )
}

/// Formats up to [`BLOCK_SIZE`] timestamps, each as two halves: its date and its time. Returns `None` if any date is
/// outside [`FOUR_DIGIT_YEARS`].
pub(super) fn try_format_timestamp_halves(
    micros: &[i64],
    utc_offset: Option<i32>,
) -> Option<[[ShortText; BLOCK_SIZE]; 2]> {
    let (mut days, mut seconds, mut fractions) = ([0; BLOCK_SIZE], [0; BLOCK_SIZE], [0; BLOCK_SIZE]);
    for (index, &micros) in micros.iter().enumerate().take(BLOCK_SIZE) {
        let (day, time) = split_local_timestamp(micros, utc_offset);
        (days[index], seconds[index], fractions[index]) =
            (day, (time / MICROS_PER_SECOND) as u32, (time % MICROS_PER_SECOND) as u32);
    }
    let [mut dates, mut times] = [[ShortText::EMPTY; BLOCK_SIZE]; 2];
    run_vectorized(
        #[inline(always)]
        || {
            let (digits, fractions) =
                (extract_block_digits(&map_block(&seconds, to_hhmmss)), extract_block_digits(&fractions));
            for index in 0..BLOCK_SIZE {
                times[index] = format_time_digits(digits[index], fractions[index]);
            }
        },
    );
    try_format_dates(&days, if utc_offset.is_some() { b'T' } else { b' ' }, &mut dates).then_some([dates, times])
}

/// Splits the timestamp `micros` into its local day at `utc_offset` and the microseconds since that day's midnight.
#[inline(always)]
fn split_local_timestamp(micros: i64, utc_offset: Option<i32>) -> (i64, u64) {
    let local_micros = micros.saturating_add(i64::from(utc_offset.unwrap_or(0)) * MICROS_PER_SECOND as i64);
    (local_micros.div_euclid(Interval::MICROS_PER_DAY), local_micros.rem_euclid(Interval::MICROS_PER_DAY) as u64)
}

#[inline]
pub(super) fn write_date(out: &mut Vec<u8>, days: i64) {
    if FOUR_DIGIT_YEARS.contains(&days) {
        return format_date_digits(extract_digits(to_yyyymmdd(days)), 0).append_to(out);
    }
    if days.unsigned_abs() == i32::MAX as u64 {
        return write_infinity(out, days);
    }
    let (year, month, day) = civil_from_days(days);
    let _ = write!(out, "{}{:04}-{month:02}-{day:02}", if year < 0 { "-" } else { "" }, year.abs());
}

/// Appends `infinity` or `-infinity`. DuckDB stores infinite dates and timestamps in Parquet as the maximum magnitude.
fn write_infinity(out: &mut Vec<u8>, sign: i64) {
    out.extend_from_slice(if sign < 0 { b"-infinity" } else { b"infinity" });
}

/// Appends a time such as `10:00:00`, with fractional seconds if nonzero. The hours of an interval may exceed 99.
#[inline]
pub(super) fn write_time(out: &mut Vec<u8>, micros: u64) {
    let (seconds, fraction) = (micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND);
    let hours = seconds / 3600;
    if hours >= 100 {
        super::number::write_integer(out, hours as i64 / 100);
    }
    let digits = extract_digits(to_hhmmss((seconds % (100 * 3600)) as u32));
    format_time_digits(digits, extract_digits(fraction as u32)).append_to(out);
}

/// Appends `2026-01-31 10:00:00` or, with a `utc_offset`, `2026-01-31T10:00:00Z` or `2026-01-31T19:00:00+09:00`.
#[inline]
pub(super) fn write_timestamp(out: &mut Vec<u8>, micros: i64, utc_offset: Option<i32>) {
    if micros.unsigned_abs() == i64::MAX.unsigned_abs() {
        return write_infinity(out, micros);
    }
    let (day, time) = split_local_timestamp(micros, utc_offset);
    write_date(out, day);
    out.push(if utc_offset.is_some() { b'T' } else { b' ' });
    write_time(out, time);
    write_utc_offset(out, utc_offset);
}

pub(super) fn write_utc_offset(out: &mut Vec<u8>, utc_offset: Option<i32>) {
    match utc_offset {
        None => {}
        Some(0) => out.push(b'Z'),
        Some(seconds) => {
            out.push(if seconds < 0 { b'-' } else { b'+' });
            write_time(out, u64::from(seconds.unsigned_abs()) * MICROS_PER_SECOND);
            out.truncate(out.len() - if seconds % 60 == 0 { ":00".len() } else { 0 });
        }
    }
}

/// Appends an interval such as `1 year 2 months 3 days 04:00:00`, omitting zero components.
pub(super) fn write_interval(out: &mut Vec<u8>, Interval { months, days, micros }: Interval) {
    let start = out.len();
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count != 0 {
            let _ = write!(out, "{count} {unit}{} ", if count.unsigned_abs() == 1 { "" } else { "s" });
        }
    }
    if micros == 0 && out.len() > start {
        out.pop();
        return;
    }
    if micros < 0 {
        out.push(b'-');
    }
    write_time(out, micros.unsigned_abs());
}
