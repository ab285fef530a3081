//! The join warnings and the match summary.

use joinsh::Session;

use crate::FILES;
use crate::common::{TestDirectory, query_csv, take_notice_texts};

#[test]
fn only_many_to_many_and_empty_joins_warn() {
    let cases = [
        (
            "SELECT 1 FROM orders JOIN tags ON customer = who",
            "the key 'C1' on 2 rows of orders and 3 rows of tags makes 6 pairs",
        ),
        ("SET expect_joins = 'many_to_many'; SELECT 1 FROM orders JOIN tags ON customer = who", ""),
        ("SELECT 1 FROM orders JOIN tags ON customer = who JOIN customers ON id = who", "of orders and tags is many"),
        ("SELECT 1 FROM customers, orders, tags WHERE customer = id AND who = id", "of customers and tags is many"),
        ("WITH j AS (FROM orders JOIN tags ON customer = who) FROM j UNION ALL FROM j", "makes 6 pairs"),
        ("SELECT 1 FROM orders JOIN customers ON customer = id JOIN cities ON city = name", ""),
        // The counts are under the whole condition, including WHERE.
        (
            "SELECT 1 FROM orders JOIN tags ON customer = who AND tag < 'z'",
            "3 rows of orders and 3 rows of tags make 5 pairs",
        ),
        ("SELECT 1 FROM orders JOIN tags ON customer = who WHERE (n = 1) = (tag = 'x')", ""),
        // Execution skips the join.
        ("SELECT 1 FROM zips LEFT JOIN areas USING (zip) LIMIT 0", ""),
        ("SELECT 1 FROM orders SEMI JOIN tags ON customer = who", ""),
        ("SELECT 1 FROM orders JOIN customers ON customer = id", ""),
        ("SELECT 1 FROM orders CROSS JOIN tags", ""),
        ("SELECT 1 FROM zips JOIN areas USING (zip)", "likeliest reason is leading zeros"),
        ("SELECT 1 FROM tags JOIN customers ON who = id LEFT JOIN cities ON city = region", "not alike"),
        ("SELECT 1 FROM tags JOIN customers ON who = id WHERE city = 'Leeds'", ""),
        ("SELECT 1 FROM tags JOIN customers ON who = id AND city = 'Leeds'", ""),
        ("SELECT 1 FROM tags JOIN customers ON who = id LIMIT 0", ""),
    ];
    let directory = TestDirectory::with_files(&FILES);
    for (sql, expected) in cases {
        let session = &mut directory.create_session();
        query_csv(session, sql);
        let warnings: Vec<_> =
            take_notice_texts(session).into_iter().filter(|notice| notice.starts_with("the join of")).collect();
        assert!(
            warnings.len() == usize::from(!expected.is_empty()) && warnings.concat().contains(expected),
            "{sql}: {warnings:?}"
        );
    }
}

#[test]
fn large_joins_warn_from_the_counts_of_their_run() {
    let session = &mut Session::new().unwrap();
    query_csv(
        session,
        "CREATE TABLE pay AS SELECT i AS person, i // 2 AS team, i % 2 AS year FROM range(70000) t(i);
         CREATE TABLE teams AS SELECT team, year FROM pay;
         CREATE TABLE people AS SELECT person, year AS born FROM pay",
    );
    let cases = [
        ("JOIN teams USING (team) JOIN people USING (person)", "several matches, and it produced 140,000 rows"),
        ("JOIN teams USING (team, year) JOIN people USING (person)", ""),
        // The third table completes the condition between the first two.
        ("JOIN teams USING (team) JOIN people ON people.person = pay.person AND born = teams.year", ""),
    ];
    for (joins, expected) in cases {
        query_csv(session, &format!("SELECT count(*) FROM pay {joins}"));
        let warnings = take_notice_texts(session).concat();
        assert!(warnings.contains(expected) && warnings.is_empty() == expected.is_empty(), "{joins}: {warnings}");
    }
}

