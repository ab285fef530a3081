//! The sqlparser dialect: DuckDB's, with non-ASCII identifiers, PostgreSQL's precedence and balanced AND/OR trees.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::tokens::get_keyword;

/// Precedence of `^`: above `*`, and below unary minus and `::`.
const POWER_PRECEDENCE: u8 = 45;

#[derive(Debug)]
pub struct JoinshDialect;

/// As in PostgreSQL, non-ASCII characters are allowed in identifiers: `金額（税込）` needs no quotes.
pub fn is_identifier_start(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !(c.is_ascii() || c.is_whitespace() || c.is_control())
}

pub fn is_identifier_part(c: char) -> bool {
    is_identifier_start(c) || c.is_ascii_digit() || c == '$'
}

macro_rules! enable_features {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool {
            true
        })*
    };
}

impl Dialect for JoinshDialect {
    /// Identifies as DuckDB, because sqlparser enables some syntax, such as `//`, by the dialect's `TypeId`.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        is_identifier_part(c)
    }

    fn supports_string_literal_column_alias(&self, explicit: bool) -> bool {
        explicit
    }

    fn supports_string_literal_table_alias(&self, explicit: bool) -> bool {
        explicit
    }

    /// `a JOIN b JOIN c ON … ON …` is a nested join, as in the SQL standard.
    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    enable_features! {
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_array_typedef_with_brackets,
        supports_cte_materialization,
        supports_dictionary_syntax,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_in_empty_list,
        supports_limit_comma,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_order_by_all,
        supports_parens_around_table_factor,
        supports_select_wildcard_exclude,
        supports_select_wildcard_rename,
        supports_select_wildcard_replace,
        supports_comma_separated_trim,
        supports_string_escape_constant,
        supports_trailing_commas,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PgOther))),
            Token::Caret => Some(Ok(POWER_PRECEDENCE)),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        // sqlparser looks for a subquery in parentheses only if it begins with SELECT or WITH.
        let [first, second] = parser.peek_tokens_ref();
        if first.token == Token::LParen && get_keyword(second) == Keyword::FROM {
            parser.advance_token();
            return Some(
                parser
                    .parse_query()
                    .and_then(|query| parser.expect_token(&Token::RParen).map(|_| Expr::Subquery(query))),
            );
        }
        let negate_expr = |expr| Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(expr) };
        parser.consume_token(&Token::Minus).then(|| parser.parse_subexpr(POWER_PRECEDENCE).map(negate_expr))
    }

    /// Parses an entire chain of AND or of OR into a balanced tree. The default tree's depth is linear in its length.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        first_operand: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        let connectives = [(Keyword::AND, BinaryOperator::And), (Keyword::OR, BinaryOperator::Or)];
        let (keyword, op) = connectives.into_iter().find(|(keyword, _)| parser.peek_keyword(*keyword))?;
        let mut operands = vec![first_operand.clone()];
        while parser.parse_keyword(keyword) {
            match parser.parse_subexpr(precedence) {
                Ok(operand) => operands.push(operand),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(build_balanced_tree(operands, &op)))
    }
}

fn build_balanced_tree(mut operands: Vec<Expr>, op: &BinaryOperator) -> Expr {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = Box::new(build_balanced_tree(operands.split_off(operands.len() / 2), op));
    Expr::BinaryOp { left: Box::new(build_balanced_tree(operands, op)), op: op.clone(), right }
}
