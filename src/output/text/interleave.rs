//! Transposes columns of formatted cells into rows of text, one strip of rows at a time.

use std::mem::MaybeUninit;

use super::cells::{COPY_WIDTH, get_long_span};
use super::column_formatter::ColumnFormatter;
use super::template::RowTemplate;
use crate::runtime::cpu::run_vectorized;
use crate::table::format::ShortText;

/// The target number of slots in a strip, chosen so that they and the resulting text fit the L1 cache.
const STRIP_SLOTS: usize = 1536;

/// Appends `row_count` rows to `out`, and calls `on_row_end` with the length of `out` after each.
pub(super) fn interleave_columns(
    template: &RowTemplate,
    formatters: &mut [ColumnFormatter],
    row_count: usize,
    out: &mut Vec<u8>,
    mut on_row_end: impl FnMut(usize),
) {
    if formatters.is_empty() || row_count == 0 {
        return;
    }
    let strip_row_count = ((STRIP_SLOTS / formatters.len()).clamp(64, 512) / 64 * 64).min(row_count);
    // One cache line of padding per formatter maps the slots of a row to different cache sets.
    let stride = strip_row_count + 4;
    let mut slots = vec![ShortText::EMPTY; formatters.len() * stride];
    for start in (0..row_count).step_by(strip_row_count) {
        let len = strip_row_count.min(row_count - start);
        for (formatter, slots) in formatters.iter_mut().zip(slots.chunks_exact_mut(stride)) {
            formatter.fill_strip(template, start..start + len, &mut slots[..len]);
        }
        let slices = formatters.iter().zip(slots.chunks_exact(stride));
        let slices: Vec<ColumnSlice> = slices
            .map(|(formatter, slots)| ColumnSlice {
                slots: &slots[..len],
                overflow: formatter.get_overflow(),
                terminator: formatter.terminator,
            })
            .collect();
        run_vectorized(
            #[inline(always)]
            || copy_cells(&slices, len, out, &mut on_row_end),
        );
    }
}

/// The cells of one formatter for one strip.
struct ColumnSlice<'a> {
    slots: &'a [ShortText],
    overflow: &'a [u8],
    terminator: u8,
}

/// Appends the cells of `slices` row by row. Cells are copied in fixed-width blocks, and the next cell overwrites the
/// excess bytes.
#[inline(always)]
fn copy_cells(slices: &[ColumnSlice], row_count: usize, out: &mut Vec<u8>, on_row_end: &mut impl FnMut(usize)) {
    assert!(slices.iter().all(|slice| slice.slots.len() == row_count));
    // A short cell and its terminator take at most 16 bytes. Invariant: `out` has capacity for all remaining cells if
    // they are short. A long cell reserves its own length in addition.
    let reserved_bytes = 16 * slices.len() * row_count + COPY_WIDTH;
    out.reserve(reserved_bytes);
    let (mut base, mut end, mut limit) = (out.as_mut_ptr(), out.len(), out.capacity() - reserved_bytes);
    for row in 0..row_count {
        for slice in slices {
            // SAFETY: every slice has `row_count` slots, as asserted above.
            let slot = unsafe { slice.slots.get_unchecked(row) };
            let (size, terminator) = (slot.byte_len(), slice.terminator);
            if size <= ShortText::MAX_LEN {
                // SAFETY: this cell's 16 bytes are reserved.
                let cell = unsafe { &mut *base.add(end).cast::<[MaybeUninit<u8>; 16]>() };
                cell.write_copy_of_slice(slot.as_padded_bytes());
                cell[size].write(terminator);
                end += size + 1;
            } else {
                let (start, len) = get_long_span(slot);
                let padded = &slice.overflow[start..start + len + COPY_WIDTH];
                if end + len > limit {
                    // SAFETY: the first `end` bytes have been written.
                    unsafe { out.set_len(end) };
                    out.reserve(len + reserved_bytes);
                    (base, limit) = (out.as_mut_ptr(), out.capacity() - reserved_bytes);
                }
                let mut copied_bytes = 0;
                loop {
                    // SAFETY: `copied_bytes <= len`, and both source and destination have `len + COPY_WIDTH` bytes.
                    unsafe {
                        base.add(end + copied_bytes)
                            .copy_from_nonoverlapping(padded.as_ptr().add(copied_bytes), COPY_WIDTH)
                    };
                    copied_bytes += COPY_WIDTH;
                    if copied_bytes >= len {
                        break;
                    }
                }
                // SAFETY: the destination has capacity for `len + COPY_WIDTH` bytes after `end`.
                unsafe { base.add(end + len).write(terminator) };
                end += len + 1;
            }
        }
        on_row_end(end);
    }
    // SAFETY: the first `end` bytes have been written.
    unsafe { out.set_len(end) };
}
