//! A token cursor that wraps sqlparser's [`Parser`] and converts its errors to [`Error`]s with spans and hints.

use std::ops::Range;

use sqlparser::ast::{Ident, Query};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::JoinshDialect;
use super::to_byte_range;
use super::tokens::is_word;
use crate::runtime::message_format::{find_closest_name, quote_value};
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::{KEYWORDS, limits};

pub struct StatementParser<'a> {
    pub text: &'a str,
    inner: Parser<'static>,
}

impl<'a> StatementParser<'a> {
    pub fn new(text: &'a str, tokens: Vec<TokenWithSpan>) -> Self {
        // The nesting depth has already been checked, and each level takes a few recursive calls in sqlparser.
        let parser =
            Parser::new(&JoinshDialect).with_recursion_limit(3 * limits::MAX_DEPTH).with_tokens_with_locations(tokens);
        Self { text, inner: parser }
    }

    /// Runs a sqlparser grammar rule at the current token, and converts its error.
    pub fn run_rule<T>(&mut self, parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
        parse(&mut self.inner).map_err(|error| self.convert_error(error))
    }

    pub fn parse_query(&mut self) -> Result<Box<Query>> {
        self.run_rule(|parser| parser.parse_query())
    }

    pub fn parse_identifier(&mut self) -> Result<Ident> {
        self.run_rule(|parser| parser.parse_identifier())
    }

    /// Parses one or more comma-separated items. A trailing comma is allowed before `)`.
    pub fn parse_list<T>(&mut self, mut parse_item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![parse_item(self)?];
        while self.consume_token(&Token::Comma) && *self.peek_token(0) != Token::RParen {
            items.push(parse_item(self)?);
        }
        Ok(items)
    }

    /// Parses a [comma-separated list](Self::parse_list) in parentheses.
    pub fn parse_parenthesized_list<T>(&mut self, parse_item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.run_rule(|parser| parser.expect_token(&Token::LParen))?;
        let items = self.parse_list(parse_item)?;
        self.run_rule(|parser| parser.expect_token(&Token::RParen))?;
        Ok(items)
    }

    /// Parses the value of a setting or an option (a word, a number or a string) as text.
    pub fn parse_option_value(&mut self) -> Result<String> {
        let sign = if self.consume_token(&Token::Minus) { "-" } else { "" };
        let value = match self.peek_token(0) {
            Token::Word(word) => &word.value,
            Token::Number(text, _) | Token::SingleQuotedString(text) => text,
            _ => return Err(self.expected_error("a value")),
        };
        let value = format!("{sign}{value}");
        self.inner.advance_token();
        Ok(value)
    }

    pub fn peek_token(&self, lookahead: usize) -> &Token {
        &self.inner.peek_nth_token_ref(lookahead).token
    }

    /// Returns whether the token `lookahead` positions ahead is the unquoted `word`.
    pub fn peek_keyword(&self, lookahead: usize, word: &str) -> bool {
        is_word(self.peek_token(lookahead), word)
    }

    /// Returns whether a query starts at the next token, after any opening parentheses.
    pub fn is_at_query(&self) -> bool {
        let lookahead = (0..).take_while(|&lookahead| *self.peek_token(lookahead) == Token::LParen).count();
        ["SELECT", "WITH", "FROM", "VALUES", "TABLE"].iter().any(|word| self.peek_keyword(lookahead, word))
    }

    pub fn consume_token(&mut self, token: &Token) -> bool {
        self.inner.consume_token(token)
    }

    /// Consumes the space-separated keywords of `phrase` if they all match, and returns whether they did.
    pub fn consume_keywords(&mut self, phrase: &str) -> bool {
        let is_match = phrase.split(' ').enumerate().all(|(lookahead, word)| self.peek_keyword(lookahead, word));
        if is_match {
            phrase.split(' ').for_each(|_| self.inner.advance_token());
        }
        is_match
    }

    pub fn expect_keywords(&mut self, phrase: &str) -> Result<()> {
        if self.consume_keywords(phrase) { Ok(()) } else { Err(self.expected_error(phrase)) }
    }

    /// Fails with an unsupported-feature error if the next tokens match one of `phrases`.
    pub fn reject_unsupported(&mut self, phrases: &[&str]) -> Result<()> {
        let start = self.next_token_span().start;
        match phrases.iter().find(|phrase| self.consume_keywords(phrase)) {
            Some(phrase) => Err(Error::unsupported(phrase).with_span(start..self.previous_token_span().end)),
            None => Ok(()),
        }
    }

