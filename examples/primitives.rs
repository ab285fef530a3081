//! Prints a worked example of each MPC primitive, with its measured rounds and loads.
//!
//! Run it with `cargo run --example primitives`.

use std::fmt::Debug;

use joinsh::mpc::{self, Cluster, Search};

const KEYS: [u32; 10] = [2, 5, 1, 3, 4, 2, 4, 1, 5, 4];

fn print_example<T: Debug>(title: &str, mut cluster: Cluster, run: impl FnOnce(&mut Cluster) -> T) {
    let result = run(&mut cluster);
    println!("{title}\n  {result:?}");
    println!("  {} rounds on {} servers", cluster.ledger().len(), cluster.server_count());
    for round in cluster.ledger() {
        println!("    {:<18} load {}", round.name, round.max_load);
    }
    println!();
}

fn main() {
    let keys = KEYS.map(|key| (key, ()));

    print_example("Prefix sum of 1 to 8, on a binary tree", Cluster::with_fan_out(8, 2), |cluster| {
        mpc::prefix_sum(cluster, cluster.share(1..=8), |a, b| a + b).concat()
    });
    print_example(&format!("Sort {KEYS:?}: each server's share"), Cluster::new(2), |cluster| {
        let sorted = mpc::sort(cluster, cluster.share(keys));
        cluster.map(sorted, |(key, ())| key)
    });
    print_example("Multi-numbering of those keys: (key, number)", Cluster::new(3), |cluster| {
        let numbered = mpc::multi_numbering(cluster, cluster.share(keys));
        cluster.map(numbered, |((key, ()), number)| (key, number)).concat()
    });
    print_example("Sum-by-key of those keys at weight 1: (key, total)", Cluster::new(3), |cluster| {
        mpc::sum_by_key(cluster, cluster.share(KEYS.map(|key| (key, 1))), |a, b| a + b).concat()
    });
    for (search, relation) in [(Search::AtMost, "at most"), (Search::Below, "below")] {
        let title = format!("Multi-search among 10 and 20 for the greatest key {relation} 5, 10 and 25");
        print_example(&title, Cluster::new(2), |cluster| {
            let (keys, queries) = (cluster.share([(10, ()), (20, ())]), cluster.share([(5, ()), (10, ()), (25, ())]));
            let answers = mpc::multi_search(cluster, keys, queries, search);
            cluster.map(answers, |answer| answer.found.map(|(key, ())| key)).concat()
        });
    }
    print_example("Packing of 0.3, 0.9 and 0.3: (size, bin)", Cluster::new(3), |cluster| {
        mpc::pack(cluster, cluster.share([0.3, 0.9, 0.3]), |&size| size, 1.0).items.concat()
    });
    print_example("Semi-join R ⋉ S", Cluster::new(2), |cluster| {
        let r = cluster.share([(1, "a1"), (2, "a2"), (3, "a3"), (4, "a4")]);
        mpc::semi_join(cluster, r, cluster.share([1, 2, 2, 3])).concat()
    });
    print_example(
        &format!("Partition {KEYS:?} at 3 rows: (key, partition), then the heavy rows"),
        Cluster::new(2),
        |cluster| {
            let partitions = mpc::partition(cluster, cluster.share(keys), 3);
            let light = cluster.map(partitions.light.items, |((key, ()), partition_index)| (key, partition_index));
            (light.concat(), cluster.map(partitions.heavy, |(key, ())| key).concat())
        },
    );
}
