//! The scalar CSV parser, which drives csv-core's state machine. It handles what the SIMD scan does not: dialect
//! detection, ragged and blank rows, stray quotes, and dialects other than RFC 4180.
//!
//! csv-core accepts any input, so this file adds the checks for unclosed and stray quotes.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr, memchr2, memchr3_iter};

use super::dialect::{Delimiter, Dialect};
use super::lines::{is_blank_text, is_line_end, skip_line_end};
use crate::input::raw_fields::PADDING;

/// csv-core's delimiter is one byte, so a longer one is passed to it as this byte, which UTF-8 never contains.
const DELIMITER_PLACEHOLDER: u8 = 0xff;

/// The reason that a row could not be parsed. Indices refer to the parser's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ParseError {
    /// The text ends in the middle of the row, in the field that opens with the quote at `open_quote` if that is set.
    Truncated { open_quote: Option<usize> },
    /// A quote closes in the middle of a field on a later line, so the opening quote was probably literal.
    RunawayQuote { open_index: usize, field_end: usize },
}

/// The start index and field counts of one row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Record {
    pub start: usize,
    pub field_count: usize,
    /// Number of fields up to and including the last non-blank one.
    pub used_field_count: usize,
    pub quoted_field_count: usize,
    /// Number of non-empty, unquoted fields after the first that do not follow a space.
    pub unspaced_field_count: usize,
    /// Whether some field starts with a quote but continues after the closing quote.
    pub has_stray_quotes: bool,
}

impl Record {
    /// Returns whether the row contains only whitespace and delimiters.
    pub fn is_blank(&self) -> bool {
        self.used_field_count == 0 && self.quoted_field_count == 0
    }
}

/// Unescaped fields, laid out as [`RawFields`](crate::input::raw_fields::RawFields) requires.
#[derive(Debug, Default)]
pub struct FieldBuffer {
    /// Never shrinks, so it does not have to be zeroed again for each block.
    pub bytes: Vec<u8>,
    /// The range of `bytes` for each field. The byte before it is `"` if the field was quoted.
    pub spans: Vec<Range<u32>>,
}

impl FieldBuffer {
    pub fn get(&self, span_index: usize) -> Option<&[u8]> {
        self.spans.get(span_index).map(|span| &self.bytes[span.start as usize..span.end as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..).map_while(|span_index| self.get(span_index))
    }
}

/// One field, as csv-core read it.
#[derive(Debug, Clone, Copy)]
struct Field {
    /// The length of the unescaped value.
    len: usize,
    /// The index of the delimiter or line end after the field.
    end: usize,
    /// The index after that delimiter.
    next_start: usize,
    quotes: FieldQuotes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FieldQuotes {
    None,
    Enclosing,
    /// The field continues after its closing quote, as in `"Big" Jim`, and is kept as written.
    Stray,
}

pub struct RecordParser<'a> {
    text: &'a [u8],
    /// The start of the next row.
    pub position: usize,
    dialect: &'a Dialect,
    reader: csv_core::Reader,
    /// The delimiter that `reader` was built with.
    reader_delimiter: u8,
}

impl<'a> RecordParser<'a> {
    pub fn new(text: &'a [u8], position: usize, dialect: &'a Dialect) -> Self {
        let reader_delimiter = if let Delimiter::Byte(byte) = dialect.delimiter { byte } else { DELIMITER_PLACEHOLDER };
        let reader = ReaderBuilder::new()
            .delimiter(reader_delimiter)
            .quoting(dialect.quote.is_some())
            .quote(dialect.quote.unwrap_or(b'"'))
            .escape(dialect.escape)
            .build();
        let mut parser = Self { text, position, dialect, reader, reader_delimiter };
        parser.reset_reader();
        parser
    }

