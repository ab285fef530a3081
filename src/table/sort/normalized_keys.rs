//! Encodes each row's sort keys as a normalized key: a sequence of 64-bit words with the same order as the keys.
//!
//! A key takes only the bits that its value range needs, plus one if it has NULLs. Keys are concatenated, so several
//! narrow keys share a word and a wide key may span words. A text key contributes its first bytes after the prefix
//! common to all rows. If some strings are longer, the word ends there, and tied rows are compared on the rest of the
//! text before the next key.

use std::ops::Range;

use super::KeyColumn;
use super::ordinal::encode_text_bytes;
use super::radix::MAX_SINGLE_THREAD_ROWS;
use crate::runtime::cpu::run_vectorized;
use crate::runtime::{Context, Result, parallel};
use crate::table::{Column, Text, Values, View, to_float_sort_key};

/// The text bytes encoded per word. They are followed by [`LENGTH_BITS`] of length, so that `a` sorts before `a\0`.
const TEXT_BYTES_PER_WORD: usize = 7;
const LENGTH_BITS: u32 = 4;

pub(super) struct NormalizedKeys<'a> {
    parts: Vec<KeyPart<'a>>,
}

enum KeyPart<'a> {
    BitFields(Vec<BitField<'a>>),
    /// The remainder of a text key, from the given byte offset.
    TextSuffix(KeyColumn<'a>, usize),
}

/// The position of a word within the normalized keys of a run of tied rows.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyCursor {
    part_index: usize,
    /// In a [`KeyPart::TextSuffix`], the length of the prefix that the rows are known to share.
    depth: usize,
}

/// The bits `shift..shift + bit_count` of an encoded key.
#[derive(Clone, Copy)]
struct BitField<'a> {
    column: &'a Column,
    encoding: KeyEncoding,
    is_inverted: bool,
    shift: u32,
    bit_count: u32,
}

#[derive(Clone, Copy)]
enum KeyEncoding {
    IsNull,
    /// The value minus the given column minimum.
    OffsetFrom(i128),
    /// `byte_count` bytes of text from offset `depth`, followed by the remaining length.
    TextPrefix {
        depth: usize,
        byte_count: usize,
    },
}

