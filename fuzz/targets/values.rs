//! Compares the number and date parsers with those of the standard library and jiff, and a file's inferred column with
//! the parsers. The input is cells separated by `|`.

#![no_main]

#[path = "../../tests/common/sql.rs"]
mod sql;

use joinsh::Session;
use joinsh::fuzzing::{
    self as parse, DateOrder, DateStyle, DecimalSeparator, LocaleNumber, ParsedDateTime, ParsedDecimal,
};
use joinsh::input::Options;
use joinsh::table::{Type, Value, format_value};

const SEPARATORS: [DecimalSeparator; 2] = [DecimalSeparator::Point, DecimalSeparator::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

fn check_number(cell: &str) {
    let (bytes, trimmed) = (cell.as_bytes(), cell.trim_ascii());
    assert_eq!(parse::parse_integer(bytes), trimmed.parse().ok());
    let double = parse::parse_double(bytes).filter(|value| value.is_finite());
    assert_eq!(double, trimmed.parse().ok().filter(|value: &f64| value.is_finite()));
    if let Some(ParsedDecimal { digits, scale }) = parse::parse_decimal(bytes) {
        assert!(digits.unsigned_abs() < 10u128.pow(38) && scale <= 38);
        assert_eq!(format!("{digits}e-{scale}").parse().ok(), double);
    }
}

fn check_date_time(cell: &str) {
    let (bytes, epoch) = (cell.as_bytes(), jiff::civil::date(1970, 1, 1));
    for parsed in ORDERS.into_iter().filter_map(|order| ParsedDateTime::parse(bytes, order)) {
        let date = epoch + jiff::Span::new().days(parsed.days);
        assert_eq!(format_value(&Value::Int(parsed.days), Type::Date), date.to_string());
        assert!(parsed.style != DateStyle::Iso || cell.trim_ascii().starts_with(&date.to_string()));
        if let (Some(_), Ok(expected)) = (parsed.utc_offset, cell.parse::<jiff::Timestamp>()) {
            assert_eq!(i128::from(parsed.to_micros()), expected.as_nanosecond().div_euclid(1000));
        }
    }
    if let Some(micros) = parse::parse_time(bytes) {
        assert_eq!(parse::parse_time(format_value(&Value::Int(micros), Type::Time).as_bytes()), Some(micros));
    }
}

/// Returns whether a single-cell parser can read `cell` as exactly `value`, which has the type `ty`.
fn can_parse_as(cell: &str, value: &Value, ty: Type) -> bool {
    let bytes = cell.as_bytes();
    let mut numbers = SEPARATORS.into_iter().filter_map(|separator| LocaleNumber::parse(bytes, separator));
    let date_times = ORDERS.into_iter().filter_map(|order| ParsedDateTime::parse(bytes, order));
    let mut date_times = date_times.filter(|parsed| !parsed.is_truncated);
    let scale = if let Type::Decimal(decimal) = ty { decimal.scale } else { 0 };
    let mut has_digits =
        |digits| numbers.any(|number| number.to_decimal().and_then(|decimal| decimal.rescale(scale)) == Some(digits));
    match (ty, value) {
        // A null token never contains a digit.
        (_, Value::Null) => !bytes.iter().any(u8::is_ascii_digit) || cell.trim_ascii().starts_with('#'),
        (_, Value::Text(text)) => **text == *cell,
        (_, &Value::Bool(boolean)) => parse::parse_boolean(bytes) == Some(boolean),
        (_, Value::Float(_)) => numbers.any(|number| number.to_double().map(Value::Float).as_ref() == Some(value)),
        (_, &Value::Int128(digits)) => has_digits(digits),
        (Type::BigInt | Type::Decimal(_), &Value::Int(digits)) => has_digits(digits.into()),
        (Type::Date, &Value::Int(days)) => date_times.any(|parsed| parsed.days == days && parsed.time.is_none()),
        (Type::Time, &Value::Int(micros)) => parse::parse_time(bytes) == Some(micros),
        (_, &Value::Int(micros)) => date_times.any(|parsed| parsed.to_micros() == micros),
    }
}

/// Reads `cells` as the column of a file: first from the values that inference cached, and then by parsing them again.
fn check_column(cells: &[&str]) {
    let text: String = ["v"].iter().chain(cells).map(|cell| format!("x|{cell}\n")).collect();
    let mut options = Options::default();
    for (name, value) in [("delimiter", "|"), ("skip", "0"), ("header", ""), ("no-quotes", ""), ("keep-all-rows", "")] {
        options.set(name, value).unwrap();
    }
    let mut session = Session::new().unwrap();
    session.register_bytes("t", "t.csv", text.as_bytes(), &options).unwrap();
    for _ in 0..2 {
        let table = sql::query_values(&mut session, "SELECT v FROM t").unwrap();
        let ty = table.fields[0].ty;
        assert_eq!(table.rows.len(), cells.len());
        for (cell, value) in cells.iter().zip(table.rows.iter().map(|row| &row[0])) {
            assert!(can_parse_as(cell, value, ty), "{cell:?} became the {ty} {value:?}");
            let formatted = format_value(value, ty);
            // A UTC offset can move a timestamp out of the range of years that the parser accepts.
            let is_parsable = formatted.len() <= 96 && !matches!(ty, Type::TimestampTz { .. });
            assert!(!is_parsable || can_parse_as(&formatted, value, ty), "{cell:?} is formatted as {formatted:?}");
        }
        // A statement that does not use the file evicts its cache.
        session.query("SELECT 1").unwrap();
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let cells: Vec<&str> = input.split('|').collect();
    for cell in &cells {
        check_number(cell);
        check_date_time(cell);
    }
    if !input.contains(['\r', '\n', '\0']) {
        check_column(&cells);
    }
});
