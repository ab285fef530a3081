//! Text values, in Arrow's view layout.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_buffer::{Buffer, ScalarBuffer};

use crate::runtime::cpu::prefetch;

/// The 16-byte representation of a string: its length, followed by either the zero-padded string itself or its first
/// four bytes, buffer index and offset.
///
/// Inline strings are therefore equal exactly when their views are, and a gather never copies string data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View(pub u128);

impl View {
    /// The maximum length of a string that is stored inside its view.
    pub const MAX_INLINE_LEN: usize = 12;

    /// Creates the view of `bytes`. If too long to inline, they must be stored at `offset` in buffer `buffer_index`.
    #[inline(always)]
    pub fn new(bytes: &[u8], buffer_index: u32, offset: u32) -> Self {
        let len = bytes.len();
        let load_u32 = |start: usize| {
            u128::from(u32::from_le_bytes([bytes[start], bytes[start + 1], bytes[start + 2], bytes[start + 3]]))
        };
        let load_byte = |start: usize| u128::from(bytes[start]) << (8 * start);
        // Overlapping loads cover every length without a call to `memcpy`.
        let payload = match len {
            0 => 0,
            1..4 => load_byte(0) | load_byte(len / 2) | load_byte(len - 1),
            4..=Self::MAX_INLINE_LEN => {
                load_u32(0) | load_u32(len / 2 - 2) << (8 * (len / 2 - 2)) | load_u32(len - 4) << (8 * (len - 4))
            }
            _ => load_u32(0) | u128::from(buffer_index) << 32 | u128::from(offset) << 64,
        };
        Self(payload << 32 | len as u128)
    }

    #[inline(always)]
    pub fn byte_len(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    pub fn is_inline(self) -> bool {
        self.byte_len() <= Self::MAX_INLINE_LEN
    }

    /// Returns the buffer index and offset of a non-inline string.
    #[inline(always)]
    pub fn get_location(self) -> (usize, usize) {
        ((self.0 >> 64) as u32 as usize, (self.0 >> 96) as usize)
    }

    /// Returns the view of the same string after `buffer_count` buffers are prepended to its buffer list.
    #[inline(always)]
    pub fn with_buffer_index_offset(self, buffer_count: u32) -> Self {
        Self(self.0 + (u128::from(if self.is_inline() { 0 } else { buffer_count }) << 64))
    }
}

/// An array of valid UTF-8 strings.
#[derive(Debug, Clone)]
pub struct Text {
    views: ScalarBuffer<u128>,
    buffers: Arc<[Buffer]>,
}

impl Text {
    /// Creates an array from `views`, which are the raw bits of [`View`]s into `buffers`.
    pub fn new(views: impl Into<ScalarBuffer<u128>>, buffers: impl Into<Arc<[Buffer]>>) -> Self {
        Self { views: views.into(), buffers: buffers.into() }
    }

