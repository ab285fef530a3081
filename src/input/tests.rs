//! Tests the state of a [`Source`]: its cache, statistics and memory use, and how it handles modified files.

use std::io::Write;
use std::sync::Arc;

use tempfile::TempDir;

use super::{CachePolicy, Options, Source};
use crate::runtime::{Context, ErrorKind, MemoryBudget, Result};
use crate::table::{Statistics, Table, format};

fn write_file(directory: &TempDir, name: &str, text: &str) {
    std::fs::write(directory.path().join(name), text).unwrap();
}

fn open_source(directory: &TempDir, name: &str, context: &Context) -> Result<Source> {
    Source::open(directory.path().join(name).to_str().unwrap(), &Options::default(), context)
}

fn compress_zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

fn generate_csv(row_count: usize) -> String {
    let row = |row: usize| format!("{row},{},{},a longer piece of text {}\n", row / 4, row * 7919 % 20_011, row % 50);
    format!("id,group,key,text\n{}", (0..row_count).map(row).collect::<String>())
}

/// Returns the formatted values of `column_index`, and asserts that the table's statistics agree with them.
fn read_column_values(table: &dyn Table, column_index: usize, context: &Context) -> Result<Vec<String>> {
    let (ty, mut values, mut statistics) = (table.fields()[column_index].ty, Vec::new(), Statistics::default());
    for morsel_index in 0..table.morsel_count() {
        let batch = table.read_morsel(morsel_index, &[column_index], context)?;
        let column = batch.get_column(0);
        assert_eq!(column.values.physical_type(), ty.physical_type());
        statistics = statistics.merge(&Statistics::from_column(column));
        let format_row =
            |row| if column.is_null(row) { "∅".into() } else { format::format_value(&column.get_value(row), ty) };
        values.extend((0..batch.row_count()).map(format_row));
    }
    assert_eq!(table.get_statistics(column_index, context)?, statistics);
    assert_eq!(values.len(), table.row_count());
    Ok(values)
}

/// Returns the formatted values of each visible column, and asserts that parsing them again yields the cached values.
fn read_source(source: &Source, context: &Context) -> Result<Vec<Vec<String>>> {
    let columns: Vec<usize> =
        (0..source.get_table().fields().iter().filter(|field| !field.is_hidden).count()).collect();
    source.infer_types(&columns, CachePolicy::Statement, context)?;
    let table = source.get_table();
    let read_columns =
        || columns.iter().map(|&column| read_column_values(&*table, column, context)).collect::<Result<Vec<_>>>();
    let cached = read_columns()?;
    source.release_cache();
    assert!(cached == read_columns()?, "reparsed values differ from cached values");
    Ok(cached)
}

fn read_bytes(bytes: impl AsRef<[u8]>, options: &Options) -> Vec<Vec<String>> {
    let context = Context::default();
    read_source(&Source::from_bytes("t.csv", bytes.as_ref(), options, &context).unwrap(), &context).unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let error = result.expect_err(expected).to_string();
    assert!(error.contains(expected), "expected {expected:?}, got {error:?}");
}

#[test]
fn statistics_agree_with_values_of_every_type() {
    let text = "a,b,c,d,e,f,g\n1,$1.50,1e3,31/01/2026,true,x,\nNA,\"$2,000\",,2/2/2026,,,\n-7,,0.5,,false,,\n";
    assert_eq!(read_bytes(text, &Options::default())[0], ["1", "∅", "-7"]);
}

/// Generates CSV that spans several segments, with one row that spans several blocks and no final newline.
fn generate_multi_segment_csv() -> String {
    format!("{}0,0,0,\"{}\"\n1,1,1,end", generate_csv(30_000), "7,8,9,x\n".repeat(200_000))
}

#[test]
fn streaming_decompression_is_independent_of_thread_count() {
    let (text, compressed) = (generate_multi_segment_csv(), compress_zstd(&generate_multi_segment_csv()));
    let expected = read_bytes(&text, &Options::default());
    for (thread_count, memory_limit) in [(1, 1 << 30), (4, 1 << 30), (3, 1 << 20)] {
        let mut context = Context::default();
        context.memory = Arc::new(MemoryBudget::new(memory_limit));
        let source = Source::from_bytes("t.csv", &compressed, &Options::default(), &context).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        assert!(pool.install(|| read_source(&source, &context)).unwrap() == expected, "{thread_count} threads");
    }
    let options = Options { skip_footer: 1, ..Options::default() };
    assert!(read_bytes(&compressed, &options)[0] == expected[0][..30_001]);
}

