//! Adapters that supply the `parquet` crate with the pages of one column of one row group.

use std::io::{self, BufReader};
use std::sync::Arc;

use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::large_pages::SlicedPages;
use crate::input::byte_source::{ByteSource, ByteSourceReader};

#[derive(Debug)]
pub struct ParquetBytes(pub Arc<ByteSource>);

impl Length for ParquetBytes {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for ParquetBytes {
    type T = BufReader<ByteSourceReader>;

    /// Used only for page headers, hence the small buffer.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(512, self.0.open_reader(start.min(self.len()))))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("a page extends past the end of the file".into()));
        }
        Ok(self.0.read_range(start, length).map_err(io::Error::other)?.into())
    }
}

/// Presents one column as a separate file, so that the cost of reading it is independent of the file's column count.
pub struct ColumnChunks<'a> {
    pub bytes: &'a Arc<ParquetBytes>,
    pub metadata: &'a ParquetMetaData,
    pub row_group: &'a RowGroupMetaData,
    pub first_leaf: usize,
    /// The pages to replace by their slices. It is empty for a nested column.
    pub sliced_pages: SlicedPages,
}

impl RowGroups for ColumnChunks<'_> {
    fn num_rows(&self) -> usize {
        self.row_group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.row_group.column(self.first_leaf + leaf);
        if chunk.compressed_size() < 0 || chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) < 0 {
            return Err(ParquetError::General("a column has a negative size or offset".into()));
        }
        let pages = SerializedPageReader::new(Arc::clone(self.bytes), chunk, self.num_rows(), None)?;
        let pages: Box<dyn PageReader> = match self.sliced_pages.clone() {
            sliced_pages if sliced_pages.is_empty() => Box::new(pages),
            sliced_pages => Box::new(SlicingPageReader { pages, sliced_pages, page_index: 0, slice_index: 0 }),
        };
        Ok(Box::new(SinglePageReader(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.row_group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

/// Yields `pages`, with the slices of each of `sliced_pages` in its place.
struct SlicingPageReader {
    pages: SerializedPageReader<ParquetBytes>,
    sliced_pages: SlicedPages,
    /// The next page of `pages`, and the next slice of that page.
    page_index: usize,
    slice_index: usize,
}

impl PageReader for SlicingPageReader {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.sliced_pages.get(&self.page_index) else {
            self.page_index += 1;
            return self.pages.get_next_page();
        };
        let slice = page.read_slice(&page.slices[self.slice_index]).map_err(io::Error::other)?;
        self.skip_next_page().map(|()| Some(slice))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        let Some(page) = self.sliced_pages.get(&self.page_index) else { return self.pages.peek_next_page() };
        let row_count = Some(page.slices[self.slice_index].rows.len());
        Ok(Some(PageMetadata { num_rows: row_count, num_levels: row_count, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.slice_index += 1;
        if self.sliced_pages.get(&self.page_index).is_some_and(|page| self.slice_index < page.slices.len()) {
            return Ok(());
        }
        (self.page_index, self.slice_index) = (self.page_index + 1, 0);
        self.pages.skip_next_page()
    }
}

impl Iterator for SlicingPageReader {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

struct SinglePageReader(Option<Box<dyn PageReader>>);

impl Iterator for SinglePageReader {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for SinglePageReader {}
