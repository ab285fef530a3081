//! Implements [`Table`] for a set of files. Each non-empty block is one morsel.

use std::sync::Arc;

use super::byte_source::make_file_changed_error;
use super::cache::CachedColumn;
use super::file_set::{BlockId, FileSet};
use super::header::normalize_column_names;
use super::inference::{self, ParseFormat};
use super::reader::RawColumn;
use crate::runtime::{Context, Result, parallel};
use crate::table::{
    BATCH_ROWS, Batch, Chunk, Column, Encoded, Encoding, Field, PhysicalType, Statistics, Table, Text, Type, Value,
    Values,
};

/// The blocks of the files and their row counts, as found by the first inference pass.
#[derive(Debug, Default)]
pub struct BlockLayout {
    pub blocks: Vec<BlockId>,
    pub row_counts: Vec<usize>,
    /// Indices of the blocks that have rows, indexed by morsel.
    pub non_empty_blocks: Vec<usize>,
    pub total_rows: usize,
}

/// A column whose type has been inferred.
#[derive(Debug)]
pub struct TypedColumn {
    pub format: ParseFormat,
    pub statistics: Statistics,
    /// For each block, its cached values, and their minimum and maximum if they are stored as integers.
    pub blocks: Vec<(CachedColumn, Option<(i64, i64)>)>,
}

/// One version of a set of files, with the column types inferred so far. It has no rows before the first inference
/// pass. The last two `fields` are the hidden columns `_file` and `_line`.
#[derive(Debug, Clone)]
pub struct FileTable {
    pub file_set: Arc<FileSet>,
    pub fields: Vec<Field>,
    pub layout: Option<Arc<BlockLayout>>,
    pub columns: Vec<Option<Arc<TypedColumn>>>,
}

impl FileTable {
    pub fn new(file_set: FileSet) -> Self {
        let visible_column_count = file_set.columns.len();
        let shows_file = file_set.options.filename;
        let hidden_names = [if shows_file { "filename" } else { "_file" }, "_line"].map(String::from);
        let names = file_set.columns.iter().map(|column| column.name.clone()).chain(hidden_names);
        let make_field = |(column_index, name): (usize, String)| match column_index.checked_sub(visible_column_count) {
            None => Field::new(name, Type::Null),
            Some(0) if shows_file => Field::new(name, Type::TEXT),
            Some(hidden_index) => {
                Field { is_hidden: true, ..Field::new(name, [Type::TEXT, Type::BigInt][hidden_index]) }
            }
        };
        let fields =
            normalize_column_names(&names.collect::<Vec<_>>()).into_iter().enumerate().map(make_field).collect();
        Self { file_set: file_set.into(), fields, layout: None, columns: vec![None; visible_column_count] }
    }

    pub fn is_inferred(&self, column: usize) -> bool {
        self.columns.get(column).is_none_or(Option::is_some)
    }

    /// Drops the cached values of one morsel.
    pub fn release_cache(&self, morsel_index: usize) {
        let block_index = self.layout().non_empty_blocks[morsel_index];
        self.columns.iter().flatten().for_each(|column| column.blocks[block_index].0.release());
    }

    /// Moves all rows into chunks of several morsels each, releasing the cache. Every column must have been inferred.
    ///
    /// Large chunks yield full batches, and allow dictionary encoding of text with thousands of distinct values.
    pub fn take_chunks(&self, context: &Context) -> Result<Vec<Chunk>> {
        const MAX_CHUNK_BYTES: usize = 24 << 20;
        const MAX_CHUNK_ROWS: usize = 16 * BATCH_ROWS;
        /// Enough chunks to keep many threads busy.
        const MIN_CHUNK_COUNT: usize = 64;
        let columns: Vec<usize> = (0..self.fields.len()).collect();
        let physical_types: Vec<PhysicalType> = self.fields.iter().map(|field| field.ty.physical_type()).collect();
        let first_morsel = (self.morsel_count() > 0).then(|| self.read_morsel(0, &columns, context)).transpose()?;
        let row_bytes = first_morsel.map_or(0, |batch| batch.compute_decoded_size() / batch.row_count().max(1));
        let rows_within_budget =
            MAX_CHUNK_BYTES.min(context.memory.operator_budget() / MIN_CHUNK_COUNT) / row_bytes.max(16 * columns.len());
        let target_rows = rows_within_budget.min(MAX_CHUNK_ROWS).min(self.row_count() / MIN_CHUNK_COUNT);
        let morsels_per_chunk =
            (target_rows * self.morsel_count() / self.row_count().max(1)).clamp(1, MAX_CHUNK_ROWS / 4096);
        parallel::map_each((0..self.morsel_count()).step_by(morsels_per_chunk), |first_morsel| {
            let take_batch = |morsel_index| {
                context.check_cancelled()?;
                self.read_morsel(morsel_index, &columns, context).inspect(|_| self.release_cache(morsel_index))
            };
            let batches: Vec<Batch> = (first_morsel..self.morsel_count().min(first_morsel + morsels_per_chunk))
                .map(take_batch)
                .collect::<Result<_>>()?;
            let batch = Batch::concat(&physical_types, &batches);
            let encoded_columns = batch.columns().iter().map(|column| match column.gather_encoded() {
                text @ Encoded { encoding: Encoding::Flat(Values::Text(_)), .. } => Encoded::encode(text.decode()),
                encoded => encoded,
            });
            Chunk::new(&Batch::new(encoded_columns, batch.row_count()), context)
        })
    }

