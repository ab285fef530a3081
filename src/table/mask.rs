//! Evaluation of a predicate over slices into a bitmap, written so that the compiler vectorizes it.

use arrow_buffer::{BooleanBuffer, Buffer};

use crate::runtime::cpu::run_vectorized;

/// Returns a bitmap with the result of `predicate` for each item.
#[inline(always)]
pub fn build_mask<A: Copy>(items: &[A], predicate: impl Fn(A) -> bool) -> BooleanBuffer {
    build_pairwise_mask(items, items, move |item, _| predicate(item))
}

/// Returns a bitmap with the result of `predicate` for each pair from `left` and `right`, which have equal lengths.
#[inline(always)]
pub fn build_pairwise_mask<A: Copy, B: Copy>(
    left: &[A],
    right: &[B],
    predicate: impl Fn(A, B) -> bool,
) -> BooleanBuffer {
    #[inline(always)]
    fn build_word<A: Copy, B: Copy>(left: &[A], right: &[B], predicate: &impl Fn(A, B) -> bool) -> u64 {
        let mut bytes = [0u8; 64];
        for (byte, (&a, &b)) in bytes.iter_mut().zip(left.iter().zip(right)) {
            *byte = if predicate(a, b) { u8::MAX } else { 0 };
        }
        let mut word = 0;
        for (chunk_index, chunk) in bytes.as_chunks().0.iter().enumerate() {
            word |= extract_top_bits(*chunk) << (16 * chunk_index);
        }
        word
    }
    let mut words = vec![0u64; left.len().div_ceil(64)];
    let ((left_blocks, left_remainder), (right_blocks, right_remainder)) =
        (left.as_chunks::<64>(), right.as_chunks::<64>());
    if let Some(last_word) = words.get_mut(left_blocks.len()) {
        *last_word = build_word(left_remainder, right_remainder, &predicate);
    }
    let slots = words.as_mut_slice();
    run_vectorized(
        #[inline(always)]
        move || {
            for (slot, (left, right)) in slots.iter_mut().zip(left_blocks.iter().zip(right_blocks)) {
                *slot = build_word(left, right, &predicate);
            }
        },
    );
    BooleanBuffer::new(Buffer::from_vec(words), 0, left.len())
}

/// Packs the top bit of each byte, which converts the byte-per-row result of a SIMD comparison into a bitmap.
#[inline(always)]
fn extract_top_bits(bytes: [u8; 16]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE2 is part of x86-64, and the instruction touches no memory.
    return unsafe { std::arch::x86_64::_mm_movemask_epi8(bytemuck::cast(bytes)) } as u64;
    #[cfg(not(target_arch = "x86_64"))]
    {
        let pack_word = |word: u64| crate::runtime::cpu::pack_byte_flags(word >> 7 & 0x0101_0101_0101_0101);
        let bits = u128::from_le_bytes(bytes);
        pack_word(bits as u64) | pack_word((bits >> 64) as u64) << 8
    }
}
