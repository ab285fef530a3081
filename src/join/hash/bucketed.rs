//! The hash table of a whole build side: an [`open_addressing`] table and a Bloom filter for each hash bucket.

use super::ROWS_PER_HASH_BUCKET;
use super::open_addressing::{self, LookupScratch, Slot, SlotRange};
use super::partition_buffer::{Bucketing, PartitionBuffer, count_segment_rows, iter_entries};
use crate::join::filter::BloomFilter;
use crate::join::{Candidates, KeyEncoder};
use crate::runtime::cpu::run_vectorized;
use crate::runtime::parallel::{self, compute_offsets, split_by_lengths};
use crate::runtime::{Context, Result};
use crate::table::{SelectionVector, gather, hash};

/// One hash table per hash bucket, concatenated in `slots`.
pub(super) struct BucketedHashTable {
    slots: Vec<Slot>,
    slot_ranges: Vec<SlotRange>,
    pub build_row_ids: Vec<u32>,
    pub has_duplicate_keys: bool,
    /// One Bloom filter per bucket, all of equal size, concatenated.
    filters: Vec<u64>,
}

impl BucketedHashTable {
    pub fn new(key_encoder: &KeyEncoder, context: &Context) -> Result<Self> {
        let total_row_count = key_encoder.build_side().row_count();
        let bucket_count = total_row_count.div_ceil(ROWS_PER_HASH_BUCKET).clamp(1, 2048);
        let mut buffers = PartitionBuffer::from_build_side(key_encoder, Bucketing::Hashed(bucket_count), context)?;
        let segments = PartitionBuffer::split_by_bucket(&mut buffers, bucket_count);
        let row_counts: Vec<usize> =
            segments.iter().map(|bucket_segments| count_segment_rows(bucket_segments)).collect();
        let slot_counts = || row_counts.iter().map(|&row_count| SlotRange::required_len(row_count, total_row_count));
        let to_slot_range = |(start, len): (usize, usize)| SlotRange { start: start as u32, len: len as u32 };
        let words_per_filter = BloomFilter::required_word_count(total_row_count / bucket_count);
        let mut table = Self {
            slots: vec![[0; 2]; slot_counts().sum()],
            slot_ranges: compute_offsets(slot_counts()).zip(slot_counts()).map(to_slot_range).collect(),
            build_row_ids: vec![0; row_counts.iter().sum()],
            has_duplicate_keys: false,
            filters: vec![0; bucket_count * words_per_filter],
        };
        let id_offsets = compute_offsets(row_counts.iter().copied());
        let output_slices = (split_by_lengths(&mut table.slots, slot_counts()).into_iter())
            .zip(split_by_lengths(&mut table.build_row_ids, row_counts.iter().copied()))
            .zip(split_by_lengths(&mut table.filters, vec![words_per_filter; bucket_count]));
        let duplicate_flags = parallel::map_each(
            segments.iter().zip(id_offsets).zip(output_slices),
            |((bucket_segments, id_offset), ((slots, build_row_ids), filter))| {
                context.check_cancelled()?;
                iter_entries(bucket_segments).for_each(|(hash, _)| BloomFilter::insert(filter, hash));
                Ok(open_addressing::insert_rows(slots, bucket_segments, build_row_ids, id_offset))
            },
        )?;
        table.has_duplicate_keys = duplicate_flags.contains(&true);
        Ok(table)
    }

    /// Looks up the normalized keys in `hashes`. If most of a sample fail the Bloom filters, those are tested first.
    pub fn find_candidates(&self, mut hashes: Vec<u64>) -> Candidates {
        const SAMPLE_SIZE: usize = 64;
        run_vectorized(
            #[inline(always)]
            || hashes.iter_mut().for_each(|key| *key = hash::mix_bits(*key)),
        );
        let bucket_count = self.slot_ranges.len();
        let words_per_filter = self.filters.len() / bucket_count;
        let word_index_of = move |hash| {
            (Bucketing::hash_to_bucket(hash, bucket_count) * words_per_filter) as u32
                + BloomFilter::word_index(hash, words_per_filter)
        };
        let test_filters = |hashes: &[u64]| BloomFilter::test_hashes(&self.filters, hashes, word_index_of);
        let sample = gather(&hashes, SelectionVector::sample(hashes.len(), SAMPLE_SIZE).row_indices());
        let selection = (2 * test_filters(&sample).count_set_bits() < sample.len())
            .then(|| SelectionVector::from_mask(&test_filters(&hashes)));
        if let Some(selection) = &selection {
            hashes = gather(&hashes, selection.row_indices());
        }
        let (slot_ranges, mut scratch) = (&self.slot_ranges[..], LookupScratch::default());
        for hashes in hashes.chunks_mut(open_addressing::LOOKUP_BATCH_LEN) {
            match *slot_ranges {
                [slot_range] => open_addressing::look_up_hashes(&self.slots, |_| slot_range, hashes, &mut scratch),
                _ => {
                    let slot_range_of = |hash| slot_ranges[Bucketing::hash_to_bucket(hash, bucket_count)];
                    open_addressing::look_up_hashes(&self.slots, slot_range_of, hashes, &mut scratch);
                }
            }
        }
        match selection {
            Some(selection) => {
                Candidates::from_match_ranges(selection.row_indices().iter().copied(), &hashes, self.has_duplicate_keys)
            }
            None => Candidates::from_match_ranges(0.., &hashes, self.has_duplicate_keys),
        }
    }
}
