//! Assigns buckets to partitions, and partitions to servers, from the row count of each bucket.
//!
//! A partition is a unit of the join that one server computes alone: either a bin of whole light buckets, or one tile
//! of a heavy bucket's grid. The MPC primitives run on one record per bucket and side, so their cost and load are
//! independent of the row count. The finished plan is in shared memory, so reading it does not count as a round.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::mpc::{self, Cluster, Shares};

/// The destination of a bucket's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BucketAssignment {
    /// The rows are discarded, because one side of the bucket is empty.
    Dropped,
    /// All rows go to the partition with this index.
    Bin(u32),
    /// Each side is split by row number into `shape[side]` groups of nearly equal size. Left group `i` is joined with
    /// right group `j` in partition `first_partition + i * shape[1] + j`.
    Grid { first_partition: u32, shape: [u32; 2] },
}

/// A bucket index, with the bucket's left and right row counts.
pub type BucketSize = (u32, [u64; 2]);

#[derive(Debug, Clone)]
pub struct PartitionPlan {
    /// L = ⌈IN/p + √(OUT/p)⌉. A bin has at most L rows, and a tile has at most L rows per side.
    pub load_bound: u64,
    /// Indexed by bucket.
    pub assignments: Vec<BucketAssignment>,
    /// The buckets that are assigned a grid, in ascending order of index.
    pub heavy_buckets: Vec<BucketSize>,
    /// The left and right row counts of each partition. Bins precede tiles.
    pub partition_sizes: Vec<[u64; 2]>,
    pub server_of_partition: Vec<u32>,
    /// Indexed by side, and then by `slice_index * heavy_buckets.len() + heavy_index`.
    first_row_numbers: [Vec<u64>; 2],
}

impl PartitionPlan {
    /// Computes the plan. `counts[side][slice][bucket]` is the number of rows of that bucket in that input slice.
    pub fn compute(cluster: &mut Cluster, counts: [&[Vec<u32>]; 2]) -> Self {
        let bucket_count = counts.iter().flat_map(|slices| slices.first()).map(Vec::len).max().unwrap_or(0);
        let two_sided_buckets = count_two_sided_buckets(cluster, counts, bucket_count);
        let load_bound =
            cluster.run_step("compute the bound", |cluster| compute_load_bound(cluster, two_sided_buckets.clone()));
        let partitioning = cluster.run_step("pack light buckets", |cluster| {
            mpc::partition_keys(
                cluster,
                two_sided_buckets,
                |(_, [left_rows, right_rows])| left_rows + right_rows,
                load_bound,
            )
        });

        let mut plan = Self {
            load_bound,
            assignments: vec![BucketAssignment::Dropped; bucket_count],
            heavy_buckets: partitioning.heavy.concat(),
            partition_sizes: vec![[0; 2]; partitioning.light.bins],
            server_of_partition: Vec::new(),
            first_row_numbers: Default::default(),
        };
        for ((bucket_index, rows), bin) in partitioning.light.items.into_iter().flatten() {
            plan.assignments[bucket_index as usize] = BucketAssignment::Bin(bin as u32);
            plan.partition_sizes[bin] = add_counts(&plan.partition_sizes[bin], &rows);
        }
        if !plan.heavy_buckets.is_empty() {
            cluster.run_step("number tiles", |cluster| plan.add_grids(cluster, partitioning.heavy));
            cluster.run_step("number heavy rows", |cluster| plan.number_heavy_rows(cluster, counts));
        }
        plan.server_of_partition = assign_partitions(&plan.partition_sizes, cluster.server_count());
        plan
    }

    /// Returns the zero-based number, within the heavy bucket `bucket_index`, of the first row from `slice_index`.
    pub fn get_first_row_number(&self, side: usize, slice_index: usize, bucket_index: usize) -> u64 {
        let heavy_index =
            self.heavy_buckets.partition_point(|&(heavy_bucket_index, _)| (heavy_bucket_index as usize) < bucket_index);
        self.first_row_numbers[side][slice_index * self.heavy_buckets.len() + heavy_index]
    }

