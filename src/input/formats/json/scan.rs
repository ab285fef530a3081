//! Finds the members of a sequence of JSON objects, and validates their syntax.
//!
//! The objects of a file usually have the same keys in the same order. The scanner therefore remembers the text between
//! two values, such as `, "name": `, and compares it as a whole. It parses that text only after a misprediction.

use std::ops::Range;

use hashbrown::HashMap;

/// Number of zero bytes that must follow the text. No token contains a zero byte, so every loop stops there.
pub const SENTINEL_BYTES: usize = 64;

/// Invalid JSON at `offset`.
#[derive(Debug, Clone, Copy)]
pub struct SyntaxError {
    pub offset: usize,
    pub problem: &'static str,
}

/// Determines how a value's text is turned into a raw field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Null,
    /// A number, a boolean, or the contents of a string without escapes.
    Verbatim,
    /// The contents of a string with escapes.
    Escaped,
    /// An array or an object.
    Nested,
}

pub trait Visitor {
    /// Called with the start offset of each object.
    fn visit_object(&mut self, _offset: usize) {}

    /// Called on the first occurrence of each key. Key indices are assigned in that order.
    fn visit_key(&mut self, _name: &str) {}

    fn visit_member(&mut self, _row: usize, _key_index: usize, _value: Range<usize>, _kind: ValueKind) {}
}

/// The text that last followed a key's value, up to the start of the next value.
#[derive(Default)]
struct KeyPrediction {
    text: Vec<u8>,
    /// The first 16 bytes of `text`, and a mask that covers as many of them as exist.
    prefix: (u128, u128),
    next_key: Option<usize>,
    /// The 1-based number of the last row that had this key, used to detect duplicate keys.
    last_row_seen: usize,
}

pub struct Scanner<'a> {
    bytes: &'a [u8],
    /// The length of the text, without the sentinels.
    len: usize,
    is_array: bool,
    key_indices: HashMap<String, usize>,
    /// Entry 0 predicts an object's first key. It is followed by one entry per key.
    predictions: Vec<KeyPrediction>,
    pub row_count: usize,
}

fn fail_at<T>(offset: usize, problem: &'static str) -> Result<T, SyntaxError> {
    Err(SyntaxError { offset, problem })
}

/// Returns a word with `byte` in all eight positions.
const fn broadcast_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

impl<'a> Scanner<'a> {
    /// `bytes` must end with [`SENTINEL_BYTES`] zeros. If `is_array`, objects are comma-separated and end at a `]`.
    pub fn new(bytes: &'a [u8], is_array: bool) -> Self {
        let predictions = vec![KeyPrediction::default()];
        Self {
            bytes,
            len: bytes.len() - SENTINEL_BYTES,
            is_array,
            key_indices: HashMap::new(),
            predictions,
            row_count: 0,
        }
    }

    /// Visits the objects that start in `offset..limit`. Returns the offset of the next object, or `None` at the end of
    /// the text.
    pub fn scan_objects(
        &mut self,
        mut offset: usize,
        limit: usize,
        visitor: &mut impl Visitor,
    ) -> Result<Option<usize>, SyntaxError> {
        while offset < limit {
            visitor.visit_object(offset);
            let end = self.scan_object(offset, visitor)?;
            self.row_count += 1;
            offset = self.skip_whitespace(end);
            match (self.is_array, self.bytes[offset]) {
                (true, b',') => offset = self.skip_whitespace(offset + 1),
                (true, b']') if self.skip_whitespace(offset + 1) == self.len => return Ok(None),
                (true, b']') => return fail_at(self.skip_whitespace(offset + 1), "unexpected text after the array"),
                (true, _) => return fail_at(offset, "expected ',' or ']'"),
                (false, _) if offset == self.len => return Ok(None),
                (false, _) => {}
            }
        }
        if self.bytes[offset] == b'{' { Ok(Some(offset)) } else { fail_at(offset, "expected an object") }
    }

