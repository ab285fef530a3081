//! How the columns of a result are stored in Parquet.
//!
//! A column has two Arrow types. Its values are passed to the encoder as the *encoded* type, and the file's metadata tells
//! readers the *declared* type. Text is encoded from views but declared as plain UTF-8, which every reader can filter and
//! sort. An INTERVAL column is a duration, the type of a time difference in pandas and Polars, unless a value has months.

use std::sync::Arc;

use arrow_array::{ArrayRef, DurationMicrosecondArray, FixedSizeBinaryArray};
use arrow_schema::{DataType, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;

use crate::output::Destination;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Batch, Column, DistinctSketch, Field, Interval, Type, arrow};

/// A Parquet interval has months, days and milliseconds. Arrow's writer supports only two of the three at once, so
/// intervals are passed to it as raw bytes.
const INTERVAL_BYTES: i32 = 12;

pub(super) fn to_parquet_error(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

#[derive(Clone)]
pub(super) struct FileLayout {
    fields: Vec<Field>,
    /// The INTERVAL columns in which no value so far has months.
    duration_columns: Vec<usize>,
}

impl FileLayout {
    pub fn new(fields: Vec<Field>) -> Self {
        let duration_columns = (0..fields.len()).filter(|&index| fields[index].ty == Type::Interval).collect();
        Self { fields, duration_columns }
    }

    /// Updates the layout for the values of `batch`.
    pub fn observe(&mut self, batch: &Batch) {
        self.duration_columns.retain(|&index| {
            let column = batch.get_column(index);
            let mut values = column.as_int128s().iter().enumerate();
            values.all(|(row, &packed)| Interval::unpack(packed).months == 0 || column.is_null(row))
        });
    }

    /// Returns whether no further batch can change the layout.
    pub fn is_final(&self) -> bool {
        self.duration_columns.is_empty()
    }

    fn build_schema(&self, text_type: DataType, interval_type: DataType) -> Schema {
        let build_field = |(index, field): (usize, &Field)| {
            arrow::field(field).with_data_type(match field.ty {
                Type::Text(_) => text_type.clone(),
                _ if self.duration_columns.contains(&index) => DataType::Duration(TimeUnit::Microsecond),
                Type::Interval => interval_type.clone(),
                ty => arrow::to_arrow_type(ty),
            })
        };
        Schema::new(self.fields.iter().enumerate().map(build_field).collect::<Vec<_>>())
    }

    fn build_encoded_schema(&self) -> Schema {
        self.build_schema(DataType::Utf8View, DataType::FixedSizeBinary(INTERVAL_BYTES))
    }

    /// Starts a file at `destination`. A column uses dictionary encoding if its values repeat in `sample`.
    pub fn start_file<'a>(
        &self,
        destination: Destination<'a>,
        sample: &[Batch],
    ) -> Result<(SerializedFileWriter<Destination<'a>>, ArrowRowGroupWriterFactory), ParquetError> {
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("{} version {}", arrow::PARQUET_WRITER_NAME, env!("CARGO_PKG_VERSION")))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let row_count: usize = sample.iter().map(Batch::row_count).sum();
        for (index, field) in self.fields.iter().enumerate() {
            let mut distinct = DistinctSketch::default();
            sample.iter().for_each(|batch| distinct.add_column(&batch.columns()[index].gather_encoded().decode()));
            let uses_dictionary = distinct.estimate_count() <= row_count / 4;
            properties =
                properties.set_column_dictionary_enabled(ColumnPath::from(field.name.as_str()), uses_dictionary);
        }
        let mut properties = properties.build();
        let declared_schema = self.build_schema(DataType::Utf8, DataType::FixedSizeBinary(INTERVAL_BYTES));
        add_encoded_arrow_schema_to_metadata(&declared_schema, &mut properties);
        // Arrow's writer annotates a column as a Parquet interval only for this type.
        let annotated_schema = self.build_schema(DataType::Utf8, DataType::Interval(IntervalUnit::DayTime));
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_skip_arrow_metadata(true)
            .with_parquet_schema(ArrowSchemaConverter::new().convert(&annotated_schema)?);
        ArrowWriter::try_new_with_options(destination, self.build_encoded_schema().into(), options)?
            .into_serialized_writer()
    }

    /// Encodes `batches` as one row group, with one of `writers` for each column.
    pub fn encode_row_group(
        &self,
        writers: Vec<ArrowColumnWriter>,
        batches: &[Batch],
    ) -> Result<Vec<ArrowColumnChunk>, ParquetError> {
        let schema = self.build_encoded_schema();
        let encode_column = |(index, mut writer): (usize, ArrowColumnWriter)| {
            for batch in batches {
                let (field, column) = (&self.fields[index], batch.columns()[index].gather_encoded().decode());
                let array = match field.ty {
                    _ if self.duration_columns.contains(&index) => Ok(encode_durations(&column)),
                    Type::Interval => encode_intervals(&column, field),
                    ty => arrow::to_arrow_array(&column, ty),
                };
                let leaves = compute_leaves(schema.field(index), &array.map_err(to_parquet_error)?)?;
                leaves.iter().try_for_each(|leaf| writer.write(leaf))?;
            }
            writer.close()
        };
        writers.into_iter().enumerate().map(encode_column).collect()
    }
}

fn encode_durations(column: &Column) -> ArrayRef {
    let micros = column.as_int128s().iter().map(|&packed| Interval::get_total_micros(packed));
    Arc::new(DurationMicrosecondArray::new(micros.collect(), column.nulls.clone()))
}

fn encode_intervals(column: &Column, field: &Field) -> Result<ArrayRef> {
    let mut bytes = Vec::with_capacity(INTERVAL_BYTES as usize * column.len());
    for (row, &packed) in column.as_int128s().iter().enumerate() {
        let Interval { months, days, micros } = Interval::unpack(if column.is_null(row) { 0 } else { packed });
        let millis = Some(micros / 1000).filter(|millis| millis * 1000 == micros);
        for component in [Some(months.into()), Some(days.into()), millis] {
            let Some(component) = component.and_then(|component: i64| u32::try_from(component).ok()) else {
                let value = crate::table::format::format_value(&column.get_value(row), field.ty);
                let message =
                    format!("Parquet cannot represent the interval {value} in column {}, which has months", field.name);
                return Err(Error::new(ErrorKind::Value, message).with_help("cast the column to TEXT"));
            };
            bytes.extend(component.to_le_bytes());
        }
    }
    Ok(Arc::new(FixedSizeBinaryArray::new(INTERVAL_BYTES, bytes.into(), column.nulls.clone())))
}
