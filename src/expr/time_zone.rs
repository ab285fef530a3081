//! Conversions between instants and the local times of a named time zone.
//!
//! Only offsets come from jiff, because its instants end a day before 9999-12-31 does.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use crate::table::format::civil_from_days;

/// Returns the time that the clocks of `zone` show at `instant_micros`.
pub fn to_local_time(zone: &TimeZone, instant_micros: i64) -> Option<i64> {
    let instant = Timestamp::from_second(instant_micros.div_euclid(SECOND).min(Timestamp::MAX.as_second())).ok()?;
    instant_micros.checked_add(i64::from(zone.to_offset(instant).seconds()) * SECOND)
}

/// Returns the instant at which the clocks of `zone` show `local_micros`. For a skipped or repeated time it is the later
/// of the two candidates, as in PostgreSQL.
pub fn to_instant(zone: &TimeZone, local_micros: i64) -> Option<i64> {
    let ((year, month, day), time) = (civil_from_days(local_micros.div_euclid(DAY)), local_micros.rem_euclid(DAY));
    let [hour, minute, second] = [time / HOUR, time % HOUR / MINUTE, time % MINUTE / SECOND].map(|field| field as i8);
    let local_time = DateTime::new(year.try_into().ok()?, month as i8, day as i8, hour, minute, second, 0).ok()?;
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { after: offset, .. }) = zone.to_ambiguous_timestamp(local_time).offset();
    Some(local_micros - i64::from(offset.seconds()) * SECOND)
}
