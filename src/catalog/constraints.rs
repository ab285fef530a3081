//! Enforcement of NOT NULL, PRIMARY KEY and UNIQUE constraints.
//!
//! Each unique key stores the hash of every value whose insertion was ever attempted, so a statement normally reads
//! only the rows that it adds or changes. A repeated hash is only a candidate duplicate: it may be a collision, or left
//! over from a failed statement or a deleted row. The chunks that may contain a candidate then verify it by value.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_buffer::BooleanBuffer;
use hashbrown::HashSet;

use super::chunk_index::{ChunkIndex, hash_keys};
use crate::runtime::message_format::quote_value;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::table::{Batch, Chunk, Column, Field, LazyColumn, MemoryTable, PhysicalType, Table, Value, format};

/// With more candidate duplicates than this, scanning every chunk is faster than looking each one up.
const MAX_INDEXED_CANDIDATES: usize = 16;

#[derive(Debug, Clone, Default)]
pub struct Constraints {
    not_null_columns: Vec<usize>,
    keys: Vec<UniqueKey>,
}

#[derive(Debug, Clone)]
struct UniqueKey {
    columns: Vec<usize>,
    hashes: Arc<Mutex<HashSet<u64>>>,
    chunk_index: Arc<ChunkIndex>,
}

/// The replacement of some chunks of `table` by `new_chunks`. An append replaces an empty range.
pub(super) struct TableChange<'a> {
    pub table: &'a MemoryTable,
    pub replaced_range: Range<usize>,
    pub new_chunks: &'a [Chunk],
}

impl Constraints {
    /// Creates the constraints of an empty table.
    pub fn new(not_null_columns: Vec<usize>, unique_keys: Vec<Vec<usize>>) -> Self {
        Self {
            not_null_columns,
            keys: unique_keys
                .into_iter()
                .map(|columns| UniqueKey { columns, hashes: Arc::default(), chunk_index: Arc::default() })
                .collect(),
        }
    }

    pub fn not_null_columns(&self) -> &[usize] {
        &self.not_null_columns
    }

    /// Returns the column indices of each unique key.
    pub fn unique_keys(&self) -> impl Iterator<Item = &[usize]> {
        self.keys.iter().map(|key| key.columns.as_slice())
    }

    /// Returns the same constraints with no recorded hashes, for a table that has been emptied.
    pub(super) fn clone_empty(&self) -> Self {
        Self::new(self.not_null_columns.clone(), self.unique_keys().map(Vec::from).collect())
    }

    /// Returns the range of the chunks of `table` that can contain a row with `values`, which are pairs of a column index
    /// and a non-NULL value. Returns `None` unless they cover a unique key.
    pub(super) fn find_chunk_range(
        &self,
        table: &MemoryTable,
        values: &[(usize, &Value)],
        context: &Context,
    ) -> Result<Option<Range<usize>>> {
        let to_column = |&column_index: &usize| {
            let (_, value) = values.iter().find(|(index, _)| *index == column_index)?;
            Some(Column::repeat(table.fields()[column_index].ty.physical_type(), value, 1))
        };
        let find_columns = |key: &UniqueKey| key.columns.iter().map(to_column).collect::<Option<Vec<Column>>>();
        let Some((key, columns)) = self.keys.iter().find_map(|key| Some((key, find_columns(key)?))) else {
            return Ok(None);
        };
        let hashes = hash_keys(&Batch::new(columns, 1));
        let chunk_indices = key.chunk_index.find_chunks(table.chunks(), &key.columns, &hashes, context)?;
        Ok(Some(chunk_indices.first().zip(chunk_indices.last()).map_or(0..0, |(&first, &last)| first..last + 1)))
    }

    /// Returns an error if `change` would violate a constraint.
    pub(super) fn validate_change(&self, table_name: &str, change: &TableChange, context: &Context) -> Result<()> {
        let TableChange { table, new_chunks, .. } = change;
        for (chunk, &column) in
            new_chunks.iter().flat_map(|chunk| self.not_null_columns.iter().map(move |column| (chunk, column)))
        {
            context.check_cancelled()?;
            if chunk.read(&[column])?.get_column(0).null_count() > 0 {
                let message = format!("{table_name}.{} cannot be NULL", table.fields()[column].name);
                return Err(
                    Error::new(ErrorKind::Constraint, message).with_help("it is NOT NULL or in the primary key")
                );
            }
        }
        for key in &self.keys {
            if let Some(values) = key.find_duplicate(change, context)? {
                return Err(key.build_violation_error(table_name, table.fields(), &values));
            }
        }
        Ok(())
    }
}

