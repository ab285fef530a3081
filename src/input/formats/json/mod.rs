//! Reads JSON: either an array of objects, or a sequence of objects as in JSON Lines. Other
//! [shapes](shape) are reduced to these.
//!
//! Any object may introduce a new key, so opening a file [prescans](prescan) all of it. Values stay as text until the
//! type of the whole column has been inferred, so no number is rounded.

mod prescan;
mod rewrite;
mod scan;
mod shape;

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::de::IgnoredAny;

use self::scan::{SENTINEL_BYTES, Scanner, SyntaxError, ValueKind, Visitor, is_whitespace, unescape_string};
use self::shape::JsonRows;
use crate::input::Options;
use crate::input::byte_source::ByteSource;
use crate::input::csv::CsvReader;
use crate::input::decoded_file::{DecodedFile, HEAD_BYTES, trim_bom_and_whitespace};
use crate::input::raw_fields::{NULL_OFFSET, PADDING, Quoting, RawFields};
use crate::input::reader::{RawColumn, Reader};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Context, Error, ErrorKind, Notice, Result};
use crate::table::{Column, Encoded};

#[derive(Debug)]
pub(super) struct JsonReader {
    file: JsonFile,
    column_names: Vec<String>,
    column_indices: HashMap<String, usize>,
    blocks: Vec<JsonBlock>,
    notice: Option<Notice>,
}

#[derive(Debug)]
struct JsonFile {
    decoded_file: Arc<DecodedFile>,
    source: Arc<ByteSource>,
    /// The offset in `source` at which the rows end.
    end: u64,
    is_array: bool,
}

#[derive(Debug)]
struct JsonBlock {
    /// From the block's first object to the first object of the next block, or to the end of the file.
    offsets: Range<u64>,
    row_count: usize,
    first_line: u64,
}

/// Returns whether `head` starts with an object that has a key, or with an array of such objects or of arrays.
pub(super) fn looks_like_json(head: &[u8]) -> bool {
    let text = trim_bom_and_whitespace(head);
    let mut tokens = text.iter().filter(|&&byte| !is_whitespace(byte));
    let has_json_tokens =
        matches!([(); 2].map(|()| tokens.next()), [Some(b'{'), Some(b'"')] | [Some(b'['), Some(b'{' | b'[' | b']')]);
    // An error in a value, such as Python's `NaN`, is for the reader to handle. An error before it rules out JSON.
    let first_value_end = memchr::memchr2(b':', b',', text).map_or(text.len(), |index| index + 1);
    has_json_tokens
        && serde_json::from_slice::<IgnoredAny>(&text[..first_value_end]).err().is_none_or(|error| error.is_eof())
}

/// Opens a JSON file of any shape.
pub(super) fn open_reader(
    decoded_file: &Arc<DecodedFile>,
    options: &Options,
    context: &Context,
) -> Result<Box<dyn Reader>> {
    let source = decoded_file.decode_all(context)?;
    let (rows, notice) = shape::find_rows(decoded_file, &source, options, context)?;
    let (source, offsets) = match rows {
        JsonRows::Objects(offsets) => (source, offsets),
        JsonRows::JsonLines(text) => (ByteSource::from_slice(&text).into(), 0..text.len() as u64),
        JsonRows::Csv(text) => {
            return Ok(Box::new(CsvReader::from_rewritten(decoded_file.name(), &text, notice, options, context)?));
        }
    };
    Ok(Box::new(JsonReader { notice, ..JsonReader::open(decoded_file, source, offsets, context)? }))
}

impl JsonFile {
    /// Reads up to `len` bytes at `offset`, with `leading_padding` zeros before them and the scanner's sentinels after.
    fn read_padded(&self, offset: u64, len: usize, leading_padding: usize) -> Result<Vec<u8>> {
        let len = self.end.saturating_sub(offset).min(len as u64) as usize;
        let mut text = vec![0; leading_padding + len + SENTINEL_BYTES];
        self.source.read_at(offset, &mut text[leading_padding..leading_padding + len])?;
        Ok(text)
    }

