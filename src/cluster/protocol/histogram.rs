//! The hash bucket histogram and key sample that a worker reports for a join input before the shuffle.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::Expr;

/// Assigns rows to `bucket_count` buckets by the hash of their keys. Rows that cannot match go to an extra bucket, at
/// index `bucket_count`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BucketSpec {
    /// Each key expression, and whether its NULLs compare equal.
    pub keys: Vec<(Expr, bool)>,
    pub bucket_count: u32,
}

impl BucketSpec {
    /// Puts every row in bucket 0.
    pub const SINGLE_BUCKET: Self = Self { keys: Vec::new(), bucket_count: 1 };
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BucketHistogram {
    /// The row count of each bucket, including the extra bucket of rows that cannot match.
    pub row_counts: Vec<u64>,
    pub bytes: u64,
    /// A k-minimum-values sketch: the smallest key hashes and their row counts. Both join sides sample the same keys.
    key_sample: BTreeMap<u64, u64>,
}

impl BucketHistogram {
    const MAX_SAMPLED_KEYS: usize = 512;

    pub fn new(buckets: &BucketSpec) -> Self {
        Self { row_counts: vec![0; buckets.bucket_count as usize + 1], ..Self::default() }
    }

    pub fn row_count(&self) -> u64 {
        self.row_counts.iter().sum()
    }

    /// Counts rows, given the key hash and the bucket of each.
    pub fn add_rows(&mut self, hashes: &[u64], buckets: &[u32]) {
        let (mut threshold, unmatchable_bucket) = (self.sample_threshold(), self.row_counts.len() as u32 - 1);
        for (&hash, &bucket) in hashes.iter().zip(buckets) {
            self.row_counts[bucket as usize] += 1;
            if hash <= threshold && bucket != unmatchable_bucket {
                threshold = self.add_to_sample(hash, 1);
            }
        }
    }

    #[must_use]
    pub fn merge(mut self, other: &Self) -> Self {
        self.row_counts.resize(other.row_counts.len(), 0);
        self.row_counts.iter_mut().zip(&other.row_counts).for_each(|(count, other_count)| *count += other_count);
        self.bytes += other.bytes;
        other.key_sample.iter().for_each(|(&hash, &row_count)| _ = self.add_to_sample(hash, row_count));
        self
    }

    /// Adds `row_count` rows with `hash` to the sample, and returns the new [`Self::sample_threshold`].
    fn add_to_sample(&mut self, hash: u64, row_count: u64) -> u64 {
        *self.key_sample.entry(hash).or_default() += row_count;
        if self.key_sample.len() > Self::MAX_SAMPLED_KEYS {
            self.key_sample.pop_last();
        }
        self.sample_threshold()
    }

    /// Returns the hash up to which every key is in the sample.
    fn sample_threshold(&self) -> u64 {
        let largest = self.key_sample.last_key_value().filter(|_| self.key_sample.len() == Self::MAX_SAMPLED_KEYS);
        largest.map_or(u64::MAX, |(&hash, _)| hash)
    }

    /// Estimates the number of distinct keys from the density of the sampled hashes.
    pub fn estimate_distinct_keys(&self) -> f64 {
        self.key_sample.len() as f64 * (u64::MAX as f64 / self.sample_threshold() as f64)
    }

    /// Estimates the fraction of rows whose key does not occur in `other`.
    pub fn estimate_unmatched_fraction(&self, other: &Self) -> f64 {
        let comparable_sample = || self.key_sample.range(..=other.sample_threshold());
        let unmatched_row_count: u64 = comparable_sample()
            .filter(|(hash, _)| !other.key_sample.contains_key(hash))
            .map(|(_, row_count)| row_count)
            .sum();
        unmatched_row_count as f64 / comparable_sample().map(|(_, row_count)| row_count).sum::<u64>().max(1) as f64
    }
}
