//! Fault injection: a full disk, modified files and signals must yield a clear error or correct rows.

#![cfg(target_os = "linux")]

mod common;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use common::{TestDirectory, query_csv, query_error};
use joinsh::ErrorKind;

/// Creates a table that spills under [`LOW_MEMORY_ARGS`], then returns an effectively unbounded result.
const UNBOUNDED_QUERY: &str = "CREATE TABLE u AS FROM t; FROM (FROM u LIMIT 9) a, range(4000000000) b";
const LOW_MEMORY_ARGS: [&str; 2] = ["--memory-limit", "64KB"];

fn create_fixture(row_count: usize) -> TestDirectory {
    let rows: String = (0..row_count).map(|k| format!("{k},the row with the number {k}\n")).collect();
    TestDirectory::with_files(&[("t.csv", &format!("k,v\n{rows}")), ("out.csv", "old\n")])
}

/// Builds a command that runs the shell code `setup`, then the binary on `t.csv`. Spill files go to `directory`.
fn build_command(directory: &TestDirectory, setup: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}\nexec \"$@\""), "sh", env!("CARGO_BIN_EXE_joinsh"), "t.csv"]).args(arguments);
    command.current_dir(directory.root()).env("TMPDIR", directory.root());
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
fn assert_directory_unchanged(directory: &TestDirectory) {
    assert_eq!(directory.list_file_names(), ["out.csv", "t.csv"]);
    assert_eq!(directory.read("out.csv"), "old\n");
}

