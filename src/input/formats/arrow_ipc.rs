//! Reads Arrow IPC, in the file format (Feather version 2) and in the streaming format. Each record batch is a block.
//!
//! Opening a file reads its dictionaries and the metadata of its batches. A scan reads a whole batch into memory, and
//! decompresses and validates only the required columns.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow_ipc::{Block, Message};
use arrow_schema::{Field, Schema, SchemaRef};

use super::columnar::schema::{StoredField, decode_fields, find_pandas_metadata};
use super::columnar::{ArrowColumn, ColumnarFile, ColumnarReader, FileLayout, convert};
use super::errors::{DecodeError, run_decoder};
use crate::input::Options;
use crate::input::byte_source::ByteSource;
use crate::input::decoded_file::DecodedFile;
use crate::runtime::{Context, Result};

pub const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
/// Precedes the length of each message, and so starts a stream.
pub const CONTINUATION_MARKER: &[u8] = &[0xff; 4];

#[derive(Debug)]
pub struct IpcFile {
    source: Arc<ByteSource>,
    schema: SchemaRef,
    batches: Vec<StoredBatch>,
}

#[derive(Debug)]
struct StoredBatch {
    message: StoredMessage,
    /// The dictionaries in effect for this batch, by ID. A stream may replace them between batches.
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

#[derive(Debug)]
struct StoredMessage {
    /// The serialized [`Message`].
    metadata: Vec<u8>,
    body_offset: u64,
}

pub fn open(decoded_file: &DecodedFile, options: &Options, context: &Context) -> Result<ColumnarReader<IpcFile>> {
    let (name, source) = (decoded_file.name(), decoded_file.decode_all(context)?);
    run_decoder(name, IpcFile::FORMAT, || {
        let head = source.read_range(0, FILE_MAGIC.len())?;
        if head.starts_with(b"FEA1") {
            return Err(DecodeError::Unsupported("Feather version 1; only version 2 is supported".into()));
        }
        let (schema, messages) =
            if head == FILE_MAGIC { read_footer(&source)? } else { read_stream(&source, context)? };
        let (mut batches, mut block_row_counts, mut dictionaries) = (Vec::new(), Vec::new(), Arc::default());
        for message in messages {
            context.check_cancelled()?;
            let header = message.parse()?;
            if let Some(dictionary) = header.header_as_dictionary_batch() {
                let (body, dictionaries) = (message.read_body(&source)?, Arc::make_mut(&mut dictionaries));
                read_dictionary(&body, dictionary, &schema.arrow, dictionaries, &header.version())?;
                continue;
            }
            let batch = header.header_as_record_batch().ok_or_else(|| make_error("a message has an unknown type"))?;
            block_row_counts.push(u32::try_from(batch.length())? as usize);
            batches.push(StoredBatch { message, dictionaries: Arc::clone(&dictionaries) });
        }
        let fields = schema.arrow.fields.iter().map(|field| StoredField::new(Field::clone(field))).collect();
        let layout = FileLayout { fields, block_row_counts, pandas_metadata: schema.pandas_metadata };
        Ok(ColumnarReader::new(name, IpcFile { source, schema: schema.arrow, batches }, layout, options))
    })
}

fn make_error(cause: &str) -> DecodeError {
    DecodeError::Corrupt(cause.into())
}

struct IpcSchema {
    arrow: SchemaRef,
    pandas_metadata: Option<String>,
}

impl IpcSchema {
    fn decode(schema: Option<arrow_ipc::Schema>) -> Result<Self, DecodeError> {
        let schema = schema.ok_or_else(|| make_error("it has no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(DecodeError::Unsupported("values in the byte order of another architecture".into()));
        }
        // The buffers of a column of unknown type cannot be skipped, so no column can be read.
        let fields: Option<Vec<Field>> = decode_fields(schema).into_iter().collect();
        let fields = fields.ok_or_else(|| DecodeError::Unsupported("a column of an unknown Arrow type".into()))?;
        Ok(Self { arrow: Schema::new(fields).into(), pandas_metadata: find_pandas_metadata(schema) })
    }
}

/// Returns the schema of a file, and its dictionary messages followed by its record batch messages.
fn read_footer(source: &ByteSource) -> Result<(IpcSchema, Vec<StoredMessage>), DecodeError> {
    let mut trailer = [0; 10];
    let trailer_offset = source.len().checked_sub(10).ok_or_else(|| make_error("it has no footer"))?;
    source.read_at(trailer_offset, &mut trailer)?;
    let footer_len = read_footer_length(trailer)?;
    let bytes = source.read_range(trailer_offset.saturating_sub(footer_len as u64), footer_len)?;
    let footer = arrow_ipc::root_as_footer(&bytes).map_err(|cause| make_error(&cause.to_string()))?;
    let read_message = |block: &Block| {
        let message =
            StoredMessage::read(source, block.offset() as u64)?.ok_or_else(|| make_error("a batch is empty"))?;
        let body_offset = (block.offset() as u64).saturating_add(block.metaDataLength() as u64);
        Ok(StoredMessage { body_offset, ..message })
    };
    let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
    Ok((IpcSchema::decode(footer.schema())?, blocks.map(read_message).collect::<Result<_, DecodeError>>()?))
}

/// Returns the schema of a stream, and its other messages.
fn read_stream(source: &ByteSource, context: &Context) -> Result<(IpcSchema, Vec<StoredMessage>), DecodeError> {
    let (mut messages, mut offset) = (Vec::new(), 0);
    // The end-of-stream marker is optional.
    while offset < source.len()
        && let Some(message) = StoredMessage::read(source, offset)?
    {
        context.check_cancelled()?;
        offset = message.find_end(source)?;
        messages.push(message);
    }
    if source.len() - offset > 8 {
        return Err(DecodeError::Unsupported("data after the end of its Arrow stream".into()));
    }
    let first_message = (!messages.is_empty()).then(|| messages.remove(0));
    let schema = first_message.as_ref().map(StoredMessage::parse).transpose()?;
    Ok((IpcSchema::decode(schema.and_then(|message| message.header_as_schema()))?, messages))
}

impl StoredMessage {
    /// Reads the metadata of the message at `offset`. Returns `None` at an end-of-stream marker.
    fn read(source: &ByteSource, offset: u64) -> Result<Option<Self>, DecodeError> {
        let prefix = source.read_range(offset, 8)?;
        // Messages that were written before Arrow 0.15 have no continuation marker.
        let length_offset = if prefix.starts_with(CONTINUATION_MARKER) { 4 } else { 0 };
        let length_bytes = prefix[length_offset..].first_chunk().ok_or_else(|| make_error("a message is truncated"))?;
        let (start, len) = (offset + length_offset as u64 + 4, u32::from_le_bytes(*length_bytes));
        let metadata = source.read_range(start, len as usize)?;
        Ok((len > 0).then_some(Self { metadata, body_offset: start + u64::from(len) }))
    }

