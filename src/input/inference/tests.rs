//! Compares the SIMD kernels with the scalar parsers.

use proptest::prelude::*;

use super::kernel::KernelValues;
use super::*;
use crate::input::raw_fields::{Quoting, RawFieldsBuilder};
use crate::table::Value;
use crate::table::parse::{self, ParsedDecimal};

fn with_fields<T>(texts: &[String], visit: impl FnOnce(RawFields) -> T) -> T {
    let mut builder = RawFieldsBuilder::default();
    texts.iter().for_each(|text| builder.push_value(text.as_bytes()));
    visit(RawFields { quoting: Quoting::Optional, ..builder.as_fields() })
}

fn decode_values(converted: ConvertedChunk) -> Vec<Value> {
    let column = converted.values.expect("keep_values was set").decode();
    (0..column.len()).map(|row| column.get_value(row)).collect()
}

/// Generates columns whose longest field falls on both sides of each kernel's width limits.
fn generate_columns(make_pattern: fn(usize) -> String) -> impl Strategy<Value = Vec<String>> {
    (1..20usize).prop_flat_map(move |max_len| {
        prop::collection::vec(prop::string::string_regex(&make_pattern(max_len)).unwrap(), 1..150)
    })
}

fn make_number_like_pattern(max_len: usize) -> String {
    format!(
        "-?[0-9]{{1,{max_len}}}|-?[0-9]{{1,3}}\\.[0-9]{{1,{max_len}}}|-?[0-9]{{1,{max_len}}}\\.[0-9]|[-.,/:0 1é]{{0,{max_len}}}"
    )
}

const DATE_LIKE_PATTERN: &str = "(0000|0001|1900|2000|2023|2024|9999|20x4)[-----/](0[0-9]|1[0-3])-([0-2][0-9]|3[0-2])\
    (|[ T_](0[0-9]|2[34]):(00|59|60):(07|59|60)(|\\.[0-9]{1,7})(|Z|\\+09:00|-0330|x))";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 64,
        ..ProptestConfig::default()
    })]

    #[test]
    fn number_kernel_accepts_exactly_plain_numbers(texts in generate_columns(make_number_like_pattern)) {
        static PLAIN_NUMBER: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$").unwrap());
        let scan = with_fields(&texts, |fields| numbers::scan_numbers(fields, DecimalSeparator::Point));
        let KernelValues::Numbers(actual) = scan.values else { unreachable!() };
        for (row, text) in texts.iter().enumerate() {
            let expected = parse::parse_decimal(text.as_bytes()).filter(|number| {
                let is_negative_zero = number.digits == 0 && text.starts_with('-');
                PLAIN_NUMBER.is_match(text) && number.digits.abs() < 922 * 10i128.pow(16) && !is_negative_zero
            });
            let parsed = ParsedDecimal { digits: actual.digits[row].into(), scale: actual.scales[row] };
            prop_assert_eq!((!scan.rejected_rows.contains(&(row as u32)) && !text.is_empty()).then_some(parsed), expected, "{}", text);
        }
    }

    #[test]
    fn date_kernel_accepts_exactly_iso_dates(texts in prop::collection::vec(DATE_LIKE_PATTERN, 1..150), has_time: bool) {
        let scan = with_fields(&texts, |fields| dates::scan_dates(fields, has_time));
        let KernelValues::Dates(actual) = scan.values else { unreachable!() };
        for (row, text) in texts.iter().enumerate() {
            let expected = parse::ParsedDateTime::parse(text.as_bytes(), DateOrder::DayFirst)
                .filter(|parsed| parsed.style == parse::DateStyle::Iso && !parsed.is_truncated && parsed.time.is_some() == has_time)
                .map(|parsed| if has_time { parsed.to_micros() } else { parsed.days });
            prop_assert_eq!((!scan.rejected_rows.contains(&(row as u32))).then_some(actual.values[row]), expected, "{}", text);
        }
    }

    #[test]
    fn kernels_match_scalar_inference_and_values(
        texts in generate_columns(|max_len| format!("-?[1-9][0-9]{{0,{max_len}}}(|\\.[0-9]{{1,{max_len}}})|0\\.[0-9]0|NA|")),
        last_value in "|1e-05|-0\\.0|1,234|x",
    ) {
        let texts = [texts, vec![last_value]].concat();
        with_fields(&texts, |fields| {
            let no_scan = || KernelOutput::EMPTY;
            let infer = |type_statistics: &TypeStatistics| {
                infer_type(type_statistics, TypeOverrides::default(), Conventions::OPTIMISTIC)
            };
            let chunk = infer_chunk(fields, 0, TypeOverrides::default(), true);
            assert_eq!(infer(&chunk.type_statistics), infer(&collector::collect_type_statistics(fields, 0, &no_scan(), TypeOverrides::default())));
            if chunk.format.ty.is_text() {
                return;
            }
            let expected = decode_values(ConvertedChunk::from_column(convert::convert_scanned(fields, no_scan(), chunk.format).unwrap(), true));
            assert_eq!(decode_values(convert_fields(fields, chunk.format, true).unwrap()), expected);
            assert_eq!(decode_values(chunk.converted), expected);
        });
    }

    #[test]
    fn text_conversion_preserves_values(words in generate_columns(|max_len| format!("[a\\x00é]{{1,{}}}", max_len * max_len / 5 + 1)), repeat_count in 1..6usize) {
        let texts = vec![words; repeat_count].concat();
        let actual = with_fields(&texts, |fields| decode_values(text::convert_text(fields, true)));
        prop_assert!(actual.into_iter().eq(texts.iter().map(|text| Value::from(text.as_str()))));
    }
}

#[test]
fn day_arithmetic_matches_jiff() {
    for year in [1, 4, 100, 400, 1600, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999] {
        for month in 1..=12 {
            let last_day = jiff::civil::date(year, month, 1).last_of_month();
            let (year, month, day) = (year as u32, month as u32, last_day.day() as u32);
            assert_eq!(parse::days_in_month(year, month), day);
            assert_eq!(parse::days_from_civil(year, month, day), (last_day - jiff::civil::date(1970, 1, 1)).get_days());
        }
    }
}
