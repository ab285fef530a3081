//! Functions that extract date parts and compute differences between dates.

use super::Function;
use super::dates::invalid_arguments_error;
use super::pattern_cache::{PatternArguments, as_constant_text, compile_pattern_kernel, value_error};
use super::signature::ParameterType::{Temporal, Text};
use super::signature::{BIGINT, DOUBLE, FunctionKind, Macro, ReturnType, define_prepared_scalar, define_scalar};
use crate::expr::calendar::{self, DAY, HOUR, MINUTE, SECOND};
use crate::expr::interval::{UNITS, Unit};
use crate::expr::operands::{Kernel, Operands};
use crate::expr::zone_mismatch_error;
use crate::plan::Expr;
use crate::runtime::cpu::map_items;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::format::civil_from_days;
use crate::table::parse::days_in_month;
use crate::table::{Column, Interval, Type, Value};

macro_rules! part {
    ($name:literal, $summary:literal, $result:literal) => {
        Function::new(concat!($name, "(date)"), $summary)
            .with_example(concat!($name, "(TIMESTAMP '2026-02-01 10:20:30')"), $result)
            .with_form(FunctionKind::Macro(Macro::Prefixed("date_part", $name)))
    };
}

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "date_part(part, date)",
        "`extract(part FROM date)`, also of a time or an interval. The parts are those below, `epoch`, `millisecond`, \
         `microsecond`, `decade`, `century` and `millennium`.",
    )
    .with_aliases(&["datepart"])
    .with_example("extract(year FROM DATE '2026-02-01')", "2026")
    .with_scalar(define_prepared_scalar(
        &[Text, Temporal],
        ReturnType::Inferred(infer_part_type),
        compile_date_part,
    )),
    part!("year", "The year.", "2026"),
    part!("quarter", "The quarter, 1 to 4.", "1"),
    part!("month", "The month, 1 to 12.", "2"),
    part!("week", "The ISO week, 1 to 53.", "5").with_aliases(&["weekofyear"]),
    part!("isoyear", "The year that its ISO week belongs to.", "2026"),
    part!("day", "The day of the month.", "1").with_aliases(&["dayofmonth"]),
    part!("dayofyear", "The day of the year; the part is also `doy`.", "32"),
    part!("dayofweek", "Sunday is 0 and Saturday 6; the part is also `dow`.", "0").with_aliases(&["weekday"]),
    part!("isodow", "Monday is 1 and Sunday 7.", "7"),
    part!("hour", "The hour, 0 to 23.", "10"),
    part!("minute", "The minute.", "20"),
    part!("second", "The whole seconds.", "30"),
    Function::new("epoch(date)", "Seconds since the start of 1970, or in an interval.")
        .with_example("epoch(INTERVAL 90 MINUTE)", "5400.0")
        .with_scalar(define_scalar(&[Temporal], DOUBLE, |operands| Ok(to_epoch_seconds(operands, 0)))),
    Function::new("epoch_ms(date)", "As `epoch`, in whole milliseconds. Given such a number, its timestamp.")
        .with_example("epoch_ms(TIMESTAMP '1970-01-01 00:00:01.5')", "1500")
        .with_scalar(define_scalar(&[Temporal], BIGINT, |operands| {
            Ok(operands.propagate_nulls(map_items(&to_epoch_micros(operands, 0), |micros| micros.div_euclid(1000))))
        })),
    Function::new("epoch_us(date)", "As `epoch`, in microseconds.")
        .with_example("epoch_us(INTERVAL 1 SECOND)", "1000000")
        .with_scalar(define_scalar(&[Temporal], BIGINT, |operands| {
            Ok(operands.propagate_nulls(to_epoch_micros(operands, 0)))
        })),
    Function::new(
        "date_diff(unit, start, end)",
        "The number of `unit` boundaries between them; for weeks, the number of whole weeks.",
    )
    .with_aliases(&["datediff"])
    .with_example("date_diff('month', DATE '2026-01-31', DATE '2026-02-01')", "1")
    .with_scalar(
        define_prepared_scalar(&[Text, Temporal, Temporal], BIGINT, compile_date_diff)
            .mark_fallible_if(has_dynamic_unit),
    ),
    Function::new("age(end, start)", "The interval between them, in years, months, days and time.")
        .with_example("age(DATE '2026-03-15', DATE '2024-01-10')", "2 years 2 months 5 days")
        .with_scalar(define_prepared_scalar(&[Temporal, Temporal], ReturnType::Fixed(Type::Interval), compile_age)),
];

pub fn parse_unit(name: &str, _: &str) -> Result<Unit> {
    Unit::from_name(name).ok_or_else(|| {
        let names: Vec<&str> = UNITS.iter().map(|(names, _)| names[0]).collect();
        value_error(format!("{} is not a unit of time", quote_value(name)))
            .with_help(format!("use one of {}", names.join(", ")))
    })
}