    fn layout(&self) -> &BlockLayout {
        static EMPTY: BlockLayout =
            BlockLayout { blocks: Vec::new(), row_counts: Vec::new(), non_empty_blocks: Vec::new(), total_rows: 0 };
        self.layout.as_deref().unwrap_or(&EMPTY)
    }

    fn get_typed_column(&self, column: usize) -> &TypedColumn {
        self.columns[column].as_ref().expect("a column's type is inferred before it is scanned")
    }

    fn read_hidden_column(
        &self,
        column: usize,
        block: BlockId,
        row_count: usize,
        context: &Context,
    ) -> Result<Encoded> {
        if column > self.columns.len() {
            return self.file_set.files[block.file_index].read_line_numbers(block.block_index, context);
        }
        let values = Text::from_iter([self.file_set.files[block.file_index].name()]).into();
        Ok(Encoded { encoding: Encoding::Dictionary { values, codes: vec![0u8; row_count].into() }, nulls: None })
    }

    /// Reads and converts `columns` of `block` from the file. Fails if the block no longer has `row_count` rows.
    fn read_uncached_columns(
        &self,
        block: BlockId,
        row_count: usize,
        columns: &[usize],
        context: &Context,
    ) -> Result<Vec<Encoded>> {
        let make_changed_error = || make_file_changed_error(self.file_set.files[block.file_index].name());
        let (actual_row_count, values) =
            self.file_set.read_block(block, columns, context, |column, raw| match raw {
                RawColumn::Typed(values) => Ok(values),
                RawColumn::Text(fields) => {
                    inference::parse_values(fields, self.get_typed_column(column).format).ok_or_else(make_changed_error)
                }
            })?;
        let or_null = |(values, &column): (Option<Encoded>, &usize)| {
            values.unwrap_or_else(|| Column::new_null(self.fields[column].ty.physical_type(), row_count).into())
        };
        if actual_row_count == row_count {
            Ok(values.into_iter().zip(columns).map(or_null).collect())
        } else {
            Err(make_changed_error())
        }
    }
}

impl Table for FileTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        self.layout().total_rows
    }

    fn morsel_count(&self) -> usize {
        self.layout().non_empty_blocks.len()
    }

    fn read_morsel(&self, morsel_index: usize, columns: &[usize], context: &Context) -> Result<Batch> {
        let block_index = self.layout().non_empty_blocks[morsel_index];
        let (block, row_count) = (self.layout().blocks[block_index], self.layout().row_counts[block_index]);
        let get_cached = |&column: &usize| match self.columns.get(column) {
            Some(_) => Ok(self.get_typed_column(column).blocks[block_index].0.get(self.fields[column].ty)),
            None => self.read_hidden_column(column, block, row_count, context).map(Some),
        };
        let cached: Vec<Option<Encoded>> = columns.iter().map(get_cached).collect::<Result<_>>()?;
        let mut uncached_columns: Vec<usize> =
            columns.iter().zip(&cached).filter_map(|(&column, values)| values.is_none().then_some(column)).collect();
        uncached_columns.sort_unstable();
        uncached_columns.dedup();
        let parsed = if uncached_columns.is_empty() {
            Vec::new()
        } else {
            self.read_uncached_columns(block, row_count, &uncached_columns, context)?
        };
        let or_parsed = |(values, column): (Option<Encoded>, &usize)| {
            values.unwrap_or_else(|| {
                parsed[uncached_columns.partition_point(|missing_column| missing_column < column)].clone()
            })
        };
        Ok(Batch::new(cached.into_iter().zip(columns).map(or_parsed), row_count))
    }

    fn get_morsel_bounds(&self, morsel_index: usize, column: usize) -> Option<(Value, Value)> {
        let (min, max) = self.columns.get(column)?.as_ref()?.blocks[self.layout().non_empty_blocks[morsel_index]].1?;
        Some((Value::Int(min), Value::Int(max)))
    }

    fn get_statistics(&self, column: usize, context: &Context) -> Result<Statistics> {
        if column < self.columns.len() {
            return Ok(self.get_typed_column(column).statistics.clone());
        }
        let compute_morsel_statistics = |morsel_index| {
            Ok(Statistics::from_column(self.read_morsel(morsel_index, &[column], context)?.get_column(0)))
        };
        Ok(parallel::map_indices(self.morsel_count(), compute_morsel_statistics)?
            .iter()
            .fold(Statistics::default(), Statistics::merge))
    }
}
