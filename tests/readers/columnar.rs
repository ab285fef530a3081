//! Tests the Parquet and Arrow IPC readers.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{Field, Schema};
use joinsh::Session;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, FixedLenByteArrayType};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::common::{TestDirectory, query_csv};
use crate::{assert_error_contains, query_file, query_path};

pub fn build_batch(name: &str, array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([(name, Arc::new(array) as ArrayRef, true)]).unwrap()
}

pub fn write_parquet(batch: &RecordBatch, properties: Option<WriterProperties>) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn write_arrow_file(batch: &RecordBatch, compression: Option<CompressionType>) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut writer = FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Writes one row to a Parquet file with the required `fields`, whose leaves are all binary and have `values`.
fn write_binary_leaves(fields: &str, values: &[&[u8]]) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
    let mut row_group = writer.next_row_group().unwrap();
    for value in values.iter().map(|value| ByteArray::from(value.to_vec())) {
        let mut column = row_group.next_column().unwrap().unwrap();
        match fields.contains("fixed_len") {
            true => column.typed::<FixedLenByteArrayType>().write_batch(&[value.into()], None, None).unwrap(),
            false => column.typed::<ByteArrayType>().write_batch(&[value], None, None).unwrap(),
        };
        column.close().unwrap();
    }
    row_group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn binary_leaves_decode_by_their_annotation() {
    let pad = |len: usize| [vec![0; len - 1], vec![150]].concat();
    let cases = [
        ("required binary x (DECIMAL(9,2));", pad(2), "1.50"),
        ("required binary x (DECIMAL(60,2));", pad(2), "1.5"),
        ("required fixed_len_byte_array(16) x (DECIMAL(9,2));", pad(16), "1.50"),
        ("required fixed_len_byte_array(32) x (DECIMAL(9,2));", pad(32), "1.50"),
        ("required fixed_len_byte_array(32) x (DECIMAL(76,38));", pad(32), "0.0000000000000000000000000000000000015"),
        (
            "required group x { required fixed_len_byte_array(16) id (UUID); }",
            pad(16),
            r#""{""id"":""00000000-0000-0000-0000-000000000096""}""#,
        ),
    ];
    for (fields, value, expected) in cases {
        let output = query_file("t.parquet", &write_binary_leaves(fields, &[&value]), &[], "FROM t").unwrap();
        output.assert_eq(&format!("x\n{expected}\n"), &[]);
    }
}

#[test]
fn unreadable_column_fails_only_its_queries() {
    let fields =
        "required fixed_len_byte_array(1) k; required group x { required fixed_len_byte_array(12) i (INTERVAL); }";
    let bytes = write_binary_leaves(fields, &[b"a", &[0; 12]]);
    query_file("t.parquet", &bytes, &[], "SELECT k FROM t").unwrap().assert_eq("k\na\n", &[]);
    assert_error_contains(query_file("t.parquet", &bytes, &[], "FROM t"), "column x contains intervals inside nested");
}

#[test]
fn polars_128_bit_integers_are_numbers() {
    let fixtures: [(&str, &[u8]); 2] = [
        ("t.parquet", include_bytes!("fixtures/int128.parquet")),
        ("t.arrow", include_bytes!("fixtures/int128.arrow")),
    ];
    for (name, bytes) in fixtures {
        let output = query_file(name, bytes, &[], "SELECT big + 1 AS big, items FROM t ORDER BY big").unwrap();
        output.assert_eq("big,items\n-1267650600228229401496703205375,[6]\n6,[5]\n", &[]);
    }
}

#[test]
fn page_checksum_detects_a_flipped_bit() {
    let mut bytes = include_bytes!("fixtures/checksum.parquet").to_vec();
    query_file("t.parquet", &bytes, &[], "FROM t")
        .unwrap()
        .assert_eq("n\n0\n72340172838076673\n100000000000000000\n", &[]);
    let offset = memchr::memmem::find(&bytes, &[1; 8]).unwrap();
    bytes[offset] ^= 2;
    assert_error_contains(query_file("t.parquet", &bytes, &[], "FROM t"), "checksum");
}

#[test]
fn time_zone_yields_fixed_offset_or_warning_with_valid_hints() {
    const JANUARY: i64 = 1_769_907_600;
    const JULY: i64 = JANUARY + 180 * 86_400;
    let (varying, local, utc) = ([JANUARY, JULY], &["type=x=TIMESTAMP"][..], &["type=x=TIMESTAMPTZ"][..]);
    let cases = [
        ("America/New_York", &[JANUARY][..], &[][..], "2026-01-31T20:00:00-05:00", &[][..]),
        ("+05:30", &[JANUARY], &[], "2026-02-01T06:30:00+05:30", &[]),
        (
            "America/New_York",
            &varying,
            &[],
            "2026-02-01T01:00:00Z\n2026-07-31T01:00:00Z",
            &["--type x=TIMESTAMP reads"],
        ),
        ("America/New_York", &varying, local, "2026-01-31 20:00:00\n2026-07-30 21:00:00", &[]),
        ("America/New_York", &varying, utc, "2026-02-01T01:00:00Z\n2026-07-31T01:00:00Z", &[]),
        ("Mars/Tharsis", &[JANUARY], &[], "2026-02-01T01:00:00Z", &["is unknown"]),
    ];
    for (zone, seconds, options, expected, notices) in cases {
        let millis = TimestampMillisecondArray::from_iter_values(seconds.iter().map(|seconds| seconds * 1000));
        let batch = build_batch("x", millis.with_timezone(zone));
        for bytes in [write_parquet(&batch, None), write_arrow_file(&batch, None)] {
            query_file("t", &bytes, options, "FROM t").unwrap().assert_eq(&format!("x\n{expected}\n"), notices);
        }
    }
}