#[test]
fn preaggregated_join_reports_original_row_counts() {
    let generate_keys = |row_count: usize, distinct_count: usize| {
        (0..row_count).fold("k\n".to_owned(), |file, row| format!("{file}{}\n", row % distinct_count))
    };
    let directory = TestDirectory::with_files(&[("a.csv", &generate_keys(2000, 4)), ("b.csv", &generate_keys(900, 3))]);
    let session = &mut directory.create_session();
    session.count_matches(true);
    let query = "SELECT count(*) AS n FROM a JOIN b USING (k)";
    assert!(query_csv(session, &format!("EXPLAIN {query}")).matches("Aggregate").count() > 1);
    assert_eq!(query_csv(session, query), "n\n450000\n");
    assert!(take_notice_texts(session).concat().contains("on 500 rows of a and 300 rows of b makes 150,000 pairs"));
    assert_eq!(
        session.match_line().unwrap().to_string(),
        "a: 1,500 of 2,000 matched · b: 900 of 900 matched · .why explains"
    );
}

#[test]
fn match_summary_counts_rows_that_pass_their_own_filters() {
    let cases = [
        (
            "SELECT 1 FROM orders JOIN customers c ON customer = id",
            Some("orders: 3 of 7 matched · c: 2 of 5 matched · "),
        ),
        (
            "SELECT 1 FROM orders JOIN customers c ON customer = id WHERE id = 'C1'",
            Some("orders: 2 of 7 matched · c: 1 of 1 matched · "),
        ),
        (
            "SELECT 1 FROM orders JOIN customers c ON customer = id WHERE total > credit",
            Some("orders: 3 of 7 matched · c: 2 of 5 matched · "),
        ),
        (
            "SELECT 1 FROM range(99999) a(i) JOIN range(5) b(j) ON i = j WHERE i + j > 2",
            Some("a: 5 of 99,999 matched · b: 5 of 5 matched · "),
        ),
        ("SELECT 1 FROM range(9999) a(i) JOIN range(9999) b(j) ON i < j LIMIT 1", Some("")),
        ("SELECT 1 FROM tags RIGHT JOIN customers c ON who = id", Some("tags: 4 of 4 matched · c: 2 of 5 matched · ")),
        ("SELECT 1 FROM tags WHERE who IN (SELECT id FROM customers)", None),
    ];
    let directory = TestDirectory::with_files(&FILES);
    let session = &mut directory.create_session();
    session.count_matches(true);
    for (sql, counts) in cases {
        query_csv(session, sql);
        assert_eq!(
            session.match_line().map(ToString::to_string),
            counts.map(|counts| format!("{counts}.why explains")),
            "{sql}"
        );
    }
    query_csv(session, "SELECT sum(credit) FROM tags JOIN customers ON who = id JOIN cities ON city = name");
    assert_eq!(
        session.match_line().unwrap().to_string(),
        ".why explains\n  tags: 4 of 4 matched · customers: 2 of 5 matched\n  customers: 3 of 4 matched · cities: 1 of 2 matched"
    );
    assert!(
        take_notice_texts(session)
            .concat()
            .contains("sum(customers.credit) adds a row of customers once for each of its matches in tags")
    );
    for (sum, expects_note) in
        [("credit", true), ("total", false), ("total * credit", false), ("DISTINCT credit", false)]
    {
        query_csv(session, &format!("SELECT sum({sum}) FROM orders JOIN customers ON customer = id"));
        assert_eq!(take_notice_texts(session).concat().contains("sum(customers.credit)"), expects_note, "{sum}");
    }
    query_csv(session, "SELECT sum(credit) OVER () FROM orders JOIN customers ON customer = id");
    assert!(take_notice_texts(session).concat().contains("sum(customers.credit)"));
    for (columns, expects_note) in
        [("id, credit AS c", true), ("id, 2 * credit AS c", true), ("DISTINCT id, credit AS c", false)]
    {
        query_csv(
            session,
            &format!("WITH j AS (SELECT {columns} FROM orders JOIN customers ON customer = id) SELECT sum(c) FROM j"),
        );
        assert_eq!(take_notice_texts(session).concat().contains("adds a row of customers"), expects_note, "{columns}");
    }
}