/// Returns whether `date_diff` in `unit` equals the difference of two counts from any fixed origin. This does not hold
/// for weeks.
pub fn is_boundary_count_unit(unit: &Expr) -> bool {
    let Some(Value::Text(name)) = unit.as_literal() else { return false };
    matches!(Unit::from_name(name), Some(Unit::Months(_) | Unit::Days(1) | Unit::Micros(_)))
}

pub fn has_dynamic_unit(arguments: &[Expr]) -> bool {
    arguments[0].as_literal().is_none()
}

#[derive(Clone, Copy, PartialEq)]
enum DatePart {
    Unit(Unit),
    DayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    IsoYear,
    Epoch,
}

fn resolve_part(arguments: &[Expr]) -> Result<DatePart> {
    let not_constant = || Error::new(ErrorKind::Type, "the part of a date must be a constant, such as 'year'");
    let name = as_constant_text(&arguments[0]).ok_or_else(not_constant)?;
    let part = match name.to_ascii_lowercase().as_str() {
        "doy" | "dayofyear" => DatePart::DayOfYear,
        "dow" | "dayofweek" | "weekday" => DatePart::DayOfWeek,
        "isodow" => DatePart::IsoDayOfWeek,
        "isoyear" => DatePart::IsoYear,
        "epoch" => DatePart::Epoch,
        _ => DatePart::Unit(parse_unit(name, "")?),
    };
    match (arguments[1].ty, part) {
        (_, DatePart::Epoch | DatePart::Unit(Unit::Micros(_))) | (Type::Interval, DatePart::Unit(_)) => Ok(part),
        (ty, _) if ty.has_date() => Ok(part),
        (ty, _) => Err(Error::new(ErrorKind::Type, format!("{ty} has no part {}", quote_value(name)))),
    }
}

fn infer_part_type(arguments: &[Expr]) -> Result<Type> {
    Ok(if resolve_part(arguments)? == DatePart::Epoch { Type::Double } else { Type::BigInt })
}

fn compile_date_part(arguments: &[Expr]) -> Result<Kernel> {
    let part = resolve_part(arguments)?;
    Ok(Box::new(move |operands| {
        let (source, ty) = (operands.get_column(1), operands.types[1]);
        Ok(operands.propagate_nulls(match (part, ty) {
            (DatePart::Epoch, _) => return Ok(to_epoch_seconds(operands, 1)),
            (DatePart::Unit(unit), Type::Interval) => source
                .as_int128s()
                .iter()
                .map(|&packed| extract_from_interval(unit, Interval::unpack(packed)))
                .collect(),
            (DatePart::Unit(Unit::Micros(unit)), _) => source
                .as_ints()
                .iter()
                .map(|&time| extract_from_time(unit, calendar::to_local(time, ty).rem_euclid(DAY)))
                .collect(),
            (DatePart::Unit(Unit::Months(12)), Type::Date) => {
                map_items(source.as_ints(), |days| civil_from_days(days).0)
            }
            _ => source
                .as_ints()
                .iter()
                .map(|&date| extract_from_date(part, calendar::to_local(date, ty).div_euclid(DAY)))
                .collect(),
        }))
    }))
}

fn extract_from_date(part: DatePart, days: i64) -> i64 {
    let (year, month, day) = civil_from_days(days);
    match part {
        DatePart::Unit(Unit::Months(1)) => month.into(),
        DatePart::Unit(Unit::Months(3)) => month.div_ceil(3).into(),
        DatePart::Unit(Unit::Months(months @ ..=120)) => year.div_euclid(months / 12),
        DatePart::Unit(Unit::Months(months)) => (year - 1).div_euclid(months / 12) + 1,
        DatePart::Unit(Unit::Days(7)) => calendar::to_iso_week(days),
        DatePart::IsoYear => calendar::to_iso_year(days),
        DatePart::DayOfYear => calendar::to_day_of_year(days),
        DatePart::DayOfWeek => calendar::count_days_since_sunday(days),
        DatePart::IsoDayOfWeek => calendar::count_days_since_monday(days) + 1,
        _ => day.into(),
    }
}

/// Extracts the field whose unit is `unit` microseconds. Milliseconds and microseconds include the seconds.
fn extract_from_time(unit: i64, micros: i64) -> i64 {
    match unit {
        HOUR => micros / HOUR,
        MINUTE => micros % HOUR / MINUTE,
        _ => micros % MINUTE / unit,
    }
}

fn extract_from_interval(unit: Unit, interval: Interval) -> i64 {
    let months = i64::from(interval.months);
    match unit {
        Unit::Months(1) => months % 12,
        Unit::Months(3) => months % 12 / 3 + 1,
        Unit::Months(size) => months / size,
        Unit::Days(size) => i64::from(interval.days) / size,
        Unit::Micros(size) => extract_from_time(size, interval.micros),
    }
}

