//! The direct-address table, for keys in a dense domain.
//!
//! It is a bitmap with one bit per possible normalized key, which acts as an exact semi-join filter, interleaved with
//! prefix counts that give each key its rank.
//!
//! Aggregation has a direct-address table of its own, with a 4-byte slot per possible key: ranks cannot serve it, because
//! every new key would change them. Slots cannot serve a join, whose keys may fill a small part of their domain: they
//! take 16 times the memory, such as 64 MiB for 250,000 keys in a domain of 2^24, and measured no faster there.

use std::hint::select_unpredictable;

use super::ROWS_PER_KEY_RANGE;
use super::partition_buffer::{Bucketing, PartitionBuffer, Segment, count_segment_rows, iter_entries};
use crate::join::candidates::{INDIRECT_BASE, Run, pack_match_range};
use crate::join::{Candidates, KeyEncoder, RowPairs};
use crate::runtime::cpu::{get_or_last, map_items, run_vectorized};
use crate::runtime::parallel::{self, compute_offsets, split_by_lengths};
use crate::runtime::{Context, Result};
use crate::table::gather;

/// Returns the size of the key domain if it is small enough, relative to the build side or to `estimated_probe_rows`,
/// to justify a direct-address table.
pub fn find_dense_domain_size(key_encoder: &KeyEncoder, estimated_probe_rows: f64, context: &Context) -> Option<u64> {
    /// The table for a domain of this size takes 4 MiB, and fits in the last-level cache.
    const CACHE_RESIDENT_DOMAIN_SIZE: u64 = 1 << 24;
    // At four keys per byte, this is a small fraction of the operator's memory budget.
    let affordable_domain_size = CACHE_RESIDENT_DOMAIN_SIZE.min(context.memory.operator_budget() as u64 / 8);
    let max_domain_size = (64 * key_encoder.build_side().row_count() as u64)
        .max(affordable_domain_size.min((8.0 * estimated_probe_rows) as u64));
    key_encoder.compute_domain_size().filter(|&domain_size| domain_size <= max_domain_size)
}

pub struct DirectAddressTable {
    /// One block for every 32 keys, followed by an empty block that out-of-range lookups are clamped to.
    blocks: Vec<RankBlock>,
    /// The build row indices, ordered by key.
    pub build_row_ids: Vec<u32>,
    /// The offset in `build_row_ids` of each key's first row, followed by the total. Empty if the keys are unique.
    key_offsets: Vec<u32>,
    /// Whether `build_row_ids[i] == i` for every `i`.
    is_identity: bool,
}

#[derive(Clone, Copy, Default)]
#[repr(align(8))]
struct RankBlock {
    bits: u32,
    /// The number of set bits in earlier blocks.
    base_rank: u32,
}

impl RankBlock {
    #[inline(always)]
    fn contains(self, key: u64) -> bool {
        self.bits & 1 << (key % 32) != 0
    }

    /// Returns the number of smaller keys in the table.
    #[inline(always)]
    fn compute_rank(self, key: u64) -> u32 {
        self.base_rank + (self.bits & ((1 << (key % 32)) - 1)).count_ones()
    }
}

impl DirectAddressTable {
    /// Builds the table for the whole build side, whose normalized keys are less than `domain_size`.
    pub fn from_build_side(key_encoder: &KeyEncoder, domain_size: u64, context: &Context) -> Result<Self> {
        // Two ranges must not share a block.
        let max_range_count =
            key_encoder.build_side().row_count().div_ceil(ROWS_PER_KEY_RANGE).min(domain_size as usize / 32);
        let bucketing = Bucketing::from_domain_size(domain_size, max_range_count.max(1));
        let mut buffers = PartitionBuffer::from_build_side(key_encoder, bucketing, context)?;
        let ranges = PartitionBuffer::split_by_bucket(&mut buffers, bucketing.bucket_count());
        let range_width = bucketing.get_range_width().expect("the buckets are key ranges");
        Self::from_ranges(&Vec::from_iter(ranges.iter().map(Vec::as_slice)), range_width, context)
    }

