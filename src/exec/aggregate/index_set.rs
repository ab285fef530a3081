//! A minimal insertion-ordered set.

use std::hash::Hash;

use hashbrown::HashMap;

/// Distinct items in insertion order.
pub(in crate::exec) struct IndexSet<T> {
    pub items: Vec<T>,
    index_by_item: HashMap<T, usize>,
}

impl<T> Default for IndexSet<T> {
    fn default() -> Self {
        Self { items: Vec::new(), index_by_item: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> IndexSet<T> {
    /// Returns the index of `item` in `items`, appending it if it is new.
    pub fn get_or_insert_index(&mut self, item: T) -> usize {
        *self.index_by_item.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}
