//! Converts a join's [`PartitionPlan`] into the routing tables that the workers follow.

use crate::cluster::protocol::{BIN_TILE, BucketHistogram, Destination, RoutingTable, TileReplication};
use crate::join::mpc::{BucketAssignment, PartitionPlan};
use crate::mpc::Cluster;
use crate::plan::Side;

/// The routing of both join inputs. Two-element arrays are indexed by [`Side`].
pub struct JoinRouting {
    pub tables: [RoutingTable; 2],
    pub load_bound: u64,
    /// For each heavy bucket: its index, its row count on each side, and the shape of its grid.
    pub heavy_buckets: Vec<(u32, [u64; 2], [u64; 2])>,
    /// The number of rows that cannot match, and so are not routed.
    pub unrouted_row_counts: [u64; 2],
}

impl JoinRouting {
    /// Plans the routing from each side's per-worker `histograms`. With `needs_all_right_matches`, every grid has one
    /// column, so that each left row meets all its matches in one tile.
    pub fn new(histograms: &[Vec<BucketHistogram>; 2], needs_all_right_matches: bool) -> Self {
        // Saturation affects only load balance: any plan that drops no bucket with matches yields the correct result.
        let to_u32_counts = |histogram: &BucketHistogram| {
            let bucket_counts = &histogram.row_counts[..histogram.row_counts.len() - 1];
            bucket_counts.iter().map(|&row_count| row_count.try_into().unwrap_or(u32::MAX)).collect()
        };
        let counts = histograms
            .each_ref()
            .map(|side_histograms| side_histograms.iter().map(to_u32_counts).collect::<Vec<Vec<u32>>>());
        let worker_count = histograms[0].len();
        let partition_plan = PartitionPlan::compute(&mut Cluster::new(worker_count), [&counts[0], &counts[1]]);

        // Route `i` leads to the bins of worker `i`. Grid routes are appended after these.
        let bin_routes =
            (0..worker_count).map(|machine_index| vec![Destination { machine_index, tile: BIN_TILE }]).collect();
        let table = RoutingTable { routes: bin_routes, ..RoutingTable::default() };
        let totals = histograms.each_ref().map(|side_histograms| {
            side_histograms.iter().fold(BucketHistogram::default(), BucketHistogram::merge).row_counts
        });
        let unrouted_row_counts = totals.each_ref().map(|counts| counts[partition_plan.assignments.len()]);
        let mut routing = Self {
            tables: [table.clone(), table],
            load_bound: partition_plan.load_bound,
            heavy_buckets: Vec::new(),
            unrouted_row_counts,
        };
        for (bucket, &assignment) in partition_plan.assignments.iter().enumerate() {
            let row_counts = totals.each_ref().map(|counts| counts[bucket]);
            match assignment {
                BucketAssignment::Dropped => {
                    routing.tables.iter_mut().for_each(|table| table.bucket_routes.push(0..0));
                    routing.unrouted_row_counts =
                        [0, 1].map(|side| routing.unrouted_row_counts[side] + row_counts[side]);
                }
                BucketAssignment::Bin(partition) => {
                    let route_index = partition_plan.server_of_partition[partition as usize];
                    routing.tables.iter_mut().for_each(|table| table.bucket_routes.push(route_index..route_index + 1));
                }
                BucketAssignment::Grid { first_partition, shape } => {
                    let get_destination = |row: u32, column: u32| {
                        let partition = first_partition + row * shape[1] + column;
                        Destination {
                            machine_index: partition_plan.server_of_partition[partition as usize] as usize,
                            tile: BIN_TILE + 1 + partition,
                        }
                    };
                    let [height, width] = [shape[0], if needs_all_right_matches { 1 } else { shape[1] }];
                    let [left, right] = &mut routing.tables;
                    add_bucket_routes(
                        left,
                        (0..height).map(|row| (0..width).map(|column| get_destination(row, column)).collect()),
                    );
                    add_bucket_routes(
                        right,
                        (0..width).map(|column| (0..height).map(|row| get_destination(row, column)).collect()),
                    );
                    routing.heavy_buckets.push((bucket as u32, row_counts, [height, width].map(u64::from)));
                }
            }
        }
        routing
    }

    /// Returns the routes of `side` that replicate rows to several tiles, or `None` if there are none.
    pub fn find_replication(&self, side: Side, first_match_only: bool) -> Option<TileReplication> {
        let replica_groups: Vec<_> =
            self.tables[side as usize].routes.iter().filter(|destinations| destinations.len() > 1).cloned().collect();
        (!replica_groups.is_empty()).then_some(TileReplication { replica_groups, first_match_only })
    }
}

/// Appends a bucket to `table` whose rows are distributed round-robin over the new `routes`.
fn add_bucket_routes(table: &mut RoutingTable, routes: impl Iterator<Item = Vec<Destination>>) {
    let first_route = table.routes.len() as u32;
    table.routes.extend(routes);
    table.bucket_routes.push(first_route..table.routes.len() as u32);
}
