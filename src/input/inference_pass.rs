//! The pass over a table's files that validates every row and infers the types of the required columns.
//!
//! 1. Blocks are read in parallel. Each column of a block is typed and converted on its own, into a [`ColumnChunk`].
//! 2. Blocks are confirmed in file order. One that was read from a mispredicted start offset is read again.
//! 3. The first pass checks for rows that are not data, and reads the blocks that have some again, without them.
//! 4. Each column's type is inferred from the merged type statistics of all its blocks.
//! 5. A chunk whose type differs from the column's is widened if that is exact, and otherwise parsed again.
//!
//! When the cache budget is exhausted, a chunk retains only its statistics, and scans parse the block again.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::byte_source::make_file_changed_error;
use super::cache::{CachePolicy, CachedColumn};
use super::decimal_convention::{ColumnTypeStatistics, DecimalConvention};
use super::file_set::{BlockId, FileSet};
use super::inference::{self, CellPosition, InferredType, ParseFormat, TypeStatistics, widen};
use super::reader::RawColumn;
use super::table::{BlockLayout, FileTable, TypedColumn};
use super::value_notices::ColumnReporter;
use super::{csv, notices, structure};
use crate::runtime::{Context, Notice, Result, parallel};
use crate::table::{KeyWarning, Statistics, Type, Value};

/// One column of one block.
#[derive(Debug)]
pub struct ColumnChunk {
    pub format: ParseFormat,
    pub statistics: Statistics,
    pub cache: CachedColumn,
}

impl ColumnChunk {
    fn from_statistics(ty: Type, statistics: Statistics) -> Self {
        Self { format: ParseFormat::new(ty), statistics, cache: CachedColumn::default() }
    }
}

/// A column whose chunks have been typed independently, but whose final type is not yet known.
#[derive(Debug, Default)]
pub struct PendingColumn {
    pub(super) type_statistics: ColumnTypeStatistics,
    pub chunks: Vec<ColumnChunk>,
}

/// The final type of a column, and what is reported about it.
struct InferredColumn {
    format: ParseFormat,
    notices: Vec<Notice>,
    key_warnings: Vec<KeyWarning>,
}

/// A block's row count, and the type statistics and chunk of each required column.
pub type InferredBlock = (usize, Vec<(TypeStatistics, ColumnChunk)>);

pub struct InferencePass<'a> {
    pub file_set: &'a FileSet,
    pub blocks: &'a [BlockId],
    pub cache_policy: Option<CachePolicy>,
    pub remote: Option<&'a dyn RemoteInference>,
    pub context: &'a Context,
}

/// Delegates the reads of a pass to other machines. The pass still confirms blocks and infers column types locally.
pub trait RemoteInference: Sync {
    /// Calls `consume` with the result for each block, in order.
    fn infer_blocks(&self, pass: &InferencePass, columns: &[usize], consume: BlockConsumer) -> Result<()>;

    /// Converts chunks to their column's entry in `formats`. A chunk with an unconvertible value is left unchanged.
    fn reconcile_chunks(
        &self,
        pass: &InferencePass,
        columns: &[usize],
        formats: &[ParseFormat],
        pending_columns: &mut [PendingColumn],
    ) -> Result<()>;
}

pub type BlockConsumer<'a> = &'a mut dyn FnMut(InferredBlock) -> Result<ControlFlow<()>>;

