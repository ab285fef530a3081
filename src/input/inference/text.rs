//! Converts raw fields to text: dictionary-encoded if they have few distinct values, and otherwise copied to views.

use std::hint::select_unpredictable;

use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer};

use super::ConvertedChunk;
use super::kernel::find_max_len;
use crate::input::raw_fields::RawFields;
use crate::runtime::cpu::run_vectorized;
use crate::table::{Encoded, Encoding, Statistics, Text, TextBuilder, View};

/// Dictionary codes are one byte wide.
const MAX_DICTIONARY_SIZE: usize = 256;

pub fn convert_text(fields: RawFields, keep_values: bool) -> ConvertedChunk {
    let row_count = fields.len();
    let nulls = fields.build_non_empty_mask().map(|non_empty| {
        let is_string = |&row: &usize| fields.is_quoted(row);
        let mut validity = BooleanBufferBuilder::new(row_count);
        validity.append_buffer(&non_empty);
        (!&non_empty).set_indices().filter(is_string).for_each(|row| validity.set_bit(row, true));
        NullBuffer::new(validity.finish())
    });
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    let statistics = Statistics {
        row_count,
        null_count: nulls.as_ref().map_or(0, NullBuffer::null_count),
        range: None,
        is_sorted: row_count == 0,
    };
    ConvertedChunk { statistics, values: keep_values.then(|| Encoded { encoding: encode_text(fields), nulls }) }
}

fn encode_text(fields: RawFields) -> Encoding {
    let max_len = run_vectorized(
        #[inline(always)]
        || find_max_len(fields),
    );
    let dictionary = match max_len {
        ..8 => try_dictionary_encode::<1>(fields),
        8..16 => try_dictionary_encode::<2>(fields),
        16..32 => try_dictionary_encode::<4>(fields),
        _ => {
            let text = copy_to_views(fields);
            return Encoding::try_dictionary(&text, compute_dictionary_limit(fields))
                .unwrap_or(Encoding::Flat(text.into()));
        }
    };
    dictionary.unwrap_or_else(|| {
        Encoding::Flat(
            if max_len <= View::MAX_INLINE_LEN { build_inline_views(fields) } else { copy_to_views(fields) }.into(),
        )
    })
}

fn compute_dictionary_limit(fields: RawFields) -> usize {
    (fields.len() / 4).min(MAX_DICTIONARY_SIZE)
}

