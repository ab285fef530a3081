//! Tests the `Session` API: tables, settings, constraints and failure handling.

mod common;

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use common::{TestDirectory, create_example_session, query_csv, query_error, take_notice_texts, try_query_csv};
use joinsh::output::{self, EncodedBatch, Encoder, Format, Sink, Style};
use joinsh::runtime::Cancel;
use joinsh::table::{Batch, Field};
use joinsh::{ErrorKind, Result, Session};

#[test]
fn query_returns_arrow_batches() {
    let mut session = create_example_session();
    let batches = session.query("SELECT 1; SELECT id, fuga FROM R JOIN S ON id = hoge_id ORDER BY fuga").unwrap();
    assert_eq!(batches[0].column(0).as_primitive::<Int64Type>().values(), &[1, 2, 2, 3]);
    assert_eq!(batches[0].column(1).as_string_view().value(3), "c4");

    let empty = session.query("SELECT hoge FROM R WHERE id > 9").unwrap();
    assert_eq!((empty.len(), empty[0].num_rows(), empty[0].schema().field(0).name().as_str()), (1, 0, "hoge"));
    assert!(session.query("SET threads = 1").unwrap().is_empty());
    let plan = session.query("EXPLAIN SELECT * FROM R, S").unwrap();
    assert!(plan[0].column(0).as_string_view().value(0).contains("NestedLoopJoin"));
}

#[test]
fn failed_statement_leaves_tables_unchanged() {
    let mut session = create_example_session();
    query_csv(&mut session, "CREATE TABLE t (k INT PRIMARY KEY, v TEXT NOT NULL, a INT, b INT, UNIQUE (a, b))");
    query_csv(
        &mut session,
        "INSERT INTO t VALUES (1, 'x', 1, NULL), (2, 'y', 1, NULL), (3, 'z', 1, 1); CREATE VIEW w AS FROM t",
    );
    let before = query_csv(&mut session, "FROM w");
    for (sql, kind, expected_message) in [
        ("INSERT INTO t VALUES (4, 'p', 0, 0), (1, 'q', 0, 1)", ErrorKind::Constraint, "k = '1'"),
        ("INSERT INTO t VALUES (5, 'p', 0, 0), (5, 'q', 0, 1)", ErrorKind::Constraint, "k = '5'"),
        ("INSERT INTO t VALUES (6, 'p', 1, 1)", ErrorKind::Constraint, "a = '1' and b = '1'"),
        ("INSERT INTO t VALUES (NULL, 'p', 0, 0)", ErrorKind::Constraint, "t.k cannot be NULL"),
        ("INSERT INTO t (k) VALUES (7)", ErrorKind::Constraint, "t.v cannot be NULL"),
        ("UPDATE t SET k = 9", ErrorKind::Constraint, "k = '9'"),
        ("CREATE OR REPLACE TABLE t AS SELECT 1 // (id - 4) FROM R", ErrorKind::Value, "zero"),
        ("CREATE TABLE T (x INT)", ErrorKind::Name, "already exists"),
        ("DROP TABLE t, w", ErrorKind::Name, "DROP VIEW"),
        ("DELETE FROM w", ErrorKind::Name, "view"),
    ] {
        let error = query_error(&mut session, sql);
        assert!(error.kind() == kind && error.to_string().contains(expected_message), "{sql}: {error:?}");
        assert_eq!(query_csv(&mut session, "FROM w"), before, "{sql}");
    }
    // Keys from failed inserts and from deleted rows can be reused.
    let sql = "DELETE FROM t WHERE k < 3; INSERT INTO t (k, v) VALUES (4, 'p'), (5, 'q'), (1, 'r'); SELECT k FROM t";
    assert_eq!(query_csv(&mut session, sql), "k\n3\n4\n5\n1\n");
}

#[test]
fn many_small_inserts_preserve_row_order() {
    let mut session = create_example_session();
    let inserts: String =
        (0..1500).map(|k| format!("INSERT INTO t VALUES ({k}, 'a value too long to lie inline {k}');")).collect();
    query_csv(&mut session, &format!("CREATE TABLE t (k INT PRIMARY KEY, v TEXT); {inserts}"));
    let rows: String = (0..1500).map(|k| format!("{k},a value too long to lie inline {k}\n")).collect();
    assert_eq!(query_csv(&mut session, "FROM t"), format!("k,v\n{rows}"));
    assert_eq!(query_error(&mut session, "INSERT INTO t VALUES (7, '')").kind(), ErrorKind::Constraint);
}

#[test]
fn user_table_shadows_example_table() {
    let mut session = create_example_session();
    assert_eq!(query_csv(&mut session, "CREATE TABLE r AS SELECT max(id) AS top FROM R; FROM R"), "top\n4\n");
    assert_eq!(query_error(&mut session, "CREATE TABLE r AS SELECT 1").kind(), ErrorKind::Name);
}

