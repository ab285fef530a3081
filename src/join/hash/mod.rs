//! The hash join on one machine: tables that map a normalized key to the build rows that have it.
//!
//! The build rows are first grouped into buckets that fit in the cache ([`partition_buffer`]), and one thread then fills
//! each bucket's table. Dense keys get a [`direct_address`] table, and all others an [`open_addressing`] hash table.
//! Either way, the rows of one key are returned in input order.
//!
//! [`HashIndex`] keeps the tables of all buckets, for a broadcast join or a window. A server of the partitioned
//! [MPC join](super::mpc) builds only the table of the bucket that it is joining.
//!
//! Nothing here spills: the caller must budget [`INDEX_BYTES_PER_ROW`](super::INDEX_BYTES_PER_ROW).

mod bucketed;
pub(super) mod direct_address;
pub(super) mod open_addressing;
pub(super) mod partition_buffer;

use self::bucketed::BucketedHashTable;
use self::direct_address::DirectAddressTable;
use super::{Candidates, JoinIndex, KeyEncoder, PROBE};
use crate::runtime::{Context, Result};
use crate::table::Batch;

/// A hash table for this many rows fits in the L2 cache.
pub(super) const ROWS_PER_HASH_BUCKET: usize = 1 << 13;

/// A direct-address table for this many rows fits in the L2 cache.
pub(super) const ROWS_PER_KEY_RANGE: usize = 1 << 15;

/// An index for equality keys, which any number of threads can probe.
pub struct HashIndex {
    key_encoder: KeyEncoder,
    table: JoinTable,
}

enum JoinTable {
    DirectAddress(DirectAddressTable),
    Hashed(BucketedHashTable),
}

impl HashIndex {
    /// Builds the table. `estimated_probe_rows` helps to decide whether a direct-address table is worth its size.
    pub fn new(key_encoder: KeyEncoder, estimated_probe_rows: f64, context: &Context) -> Result<Self> {
        let table = match direct_address::find_dense_domain_size(&key_encoder, estimated_probe_rows, context) {
            Some(domain_size) => {
                JoinTable::DirectAddress(DirectAddressTable::from_build_side(&key_encoder, domain_size, context)?)
            }
            None => JoinTable::Hashed(BucketedHashTable::new(&key_encoder, context)?),
        };
        Ok(Self { key_encoder, table })
    }
}

impl JoinIndex for HashIndex {
    fn find_candidates(&self, probe: &Batch, _: &Context) -> Result<Option<Candidates>> {
        let normalized_keys = self.key_encoder.normalize_keys(PROBE, probe);
        Ok(Some(match &self.table {
            JoinTable::DirectAddress(table) => table.find_candidates(&normalized_keys),
            JoinTable::Hashed(table) => table.find_candidates(normalized_keys),
        }))
    }

    fn build_row_ids(&self) -> &[u32] {
        match &self.table {
            JoinTable::DirectAddress(table) => &table.build_row_ids,
            JoinTable::Hashed(table) => &table.build_row_ids,
        }
    }

    fn inexact_keys(&self) -> Option<&KeyEncoder> {
        self.key_encoder.as_inexact()
    }

    fn has_duplicate_keys(&self) -> bool {
        match &self.table {
            JoinTable::DirectAddress(table) => table.has_duplicate_keys(),
            JoinTable::Hashed(table) => table.has_duplicate_keys,
        }
    }
}
