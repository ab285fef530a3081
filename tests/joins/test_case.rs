//! A pair of random tables, loaded into both joinsh and SQLite.
//!
//! SQLite stores each value as a small integer. joinsh stores it in a randomly chosen type, by an order-preserving
//! mapping, so one oracle covers every key encoding.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use joinsh::Session;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

type Rows = Vec<Vec<Option<i64>>>;

/// SQL expressions that map the integer `#` to a value of some type, preserving order.
const VALUE_TEMPLATES: [&str; 9] = [
    "#",
    "# * 70368744177 - 900000000000000",
    "CASE WHEN # = 0 THEN -9223372036854775807 - 1 WHEN # = 99999 THEN 9223372036854775807 ELSE # END",
    "CAST(# AS DOUBLE) / 7 - 1",
    "CAST(# AS DECIMAL(38, 0)) * 100000000000000000000000",
    "CAST(# AS DECIMAL(30, 2))",
    "CAST(# + 100000 AS TEXT) || 'é'",
    "'a key that is too long for a view ' || CAST(# + 100000 AS TEXT)",
    "DATE '2020-01-01' + #",
];

pub const EQUI_CONDITIONS: [&str; 8] = [
    "a.k = b.k",
    "a.k = b.k AND a.x = b.x",
    "a.k IS NOT DISTINCT FROM b.k",
    "a.k = b.k AND a.x IS NOT DISTINCT FROM b.x",
    "a.k = b.k AND (a.id + b.id) % 3 = 0",
    "a.k = b.k AND a.x <> b.x",
    "a.k = b.k AND a.x < b.x",
    "a.k = b.k AND a.x >= b.x AND a.x <= b.y",
];

/// SQLite evaluates these conditions with a nested loop.
pub const NON_EQUI_CONDITIONS: [&str; 8] = [
    "a.k = b.k OR a.x = b.x",
    "a.k = b.k OR (a.x = b.x AND a.y > b.y)",
    "a.x > b.x",
    "a.x BETWEEN b.x AND b.y",
    "b.x > a.x AND b.x < a.y",
    "a.x < b.x AND a.y > b.y",
    "abs(a.id - b.id) < 3",
    "a.id * b.id % 7 = 1",
];

pub struct JoinTestCase {
    rng: TestRng,
    session: Session,
    sqlite: rusqlite::Connection,
    /// Describes the tables in assertion messages.
    description: String,
    memory_limit: String,
}

impl JoinTestCase {
    /// Creates tables `a` and `b`, with `id`, a key `k` of about `key_count` values, and `x` and `y` of a second type.
    pub fn new(seed: u8, row_counts: [usize; 2], key_count: i64) -> Self {
        Self::from_files(
            Session::new().unwrap(),
            "TABLE",
            tempfile::tempdir().unwrap().path(),
            seed,
            row_counts,
            key_count,
        )
    }

    /// Creates each table as a `relation_kind` (`TABLE` or `VIEW`) over three CSV files, written to `directory`.
    pub fn from_files(
        mut session: Session,
        relation_kind: &str,
        directory: &Path,
        seed: u8,
        row_counts: [usize; 2],
        key_count: i64,
    ) -> Self {
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        let [key_template, value_template] =
            [(); 2].map(|()| VALUE_TEMPLATES[rng.random_range(0..VALUE_TEMPLATES.len())]);
        for (name, row_count) in ["a", "b"].into_iter().zip(row_counts) {
            let (null_probability, heavy_key_probability) =
                ([0.0, 0.2][rng.random_range(0..2)], [0.0, 0.0, 0.3][rng.random_range(0..3)]);
            let heavy_key_probability = if name == "b" {
                f64::min(heavy_key_probability, 6.0 / (row_count + 1) as f64)
            } else {
                heavy_key_probability
            };
            let mut generate_value = |upper_bound: i64, heavy_key_probability: f64| {
                let number =
                    if rng.random_bool(heavy_key_probability) { 99999 } else { rng.random_range(0..upper_bound) };
                (!rng.random_bool(null_probability)).then_some(number)
            };
            let mut table: Vec<_> = (0..row_count)
                .map(|_| {
                    [
                        generate_value(key_count, heavy_key_probability),
                        generate_value(12, 0.02),
                        generate_value(12, 0.02),
                    ]
                })
                .collect();
            if seed.is_multiple_of(3) {
                table.sort();
            }
            sqlite
                .execute_batch(&format!(
                    "CREATE TABLE {name} (id, k, x, y); CREATE INDEX {name}_k ON {name} (k); BEGIN"
                ))
                .unwrap();
            let mut files = ["id,k,x,y\n"; 3].map(String::from);
            for (id, [k, x, y]) in (0i64..).zip(table) {
                let mut insert = sqlite.prepare_cached(&format!("INSERT INTO {name} VALUES (?, ?, ?, ?)")).unwrap();
                insert.execute((id, k, x, y)).unwrap();
                let [k, x, y] = [k, x, y].map(|value| value.map_or_else(String::new, |value| value.to_string()));
                files[3 * id as usize / row_count] += &format!("{id},{k},{x},{y}\n");
            }
            sqlite.execute_batch("COMMIT").unwrap();
            for (file_index, csv) in files.iter().enumerate() {
                std::fs::write(directory.join(format!("{name}{seed}-{file_index}")), csv).unwrap();
            }
            let path = directory.join(format!("{name}{seed}-*"));
            let [id, k, x, y] = [("id", "#"), ("k", key_template), ("x", value_template), ("y", value_template)].map(
                |(column, template)| {
                    format!("{} AS {column}", template.replace('#', &format!("CAST(t.{column} AS BIGINT)")))
                },
            );
            session
                .query(&format!(
                    "CREATE {relation_kind} {name} AS SELECT {id}, {k}, {x}, {y} FROM '{}' t",
                    path.display()
                ))
                .unwrap();
        }
        let memory_limit = format!("{}B", 60 * row_counts[0].min(row_counts[1]) + 1000);
        Self {
            rng,
            session,
            sqlite,
            description: format!("seed {seed}, {row_counts:?} rows, {key_template} and {value_template}"),
            memory_limit,
        }
    }