impl<'a> NormalizedKeys<'a> {
    pub fn new(keys: &[KeyColumn<'a>], context: &Context) -> Result<Self> {
        let mut parts = Vec::new();
        let mut free_bits = 0;
        for &key in keys {
            let column = key.column;
            let null_flag = (KeyEncoding::IsNull, u32::from(column.null_count() > 0), key.nulls_first);
            let (encoding, bit_count, suffix_start) = choose_encoding(column, context)?;
            for (encoding, mut remaining_bits, is_inverted) in [null_flag, (encoding, bit_count, key.descending)] {
                while remaining_bits > 0 {
                    if free_bits == 0 {
                        parts.push(KeyPart::BitFields(Vec::new()));
                        free_bits = u64::BITS;
                    }
                    let bit_count = remaining_bits.min(free_bits);
                    (remaining_bits, free_bits) = (remaining_bits - bit_count, free_bits - bit_count);
                    if let Some(KeyPart::BitFields(fields)) = parts.last_mut() {
                        fields.push(BitField { column, encoding, is_inverted, shift: remaining_bits, bit_count });
                    }
                }
            }
            if let Some(depth) = suffix_start {
                parts.push(KeyPart::TextSuffix(key, depth));
                free_bits = 0;
            }
        }
        Ok(Self { parts })
    }

    /// Returns the position of the first word, or `None` if all rows have equal keys.
    pub fn first_cursor(&self) -> Option<KeyCursor> {
        (!self.parts.is_empty()).then(KeyCursor::default)
    }

    /// Returns whether rows that tie at `cursor` can differ in a later word.
    pub fn has_next_word(&self, cursor: KeyCursor) -> bool {
        cursor.part_index + 1 < self.parts.len() || matches!(self.parts[cursor.part_index], KeyPart::TextSuffix(..))
    }

    /// Returns the position of the next word in which `rows`, which tie up to and including `cursor`, can differ.
    #[inline]
    pub fn find_next_word(&self, cursor: KeyCursor, rows: &[u32]) -> Option<KeyCursor> {
        let (mut part_index, shared_len) = match self.parts[cursor.part_index] {
            KeyPart::BitFields(_) => (cursor.part_index + 1, 0),
            KeyPart::TextSuffix(..) => (cursor.part_index, cursor.depth + TEXT_BYTES_PER_WORD),
        };
        if let KeyPart::TextSuffix(key, start) = self.parts.get(part_index)? {
            // The tied rows are all NULL or all non-NULL, and either have equal lengths or all exceed `shared_len`.
            let (text, first_row, shared_len) = (key.column.as_text(), rows[0] as usize, shared_len.max(*start));
            if !key.column.is_null(first_row) && text.get_bytes(first_row).len() > shared_len {
                let suffixes = rows.iter().map(|&row| &text.get_bytes(row as usize)[shared_len..]);
                return Some(KeyCursor { part_index, depth: shared_len + find_common_prefix(suffixes).len() });
            }
            part_index += 1;
        }
        (part_index < self.parts.len()).then_some(KeyCursor { part_index, depth: 0 })
    }

    /// Prefetches the strings that [`Self::find_next_word`] will read.
    #[inline]
    pub fn prefetch(&self, cursor: KeyCursor, rows: &[u32]) {
        if let [KeyPart::TextSuffix(key, _), ..] | [_, KeyPart::TextSuffix(key, _), ..] =
            &self.parts[cursor.part_index..]
        {
            let text = key.column.as_text();
            rows.iter().for_each(|&row| text.prefetch(View(text.views()[row as usize])));
        }
    }

    /// Writes the word at `cursor` of each of `rows` to `words`.
    #[inline(always)]
    pub fn encode_words(&self, cursor: KeyCursor, rows: impl Iterator<Item = usize> + Clone, words: &mut [u64]) {
        match &self.parts[cursor.part_index] {
            KeyPart::BitFields(fields) => {
                for (index, field) in fields.iter().enumerate() {
                    field.append(rows.clone(), words, index == 0);
                }
            }
            KeyPart::TextSuffix(key, _) => {
                let (text, invert_mask) = (key.column.as_text(), if key.descending { u64::MAX } else { 0 });
                for (word, row) in words.iter_mut().zip(rows) {
                    *word = encode_text_word(text, row, cursor.depth, TEXT_BYTES_PER_WORD) ^ invert_mask;
                }
            }
        }
    }
}

impl BitField<'_> {
    /// Shifts this field's bits into each of `words`. If `is_first_field`, their previous contents are discarded.
    #[inline(always)]
    fn append(&self, rows: impl Iterator<Item = usize> + Clone, words: &mut [u64], is_first_field: bool) {
        let Self { column, shift, bit_count, .. } = *self;
        let mask = u64::MAX >> (u64::BITS - bit_count);
        let (invert_mask, retain_mask) =
            (if self.is_inverted { mask } else { 0 }, if is_first_field { 0 } else { u64::MAX });
        macro_rules! append_bits {
            (|$row:ident| $number:expr) => {
                for (word, $row) in words.iter_mut().zip(rows.clone()) {
                    *word = (*word & retain_mask).wrapping_shl(bit_count)
                        | (($number >> shift) as u64 & mask) ^ invert_mask;
                }
            };
        }
        let offset_from = |value: i64, min: i128| value.wrapping_sub(min as i64) as u64;
        match (self.encoding, &column.values) {
            (KeyEncoding::IsNull, _) => return append_bits!(|row| u64::from(column.is_null(row))),
            (KeyEncoding::TextPrefix { depth, byte_count }, Values::Text(text)) => {
                append_bits!(|row| encode_text_word(text, row, depth, byte_count))
            }
            (KeyEncoding::OffsetFrom(_), Values::Bool(values)) => append_bits!(|row| u64::from(values.value(row))),
            (KeyEncoding::OffsetFrom(min), Values::Int(values)) => append_bits!(|row| offset_from(values[row], min)),
            (KeyEncoding::OffsetFrom(min), Values::Float(values)) => {
                append_bits!(|row| offset_from(to_float_sort_key(values[row]), min))
            }
            (KeyEncoding::OffsetFrom(min), Values::Int128(values)) => {
                append_bits!(|row| values[row].wrapping_sub(min) as u128)
            }
            _ => unreachable!("the key encoding matches the column's physical type"),
        }
        if let Some(nulls) = &column.nulls {
            for (word, row) in words.iter_mut().zip(rows) {
                *word &= if nulls.is_null(row) { !mask } else { u64::MAX };
            }
        }
    }
}

