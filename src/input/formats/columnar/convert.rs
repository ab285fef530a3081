//! Converts Arrow arrays to columns. A value is either converted exactly or rejected.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal64Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType,
};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DECIMAL256_MAX_PRECISION, DataType, IntervalUnit, TimeUnit};

use super::time_zone;
use crate::input::formats::errors::DecodeError;
use crate::table::{
    Codes, Column, Decimal, Encoded, Encoding, Interval, PhysicalType, Text, Type, Value, format, parse,
};

/// The description of unsupported content that `--type COLUMN=TEXT` can read.
pub const SUB_MICROSECOND_TIMES: &str = "times finer than a microsecond";

/// Returns `data_type` without its dictionary or run-end encoding.
pub fn get_value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => get_value_type(values),
        DataType::RunEndEncoded(_, values) => get_value_type(values.data_type()),
        value_type => value_type,
    }
}

/// Returns the SQL type that [`to_column`] produces for `data_type`. Types without an equivalent become TEXT.
pub fn to_sql_type(data_type: &DataType) -> Type {
    use DataType::*;
    match get_value_type(data_type) {
        Null => Type::Null,
        Boolean => Type::Boolean,
        UInt64 => Type::Decimal(Decimal::new(20, 0)),
        value_type if value_type.is_integer() => Type::BigInt,
        Float16 | Float32 | Float64 => Type::Double,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if *precision <= Decimal::MAX_PRECISION && (0..=*precision as i8).contains(scale) =>
        {
            Type::Decimal(Decimal::new(*precision, *scale as u8))
        }
        Date32 | Date64 => Type::Date,
        Time32(_) | Time64(_) => Type::Time,
        Timestamp(_, None) => Type::Timestamp,
        Timestamp(_, Some(zone)) => {
            let fixed_offset = time_zone::parse_zone(zone).and_then(|zone| zone.to_fixed_offset().ok());
            Type::TimestampTz { offset: fixed_offset.map_or(0, |offset| offset.seconds()) }
        }
        Duration(_) | Interval(_) => Type::Interval,
        _ => Type::TEXT,
    }
}

/// Like [`to_column`], but preserves dictionary encoding.
pub fn to_encoded(array: &dyn Array) -> Result<Encoded, DecodeError> {
    let Some(dictionary) = array.as_dictionary_opt::<Int32Type>().filter(|dictionary| !dictionary.values().is_empty())
    else {
        return to_column(array).map(Encoded::from);
    };
    let (values, max_code) = (to_column(dictionary.values())?.values, dictionary.values().len() as u32 - 1);
    let codes = Codes::from_items(dictionary.keys().values(), max_code, |key| (key as u32).min(max_code));
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    Ok(Encoded { encoding: Encoding::Dictionary { values, codes }, nulls })
}

pub fn cast_array(array: &dyn Array, target_type: DataType) -> Result<ArrayRef, DecodeError> {
    let options = arrow_cast::CastOptions { safe: false, ..Default::default() };
    arrow_cast::cast_with_options(array, &target_type, &options)
        .map_err(|cause| DecodeError::Unsupported(format!("a value that cannot be converted ({cause})")))
}

/// Returns the underlying integers of `array` as a column.
pub fn to_int_column(array: &dyn Array) -> Result<Column, DecodeError> {
    let ints = cast_array(array, DataType::Int64)?.as_primitive::<Int64Type>().values().clone();
    Ok(Column::new(crate::table::Values::Int(ints), array.logical_nulls()))
}

/// Converts `array`, which must not be nested.
pub fn to_column(array: &dyn Array) -> Result<Column, DecodeError> {
    use crate::table::Values;
    let (data_type, nulls) = (array.data_type(), array.logical_nulls());
    let values: Values = match (data_type, to_sql_type(data_type)) {
        (DataType::Dictionary(..) | DataType::RunEndEncoded(..), _) => {
            return to_column(&cast_array(array, get_value_type(data_type).clone())?);
        }
        (_, Type::Null) => return Ok(Column::new_null(PhysicalType::Bool, array.len())),
        (_, Type::Boolean) => array.as_boolean().values().clone().into(),
        (DataType::Float64, _) => Values::Float(array.as_primitive::<Float64Type>().values().clone()),
        (_, Type::Double) => {
            let floats = cast_array(array, DataType::Float32)?;
            floats
                .as_primitive::<Float32Type>()
                .values()
                .iter()
                .map(|&float| widen_float(float))
                .collect::<Vec<_>>()
                .into()
        }
        (_, ty @ Type::Decimal(Decimal { precision, scale, .. })) if ty.physical_type() == PhysicalType::Int => {
            let narrow = cast_array(array, DataType::Decimal64(precision, scale as i8))?;
            Values::Int(narrow.as_primitive::<Decimal64Type>().values().clone())
        }
        (_, Type::Decimal(Decimal { precision, scale, .. })) => {
            let wide = cast_array(array, DataType::Decimal128(precision, scale as i8))?;
            Values::Int128(wide.as_primitive::<Decimal128Type>().values().clone())
        }
        (DataType::Date64, _) => return to_int_column(&cast_array(array, DataType::Date32)?),
        (_, Type::BigInt | Type::Date) => return to_int_column(array),
        (DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _), _) => {
            return to_micros(to_int_column(array)?, *unit);
        }
        (DataType::Duration(unit), _) => {
            let durations = to_micros(to_int_column(array)?, *unit)?;
            pack_intervals(durations.as_ints().iter().map(|&micros| Interval::from_duration(micros)))?.into()
        }
        (DataType::Interval(_), _) => {
            let array = cast_array(array, DataType::Interval(IntervalUnit::MonthDayNano))?;
            let intervals: Vec<_> =
                array.as_primitive::<IntervalMonthDayNanoType>().iter().map(Option::unwrap_or_default).collect();
            if intervals.iter().any(|interval| interval.nanoseconds % 1000 != 0) {
                return Err(DecodeError::Unsupported(SUB_MICROSECOND_TIMES.into()));
            }
            let to_interval = |IntervalMonthDayNano { months, days, nanoseconds }| Interval {
                months,
                days,
                micros: nanoseconds / 1000,
            };
            pack_intervals(intervals.into_iter().map(to_interval))?.into()
        }
        (
            DataType::Decimal32(_, scale)
            | DataType::Decimal64(_, scale)
            | DataType::Decimal128(_, scale)
            | DataType::Decimal256(_, scale),
            _,
        ) => format_wide_decimals(array, *scale)?.into(),
        _ => to_text(array)?.into(),
    };
    Ok(Column::new(values, nulls))
}

