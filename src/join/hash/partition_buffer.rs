//! Groups keys and row indices by bucket, which is the sending side of the MPC join's exchange.
//!
//! Each block of rows is counting-sorted by bucket while it is in the cache. The thread that processes a bucket later
//! reads its [`Segment`] of every block. Keys and row indices are thus written once and read once, sequentially, and
//! threads share no write cursor.

use std::ops::Range;

use crate::join::keys::UNMATCHABLE_KEY;
use crate::join::{BUILD, KeyEncoder};
use crate::runtime::cpu::{map_items, prefetch, run_vectorized};
use crate::runtime::parallel::{self, split_by_lengths};
use crate::runtime::{Context, Result};
use crate::table::partition::{PartitionedRows, get_partition};
use crate::table::{Batch, hash};

/// The mapping from normalized keys to buckets.
#[derive(Clone, Copy)]
pub enum Bucketing {
    /// By hash, into this many buckets. The hash function is a bijection, so the hash replaces the key.
    Hashed(usize),
    /// By range: the bucket is `key >> shift`.
    Ranges { shift: u32, bucket_count: usize },
}

impl Bucketing {
    /// Divides the keys below `domain_size` into at most `max_range_count` ranges, whose width is a power of two.
    pub fn from_domain_size(domain_size: u64, max_range_count: usize) -> Self {
        let range_width = domain_size.div_ceil(max_range_count as u64).next_power_of_two();
        Self::Ranges { shift: range_width.ilog2(), bucket_count: domain_size.div_ceil(range_width) as usize }
    }

    /// Returns the number of possible keys in a bucket, or `None` if the buckets are not ranges.
    pub fn get_range_width(self) -> Option<u64> {
        if let Self::Ranges { shift, .. } = self { Some(1 << shift) } else { None }
    }

    pub fn bucket_count(self) -> usize {
        match self {
            Self::Hashed(bucket_count) | Self::Ranges { bucket_count, .. } => bucket_count,
        }
    }

    /// Maps `hash` to a bucket, using bits that are nearly independent of those that the Bloom filter uses.
    #[inline(always)]
    pub fn hash_to_bucket(hash: u64, bucket_count: usize) -> usize {
        get_partition(hash << 24, bucket_count) as usize
    }

    /// Returns the bucket of each of `keys`, or the bucket count for [`UNMATCHABLE_KEY`]. [`Self::Hashed`] replaces the
    /// keys with their hashes.
    fn assign_buckets(self, keys: &mut [u64]) -> Vec<u32> {
        match self {
            Self::Ranges { shift, bucket_count } => {
                map_items(keys, move |key| (key >> shift).min(bucket_count as u64) as u32)
            }
            Self::Hashed(bucket_count) => {
                run_vectorized(
                    #[inline(always)]
                    || keys.iter_mut().for_each(|key| *key = hash::mix_bits(*key)),
                );
                let unmatchable_hash = hash::mix_bits(UNMATCHABLE_KEY);
                map_items(keys, move |hash| {
                    (if hash == unmatchable_hash { bucket_count } else { Self::hash_to_bucket(hash, bucket_count) })
                        as u32
                })
            }
        }
    }

    /// Returns a block size at which segments are long enough to be read at full memory bandwidth.
    pub fn compute_rows_per_block(self) -> usize {
        (128 * self.bucket_count()).clamp(1 << 16, 1 << 19)
    }
}

/// The keys and row indices of one block of rows, grouped by bucket.
pub struct PartitionBuffer {
    pub keys: Vec<u64>,
    pub rows: Vec<u32>,
    /// The row count of each bucket. Rows that cannot match are in no bucket.
    pub bucket_sizes: Vec<usize>,
}

/// The rows of one bucket from one block, in input order.
#[derive(Default)]
pub struct Segment<'a> {
    pub keys: &'a mut [u64],
    pub rows: &'a mut [u32],
}

