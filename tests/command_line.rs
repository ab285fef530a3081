//! Tests the binary non-interactively: arguments, scripts, pipes and output files.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use common::TestDirectory;
use unicode_width::UnicodeWidthStr;

fn create_fixture() -> TestDirectory {
    TestDirectory::with_files(&[
        ("t.csv", "k,v\n1,a\n2,\n"),
        ("my file.csv", "k;w\n1;x\n"),
        ("bare.csv", "3,007\n"),
        ("out.csv", "old\n"),
        ("inner.sql", "SELECT 1 AS a;\n\nSELECT\n  nope;\n"),
        ("itself.sql", ".read itself.sql\n.read itself.sql\n"),
    ])
}

#[test]
fn scripts_print_expected_results() {
    for (script, stdout) in [
        ("SELECT R.hoge, S.fuga FROM R JOIN S ON R.id = S.hoge_id", "hoge,fuga\na1,c1\na2,c2\na2,c3\na3,c4\n"),
        ("\u{feff}.headers off\r\nSELECT 1;;SELECT 2; .print three\r\n-- the end", "1\n2\nthree\n"),
        ("SELECT ';\n.quit\n' AS \"a;\" /* ; /* ; */ ' */ -- ;'\n;", "\"a;\"\n\";\n.quit\n\"\n"),
        (".headers off\nSELECT $q$;'$q$, E'\\';', 'it''s;';", ";',';,it's;\n"),
        (".load t.csv\n.nullvalue \\N\n.mode tabs\nFROM t;", "k\tv\n1\ta\n2\t\\N\n"),
        (".load 'my file.csv' --all-text\n.schema my_file;", "CREATE TABLE my_file (\n  k TEXT,\n  w TEXT\n);\n"),
        (".load my\\ file.csv r --delimiter ;\n.tab", "r\nS\n"),
        (".import --csv t.csv u\n.import t.csv u\n.import bare.csv u\nFROM u;", "k,v\n1,a\n2,\n1,a\n2,\n3,007\n"),
        (".mode line\nSELECT id, hoge FROM R LIMIT 1;", "  id = 1\nhoge = a1\n\n"),
        (".print it's #1\n.print \"a  b\"\n.print\n.mode\n.quit\nSELECT 1;", "it's #1\na  b\n\ncsv\n"),
        (".mode json\nSET threads = 1; CREATE TABLE x AS SELECT 1 AS a;", ""),
    ] {
        for output in [create_fixture().run_joinsh(&[], script), create_fixture().run_joinsh(&["-c", script], "")] {
            assert_eq!((output.exit_code, &*output.stdout, &*output.stderr), (0, stdout, ""), "{script}");
        }
    }
}

#[test]
fn errors_report_location_and_stop_the_script() {
    for (script, exit_code, stdout, stderr) in [
        ("SELECT 1 AS a;\nSELEKT;\nSELECT 2;", 1, "a\n1\n", &["stdin:2", "^^^^^^"][..]),
        (".read inner.sql\nSELECT 2;", 1, "a\n1\n", &["inner.sql:4", "4 |   nope", "^^^^"]),
        (".bail off\n.tabels\nSELECT 2 AS b;", 1, "b\n2\n", &["stdin:2", "did you mean .tables?"]),
        (".bail off\n.read itself.sql", 1, "", &["32 deep"]),
        ("SELECT 1 AS a; /* SELECT 2;", 1, "a\n1\n", &["inside a comment"]),
        ("SELECT 'open;", 1, "", &["stdin:1"]),
        (".load t.csv --nope", 1, "", &["--nope"]),
        (".load 't.csv", 1, "", &["never closed"]),
        (".mode parquet", 1, "", &["markdown"]),
        (".keys R", 1, "", &[".keys [TABLE TABLE]"]),
        (".why", 1, "", &["no join"]),
        (".schema Q1", 1, "", &["no table"]),
        (".help lowr", 1, "", &["did you mean lower?"]),
        ("SELECT '\x1b[2J', nope;", 1, "", &["\\u{1b}[2J"]),
        (".exit 7\nSELECT 1;", 7, "", &[]),
    ] {
        let output = create_fixture().run_joinsh(&[], script);
        assert_eq!((output.exit_code, &*output.stdout), (exit_code, stdout), "{script}: {}", output.stderr);
        assert!(
            output.stderr.starts_with("error: ") == (exit_code == 1) && !output.stderr.contains('\x1b'),
            "{}",
            output.stderr
        );
        assert!(stderr.iter().all(|fragment| output.stderr.contains(fragment)), "{script}: {}", output.stderr);
    }
}