    /// Parses the row at `position`, and appends up to `max_fields` of its fields to `fields`.
    pub fn parse_record(&mut self, fields: &mut FieldBuffer, max_fields: usize) -> Result<Record, ParseError> {
        let (text, ignores_outer_spaces) = (self.text, self.dialect.delimiter == Delimiter::Whitespace);
        let mut output_start = fields.spans.last().map_or(PADDING, |span| span.end as usize) + 1;
        // A field and its prefix byte are never longer than the field's text and its delimiter.
        let capacity = output_start + text.len() - self.position + PADDING;
        if fields.bytes.len() < capacity {
            fields.bytes.resize(capacity + capacity / 8, 0);
        }
        let mut record = Record { start: self.position, ..Record::default() };
        let mut start = self.position + if ignores_outer_spaces { count_spaces(&text[self.position..]) } else { 0 };
        let mut follows_space = true;
        loop {
            // csv-core would skip a blank line, and read the next row instead.
            if (record.field_count == 0 || ignores_outer_spaces) && text.get(start).is_some_and(is_line_end) {
                self.position = skip_line_end(text, start);
                return Ok(record);
            }
            let field = self.parse_field(start, &mut fields.bytes[output_start..])?;
            let (is_quoted, output_end) = (field.quotes == FieldQuotes::Enclosing, output_start + field.len);
            record.field_count += 1;
            record.quoted_field_count += usize::from(is_quoted);
            record.unspaced_field_count += usize::from(!follows_space && !is_quoted && field.len > 0);
            record.has_stray_quotes |= field.quotes == FieldQuotes::Stray;
            if !is_blank_text(&fields.bytes[output_start..output_end]) {
                record.used_field_count = record.field_count;
            }
            if record.field_count <= max_fields {
                fields.bytes[output_start - 1] = if is_quoted { b'"' } else { 0 };
                fields.spans.push(output_start as u32..output_end as u32);
                output_start = output_end + 1;
            }
            if is_line_end(&text[field.end]) {
                self.position = skip_line_end(text, field.end);
                return Ok(record);
            }
            follows_space = text.get(field.next_start) == Some(&b' ');
            start = field.next_start + usize::from(follows_space && self.dialect.has_space_after_delimiter);
        }
    }

    /// Parses the field at `start`, and writes its value to `output`.
    #[inline]
    fn parse_field(&mut self, start: usize, output: &mut [u8]) -> Result<Field, ParseError> {
        let text = self.text;
        let open_index = if self.reader_delimiter == b' ' {
            start
        } else {
            start + text[start..].iter().take_while(|&&byte| byte == b' ').count()
        };
        if let Some(quote) = self.dialect.quote.filter(|quote| text.get(open_index) == Some(quote)) {
            if open_index == start {
                return self.parse_quoted_field(start..text.len(), quote, output);
            }
            // Spaces before a quote are padding only if a well-formed quoted field follows on the same line.
            let line_end = memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |offset| start + offset + 1);
            match self.parse_quoted_field(open_index..line_end, quote, output) {
                Ok(field @ Field { quotes: FieldQuotes::Enclosing, .. }) => return Ok(field),
                _ => self.reset_reader(),
            }
        }
        self.read_field(start..text.len(), output).ok_or(ParseError::Truncated { open_quote: None })
    }

    /// Parses the field that opens with `quote` at the start of `range`.
    fn parse_quoted_field(&mut self, range: Range<usize>, quote: u8, output: &mut [u8]) -> Result<Field, ParseError> {
        let open_index = range.start;
        let field = self.read_field(range, output).ok_or(ParseError::Truncated { open_quote: Some(open_index) })?;
        let raw = &self.text[open_index..field.end];
        let padding_len = raw.iter().rev().take_while(|&&byte| is_blank_text(&[byte])).count();
        if let [_, contents @ .., last_byte] = &raw[..raw.len() - padding_len]
            && *last_byte == quote
            && (!contents.contains(&quote) || self.ends_inside_quotes(&raw[..=contents.len()], output))
        {
            // csv-core drops every escape byte, which would turn `C:\temp` into `C:temp`.
            let len = match self.dialect.escape.filter(|escape| contents.contains(escape)) {
                Some(escape) => {
                    output[..contents.len()].copy_from_slice(contents);
                    unescape_quotes(&mut output[..contents.len()], quote, escape)
                }
                None => field.len - padding_len,
            };
            return Ok(Field { len, quotes: FieldQuotes::Enclosing, ..field });
        }
        if memchr2(b'\n', b'\r', raw).is_some() {
            return Err(ParseError::RunawayQuote { open_index, field_end: field.end });
        }
        output[..raw.len()].copy_from_slice(raw);
        Ok(Field { len: raw.len(), quotes: FieldQuotes::Stray, ..field })
    }