    /// Converts `syntax_error` in `text`, which starts on line number `line`, to an [`Error`].
    fn make_error(&self, text: &[u8], line: u64, syntax_error: SyntaxError) -> Error {
        let (before, after) = text.split_at(syntax_error.offset.min(text.len()));
        let line = line + memchr::memchr_iter(b'\n', before).count() as u64;
        let rest_of_line = &after[..memchr::memchr(b'\n', after).unwrap_or(after.len()).min(400)];
        let location = format!("{}, line {line}", self.decoded_file.name());
        if after.is_empty() {
            return Error::new(ErrorKind::Input, format!("{location}: the JSON is truncated"))
                .with_help("download or save it again");
        }
        if std::str::from_utf8(rest_of_line).is_err_and(|error| error.valid_up_to() == 0) {
            return self.decoded_file.make_encoding_error(line, rest_of_line);
        }
        let excerpt = if rest_of_line.is_empty() {
            "the end of the line".into()
        } else {
            quote_value(&String::from_utf8_lossy(rest_of_line))
        };
        Error::new(ErrorKind::Input, format!("{location}: {}, at {excerpt}", syntax_error.problem))
            .with_help("the rows of a JSON file must be objects, or arrays inside one array")
    }
}

impl JsonReader {
    /// Opens the array or sequence of objects at `offsets` of `source`.
    fn open(
        decoded_file: &Arc<DecodedFile>,
        source: Arc<ByteSource>,
        offsets: Range<u64>,
        context: &Context,
    ) -> Result<Self> {
        let head = source.read_range(0, offsets.end.min(offsets.start + HEAD_BYTES as u64) as usize)?;
        let rows_text = trim_bom_and_whitespace(&head[offsets.start as usize..]);
        let array_contents = rows_text.strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
        let objects = match array_contents {
            Some(contents) if contents.trim_ascii_end() == b"]" => &[],
            _ => array_contents.unwrap_or(rows_text),
        };
        let (start, file) = (
            head.len() - objects.len(),
            JsonFile {
                decoded_file: decoded_file.clone(),
                source,
                end: offsets.end,
                is_array: array_contents.is_some(),
            },
        );
        let line = 1 + memchr::memchr_iter(b'\n', &head[..start]).count() as u64;
        if array_contents.is_some_and(<[u8]>::is_empty) {
            return Err(file.make_error(&[], line, SyntaxError { offset: 0, problem: "" }));
        }
        let (blocks, column_indices) = prescan::prescan_file(&file, start as u64, line, context)?;
        let mut column_names = vec![String::new(); column_indices.len()];
        column_indices.iter().for_each(|(name, &column)| column_names[column].clone_from(name));
        Ok(Self { file, column_names, column_indices, blocks, notice: None })
    }

    /// Scans `block` with `visitor`. Returns the block's text, padded as [`RawFields`] requires.
    fn scan_block(&self, block: &JsonBlock, visitor: &mut impl Visitor) -> Result<Vec<u8>> {
        // Read one extra byte, because the scanner checks the first byte of the next object.
        let len = (block.offsets.end - block.offsets.start) as usize;
        let text = self.file.read_padded(block.offsets.start, len + 1, PADDING)?;
        let result = Scanner::new(&text, self.file.is_array).scan_objects(PADDING, PADDING + len, visitor);
        result.map_err(|syntax_error| {
            self.file.make_error(&text[..text.len() - SENTINEL_BYTES], block.first_line, syntax_error)
        })?;
        Ok(text)
    }
}

/// Collects the value spans of the required columns.
struct FieldCollector<'a> {
    reader: &'a JsonReader,
    row_count: usize,
    /// Maps each required column to its index in `spans`.
    slots_by_column: HashMap<usize, usize>,
    /// Maps each of the scanner's key indices to its index in `spans`, if the column is required.
    slots_by_key: Vec<Option<usize>>,
    /// The start and end offsets of each column. Both are empty until the column's key first occurs.
    spans: Vec<[Vec<u32>; 2]>,
    /// The (index in `spans`, row, kind) of each value that still needs [`normalize_value`].
    values_to_normalize: Vec<(usize, usize, ValueKind)>,
}

