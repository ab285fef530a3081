//! Time units, interval arithmetic and interval parsing.

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::decimal::{self, power_of_ten};
use crate::table::Interval;
use crate::table::parse::{self, ParsedDecimal};

/// A named unit of time, as a multiple of one interval field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Months(i64),
    Days(i64),
    Micros(i64),
}

/// The names of each unit. Every name also accepts a plural `s`.
pub const UNITS: [(&[&str], Unit); 13] = [
    (&["year", "yr", "y"], Unit::Months(12)),
    (&["quarter"], Unit::Months(3)),
    (&["month", "mon"], Unit::Months(1)),
    (&["week", "w", "weekofyear"], Unit::Days(7)),
    (&["day", "d", "dayofmonth"], Unit::Days(1)),
    (&["hour", "hr", "h"], Unit::Micros(HOUR)),
    (&["minute", "min", "m"], Unit::Micros(MINUTE)),
    (&["second", "sec", "s"], Unit::Micros(SECOND)),
    (&["millisecond", "msec", "ms"], Unit::Micros(1000)),
    (&["microsecond", "usec", "us"], Unit::Micros(1)),
    (&["decade"], Unit::Months(120)),
    (&["century", "centuries"], Unit::Months(1200)),
    (&["millennium", "millennia"], Unit::Months(12_000)),
];

impl Unit {
    pub fn from_name(name: &str) -> Option<Self> {
        let find_unit =
            |name: &str| UNITS.iter().find(|(names, _)| names.iter().any(|alias| alias.eq_ignore_ascii_case(name)));
        find_unit(name).or_else(|| find_unit(name.strip_suffix(['s', 'S'])?)).map(|&(_, unit)| unit)
    }

    /// Returns the interval of `count` units, or `None` on overflow.
    pub fn to_interval(self, count: ParsedDecimal) -> Option<Interval> {
        let mut unit = Interval::default();
        match self {
            Self::Months(months) => unit.months = months as i32,
            Self::Days(days) => unit.days = days as i32,
            Self::Micros(micros) => unit.micros = micros,
        }
        scale(unit, count.digits, power_of_ten(count.scale))
    }
}

/// Multiplies `interval` by `numerator / denominator`. A fraction of a month carries into days, at 30 days per month,
/// and a fraction of a day into microseconds.
pub fn scale(interval: Interval, numerator: i128, denominator: i128) -> Option<Interval> {
    let (numerator, denominator) = (numerator.checked_mul(denominator.signum())?, denominator.checked_abs()?);
    let scale_with_carry = |field: i64, carry: i128, carry_factor: i64| {
        numerator
            .checked_mul(field.into())?
            .checked_add(carry.checked_rem(denominator)?.checked_mul(carry_factor.into())?)
    };
    let months = scale_with_carry(interval.months.into(), 0, 0)?;
    let days = scale_with_carry(interval.days.into(), months, 30)?;
    let micros = scale_with_carry(interval.micros, days, DAY)?;
    Some(Interval {
        months: (months / denominator).try_into().ok()?,
        days: (days / denominator).try_into().ok()?,
        micros: decimal::divide_rounding(micros, denominator).try_into().ok()?,
    })
}

pub fn add(a: Interval, b: Interval) -> Option<Interval> {
    Some(Interval {
        months: a.months.checked_add(b.months)?,
        days: a.days.checked_add(b.days)?,
        micros: a.micros.checked_add(b.micros)?,
    })
}

pub fn negate(interval: Interval) -> Option<Interval> {
    scale(interval, -1, 1)
}

/// Parses an interval such as `90 minutes`, `1 year 2 months`, `3 days 04:05:06` or `2h ago`. A number without a unit
/// is in seconds.
pub fn parse_interval(text: &str) -> Option<Interval> {
    let mut remaining = text.trim_ascii();
    if let Some(seconds) = parse::parse_decimal(remaining.as_bytes()) {
        return Unit::Micros(SECOND).to_interval(seconds);
    }
    let mut total = None;
    while !remaining.is_empty() && !remaining.eq_ignore_ascii_case("ago") {
        let amount = take_token(&mut remaining, |c| c.is_ascii_digit() || "+-.:".contains(c));
        let component = match amount.contains(':') {
            true => parse_time_span(amount)?,
            false => Unit::from_name(take_token(&mut remaining, |c| c.is_ascii_alphabetic()))?
                .to_interval(parse::parse_decimal(amount.as_bytes())?)?,
        };
        total = Some(add(total.unwrap_or_default(), component)?);
    }
    if remaining.is_empty() { total } else { negate(total?) }
}

/// Removes and returns the longest prefix of `remaining` whose characters satisfy `predicate`. Skips the spaces and
/// commas after it.
fn take_token<'a>(remaining: &mut &'a str, predicate: impl Fn(char) -> bool) -> &'a str {
    let (token, tail) = remaining.split_at(remaining.find(|c| !predicate(c)).unwrap_or(remaining.len()));
    *remaining = tail.trim_start_matches([' ', ',']);
    token
}

/// Parses `[+-]hours:minutes[:seconds]`, such as `-36:30` or `04:05:06.5`.
fn parse_time_span(text: &str) -> Option<Interval> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut units = [HOUR, MINUTE, SECOND].into_iter();
    let length = unsigned.split(':').try_fold(Interval::default(), |length, field| {
        let count = parse::parse_decimal(field.as_bytes()).filter(|count| count.digits >= 0)?;
        add(length, Unit::Micros(units.next()?).to_interval(count)?)
    })?;
    if text.starts_with('-') { negate(length) } else { Some(length) }
}
