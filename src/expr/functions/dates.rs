//! Functions that construct, shift and truncate dates. The days of a TIMESTAMPTZ start at midnight in its UTC offset.

use jiff::tz::TimeZone;

use super::pattern_cache::{PatternArguments, compile_pattern_kernel, value_error};
use super::signature::ParameterType::{DateOrTimestamp, Double, Integer, Interval, Text};
use super::signature::{FunctionKind, Macro, ReturnType, define_prepared_scalar, define_scalar};
use super::{Function, date_parts};
use crate::expr::calendar::{self, DAY, HOUR, MINUTE};
use crate::expr::interval::Unit;
use crate::expr::operands::{Kernel, Operands, ScalarOrArray};
use crate::expr::time_zone;
use crate::plan::{Arithmetic, Expr};
use crate::runtime::message_format::{escape_control_chars, quote_value};
use crate::runtime::{Error, Result};
use crate::table::format::civil_from_days;
use crate::table::{self, Column, Type};

const UTC: Type = Type::TimestampTz { offset: 0 };
const DATE: ReturnType = ReturnType::Fixed(Type::Date);

macro_rules! interval_constructor {
    ($units:literal, $result:literal) => {
        Function::new(concat!("to_", $units, "(n)"), concat!("An interval of `n` ", $units, "."))
            .with_example(concat!("to_", $units, "(2)"), $result)
            .with_form(FunctionKind::Macro(Macro::IntervalMultiple(concat!("1 ", $units))))
    };
}

pub const FUNCTIONS: &[Function] = &[
    Function::new("now()", "The current timestamp, the same for every row.")
        .with_aliases(&["current_timestamp", "get_current_timestamp"])
        .with_example("now() > DATE '2026-01-01'", "true")
        .with_form(FunctionKind::Macro(Macro::Now(UTC))),
    Function::new("current_date()", "Today, in this machine's time zone. The parentheses are optional.")
        .with_aliases(&["today"])
        .with_example("typeof(current_date)", "DATE")
        .with_form(FunctionKind::Macro(Macro::Now(Type::Date))),
    Function::new("localtimestamp()", "The date and time in this machine's zone.")
        .with_example("typeof(localtimestamp)", "TIMESTAMP")
        .with_form(FunctionKind::Macro(Macro::Now(Type::Timestamp))),
    Function::new("localtime()", "The time of day in this machine's zone.")
        .with_aliases(&["current_time"])
        .with_example("typeof(localtime)", "TIME")
        .with_form(FunctionKind::Macro(Macro::Now(Type::Time))),
    Function::new("date(x)", "`CAST(x AS DATE)`.")
        .with_example("date('31 Jan 2026')", "2026-01-31")
        .with_form(FunctionKind::Macro(Macro::Cast(Type::Date))),
    Function::new("make_date(year, month, day)", "That date.")
        .with_example("make_date(2026, 1, 31)", "2026-01-31")
        .with_scalar(
            define_scalar(&[Integer; 3], DATE, |operands| operands.map_rows(|row| make_date(operands, row)))
                .mark_fallible(),
        ),
    Function::new("make_time(hour, minute, seconds)", "That time of day.")
        .with_example("make_time(9, 30, 1.5)", "09:30:01.5")
        .with_scalar(
            define_scalar(&[Integer, Integer, Double], ReturnType::Fixed(Type::Time), eval_make_time).mark_fallible(),
        ),
    Function::new("make_timestamp(year, month, day, hour, minute, seconds)", "That date and time.")
        .with_example("make_timestamp(2026, 1, 31, 9, 30, 0)", "2026-01-31 09:30:00")
        .with_scalar(
            define_scalar(
                &[Integer, Integer, Integer, Integer, Integer, Double],
                ReturnType::Fixed(Type::Timestamp),
                eval_make_timestamp,
            )
            .mark_fallible(),
        ),
    Function::new("to_timestamp(seconds)", "The TIMESTAMPTZ at `seconds` after the start of 1970.")
        .with_example("to_timestamp(86400)", "1970-01-02T00:00:00Z")
        .with_scalar(define_scalar(&[Double], ReturnType::Fixed(UTC), eval_to_timestamp).mark_fallible()),
    interval_constructor!("years", "2 years"),
    interval_constructor!("months", "2 months"),
    interval_constructor!("days", "2 days"),
    interval_constructor!("hours", "02:00:00"),
    interval_constructor!("minutes", "00:02:00"),
    interval_constructor!("seconds", "00:00:02"),
    Function::new("justify_interval(interval)", "The same length in months of 30 days, days and a remaining time.")
        .with_example("justify_interval(INTERVAL 750 HOUR)", "1 month 1 day 06:00:00")
        .with_scalar(define_scalar(&[Interval], ReturnType::Fixed(Type::Interval), eval_justify_interval)),
    Function::new("date_add(date, interval)", "The `+` operator. Adding months stops at the end of a shorter month.")
        .with_example("date_add(DATE '2026-01-31', INTERVAL 1 MONTH)", "2026-02-28 00:00:00")
        .with_form(FunctionKind::Macro(Macro::Operator(Arithmetic::Add))),
    Function::new("date_trunc(unit, date)", "The start of its year, quarter, month, week, day, hour and so on.")
        .with_aliases(&["datetrunc"])
        .with_example("date_trunc('month', DATE '2026-01-31')", "2026-01-01 00:00:00")
        .with_scalar(
            define_prepared_scalar(
                &[Text, DateOrTimestamp],
                ReturnType::Inferred(infer_date_trunc_type),
                compile_date_trunc,
            )
            .mark_fallible_if(date_parts::has_dynamic_unit),
        ),
    Function::new("time_bucket(interval, date)", "The start of its bucket of this width. Weeks begin on Monday.")
        .with_example("time_bucket(INTERVAL 15 MINUTE, TIMESTAMP '2026-01-31 10:44:00')", "2026-01-31 10:30:00")
        .with_scalar(
            define_scalar(
                &[Interval, DateOrTimestamp],
                ReturnType::Inferred(|arguments| Ok(arguments[1].ty)),
                eval_time_bucket,
            )
            .mark_fallible(),
        ),
    Function::new("last_day(date)", "The last day of its month.")
        .with_example("last_day(DATE '2028-02-10')", "2028-02-29")
        .with_scalar(define_scalar(&[DateOrTimestamp], DATE, eval_last_day)),
    Function::new(
        "timezone(zone, time)",
        "`time AT TIME ZONE zone`: the instant at which that zone's clocks show a time, or their time at an instant.",
    )
    .with_example("TIMESTAMP '2026-01-31 09:00:00' AT TIME ZONE 'Asia/Tokyo'", "2026-01-31T00:00:00Z")
    .with_scalar(
        define_prepared_scalar(&[Text, DateOrTimestamp], ReturnType::Inferred(infer_timezone_type), compile_timezone)
            .mark_fallible(),
    ),
];