    fn parse(&self) -> Result<Message<'_>, DecodeError> {
        arrow_ipc::root_as_message(&self.metadata).map_err(|cause| make_error(&cause.to_string()))
    }

    /// Returns the offset of the end of the body.
    fn find_end(&self, source: &ByteSource) -> Result<u64, DecodeError> {
        let end = self.body_offset.checked_add(self.parse()?.bodyLength() as u64);
        end.filter(|&end| end <= source.len()).ok_or_else(|| make_error("a batch extends past the end of the file"))
    }

    fn read_body(&self, source: &ByteSource) -> Result<Buffer, DecodeError> {
        let mut body = MutableBuffer::from_len_zeroed((self.find_end(source)? - self.body_offset) as usize);
        source.read_at(self.body_offset, &mut body)?;
        Ok(body.into())
    }
}

impl IpcFile {
    fn read_batch(&self, batch_index: usize, columns: &[usize]) -> Result<RecordBatch, DecodeError> {
        let StoredBatch { message, dictionaries } = &self.batches[batch_index];
        let (header, body) = (message.parse()?, message.read_body(&self.source)?);
        let batch = header.header_as_record_batch().expect("the message was checked on opening");
        Ok(read_record_batch(&body, batch, Arc::clone(&self.schema), dictionaries, Some(columns), &header.version())?)
    }
}

impl ColumnarFile for IpcFile {
    const FORMAT: &str = "Arrow IPC";

    fn open_block(
        &self,
        block_index: usize,
        columns: &[usize],
        _: &Context,
    ) -> impl FnMut(usize, &ArrowColumn) -> Result<ArrayRef, DecodeError> {
        let mut arrays: Option<HashMap<usize, ArrayRef>> = None;
        move |index, _| {
            if arrays.is_none() {
                let batch = self.read_batch(block_index, columns)?;
                arrays = Some(columns.iter().copied().zip(batch.columns().iter().cloned()).collect());
            }
            Ok(arrays.as_mut().and_then(|arrays| arrays.remove(&index)).expect("each column is read once"))
        }
    }

    fn may_be_all_dates(&self, _: usize) -> bool {
        true
    }

    /// The format has no statistics, so this reads the column.
    fn find_timestamp_range(&self, column_index: usize) -> Option<RangeInclusive<i64>> {
        let (mut min, mut max) = (i64::MAX, i64::MIN);
        for batch_index in 0..self.batches.len() {
            let times = convert::to_int_column(self.read_batch(batch_index, &[column_index]).ok()?.column(0)).ok()?;
            for (_, &time) in times.as_ints().iter().enumerate().filter(|&(row, _)| !times.is_null(row)) {
                (min, max) = (min.min(time), max.max(time));
            }
        }
        Some(min..=max)
    }
}