fn decode_utf8(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// Shell code that makes writes fail. A file size limit simulates a full disk.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 16";
const UNWRITABLE_TMPDIR: &str = "export TMPDIR=/proc";

const SPILLING_QUERIES: [&str; 5] = [
    "FROM t a JOIN t b USING (v)",
    "FROM t ORDER BY v DESC",
    "SELECT v, count(*) FROM t GROUP BY v",
    "SELECT DISTINCT v FROM t",
    "SELECT v, rank() OVER (ORDER BY v) FROM t",
];

#[test]
fn every_operator_reports_spilled_bytes_and_leaves_no_files() {
    let directory = create_fixture(2000);
    for sql in SPILLING_QUERIES.map(|sql| format!("EXPLAIN ANALYZE {sql}")) {
        let output = build_command(&directory, "", &["-c", &sql]).args(LOW_MEMORY_ARGS).output().unwrap();
        assert!(decode_utf8(&output.stdout).contains("spilled: "), "{sql}: {output:?}");
        assert_directory_unchanged(&directory);
    }
}

#[test]
fn failed_spill_is_an_error_with_hint() {
    let directory = create_fixture(2000);
    for (setup, sql) in
        [FULL_DISK, UNWRITABLE_TMPDIR].into_iter().flat_map(|setup| SPILLING_QUERIES.map(|sql| (setup, sql)))
    {
        let output =
            build_command(&directory, setup, &["-c", sql, "-o", "out.csv"]).args(LOW_MEMORY_ARGS).output().unwrap();
        let stderr = decode_utf8(&output.stderr);
        assert!(
            stderr.starts_with("error: ") && stderr.contains(" cannot spill to /") && stderr.contains("TMPDIR"),
            "{sql}: {stderr}"
        );
        assert_eq!(output.status.code(), Some(1));
        assert_directory_unchanged(&directory);
    }
}

#[test]
fn failed_workbook_buffer_names_tmpdir() {
    let directory = create_fixture(2000);
    for setup in [FULL_DISK, UNWRITABLE_TMPDIR] {
        let output = build_command(&directory, setup, &["-c", "FROM t", "-o", "new.xlsx"]).output().unwrap();
        let stderr = decode_utf8(&output.stderr);
        assert!(stderr.starts_with("error: cannot buffer the rows of new.xlsx in /"), "{stderr}");
        assert!(stderr.contains("TMPDIR"), "{stderr}");
        assert_directory_unchanged(&directory);
    }
}

#[test]
fn failed_write_preserves_existing_file() {
    let directory = create_fixture(2000);
    for (setup, path) in [(FULL_DISK, "out.csv"), (FULL_DISK, "new.parquet"), ("", "/proc/out.csv")] {
        let output = build_command(&directory, setup, &["-c", "FROM t", "-o", path]).output().unwrap();
        assert!(decode_utf8(&output.stderr).starts_with(&format!("error: cannot write {path}")), "{output:?}");
        assert_eq!(output.status.code(), Some(1));
        assert_directory_unchanged(&directory);
    }
}

#[test]
fn failed_spill_leaves_table_unchanged() {
    let statements = [
        "INSERT INTO u FROM t;",
        "CREATE OR REPLACE TABLE u AS FROM t;",
        "UPDATE u SET v = repeat('x', 100000);",
        ".load t.csv u",
        ".import t.csv u",
    ];
    let preamble = ".bail off\n.headers off\nCREATE TABLE u AS SELECT 1 AS k, 'a' AS v;\n";
    let script =
        statements.iter().fold(preamble.to_owned(), |script, statement| format!("{script}{statement}\nFROM u;\n"));
    let output =
        build_command(&create_fixture(2000), FULL_DISK, &["-c", &script]).args(LOW_MEMORY_ARGS).output().unwrap();
    assert_eq!(decode_utf8(&output.stdout), "1,a\n".repeat(statements.len()));
    assert_eq!(decode_utf8(&output.stderr).matches("cannot spill").count(), statements.len(), "{output:?}");
}

#[test]
fn cancelled_dml_leaves_table_unchanged() {
    let mut session = common::create_example_session();
    let (before, slow_query) = (query_csv(&mut session, "FROM R"), "SELECT max(range) FROM range(4000000000)");
    for sql in [
        format!("INSERT INTO R (id) SELECT 9 UNION ALL {slow_query}"),
        format!("UPDATE R SET id = ({slow_query})"),
        format!("DELETE FROM R WHERE id < ({slow_query})"),
        format!("CREATE OR REPLACE TABLE R AS {slow_query}"),
    ] {
        let (cancel, progress) = (session.canceller(), session.progress());
        let canceller = thread::spawn(move || {
            wait_until(|| matches!(progress.read(), (step, _, total) if step == "running" && total > 100));
            cancel.cancel();
        });
        assert_eq!(query_error(&mut session, &sql).kind(), ErrorKind::Cancelled, "{sql}");
        canceller.join().unwrap();
        assert_eq!(query_csv(&mut session, "FROM R"), before);
    }
}

fn wait_until(condition: impl Fn() -> bool) {
    let is_satisfied = (0..60_000).any(|_| {
        thread::sleep(Duration::from_millis(1));
        condition()
    });
    assert!(is_satisfied, "timed out after 60 s");
}

#[test]
fn file_modified_during_query_is_an_error() {
    let truncate = |path: &Path| File::options().write(true).open(path).and_then(|file| file.set_len(600_000));
    let replace = |path: &Path| {
        let replacement = path.with_extension("new");
        fs::write(&replacement, fs::read_to_string(path)?.replace("row", "new"))
            .and_then(|()| fs::rename(replacement, path))
    };
    type Fault = fn(&Path) -> std::io::Result<()>;
    let faults: [(Fault, &str); 3] = [
        (truncate, "error: t.csv changed while it was being read"),
        (replace, "error: t.csv changed while it was being read"),
        (|path| fs::remove_file(path), "error: cannot read t.csv"),
    ];
    for (fault, message) in faults {
        // The single thread blocks on the pipe while writing the first of the file's two blocks.
        let directory = create_fixture(20_000);
        let mut child =
            build_command(&directory, "", &["-c", "SET threads = 1; FROM t"]).args(LOW_MEMORY_ARGS).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
        fault(&directory.join("t.csv")).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(decode_utf8(&output.stderr).starts_with(message), "{}", decode_utf8(&output.stderr));
        assert_eq!((output.status.code(), decode_utf8(&output.stdout).contains("new")), (Some(1), false));
    }
}

#[test]
fn closed_pipe_stops_unbounded_query_without_error() {
    let directory = create_fixture(2000);
    let mut child = build_command(&directory, "", &["-c", UNBOUNDED_QUERY]).args(LOW_MEMORY_ARGS).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "k,v,range");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), decode_utf8(&output.stderr)), (Some(0), ""));
    assert_directory_unchanged(&directory);
}

#[test]
fn signal_during_spill_and_write_leaves_no_files() {
    let directory = create_fixture(2000);
    for signal in [9, 15] {
        let mut child = build_command(&directory, "ulimit -t 60", &["-c", UNBOUNDED_QUERY, "-o", "out.csv"])
            .args(LOW_MEMORY_ARGS)
            .spawn()
            .unwrap();
        let is_nonempty_unlinked_file = |link: &fs::DirEntry| {
            fs::read_link(link.path()).is_ok_and(|path| path.to_string_lossy().ends_with("(deleted)"))
                && fs::metadata(link.path()).is_ok_and(|file| file.len() > 0)
        };
        let descriptors = || fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
        wait_until(|| descriptors().filter(is_nonempty_unlinked_file).count() >= 2);
        assert_directory_unchanged(&directory);
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_directory_unchanged(&directory);
    }
}
