//! The choice of join algorithm and distribution, and the loads that `EXPLAIN ANALYZE` reports for MpcJoin.

mod common;

use common::{create_example_session, query_csv};
use serde_json::Value;

// The planner cannot sample a filter on a window function. The first passes 5 rows, and the second passes all.
const OVERESTIMATED_ROWS: &str = "(FROM range(30000) t(k) QUALIFY k + 29995 < count(*) OVER ())";
const UNDERESTIMATED_ROWS: &str = "(FROM range(1200000) t(k) QUALIFY sign(count(*) OVER ()) = 1)";

/// Returns a subquery of `row_count` rows, whose `k` is a permutation of `0..row_count` that is not sorted.
fn generate_shuffled_keys(row_count: u64) -> String {
    format!("(SELECT i * 7919 % {row_count} AS k FROM range({row_count}) t(i))")
}

/// Runs `settings`, and returns the topmost join of `EXPLAIN (options) query` as JSON.
fn explain_join(settings: &str, options: &str, query: &str) -> Value {
    let sql = format!("{settings}; EXPLAIN ({options}) {query}");
    let mut node: Value = serde_json::from_str(&query_csv(&mut create_example_session(), &sql)).unwrap();
    while !node["operator"].as_str().unwrap().ends_with("Join") {
        node = node["children"][0].take();
    }
    node
}

fn analyze_join(settings: &str, from_clause: &str) -> Value {
    explain_join(settings, "ANALYZE, FORMAT JSON", &format!("SELECT * FROM {from_clause}"))
}

fn get_loads(join: &Value) -> Vec<u64> {
    join["mpc"]["loads"].as_array().unwrap().iter().map(|load| load.as_u64().unwrap()).collect()
}

fn assert_contains(text: &Value, expected: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(expected)), "{text} does not contain {expected:?}");
}

#[test]
fn auto_picks_by_each_threshold_and_names_its_values() {
    let cases = [
        ([100, 100], "NestedLoopJoin", "why", "(~100 rows and ~100 rows) are within the nested-loop limit of 100 rows"),
        ([100, 101], "SortMergeJoin", "why", "(~100 rows and ~101 rows) are within the sort-merge limit of 10,000"),
        ([10_000, 10_000], "SortMergeJoin", "why", "within the sort-merge limit of 10,000 rows"),
        ([10_000, 10_001], "MpcJoin", "why", "an input (~10,001 rows) exceeds the sort-merge limit of 10,000 rows"),
        ([200_000, 200_000], "MpcJoin", "distribution", "broadcast, because the build side (~200,000 rows) is within"),
        ([200_001, 200_001], "MpcJoin", "distribution", "partitioned, because the build side (~200,001 rows) exceeds"),
        ([200_001, 800_004], "MpcJoin", "distribution", "the probe side (~800,004 rows) is at most 4 times as large"),
        ([200_001, 800_005], "MpcJoin", "distribution", "broadcast, because the probe side (~800,005 rows) is over 4"),
    ];
    for (row_counts, operator, label, expected) in cases {
        let [left, right] = row_counts.map(generate_shuffled_keys);
        let join = explain_join("", "FORMAT JSON", &format!("SELECT count(*) FROM {left} a JOIN {right} b USING (k)"));
        assert_eq!(join["operator"], operator, "{row_counts:?}");
        assert_contains(&join[label], expected);
    }
}

#[test]
fn sorted_inputs_are_merged_unless_their_sizes_differ_widely() {
    for (right_row_count, operator) in [(16_000, "SortMergeJoin"), (16_001, "MpcJoin")] {
        let query = format!("SELECT count(*) FROM range(1000) a(k) JOIN range({right_row_count}) b(k) USING (k)");
        let join = explain_join("", "FORMAT JSON", &query);
        assert_eq!(join["operator"], operator);
        assert_contains(&join["why"], "over 16 times the other");
    }
}