impl PartitionBuffer {
    /// Creates one buffer per block of the build side, in parallel.
    pub fn from_build_side(key_encoder: &KeyEncoder, bucketing: Bucketing, context: &Context) -> Result<Vec<Self>> {
        let (build_side, rows_per_block) = (key_encoder.build_side(), bucketing.compute_rows_per_block());
        parallel::map_each((0..build_side.row_count()).step_by(rows_per_block), |start| {
            context.check_cancelled()?;
            let block = build_side.slice(start, rows_per_block.min(build_side.row_count() - start));
            Self::new(
                start..start + block.row_count(),
                block.iter_slices().map(Ok),
                |batch| key_encoder.normalize_keys(BUILD, batch),
                bucketing,
            )
        })
    }

    /// Groups the rows of `batches` by bucket. `row_range` holds their row indices.
    pub fn new(
        row_range: Range<usize>,
        batches: impl Iterator<Item = Result<Batch>>,
        normalize_keys: impl Fn(&Batch) -> Vec<u64>,
        bucketing: Bucketing,
    ) -> Result<Self> {
        let mut keys_by_row = Vec::with_capacity(row_range.len());
        let mut bucket_by_row = Vec::with_capacity(row_range.len());
        for batch in batches {
            let mut keys = normalize_keys(&batch?);
            bucket_by_row.extend(bucketing.assign_buckets(&mut keys));
            keys_by_row.extend(keys);
        }
        let PartitionedRows { row_indices: mut rows, row_counts: mut bucket_sizes } =
            PartitionedRows::new(&bucket_by_row, bucketing.bucket_count() + 1);
        let unmatchable_count = bucket_sizes.pop().unwrap_or(0);
        rows.truncate(rows.len() - unmatchable_count);
        let keys = rows.iter().map(|&row| keys_by_row[row as usize]).collect();
        rows.iter_mut().for_each(|row| *row += row_range.start as u32);
        Ok(Self { keys, rows, bucket_sizes })
    }

    /// Returns, for each bucket, its segment of every buffer.
    pub fn split_by_bucket(buffers: &mut [Self], bucket_count: usize) -> Vec<Vec<Segment<'_>>> {
        let mut segments: Vec<Vec<Segment>> = (0..bucket_count).map(|_| Vec::with_capacity(buffers.len())).collect();
        for Self { keys, rows, bucket_sizes } in buffers {
            let lengths = || bucket_sizes.iter().copied();
            let slices = split_by_lengths(keys, lengths()).into_iter().zip(split_by_lengths(rows, lengths()));
            segments.iter_mut().zip(slices).for_each(|(bucket, (keys, rows))| bucket.push(Segment { keys, rows }));
        }
        segments
    }
}

impl<'a> Segment<'a> {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Removes the first `len` rows from this segment and returns them.
    pub fn split_to(&mut self, len: usize) -> Self {
        let Self { keys, rows } = std::mem::take(self);
        let ((keys, remaining_keys), (rows, remaining_rows)) = (keys.split_at_mut(len), rows.split_at_mut(len));
        *self = Self { keys: remaining_keys, rows: remaining_rows };
        Self { keys, rows }
    }

    /// Prefetches the keys. A segment is too short for the hardware prefetcher to detect the sequential access.
    pub fn prefetch(&self) {
        (0..self.len().min(512)).step_by(8).for_each(|offset| prefetch(self.keys, offset));
    }
}

pub fn count_segment_rows(segments: &[Segment]) -> usize {
    segments.iter().map(Segment::len).sum()
}

/// Iterates over the `(key, row index)` entries of `segments`, prefetching one segment ahead.
pub fn iter_entries<'a>(segments: &'a [Segment]) -> impl Iterator<Item = (u64, u32)> + 'a {
    segments.iter().enumerate().flat_map(|(segment_index, segment)| {
        if let Some(next) = segments.get(segment_index + 1) {
            next.prefetch();
            (0..next.len().min(512)).step_by(16).for_each(|offset| prefetch(next.rows, offset));
        }
        segment.keys.iter().copied().zip(segment.rows.iter().copied())
    })
}