#[test]
fn error_in_long_line_shows_only_an_excerpt() {
    let output = create_fixture().run_joinsh(&[], format!("SELECT {0} nope, {0} 1", "'é', ".repeat(5000)));
    assert!(output.stderr.len() < 600 && output.stderr.contains("nope, 'é'"), "{}", output.stderr);
    assert!(create_fixture().run_joinsh(&[], vec![b' '; 17 << 20]).stderr.contains("limit"));
    assert!(create_fixture().run_joinsh(&[], *b"SELECT 1;\n\xff").stderr.contains("stdin:2"));
}

#[test]
fn arguments_apply_in_command_line_order() {
    let sql = "SELECT a.k || b.k AS k FROM a, b LIMIT 1";
    for (arguments, exit_code, stdout, stderr) in [
        (&["a=t.csv", "b=my file.csv", "-c", sql][..], 0, "k\n11\n", ""),
        (
            &["--no-header", "--keep-all-rows", "t.csv", "bare.csv", "-c", "SELECT count(*) AS n FROM t, bare"],
            0,
            "n\n3\n",
            "",
        ),
        (&["t.csv", "bare.csv", "--no-header", "-c", "SELECT count(*) AS n FROM t, bare"], 0, "n\n2\n", "note: "),
        (&["--no-header", "-c", "SELECT column2 FROM 'bare.csv'"], 0, "column2\n007\n", ""),
        (&["-", "--null", "-9", "-c", "-- a comment\nSELECT count(n) AS n FROM stdin"], 0, "n\n1\n", ""),
        (&["-c", ".print 1", "-f", "inner.sql", "-c", ".print 2"], 1, "1\na\n1\n", "error: "),
        (&["--bom", "-c", "SET threads = 1; SELECT 1 AS a; SELECT 2 AS b"], 0, "\u{feff}a\n1\nb\n2\n", ""),
        (&["t.csv", "-c", "FROM R"], 1, "", "error: "),
        (&["t.csv", "T=bare.csv", "-c", "SELECT 1"], 1, "", "error: t.csv and bare.csv"),
        (&["-f", "absent.sql"], 1, "", "error: cannot read absent.sql"),
        (&["-"], 2, "", "error: "),
        (&["--mode", "xml"], 2, "", "error: "),
        (&["--memory-limit", "512"], 2, "", "error: "),
        (&["t.csv", "--dates", "ymd"], 2, "", "error: --dates"),
    ] {
        let output = create_fixture().run_joinsh(arguments, "n\n-9\n4\n");
        assert_eq!((output.exit_code, &*output.stdout), (exit_code, stdout), "{arguments:?}: {}", output.stderr);
        assert!(
            output.stderr.starts_with(stderr) && output.stderr.is_empty() == stderr.is_empty(),
            "{arguments:?}: {}",
            output.stderr
        );
    }
}

