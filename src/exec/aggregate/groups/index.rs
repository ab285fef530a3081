//! Three indexes that map a key to its group ID: for ascending keys, by direct addressing, and by hashing.
//!
//! They grow as keys arrive. The tables of [`crate::join::hash`] are built once from all their keys, and their files
//! give the measurements by which neither kind can replace the other.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::runtime::cpu::{prefetch, run_vectorized};
use crate::table::hash::mix_bits;
use crate::table::{Column, PhysicalType, Values, View, find_int_range, to_float_sort_key};

/// The index memory per group: one hash, plus the slots of a hash table at its lowest load factor.
pub(super) const BYTES_PER_GROUP: usize = 40;

pub(super) enum GroupIndex {
    /// A single integer key that has never decreased, so that each new value starts a new group.
    Ascending {
        last_key: Option<i64>,
    },
    DirectAddress(DirectAddressIndex),
    Hash(HashIndex),
}

impl GroupIndex {
    /// Writes each row's group ID to `group_ids`, numbering new groups from `group_count`. Returns the first row of
    /// each new group, or `None` if this index cannot represent the keys in `columns`.
    pub fn assign_group_ids(
        &mut self,
        columns: &[Column],
        group_count: usize,
        group_ids: &mut [u32],
    ) -> Option<Vec<u32>> {
        match (self, columns) {
            (Self::Ascending { last_key }, [Column { values: Values::Int(keys), nulls: None }]) => {
                let first_key = *keys.first()?;
                if *last_key > Some(first_key) || !keys.is_sorted() {
                    return None;
                }
                let (mut new_group_rows, mut new_group_count) = (vec![0; keys.len() + 1], 0);
                let mut previous_key = last_key.unwrap_or(!first_key);
                for (row, (id, &key)) in group_ids.iter_mut().zip(keys).enumerate() {
                    new_group_rows[new_group_count] = row as u32;
                    new_group_count += usize::from(key != previous_key);
                    (*id, previous_key) = ((group_count + new_group_count - 1) as u32, key);
                }
                *last_key = Some(previous_key);
                new_group_rows.truncate(new_group_count);
                Some(new_group_rows)
            }
            (Self::Ascending { .. }, _) => None,
            (Self::DirectAddress(direct_index), _) => direct_index.assign_group_ids(columns, group_count, group_ids),
            (Self::Hash(hash_index), _) => Some(hash_index.assign_group_ids(columns, group_ids)),
        }
    }

    /// Returns whether rows with the same group ID are guaranteed to have equal keys.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Hash(HashIndex { is_exact: false, .. }))
    }

    /// Creates an empty index for `existing_keys` and `new_keys`, after this index has failed on `new_keys`.
    pub fn create_replacement(&self, existing_keys: &[Column], new_keys: &[Column], max_index_bytes: usize) -> Self {
        let old_ranges = match self {
            Self::Ascending { .. } => Some(&[][..]),
            Self::DirectAddress(direct_index) => Some(&direct_index.key_ranges[..]),
            Self::Hash(_) => None,
        };
        let max_slots = (64 * (existing_keys[0].len() + new_keys[0].len()))
            .min(max_index_bytes / 4)
            .min(DirectAddressIndex::MAX_SLOTS);
        let direct_index = old_ranges
            .and_then(|key_ranges| DirectAddressIndex::from_keys(existing_keys, new_keys, key_ranges, max_slots));
        direct_index.map_or_else(|| Self::Hash(HashIndex::new()), Self::DirectAddress)
    }
}

/// A slot for every combination of integer keys within `key_ranges`. A slot stores its group ID plus one, or 0.
pub(super) struct DirectAddressIndex {
    key_ranges: Vec<KeyRange>,
    slots: Vec<u32>,
}

/// The key values `min..min + size`. NULL has the offset `size`.
#[derive(Clone, Copy)]
struct KeyRange {
    min: i64,
    size: u32,
}

