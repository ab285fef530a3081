//! Chooses the SQL type of one column of Arrow arrays, and converts the arrays to it.

use arrow_array::Array;
use arrow_schema::{DataType, Field, TimeUnit};
use jiff::tz::TimeZone;

use super::pandas::PeriodFrequency;
use super::schema::{BinaryType, StoredField};
use super::{ColumnarFile, convert, nested, time_zone};
use crate::input::Options;
use crate::input::formats::errors::DecodeError;
use crate::input::formats::find_requested_type;
use crate::input::notices::format_type_option;
use crate::input::raw_fields::RawFieldsBuilder;
use crate::input::reader::RawColumn;
use crate::runtime::message_format::{escape_control_chars, quote_value};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, Decimal, Encoded, TextKind, Type, arrow};

#[derive(Debug)]
pub struct ArrowColumn {
    pub field: Field,
    /// `None` if the type is inferred from the values' text.
    pub ty: Option<Type>,
    pub is_all_null: bool,
    binary_types: Vec<Option<BinaryType>>,
    conversion: Conversion,
}

#[derive(Debug)]
enum Conversion {
    /// The type follows from the Arrow type.
    Direct,
    /// Strings that may all be ISO dates or timestamps.
    Strings,
    /// Numbers whose type is wider than any DECIMAL, though their values may fit one.
    WideNumbers,
    /// Times in nanoseconds, as text.
    NanosecondText,
    /// A pandas period, as its first day or instant.
    Period(PeriodFrequency),
    /// Timestamps, as the wall-clock time in their zone.
    LocalTime(TimeZone),
    /// Timestamps in the zone of this name, read in UTC because they have no common offset.
    VaryingOffset(String),
    /// The column contains what this describes.
    Unreadable(String),
}

impl ArrowColumn {
    /// Chooses the conversion of `stored`, which is column `index` of `file`.
    pub fn new(stored: StoredField, file: &impl ColumnarFile, index: usize, options: &Options) -> Self {
        let StoredField { field, binary_types, unreadable_content } = stored;
        let (value_type, requested) =
            (convert::get_value_type(field.data_type()), find_requested_type(options, field.name()));
        let direct_type = convert::to_sql_type(value_type);
        let is_int128 = matches!(binary_types[..], [Some(BinaryType::Int128 | BinaryType::UInt128)]);
        let (ty, conversion) = match value_type {
            _ if let Some(content) = unreadable_content => (Some(Type::TEXT), Conversion::Unreadable(content)),
            _ if has_nanoseconds(value_type) && requested.is_some_and(Type::is_text) => {
                (Some(Type::TEXT), Conversion::NanosecondText)
            }
            _ if value_type.is_string() && file.may_be_all_dates(index) => (None, Conversion::Strings),
            _ if value_type.is_decimal() && direct_type.is_text() => (None, Conversion::WideNumbers),
            DataType::FixedSizeBinary(_) if is_int128 => (None, Conversion::WideNumbers),
            DataType::Int64 if field.extension_type_name() == Some("pandas.period") => {
                match field.extension_type_metadata().and_then(PeriodFrequency::parse) {
                    _ if requested == Some(Type::BigInt) => (requested, Conversion::Direct),
                    Some(frequency) => (Some(frequency.get_type()), Conversion::Period(frequency)),
                    None => (Some(Type::TEXT), Conversion::Unreadable("pandas periods of an unknown frequency".into())),
                }
            }
            DataType::Timestamp(unit, Some(zone_name)) => match (time_zone::parse_zone(zone_name), requested) {
                (Some(zone), Some(Type::Timestamp)) => (requested, Conversion::LocalTime(zone)),
                (_, Some(Type::TimestampTz { .. })) => (Some(direct_type), Conversion::Direct),
                (zone, _) => {
                    let find_range = || file.find_timestamp_range(index);
                    match zone.and_then(|zone| time_zone::find_common_offset(&zone, *unit, find_range)) {
                        Some(offset) => (Some(Type::TimestampTz { offset }), Conversion::Direct),
                        None => (Some(direct_type), Conversion::VaryingOffset(zone_name.to_string())),
                    }
                }
            },
            _ => (Some(apply_field_metadata(direct_type, &field)), Conversion::Direct),
        };
        let is_all_null = ty == Some(Type::Null) || file.is_all_null(index);
        Self { field, ty, is_all_null, binary_types, conversion }
    }

    /// Returns the Arrow type of the values, without any dictionary or run-end encoding.
    pub fn get_value_type(&self) -> &DataType {
        convert::get_value_type(self.field.data_type())
    }

    pub fn has_nanoseconds(&self) -> bool {
        has_nanoseconds(self.get_value_type())
    }

