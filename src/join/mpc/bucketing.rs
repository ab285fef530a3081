//! Chooses the number of servers and the buckets of a partitioned join: key ranges if the keys are dense and evenly
//! spread, and hash buckets otherwise.

use crate::join::hash::direct_address::find_dense_domain_size;
use crate::join::hash::partition_buffer::{Bucketing, PartitionBuffer};
use crate::join::hash::{ROWS_PER_HASH_BUCKET, ROWS_PER_KEY_RANGE};
use crate::join::{BUILD, KeyEncoder, PROBE};
use crate::runtime::{Context, Result};

/// Buckets are much smaller than a server's share of the rows, so that they can be packed into even loads.
pub const BUCKETS_PER_SERVER: usize = 16;

/// Returns the default server count for inputs of `row_counts` build and probe rows, whose keys are hashed.
pub fn choose_server_count(row_counts: [usize; 2]) -> usize {
    count_servers(row_counts, ROWS_PER_HASH_BUCKET)
}

/// Returns a server count at which a bucket has at most `rows_per_bucket` build rows, and all threads have work. It
/// does not depend on the thread count, so EXPLAIN is the same on every machine.
fn count_servers(row_counts: [usize; 2], rows_per_bucket: usize) -> usize {
    const MIN_SERVERS: usize = 4;
    /// With more servers, a bucket's segment of a partition buffer would be too short to read efficiently.
    const MAX_SERVERS: usize = 256;
    /// Up to this many servers are used for parallelism alone, if each then has [`MIN_ROWS_PER_TASK`] rows.
    const MAX_PARALLEL_SERVERS: usize = 32;
    const MIN_ROWS_PER_TASK: usize = 1 << 16;
    let cache_server_count = row_counts[BUILD].div_ceil(rows_per_bucket * BUCKETS_PER_SERVER);
    let parallel_server_count = row_counts[BUILD].saturating_add(row_counts[PROBE]) / MIN_ROWS_PER_TASK;
    cache_server_count.max(parallel_server_count.min(MAX_PARALLEL_SERVERS)).clamp(MIN_SERVERS, MAX_SERVERS)
}

/// The build side, grouped by bucket.
pub(super) struct BucketedBuildSide {
    pub server_count: usize,
    pub bucketing: Bucketing,
    pub buffers: Vec<PartitionBuffer>,
}

impl BucketedBuildSide {
    /// Groups the build side of `key_encoder` for `requested_server_count` servers, or for the default number.
    pub fn new(
        key_encoder: &KeyEncoder,
        probe_row_count: usize,
        requested_server_count: Option<usize>,
        context: &Context,
    ) -> Result<Self> {
        let row_counts = [key_encoder.build_side().row_count(), probe_row_count];
        let group_rows = |server_count, bucketing| {
            let buffers = PartitionBuffer::from_build_side(key_encoder, bucketing, context);
            buffers.map(|buffers| Self { server_count, bucketing, buffers })
        };
        if let Some(domain_size) = find_dense_domain_size(key_encoder, probe_row_count as f64, context) {
            let server_count = requested_server_count.unwrap_or_else(|| count_servers(row_counts, ROWS_PER_KEY_RANGE));
            let bucketing = Bucketing::from_domain_size(domain_size, BUCKETS_PER_SERVER * server_count);
            let ranges = group_rows(server_count, bucketing)?;
            // A range with more than one server's share of the rows would get a grid, which replicates rows. That is
            // necessary for a single key, but hashing spreads a cluster of distinct keys without it.
            if bucketing.get_range_width() == Some(1)
                || ranges.find_max_bucket_size() <= row_counts[BUILD].div_ceil(server_count)
            {
                return Ok(ranges);
            }
        }
        let server_count = requested_server_count.unwrap_or_else(|| choose_server_count(row_counts));
        group_rows(server_count, Bucketing::Hashed(BUCKETS_PER_SERVER * server_count))
    }

    fn find_max_bucket_size(&self) -> usize {
        let count_rows = |bucket: usize| self.buffers.iter().map(|buffer| buffer.bucket_sizes[bucket]).sum();
        (0..self.bucketing.bucket_count()).map(count_rows).max().unwrap_or(0)
    }
}
