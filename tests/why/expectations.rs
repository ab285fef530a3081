//! `SET expect_joins` and `SET expect_matches`.

use joinsh::ErrorKind;

use crate::FILES;
use crate::common::{TestDirectory, query_csv, query_error};

#[test]
fn expected_matches_are_enforced() {
    let cases = [
        ("left", "tags JOIN customers ON who = id", ""),
        (
            "right",
            "tags JOIN customers ON who = id",
            "no match for 3 rows of customers: the key 'C2' on line 3 of customers.csv, and others",
        ),
        ("both", "payments a JOIN payments b USING (invoice)", ""),
        ("both", "orders LEFT JOIN customers ON customer = id", "no match for 4 rows of orders"),
        (
            "left",
            "tags JOIN customers ON who = id JOIN cities ON city = name",
            "no match for 1 row of customers: the key 'Bath'",
        ),
        // WHERE selects the rows that must match, but does not remove their matches.
        ("left", "orders JOIN customers ON customer = id WHERE n < 3", ""),
        ("left", "orders JOIN customers ON customer = id WHERE 6 // n > 2", ""),
        ("left", "tags JOIN customers ON who = id WHERE city = 'York'", ""),
        ("left", "tags JOIN customers ON who = id AND city = 'York'", "the key 'C4' on line 5 of tags.csv"),
        ("left", "orders ANTI JOIN customers ON customer = id", ""),
    ];
    check_expectations("expect_matches", &cases);
}

#[test]
fn expected_cardinality_is_enforced() {
    let cases = [
        ("many_to_one", "orders JOIN customers ON customer = id", ""),
        ("one_to_one", "orders JOIN customers ON customer = id", "'C1' on lines 2 and 3 of"),
        ("one_to_many", "orders JOIN customers ON customer = id", "'C1' on lines 2 and 3 of"),
        ("many_to_one", "customers JOIN tags ON who = id", "'C1' on lines 2, 4 and 1 more of"),
        // A duplicate key is allowed if it has no match, or if the residual predicate selects one row.
        ("one_to_one", "customers JOIN tags ON who = id WHERE id <> 'C1'", ""),
        ("one_to_one", "customers JOIN tags ON who = id AND tag = 'x'", ""),
        ("one_to_one", "customers JOIN tags ON who = id AND tag > 'x'", "'C1' on lines 3 and 4 of"),
    ];
    check_expectations("expect_joins", &cases);
}

/// Runs each case of a value for `setting`, a FROM clause, and a part of the expected error or an empty string.
fn check_expectations(setting: &str, cases: &[(&str, &str, &str)]) {
    let directory = TestDirectory::with_files(&FILES);
    for (expectation, from_clause, expected) in cases {
        let (session, sql) =
            (&mut directory.create_session(), format!("SET {setting} = '{expectation}'; SELECT 1 FROM {from_clause}"));
        if expected.is_empty() {
            query_csv(session, &sql);
        } else {
            let error = query_error(session, &sql);
            assert!(error.kind() == ErrorKind::Constraint && error.message().contains(expected), "{sql}: {error}");
        }
    }
}
