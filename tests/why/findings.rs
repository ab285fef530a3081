//! The findings and examples of `.why`, and the rows of `.unmatched`.

use crate::common::TestDirectory;
use crate::{run_command_after_query, run_script};

#[test]
fn findings_have_examples_and_fixes() {
    let expected = [
        "1,o,matched,3,,",
        "1,o,null key,1,NULL on line 6,",
        "1,o,spaces,1,'C2␣' on line 4 is near 'C2' on line 3 of customers.csv,ON trim(o.customer) = trim(c.id) \
         /* matches 1 more row of o and 1 more row of c; no row of o is duplicated; 4 pairs instead of 3 */",
        "1,o,letter case,1,'c3' on line 5 is near 'C3' on line 4 of customers.csv,ON lower(o.customer) = lower(c.id) \
         /* matches 1 more row of o and 1 more row of c; no row of o is duplicated; 4 pairs instead of 3 */",
        "1,o,no partner,1,'C9' on line 7,",
        "1,o,repeated key,2,'C1' on lines 2 and 3,",
    ];
    assert_eq!(run_command_after_query("FROM orders o JOIN customers c ON c.id = o.customer", ".why")[..6], expected);
}

#[test]
fn joins_of_every_shape_are_counted() {
    let cases = [
        // Comma joins take their conditions from WHERE, and are reordered to avoid a cross product.
        (
            "FROM tags, cities, customers WHERE who = id AND city = name",
            "1 tags matched 4, 1 tags repeated key 3, 1 customers matched 2, 1 customers no partner 3, \
          2 customers matched 3, 2 customers no partner 1, 2 customers repeated key 3, 2 cities matched 1, 2 cities no partner 1",
        ),
        (
            "FROM tags JOIN customers ON who = id WHERE city = 'Bath'",
            "1 tags matched 1, 1 tags no partner 3, 1 customers matched 1, 1 customers no partner 1",
        ),
        (
            "FROM customers LEFT JOIN tags ON who = id WHERE tag <> 'x' OR city = 'Leeds'",
            "1 customers matched 2, 1 customers no partner 3, 1 customers dropped by WHERE 2, 1 tags matched 4, 1 tags repeated key 3",
        ),
        (
            "FROM customers LEFT JOIN tags ON who = id WHERE tag IS NULL",
            "1 customers matched 2, 1 customers no partner 3, 1 tags matched 4, 1 tags repeated key 3",
        ),
        (
            "FROM tags JOIN customers ON who = id AND tag <> 'x'",
            "1 tags matched 2, 1 tags other condition 2, 1 tags repeated key 2, \
          1 customers matched 1, 1 customers other condition 1, 1 customers no partner 3",
        ),
        (
            "FROM invoices JOIN payments ON ref = invoice",
            "1 invoices punctuation 2, 1 invoices no partner 1, 1 payments punctuation 2, 1 payments no partner 1",
        ),
        (
            "FROM payments a JOIN payments b ON a.invoice + 1 = b.invoice",
            "1 a matched 2, 1 a no partner 1, 1 b matched 2, 1 b no partner 1",
        ),
        (
            "FROM trades ASOF JOIN quotes ON trades.sym = quotes.sym AND trades.t >= quotes.t",
            "1 trades matched 1, 1 trades other condition 1, 1 trades no partner 1, 1 quotes matched 1, 1 quotes other condition 2",
        ),
        (
            "FROM trades JOIN quotes ON trades.t > quotes.t",
            "1 trades matched 2, 1 trades no partner 1, 1 quotes matched 2, 1 quotes no partner 1",
        ),
        ("FROM cities CROSS JOIN payments", "1 cities matched 2, 1 payments matched 3"),
        (
            "FROM (SELECT upper(city) AS town FROM customers) towns ANTI JOIN cities ON town = name",
            "1 towns letter case 3, 1 towns no partner 2, 1 cities letter case 2",
        ),
        // A join in a CTE is reported once, however often the CTE is referenced.
        (
            "FROM (WITH j AS (FROM zips JOIN areas USING (zip)) FROM j UNION ALL FROM j)",
            "1 zips leading zeros 2, 1 zips no partner 2, 1 areas leading zeros 2",
        ),
        // A join inside a correlated subquery is not reported.
        (
            "FROM payments p JOIN payments q USING (invoice) \
             WHERE (SELECT count(*) FROM trades JOIN quotes ON trades.t = quotes.t - p.invoice AND trades.t < p.invoice) = 0 \
             AND NOT EXISTS (FROM tags JOIN orders ON who = customer AND n = q.invoice)",
            "1 p matched 3, 1 q matched 3",
        ),
        // Keys that normalize to the empty string are not near misses, and a separate word is not a constant prefix.
        ("FROM marks JOIN signs USING (k)", "1 marks no partner 3, 1 signs no partner 2"),
    ];
    for (query, expected) in cases {
        let summarize_row = |row: &String| row.split(',').take(4).collect::<Vec<_>>().join(" ");
        assert_eq!(
            run_command_after_query(query, ".why").iter().map(summarize_row).collect::<Vec<_>>().join(", "),
            expected,
            "{query}"
        );
    }
}

