//! The line editor's callbacks: validation, completion, hints and syntax highlighting.

use std::borrow::Cow;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter, HistoryHinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::complete::{self, Completion, TableSchema, is_keyword};
use super::{complete_command, translate_command_alias};
use crate::runtime::message_format::escape_control_chars;
use crate::shell::display::color::{Color, Colorizer};
use crate::shell::lexer::{TokenKind, tokenize};
use crate::shell::script::is_complete;

/// Always enabled, because the editor calls the highlighter only if the terminal accepts color.
const COLORIZER: Colorizer = Colorizer { is_enabled: true };

/// Longer input is not highlighted, to keep typing responsive.
const MAX_HIGHLIGHT_BYTES: usize = 10_000;

pub struct EditorHelper {
    tables: Vec<TableSchema>,
}

impl EditorHelper {
    pub fn new(tables: Vec<TableSchema>) -> Self {
        Self { tables }
    }
}

impl Helper for EditorHelper {}

impl Validator for EditorHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_ready = is_complete(context.input()) || translate_command_alias(context.input()).is_some();
        Ok(if is_ready { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for EditorHelper {
    type Candidate = Pair;

    fn complete(&self, text: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let line_start = text[..cursor].rfind('\n').map_or(0, |end| end + 1);
        let line = &text[line_start..cursor];
        let completion = match line.trim_start().starts_with('.') && is_complete(&text[..line_start]) {
            true => complete_command::complete_dot_command(line, cursor, &self.tables),
            false => complete::complete_sql(text, cursor, &self.tables),
        };
        let (start, mut pairs) = match completion {
            // An error would end the line editor, so an unreadable directory has no candidates.
            Completion::Paths => FilenameCompleter::new().complete_path(text, cursor).unwrap_or((cursor, Vec::new())),
            Completion::Candidates(start, candidates) => (
                start,
                candidates
                    .into_iter()
                    .map(|candidate| Pair { display: candidate.clone(), replacement: candidate })
                    .collect(),
            ),
        };
        // Drop candidates with control characters: the editor would write them to the terminal unescaped.
        pairs.retain(|pair| escape_control_chars(&pair.replacement) == pair.replacement);
        Ok((start, pairs))
    }
}

pub enum InlineHint {
    /// The remainder of a history entry. The right arrow key accepts it.
    History(String),
    Advice(&'static str),
}

impl Hint for InlineHint {
    fn display(&self) -> &str {
        match self {
            Self::History(text) => text,
            Self::Advice(text) => text,
        }
    }

    fn completion(&self) -> Option<&str> {
        matches!(self, Self::History(_)).then(|| self.display())
    }
}

impl Hinter for EditorHelper {
    type Hint = InlineHint;

    fn hint(&self, text: &str, cursor: usize, context: &Context) -> Option<InlineHint> {
        if cursor == text.len() && text.ends_with('\n') && !is_complete(text) {
            let has_open_token = tokenize(text).last().is_some_and(|last| last.kind != TokenKind::Whitespace);
            let advice =
                if has_open_token { "-- a quote or comment is still open" } else { "-- continue, or end with ;" };
            return Some(InlineHint::Advice(advice));
        }
        // Without color, a history hint would be indistinguishable from typed text.
        let history_hint = HistoryHinter::new()
            .hint(text, cursor, context)
            .filter(|_| Colorizer::for_stream(&std::io::stdout()).is_enabled)?;
        history_hint.lines().next().map(|line| InlineHint::History(line.into()))
    }
}

impl Highlighter for EditorHelper {
    fn highlight<'l>(&self, text: &'l str, _: usize) -> Cow<'l, str> {
        if text.len() > MAX_HIGHLIGHT_BYTES {
            return text.into();
        }
        if text.starts_with('.') {
            let (name, arguments) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
            return (COLORIZER.colorize(Color::Cyan, name) + arguments).into();
        }
        let highlighted = tokenize(text).map(|token| match token.kind {
            TokenKind::Word if is_keyword(token.text) => COLORIZER.colorize(Color::Green, token.text),
            TokenKind::String => COLORIZER.colorize(Color::Yellow, token.text),
            TokenKind::Number => COLORIZER.colorize(Color::Magenta, token.text),
            TokenKind::Comment => COLORIZER.colorize(Color::Dim, token.text),
            _ => token.text.into(),
        });
        highlighted.collect()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        COLORIZER.colorize(Color::Dim, hint).into()
    }

    fn highlight_char(&self, text: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && text.len() <= MAX_HIGHLIGHT_BYTES
    }
}
