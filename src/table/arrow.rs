//! Conversion of types, columns and batches to Arrow, for the library API and the Parquet writer.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, IntervalMonthDayNanoArray,
    NullArray, RecordBatch, RecordBatchOptions, StringViewArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{DataType, IntervalUnit, Schema, SchemaRef, TimeUnit};

use super::{Batch, Column, Field, Interval, Type, Values};
use crate::runtime::{Error, ErrorKind, Result};

pub fn to_arrow_type(ty: Type) -> DataType {
    match ty {
        Type::Null => DataType::Null,
        Type::Boolean => DataType::Boolean,
        Type::BigInt => DataType::Int64,
        Type::Decimal(decimal) => DataType::Decimal128(decimal.precision, decimal.scale as i8),
        Type::Double => DataType::Float64,
        Type::Text(_) => DataType::Utf8View,
        Type::Date => DataType::Date32,
        Type::Time => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TimestampTz { offset } => {
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
            let zone = format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60);
            DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into()))
        }
        Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
    }
}

/// The field metadata key that stores [`Decimal::display_scale`](super::Decimal::display_scale) when it differs from
/// the scale.
pub const DISPLAY_SCALE_KEY: &str = "joinsh:shown";

/// The field metadata key that stores the [name](super::TextKind::to_name) of a text column's kind.
pub const TEXT_KIND_KEY: &str = "joinsh:text_kind";

/// The application name in the `created_by` metadata of Parquet files that joinsh writes.
pub const PARQUET_WRITER_NAME: &str = "joinsh";

pub fn field(field: &Field) -> arrow_schema::Field {
    let custom_scale_decimal = field.ty.as_decimal().filter(|decimal| decimal.display_scale != decimal.scale);
    let display_scale = custom_scale_decimal.map(|decimal| (DISPLAY_SCALE_KEY, decimal.display_scale.to_string()));
    let kind_name = if let Type::Text(kind) = field.ty { kind.to_name() } else { None };
    let entries = display_scale.into_iter().chain(kind_name.map(|name| (TEXT_KIND_KEY, name.to_owned())));
    let metadata: HashMap<_, _> = entries.map(|(key, value)| (key.to_owned(), value)).collect();
    arrow_schema::Field::new(&field.name, to_arrow_type(field.ty), true).with_metadata(metadata)
}

pub fn to_arrow_schema(fields: &[Field]) -> SchemaRef {
    Arc::new(Schema::new(fields.iter().map(field).collect::<Vec<_>>()))
}

/// Converts `batch`, whose columns are described by `fields`. `schema` must be the [`to_arrow_schema`] of `fields`.
pub fn to_record_batch(schema: &SchemaRef, fields: &[Field], batch: &Batch) -> Result<RecordBatch> {
    let arrays = fields.iter().enumerate().map(|(index, field)| to_arrow_array(batch.get_column(index), field.ty));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.row_count()));
    RecordBatch::try_new_with_options(Arc::clone(schema), arrays.collect::<Result<_>>()?, &options)
        .map_err(|cause| Error::new(ErrorKind::Value, cause.to_string()))
}

pub fn to_arrow_array(column: &Column, ty: Type) -> Result<ArrayRef> {
    let nulls = column.nulls.clone();
    Ok(match (&column.values, ty) {
        (_, Type::Null) => Arc::new(NullArray::new(column.len())),
        (Values::Bool(values), _) => Arc::new(BooleanArray::new(values.clone(), nulls)),
        (Values::Float(values), _) => Arc::new(Float64Array::new(values.clone(), nulls)),
        (Values::Text(text), _) => {
            Arc::new(StringViewArray::new(text.views().clone(), Arc::clone(text.buffers()), nulls))
        }
        (Values::Int(values), Type::Decimal(_)) => {
            let widened = values.iter().map(|&value| i128::from(value)).collect();
            Arc::new(Decimal128Array::new(widened, nulls).with_data_type(to_arrow_type(ty)))
        }
        (Values::Int(days), Type::Date) => {
            Arc::new(Date32Array::new(days.iter().map(|&day| day as i32).collect(), nulls))
        }
        (Values::Int(values), Type::Time) => Arc::new(Time64MicrosecondArray::new(values.clone(), nulls)),
        (Values::Int(values), Type::Timestamp | Type::TimestampTz { .. }) => {
            Arc::new(TimestampMicrosecondArray::new(values.clone(), nulls).with_data_type(to_arrow_type(ty)))
        }
        (Values::Int(values), _) => Arc::new(Int64Array::new(values.clone(), nulls)),
        (Values::Int128(values), Type::Interval) => {
            let convert_interval = |(row, &packed): (usize, &i128)| {
                let Interval { months, days, micros } = Interval::unpack(if column.is_null(row) { 0 } else { packed });
                let overflow_error =
                    || Error::new(ErrorKind::Value, "an interval's time part exceeds Arrow's limit of 292 years");
                Ok(IntervalMonthDayNano::new(months, days, micros.checked_mul(1000).ok_or_else(overflow_error)?))
            };
            let intervals: Result<Vec<_>> = values.iter().enumerate().map(convert_interval).collect();
            Arc::new(IntervalMonthDayNanoArray::new(intervals?.into(), nulls))
        }
        (Values::Int128(values), _) => {
            Arc::new(Decimal128Array::new(values.clone(), nulls).with_data_type(to_arrow_type(ty)))
        }
    })
}
