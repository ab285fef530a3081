//! Lightweight column encodings for materialized data. A smaller column causes fewer page faults when it is written,
//! and fewer cache misses when it is gathered from.

use std::hash::BuildHasher;

use arrow_buffer::NullBuffer;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::column::gather_bits;
use super::statistics::find_int_range;
use super::{Codes, Column, PhysicalType, SelectionVector, Text, TextBuilder, Values, View};
use crate::with_codes;

#[derive(Debug, Clone)]
pub enum Encoding {
    Flat(Values),
    /// Each value is `base + offset`, where no offset exceeds `max_offset`.
    FrameOfReference {
        base: i64,
        max_offset: u32,
        offsets: Codes,
    },
    /// Consecutive integers from `start`, such as line numbers.
    Sequence {
        start: i64,
        len: usize,
    },
    /// Each value is `values[code]`. `values` may contain duplicate or unreferenced entries.
    Dictionary {
        values: Values,
        codes: Codes,
    },
}

#[derive(Debug, Clone)]
pub struct Encoded {
    pub encoding: Encoding,
    pub nulls: Option<NullBuffer>,
}

impl From<Column> for Encoded {
    fn from(column: Column) -> Self {
        Self { encoding: Encoding::Flat(column.values), nulls: column.nulls }
    }
}

impl Encoding {
    /// Encodes `values`, which lie in `min..=max`, as offsets from `min`. Returns `None` if the range exceeds 32 bits.
    pub fn try_frame_of_reference(values: &[i64], min: i64, max: i64) -> Option<Self> {
        let max_offset = u32::try_from(max.checked_sub(min)?).ok()?;
        let to_offset = move |value: i64| (value.wrapping_sub(min) as u64).min(max_offset.into()) as u32;
        Some(Self::FrameOfReference {
            base: min,
            max_offset,
            offsets: Codes::from_items(values, max_offset, to_offset),
        })
    }

    /// Dictionary-encodes `text`. Returns `None` if it is empty or has more than `max_distinct_count` distinct values.
    pub fn try_dictionary(text: &Text, max_distinct_count: usize) -> Option<Self> {
        let (hash_builder, mut values) = (RandomState::default(), TextBuilder::default());
        let hash_row = |row: u32| match &text.views()[row as usize] {
            view if View(*view).is_inline() => hash_builder.hash_one(view),
            view => hash_builder.hash_one(text.resolve(view)),
        };
        // The first row index and the code of each distinct value.
        let mut entries: HashTable<(u32, u32)> = HashTable::with_capacity(max_distinct_count);
        let mut codes = Vec::with_capacity(text.len());
        for row in 0..text.len() as u32 {
            let (hash, next_code) = (hash_row(row), entries.len() as u32);
            codes.push(
                match entries.find(hash, |&(first_row, _)| text.is_equal(row as usize, text, first_row as usize)) {
                    Some(&(_, code)) => code,
                    None if entries.len() == max_distinct_count => return None,
                    None => {
                        entries.insert_unique(hash, (row, next_code), |&(first_row, _)| hash_row(first_row));
                        values.push(text.get_bytes(row as usize));
                        next_code
                    }
                },
            );
        }
        let codes = Codes::from_items(&codes, entries.len().checked_sub(1)? as u32, |code| code);
        Some(Self::Dictionary { values: values.finish().into(), codes })
    }
}

impl Encoded {
    /// Encodes `column` in the most compact applicable encoding.
    pub fn encode(column: Column) -> Self {
        let compressed = match &column.values {
            Values::Int(values) => find_int_range(values, column.nulls.as_ref())
                .and_then(|(min, max)| Encoding::try_frame_of_reference(values, min, max)),
            Values::Text(text) => Encoding::try_dictionary(text, text.len() / 8),
            _ => None,
        };
        Self { encoding: compressed.unwrap_or(Encoding::Flat(column.values)), nulls: column.nulls }
    }

