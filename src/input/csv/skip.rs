//! Translates `--skip-lines` and `--skip-footer` to file offsets, which a block can apply without knowing its line number.

use std::ops::{Range, RangeInclusive};

use super::dialect::Dialect;
use super::lines::{find_next_line, is_blank_line};
use super::window::Window;
use crate::input::MAX_RECORD_BYTES;
use crate::input::byte_source::ByteSource;
use crate::runtime::{Context, Error, ErrorKind, Result};

/// Returns the offsets of `line_ranges` in `source`, in ascending order. Line number `line` starts at `offset`, and
/// earlier lines are ignored. A range that includes the last line extends to `u64::MAX`.
pub fn find_line_offsets(
    source: &ByteSource,
    mut offset: u64,
    mut line: u64,
    line_ranges: &[RangeInclusive<u64>],
    context: &Context,
) -> Result<Vec<Range<u64>>> {
    const WINDOW_BYTES: u64 = 256 << 10;
    let mut window = Window::default();
    window.reset(offset);
    let mut advance_to = |target_line: u64| -> Result<u64> {
        while line < target_line && target_line < u64::MAX {
            if let Some(index) =
                window.buffer.first().and_then(|_| find_next_line(window.text(), window.to_index(offset)))
            {
                (offset, line) = (window.to_file_offset(index), line + 1);
            } else if window.is_at_end {
                break;
            } else {
                context.check_cancelled()?;
                offset = window.end_offset();
                window.reset(offset);
                window.extend(source, offset + WINDOW_BYTES, source.buffer_past(offset + WINDOW_BYTES, context)?)?;
            }
        }
        Ok(if line < target_line || offset >= source.buffer_past(offset, context)? { u64::MAX } else { offset })
    };
    let mut line_ranges = line_ranges.to_vec();
    line_ranges.sort_unstable_by_key(|lines| *lines.start());
    let mut offset_ranges = Vec::new();
    for lines in line_ranges {
        let offsets = advance_to(*lines.start())?..advance_to(lines.end().saturating_add(1))?;
        let is_last = offsets.end == u64::MAX;
        offset_ranges.extend((!offsets.is_empty()).then_some(offsets));
        if is_last {
            break;
        }
    }
    Ok(offset_ranges)
}

/// Returns the offset at which the last `row_count` non-blank rows of `data_range` start.
pub fn find_footer_start(
    name: &str,
    source: &ByteSource,
    data_range: Range<u64>,
    row_count: usize,
    dialect: &Dialect,
) -> Result<u64> {
    let mut tail_bytes = 64 << 10;
    while tail_bytes <= MAX_RECORD_BYTES {
        let tail_start = data_range.end.saturating_sub(tail_bytes as u64).max(data_range.start);
        match find_footer_in_tail(
            &source.read_range(tail_start, (data_range.end - tail_start) as usize)?,
            row_count,
            dialect,
        ) {
            Some(start) => return Ok(tail_start + start as u64),
            None if tail_start == data_range.start => return Ok(tail_start),
            None => tail_bytes *= 2,
        }
    }
    Err(Error::new(ErrorKind::Limit, format!("{name}: the footer is longer than {} MiB", MAX_RECORD_BYTES >> 20))
        .with_help("use a smaller --skip-footer, and drop the other rows with WHERE _line < N"))
}

fn find_footer_in_tail(tail: &[u8], row_count: usize, dialect: &Dialect) -> Option<usize> {
    let delimiter = dialect.delimiter.first_byte();
    let find_line_start =
        |end: usize| memchr::memrchr2(b'\n', b'\r', &tail[..end]).map(|newline_index| newline_index + 1);
    let (mut start, mut remaining_rows) = (tail.len() + 1, row_count);
    while remaining_rows > 0 {
        let end = start - 1;
        start = find_line_start(end)?;
        remaining_rows -= usize::from(!is_blank_line(&tail[start..end], delimiter));
        // A row with a multi-line quoted field starts on the line of the opening quote.
        if let Some(open_index) =
            dialect.quote.and_then(|quote| find_opening_quote(&tail[..end], start, delimiter, quote))
        {
            start = find_line_start(open_index)?;
        }
    }
    Some(start)
}

/// Returns the index of the quote on an earlier line that is closed by the last line of `text`, at `start`.
fn find_opening_quote(text: &[u8], start: usize, delimiter: u8, quote: u8) -> Option<usize> {
    let is_field_boundary =
        |byte: Option<&u8>| byte.is_none_or(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r');
    let mut quote_indices = memchr::memrchr_iter(quote, text).enumerate();
    if memchr::memchr_iter(quote, &text[start..]).count().is_multiple_of(2) {
        return None;
    }
    // Searching backwards, find the first quote that balances the later ones and is not part of an escaped quote.
    let (_, open_index) = quote_indices.find(|&(later_quote_count, index)| {
        index < start && later_quote_count % 2 == 1 && text[..index].last() != Some(&quote)
    })?;
    is_field_boundary(text[..open_index].last()).then_some(open_index)
}
