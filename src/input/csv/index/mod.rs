//! Finds the separators of a block with SIMD instructions, 64 bytes at a time.
//!
//! Each chunk is converted to bit masks of its delimiters, quotes and line ends. The prefix XOR of the quote mask
//! marks the quoted regions, and the separators outside them are written out as offsets. The prefix XOR is valid only
//! if every quote opens a field, closes a field or escapes another quote, so the scan verifies that too. A block that
//! fails the check falls back to [`RecordParser`](super::records::RecordParser).
//!
//! Each step is a separate short loop over a strip of chunks that fits in the L1 cache. That is faster than one fused
//! loop, and lets a strip without quotes or CRs skip the corresponding steps.

#[cfg(target_arch = "x86_64")]
mod x86;

use crate::runtime::cpu::{Isa, pack_byte_flags, prefetch};

type Chunk = [u8; 64];

const STRIP_CHUNKS: usize = 64;

/// The counts and flags that [`scan_separators`] computes for a block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ScanSummary {
    /// Number of delimiters and line ends outside quotes. A CRLF counts once, at its CR.
    pub separator_count: usize,
    /// Number of line ends outside quotes.
    pub row_count: usize,
    /// Number of line ends, including those inside quotes.
    pub line_count: usize,
    pub has_carriage_returns: bool,
    pub has_quotes: bool,
    pub has_escaped_quotes: bool,
    pub is_ascii: bool,
}

impl ScanSummary {
    /// Adds the summary of the text that follows.
    pub fn append(&mut self, next: Self) {
        self.separator_count += next.separator_count;
        self.row_count += next.row_count;
        self.line_count += next.line_count;
        self.has_carriage_returns |= next.has_carriage_returns;
        self.has_quotes |= next.has_quotes;
        self.has_escaped_quotes |= next.has_escaped_quotes;
        self.is_ascii &= next.is_ascii;
    }
}

/// Returns the length of `offsets` that [`scan_separators`] requires for `text_len` bytes of text.
pub fn compute_offsets_capacity(text_len: usize) -> usize {
    text_len + 64
}

/// Writes the index of each separator in `text`, plus `base`, to `offsets`. `text` must begin at a row start.
/// Returns `None` if there is a stray quote, or if a quote is still open at the end.
pub fn scan_separators(isa: Isa, text: &[u8], delimiter: u8, base: u32, offsets: &mut [u32]) -> Option<ScanSummary> {
    match isa.min(crate::runtime::cpu::get_isa()) {
        // SAFETY: the processor has every feature that the function enables.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => unsafe { x86::scan_avx512(text, delimiter, base, offsets) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => unsafe { x86::scan_avx2(text, delimiter, base, offsets) },
        _ => {
            scan_with(text, delimiter, base, offsets, match_byte_portable, prefix_xor_portable, write_offsets_portable)
        }
    }
}

