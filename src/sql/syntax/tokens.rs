//! Tokenizes SQL text with byte-offset spans, and reclassifies keywords before parsing.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::depth;
use super::dialect::JoinshDialect;
use super::token_rewrite::rewrite_tokens;
use crate::runtime::{Error, ErrorKind, Result};

/// sqlparser keywords that belong to other dialects or never occur in a query. They are treated as identifiers,
/// because files have columns named `top`, `view` and `cluster`.
#[rustfmt::skip]
pub const UNRESERVED_KEYWORDS: &[Keyword] = {
    use Keyword::*;
    &[
        CLUSTER, CONNECT, DISTRIBUTE, DIV, EXPLAIN, FORMAT, GLOBAL, MATCH, MEMBER, MINUS, OPEN, OPERATOR, OUTPUT,
        PREWHERE, SETTINGS, SORT, START, STRUCT, TOP, VIEW, XOR,
    ]
};

/// Tokens use many times the memory of their text, so a prefix of this length of a long text is depth-checked first.
const PRECHECK_BYTES: usize = 1 << 16;

/// Converts the span of a token from [`tokenize`], or of a syntax node built from such tokens, to a byte range.
pub fn to_byte_range(span: Span) -> Range<usize> {
    span.start.column.saturating_sub(1) as usize..span.end.column.saturating_sub(1) as usize
}

/// Tokenizes `text`, dropping whitespace and comments. Every location is on line 1, and its column is the 1-based
/// byte offset.
pub fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    if text.len() > 4 * PRECHECK_BYTES {
        // The prefix may end inside a string literal. Ignore that error, and check the tokens before it.
        depth::check_depth(&tokenize_raw(&text[..text.floor_char_boundary(PRECHECK_BYTES)]).0)?;
    }
    let (mut tokens, result) = tokenize_raw(text);
    result?;
    for index in 0..tokens.len() {
        reclassify_keyword(&mut tokens, index);
    }
    let tokens = rewrite_tokens(tokens);
    depth::check_depth(&tokens).map(|()| tokens)
}

/// Returns the tokens before the first tokenizer error, and that error, if any.
fn tokenize_raw(text: &str) -> (Vec<TokenWithSpan>, Result<()>) {
    let (mut offset, mut location) = (0, Location::new(1, 1));
    let mut advance_to = |target: Location| {
        for c in text[offset..].chars() {
            if location >= target {
                break;
            }
            offset += c.len_utf8();
            let Location { line, column } = location;
            location = if c == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
        }
        Location::new(1, offset as u64 + 1)
    };
    let mut tokens = Vec::new();
    let result = Tokenizer::new(&JoinshDialect, text)
        .tokenize_with_location_into_buf_with_mapper(&mut tokens, |token| {
            TokenWithSpan::new(token.token, Span::new(advance_to(token.span.start), advance_to(token.span.end)))
        });
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let result = result.map_err(|error| {
        let start = to_byte_range(advance_to(error.location).span_to(Location::empty())).start;
        let message = match error.message.as_str() {
            "Unterminated string literal" => "this quote is never closed".into(),
            message if message.starts_with("Expected close delimiter") => "this quote is never closed".into(),
            message => message.to_lowercase(),
        };
        Error::new(ErrorKind::Syntax, message).with_span(start..text.ceil_char_boundary(start + 1))
    });
    (tokens, result)
}

pub(super) fn get_keyword(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword }
}

/// Returns whether `token` is the unquoted `word`, ignoring case. `word` need not be a sqlparser keyword.
pub(super) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(actual) if actual.quote_style.is_none() && actual.value.eq_ignore_ascii_case(word))
}

/// Changes the keyword of `tokens[index]`, usually to an identifier, based on the adjacent tokens.
fn reclassify_keyword(tokens: &mut [TokenWithSpan], index: usize) {
    let next = tokens.get(index + 1).map(|next| &next.token);
    let new_keyword = match get_keyword(&tokens[index]) {
        Keyword::NoKeyword => return,
        keyword if UNRESERVED_KEYWORDS.contains(&keyword) => Keyword::NoKeyword,
        _ if index > 0 && tokens[index - 1].token == Token::Period => Keyword::NoKeyword,
        Keyword::INTERVAL
            if !matches!(next, Some(Token::SingleQuotedString(_) | Token::Number(..) | Token::LParen)) =>
        {
            Keyword::NoKeyword
        }
        // sqlparser supports ASOF only with MATCH_CONDITION. DuckDB's form is an ordinary join with a prefix keyword,
        // so it is parsed as ClickHouse's GLOBAL JOIN, and the binder interprets the `global` flag as ASOF.
        Keyword::ASOF if !has_match_condition(&tokens[index..]) => Keyword::GLOBAL,
        _ => return,
    };
    if let Token::Word(word) = &mut tokens[index].token {
        word.keyword = new_keyword;
    }
}

/// Returns whether the ASOF join at the start of `tokens` has a MATCH_CONDITION.
fn has_match_condition(tokens: &[TokenWithSpan]) -> bool {
    let mut depth = 0;
    let top_level_tokens = tokens[1..].iter().filter(|token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth <= 0
    });
    let terminators = [Keyword::MATCH_CONDITION, Keyword::ON, Keyword::USING, Keyword::ASOF];
    top_level_tokens.map(get_keyword).find(|keyword| terminators.contains(keyword)) == Some(Keyword::MATCH_CONDITION)
}
