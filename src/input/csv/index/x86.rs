//! AVX-512 and AVX2 implementations of the primitives of the separator scan.

use std::arch::x86_64::*;

use super::{Chunk, ScanSummary, scan_with};

/// For each byte value, the indices of its set bits.
static SET_BIT_INDICES: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut bit_count): (usize, _) = (byte, 0);
        while bits != 0 {
            table[byte][bit_count] = bits.trailing_zeros();
            (bits, bit_count) = (bits & (bits - 1), bit_count + 1);
        }
        byte += 1;
    }
    table
};

#[inline(always)]
fn to_vector(bytes: [u8; 64]) -> __m512i {
    // SAFETY: the types have the same size, and every bit pattern is valid for both.
    unsafe { std::mem::transmute(bytes) }
}

#[inline(always)]
fn to_lanes(vector: __m512i) -> [u32; 16] {
    // SAFETY: as above.
    unsafe { std::mem::transmute(vector) }
}

/// Computes the prefix XOR of `bits` as a carry-less multiplication by all ones.
#[inline]
#[target_feature(enable = "pclmulqdq")]
fn prefix_xor(bits: u64) -> u64 {
    _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1))) as u64
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq")]
pub fn scan_avx2(text: &[u8], delimiter: u8, base: u32, offsets: &mut [u32]) -> Option<ScanSummary> {
    let match_byte = |chunk: &Chunk, byte: u8| {
        let halves: [__m256i; 2] = bytemuck::cast(*chunk);
        let match_half =
            |half| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8))) as u32);
        match_half(halves[0]) | match_half(halves[1]) << 32
    };
    // Always stores eight offsets per mask byte; the next store overwrites the excess.
    let write_offsets = |bits: &u64, base: u32, offsets: &mut [u32; 64]| {
        let (mut base, mut written_count) = (_mm256_set1_epi32(base as i32), 0);
        for &bits in bytemuck::cast_ref::<_, [u8; 8]>(bits) {
            let indices = _mm256_add_epi32(bytemuck::cast(SET_BIT_INDICES[usize::from(bits)]), base);
            offsets[written_count..written_count + 8].copy_from_slice(&bytemuck::cast::<_, [u32; 8]>(indices));
            written_count += usize::from(bits).count_ones() as usize;
            base = _mm256_add_epi32(base, _mm256_set1_epi32(8));
        }
        written_count
    };
    scan_with(text, delimiter, base, offsets, match_byte, |bits| prefix_xor(bits), write_offsets)
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq,avx512f,avx512bw,avx512vbmi,avx512vbmi2")]
pub fn scan_avx512(text: &[u8], delimiter: u8, base: u32, offsets: &mut [u32]) -> Option<ScanSummary> {
    let match_byte = |chunk: &Chunk, byte: u8| _mm512_cmpeq_epi8_mask(to_vector(*chunk), _mm512_set1_epi8(byte as i8));
    let byte_indices = to_vector(std::array::from_fn(|index| index as u8));
    let write_offsets = |&bits: &u64, base: u32, offsets: &mut [u32; 64]| {
        let indices = _mm512_maskz_compress_epi8(bits, byte_indices);
        let base = _mm512_set1_epi32(base as i32);
        let widen = |index_bytes| to_lanes(_mm512_add_epi32(_mm512_cvtepu8_epi32(index_bytes), base));
        let groups = offsets.as_chunks_mut().0;
        groups[0] = widen(_mm512_castsi512_si128(indices));
        if bits.count_ones() > 16 {
            groups[1] = widen(_mm512_extracti32x4_epi32::<1>(indices));
        }
        if bits.count_ones() > 32 {
            groups[2] = widen(_mm512_extracti32x4_epi32::<2>(indices));
            groups[3] = widen(_mm512_extracti32x4_epi32::<3>(indices));
        }
        bits.count_ones() as usize
    };
    scan_with(text, delimiter, base, offsets, match_byte, |bits| prefix_xor(bits), write_offsets)
}
