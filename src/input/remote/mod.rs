//! Distributes the reading of one table on shared storage across several machines.
//!
//! The machine that owns the [`Source`](super::Source) is the coordinator. It splits the table's blocks into one
//! contiguous range per worker, and sends each worker an [`InferenceRequest`]. The worker reads its blocks
//! speculatively, as a local thread would, and returns an [`InferenceResult`] for each. The coordinator confirms the
//! results in order, rereads the few blocks whose start was mispredicted, and infers the column types. Quoting and
//! types are therefore the same as on a single machine.
//!
//! For a scan, each worker receives a [`ScanAssignment`]: the same block range, with the inferred types. Its
//! [`OpenFileCache`] still has the values that it converted during inference.

mod coordinator;
mod open_file_cache;
mod subset;

use std::any::Any;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::open_file_cache::OpenFileCache;
use self::subset::TableSubset;
use super::csv::BlockScanResult;
use super::decoded_file::DecodedFile;
use super::inference::{ParseFormat, TypeStatistics};
use super::table::FileTable;
use crate::runtime::{Context, Result};
use crate::table::{Statistics, Table};

/// Returns whether workers can read `table` directly, which requires it to consist of whole regular files only.
pub fn is_shared(table: &dyn Table) -> bool {
    let is_whole_file = |file: &DecodedFile| file.source.as_file().is_some() && file.member.is_none();
    as_file_table(table).is_some_and(|table| table.file_set.files.iter().all(|file| is_whole_file(&file.decoded_file)))
}

fn as_file_table(table: &dyn Table) -> Option<&FileTable> {
    (table as &dyn Any).downcast_ref()
}

/// The workers that read on behalf of a coordinator.
pub trait RemoteReaders: Sync {
    /// Sends each worker its request, if it has one, and calls `on_result` with the results in block order. If a worker
    /// is lost, this may restart and deliver results again.
    fn send_requests(
        &self,
        build_request: RequestBuilder,
        on_result: &mut dyn FnMut(InferenceResult) -> Result<()>,
        context: &Context,
    ) -> Result<()>;
}

pub type RequestBuilder<'a> = &'a dyn Fn(WorkerPartition) -> Result<Option<InferenceRequest>>;

/// One worker's position among `worker_count` workers.
#[derive(Debug, Clone, Copy)]
pub struct WorkerPartition {
    pub worker_index: usize,
    pub worker_count: usize,
}

impl WorkerPartition {
    /// Returns this worker's contiguous range of `0..item_count`.
    pub fn select_range(self, item_count: usize) -> Range<usize> {
        (self.worker_index * item_count).div_ceil(self.worker_count)
            ..((self.worker_index + 1) * item_count).div_ceil(self.worker_count)
    }
}

/// Asks a worker to read some blocks for type inference of `columns`.
#[derive(Debug, Serialize, Deserialize)]
pub struct InferenceRequest {
    subset: TableSubset,
    /// The index in the full table of each block of `subset`.
    block_indices: Vec<usize>,
    columns: Vec<usize>,
    /// The final parse format of each column, if it is already inferred and only statistics are required.
    formats: Option<Vec<ParseFormat>>,
    should_cache: bool,
}

/// A worker's result for one block.
#[derive(Debug, Serialize, Deserialize)]
pub struct InferenceResult {
    block_index: usize,
    scan_result: Option<BlockScanResult>,
    row_count: usize,
    /// One entry per column. `None` if a value cannot be converted with the requested format.
    chunks: Vec<Option<(TypeStatistics, ParseFormat, Statistics)>>,
}

/// The blocks that one worker scans, with the inferred column types.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScanAssignment {
    subset: TableSubset,
    row_counts: Vec<usize>,
    columns: Vec<AssignedColumn>,
}

#[derive(Debug, Serialize, Deserialize)]
struct AssignedColumn {
    column: usize,
    format: ParseFormat,
    /// The minimum and maximum of each block.
    bounds: Vec<Option<(i64, i64)>>,
}

impl ScanAssignment {
    /// Builds the assignment for `partition`. `table` must [be shared](is_shared), and `columns` must be inferred.
    pub fn new(table: &dyn Table, columns: &[usize], partition: WorkerPartition) -> Result<Self> {
        let table = as_file_table(table).expect("the table is shared");
        let (blocks, row_counts) =
            table.layout.as_ref().map_or_default(|layout| (&layout.blocks[..], &layout.row_counts[..]));
        let block_range = partition.select_range(blocks.len());
        let assign_column = |&column: &usize| {
            let typed_column = table.columns.get(column)?.as_ref()?;
            let bounds = typed_column.blocks[block_range.clone()].iter().map(|(_, bounds)| *bounds).collect();
            Some(AssignedColumn { column, format: typed_column.format, bounds })
        };
        Ok(Self {
            subset: TableSubset::new(&table.file_set, blocks[block_range.clone()].iter().copied())?,
            columns: columns.iter().filter_map(assign_column).collect(),
            row_counts: row_counts[block_range].to_vec(),
        })
    }
}
