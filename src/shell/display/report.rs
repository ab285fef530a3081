//! Prints errors and notices to standard error.

use std::io::{Write, stderr};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};

use super::color::{Color, Colorizer};
use super::get_screen_width;
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Error, ErrorKind, Level, Notice};

/// An excerpt includes at most this many bytes on each side of the start of the error span.
const MAX_CONTEXT_BYTES: usize = 200;

/// The statement or dot command in which an error occurred.
#[derive(Debug, Clone, Copy)]
pub struct ScriptLocation<'a> {
    /// `None` for input from the prompt or `-c`.
    pub script_name: Option<&'a str>,
    pub line_number: usize,
    pub text: &'a str,
}

/// Prints `text` and a newline to standard error. A write error is ignored, as it could not be reported.
pub fn print_line(text: &str) {
    let _ = stderr().write_all(format!("{text}\n").as_bytes());
}

/// Applies [`escape_control_chars`] to each line of `text`, preserving the newlines.
pub fn escape_lines(text: &str) -> String {
    text.split('\n').map(escape_control_chars).collect::<Vec<_>>().join("\n")
}

fn format_labeled(color: Color, label: &str, text: &str) -> String {
    format!("{} {}", Colorizer::for_stream(&stderr()).colorize(color, label), escape_lines(text))
}

pub fn print_note(text: String) {
    print_notice(&Notice { level: Level::Note, text });
}

pub fn print_notice(notice: &Notice) {
    print_line(&match notice.level {
        Level::Note => format_labeled(Color::Cyan, "note:", &notice.text),
        Level::Warning => format_labeled(Color::Yellow, "warning:", &notice.text),
    });
}

/// Returns the kind of the library error that caused `error`, if there is one.
pub fn get_error_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    error.downcast_ref().map(Error::kind)
}

/// Prints the chain of causes of `error` on one line, then `location`, then the span and hint of a library error.
pub fn print_error(error: &anyhow::Error, location: Option<ScriptLocation>) {
    let messages: Vec<String> = error
        .chain()
        .map(|cause| cause.downcast_ref::<Error>().map_or_else(|| cause.to_string(), |cause| cause.message().into()))
        .collect();
    let library_error = error.downcast_ref::<Error>();
    let mut lines = vec![format_labeled(Color::Red, "error:", &messages.join(": "))];
    if let Some(location) = location.filter(|_| get_error_kind(error) != Some(ErrorKind::Cancelled)) {
        let excerpt = library_error.and_then(Error::span).map(|span| Excerpt::new(location.text, span));
        let line_number = location.line_number + excerpt.as_ref().map_or(0, |excerpt| excerpt.preceding_line_count);
        lines.extend(
            location.script_name.map(|name| format_labeled(Color::Cyan, "  at", &format!("{name}:{line_number}"))),
        );
        lines.extend(excerpt.map(|excerpt| excerpt.render(line_number)));
    }
    lines.extend(library_error.and_then(Error::help).map(|help| format_labeled(Color::Cyan, "  help:", help)));
    print_line(&lines.join("\n"));
}

/// The source line on which an error span starts, with control characters escaped, and truncated if long.
struct Excerpt {
    text: String,
    span: Range<usize>,
    preceding_line_count: usize,
}

impl Excerpt {
    fn new(text: &str, span: Range<usize>) -> Self {
        let text = text.trim_end();
        let (before, after) = text.split_at(text.floor_char_boundary(span.start));
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let (start, end) = (
            left.ceil_char_boundary(left.len().saturating_sub(MAX_CONTEXT_BYTES)),
            right.floor_char_boundary(MAX_CONTEXT_BYTES),
        );
        let (highlighted, suffix) = right[..end].split_at(right[..end].floor_char_boundary(span.len()));
        let [left, highlighted, suffix] =
            [&left[start..], highlighted, suffix].map(|segment| escape_control_chars(&segment.replace('\t', "    ")));
        Self {
            span: left.len()..left.len() + highlighted.len(),
            text: left + &highlighted + &suffix,
            preceding_line_count: before.matches('\n').count(),
        }
    }

    fn render(self, line_number: usize) -> String {
        let snippet =
            Snippet::source(self.text).line_start(line_number).annotation(AnnotationKind::Primary.span(self.span));
        let renderer = if Colorizer::for_stream(&stderr()).is_enabled { Renderer::styled() } else { Renderer::plain() };
        let group = Group::with_level(annotate_snippets::Level::ERROR).element(snippet);
        renderer.term_width(get_screen_width().unwrap_or(120)).render(&[group])
    }
}
