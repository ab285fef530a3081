//! Runs the randomized join and query suites on a cluster, with their tables stored in files.

use joinsh::Session;

use crate::common::{query_csv, query_sorted_rows};
use crate::generate::{QueryGenerator, TABLES};
use crate::harness::TestCluster;
use crate::test_case::{EQUI_CONDITIONS, JoinTestCase, NON_EQUI_CONDITIONS};

fn generate_seeds(count: u8) -> impl Iterator<Item = u8> {
    let round: u8 = std::env::var("JOINSH_ROUND").map_or(0, |round| round.parse().unwrap());
    (0..count).map(move |seed| round.wrapping_mul(count).wrapping_add(seed))
}

fn create_test_case(cluster: &TestCluster, seed: u8, row_counts: [usize; 2], key_count: i64) -> JoinTestCase {
    let mut session = cluster.configure_client(Session::new().unwrap());
    session.set("expect_joins", "many_to_many").unwrap();
    JoinTestCase::from_files(session, "VIEW", cluster.data_directory.root(), seed, row_counts, key_count)
}

#[test]
fn small_joins_match_sqlite() {
    let cluster = TestCluster::start(2);
    for seed in generate_seeds(7) {
        let row_counts = [[0, 9], [9, 0], [1, 30], [60, 25], [25, 60], [90, 90], [150, 10]][usize::from(seed) % 7];
        let settings = [["", "SET join_algorithm = 'sort_merge'", "SET memory_limit = '@'"][usize::from(seed) % 3]];
        let mut test_case = create_test_case(&cluster, seed, row_counts, 20);
        test_case.check_conditions(&settings, &EQUI_CONDITIONS);
        test_case.check_conditions(&settings, &NON_EQUI_CONDITIONS);
        test_case.check_asof(&settings, seed.into());
    }
}

#[test]
fn large_joins_on_spilling_workers_match_sqlite() {
    let mut cluster = TestCluster::start(1);
    (0..2).for_each(|_| _ = cluster.add_worker(&["--memory-limit", "200KB"]));
    for (seed, (row_counts, key_count)) in generate_seeds(2).zip([([20_000, 9_000], 20_000), ([9_000, 20_000], 90_000)])
    {
        create_test_case(&cluster, seed, row_counts, key_count)
            .check_conditions(&[""], &[EQUI_CONDITIONS[0], EQUI_CONDITIONS[1], EQUI_CONDITIONS[4], EQUI_CONDITIONS[6]]);
    }
}

#[test]
fn subqueries_and_aggregates_match_local_execution() {
    let cluster = TestCluster::start(3);
    for seed in generate_seeds(5) {
        let mut generator = QueryGenerator::new(seed.into());
        let [mut local, remote] = [(); 2].map(|()| Session::new().unwrap());
        let mut remote = cluster.configure_client(remote);
        let row_count = if seed % 5 == 0 { 60 } else { 7 };
        for name in TABLES {
            let create_table_sql = generator.generate_table(name, row_count, 4);
            query_csv(&mut local, &create_table_sql);
            // The last table is in the client's memory, so it must be scattered.
            if name == "d" {
                query_csv(&mut remote, &create_table_sql);
                continue;
            }
            let path = cluster.data_directory.join(&format!("{name}{seed}")).display().to_string();
            for file_index in 0..3 {
                query_csv(
                    &mut local,
                    &format!("COPY (FROM {name} WHERE id % 3 = {file_index}) TO '{path}-{file_index}.csv'"),
                );
            }
            let columns = ["id", "k", "j", "v"].map(|column| format!("CAST(t.{column} AS BIGINT) AS {column}"));
            query_csv(
                &mut remote,
                &format!("CREATE VIEW {name} AS SELECT {} FROM '{path}-*.csv' t", columns.join(", ")),
            );
        }
        for _ in 0..8 {
            let sql = if row_count > 7 { generator.generate_many_to_many_query(3) } else { generator.generate_query() };
            assert_eq!(query_sorted_rows(&mut remote, &sql), query_sorted_rows(&mut local, &sql), "seed {seed}: {sql}");
        }
    }
}