/// Formats decimals that have no DECIMAL type, without trailing fractional zeros.
fn format_wide_decimals(array: &dyn Array, scale: i8) -> Result<Text, DecodeError> {
    let array = cast_array(array, DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale))?;
    let format_decimal = |row| match array.as_primitive::<Decimal256Type>().value_as_string(row) {
        text if scale > 0 => text.trim_end_matches('0').trim_end_matches('.').into(),
        text => text,
    };
    Ok((0..array.len()).map(format_decimal).collect())
}

/// Converts strings, and binary values that are valid UTF-8, because some writers do not annotate string columns.
fn to_text(array: &dyn Array) -> Result<Text, DecodeError> {
    use DataType::*;
    let strings = match array.data_type() {
        Utf8 | LargeUtf8 | Utf8View => cast_array(array, Utf8View)?,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => cast_array(&cast_array(array, BinaryView)?, Utf8View)
            .map_err(|_| DecodeError::Unsupported("binary data that is not text".into()))?,
        data_type => return Err(DecodeError::Unsupported(format!("values of type {data_type}"))),
    };
    let strings = strings.as_string_view();
    Ok(Text::new(strings.views().clone(), Arc::from(strings.data_buffers().to_vec())))
}

fn to_micros(counts: Column, unit: TimeUnit) -> Result<Column, DecodeError> {
    let all_satisfy = |predicate: &dyn Fn(i64) -> bool| {
        counts.as_ints().iter().enumerate().all(|(row, &count)| predicate(count) || counts.is_null(row))
    };
    let micros: Vec<i64> = match unit {
        TimeUnit::Microsecond => return Ok(counts),
        TimeUnit::Nanosecond if all_satisfy(&|count| count % 1000 == 0) => {
            counts.as_ints().iter().map(|count| count / 1000).collect()
        }
        TimeUnit::Nanosecond => return Err(DecodeError::Unsupported(SUB_MICROSECOND_TIMES.into())),
        TimeUnit::Second | TimeUnit::Millisecond => {
            let factor = if unit == TimeUnit::Second { 1_000_000 } else { 1000 };
            if !all_satisfy(&|count| count.checked_mul(factor).is_some()) {
                return Err(make_out_of_range_error());
            }
            counts.as_ints().iter().map(|count| count.saturating_mul(factor)).collect()
        }
    };
    Ok(Column::new(micros, counts.nulls))
}

fn make_out_of_range_error() -> DecodeError {
    DecodeError::Unsupported("a time beyond 292,000 years".into())
}

fn pack_intervals(intervals: impl Iterator<Item = Interval>) -> Result<Vec<i128>, DecodeError> {
    intervals.map(|interval| interval.pack().ok_or_else(make_out_of_range_error)).collect()
}

/// Formats `times`, which are nanoseconds of the Arrow type `data_type`, with nine fractional digits.
pub fn format_nanosecond_times(times: impl Iterator<Item = i128>, data_type: &DataType) -> Text {
    let (ty, zone) = match to_sql_type(data_type) {
        Type::TimestampTz { .. } => (Type::Timestamp, "Z"),
        Type::Interval => (Type::Time, ""),
        ty => (ty, ""),
    };
    let format_time = |nanos: i128| {
        let (sign, nanos) = if ty == Type::Time && nanos < 0 { ("-", -nanos) } else { ("", nanos) };
        let seconds = format::format_value(&Value::Int((nanos.div_euclid(1_000_000_000) * 1_000_000) as i64), ty);
        format!("{sign}{seconds}.{:09}{zone}", nanos.rem_euclid(1_000_000_000))
    };
    times.map(format_time).collect()
}

/// Returns the `f64` for the shortest decimal that round-trips to `float`, so that 1.1 stays 1.1.
fn widen_float(float: f32) -> f64 {
    const POWERS: [f64; 23] = {
        let (mut powers, mut index) = ([1.0; 23], 1);
        while index < powers.len() {
            powers[index] = 10.0 * powers[index - 1];
            index += 1;
        }
        powers
    };
    let widened = f64::from(float);
    if widened == 0.0 || !widened.is_finite() {
        return widened;
    }
    if (1e-12..1e5).contains(&widened.abs()) {
        // `min_decimals` yields five or six significant digits, which an `f32` always preserves. Nine always suffice.
        let exponent = (widened.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        let min_decimals = (4 - ((exponent * 1233) >> 12)) as usize;
        // Adding and then subtracting this constant rounds to an integer.
        const ROUNDING_CONSTANT: f64 = 1.5 * (1u64 << 52) as f64;
        let mut rounded = POWERS[min_decimals..]
            .iter()
            .map(|power| (widened * power + ROUNDING_CONSTANT - ROUNDING_CONSTANT) / power);
        return rounded.find(|&double| double as f32 == float).unwrap_or(widened);
    }
    parse::parse_double(zmij::Buffer::new().format(float).as_bytes()).unwrap_or(widened)
}