/// Encodes `byte_count` bytes of the string at `row` from offset `depth`, zero-padded, followed by the remaining length
/// capped at `TEXT_BYTES_PER_WORD + 1`.
#[inline(always)]
fn encode_text_word(text: &Text, row: usize, depth: usize, byte_count: usize) -> u64 {
    let remaining_len = View(text.views()[row]).byte_len().saturating_sub(depth);
    encode_text_bytes(text, row, depth).unbounded_shr(64 - 8 * byte_count as u32) << LENGTH_BITS
        | remaining_len.min(TEXT_BYTES_PER_WORD + 1) as u64
}

/// Returns the longest common prefix of `strings`.
fn find_common_prefix<'a>(mut strings: impl Iterator<Item = &'a [u8]>) -> &'a [u8] {
    let mut prefix = strings.next().unwrap_or_default();
    while !prefix.is_empty()
        && let Some(string) = strings.next()
    {
        if !string.starts_with(prefix) {
            prefix = &prefix[..prefix.iter().zip(string).take_while(|(a, b)| a == b).count()];
        }
    }
    prefix
}

/// Returns the key encoding for `column`, its width in bits, and the offset of the text suffix if one is needed.
fn choose_encoding(column: &Column, context: &Context) -> Result<(KeyEncoding, u32, Option<usize>)> {
    let range = match &column.values {
        Values::Bool(_) => Some((0, 1)),
        Values::Int(values) => find_range(column, values, |value| value, context)?,
        Values::Int128(values) => find_range(column, values, |value| value, context)?,
        Values::Float(values) => find_range(column, values, to_float_sort_key, context)?,
        Values::Text(text) => {
            let prefixes = map_stripes(column, context, |rows| {
                let mut strings = rows.filter(|&row| !column.is_null(row)).map(|row| text.get_bytes(row)).peekable();
                strings.peek().is_some().then(|| find_common_prefix(strings))
            })?;
            let depth = find_common_prefix(prefixes.into_iter().flatten()).len();
            let lengths = find_range(column, text.views(), |view| view as u32, context)?;
            let remaining_len = lengths.map_or(0, |(_, max_len)| max_len as usize - depth);
            let byte_count = remaining_len.min(TEXT_BYTES_PER_WORD);
            let bit_count = if remaining_len == 0 { 0 } else { 8 * byte_count as u32 + LENGTH_BITS };
            return Ok((
                KeyEncoding::TextPrefix { depth, byte_count },
                bit_count,
                (remaining_len > byte_count).then_some(depth + byte_count),
            ));
        }
    };
    let (min, max) = range.unwrap_or_default();
    Ok((KeyEncoding::OffsetFrom(min), u128::BITS - max.abs_diff(min).leading_zeros(), None))
}

/// Returns the minimum and maximum of `to_number` over the `items` that are not NULL in `column`.
fn find_range<T: Copy + Sync, N: Copy + Ord + Send + Into<i128>>(
    column: &Column,
    items: &[T],
    to_number: impl Fn(T) -> N + Sync,
    context: &Context,
) -> Result<Option<(i128, i128)>> {
    let merge_ranges = |a: (N, N), b: (N, N)| (a.0.min(b.0), a.1.max(b.1));
    let to_range = |&item: &T| (to_number(item), to_number(item));
    let ranges = map_stripes(column, context, |rows| match &column.nulls {
        Some(nulls) => rows.filter(|&row| nulls.is_valid(row)).map(|row| to_range(&items[row])).reduce(merge_ranges),
        None => run_vectorized(
            #[inline(always)]
            || items[rows].iter().map(to_range).reduce(merge_ranges),
        ),
    })?;
    Ok(ranges.into_iter().flatten().reduce(merge_ranges).map(|(min, max)| (min.into(), max.into())))
}

fn map_stripes<T: Send>(
    column: &Column,
    context: &Context,
    map_stripe: impl Fn(Range<usize>) -> T + Sync,
) -> Result<Vec<T>> {
    parallel::map_indices(column.len().div_ceil(MAX_SINGLE_THREAD_ROWS), |stripe_index| {
        context.check_cancelled()?;
        Ok(map_stripe(
            stripe_index * MAX_SINGLE_THREAD_ROWS..column.len().min((stripe_index + 1) * MAX_SINGLE_THREAD_ROWS),
        ))
    })
}
