//! Hash partitioning, as joins, aggregation, spilling and the cluster's shuffle all use it.
//!
//! [`hash_keys`] hashes the rows, [`get_partition`] maps each hash to a partition, and [`PartitionedRows`] groups the
//! rows by partition with a counting sort. The rows of a partition keep their input order.

use super::{Batch, LazyColumn, SelectionVector, hash};
use crate::runtime::cpu::map_items;
use crate::runtime::parallel::compute_offsets;

/// Returns a hash for each row of `keys`. The hashes of different values of `seed` are independent, so a new `seed`
/// subdivides the rows of one partition.
pub fn hash_keys(keys: &Batch, seed: u64) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(keys.row_count());
    for slice in keys.iter_slices() {
        let row_hashes = hash::hash_rows(slice.columns().iter().map(LazyColumn::get_decoded), slice.row_count());
        hashes.extend(match seed {
            0 => row_hashes,
            _ => map_items(&row_hashes, move |hash| hash::mix_bits(hash.wrapping_add(seed))),
        });
    }
    hashes
}

/// Maps the upper 32 bits of `hash` uniformly to `0..partition_count`, without a division.
#[inline(always)]
pub fn get_partition(hash: u64, partition_count: usize) -> u32 {
    (((hash >> 32) * u64::from(partition_count as u32)) >> 32) as u32
}

/// The indices of some rows, grouped by partition.
pub struct PartitionedRows {
    /// The rows of partition 0 in ascending order, then those of partition 1, and so on.
    pub row_indices: Vec<u32>,
    /// The row count of each partition.
    pub row_counts: Vec<usize>,
}

impl PartitionedRows {
    /// Groups the rows by `partition_by_row`, whose elements must be less than `partition_count`.
    pub fn new(partition_by_row: &[u32], partition_count: usize) -> Self {
        let mut row_counts = vec![0; partition_count];
        if partition_by_row.is_sorted() {
            partition_by_row.chunk_by(u32::eq).for_each(|run| row_counts[run[0] as usize] = run.len());
            return Self { row_indices: (0..partition_by_row.len() as u32).collect(), row_counts };
        }
        partition_by_row.iter().for_each(|&partition| row_counts[partition as usize] += 1);
        let mut cursors: Vec<u32> = compute_offsets(row_counts.iter().copied()).map(|offset| offset as u32).collect();
        let mut row_indices = vec![0; partition_by_row.len()];
        for (row, &partition) in (0..).zip(partition_by_row) {
            let cursor = &mut cursors[partition as usize];
            row_indices[std::mem::replace(cursor, *cursor + 1) as usize] = row;
        }
        Self { row_indices, row_counts }
    }

    /// Groups the rows of `keys` by their [hash](hash_keys) under `seed`.
    pub fn from_keys(keys: &Batch, partition_count: usize, seed: u64) -> Self {
        let partition_by_row = map_items(&hash_keys(keys, seed), move |hash| get_partition(hash, partition_count));
        Self::new(&partition_by_row, partition_count)
    }

    /// Returns the index of each non-empty partition, with its rows of `batch`.
    pub fn split_batch(self, batch: &Batch) -> impl Iterator<Item = (usize, Batch)> {
        let Self { row_indices, row_counts } = self;
        let mut end = 0;
        row_counts.into_iter().enumerate().filter(|&(_, row_count)| row_count > 0).map(move |(partition, row_count)| {
            end += row_count;
            (partition, batch.take(SelectionVector::new(row_indices[end - row_count..end].to_vec())))
        })
    }
}
