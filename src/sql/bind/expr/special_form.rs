//! Binds operators and special syntax, such as LIKE, TRIM and EXTRACT, as calls of ordinary functions.

use sqlparser::ast::{self, BinaryOperator, CeilFloorKind, DateTimeField, TrimWhereField};

use super::literal::build_text_literal;
use super::negate_if;
use crate::plan::Expr;
use crate::runtime::{Error, Result};
use crate::sql::bind::Binder;
use crate::sql::typing;

impl Binder<'_> {
    /// Returns `None` if `ast_expr` is not a supported special form.
    pub(super) fn bind_special_form(&mut self, ast_expr: &ast::Expr) -> Option<Result<Expr>> {
        use ast::Expr::*;
        const NO_FIELD: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let (name, negated, arguments): (_, _, Vec<&ast::Expr>) = match ast_expr {
            Like { negated, any: false, expr, pattern, escape_char } => {
                ("like", *negated, [expr, pattern].into_iter().chain(escape_char).map(Box::as_ref).collect())
            }
            ILike { negated, any: false, expr, pattern, escape_char } => {
                ("ilike", *negated, [expr, pattern].into_iter().chain(escape_char).map(Box::as_ref).collect())
            }
            SimilarTo { negated, expr, pattern, escape_char: None } => {
                ("regexp_full_match", *negated, vec![expr, pattern])
            }
            RLike { negated, expr, pattern, regexp: _ } => ("regexp_matches", *negated, vec![expr, pattern]),
            AtTimeZone { timestamp, time_zone } => ("timezone", false, vec![time_zone, timestamp]),
            Ceil { expr, field } if *field == NO_FIELD => ("ceil", false, vec![expr]),
            Floor { expr, field } if *field == NO_FIELD => ("floor", false, vec![expr]),
            Position { expr, r#in } => ("strpos", false, vec![r#in, expr]),
            Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    None | Some(TrimWhereField::Both) => "trim",
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (name, false, std::iter::once(&**expr).chain(characters).collect())
            }
            Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                return Some(self.bind_substring(expr, substring_from.as_deref(), substring_for.as_deref()));
            }
            Extract { field, syntax: _, expr } => {
                let unit = build_text_literal(field.to_string().to_lowercase().trim_matches('\''));
                return Some(
                    self.bind_expr(expr).and_then(|datetime| typing::build_call("date_part", vec![unit, datetime])),
                );
            }
            _ => return None,
        };
        Some(
            self.bind_exprs(arguments)
                .and_then(|arguments| typing::build_call(name, arguments))
                .map(|call| negate_if(negated, call)),
        )
    }

    fn bind_substring(
        &mut self,
        string: &ast::Expr,
        from: Option<&ast::Expr>,
        length: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let mut arguments = self.bind_exprs(std::iter::once(string).chain(from).chain(length))?;
        if from.is_none() && length.is_some() {
            arguments.insert(1, Expr::integer(1));
        }
        typing::build_call("substr", arguments)
    }

    pub(super) fn bind_operator_as_call(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Expr> {
        use BinaryOperator::*;
        let name = match op {
            StringConcat => "concat_op",
            BitwiseXor => "pow",
            PGRegexMatch | PGRegexNotMatch | PGRegexIMatch | PGRegexNotIMatch => "regexp_matches",
            PGLikeMatch | PGNotLikeMatch => "like",
            PGILikeMatch | PGNotILikeMatch => "ilike",
            _ => return Err(Error::unsupported(format!("the operator {op}"))),
        };
        let mut arguments = self.bind_exprs([left, right])?;
        arguments.extend(matches!(op, PGRegexIMatch | PGRegexNotIMatch).then(|| build_text_literal("i")));
        let call = typing::build_call(name, arguments)?;
        Ok(negate_if(matches!(op, PGRegexNotMatch | PGRegexNotIMatch | PGNotLikeMatch | PGNotILikeMatch), call))
    }
}
