//! Tests the text format writers against reference implementations.

use crate::output::{Destination, Format, Style};
use crate::table::{Batch, Column, Field, Type, Value, format};

use super::random_tables::{Rng, TYPES, collect_rows};
use super::{write_result, write_to_bytes};

fn format_delimited_reference(fields: &[Field], rows: &[Vec<Value>], separator: &str, null_text: &str) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let format_line = |row: &Vec<Value>| {
        let is_blank = row.iter().all(|value| match value {
            Value::Text(text) => !text.is_empty() && text.trim_matches([' ', '\t']).is_empty(),
            other => other.is_null() && null_text.is_empty(),
        });
        let format_field = |(index, value): (usize, &Value)| match value {
            Value::Null if is_blank && index == 0 && row.iter().all(Value::is_null) => quote(""),
            Value::Null => null_text.into(),
            Value::Text(text) if text.is_empty() || **text == *null_text || is_blank => quote(text),
            Value::Text(text) if text.contains(['"', '\n', '\r']) || text.contains(separator) => quote(text),
            _ => format::format_value(value, fields[index].ty),
        };
        row.iter().enumerate().map(format_field).collect::<Vec<_>>().join(separator) + "\n"
    };
    rows.iter().map(format_line).collect()
}

fn format_json_reference(fields: &[Field], rows: &[Vec<Value>]) -> Vec<String> {
    let format_member = |(field, value): (&Field, &Value)| {
        let text = format::format_value(value, field.ty);
        let is_unquoted = value.is_null() || field.ty.is_number() || field.ty == Type::Boolean;
        let json = if value.is_null() {
            "null".into()
        } else if is_unquoted {
            text
        } else {
            serde_json::to_string(&text).unwrap()
        };
        format!("\"{}\":{json}", field.name)
    };
    rows.iter()
        .map(|row| format!("{{{}}}", fields.iter().zip(row).map(format_member).collect::<Vec<_>>().join(",")))
        .collect()
}

#[test]
fn random_tables_match_reference_writers() {
    for seed in 0..80 {
        let mut rng = Rng(seed);
        let (fields, batches) = rng.generate_table(&TYPES);
        let (rows, null_text) = (collect_rows(&batches), rng.choose(&["", "", "", "k", "nothing is known of this"]));
        let objects = format_json_reference(&fields, &rows);
        let cases = [
            (Format::Csv, format_delimited_reference(&fields, &rows, ",", null_text)),
            (Format::Tsv, format_delimited_reference(&fields, &rows, "\t", null_text)),
            (Format::JsonLines, objects.join("\n") + "\n"),
            (Format::Json, format!("[\n{}\n]\n", objects.join(",\n"))),
        ];
        let style = Style { headers: false, null_text: null_text.into(), ..Style::default() };
        let write_as_text =
            |format| String::from_utf8(write_to_bytes(format, style.clone(), &fields, &batches).unwrap()).unwrap();
        for (format, expected) in cases {
            let actual = write_as_text(format);
            let difference = actual.split('\n').zip(expected.split('\n')).find(|(actual, expected)| actual != expected);
            assert_eq!((difference, actual.len()), (None, expected.len()), "seed {seed}, {format:?}");
        }
        assert_eq!(write_as_text(Format::Markdown).lines().count(), rows.len(), "seed {seed}");
    }
}

/// Builds a one-row result from a `(name, type, value)` for each column.
fn build_single_row_result(columns: &[(&str, Type, Value)]) -> (Vec<Field>, Vec<Batch>) {
    let values = columns.iter().map(|(_, ty, value)| Column::repeat(ty.physical_type(), value, 1));
    (columns.iter().map(|(name, ty, _)| Field::new(*name, *ty)).collect(), vec![Batch::new(values, 1)])
}

#[test]
fn special_characters_are_quoted_or_escaped() {
    let text = |name, text: &str| (name, Type::TEXT, text.into());
    let nan = ("n", Type::Double, Value::Float(f64::NAN));
    let cases = [
        (Format::Csv, vec![text("a;b", "x;y")], "\"a;b\"\nx;y\n"),
        (Format::Csv, vec![text("a;b", ""), text(" c", "\0"), text("d\"", "=1")], "a;b,\" c\",\"d\"\"\"\n\"\",\0,=1\n"),
        (Format::Csv, vec![("n", Type::BigInt, Value::Null), text("t", " ")], "n,t\n,\" \"\n"),
        (
            Format::JsonLines,
            vec![text("a", "\0"), text("a", ""), text("a_2", "x")],
            "{\"a\":\"\\u0000\",\"a_3\":\"\",\"a_2\":\"x\"}\n",
        ),
        (Format::Json, vec![nan.clone()], "[\n{\"n\":\"NaN\"}\n]\n"),
        (
            Format::Markdown,
            vec![text("user_id", "x|y\r\n<b>_a_ \\ [£]\u{1b}\u{9b}"), nan],
            "| user_id | n |\n| --- | --: |\n| x\\|y<br>\\<b\\>\\_a\\_ \\\\ \\[£\\]&#27;&#155; | NaN |\n",
        ),
    ];
    for (format, columns, expected) in cases {
        let (fields, batches) = build_single_row_result(&columns);
        assert_eq!(
            String::from_utf8(write_to_bytes(format, Style::default(), &fields, &batches).unwrap()).unwrap(),
            expected
        );
    }
}

#[test]
fn multiple_results_share_one_destination() {
    let (fields, batches) = build_single_row_result(&[("n", Type::BigInt, Value::Int(1))]);
    let cases = [
        (Format::Csv, "\u{feff}n\n1\nn\n"),
        (Format::Json, "[\n{\"n\":1}\n]\n[]\n"),
        (Format::JsonLines, "{\"n\":1}\n"),
        (Format::Markdown, "| n |\n| --: |\n| 1 |\n\n| n |\n| --: |\n"),
    ];
    for (format, expected) in cases {
        let mut bytes = Vec::new();
        let mut destination = Destination::from_writer(&mut bytes);
        for batches in [&batches[..], &[]] {
            let mut sink = destination.reborrow().unwrap().into_sink(format, Style { bom: true, ..Style::default() });
            write_result(&mut *sink, &fields, batches).unwrap();
            sink.commit().unwrap();
        }
        destination.commit().unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), expected);
    }
}