    #[inline(always)]
    fn scan_object(&mut self, start: usize, visitor: &mut impl Visitor) -> Result<usize, SyntaxError> {
        if self.bytes[start] != b'{' {
            return fail_at(start, "expected an object");
        }
        let (mut offset, mut previous_key) = (start + 1, 0);
        while self.bytes[offset] != b'}' {
            let prediction = &self.predictions[previous_key];
            let matches_prediction = || {
                u128::from_le_bytes(self.load_bytes(offset)) & prediction.prefix.1 == prediction.prefix.0
                    && (prediction.text.len() <= 16 || self.bytes[offset..].starts_with(&prediction.text))
            };
            let (next_key, value_start) = match prediction.next_key {
                Some(next_key) if matches_prediction() => (next_key, offset + prediction.text.len()),
                _ if self.bytes[self.skip_whitespace(offset)] == b'}' => return Ok(self.skip_whitespace(offset) + 1),
                _ => self.parse_key(offset, previous_key, visitor)?,
            };
            if std::mem::replace(&mut self.predictions[next_key].last_row_seen, self.row_count + 1)
                == self.row_count + 1
            {
                return fail_at(self.skip_whitespace(offset), "a key is repeated in one object");
            }
            let (range, kind, end) = self.scan_value(self.skip_whitespace(value_start))?;
            visitor.visit_member(self.row_count, next_key - 1, range, kind);
            (offset, previous_key) = (end, next_key);
        }
        Ok(offset + 1)
    }

    /// Parses the text from `start` to the next value, and records it as the prediction after `previous_key`. Returns
    /// the parsed key's index in `predictions`, and the start of its value.
    #[inline(never)]
    fn parse_key(
        &mut self,
        start: usize,
        previous_key: usize,
        visitor: &mut impl Visitor,
    ) -> Result<(usize, usize), SyntaxError> {
        let mut offset = self.skip_whitespace(start);
        if previous_key > 0 {
            offset = if self.bytes[offset] == b',' {
                self.skip_whitespace(offset + 1)
            } else {
                return fail_at(offset, "expected ',' or '}'");
            };
        }
        if self.bytes[offset] != b'"' {
            return fail_at(offset, "expected a key in double quotes");
        }
        let (close_index, kind) = self.scan_string(offset + 1)?;
        let name = match kind {
            ValueKind::Verbatim => String::from_utf8_lossy(&self.bytes[offset + 1..close_index]),
            _ => unescape_string(self.bytes, offset + 1..close_index)?.into(),
        };
        let colon = self.skip_whitespace(close_index + 1);
        if self.bytes[colon] != b':' {
            return fail_at(colon, "expected ':'");
        }
        let next_key = *self.key_indices.entry_ref(&*name).or_insert_with(|| {
            visitor.visit_key(&name);
            self.predictions.push(KeyPrediction::default());
            self.predictions.len() - 1
        });
        let end = self.skip_whitespace(colon + 1);
        let mask = u128::MAX >> (8 * 16usize.saturating_sub(end - start));
        let prefix = (u128::from_le_bytes(self.load_bytes(start)) & mask, mask);
        let prediction = &mut self.predictions[previous_key];
        self.bytes[start..end].clone_into(&mut prediction.text);
        (prediction.prefix, prediction.next_key) = (prefix, Some(next_key));
        Ok((next_key, end))
    }

    /// Returns the text range, the kind and the end of the value at `offset`.
    #[inline(always)]
    fn scan_value(&self, offset: usize) -> Result<(Range<usize>, ValueKind, usize), SyntaxError> {
        let literal = |literal: &[u8]| self.bytes[offset..].starts_with(literal);
        let end = match self.bytes[offset] {
            b'"' => {
                return self
                    .scan_string(offset + 1)
                    .map(|(close_index, kind)| (offset + 1..close_index, kind, close_index + 1));
            }
            b'[' | b'{' => return self.scan_nested(offset).map(|end| (offset..end, ValueKind::Nested, end)),
            b'n' if literal(b"null") => return Ok((offset..offset, ValueKind::Null, offset + 4)),
            b't' if literal(b"true") => offset + 4,
            b'f' if literal(b"false") => offset + 5,
            // These are not valid JSON, but Python writes them.
            b'N' if literal(b"NaN") => offset + 3,
            b'I' if literal(b"Infinity") => offset + 8,
            b'-' if literal(b"-Infinity") => offset + 9,
            _ => self.scan_number(offset)?,
        };
        Ok((offset..end, ValueKind::Verbatim, end))
    }

    #[inline(always)]
    fn scan_number(&self, start: usize) -> Result<usize, SyntaxError> {
        let mut offset = self.scan_digits(start + usize::from(self.bytes[start] == b'-'))?;
        if self.bytes[offset] == b'.' {
            offset = self.scan_digits(offset + 1)?;
        }
        if matches!(self.bytes[offset], b'e' | b'E') {
            offset = self.scan_digits(offset + 1 + usize::from(matches!(self.bytes[offset + 1], b'+' | b'-')))?;
        }
        Ok(offset)
    }

