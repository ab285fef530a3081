//! Binds expressions by mapping their syntax to the rules in [`typing`], which make all type decisions.

mod aggregate;
mod call;
mod comparison;
mod derived_aggregate;
mod literal;
mod quantified;
mod special_form;
mod subquery;
mod window;
mod window_spec;

pub(super) use literal::resolve_data_type;
use sqlparser::ast::{self, BinaryOperator, CastKind, UnaryOperator};
pub(super) use subquery::Subqueries;
pub(super) use window::Windows;

use super::{Binder, WithSpan, reject_unsupported, strip_parentheses, syntax_error};
use crate::plan::{Arithmetic, Comparison, Expr};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, Result};
use crate::sql::typing;

impl Binder<'_> {
    pub(super) fn bind_expr(&mut self, ast_expr: &ast::Expr) -> Result<Expr> {
        let (ast_expr, first_reference) = (strip_parentheses(ast_expr), self.references.len());
        let bound = match ast_expr {
            ast::Expr::Identifier(name) => self.bind_column_reference(std::slice::from_ref(name)),
            ast::Expr::CompoundIdentifier(path) => self.bind_column_reference(path),
            ast::Expr::Value(literal) => literal::bind_literal(&literal.value),
            _ => self.with_depth_guard(|binder| binder.bind_compound_expr(ast_expr)),
        };
        self.defer_on_type_error(first_reference, bound).with_span_of(ast_expr)
    }

    fn bind_exprs<'e>(&mut self, ast_expr: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        ast_expr.into_iter().map(|expr| self.bind_expr(expr)).collect()
    }

    /// Binds `ast_expr` and coerces it to BOOLEAN.
    pub(super) fn bind_condition(&mut self, ast_expr: &ast::Expr) -> Result<Expr> {
        let first_reference = self.references.len();
        let bound = self.bind_expr(ast_expr)?;
        self.defer_on_type_error(first_reference, typing::coerce_to_boolean(bound))
            .and_then(typing::coerce_to_boolean)
            .with_span_of(ast_expr)
    }

    /// Binds an expression other than a name or a literal. Every arm must bind all its operands before applying a
    /// fallible type rule, so that a [deferred error](Self::defer_type_error) references all the expression's columns.
    fn bind_compound_expr(&mut self, ast_expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        match ast_expr {
            BinaryOp { left, op, right } => self.bind_binary_op(left, op, right),
            UnaryOp { op: UnaryOperator::Not, expr } => Ok(!self.bind_condition(expr)?),
            UnaryOp { op: UnaryOperator::Minus, expr } => typing::build_negation(self.bind_expr(expr)?),
            UnaryOp { op: UnaryOperator::Plus, expr } => self.bind_expr(expr),
            UnaryOp { op, .. } => Err(Error::unsupported(format!("the operator {op}"))),

            IsNull(expr) | IsUnknown(expr) => Ok(self.bind_expr(expr)?.into_is_null()),
            IsNotNull(expr) | IsNotUnknown(expr) => Ok(!self.bind_expr(expr)?.into_is_null()),
            IsTrue(expr) => self.bind_boolean_test(expr, Comparison::NotDistinct, true),
            IsNotTrue(expr) => self.bind_boolean_test(expr, Comparison::Distinct, true),
            IsFalse(expr) => self.bind_boolean_test(expr, Comparison::NotDistinct, false),
            IsNotFalse(expr) => self.bind_boolean_test(expr, Comparison::Distinct, false),
            IsDistinctFrom(left, right) => self.bind_comparison(left, Comparison::Distinct, right),
            IsNotDistinctFrom(left, right) => self.bind_comparison(left, Comparison::NotDistinct, right),
            Between { expr, negated, low, high } => self.bind_between(expr, low, high, *negated),
            In { expr, target, negated, global } => {
                reject_unsupported([(*global, "GLOBAL IN")])?;
                self.bind_in(expr, target, *negated)
            }
            AnyOp { left, compare_op, right, is_some: _ } => {
                self.bind_quantified_comparison(left, compare_op, right, false)
            }
            AllOp { left, compare_op, right } => self.bind_quantified_comparison(left, compare_op, right, true),

            Cast { kind, expr, data_type: ty, format } => {
                reject_unsupported([(format.is_some(), "FORMAT in a cast")])?;
                let is_try = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                literal::build_explicit_cast(self.bind_expr(expr)?, ty, is_try)
            }
            TypedString(ast::TypedString { data_type: ty, value, uses_odbc_syntax: _ }) => {
                literal::build_explicit_cast(literal::bind_literal(&value.value)?, ty, false)
            }
            Interval(interval) => self.bind_interval(interval),
            Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.bind_case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Function(call) => self.bind_function_call(call),
            Subquery(query) => self.bind_scalar_subquery(query),
            Exists { subquery, negated } => self.bind_exists(subquery).map(|exists| negate_if(*negated, exists)),

            Tuple(_) => Err(syntax_error("a row of values is allowed only in a comparison or before IN")),
            Wildcard(_) | QualifiedWildcard(..) => {
                Err(syntax_error("* is allowed only in the select list and in count(*)"))
            }
            Rollup(_) | Cube(_) | GroupingSets(_) => Err(syntax_error("grouping sets are allowed only in GROUP BY")),
            Collate { .. } => Err(Error::unsupported("COLLATE").with_help("compare lower(x) or strip_accents(x)")),
            Array(_) => Err(Error::unsupported("a list")),
            CompoundFieldAccess { .. } | JsonAccess { .. } => {
                Err(Error::unsupported("a subscript or a field")
                    .with_help("for part of a text, use substr or split_part"))
            }
            other => self
                .bind_special_form(other)
                .unwrap_or_else(|| Err(Error::unsupported(quote_value(&other.to_string())))),
        }
    }

    fn bind_binary_op(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        use BinaryOperator::*;
        if let Some(comparison) = comparison::to_comparison(op) {
            return self.bind_comparison(left, comparison, right);
        }
        let arithmetic = match op {
            And => return Ok(Expr::from_conjuncts(self.bind_logical_chain(op, [left, right])?)),
            Or => return Ok(Expr::from_disjuncts(self.bind_logical_chain(op, [left, right])?)),
            Plus => Arithmetic::Add,
            Minus => Arithmetic::Subtract,
            Multiply => Arithmetic::Multiply,
            Divide => Arithmetic::Divide,
            DuckIntegerDivide => Arithmetic::IntegerDivide,
            Modulo => Arithmetic::Remainder,
            _ => return self.bind_operator_as_call(left, op, right),
        };
        typing::build_arithmetic(arithmetic, self.bind_expr(left)?, self.bind_expr(right)?)
    }

    /// Flattens a chain of `connective` (AND or OR), and binds its operands from left to right.
    fn bind_logical_chain(&mut self, connective: &BinaryOperator, [left, right]: [&ast::Expr; 2]) -> Result<Vec<Expr>> {
        let (mut operands, mut pending) = (Vec::new(), vec![right, left]);
        while let Some(operand) = pending.pop() {
            match strip_parentheses(operand) {
                ast::Expr::BinaryOp { left, op, right } if op == connective => pending.extend([&**right, &**left]),
                operand => operands.push(self.bind_condition(operand)?),
            }
        }
        Ok(operands)
    }

    fn bind_boolean_test(&mut self, ast_expr: &ast::Expr, comparison: Comparison, expected: bool) -> Result<Expr> {
        typing::build_comparison(comparison, self.bind_condition(ast_expr)?, Expr::boolean(expected))
    }

    fn bind_case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        else_result: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.bind_expr(operand)).transpose()?;
        let mut bound_branches = Vec::new();
        for ast::CaseWhen { condition, result } in branches {
            let condition = match &operand {
                Some(operand) => {
                    let pair = [self.bind_context.duplicate_expr(operand)?, self.bind_expr(condition)?];
                    self.build_comparison(Comparison::Eq, pair).with_span_of(condition)?
                }
                None => self.bind_condition(condition)?,
            };
            bound_branches.push((condition, self.bind_expr(result)?));
        }
        typing::build_case(bound_branches, else_result.map(|else_result| self.bind_expr(else_result)).transpose()?)
    }
}

fn negate_if(negated: bool, condition: Expr) -> Expr {
    if negated { !condition } else { condition }
}