    fn add_grids(&mut self, cluster: &mut Cluster, heavy_buckets: Shares<BucketSize>) {
        let shape_of = |rows: [u64; 2]| rows.map(|rows| rows.div_ceil(self.load_bound) as u32);
        let tile_count_of = |&(_, rows): &BucketSize| shape_of(rows).iter().product::<u32>();
        let bin_count = self.partition_sizes.len() as u32;
        for (heavy_bucket, tile_prefix_sum) in
            mpc::prefix_sum_of(cluster, heavy_buckets, tile_count_of, |a, b| a + b).into_iter().flatten()
        {
            let (bucket_index, rows) = heavy_bucket;
            let shape = shape_of(rows);
            self.assignments[bucket_index as usize] = BucketAssignment::Grid {
                first_partition: bin_count + tile_prefix_sum - tile_count_of(&heavy_bucket),
                shape,
            };
            let group_size = |side: usize, group: u32| (rows[side] - u64::from(group)).div_ceil(shape[side].into());
            self.partition_sizes
                .extend((0..shape[0]).flat_map(|i| (0..shape[1]).map(move |j| [group_size(0, i), group_size(1, j)])));
        }
    }

    fn number_heavy_rows(&mut self, cluster: &mut Cluster, counts: [&[Vec<u32>]; 2]) {
        let mut records = Vec::new();
        for (side, slices) in counts.iter().enumerate() {
            self.first_row_numbers[side] = vec![0; slices.len() * self.heavy_buckets.len()];
            for (heavy_index, &(bucket_index, _)) in self.heavy_buckets.iter().enumerate() {
                let rows = slices.iter().map(|slice| slice[bucket_index as usize]).enumerate();
                records.extend(rows.filter(|&(_, rows)| rows > 0).map(|slice| ((side, heavy_index), slice)));
            }
        }
        let numbered = mpc::multi_numbering_weighted(cluster, cluster.share(records), |&(_, rows)| rows.into());
        for (((side, heavy_index), (slice_index, _)), first_row_number) in numbered.into_iter().flatten() {
            self.first_row_numbers[side][slice_index * self.heavy_buckets.len() + heavy_index] = first_row_number - 1;
        }
    }
}

/// Returns the sizes of the buckets that have rows on both sides, in ascending order of index.
fn count_two_sided_buckets(cluster: &mut Cluster, counts: [&[Vec<u32>]; 2], bucket_count: usize) -> Shares<BucketSize> {
    let mut loads = vec![0; cluster.server_count()];
    let [left, right] = counts.map(|slices| sum_slice_counts(cluster, slices, bucket_count, &mut loads));
    cluster.record("sum the slice counts", loads);

    let right_buckets = cluster.map(right.clone(), |(bucket_index, _)| bucket_index);
    let left = cluster.run_step("drop one-sided buckets", |cluster| mpc::semi_join(cluster, left, right_buckets));
    let left = cluster.map(left, |(bucket_index, rows)| (bucket_index, [rows, 0]));
    let right = cluster.map(right, |(bucket_index, rows)| (bucket_index, [0, rows]));
    let combined =
        cluster.run_step("count buckets", |cluster| mpc::sum_by_key(cluster, cluster.union(left, right), add_counts));
    cluster.filter_map(combined, |bucket @ (_, [left_rows, _])| (left_rows > 0).then_some(bucket))
}

/// Distributes one side's non-empty buckets over the servers, each of which sums its buckets' counts over `slices`.
/// Adds to `loads` the number of non-zero counts that each server receives.
fn sum_slice_counts(
    cluster: &Cluster,
    slices: &[Vec<u32>],
    bucket_count: usize,
    loads: &mut [u64],
) -> Shares<(u32, u64)> {
    let (mut rows, mut sender_counts) = (vec![0_u64; bucket_count], vec![0_u32; bucket_count]);
    for slice in slices {
        for ((rows, sender_counts), &count) in rows.iter_mut().zip(&mut sender_counts).zip(slice) {
            *rows += u64::from(count);
            *sender_counts += u32::from(count > 0);
        }
    }
    let shares = cluster.share((0..).zip(rows).filter(|&(_, rows)| rows > 0));
    for (load, share) in loads.iter_mut().zip(&shares) {
        *load += share.iter().map(|&(bucket_index, _)| u64::from(sender_counts[bucket_index as usize])).sum::<u64>();
    }
    shares
}

