//! The serialized form of a batch, for spill files and for the cluster's shuffles.
//!
//! Columns keep their encoding, and each has its own byte range, so that it can be read back individually.

use std::borrow::Cow;
use std::ops::Range;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};

use super::{Batch, Codes, Encoded, Encoding, LazyColumn, PhysicalType, Text, Values};
use crate::runtime::{Extent, Result, Spill};
use crate::with_codes;

/// The metadata needed to deserialize a batch.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct BatchHeader {
    row_count: usize,
    columns: Vec<ColumnHeader>,
}

impl Spill for Batch {
    type Header = BatchHeader;

    fn serialize(&self) -> (BatchHeader, Cow<'_, [u8]>) {
        let columns: Vec<Encoded> = self.columns().iter().map(LazyColumn::gather_encoded).collect();
        let mut serialized = Vec::with_capacity(columns.iter().map(|column| column.size_bytes() + 4 * ALIGNMENT).sum());
        let columns = columns.iter().map(|column| ColumnHeader::serialize(column, &mut serialized)).collect();
        (BatchHeader { row_count: self.row_count(), columns }, serialized.into())
    }
}

impl BatchHeader {
    pub(super) fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// Reads the columns at `column_indices` of the batch that was spilled to `extent`.
    pub(super) fn read_columns(&self, extent: &Extent, column_indices: &[usize]) -> Result<Batch> {
        let read_column = |&column_index: &usize| {
            let column = &self.columns[column_index];
            let mut aligned = column.allocate_aligned();
            extent.read_at(column.byte_range.start, bytemuck::cast_slice_mut(&mut aligned))?;
            Ok(column.deserialize(aligned, self.row_count))
        };
        Ok(Batch::new(column_indices.iter().map(read_column).collect::<Result<Vec<_>>>()?, self.row_count))
    }
}

#[cfg(feature = "cluster")]
impl BatchHeader {
    /// Serializes only the selected rows of `batch`, for the network.
    pub fn serialize(batch: &Batch) -> (Self, Vec<u8>) {
        let batch = super::chunk::materialize_batch(batch, super::chunk::Compaction::Eager);
        let (header, serialized) = Spill::serialize(&batch);
        (header, serialized.into_owned())
    }

    pub fn deserialize(&self, serialized: &[u8]) -> Batch {
        let read_column = |column: &ColumnHeader| {
            let mut aligned = column.allocate_aligned();
            bytemuck::cast_slice_mut(&mut aligned).copy_from_slice(&serialized[column.byte_range.clone()]);
            column.deserialize(aligned, self.row_count)
        };
        Batch::new(self.columns.iter().map(read_column), self.row_count)
    }
}

/// The location of a serialized column and the metadata needed to deserialize it.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
struct ColumnHeader {
    encoding_header: EncodingHeader,
    has_nulls: bool,
    byte_range: Range<usize>,
    buffer_sizes: Vec<usize>,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
enum EncodingHeader {
    Flat(PhysicalType),
    FrameOfReference { base: i64, max_offset: u32 },
    Sequence { start: i64 },
    Dictionary { physical_type: PhysicalType, len: usize },
}

/// The alignment of each serialized buffer, which is that of the widest value type.
const ALIGNMENT: usize = 16;

impl ColumnHeader {
    /// Appends the validity bitmap, codes and values of `column` to `serialized`, omitting those that it lacks.
    fn serialize(column: &Encoded, serialized: &mut Vec<u8>) -> Self {
        let (encoding_header, codes, values) = match &column.encoding {
            Encoding::Flat(values) => (EncodingHeader::Flat(values.physical_type()), None, Some(values)),
            &Encoding::FrameOfReference { base, max_offset, ref offsets } => {
                (EncodingHeader::FrameOfReference { base, max_offset }, Some(offsets), None)
            }
            &Encoding::Sequence { start, .. } => (EncodingHeader::Sequence { start }, None, None),
            Encoding::Dictionary { values, codes } => (
                EncodingHeader::Dictionary { physical_type: values.physical_type(), len: values.len() },
                Some(codes),
                Some(values),
            ),
        };
        let mut buffers: Vec<Buffer> = column.nulls.iter().map(|nulls| nulls.inner().sliced()).collect();
        buffers.extend(codes.map(|codes| with_codes!(codes, codes => codes.inner().clone())));
        match values {
            None => {}
            Some(Values::Bool(values)) => buffers.push(values.sliced()),
            Some(Values::Int(values)) => buffers.push(values.inner().clone()),
            Some(Values::Int128(values)) => buffers.push(values.inner().clone()),
            Some(Values::Float(values)) => buffers.push(values.inner().clone()),
            Some(Values::Text(text)) => {
                let has_unreferenced_bytes =
                    text.buffers().iter().map(Buffer::len).sum::<usize>() > text.count_non_inline_bytes();
                let text = if has_unreferenced_bytes { text.to_compact() } else { text.clone() };
                buffers.push(text.views().inner().clone());
                buffers.extend_from_slice(text.buffers());
            }
        }
        let start_offset = serialized.len();
        for buffer in &buffers {
            serialized.extend_from_slice(buffer);
            serialized.resize(serialized.len().next_multiple_of(ALIGNMENT), 0);
        }
        Self {
            encoding_header,
            has_nulls: column.nulls.is_some(),
            byte_range: start_offset..serialized.len(),
            buffer_sizes: buffers.iter().map(Buffer::len).collect(),
        }
    }