#[test]
fn forced_mpc_join_broadcasts_only_within_the_load_bound() {
    for (build_row_count, expected) in [(100, "broadcast"), (101, "partitioned")] {
        let query = format!("SELECT count(*) FROM range({build_row_count}) a(k) JOIN range(40000) b(k) USING (k)");
        let join = explain_join("SET join_algorithm = 'mpc'; SET servers = 4", "FORMAT JSON", &query);
        assert_contains(&join["distribution"], &format!("{expected}, because"));
        assert_contains(&join["distribution"], "the broadcast limit of 100 rows");
    }
}

#[test]
fn large_inputs_are_partitioned_near_the_bound_for_any_spread_of_keys() {
    const ROW_COUNT: u64 = 210_000;
    let dense = generate_shuffled_keys(ROW_COUNT);
    let sparse = format!("(SELECT k * 1000003 AS k FROM {dense})");
    let clustered = format!("(SELECT CASE WHEN k = 0 THEN 9999999 ELSE k END AS k FROM {dense})");
    for (keys, has_key_ranges) in [(dense, true), (sparse, false), (clustered, false)] {
        let join = analyze_join("", &format!("{keys} a JOIN {keys} b USING (k)"));
        let (mpc, loads) = (&join["mpc"], get_loads(&join));
        assert_eq!((&join["rows"], &mpc["key_ranges"]), (&ROW_COUNT.into(), &has_key_ranges.into()), "{keys}");
        assert_eq!(loads.iter().sum::<u64>(), 2 * ROW_COUNT, "{mpc}");
        assert!(loads.iter().all(|&load| load <= 2 * 2 * ROW_COUNT / loads.len() as u64), "{mpc}");
        let filter_round = &mpc["rounds"][0];
        assert!(filter_round["max_load"] == 0 && filter_round["max_bytes"].as_u64() > Some(0), "{filter_round}");
    }
}

#[test]
fn broadcast_loads_are_counted_and_have_no_bound() {
    // The probe side is one morsel, so one server has all of it.
    for condition in ["a.k = b.k", "a.k = b.k OR a.k = -b.k"] {
        let from_clause = format!("range(5000) a(k) LEFT JOIN range(10) b(k) ON {condition}");
        let settings = "SET join_algorithm = 'mpc'; SET servers = 3";
        let join = analyze_join(settings, &from_clause);
        assert_eq!((get_loads(&join), &join["mpc"]["bound"]), (vec![5010, 10, 10], &Value::Null), "{condition}");
        let text = query_csv(&mut create_example_session(), &format!("{settings}; EXPLAIN ANALYZE FROM {from_clause}"));
        assert!(text.contains('█') && !text.contains('┊'), "{text}");
    }
}

#[test]
fn run_overrides_the_planned_distribution_and_says_why() {
    let forced = "SET join_algorithm = 'mpc'; SET servers = 1";
    let limited = format!("{forced}; SET memory_limit = '1MB'");
    let cases = [
        (
            forced,
            format!("range(90000) a(k) LEFT JOIN {OVERESTIMATED_ROWS} b"),
            90_000,
            "the build side (5 rows) is within",
        ),
        (
            forced,
            format!("{UNDERESTIMATED_ROWS} a LEFT JOIN range(1000) b(k)"),
            1_200_000,
            "probe side of at least 1,0",
        ),
        (&limited, "range(90000) a(k) LEFT JOIN range(1000) b(k)".into(), 90_000, "the join's memory budget"),
    ];
    for (settings, inputs, row_count, expected) in cases {
        let join = analyze_join(settings, &format!("{inputs} USING (k)"));
        assert_contains(&join["distribution"], "partitioned, because");
        assert_eq!((&join["mpc"]["distribution"], &join["rows"]), (&"broadcast".into(), &row_count.into()), "{join}");
        assert_contains(&join["mpc"]["overrides"][0], expected);
    }
}

#[test]
fn probe_rows_keep_their_order_when_buffering_stops_midway() {
    let sql = format!(
        "SET join_algorithm = 'mpc'; SET servers = 1;
         SELECT k FROM {UNDERESTIMATED_ROWS} a LEFT JOIN range(1000) b(k) USING (k)"
    );
    let actual = query_csv(&mut create_example_session(), &sql);
    assert!(actual.lines().skip(1).map(|line| line.parse::<u64>().unwrap()).eq(0..1_200_000));
}
