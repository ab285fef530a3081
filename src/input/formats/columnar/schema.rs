//! Decodes Arrow schemas, including the types that the Arrow library has no array for.

use std::collections::HashMap;
use std::panic::catch_unwind;
use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field};

use super::convert;
use crate::input::formats::errors::DecodeError;
use crate::table::Text;

/// The meaning of a 16-byte binary value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryType {
    Uuid,
    /// Little-endian, as Polars writes it.
    Int128,
    UInt128,
}

impl BinaryType {
    const ALL: [Self; 3] = [Self::Uuid, Self::Int128, Self::UInt128];

    fn extension_name(self) -> &'static str {
        match self {
            Self::Uuid => "arrow.uuid",
            Self::Int128 => "joinsh.int128",
            Self::UInt128 => "joinsh.uint128",
        }
    }

    pub fn format_values(self, array: &dyn Array) -> Result<Text, DecodeError> {
        let format_value = |bytes: Option<&[u8]>| {
            let bytes: [u8; 16] = bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or_default();
            match self {
                Self::Int128 => i128::from_le_bytes(bytes).to_string(),
                Self::UInt128 => u128::from_le_bytes(bytes).to_string(),
                Self::Uuid => {
                    let digits = format!("{:032x}", u128::from_be_bytes(bytes));
                    [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
                }
            }
        };
        let array = convert::cast_array(array, DataType::FixedSizeBinary(16))?;
        Ok(array.as_fixed_size_binary().iter().map(format_value).collect())
    }
}

/// A top-level column of a file.
pub struct StoredField {
    pub field: Field,
    /// One entry for each leaf of `field`, in depth-first order.
    pub binary_types: Vec<Option<BinaryType>>,
    /// A description of the column's content, if it cannot be decoded.
    pub unreadable_content: Option<String>,
}

impl StoredField {
    pub fn new(field: Field) -> Self {
        let mut binary_types = Vec::new();
        collect_binary_types(&field, &mut binary_types);
        Self { field, binary_types, unreadable_content: None }
    }

    pub fn new_unreadable(name: &str, content: String) -> Self {
        Self { unreadable_content: Some(content), ..Self::new(Field::new(name, DataType::Binary, true)) }
    }
}

fn collect_binary_types(field: &Field, binary_types: &mut Vec<Option<BinaryType>>) {
    use DataType::*;
    match convert::get_value_type(field.data_type()) {
        Struct(members) => members.iter().for_each(|member| collect_binary_types(member, binary_types)),
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) | Map(item, _) => {
            collect_binary_types(item, binary_types)
        }
        FixedSizeBinary(16) => binary_types
            .push(BinaryType::ALL.into_iter().find(|ty| field.extension_type_name() == Some(ty.extension_name()))),
        _ => binary_types.push(None),
    }
}

/// Decodes each field of `schema` on its own, so that one of an unknown type is `None` and does not affect the others.
pub fn decode_fields(schema: arrow_ipc::Schema) -> Vec<Option<Field>> {
    schema.fields().into_iter().flatten().map(decode_field).collect()
}

/// Decodes `field`. A 128-bit integer becomes a binary value of the same layout.
fn decode_field(field: arrow_ipc::Field) -> Option<Field> {
    if !contains_int128(field) {
        // The library's only public conversion of a single field panics on an unknown type.
        return catch_unwind(|| Field::from(field)).ok();
    }
    let children: Vec<Field> = field.children().into_iter().flatten().map(decode_field).collect::<Option<_>>()?;
    let get_item = || children.first().cloned().map(Arc::new);
    let data_type = match field.type_type() {
        _ if field.dictionary().is_some() => return None,
        arrow_ipc::Type::Int => DataType::FixedSizeBinary(16),
        arrow_ipc::Type::List => DataType::List(get_item()?),
        arrow_ipc::Type::LargeList => DataType::LargeList(get_item()?),
        arrow_ipc::Type::FixedSizeList => {
            DataType::FixedSizeList(get_item()?, field.type_as_fixed_size_list()?.listSize())
        }
        arrow_ipc::Type::Struct_ => DataType::Struct(children.into()),
        _ => return None,
    };
    let binary_type =
        field.type_as_int().map(|int| if int.is_signed() { BinaryType::Int128 } else { BinaryType::UInt128 });
    let metadata: HashMap<String, String> =
        binary_type.map(|ty| (EXTENSION_TYPE_NAME_KEY.into(), ty.extension_name().into())).into_iter().collect();
    Some(Field::new(field.name().unwrap_or_default(), data_type, field.nullable()).with_metadata(metadata))
}

fn contains_int128(field: arrow_ipc::Field) -> bool {
    field.type_as_int().is_some_and(|int| int.bitWidth() == 128)
        || field.children().into_iter().flatten().any(contains_int128)
}

/// Returns the value of the metadata key `pandas` of `schema`.
pub fn find_pandas_metadata(schema: arrow_ipc::Schema) -> Option<String> {
    Some(schema.custom_metadata()?.iter().find(|entry| entry.key() == Some("pandas"))?.value()?.into())
}
