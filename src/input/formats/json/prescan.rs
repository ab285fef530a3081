//! The first pass over a JSON file, which collects all its keys and splits it into blocks.
//!
//! Blocks are scanned in parallel, each from a guessed offset of its first object. A guess is confirmed if the previous
//! block ends at that offset; otherwise the block is scanned again.

use std::ops::{ControlFlow, Range};

use hashbrown::HashMap;

use super::scan::{SENTINEL_BYTES, Scanner, SyntaxError, Visitor, is_whitespace};
use super::{JsonBlock, JsonFile};
use crate::input::{MAX_COLUMNS, MAX_RECORD_BYTES, make_record_too_long_error};
use crate::runtime::{Context, Error, ErrorKind, Result, parallel};

const BLOCK_BYTES: u64 = 1 << 20;
/// Number of bytes initially read past a block's end, to include the rest of its last object.
const INITIAL_OVERLAP_BYTES: usize = 32 << 10;

const NOT_UTF8: &str = "the text is not UTF-8";

/// The objects that start in one block.
struct ScannedBlock {
    /// From the block's first object to the first object of a later block, or to the end of the file.
    offsets: Range<u64>,
    row_count: usize,
    newline_count: u64,
    keys: KeyCollector,
}

#[derive(Default)]
struct KeyCollector(Vec<String>);

impl Visitor for KeyCollector {
    fn visit_key(&mut self, name: &str) {
        self.0.push(name.into());
    }
}

/// Returns the file's blocks, and the column index of each key, in order of first occurrence. The first object is at
/// offset `start`, on line number `line`.
pub(super) fn prescan_file(
    file: &JsonFile,
    start: u64,
    mut line: u64,
    context: &Context,
) -> Result<(Vec<JsonBlock>, HashMap<String, usize>)> {
    let (mut blocks, mut column_indices, mut next_start) = (Vec::new(), HashMap::new(), start);
    let block_count = file.end.div_ceil(BLOCK_BYTES);
    context.progress.begin(&format!("reading {}", file.decoded_file.name()), block_count);
    let produce = |block_index: usize, emit: &mut dyn FnMut(_) -> Result<()>| {
        context.check_cancelled()?;
        let (block_start, limit) = (block_index as u64 * BLOCK_BYTES, (block_index as u64 + 1) * BLOCK_BYTES);
        emit((limit.min(file.end), if block_index == 0 { None } else { scan_from_guessed_start(file, block_start)? }))
    };
    let consume = |(limit, speculative): (u64, Option<ScannedBlock>)| {
        context.progress.advance(1);
        if next_start >= limit {
            return Ok(ControlFlow::Continue(()));
        }
        let scanned = match speculative {
            Some(scanned) if scanned.offsets.start == next_start => scanned,
            _ => scan_from_known_start(file, next_start..limit, line)?,
        };
        for key in scanned.keys.0 {
            let column_index = column_indices.len();
            column_indices.entry(key).or_insert(column_index);
        }
        if column_indices.len() > MAX_COLUMNS {
            let message =
                format!("{}: the objects have more than {MAX_COLUMNS} distinct keys", file.decoded_file.name());
            return Err(Error::new(ErrorKind::Limit, message));
        }
        next_start = scanned.offsets.end;
        blocks.push(JsonBlock { offsets: scanned.offsets, row_count: scanned.row_count, first_line: line });
        line += scanned.newline_count;
        Ok(ControlFlow::Continue(()))
    };
    parallel::run_ordered(block_count as usize, produce, consume).map(|_| (blocks, column_indices))
}

/// Scans the objects that start in `range` of `text`, which was read at file offset `offset`.
fn scan_range(file: &JsonFile, text: &[u8], offset: u64, range: Range<usize>) -> Result<ScannedBlock, SyntaxError> {
    let (mut scanner, mut keys, len) =
        (Scanner::new(text, file.is_array), KeyCollector::default(), text.len() - SENTINEL_BYTES);
    let end = match scanner.scan_objects(range.start, range.end, &mut keys)? {
        None if offset + (len as u64) < file.end => {
            return Err(SyntaxError { offset: len, problem: "unexpected text" });
        }
        next_object => next_object.unwrap_or(len),
    };
    let text = &text[range.start..end];
    if let Err(error) = simdutf8::compat::from_utf8(text) {
        return Err(SyntaxError { offset: range.start + error.valid_up_to(), problem: NOT_UTF8 });
    }
    let newline_count = memchr::memchr_iter(b'\n', text).count() as u64;
    Ok(ScannedBlock {
        offsets: offset + range.start as u64..offset + end as u64,
        row_count: scanner.row_count,
        newline_count,
        keys,
    })
}

/// Scans the objects that start in `range`, reading past it until the last one ends. `range.start` is an object start.
fn scan_from_known_start(file: &JsonFile, range: Range<u64>, line: u64) -> Result<ScannedBlock> {
    let (range_len, mut overlap) = ((range.end - range.start) as usize, INITIAL_OVERLAP_BYTES);
    loop {
        let text = file.read_padded(range.start, range_len + overlap, 0)?;
        let len = text.len() - SENTINEL_BYTES;
        let error = match scan_range(file, &text, range.start, 0..range_len) {
            Ok(scanned) => return Ok(scanned),
            Err(error) => error,
        };
        // An error near the end of `text` may be a truncated token, which is reported at its start, so read more.
        if error.offset + SENTINEL_BYTES < len || range.start + len as u64 == file.end {
            return Err(file.make_error(&text[..len], line, error));
        }
        if overlap >= MAX_RECORD_BYTES {
            return Err(make_record_too_long_error(&format!("{}, from line {line}", file.decoded_file.name())));
        }
        overlap *= 4;
    }
}

/// Scans a block from the first `{` that follows an object and from which the remainder is well formed. A `{` inside a
/// nested array is rejected quickly, at the end of that array.
fn scan_from_guessed_start(file: &JsonFile, block_start: u64) -> Result<Option<ScannedBlock>> {
    const LOOKBEHIND_BYTES: usize = 256;
    let (offset, limit) = (block_start - LOOKBEHIND_BYTES as u64, LOOKBEHIND_BYTES + BLOCK_BYTES as usize);
    let text = file.read_padded(offset, limit + INITIAL_OVERLAP_BYTES, 0)?;
    let limit = limit.min(text.len() - SENTINEL_BYTES);
    let follows_object = |brace: &usize| {
        let mut preceding_bytes = text[..*brace].iter().rev().filter(|&&byte| !is_whitespace(byte));
        (!file.is_array || preceding_bytes.next() == Some(&b',')) && preceding_bytes.next() == Some(&b'}')
    };
    let mut search_start = LOOKBEHIND_BYTES;
    while search_start < limit
        && let Some(brace) =
            memchr::memchr_iter(b'{', &text[search_start..limit]).map(|index| search_start + index).find(follows_object)
    {
        match scan_range(file, &text, offset, brace..limit) {
            Ok(scanned) => return Ok(Some(scanned)),
            Err(error) if error.problem == NOT_UTF8 => break,
            Err(error) => search_start = error.offset.max(brace + 1),
        }
    }
    Ok(None)
}
