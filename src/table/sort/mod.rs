//! Stable, parallel in-memory sort on normalized keys.
//!
//! Each row's sort keys are encoded as a sequence of 64-bit words with the same order (`normalized_keys`), so no row
//! comparator is needed. Rows are radix-sorted by their first word (`radix`), and only tied rows are sorted by the
//! following words (`ties`). Small inputs stay on the calling thread. Nothing here spills: the caller must budget
//! [`BYTES_PER_ROW`] for each row.

mod normalized_keys;
mod ordinal;
mod radix;
#[cfg(test)]
mod tests;
mod ties;

use std::cmp::Ordering;

pub use ordinal::Ordinals;

use super::Column;
use crate::runtime::{Context, Result};

/// The working memory that [`sort_indices`] needs per row, including its result.
pub const BYTES_PER_ROW: usize = 24;

/// A column to sort by. `nulls_first` is independent of `descending`.
#[derive(Debug, Clone, Copy)]
pub struct KeyColumn<'a> {
    pub column: &'a Column,
    pub descending: bool,
    pub nulls_first: bool,
}

impl<'a> KeyColumn<'a> {
    pub fn ascending(column: &'a Column) -> Self {
        Self { column, descending: false, nulls_first: false }
    }

    /// Compares `row` of this column with `other_row` of `other`, which must have the same physical type.
    #[inline]
    pub fn compare(&self, row: usize, other: &Column, other_row: usize) -> Ordering {
        let (ordering, is_reversed) = match (self.column.is_null(row), other.is_null(other_row)) {
            (false, false) => (self.column.values.compare(row, &other.values, other_row), self.descending),
            (is_null, is_other_null) => (is_null.cmp(&is_other_null), self.nulls_first),
        };
        if is_reversed { ordering.reverse() } else { ordering }
    }
}

/// Returns the permutation of `0..row_count` that stably sorts the rows by `keys`.
pub fn sort_indices(keys: &[KeyColumn], row_count: usize, context: &Context) -> Result<Vec<u32>> {
    ties::sort_rows(&normalized_keys::NormalizedKeys::new(keys, context)?, row_count, context)
}

/// Stably sorts `words` in ascending order, and returns them with the original index of each.
pub fn sort_words(words: &[u64], context: &Context) -> Result<(Vec<u64>, Vec<u32>)> {
    let (mut sorted, mut row_indices) = (vec![0; words.len()], vec![0; words.len()]);
    radix::sort_into(words, None, radix::SortEntries { words: &mut sorted, rows: &mut row_indices }, context)?;
    Ok((sorted, row_indices))
}
