//! Compares random queries with SQLite, with each rewrite enabled and disabled, and under each join algorithm.
//!
//! `JOINSH_ROUND=7 cargo test --test random_queries` uses a different range of seeds.

#[path = "../common/mod.rs"]
mod common;
mod generate;
mod typed;

use std::sync::LazyLock;

use generate::{QueryGenerator, TABLES};
use joinsh::Session;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use typed::TYPED_TABLES;

type Rows = Vec<Vec<Option<String>>>;

/// Returns the name of every rewrite, from the value of `disabled_rewrites` when all are disabled.
fn iter_rewrite_names() -> impl Iterator<Item = &'static str> {
    static NAMES: LazyLock<String> = LazyLock::new(|| {
        let mut session = Session::new().unwrap();
        session.set("disabled_rewrites", "all").unwrap();
        session.get("disabled_rewrites").unwrap()
    });
    NAMES.split(',')
}

/// The same tables in both engines.
struct DifferentialTest {
    session: Session,
    sqlite: Connection,
    setup_sql: String,
    /// Whether the queries determine the order of their rows, so that it is compared too.
    compares_order: bool,
}

#[derive(Default)]
struct TestReport {
    /// The rewrites that changed some plan.
    applied_rewrites: Vec<&'static str>,
    failures: Vec<String>,
}

impl TestReport {
    fn assert_success(mut self, expected_rewrites: impl IntoIterator<Item = &'static str>) {
        self.failures.sort_by_key(String::len);
        assert!(self.failures.is_empty(), "{} failures:\n{}", self.failures.len(), self.failures.join("\n\n"));
        expected_rewrites
            .into_iter()
            .for_each(|rewrite| assert!(self.applied_rewrites.contains(&rewrite), "{rewrite:?} was never applied"));
    }
}

fn format_number(number: f64) -> Option<String> {
    Some(format!("{:.6}", number + 0.0))
}

impl DifferentialTest {
    fn new(setup_sql: String) -> Self {
        let (mut session, sqlite) = (Session::new().unwrap(), Connection::open_in_memory().unwrap());
        session.query(&setup_sql).unwrap();
        sqlite.execute_batch(&setup_sql).unwrap();
        Self { session, sqlite, setup_sql, compares_order: false }
    }

    fn normalize_order(&self, mut rows: Rows) -> Rows {
        if !self.compares_order {
            rows.sort();
        }
        rows
    }

    fn query_sqlite(&self, sql: &str) -> Rows {
        let mut statement = self.sqlite.prepare(sql).unwrap();
        let column_count = statement.column_count();
        let read_row = |row: &rusqlite::Row| {
            let read_value = |column| match row.get_ref_unwrap(column) {
                ValueRef::Integer(number) => format_number(number as f64),
                ValueRef::Real(number) => format_number(number),
                ValueRef::Text(text) => Some(String::from_utf8_lossy(text).into()),
                _ => None,
            };
            Ok((0..column_count).map(read_value).collect())
        };
        self.normalize_order(statement.query_map([], read_row).unwrap().map(Result::unwrap).collect())
    }

    fn query_joinsh(&mut self, sql: &str) -> Result<Rows, String> {
        let text = common::try_query_csv(&mut self.session, sql).map_err(|error| error.to_string())?;
        let parse_field = |field: &str| match field.trim_matches('"') {
            "" => None,
            text => text.parse().map_or_else(|_| Some(text.into()), format_number),
        };
        Ok(self.normalize_order(text.lines().skip(1).map(|line| line.split(',').map(parse_field).collect()).collect()))
    }

    fn explain_with_settings(&mut self, sql: &str, disabled_rewrites: &str, algorithm: &str) -> String {
        self.session.set("disabled_rewrites", disabled_rewrites).unwrap();
        self.session.set("join_algorithm", algorithm).unwrap();
        common::query_csv(&mut self.session, &format!("EXPLAIN {sql}"))
    }

    /// Runs `sql` once for each distinct plan that the settings produce, and records the first mismatch in `report`.
    fn check_query(&mut self, sql: &str, report: &mut TestReport) {
        let expected = self.query_sqlite(sql);
        let algorithms = ["auto", "nested_loop", "sort_merge", "mpc"].map(|algorithm| ("none", algorithm));
        let rewrites = iter_rewrite_names().chain(["all"]).map(|disabled_rewrites| (disabled_rewrites, "auto"));
        let mut plans = Vec::new();
        for (disabled_rewrites, algorithm) in algorithms.into_iter().chain(rewrites) {
            let plan = self.explain_with_settings(sql, disabled_rewrites, algorithm);
            if plans.first() != Some(&plan) {
                report.applied_rewrites.push(disabled_rewrites);
            }
            if !plans.contains(&plan) {
                let actual = self.query_joinsh(sql);
                let settings =
                    format!("SET disabled_rewrites = '{disabled_rewrites}'; SET join_algorithm = '{algorithm}';");
                if actual.as_ref() != Ok(&expected) {
                    let setup_sql = &self.setup_sql;
                    return report.failures.push(format!(
                        "{setup_sql}{settings}\n{sql};\n{plan}actual {actual:?}\nexpected {expected:?}"
                    ));
                }
                plans.push(plan);
            }
        }
    }
}

fn get_seed_range(count: u64) -> std::ops::Range<u64> {
    let round: u64 = std::env::var("JOINSH_ROUND").map_or(0, |round| round.parse().unwrap());
    round * count..(round + 1) * count
}

#[test]
fn subqueries_and_outer_joins_agree_with_sqlite() {
    let mut report = TestReport::default();
    for seed in get_seed_range(12) {
        let mut generator = QueryGenerator::new(seed);
        let generate_table = |name| {
            let row_count = [0, 1, 4, 5, 6, 6, 7, 8][generator.next_below(8)];
            generator.generate_table(name, row_count, 4)
        };
        let mut test = DifferentialTest::new(TABLES.map(generate_table).concat());
        (0..8).for_each(|_| test.check_query(&generator.generate_query(), &mut report));
    }
    let large_join_rewrites = ["nearest", "eager_aggregation", "reduce"];
    report.assert_success(iter_rewrite_names().filter(|rewrite| !large_join_rewrites.contains(rewrite)));
}

#[test]
fn aggregates_over_many_to_many_joins_agree_with_sqlite() {
    let mut report = TestReport::default();
    for seed in get_seed_range(3) {
        let mut generator = QueryGenerator::new(seed);
        let (table_count, row_count) = [(2, 500), (3, 90), (4, 36)][seed as usize % 3];
        let generate_table = |name| {
            let key_count = 2 + generator.next_below(2);
            generator.generate_table(name, row_count, key_count)
        };
        let mut test = DifferentialTest::new(TABLES.map(generate_table).concat());
        (0..4).for_each(|_| test.check_query(&generator.generate_many_to_many_query(table_count), &mut report));
    }
    report.assert_success(["eager_aggregation"]);
}

#[test]
fn ordered_queries_over_text_decimals_and_dates_agree_with_sqlite() {
    let mut report = TestReport::default();
    for seed in get_seed_range(6) {
        let mut generator = QueryGenerator::new(seed);
        let setup_sql = TYPED_TABLES.map(|name| generator.generate_typed_table(name, 10)).concat();
        let mut test = DifferentialTest { compares_order: true, ..DifferentialTest::new(setup_sql) };
        (0..12).for_each(|_| test.check_query(&generator.generate_ordered_query(), &mut report));
    }
    report.assert_success([]);
}
