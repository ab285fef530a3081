//! Estimates the frequency distribution of a key from a table sample.
//!
//! [`DistinctSketch`](crate::table::DistinctSketch) also estimates distinct counts, but neither can replace the other.
//! The sketch reads every row and has no frequencies. On a million Zipf-distributed keys, an exact distinct count
//! underestimates the size of a self-join by a factor of 1,100, and this sample is within 2% of it. On the same keys,
//! the sample finds an eighth of the distinct values, which is too few for an operator that sizes its hash table.

use arrow_buffer::NullBuffer;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::table::{Batch, Column, LazyColumn, hash};

struct ValueCount {
    hash: u64,
    /// The value's number of occurrences in each half of the sample.
    occurrences: [u32; 2],
}

pub struct KeyDistribution {
    pub distinct_count: f64,
    /// The reciprocal of the probability that two random rows have the same value. It is below `distinct_count` for a
    /// skewed key, whose frequent values determine the size of a join.
    pub effective_distinct_count: f64,
    counts: HashTable<ValueCount>,
    sample_size: f64,
    is_full_table: bool,
}

impl KeyDistribution {
    /// Estimates the distribution by capture-recapture: the more values the two halves of `sample` have in common, the
    /// fewer distinct values there are. If they have none in common, as in a file clustered by the key, the sample's
    /// distinct count is extrapolated linearly. An extrapolated count is capped at `domain_size`.
    pub fn from_sample(sample: &Batch, table_row_count: usize, domain_size: f64) -> Self {
        let columns: Vec<&Column> = sample.columns().iter().map(LazyColumn::get_decoded).collect();
        let row_count = sample.row_count();
        let nulls =
            columns.iter().fold(None, |combined, column| NullBuffer::union(combined.as_ref(), column.nulls.as_ref()));
        let mut counts = HashTable::with_capacity(row_count);
        // A recapture is a value that occurs in both halves. The pair counts are of rows with equal values.
        let (mut distinct_per_half, mut recapture_count, mut cross_half_pairs, mut equal_pairs) = ([0; 2], 0, 0, 0);
        for (row, hash) in hash::hash_rows(columns.iter().copied(), row_count).into_iter().enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let (half, entry) = (
                    usize::from(2 * row >= row_count),
                    counts.entry(hash, |candidate: &ValueCount| candidate.hash == hash, |candidate| candidate.hash),
                );
                let count = if let Entry::Occupied(occupied) = &entry { occupied.get().occurrences } else { [0; 2] };
                let (same_half_count, other_half_count) = (u64::from(count[half]), u64::from(count[1 - half]));
                entry.insert(ValueCount { hash, occurrences: [count[0] + 1 - half as u32, count[1] + half as u32] });
                distinct_per_half[half] += u64::from(same_half_count == 0);
                recapture_count += u64::from((same_half_count == 0) & (other_half_count > 0));
                cross_half_pairs += other_half_count;
                equal_pairs += 2 * (same_half_count + other_half_count) + 1;
            }
        }
        let (sampled_distinct_count, sample_size, is_full_table) =
            (counts.len() as f64, row_count as f64, row_count == table_row_count);
        let (distinct_count, effective_distinct_count) = if is_full_table {
            (sampled_distinct_count, sample_size * sample_size / equal_pairs.max(1) as f64)
        } else {
            let linear_estimate = (sampled_distinct_count / sample_size * table_row_count as f64).min(domain_size);
            let recapture_estimate = (distinct_per_half[0] * distinct_per_half[1]) as f64 / recapture_count as f64;
            (
                linear_estimate.min(recapture_estimate),
                linear_estimate.min(sample_size * sample_size / 4.0 / cross_half_pairs as f64),
            )
        };
        Self { distinct_count, effective_distinct_count, counts, sample_size, is_full_table }
    }

    /// Estimates the reciprocal of the probability that a row of this table and a row of `other` have the same value.
    /// Returns `None` if too few sampled rows match.
    ///
    /// Partial samples are compared only by opposite halves. Corresponding blocks of two files with the same order, or
    /// of the same file, would match far more often than random rows.
    pub fn estimate_shared_domain(&self, other: &Self) -> Option<f64> {
        const MIN_SAMPLE_MATCHES: u64 = 32;
        let is_exact = self.is_full_table && other.is_full_table;
        let count_matches = |value: &ValueCount| {
            let other_value = other.counts.find(value.hash, |entry| entry.hash == value.hash)?;
            let ([a, b], [c, d]) = (value.occurrences.map(u64::from), other_value.occurrences.map(u64::from));
            Some(if is_exact { (a + b) * (c + d) } else { 2 * (a * d + b * c) })
        };
        let match_count: u64 = self.counts.iter().filter_map(count_matches).sum();
        (match_count >= MIN_SAMPLE_MATCHES).then(|| self.sample_size * other.sample_size / match_count as f64)
    }
}
