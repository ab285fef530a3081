//! Finds the bounds of RANGE frames with a value offset, by searching a partition's sorted keys.

use std::ops::Range;

use crate::exec::sort::{RowBuffer, SortColumn};
use crate::runtime::Result;
use crate::table::{Batch, Column};

/// A galloping search. Consecutive bounds are usually close, so the keys around the last result are cached.
pub(super) struct RangeBoundSearch<'a> {
    buffer: &'a RowBuffer,
    sort_column: SortColumn,
    cached_rows: Range<usize>,
    cached_keys: Batch,
    last_position: usize,
}

impl<'a> RangeBoundSearch<'a> {
    pub fn new(buffer: &'a RowBuffer, sort_column: SortColumn) -> Self {
        Self { buffer, sort_column, cached_rows: 0..0, cached_keys: Batch::default(), last_position: 0 }
    }

    /// Returns the first position in `rows` whose key sorts at or after `values[value_index]`, or strictly after it if
    /// `is_upper_bound`.
    pub fn find_bound(
        &mut self,
        rows: Range<usize>,
        values: &Column,
        value_index: usize,
        is_upper_bound: bool,
    ) -> Result<usize> {
        let is_before_bound = |position: usize| -> Result<bool> {
            let compare_key =
                |keys: &Batch, row| self.sort_column.to_key(keys.get_column(0)).compare(row, values, value_index);
            let ordering = match self.cached_rows.contains(&position) {
                true => compare_key(&self.cached_keys, position - self.cached_rows.start),
                false => {
                    compare_key(&self.buffer.read_range(position..position + 1, &[self.sort_column.column_index])?, 0)
                }
            };
            Ok(ordering.is_lt() || (is_upper_bound && ordering.is_eq()))
        };
        // Gallop forward from the last result, unless the bound precedes it.
        let (mut low, mut high) = (rows.start, rows.end);
        let start = self.last_position.clamp(low, high);
        if start > low && !is_before_bound(start - 1)? {
            high = start - 1;
        } else {
            let mut step = 1;
            low = start;
            while low + step <= high && is_before_bound(low + step - 1)? {
                (low, step) = (low + step, 2 * step);
            }
            high = high.min(low + step - 1);
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_before_bound(middle)? { low = middle + 1 } else { high = middle }
        }
        self.last_position = low;
        if !(self.cached_rows.start..=self.cached_rows.end).contains(&low) || self.cached_rows.is_empty() {
            self.cached_rows = low.saturating_sub(1)..self.buffer.row_count().min(low + self.buffer.block_rows());
            self.cached_keys = self.buffer.read_range(self.cached_rows.clone(), &[self.sort_column.column_index])?;
        }
        Ok(low)
    }
}