    /// Builds the table for consecutive `ranges` of `range_width` keys each, a power of two. One thread fills each
    /// range, so its part of the table stays in the cache.
    pub fn from_ranges(ranges: &[&[Segment]], range_width: u64, context: &Context) -> Result<Self> {
        let blocks_per_range = range_width.div_ceil(32) as usize;
        let mut blocks = vec![RankBlock::default(); ranges.len() * blocks_per_range + 1];
        let block_index_of = move |key: u64| (key & (range_width - 1)) as usize / 32;
        let distinct_counts =
            parallel::map_each(ranges.iter().zip(blocks.chunks_mut(blocks_per_range)), |(range_segments, blocks)| {
                context.check_cancelled()?;
                iter_entries(range_segments).for_each(|(key, _)| blocks[block_index_of(key)].bits |= 1 << (key % 32));
                Ok(run_vectorized(
                    #[inline(always)]
                    || {
                        blocks.iter_mut().fold(0, |base_rank, block| {
                            block.base_rank = base_rank;
                            base_rank + block.bits.count_ones()
                        })
                    },
                ) as usize)
            })?;

        let row_counts: Vec<usize> = ranges.iter().map(|range_segments| count_segment_rows(range_segments)).collect();
        let has_duplicate_keys = row_counts != distinct_counts;
        let mut build_row_ids = vec![0; row_counts.iter().sum()];
        let mut key_offsets = vec![0; if has_duplicate_keys { distinct_counts.iter().sum::<usize>() + 1 } else { 0 }];
        let ends = split_by_lengths(
            &mut key_offsets[usize::from(has_duplicate_keys)..],
            distinct_counts.iter().map(|key_count| key_count * usize::from(has_duplicate_keys)),
        );
        let range_offsets =
            compute_offsets(row_counts.iter().copied()).zip(compute_offsets(distinct_counts.iter().copied()));
        let output_slices = blocks
            .chunks_mut(blocks_per_range)
            .zip(split_by_lengths(&mut build_row_ids, row_counts.iter().copied()))
            .zip(ends);
        let identity_flags = parallel::map_each(
            ranges.iter().zip(range_offsets).zip(output_slices),
            |((range_segments, offsets), ((blocks, build_row_ids), ends))| {
                context.check_cancelled()?;
                let (first_row, first_rank) = (offsets.0 as u32, offsets.1 as u32);
                run_vectorized(
                    #[inline(always)]
                    || {
                        let ranked_rows = || {
                            iter_entries(range_segments)
                                .map(|(key, row)| (blocks[block_index_of(key)].compute_rank(key) as usize, row))
                        };
                        if !has_duplicate_keys {
                            return ranked_rows().for_each(|(rank, row)| build_row_ids[rank] = row);
                        }
                        ranked_rows().for_each(|(rank, _)| ends[rank] += 1);
                        ends.iter_mut().fold(first_row, |start, slot| start + std::mem::replace(slot, start));
                        ranked_rows().for_each(|(rank, row)| {
                            build_row_ids[(ends[rank] - first_row) as usize] = row;
                            ends[rank] += 1;
                        });
                    },
                );
                blocks.iter_mut().for_each(|block| block.base_rank += first_rank);
                Ok(build_row_ids.iter().zip(first_row..).all(|(&row, position)| row == position))
            },
        )?;
        Ok(Self { blocks, build_row_ids, key_offsets, is_identity: !identity_flags.contains(&false) })
    }

    pub fn has_duplicate_keys(&self) -> bool {
        !self.key_offsets.is_empty()
    }

    /// Replaces each of `keys` with its match range, or with 0, in a table for one range of `range_width` keys. If the
    /// table has duplicate keys, its `build_row_ids` must be copied to `id_offset` in the array for the whole index.
    pub fn look_up_in_range(&self, keys: &mut [u64], range_width: u64, id_offset: usize) {
        let (blocks, build_row_ids, key_offsets) = (&self.blocks[..], &self.build_row_ids[..], &self.key_offsets[..]);
        let position_base = INDIRECT_BASE + id_offset as u32;
        run_vectorized(
            #[inline(always)]
            move || {
                for key in keys {
                    let block = blocks[(*key & (range_width - 1)) as usize / 32];
                    let rank = block.compute_rank(*key) as usize;
                    let match_range = if key_offsets.is_empty() {
                        pack_match_range(get_or_last(build_row_ids, rank), 1)
                    } else {
                        let start = key_offsets[rank];
                        pack_match_range(position_base + start, get_or_last(key_offsets, rank + 1) - start)
                    };
                    *key = select_unpredictable(block.contains(*key), match_range, 0);
                }
            },
        );
    }

    /// Looks up `keys` in a table for the whole build side.
    pub fn find_candidates(&self, keys: &[u64]) -> Candidates {
        let blocks = &self.blocks[..];
        let get_block = move |key: u64| get_or_last(blocks, key as usize / 32);
        let mut probe_rows = vec![0; keys.len()];
        let matched_rows = &mut probe_rows[..];
        let match_count = run_vectorized(
            #[inline(always)]
            move || {
                let mut match_count = 0;
                for (row, &key) in keys.iter().enumerate() {
                    matched_rows[match_count] = row as u32;
                    match_count += usize::from(get_block(key).contains(key));
                }
                match_count
            },
        );
        probe_rows.truncate(match_count);
        let ranks = map_items(&probe_rows, move |row| get_block(keys[row as usize]).compute_rank(keys[row as usize]));
        if self.has_duplicate_keys() {
            let position_base = if self.is_identity { 0 } else { INDIRECT_BASE };
            let (starts, ends) = (gather(&self.key_offsets, &ranks), gather(&self.key_offsets[1..], &ranks));
            let create_run = |((probe_row, start), end): ((u32, u32), u32)| Run {
                probe_row,
                start: position_base + start,
                len: end - start,
            };
            return Candidates::Runs(probe_rows.into_iter().zip(starts).zip(ends).map(create_run).collect());
        }
        Candidates::Pairs(RowPairs::new(
            probe_rows,
            if self.is_identity { ranks } else { gather(&self.build_row_ids, &ranks) },
        ))
    }
}
