//! Fixed-width short strings, and extraction of eight decimal digits at a time within a 64-bit word (SWAR).

/// Up to 15 bytes of text, with the length in the last byte. The padding is unspecified: a writer copies all 16 bytes,
/// and the next write overwrites the excess.
#[derive(Debug, Clone, Copy)]
pub struct ShortText(pub [u64; 2]);

impl ShortText {
    pub const MAX_LEN: usize = 15;
    pub const EMPTY: Self = Self([0; 2]);

    /// Copies `bytes`, whose length must not exceed [`Self::MAX_LEN`].
    pub const fn new(bytes: &[u8]) -> Self {
        let mut padded = [0; 16];
        padded.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
        let bits = u128::from_le_bytes(padded);
        Self::from_words(bits as u64, (bits >> 64) as u64, bytes.len() as u64)
    }

    /// Takes the first `len` bytes of the little-endian words `low` and `high`.
    #[inline(always)]
    pub const fn from_words(low: u64, high: u64, len: u64) -> Self {
        Self([low, high & (u64::MAX >> 8) | len << 56])
    }

    #[inline(always)]
    pub fn as_padded_bytes(&self) -> &[u8; 16] {
        bytemuck::cast_ref(&self.0)
    }

    #[inline(always)]
    pub fn byte_len(&self) -> usize {
        (self.0[1] >> 56) as usize
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.as_padded_bytes()[..self.byte_len()]
    }

    #[inline(always)]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        Self::append_all([self], out);
    }

    #[inline(always)]
    pub(super) fn append_all<const N: usize>(texts: [&Self; N], out: &mut Vec<u8>) {
        let (start, mut len) = (out.len(), 0);
        out.extend_from_slice([[0; 16]; N].as_flattened());
        let window = &mut out[start..][..16 * N];
        for text in texts {
            window[len..][..16].copy_from_slice(text.as_padded_bytes());
            len += text.byte_len() % 16;
        }
        out.truncate(start + len);
    }
}

/// Converts a word of digit values to ASCII when combined with bitwise OR.
pub(super) const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Returns the eight digits of `number`, which must be below 10^8, one per byte, most significant in the lowest byte.
///
/// The number is split into groups of four digits, then two, then one. At each step a single multiplication divides
/// all the groups.
#[inline(always)]
pub(super) fn extract_digits(number: u32) -> u64 {
    let digit_quads = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (digit_quads * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let digit_pairs = hundreds | (digit_quads - 100 * hundreds) << 16;
    let tens = (digit_pairs * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (digit_pairs - 10 * tens) << 8
}

/// The number of values that a formatting kernel processes at a time, in stack arrays.
pub(super) const BLOCK_SIZE: usize = 64;

/// Computes [`extract_digits`] of each number. Each step uses the narrowest SIMD lanes, which multiply fastest.
#[inline(always)]
pub(super) fn extract_block_digits(numbers: &[u32; BLOCK_SIZE]) -> [u64; BLOCK_SIZE] {
    let (mut digit_quads, mut digit_pairs) = ([0u32; BLOCK_SIZE], [0u32; 2 * BLOCK_SIZE]);
    for (quad, &number) in digit_quads.iter_mut().zip(numbers) {
        *quad = (number / 10_000) | (number % 10_000) << 16;
    }
    for (digit_pair, &quad) in digit_pairs.iter_mut().zip(bytemuck::cast_slice::<_, u16>(&digit_quads)) {
        *digit_pair = u32::from(quad / 100) | u32::from(quad % 100) << 16;
    }
    let mut digits = [0; BLOCK_SIZE];
    for (digit_bytes, &digit_pair) in
        bytemuck::cast_slice_mut::<_, u16>(&mut digits).iter_mut().zip(bytemuck::cast_slice::<_, u16>(&digit_pairs))
    {
        *digit_bytes = (digit_pair / 10) | (digit_pair % 10) << 8;
    }
    digits
}
