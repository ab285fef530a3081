//! Formatted values (cells), each stored in a 16-byte slot.
//!
//! A short cell is stored inline, as a [`ShortText`]. The slot of a long cell has a size above [`ShortText::MAX_LEN`], and
//! contains the offset and length of the text in an overflow buffer.

use std::ops::Range;

use crate::table::format::{self, ShortText};
use crate::table::{Type, Values};

/// Long cells are copied in blocks of this many bytes, so an overflow buffer ends with this much padding.
pub(super) const COPY_WIDTH: usize = 32;

/// Builds the slot for the text at `start..start + len` in the overflow buffer.
#[inline(always)]
fn make_long_slot(start: usize, len: usize) -> ShortText {
    ShortText::from_words(start as u64, len as u64, u8::MAX.into())
}

/// Returns the `start` and `len` that were passed to [`make_long_slot`].
#[inline(always)]
pub(super) fn get_long_span(slot: &ShortText) -> (usize, usize) {
    (slot.0[0] as usize, (slot.0[1] << 8 >> 8) as usize)
}

/// Writes cells into `slots` and their overflow buffer.
pub(super) struct CellWriter<'a> {
    pub slots: &'a mut [ShortText],
    pub overflow: &'a mut Vec<u8>,
}

impl CellWriter<'_> {
    /// Sets the cell at `row` to the bytes that `write` appends to the overflow buffer.
    #[inline(always)]
    pub fn write_cell(&mut self, row: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.overflow.len();
        write(self.overflow);
        self.slots[row] = make_long_slot(start, self.overflow.len() - start);
    }

    /// Formats each of `rows` of `values` as a long cell.
    pub fn format_long_values(&mut self, values: &Values, rows: Range<usize>, ty: Type, is_quoted: bool) {
        let (mut slots, mut start) = (self.slots.iter_mut(), self.overflow.len());
        self.overflow.extend(is_quoted.then_some(b'"'));
        format::write_values(self.overflow, values, rows, ty, |out| {
            // The second quote opens the next cell.
            let end = out.len() + usize::from(is_quoted);
            if is_quoted {
                out.extend_from_slice(b"\"\"");
            }
            *slots.next().expect("there is one slot per row") = make_long_slot(start, end - start);
            start = end;
        });
    }

    /// Returns a slot for `text`, which any number of rows may share.
    pub fn make_slot(&mut self, text: &[u8]) -> ShortText {
        if text.len() <= ShortText::MAX_LEN {
            return ShortText::new(text);
        }
        self.overflow.extend_from_slice(text);
        make_long_slot(self.overflow.len() - text.len(), text.len())
    }

    /// Encloses every cell in quotes. Each must be inline, with at least two bytes to spare.
    #[inline(always)]
    pub fn quote_all(&mut self) {
        const QUOTE: u64 = b'"' as u64;
        for slot in &mut *self.slots {
            let [low, high] = slot.0;
            let end = (high >> 56) + 1;
            let (low, high) = (low << 8 | QUOTE, high << 8 | low >> 56);
            let insert_quote = |word: u64| word & !(0xff << (end % 8 * 8)) | QUOTE << (end % 8 * 8);
            let (low, high) = if end < 8 { (insert_quote(low), high) } else { (low, insert_quote(high)) };
            *slot = ShortText::from_words(low, high, end + 1);
        }
    }

    /// Appends [`COPY_WIDTH`] bytes of padding to the overflow buffer.
    pub fn finish(self) {
        self.overflow.extend_from_slice(&[0; COPY_WIDTH]);
    }
}

/// Cells that are formatted once and then looked up by code. The last entry represents NULL.
#[derive(Debug)]
pub(super) struct FormattedDictionary {
    pub slots: Vec<ShortText>,
    pub overflow: Vec<u8>,
}

impl FormattedDictionary {
    pub fn build(len: usize, fill: impl FnOnce(&mut CellWriter)) -> Self {
        let mut dictionary = Self { slots: vec![ShortText::EMPTY; len], overflow: Vec::new() };
        let mut cells = CellWriter { slots: &mut dictionary.slots, overflow: &mut dictionary.overflow };
        fill(&mut cells);
        cells.finish();
        dictionary
    }

    /// Builds one cell for each span of `text` between consecutive `row_ends`, excluding the span's last byte. If any
    /// cell is long, all are stored as long, so that the branch between short and long cells is predictable.
    pub fn from_rows(mut text: Vec<u8>, row_ends: &[usize]) -> Self {
        let iter_spans = || row_ends.windows(2).map(|row_ends| (row_ends[0], row_ends[1] - row_ends[0] - 1));
        let are_all_short = iter_spans().all(|(_, len)| len <= ShortText::MAX_LEN);
        let to_slot = |(start, len)| {
            if are_all_short { ShortText::new(&text[start..start + len]) } else { make_long_slot(start, len) }
        };
        let slots = iter_spans().map(to_slot).collect();
        text.extend_from_slice(&[0; COPY_WIDTH]);
        Self { slots, overflow: text }
    }

    /// Builds a dictionary whose only cell is `text`.
    pub fn from_text(text: &[u8]) -> Self {
        Self::build(1, |cells| cells.slots[0] = cells.make_slot(text))
    }
}
