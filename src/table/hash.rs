//! Hashing of values and rows. The seeds are fixed because hashes determine partitioning, and therefore the row order
//! of some results.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Column, Text, Values, View, to_float_sort_key};
use crate::runtime::cpu::run_vectorized;

/// Odd constants with about half their bits set: fractional digits of the golden ratio, pi and e.
const SEEDS: [u64; 3] = [0x9e37_79b9_7f4a_7c15, 0x243f_6a88_85a3_08d3, 0xb7e1_5162_8aed_2a6b];

/// Applies a bijective mixing function in which every output bit depends on every bit of `word`.
#[inline(always)]
pub fn mix_bits(mut word: u64) -> u64 {
    word = (word ^ word >> 32).wrapping_mul(SEEDS[0]);
    word = (word ^ word >> 29).wrapping_mul(SEEDS[2]);
    word ^ word >> 32
}

#[inline(always)]
fn hash_u128(value: u128, seed: u64) -> u64 {
    let (low, high) = (value as u64, (value >> 64) as u64);
    let product = u128::from(low ^ SEEDS[1]) * u128::from(high ^ seed);
    // Adding the halves back preserves the entropy of one half when the other makes the product zero.
    (product as u64 ^ (product >> 64) as u64).wrapping_add(low.rotate_left(23) ^ high)
}

/// Hashes the string of `view`, which must belong to `text`.
#[inline(always)]
pub fn hash_view(text: &Text, view: &u128) -> u64 {
    if View(*view).is_inline() {
        return mix_bits(hash_u128(*view, SEEDS[2]));
    }
    let bytes = text.resolve(view);
    let load_word = |chunk: Option<&[u8; 8]>| u128::from(chunk.map_or(0, |chunk| u64::from_le_bytes(*chunk)));
    let last_block = bytes.last_chunk().map_or_else(
        || load_word(bytes.first_chunk()) | load_word(bytes.last_chunk()) << 64,
        |last_block| u128::from_le_bytes(*last_block),
    );
    let (blocks, _) = bytes[..bytes.len() - 1].as_chunks();
    let seed = SEEDS[0].wrapping_mul(bytes.len() as u64);
    mix_bits(hash_u128(
        last_block,
        blocks.iter().fold(seed, |seed, block| hash_u128(u128::from_le_bytes(*block), seed)),
    ))
}

/// Returns one hash per row of `columns`. Equal rows have equal hashes, and NULL is treated as equal to NULL.
pub fn hash_rows<'a>(columns: impl IntoIterator<Item = &'a Column>, row_count: usize) -> Vec<u64> {
    let mut column_hashes = columns.into_iter().map(hash_column);
    let mut hashes = column_hashes.next().unwrap_or_else(|| vec![0; row_count]);
    for next_hashes in column_hashes {
        run_vectorized(
            #[inline(always)]
            || {
                hashes
                    .iter_mut()
                    .zip(&next_hashes)
                    .for_each(|(hash, next_hashes)| *hash = mix_bits(*hash).wrapping_add(*next_hashes))
            },
        );
    }
    hashes
}

/// Hashes like [`hash_rows`], but with SipHash, which is many times slower but resists crafted mass collisions.
pub fn hash_rows_with_siphash<'a>(columns: impl IntoIterator<Item = &'a Column>, row_count: usize) -> Vec<u64> {
    let mut hashers = vec![DefaultHasher::new(); row_count];
    for column in columns {
        hashers.iter_mut().enumerate().for_each(|(row, hasher)| column.get_value(row).hash(hasher));
    }
    hashers.iter().map(Hasher::finish).collect()
}

fn hash_column(column: &Column) -> Vec<u64> {
    let mut hashes = vec![0; column.len()];
    #[inline(always)]
    fn fill_hashes<T>(hashes: &mut [u64], values: impl IntoIterator<Item = T>, hash: impl Fn(T) -> u64) {
        hashes.iter_mut().zip(values).for_each(|(slot, value)| *slot = hash(value));
    }
    match &column.values {
        Values::Bool(values) => fill_hashes(&mut hashes, values, |value| mix_bits(value.into())),
        Values::Int(values) => run_vectorized(
            #[inline(always)]
            || fill_hashes(&mut hashes, values, |&value| mix_bits(value as u64)),
        ),
        Values::Int128(values) => {
            fill_hashes(&mut hashes, values, |&value| mix_bits(hash_u128(value as u128, SEEDS[2])))
        }
        Values::Float(values) => fill_hashes(&mut hashes, values, |&value| mix_bits(to_float_sort_key(value) as u64)),
        Values::Text(text) => fill_hashes(&mut hashes, text.views(), |view| hash_view(text, view)),
    }
    if let Some(nulls) = &column.nulls {
        (!nulls.inner()).set_indices().for_each(|row| hashes[row] = SEEDS[1]);
    }
    hashes
}
