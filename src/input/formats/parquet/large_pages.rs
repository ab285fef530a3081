//! Slices pages that are too large to decompress in memory. DuckDB writes pages of up to 100 MB.
//!
//! The first block that needs such a page decompresses it as a stream into a spool, which spills to disk, and records
//! where it can be cut. Every block then reads only its own slices, which the library decodes as ordinary pages.
//!
//! Only plain-encoded pages of flat columns can be cut. Any other page is left to the library, and so is a page that
//! appears to be corrupt, which the library then reports.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;

use super::page_header::{PageHeader, read_bytes, read_varint};
use super::snappy::SnappyDecoder;
use crate::input::byte_source::ByteSource;
use crate::input::formats::errors::DecodeError;
use crate::input::spool::{SEGMENT_BYTES, Spool};
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Result};

/// A slice ends with the first value that takes it to this size.
const SLICE_BYTES: u64 = 1 << 20;
/// A larger page spans several blocks, so it is sliced whatever the memory limit, to be decompressed only once.
const MAX_WHOLE_PAGE_BYTES: u64 = super::MAX_BLOCK_BYTES as u64;
const READ_BUFFER_BYTES: usize = 256 << 10;

/// Sliced pages, by their index in the column chunk.
pub type SlicedPages = HashMap<usize, Arc<SlicedPage>>;

/// The pages of each large column chunk that has been read, by the chunk's offset in the file.
#[derive(Debug, Default)]
pub struct LargePageCache(Mutex<HashMap<u64, Arc<[StoredPage]>>>);

#[derive(Debug)]
struct StoredPage {
    header: PageHeader,
    /// The offset in the file of the data that follows the header.
    offset: u64,
    /// The page's rows within its row group.
    rows: Range<usize>,
    /// `Some(None)` if slicing was tried and is not possible.
    sliced: Mutex<Option<Option<Arc<SlicedPage>>>>,
}

#[derive(Debug)]
pub struct SlicedPage {
    /// The decompressed page.
    data: Arc<ByteSource>,
    /// Which rows are not NULL, unless the column is required.
    validity: Option<BooleanBuffer>,
    pub slices: Vec<PageSlice>,
}

#[derive(Debug)]
pub struct PageSlice {
    /// The rows within the page.
    pub rows: Range<usize>,
    /// The range of their values in the decompressed page.
    bytes: Range<u64>,
}

impl LargePageCache {
    /// Slices the large pages of `chunk` that contain any of `rows`. The column must be flat.
    pub fn slice_pages(
        &self,
        source: &Arc<ByteSource>,
        chunk: &ColumnChunkMetaData,
        rows: &Range<usize>,
        context: &Context,
    ) -> Result<SlicedPages> {
        // Each thread has a page both compressed and decompressed.
        let thread_budget = context.memory.operator_budget() / rayon::current_num_threads() / 2;
        let max_page_bytes = (thread_budget as u64).clamp(2 * SLICE_BYTES, MAX_WHOLE_PAGE_BYTES);
        let mut sliced_pages = SlicedPages::new();
        if chunk.uncompressed_size() <= max_page_bytes as i64 {
            return Ok(sliced_pages);
        }
        let list_pages = || list_pages(source, chunk).unwrap_or_default().into();
        let pages = Arc::clone(lock(&self.0).entry(chunk.byte_range().0).or_insert_with(list_pages));
        for (index, page) in pages.iter().enumerate() {
            let is_required = page.rows.start < rows.end && rows.start < page.rows.end;
            if !(is_required && page.header.is_plain && page.header.uncompressed_bytes > max_page_bytes) {
                continue;
            }
            let mut sliced = lock(&page.sliced);
            if sliced.is_none() {
                *sliced = Some(match SlicedPage::new(source, chunk, page, context) {
                    Err(DecodeError::Other(error)) => return Err(error),
                    result => result.ok().map(Arc::new),
                });
            }
            sliced_pages.extend(sliced.clone().flatten().map(|page| (index, page)));
        }
        Ok(sliced_pages)
    }
}

