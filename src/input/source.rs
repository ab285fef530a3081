//! The module's entry point: exposes a path as a table.

use std::sync::{Arc, Mutex};

use super::Options;
use super::byte_source::ByteSource;
use super::cache::CachePolicy;
use super::file_set::{BlockId, FileSet};
use super::inference::{self, ParseFormat};
use super::inference_pass::{RemoteInference, infer_types};
use super::paths::{self, ResolvedFile};
use super::reader::RawColumn;
use super::source_file::{FileSelection, SourceFile};
use super::table::FileTable;
use crate::runtime::message_format::pluralize;
use crate::runtime::parallel::{self, lock};
use crate::runtime::{Context, Result};
use crate::table::{Batch, Column, Encoded, MemoryTable, PhysicalType, Table, format};

/// A file, a pipe, a glob or a directory, read lazily as statements require its columns.
#[derive(Debug)]
pub struct Source {
    path: String,
    options: Options,
    state: Mutex<SourceState>,
}

#[derive(Debug)]
struct SourceState {
    /// The file versions at the time of opening. Empty if changes are not tracked, as for a pipe.
    resolved_files: Vec<ResolvedFile>,
    table: Arc<FileTable>,
}

impl SourceState {
    fn open(path: &str, mut resolved_files: Vec<ResolvedFile>, options: &Options, context: &Context) -> Result<Self> {
        let files = parallel::map_each(&resolved_files, |file| {
            if !file.is_output {
                return SourceFile::open_all(&file.name, file.open_source(context)?, &file.selection, options, context);
            }
            // A file that the shell has just truncated for redirection has no rows to lose.
            if file.version.is_some_and(|version| version.len > 0) {
                let hint = "to include its rows, write to another file";
                context
                    .warn(format!("{path}: {} is not read, because the result is written to it; {hint}", file.name))?;
            }
            Ok(Vec::new())
        })?;
        let files: Vec<SourceFile> = files.into_iter().flatten().collect();
        let name = if let [file] = &files[..] { file.name() } else { path }.to_owned();
        let table = FileTable::new(FileSet::new(&name, files, options)?).into();
        if resolved_files.iter().any(|file| file.version.is_none()) {
            resolved_files.clear();
        }
        Ok(Self { resolved_files, table })
    }
}

impl Source {
    /// Reads the header of the file at `path`, or of each file of a glob. A pipe, such as `-`, is spooled to its end.
    pub fn open(path: &str, options: &Options, context: &Context) -> Result<Self> {
        let state = SourceState::open(path, paths::resolve_files(path, context)?, options, context)?;
        Ok(Self { path: path.into(), options: options.clone(), state: state.into() })
    }

    /// Opens `bytes` as if they were the contents of a file called `name`.
    pub fn from_bytes(name: &str, bytes: &[u8], options: &Options, context: &Context) -> Result<Self> {
        let files =
            SourceFile::open_all(name, ByteSource::from_slice(bytes), &FileSelection::default(), options, context)?;
        Ok(Self::from_file_set(name, FileSet::new(name, files, options)?, options))
    }

    /// Opens the same bytes with different `options`, so that a pipe does not have to be read again. The new source
    /// keeps the original encoding, and does not track changes to its files.
    pub fn reopen(&self, options: &Options, context: &Context) -> Result<Self> {
        let file_set = Arc::clone(&self.get_file_table().file_set);
        let files = parallel::map_each(&file_set.files, |file| file.reopen(options, context))?;
        Ok(Self::from_file_set(&self.path, FileSet::new(&file_set.name, files, options)?, options))
    }