/// Runs the scan with the given primitives. `write_offsets` stores one offset per set bit of a mask and returns their
/// count; it may overwrite the entries after them.
#[inline(always)]
fn scan_with(
    text: &[u8],
    delimiter: u8,
    base: u32,
    offsets: &mut [u32],
    match_byte: impl Fn(&Chunk, u8) -> u64,
    prefix_xor: impl Fn(u64) -> u64,
    write_offsets: impl Fn(&u64, u32, &mut [u32; 64]) -> usize,
) -> Option<ScanSummary> {
    let (chunks, remainder) = text.as_chunks();
    let mut last_chunk = [[0; 64]];
    last_chunk[0][..remainder.len()].copy_from_slice(remainder);
    let mut summary = ScanSummary { is_ascii: true, ..ScanSummary::default() };
    let (mut chunk_index, mut stray_quotes, mut escaped_quotes) = (0, 0, 0);
    // State carried over from the previous chunk's last byte. `quote_state` is all ones inside quotes; the others are
    // 0 or 1.
    let (mut quote_state, mut after_return, mut after_close, mut after_break) = (0, 0, 0, 1);
    // A break is a delimiter, a CR or an LF.
    let [mut breaks, mut separators, mut line_ends] = [[0u64; STRIP_CHUNKS]; 3];
    for strip in chunks.chunks(STRIP_CHUNKS).chain([&last_chunk[..]]) {
        let len = strip.len().min(STRIP_CHUNKS);
        let (breaks, separators, line_ends) = (&mut breaks[..len], &mut separators[..len], &mut line_ends[..len]);
        let count_bits = |masks: &[u64]| masks.iter().map(|mask| mask.count_ones() as usize).sum::<usize>();
        let ByteClasses { has_quotes, has_carriage_returns, is_ascii } = ByteClasses::from_bytes(strip.as_flattened());
        summary.has_quotes |= has_quotes;
        summary.has_carriage_returns |= has_carriage_returns;
        summary.is_ascii &= is_ascii;
        for index in 0..len {
            line_ends[index] = match_byte(&strip[index], b'\n');
            breaks[index] = match_byte(&strip[index], delimiter) | line_ends[index];
            separators[index] = breaks[index];
        }
        if has_carriage_returns || after_return != 0 {
            for index in 0..len {
                let returns = match_byte(&strip[index], b'\r');
                let changes = returns | line_ends[index] & (returns << 1 | after_return);
                breaks[index] |= returns;
                separators[index] ^= changes;
                line_ends[index] ^= changes;
                after_return = returns >> 63;
            }
        }
        let mut row_count = count_bits(line_ends);
        summary.line_count += row_count;
        if has_quotes || quote_state | after_close != 0 {
            for index in 0..len {
                let quotes = match_byte(&strip[index], b'"');
                let inside = prefix_xor(quotes) ^ quote_state;
                let (opening, closing) = (quotes & inside, quotes & !inside);
                let (follows_close, follows_break) = (closing << 1 | after_close, breaks[index] << 1 | after_break);
                stray_quotes |= follows_close & !(breaks[index] | opening) | opening & !(follows_break | follows_close);
                escaped_quotes |= opening & follows_close;
                (quote_state, after_close, after_break) =
                    ((inside as i64 >> 63) as u64, closing >> 63, breaks[index] >> 63);
                separators[index] &= !inside;
                line_ends[index] &= !inside;
            }
            row_count = count_bits(line_ends);
        }
        summary.row_count += row_count;
        after_break = breaks[len - 1] >> 63;
        for bits in &*separators {
            prefetch(chunks, chunk_index + STRIP_CHUNKS);
            let output = offsets[summary.separator_count..].first_chunk_mut().expect("offsets has 64 spare entries");
            summary.separator_count += write_offsets(bits, base + 64 * chunk_index as u32, output);
            chunk_index += 1;
        }
    }
    (stray_quotes | quote_state == 0).then_some(ScanSummary { has_escaped_quotes: escaped_quotes != 0, ..summary })
}

/// Records whether a strip has quotes, CRs or non-ASCII bytes, which many files lack.
struct ByteClasses {
    has_quotes: bool,
    has_carriage_returns: bool,
    is_ascii: bool,
}

impl ByteClasses {
    #[inline(always)]
    fn from_bytes(bytes: &[u8]) -> Self {
        let (mut min_quote_xor, mut min_return_xor, mut bits) = (u8::MAX, u8::MAX, 0);
        for &byte in bytes {
            (min_quote_xor, min_return_xor, bits) =
                (min_quote_xor.min(byte ^ b'"'), min_return_xor.min(byte ^ b'\r'), bits | byte);
        }
        Self { has_quotes: min_quote_xor == 0, has_carriage_returns: min_return_xor == 0, is_ascii: bits.is_ascii() }
    }
}

/// Returns a mask with one bit set for each byte of `chunk` that equals `needle`.
#[inline(always)]
fn match_byte_portable(chunk: &Chunk, needle: u8) -> u64 {
    // The compiler vectorizes this comparison.
    let mut flags = [0; 64];
    flags.iter_mut().zip(chunk).for_each(|(flag, &byte)| *flag = u8::from(byte == needle));
    let pack_flags = |flags: &[u8; 8]| pack_byte_flags(u64::from_le_bytes(*flags));
    flags.as_chunks().0.iter().rev().fold(0, |mask, flags| mask << 8 | pack_flags(flags))
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline(always)]
fn prefix_xor_portable(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

#[inline(always)]
fn write_offsets_portable(&mask: &u64, base: u32, offsets: &mut [u32; 64]) -> usize {
    let mut bits = mask;
    // Writing whole groups avoids a branch per bit, which would often be mispredicted.
    for (group_index, group) in offsets.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        if bits == 0 && group_index >= 3 {
            break;
        }
        for offset in group {
            *offset = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
    }
    mask.count_ones() as usize
}
