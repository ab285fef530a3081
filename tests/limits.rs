//! The memory limit bounds the peak resident size, and `temp_limit` bounds the temporary files.

#![cfg(target_os = "linux")]

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use common::{query_csv, query_error};
use joinsh::{ErrorKind, Session};

/// 8,000 distinct strings of 32,000 bytes in pseudo-random order: a single batch, of twice the memory limit.
const LONG_TEXT_VIEW: &str = "CREATE VIEW t AS
    SELECT range AS id, repeat(lpad((range * 7919 % 8000)::TEXT, 32, '0'), 1000) AS s FROM range(8000);";

/// Runs `sql`, whose output must be one line, under a limit of 128 MB. Returns that line and the peak resident bytes.
fn measure_peak_memory(sql: &str) -> (String, u64) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_joinsh"));
    command.args(["--memory-limit", "128MB"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), ".headers off\n{LONG_TEXT_VIEW}\n{sql};").unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().expect(sql).unwrap();
    // The process is waiting for more input.
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak_field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(child.wait().unwrap().success());
    (line, peak_field.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024)
}

#[test]
fn long_text_stays_within_memory_limit() {
    for (sql, expected) in [
        ("SELECT count(*) FROM t WHERE ends_with(s || 'x', '7x')", "800"),
        ("COPY t TO '/dev/null'; SELECT 1", "1"),
        ("CREATE TABLE u AS FROM t; SELECT sum(strlen(s)) FROM u", "256000000"),
        ("SELECT right(s, 4) FROM (FROM t ORDER BY s DESC OFFSET 7999)", "0000"),
        ("SELECT count(*) FROM t a JOIN t b ON a.id = b.id WHERE a.s <= b.s", "8000"),
        ("SELECT sum(strlen(m)) FROM (SELECT max(s) AS m FROM t GROUP BY id // 2)", "128000000"),
        ("SELECT sum(strlen(p)) FROM (SELECT lag(s) OVER (ORDER BY id DESC) AS p FROM t)", "255968000"),
    ] {
        let (actual, peak_bytes) = measure_peak_memory(sql);
        assert_eq!(actual, expected, "{sql}");
        assert!(peak_bytes <= 192_000_000, "{sql}: the peak is {peak_bytes} bytes");
    }
}

/// A low limit shrinks batches, window blocks and the merge's fan-in to a few rows.
#[test]
fn long_text_results_are_independent_of_memory_limit() {
    let mut session = Session::new().unwrap();
    let table = "SELECT range AS id, range % 3 AS g, repeat(md5(range::TEXT), 1 + range * 7919 % 400) AS s";
    session.query(&format!("CREATE TABLE t AS {table} FROM range(300)")).unwrap();
    for sql in [
        "SELECT id FROM t ORDER BY s",
        "SELECT left(lead(s, 25) OVER w, 8), left(first_value(s) OVER w, 8), dense_rank() OVER w
         FROM t WINDOW w AS (PARTITION BY g ORDER BY s)",
        "SELECT left(max(s) OVER (ORDER BY id ROWS 2 PRECEDING), 8), sum(id) OVER (ORDER BY id RANGE 70 PRECEDING),
         median(id) OVER (ORDER BY id ROWS 40 PRECEDING), left(min(s) OVER (ORDER BY id), 8) FROM t",
        "SELECT a.id, b.id FROM t a ASOF JOIN t b ON a.s > b.s ORDER BY a.id",
    ] {
        let [expected, actual] = ["default", "200KB"].map(|limit| {
            session.set("memory_limit", limit).unwrap();
            query_csv(&mut session, sql)
        });
        assert_eq!(actual, expected, "{sql}");
    }
}

fn create_spilling_session(temp_limit: &str) -> Session {
    let mut session = Session::new().unwrap();
    session.set("memory_limit", "64KB").unwrap();
    session.set("temp_limit", temp_limit).unwrap();
    session
}

#[test]
fn temp_limit_error_names_the_operator() {
    let mut session = create_spilling_session("64KiB");
    session.query("SET join_algorithm = 'mpc'; CREATE VIEW t AS SELECT range * 7919 AS k FROM range(50000)").unwrap();
    for (sql, operator) in [
        ("FROM t ORDER BY k DESC", "Sort"),
        ("SELECT k % 40009, count(*) FROM t GROUP BY ALL ORDER BY 2", "Aggregate"),
        ("SELECT count(*) FROM t a JOIN t b USING (k)", "MpcJoin"),
        ("SELECT max(r) FROM (SELECT rank() OVER (ORDER BY k) AS r FROM t)", "Window"),
    ] {
        let error = query_error(&mut session, sql);
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(error.message().starts_with(&format!("{operator} cannot spill to /")), "{error}");
        assert!(error.message().ends_with("would exceed temp_limit (64.0 KiB)"), "{error}");
    }
}

#[test]
fn temp_limit_counts_only_files_in_use() {
    let mut session = create_spilling_session("1MB");
    let create_table = |name: &str| format!("CREATE TABLE {name} AS SELECT range / 7 AS x FROM range(80000)");
    session.query(&create_table("a")).unwrap();
    assert_eq!(query_error(&mut session, &create_table("b")).kind(), ErrorKind::Limit);
    session.query(&format!("DROP TABLE a; {}", create_table("b"))).unwrap();
    session.query(&format!("RESET temp_limit; {}", create_table("a"))).unwrap();
}