#[test]
fn output_file_is_replaced_atomically() {
    let failing_query = "SELECT 1 // (id - 4) FROM R;";
    for (arguments, script, exit_code, expected_content) in [
        (&["-o", "out.csv", "--mode", "json"][..], "SELECT 1 AS a; SELECT 2 AS b", 0, "a\n1\nb\n2\n"),
        (&["-o", "out.csv"], "SELECT 1 AS a; SELECT nope", 1, "old\n"),
        (&["-o", "out.csv"], ".bail off\nSELECT nope; SELECT 1 AS a", 1, "old\n"),
        (&["out.csv", "-o", "out.csv"], "SET threads = 1", 0, "old\n"),
        (&["-o", "out.csv"], "SELECT 1 AS a; .exit 3", 3, "old\n"),
        (&["-o", "out.csv", "--strict"], "FROM S a JOIN S b USING (hoge_id)", 1, "old\n"),
        (&[], ".output out.csv\n.headers off\nSELECT 1;\n.print x\n.output\nSELECT nope", 1, "1\nx\n"),
        (&[], &format!(".bail off\n.output out.csv\nSELECT 1; {failing_query}\n.output"), 1, "old\n"),
        (&[], ".once out.csv\nSET threads = 1; SELECT 1 AS a; SELECT 2 AS b", 0, "a\n1\n"),
        (&[], &format!(".once out.csv\n{failing_query}"), 1, "old\n"),
    ] {
        let directory = create_fixture();
        let (initial_names, output) = (directory.list_file_names(), directory.run_joinsh(arguments, script));
        assert_eq!(
            (output.exit_code, &*directory.read("out.csv")),
            (exit_code, expected_content),
            "{script}: {}",
            output.stderr
        );
        assert_eq!(directory.list_file_names(), initial_names);
    }
    let round_trip = ".once x.parquet\nFROM R;\n.once x.xlsx\nFROM 'x.parquet';\nSELECT max(hoge) AS m FROM 'x.xlsx'";
    assert_eq!(create_fixture().run_joinsh(&[], round_trip).stdout, "m\na4\n");
}

#[test]
fn piped_table_is_aligned_and_not_truncated() {
    let long_text = "x".repeat(300);
    let rows: String = (0..100).map(|n| format!("{n},結合\n")).collect();
    let directory = TestDirectory::with_files(&[(
        "t.csv",
        &format!("n,\"\x1b[2J\"\n1,e\u{301}\n2,NULL\n3,\n4,\"a\n{long_text}\"\n{rows}"),
    )]);
    let stdout = directory.run_joinsh(&["t.csv", "--mode", "table", "-c", "FROM t"], "").stdout;
    assert_eq!(stdout.lines().count(), 104 + 5);
    assert!(stdout.lines().all(|line| line.width() == 316), "{stdout}");
    for expected in
        ["│ \\u{1b}[2J ", "│ bigint │ text ", "│      2 │ \"NULL\" ", "│      3 │ NULL ", &format!("a\\n{long_text}")]
    {
        assert!(stdout.contains(expected), "{expected}: {stdout}");
    }
}

#[test]
fn help_covers_every_topic_within_80_columns() {
    let commands = create_fixture().run_joinsh(&["-c", ".help"], "").stdout;
    let names = commands.lines().filter(|line| line.starts_with('.')).filter_map(|line| line.split(' ').next());
    for topic in names.filter(|&name| name != ".load" && name != ".import").chain(["", "settings", "functions"]) {
        let output = create_fixture().run_joinsh(&["-c", &format!(".help {topic}")], "");
        assert!(output.exit_code == 0 && output.stdout.lines().count() > 1, "{topic}: {output:?}");
        assert!(output.stdout.lines().all(|line| line.width() <= 80), "{}", output.stdout);
    }
    assert!(create_fixture().run_joinsh(&["-c", ".help load"], "").stdout.contains("--skip-footer N"));
    assert!(create_fixture().run_joinsh(&["-c", ".help lpad"], "").stdout.contains("SELECT lpad("));
}

#[test]
fn piped_statements_run_incrementally_and_closed_pipe_exits_cleanly() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_joinsh"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    stdin.write_all(b".headers off\nSELECT 6 * 7;\n").unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "42");
    drop(lines);
    stdin.write_all(b"FROM R;\n").unwrap();
    drop(stdin);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn bom_option_applies_to_copy_to() {
    let directory = create_fixture();
    assert_eq!(directory.run_joinsh(&["--bom", "-c", "COPY (SELECT 1 AS a) TO 'out.csv'"], "").exit_code, 0);
    assert_eq!(directory.read("out.csv"), "\u{feff}a\n1\n");
}

#[test]
#[cfg(not(feature = "cluster"))]
fn cluster_commands_name_the_missing_feature() {
    for arguments in [
        &["scheduler"][..],
        &["worker"],
        &["--cluster", "127.0.0.1:50050", "-c", "SELECT 1"],
        &["-c", "SET cluster = '127.0.0.1:50050'"],
    ] {
        let output = create_fixture().run_joinsh(arguments, "");
        assert!(output.exit_code == 1 && output.stderr.contains("--features cluster"), "{arguments:?}: {output:?}");
    }
}

