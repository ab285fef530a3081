//! Sort orders over the columns of a batch, and the in-memory sort.

use std::cmp::Ordering;

use arrow_buffer::BooleanBuffer;

use crate::plan::SortKey;
use crate::runtime::{Context, Result, parallel};
use crate::table::sort::{self, KeyColumn};
use crate::table::{
    BATCH_ROWS, Batch, Codes, Column, Encoded, Encoding, LazyColumn, PhysicalType, SelectionVector, Values,
    to_float_sort_key,
};
use crate::with_codes;

/// A sort key, identified by its column index in the batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::exec) struct SortColumn {
    pub column_index: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortColumn {
    pub fn ascending(column_index: usize) -> Self {
        Self { column_index, descending: false, nulls_first: false }
    }

    /// Sorts by `column_index`, with the direction and NULL order of `key`.
    pub fn from_sort_key(column_index: usize, key: &SortKey) -> Self {
        Self { column_index, descending: key.descending, nulls_first: key.nulls_first }
    }

    pub fn to_key(self, column: &Column) -> KeyColumn<'_> {
        KeyColumn { column, descending: self.descending, nulls_first: self.nulls_first }
    }
}

#[derive(Debug, Clone)]
pub(in crate::exec) struct SortOrder {
    pub columns: Vec<SortColumn>,
    /// The types of all the batch's columns, including those that are not keys.
    pub physical_types: Vec<PhysicalType>,
}

impl SortOrder {
    /// Concatenates and sorts `batches`. The result is a selection; its values are not gathered.
    pub(super) fn sort_batches(&self, batches: Vec<Batch>, context: &Context) -> Result<Batch> {
        let combined = self.concat_batches(batches, context)?;
        let row_indices = self.sort_row_indices(&combined, context)?;
        Ok(if row_indices.is_sorted() { combined } else { combined.take(SelectionVector::new(row_indices)) })
    }

    /// Concatenates like [`Batch::concat`], but checks for cancellation before each column.
    pub(super) fn concat_batches(&self, batches: Vec<Batch>, context: &Context) -> Result<Batch> {
        let concat_column = |(column_index, &physical_type): (usize, &PhysicalType)| {
            let batch_columns: Vec<&LazyColumn> = batches.iter().map(|batch| &batch.columns()[column_index]).collect();
            context.check_cancelled().map(|()| Encoded::concat(physical_type, &batch_columns))
        };
        let columns: Vec<Encoded> = self.physical_types.iter().enumerate().map(concat_column).collect::<Result<_>>()?;
        Ok(Batch::new(columns, batches.iter().map(Batch::row_count).sum()))
    }

    /// Returns the row indices of `batch` in sorted order.
    pub(super) fn sort_row_indices(&self, batch: &Batch, context: &Context) -> Result<Vec<u32>> {
        let columns = self
            .columns
            .iter()
            .map(|sort_column| decode_sort_column(batch.columns()[sort_column.column_index].gather_encoded(), context));
        let columns: Vec<Column> = columns.collect::<Result<_>>()?;
        let keys: Vec<KeyColumn> =
            self.columns.iter().zip(&columns).map(|(sort_column, column)| sort_column.to_key(column)).collect();
        sort::sort_indices(&keys, batch.row_count(), context)
    }

    /// Returns the indices of the key columns, and the equivalent order for a batch of only those columns.
    pub(super) fn project_keys(&self) -> (Vec<usize>, Self) {
        let key_columns: Vec<usize> = self.columns.iter().map(|sort_column| sort_column.column_index).collect();
        let sort_column = self
            .columns
            .iter()
            .enumerate()
            .map(|(column_index, &sort_column)| SortColumn { column_index, ..sort_column })
            .collect();
        let physical_types = key_columns.iter().map(|&column_index| self.physical_types[column_index]).collect();
        (key_columns, Self { columns: sort_column, physical_types })
    }

    pub(super) fn compare_rows(&self, batch: &Batch, row: usize, other: &Batch, other_row: usize) -> Ordering {
        let compare_column = |sort_column: &SortColumn| {
            sort_column.to_key(batch.get_column(sort_column.column_index)).compare(
                row,
                other.get_column(sort_column.column_index),
                other_row,
            )
        };
        self.columns.iter().map(compare_column).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// Returns a flat column that sorts like `encoded`. Dictionary codes are replaced by the ranks of their values.
fn decode_sort_column(encoded: Encoded, context: &Context) -> Result<Column> {
    let integers = match &encoded.encoding {
        Encoding::FrameOfReference { offsets, .. } => map_codes_parallel(offsets, i64::from, context)?,
        Encoding::Dictionary { values, codes } if values.len() <= codes.len() => {
            let values = Column::new(values.clone(), None);
            let order = sort::sort_indices(&[KeyColumn::ascending(&values)], values.len(), context)?;
            let is_new_value = find_value_changes(&values.take(&order));
            let (mut ranks, mut rank) = (vec![0; order.len()], 0);
            for (&code, is_new) in order.iter().zip(&is_new_value) {
                rank += i64::from(is_new);
                ranks[code as usize] = rank;
            }
            map_codes_parallel(codes, |code| ranks[code as usize], context)?
        }
        _ => return Ok(encoded.decode()),
    };
    Ok(Column::new(integers, encoded.nulls))
}

/// A parallel version of [`Codes::map`].
fn map_codes_parallel(codes: &Codes, map_code: impl Fn(u32) -> i64 + Sync, context: &Context) -> Result<Vec<i64>> {
    fn map_codes(codes: &[impl Copy + Into<u32>], integers: &mut [i64], map_code: impl Fn(u32) -> i64) {
        integers.iter_mut().zip(codes).for_each(|(slot, &code)| *slot = map_code(code.into()));
    }
    const TASK_ROWS: usize = 8 * BATCH_ROWS;
    let mut integers = vec![0; codes.len()];
    parallel::map_each(integers.chunks_mut(TASK_ROWS).enumerate(), |(task, integers)| {
        with_codes!(codes, codes => map_codes(&codes[task * TASK_ROWS..], integers, &map_code));
        context.check_cancelled()
    })?;
    Ok(integers)
}

/// Returns a mask of the rows that differ from the previous row, including row 0. NULL equals NULL.
pub(in crate::exec) fn find_value_changes(column: &Column) -> BooleanBuffer {
    fn mark_changes(row_count: usize, are_different: impl Fn(usize, usize) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(row_count, |row| row == 0 || are_different(row - 1, row))
    }
    let row_count = column.len();
    let value_changes = match &column.values {
        Values::Bool(values) => mark_changes(row_count, |a, b| values.value(a) != values.value(b)),
        Values::Int(values) => mark_changes(row_count, |a, b| values[a] != values[b]),
        Values::Int128(values) => mark_changes(row_count, |a, b| values[a] != values[b]),
        Values::Float(values) => {
            mark_changes(row_count, |a, b| to_float_sort_key(values[a]) != to_float_sort_key(values[b]))
        }
        Values::Text(text) => mark_changes(row_count, |a, b| !text.is_equal(a, text, b)),
    };
    match &column.nulls {
        Some(nulls) => {
            &(&value_changes & nulls.inner()) | &mark_changes(row_count, |a, b| nulls.is_null(a) != nulls.is_null(b))
        }
        None => value_changes,
    }
}
