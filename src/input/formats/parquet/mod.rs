//! Reads Parquet. Opening a file reads only its footer, which has the types and statistics. A column chunk is decoded
//! when a scan requires it.
//!
//! Memory does not grow with the size of a row group: a large one is read as several blocks, and a page that is too
//! large to decompress in memory is [sliced](large_pages).

mod column;
mod large_pages;
mod page_header;
mod pages;
mod schema;
mod snappy;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};

use self::column::ParquetColumn;
use self::large_pages::LargePageCache;
use self::pages::{ColumnChunks, ParquetBytes};
use super::columnar::{ArrowColumn, ColumnarFile, ColumnarReader, FileLayout};
use super::errors::{DecodeError, run_decoder};
use crate::input::Options;
use crate::input::decoded_file::DecodedFile;
use crate::runtime::{Context, Result};
use crate::table::{Statistics, arrow};

/// A row group over either limit is split into blocks, so that several threads can read it with little memory.
const MAX_BLOCK_ROWS: usize = 1 << 18;
const MAX_BLOCK_BYTES: usize = 32 << 20;
/// The size limit of one column of a block, in a row group that exceeds [`MAX_BLOCK_BYTES`].
const MAX_BLOCK_COLUMN_BYTES: usize = 8 << 20;
/// No encoding stores more rows per byte, so a higher row count indicates a corrupt file.
const MAX_ROWS_PER_BYTE: u64 = 1 << 20;

#[derive(Debug)]
pub struct ParquetFile {
    bytes: Arc<ParquetBytes>,
    metadata: ParquetMetaData,
    columns: Vec<ParquetColumn>,
    blocks: Vec<ParquetBlock>,
    large_pages: LargePageCache,
}

#[derive(Debug)]
struct ParquetBlock {
    row_group_index: usize,
    /// The block's row range within its row group.
    rows: Range<usize>,
}

pub fn open(decoded_file: &DecodedFile, options: &Options, context: &Context) -> Result<ColumnarReader<ParquetFile>> {
    let (name, bytes) = (decoded_file.name(), Arc::new(ParquetBytes(decoded_file.decode_all(context)?)));
    run_decoder(name, ParquetFile::FORMAT, || {
        if bytes.0.read_range(0, 4)? == b"PARE" {
            return Err(DecodeError::Unsupported("encrypted Parquet, which joinsh cannot decrypt".into()));
        }
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&*bytes)?;
        let (columns, fields) = schema::build_columns(metadata.file_metadata())?;
        let blocks = split_row_groups(metadata.row_groups(), bytes.0.len())?;
        let layout = FileLayout {
            fields,
            block_row_counts: blocks.iter().map(|block| block.rows.len()).collect(),
            pandas_metadata: schema::find_metadata(metadata.file_metadata(), "pandas").map(String::from),
        };
        let file = ParquetFile { bytes, metadata, columns, blocks, large_pages: LargePageCache::default() };
        Ok(ColumnarReader::new(name, file, layout, options))
    })
}

/// Splits `row_groups` into blocks. The result depends only on the file, so it is the same on every machine.
fn split_row_groups(row_groups: &[RowGroupMetaData], file_bytes: u64) -> Result<Vec<ParquetBlock>, DecodeError> {
    let (mut blocks, mut total_rows) = (Vec::new(), 0u64);
    for (row_group_index, row_group) in row_groups.iter().enumerate() {
        let (row_count, byte_count) = (row_group.num_rows() as usize, row_group.total_byte_size().max(0) as usize);
        let largest_column = row_group.columns().iter().map(|chunk| chunk.uncompressed_size().max(0) as usize).max();
        let count_by_size = match byte_count.div_ceil(MAX_BLOCK_BYTES) {
            ..=1 => 1,
            count => count.max(largest_column.unwrap_or(0).div_ceil(MAX_BLOCK_COLUMN_BYTES)),
        };
        let block_count = row_count.div_ceil(MAX_BLOCK_ROWS).max(count_by_size.min(row_count)).max(1);
        total_rows = total_rows.saturating_add(row_count as u64);
        let max_block_count = file_bytes.saturating_mul(MAX_ROWS_PER_BYTE / MAX_BLOCK_ROWS as u64);
        if total_rows / MAX_ROWS_PER_BYTE > file_bytes || (blocks.len() + block_count) as u64 > max_block_count {
            return Err(DecodeError::Corrupt("a row group claims more data than the file can contain".into()));
        }
        let rows_per_block = row_count.div_ceil(block_count).max(1);
        let make_block = |start| ParquetBlock { row_group_index, rows: start..row_count.min(start + rows_per_block) };
        blocks.extend((0..row_count).step_by(rows_per_block).map(make_block));
    }
    Ok(blocks)
}

