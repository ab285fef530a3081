//! Tests appending a file's rows to an existing table.

use std::io::Write;
use std::os::fd::AsRawFd;

use super::common::{TestDirectory, create_example_session, query_csv};
use super::{assert_fails, parse_options};

fn append_and_query(path: &str, option_text: &str) -> String {
    let mut session = create_example_session();
    query_csv(&mut session, "CREATE TABLE t (k BIGINT, v TEXT)");
    session.append("t", path, &parse_options(option_text)).unwrap_or_else(|error| panic!("{path}: {error}"));
    query_csv(&mut session, "FROM t")
}

#[test]
fn header_is_never_imported_as_data() {
    let files = [
        ("bare.csv", "1,1.10\n2,1.1\n"),
        ("blank.csv", "\n\nK ,v\n1,1.10\n2,1.1\n"),
        ("title.csv", "Sales\nk,v\n1,1.10\n2,1.1\n"),
        ("excel.csv", "sep=;\nk;v\n1;1.10\n2;1.1\n"),
        ("swapped.csv", "v,k\n1.10,1\n1.1,2\n"),
        ("swapped.json", r#"[{"v": 1.10, "k": 1}, {"v": 1.1, "k": 2}]"#),
        ("other.jsonl", r#"{"a": 1, "b": "1.10"} {"a": 2, "b": 1.1}"#),
    ];
    let directory = TestDirectory::with_files(&files);
    let path_of = |name: &str| directory.join(name).display().to_string();
    query_csv(
        &mut create_example_session(),
        &format!("COPY (FROM '{}') TO '{}'", path_of("other.jsonl"), path_of("other.parquet")),
    );
    for name in files.map(|(name, _)| name).into_iter().chain(["other.parquet"]) {
        assert_eq!(append_and_query(&path_of(name), "").trim_end(), "k,v\n1,1.10\n2,1.1", "{name}");
    }
}

#[test]
fn pipe_is_read_only_once() {
    for (text, option_text) in [("k,v\n1,007\n", ""), ("1,007\n", ""), ("a,b\n1,007\n", "--skip 1")] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(text.as_bytes()).unwrap();
        drop(writer);
        assert_eq!(append_and_query(&format!("/dev/fd/{}", reader.as_raw_fd()), option_text).trim_end(), "k,v\n1,007");
    }
}

#[test]
fn lossy_conversion_is_an_error() {
    let create_inferred_table = "CREATE TABLE t AS SELECT 1 AS k, DATE '2026-01-01' AS d";
    for (create_table, text, pattern) in [
        (create_inferred_table, "k,d\n007,2026-02-01\n", "'k' is text.*numbers"),
        (create_inferred_table, "k,d\n7,2026-02-01 10:30:00\n", "line 2.*'2026-02-01 10:30:00'.*DATE"),
        (create_inferred_table, "k,day\n7,2026-02-01\n", "'day' in its header is not a column of t"),
        ("CREATE TABLE t (k INT)", "k\n10.5\n", "line 2.*'10.5'"),
    ] {
        let (directory, mut session) = (TestDirectory::with_files(&[]), create_example_session());
        query_csv(&mut session, create_table);
        assert_fails(session.append("t", &directory.write("more.csv", text), &parse_options("")), pattern);
    }
}

#[test]
fn inferred_column_type_widens_on_append() {
    let (directory, mut session) = (TestDirectory::with_files(&[]), create_example_session());
    query_csv(&mut session, "CREATE TABLE t AS SELECT 1 AS k");
    session.append("t", &directory.write("more.csv", "k\n10.5\n"), &parse_options("")).unwrap();
    assert_eq!(query_csv(&mut session, "SELECT sum(k) AS k FROM t"), "k\n11.5\n");
}