    /// Allocates a buffer for the serialized column.
    fn allocate_aligned(&self) -> Vec<u128> {
        vec![0; self.byte_range.len() / ALIGNMENT]
    }

    fn deserialize(&self, serialized: Vec<u128>, row_count: usize) -> Encoded {
        let mut buffers =
            BufferReader { serialized: Buffer::from_vec(serialized), sizes: self.buffer_sizes.iter(), offset: 0 };
        let nulls = self.has_nulls.then(|| NullBuffer::new(buffers.read_bits(row_count)));
        let encoding = match self.encoding_header {
            EncodingHeader::Flat(physical_type) => Encoding::Flat(buffers.read_values(physical_type, row_count)),
            EncodingHeader::FrameOfReference { base, max_offset } => {
                Encoding::FrameOfReference { base, max_offset, offsets: buffers.read_codes(row_count) }
            }
            EncodingHeader::Sequence { start } => Encoding::Sequence { start, len: row_count },
            EncodingHeader::Dictionary { physical_type, len } => {
                let codes = buffers.read_codes(row_count);
                Encoding::Dictionary { values: buffers.read_values(physical_type, len), codes }
            }
        };
        Encoded { encoding, nulls }
    }
}

/// Reads the buffers of a serialized column in the order in which they were written.
struct BufferReader<'a> {
    serialized: Buffer,
    sizes: std::slice::Iter<'a, usize>,
    offset: usize,
}

impl Iterator for BufferReader<'_> {
    type Item = Buffer;

    fn next(&mut self) -> Option<Buffer> {
        let buffer = self.serialized.slice_with_length(self.offset, *self.sizes.next()?);
        self.offset += buffer.len().next_multiple_of(ALIGNMENT);
        Some(buffer)
    }
}

impl BufferReader<'_> {
    fn read_scalars<T: ArrowNativeType>(&mut self) -> ScalarBuffer<T> {
        self.next().expect("the serialized column contains this buffer").into()
    }

    fn read_bits(&mut self, len: usize) -> BooleanBuffer {
        BooleanBuffer::new(self.read_scalars::<u8>().into_inner(), 0, len)
    }

    fn read_codes(&mut self, row_count: usize) -> Codes {
        match self.sizes.as_slice()[0].checked_div(row_count) {
            Some(4) => self.read_scalars::<u32>().into(),
            Some(2) => self.read_scalars::<u16>().into(),
            _ => self.read_scalars::<u8>().into(),
        }
    }

    fn read_values(mut self, physical_type: PhysicalType, len: usize) -> Values {
        match physical_type {
            PhysicalType::Bool => Values::Bool(self.read_bits(len)),
            PhysicalType::Int => Values::Int(self.read_scalars()),
            PhysicalType::Int128 => Values::Int128(self.read_scalars()),
            PhysicalType::Float => Values::Float(self.read_scalars()),
            PhysicalType::Text => Values::Text(Text::new(self.read_scalars::<u128>(), self.collect::<Vec<_>>())),
        }
    }
}