impl ParquetFile {
    /// Decodes the rows of `block` in column `index` as `requested_type`.
    fn read_array(
        &self,
        block: &ParquetBlock,
        index: usize,
        column: &ArrowColumn,
        requested_type: DataType,
        context: &Context,
    ) -> Result<ArrayRef, DecodeError> {
        let (ParquetColumn { schema, first_leaf, .. }, rows) = (&self.columns[index], &block.rows);
        let (metadata, row_group) = (&self.metadata, self.metadata.row_group(block.row_group_index));
        let sliced_pages = match column.get_value_type().is_nested() {
            true => Default::default(),
            false => self.large_pages.slice_pages(&self.bytes.0, row_group.column(*first_leaf), rows, context)?,
        };
        let chunks = ColumnChunks { bytes: &self.bytes, metadata, row_group, first_leaf: *first_leaf, sliced_pages };
        let hint = vec![column.field.clone().with_data_type(requested_type)].into();
        let levels = parquet_to_arrow_field_levels(schema, ProjectionMask::all(), Some(&hint))?;
        let selection =
            (rows.start > 0).then(|| RowSelection::from_consecutive_ranges(std::iter::once(rows.clone()), rows.end));
        let mut reader = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, rows.len(), selection)?;
        match reader.next() {
            Some(Ok(batch)) => Ok(Arc::clone(batch.column(0))),
            None => Err(DecodeError::Corrupt("a column has no rows".into())),
            // The library reduces the cause to text, so check whether the file has changed or become unreadable.
            Some(Err(cause)) => Err(self.bytes.0.read_range(0, 1).map_or_else(DecodeError::from, |_| cause.into())),
        }
    }
}

impl ColumnarFile for ParquetFile {
    const FORMAT: &str = "Parquet";

    fn open_block(
        &self,
        block_index: usize,
        _: &[usize],
        context: &Context,
    ) -> impl FnMut(usize, &ArrowColumn) -> Result<ArrayRef, DecodeError> {
        let block = &self.blocks[block_index];
        move |index, column| {
            let chunk = self.metadata.row_group(block.row_group_index).column(self.columns[index].first_leaf);
            column::decode_chunk(chunk, column, |data_type| self.read_array(block, index, column, data_type, context))
        }
    }

    fn may_be_all_dates(&self, column_index: usize) -> bool {
        let writer = self.metadata.file_metadata().created_by().unwrap_or_default();
        // joinsh stores dates as dates, so its strings are always text.
        !writer.starts_with(arrow::PARQUET_WRITER_NAME)
            && self.columns[column_index].may_be_all_dates(self.metadata.row_groups())
    }

    fn find_timestamp_range(&self, column_index: usize) -> Option<RangeInclusive<i64>> {
        self.columns[column_index].find_int64_range(self.metadata.row_groups())
    }

    fn is_all_null(&self, column_index: usize) -> bool {
        self.metadata.row_groups().iter().all(|row_group| self.columns[column_index].is_all_null(row_group))
    }

    fn get_statistics(&self, block_index: usize, column_index: usize, column: &ArrowColumn) -> Option<Statistics> {
        let ParquetBlock { row_group_index, rows } = &self.blocks[block_index];
        self.columns[column_index].get_stored_statistics(column, &self.metadata, *row_group_index, rows)
    }
}