fn list_pages(source: &Arc<ByteSource>, chunk: &ColumnChunkMetaData) -> io::Result<Vec<StoredPage>> {
    let (start, len) = chunk.byte_range();
    let (mut input, mut pages, mut row_count) =
        (BufReader::with_capacity(512, source.open_reader(start)), Vec::new(), 0);
    while input.stream_position()? < start.saturating_add(len) {
        let header = PageHeader::read(&mut input)?;
        let rows = row_count..row_count + header.value_count;
        row_count = rows.end;
        pages.push(StoredPage { header, offset: input.stream_position()?, rows, sliced: Mutex::default() });
        input.seek_relative(header.compressed_bytes as i64)?;
    }
    if row_count as i64 == chunk.num_values() { Ok(pages) } else { Err(io::ErrorKind::InvalidData.into()) }
}

impl SlicedPage {
    fn new(
        source: &Arc<ByteSource>,
        chunk: &ColumnChunkMetaData,
        page: &StoredPage,
        context: &Context,
    ) -> Result<Self, DecodeError> {
        let (column, row_count) = (chunk.column_descr(), page.rows.len());
        let fixed_width = match column.physical_type() {
            Physical::BOOLEAN => return Err(DecodeError::Unsupported("bit-packed values".into())),
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::INT96 => Some(12),
            Physical::FIXED_LEN_BYTE_ARRAY => Some(column.type_length() as u64),
            Physical::BYTE_ARRAY => None,
        };
        let data = decompress_page(source, chunk.compression(), page, context)?;
        let mut input = BufReader::with_capacity(READ_BUFFER_BYTES, data.open_reader(0));
        let level_bytes = match page.header.uncompressed_level_bytes {
            Some(level_bytes) => level_bytes,
            None if column.max_def_level() > 0 => u32::from_le_bytes(read_bytes(&mut input)?).into(),
            None => 0,
        };
        let values_offset = input.stream_position()? + level_bytes;
        let read_validity = || decode_validity(&mut input.by_ref().take(level_bytes), row_count);
        let validity = (column.max_def_level() > 0).then(read_validity).transpose()?;
        input.seek(io::SeekFrom::Start(values_offset))?;
        let (mut slices, mut slice) = (Vec::new(), PageSlice { rows: 0..0, bytes: values_offset..values_offset });
        for row in 0..row_count {
            slice.rows.end += 1;
            slice.bytes.end += match fixed_width {
                _ if validity.as_ref().is_some_and(|validity| !validity.value(row)) => 0,
                Some(width) => width,
                None => {
                    let len = u32::from_le_bytes(read_bytes(&mut input)?);
                    input.seek_relative(len.into())?;
                    4 + u64::from(len)
                }
            };
            if slice.bytes.end > data.len() {
                return Err(DecodeError::Corrupt("a value extends past the end of its page".into()));
            }
            if slice.bytes.end - slice.bytes.start >= SLICE_BYTES || row + 1 == row_count {
                context.check_cancelled()?;
                let next_slice = PageSlice { rows: row + 1..row + 1, bytes: slice.bytes.end..slice.bytes.end };
                slices.push(std::mem::replace(&mut slice, next_slice));
            }
        }
        Ok(Self { data, validity, slices })
    }