    pub fn len(&self) -> usize {
        match &self.encoding {
            Encoding::Flat(values) => values.len(),
            Encoding::FrameOfReference { offsets: codes, .. } | Encoding::Dictionary { codes, .. } => codes.len(),
            Encoding::Sequence { len, .. } => *len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn physical_type(&self) -> PhysicalType {
        match &self.encoding {
            Encoding::Flat(values) | Encoding::Dictionary { values, .. } => values.physical_type(),
            Encoding::FrameOfReference { .. } | Encoding::Sequence { .. } => PhysicalType::Int,
        }
    }

    /// Returns the size of this column, excluding the parts of shared buffers that it does not reference.
    pub fn size_bytes(&self) -> usize {
        let validity_bytes = self.nulls.as_ref().map_or(0, |validity_bytes| validity_bytes.len().div_ceil(8));
        validity_bytes
            + match &self.encoding {
                Encoding::Flat(values) => values.size_bytes(),
                Encoding::FrameOfReference { offsets, .. } => offsets.size_bytes(),
                Encoding::Sequence { .. } => 0,
                Encoding::Dictionary { values, codes } => values.size_bytes() + codes.size_bytes(),
            }
    }

    pub fn decode(&self) -> Column {
        let values = match &self.encoding {
            Encoding::Flat(values) => values.clone(),
            &Encoding::FrameOfReference { base, ref offsets, .. } => {
                offsets.map(move |offset| base + i64::from(offset)).into()
            }
            &Encoding::Sequence { start, len } => (start..start + len as i64).collect::<Vec<_>>().into(),
            Encoding::Dictionary { values, codes } => with_codes!(codes, codes => values.take(codes)),
        };
        Column::new(values, self.nulls.clone())
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        let encoding = match &self.encoding {
            Encoding::Flat(values) => Encoding::Flat(values.slice(start, len)),
            &Encoding::FrameOfReference { base, max_offset, ref offsets } => {
                Encoding::FrameOfReference { base, max_offset, offsets: offsets.slice(start, len) }
            }
            Encoding::Sequence { start: first_value, .. } => {
                Encoding::Sequence { start: first_value + start as i64, len }
            }
            Encoding::Dictionary { values, codes } => {
                Encoding::Dictionary { values: values.clone(), codes: codes.slice(start, len) }
            }
        };
        Self { encoding, nulls: self.nulls.as_ref().map(|nulls| nulls.slice(start, len)) }
    }

    /// Gathers the rows of `selection` without decoding them.
    pub fn take(&self, selection: &SelectionVector) -> Self {
        let row_indices = selection.row_indices();
        if self.is_empty() {
            return Column::new_null(self.physical_type(), row_indices.len()).into();
        }
        let encoding = match &self.encoding {
            Encoding::Flat(values) => Encoding::Flat(values.take(row_indices)),
            &Encoding::FrameOfReference { base, max_offset, ref offsets } => {
                Encoding::FrameOfReference { base, max_offset, offsets: offsets.take(row_indices) }
            }
            &Encoding::Sequence { start, len } => Encoding::FrameOfReference {
                base: start,
                max_offset: len as u32 - 1,
                offsets: row_indices.clone().into(),
            },
            Encoding::Dictionary { values, codes } => {
                Encoding::Dictionary { values: values.clone(), codes: codes.take(row_indices) }
            }
        };
        Self { encoding, nulls: self.gather_nulls(selection) }
    }

    pub(super) fn gather_nulls(&self, selection: &SelectionVector) -> Option<NullBuffer> {
        let source_nulls = self.nulls.as_ref().filter(|nulls| !nulls.is_empty());
        let source_nulls =
            source_nulls.map(|nulls| NullBuffer::new(gather_bits(nulls.inner(), selection.row_indices())));
        NullBuffer::union(source_nulls.as_ref(), selection.validity())
    }
}
