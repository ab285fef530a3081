//! Tests value formatting against reference implementations.

use crate::table::{Column, Decimal, Interval, Type, Value, format};
use proptest::prelude::*;

/// Formats `values` one at a time, and asserts that formatting them as a column produces the same text.
fn format_values(values: &[Value], ty: Type) -> Vec<String> {
    let scalar_texts: Vec<String> = values.iter().map(|value| format::format_value(value, ty)).collect();
    let column = format::column(&Column::from_values(ty.physical_type(), values), ty);
    assert_eq!((0..column.len()).map(|row| column.as_text().get_str(row)).collect::<Vec<_>>(), scalar_texts, "{ty:?}");
    scalar_texts
}

fn format_decimal_reference(value: i128, scale: usize, display_scale: usize) -> String {
    let digits = format!("{:0width$}", value.unsigned_abs(), width = scale + 1);
    let (integer_part, fraction) = digits.split_at(digits.len() - scale);
    let fraction = format!("{:0<display_scale$}", fraction.trim_end_matches('0'));
    format!(
        "{}{integer_part}{}{fraction}",
        if value < 0 { "-" } else { "" },
        if fraction.is_empty() { "" } else { "." }
    )
}

/// Generates integers with a shared maximum digit count, many of them within 1 of a multiple of a power of ten.
fn integer_strategy() -> impl Strategy<Value = Vec<i128>> {
    (prop_oneof![1..=18u32, 1..=38u32], any::<bool>()).prop_flat_map(|(digit_count, is_signed)| {
        let number = (any::<i128>(), 1..=digit_count, 0..digit_count, -1..=1i128).prop_map(
            move |(bits, len, trailing_zero_count, offset)| {
                let number =
                    bits % 10i128.pow(len) / 10i128.pow(trailing_zero_count) * 10i128.pow(trailing_zero_count) + offset;
                (if is_signed { number } else { number.abs() }) % 10i128.pow(digit_count)
            },
        );
        prop::collection::vec(number, 1..80)
    })
}