/// Returns a copy of `table` with the types of `columns` inferred, and the resulting notices. `columns` are distinct.
pub fn infer_types(
    table: &FileTable,
    columns: &[usize],
    cache_policy: CachePolicy,
    remote: Option<&dyn RemoteInference>,
    context: &Context,
) -> Result<(FileTable, Vec<Notice>)> {
    let file_set = &*table.file_set;
    context.progress.begin(&format!("reading {}", file_set.name), 0);
    let pass = InferencePass { file_set, blocks: &[], cache_policy: Some(cache_policy), remote, context };
    let (blocks, mut inferred_blocks) = match &file_set.files[..] {
        // One thread decodes the file while the others parse behind it. A decoding error takes precedence, because a
        // corrupt archive is the cause of any malformed row.
        [file] if remote.is_none() && !file.decoded_file.decode_lazily(context)?.is_complete() => {
            let get_block = |block_index| {
                Ok(file.reader.has_block(block_index, context)?.then_some(BlockId { file_index: 0, block_index }))
            };
            let (blocks, inferred) = rayon::join(
                || file_set.list_blocks(context),
                || pass.infer_blocks_with(usize::MAX, get_block, columns),
            );
            (blocks?, inferred?)
        }
        _ => {
            let blocks = file_set.list_blocks(context)?;
            context.progress.begin(&format!("reading {}", file_set.name), blocks.len() as u64);
            let inferred = InferencePass { blocks: &blocks, ..pass }.infer_each_block(columns)?;
            (blocks, inferred)
        }
    };
    let (mut table, mut notices) = (table.clone(), Vec::new());
    if table.layout.is_none() {
        let pass = InferencePass { blocks: &blocks, ..pass };
        (table.file_set, notices) = pass.exclude_non_data_rows(columns, &mut inferred_blocks)?;
    }
    let file_set = &*Arc::clone(&table.file_set);
    let pass = InferencePass { file_set, blocks: &blocks, ..pass };
    let (row_counts, mut pending_columns) = pass.merge_blocks(columns, inferred_blocks);

    let convention = DecimalConvention::infer(&pass, &pending_columns)?;
    let infer_column = |(&column, pending): (&usize, &PendingColumn)| {
        let inferred_type = match file_set.columns[column].declared_type {
            Some(ty) => InferredType::new(ParseFormat::new(ty), None),
            None => convention.infer_column_type(&pending.type_statistics, file_set.columns[column].overrides),
        };
        let reporter = pass.create_reporter(column);
        Ok(InferredColumn {
            format: inferred_type.format,
            notices: reporter.collect_notices(&inferred_type)?,
            key_warnings: reporter.collect_key_warnings(&pending.type_statistics.merge_all(), &inferred_type)?,
        })
    };
    let inferred_columns: Vec<InferredColumn> =
        columns.iter().zip(&pending_columns).map(infer_column).collect::<Result<_>>()?;
    let formats: Vec<ParseFormat> = inferred_columns.iter().map(|inferred| inferred.format).collect();
    if let Some(remote) = remote {
        remote.reconcile_chunks(&pass, columns, &formats, &mut pending_columns)?;
    }
    pass.reconcile_chunks(columns, &formats, &mut pending_columns)?;

    if table.layout.is_none() {
        let non_empty_blocks = (0..blocks.len()).filter(|&block_index| row_counts[block_index] > 0).collect();
        table.layout =
            Some(Arc::new(BlockLayout { total_rows: row_counts.iter().sum(), blocks, row_counts, non_empty_blocks }));
    }
    notices.extend(notices::make_duplicate_name_notices(file_set, columns));
    for ((&column, pending), inferred) in columns.iter().zip(pending_columns).zip(inferred_columns) {
        notices.extend(notices::collect_reader_notices(file_set, column));
        notices.extend(inferred.notices.into_iter().chain(notices::make_missing_column_notice(file_set, column)));
        table.fields[column].ty = inferred.format.ty;
        table.fields[column].key_warnings = inferred.key_warnings;
        table.columns[column] = Some(Arc::new(build_typed_column(pending.chunks, inferred.format)));
    }
    Ok((table, notices))
}

fn build_typed_column(chunks: Vec<ColumnChunk>, format: ParseFormat) -> TypedColumn {
    let statistics = chunks.iter().map(|chunk| &chunk.statistics).fold(Statistics::default(), Statistics::merge);
    let to_cached_block = |chunk: ColumnChunk| match chunk.statistics.range {
        Some((Value::Int(min), Value::Int(max))) => (chunk.cache, Some((min, max))),
        _ => (chunk.cache, None),
    };
    let mut blocks: Vec<_> = chunks.into_iter().map(to_cached_block).collect();
    blocks.shrink_to_fit();
    TypedColumn { format, statistics, blocks }
}

