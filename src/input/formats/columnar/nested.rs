//! Formats Arrow lists, structs and maps as JSON text.

use std::ops::Range;
use std::slice;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field};

use super::convert;
use super::schema::BinaryType;
use crate::input::formats::errors::DecodeError;
use crate::table::{Text, TextBuilder, Type, Values, format};

/// Formats each value of `array` as JSON. NULL becomes `null`. `binary_types` yields one item for each leaf.
pub fn format_as_json(
    array: &dyn Array,
    binary_types: &mut slice::Iter<Option<BinaryType>>,
) -> Result<Text, DecodeError> {
    match array.data_type() {
        DataType::Struct(fields) => {
            let members: Vec<Text> = array
                .as_struct()
                .columns()
                .iter()
                .map(|member| format_as_json(member, binary_types))
                .collect::<Result<_, _>>()?;
            Ok(format_rows(array, |row, output| {
                write_delimited(*b"{}", 0..fields.len(), output, |member_index, output| {
                    write_json_string(fields[member_index].name(), output);
                    output.push(b':');
                    output.extend(members[member_index].get_bytes(row));
                });
            }))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (keys, values, offsets) = (
                format_as_json(map.keys(), binary_types)?,
                format_as_json(map.values(), binary_types)?,
                map.value_offsets(),
            );
            Ok(format_rows(array, |row, output| {
                write_delimited(*b"{}", offsets[row] as usize..offsets[row + 1] as usize, output, |entry, output| {
                    let key = keys.get_str(entry);
                    if key.starts_with('"') {
                        output.extend(key.bytes())
                    } else {
                        write_json_string(key, output)
                    }
                    output.push(b':');
                    output.extend(values.get_bytes(entry));
                });
            }))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            let (items, offsets) = (format_as_json(list.values(), binary_types)?, list.value_offsets());
            Ok(format_rows(array, |row, output| {
                let range = offsets[row] as usize..offsets[row + 1] as usize;
                write_delimited(*b"[]", range, output, |item, output| output.extend(items.get_bytes(item)));
            }))
        }
        DataType::List(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => {
            format_as_json(&convert::cast_array(array, DataType::LargeList(Field::clone(item).into()))?, binary_types)
        }
        encoded @ (DataType::Dictionary(..) | DataType::RunEndEncoded(..)) => {
            format_as_json(&convert::cast_array(array, convert::get_value_type(encoded).clone())?, binary_types)
        }
        nested_type if nested_type.is_nested() => {
            Err(DecodeError::Unsupported(format!("values of type {nested_type}")))
        }
        scalar => {
            let (ty, binary_type) = (convert::to_sql_type(scalar), binary_types.next().copied().flatten());
            let values = match binary_type {
                Some(binary_type) => binary_type.format_values(array)?.into(),
                None => convert::to_column(array)?.values,
            };
            let is_number = scalar.is_decimal() || binary_type.is_some_and(|ty| ty != BinaryType::Uuid);
            Ok(format_rows(array, |row, output| match &values {
                Values::Text(text) if is_number => output.extend(text.get_bytes(row)),
                Values::Text(text) => write_json_string(text.get_str(row), output),
                Values::Float(floats) if floats[row].is_finite() => format::write_value(output, &values, row, ty),
                _ if ty == Type::Boolean || ty.as_decimal().is_some() => format::write_value(output, &values, row, ty),
                _ => write_json_string(&format::format_value(&values.get_value(row), ty), output),
            }))
        }
    }
}

fn format_rows(array: &dyn Array, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Text {
    let (mut text, mut output, nulls) = (TextBuilder::default(), Vec::new(), array.logical_nulls());
    for row in 0..array.len() {
        output.clear();
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            output.extend(b"null")
        } else {
            write(row, &mut output)
        }
        text.push(&output);
    }
    text.finish()
}

fn write_delimited(brackets: [u8; 2], items: Range<usize>, output: &mut Vec<u8>, write: impl Fn(usize, &mut Vec<u8>)) {
    output.push(brackets[0]);
    for item in items.clone() {
        output.extend((item > items.start).then_some(b','));
        write(item, output);
    }
    output.push(brackets[1]);
}

fn write_json_string(text: &str, output: &mut Vec<u8>) {
    let _ = serde_json::to_writer(output, text);
}
