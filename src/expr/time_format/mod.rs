//! The format strings of `strftime` and `strptime`, with DuckDB's specifiers and the common ones of POSIX.

mod parse;
mod write;

use super::calendar::{self, DAY, HOUR, MINUTE, SECOND};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::format::civil_from_days;

#[rustfmt::skip]
const MONTH_NAMES: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];
const WEEKDAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
/// The length of an abbreviated name, and a length that truncates no name.
const ABBREVIATED: usize = 3;
const FULL: usize = usize::MAX;

pub struct TimeFormat(Vec<Item>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Literal(u8),
    /// `padding` is the byte that fills the number to `width`, if any.
    Number {
        field: Field,
        width: usize,
        padding: Option<u8>,
    },
    /// `names` has one entry per value of `field`. Each is truncated to `max_len` bytes.
    Name {
        field: Field,
        names: &'static [&'static str],
        max_len: usize,
    },
    /// The fraction of a second.
    Fraction {
        digit_count: u32,
    },
    Offset {
        always_has_minutes: bool,
    },
    ZoneName,
    EpochSeconds,
}

/// An integer property of a local time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Year,
    ShortYear,
    IsoYear,
    Month,
    Day,
    DayOfYear,
    IsoWeek,
    /// Week 1 starts on the first Sunday of the year.
    SundayWeek,
    /// Week 1 starts on the first Monday of the year.
    MondayWeek,
    /// Sunday is 0.
    Weekday,
    /// Monday is 1.
    IsoWeekday,
    Hour,
    Hour12,
    /// AM is 0 and PM is 1.
    Meridiem,
    Minute,
    Second,
}

/// A local time with its calendar date, which several fields need.
struct LocalTime {
    days: i64,
    date: (i64, u32, u32),
    time_micros: i64,
}

impl LocalTime {
    fn new(local_micros: i64) -> Self {
        let days = local_micros.div_euclid(DAY);
        Self { days, date: civil_from_days(days), time_micros: local_micros.rem_euclid(DAY) }
    }

    fn get_field(&self, field: Field) -> i64 {
        let Self { days, date: (year, month, day), time_micros } = *self;
        let count_weeks = |days_into_week: i64| (calendar::to_day_of_year(days) + 6 - days_into_week) / 7;
        match field {
            Field::Year => year,
            Field::ShortYear => year.rem_euclid(100),
            Field::IsoYear => calendar::to_iso_year(days),
            Field::Month => month.into(),
            Field::Day => day.into(),
            Field::DayOfYear => calendar::to_day_of_year(days),
            Field::IsoWeek => calendar::to_iso_week(days),
            Field::SundayWeek => count_weeks(calendar::count_days_since_sunday(days)),
            Field::MondayWeek => count_weeks(calendar::count_days_since_monday(days)),
            Field::Weekday => calendar::count_days_since_sunday(days),
            Field::IsoWeekday => calendar::count_days_since_monday(days) + 1,
            Field::Hour => time_micros / HOUR,
            Field::Hour12 => (time_micros / HOUR + 11) % 12 + 1,
            Field::Meridiem => time_micros / (12 * HOUR),
            Field::Minute => time_micros % HOUR / MINUTE,
            Field::Second => time_micros % MINUTE / SECOND,
        }
    }
}

impl Field {
    /// Returns the value of the first entry of [`Item::Name::names`].
    fn get_first_named_value(self) -> i64 {
        (self == Self::Month).into()
    }
}

impl TimeFormat {
    pub fn new(format: &str) -> Result<Self> {
        let (mut items, mut remaining) = (Vec::new(), format);
        while let Some((literal, after_percent)) = remaining.split_once('%') {
            items.extend(literal.bytes().map(Item::Literal));
            let specifier_len =
                after_percent.ceil_char_boundary(1 + usize::from(after_percent.starts_with(['-', ':'])));
            let specifier;
            (specifier, remaining) = after_percent.split_at(specifier_len);
            match (find_expansion(specifier), find_item(specifier)) {
                (Some(expansion), _) => items.extend(Self::new(expansion)?.0),
                (_, Some(item)) => items.push(item),
                _ => {
                    let error =
                        format_error(format, &format!("{} is not a specifier", quote_value(&format!("%{specifier}"))));
                    return Err(
                        error.with_help("the common specifiers are %Y %m %d %H %M %S; write %% for a percent sign")
                    );
                }
            }
        }
        items.extend(remaining.bytes().map(Item::Literal));
        Ok(Self(items))
    }

    /// Returns whether text in this format identifies an instant rather than a local time.
    pub fn has_time_zone(&self) -> bool {
        self.0.iter().any(|item| matches!(item, Item::Offset { .. } | Item::ZoneName | Item::EpochSeconds))
    }
}

/// Returns the format that `specifier` abbreviates.
fn find_expansion(specifier: &str) -> Option<&'static str> {
    Some(match specifier {
        "c" => "%Y-%m-%d %H:%M:%S",
        "x" | "F" => "%Y-%m-%d",
        "X" | "T" => "%H:%M:%S",
        "D" => "%m/%d/%y",
        "R" => "%H:%M",
        "t" => "\t",
        _ => return None,
    })
}

fn find_item(specifier: &str) -> Option<Item> {
    let number = |field, width| Item::Number { field, width, padding: Some(b'0') };
    let space_padded = |field| Item::Number { field, width: 2, padding: Some(b' ') };
    let name = |field, names, max_len| Item::Name { field, names, max_len };
    Some(match specifier {
        "Y" => number(Field::Year, 4),
        "y" => number(Field::ShortYear, 2),
        "G" => number(Field::IsoYear, 4),
        "m" => number(Field::Month, 2),
        "d" => number(Field::Day, 2),
        "j" => number(Field::DayOfYear, 3),
        "V" => number(Field::IsoWeek, 2),
        "U" => number(Field::SundayWeek, 2),
        "W" => number(Field::MondayWeek, 2),
        "w" => number(Field::Weekday, 1),
        "u" => number(Field::IsoWeekday, 1),
        "H" => number(Field::Hour, 2),
        "I" => number(Field::Hour12, 2),
        "M" => number(Field::Minute, 2),
        "S" => number(Field::Second, 2),
        "e" => space_padded(Field::Day),
        "k" => space_padded(Field::Hour),
        "l" => space_padded(Field::Hour12),
        "b" | "h" => name(Field::Month, &MONTH_NAMES[..], ABBREVIATED),
        "B" => name(Field::Month, &MONTH_NAMES, FULL),
        "a" => name(Field::Weekday, &WEEKDAY_NAMES, ABBREVIATED),
        "A" => name(Field::Weekday, &WEEKDAY_NAMES, FULL),
        "p" => name(Field::Meridiem, &["AM", "PM"], FULL),
        "P" => name(Field::Meridiem, &["am", "pm"], FULL),
        "g" => Item::Fraction { digit_count: 3 },
        "f" => Item::Fraction { digit_count: 6 },
        "n" => Item::Fraction { digit_count: 9 },
        "z" => Item::Offset { always_has_minutes: false },
        ":z" => Item::Offset { always_has_minutes: true },
        "Z" => Item::ZoneName,
        "s" => Item::EpochSeconds,
        "%" => Item::Literal(b'%'),
        _ => match find_item(specifier.strip_prefix('-')?)? {
            Item::Number { field, width, .. } => Item::Number { field, width, padding: None },
            _ => return None,
        },
    })
}

fn format_error(format: &str, reason: &str) -> Error {
    Error::new(ErrorKind::Value, format!("{} is not a format string: {reason}", quote_value(format)))
}
