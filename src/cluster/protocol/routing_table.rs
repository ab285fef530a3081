//! Routing tables, which map each hash bucket to the machines and tiles that receive its rows.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::BucketSpec;

/// The tile id of all rows outside grids. A worker's bins have disjoint keys, so they are joined as one tile.
pub const BIN_TILE: u32 = 0;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Destination {
    /// A worker's index, or the worker count for the client.
    pub machine_index: usize,
    pub tile: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RoutingTable {
    /// For each bucket, the range of `routes` over which its rows are distributed round-robin. A bucket with an empty
    /// range, or with no entry, is not sent.
    pub bucket_routes: Vec<Range<u32>>,
    /// Each row on a route is sent to all of the route's destinations.
    pub routes: Vec<Vec<Destination>>,
    /// Whether unrouted rows stay on the sender, for the join to emit as unmatched.
    pub keeps_unrouted: bool,
}

impl RoutingTable {
    /// Routes every row of [`BucketSpec::SINGLE_BUCKET`] to all of `machine_indices`.
    pub fn broadcast_to(machine_indices: Range<usize>) -> Self {
        let destinations = machine_indices.map(|machine_index| Destination { machine_index, tile: BIN_TILE }).collect();
        Self { bucket_routes: std::iter::once(0..1).collect(), routes: vec![destinations], keeps_unrouted: false }
    }

    /// Routes bucket `i` to worker `i`.
    pub fn partition_by_bucket(buckets: &BucketSpec) -> Self {
        let routes = (0..buckets.bucket_count as usize)
            .map(|machine_index| vec![Destination { machine_index, tile: BIN_TILE }])
            .collect();
        Self {
            bucket_routes: (0..buckets.bucket_count).map(|bucket| bucket..bucket + 1).collect(),
            routes,
            keeps_unrouted: false,
        }
    }
}

/// The tiles to which one join side's rows were replicated. Whether such a row is matched depends on all of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TileReplication {
    /// The tiles of a group have the same rows in the same order.
    pub replica_groups: Vec<Vec<Destination>>,
    /// Whether only a row's first match counts, as in a semi-join.
    pub first_match_only: bool,
}
