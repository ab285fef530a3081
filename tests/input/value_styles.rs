//! Writes random columns of numbers and dates in random styles, and checks that none is misread in silence.

use proptest::prelude::*;
use proptest::sample::select;

use super::{ReadResult, read_bytes};

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
const NULL_TOKENS: [&str; 8] = ["", "NA", "\\N", "..", "-", "None", "nan", "?"];

#[derive(Debug, Clone)]
struct NumberStyle {
    /// The decimal separator, and the thousands separator if there is one.
    separators: (&'static str, &'static str),
    scale: u32,
    trims_zeros: bool,
    /// The text of a negative number, with `#` for its digits.
    negative_pattern: &'static str,
    /// The text of an amount, with `#` for the signed number.
    currency_pattern: &'static str,
}

impl NumberStyle {
    /// Formats `unscaled` × 10^-`scale`.
    fn format_number(&self, unscaled: i64) -> String {
        let ((decimal_separator, group_separator), unit) = (self.separators, 10i64.pow(self.scale));
        let integer = (unscaled.abs() / unit).to_string();
        let groups: Vec<_> = integer.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        let padded = (unit + unscaled.abs() % unit).to_string();
        let fraction = if self.trims_zeros { padded[1..].trim_end_matches('0') } else { &padded[1..] };
        let digits = groups.join(group_separator) + if fraction.is_empty() { "" } else { decimal_separator } + fraction;
        let signed = if unscaled < 0 { self.negative_pattern.replace('#', &digits) } else { digits };
        self.currency_pattern.replace('#', &signed)
    }
}

fn generate_number_styles() -> impl Strategy<Value = NumberStyle> {
    let separators = vec![(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\u{202f}")];
    let negative_patterns = vec!["-#", "–#", "−#", "(#)"];
    let currency_patterns = vec!["#", "#", "#", " # ", "$#", "# €", "# EUR", "CHF #"];
    (select(separators), 0..4u32, any::<bool>(), select(negative_patterns), select(currency_patterns)).prop_map(
        |(separators, scale, trims_zeros, negative_pattern, currency_pattern)| NumberStyle {
            separators,
            scale,
            trims_zeros,
            negative_pattern,
            currency_pattern,
        },
    )
}

/// Generates columns in which about one value in six is NULL.
fn generate_columns<T: std::fmt::Debug>(values: impl Strategy<Value = T>) -> impl Strategy<Value = Vec<Option<T>>> {
    prop::collection::vec(prop::option::weighted(0.85, values), 12..40)
}

/// Generates integers of one to nine digits.
fn generate_numbers() -> impl Strategy<Value = i64> {
    (-999_999_999..999_999_999i64, 0..9u32).prop_map(|(number, dropped_digits)| number / 10i64.pow(dropped_digits))
}

fn format_cells<T: Copy>(column: &[Option<T>], null_token: &str, format_value: impl Fn(T) -> String) -> Vec<String> {
    column.iter().map(|value| value.map_or(null_token.into(), &format_value)).collect()
}

/// Reads a file whose second column has `cells`, and returns that column's values with the result.
fn read_column(cells: impl Iterator<Item = String>, delimiter: char, option_text: &str) -> (Vec<String>, ReadResult) {
    let format_row = |cell: String| match cell.contains(delimiter) {
        true => format!("x{delimiter}\"{cell}\"\n"),
        false => format!("x{delimiter}{cell}\n"),
    };
    let result =
        read_bytes(format!("k{delimiter}v\n{}", String::from_iter(cells.map(format_row))), option_text).unwrap();
    (result.rows.iter().map(|row| row[1].clone()).collect(), result)
}

/// Asserts that the default options give the `expected` values, or a warning that names `option`, which then does.
fn assert_read_or_warned<T: PartialEq + std::str::FromStr>(
    cells: &[String],
    delimiter: char,
    option: &str,
    expected: &[Option<T>],
) {
    let is_expected = |(values, result): &(Vec<String>, ReadResult)| {
        let actual: Vec<Option<T>> = values.iter().map(|value| value.parse().ok()).collect();
        result.types[1] != "TEXT" && actual == expected
    };
    let (by_default, with_option) =
        (read_column(cells.iter().cloned(), delimiter, ""), read_column(cells.iter().cloned(), delimiter, option));
    let is_warning = |message: &String| message.starts_with("warning");
    let names_option = by_default.1.messages.iter().any(|message| is_warning(message) && message.contains(option));
    assert!(is_expected(&by_default) || names_option, "{cells:?} with {delimiter:?}: {by_default:?}");
    assert!(is_expected(&with_option) && !with_option.1.messages.iter().any(is_warning), "{cells:?}: {with_option:?}");
}

/// `(strftime format, the option that describes it)`.
const DATE_STYLES: [(&str, &str); 14] = [
    ("%Y-%m-%d", "--dates dmy"),
    ("%Y/%-m/%-d", "--dates dmy"),
    ("%Y年%-m月%-d日", "--dates dmy"),
    ("%d.%m.%Y", "--dates dmy"),
    ("%-d. %-m. %Y", "--dates dmy"),
    ("%d.%m.%y", "--dates dmy"),
    ("%d/%m/%Y", "--dates dmy"),
    ("%d-%m-%Y", "--dates dmy"),
    ("%-d/%-m/%y", "--dates dmy"),
    ("%-d-%b-%y", "--dates dmy"),
    ("%A, %-d %B %Y", "--dates dmy"),
    ("%-m/%-d/%Y", "--dates mdy"),
    ("%m-%d-%y", "--dates mdy"),
    ("%b %-d, %Y", "--dates mdy"),
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn numbers_are_read_correctly_or_with_a_warning(
        style in generate_number_styles(),
        column in generate_columns(generate_numbers()),
        max_magnitude in select(vec![100_000, i64::MAX]),
        delimiter in select(DELIMITERS.to_vec()),
        null_token in select(NULL_TOKENS.to_vec()),
    ) {
        let bounded = column.into_iter().map(|number| Some(number? % max_magnitude));
        // Without a small value, `1.234` throughout would be a clean file with a decimal point.
        let column: Vec<Option<i64>> = bounded.chain([Some(1200), Some(5)]).collect();
        let cells = format_cells(&column, null_token, |number| style.format_number(number));
        let unit = 10f64.powi(style.scale as i32);
        let expected: Vec<Option<f64>> = column.iter().map(|&number| Some(number? as f64 / unit)).collect();
        assert_read_or_warned(&cells, delimiter, &format!("--decimal {}", style.separators.0), &expected);
    }

    #[test]
    fn dates_are_read_correctly_or_with_a_warning(
        (format, option) in select(DATE_STYLES.to_vec()),
        column in generate_columns((1970..2068i16, 1..=12i8, 0..28i8)),
        max_day in select(vec![12, 28]),
        delimiter in select(DELIMITERS.to_vec()),
        null_token in select(NULL_TOKENS.to_vec()),
    ) {
        let to_date = |(year, month, day): (i16, i8, i8)| jiff::civil::date(year, month, day % max_day + 1);
        let expected: Vec<Option<jiff::civil::Date>> = column.into_iter().map(|date| date.map(to_date)).collect();
        let cells = format_cells(&expected, null_token, |date| date.strftime(format).to_string());
        assert_read_or_warned(&cells, delimiter, option, &expected);
    }
}