impl InferencePass<'_> {
    fn create_reporter(&self, column: usize) -> ColumnReporter<'_> {
        ColumnReporter { file_set: self.file_set, blocks: self.blocks, column, context: self.context }
    }

    pub fn should_cache(&self) -> bool {
        self.cache_policy.is_some_and(|cache_policy| cache_policy.has_capacity(self.context))
    }

    /// Reads every block. Returns the row count of each block, and a [`PendingColumn`] for each of `columns`.
    pub(super) fn infer_blocks(&self, columns: &[usize]) -> Result<(Vec<usize>, Vec<PendingColumn>)> {
        Ok(self.merge_blocks(columns, self.infer_each_block(columns)?))
    }

    fn infer_each_block(&self, columns: &[usize]) -> Result<Vec<InferredBlock>> {
        self.infer_blocks_with(self.blocks.len(), |block_index| Ok(Some(self.blocks[block_index])), columns)
    }

    /// Returns the row count of each of `inferred_blocks`, and a [`PendingColumn`] for each of `columns`.
    fn merge_blocks(&self, columns: &[usize], inferred_blocks: Vec<InferredBlock>) -> (Vec<usize>, Vec<PendingColumn>) {
        let mut row_counts = Vec::new();
        let mut pending_columns: Vec<PendingColumn> = columns.iter().map(|_| PendingColumn::default()).collect();
        for (&block, inferred) in self.blocks.iter().zip(inferred_blocks) {
            row_counts.push(inferred.0);
            for (pending, (type_statistics, chunk)) in pending_columns.iter_mut().zip(inferred.1) {
                pending.type_statistics.add(self.file_set.get_reader(block), &type_statistics);
                pending.chunks.push(chunk);
            }
        }
        (row_counts, pending_columns)
    }

    /// Checks the rows of each file, and replaces those `inferred_blocks` that include rows that are not data. Returns
    /// the files without such rows, and the notices about their rows.
    fn exclude_non_data_rows(
        &self,
        columns: &[usize],
        inferred_blocks: &mut [InferredBlock],
    ) -> Result<(Arc<FileSet>, Vec<Notice>)> {
        let (mut file_set, mut check_notices) = (self.file_set.clone(), Vec::new());
        let mut row_counts = vec![Vec::new(); file_set.files.len()];
        self.blocks
            .iter()
            .zip(&*inferred_blocks)
            .for_each(|(block, inferred)| row_counts[block.file_index].push(inferred.0));
        let checks = parallel::map_each(file_set.files.iter().zip(&row_counts), |(file, row_counts)| {
            structure::check_rows(file.name(), &*file.stored_reader, row_counts, &file_set.options, self.context)
        })?;
        for (file, check) in file_set.files.iter_mut().zip(checks) {
            file.excluded_rows = check.excluded_rows;
            check_notices.extend(check.notices);
        }
        let pass = InferencePass { file_set: &file_set, ..*self };
        let changed_blocks = (self.blocks.iter().zip(inferred_blocks).enumerate()).filter(|(_, (block, _))| {
            file_set.files[block.file_index].excluded_rows.count_in_block(block.block_index) > 0
        });
        parallel::map_each(changed_blocks, |(block_index, (&block, inferred))| {
            pass.infer_block(block_index, block, columns).map(|result| *inferred = result)
        })?;
        csv::write_rejects(&file_set, self.context)?;
        let notices = notices::collect_row_notices(&file_set, check_notices);
        Ok((file_set.into(), notices))
    }

    /// Like [`Self::infer_each_block`], for up to `max_blocks` blocks from `get_block`, stopping at its first `None`.
    fn infer_blocks_with(
        &self,
        max_blocks: usize,
        get_block: impl Fn(usize) -> Result<Option<BlockId>> + Sync,
        columns: &[usize],
    ) -> Result<Vec<InferredBlock>> {
        let mut inferred_blocks = Vec::new();
        let mut consume = |mut inferred: InferredBlock| {
            let block = get_block(inferred_blocks.len())?.expect("the block has been read");
            let confirm = || self.file_set.get_reader(block).confirm_block(block.block_index);
            if !confirm() {
                inferred = self.infer_block(inferred_blocks.len(), block, columns)?;
                confirm().then_some(()).ok_or_else(|| make_file_changed_error(&self.file_set.name))?;
            }
            inferred_blocks.push(inferred);
            self.context.progress.advance(1);
            Ok(ControlFlow::Continue(()))
        };
        if let Some(remote) = self.remote {
            remote.infer_blocks(self, columns, &mut consume)?;
        } else {
            let infer_block_at = |block_index| {
                get_block(block_index)?.map(|block| self.infer_block(block_index, block, columns)).transpose()
            };
            let consume = |inferred: Option<InferredBlock>| inferred.map_or(Ok(ControlFlow::Break(())), &mut consume);
            let _control_flow =
                parallel::run_ordered(max_blocks, |block_index, emit| emit(infer_block_at(block_index)?), consume)?;
        }
        Ok(inferred_blocks)
    }

    /// Types and converts `columns` of `block`. `block_index` is its index in the table, across all files.
    pub fn infer_block(&self, block_index: usize, block: BlockId, columns: &[usize]) -> Result<InferredBlock> {
        if let Some(stored) = self.infer_from_metadata(block, columns) {
            return Ok(stored);
        }
        let (should_cache, context) = (self.should_cache(), self.context);
        let (row_count, chunks) = self.file_set.read_block(block, columns, context, |column, raw| {
            let column = &self.file_set.columns[column];
            let (type_statistics, format, statistics, values) = match raw {
                RawColumn::Text(fields) => {
                    let inference::InferredChunk { type_statistics, format, converted } =
                        inference::infer_chunk(fields, block_index, column.overrides, should_cache);
                    (type_statistics, format, converted.statistics, converted.values)
                }
                RawColumn::Typed(values) => {
                    let format = ParseFormat::new(column.declared_type.unwrap_or(Type::Null));
                    (
                        TypeStatistics::default(),
                        format,
                        Statistics::from_column(&values.decode()),
                        should_cache.then_some(values),
                    )
                }
            };
            Ok((
                type_statistics,
                ColumnChunk { format, statistics, cache: CachedColumn::new(values, format.ty, context) },
            ))
        })?;
        let make_null_chunk = || {
            let statistics = Statistics { row_count, null_count: row_count, range: None, is_sorted: row_count == 0 };
            (TypeStatistics::default(), ColumnChunk::from_statistics(Type::Null, statistics))
        };
        Ok((row_count, chunks.into_iter().map(|chunk| chunk.unwrap_or_else(make_null_chunk)).collect()))
    }

    /// Builds the result for `block` from file metadata, without reading it, if all `columns` have stored statistics.
    fn infer_from_metadata(&self, block: BlockId, columns: &[usize]) -> Option<InferredBlock> {
        let file = &self.file_set.files[block.file_index];
        let declared_types = columns
            .iter()
            .map(|&column| self.file_set.columns[column].declared_type.zip(file.find_local_index(column)));
        let (types, local_indices): (Vec<Type>, Vec<usize>) = declared_types.collect::<Option<_>>()?;
        let (row_count, statistics) = file.reader.get_stored_statistics(block.block_index, &local_indices)?;
        let make_chunk = |(ty, statistics)| (TypeStatistics::default(), ColumnChunk::from_statistics(ty, statistics));
        Some((row_count, types.into_iter().zip(statistics).map(make_chunk).collect()))
    }

    /// Brings every chunk to its column's entry in `formats`, parsing again those that cannot be widened exactly.
    fn reconcile_chunks(
        &self,
        columns: &[usize],
        formats: &[ParseFormat],
        pending_columns: &mut [PendingColumn],
    ) -> Result<()> {
        let mut stale_chunks: Vec<Vec<(usize, &mut ColumnChunk)>> = self.blocks.iter().map(|_| Vec::new()).collect();
        for (column_slot, pending) in pending_columns.iter_mut().enumerate() {
            for (chunk, stale_chunks) in pending.chunks.iter_mut().zip(&mut stale_chunks) {
                match widen::widen_statistics(&chunk.statistics, chunk.format, formats[column_slot]) {
                    Some(statistics) => chunk.statistics = statistics,
                    None => {
                        chunk.cache.release();
                        stale_chunks.push((column_slot, chunk));
                    }
                }
            }
        }
        let stale_chunks = stale_chunks.into_iter().enumerate().filter(|(_, chunks)| !chunks.is_empty());
        parallel::map_each(stale_chunks, |(block_index, chunks)| {
            let stale_columns: Vec<usize> = chunks.iter().map(|&(column_slot, _)| columns[column_slot]).collect();
            let (should_cache, mut column_slots) =
                (self.should_cache(), chunks.iter().map(|&(column_slot, _)| column_slot));
            let (_, converted) =
                self.file_set.read_block(self.blocks[block_index], &stale_columns, self.context, |_, raw| {
                    match (raw, column_slots.next()) {
                        (RawColumn::Text(fields), Some(column_slot)) => {
                            Ok(inference::convert_fields(fields, formats[column_slot], should_cache))
                        }
                        _ => unreachable!("only text columns have a per-block parse format"),
                    }
                })?;
            for ((column_slot, chunk), converted) in chunks.into_iter().zip(converted.into_iter().flatten()) {
                let (format, reporter) = (formats[column_slot], self.create_reporter(columns[column_slot]));
                let make_error = |row| reporter.make_conversion_error(CellPosition::new(block_index, row));
                let inference::ConvertedChunk { statistics, values } = converted.map_err(make_error)?;
                *chunk = ColumnChunk { format, statistics, cache: CachedColumn::new(values, format.ty, self.context) };
            }
            Ok(())
        })
        .map(drop)
    }
}
