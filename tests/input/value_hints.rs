//! Applies each hint about values, exactly as it is printed, and checks the result.

use super::common::{ProcessOutput, TestDirectory};

/// Runs `sql` in strict mode, with `options` after the only file in `directory`.
fn run_query(directory: &TestDirectory, options: &[String], sql: &str) -> ProcessOutput {
    let (file_name, options) = (directory.list_file_names().remove(0), options.iter().map(String::as_str));
    let arguments = ["--strict", &file_name].into_iter().chain(options).chain(["--mode", "csv", "-c", sql]);
    directory.run_joinsh(&arguments.collect::<Vec<_>>(), "")
}

/// Returns the rows of a successful run, separated by `|`.
#[track_caller]
fn get_rows(output: &ProcessOutput) -> String {
    assert_eq!(output.exit_code, 0, "{output:?}");
    output.stdout.lines().skip(1).collect::<Vec<_>>().join("|")
}

/// Returns the arguments of each option in `message`, split and unquoted as a shell would.
fn extract_options(message: &str) -> Vec<Vec<String>> {
    let pattern = regex::Regex::new(r"(--(?:type|null|decimal|dates))([ =])((?:'[^']*'|\\')+|[.,]|[\w=]+)").unwrap();
    let unquote = |value: &str| value.split(r"\'").map(|part| part.replace('\'', "")).collect::<Vec<_>>().join("'");
    let to_arguments = |captures: regex::Captures| match &captures[2] {
        " " => vec![captures[1].into(), unquote(&captures[3])],
        _ => vec![format!("{}={}", &captures[1], unquote(&captures[3]))],
    };
    pattern.captures_iter(message).map(to_arguments).collect()
}

const SELECT: &str = "SELECT * EXCLUDE (k) FROM t";
const SORT: &str = "SELECT k FROM t ORDER BY v";
const JOIN: &str = "SELECT a.k || b.k FROM t a JOIN t b ON a.v = b.v AND a.k < b.k";

/// `(file, query, the expected rows under each option in the query's message)`.
#[rustfmt::skip]
const OPTION_CASES: &[(&str, &str, &[&str])] = &[
    ("k;v\na;$5.00\nb;$1,200.00\n", SELECT, &["$5.00|\"$1,200.00\""]),
    ("k;unit's price\na;1\nb;2\nc;it's $HOME\n", SELECT, &["1|2|\"\"", "1|2|it's $HOME"]),
    ("k;v\na;1\nb;2\nc;-x\n", SELECT, &["1|2|\"\"", "1|2|-x"]),
    ("k;v\na;1.10\nb;1.1\n", SELECT, &["1.10|1.1"]),
    ("k;v\na;-\nb;5\n", SELECT, &["-|5"]),
    ("k;v\na;NA\nb;NA\n", SELECT, &["\"\"|\"\""]),
    ("k;v\na;\\N\nb;x\n", "SELECT length(v) FROM t", &["2|1"]),
    ("k;v\na;=\"007\"\nb;=\"8\"\n", "SELECT length(v) FROM t", &["6|4"]),
    ("k\tv\tw\na\t1.250\t0,5\n", "SELECT v FROM t", &["1.250"]),
    ("k\tv\na\t1.200\nb\t950\n", SELECT, &["1.2|950", "1200|950"]),
    ("k;v\na;1.200\nb;950\n", SELECT, &["1200|950", "1.2|950"]),
    ("k,v\na,\"3,25\"\nb,\"3,1\"\n", SELECT, &["3.25|3.1", "\"3,25\"|\"3,1\""]),
    ("k;v\na;1.5\nb;2,5\n", SELECT, &["1.5|\"2,5\""]),
    ("k;v\na;1e-05\nb;9007199254740993\n", SELECT, &["1e-05|9007199254740992.0", "1e-05|9007199254740993"]),
    ("k;v\na;0.000000000000000000000000000005\nb;1234567890.5\n", SELECT,
     &["5e-30|1234567890.5", "0.000000000000000000000000000005|1234567890.5"]),
    ("k;v\na;2026-01-31\nb;soon\nc;2026-02-01\n", SELECT,
     &["2026-01-31|\"\"|2026-02-01", "2026-01-31|soon|2026-02-01"]),
    ("k;v\na;03/04/2026\n", SELECT, &["2026-04-03", "2026-03-04"]),
    ("k;v\na;03.04.26\n", SELECT, &["2026-04-03", "2026-03-04", "03.04.26"]),
    ("k;v\na;03/25/2026\nb;25/03/2026\n", SELECT, &["03/25/2026|25/03/2026"]),
    ("k;v\na;2026-01-31 10:00Z\nb;2026-01-31 11:00\n", SELECT, &["2026-01-31 10:00Z|2026-01-31 11:00"]),
    ("{\"k\": 1, \"v\": 2.5}\n{\"k\": 2, \"v\": \"10.5\"}\n", "SELECT max(v) FROM t", &["10.5", "2.5"]),
    ("k;v\na;x\nb;x\nc;x\nd;x\ne;03/04/2026\nf;04/03/2026\n", SORT, &["f|e|a|b|c|d", "e|f|a|b|c|d"]),
    ("k;v\na;x\nb;x\nc;x\nd;x\ne;1.200\nf;950\n", SORT, &["f|e|a|b|c|d", "e|f|a|b|c|d"]),
    ("k;v\na;NA\nb;NA\nc;DE\nd;DE\n", JOIN, &["cd", "ab|cd"]),
    ("k;v\na;4.00638E+12\nb;4.00638E+12\n", JOIN, &["ab"]),
    ("k;v\na;+49\nb;49\nc;-1\nd;-1\n", JOIN, &["cd"]),
];