    /// Builds an uncompressed page of the rows of `slice`.
    pub fn read_slice(&self, slice: &PageSlice) -> Result<Page> {
        let (mut bytes, row_count) = (Vec::new(), slice.rows.len());
        let validity = self.validity.as_ref().map(|validity| validity.slice(slice.rows.start, row_count));
        if let Some(validity) = &validity {
            // The levels are a single bit-packed run, whose header is a varint.
            let mut run_header = row_count.div_ceil(8) << 1 | 1;
            while run_header >= 0x80 {
                bytes.push(run_header as u8 | 0x80);
                run_header >>= 7;
            }
            bytes.push(run_header as u8);
            bytes.extend_from_slice(&validity.sliced()[..row_count.div_ceil(8)]);
        }
        let level_bytes = bytes.len();
        bytes.resize(level_bytes + (slice.bytes.end - slice.bytes.start) as usize, 0);
        self.data.read_at(slice.bytes.start, &mut bytes[level_bytes..])?;
        Ok(Page::DataPageV2 {
            buf: bytes.into(),
            num_values: row_count as u32,
            encoding: Encoding::PLAIN,
            num_nulls: validity.map_or(0, |validity| row_count - validity.count_set_bits()) as u32,
            num_rows: row_count as u32,
            def_levels_byte_len: level_bytes as u32,
            rep_levels_byte_len: 0,
            is_compressed: false,
            statistics: None,
        })
    }
}

/// Verifies the checksum of `page`, if it has one, and decompresses it into a spool.
fn decompress_page(
    source: &Arc<ByteSource>,
    compression: Compression,
    &StoredPage { header, offset, .. }: &StoredPage,
    context: &Context,
) -> Result<Arc<ByteSource>, DecodeError> {
    let open_range = |start, len| BufReader::with_capacity(READ_BUFFER_BYTES, source.open_reader(start).take(len));
    if let Some(checksum) = header.checksum {
        let mut input = flate2::CrcReader::new(open_range(offset, header.compressed_bytes));
        io::copy(&mut input, &mut io::sink())?;
        if input.crc().sum() != checksum {
            return Err(DecodeError::Corrupt("a page does not match its checksum".into()));
        }
    }
    let level_bytes = header.uncompressed_level_bytes.unwrap_or(0).min(header.compressed_bytes);
    let input = open_range(offset + level_bytes, header.compressed_bytes - level_bytes);
    let values: Box<dyn Read + Send> = match compression {
        _ if !header.is_compressed => Box::new(input),
        Compression::UNCOMPRESSED => Box::new(input),
        Compression::SNAPPY => Box::new(SnappyDecoder::new(input)?),
        Compression::GZIP(_) => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Compression::ZSTD(_) => Box::new(zstd::Decoder::with_buffer(input)?),
        _ => return Err(DecodeError::Unsupported("a codec without a streaming decoder".into())),
    };
    let mut stream = open_range(offset, level_bytes).chain(values).take(header.uncompressed_bytes + 1);
    // A failed read ends the spool early, which the length check below detects.
    let read_segment = move || {
        let mut segment = Vec::with_capacity(SEGMENT_BYTES);
        let result = stream.by_ref().take(SEGMENT_BYTES as u64).read_to_end(&mut segment);
        Ok(result.map_or_default(|_| segment))
    };
    let data = ByteSource::Spooled(Spool::new(read_segment, context));
    match data.buffer_to_end(context)? == header.uncompressed_bytes {
        true => Ok(data.into()),
        false => Err(DecodeError::Corrupt("a page does not have its declared size".into())),
    }
}

/// Decodes `row_count` one-bit definition levels in the hybrid of run-length encoding and bit packing.
fn decode_validity(input: &mut impl Read, row_count: usize) -> io::Result<BooleanBuffer> {
    let mut validity = BooleanBufferBuilder::new(0);
    while validity.len() < row_count {
        let (run_header, remaining_rows) = (read_varint(input)? as usize, row_count - validity.len());
        if run_header & 1 == 0 {
            validity.append_n(remaining_rows.min(run_header >> 1), read_bytes(input)? != [0]);
        } else {
            let bit_count = remaining_rows.min((run_header >> 1).saturating_mul(8));
            let mut bytes = vec![0; bit_count.div_ceil(8)];
            input.read_exact(&mut bytes)?;
            validity.append_packed_range(0..bit_count, &bytes);
        }
    }
    Ok(validity.finish())
}