#[test]
fn examples_include_filtered_matches_files_and_escapes() {
    let (out, err) =
        run_script("SELECT 1 FROM orders JOIN customers ON customer = id WHERE id <> 'C1' LIMIT 0;\n.why\n");
    assert!(out.contains("'C1' on lines 2 and 3; WHERE leaves out 'C1' on line 2 of customers.csv"), "{out}");
    assert!(err.contains("use\n  ON trim(lower(orders.customer)) = trim(lower(customers.id))"), "{err}");

    let (out, _) = run_script("SELECT 1 FROM payments JOIN (SELECT 41.5 AS amount) p ON invoice = amount;\n.why\n");
    assert!(out.contains("no partner,3,41 on line 2"), "{out}");

    let directory = TestDirectory::with_files(&[("p1.csv", "k\nx\n"), ("p2.csv", "k\ny\nx\n")]);
    let script = "CREATE TABLE t AS SELECT 'x' AS k UNION ALL SELECT 'e\u{301}\u{200b}';
                  SELECT 1 FROM 'p*.csv' p JOIN t USING (k);\n.why\n";
    let out = directory.run_joinsh(&[], script).stdout;
    assert!(out.contains("'x' on lines 2 of p1.csv and 3 of p2.csv"), "{out}");
    assert!(out.contains(r"'e\u{301}\u{200b}' on row 2"), "{out}");
}

#[test]
fn unmatched_rows_are_listed_once_with_their_lines() {
    let cases: [(_, _, &[&str]); 4] = [
        ("FROM orders o JOIN customers ON customer = id", "orders", &["3,C2 ,5,4", "4,c3,7,5", "5,,1,6", "6,C9,2,7"]),
        ("FROM orders JOIN customers ON customer = id WHERE n > 4", "ORDERS", &["5,,1,6", "6,C9,2,7"]),
        (
            "FROM tags JOIN customers ON who = id JOIN cities ON city = name AND region = 'South'",
            "customers",
            &["C1,York,15,2", "C2,Bath,15,3", "C3,York,15,4", "C4,Bath,15,5", "C7,Leeds,15,6"],
        ),
        ("FROM payments a JOIN payments b ON a.invoice + 1 = b.invoice", "b", &["41,2"]),
    ];
    for (query, table, expected) in cases {
        assert_eq!(run_command_after_query(query, &format!(".unmatched {table}")), expected, "{query}");
    }
}

#[test]
fn invalid_diagnostic_requests_report_errors() {
    let self_join = "SELECT 1 FROM payments a JOIN payments b USING (invoice);\n";
    let cases = [
        (".why\n".to_owned(), "no join"),
        (format!("{self_join}.unmatched orders\n"), "joins no table 'orders'"),
        (format!("{self_join}.unmatched payments\n"), "the aliases a, b"),
        ("SET expect_joins = 'some';".to_owned(), "'many_to_one'"),
    ];
    for (text, expected) in cases {
        let (_, err) = run_script(&text);
        assert!(err.starts_with("error:") && err.contains(expected), "{text}: {err}");
    }
}

#[test]
fn leading_zeros_are_explained_after_join_error() {
    let (out, err) = run_script(".bail off\nFROM (VALUES (2134), (501)) t(zip) JOIN areas USING (zip);\n.why\n");
    assert_eq!(err.matches("error:").count(), 1, "{err}");
    assert!(out.contains("1,t,leading zeros,2,") && out.contains("1,areas,leading zeros,2,"), "{out}");
}

#[test]
fn decimal_point_and_sign_are_not_punctuation() {
    let actual = run_command_after_query(
        "FROM (VALUES ('12.0'), ('-7')) a(k) JOIN (VALUES ('120'), ('7')) b(k) USING (k)",
        ".why",
    );
    assert!(actual.len() == 2 && actual.iter().all(|row| row.contains(",no partner,2,")), "{actual:?}");
}