#[test]
fn registered_table_sees_file_changes_and_loaded_table_does_not() {
    let directory = TestDirectory::with_files(&[]);
    let path = directory.write("t.csv", "k,v\n1,a\n");
    let mut session = directory.create_session();
    session.load("loaded", &path, &Default::default()).unwrap();
    session.register("changed", &path, &Default::default()).unwrap();
    assert_eq!(query_csv(&mut session, "SELECT k FROM t; INSERT INTO changed VALUES (2.5, 'b')"), "k\n1\n");
    directory.write("t.csv", "other,k\nx,y\nz,w\n");
    assert_eq!(query_csv(&mut session, "FROM t"), "other,k\nx,y\nz,w\n");
    assert_eq!(query_csv(&mut session, "FROM loaded"), "k,v\n1,a\n");
    assert_eq!(query_csv(&mut session, "FROM changed"), "k,v\n1,a\n2.5,b\n");
}

#[test]
fn notices_are_emitted_once_and_only_for_scanned_columns() {
    let directory = TestDirectory::with_files(&[("t.csv", "k,day\n1,03/04/2026\n")]);
    let mut session = directory.create_session();
    for (sql, warning_count) in [("SELECT k FROM t", 0), ("SELECT k FROM (FROM t)", 0), ("FROM t", 1), ("FROM t", 0)] {
        query_csv(&mut session, sql);
        assert_eq!(take_notice_texts(&mut session).len(), warning_count, "{sql}");
    }
}

/// A sink that calls a closure for each batch.
struct CallbackSink<F>(F);

impl<F: FnMut() + Send> Sink for CallbackSink<F> {
    fn begin(&mut self, _: &[Field]) -> Result<Arc<dyn Encoder>> {
        Ok(Arc::new(|_: Batch| Ok(EncodedBatch::new(()))))
    }

    fn accept(&mut self, _: EncodedBatch) -> Result<ControlFlow<()>> {
        (self.0)();
        Ok(ControlFlow::Continue(()))
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn session_is_usable_after_cancellation_and_panic() {
    let mut session = create_example_session();
    let unbounded_query = format!("FROM {}", (0..20).map(|n| format!("R r{n}")).collect::<Vec<_>>().join(", "));
    let cancel = session.canceller();
    assert_eq!(
        session.execute(&unbounded_query, &mut CallbackSink(|| cancel.cancel())).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert_eq!(
        session.execute(&unbounded_query, &mut CallbackSink(|| panic!("a sink"))).unwrap_err().kind(),
        ErrorKind::Internal
    );
    assert_eq!(query_csv(&mut session, "SELECT count(*) AS n FROM R"), "n\n4\n");
}

#[test]
fn no_writes_follow_cancellation() {
    struct CancellingWriter(Cancel, usize);
    impl std::io::Write for CancellingWriter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.cancel();
            self.1 += 1;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut session = create_example_session();
    let mut writer = CancellingWriter(session.canceller(), 0);
    let mut sink = output::to_writer(&mut writer, Format::Csv, Style::default());
    assert_eq!(session.execute("FROM range(300000)", &mut *sink).unwrap_err().kind(), ErrorKind::Cancelled);
    drop(sink);
    assert_eq!(writer.1, 1);
}

#[test]
fn slow_function_is_cancelled_mid_batch() {
    let mut session = create_example_session();
    let cancel = session.canceller();
    // If the batch ran to completion, its last row would fail with a length error instead.
    let text = "repeat('ab', CASE i WHEN 4000 THEN 9000 ELSE 500 END)";
    let sql = format!("SELECT levenshtein({text}, reverse({text})) FROM range(4001) t(i)");
    let query_thread = std::thread::spawn(move || query_error(&mut session, &sql).kind());
    while !query_thread.is_finished() {
        std::thread::sleep(std::time::Duration::from_millis(500));
        cancel.cancel();
    }
    assert_eq!(query_thread.join().unwrap(), ErrorKind::Cancelled);
}

#[test]
fn warning_in_strict_mode_creates_no_table_or_file() {
    let (directory, mut session) = (TestDirectory::with_files(&[]), create_example_session());
    let output_path = directory.write("out.csv", "old\n");
    session.set_strict(true);
    let many_to_many = "SELECT a.fuga FROM S a JOIN S b USING (hoge_id)";
    for sql in [format!("CREATE TABLE t AS {many_to_many}"), format!("COPY ({many_to_many}) TO '{output_path}'")] {
        assert_eq!(query_error(&mut session, &sql).kind(), ErrorKind::Strict);
    }
    assert!(try_query_csv(&mut session, "FROM t").is_err());
    assert_eq!(directory.read("out.csv"), "old\n");
}

#[test]
fn session_can_move_to_another_thread() {
    let mut session = Session::new().unwrap();
    assert_eq!(std::thread::spawn(move || query_csv(&mut session, "SELECT 7 AS n")).join().unwrap(), "n\n7\n");
}

#[test]
fn text_min_and_max_find_late_extrema_with_common_prefix() {
    for prefix in ["", "twelve bytes", "eleven byte", "a start that is longer than a view"] {
        let suffix = "CASE i WHEN 25000 THEN '' WHEN 30000 THEN 'cc' ELSE chr(98 + i % 2) END";
        let sql =
            format!("SELECT min(t) AS a, max(t) AS b FROM (SELECT '{prefix}' || {suffix} AS t FROM range(40000) r(i))");
        let actual = query_csv(&mut create_example_session(), &format!("SET threads = 1; {sql}")).replace("\"\"", "");
        assert_eq!(actual, format!("a,b\n{prefix},{prefix}cc\n"));
    }
}
