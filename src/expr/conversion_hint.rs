//! Builds the hint for text that cannot be converted or ordered.
//!
//! A hint refers to the operand as `x`, directly after an opening parenthesis. See
//! [`Error::name_operand`](crate::runtime::Error::name_operand).

use super::interval::parse_interval;
use super::operands::Kernel;
use crate::plan::Expr;
use crate::table::parse::{self, DateOrder, ParsedDateTime};
use crate::table::{TextKind, Type};

/// The `strptime` formats that a hint may suggest. The first that parses the value is used.
const DATE_FORMATS: [&str; 21] = [
    "%b-%y",
    "%b-%Y",
    "%b %Y",
    "%B %Y",
    "%b %d",
    "%B %d",
    "%d-%b",
    "%d %b",
    "%d %B",
    "%m/%Y",
    "%m.%Y",
    "%m-%Y",
    "%Y-%m",
    "%Y/%m",
    "%Y-%b",
    "%Y %b",
    "%Y年%m月",
    "%I %p",
    "%I%p",
    "%d/%b/%Y:%H:%M:%S %z",
    "%a %b %d %H:%M:%S %Y",
];

/// Makes the errors of `kernel` identify the source column of its first argument that is text ordered by value.
pub fn attribute_errors(kernel: Kernel, arguments: &[Expr]) -> Kernel {
    let operand = arguments.iter().find(|argument| argument.ty.is_text() && argument.ty != Type::TEXT);
    match Vec::from_iter(operand.into_iter().flat_map(Expr::collect_columns))[..] {
        [id] => Box::new(move |operands| kernel(operands).map_err(|error| error.with_operand(id.index()))),
        _ => kernel,
    }
}

/// Returns the hint for `text`, a value of a column of `kind` that could not be converted to `target_type`.
pub fn suggest_conversion_fix(text: &str, kind: TextKind, target_type: Type) -> String {
    let is_token = !text.contains(char::is_numeric);
    match kind {
        TextKind::Quantities(None) => "specify the file's decimal separator with --decimal , or --decimal .".into(),
        TextKind::Quantities(_) => {
            "to use the numbers and ignore their units, write CAST(strip_unit(x) AS DOUBLE); to order the column as \
             text, cast it to TEXT"
                .into()
        }
        TextKind::UnparsedDates if !is_token => {
            format!("{}; to order the column as text, cast it to TEXT", suggest_date_conversion(text.trim()))
        }
        TextKind::UnparsedDates => "to read it as NULL, declare it with --null".into(),
        _ => format!("TRY_CAST(x AS {target_type}) returns NULL for such values, and --null declares a null token"),
    }
}

fn suggest_date_conversion(text: &str) -> String {
    let is_date = |order| ParsedDateTime::parse(text.as_bytes(), order).is_some();
    let has_zone_abbreviation = text.rsplit_once(' ').is_some_and(|(timestamp, zone)| {
        zone.bytes().all(|byte| byte.is_ascii_uppercase()) && parse::parse_date(timestamp.as_bytes()).is_some()
    });
    let is_format = |format: &&&str| jiff::fmt::strtime::parse(format, text).is_ok();
    if is_date(DateOrder::DayFirst) || is_date(DateOrder::MonthFirst) {
        "specify the order of day and month with --dates dmy or --dates mdy".into()
    } else if has_zone_abbreviation {
        "to use the local times and ignore their zones, write CAST(regexp_replace(x, ' [A-Z]+$', '') AS TIMESTAMP)"
            .into()
    } else if let Some(format) = DATE_FORMATS.iter().find(is_format) {
        format!("if its format is '{format}', write strptime(x, '{format}')")
    } else if parse_interval(text).is_some() {
        "if each value is a duration, in which 1:30 means 90 minutes, write CAST(x AS INTERVAL)".into()
    } else {
        "convert it with strptime and its format, or with make_date".into()
    }
}
