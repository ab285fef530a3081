//! The hash table for one bucket, which maps a key's hash to the [match range](pack_match_range) of its build rows.
//!
//! It uses open addressing with linear probing. Lookups are branch-free: one pass tests the home slot of every hash and
//! collects those that collided, and each later pass tests the next slot for those that remain.
//!
//! Aggregation has a hash table of its own, because it inserts as it looks up and must grow. Growing these 16-byte slots
//! made the insertion of distinct keys 1.5 to 2.3 times slower than with its 4-byte slots. Conversely, the indirection of
//! its slots made a join's lookups 1.5 times slower with 200,000 build rows.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::partition_buffer::{Segment, iter_entries};
use crate::join::candidates::{INDIRECT_BASE, pack_match_range};
use crate::runtime::cpu::{prefetch, run_vectorized};

/// The most hashes to pass to [`look_up_hashes`] at once, so that its buffers stay in the L1 cache.
pub const LOOKUP_BATCH_LEN: usize = 2048;

/// A hash and its match range. An empty slot has the match range 0.
pub type Slot = [u64; 2];

/// A random odd multiplier for slot selection, so that keys cannot be crafted to collide. It does not affect results.
static MULTIPLIER: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0) | 1);

/// The range of slots that holds one bucket's table within a shared array.
#[derive(Clone, Copy)]
pub struct SlotRange {
    pub start: u32,
    pub len: u32,
}

impl SlotRange {
    /// Returns the slot count for a bucket of `row_count` rows. The load factor is lower if `total_row_count` is small,
    /// since the extra slots then cause no cache misses.
    pub fn required_len(row_count: usize, total_row_count: usize) -> usize {
        (if total_row_count <= 1 << 14 { 4 } else { 2 }) * row_count + 1
    }

    #[inline(always)]
    fn home_slot(self, hash: u64, multiplier: u64) -> u32 {
        self.start + (((hash.wrapping_mul(multiplier) >> 32) * u64::from(self.len)) >> 32) as u32
    }

    #[inline(always)]
    fn next_slot(self, slot: u32) -> u32 {
        if slot + 1 == self.start + self.len { self.start } else { slot + 1 }
    }
}

/// Inserts the rows of `build_segments` into `slots`, which must be empty, and returns whether any key has duplicates.
/// The rows of such a key are stored contiguously in `build_row_ids`, which starts at `id_offset` in the array for the
/// whole index.
pub fn insert_rows(
    slots: &mut [Slot],
    build_segments: &[Segment],
    build_row_ids: &mut [u32],
    id_offset: usize,
) -> bool {
    const LEN_INCREMENT: u64 = 1 << 32;
    let (slot_range, multiplier) = (SlotRange { start: 0, len: slots.len() as u32 }, *MULTIPLIER);
    // For each row after the first with its key: the slot index, the index among that key's rows, and the row index.
    let mut duplicates: Vec<[u32; 3]> = Vec::new();
    iter_entries(build_segments).for_each(|(hash, row)| {
        let mut slot_index = slot_range.home_slot(hash, multiplier);
        loop {
            let [stored_hash, match_range] = &mut slots[slot_index as usize];
            if *match_range == 0 {
                return (*stored_hash, *match_range) = (hash, pack_match_range(row, 1));
            }
            if *stored_hash == hash {
                duplicates.push([slot_index, (*match_range >> 32) as u32, row]);
                return *match_range += LEN_INCREMENT;
            }
            slot_index = slot_range.next_slot(slot_index);
        }
    });
    let mut end = 0;
    let position_base = INDIRECT_BASE + id_offset as u32;
    for &[slot_index, duplicate_index, row] in &duplicates {
        let match_range = &mut slots[slot_index as usize][1];
        if duplicate_index == 1 {
            let len = (*match_range >> 32) as u32;
            build_row_ids[end as usize] = *match_range as u32;
            *match_range = pack_match_range(position_base + end, len);
            end += len;
        }
        build_row_ids[(*match_range as u32 - position_base + duplicate_index) as usize] = row;
    }
    !duplicates.is_empty()
}

/// Replaces each element of `hashes` with its match range, or with 0 if it is not in the table.
#[inline(always)]
pub fn look_up_hashes(
    slots: &[Slot],
    slot_range_of: impl Fn(u64) -> SlotRange,
    hashes: &mut [u64],
    scratch: &mut LookupScratch,
) {
    /// The number of lookups to prefetch ahead, which is enough to hide the latency of a cache miss.
    const PREFETCH_DISTANCE: usize = 48;
    let multiplier = *MULTIPLIER;
    let LookupScratch { home_slots, pending } = scratch;
    home_slots.resize(home_slots.len().max(hashes.len() + PREFETCH_DISTANCE), 0);
    pending.resize(pending.len().max(hashes.len()), PendingLookup::default());
    run_vectorized(
        #[inline(always)]
        move || {
            let (home_slots, pending) = (&mut home_slots[..], &mut pending[..]);
            home_slots
                .iter_mut()
                .zip(&*hashes)
                .for_each(|(home, &hash)| *home = slot_range_of(hash).home_slot(hash, multiplier));
            let mut pending_count = 0;
            for (row, ((entry, &slot_index), &prefetch_slot)) in
                hashes.iter_mut().zip(&*home_slots).zip(&home_slots[PREFETCH_DISTANCE..]).enumerate()
            {
                prefetch(slots, prefetch_slot as usize);
                let (hash, [stored_hash, match_range]) = (*entry, slots[slot_index as usize]);
                *entry = std::hint::select_unpredictable(stored_hash == hash, match_range, 0);
                pending[pending_count] = PendingLookup { hash, row: row as u32, slot_index };
                pending_count += usize::from((stored_hash != hash) & (match_range != 0));
            }
            while pending_count > 0 {
                for pending_index in 0..std::mem::take(&mut pending_count) {
                    let PendingLookup { hash, row, slot_index } = pending[pending_index];
                    let slot_index = slot_range_of(hash).next_slot(slot_index);
                    let [stored_hash, match_range] = slots[slot_index as usize];
                    hashes[row as usize] = std::hint::select_unpredictable(stored_hash == hash, match_range, 0);
                    pending[pending_count] = PendingLookup { hash, row, slot_index };
                    pending_count += usize::from((stored_hash != hash) & (match_range != 0));
                }
            }
        },
    );
}

/// Buffers that are reused across calls to [`look_up_hashes`].
#[derive(Default)]
pub struct LookupScratch {
    home_slots: Vec<u32>,
    pending: Vec<PendingLookup>,
}

#[derive(Clone, Copy, Default)]
struct PendingLookup {
    hash: u64,
    row: u32,
    slot_index: u32,
}