impl UniqueKey {
    /// Returns the first key value that would occur twice after `change`.
    fn find_duplicate(&self, change: &TableChange, context: &Context) -> Result<Option<Vec<Value>>> {
        let (mut inserted_hashes, mut candidate_hashes) = (lock(&self.hashes), HashSet::new());
        let mut record_keys = |keys: &Batch| {
            candidate_hashes.extend(iter_non_null_keys(keys).filter_map(|(_, hash)| inserted_hashes.replace(hash)));
            context.check_cancelled()
        };
        match change.replaced_range.is_empty() {
            true => change.new_chunks.iter().try_for_each(|chunk| record_keys(&chunk.read(&self.columns)?))?,
            false => record_keys(&self.read_changed_keys(change)?)?,
        }
        let chunks = change.table.chunks();
        let chunk_indices = match candidate_hashes.len() {
            0 => return Ok(None),
            1..=MAX_INDEXED_CANDIDATES => {
                let hashes: Vec<u64> = candidate_hashes.iter().copied().collect();
                self.chunk_index.find_chunks(chunks, &self.columns, &hashes, context)?
            }
            _ => (0..chunks.len()).collect(),
        };
        let kept_indices = chunk_indices.into_iter().filter(|index| !change.replaced_range.contains(index));
        let mut seen_keys = HashSet::new();
        for chunk in kept_indices.map(|index| &*chunks[index]).chain(change.new_chunks) {
            context.check_cancelled()?;
            let keys = chunk.read(&self.columns)?;
            let get_values =
                |row| keys.columns().iter().map(|column| column.get_decoded().get_value(row)).collect::<Vec<_>>();
            let mut candidates = iter_non_null_keys(&keys).filter(|(_, hash)| candidate_hashes.contains(hash));
            if let Some(duplicate) = candidates.find_map(|(row, _)| seen_keys.replace(get_values(row))) {
                return Ok(Some(duplicate));
            }
        }
        Ok(None)
    }

    /// Returns the new keys that differ from the replaced key at the same row index. The others are already unique.
    fn read_changed_keys(&self, change: &TableChange) -> Result<Batch> {
        let physical_types: Vec<PhysicalType> =
            self.columns.iter().map(|&column| change.table.fields()[column].ty.physical_type()).collect();
        let read_keys = |chunks: &mut dyn Iterator<Item = &Chunk>| {
            let batches: Result<Vec<Batch>> = chunks.map(|chunk| chunk.read(&self.columns)).collect();
            batches.map(|batches| Batch::concat(&physical_types, &batches))
        };
        let old_keys = read_keys(&mut change.table.chunks()[change.replaced_range.clone()].iter().map(Arc::as_ref))?;
        let new_keys = read_keys(&mut change.new_chunks.iter())?;
        let differs_at = |row: usize, old: &Column, new: &Column| {
            row >= old.len()
                || old.is_null(row)
                || new.is_null(row)
                || old.values.compare(row, &new.values, row).is_ne()
        };
        Ok(new_keys.filter(&BooleanBuffer::collect_bool(new_keys.row_count(), |row| {
            (0..self.columns.len()).any(|index| differs_at(row, old_keys.get_column(index), new_keys.get_column(index)))
        })))
    }

    fn build_violation_error(&self, table_name: &str, fields: &[Field], values: &[Value]) -> Error {
        let format_key_column = |(&column, value): (&usize, &Value)| {
            format!("{} = {}", fields[column].name, quote_value(&format::format_value(value, fields[column].ty)))
        };
        let key_parts: Vec<String> = self.columns.iter().zip(values).map(format_key_column).collect();
        Error::new(
            ErrorKind::Constraint,
            format!("duplicate key: two rows of {table_name} would have {}", key_parts.join(" and ")),
        )
        .with_help("a PRIMARY KEY or UNIQUE value may appear only once")
    }
}

/// Returns the row index and the hash of each row of `keys` that has no NULL.
fn iter_non_null_keys(keys: &Batch) -> impl Iterator<Item = (usize, u64)> {
    let has_null = |row| keys.columns().iter().map(LazyColumn::get_decoded).any(|column| column.is_null(row));
    hash_keys(keys).into_iter().enumerate().filter(move |&(row, _)| !has_null(row))
}
