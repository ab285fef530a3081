//! A serializable description of some blocks of a table, from which another machine can read them.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::input::Options;
use crate::input::byte_source::make_read_error;
use crate::input::csv::BlockScanResult;
use crate::input::file_set::{BlockId, FileColumn, FileSet};
use crate::input::partition::PartitionValue;
use crate::input::source_file::SourceFile;
use crate::input::structure::ExcludedRows;
use crate::runtime::Result;

#[derive(Debug, Serialize, Deserialize)]
pub struct TableSubset {
    pub name: String,
    pub options: Options,
    pub columns: Vec<FileColumn>,
    /// Only the files that contain one of `blocks`.
    pub files: Vec<SharedFile>,
    /// Each block, with its offsets in the file if it is confirmed.
    pub blocks: Vec<(BlockId, Option<BlockScanResult>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SharedFile {
    pub name: String,
    /// The canonical path, with symbolic links resolved on the coordinator.
    pub path: OsString,
    pub version: (u64, [i64; 2]),
    pub partition_values: Vec<PartitionValue>,
    pub column_mapping: Vec<(usize, usize)>,
    pub excluded_rows: ExcludedRows,
}

impl TableSubset {
    /// Describes `blocks` of `file_set`, which must be in table order.
    pub fn new(file_set: &FileSet, blocks: impl Iterator<Item = BlockId>) -> Result<Self> {
        let (name, options, columns) = (file_set.name.clone(), file_set.options.clone(), file_set.columns.clone());
        let mut subset = Self { name, options, columns, files: Vec::new(), blocks: Vec::new() };
        let mut last_file_index = None;
        for block in blocks {
            let file = &file_set.files[block.file_index];
            if last_file_index.replace(block.file_index) != Some(block.file_index) {
                subset.files.push(SharedFile::from_source_file(file)?);
            }
            let scan_result =
                file.reader.get_speculative_blocks().and_then(|blocks| blocks.get_confirmed(block.block_index));
            subset.blocks.push((BlockId { file_index: subset.files.len() - 1, ..block }, scan_result));
        }
        Ok(subset)
    }
}

impl SharedFile {
    fn from_source_file(file: &SourceFile) -> Result<Self> {
        let (path, version) = file.decoded_file.source.as_file().expect("the table is shared");
        let path = path.canonicalize().map_err(|cause| make_read_error(file.name(), cause))?.into();
        Ok(Self {
            name: file.name().into(),
            path,
            version: version.to_portable(),
            partition_values: file.partition_values.clone(),
            column_mapping: file.column_mapping.clone(),
            excluded_rows: file.excluded_rows.clone(),
        })
    }
}