#[test]
fn partially_written_file_rejects_further_results() {
    let directory = create_fixture();
    let script = ".bail off\n.output out.csv\nSELECT v::BIGINT FROM t;\nSELECT 2;\n";
    let output = directory.run_joinsh(&["t.csv"], script);
    assert!(output.stderr.contains("start the file again with .output"), "{output:?}");
    assert_eq!(directory.read("out.csv"), "old\n");
}

#[test]
fn dash_output_path_is_stdout() {
    assert_eq!(create_fixture().run_joinsh(&["-c", "SELECT 1 AS a", "-o", "-"], "").stdout, "a\n1\n");
}

/// Runs the binary with a standard output whose reader has already exited.
fn run_with_closed_stdout(directory: &TestDirectory, arguments: &[&str]) -> std::process::Output {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Command::new(env!("CARGO_BIN_EXE_joinsh"))
        .current_dir(directory.root())
        .args(arguments)
        .stdout(writer)
        .output()
        .unwrap()
}

#[test]
fn closed_pipe_skips_only_the_results_for_that_pipe() {
    let directory = TestDirectory::with_files(&[]);
    let script = "FROM range(1000000);\n.print text\nSELECT count(*) FROM range(1000000000) a, range(1000000000) b WHERE a.range + b.range < 0;
        CREATE TABLE t AS SELECT 7 AS n; COPY t TO 'copy.csv';\n.once once.csv\nFROM t;\n.output last.csv\nFROM t;";
    let output = run_with_closed_stdout(&directory, &["-c", script]);
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    assert_eq!(["copy.csv", "once.csv", "last.csv"].map(|name| directory.read(name)), ["n\n7\n"; 3]);
}

#[test]
fn error_after_closed_pipe_is_reported() {
    let output = run_with_closed_stdout(&create_fixture(), &["-c", "FROM R; COPY R TO 'absent/r.csv'"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write absent/r.csv"));
}

#[test]
fn results_are_piped_to_a_command() {
    let directory = TestDirectory::with_files(&[]);
    for (script, expected) in [
        (".once |sort -r | tr a b\nSELECT hoge FROM R WHERE id < 3;\n.print done", "hoge\nb2\nb1\ndone\n"),
        (".once '|tr a b'\nCREATE TABLE t AS SELECT 'a' AS a;\nFROM t;\nFROM t;", "b\nb\na\na\n"),
        (".output | grep -c ''\nFROM R;\n.print text\nFROM S;\n.output\n.print done", "11\ndone\n"),
        (".headers off\n.once |grep -c '' || true\nFROM R WHERE false;", "0\n"),
        (".once |head -n 1\nFROM range(1000000) t(n);\n.print done", "n\ndone\n"),
        (".output |head -n 1\nFROM range(1000000) t(n);\nFROM R;\n.output\n.print done", "n\ndone\n"),
        (".once |echo started", ""),
    ] {
        let output = directory.run_joinsh(&[], script);
        assert_eq!((output.exit_code, &*output.stdout, &*output.stderr), (0, expected, ""), "{script}");
    }
    assert!(directory.list_file_names().is_empty());
}

#[test]
fn failed_command_is_an_error() {
    for (script, expected) in [
        (".once |exit 3\nFROM R;", "the command exit 3 failed (exit status: 3)"),
        (".output |cat >/dev/null; exit 3\nFROM R;", "exit status: 3"),
        (".once |", "expected a command after |"),
    ] {
        let output = create_fixture().run_joinsh(&[], script);
        assert!(output.exit_code == 1 && output.stderr.contains(expected), "{script}: {output:?}");
    }
}

#[test]
fn abbreviations_select_commands_but_never_exit() {
    let output = create_fixture().run_joinsh(&[], ".bail off\n.e\n.exi\n.q\n.s R\n.quit\n.print unreachable");
    assert_eq!(output.stderr.matches("cannot be abbreviated").count(), 3, "{output:?}");
    assert!(output.stdout.starts_with("CREATE TABLE R") && !output.stdout.contains("unreachable"), "{output:?}");
}

#[test]
fn error_message_includes_its_cause() {
    let output = create_fixture().run_joinsh(&["-f", "absent.sql"], "");
    assert!(output.stderr.starts_with("error: cannot read absent.sql: No such file"), "{output:?}");
}
