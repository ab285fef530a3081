//! Removes the rows that are not data from the blocks that a reader returns.

use super::RowLocation;
use crate::input::raw_fields::RawFields;
use crate::input::reader::RawColumn;
use crate::table::{Encoded, SelectionVector, gather};

/// The block index and row index of each excluded row of a file, sorted.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ExcludedRows(Vec<(usize, usize)>);

impl<'a> FromIterator<&'a RowLocation> for ExcludedRows {
    fn from_iter<I: IntoIterator<Item = &'a RowLocation>>(locations: I) -> Self {
        let mut rows: Vec<_> =
            locations.into_iter().map(|location| (location.block_index, location.row_index)).collect();
        rows.sort_unstable();
        Self(rows)
    }
}

impl ExcludedRows {
    fn get_block_rows(&self, block_index: usize) -> &[(usize, usize)] {
        let [start, end] =
            [block_index, block_index + 1].map(|block_index| self.0.partition_point(|row| row.0 < block_index));
        &self.0[start..end]
    }

    pub fn count_in_block(&self, block_index: usize) -> usize {
        self.get_block_rows(block_index).len()
    }

    /// Returns the remaining ones of a block's `row_count` rows, or `None` if all remain.
    fn list_remaining(&self, block_index: usize, row_count: usize) -> Option<Vec<u32>> {
        let mut excluded = self.get_block_rows(block_index).iter().peekable();
        excluded.peek()?;
        Some((0..row_count as u32).filter(|&row| excluded.next_if(|next| next.1 == row as usize).is_none()).collect())
    }

    pub fn filter_values(&self, block_index: usize, values: Encoded) -> Encoded {
        match self.list_remaining(block_index, values.len()) {
            Some(rows) => values.take(&SelectionVector::new(rows)),
            None => values,
        }
    }

    /// Calls `visit` with `column` of the block `block_index`, without the excluded rows.
    pub fn filter_column<T>(&self, block_index: usize, column: RawColumn, visit: impl FnOnce(RawColumn) -> T) -> T {
        match column {
            RawColumn::Typed(values) => visit(RawColumn::Typed(self.filter_values(block_index, values))),
            RawColumn::Text(fields) => match self.list_remaining(block_index, fields.len()) {
                Some(rows) => {
                    let (starts, ends) = (gather(fields.starts, &rows), gather(fields.ends, &rows));
                    visit(RawColumn::Text(RawFields { starts: &starts, ends: &ends, ..fields }))
                }
                None => visit(RawColumn::Text(fields)),
            },
        }
    }
}
