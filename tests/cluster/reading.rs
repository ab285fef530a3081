//! Workers that each read a byte range of a file must produce the same result as one machine.

use crate::common::{query_csv, query_error};
use crate::harness::{TestCluster, generate_csv};

/// Runs the binary with and without the cluster, asserts that the outputs are equal, and returns the exit status.
#[track_caller]
fn assert_output_matches_local(cluster: &TestCluster, arguments: &[&str]) -> i32 {
    let [local, remote] = [&[][..], &["--cluster", &cluster.address]]
        .map(|cluster_arguments| cluster.run(&[arguments, cluster_arguments].concat()));
    assert_eq!((remote.exit_code, &remote.stderr), (local.exit_code, &local.stderr), "{arguments:?}");
    assert!(remote.stdout == local.stdout, "{arguments:?}: {} bytes, not {}", remote.stdout.len(), local.stdout.len());
    remote.exit_code
}

#[test]
fn quotes_across_ranges_and_late_type_changes_match_local() {
    let cluster = TestCluster::start(3);
    // Every line of this quoted field looks like a row, so a reader that starts inside it guesses the wrong boundary.
    let rows_in_quotes = format!("\"{}\"", "7,8,9,x\n".repeat(150_000));
    let row = |row_index| match row_index {
        20_000 => format!("{row_index},1,1,{rows_in_quotes}"),
        59_999 => format!("{row_index},2.5,late,\"a \"\"b\"\"\""),
        _ => format!("{row_index},{},{},\"two\nlines\"", row_index % 7, row_index % 5),
    };
    cluster.data_directory.write("t.csv", generate_csv("id,number,code,note", 60_000, row));
    assert_eq!(
        assert_output_matches_local(&cluster, &["t.csv", "-c", "SELECT _line, _file, * FROM t", "-c", ".schema"]),
        0
    );
    let incremental_arguments =
        ["t.csv", "-c", "SELECT sum(id) FROM t", "-c", "SELECT max(code::TEXT), sum(number) FROM t WHERE id > 50000"];
    assert_eq!(assert_output_matches_local(&cluster, &incremental_arguments), 0);
}

#[test]
fn errors_report_the_same_line_as_local() {
    let cluster = TestCluster::start(2);
    let generate_with_row = |invalid_row: &'static str| {
        generate_csv("k,v", 150_000, move |row| if row == 140_000 { invalid_row.into() } else { format!("{row},1") })
    };
    cluster.data_directory.write("long.csv", generate_with_row("1,2,3"));
    cluster.data_directory.write("odd.csv", generate_with_row("1,x"));
    assert_eq!(assert_output_matches_local(&cluster, &["long.csv", "-c", "SELECT sum(v) FROM long"]), 1);
    assert_eq!(
        assert_output_matches_local(&cluster, &["odd.csv", "--type", "v=BIGINT", "-c", "SELECT sum(v) FROM odd"]),
        1
    );
    assert_eq!(assert_output_matches_local(&cluster, &["odd.csv", "-c", "SELECT sum(1 // (k - 149000)) FROM odd"]), 1);
}

#[test]
fn workers_support_every_format_and_input_option() {
    let cluster = TestCluster::start(2);
    cluster
        .data_directory
        .write("t.csv", generate_csv("k,day,v", 3000, |row| format!("{row},2026-01-{:02},name {row}", row % 28 + 1)));
    for extension in ["parquet", "jsonl", "xlsx", "csv.gz"] {
        let copy = format!("copy.{extension}");
        assert_eq!(cluster.run(&["t.csv", "-c", "FROM t", "-o", &copy]).exit_code, 0);
        assert_eq!(assert_output_matches_local(&cluster, &[&copy, "-c", "FROM copy WHERE k % 3 = 0"]), 0);
    }
    cluster.data_directory.write("m1.csv", b"title\nk;price\n1;2,5\n2;-\n3;caf\xe9\ntotal;\n");
    cluster.data_directory.write("m2.csv", b"title\nprice;more;k\n7;03/04/2026;4\ntotal;;\n");
    let options = "--skip 1 --skip-footer 1 --null - --encoding latin1 --dates dmy".split(' ');
    let arguments: Vec<&str> =
        ["m=m*.csv"].into_iter().chain(options).chain(["-c", "SELECT _file, * FROM m"]).collect();
    assert_eq!(assert_output_matches_local(&cluster, &arguments), 0);
}

#[test]
fn single_table_queries_preserve_row_order() {
    let cluster = TestCluster::start(3);
    cluster
        .data_directory
        .write("t.csv", generate_csv("k,g,v", 100_000, |row| format!("{},{},{row}", row * 7919 % 100_003, row % 9)));
    let queries = [
        "FROM t LIMIT 5 OFFSET 70000",
        "FROM t ORDER BY g LIMIT 20 OFFSET 3",
        "SELECT v FROM t WHERE k < 50 UNION ALL SELECT k FROM t WHERE v % 9000 = 0",
        "SELECT g, string_agg(CAST(v AS TEXT), '-'), median(k), count(DISTINCT k % 5) FROM t WHERE k < 900 GROUP BY g ORDER BY g",
        "SELECT count(*), avg(k), min(v), count(*) FILTER (WHERE g = 1) FROM t",
        "SELECT count(*), sum(v) FROM t WHERE k < 0",
        "SELECT v, row_number() OVER () FROM t WHERE k < 30",
    ];
    assert_eq!(assert_output_matches_local(&cluster, &["t.csv", "-c", &queries.join(";")]), 0);
}

#[test]
fn join_diagnostics_match_local() {
    let cluster = TestCluster::start(2);
    cluster.data_directory.write("a.csv", "k,v\nAnn,1\nbob ,2\nCy,3\nCy,4\n,5\n");
    cluster.data_directory.write("b.csv", "k,w\nann,1\nbob,2\nCy,3\nCy,4\n");
    let join = "SELECT v, w FROM a JOIN b USING (k) ORDER BY v, w";
    assert_eq!(assert_output_matches_local(&cluster, &["a.csv", "b.csv", "-c", join, "-c", ".why"]), 0);
    assert_eq!(
        assert_output_matches_local(&cluster, &["a.csv", "b.csv", "-c", "SET expect_joins = 'one_to_one'", "-c", join]),
        1
    );
}

#[test]
fn each_statement_reads_current_file_contents() {
    let cluster = TestCluster::start(2);
    cluster.data_directory.write("t.csv", "k\n1\n");
    let mut session = cluster.create_session();
    assert_eq!(query_csv(&mut session, "FROM t"), "k\n1\n");
    assert_eq!(query_error(&mut session, "SELECT 1 // (k - 1) FROM t").kind(), joinsh::ErrorKind::Value);
    cluster.data_directory.write("t.csv", "k\nx\ny\n");
    assert_eq!(query_csv(&mut session, "FROM t"), "k\nx\ny\n");
}
