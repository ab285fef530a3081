//! Tests the Parquet reader on files written by Arrow's writer.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder};
use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::*;
use arrow_buffer::i256;
use joinsh::table::Value;
use parquet::arrow::ArrowWriter;

use crate::common::query_csv;
use crate::{Rng, assert_error_contains, open_file, read_file};

fn build_parquet_file(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> Vec<u8> {
    let nullable = columns.into_iter().map(|(name, column)| (name, column, true));
    let batch = RecordBatch::try_from_iter_with_nullable(nullable).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn every_arrow_type_preserves_its_value() {
    let mut map = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
    map.keys().append_value(1);
    map.values().append_null();
    map.append(true).unwrap();
    let list = ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(0.5), None, Some(f64::NAN)])]);
    let struct_fields: Vec<(_, ArrayRef)> = vec![("l", Arc::new(list)), ("d", Arc::new(Date32Array::from(vec![0])))];
    let wide_decimal =
        Decimal256Array::from(vec![i256::from(10).wrapping_pow(40)]).with_precision_and_scale(50, 1).unwrap();
    let cases: Vec<(ArrayRef, &str, &str)> = vec![
        (Arc::new(Int8Array::from(vec![-8])), "BIGINT", "-8"),
        (Arc::new(UInt32Array::from(vec![u32::MAX])), "BIGINT", "4294967295"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "DECIMAL", "18446744073709551615"),
        (Arc::new(Float32Array::from(vec![1.1])), "DOUBLE", "1.1"),
        (Arc::new(Decimal128Array::from(vec![-150]).with_precision_and_scale(5, 2).unwrap()), "DECIMAL", "-1.50"),
        (Arc::new(Decimal32Array::from(vec![150]).with_precision_and_scale(5, 1).unwrap()), "DECIMAL", "15.0"),
        (Arc::new(wide_decimal), "TEXT", "1000000000000000000000000000000000000000"),
        (Arc::new(Date64Array::from(vec![-86_400_000])), "DATE", "1969-12-31"),
        (Arc::new(Date32Array::from(vec![i32::MAX])), "DATE", "infinity"),
        (Arc::new(TimestampMicrosecondArray::from(vec![-i64::MAX])), "TIMESTAMP", "-infinity"),
        (Arc::new(Time32SecondArray::from(vec![61])), "TIME", "00:01:01"),
        (Arc::new(TimestampNanosecondArray::from(vec![-1000])), "TIMESTAMP", "1969-12-31 23:59:59.999999"),
        (
            Arc::new(TimestampSecondArray::from(vec![0]).with_timezone("+09:00")),
            "TIMESTAMPTZ",
            "1970-01-01T09:00:00+09:00",
        ),
        (
            Arc::new(TimestampMillisecondArray::from(vec![5]).with_timezone("Asia/Tokyo")),
            "TIMESTAMPTZ",
            "1970-01-01T09:00:00.005+09:00",
        ),
        (Arc::new(DurationMillisecondArray::from(vec![-1500])), "INTERVAL", "-00:00:01.5"),
        (Arc::new(IntervalYearMonthArray::from(vec![13])), "INTERVAL", "1 year 1 month"),
        (Arc::new(LargeStringArray::from(vec!["007"])), "TEXT", "007"),
        (Arc::new(StringArray::from(vec!["2026-01-31"])), "DATE", "2026-01-31"),
        (Arc::new(StringArray::from(vec!["2026-01-31 or so"])), "TEXT", "2026-01-31 or so"),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter(["é"])), "TEXT", "é"),
        (Arc::new(BinaryArray::from_iter_values(["bytes"])), "TEXT", "bytes"),
        (Arc::new(NullArray::new(1)), "NULL", ""),
        (Arc::new(map.finish()), "TEXT", r#""{""1"":null}""#),
        (
            Arc::new(StructArray::try_from(struct_fields).unwrap()),
            "TEXT",
            r#""{""l"":[0.5,null,""NaN""],""d"":""1970-01-01""}""#,
        ),
    ];
    for (array, ty, value) in cases {
        assert_eq!(
            read_file("no_extension", &build_parquet_file([("c", array)]), &[]).unwrap().to_csv(),
            format!("c {ty},_line\n{value},1\n")
        );
    }
}

#[test]
fn float32_keeps_its_shortest_representation() {
    let mut rng = Rng(1);
    let generate_float = |index: usize| match index % 2 {
        0 => f32::from_bits(rng.next_bits() as u32 % f32::INFINITY.to_bits()),
        _ => rng.next_below(2_000_000) as f32 / 10f32.powi(rng.next_below(9) as i32),
    };
    let floats: Vec<f32> = (0..20_000).map(generate_float).collect();
    let actual =
        read_file("t.parquet", &build_parquet_file([("c", Arc::new(Float32Array::from(floats.clone())) as _)]), &[])
            .unwrap()
            .rows;
    for (row, float) in actual.iter().zip(floats) {
        let Value::Float(double) = row[0] else { panic!("{row:?}") };
        assert_eq!((double as f32, format!("{double:e}").len()), (float, format!("{float:e}").len()));
    }
}

#[test]
fn unrepresentable_column_fails_only_when_scanned() {
    let nanosecond_file = build_parquet_file([
        ("n", Arc::new(Int8Array::from(vec![1])) as _),
        ("at", Arc::new(TimestampNanosecondArray::from(vec![-1])) as _),
    ]);
    assert_error_contains(read_file("t.parquet", &nanosecond_file, &[]), &["t.parquet", "column at", "--type at=TEXT"]);
    assert_eq!(
        read_file("t.parquet", &nanosecond_file, &["type=at=TEXT"]).unwrap().to_csv(),
        "n BIGINT,at TEXT,_line\n1,1969-12-31 23:59:59.999999999,1\n"
    );
    let mut file = open_file("t.parquet", &nanosecond_file, &[]).unwrap();
    assert_eq!(query_csv(&mut file.session, "SELECT n FROM t"), "n\n1\n");

    let binary_file = build_parquet_file([("photo", Arc::new(BinaryArray::from_iter_values([b"\xff"])) as _)]);
    assert_error_contains(read_file("t.parquet", &binary_file, &[]), &["column photo", "binary"]);
    assert_error_contains(
        read_file("t.parquet", &binary_file[..binary_file.len() - 9], &[]),
        &["t.parquet", "truncated"],
    );
}

#[test]
fn large_row_group_keeps_values_and_line_numbers() {
    const ROW_COUNT: i64 = 300_000;
    let numbers = Int64Array::from_iter((0..ROW_COUNT).map(|n| (n % 1000 != 0).then_some(n)));
    let strings = StringArray::from_iter_values((0..ROW_COUNT).map(|n| ["a", "b", "c"][n as usize % 3]));
    let bytes = build_parquet_file([("n", Arc::new(numbers) as _), ("w", Arc::new(strings) as _)]);
    let mut file = open_file("t.parquet", &bytes, &[]).unwrap();
    let sql = "SELECT count(n) AS c, min(n) AS a, max(n) AS b FROM t; SELECT n, w, _line FROM t WHERE n = 150001";
    assert_eq!(query_csv(&mut file.session, sql), "c,a,b\n299700,1,299999\nn,w,_line\n150001,b,150002\n");
}
