//! Bounds the depth of a syntax tree before it is built.
//!
//! sqlparser limits its own recursion, but it builds `a + b + c …` in a loop, which can produce a tree too deep to
//! drop. This module overestimates the depth from the tokens. Commas, AND, OR and similar separators split each
//! bracketed level into operands; an operand's depth is its operator count plus the depth of its deepest nested level.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::to_byte_range;
use crate::runtime::Result;
use crate::sql::limits;

/// The depth estimate for the tokens inside one pair of brackets, or between CASE and END.
#[derive(Default)]
struct NestingLevel {
    is_case: bool,
    /// Whether the next AND belongs to a BETWEEN, and so does not end the operand.
    is_in_between: bool,
    operator_count: usize,
    max_nested_depth: usize,
    max_operand_depth: usize,
}

impl NestingLevel {
    fn estimate_depth(&self) -> usize {
        self.max_operand_depth.max(self.operator_count + self.max_nested_depth)
    }

    fn end_operand(&mut self) {
        *self = Self { is_case: self.is_case, max_operand_depth: self.estimate_depth(), ..Self::default() };
    }
}

/// Fails if the syntax tree for `tokens` could exceed the depth limit, or has too many set operations.
pub fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let (mut level, mut outer_levels) = (NestingLevel::default(), Vec::new());
    let mut set_operation_count = 0;
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { NoKeyword };
        match (token, keyword) {
            (Token::LParen | Token::LBracket, _) | (_, CASE) => {
                level.operator_count += usize::from(*token == Token::LBracket);
                outer_levels.push(std::mem::replace(
                    &mut level,
                    NestingLevel { is_case: keyword == CASE, ..NestingLevel::default() },
                ));
            }
            (Token::RParen | Token::RBracket, _) | (_, END) if level.is_case == (keyword == END) => {
                let nested_depth = level.estimate_depth() + 1;
                level = outer_levels.pop().unwrap_or_default();
                level.max_nested_depth = level.max_nested_depth.max(nested_depth);
            }
            (_, BETWEEN) => (level.is_in_between, level.operator_count) = (true, level.operator_count + 1),
            (_, AND) if level.is_in_between => level.is_in_between = false,
            (Token::Comma, _) | (_, AND | OR | WHEN | THEN | JOIN) => level.end_operand(),
            (Token::SemiColon, _) => (level, outer_levels, set_operation_count) = Default::default(),
            (_, UNION | INTERSECT | EXCEPT) => {
                set_operation_count += 1;
                level.end_operand();
            }
            (_, IS | IN | LIKE | ILIKE | SIMILAR | REGEXP | RLIKE | NOT | NOTNULL | AT | COLLATE | OVERLAPS)
            | (_, PIVOT | UNPIVOT | INTERVAL | ARRAY) => level.operator_count += 1,
            (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_), _) => {}
            (Token::Whitespace(_) | Token::Period, _) => {}
            _ => level.operator_count += 1,
        }
        if outer_levels.len() + level.estimate_depth() > limits::MAX_DEPTH {
            return Err(limits::depth_limit_error().with_span(to_byte_range(*span)));
        }
        if set_operation_count > limits::MAX_TABLES {
            return Err(limits::table_limit_error().with_span(to_byte_range(*span)));
        }
    }
    Ok(())
}