    fn from_file_set(path: &str, file_set: FileSet, options: &Options) -> Self {
        let state = SourceState { resolved_files: Vec::new(), table: FileTable::new(file_set).into() };
        Self { path: path.into(), options: options.clone(), state: state.into() }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns the total size of the files in bytes, or `None` for a pipe.
    pub fn get_disk_size(&self) -> Option<u64> {
        lock(&self.state).resolved_files.iter().filter_map(|file| Some(file.version?.len)).reduce(|sum, len| sum + len)
    }

    /// Returns a description of the format, such as `separated by ';', windows-1252`.
    pub fn describe_format(&self) -> String {
        let table = self.get_file_table();
        let files = &table.file_set.files;
        let file_count = (files.len() > 1).then(|| pluralize(files.len() as u64, "file"));
        let codec_names = files[0].decoded_file.iter_codec_names().map(String::from);
        file_count
            .into_iter()
            .chain([files[0].reader.describe_format()])
            .chain(codec_names)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Returns the table in its current state. It has no rows until [`Self::infer_types`] has run, and a column whose
    /// type has not been inferred has the type `Type::Null`.
    pub fn get_table(&self) -> Arc<dyn Table> {
        self.get_file_table()
    }

    /// Returns whether `column` is in the files, unlike `_file` and `_line`.
    pub fn is_stored_column(&self, column: usize) -> bool {
        column < self.get_file_table().columns.len()
    }

    pub fn is_inferred(&self, column: usize) -> bool {
        self.get_file_table().is_inferred(column)
    }

    /// Validates every row, infers the types of those `columns` that have none yet, and emits the resulting notices.
    /// On failure, the source is unchanged.
    pub fn infer_types(&self, columns: &[usize], cache_policy: CachePolicy, context: &Context) -> Result<()> {
        self.infer_types_with(None, columns, cache_policy, context)
    }

    pub(super) fn infer_types_with(
        &self,
        remote: Option<&dyn RemoteInference>,
        columns: &[usize],
        cache_policy: CachePolicy,
        context: &Context,
    ) -> Result<()> {
        let table = self.get_file_table();
        let mut untyped_columns: Vec<usize> =
            columns.iter().copied().filter(|&column| !table.is_inferred(column)).collect();
        untyped_columns.sort_unstable();
        untyped_columns.dedup();
        if table.layout.is_none() || !untyped_columns.is_empty() {
            let (table, notices) = infer_types(&table, &untyped_columns, cache_policy, remote, context)?;
            notices.into_iter().try_for_each(|notice| context.notify(notice))?;
            lock(&self.state).table = table.into();
        }
        Ok(())
    }

    /// Reopens the source if a file was modified, added or removed. Returns whether it did.
    pub fn refresh(&self, context: &Context) -> Result<bool> {
        let previous_files = lock(&self.state).resolved_files.clone();
        let current_files =
            if previous_files.is_empty() { Vec::new() } else { paths::resolve_files(&self.path, context)? };
        let has_changed = current_files != previous_files;
        if has_changed {
            self.release_cache();
            let new_state = SourceState::open(&self.path, current_files, &self.options, context)?;
            *lock(&self.state) = new_state;
        }
        Ok(has_changed)
    }

    /// Frees the cached values. Types and statistics are retained.
    pub fn release_cache(&self) {
        let table = self.get_file_table();
        (0..table.morsel_count()).for_each(|block_index| table.release_cache(block_index));
    }

    /// Reads all rows and columns into a snapshot that is independent of the files.
    pub fn load_snapshot(&self, context: &Context) -> Result<MemoryTable> {
        let columns: Vec<usize> = (0..self.get_file_table().fields.len()).collect();
        self.infer_types(&columns, CachePolicy::Session, context)?;
        let table = self.get_file_table();
        let chunks = table.take_chunks(context)?;
        let statistics: Result<Vec<_>> = columns.iter().map(|&column| table.get_statistics(column, context)).collect();
        Ok(MemoryTable::new(table.fields.clone(), chunks).with_statistics(statistics?))
    }

    /// Returns the first `max_rows` rows as text, without the hidden columns. Reads only the blocks that contain them.
    pub fn read_preview(&self, max_rows: usize, context: &Context) -> Result<Batch> {
        let file_set = Arc::clone(&self.get_file_table().file_set);
        let columns: Vec<usize> = (0..file_set.columns.len()).collect();
        let (mut batches, mut remaining_rows) = (Vec::new(), max_rows);
        let mut block = BlockId { file_index: 0, block_index: 0 };
        while remaining_rows > 0 && block.file_index < file_set.files.len() {
            if !file_set.get_reader(block).has_block(block.block_index, context)? {
                block = BlockId { file_index: block.file_index + 1, block_index: 0 };
                continue;
            }
            let (row_count, texts) = file_set.read_block(block, &columns, context, |column, raw| {
                Ok(match (raw, file_set.columns[column].declared_type) {
                    (RawColumn::Typed(values), Some(ty)) => {
                        Some(format::column(&values.slice(0, remaining_rows.min(values.len())).decode(), ty).into())
                    }
                    (RawColumn::Text(fields), _) => inference::parse_values(fields, ParseFormat::TEXT),
                    _ => None,
                })
            })?;
            file_set.get_reader(block).confirm_block(block.block_index);
            let row_count = row_count.min(remaining_rows);
            let take_prefix = |text: Option<Option<Encoded>>| {
                text.flatten().map_or_else(
                    || Column::new_null(PhysicalType::Text, row_count).into(),
                    |text| text.slice(0, row_count),
                )
            };
            batches.push(Batch::new(texts.into_iter().map(take_prefix), row_count));
            remaining_rows -= row_count;
            block.block_index += 1;
        }
        Ok(Batch::concat(&vec![PhysicalType::Text; columns.len()], &batches))
    }

    fn get_file_table(&self) -> Arc<FileTable> {
        Arc::clone(&lock(&self.state).table)
    }
}