    /// Returns the end of the run of one or more digits at `start`.
    #[inline(always)]
    fn scan_digits(&self, start: usize) -> Result<usize, SyntaxError> {
        let end = self.find_flagged_byte(start, |word| {
            let values = word ^ broadcast_byte(b'0');
            values.wrapping_add(broadcast_byte(0x80 - 10)) | values
        });
        if end > start { Ok(end) } else { fail_at(start, "expected a value") }
    }

    /// Returns the index of the closing quote, and the kind, of the string whose contents start at `offset`.
    #[inline(always)]
    fn scan_string(&self, mut offset: usize) -> Result<(usize, ValueKind), SyntaxError> {
        let mut kind = ValueKind::Verbatim;
        loop {
            offset = self.find_flagged_byte(offset, |word| {
                let flag_bytes_below = |word: u64, bound: u8| word.wrapping_sub(broadcast_byte(bound)) & !word;
                flag_bytes_below(word ^ broadcast_byte(b'"'), 1)
                    | flag_bytes_below(word ^ broadcast_byte(b'\\'), 1)
                    | flag_bytes_below(word, b' ')
            });
            match self.load_bytes::<6>(offset) {
                [b'"', ..] => return Ok((offset, kind)),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => offset += 2,
                [b'\\', b'u', code @ ..] if code.iter().all(u8::is_ascii_hexdigit) => offset += 6,
                [b'\\', ..] => return fail_at(offset, "a string has an unknown escape"),
                _ => return fail_at(offset, "a string is not closed, or has an unescaped control character"),
            }
            kind = ValueKind::Escaped;
        }
    }

    /// Returns the end of the array or object at `offset`. Its scalars have the same syntax as top-level values.
    #[inline(never)]
    fn scan_nested(&self, mut offset: usize) -> Result<usize, SyntaxError> {
        let mut closing_brackets = Vec::new();
        loop {
            let mut needs_comma = !matches!(self.bytes[offset], b'[' | b'{');
            if needs_comma {
                (_, _, offset) = self.scan_value(offset)?;
            } else {
                closing_brackets.push(if self.bytes[offset] == b'[' { b']' } else { b'}' });
                offset += 1;
            }
            offset = self.skip_whitespace(offset);
            while closing_brackets.pop_if(|bracket| *bracket == self.bytes[offset]).is_some() {
                if closing_brackets.is_empty() {
                    return Ok(offset + 1);
                }
                (offset, needs_comma) = (self.skip_whitespace(offset + 1), true);
            }
            if needs_comma {
                offset = self.skip_separator(offset, b',')?;
            }
            if closing_brackets.last() == Some(&b'}') {
                let (close_index, _) = self.scan_string(self.skip_byte(offset, b'"')?)?;
                offset = self.skip_separator(self.skip_whitespace(close_index + 1), b':')?;
            }
        }
    }

    /// Skips the `separator` at `offset` in a nested value, and the whitespace after it.
    fn skip_separator(&self, offset: usize, separator: u8) -> Result<usize, SyntaxError> {
        self.skip_byte(offset, separator).map(|end| self.skip_whitespace(end))
    }

    fn skip_byte(&self, offset: usize, expected: u8) -> Result<usize, SyntaxError> {
        if self.bytes[offset] == expected {
            Ok(offset + 1)
        } else {
            fail_at(offset, "a nested value is not valid JSON")
        }
    }

    /// Returns the index of the first byte, from `offset` on, whose top bit `flag_bytes` sets. Tests 8 bytes at a time.
    #[inline(always)]
    fn find_flagged_byte(&self, mut offset: usize, flag_bytes: impl Fn(u64) -> u64) -> usize {
        loop {
            match flag_bytes(u64::from_le_bytes(self.load_bytes(offset))) & broadcast_byte(0x80) {
                0 => offset += 8,
                flags => return offset + flags.trailing_zeros() as usize / 8,
            }
        }
    }

    #[inline(always)]
    fn skip_whitespace(&self, mut offset: usize) -> usize {
        while is_whitespace(self.bytes[offset]) {
            offset += 1;
        }
        offset
    }

    #[inline(always)]
    fn load_bytes<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.bytes[offset..offset + N].try_into().expect("the range has N bytes")
    }
}

#[inline(always)]
pub fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

/// Decodes the string whose contents, without the quotes, are `bytes[range]`.
pub fn unescape_string(bytes: &[u8], range: Range<usize>) -> Result<String, SyntaxError> {
    serde_json::from_slice(&bytes[range.start - 1..=range.end])
        .or(fail_at(range.start, "a string has an unpaired surrogate, or is not UTF-8"))
}