#[test]
fn truncated_compressed_file_previews_but_fails_inference() {
    let (compressed, context) =
        (compress_zstd(&generate_multi_segment_csv().replace("\n29000,", "\n1,2,3,")), Context::default());
    let source =
        Source::from_bytes("t.csv", &compressed[..compressed.len() - 1], &Options::default(), &context).unwrap();
    assert_eq!(source.read_preview(3, &context).unwrap().get_column(0).as_text().get_str(2), "2");
    for _ in 0..2 {
        assert_fails(source.infer_types(&[0], CachePolicy::Statement, &context), "the archive is truncated");
    }
}

#[test]
fn modified_file_is_never_mixed_with_its_previous_version() {
    let (directory, context) = (tempfile::tempdir().unwrap(), Context::default());
    write_file(&directory, "t.csv", "k,v\n1,a\n2,b\n");
    let source = open_source(&directory, "t*.csv", &context).unwrap();
    source.infer_types(&[0], CachePolicy::Session, &context).unwrap();
    assert!(!source.refresh(&context).unwrap());
    write_file(&directory, "t.csv", "v,k\nz,5\n");
    assert_fails(source.infer_types(&[1], CachePolicy::Session, &context), "changed while it was being read");
    source.release_cache();
    assert_fails(read_column_values(&*source.get_table(), 0, &context), "changed while it was being read");
    assert!(source.refresh(&context).unwrap());
    assert_eq!(read_source(&source, &context).unwrap(), [["z"], ["5"]]);
    write_file(&directory, "t2.csv", "v,k\ny,6\n");
    assert!(source.refresh(&context).unwrap());
    assert_eq!(read_source(&source, &context).unwrap(), [["z", "y"], ["5", "6"]]);
}

#[test]
fn loaded_table_outlives_its_file_and_spills_under_memory_limit() {
    let directory = tempfile::tempdir().unwrap();
    write_file(&directory, "t.csv", &generate_csv(15_000));
    let mut context = Context::default();
    let expected = read_source(&open_source(&directory, "t.csv", &context).unwrap(), &context).unwrap();
    context.memory = Arc::new(MemoryBudget::new(100_000));
    let loaded = open_source(&directory, "t.csv", &context).unwrap().load_snapshot(&context).unwrap();
    drop(directory);
    assert!(context.memory.spilled_bytes() > 0);
    for (column, expected_values) in expected.iter().enumerate() {
        assert!(read_column_values(&loaded, column, &context).unwrap().iter().eq(expected_values));
    }
}

#[test]
fn pipe_input_is_spooled_and_spills() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let writer_thread = std::thread::spawn(move || writer.write_all(generate_csv(25_000).as_bytes()));
    let mut context = Context::default();
    context.memory = Arc::new(MemoryBudget::new(1 << 20));
    let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
    let source = Source::open(&path, &Options::default(), &context).unwrap();
    writer_thread.join().unwrap().unwrap();
    assert!(!source.refresh(&context).unwrap() && context.memory.spilled_bytes() > 0);
    assert!(read_source(&source, &context).unwrap() == read_bytes(generate_csv(25_000), &Options::default()));
}

#[test]
fn cancelled_or_strict_inference_leaves_source_unchanged() {
    let mut context = Context::default();
    let source = Source::from_bytes("t.csv", b"k,v\n1,a\n5\n", &Options::default(), &context).unwrap();
    context.cancel.cancel();
    assert_eq!(source.infer_types(&[0], CachePolicy::Session, &context).unwrap_err().kind(), ErrorKind::Cancelled);
    context.cancel.reset();
    context.strict = true;
    for _ in 0..2 {
        assert_eq!(source.infer_types(&[0], CachePolicy::Session, &context).unwrap_err().kind(), ErrorKind::Strict);
    }
    assert!(!source.is_inferred(0));
    assert_eq!(context.memory.reserved_bytes(), 0);
}

#[test]
fn distinct_count_estimate_is_close_to_exact() {
    let context = Context::default();
    let source = Source::from_bytes("t.csv", generate_csv(200_000).as_bytes(), &Options::default(), &context).unwrap();
    source.infer_types(&[0, 1, 2, 3], CachePolicy::Statement, &context).unwrap();
    for (column, exact_count) in [200_000.0, 50_000.0, 20_011.0, 50.0].into_iter().enumerate() {
        let estimate = source.get_table().estimate_distinct_count(column, &context).unwrap() as f64;
        assert!((0.8..1.25).contains(&(estimate / exact_count)), "{estimate} for {exact_count}");
    }
}

#[test]
fn preview_returns_first_rows_as_raw_text() {
    let context = Context::default();
    let source = Source::from_bytes("t.csv", b"k,v\n 1,$2\n3,\n5,6\n", &Options::default(), &context).unwrap();
    let preview = source.read_preview(2, &context).unwrap();
    assert_eq!(
        (preview.row_count(), preview.get_column(0).as_text().get_str(0), preview.get_column(1).is_null(1)),
        (2, " 1", true)
    );
}
