//! Joins random tables with every algorithm, and compares the results with SQLite.

mod test_case;

use test_case::{EQUI_CONDITIONS, JoinTestCase, NON_EQUI_CONDITIONS};

/// The configurations under test. `@` is replaced by a memory limit that forces spilling.
const SETTINGS: [&str; 7] = [
    "",
    "SET join_algorithm = 'sort_merge'",
    "SET join_algorithm = 'mpc'",
    "SET join_algorithm = 'mpc'; SET servers = 1",
    "SET join_algorithm = 'mpc'; SET servers = 64; SET threads = 3",
    "SET join_algorithm = 'mpc'; SET servers = 3; SET memory_limit = '@'",
    "SET join_algorithm = 'sort_merge'; SET memory_limit = '@'",
];

#[test]
fn small_joins_match_sqlite_for_every_condition() {
    let settings = [
        &SETTINGS[..],
        &["SET join_algorithm = 'nested_loop'", "SET join_algorithm = 'nested_loop'; SET memory_limit = '@'"],
    ]
    .concat();
    for seed in 0..27 {
        let row_counts = [[0, 9], [9, 0], [1, 30], [60, 25], [25, 60], [90, 90], [150, 40]][usize::from(seed) % 7];
        let mut test_case = JoinTestCase::new(seed, row_counts, 20);
        test_case.check_conditions(&settings, &EQUI_CONDITIONS);
        test_case.check_conditions(&settings, &NON_EQUI_CONDITIONS);
    }
}

#[test]
fn multi_batch_inputs_match_sqlite() {
    for (seed, row_counts, key_count) in
        [(30, [20_000, 9_000], 20_000), (31, [9_000, 20_000], 90_000), (32, [18_000, 18_000], 9_000)]
    {
        JoinTestCase::new(seed, row_counts, key_count).check_conditions(
            &SETTINGS[..6],
            &EQUI_CONDITIONS[..2].iter().chain(&EQUI_CONDITIONS[4..]).copied().collect::<Vec<_>>()[..4],
        );
    }
}

#[test]
fn multi_batch_results_match_sqlite() {
    for seed in 40..42 {
        let mut test_case = JoinTestCase::new(seed, [300, 400], 2);
        test_case.check_conditions(
            &SETTINGS[1..6],
            &[EQUI_CONDITIONS[0], EQUI_CONDITIONS[5], NON_EQUI_CONDITIONS[0], NON_EQUI_CONDITIONS[5]],
        );
    }
}

#[test]
fn asof_join_finds_nearest_match() {
    for seed in 50..66 {
        JoinTestCase::new(seed, [70, 90], 4).check_asof(&[SETTINGS[0], SETTINGS[2], SETTINGS[6]], seed.into());
    }
}
