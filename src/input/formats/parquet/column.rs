//! One column of a Parquet file: its footer statistics, and the Arrow type as which each chunk is decoded.

use std::ops::{Range, RangeInclusive};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalDayTime, IntervalDayTimeType, IntervalMonthDayNano, IntervalYearMonthType};
use arrow_array::{ArrayRef, IntervalMonthDayNanoArray};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics as ChunkStatistics;
use parquet::schema::types::SchemaDescriptor;

use crate::input::formats::columnar::{ArrowColumn, convert};
use crate::input::formats::errors::DecodeError;
use crate::table::{Column, Decimal, Statistics, Type, arrow, parse};

#[derive(Debug)]
pub struct ParquetColumn {
    /// A schema that contains only this column.
    pub schema: SchemaDescriptor,
    /// The index of the column's first leaf. A nested column is stored as several consecutive leaves.
    pub first_leaf: usize,
    /// The minimum and maximum of each row group, if they are known for all row groups.
    min_max: OnceLock<Option<[Column; 2]>>,
}

impl ParquetColumn {
    pub fn new(schema: SchemaDescriptor, first_leaf: usize) -> Self {
        Self { schema, first_leaf, min_max: OnceLock::new() }
    }

    /// Returns whether the minimum of every row group that has one starts with an ISO date.
    pub fn may_be_all_dates(&self, row_groups: &[RowGroupMetaData]) -> bool {
        let is_min_a_date = |group: &RowGroupMetaData| {
            let min = group.column(self.first_leaf).statistics()?.min_bytes_opt()?;
            Some(min.get(4) == Some(&b'-') && parse::parse_date(&min[..min.len().min(10)]).is_some())
        };
        row_groups.iter().filter_map(is_min_a_date).all(|is_date| is_date)
    }

    /// Returns the range of an INT64 column over all of `row_groups`, if each has statistics.
    pub fn find_int64_range(&self, row_groups: &[RowGroupMetaData]) -> Option<RangeInclusive<i64>> {
        let (mut min, mut max) = (i64::MAX, i64::MIN);
        for group in row_groups.iter().filter(|group| !self.is_all_null(group)) {
            let ChunkStatistics::Int64(statistics) = group.column(self.first_leaf).statistics()? else { return None };
            (min, max) = (min.min(*statistics.min_opt()?), max.max(*statistics.max_opt()?));
        }
        Some(min..=max)
    }

    pub fn is_all_null(&self, group: &RowGroupMetaData) -> bool {
        self.get_null_count(group) == Some(group.num_rows() as usize)
    }

    /// Returns the statistics for `rows` of a row group, if the footer has them. The range is that of the whole row
    /// group, and its NULL count is prorated.
    pub fn get_stored_statistics(
        &self,
        column: &ArrowColumn,
        metadata: &ParquetMetaData,
        row_group_index: usize,
        rows: &Range<usize>,
    ) -> Option<Statistics> {
        let (ty, row_group) = (column.ty?, metadata.row_group(row_group_index));
        let (group_row_count, null_count) = (row_group.num_rows() as u128, self.get_null_count(row_group)? as u128);
        let null_count = (rows.end as u128 * null_count / group_row_count
            - rows.start as u128 * null_count / group_row_count) as usize;
        // The stored range of a floating-point column excludes NaN, so it is unusable.
        let range = if ty.as_decimal().is_some() || ty.has_date() {
            // The library panics on a decimal bound that has more bytes than its type.
            let read_min_max = || catch_unwind(AssertUnwindSafe(|| self.read_min_max(column, metadata))).ok()?;
            let [min, max] = self.min_max.get_or_init(read_min_max).as_ref()?;
            (!min.is_null(row_group_index)).then(|| (min.get_value(row_group_index), max.get_value(row_group_index)))
        } else {
            None
        };
        Some(Statistics { row_count: rows.len(), null_count, range, is_sorted: false })
    }

    fn get_null_count(&self, group: &RowGroupMetaData) -> Option<usize> {
        let (root, leaf) = (&self.schema.root_schema().get_fields()[0], self.schema.columns().first()?);
        let null_count = match root.is_optional() {
            true if root.is_primitive() && leaf.max_rep_level() == 0 => {
                group.column(self.first_leaf).statistics()?.null_count_opt()?
            }
            true => return None,
            false => 0,
        };
        (null_count <= group.num_rows() as u64).then_some(null_count as usize)
    }

