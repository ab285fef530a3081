//! Parsing of values from text, for CAST and the file readers. The parsers ignore surrounding whitespace.
//!
//! | | canonical formats | locale-specific formats |
//! |---|---|---|
//! | numbers | [`parse_integer`], [`parse_decimal`], [`parse_double`] | [`LocaleNumber`] |
//! | dates | [`parse_date`], [`parse_time`] | [`ParsedDateTime`] |

mod cursor;
mod date_time;
mod locale_number;
mod number;
mod time_of_day;
mod unit;

pub use date_time::{
    DateOrder, DateStyle, ParsedDateTime, days_from_civil, days_in_month, is_english_month_name, parse_date,
};
pub use locale_number::{DecimalSeparator, LocaleNumber, Notation};
pub use number::{ParsedDecimal, parse_decimal, parse_double, parse_integer};
pub use time_of_day::{parse_duration, parse_exact_time, parse_time, parse_timestamp_suffix};
pub use unit::{Currency, strip_unit};

use super::{Decimal, Type};

/// Parses the boolean literals that CAST accepts. Type inference accepts only `true` and `false`.
pub fn parse_boolean(text: &[u8]) -> Option<bool> {
    let text = text.trim_ascii();
    let (value, literal): (bool, &[u8]) = match text.first()?.to_ascii_lowercase() {
        b't' => (true, b"true"),
        b'y' => (true, b"yes"),
        b'1' => (true, b"1"),
        b'f' => (false, b"false"),
        b'n' => (false, b"no"),
        b'0' => (false, b"0"),
        _ => return None,
    };
    (text.len() == 1 || text.eq_ignore_ascii_case(literal)).then_some(value)
}

/// Parses a SQL type name such as `int`, `VARCHAR(20)` or `decimal(9, 2)`.
pub fn parse_type_name(name: &str) -> Option<Type> {
    let name = name.to_ascii_uppercase();
    let (name, parameters) = match name.split_once('(') {
        Some((prefix, remaining)) => {
            let (parameters, suffix) = remaining.split_once(')')?;
            let parameters: Option<Vec<u32>> =
                parameters.split(',').map(|parameter| parameter.trim().parse().ok()).collect();
            (format!("{prefix} {suffix}"), parameters?)
        }
        None => (name, Vec::new()),
    };
    let make_decimal = |precision: u32, scale: u32| {
        ((1..=Decimal::MAX_PRECISION.into()).contains(&precision) && scale <= precision)
            .then(|| Type::Decimal(Decimal::new(precision as u8, scale as u8)))
    };
    Some(match (name.split_whitespace().collect::<Vec<_>>().join(" ").as_str(), &parameters[..]) {
        ("BOOLEAN" | "BOOL" | "LOGICAL", []) => Type::Boolean,
        ("BIGINT" | "INTEGER" | "INT" | "SMALLINT" | "TINYINT" | "MEDIUMINT" | "LONG", [] | [_]) => Type::BigInt,
        ("INT1" | "INT2" | "INT4" | "INT8" | "INT16" | "INT32" | "INT64" | "SHORT" | "SIGNED", []) => Type::BigInt,
        ("UTINYINT" | "USMALLINT" | "UINTEGER", []) => Type::BigInt,
        ("UBIGINT", []) => make_decimal(20, 0)?,
        ("HUGEINT" | "INT128", []) => make_decimal(38, 0)?,
        ("DECIMAL" | "NUMERIC" | "DEC", []) => make_decimal(18, 3)?,
        ("DECIMAL" | "NUMERIC" | "DEC", &[precision]) => make_decimal(precision, 0)?,
        ("DECIMAL" | "NUMERIC" | "DEC", &[precision, scale]) => make_decimal(precision, scale)?,
        ("DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "REAL" | "FLOAT4" | "FLOAT8", [] | [_]) => Type::Double,
        ("TEXT" | "STRING" | "VARCHAR" | "NVARCHAR" | "CHAR" | "NCHAR" | "BPCHAR", [] | [_]) => Type::TEXT,
        ("CHARACTER" | "CHARACTER VARYING" | "CHAR VARYING", [] | [_]) => Type::TEXT,
        ("DATE", []) => Type::Date,
        ("TIME" | "TIME WITHOUT TIME ZONE", [] | [6]) => Type::Time,
        ("TIMESTAMP" | "DATETIME" | "TIMESTAMP WITHOUT TIME ZONE", [] | [6]) => Type::Timestamp,
        ("TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE", [] | [6]) => Type::TimestampTz { offset: 0 },
        ("INTERVAL", []) => Type::Interval,
        _ => return None,
    })
}
