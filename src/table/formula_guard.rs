//! The prefix that stops a spreadsheet from evaluating a CSV field as a formula. The CSV writer adds it, and the CSV
//! reader removes it.
//!
//! Text that already looks guarded, such as `'=1`, gets a second prefix, so that removing one always restores the text.

pub const PREFIX: u8 = b'\'';

/// Returns whether `text` starts a formula, after any whitespace and prefixes.
#[inline]
pub fn is_required(text: &[u8]) -> bool {
    let first_byte = text.iter().find(|&&byte| byte != PREFIX && !byte.is_ascii_whitespace());
    matches!(first_byte, Some(b'=' | b'+' | b'-' | b'@'))
}
