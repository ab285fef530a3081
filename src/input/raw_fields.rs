//! One column of one block as untyped text fields.

use arrow_buffer::BooleanBuffer;

use crate::runtime::cpu::run_vectorized;

/// Bytes of padding before the first field and after the last, so that a kernel can do a fixed-width load at either
/// end of any field.
pub const PADDING: usize = 64;

/// The start and end offset of a NULL or missing field. It points into the leading padding.
pub const NULL_OFFSET: u32 = PADDING as u32 / 2;

/// The meaning of quotes around a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// Quotes only distinguish the empty string `""` from NULL.
    Optional,
    /// Every field is quoted, so quotes carry no information.
    AllFields,
    /// A quoted field is a string, and stays text unless it is an ISO date.
    StringsOnly,
}

/// Fields of valid UTF-8, each a range of `bytes`. A field was quoted if the byte before its start is a quote.
#[derive(Debug, Clone, Copy)]
pub struct RawFields<'a> {
    pub bytes: &'a [u8],
    pub starts: &'a [u32],
    pub ends: &'a [u32],
    pub quoting: Quoting,
}

impl<'a> RawFields<'a> {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [u8] {
        &self.bytes[self.starts[row] as usize..self.ends[row] as usize]
    }

    #[inline(always)]
    pub fn has_quotes(&self, row: usize) -> bool {
        self.bytes[self.starts[row] as usize - 1] == b'"'
    }

    /// Returns whether the field has quotes, in a file where they carry information.
    #[inline(always)]
    pub fn is_quoted(&self, row: usize) -> bool {
        self.quoting != Quoting::AllFields && self.has_quotes(row)
    }

    /// Returns whether the file format stored the field as a number, a boolean or a date, rather than as a string.
    #[inline(always)]
    pub fn is_typed(&self, row: usize) -> bool {
        self.quoting == Quoting::StringsOnly && !self.has_quotes(row)
    }

    #[inline(always)]
    pub fn is_string(&self, row: usize) -> bool {
        self.quoting == Quoting::StringsOnly && self.is_quoted(row)
    }

    /// Returns whether the field is empty and unquoted, which is NULL even in a text column.
    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.starts[row] == self.ends[row] && !self.is_quoted(row)
    }

    /// Calls `visit` with these fields, after replacing with NULL those whose row satisfies `is_null`.
    pub fn with_nulls<T>(self, is_null: impl Fn(usize) -> bool, visit: impl FnOnce(RawFields) -> T) -> T {
        let get_span = |row| if is_null(row) { (NULL_OFFSET, NULL_OFFSET) } else { (self.starts[row], self.ends[row]) };
        let (starts, ends): (Vec<u32>, Vec<u32>) = (0..self.len()).map(get_span).unzip();
        visit(RawFields { starts: &starts, ends: &ends, ..self })
    }

    /// Returns a bitmap of the non-empty fields, or `None` if no field is empty.
    pub fn build_non_empty_mask(&self) -> Option<BooleanBuffer> {
        let pack_word = |(starts, ends): (&[u32], &[u32])| {
            starts
                .iter()
                .zip(ends)
                .enumerate()
                .fold(0, |word, (bit, (start, end))| word | u64::from(start != end) << bit)
        };
        run_vectorized(
            #[inline(always)]
            || {
                let has_empty =
                    self.starts.iter().zip(self.ends).fold(false, |has_empty, (start, end)| has_empty | (start == end));
                let mut words = vec![0u64; has_empty.then_some(self.len().div_ceil(64))?];
                for (output_word, spans) in words.iter_mut().zip(self.starts.chunks(64).zip(self.ends.chunks(64))) {
                    *output_word = pack_word(spans).to_le();
                }
                Some(BooleanBuffer::new(words.into(), 0, self.len()))
            },
        )
    }

    /// Returns the `N` bytes starting at `offset`.
    #[inline(always)]
    pub fn load_bytes<const N: usize>(&self, offset: u32) -> [u8; N] {
        self.bytes[offset as usize..offset as usize + N].try_into().expect("the range has N bytes")
    }
}

/// Builds [`RawFields`] for a format that distinguishes strings from other values. Its text must be under 4 GiB.
#[derive(Debug, Clone)]
pub struct RawFieldsBuilder {
    bytes: Vec<u8>,
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl Default for RawFieldsBuilder {
    fn default() -> Self {
        Self { bytes: vec![0; 2 * PADDING], starts: Vec::new(), ends: Vec::new() }
    }
}

impl RawFieldsBuilder {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn push_null(&mut self) {
        self.starts.push(NULL_OFFSET);
        self.ends.push(NULL_OFFSET);
    }

    /// Appends a number, a boolean or a date, whose type will be inferred from `text`.
    #[inline]
    pub fn push_value(&mut self, text: &[u8]) {
        self.push(0, text);
    }

    /// Appends a string, which must be valid UTF-8.
    #[inline]
    pub fn push_string(&mut self, text: &[u8]) {
        self.push(b'"', text);
    }

    #[inline]
    fn push(&mut self, prefix: u8, text: &[u8]) {
        self.bytes.truncate(self.bytes.len() - PADDING);
        self.bytes.push(prefix);
        self.starts.push(self.bytes.len() as u32);
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len() as u32);
        self.bytes.extend_from_slice(&[0; PADDING]);
    }

    pub fn as_fields(&self) -> RawFields<'_> {
        RawFields { bytes: &self.bytes, starts: &self.starts, ends: &self.ends, quoting: Quoting::StringsOnly }
    }
}
