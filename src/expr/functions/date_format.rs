//! Functions that format and parse dates with a `strftime` format string.

use super::Function;
use super::pattern_cache::{PatternArguments, as_constant_text, compile_pattern_kernel, value_error};
use super::signature::ParameterType::{Temporal, Text};
use super::signature::{FunctionKind, Macro, ReturnType, TEXT, define_prepared_scalar};
use crate::expr::calendar;
use crate::expr::operands::Kernel;
use crate::expr::time_format::TimeFormat;
use crate::plan::Expr;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::Type;

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "strftime(date, format)",
        "As text. `%Y %m %d %H %M %S` are the fields, `%y` a short year, `%b %B` the month's name, `%a %A` the day's, \
         `%I %p` a 12-hour clock, `%f` microseconds, `%z` the offset; `%-d` omits the leading zero.",
    )
    .with_example("strftime(DATE '2026-02-01', '%-d %b %Y')", "1 Feb 2026")
    .with_scalar(define_prepared_scalar(&[Temporal, Text], TEXT, compile_strftime).mark_pattern_fallible()),
    Function::new(
        "strptime(text, format)",
        "The TIMESTAMP, or with `%z`, `%Z` or `%s` the TIMESTAMPTZ, parsed with a `strftime` format.",
    )
    .with_example("strptime('01/02/2026', '%d/%m/%Y')", "2026-02-01 00:00:00")
    .with_scalar(
        define_prepared_scalar(&[Text, Text], ReturnType::Inferred(infer_parsed_type), compile_strptime::<false>)
            .mark_fallible(),
    ),
    Function::new("try_strptime(text, format)", "As `strptime`, with NULL for text that does not match.")
        .with_example("try_strptime('soon', '%d/%m/%Y')", "NULL")
        .with_scalar(
            define_prepared_scalar(&[Text, Text], ReturnType::Inferred(infer_parsed_type), compile_strptime::<true>)
                .mark_pattern_fallible(),
        ),
    Function::new("dayname(date)", "The name of the weekday.")
        .with_example("dayname(DATE '2026-02-01')", "Sunday")
        .with_form(FunctionKind::Macro(Macro::Suffixed("strftime", "%A"))),
    Function::new("monthname(date)", "The name of the month.")
        .with_example("monthname(DATE '2026-02-01')", "February")
        .with_form(FunctionKind::Macro(Macro::Suffixed("strftime", "%B"))),
];

fn compile_strftime(arguments: &[Expr]) -> Result<Kernel> {
    let ty = arguments[0].ty;
    let utc_offset = match ty {
        Type::Interval => return Err(Error::new(ErrorKind::Type, "strftime does not take an INTERVAL")),
        Type::TimestampTz { offset } => Some(offset),
        _ => None,
    };
    compile_pattern_kernel(
        arguments,
        PatternArguments::new(1),
        |format, _| TimeFormat::new(format),
        move |operands, formats| {
            let times = operands.get_ints(0);
            operands.write_strings(|row, out| {
                formats.get(row).map(|format| format.write(calendar::to_local(times.get(row), ty), utc_offset, out))
            })
        },
    )
}

fn infer_parsed_type(arguments: &[Expr]) -> Result<Type> {
    let format = as_constant_text(&arguments[1]).map(TimeFormat::new).transpose()?;
    Ok(if format.is_some_and(|format| format.has_time_zone()) {
        Type::TimestampTz { offset: 0 }
    } else {
        Type::Timestamp
    })
}

fn compile_strptime<const TRY: bool>(arguments: &[Expr]) -> Result<Kernel> {
    compile_pattern_kernel(
        arguments,
        PatternArguments::new(1),
        |format, _| TimeFormat::new_parsable(format),
        |operands, formats| {
            let text = operands.get_strings(0);
            operands.map_rows_or_null(|row| match formats.get(row)?.parse(text.get_bytes(row)) {
                None if !TRY => {
                    let (text, format) = (quote_value(text.get_str(row)), quote_value(&operands.format_value(1, row)));
                    Err(value_error(format!("{text} is not a date in the format {format}"))
                        .with_help("try_strptime returns NULL for such values"))
                }
                parsed => Ok(parsed),
            })
        },
    )
}