    /// Returns the span of each pair of parentheses consumed since byte offset `start`.
    pub fn find_parenthesis_pairs(&self, start: usize) -> Vec<Range<usize>> {
        let (mut ends, mut pairs) = (Vec::new(), Vec::new());
        let tokens = (0..self.inner.index()).rev().map(|index| self.inner.token_at(index));
        for TokenWithSpan { token, span } in tokens.take_while(|token| to_byte_range(token.span).start >= start) {
            match token {
                Token::RParen => ends.push(to_byte_range(*span).end),
                Token::LParen => pairs.extend(ends.pop().map(|end| to_byte_range(*span).start..end)),
                _ => {}
            }
        }
        pairs
    }

    pub fn is_at_statement_end(&self) -> bool {
        matches!(self.peek_token(0), Token::SemiColon | Token::EOF)
    }

    pub fn expect_statement_end(&mut self) -> Result<()> {
        self.reject_unsupported(&["ON CONFLICT", "RETURNING", "USING SAMPLE", "POSITIONAL JOIN"])?;
        if self.is_at_statement_end() { Ok(()) } else { Err(self.expected_error("the end of the statement")) }
    }

    pub fn next_token_span(&self) -> Range<usize> {
        self.get_token_span(self.inner.peek_token_ref())
    }

    pub fn previous_token_span(&self) -> Range<usize> {
        self.get_token_span(self.inner.get_current_token())
    }

    /// Returns the byte range of `token`. EOF maps to the last non-whitespace character.
    fn get_token_span(&self, token: &TokenWithSpan) -> Range<usize> {
        let end = self.text.trim_end().len();
        if token.token == Token::EOF {
            self.text.floor_char_boundary(end.saturating_sub(1))..end
        } else {
            to_byte_range(token.span)
        }
    }

    pub fn expected_error(&self, expected: &str) -> Error {
        self.unexpected_token_error(expected, self.inner.index())
    }

    /// Builds a syntax error at token `index`. The hint also considers the previous token, because a misspelled keyword
    /// often parses as an alias and the error is then detected one token late.
    fn unexpected_token_error(&self, expected: &str, index: usize) -> Error {
        let token = self.inner.token_at(index);
        let span = self.get_token_span(token);
        let actual = if token.token == Token::EOF { "the end".into() } else { quote_value(&self.text[span.clone()]) };
        let error =
            Error::new(ErrorKind::Syntax, format!("syntax error: expected {expected}, found {actual}")).with_span(span);
        let hint = (index.saturating_sub(1)..=index).find_map(|index| match &self.inner.token_at(index).token {
            Token::Word(word) if word.value.eq_ignore_ascii_case("TOP") => {
                Some("write LIMIT at the end, not TOP".into())
            }
            Token::Word(word) if word.quote_style.is_none() && word.value.len() > 3 => {
                let closest = find_closest_name(&word.value, KEYWORDS.iter().copied())?;
                let edit_distance = strsim::osa_distance(closest, &word.value.to_uppercase());
                (1..=closest.len() / 4).contains(&edit_distance).then(|| format!("did you mean {closest}?"))
            }
            _ => None,
        });
        hint.into_iter().fold(error, Error::with_help)
    }

    /// Converts a sqlparser error by parsing its message: `Expected: …, found: … at Line: 1, Column: 7`.
    fn convert_error(&self, error: ParserError) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return limits::depth_limit_error().with_span(self.next_token_span());
        };
        let located =
            message.rsplit_once(" at Line: 1, Column: ").and_then(|(text, column)| Some((text, column.parse().ok()?)));
        let (message, column) = located.unwrap_or((&message, u64::MAX));
        let is_before_error = |token: &TokenWithSpan| token.token != Token::EOF && token.span.start.column < column;
        let index = (0..).take_while(|&index| is_before_error(self.inner.token_at(index))).count();
        if message.starts_with("No infix parser for token") {
            let span = self.get_token_span(self.inner.token_at(index));
            return Error::unsupported(format!("the operator {}", quote_value(&self.text[span.clone()])))
                .with_span(span);
        }
        match message.strip_prefix("Expected: ").and_then(|details| details.split_once(", found: ")) {
            Some((expected, _)) => self.unexpected_token_error(expected, index),
            None => {
                Error::new(ErrorKind::Syntax, format!("syntax error: {message}")).with_span(self.previous_token_span())
            }
        }
    }
}
