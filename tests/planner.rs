//! Planner tests that golden scripts cannot express: joins of many tables, estimates from samples, and the layout of
//! `EXPLAIN ANALYZE`.

mod common;

use common::{create_example_session, query_csv};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

fn collect_nodes(plan: &Value) -> Vec<&Value> {
    std::iter::once(plan).chain(plan["children"].as_array().unwrap().iter().flat_map(collect_nodes)).collect()
}

/// Builds a chain join of `table_count` tables, listed so that joining them in FROM order needs cross joins.
fn build_chain_query(table_count: usize) -> String {
    let table_indices = (0..table_count).step_by(2).chain((1..table_count).step_by(2));
    let from_items: Vec<String> = table_indices.map(|index| format!("R t{index}")).collect();
    let conditions: String =
        (1..table_count).map(|index| format!(" AND t{}.id = 5 - t{index}.id", index - 1)).collect();
    format!("SELECT t0.hoge FROM {} WHERE t1.id = 1{conditions}", from_items.join(", "))
}

#[test]
fn join_order_avoids_cross_joins_for_up_to_128_tables() {
    for table_count in [5, 10, 11, 64, 128] {
        let plan = query_csv(&mut create_example_session(), &format!("EXPLAIN {}", build_chain_query(table_count)));
        assert!(!plan.contains("cross"), "{plan}");
        assert!(plan.lines().all(|line| line.width() <= 80), "{plan}");
        assert_eq!(query_csv(&mut create_example_session(), &build_chain_query(table_count)), "hoge\na4\n");
    }
}

#[test]
fn sampled_estimates_are_within_a_factor_of_three() {
    let mut session = create_example_session();
    query_csv(
        &mut session,
        "CREATE TABLE lines AS SELECT i // 4 AS sale, (i * i // 7 + i * 31) % 1009 AS part, i // 5000 * 5 % 12 AS month,
             CASE WHEN i % 10 = 0 THEN 0 ELSE i END AS skewed FROM range(60000) t(i);
         CREATE TABLE sales AS SELECT i AS sale, i % 50 AS shop, i % 50 // 10 AS region FROM range(15000) t(i);
         CREATE TABLE stock AS SELECT i AS part, i % 7 AS depot FROM range(1009) t(i)",
    );
    let joins = [
        "lines JOIN sales USING (sale) WHERE shop = 3 AND region = 0",
        "lines JOIN sales USING (sale) WHERE month = 5",
        "lines JOIN stock USING (part) WHERE sale < 1500",
        "lines JOIN stock ON lines.part = stock.part AND lines.part % 7 = depot",
        "lines JOIN (FROM lines WHERE part < 5) few USING (skewed)",
        "sales SEMI JOIN stock ON sale = part",
    ];
    for join in joins {
        let plan = query_csv(&mut session, &format!("EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM {join}"));
        let plan: Value = serde_json::from_str(&plan).unwrap();
        let ratio = plan["estimate"].as_f64().unwrap() / plan["rows"].as_f64().unwrap();
        assert!((1.0 / 3.0..3.0).contains(&ratio), "{join}: {ratio}");
    }
}

#[test]
fn explain_analyze_fits_80_columns_for_any_server_count() {
    let query = "SELECT a.i FROM range(3000) a(i) JOIN range(3000) b(i) ON a.i % 2 * a.i = b.i";
    for server_count in [1, 8, 17, 1000] {
        let mut session = create_example_session();
        query_csv(&mut session, &format!("SET join_algorithm = 'mpc'; SET servers = {server_count}"));
        let plan_text = query_csv(&mut session, &format!("EXPLAIN ANALYZE {query}"));
        assert!(plan_text.lines().all(|line| line.width() <= 80), "{plan_text}");
        assert!((1..=16).contains(&plan_text.lines().filter(|line| line.contains('█')).count()), "{plan_text}");

        let plan =
            serde_json::from_str(&query_csv(&mut session, &format!("EXPLAIN (ANALYZE, FORMAT JSON) {query}"))).unwrap();
        let join = collect_nodes(&plan).into_iter().find(|node| node["operator"] == "MpcJoin").unwrap();
        assert_eq!(join["rows"], 3000);
        assert_eq!(join["mpc"]["loads"].as_array().unwrap().len(), server_count);
    }
}

#[test]
fn explain_escapes_control_characters_and_wraps_long_names() {
    let name = "結".repeat(90);
    let plan_text = query_csv(
        &mut create_example_session(),
        &format!("EXPLAIN SELECT id FROM R \"{name}\" WHERE hoge = '\u{1b}[2J'"),
    );
    assert!(plan_text.contains("\\u{1b}[2J") && !plan_text.contains('\u{1b}'), "{plan_text}");
    assert!(plan_text.lines().all(|line| line.width() <= 80), "{plan_text}");
}

#[test]
fn explain_verbose_shows_all_trace_steps_or_emits_a_notice() {
    let session = &mut create_example_session();
    let explain = |row_count: usize| {
        let table = format!("(SELECT 1000000 + i AS k FROM range({row_count}) t(i))");
        format!("EXPLAIN (ANALYZE, VERBOSE) FROM {table} a JOIN {table} b USING (k)")
    };
    for (algorithm, row_count, has_steps) in
        [("sort_merge", 100, true), ("sort_merge", 101, false), ("nested_loop", 4, false)]
    {
        let plan_text = query_csv(session, &format!("SET join_algorithm = '{algorithm}'; {}", explain(row_count)));
        assert_eq!(plan_text.matches("1000099").count(), if has_steps { 3 } else { 0 }, "{plan_text}");
        assert_eq!(common::take_notice_texts(session).concat().contains("VERBOSE shows steps"), !has_steps);
    }
}
