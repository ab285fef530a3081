//! The vectorized path: indexes a block whose rows are correctly quoted, non-blank and all of the same width.
//!
//! Comments and skipped lines divide the block into segments, which are [scanned](index) separately. A line inside a
//! quoted field is never mistaken for a comment, because the segment before it would end with an open quote.

use std::ops::Range;

use super::block::BlockStatistics;
use super::dialect::{Delimiter, Dialect, RowFormat};
use super::index::{self, ScanSummary};
use super::lines::{count_lines, find_next_line, get_line_at, is_blank_line, is_line_end};
use super::records::unescape_quotes;
use super::screen::{ScreenResult, starts_with_letter};
use super::window::Window;
use crate::runtime::cpu::Isa;

/// A run of rows between comments or skipped lines.
#[derive(Debug, Clone, Copy)]
struct Segment {
    first_row: usize,
    /// The window index of that row.
    start: usize,
}

#[derive(Debug, Default)]
pub struct UniformRows {
    /// One unused entry, followed by the window index of the end of each field.
    separators: Vec<u32>,
    /// The number of fields per row.
    stride: usize,
    segments: Vec<Segment>,
    summary: ScanSummary,
}

impl UniformRows {
    /// Indexes `extent` of `window`, which must end with a line end. Returns `None` if the rows are not uniform.
    pub fn index(
        &mut self,
        isa: Isa,
        window: &Window,
        extent: Range<usize>,
        format: &RowFormat,
    ) -> Option<BlockStatistics> {
        let (text, dialect) = (window.text(), &format.dialect);
        let Delimiter::Byte(_) = dialect.delimiter else { return None };
        // The scan implements only the quoting of RFC 4180.
        let mut unsupported_bytes = dialect.quote.filter(|&quote| quote != b'"').into_iter().chain(dialect.escape);
        if unsupported_bytes.any(|byte| text[extent.clone()].contains(&byte)) {
            return None;
        }
        if self.separators.len() <= index::compute_offsets_capacity(extent.len()) {
            // Newly allocated zero pages cost nothing until they are written, and most never are.
            self.separators = vec![0; index::compute_offsets_capacity(extent.len()) * 9 / 8 + 1];
        }
        self.segments.clear();
        self.summary = ScanSummary { is_ascii: true, ..ScanSummary::default() };
        let (mut statistics, mut start) = (BlockStatistics::default(), extent.start);
        for gap in
            find_gaps(window, extent.clone(), format, &mut statistics).into_iter().chain(Some(extent.end..extent.end))
        {
            if start < gap.start {
                self.index_segment(isa, text, start..gap.start, format, &mut statistics.screen_result)?;
            }
            let gap_text = &text[gap.start.max(start)..gap.end.max(start)];
            statistics.line_count += count_lines(gap_text);
            self.summary.is_ascii &= gap_text.is_ascii();
            start = start.max(gap.end);
        }
        statistics.row_count = self.summary.row_count;
        statistics.line_count += self.summary.line_count as u64;
        Some(statistics)
    }

    /// Appends the rows in `range` of `text` to the index. Returns `None` if they are not uniform.
    fn index_segment(
        &mut self,
        isa: Isa,
        text: &[u8],
        range: Range<usize>,
        format: &RowFormat,
        screen_result: &mut ScreenResult,
    ) -> Option<()> {
        let (delimiter, screen) = (format.dialect.delimiter.first_byte(), &format.screen);
        if self.segments.is_empty() {
            self.separators[0] = range.start as u32 - 1;
        }
        let separators = &mut self.separators[1 + self.summary.separator_count..];
        let summary = index::scan_separators(isa, &text[range.clone()], delimiter, range.start as u32, separators)?;
        let (stride, column_count) = (summary.separator_count / summary.row_count.max(1), format.column_count);
        if !(column_count..=format.max_field_count).contains(&stride)
            || stride * summary.row_count != summary.separator_count
            || stride != self.stride && !self.segments.is_empty()
            || summary.has_quotes && format.dialect.quote != Some(b'"')
        {
            return None;
        }
        // The number of line ends equals the number of rows, so if every row ends with one, no row contains another.
        let (mut start, probe_column) = (range.start, screen.probe_column.filter(|&column| column < column_count));
        for row in separators[..summary.separator_count].chunks_exact(stride) {
            let end = row[stride - 1] as usize;
            start += usize::from(summary.has_carriage_returns && text[start] == b'\n' && start < end);
            if text[end] == delimiter || end - row[column_count - 1] as usize != stride - column_count {
                return None;
            }
            if screen.is_marked_first_byte[usize::from(text[start])] {
                (!is_blank_line(&text[start..end], delimiter)).then_some(())?;
                screen_result.examine_line(&text[start..end], screen);
            }
            if let Some(column) = probe_column {
                let field_start = if column == 0 { start } else { row[column - 1] as usize + 1 };
                let value_start = field_start + usize::from(summary.has_quotes && text[field_start] == b'"');
                if starts_with_letter(text[value_start]) {
                    screen_result.examine_probe_field(&text[field_start..row[column] as usize]);
                }
            }
            start = end + 1;
        }
        self.segments.push(Segment { first_row: self.summary.row_count, start: range.start });
        self.stride = stride;
        self.summary.append(summary);
        Some(())
    }

