//! The distribution of join rows among workers, and how EXPLAIN reports it.

use joinsh::Session;
use serde_json::Value;

use crate::common::query_csv;
use crate::harness::{TestCluster, generate_csv};

const JOIN_KINDS: [&str; 6] = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"];

/// Returns the EXPLAIN ANALYZE JSON node of the topmost `MpcJoin` in `sql`.
fn profile_top_join(session: &mut Session, sql: &str) -> Value {
    let mut node: Value =
        serde_json::from_str(&query_csv(session, &format!("EXPLAIN (ANALYZE, FORMAT JSON) {sql}"))).unwrap();
    while node["operator"] != "MpcJoin" {
        node = node["children"][0].take();
        assert!(node.is_object(), "there is no MpcJoin in {sql}");
    }
    node
}

fn parse_u64_array(list: &Value) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|number| number.as_u64().unwrap()).collect()
}

fn build_query_per_join_kind(condition: &str) -> [String; 6] {
    JOIN_KINDS.map(|kind| format!("SELECT * FROM a {kind} JOIN b ON {condition}"))
}

#[test]
fn heavy_key_is_split_within_the_load_bound() {
    let cluster = TestCluster::start(6);
    for (heavy_percentages, expected_split_sides) in
        [([95, 0], [true, false]), ([0, 95], [false, true]), ([95, 95], [true, true])]
    {
        for (name, heavy_percentage) in ["a.csv", "b.csv"].into_iter().zip(heavy_percentages) {
            let key = |row| if row % 100 < heavy_percentage { 7 } else { row % 450 };
            cluster.data_directory.write(
                name,
                generate_csv("id,k", 400 + 30 * name.starts_with('b') as usize, |row| format!("{row},{}", key(row))),
            );
        }
        // Rows of the heavy key variously match in no tile, in one tile and in several tiles.
        let condition = "a.k = b.k AND (a.id * b.id + a.id + b.id) % 389 < 2";
        let join = profile_top_join(&mut cluster.create_session(), &format!("FROM a FULL JOIN b ON {condition}"));
        let (mpc, heavy) = (&join["mpc"], &join["mpc"]["heavy_keys"][0]);
        assert_eq!(heavy["key"], "7", "{mpc}");
        assert!(
            parse_u64_array(&heavy["grid"]).iter().map(|&group_count| group_count > 1).eq(expected_split_sides),
            "{mpc}"
        );
        let (loads, bound) = (parse_u64_array(&mpc["loads"]), mpc["bound"].as_u64().unwrap());
        assert!(loads.len() == 6 && loads.iter().all(|load| 2 * load <= 5 * bound), "{mpc}");

        let other_queries = [
            format!("SELECT id, EXISTS (FROM b WHERE {condition}) FROM a"),
            "SELECT id, (SELECT b.id FROM b WHERE a.k = b.k AND b.id - a.id * b.k = 7) FROM a".into(),
            "SELECT a.id, b.id FROM a ASOF LEFT JOIN b ON a.k = b.k AND a.id > b.id".into(),
        ];
        cluster.assert_matches_local(
            &[&["SET expect_joins = 'many_to_many'".into()][..], &build_query_per_join_kind(condition), &other_queries]
                .concat(),
        );
    }
}

#[test]
fn bloom_filters_avoid_sending_unmatched_rows() {
    let cluster = TestCluster::start(3);
    for (name, step) in [("a", 7), ("b", 11)] {
        let row = |row| format!("{},a text of {row} that is long", row * step);
        cluster.data_directory.write(&format!("{name}.csv"), generate_csv("k,v", 40_000, row));
    }
    // Each side is filtered by the union of all workers' Bloom filters of the other side.
    cluster.assert_matches_local(&build_query_per_join_kind("a.k = b.k"));
    let mut session = cluster.create_session();
    let filtered = profile_top_join(&mut session, "FROM a JOIN b USING (k)");
    session.set("disabled_rewrites", "reduce").unwrap();
    let unfiltered = profile_top_join(&mut session, "FROM a JOIN b USING (k)");
    assert_eq!(parse_u64_array(&unfiltered["mpc"]["loads"]).iter().sum::<u64>(), 80_000);
    let removed_row_count: u64 = parse_u64_array(&filtered["mpc"]["removed_rows"]).iter().sum();
    assert_eq!(parse_u64_array(&filtered["mpc"]["loads"]).iter().sum::<u64>() + removed_row_count, 80_000);
    let count_sent_bytes =
        |join: &Value| join["cluster"]["sent_bytes"].as_u64().unwrap() + join["mpc"]["filter_bytes"].as_u64().unwrap();
    // Only one row in nine is sent, but each of the six filters takes 2 bytes per key and goes to two workers.
    assert!(2 * count_sent_bytes(&filtered) < count_sent_bytes(&unfiltered), "{filtered} against {unfiltered}");
}

#[test]
fn explain_shows_operator_placement() {
    let cluster = TestCluster::start(2);
    cluster.data_directory.write("a.csv", generate_csv("k,v", 5000, |row| format!("{},{row}", row % 50)));
    cluster.data_directory.write("b.csv", generate_csv("k,w", 50, |row| format!("{row},{}", row % 4)));
    let mut session = cluster.create_session();
    let sql = "SELECT w, sum(v), rank() OVER (ORDER BY w) FROM a JOIN b USING (k) JOIN (VALUES (1), (2)) c(w) USING (w) GROUP BY w";
    cluster.assert_matches_local(&[sql]);
    let plan = query_csv(&mut session, &format!("EXPLAIN {sql}"));
    let offsets = ["Window", "Gather", "Shuffle", "MpcJoin", "Scatter"].map(|operator| plan.find(operator));
    assert!(offsets[0].is_some() && offsets.is_sorted(), "{plan}");
    assert!(query_csv(&mut session, &format!("EXPLAIN ANALYZE {sql}")).contains("cluster: 2 workers"));

    // The file has one block, so one worker reads all of it.
    let mpc = &profile_top_join(&mut session, "FROM a JOIN b USING (k)")["mpc"];
    assert_eq!((mpc["distribution"].as_str(), parse_u64_array(&mpc["loads"])), (Some("broadcast"), vec![5050, 50]));
}

#[test]
fn worker_spills_beyond_its_memory_limit() {
    let mut cluster = TestCluster::start(0);
    (0..2).for_each(|_| _ = cluster.add_worker(&["--memory-limit", "300KB"]));
    cluster.data_directory.write("a.csv", generate_csv("k,v", 30_000, |row| format!("{row},text {row}")));
    let sql = "FROM a x JOIN a y USING (k)";
    cluster.assert_matches_local(&[sql]);
    assert!(profile_top_join(&mut cluster.create_session(), sql)["spilled_bytes"].as_u64() > Some(0));
}
