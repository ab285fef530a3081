//! Vectorized loops over two operands, and over bit masks. An operand of length 1 is a scalar that applies to every row.

use arrow_buffer::{BooleanBuffer, Buffer};

use crate::runtime::cpu::{map_flagged, map_pairs_flagged};

/// Applies `compute` to each pair. Returns the results and whether `compute` set its flag for any pair.
#[inline(always)]
pub fn zip_flagged<A: Copy, B: Copy, R>(
    left: &[A],
    right: &[B],
    compute: impl Fn(A, B) -> (R, bool),
) -> (Vec<R>, bool) {
    match (left, right) {
        (_, &[b]) => map_flagged(left, move |a| compute(a, b)),
        (&[a], _) => map_flagged(right, move |b| compute(a, b)),
        _ => map_pairs_flagged(left, right, compute),
    }
}

#[inline(always)]
pub fn zip<A: Copy, B: Copy, R>(left: &[A], right: &[B], compute: impl Fn(A, B) -> R) -> Vec<R> {
    zip_flagged(left, right, move |a, b| (compute(a, b), false)).0
}

pub fn repeat_bit(bit: bool, row_count: usize) -> BooleanBuffer {
    if bit { BooleanBuffer::new_set(row_count) } else { BooleanBuffer::new_unset(row_count) }
}

/// Returns a mask of `row_count` rows in which bit `row_indices[i]` is `bits[i]` and all other bits are clear.
pub fn scatter_bits(bits: &BooleanBuffer, row_indices: &[u32], row_count: usize) -> BooleanBuffer {
    let mut words = vec![0u64; row_count.div_ceil(64)];
    for index in bits.set_indices() {
        words[row_indices[index] as usize / 64] |= 1 << (row_indices[index] % 64);
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, row_count)
}
