//! Parses SQL text into syntax trees. sqlparser parses queries and expressions. The enclosing statements are parsed
//! here, so that an unsupported clause cannot be silently ignored.

mod command;
mod ddl;
mod depth;
mod dialect;
mod parser;
mod token_rewrite;
mod tokens;

use std::ops::Range;

pub(super) use command::{Command, RowSource};
pub(super) use ddl::TableDefinition;
pub(super) use dialect::{is_identifier_part, is_identifier_start};
use parser::StatementParser;
use sqlparser::tokenizer::Token;
pub(super) use tokens::{UNRESERVED_KEYWORDS, to_byte_range};

use super::limits;
use crate::runtime::{Error, Result};

/// A syntactically valid statement that has not been bound yet.
#[derive(Debug)]
pub struct ParsedStatement {
    pub(super) command: Command,
    parentheses: Vec<Range<usize>>,
}

impl ParsedStatement {
    /// Returns the path that the statement writes, if it is `COPY … TO`.
    pub fn find_output_path(&self) -> Option<&str> {
        if let Command::CopyTo(copy, _) = &self.command { Some(&copy.path) } else { None }
    }

    /// Widens the span of `error` until its parentheses are balanced. sqlparser's spans omit leading and trailing
    /// parentheses.
    pub(super) fn balance_error_span(&self, error: Error) -> Error {
        let Some(span) = error.span() else { return error };
        let unbalanced_pairs =
            self.parentheses.iter().filter(|pair| span.contains(&pair.start) != span.contains(&(pair.end - 1)));
        error.without_span().with_span(
            unbalanced_pairs
                .fold(span.clone(), |widened, pair| widened.start.min(pair.start)..widened.end.max(pair.end)),
        )
    }
}

impl Drop for ParsedStatement {
    fn drop(&mut self) {
        limits::with_large_stack(|| self.command = Command::ShowTables);
    }
}

/// Parses `text` as a sequence of semicolon-separated statements.
pub fn parse(text: &str) -> Result<Vec<ParsedStatement>> {
    if text.len() > limits::MAX_SQL_BYTES {
        let error = Error::limit_exceeded("the statement is too long", limits::MAX_SQL_BYTES, "bytes");
        return Err(error.with_help("put long lists of values in a file, and join it"));
    }
    let mut parser = StatementParser::new(text, tokens::tokenize(text)?);
    limits::with_large_stack(|| {
        let mut statements = Vec::new();
        while !parser.consume_token(&Token::EOF) {
            if !parser.consume_token(&Token::SemiColon) {
                let start = parser.next_token_span().start;
                let command = parser.parse_command()?;
                statements.push(ParsedStatement { command, parentheses: parser.find_parenthesis_pairs(start) });
                parser.expect_statement_end()?;
            }
        }
        Ok(statements)
    })
}