    fn query_sqlite(&self, sql: &str) -> Rows {
        let mut statement = self.sqlite.prepare(sql).unwrap();
        let column_count = statement.column_count();
        let rows = statement.query_map([], |row| (0..column_count).map(|column| row.get(column)).collect());
        let mut rows: Rows = rows.unwrap().map(Result::unwrap).collect();
        rows.sort();
        rows
    }

    fn check_query(&mut self, settings: &[&str], sql: &str, sqlite_sql: &str) {
        let expected = self.query_sqlite(sqlite_sql);
        for settings in settings {
            let settings = settings.replace('@', &self.memory_limit);
            let description = format!("{}\n{settings}; {sql}", self.description);
            let reset = "RESET join_algorithm; RESET servers; RESET memory_limit";
            let batches = self
                .session
                .query(&format!("{reset}; {settings}; {sql}"))
                .unwrap_or_else(|error| panic!("{description}: {error}"));
            let mut actual = Rows::new();
            for batch in batches {
                let mut columns: Vec<_> =
                    batch.columns().iter().map(|column| column.as_primitive::<Int64Type>().iter()).collect();
                actual.extend((0..batch.num_rows()).map(|_| columns.iter_mut().flat_map(Iterator::next).collect()));
            }
            let keeps_order = !settings.contains("memory_limit") && self.session.get("cluster").unwrap() == "off";
            if sql.contains("LEFT JOIN") && keeps_order {
                assert!(
                    actual.is_sorted_by_key(|row| row[0]),
                    "the left input's order is not preserved: {description}"
                );
            }
            actual.sort();
            assert!(actual == expected, "{} rows, not the {} expected: {description}", actual.len(), expected.len());
        }
    }

    /// Checks a randomly chosen join kind on each of `conditions`, under each of `settings`.
    pub fn check_conditions(&mut self, settings: &[&str], conditions: &[&str]) {
        for condition in conditions {
            let exists = format!("EXISTS (SELECT 1 FROM b WHERE {condition})");
            let (sql, sqlite_sql) = match self.rng.random_range(0..7) {
                4 => (
                    format!("SELECT a.id FROM a SEMI JOIN b ON {condition}"),
                    Some(format!("SELECT id FROM a WHERE {exists}")),
                ),
                5 => (
                    format!("SELECT a.id FROM a ANTI JOIN b ON {condition}"),
                    Some(format!("SELECT id FROM a WHERE NOT {exists}")),
                ),
                6 => (format!("SELECT id, CASE WHEN {exists} THEN 1 ELSE 0 END FROM a"), None),
                kind_index => (
                    format!(
                        "SELECT a.id, b.id FROM a {} JOIN b ON {condition}",
                        ["INNER", "LEFT", "RIGHT", "FULL"][kind_index]
                    ),
                    None,
                ),
            };
            let sqlite_sql = sqlite_sql.unwrap_or_else(|| sql.clone());
            self.check_query(settings, &sql, &sqlite_sql);
            // Row order is not observable below an aggregate, so the planner may build on either side.
            let to_count_query = |sql: &str| {
                sql.replacen("a.id, b.id", "count(a.id), count(b.id)", 1)
                    .replacen("SELECT a.id F", "SELECT count(*) F", 1)
                    .replacen("SELECT id FROM a", "SELECT count(*) FROM a", 1)
            };
            if to_count_query(&sql) != sql {
                self.check_query(settings, &to_count_query(&sql), &to_count_query(&sqlite_sql));
            }
        }
    }

    /// Checks an ASOF join. `variant` selects its comparison and whether it has a residual predicate.
    pub fn check_asof(&mut self, settings: &[&str], variant: usize) {
        let (comparison, nearest_aggregate) = [(">=", "max"), (">", "max"), ("<=", "min"), ("<", "min")][variant % 4];
        let condition = ["a.k = b.k", "a.k = b.k AND a.y <> b.y"][variant / 4 % 2];
        // The choice among equally near matches is unspecified, so compare the rank of `x` instead of `id`.
        let ranked_cte = "WITH c AS (SELECT *, dense_rank() OVER (ORDER BY x NULLS LAST) AS x_rank FROM b)";
        let condition = format!("{condition} AND a.x {comparison} b.x");
        self.check_query(
            settings,
            &format!("{ranked_cte} SELECT a.id, b.x_rank FROM a ASOF LEFT JOIN c b ON {condition}"),
            &format!(
                "{ranked_cte} SELECT a.id, (SELECT {nearest_aggregate}(x_rank) FROM c b WHERE {condition}) FROM a"
            ),
        );
    }
}
