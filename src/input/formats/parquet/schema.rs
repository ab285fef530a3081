//! Derives the Arrow type of each column of a Parquet file, independently of the other columns.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::file::metadata::{FileMetaData, KeyValue};
use parquet::schema::types::{SchemaDescriptor, Type as Node};

use super::column::ParquetColumn;
use crate::input::formats::columnar::schema::{BinaryType, StoredField, decode_fields};
use crate::input::formats::errors::DecodeError;

pub fn find_metadata<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// Returns the location and the type of each top-level column.
pub fn build_columns(metadata: &FileMetaData) -> Result<(Vec<ParquetColumn>, Vec<StoredField>), DecodeError> {
    let (hints, mut next_leaf) = (decode_hints(metadata).unwrap_or_default(), 0);
    let build_column = |(index, node): (usize, &Arc<Node>)| {
        let root = Node::group_type_builder("schema").with_fields(vec![Arc::clone(node)]).build()?;
        let (schema, first_leaf) = (SchemaDescriptor::new(root.into()), next_leaf);
        next_leaf += schema.num_columns();
        let hint = hints.get(index).and_then(Option::as_ref).filter(|hint| hint.name() == node.name());
        let field =
            build_field(&schema, hint).unwrap_or_else(|content| StoredField::new_unreadable(node.name(), content));
        Ok((ParquetColumn::new(schema, first_leaf), field))
    };
    metadata.schema().get_fields().iter().enumerate().map(build_column).collect()
}

/// Decodes the Arrow schema that Arrow-based writers embed. It adds what Parquet's types lack, such as time zones.
fn decode_hints(metadata: &FileMetaData) -> Option<Vec<Option<Field>>> {
    let bytes = BASE64_STANDARD.decode(find_metadata(metadata, ARROW_SCHEMA_META_KEY)?).ok()?;
    let message = if bytes.starts_with(&[0xff; 4]) { bytes.get(8..)? } else { &bytes };
    Some(decode_fields(arrow_ipc::root_as_message(message).ok()?.header_as_schema()?))
}

/// Converts the only column of `schema`. The error describes the content of a column that cannot be read.
fn build_field(schema: &SchemaDescriptor, hint: Option<&Field>) -> Result<StoredField, String> {
    let encode_hint = |hint: &Field| {
        vec![KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&Schema::new(vec![hint.clone()])))]
    };
    let converted = parquet_to_arrow_schema(schema, hint.map(encode_hint).as_ref())
        .or_else(|_| parquet_to_arrow_schema(schema, None))
        .map_err(|cause| format!("values of an unsupported type ({cause})"))?;
    let mut field = Field::clone(converted.fields.first().ok_or("a struct without fields")?);
    // The library ignores the zone of a hint in another unit, and Parquet stores seconds as milliseconds.
    if let (&DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, zone @ Some(_)))) =
        (field.data_type(), hint.map(Field::data_type))
    {
        field.set_data_type(DataType::Timestamp(unit, zone.clone()));
    }
    let is_nested = field.data_type().is_nested();
    let mut stored = StoredField::new(field);
    for (leaf, binary_type) in schema.columns().iter().zip(&mut stored.binary_types) {
        if leaf.logical_type_ref() == Some(&LogicalType::Uuid) {
            *binary_type = Some(BinaryType::Uuid);
        }
        // The library decodes either the months or the days and time of an interval, never both.
        if is_nested && leaf.converted_type() == ConvertedType::INTERVAL {
            return Err("intervals inside nested values".into());
        }
    }
    Ok(stored)
}