/// Generates doubles with short decimal representations. Sometimes one is off by one ULP, or a special value is added.
fn short_double_strategy() -> impl Strategy<Value = Vec<f64>> {
    let special_value =
        prop::sample::select(vec![0.0, -0.0, 1e-4, 9.9e-5, 0.1 + 0.2, 99_999_999.5, 1e13, f64::NAN, f64::INFINITY]);
    (1..=16u32, 0..=14u32, prop::option::of(special_value), 0..8u64).prop_flat_map(
        |(digit_count, scale, special_value, perturbation)| {
            let max_mantissa = 10i64.pow(digit_count) - 1;
            let number = prop_oneof![-max_mantissa..=max_mantissa, Just(max_mantissa), Just(max_mantissa / 10 + 1)];
            let to_double = move |number| format!("{number}e-{}", scale.min(digit_count + 1)).parse::<f64>().unwrap();
            prop::collection::vec(number.prop_map(to_double), 1..80).prop_map(move |mut values| {
                values[0] = f64::from_bits(values[0].to_bits() + u64::from(perturbation == 0));
                values.extend(special_value);
                values
            })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn integers_and_decimals_match_reference(numbers in integer_strategy(), scale in prop_oneof![0..16u8, 0..=38u8], display_scale in 0..=38u8) {
        let display_scale = display_scale % (scale + 1);
        let expected: Vec<_> = numbers.iter().map(|&number| format_decimal_reference(number, scale.into(), display_scale.into())).collect();
        let int128_values: Vec<_> = numbers.iter().map(|&number| Value::Int128(number)).collect();
        prop_assert_eq!(&format_values(&int128_values, Type::Decimal(Decimal { precision: 38, scale, display_scale })), &expected);
        if let Ok(int64_values) = numbers.iter().map(|&number| number.try_into().map(Value::Int)).collect::<Result<Vec<_>, _>>() {
            prop_assert_eq!(format_values(&int64_values, Type::Decimal(Decimal { precision: 18, scale, display_scale })), expected);
            prop_assert_eq!(format_values(&int64_values, Type::BigInt), numbers.iter().map(i128::to_string).collect::<Vec<_>>());
        }
    }

    #[test]
    fn timestamps_match_jiff(micros in -62_167_219_200_000_000..253_000_000_000_000_000i64, unit in 0..8u32) {
        let micros = micros / 10i64.pow(unit) * 10i64.pow(unit);
        let instant = jiff::Timestamp::from_microsecond(micros).unwrap();
        let expected = [instant.to_string(), instant.to_string().replace('T', " ").replace('Z', "")];
        let actual = [Type::TimestampTz { offset: 0 }, Type::Timestamp].map(|ty| format_values(&[Value::Int(micros)], ty).remove(0));
        prop_assert_eq!(actual, expected.clone());
        let day = Value::Int(micros.div_euclid(Interval::MICROS_PER_DAY));
        prop_assert_eq!(&format_values(&[day], Type::Date)[0], &expected[0][..10]);
    }

    #[test]
    fn short_doubles_use_shortest_representation(values in short_double_strategy()) {
        let actual = format_values(&values.iter().map(|&value| Value::Float(value)).collect::<Vec<_>>(), Type::Double);
        for (actual, value) in actual.iter().zip(values).filter(|(_, value)| (1e-4..1e15).contains(&value.abs())) {
            // If two representations are equally short and equally close, the standard library may choose the other.
            prop_assert_eq!((actual.parse::<f64>().unwrap(), actual.len()), (value, format!("{value:?}").len()));
        }
    }

    #[test]
    fn doubles_round_trip(value in prop_oneof![any::<f64>(), -1e-3..1e-3]) {
        prop_assert_eq!(format::format_value(&Value::Float(value), Type::Double).parse::<f64>().unwrap().to_bits(), value.to_bits());
    }
}

#[test]
fn edge_cases_have_expected_text() {
    let interval = |months, days, micros| Value::Int128(Interval { months, days, micros }.pack().unwrap());
    let cases = [
        (Value::Int(i64::MIN), Type::BigInt, "-9223372036854775808"),
        (Value::Int(999_999_999_999_999), Type::BigInt, "999999999999999"),
        (Value::Bool(false), Type::Boolean, "false"),
        (Value::Float(5.0), Type::Double, "5.0"),
        (Value::Float(-0.0), Type::Double, "-0.0"),
        (Value::Float(1e15), Type::Double, "1000000000000000.0"),
        (Value::Float(1e16), Type::Double, "1e+16"),
        (Value::Float(1e-4), Type::Double, "0.0001"),
        (Value::Float(1e-5), Type::Double, "1e-05"),
        (Value::Float(-2.5e-5), Type::Double, "-2.5e-05"),
        (Value::Float(1.5e-7), Type::Double, "1.5e-07"),
        (Value::Float(5e-324), Type::Double, "5e-324"),
        (Value::Float(f64::NAN), Type::Double, "NaN"),
        (Value::Float(f64::NEG_INFINITY), Type::Double, "-inf"),
        (Value::Int(11_016), Type::Date, "2000-02-29"),
        (Value::Int(-719_528), Type::Date, "0000-01-01"),
        (Value::Int(-719_529), Type::Date, "-0001-12-31"),
        (Value::Int(2_932_897), Type::Date, "10000-01-01"),
        (Value::Int(36_000_120_000), Type::Time, "10:00:00.12"),
        (Value::Int(0), Type::TimestampTz { offset: 19_800 }, "1970-01-01T05:30:00+05:30"),
        (Value::Int(0), Type::TimestampTz { offset: -3_601 }, "1969-12-31T22:59:59-01:00:01"),
        (Value::Int(i64::MIN), Type::Timestamp, "-290308-12-21 19:59:05.224192"),
        (interval(0, 0, 0), Type::Interval, "00:00:00"),
        (interval(14, 1, 500_000), Type::Interval, "1 year 2 months 1 day 00:00:00.5"),
        (interval(0, -3, 0), Type::Interval, "-3 days"),
        (interval(0, 0, -3_618_000_000_000), Type::Interval, "-1005:00:00"),
    ];
    for (value, ty, expected) in cases {
        assert_eq!(format_values(&[value], ty), [expected]);
    }
}
