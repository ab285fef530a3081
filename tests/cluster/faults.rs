//! Fault tolerance: processes that are killed, suspended or terminated during a query.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use crate::common::mix_bits;
use joinsh::ErrorKind;

use crate::common::{query_csv, query_error, query_sorted_rows, take_notice_texts};
use crate::harness::{ServerProcess, TestCluster, generate_csv, wait_until};

/// Takes hours on `a.csv`.
const LONG_RUNNING_QUERY: &str = "SELECT count(*) FROM a x, a y, a z WHERE (x.v + y.v) * z.v % 7 = 1";

fn start_cluster_with_table(worker_count: usize) -> TestCluster {
    let cluster = TestCluster::start(worker_count);
    let row = |row| format!("{},{row},{:60}", if row % 2 == 0 { 7 } else { row * 3 }, "padding");
    cluster.data_directory.write("a.csv", generate_csv("k,v,padding", 20_000, row));
    cluster
}

/// Runs [`LONG_RUNNING_QUERY`], calls `inject_fault` once the workers have started, and returns the query's error.
fn run_with_fault(cluster: &TestCluster, inject_fault: impl FnOnce(joinsh::runtime::Cancel)) -> joinsh::Error {
    let mut session = cluster.create_session();
    let cancel = session.canceller();
    scope(|scope| {
        let query_thread = scope.spawn(move || query_error(&mut session, LONG_RUNNING_QUERY));
        wait_for_running_query(cluster);
        inject_fault(cancel);
        query_thread.join().unwrap()
    })
}

/// Waits for the first shuffle file, then sleeps so that the query reaches its longest round. Tests must pass in any
/// round.
fn wait_for_running_query(cluster: &TestCluster) {
    wait_until(|| cluster.has_shuffle_files());
    sleep(Duration::from_secs(2));
}

#[test]
fn query_result_is_correct_after_random_worker_kills() {
    let mut cluster = start_cluster_with_table(2);
    let sql = "SELECT x.v % 100, count(*), sum(y.v), count(z.v) FROM a x FULL JOIN a y ON x.k = y.v \
               LEFT JOIN a z ON y.v = z.v + 1 GROUP BY 1";
    let expected = query_sorted_rows(&mut cluster.data_directory.create_session(), sql);
    let start = Instant::now();
    assert_eq!(query_sorted_rows(&mut cluster.create_session(), sql), expected);
    let (mut baseline_duration, mut restart_count) = (start.elapsed(), 0);
    for seed in 1.. {
        cluster.add_worker(&[]);
        let (mut session, killed_worker) =
            (cluster.create_session(), cluster.workers.swap_remove(mix_bits(seed) as usize % 3));
        let (start, kill_delay) = (Instant::now(), baseline_duration.mul_f64((mix_bits(seed) >> 54) as f64 / 1024.0));
        scope(|scope| {
            scope.spawn(move || {
                sleep(kill_delay);
                drop(killed_worker);
            });
            assert_eq!(query_sorted_rows(&mut session, sql), expected, "after a kill at {kill_delay:?}");
            baseline_duration = baseline_duration.min(start.elapsed());
        });
        // Count only the kills that caused a restart.
        restart_count +=
            usize::from(take_notice_texts(&mut session).iter().any(|notice| notice.ends_with("starting again")));
        if restart_count == 20 {
            break;
        }
        assert!(seed < 500, "500 kills caused fewer than 20 restarts");
    }
    // A starting worker removes the shuffle directories of killed workers.
    cluster.add_worker(&[]);
    wait_until(|| !cluster.has_shuffle_files() && cluster.list_shuffle_directories().len() == 3);
}

#[test]
fn workers_stop_when_the_client_cancels_or_dies() {
    let cluster = start_cluster_with_table(2);
    // A lease keeps its shuffle files until its task stops, so their removal shows that the task stopped.
    assert_eq!(run_with_fault(&cluster, |cancel| cancel.cancel()).kind(), ErrorKind::Cancelled);
    wait_until(|| !cluster.has_shuffle_files());
    let client = ServerProcess::start(cluster.build_command(&[
        "--cluster",
        &cluster.address,
        "a.csv",
        "-c",
        LONG_RUNNING_QUERY,
    ]));
    wait_for_running_query(&cluster);
    // Not SIGINT: a process started as a background job inherits that signal as ignored.
    client.send_signal("TERM");
    wait_until(|| !cluster.has_shuffle_files());
    assert_eq!(query_csv(&mut cluster.create_session(), "SELECT max(v) AS v FROM a"), "v\n19999\n");
}

#[test]
fn suspended_scheduler_fails_query_and_workers_reregister() {
    let mut cluster = start_cluster_with_table(1);
    let error = run_with_fault(&cluster, |_| cluster.scheduler.send_signal("STOP"));
    assert!(error.kind() == ErrorKind::Cluster && error.message().contains("cannot reach the scheduler"), "{error}");
    cluster.workers[0].wait_for_log("trying again");
    cluster.scheduler.send_signal("CONT");
    cluster.workers[0].wait_for_log("joined");
    assert_eq!(query_csv(&mut cluster.create_session(), "SELECT max(v) AS v FROM a"), "v\n19999\n");
}

#[test]
fn suspended_worker_is_excluded() {
    let cluster = start_cluster_with_table(2);
    cluster.workers[0].send_signal("STOP");
    assert_eq!(
        query_csv(&mut cluster.create_session(), "SELECT count(*) AS n FROM a x JOIN a y USING (v)"),
        "n\n20000\n"
    );
}

#[test]
fn query_fails_without_scheduler_or_workers() {
    let cluster = start_cluster_with_table(1);
    let error = run_with_fault(&cluster, |_| cluster.workers[0].send_signal("KILL"));
    assert!(error.message().ends_with("has no workers"), "{error}");

    let cluster = start_cluster_with_table(1);
    let error = run_with_fault(&cluster, |_| cluster.scheduler.send_signal("KILL"));
    assert!(error.message().starts_with("cannot reach the scheduler"), "{error}");
    wait_until(|| !cluster.has_shuffle_files());
    // A query that reads no file does not contact the cluster.
    assert_eq!(query_csv(&mut cluster.create_session(), "SELECT 1 AS n"), "n\n1\n");
}

#[test]
fn worker_removes_shuffle_directory_on_sigterm() {
    let mut cluster = start_cluster_with_table(1);
    run_with_fault(&cluster, |_| cluster.workers[0].send_signal("TERM"));
    assert!(cluster.workers.remove(0).wait_for_success());
    assert_eq!(cluster.list_shuffle_directories().len(), 0);
}
