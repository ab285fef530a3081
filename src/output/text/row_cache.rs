//! An LRU cache of formatted rows for small sources that many batches select from, such as the dimension table of a
//! join.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::cells::FormattedDictionary;
use crate::runtime::parallel::lock;
use crate::table::{Encoded, LazyColumn};

/// The text of a larger source would not stay in the CPU cache, and gathering from its encoded columns is faster.
const MAX_SOURCE_ROWS: usize = 1 << 17;
const MAX_SOURCE_BYTES: usize = 8 << 20;
const MAX_ENTRIES: usize = 32;

#[derive(Default)]
pub(super) struct RowCache(Mutex<Vec<Entry>>);

struct Entry {
    columns: Range<usize>,
    /// Identifies the sources by address. The weak references prevent those addresses from being reused.
    sources: Vec<Weak<Encoded>>,
    selected_row_count: usize,
    dictionary: Arc<OnceLock<Option<Arc<FormattedDictionary>>>>,
}

impl RowCache {
    /// Returns the formatted source rows of the adjacent `columns`, which share a selection vector. `format` is called
    /// only after twice the source's row count has been selected, so it never costs much more than it saves.
    pub fn get_or_format(
        &self,
        batch: &[LazyColumn],
        columns: Range<usize>,
        format: impl FnOnce() -> FormattedDictionary,
    ) -> Option<Arc<FormattedDictionary>> {
        let column_group = &batch[columns.clone()];
        let source_row_count = column_group[0].source().len();
        if !(1..=MAX_SOURCE_ROWS).contains(&source_row_count) {
            return None;
        }
        let mut entries = lock(&self.0);
        entries.retain(|entry| entry.sources[0].strong_count() > 0);
        let iter_addresses = || column_group.iter().map(|column| Arc::as_ptr(column.source()));
        let is_match =
            |entry: &Entry| entry.columns == columns && entry.sources.iter().map(Weak::as_ptr).eq(iter_addresses());
        let mut entry = entries.iter().position(is_match).map(|index| entries.remove(index)).unwrap_or_else(|| Entry {
            columns,
            sources: column_group.iter().map(|column| Arc::downgrade(column.source())).collect(),
            selected_row_count: 0,
            dictionary: Arc::default(),
        });
        entry.selected_row_count += column_group[0].len();
        let dictionary = (entry.selected_row_count >= 2 * source_row_count).then(|| Arc::clone(&entry.dictionary));
        entries.insert(0, entry);
        entries.truncate(MAX_ENTRIES);
        drop(entries);
        let is_small =
            || column_group.iter().map(|column| column.source().size_bytes()).sum::<usize>() <= MAX_SOURCE_BYTES;
        dictionary?.get_or_init(|| is_small().then(|| Arc::new(format()))).clone()
    }
}
