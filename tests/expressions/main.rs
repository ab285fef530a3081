//! Runs the test cases in `cases/`. Each line is a query without its leading SELECT, followed either by `=>` and the
//! expected rows, or by `=> error` and fragments of the expected message, separated by ` … `.

#[path = "../common/mod.rs"]
mod common;

use common::{TestDirectory, run_select};

const FILES: [(&str, &str); 6] = [
    (
        "n.csv",
        "k,id,big,price,ratio\na,0,9223372036854775807,1.50,0.5\nb,2,9007199254740993,20.00,1e-3\nc,,,,\nd,4,-1,-0.25,NaN\n",
    ),
    ("codes.csv", "code,month,pct,slashed\n1,01,12%,03/04/2026\n1.6,02,7%,05/06/2026\nn/k,11,100%,07/08/2026\n"),
    (
        "odd.csv",
        "n,day\n10,31 Jan 2026\n9,2026-01-02\n\"1,100.5\",25/03/2026\nabout 5,soon\n-2,2025-12-31\n3,2026-02-01\n\
         4,2026-02-02\n5,2026-02-03\n6,2026-02-04\n7,2026-02-05\n8,2026-02-06\n",
    ),
    ("komma.csv", "k;n\na;1,5\nb;1.234\nc;999\nd;k. A.\ne;2,25\nf;3\ng;4\nh;5\ni;6\nj;7\nk;8\n"),
    (
        "us.csv",
        "day\n12/25/2025\n01/02/2026\nTBD\n02/01/2026\n02/02/2026\n02/03/2026\n02/04/2026\n02/05/2026\n03/01/2026\n04/01/2026\n",
    ),
    ("times.csv", "tokyo,naive,day\n2026-02-01T08:00:00+09:00,2026-02-01 08:00:00,2026-02-01\n"),
];

fn run_cases(cases: &str) {
    let directory = TestDirectory::with_files(&FILES);
    let mut session = directory.create_session();
    let mut failures = Vec::new();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (select_list, expected) = line.rsplit_once(" =>").unwrap();
        let actual = run_select(&mut session, select_list);
        let is_match = match (&actual, expected.trim().strip_prefix("error ")) {
            (Ok(rows), None) => rows == expected.trim(),
            (Err(error), Some(fragments)) => {
                fragments.split(" … ").all(|fragment| error.to_string().contains(fragment))
            }
            _ => false,
        };
        if !is_match {
            failures.push(format!("{line}\n    actual: {}", actual.unwrap_or_else(|error| format!("error {error}"))));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn numeric_cases_return_expected_results() {
    run_cases(include_str!("cases/numbers.txt"));
}

#[test]
fn logic_cases_return_expected_results() {
    run_cases(include_str!("cases/logic.txt"));
}

#[test]
fn text_cases_return_expected_results() {
    run_cases(include_str!("cases/text.txt"));
}

#[test]
fn date_cases_return_expected_results() {
    run_cases(include_str!("cases/dates.txt"));
}

#[test]
fn mixed_type_cases_return_expected_results() {
    run_cases(include_str!("cases/mixed.txt"));
}

#[test]
fn in_supports_long_lists() {
    let directory = TestDirectory::with_files(&FILES);
    let mut session = directory.create_session();
    let build_list = |step: usize, format_item: fn(usize) -> String| {
        (2..5000).step_by(step).map(format_item).collect::<Vec<_>>().join(", ")
    };
    for (select_list, expected) in [
        (format!("id IN ({}) FROM n", build_list(1, |n| n.to_string())), "false, true, NULL, true"),
        (format!("price IN ({}) FROM n", build_list(2, |n| n.to_string())), "false, true, NULL, false"),
        (format!("id IN (4, {}) FROM n", build_list(1, |n| format!("{n}0000000"))), "false, false, NULL, true"),
        (format!("month IN ({}) FROM codes", build_list(2, |n| n.to_string())), "false, true, false"),
        (format!("code NOT IN (1, {}) FROM codes", build_list(1, |n| n.to_string())), "false, true, true"),
    ] {
        assert_eq!(run_select(&mut session, &select_list).unwrap(), expected, "{}", &select_list[..40]);
    }
}

#[test]
fn getenv_reads_the_environment() {
    assert_eq!(
        run_select(&mut common::create_example_session(), "getenv('PATH')").unwrap(),
        std::env::var("PATH").unwrap()
    );
}

#[test]
fn deeply_nested_nullif_is_rejected_before_exhausting_memory() {
    let sql = format!("SELECT {}id{} FROM R", "nullif(".repeat(30), ", 1)".repeat(30));
    assert!(common::query_error(&mut common::create_example_session(), &sql).message().contains("too deeply"));
}
