//! Assigns dense group IDs to distinct keys, in order of first appearance.
//!
//! Where it is cheap, a batch is first reduced to one row per code combination or run (`key_dedup`). The rows are
//! then looked up in the simplest index that can represent all keys so far (`index`), which is rebuilt when a batch
//! does not fit it. Neither choice affects the group IDs.

mod index;
mod key_dedup;

use index::GroupIndex;

use super::accumulator::GroupIds;
use super::state_vector::{StateVector, widen_booleans};
use crate::table::{Batch, Column, LazyColumn, PhysicalType, SelectionVector};

pub(in crate::exec) struct GroupTable {
    key_types: Vec<PhysicalType>,
    keys: Vec<StateVector>,
    len: usize,
    index: GroupIndex,
    /// The memory limit for a direct-address index, which trades memory for speed.
    max_index_bytes: usize,
    group_ids: Vec<u32>,
}

impl GroupTable {
    /// Creates a table without groups or, if `key_types` is empty, with a single group.
    pub fn new(key_types: &[PhysicalType], max_index_bytes: usize) -> Self {
        let keys = key_types.iter().map(|&key_type| StateVector::new(key_type)).collect();
        let (len, index) = (usize::from(key_types.is_empty()), GroupIndex::Ascending { last_key: None });
        Self { key_types: key_types.to_vec(), keys, len, index, max_index_bytes, group_ids: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the memory used by the keys, plus the worst-case size of the index.
    pub fn memory_bytes(&self) -> usize {
        self.keys.iter().map(StateVector::memory_bytes).sum::<usize>() + index::BYTES_PER_GROUP * self.len
    }

    /// Returns the first key column if it is a non-NULL integer and the groups appeared in its order.
    pub fn get_sorted_first_keys(&self) -> Option<&[i64]> {
        self.keys.first()?.as_ints().filter(|keys| keys.is_sorted())
    }

    /// Returns the group ID of each row of `keys`, inserting new groups. `row_count` must be positive.
    pub fn assign_group_ids(&mut self, keys: &[LazyColumn], row_count: usize) -> GroupIds<'_> {
        if keys.is_empty() {
            self.group_ids.resize(row_count, 0);
            return GroupIds { ids: &self.group_ids, new_groups: 0..1 };
        }
        let old_group_count = self.len;
        let mut group_ids = std::mem::take(&mut self.group_ids);
        let find_runs = || {
            if matches!(self.index, GroupIndex::Hash(_)) { key_dedup::classify_by_runs(keys, row_count) } else { None }
        };
        match key_dedup::classify_by_codes(keys, row_count).or_else(find_runs) {
            Some(key_classes) => {
                let representatives = Batch::new(keys.iter().cloned(), row_count)
                    .take(SelectionVector::new(key_classes.first_rows.clone()));
                self.find_or_insert(representatives.columns(), &mut group_ids);
                group_ids = key_classes.expand_group_ids(&group_ids);
            }
            None => self.find_or_insert(keys, &mut group_ids),
        }
        self.group_ids = group_ids;
        GroupIds { ids: &self.group_ids, new_groups: old_group_count..self.len }
    }

    fn find_or_insert(&mut self, keys: &[LazyColumn], group_ids: &mut Vec<u32>) {
        let columns: Vec<Column> = keys.iter().map(|key| widen_booleans(key.get_decoded())).collect();
        while !self.try_find_or_insert(&columns, group_ids) {
            let keys = std::mem::replace(
                &mut self.keys,
                self.key_types.iter().map(|&key_type| StateVector::new(key_type)).collect(),
            );
            let len = std::mem::take(&mut self.len);
            let existing_keys: Vec<Column> =
                keys.into_iter().map(|key_vector| widen_booleans(&key_vector.finish().slice(0, len))).collect();
            loop {
                self.index = self.index.create_replacement(&existing_keys, &columns, self.max_index_bytes);
                if self.try_find_or_insert(&existing_keys, group_ids) {
                    break;
                }
                self.keys = self.key_types.iter().map(|&key_type| StateVector::new(key_type)).collect();
            }
        }
    }

    /// Returns `false` if the index cannot distinguish the keys in `columns`. The index is then invalid, and `keys`
    /// may have entries beyond `len`.
    fn try_find_or_insert(&mut self, columns: &[Column], group_ids: &mut Vec<u32>) -> bool {
        group_ids.resize(columns[0].len(), 0);
        let Some(new_group_rows) = self.index.assign_group_ids(columns, self.len, group_ids) else { return false };
        self.keys.iter_mut().zip(columns).for_each(|(key_vector, column)| key_vector.extend(column, &new_group_rows));
        let is_verified = self.index.is_exact()
            || self.keys.iter().zip(columns).all(|(key_vector, column)| key_vector.are_rows_equal(column, group_ids));
        self.len += if is_verified { new_group_rows.len() } else { 0 };
        is_verified
    }

    pub fn finish(self) -> Vec<Column> {
        self.keys.into_iter().map(StateVector::finish).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_with_colliding_hashes_get_different_group_ids() {
        let texts = |texts: &[&str]| Column::new(texts.iter().collect::<crate::table::Text>(), None);
        let mut groups = GroupTable::new(&[PhysicalType::Text], 0);
        assert_eq!(groups.assign_group_ids(&[texts(&["a", "b"]).into()], 2).ids, [0, 1]);
        // Replacing the stored key simulates a hash collision between `x` and `b`.
        groups.keys[0].set_values(&[1], &texts(&["x"]), &[0]);
        assert_eq!(groups.assign_group_ids(&[texts(&["b", "c", "x", "a"]).into()], 4).ids, [2, 3, 1, 0]);
    }
}