    /// Returns whether a delimiter after `prefix`, the start of a field, would be quoted. Unescapes it into `output`.
    fn ends_inside_quotes(&mut self, prefix: &[u8], output: &mut [u8]) -> bool {
        self.reader.read_field(prefix, output);
        let is_inside = self.reader.read_field(&[self.reader_delimiter], &mut [0]).0 == ReadFieldResult::InputEmpty;
        self.reset_reader();
        is_inside
    }

    /// Puts the reader at the start of a field that is not the file's first, so it strips no byte-order mark.
    fn reset_reader(&mut self) {
        self.reader.reset();
        self.reader.read_field(&[self.reader_delimiter], &mut [0]);
    }

    /// Reads the field at the start of `range` into `output`. Returns `None` if it does not end within `range`.
    #[inline]
    fn read_field(&mut self, range: Range<usize>, output: &mut [u8]) -> Option<Field> {
        let (text, mut position, mut len) = (&self.text[..range.end], range.start, 0);
        while position < text.len() {
            let delimiter = find_long_delimiter(text, position, &self.dialect.delimiter);
            // An empty input would signal the end of the file.
            if delimiter.start > position {
                let (result, read_len, written_len) =
                    self.reader.read_field(&text[position..delimiter.start], &mut output[len..]);
                len += written_len;
                if let ReadFieldResult::Field { .. } = result {
                    let next_start = position + read_len;
                    return Some(Field { len, end: next_start - 1, next_start, quotes: FieldQuotes::None });
                }
            }
            if !delimiter.is_empty()
                && let (ReadFieldResult::Field { .. }, ..) = self.reader.read_field(&[DELIMITER_PLACEHOLDER], &mut [0])
            {
                return Some(Field { len, end: delimiter.start, next_start: delimiter.end, quotes: FieldQuotes::None });
            }
            output[len..][..delimiter.len()].copy_from_slice(&text[delimiter.clone()]);
            (position, len) = (delimiter.end, len + delimiter.len());
        }
        None
    }
}

/// Returns the range of the first multi-byte delimiter on the line at `start`. If there is none, returns an empty range
/// at or after the start of the next line.
#[inline]
fn find_long_delimiter(text: &[u8], start: usize, delimiter: &Delimiter) -> Range<usize> {
    let match_at = |offset: usize| {
        let index = start + offset;
        match delimiter {
            _ if is_line_end(&text[index]) => Some(index + 1..index + 1),
            Delimiter::Text(needle) => {
                text[index..].starts_with(needle.as_bytes()).then(|| index..index + needle.len())
            }
            _ => Some(index..index + count_spaces(&text[index..])),
        }
    };
    let range = match delimiter {
        Delimiter::Byte(_) => None,
        Delimiter::Text(_) => memchr3_iter(delimiter.first_byte(), b'\n', b'\r', &text[start..]).find_map(match_at),
        Delimiter::Whitespace => text[start..].iter().position(|byte| b" \t\r\n".contains(byte)).and_then(match_at),
    };
    range.unwrap_or(text.len()..text.len())
}

/// Counts the spaces and tabs at the start of `text`.
fn count_spaces(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// Removes the first byte of each doubled `quote`, and each `escape` before a `quote` or another `escape`, from the
/// contents of a quoted field. Works in place, and returns the new length.
#[inline]
pub fn unescape_quotes(contents: &mut [u8], quote: u8, escape: u8) -> usize {
    let first_index = if quote == escape { memchr(quote, contents) } else { memchr2(quote, escape, contents) };
    let Some(first_index) = first_index else { return contents.len() };
    let (mut read_index, mut write_index) = (first_index, first_index);
    while let Some(&byte) = contents.get(read_index) {
        let is_escape = (byte == quote || byte == escape)
            && contents.get(read_index + 1).is_some_and(|&next| next == quote || next == byte);
        read_index += usize::from(is_escape);
        contents[write_index] = contents[read_index];
        (read_index, write_index) = (read_index + 1, write_index + 1);
    }
    write_index
}
