//! Tests generated SQL: large statements succeed, and statements over a limit are rejected without a crash.

mod common;

use joinsh::ErrorKind;

/// Joins `count` copies of `pattern` with `separator`, replacing `#` with the copy's index and `@` with the index + 1.
fn repeat_pattern(pattern: &str, separator: &str, count: usize) -> String {
    let instantiate = |index: usize| pattern.replace('#', &index.to_string()).replace('@', &(index + 1).to_string());
    (0..count).map(instantiate).collect::<Vec<_>>().join(separator)
}

fn nest_sql(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn large_statements_succeed() {
    let count_where = |condition: String| format!("SELECT count(*) FROM R WHERE {condition}");
    let cases = [
        (count_where(repeat_pattern("id = # + 2", " OR ", 5000)), "3"),
        (count_where(repeat_pattern("id <> # + 2", " AND ", 5000)), "1"),
        (count_where(format!("id IN ({})", repeat_pattern("-#, @", ", ", 20_000))), "4"),
        (count_where(nest_sql("(", "id = 1", " OR id = 2)", 300)), "2"),
        (count_where(repeat_pattern("EXISTS (FROM S WHERE hoge_id = id AND # < 50)", " AND ", 50)), "3"),
        (count_where(repeat_pattern("(SELECT count(*) FROM S WHERE hoge_id < id) < @", " AND ", 30)), "1"),
        (count_where(nest_sql("id IN (SELECT id FROM R WHERE ", "id > 1", ")", 40)), "3"),
        (format!("SELECT max({}) FROM R", repeat_pattern("id", " + ", 900)), "3600"),
        (format!("SELECT max(CASE id {} END) FROM R", repeat_pattern("WHEN # THEN @", " ", 3000)), "5"),
        // The first of two equal constants wins, NULL takes the ELSE, and no row reaches the failing branches.
        (
            format!(
                "SELECT sum(CASE nullif(id, 4) WHEN 1 THEN 10 * id WHEN 2 THEN 20 {} ELSE 300 END) FROM R",
                repeat_pattern("WHEN # THEN 4000 // (id // 3 % 2)", " ", 100)
            ),
            "4330",
        ),
        (
            format!(
                "SELECT min(CASE hoge {} END) FROM R",
                repeat_pattern("WHEN 'a#' THEN hoge || ' is number #'", " ", 100)
            ),
            "a1 is number 1",
        ),
        (
            format!(
                "SELECT sum(v) FROM (SELECT {} FROM R) UNPIVOT (v FOR name IN ({}))",
                repeat_pattern("id * # AS c#", ", ", 1000),
                repeat_pattern("c#", ", ", 1000)
            ),
            "4995000",
        ),
        (format!("SELECT sum(n) FROM ({})", repeat_pattern("SELECT 1 AS n", " UNION ALL ", 3000)), "3000"),
        (format!("SELECT count(*) FROM (VALUES {})", repeat_pattern("(#, 'x#')", ", ", 20_000)), "20000"),
        (
            format!("SELECT c4999 FROM (SELECT {} FROM R) WHERE c0 = 1", repeat_pattern("id + # AS c#", ", ", 5000)),
            "5000",
        ),
        (
            format!("SUMMARIZE SELECT {}", repeat_pattern("# AS c#", ", ", 600)),
            "c599,BIGINT,599,599,1,599.0,,599.0,1,0.00",
        ),
        (format!("SELECT max(id) FROM {}", nest_sql("(SELECT * FROM ", "R", ")", 300)), "4"),
        (
            format!(
                "WITH t0 AS (SELECT 0 AS n), {} FROM t200",
                repeat_pattern("t@ AS (SELECT n + 1 AS n FROM t#)", ", ", 200)
            ),
            "200",
        ),
        (
            format!(
                "WITH t0 AS (FROM R), {} SELECT count(*) FROM t60 WHERE id > 1",
                repeat_pattern("t@ AS (SELECT id + id - id AS id FROM t#)", ", ", 60)
            ),
            "3",
        ),
        // Inlining either chain would double the plan at every step.
        (
            format!(
                "WITH t0 AS (SELECT 1 AS n), {} FROM t60",
                repeat_pattern("t@ AS (FROM t# UNION FROM t#)", ", ", 60)
            ),
            "1",
        ),
        (
            format!(
                "WITH t0 AS (SELECT id FROM R), {} SELECT count(*) FROM t60",
                repeat_pattern("t@ AS (SELECT id FROM t# a JOIN t# b USING (id))", ", ", 60)
            ),
            "4",
        ),
    ];
    let mut session = common::create_example_session();
    for (sql, expected) in cases {
        let rows = common::try_query_csv(&mut session, &sql).map_err(|error| error.to_string());
        assert_eq!(rows.as_ref().map(|rows| rows.lines().last()), Ok(Some(expected)), "{sql:.100}");
    }
}

#[test]
fn statements_over_a_limit_are_rejected() {
    let cases = [
        format!("SELECT {}", nest_sql("(", "1", ")", 200_000)),
        format!("SELECT {}", nest_sql("- ", "1", "", 5000)),
        format!("SELECT {}", nest_sql("NOT ", "TRUE", "", 5000)),
        format!("SELECT {}", nest_sql("CASE WHEN TRUE THEN ", "1", " END", 5000)),
        format!("SELECT {} FROM R", repeat_pattern("id", " + ", 100_000)),
        format!("SELECT {}", nest_sql("", "1", "::INT", 5000)),
        format!("SELECT {}", nest_sql("", "1", " IS NULL", 5000)),
        format!("SELECT {}", nest_sql("", "1", " BETWEEN 0 AND 1", 5000)),
        format!("SELECT 1::INT{}", "[]".repeat(5000)),
        format!("SELECT * FROM {}", nest_sql("(SELECT * FROM ", "R", ")", 5000)),
        format!("SELECT 1 FROM {}", repeat_pattern("R t#", ", ", 2000)),
        repeat_pattern("SELECT 1", " UNION ALL ", 20_000),
        repeat_pattern("SELECT 1", " EXCEPT ", 2000),
        format!("SELECT id AS c0, {} FROM R", repeat_pattern("c# + 1 AS c@", ", ", 2000)),
        format!("SELECT '{}'", "x".repeat(17 << 20)),
        // Each of these doubles in size at every step.
        format!("SELECT id AS c0, {} FROM R", repeat_pattern("c# + c# AS c@", ", ", 60)),
        format!("SELECT {} FROM R", nest_sql("(", "id > 1", " BETWEEN FALSE AND TRUE)", 60)),
        format!("SELECT {}", nest_sql("1 NOT IN (SELECT 1 WHERE ", "TRUE", ")", 60)),
        format!("SELECT count(*) FROM R GROUP BY CUBE ({})", repeat_pattern("id + #", ", ", 60)),
    ];
    let mut session = common::create_example_session();
    for sql in cases {
        let kind = common::try_query_csv(&mut session, &sql).map_err(|error| error.kind());
        assert_eq!(kind, Err(ErrorKind::Limit), "{sql:.100}");
    }
}
