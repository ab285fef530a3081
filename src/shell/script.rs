//! Splits a script into statements and dot commands incrementally, line by line.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail};

use super::lexer::Lexer;
use crate::runtime::{Error, ErrorKind};
use crate::sql::limits;

/// A statement including its semicolon, or a dot command excluding its line terminator.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    pub text: String,
    /// The 1-based line on which the step starts.
    pub line_number: usize,
}

impl Step {
    pub fn is_command(&self) -> bool {
        self.text.starts_with('.')
    }
}

#[derive(Debug, Default)]
struct Splitter {
    lexer: Lexer,
    line_count: usize,
    /// The statement whose terminating semicolon has not been read yet.
    pending: Option<Step>,
    completed: VecDeque<Step>,
}

impl Splitter {
    fn push_line(&mut self, mut line: &str) {
        self.line_count += 1;
        loop {
            let remainder = line;
            let Some(token) = self.lexer.next_token(&mut line) else { return };
            if self.pending.is_none() {
                if token.matches(".") {
                    return self
                        .completed
                        .push_back(Step { text: remainder.trim_end().into(), line_number: self.line_count });
                }
                if token.is_trivia() || token.matches(";") {
                    continue;
                }
            }
            let step = self.pending.get_or_insert(Step { text: String::new(), line_number: self.line_count });
            step.text.push_str(token.text);
            if token.matches(";") {
                self.completed.extend(self.pending.take());
            }
        }
    }
}

/// Returns whether `text` has no unterminated statement, quote or comment.
pub fn is_complete(text: &str) -> bool {
    let mut splitter = Splitter::default();
    text.split_inclusive('\n').for_each(|line| splitter.push_line(line));
    splitter.pending.is_none() && !splitter.lexer.has_open_token()
}

/// An iterator over the steps of a script. Each step is yielded before the next line is read, so that a program can
/// drive the shell through a pipe. The last statement needs no semicolon.
pub struct Script<R> {
    /// `None` after the end of the input or an error.
    reader: Option<R>,
    splitter: Splitter,
}

impl<R: BufRead> Script<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: Some(reader), splitter: Splitter::default() }
    }

    /// Returns the 1-based number of the next line to read, or of the line on which reading failed.
    pub fn line_number(&self) -> usize {
        self.splitter.line_count + 1
    }

    /// Passes the next line of `reader` to the splitter. Returns `false` at the end of the input.
    fn read_line(&mut self, reader: &mut R) -> Result<bool> {
        let Splitter { line_count, pending, .. } = &self.splitter;
        let remaining_bytes = limits::MAX_SQL_BYTES.saturating_sub(pending.as_ref().map_or(0, |step| step.text.len()));
        let mut line = Vec::new();
        let read_result = reader.take(remaining_bytes as u64 + 1).read_until(b'\n', &mut line);
        if read_result.context("cannot read the script")? > remaining_bytes {
            let limit = bytesize::ByteSize(limits::MAX_SQL_BYTES as u64);
            bail!("a line or statement is longer than the limit of {limit}");
        }
        let line = str::from_utf8(&line).context("the script is not UTF-8")?;
        if line.is_empty() {
            if pending.is_none() && self.splitter.lexer.has_open_token() {
                return Err(Error::new(ErrorKind::Syntax, "the script ends inside a comment")
                    .with_help("add */")
                    .into());
            }
            self.splitter.completed.extend(self.splitter.pending.take());
            return Ok(false);
        }
        self.splitter.push_line(if *line_count == 0 { line.trim_start_matches('\u{feff}') } else { line });
        Ok(true)
    }
}

impl<R: BufRead> Iterator for Script<R> {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Result<Step>> {
        while self.splitter.completed.is_empty() {
            let mut reader = self.reader.take()?;
            match self.read_line(&mut reader) {
                Ok(has_more) => self.reader = has_more.then_some(reader),
                Err(error) => return Some(Err(error)),
            }
        }
        self.splitter.completed.pop_front().map(Ok)
    }
}