#[test]
fn each_suggested_option_yields_the_expected_rows() {
    for &(file, sql, expected) in OPTION_CASES {
        let sql = format!("SET expect_joins = 'many_to_many'; {sql}");
        let directory = TestDirectory::with_files(&[(if file.starts_with('{') { "t.jsonl" } else { "t.csv" }, file)]);
        let message = run_query(&directory, &[], &sql).stderr;
        let mut options = extract_options(&message);
        options.dedup();
        let actual: Vec<String> = options.iter().map(|option| get_rows(&run_query(&directory, option, &sql))).collect();
        assert_eq!(actual, expected, "{file}: {message}");
    }
}

#[test]
fn each_suggested_expression_orders_by_value() {
    let pattern = regex::Regex::new(r"(CAST|TRY_CAST|strptime)\(.*\)").unwrap();
    // In each column, the value of `b` is greater than that of `a`, but its text is not.
    for [lesser, greater] in [
        ["9,5 %", "12,25 %"],
        ["$9.50", "€1,200.00"],
        ["9.9 p", "10.5 e"],
        ["Jan-26", "Feb-26"],
        ["March 2026", "April 2026"],
        ["2/2026", "10/2026"],
        ["2026年2月", "2026年10月"],
        ["9 AM", "10 AM"],
        ["31/Jan/2026:21:05:00 +0100", "01/Feb/2026:01:00:00 +0100"],
        ["Jan 31, 2026 9:05:00 PM PST", "Feb 1, 2026 1:00:00 AM PST"],
        ["2h 30m", "10h 5m"],
    ] {
        let file = format!("k;Net Value\na;{lesser}\nb;{greater}\n");
        let directory = TestDirectory::with_files(&[("t.csv", &file)]);
        let message = run_query(&directory, &[], r#"SELECT max("Net Value") FROM t"#).stderr;
        let expression = pattern.find(&message).unwrap_or_else(|| panic!("{file}: {message}")).as_str();
        let output = run_query(&directory, &[], &format!("SELECT k FROM t ORDER BY {expression} DESC"));
        assert_eq!(get_rows(&output), "b|a", "{message}");
    }
}

#[test]
fn suggested_cast_skips_non_conforming_values_and_names_its_table() {
    let directory = TestDirectory::with_files(&[("t.csv", "k;v\na;9,5\nb;12,5\nc;open\nd;open\n")]);
    let build_query = |argument: &str| format!("SELECT max({argument}) FROM t x JOIN t y USING (k)");
    let message = run_query(&directory, &[], &build_query("y.v")).stderr;
    assert!(message.contains("TRY_CAST(y.v AS DOUBLE)"), "{message}");
    assert_eq!(get_rows(&run_query(&directory, &[], &build_query("TRY_CAST(y.v AS DOUBLE)"))), "12.5");
}

#[test]
fn null_token_is_a_warning_only_if_it_can_match() {
    let files = [("a.csv", "v\nNA\nDE\n"), ("b.csv", "v\nNA\nDE\n"), ("c.csv", "v\nnull\nDE\n")];
    let directory = TestDirectory::with_files(&files);
    let mut session = directory.create_session();
    for (sql, expected_count) in [
        ("FROM a JOIN b USING (v)", 1),
        ("FROM a WHERE v IN (FROM b)", 1),
        ("FROM a JOIN c USING (v)", 0),
        ("FROM a JOIN b USING (v) WHERE v <> 'NA'", 0),
        ("SELECT DISTINCT v FROM a", 0),
    ] {
        session.query(sql).unwrap();
        assert_eq!(session.take_notices().len(), expected_count, "{sql}");
    }
}