    fn read_min_max(&self, column: &ArrowColumn, metadata: &ParquetMetaData) -> Option<[Column; 2]> {
        let (row_groups, file_schema) = (metadata.row_groups(), metadata.file_metadata().schema_descr());
        let field = column.field.clone().with_data_type(column.get_value_type().clone());
        let converter = StatisticsConverter::from_column_index(self.first_leaf, &field, file_schema).ok()?;
        let min = convert::to_column(&converter.row_group_mins(row_groups).ok()?).ok()?;
        let max = convert::to_column(&converter.row_group_maxes(row_groups).ok()?).ok()?;
        let is_known = |(row_group_index, group): (usize, &RowGroupMetaData)| {
            if min.is_null(row_group_index) || max.is_null(row_group_index) {
                return min.is_null(row_group_index) && self.is_all_null(group);
            }
            // Old writers computed the deprecated min and max with the wrong sort order for some types.
            let chunk = group.column(self.first_leaf);
            let is_deprecated = chunk.statistics().is_some_and(|statistics| statistics.is_min_max_deprecated());
            !is_deprecated
                && chunk.column_type() != Physical::INT96
                && min.get_value(row_group_index) <= max.get_value(row_group_index)
        };
        row_groups.iter().enumerate().all(is_known).then_some([min, max])
    }
}

/// Decodes rows of `column`, whose first leaf is `chunk`. `read_array` reads them as the Arrow type that it is passed.
pub fn decode_chunk(
    chunk: &ColumnChunkMetaData,
    column: &ArrowColumn,
    read_array: impl Fn(DataType) -> Result<ArrayRef, DecodeError>,
) -> Result<ArrayRef, DecodeError> {
    let value_type = column.get_value_type();
    let fits_64_bits = match chunk.column_type() {
        Physical::INT32 | Physical::INT64 => true,
        Physical::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length() <= 8,
        _ => false,
    };
    read_array(match *value_type {
        // A plain-encoded string has a 4-byte length, so a smaller chunk must be dictionary-encoded.
        _ if value_type.is_string()
            && chunk.dictionary_page_offset().is_some()
            && chunk.uncompressed_size() / 4 < chunk.num_values() =>
        {
            DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
        }
        _ if value_type.is_string() => DataType::Utf8View,
        DataType::Decimal128(precision @ ..=Decimal::MAX_INT64_PRECISION, scale) if fits_64_bits => {
            DataType::Decimal64(precision, scale)
        }
        DataType::Interval(_) => return decode_intervals(read_array),
        _ if chunk.column_type() == Physical::INT96 && column.has_nanoseconds() => {
            return decode_int96(column, read_array);
        }
        _ => value_type.clone(),
    })
}

/// Reads INT96 timestamps twice: their range exceeds 64-bit nanoseconds, which wrap around but still yield the last
/// three digits.
fn decode_int96(
    column: &ArrowColumn,
    read_array: impl Fn(DataType) -> Result<ArrayRef, DecodeError>,
) -> Result<ArrayRef, DecodeError> {
    let array = read_array(DataType::Timestamp(TimeUnit::Microsecond, None))?;
    let micros = convert::to_int_column(&array)?;
    let wrapped_nanos = convert::to_int_column(&read_array(column.get_value_type().clone())?)?;
    let times =
        micros.as_ints().iter().zip(wrapped_nanos.as_ints()).map(|(&micros, nanos)| {
            i128::from(micros) * 1000 + i128::from(nanos.wrapping_sub(micros.wrapping_mul(1000)))
        });
    if column.ty == Some(Type::TEXT) {
        let text = Column::new(convert::format_nanosecond_times(times, column.get_value_type()), micros.nulls.clone());
        return Ok(arrow::to_arrow_array(&text, Type::TEXT)?);
    }
    let is_exact = times.enumerate().all(|(row, nanos)| nanos % 1000 == 0 || micros.is_null(row));
    if is_exact { Ok(array) } else { Err(DecodeError::Unsupported(convert::SUB_MICROSECOND_TIMES.into())) }
}

/// Reads an interval column twice, because the `parquet` crate decodes either the months or the days and time.
fn decode_intervals(read_array: impl Fn(DataType) -> Result<ArrayRef, DecodeError>) -> Result<ArrayRef, DecodeError> {
    let months = read_array(DataType::Interval(IntervalUnit::YearMonth))?;
    let day_times = read_array(DataType::Interval(IntervalUnit::DayTime))?;
    let combine = |(months, day_time): (Option<i32>, Option<IntervalDayTime>)| {
        let IntervalDayTime { days, milliseconds } = day_time?;
        Some(IntervalMonthDayNano::new(months?, days, 1_000_000 * i64::from(milliseconds as u32)))
    };
    let components =
        months.as_primitive::<IntervalYearMonthType>().iter().zip(day_times.as_primitive::<IntervalDayTimeType>());
    Ok(Arc::new(components.map(combine).collect::<IntervalMonthDayNanoArray>()))
}
