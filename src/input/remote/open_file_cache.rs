//! The worker's side of distributed reading. It only opens files inside the worker's data directory.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::subset::{SharedFile, TableSubset};
use super::{AssignedColumn, InferenceRequest, InferenceResult, ScanAssignment};
use crate::input::Options;
use crate::input::byte_source::{ByteSource, FileVersion, make_read_error};
use crate::input::cache::{CachePolicy, CachedColumn};
use crate::input::csv::BlockScanResult;
use crate::input::decoded_file::DecodedFile;
use crate::input::file_set::{BlockId, FileSet};
use crate::input::inference::{self, ConvertedChunk, ParseFormat, TypeStatistics, widen};
use crate::input::inference_pass::{ColumnChunk, InferencePass};
use crate::input::reader::RawColumn;
use crate::input::source_file::SourceFile;
use crate::input::table::{BlockLayout, FileTable, TypedColumn};
use crate::runtime::parallel::{self, lock};
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::table::{Statistics, Table};

/// The files that this worker has opened for one coordinator, with their cached values.
#[derive(Debug)]
pub struct OpenFileCache {
    /// A canonical path, without symbolic links.
    data_directory: PathBuf,
    /// Keyed by the serialized table name, options and file description, which together determine how a file is read.
    open_files: Mutex<HashMap<Vec<u8>, Arc<OpenFile>>>,
}

#[derive(Debug)]
struct OpenFile {
    source_file: SourceFile,
    /// Keyed by (block index, column index).
    chunks: Mutex<HashMap<(usize, usize), LocatedChunk>>,
}

/// A chunk, with the possibly mispredicted block offsets from which it was read.
type LocatedChunk = (Option<BlockScanResult>, ColumnChunk);

impl OpenFileCache {
    /// Creates an empty cache. `data_directory` must be canonical.
    pub fn new(data_directory: PathBuf) -> Self {
        Self { data_directory, open_files: Mutex::default() }
    }

    /// Reads the blocks of `request` in parallel, and calls `on_result` with each result in order.
    pub fn run_inference(
        &self,
        request: &InferenceRequest,
        mut on_result: impl FnMut(InferenceResult) -> Result<()> + Send,
        context: &Context,
    ) -> Result<()> {
        let (file_set, open_files) = self.open_subset(&request.subset, context)?;
        let cache_policy = request.should_cache.then_some(CachePolicy::Statement);
        let pass = InferencePass { file_set: &file_set, blocks: &[], cache_policy, remote: None, context };
        let read_block = |request_index: usize| -> Result<InferenceResult> {
            let (block_index, (block, _)) =
                (request.block_indices[request_index], request.subset.blocks[request_index].clone());
            let (row_count, chunks) = match &request.formats {
                Some(formats) => convert_block(&pass, block, &request.columns, formats)?,
                None => {
                    let (row_count, chunks) = pass.infer_block(block_index, block, &request.columns)?;
                    (row_count, chunks.into_iter().map(Some).collect())
                }
            };
            let scan_result = file_set
                .get_reader(block)
                .get_speculative_blocks()
                .and_then(|blocks| blocks.take_last_scan(block.block_index));
            let cache_chunk = |(chunk, &column): (Option<(TypeStatistics, ColumnChunk)>, &usize)| {
                let (type_statistics, chunk) = chunk?;
                let summary = (type_statistics, chunk.format, chunk.statistics.clone());
                if request.should_cache {
                    lock(&open_files[block.file_index].chunks)
                        .insert((block.block_index, column), (scan_result.clone(), chunk));
                }
                Some(summary)
            };
            let chunks = chunks.into_iter().zip(&request.columns).map(cache_chunk).collect();
            Ok(InferenceResult { block_index, scan_result, row_count, chunks })
        };
        let consume = |result| on_result(result).map(ControlFlow::Continue);
        parallel::run_ordered(
            request.block_indices.len(),
            |request_index, emit| emit(read_block(request_index)?),
            consume,
        )
        .map(drop)
    }

    /// Opens `assignment` as a table to scan. It has no statistics, because workers do not plan queries.
    pub fn open_table(&self, assignment: &ScanAssignment, context: &Context) -> Result<Arc<dyn Table>> {
        let (file_set, open_files) = self.open_subset(&assignment.subset, context)?;
        let mut table = FileTable::new(file_set);
        for &AssignedColumn { column, format, ref bounds } in &assignment.columns {
            let get_cached = |(block, confirmed): &(BlockId, Option<BlockScanResult>)| {
                let chunks = lock(&open_files[block.file_index].chunks);
                let is_valid = |(scan_result, chunk): &&(Option<BlockScanResult>, ColumnChunk)| {
                    scan_result.as_ref().map(|scanned| &scanned.offsets)
                        == confirmed.as_ref().map(|scanned| &scanned.offsets)
                        && widen::widen_statistics(&chunk.statistics, chunk.format, format).is_some()
                };
                chunks
                    .get(&(block.block_index, column))
                    .filter(is_valid)
                    .map_or_default(|(_, chunk)| chunk.cache.share())
            };
            let blocks = assignment.subset.blocks.iter().map(get_cached).zip(bounds.iter().copied()).collect();
            let typed_column = TypedColumn { format, statistics: Statistics::default(), blocks };
            (table.fields[column].ty, table.columns[column]) = (format.ty, Some(typed_column.into()));
        }
        let (blocks, row_counts) =
            (assignment.subset.blocks.iter().map(|(block, _)| *block).collect(), assignment.row_counts.clone());
        let non_empty_blocks = (0..row_counts.len()).filter(|&block_index| row_counts[block_index] > 0).collect();
        table.layout =
            Some(Arc::new(BlockLayout { total_rows: row_counts.iter().sum(), blocks, row_counts, non_empty_blocks }));
        Ok(Arc::new(table))
    }

