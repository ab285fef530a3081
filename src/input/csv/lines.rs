//! Operations on physical lines, which end at an LF, a CR or a CRLF, whether or not it is quoted.

use memchr::memchr2;

#[inline]
pub fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Returns whether `text` contains only spaces, tabs and Ctrl-Z (the DOS end-of-file character).
#[inline]
pub fn is_blank_text(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b' ' | b'\t' | 0x1a))
}

/// Returns whether `line` contains only whitespace, delimiters and line ends.
#[inline]
pub fn is_blank_line(line: &[u8], delimiter: u8) -> bool {
    line.iter().all(|&byte| byte == delimiter || is_line_end(&byte) || is_blank_text(&[byte]))
}

/// Returns the index after the LF, CR or CRLF that starts at `end`.
#[inline]
pub fn skip_line_end(text: &[u8], end: usize) -> usize {
    end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 }
}

/// Returns the start of the line after the one that contains `index`.
pub fn find_next_line(text: &[u8], index: usize) -> Option<usize> {
    memchr2(b'\n', b'\r', &text[index..]).map(|offset| skip_line_end(text, index + offset))
}

/// Returns the line that contains `index`, without its line end, and starting no earlier than `search_start`.
pub fn get_line_at(text: &[u8], search_start: usize, index: usize) -> &[u8] {
    let start =
        memchr::memrchr2(b'\n', b'\r', &text[search_start..index]).map_or(search_start, |end| search_start + end + 1);
    &text[start..memchr2(b'\n', b'\r', &text[index..]).map_or(text.len(), |end| index + end)]
}

/// Counts the line ends in `text`: LF, CRLF and lone CR.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', text).filter(|&index| text.get(index + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}