#[test]
fn pandas_period_is_its_start() {
    let cases = [
        ("M", 672, "2026-01-01"),
        ("Q-MAR", 227, "2026-01-01"),
        ("Y-DEC", 56, "2026-01-01"),
        ("W-SUN", 2927, "2026-01-26"),
        ("B", 2, "1970-01-05"),
        ("h", 25, "1970-01-02 01:00:00"),
    ];
    for (frequency, ordinal, expected) in cases {
        let metadata: HashMap<String, String> = HashMap::from([
            ("ARROW:extension:name".into(), "pandas.period".into()),
            ("ARROW:extension:metadata".into(), format!(r#"{{"freq": "{frequency}"}}"#)),
        ]);
        let schema = Schema::new(vec![Field::new("x", arrow_schema::DataType::Int64, true).with_metadata(metadata)]);
        let batch = RecordBatch::try_new(schema.into(), vec![Arc::new(Int64Array::from(vec![ordinal]))]).unwrap();
        let output = query_file("t.parquet", &write_parquet(&batch, None), &[], "FROM t").unwrap();
        output.assert_eq(&format!("x\n{expected}\n"), &[]);
    }
}

#[test]
fn pandas_range_index_is_a_column_if_named_and_length_matches() {
    let cases = [(r#""id""#, 6, "v,id\n1,10\n2,8\n"), ("null", 6, "v\n1\n2\n"), (r#""id""#, 0, "v\n1\n2\n")];
    for (name, stop, expected) in cases {
        let index = format!(r#"{{"kind": "range", "name": {name}, "start": 10, "stop": {stop}, "step": -2}}"#);
        let metadata = KeyValue::new("pandas".into(), format!(r#"{{"index_columns": [{index}]}}"#));
        let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![metadata])).build();
        let bytes = write_parquet(&build_batch("v", Int64Array::from(vec![1, 2])), Some(properties));
        query_file("t.parquet", &bytes, &[], "FROM t").unwrap().assert_eq(expected, &[]);
    }
}

#[test]
fn all_null_column_takes_the_type_of_the_other_files() {
    let directory = TestDirectory::with_files(&[]);
    directory.write("1.parquet", write_parquet(&build_batch("x", NullArray::new(1)), None));
    directory.write("2.parquet", write_parquet(&build_batch("x", Float64Array::from(vec![0.1])), None));
    directory.write("3.parquet", write_parquet(&build_batch("x", Int32Array::from(vec![None])), None));
    let output = query_path(directory.join("*.parquet").to_str().unwrap(), &[], "SELECT x, typeof(x) AS type FROM t");
    output.unwrap().assert_eq("x,type\n,DOUBLE\n0.1,DOUBLE\n,DOUBLE\n", &[]);
}

#[test]
fn pages_over_the_memory_limit_keep_their_values() {
    const ROW_COUNT: i64 = 270_000;
    let strings = StringArray::from_iter((0..ROW_COUNT).map(|n| (n % 7 != 0 && n > 100).then(|| format!("row {n}"))));
    let columns: [(_, ArrayRef); 2] =
        [("n", Arc::new(Int64Array::from_iter_values(0..ROW_COUNT))), ("s", Arc::new(strings))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let cases = [
        (Compression::SNAPPY, WriterVersion::PARQUET_1_0),
        (Compression::ZSTD(Default::default()), WriterVersion::PARQUET_2_0),
    ];
    for (compression, version) in cases {
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_writer_version(version)
            .set_dictionary_enabled(false)
            .set_encoding(parquet::basic::Encoding::PLAIN)
            .set_data_page_size_limit(5 << 19)
            .set_data_page_row_count_limit(usize::MAX);
        let directory = TestDirectory::with_files(&[]);
        let path = directory.write("t.parquet", write_parquet(&batch, Some(properties.build())));
        let mut session = Session::new().unwrap();
        let sql = format!(
            "SET memory_limit = '64MB'; SET threads = 4;
             SELECT count(*) AS n FROM '{path}' WHERE n + 1 = _line
                AND s IS NOT DISTINCT FROM CASE WHEN n % 7 <> 0 AND n > 100 THEN 'row ' || n END"
        );
        assert_eq!(query_csv(&mut session, &sql), format!("n\n{ROW_COUNT}\n"));
    }
}

#[test]
fn arrow_file_is_read_with_any_compression_and_projection() {
    let columns: [(_, ArrayRef); 3] = [
        ("day", Arc::new(StringViewArray::from(vec![Some("2026-01-31"), None]))),
        ("zip", Arc::new(LargeStringArray::from(vec!["007", "12"]))),
        ("gap", Arc::new(IntervalYearMonthArray::from(vec![13, 1]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    for compression in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
        let bytes = write_arrow_file(&batch, compression);
        let output = query_file("t.feather", &bytes, &[], "SELECT gap, day + 1 AS day, zip FROM t").unwrap();
        output.assert_eq("gap,day,zip\n1 year 1 month,2026-02-01,007\n1 month,,12\n", &[]);
        assert_error_contains(query_file("t.feather", &bytes[..bytes.len() - 20], &[], "FROM t"), "truncated");
    }
}

#[test]
fn arrow_stream_may_replace_its_dictionaries() {
    let batches =
        [["a", "b"], ["c", "a"]].map(|values| build_batch("x", DictionaryArray::<Int8Type>::from_iter(values)));
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    let bytes = writer.into_inner().unwrap();
    query_file("t", &bytes, &[], "SELECT x, _line FROM t").unwrap().assert_eq("x,_line\na,1\nb,2\nc,3\na,4\n", &[]);
    assert_error_contains(query_file("t", &bytes[..bytes.len() - 12], &[], "FROM t"), "truncated");
}