    fn open_subset(&self, subset: &TableSubset, context: &Context) -> Result<(FileSet, Vec<Arc<OpenFile>>)> {
        let TableSubset { name, options, columns, .. } = subset;
        let open_files = parallel::map_each(&subset.files, |file| {
            let key = postcard::to_stdvec(&(name, options, file)).expect("the cache key is serializable");
            if let Some(open_file) = lock(&self.open_files).get(&key) {
                return Ok(Arc::clone(open_file));
            }
            let open_file = Arc::new(OpenFile {
                source_file: self.open_source_file(file, options, context)?,
                chunks: Mutex::default(),
            });
            lock(&self.open_files).insert(key, Arc::clone(&open_file));
            Ok(open_file)
        })?;
        let members = open_files.iter().map(|file| file.source_file.clone()).collect();
        let file_set =
            FileSet { name: name.clone(), files: members, columns: columns.clone(), options: options.clone() };
        for (block, scan_result) in &subset.blocks {
            if let Some((blocks, scan_result)) =
                file_set.get_reader(*block).get_speculative_blocks().zip(scan_result.clone())
            {
                blocks.set_confirmed(block.block_index, scan_result);
            }
        }
        Ok((file_set, open_files))
    }

    fn open_source_file(&self, file: &SharedFile, options: &Options, context: &Context) -> Result<SourceFile> {
        context.check_cancelled()?;
        let (name, requested_path) = (&file.name, Path::new(&file.path));
        // The error does not reveal whether a file outside `data_directory` exists.
        let path =
            requested_path.canonicalize().ok().filter(|path| path.starts_with(&self.data_directory)).ok_or_else(
                || {
                    let message = format!(
                        "a worker has no file {} in its --data directory {}",
                        requested_path.display(),
                        self.data_directory.display()
                    );
                    Error::new(ErrorKind::Io(io::ErrorKind::PermissionDenied), format!("cannot read {name}: {message}"))
                        .with_help(
                            "every machine must have the file in that directory, at the same path; links are resolved",
                        )
                },
            )?;
        // Every read verifies this version, so replacing the file with a symbolic link later makes the read fail.
        let version =
            FileVersion::from_metadata(&path.symlink_metadata().map_err(|cause| make_read_error(name, cause))?);
        if version.to_portable() != file.version {
            let message = format!("the size or modification time of {name} differs between a worker and the client");
            return Err(Error::new(ErrorKind::Input, message)
                .with_help("run the statement again if the file has just changed; a copy must preserve its mtime"));
        }
        let (decoded_file, head) =
            DecodedFile::open(name, ByteSource::from_file(name, path, version).into(), None, options)?;
        let source_file = SourceFile::new(decoded_file.into(), head, &file.partition_values, options, context)?;
        source_file.reader.count_blocks(context)?;
        Ok(SourceFile {
            column_mapping: file.column_mapping.clone(),
            excluded_rows: file.excluded_rows.clone(),
            ..source_file
        })
    }
}

/// A block's row count, and its chunks under the final parse formats. A chunk is `None` if conversion failed.
type ConvertedBlock = (usize, Vec<Option<(TypeStatistics, ColumnChunk)>>);

fn convert_block(
    pass: &InferencePass,
    block: BlockId,
    columns: &[usize],
    formats: &[ParseFormat],
) -> Result<ConvertedBlock> {
    let should_cache = pass.should_cache();
    let (row_count, chunks) = pass.file_set.read_block(block, columns, pass.context, |column, raw| {
        let column_slot = columns.iter().position(|&candidate| candidate == column);
        let (RawColumn::Text(fields), Some(format)) = (raw, column_slot.map(|column_slot| formats[column_slot])) else {
            return Ok(None);
        };
        Ok(inference::convert_fields(fields, format, should_cache).ok().map(|ConvertedChunk { statistics, values }| {
            (
                TypeStatistics::default(),
                ColumnChunk { format, statistics, cache: CachedColumn::new(values, format.ty, pass.context) },
            )
        }))
    })?;
    Ok((row_count, chunks.into_iter().map(Option::flatten).collect()))
}
