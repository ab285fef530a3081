//! Checks each MPC primitive against a sequential reference implementation, and asserts its round and load bounds.

use std::collections::{BTreeMap, BTreeSet};

use joinsh::mpc::{self, Cluster, Packing, Search, Shares};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A key and the row's index in the input.
type Row = (u16, usize);

#[derive(Debug, Clone)]
struct TestCase {
    cluster: Cluster,
    rows: Shares<Row>,
    /// A second relation.
    keys: Shares<u16>,
}

/// Generates inputs with even or skewed shares, and with keys that are all equal, low-cardinality or mostly distinct.
fn generate_test_cases() -> impl Strategy<Value = TestCase> {
    let generate_keys =
        |distinct_count: u16| prop_oneof![0..8_usize, 0..900_usize].prop_flat_map(move |n| vec![0..distinct_count; n]);
    let relations =
        prop_oneof![Just(1), 2..20_u16, Just(1000)].prop_flat_map(move |d| (generate_keys(d), generate_keys(d)));
    let merged_servers = prop::collection::vec(0..1000_usize, 0..20);
    (1..40_usize, 2..10_usize, relations, merged_servers, any::<bool>()).prop_map(
        |(p, d, (mut rows, keys), merged_servers, is_sorted)| {
            let cluster = Cluster::with_fan_out(p, d);
            if is_sorted {
                rows.sort_unstable();
            }
            let mut rows = cluster.share(rows.into_iter().zip(0..));
            for server in merged_servers.into_iter().map(|server| server % p).filter(|&server| server > 0) {
                let moved = std::mem::take(&mut rows[server]);
                rows[server - 1].extend(moved);
            }
            TestCase { keys: cluster.share(keys), cluster, rows }
        },
    )
}

/// Asserts that `cluster` ran `rounds_per_level · h + extra_rounds` rounds, none with a load above `max_load`.
fn assert_cost(cluster: &Cluster, (rounds_per_level, extra_rounds): (usize, usize), max_load: usize) {
    assert_eq!(cluster.ledger().len(), rounds_per_level * cluster.height() + extra_rounds);
    assert!(cluster.max_load() <= max_load as u64, "load {} exceeds the bound {max_load}", cluster.max_load());
}

fn compute_sort_load_bound(cluster: &Cluster, item_count: usize) -> usize {
    let (p, share) = (cluster.server_count(), item_count.div_ceil(cluster.server_count()));
    (2 * share + 2 * p).max(cluster.fan_out() * cluster.height().max(1) * p.min(share.max(1)))
}

fn collect_sorted(rows: &Shares<Row>) -> Vec<Row> {
    let mut rows = rows.concat();
    rows.sort_unstable();
    rows
}

fn count_frequencies(rows: &[Row]) -> BTreeMap<u16, u64> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|&(key, _)| *counts.entry(key).or_default() += 1);
    counts
}

fn assert_packed<T>(packing: &Packing<T>, size: impl Fn(&T) -> u64, capacity: u64) {
    let mut bins = vec![0; packing.bins];
    packing.items.iter().flatten().for_each(|(item, bin)| bins[*bin] += size(item));
    assert!(bins.iter().all(|filled| (1..=capacity).contains(filled)), "{bins:?}");
    assert!(bins.iter().filter(|&filled| 2 * filled < capacity).count() <= 1, "{bins:?}");
}

/// Composes two functions `x ↦ a·x + b`: associative, but not commutative.
fn compose(f: &(u64, u64), g: &(u64, u64)) -> (u64, u64) {
    (g.0.wrapping_mul(f.0), g.0.wrapping_mul(f.1).wrapping_add(g.1))
}

