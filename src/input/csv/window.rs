//! A range of a file in a reusable buffer, and the heuristic that guesses where a row starts in it.

use super::lines::find_next_line;
use crate::input::byte_source::ByteSource;
use crate::input::raw_fields::PADDING;
use crate::runtime::Result;

/// How far past a block boundary to search for a quote that reveals whether the boundary is inside a quoted field.
pub const LOOKAHEAD_BYTES: usize = 8 << 10;

/// Buffers the file from `offset` on. Indices refer to `buffer`, in which the file's bytes start at [`PADDING`].
#[derive(Debug, Default)]
pub struct Window {
    /// Never shrinks, so it does not have to be zeroed again for each block.
    pub buffer: Vec<u8>,
    offset: u64,
    end: usize,
    /// Whether the window reaches the end of the data. If so, a missing final newline has been appended.
    pub is_at_end: bool,
}

impl Window {
    /// Empties the window and moves it to `offset`.
    pub fn reset(&mut self, offset: u64) {
        (self.offset, self.end, self.is_at_end) = (offset, PADDING, false);
    }

    /// Extends the window to the file offset `end_offset`, or to `data_end` if that is smaller.
    pub fn extend(&mut self, source: &ByteSource, end_offset: u64, data_end: u64) -> Result<()> {
        let (start_offset, end_offset) = (self.end_offset(), end_offset.min(data_end));
        if self.is_at_end || end_offset < start_offset {
            return Ok(());
        }
        let end = self.to_index(end_offset);
        if self.buffer.len() <= end + PADDING {
            self.buffer.resize(end + PADDING + 1, 0);
        }
        source.read_at(start_offset, &mut self.buffer[self.end..end])?;
        (self.end, self.is_at_end) = (end, end_offset == data_end);
        if self.is_at_end && self.buffer[end - 1] != b'\n' {
            self.buffer[end] = b'\n';
            self.end += 1;
        } else if self.buffer[end - 1] == b'\r' {
            // Exclude a trailing CR, which may be the first half of a CRLF.
            self.end -= 1;
        }
        Ok(())
    }

    /// Returns the buffer up to the last byte read, including the leading padding.
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.end]
    }

    /// Returns the file offset after the last byte read.
    pub fn end_offset(&self) -> u64 {
        self.to_file_offset(self.end)
    }

    pub fn to_index(&self, offset: u64) -> usize {
        (offset - self.offset) as usize + PADDING
    }

    pub fn to_file_offset(&self, index: usize) -> u64 {
        self.offset + (index - PADDING) as u64
    }

    /// Returns the likely start of the first row after `boundary`, or `None` if no line end follows it in the window.
    ///
    /// The blocks on both sides of a boundary make this guess independently, and almost always agree.
    pub fn guess_row_start(&self, boundary: usize, delimiter: u8) -> Option<usize> {
        let text = self.text();
        let boundary = boundary.min(text.len());
        let lookahead = &text[boundary..text.len().min(boundary + LOOKAHEAD_BYTES)];
        let next_line_start = find_next_line(text, boundary)?;
        let Some(mut is_in_quotes) = starts_inside_quotes(lookahead, delimiter) else { return Some(next_line_start) };
        for index in memchr::memchr3_iter(b'"', b'\n', b'\r', lookahead) {
            is_in_quotes ^= lookahead[index] == b'"';
            if !is_in_quotes && lookahead[index] != b'"' {
                return find_next_line(text, boundary + index);
            }
        }
        Some(next_line_start)
    }
}

/// Infers whether `text` starts inside a quoted field. A quote with a separator on only one side must be an opening or
/// a closing quote. Returns `None` if no quote decides it.
fn starts_inside_quotes(text: &[u8], delimiter: u8) -> Option<bool> {
    let is_break = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
    for (earlier_quote_count, index) in memchr::memchr_iter(b'"', text).enumerate() {
        let Some(&[before, _, after]) = text.get(index.wrapping_sub(1)..index + 2) else { continue };
        if before != b'"' && after != b'"' {
            match (is_break(before), is_break(after)) {
                (true, true) => {}
                (false, false) => return None,
                (_, is_closing) => return Some(is_closing != (earlier_quote_count % 2 == 1)),
            }
        }
    }
    None
}
