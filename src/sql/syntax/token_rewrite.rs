//! Rewrites DuckDB and PostgreSQL syntax that sqlparser does not support into equivalent token sequences.
//!
//! | input | rewritten to |
//! |---|---|
//! | `FROM t WHERE …`, with no SELECT | `SELECT * FROM t WHERE …` |
//! | `FILTER (x > 0)` | `FILTER (WHERE x > 0)` |
//! | `lag(f(x) IGNORE NULLS)` | `lag(f(x)) IGNORE NULLS`, because sqlparser would attach the clause to `f` |
//! | `x ISNULL` | `x IS NULL` |
//! | `x IN [1, 2]` | `x IN (1, 2)` |
//! | `x ** y` | `x ^ y` |
//! | `E'a\tb'` | a plain string literal with the escapes decoded |

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::tokens::{get_keyword, is_word};

/// The rewrite state inside one pair of brackets.
#[derive(Default)]
struct NestingLevel {
    /// Whether a FROM at this level continues a statement or a function call, rather than starting a query.
    expects_from: bool,
    /// The output index of an inserted `SELECT *`, which is removed again if an explicit SELECT follows.
    implicit_select_index: Option<usize>,
    is_in_list: bool,
}

pub fn rewrite_tokens(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    use Keyword::*;
    let mut output: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let (mut level, mut outer_levels) = (NestingLevel::default(), Vec::new());
    for mut current in tokens {
        let look_back = |distance: usize| output.len().checked_sub(distance).map(|index| &output[index]);
        let [last_keyword, second_last_keyword] =
            [1, 2].map(|distance| look_back(distance).map_or(NoKeyword, get_keyword));
        let [last_token, third_last_token] = [1, 3].map(|distance| look_back(distance).map(|token| &token.token));
        let make_keyword = |make_keyword: &str| TokenWithSpan::new(Token::make_keyword(make_keyword), current.span);
        let follows_filter = second_last_keyword == FILTER
            && (last_token, third_last_token) == (Some(&Token::LParen), Some(&Token::RParen));
        let ends_null_treatment = matches!((second_last_keyword, last_keyword), (IGNORE | RESPECT, NULLS))
            && (third_last_token, &current.token) == (Some(&Token::RParen), &Token::RParen);
        let is_power = current.token == Token::Mul && last_token == Some(&Token::Mul);
        if follows_filter && get_keyword(&current) != WHERE {
            output.push(make_keyword("WHERE"));
        }
        match (&current.token, get_keyword(&current)) {
            (Token::LParen | Token::LBracket, _) => {
                let expects_from = matches!(last_keyword, EXTRACT | OVERLAY | SUBSTR | SUBSTRING | TRIM);
                let is_in_list = last_keyword == IN;
                outer_levels.push(std::mem::replace(
                    &mut level,
                    NestingLevel { expects_from, implicit_select_index: None, is_in_list },
                ));
                current.token = if is_in_list { Token::LParen } else { current.token };
            }
            (Token::RParen | Token::RBracket, _) => {
                let closed_level = std::mem::replace(&mut level, outer_levels.pop().unwrap_or_default());
                current.token = if closed_level.is_in_list { Token::RParen } else { current.token };
            }
            (Token::SemiColon, _) | (_, UNION | INTERSECT | EXCEPT) => {
                (level.expects_from, level.implicit_select_index) = (false, None)
            }
            (_, SELECT | DELETE | UPDATE | COPY) => {
                let implicit_select_range = level
                    .implicit_select_index
                    .take_if(|_| get_keyword(&current) == SELECT)
                    .map_or(0..0, |index| index..index + 2);
                output[implicit_select_range]
                    .iter_mut()
                    .for_each(|inserted| inserted.token = Token::Whitespace(Whitespace::Space));
                level.expects_from |=
                    get_keyword(&current) == SELECT || output.last().is_none_or(|last| last.token == Token::SemiColon);
            }
            (_, FROM)
                if !(level.expects_from || (last_keyword == DISTINCT && matches!(second_last_keyword, IS | NOT))) =>
            {
                (level.expects_from, level.implicit_select_index) = (true, Some(output.len()));
                output.extend([make_keyword("SELECT"), TokenWithSpan::new(Token::Mul, current.span)]);
            }
            (Token::EscapedStringLiteral(text), _) => current.token = Token::SingleQuotedString(text.clone()),
            _ if is_power => {
                output.pop();
                current.token = Token::Caret;
            }
            _ => {}
        }
        if is_word(&current.token, "ISNULL") && last_keyword != AS {
            output.push(TokenWithSpan::new(Token::make_keyword("IS"), current.span));
            current.token = Token::make_keyword("NULL");
        }
        output.insert(output.len() - if ends_null_treatment { 2 } else { 0 }, current);
    }
    output.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    output
}