    pub fn is_ascii(&self) -> bool {
        self.summary.is_ascii
    }

    /// Writes the span in `text` of each field of `column`, without its enclosing quotes, to `starts` and `ends`.
    pub fn find_spans(&self, text: &[u8], column: usize, dialect: &Dialect, starts: &mut [u32], ends: &mut [u32]) {
        // The byte that may occur between a separator and the next field: the LF of a CRLF, or a space.
        let skipped_byte = match column {
            0 => self.summary.has_carriage_returns.then_some(b'\n'),
            _ => dialect.has_space_after_delimiter.then_some(b' '),
        };
        let pairs = self.separators[column..].windows(2).step_by(self.stride).map(|pair| (pair[0] + 1, pair[1]));
        let outputs = [&mut *starts, &mut *ends];
        let skip_byte = move |index: u32, byte: u8| u32::from(text[index as usize] == byte);
        let unquote = move |(start, end): (u32, u32)| (start + skip_byte(start, b'"'), end - skip_byte(start, b'"'));
        match skipped_byte {
            Some(byte) => {
                write_spans(outputs, pairs.map(|(start, end)| unquote((start + skip_byte(start, byte), end))))
            }
            None if self.summary.has_quotes => write_spans(outputs, pairs.map(unquote)),
            None => write_spans(outputs, pairs),
        }
        if column == 0 {
            for &Segment { first_row, start } in &self.segments {
                (starts[first_row], ends[first_row]) =
                    unquote((start as u32, self.separators[1 + first_row * self.stride]));
            }
        }
    }

    /// Unescapes in place the fields of `text` that [`Self::find_spans`] found, and updates their `ends`.
    pub fn unescape_fields(&self, text: &mut [u8], starts: &[u32], ends: &mut [u32]) {
        if self.summary.has_escaped_quotes {
            for (&start, end) in starts.iter().zip(ends) {
                if text[start as usize - 1] == b'"' && start < *end {
                    *end = start + unescape_quotes(&mut text[start as usize..*end as usize], b'"', b'"') as u32;
                }
            }
        }
    }

    /// Returns the index in `text` at which `row` starts.
    pub fn get_row_start(&self, text: &[u8], row: usize) -> usize {
        match self.segments.binary_search_by_key(&row, |segment| segment.first_row) {
            Ok(segment_index) => self.segments[segment_index].start,
            Err(_) => {
                let start = self.separators[row * self.stride] as usize + 1;
                start + usize::from(text[start] == b'\n')
            }
        }
    }
}

/// Returns the window ranges of the comments and skipped lines in `extent`, ordered by start, and counts the comments.
fn find_gaps(
    window: &Window,
    extent: Range<usize>,
    format: &RowFormat,
    statistics: &mut BlockStatistics,
) -> Vec<Range<usize>> {
    let (text, offsets) = (window.text(), window.to_file_offset(extent.start)..window.to_file_offset(extent.end));
    let clip = |offset: u64| window.to_index(offset.clamp(offsets.start, offsets.end));
    let skipped_lines = format.skipped_offsets.iter().map(|skipped| clip(skipped.start)..clip(skipped.end));
    let mut gaps: Vec<_> = skipped_lines.filter(|gap| !gap.is_empty()).collect();
    if let Some(prefix) = &format.dialect.comment {
        for start in memchr::memmem::find_iter(&text[extent.clone()], prefix).map(|offset| extent.start + offset) {
            if (start == extent.start || is_line_end(&text[start - 1]))
                && !format.is_offset_skipped(window.to_file_offset(start))
            {
                statistics.count_comment(get_line_at(text, start, start), format);
                gaps.push(start..find_next_line(text, start).expect("the extent ends with a line end"));
            }
        }
        gaps.sort_unstable_by_key(|gap| gap.start);
    }
    gaps
}

/// Writes `spans` to `starts` and `ends`. It is not inlined, so that the loop keeps its state in registers.
#[inline(never)]
fn write_spans([starts, ends]: [&mut [u32]; 2], mut spans: impl Iterator<Item = (u32, u32)>) {
    for (start, end) in starts.iter_mut().zip(ends) {
        (*start, *end) = spans.next().expect("each row has a field");
    }
}
