//! Maps the time zone of a timestamp column to the single UTC offset that TIMESTAMPTZ has.

use std::ops::RangeInclusive;

use arrow_schema::TimeUnit;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::table::Column;

/// Parses an IANA name, or an offset such as `+05:30` or `-00:19:32`.
pub fn parse_zone(name: &str) -> Option<TimeZone> {
    match name {
        "" | "Z" | "UTC" => Some(TimeZone::UTC),
        _ => DateTimeParser::new().parse_time_zone(name).ok(),
    }
}

/// Returns the offset of `zone` in seconds, if it is constant over the range that `find_range` returns, in `unit`s.
pub fn find_common_offset(
    zone: &TimeZone,
    unit: TimeUnit,
    find_range: impl FnOnce() -> Option<RangeInclusive<i64>>,
) -> Option<i32> {
    if let Ok(offset) = zone.to_fixed_offset() {
        return Some(offset.seconds());
    }
    let range = find_range().unwrap_or(i64::MIN..=i64::MAX);
    if range.is_empty() {
        return Some(0);
    }
    let (first, last) = (to_timestamp(*range.start(), unit), to_timestamp(*range.end(), unit));
    let offset = zone.to_offset(first);
    let mut transitions = zone.following(first).take_while(|transition| transition.timestamp() <= last);
    transitions.all(|transition| transition.offset() == offset).then_some(offset.seconds())
}

/// Converts `instants`, in microseconds, to wall-clock times in `zone`. Infinite timestamps stay infinite.
pub fn to_local_times(instants: &Column, zone: &TimeZone) -> Column {
    let to_local_time = |&micros: &i64| match Timestamp::from_microsecond(micros) {
        Ok(instant) => micros + i64::from(zone.to_offset(instant).seconds()) * 1_000_000,
        Err(_) => micros,
    };
    Column::new(instants.as_ints().iter().map(to_local_time).collect::<Vec<_>>(), instants.nulls.clone())
}

/// Converts `count` `unit`s since 1970, rounding down to a second and saturating.
fn to_timestamp(count: i64, unit: TimeUnit) -> Timestamp {
    let units_per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let limit = if count < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(count.div_euclid(units_per_second)).unwrap_or(limit)
}