/// Computes ⌈IN/p + √(OUT/p)⌉, estimating OUT as if all rows of a bucket had the same key.
fn compute_load_bound(cluster: &mut Cluster, buckets: Shares<BucketSize>) -> u64 {
    let sizes = cluster
        .map(buckets, |(_, [left_rows, right_rows])| [left_rows + right_rows, left_rows.saturating_mul(right_rows)]);
    let [input, output] = mpc::total(cluster, sizes, add_counts).unwrap_or_default();
    let per_server = |rows: u64| rows as f64 / cluster.server_count() as f64;
    (per_server(input) + per_server(output).sqrt()).ceil() as u64
}

fn add_counts(a: &[u64; 2], b: &[u64; 2]) -> [u64; 2] {
    [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]
}

/// Returns the server of each partition. Partitions are assigned in descending order of size, each to the least loaded
/// server.
fn assign_partitions(partition_sizes: &[[u64; 2]], server_count: usize) -> Vec<u32> {
    let mut by_size: Vec<_> =
        partition_sizes.iter().map(|[left, right]| Reverse(left + right)).zip(0_usize..).collect();
    by_size.sort_unstable();
    let mut by_load: BinaryHeap<_> = (0..server_count as u32).map(|server| Reverse((0, server))).collect();
    let mut server_of_partition = vec![0; partition_sizes.len()];
    for (Reverse(rows), partition_index) in by_size {
        let Reverse((load, server)) = &mut *by_load.peek_mut().expect("a cluster has at least one server");
        *load += rows;
        server_of_partition[partition_index] = *server;
    }
    server_of_partition
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Generates a server count and each side's bucket counts, which are mostly zero or small and occasionally large.
    fn generate_cases() -> impl Strategy<Value = (usize, [Vec<Vec<u32>>; 2])> {
        let count = || prop_oneof![60 => Just(0), 60 => 0..20_u32, 1 => 0..20_000_u32];
        let side = move |bucket_count| prop::collection::vec(prop::collection::vec(count(), bucket_count), 0..4);
        (1..20_usize)
            .prop_flat_map(move |server_count| (Just(server_count), [side(16 * server_count), side(16 * server_count)]))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn plan_routes_each_row_pair_once_within_load_bound((server_count, counts) in generate_cases()) {
            let plan = PartitionPlan::compute(&mut Cluster::new(server_count), [&counts[0], &counts[1]]);
            let mut received = vec![[0; 2]; plan.partition_sizes.len()];
            for (bucket_index, &assignment) in plan.assignments.iter().enumerate() {
                let rows = counts.each_ref().map(|side| side.iter().map(|slice| u64::from(slice[bucket_index])).sum::<u64>());
                assert_eq!(assignment == BucketAssignment::Dropped, rows.contains(&0));
                if let BucketAssignment::Bin(partition_index) = assignment {
                    received[partition_index as usize] = add_counts(&received[partition_index as usize], &rows);
                }
                let BucketAssignment::Grid { first_partition, shape } = assignment else { continue };
                let groups = [0, 1].map(|side| {
                    let slices = counts[side].iter().map(|slice| slice[bucket_index] as usize).enumerate();
                    let numbers = slices.flat_map(|(slice_index, rows)| (plan.get_first_row_number(side, slice_index, bucket_index)..).take(rows));
                    assert!(numbers.clone().eq(0..rows[side]));
                    let mut groups = vec![0; shape[side] as usize];
                    numbers.for_each(|number| groups[number as usize % shape[side] as usize] += 1);
                    groups
                });
                let tiles = groups[0].iter().flat_map(|&left| groups[1].iter().map(move |&right| [left, right]));
                for (partition, tile) in received[first_partition as usize..].iter_mut().zip(tiles) {
                    assert_eq!(std::mem::replace(partition, tile), [0, 0]);
                }
            }
            assert_eq!(received, plan.partition_sizes);
            let mut loads = vec![0; server_count];
            for ([left, right], &server) in received.iter().zip(&plan.server_of_partition) {
                loads[server as usize] += left + right;
            }
            assert!(loads.iter().all(|&load| load <= 4 * plan.load_bound), "loads {loads:?} exceed 4 times the bound {}", plan.load_bound);
        }
    }
}
