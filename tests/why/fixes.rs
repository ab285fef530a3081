//! The fixes that `.why` offers or withholds, and their stated effects.

use joinsh::diagnose::Finding;

use crate::common::{TestDirectory, query_csv};
use crate::{FILES, run_script};

#[test]
fn fixes_work_when_pasted() {
    let directory = TestDirectory::with_files(&FILES);
    let cases = [
        ("invoices JOIN payments ON ref = invoice", "punctuation", "SELECT count(*) FROM invoices JOIN payments {}", 2),
        ("orders o JOIN tags ON who = customer", "repeated key", "SELECT count(*) FROM ({})", 6),
        (
            "customers LEFT JOIN tags ON who = id WHERE tag = 'y'",
            "dropped by WHERE",
            "SELECT count(*) FROM customers LEFT JOIN tags {}",
            5,
        ),
    ];
    for (from_clause, reason, query_template, expected_row_count) in cases {
        let session = &mut directory.create_session();
        query_csv(session, &format!("SELECT 1 FROM {from_clause}"));
        let finding = session.why().unwrap().into_iter().find(|finding| finding.reason.to_string() == reason).unwrap();
        let output = query_csv(session, &query_template.replace("{}", &finding.fix.unwrap()));
        assert_eq!(output.lines().last().unwrap(), expected_row_count.to_string(), "{from_clause}");
    }
}

/// Runs `query` over the tables `a` and `b` with the CSV texts `files`, and returns the findings of `a` and then of `b`,
/// each as `table finding rows: fix -- effect`.
fn describe_findings(files: [&str; 2], query: &str) -> Vec<String> {
    let directory = TestDirectory::with_files(&[("a.csv", files[0]), ("b.csv", files[1])]);
    let session = &mut directory.create_session();
    query_csv(session, &format!("SELECT count(*) {query}"));
    let describe = |Finding { table, reason, rows, fix, effect, .. }| {
        let effect = effect.map(|effect| format!(" -- {effect}")).unwrap_or_default();
        format!("{table} {reason} {rows}: {}{effect}", fix.unwrap_or_default())
    };
    session.why().unwrap().into_iter().map(describe).collect()
}

#[test]
fn fixes_are_verified() {
    let cases = [
        // The missing key column is one that the query did not read.
        (
            ["team,year\nA,1\nA,1\nA,2\nB,2\n", "team,year\nA,1\nA,2\nB,1\nB,2\n"],
            "FROM a JOIN b USING (team)",
            "b repeated key 4: ON a.team = b.team AND a.year = b.year -- matches 1 fewer row of b; \
             no row of a is duplicated; 4 pairs instead of 8",
        ),
        (
            ["k,m,d\nA,1,1\nA,1,2\nA,2,1\nA,2,2\n"; 2],
            "FROM a JOIN b USING (k)",
            "a repeated key 4: ON a.k = b.k AND a.m = b.m AND a.d = b.d -- matches the same rows; \
             no row is duplicated; 4 pairs instead of 16",
        ),
        (
            ["k\nx\nx\nx\ny\ny\n", "k,v,w\nx,1,5\nx,2,5\ny,3,5\nz,4,5\n"],
            "FROM a JOIN b ON a.k = b.k AND w > 0",
            "b repeated key 2: SELECT DISTINCT ON (b.k) * FROM b WHERE b.w > 0 -- discards 1 of 4 rows, \
             of which 1 differs from the row kept (in v); no row of a is duplicated; 5 pairs instead of 8",
        ),
        // In a many-to-one join, only exact copies are discarded.
        (
            ["k,v\nx,1\nx,1\ny,2\n", "k\nx\ny\n"],
            "FROM a JOIN b USING (k)",
            "a repeated key 2: SELECT DISTINCT ON (a.k) * FROM a -- discards 1 of 3 rows, all exact copies; \
             no row is duplicated; 2 pairs instead of 3",
        ),
        (["k,v\nx,1\nx,2\ny,2\n", "k\nx\ny\n"], "FROM a JOIN b USING (k)", "a repeated key 2: "),
        // The discarded row would be the only match of a row of `a`.
        (
            ["k,n\nx,0\nx,0\nx,5\n", "k,v\nx,3\nx,9\ny,1\nz,1\n"],
            "FROM a JOIN b ON a.k = b.k AND n < v",
            "b repeated key 2: ",
        ),
        (["k,v\nx,1\nx,2\ny,3\n"; 2], "FROM a AS a(p, q) JOIN b ON p = k", "a repeated key 2: "),
        // `lower` would also merge two keys that match already.
        (
            ["k\nx\nX\ny\n", "k\nx\nX\nY\n"],
            "FROM a JOIN b USING (k)",
            "a letter case 1:  -- no fix is offered, because matching such rows would make the join many-to-many, \
             with 5 pairs instead of 2",
        ),
        (
            ["k\nx\nx \n", "k\nx\n"],
            "FROM a JOIN b USING (k)",
            "a spaces 1: ON trim(a.k) = trim(b.k) -- matches 1 more row of a; \
             no row of a is duplicated, but rows of b now are; 2 pairs instead of 1",
        ),
        (
            ["k\nJose\n", "k\nJosé\n"],
            "FROM a JOIN b USING (k)",
            "a accents 1: ON strip_accents(a.k) = strip_accents(b.k) -- matches 1 more row of a and 1 more row of b; \
             no row is duplicated; 1 pair instead of 0",
        ),
        (
            ["k\nBogotÃ¡\n", "k\nBogotá\n"],
            "FROM a SEMI JOIN b USING (k)",
            "a encoding 1: ON repair_encoding(a.k) = repair_encoding(b.k) -- matches 1 more row of a and 1 more row of b",
        ),
        (
            ["k\nx\ny\nz\n", "k,v\nx,1\ny,2\n"],
            "FROM a LEFT JOIN b USING (k) WHERE v = 1",
            "a dropped by WHERE 1: ON a.k = b.k AND b.v = 1 -- with the filter removed from WHERE, returns 3 rows instead of 1",
        ),
    ];
    for (files, query, expected) in cases {
        let actual = describe_findings(files, query);
        assert!(actual.iter().any(|finding| finding == expected), "{query}: {actual:#?}");
    }
}

#[test]
fn unrelated_keys_are_not_near_misses() {
    let cases = [
        ["k,y\nA,1\nA,2\nB,1\nB,2\n", "k,y\nA,1\nA,2\nA,3\nB,1\nB,2\n"],
        ["k\nv1/11\nx\n", "k\nv11/1\nx\n"],
        ["k\nA1\nB2\nC3\nx\n", "k\n1\n2\n3\nx\ny\nz\n"],
        ["k\nかき\nx\n", "k\nかぎ\nx\n"],
    ];
    for files in cases {
        let actual = describe_findings(files, "FROM a NATURAL JOIN b");
        assert!(
            actual.iter().all(|finding| finding.contains("matched") || finding.contains("no partner")),
            "{actual:?}"
        );
    }
}

#[test]
fn table_name_cannot_close_the_effect_comment() {
    let query = r#"FROM orders AS "*/ OR true /*" JOIN customers ON customer = id"#;
    let (report, _) = run_script(&format!("CREATE TABLE t AS SELECT n {query};\n.mode json\n.why\n"));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let fix = report.as_array().unwrap().iter().find_map(|finding| finding["fix"].as_str()).unwrap();
    let (out, err) = run_script(&format!("SELECT count(*) AS n {};", query.replace("ON customer = id", fix)));
    assert_eq!(out, "n\n4\n", "{err}");
}