impl DirectAddressIndex {
    const MAX_SLOTS: usize = 1 << 20;

    fn from_keys(
        existing_keys: &[Column],
        new_keys: &[Column],
        old_ranges: &[KeyRange],
        max_slots: usize,
    ) -> Option<Self> {
        let compute_key_range = |key_index: usize| {
            (new_keys[key_index].values.physical_type() == PhysicalType::Int).then_some(())?;
            let ranges = [&existing_keys[key_index], &new_keys[key_index]]
                .map(|column| find_int_range(column.as_ints(), column.nulls.as_ref()));
            let combined_range = ranges.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            let (min, max) = combined_range.unwrap_or_default();
            let span = max.checked_sub(min)?;
            // An exceeded range at least doubles, which bounds the number of rebuilds.
            let margin = match old_ranges.get(key_index) {
                Some(&old_range) if old_range.min <= min && max.abs_diff(old_range.min) < old_range.size.into() => {
                    return Some(old_range);
                }
                Some(_) => span / 2 + 1,
                None => span / 32,
            };
            let (min, end) = (min.checked_sub(margin)?, max.checked_add(margin + 1)?);
            Some(KeyRange { min, size: end.abs_diff(min).try_into().ok()? })
        };
        let key_ranges: Vec<KeyRange> = (0..new_keys.len()).map(compute_key_range).collect::<Option<_>>()?;
        let slot_count =
            key_ranges.iter().try_fold(1usize, |slot_count, range| slot_count.checked_mul(range.size as usize + 1))?;
        (slot_count <= max_slots).then(|| Self { key_ranges, slots: vec![0; slot_count] })
    }

    fn assign_group_ids(&mut self, columns: &[Column], group_count: usize, group_ids: &mut [u32]) -> Option<Vec<u32>> {
        group_ids.fill(0);
        for (column, &KeyRange { min, size }) in columns.iter().zip(&self.key_ranges) {
            let offsets = column.as_ints().iter().map(|key| key.wrapping_sub(min) as u64);
            let mut is_in_range = true;
            let mut add_key_offset = |slot: &mut u32, offset: u64, is_null: bool| {
                is_in_range &= is_null | (offset < size.into());
                *slot = (*slot * (size + 1)).wrapping_add(if is_null { size } else { offset as u32 });
            };
            let slots = group_ids.iter_mut().zip(offsets);
            match &column.nulls {
                Some(nulls) => {
                    slots.zip(nulls).for_each(|((slot, offset), is_valid)| add_key_offset(slot, offset, !is_valid))
                }
                None => run_vectorized(
                    #[inline(always)]
                    || slots.for_each(|(slot, offset)| add_key_offset(slot, offset, false)),
                ),
            }
            if !is_in_range {
                return None;
            }
        }
        // Branchless, because whether a key is new is hard to predict.
        let (slots, mut new_group_rows, mut new_group_count) = (&mut self.slots[..], vec![0; group_ids.len() + 1], 0);
        for (row, id) in group_ids.iter_mut().enumerate() {
            let slot = &mut slots[*id as usize];
            let is_new = *slot == 0;
            new_group_rows[new_group_count] = row as u32;
            new_group_count += usize::from(is_new);
            *slot = std::hint::select_unpredictable(is_new, (group_count + new_group_count) as u32, *slot);
            *id = *slot - 1;
        }
        new_group_rows.truncate(new_group_count);
        Some(new_group_rows)
    }
}

/// Identifies keys by a 64-bit hash alone, so the caller must verify the group IDs. The hash has a random seed: no
/// input can force a collision, and an accidental one is resolved by rebuilding with a new seed.
pub(super) struct HashIndex {
    seed: RandomState,
    /// Linear probing on the hash's high bits. A slot stores its group ID plus one, or 0.
    slots: Vec<u32>,
    /// The hash of each group's key.
    hashes: Vec<u64>,
    /// Whether every key so far has been a single non-NULL 64-bit number, for which the hash is injective.
    is_exact: bool,
}