/// Builds the error for a `row` whose arguments do not form a valid `result_name`. The message lists the arguments.
pub fn invalid_arguments_error(result_name: &str, operands: &Operands, row: usize) -> Error {
    let arguments: Vec<String> =
        (0..operands.operand_count()).map(|operand_index| operands.format_value(operand_index, row)).collect();
    value_error(format!("there is no {result_name} for {}", escape_control_chars(&arguments.join(", "))))
}

fn make_date(operands: &Operands, row: usize) -> Result<i64> {
    let [year, month, day] = [0, 1, 2].map(|operand_index| operands.get_ints(operand_index).get(row));
    calendar::date_to_days(year, month, day).ok_or_else(|| invalid_arguments_error("date", operands, row))
}

/// Builds a time of day from the last three operands: hour, minute and seconds.
fn make_time(operands: &Operands, row: usize) -> Result<i64> {
    let hour_index = operands.operand_count() - 3;
    match (
        operands.get_ints(hour_index).get(row),
        operands.get_ints(hour_index + 1).get(row),
        operands.get_floats(hour_index + 2).get(row),
    ) {
        (hour @ 0..24, minute @ 0..60, seconds @ 0.0..60.0) => {
            Ok(hour * HOUR + minute * MINUTE + ((seconds * 1e6).round() as i64).min(MINUTE - 1))
        }
        _ => Err(invalid_arguments_error("time", operands, row)),
    }
}

fn eval_make_time(operands: &Operands) -> Result<Column> {
    operands.map_rows(|row| make_time(operands, row))
}

fn eval_make_timestamp(operands: &Operands) -> Result<Column> {
    operands.map_rows(|row| Ok(make_date(operands, row)? * DAY + make_time(operands, row)?))
}

fn eval_to_timestamp(operands: &Operands) -> Result<Column> {
    let seconds = operands.get_floats(0);
    operands.map_rows(|row| {
        let micros = Some((seconds.get(row) * 1e6).round()).filter(|micros| micros.is_finite());
        let instant = micros.and_then(|micros| calendar::check_range(micros as i64));
        instant
            .ok_or_else(|| invalid_arguments_error("instant", operands, row).with_help("divide milliseconds by 1000"))
    })
}