    /// Returns whether the SQL values are the stored values, so that the file's statistics describe them.
    pub fn is_stored_directly(&self) -> bool {
        matches!(self.conversion, Conversion::Direct | Conversion::VaryingOffset(_))
    }

    pub fn check_readable(&self) -> Result<(), DecodeError> {
        match &self.conversion {
            Conversion::Unreadable(content) => Err(DecodeError::Unsupported(content.clone())),
            _ => Ok(()),
        }
    }

    /// Converts `array` to the column's type, or to text if that is inferred.
    pub fn convert(&self, array: &dyn Array) -> Result<Encoded, DecodeError> {
        let column = match (&self.conversion, &self.binary_types[..]) {
            _ if array.data_type().is_nested() => {
                Column::new(nested::format_as_json(array, &mut self.binary_types.iter())?, array.logical_nulls())
            }
            (_, &[Some(binary_type)]) => Column::new(binary_type.format_values(array)?, array.logical_nulls()),
            (Conversion::NanosecondText, _) if !array.data_type().is_string() => {
                let nanos = convert::to_int_column(array)?;
                let times = nanos.as_ints().iter().map(|&nanos| i128::from(nanos));
                Column::new(convert::format_nanosecond_times(times, array.data_type()), nanos.nulls.clone())
            }
            (Conversion::Period(frequency), _) => frequency.to_start_times(&convert::to_int_column(array)?)?,
            (Conversion::LocalTime(zone), _) => time_zone::to_local_times(&convert::to_column(array)?, zone),
            _ => return convert::to_encoded(array),
        };
        Ok(column.into())
    }

    /// Passes `values`, which are the result of [`Self::convert`], to `visit`.
    pub fn visit_values(&self, values: Encoded, visit: &mut dyn FnMut(RawColumn) -> Result<()>) -> Result<()> {
        if self.ty.is_some() {
            return visit(RawColumn::Typed(values));
        }
        let (texts, mut fields) = (values.decode(), RawFieldsBuilder::default());
        if texts.values.size_bytes() > i32::MAX as usize {
            let message = format!("column {} has more than 2 GiB of text in one batch", quote_value(self.field.name()));
            return Err(Error::new(ErrorKind::Limit, message).with_help("write the file in smaller batches"));
        }
        for (row, text) in texts.as_text().iter().enumerate() {
            match self.conversion {
                _ if texts.is_null(row) => fields.push_null(),
                Conversion::WideNumbers => fields.push_value(text),
                _ => fields.push_string(text),
            }
        }
        visit(RawColumn::Text(fields.as_fields()))
    }

    /// Names the column and a workaround in `error`, if it reports unsupported content.
    pub fn add_error_context(&self, file_name: &str, error: DecodeError) -> DecodeError {
        let DecodeError::Unsupported(content) = error else { return error };
        let name = self.field.name();
        let message = escape_control_chars(&format!("{file_name}: column {name} contains {content}"));
        let help = match self.has_nanoseconds() && content == convert::SUB_MICROSECOND_TIMES {
            true => format!("read it with {}, or leave it out of the query", format_type_option(name, "TEXT")),
            false => "leave it out of the query".into(),
        };
        Error::new(ErrorKind::Input, message).with_help(help).into()
    }

    /// Returns the warning for a query that uses the column, which the table calls `name`.
    pub fn format_warning(&self, name: &str) -> Option<String> {
        let Conversion::VaryingOffset(zone_name) = &self.conversion else { return None };
        let (column, zone, accept) =
            (quote_value(name), quote_value(zone_name), format_type_option(name, "TIMESTAMPTZ"));
        let cause = match time_zone::parse_zone(zone_name) {
            Some(_) => {
                format!("its offset in {zone} may vary; {} reads local times", format_type_option(name, "TIMESTAMP"))
            }
            None => format!("its time zone {zone} is unknown"),
        };
        Some(format!("column {column} has its dates and hours in UTC, because {cause}; {accept} accepts UTC"))
    }
}

fn has_nanoseconds(value_type: &DataType) -> bool {
    use DataType::{Duration, Time64, Timestamp};
    matches!(value_type, Timestamp(unit, _) | Time64(unit) | Duration(unit) if *unit == TimeUnit::Nanosecond)
}

/// Refines `ty` with the metadata that joinsh's writer stores in `field`.
fn apply_field_metadata(ty: Type, field: &Field) -> Type {
    if let (Type::Text(_), Some(name)) = (ty, field.metadata().get(arrow::TEXT_KIND_KEY)) {
        return Type::Text(TextKind::from_name(name));
    }
    let Type::Decimal(decimal) = ty else { return ty };
    let display_scale = field.metadata().get(arrow::DISPLAY_SCALE_KEY).and_then(|scale| scale.parse::<u8>().ok());
    Type::Decimal(Decimal { display_scale: display_scale.unwrap_or(u8::MAX).min(decimal.scale), ..decimal })
}
