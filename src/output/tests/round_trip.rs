//! Tests that random tables round-trip through every format, with the exceptions listed in `docs/output.md`.

use crate::output::{Format, Style, to_file};
use crate::table::{Batch, Column, Field, Type, Value, format};

use super::random_tables::{Rng, TYPES, collect_rows};
use super::{write_result, write_to_bytes};
use crate::test_support::{ValueTable, query_values};
use crate::{Result, Session};

/// Reads `bytes` as the file `name`.
fn read_file(name: &str, bytes: &[u8]) -> Result<ValueTable> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    query_values(&mut Session::new()?, &format!("FROM '{}'", path.display()))
}

/// Formats `value`, read back as `ty`, so that it compares equal to the same value of `original_type`.
fn normalize_value(value: &Value, ty: Type, original_type: Type) -> Option<String> {
    let text = (!value.is_null()).then(|| format::format_value(value, ty))?;
    Some(match original_type {
        Type::Double => text.parse::<f64>().unwrap().to_string(),
        Type::Decimal(_) if text.contains('e') => text.parse::<f64>().unwrap().to_string(),
        Type::Decimal(_) if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').into(),
        Type::Timestamp if ty == Type::Date => text + " 00:00:00",
        _ => text,
    })
}

#[test]
fn values_round_trip_in_every_format() {
    for seed in 30..60 {
        let (fields, batches) = Rng(seed).generate_table(&TYPES);
        for name in ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"] {
            let format = Format::from_name(name).unwrap();
            let bytes = write_to_bytes(format, Style::default(), &fields, &batches).unwrap();
            let actual = read_file(&format!("t.{name}"), &bytes).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            let actual_fields = actual.fields;
            assert!(
                actual_fields.iter().map(|field| &field.name).eq(fields.iter().map(|field| &field.name)),
                "seed {seed}, {name}"
            );
            let mut expected = collect_rows(&batches);
            match format {
                Format::Parquet => assert_eq!(actual_fields, fields, "seed {seed}"),
                Format::Csv | Format::Tsv => {
                    expected
                        .iter_mut()
                        .filter(|row| row[0] == "".into() && row[1..].iter().all(Value::is_null))
                        .for_each(|row| row[0] = Value::Null);
                }
                Format::Xlsx => {
                    expected
                        .iter_mut()
                        .flatten()
                        .filter(|value| **value == "".into())
                        .for_each(|value| *value = Value::Null);
                    let is_visible = |value: &Value| {
                        !value.is_null() && !matches!(value, Value::Text(text) if text.trim_ascii().is_empty())
                    };
                    expected.retain(|row| row.iter().any(is_visible));
                }
                _ => {}
            }
            let actual = actual.rows;
            assert_eq!(actual.len(), expected.len(), "seed {seed}, {name}");
            for (actual, expected) in actual.iter().zip(&expected) {
                for (column, field) in fields.iter().enumerate() {
                    let (actual, ty) = (normalize_value(&actual[column], actual_fields[column].ty, field.ty), field.ty);
                    assert_eq!(
                        actual,
                        normalize_value(&expected[column], ty, ty),
                        "seed {seed}, {name}, {ty} as {}",
                        actual_fields[column].ty
                    );
                }
            }
        }
    }
}

#[test]
fn single_column_with_delimiters_in_values_round_trips() {
    for (name, separator) in
        ["csv", "tsv"].into_iter().flat_map(|name| [',', ';', '|', '\t'].map(|separator| (name, separator)))
    {
        let values = ["a", "b", "c", "a long piece of text"].map(|word| Value::from(&*format!("{word}{separator}x")));
        let batches = [Batch::new([Column::from_values(Type::TEXT.physical_type(), &values)], values.len())];
        let fields = [Field::new("tags", Type::TEXT)];
        let (directory, file_name) = (tempfile::tempdir().unwrap(), format!("t.{name}"));
        let mut sink = to_file(directory.path().join(&file_name), Format::Csv, Style::default()).unwrap();
        write_result(&mut *sink, &fields, &batches).and_then(|()| sink.commit()).unwrap();
        let actual = read_file(&file_name, &std::fs::read(directory.path().join(&file_name)).unwrap()).unwrap();
        assert_eq!(actual.fields, fields, "{name}, {separator:?}");
        assert!(actual.rows.iter().map(|row| &row[0]).eq(&values), "{name}, {separator:?}");
    }
}
