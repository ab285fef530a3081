//! Tests the types that written Parquet files declare to other readers, and that the files of earlier releases open.

use arrow_schema::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::common::TestDirectory;
use crate::run_successfully;

fn read_arrow_types(directory: &TestDirectory) -> Vec<DataType> {
    let file = std::fs::File::open(directory.join("t.parquet")).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    reader.schema().fields().iter().map(|field| field.data_type().clone()).collect()
}

#[test]
fn text_is_plain_utf8_and_a_time_difference_is_a_duration() {
    let directory = TestDirectory::with_files(&[]);
    let sql = "SELECT s, t - TIMESTAMP '2026-01-02' AS d FROM (VALUES ('a', TIMESTAMP '2026-01-03 12:00:00.000001'),
        ('b', TIMESTAMP '2025-12-31 23:00:00'), (NULL, NULL)) v(s, t)";
    run_successfully(&directory, &["-o", "t.parquet", "-c", sql]);
    assert_eq!(read_arrow_types(&directory), [DataType::Utf8, DataType::Duration(TimeUnit::Microsecond)]);
    assert_eq!(
        run_successfully(&directory, &["t.parquet", "-c", "FROM t"]),
        run_successfully(&directory, &["-c", sql])
    );
}

#[test]
fn months_after_the_first_row_group_are_kept() {
    let directory = TestDirectory::with_files(&[]);
    let sql = "SELECT i, CASE i WHEN 130000 THEN INTERVAL '1 month' ELSE INTERVAL '1 hour' END AS late FROM range(130001) r(i)";
    run_successfully(&directory, &["-o", "t.parquet", "-c", sql]);
    let actual = run_successfully(&directory, &["t.parquet", "-c", "FROM t WHERE i IN (0, 129999, 130000)"]);
    assert_eq!(actual, "i,late\n0,01:00:00\n129999,01:00:00\n130000,1 month\n");
}

/// That release declared text as string views, and stored every INTERVAL as a Parquet interval.
#[test]
fn file_written_by_version_0_1_opens_whole() {
    let directory = TestDirectory::with_files(&[]);
    directory.write("t.parquet", include_bytes!("written_by_0_1.parquet"));
    let expected = "\
        id,name,day_text,price,is_paid,day,at,at_zone,elapsed,term\n\
        1,a name of over twelve bytes,2026-01-31,1.5,true,2026-01-31,10:00:00.25,2026-01-31T19:00:00+09:00,1 day 12:00:00,1 year 2 months 3 days\n\
        2,,2026-02-01,0.125,,,,,,\n";
    assert_eq!(run_successfully(&directory, &["t.parquet", "-c", "FROM t"]), expected);
    assert!(run_successfully(&directory, &["t.parquet", "-c", ".schema t"]).contains("day_text TEXT"));
}
