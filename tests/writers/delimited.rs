//! Tests the delimiter, the decimal separator and the formula guards of CSV output.

use crate::common::TestDirectory;
use crate::run_successfully;

#[test]
fn any_delimiter_quotes_the_values_that_contain_it() {
    let row = "SELECT 'a;b|c' AS t, -1.50 AS d, 0.25::DOUBLE AS f, 7 AS n, TIMESTAMP '2026-01-31 10:00:00.5' AS at, NULL::DOUBLE AS z";
    for (options, expected) in [
        ("DELIMITER ';'", r#""a;b|c";-1.50;0.25;7;2026-01-31 10:00:00.5;"#),
        ("DELIMITER ';', DECIMAL ','", r#""a;b|c";-1,50;0,25;7;2026-01-31 10:00:00.5;"#),
        ("DECIMAL_SEPARATOR ','", r#"a;b|c,"-1,50","0,25",7,2026-01-31 10:00:00.5,"#),
        ("DELIMITER '\\t', DECIMAL '.'", "a;b|c\t-1.50\t0.25\t7\t2026-01-31 10:00:00.5\t"),
        ("DELIMITER ' '", r#"a;b|c -1.50 0.25 7 "2026-01-31 10:00:00.5" "#),
        ("DELIMITER '-'", r#"a;b|c-"-1.50"-0.25-7-"2026-01-31 10:00:00.5"-"#),
        ("DELIMITER 'x'", "a;b|cx-1.50x0.25x7x2026-01-31 10:00:00.5x"),
        ("DELIMITER '||'", r#""a;b|c"||-1.50||0.25||7||2026-01-31 10:00:00.5||"#),
        ("DELIMITER '¦'", "a;b|c¦-1.50¦0.25¦7¦2026-01-31 10:00:00.5¦"),
    ] {
        let directory = TestDirectory::with_files(&[]);
        run_successfully(&directory, &["-c", &format!("COPY ({row}) TO 't.csv' (HEADER false, {options})")]);
        assert_eq!(directory.read("t.csv"), format!("{expected}\n"), "{options}");
    }
}

#[test]
fn decimal_comma_round_trips_across_batches() {
    let directory = TestDirectory::with_files(&[]);
    let script =
        "CREATE TABLE t AS SELECT i, i * 0.25 AS d, (i % 3) * 1.5 AS repeated, 'v.' || i AS v FROM range(20000) r(i);
        COPY t TO 'u.csv' (DELIMITER ';', DECIMAL ','); SELECT count(*) AS n FROM (FROM t INTERSECT FROM 'u.csv')";
    assert_eq!(run_successfully(&directory, &["-c", script]), "n\n20000\n");
    assert!(directory.read("u.csv").starts_with("i;d;repeated;v\n0;0,00;0,0;v.0\n1;0,25;1,5;v.1\n"));
}

#[test]
fn invalid_copy_option_is_an_error_and_writes_no_file() {
    let directory = TestDirectory::with_files(&[]);
    for (target, expected) in [
        ("'t.csv' (DELIMITER '')", "the delimiter '' is empty"),
        ("'t.csv' (DELIMITER '\"')", "contains a quote"),
        ("'t.csv' (DECIMAL ';')", "the COPY option"),
        ("'t.parquet' (DELIMITER ';')", "DELIMITER applies only to CSV and TSV"),
        ("'t.json' (DECIMAL ',')", "DECIMAL applies only to CSV and TSV"),
        ("'t.csv' (SHEET 'a')", "SHEET applies only to xlsx"),
        ("'t.xlsx' (SHEET 'a/b')", "cannot name a sheet 'a/b'"),
    ] {
        let output = directory.run_joinsh(&["-c", &format!("COPY R TO {target}")], "");
        assert!(output.exit_code == 1 && output.stderr.contains(expected), "{target}: {output:?}");
    }
    assert!(directory.list_file_names().is_empty());
}

const FORMULAS: &str =
    "=name,n\n=1+1,-5\n+81 3,1\n-x,2\n@home,3\n'=quoted,4\n'tis,5\n\"=T(\"\"a,b\"\")\",6\n\t=1,7\na=b,8\n";

#[test]
fn csv_for_excel_guards_formulas_and_plain_csv_is_exact() {
    let directory = TestDirectory::with_files(&[("t.csv", FORMULAS)]);
    assert_eq!(run_successfully(&directory, &["t.csv", "-c", "FROM t"]), FORMULAS);
    let expected = "\u{feff}\"'=name\",n\n\"'=1+1\",-5\n\"'+81 3\",1\n\"'-x\",2\n\"'@home\",3\n\"''=quoted\",4\n'tis,5\n\
                    \"'=T(\"\"a,b\"\")\",6\n\"'\t=1\",7\na=b,8\n";
    assert_eq!(run_successfully(&directory, &["t.csv", "--bom", "-c", "FROM t"]), expected);
}

#[test]
fn formulas_are_guarded_in_repeated_values_and_negative_intervals() {
    let sql = "SELECT f, -INTERVAL '1 day' AS i FROM range(30000) r(n) JOIN (VALUES (0, '=a'), (1, '@b')) v(k, f) ON n % 2 = k";
    let output = run_successfully(&TestDirectory::with_files(&[]), &["--bom", "-c", sql]);
    assert_eq!(
        ["\"'=a\",\"'-1 day\"\n", "\"'@b\",\"'-1 day\"\n"].map(|line| output.matches(line).count()),
        [15_000; 2]
    );
}

#[test]
fn csv_for_excel_reads_back_unchanged() {
    let directory = TestDirectory::with_files(&[("t.csv", FORMULAS)]);
    for target in ["'u.csv'", "'u.tsv.gz'", "'u.txt' (DELIMITER ';')"] {
        run_successfully(&directory, &["t.csv", "--bom", "-c", &format!("COPY t TO {target}")]);
        let path = target.split(' ').next().unwrap();
        assert_eq!(run_successfully(&directory, &["--strict", "-c", &format!("FROM {path}")]), FORMULAS, "{target}");
    }
}

#[test]
fn apostrophes_that_other_programs_wrote_are_kept() {
    for text in ["k,v\n1,\"'=a\"\n", "\u{feff}k,v\r\n1,\"'=a\"\r\n", "\u{feff}k,v\n1,'=a\n"] {
        let directory = TestDirectory::with_files(&[("t.csv", text)]);
        assert_eq!(run_successfully(&directory, &["t.csv", "-c", "FROM t"]), "k,v\n1,'=a\n", "{text:?}");
    }
}
