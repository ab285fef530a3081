//! Semi-join filters: cheap membership tests that reject most rows without a match and have no false negatives.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_buffer::BooleanBuffer;

use crate::runtime::cpu::{get_or_last, map_items};
use crate::runtime::{Context, Result, parallel};
use crate::table::partition::get_partition;
use crate::table::sort::Ordinals;
use crate::table::{Batch, Column, PhysicalType, build_mask, build_pairwise_mask, find_int_range, gather, hash};

/// A blocked Bloom filter in which a hash sets four bits of one 64-bit word. The false positive rate is about 0.5%.
pub struct BloomFilter;

impl BloomFilter {
    pub fn required_word_count(key_count: usize) -> usize {
        key_count / 4 + 1
    }

    /// Maps the upper 32 bits of `hash` to an index below `word_count`.
    #[inline(always)]
    pub fn word_index(hash: u64, word_count: usize) -> u32 {
        get_partition(hash, word_count)
    }

    /// Returns the bits that `hash` sets in its word. They are derived from its low 24 bits.
    #[inline(always)]
    pub(super) fn bit_mask(hash: u64) -> u64 {
        let bit = |shift: u32| 1u64 << (hash >> shift & 63);
        bit(0) | bit(6) | bit(12) | bit(18)
    }

    #[inline(always)]
    pub fn insert(words: &mut [u64], hash: u64) {
        words[Self::word_index(hash, words.len()) as usize] |= Self::bit_mask(hash);
    }

    #[cfg(feature = "cluster")]
    #[inline(always)]
    pub fn may_contain(words: &[u64], hash: u64) -> bool {
        Self::word_contains(words[Self::word_index(hash, words.len()) as usize], hash)
    }

    #[inline(always)]
    fn word_contains(word: u64, hash: u64) -> bool {
        Self::bit_mask(hash) & !word == 0
    }

    /// Returns a mask of the `hashes` that may be in the filter. `word_index_of` maps a hash to an index into `words`.
    /// The work is split into three loops so that two of them can be vectorised.
    #[inline(always)]
    pub fn test_hashes(words: &[u64], hashes: &[u64], word_index_of: impl Fn(u64) -> u32) -> BooleanBuffer {
        let filter_words = gather(words, &map_items(hashes, word_index_of));
        build_pairwise_mask(&filter_words, hashes, Self::word_contains)
    }
}

/// The set of values in one column: an exact bitmap for dense integers, and a Bloom filter otherwise.
pub struct KeyFilter(KeyFilterKind);

enum KeyFilterKind {
    /// One bit per integer from `min` upwards, followed by a zero word that out-of-range lookups are clamped to.
    Bitmap {
        min: i64,
        bits: Vec<u64>,
    },
    Bloom(Vec<u64>),
}

impl KeyFilter {
    /// Builds a filter from `batch_count` single-column batches. `read_batch` is called twice for each batch index.
    pub fn new(
        batch_count: usize,
        read_batch: impl Fn(usize) -> Result<Batch> + Sync,
        context: &Context,
    ) -> Result<Self> {
        /// A bitmap of this many bits fits in the L2 cache, so it is acceptable even when sparse.
        const CACHE_RESIDENT_BITS: u64 = 1 << 23;
        let ranges = parallel::map_indices(batch_count, |batch_index| {
            context.check_cancelled()?;
            let batch = read_batch(batch_index)?;
            let column = (batch.columns()[0].physical_type() == PhysicalType::Int).then(|| batch.get_column(0));
            Ok((batch.row_count(), column.and_then(|column| find_int_range(column.as_ints(), column.nulls.as_ref()))))
        })?;
        let row_count: usize = ranges.iter().map(|(row_count, _)| row_count).sum();
        let range = ranges.iter().filter_map(|(_, range)| *range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let max_bits = (32 * row_count as u64).max(CACHE_RESIDENT_BITS.min(4096 * row_count as u64));
        let dense_range = range.filter(|(min, max)| max.abs_diff(*min) < max_bits);
        let word_count =
            dense_range.map_or(BloomFilter::required_word_count(row_count), |(min, max)| (max - min) as usize / 64 + 2);
        let words: Vec<AtomicU64> = std::iter::repeat_with(AtomicU64::default).take(word_count).collect();
        parallel::map_indices(batch_count, |batch_index| {
            context.check_cancelled()?;
            let batch = read_batch(batch_index)?;
            let column = batch.get_column(0);
            let non_null_rows = (0..column.len()).filter(|&row| !column.is_null(row));
            if let Some((min, _)) = dense_range {
                let offsets = non_null_rows.map(|row| (column.as_ints()[row] - min) as usize);
                set_bits(&words, offsets.map(|offset| (offset / 64, 1 << (offset % 64))));
            } else {
                let hashes = hash_column(column);
                set_bits(
                    &words,
                    non_null_rows.map(|row| {
                        (BloomFilter::word_index(hashes[row], word_count) as usize, BloomFilter::bit_mask(hashes[row]))
                    }),
                );
            }
            Ok(())
        })?;
        let bits = words.into_iter().map(AtomicU64::into_inner).collect();
        Ok(Self(match dense_range {
            Some((min, _)) => KeyFilterKind::Bitmap { min, bits },
            None => KeyFilterKind::Bloom(bits),
        }))
    }

    /// Returns a mask of the rows of `column` whose value may be in the filter. NULL never passes.
    pub fn test_column(&self, column: &Column) -> BooleanBuffer {
        let passed = match &self.0 {
            KeyFilterKind::Bitmap { min, bits } => {
                let (min, bits) = (*min, &bits[..]);
                build_mask(&Ordinals::from_column(column).ordinals, move |ordinal| {
                    let offset = ordinal.wrapping_sub(min) as u64;
                    get_or_last(bits, offset as usize / 64) >> (offset % 64) & 1 == 1
                })
            }
            KeyFilterKind::Bloom(words) => {
                let word_count = words.len();
                BloomFilter::test_hashes(words, &hash_column(column), move |hash| {
                    BloomFilter::word_index(hash, word_count)
                })
            }
        };
        column.nulls.as_ref().map_or_else(|| passed.clone(), |nulls| &passed & nulls.inner())
    }
}

fn hash_column(column: &Column) -> Vec<u64> {
    hash::hash_rows([column], column.len())
}

/// ORs each `(word_index, bits)` update into `words`. Consecutive updates to one word, which sorted keys produce, are
/// merged into one atomic operation.
fn set_bits(words: &[AtomicU64], updates: impl Iterator<Item = (usize, u64)>) {
    let flush = |(word_index, bits): (usize, u64)| {
        if words[word_index].load(Relaxed) & bits != bits {
            words[word_index].fetch_or(bits, Relaxed);
        }
    };
    flush(updates.fold((0, 0), |pending, (word_index, bits)| {
        if word_index == pending.0 {
            return (word_index, pending.1 | bits);
        }
        flush(pending);
        (word_index, bits)
    }));
}