fn eval_justify_interval(operands: &Operands) -> Result<Column> {
    let intervals = ScalarOrArray::new(operands.get_column(0).as_int128s());
    operands.map_rows(|row| {
        let length = table::Interval::get_total_micros(intervals.get(row));
        let (months, days) = ((length / DAY / 30) as i32, (length / DAY % 30) as i32);
        Ok(table::Interval { months, days, micros: length % DAY }
            .pack()
            .expect("justifying preserves the interval's length"))
    })
}

fn infer_date_trunc_type(arguments: &[Expr]) -> Result<Type> {
    Ok(if arguments[1].ty == Type::Date { Type::Timestamp } else { arguments[1].ty })
}

/// Truncates the second operand to the unit that `get_unit` returns for each row. Months are aligned to January 2000,
/// and other units to the first Monday of 2000.
fn truncate_dates(operands: &Operands, mut get_unit: impl FnMut(usize) -> Result<Unit>) -> Result<Column> {
    const FIRST_MONDAY: i64 = 10_959 * DAY;
    const FIRST_MONTH: i64 = 2000 * 12;
    let dates = operands.get_ints(1);
    operands.map_rows(|row| {
        let local_micros = calendar::to_local(dates.get(row), operands.types[1]);
        let floor = |value: i64, origin: i64, step: i64| value.checked_sub(value.checked_sub(origin)?.rem_euclid(step));
        let start = match get_unit(row)? {
            Unit::Months(months) => floor(calendar::to_month_index(local_micros.div_euclid(DAY)), FIRST_MONTH, months)
                .and_then(|month| Some(calendar::clamp_day_to_month(month.max(12), 1)? * DAY)),
            Unit::Days(days) => floor(local_micros, FIRST_MONDAY, days * DAY),
            Unit::Micros(micros) => floor(local_micros, FIRST_MONDAY, micros),
        };
        Ok(calendar::to_stored(start.ok_or_else(|| invalid_arguments_error("date", operands, row))?, operands.ty))
    })
}

fn compile_date_trunc(arguments: &[Expr]) -> Result<Kernel> {
    compile_pattern_kernel(arguments, PatternArguments::new(0), date_parts::parse_unit, |operands, units| {
        truncate_dates(operands, |row| units.get(row).copied())
    })
}

fn eval_time_bucket(operands: &Operands) -> Result<Column> {
    let widths = ScalarOrArray::new(operands.get_column(0).as_int128s());
    truncate_dates(operands, |row| {
        match (table::Interval::unpack(widths.get(row)), table::Interval::get_total_micros(widths.get(row))) {
            (table::Interval { months: months @ 1.., days: 0, micros: 0 }, _) => Ok(Unit::Months(months.into())),
            (table::Interval { months: 0, .. }, length @ 1..) => Ok(Unit::Micros(length)),
            _ => Err(value_error(format!("a bucket cannot be {} long", operands.format_value(0, row)))
                .with_help("use a positive interval, either in months or in days and smaller units")),
        }
    })
}

fn eval_last_day(operands: &Operands) -> Result<Column> {
    let dates = operands.get_ints(0);
    operands.map_rows(|row| {
        let days = calendar::to_local(dates.get(row), operands.types[0]).div_euclid(DAY);
        let (year, month, day) = civil_from_days(days);
        Ok(days + i64::from(table::parse::days_in_month(year.rem_euclid(400) as u32, month) - day))
    })
}

fn infer_timezone_type(arguments: &[Expr]) -> Result<Type> {
    Ok(if let Type::TimestampTz { .. } = arguments[1].ty { Type::Timestamp } else { UTC })
}

fn compile_timezone(arguments: &[Expr]) -> Result<Kernel> {
    fn parse_zone(name: &str, _: &str) -> Result<TimeZone> {
        let unknown_zone = || value_error(format!("{} is not a time zone", quote_value(name)));
        TimeZone::get(name).map_err(|_| unknown_zone().with_help("use a name such as 'UTC' or 'America/New_York'"))
    }
    compile_pattern_kernel(arguments, PatternArguments::new(0), parse_zone, |operands, zones| {
        let (times, ty) = (operands.get_ints(1), operands.types[1]);
        operands.map_rows(|row| {
            let (zone, time) = (zones.get(row)?, times.get(row));
            let converted = match ty {
                Type::TimestampTz { .. } => time_zone::to_local_time(zone, time),
                _ => time_zone::to_instant(zone, calendar::to_local(time, ty)),
            };
            converted.ok_or_else(|| invalid_arguments_error("time", operands, row))
        })
    })
}