/// Converts an operand to microseconds: since 1970-01-01 for a date or timestamp, since midnight for a time, and the
/// total length, with 30-day months, for an interval.
fn to_epoch_micros(operands: &Operands, operand_index: usize) -> Vec<i64> {
    match (operands.get_column(operand_index), operands.types[operand_index]) {
        (column, Type::Interval) => map_items(column.as_int128s(), Interval::get_total_micros),
        (column, Type::Date) => map_items(column.as_ints(), |days| days.wrapping_mul(DAY)),
        (column, _) => column.as_ints().to_vec(),
    }
}

fn to_epoch_seconds(operands: &Operands, operand_index: usize) -> Column {
    let mut seconds = map_items(&to_epoch_micros(operands, operand_index), |micros| micros as f64 / SECOND as f64);
    if operands.types[operand_index] == Type::Interval {
        // `epoch` counts a year as 365.25 days, not as twelve 30-day months.
        for (seconds, &packed) in seconds.iter_mut().zip(operands.get_column(operand_index).as_int128s()) {
            *seconds += f64::from(Interval::unpack(packed).months / 12) * 5.25 * 86_400.0;
        }
    }
    operands.propagate_nulls(seconds)
}

/// Returns the types as which to read values of types `a` and `b`, so that their local times have the same UTC offset.
fn align_time_zones(a: Type, b: Type) -> Result<[Type; 2]> {
    let message = || format!("cannot compute the difference between {a} and {b}");
    match (a, b) {
        (Type::TimestampTz { .. }, Type::TimestampTz { .. }) => {
            Ok([if a == b { a } else { Type::TimestampTz { offset: 0 } }; 2])
        }
        (Type::TimestampTz { .. }, Type::Timestamp) | (Type::Timestamp, Type::TimestampTz { .. }) => {
            Err(zone_mismatch_error(ErrorKind::Type, message()))
        }
        (Type::Time, Type::Time) => Ok([a, b]),
        _ if a.has_date() && b.has_date() => Ok([a, b]),
        _ => Err(Error::new(ErrorKind::Type, message())),
    }
}

fn compile_date_diff(arguments: &[Expr]) -> Result<Kernel> {
    let types = align_time_zones(arguments[1].ty, arguments[2].ty)?;
    compile_pattern_kernel(arguments, PatternArguments::new(0), parse_unit, move |operands, units| {
        let times = [operands.get_ints(1), operands.get_ints(2)];
        operands.map_rows(|row| {
            let subtract_counts = |count_units: &dyn Fn(i64) -> i64| {
                let [start, end] =
                    [0, 1].map(|side| count_units(calendar::to_local(times[side].get(row), types[side])));
                end.saturating_sub(start)
            };
            Ok(match *units.get(row)? {
                Unit::Months(size) => subtract_counts(&|local_micros| {
                    calendar::to_month_index(local_micros.div_euclid(DAY)).div_euclid(size)
                }),
                Unit::Days(size) => subtract_counts(&|local_micros| local_micros.div_euclid(DAY)) / size,
                Unit::Micros(size) => subtract_counts(&|local_micros| local_micros.div_euclid(size)),
            })
        })
    })
}

fn compile_age(arguments: &[Expr]) -> Result<Kernel> {
    /// Subtracts field by field, borrowing the length of the month of `start`. Returns months, days and microseconds.
    fn subtract_fields(start: i64, end: i64) -> (i64, i64, i64) {
        let [start_day, end_day] = [start, end].map(|local_micros| local_micros.div_euclid(DAY));
        let micros = end.rem_euclid(DAY) - start.rem_euclid(DAY);
        let (year, month, day) = civil_from_days(start_day);
        let days = i64::from(civil_from_days(end_day).2) - i64::from(day) - i64::from(micros < 0);
        let months = calendar::to_month_index(end_day) - calendar::to_month_index(start_day) - i64::from(days < 0);
        let borrowed_days = days_in_month(year.rem_euclid(400) as u32, month);
        (months, if days < 0 { days + i64::from(borrowed_days) } else { days }, micros.rem_euclid(DAY))
    }
    let types = align_time_zones(arguments[0].ty, arguments[1].ty)?;
    Ok(Box::new(move |operands| {
        operands.map_rows(|row| {
            let [end, start] = [0, 1].map(|side| calendar::to_local(operands.get_ints(side).get(row), types[side]));
            let ((months, days, micros), sign) =
                (subtract_fields(start.min(end), start.max(end)), end.cmp(&start) as i64);
            let age = Interval { months: (sign * months) as i32, days: (sign * days) as i32, micros: sign * micros };
            age.pack().ok_or_else(|| invalid_arguments_error("interval", operands, row))
        })
    }))
}