    /// Creates an array with different `views` into the same buffers.
    pub fn with_views(&self, views: impl Into<ScalarBuffer<u128>>) -> Self {
        Self::new(views, Arc::clone(&self.buffers))
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    pub fn views(&self) -> &ScalarBuffer<u128> {
        &self.views
    }

    /// Returns the data buffers of the non-inline strings. If there are none, every string is inline.
    pub fn buffers(&self) -> &Arc<[Buffer]> {
        &self.buffers
    }

    /// Returns the bytes of `view`, which must belong to this array.
    #[inline(always)]
    pub fn resolve<'a>(&'a self, view: &'a u128) -> &'a [u8] {
        let len = View(*view).byte_len();
        if len <= View::MAX_INLINE_LEN {
            return &bytemuck::bytes_of(view)[4..4 + len];
        }
        let (buffer_index, offset) = View(*view).get_location();
        &self.buffers[buffer_index][offset..offset + len]
    }

    #[inline(always)]
    pub fn get_bytes(&self, row: usize) -> &[u8] {
        self.resolve(&self.views[row])
    }

    /// Prefetches the string of `view`, including the bytes past its end that a 32-byte-wide copy reads.
    #[inline(always)]
    pub fn prefetch(&self, view: View) {
        if !view.is_inline() {
            let (buffer_index, offset) = view.get_location();
            prefetch(&self.buffers[buffer_index], offset);
            prefetch(&self.buffers[buffer_index], offset + view.byte_len().next_multiple_of(32) - 1);
        }
    }

    /// Prefetches the string a fixed distance after `row`, for loops over gathered strings with random addresses.
    #[inline(always)]
    pub fn prefetch_ahead(&self, row: usize) {
        /// Roughly the number of cache misses that a core can have outstanding.
        const PREFETCH_DISTANCE: usize = 16;
        if let Some(&view) = self.views.get(row + PREFETCH_DISTANCE) {
            self.prefetch(View(view));
        }
    }

    /// Returns the string at `row`. Slower than [`Self::get_bytes`] because it validates UTF-8.
    #[inline]
    pub fn get_str(&self, row: usize) -> &str {
        std::str::from_utf8(self.get_bytes(row)).expect("text is UTF-8")
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.views.iter().map(|view| self.resolve(view))
    }

    #[inline(always)]
    pub fn is_equal(&self, row: usize, other: &Self, other_row: usize) -> bool {
        let (a, b) = (&self.views[row], &other.views[other_row]);
        if View(*a).is_inline() { a == b } else { *a as u64 == *b as u64 && self.resolve(a) == other.resolve(b) }
    }

    /// Compares bytewise, which for UTF-8 is code point order.
    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let (a, b) = (&self.views[row], &other.views[other_row]);
        let load_prefix = |view: &u128| ((view >> 32) as u32).swap_bytes();
        load_prefix(a).cmp(&load_prefix(b)).then_with(|| self.resolve(a).cmp(other.resolve(b)))
    }

    /// Returns the total length of the non-inline strings.
    pub fn count_non_inline_bytes(&self) -> usize {
        if self.buffers.is_empty() {
            return 0;
        }
        self.views.iter().map(|&view| View(view).byte_len()).filter(|&len| len > View::MAX_INLINE_LEN).sum()
    }

    /// Copies the strings into new buffers, so that the result does not retain unreferenced string data.
    pub fn to_compact(&self) -> Self {
        let mut builder = TextBuilder::with_capacity(self.len(), self.count_non_inline_bytes());
        for (row, view) in self.views.iter().enumerate() {
            self.prefetch_ahead(row);
            if View(*view).is_inline() { builder.push_inline(View(*view)) } else { builder.push(self.resolve(view)) }
        }
        builder.finish()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Text {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut text = TextBuilder::default();
        strings.into_iter().for_each(|string| text.push(string.as_ref().as_bytes()));
        text.finish()
    }
}

#[derive(Debug, Default)]
pub struct TextBuilder {
    views: Vec<u128>,
    completed_buffers: Vec<Buffer>,
    current_buffer: Vec<u8>,
}

impl TextBuilder {
    /// A buffer is closed once it reaches this size, which keeps offsets well within 32 bits.
    const MAX_BUFFER_BYTES: usize = 1 << 30;

    pub fn with_capacity(row_count: usize, non_inline_bytes: usize) -> Self {
        let current_buffer = Vec::with_capacity(non_inline_bytes.min(Self::MAX_BUFFER_BYTES));
        Self { views: Vec::with_capacity(row_count), completed_buffers: Vec::new(), current_buffer }
    }

    /// Adds a string, which must be valid UTF-8 and under 2 GiB.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.views.push(View::new(bytes, self.completed_buffers.len() as u32, self.current_buffer.len() as u32).0);
        if bytes.len() > View::MAX_INLINE_LEN {
            self.current_buffer.extend_from_slice(bytes);
            if self.current_buffer.len() >= Self::MAX_BUFFER_BYTES {
                self.close_buffer();
            }
        }
    }

    #[inline(always)]
    pub fn push_inline(&mut self, view: View) {
        self.views.push(view.0);
    }

    #[cold]
    fn close_buffer(&mut self) {
        self.completed_buffers.push(Buffer::from_vec(std::mem::take(&mut self.current_buffer)));
    }

    pub fn finish(mut self) -> Text {
        if !self.current_buffer.is_empty() {
            self.close_buffer();
        }
        Text::new(self.views, self.completed_buffers)
    }
}
