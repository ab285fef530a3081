//! The order-preserving encoding of values as integers, which sorts and joins share.
//!
//! An integer is its own ordinal, a float maps to its [sort key](to_float_sort_key), and text to eight of its bytes in
//! big-endian order. Only the packing of several ordinals into one word differs. A sort packs bit fields that are valid
//! for the rows being sorted (`normalized_keys`). A join must also encode values that its build side lacks, and needs a
//! domain without gaps, so it packs a mixed-radix number.

use arrow_buffer::{NullBuffer, ScalarBuffer};

use crate::table::{Column, Text, Values, View, build_mask, to_float_sort_key};

/// One ordinal per row. `validity` marks the rows that have one, and is `None` if all do.
pub struct Ordinals {
    pub ordinals: ScalarBuffer<i64>,
    pub validity: Option<NullBuffer>,
}

impl Ordinals {
    /// Encodes each value directly. NULLs and values that need more than 64 bits have no ordinal.
    pub fn from_column(column: &Column) -> Self {
        let (ordinals, fits_mask): (ScalarBuffer<i64>, _) = match &column.values {
            Values::Int(values) => (values.clone(), None),
            Values::Bool(values) => (values.iter().map(i64::from).collect(), None),
            Values::Float(values) => (values.iter().map(|&value| to_float_sort_key(value)).collect(), None),
            Values::Int128(values) => (
                values.iter().map(|&value| value as i64).collect(),
                Some(build_mask(values, |value| i64::try_from(value).is_ok()).into()),
            ),
            Values::Text(text) => {
                let views = text.views();
                // Strings are padded with zeros, so one that ends in a zero byte would collide with a shorter one.
                let fits_in_ordinal = |view: u128| {
                    View(view).byte_len() == 8 - encode_inline_bytes(view, 0).trailing_zeros() as usize / 8
                };
                let to_ordinal = |view: u128| encode_inline_bytes(view, 0) as i64 ^ i64::MIN;
                (views.iter().map(|&view| to_ordinal(view)).collect(), Some(build_mask(views, fits_in_ordinal).into()))
            }
        };
        let validity = NullBuffer::union(column.nulls.as_ref(), fits_mask.as_ref());
        Self { ordinals, validity: validity.filter(|validity| validity.null_count() > 0) }
    }

    pub fn missing_count(&self) -> usize {
        self.validity.as_ref().map_or(0, NullBuffer::null_count)
    }
}

/// Returns eight bytes of the string at `row` from offset `depth`, zero-padded, as a big-endian number.
#[inline(always)]
pub(super) fn encode_text_bytes(text: &Text, row: usize, depth: usize) -> u64 {
    let view = &text.views()[row];
    if View(*view).is_inline() {
        return encode_inline_bytes(*view, depth);
    }
    let string = text.resolve(view);
    let suffix = string.get(depth..).unwrap_or_default();
    match suffix.first_chunk() {
        Some(chunk) => u64::from_be_bytes(*chunk),
        None => {
            string.last_chunk().map_or(0, |last| u64::from_be_bytes(*last).unbounded_shl(64 - 8 * suffix.len() as u32))
        }
    }
}

#[inline(always)]
fn encode_inline_bytes(view: u128, depth: usize) -> u64 {
    (((view >> 32) >> (8 * depth.min(View::MAX_INLINE_LEN))) as u64).swap_bytes()
}
