//! Escapes control characters in output to a terminal.

use std::io::{self, Write};

use crate::runtime::message_format::escape_control_chars;

/// A writer that escapes control characters other than tab and newline, so that data cannot inject terminal escape
/// sequences. Each write must consist of complete UTF-8 characters.
pub(crate) struct ControlCharEscaper<W>(pub W);

impl<W: Write> Write for ControlCharEscaper<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for segment in String::from_utf8_lossy(bytes).split_inclusive(['\n', '\t']) {
            let (text, terminator) = segment.split_at(segment.trim_end_matches(['\n', '\t']).len());
            write!(self.0, "{}{terminator}", escape_control_chars(text))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
