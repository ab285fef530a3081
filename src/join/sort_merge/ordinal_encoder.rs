//! Gives ordinals to the values of a range condition, including those that are wider than 64 bits.

use super::search::partition_point;
use crate::runtime::{Context, Result};
use crate::table::sort::{self, KeyColumn, Ordinals};
use crate::table::{Column, Values};

/// Maps any value to an ordinal that orders it correctly against the values of one reference column.
pub(super) enum OrdinalEncoder {
    /// The type fits in 64 bits, so values are encoded directly.
    Direct,
    /// The ordinal is twice the value's rank among these sorted values, plus 1 if it occurs in them.
    SortedRank(Values),
}

impl OrdinalEncoder {
    pub fn new(column: &Column, context: &Context) -> Result<Self> {
        if !matches!(column.values, Values::Int128(_) | Values::Text(_)) {
            return Ok(Self::Direct);
        }
        let order = sort::sort_indices(&[KeyColumn::ascending(column)], column.len(), context)?;
        Ok(Self::SortedRank(column.values.take(&order[..column.len() - column.null_count()])))
    }

    pub fn encode(&self, column: &Column) -> Ordinals {
        let Self::SortedRank(sorted) = self else { return Ordinals::from_column(column) };
        let rank = |row: usize| {
            let smaller_count =
                partition_point(0, sorted.len(), |index| sorted.compare(index, &column.values, row).is_lt());
            let is_present = smaller_count < sorted.len() && sorted.compare(smaller_count, &column.values, row).is_eq();
            2 * smaller_count as i64 + i64::from(is_present)
        };
        Ordinals { ordinals: (0..column.len()).map(rank).collect(), validity: column.nulls.clone() }
    }
}