impl Visitor for FieldCollector<'_> {
    fn visit_key(&mut self, name: &str) {
        let slot = self.reader.column_indices.get(name).and_then(|column| self.slots_by_column.get(column)).copied();
        if let Some(slot) = slot {
            self.spans[slot].fill(vec![NULL_OFFSET; self.row_count]);
        }
        self.slots_by_key.push(slot);
    }

    #[inline(always)]
    fn visit_member(&mut self, row: usize, key_index: usize, value: Range<usize>, kind: ValueKind) {
        if let Some(slot) = self.slots_by_key[key_index].filter(|_| kind != ValueKind::Null) {
            let [starts, ends] = &mut self.spans[slot];
            (starts[row], ends[row]) = (value.start as u32, value.end as u32);
            if kind != ValueKind::Verbatim {
                self.values_to_normalize.push((slot, row, kind));
            }
        }
    }
}

/// Unescapes a string or minifies a nested value, in place, and returns the value's new end.
fn normalize_value(text: &mut [u8], value: Range<usize>, kind: ValueKind) -> Result<usize, SyntaxError> {
    if kind == ValueKind::Escaped {
        let string = unescape_string(text, value.clone())?;
        text[value.start..][..string.len()].copy_from_slice(string.as_bytes());
        return Ok(value.start + string.len());
    }
    // Strip whitespace from a nested value, so that its text does not depend on the file's formatting.
    text[value.start - 1] = b'"';
    let (mut end, mut in_string, mut is_escaped) = (value.start, false, false);
    for index in value {
        let byte = text[index];
        text[end] = byte;
        end += usize::from(in_string || !is_whitespace(byte));
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    Ok(end)
}

impl Reader for JsonReader {
    fn column_names(&self) -> &[String] {
        &self.column_names
    }

    fn describe_format(&self) -> String {
        if self.file.is_array { "JSON" } else { "JSON Lines" }.into()
    }

    fn count_blocks(&self, _: &Context) -> Result<usize> {
        Ok(self.blocks.len())
    }

    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        _: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let block = &self.blocks[block_index];
        if columns.is_empty() {
            return Ok(block.row_count);
        }
        let mut collector = FieldCollector {
            reader: self,
            row_count: block.row_count,
            slots_by_column: columns.iter().copied().zip(0..).collect(),
            slots_by_key: Vec::new(),
            spans: vec![Default::default(); columns.len()],
            values_to_normalize: Vec::new(),
        };
        let mut text = self.scan_block(block, &mut collector)?;
        for (slot, row, kind) in collector.values_to_normalize {
            let [starts, ends] = &mut collector.spans[slot];
            match normalize_value(&mut text, starts[row] as usize..ends[row] as usize, kind) {
                Ok(end) => ends[row] = end as u32,
                // Read the block again, because in-place edits would make the line number wrong.
                Err(syntax_error) => {
                    let text = self.scan_block(block, &mut Vec::new())?;
                    return Err(self.file.make_error(
                        &text[..text.len() - SENTINEL_BYTES],
                        block.first_line,
                        syntax_error,
                    ));
                }
            }
        }
        let null_offsets = vec![NULL_OFFSET; block.row_count];
        for column in columns {
            let [starts, ends] = &collector.spans[collector.slots_by_column[column]];
            let (starts, ends) = if starts.is_empty() { (&null_offsets, &null_offsets) } else { (starts, ends) };
            visit(RawColumn::Text(RawFields { bytes: &text, starts, ends, quoting: Quoting::StringsOnly }))?;
        }
        Ok(block.row_count)
    }

    fn collect_notices(&self) -> Vec<Notice> {
        self.notice.iter().cloned().collect()
    }

    fn read_line_numbers(&self, block_index: usize, _: &Context) -> Result<Encoded> {
        let (block, mut starts) = (&self.blocks[block_index], Vec::new());
        let text = self.scan_block(block, &mut starts)?;
        let (mut line, mut counted_end) = (block.first_line as i64, 0);
        let get_line_number = |start: usize| {
            line += memchr::memchr_iter(b'\n', &text[counted_end..start]).count() as i64;
            counted_end = start;
            line
        };
        Ok(Encoded::encode(Column::new(starts.into_iter().map(get_line_number).collect::<Vec<_>>(), None)))
    }
}

/// Collects the start offset of each object.
impl Visitor for Vec<usize> {
    fn visit_object(&mut self, offset: usize) {
        self.push(offset);
    }
}