/// Dictionary-encodes fields shorter than 8 × `WORDS` bytes. Returns `None` if there are too many distinct values.
fn try_dictionary_encode<const WORDS: usize>(fields: RawFields) -> Option<Encoding> {
    const SLOT_BITS: u32 = 12;
    /// The slice starting at `32 - len` masks the first `len` bytes.
    const MASKS: [u8; 64] = {
        let mut masks = [0; 64];
        masks.split_at_mut(32).0.copy_from_slice(&[0xff; 32]);
        masks
    };
    let max_entries = compute_dictionary_limit(fields);
    if max_entries == 0 {
        return None;
    }

    let mut slots = [0u8; 1 << SLOT_BITS];
    let mut is_used = [false; 1 << SLOT_BITS];
    // `u64::MAX` marks an unused entry. No field has this key, because a key's last byte is the field's length.
    let mut keys = [[u64::MAX; WORDS]; MAX_DICTIONARY_SIZE];
    let (mut values, mut entry_count) = (TextBuilder::default(), 0);
    let mut codes = vec![0u8; fields.len()];
    for (code, (&start, &end)) in codes.iter_mut().zip(fields.starts.iter().zip(fields.ends)) {
        let len = end.wrapping_sub(start) as usize % 32;
        let (bytes, masks) = (&fields.bytes[start as usize..][..8 * WORDS], &MASKS[32 - len..][..8 * WORDS]);
        let load_word = |bytes: &[u8], word_index: usize| u64::from_le_bytes(bytes.as_chunks().0[word_index]);
        let mut key: [u64; WORDS] =
            std::array::from_fn(|word_index| load_word(bytes, word_index) & load_word(masks, word_index));
        key[WORDS - 1] |= (len as u64) << 56;
        let hash =
            key.iter().fold(0u64, |hash, word| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut slot = (hash >> (64 - SLOT_BITS)) as usize;
        // Comparing the arrays with `!=` would move the key through memory, and stall.
        let differs = |stored_key: &[u64; WORDS]| {
            (0..WORDS).fold(0, |bits, word_index| bits | stored_key[word_index] ^ key[word_index]) != 0
        };
        while differs(&keys[usize::from(slots[slot])]) {
            if is_used[slot] {
                slot = (slot + 1) % slots.len();
            } else if entry_count == max_entries {
                return None;
            } else {
                (slots[slot], is_used[slot], keys[entry_count]) = (entry_count as u8, true, key);
                values.push(&fields.bytes[start as usize..end as usize]);
                entry_count += 1;
            }
        }
        *code = slots[slot];
    }
    Some(Encoding::Dictionary { values: values.finish().into(), codes: codes.into() })
}

/// Returns a view with the `len` bytes at `start`, where `len` is at most [`View::MAX_INLINE_LEN`]. Its length
/// field is 0.
#[inline(always)]
fn load_view_bytes(fields: RawFields, start: u32, len: usize) -> u128 {
    const MASKS: [u128; 16] = {
        let (mut masks, mut len) = ([0; 16], 1);
        while len <= View::MAX_INLINE_LEN {
            masks[len] = masks[len - 1] << 8 | 0xff << 32;
            len += 1;
        }
        masks
    };
    u128::from_le_bytes(fields.load_bytes(start.wrapping_sub(4))) & MASKS[len % 16]
}

/// Builds the text of fields that are all short enough to be stored inline in their views.
fn build_inline_views(fields: RawFields) -> Text {
    let make_view = move |(&start, &end): (&u32, &u32)| {
        let len = end.wrapping_sub(start);
        load_view_bytes(fields, start, len as usize) | u128::from(len)
    };
    Text::new(fields.starts.iter().zip(fields.ends).map(make_view).collect::<Vec<_>>(), Vec::new())
}

fn copy_to_views(fields: RawFields) -> Text {
    /// Copying a fixed number of bytes avoids a `memcpy` call and a mispredicted branch for most fields.
    const FIXED_COPY_BYTES: usize = 48;
    let get_out_of_line_len =
        |(start, end): (&u32, &u32)| Some(end.wrapping_sub(*start)).filter(|&len| len > View::MAX_INLINE_LEN as u32);
    let spans = || fields.starts.iter().zip(fields.ends);
    let total_bytes = run_vectorized(
        #[inline(always)]
        || spans().map(|span| get_out_of_line_len(span).unwrap_or(0)).sum::<u32>() as usize,
    );
    let (mut buffer, mut views, mut buffer_len) =
        (vec![0u8; total_bytes + FIXED_COPY_BYTES], vec![0u128; fields.len()], 0);
    for (view, (&start, &end)) in views.iter_mut().zip(spans()) {
        let len = end.wrapping_sub(start) as usize;
        if len <= FIXED_COPY_BYTES {
            buffer[buffer_len..buffer_len + FIXED_COPY_BYTES]
                .copy_from_slice(&fields.load_bytes::<FIXED_COPY_BYTES>(start));
        } else {
            buffer[buffer_len..buffer_len + len].copy_from_slice(&fields.bytes[start as usize..end as usize]);
        }
        let (bytes, is_long) =
            (load_view_bytes(fields, start, len.min(View::MAX_INLINE_LEN)), len > View::MAX_INLINE_LEN);
        let upper = select_unpredictable(is_long, (buffer_len as u64) << 32, (bytes >> 64) as u64);
        *view = u128::from(upper) << 64 | u128::from(bytes as u64 | len as u64);
        buffer_len += select_unpredictable(is_long, len, 0);
    }
    buffer.truncate(total_bytes);
    Text::new(views, vec![Buffer::from_vec(buffer)])
}
