//! Materialized catalog tables with their constraints.

use std::ops::Range;
use std::sync::Arc;

use super::Constraints;
use super::constraints::TableChange;
use crate::input::Source;
use crate::runtime::{Context, Result};
use crate::table::{Chunk, Field, MemoryTable, Table, Value};

/// An immutable table snapshot. A modification creates a new snapshot, so a failed statement needs no rollback.
#[derive(Debug, Clone)]
pub struct StoredTable {
    pub table: Arc<MemoryTable>,
    /// Whether the user declared the column types explicitly.
    pub has_declared_types: bool,
    pub constraints: Constraints,
    /// The path of the file that the table was loaded from.
    pub path: Option<String>,
}

impl StoredTable {
    pub fn new_empty(fields: Vec<Field>, has_declared_types: bool, constraints: Constraints) -> Self {
        Self {
            table: Arc::new(MemoryTable::new(fields, Vec::<Chunk>::new())),
            has_declared_types,
            constraints,
            path: None,
        }
    }

    pub fn load(source: &Source, context: &Context) -> Result<Self> {
        let table = Arc::new(source.load_snapshot(context)?);
        Ok(Self {
            table,
            has_declared_types: false,
            constraints: Constraints::default(),
            path: Some(source.path().into()),
        })
    }

    /// Returns a snapshot with `new_chunks` appended, or a constraint violation error that mentions `table_name`.
    pub fn with_appended_rows(&self, table_name: &str, new_chunks: Vec<Chunk>, context: &Context) -> Result<Self> {
        let change = TableChange { table: &self.table, replaced_range: 0..0, new_chunks: &new_chunks };
        self.constraints.validate_change(table_name, &change, context)?;
        Ok(Self { table: Arc::new(self.table.with_appended_chunks(new_chunks, context)?), ..self.clone() })
    }

    /// Returns the range of the chunks that can contain a row with `values`, which are pairs of a column index and a
    /// non-NULL value. Returns `None` unless they cover a unique key.
    pub fn find_chunk_range(&self, values: &[(usize, &Value)], context: &Context) -> Result<Option<Range<usize>>> {
        self.constraints.find_chunk_range(&self.table, values, context)
    }

    /// Like [`Self::with_appended_rows`], but `new_chunks` replace the chunks in `replaced_range`. They must have the
    /// same number of rows (an UPDATE), or a subset of the rows (a DELETE).
    pub fn with_replaced_rows(
        &self,
        table_name: &str,
        replaced_range: Range<usize>,
        new_chunks: Vec<Chunk>,
        context: &Context,
    ) -> Result<Self> {
        let mut chunks = self.table.chunks().to_vec();
        let old_row_count: usize = chunks[replaced_range.clone()].iter().map(|chunk| chunk.row_count()).sum();
        if new_chunks.iter().map(Chunk::row_count).sum::<usize>() == old_row_count {
            let change =
                TableChange { table: &self.table, replaced_range: replaced_range.clone(), new_chunks: &new_chunks };
            self.constraints.validate_change(table_name, &change, context)?;
        }
        chunks.splice(replaced_range, new_chunks.into_iter().filter(|chunk| chunk.row_count() > 0).map(Arc::new));
        Ok(Self { table: Arc::new(MemoryTable::new(self.table.fields().to_vec(), chunks)), ..self.clone() })
    }

    /// Returns an empty snapshot of this table with the column types of `columns`.
    pub fn clone_empty(&self, columns: &[Field]) -> Self {
        let retype_field = |(old, new): (&Field, &Field)| Field { ty: new.ty, ..old.clone() };
        let fields = self.table.fields().iter().zip(columns).map(retype_field).collect();
        Self {
            path: self.path.clone(),
            ..Self::new_empty(fields, self.has_declared_types, self.constraints.clone_empty())
        }
    }
}