fn to_affine_function((key, row_index): Row) -> (u64, u64) {
    (2 * row_index as u64 + 3, key.into())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn prefix_sum_and_total_match_sequential_scan(TestCase { mut cluster, rows, .. } in generate_test_cases()) {
        let terms = cluster.map(rows, to_affine_function);
        let running = terms.iter().flatten().scan((1, 0), |sum, term| {
            *sum = compose(sum, term);
            Some(*sum)
        });
        let expected: Vec<_> = running.collect();
        assert_eq!(mpc::prefix_sum(&mut cluster, terms.clone(), compose).concat(), expected);
        assert_eq!(mpc::total(&mut cluster, terms, compose), expected.last().copied());
        assert_cost(&cluster, (4, 0), cluster.fan_out());
    }

    #[test]
    fn sort_is_stable_and_balanced(TestCase { mut cluster, rows, .. } in generate_test_cases()) {
        let expected = collect_sorted(&rows);
        let shares = mpc::sort(&mut cluster, rows);
        assert_eq!(shares.concat(), expected);
        let max_share_len = 2 * expected.len().div_ceil(shares.len()) + 2 * shares.len();
        assert!(shares.iter().all(|share| share.len() <= max_share_len));
        assert_cost(&cluster, (2, 1), compute_sort_load_bound(&cluster, expected.len()));
    }

    #[test]
    fn multi_numbering_matches_sequential_numbering(TestCase { mut cluster, rows, .. } in generate_test_cases()) {
        let sorted_rows = collect_sorted(&rows);
        let expected: Vec<_> = sorted_rows.chunk_by(|a, b| a.0 == b.0).flat_map(|run| run.iter().copied().zip(1..)).collect();
        assert_eq!(mpc::multi_numbering(&mut cluster, rows).concat(), expected);
        assert_cost(&cluster, (4, 1), compute_sort_load_bound(&cluster, expected.len()));
    }

    #[test]
    fn sum_by_key_matches_sequential_fold(TestCase { mut cluster, rows, .. } in generate_test_cases()) {
        let sorted_rows = collect_sorted(&rows);
        let sum_run = |run: &[Row]| (run[0].0, run.iter().fold((1, 0), |sum, &row| compose(&sum, &to_affine_function(row))));
        let expected: Vec<_> = sorted_rows.chunk_by(|a, b| a.0 == b.0).map(sum_run).collect();
        let weighted = cluster.map(rows, |row| (row.0, to_affine_function(row)));
        assert_eq!(mpc::sum_by_key(&mut cluster, weighted, compose).concat(), expected);
        assert_cost(&cluster, (4, 1), compute_sort_load_bound(&cluster, sorted_rows.len()));
    }

    #[test]
    fn multi_search_finds_predecessors(TestCase { mut cluster, rows, keys } in generate_test_cases(), is_strict: bool) {
        let all_keys = BTreeSet::from_iter(keys.concat());
        let search = |query: Row| (query, all_keys.range(..query.0 + u16::from(!is_strict)).next_back().map(|&key| (key, !key)));
        let expected: Vec<_> = collect_sorted(&rows).into_iter().map(search).collect();
        let item_count = expected.len() + keys.concat().len();
        let keys = cluster.map(keys, |key| (key, !key));
        let answers = mpc::multi_search(&mut cluster, keys, rows, if is_strict { Search::Below } else { Search::AtMost });
        assert_eq!(cluster.map(answers, |answer| (answer.query, answer.found)).concat(), expected);
        assert_cost(&cluster, (4, 1), compute_sort_load_bound(&cluster, item_count));
    }

    #[test]
    fn semi_join_keeps_matching_rows(TestCase { mut cluster, rows, keys } in generate_test_cases()) {
        let (mut expected, all_keys) = (collect_sorted(&rows), keys.concat());
        let item_count = expected.len() + all_keys.len();
        expected.retain(|(key, _)| all_keys.contains(key));
        assert_eq!(mpc::semi_join(&mut cluster, rows, keys).concat(), expected);
        assert_cost(&cluster, (4, 1), compute_sort_load_bound(&cluster, item_count));
    }

    #[test]
    fn pack_fills_bins_at_least_half(TestCase { mut cluster, rows, .. } in generate_test_cases(), capacity in 1..2500_u64) {
        let size = |&(key, _): &Row| u64::from(key) % capacity + 1;
        let packing = mpc::pack(&mut cluster, rows.clone(), size, capacity);
        assert_packed(&packing, size, capacity);
        assert_eq!(cluster.map(packing.items, |(row, _)| row), rows);
        assert_cost(&cluster, (2, 0), cluster.fan_out());
    }

    #[test]
    fn partition_groups_light_keys_and_separates_heavy_keys(TestCase { mut cluster, rows, .. } in generate_test_cases(), limit in 1..60_u64) {
        let sorted_rows = collect_sorted(&rows);
        let counts = count_frequencies(&sorted_rows);
        let (heavy, light): (Vec<_>, Vec<_>) = sorted_rows.iter().partition(|(key, _)| counts[key] >= limit);
        let partitions = mpc::partition(&mut cluster, rows, limit);
        assert_packed(&partitions.light, |_| 1, limit);
        let assigned_rows = partitions.light.items.concat();
        assert!(assigned_rows.windows(2).all(|pair| pair[0].0.0 != pair[1].0.0 || pair[0].1 == pair[1].1));
        assert_eq!(assigned_rows.into_iter().map(|(row, _)| row).collect::<Vec<Row>>(), light);
        assert_eq!(partitions.heavy.concat(), heavy);
        assert_cost(&cluster, (10, 2), compute_sort_load_bound(&cluster, sorted_rows.len() + counts.len()));
    }
}

#[test]
fn large_sort_load_is_at_most_twice_the_average() {
    const ITEM_COUNT: u64 = 100_000;
    let key_generators: [fn(u64) -> u64; 4] =
        [|i| i, |i| ITEM_COUNT - i, |_| 7, |i| i.wrapping_mul(0x9E37_79B9_7F4A_7C15)];
    for key in key_generators {
        let mut cluster = Cluster::new(25);
        let items = cluster.share((0..ITEM_COUNT).map(|i| (key(i), i)));
        assert!(mpc::sort(&mut cluster, items).concat().is_sorted());
        assert!(cluster.max_load() <= 2 * ITEM_COUNT / 25);
        assert_eq!(cluster.ledger().last().unwrap().traffic, ITEM_COUNT);
    }
}

#[test]
fn ledger_records_delivered_item_counts() {
    let mut cluster = Cluster::new(3);
    let inboxes = cluster.run_step("shuffle", |cluster| cluster.exchange("rows", [(2, 0..2), (0, 2..3), (2, 3..5)]));
    assert_eq!(inboxes, [vec![2], vec![], vec![0, 1, 3, 4]]);
    cluster.record("in bulk", [7, 9, 1]);
    let rounds: Vec<_> = cluster.ledger().iter().map(|round| (&*round.name, round.max_load, round.traffic)).collect();
    assert_eq!(rounds, [("shuffle: rows", 4, 5), ("in bulk", 9, 17)]);
}