impl HashIndex {
    /// How many rows ahead a slot is prefetched.
    const PREFETCH_DISTANCE: usize = 16;

    fn new() -> Self {
        Self { seed: RandomState::default(), slots: Vec::new(), hashes: Vec::new(), is_exact: true }
    }

    fn assign_group_ids(&mut self, columns: &[Column], group_ids: &mut [u32]) -> Vec<u32> {
        self.is_exact &= matches!(columns, [Column { values: Values::Int(_) | Values::Float(_), nulls: None }]);
        let hashes = self.hash_rows(columns);
        self.reserve(hashes.len());
        let (slots, group_hashes) = (&mut self.slots[..], &mut self.hashes);
        let (shift, mask) = (u64::BITS - slots.len().ilog2(), slots.len() - 1);
        let mut new_group_rows = Vec::with_capacity(hashes.len());
        for (row, (id, &hash)) in group_ids.iter_mut().zip(&hashes).enumerate() {
            prefetch(
                slots,
                hashes.get(row + Self::PREFETCH_DISTANCE).map_or(0, |next_hash| (next_hash >> shift) as usize),
            );
            let mut slot = (hash >> shift) as usize;
            *id = loop {
                match slots[slot].checked_sub(1) {
                    Some(group) if group_hashes[group as usize] == hash => break group,
                    Some(_) => slot = (slot + 1) & mask,
                    None => {
                        group_hashes.push(hash);
                        new_group_rows.push(row as u32);
                        slots[slot] = group_hashes.len() as u32;
                        break slots[slot] - 1;
                    }
                }
            };
        }
        new_group_rows
    }

    /// Grows the table for `additional` groups. The load factor stays low, as a second probe costs a branch miss.
    fn reserve(&mut self, additional: usize) {
        let slot_count = (4 * self.hashes.len() + 2 * additional).max(16).next_power_of_two();
        if slot_count <= self.slots.len() {
            return;
        }
        self.slots = vec![0; slot_count];
        let shift = u64::BITS - slot_count.ilog2();
        for (group, hash) in (1..).zip(&self.hashes) {
            let mut slot = (hash >> shift) as usize;
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (slot_count - 1);
            }
            self.slots[slot] = group;
        }
    }

    fn hash_rows(&self, columns: &[Column]) -> Vec<u64> {
        let seed = &self.seed;
        let normalize_column = |column: &Column| {
            let mut normalized_keys: Vec<u64> = match &column.values {
                Values::Int128(values) => values.iter().map(|&value| seed.hash_one(value)).collect(),
                Values::Float(values) => values.iter().map(|&value| to_float_sort_key(value) as u64).collect(),
                Values::Text(text) => {
                    let hash_view = |view: &u128| match View(*view).is_inline() {
                        true => seed.hash_one(view),
                        false => seed.hash_one(text.resolve(view)),
                    };
                    text.views().iter().map(hash_view).collect()
                }
                _ => bytemuck::cast_slice(column.as_ints()).to_vec(),
            };
            if let Some(nulls) = &column.nulls {
                // These bytes are not valid UTF-8, so they differ from every value.
                let null_hash = seed.hash_one(&[0xffu8; 17][..]);
                (!nulls.inner()).set_indices().for_each(|row| normalized_keys[row] = null_hash);
            }
            normalized_keys
        };
        let mut hashes = normalize_column(&columns[0]);
        for column in &columns[1..] {
            hashes
                .iter_mut()
                .zip(normalize_column(column))
                .for_each(|(hash, normalized_key)| *hash = seed.hash_one((*hash, normalized_key)));
        }
        let salt = seed.hash_one(0u8);
        run_vectorized(
            #[inline(always)]
            || hashes.iter_mut().for_each(|hash| *hash = mix_bits(*hash ^ salt)),
        );
        hashes
    }
}
