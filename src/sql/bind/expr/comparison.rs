//! Binds scalar and row comparisons, BETWEEN, and IN lists.

use sqlparser::ast::{self, BinaryOperator};

use super::negate_if;
use crate::plan::{Comparison, Expr};
use crate::runtime::Result;
use crate::runtime::message_format::pluralize;
use crate::sql::bind::{Binder, WithSpan, strip_parentheses, syntax_error};
use crate::sql::{limits, typing};

pub fn to_comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::NotEq,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::LtEq,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::GtEq,
        BinaryOperator::Spaceship => Comparison::NotDistinct,
        _ => return None,
    })
}

impl Binder<'_> {
    /// Binds the elements of the row constructor `(a, b)`. Any other expression is a row of one value.
    pub(super) fn bind_row_value(&mut self, ast_expr: &ast::Expr) -> Result<Vec<Expr>> {
        match strip_parentheses(ast_expr) {
            ast::Expr::Tuple(values) => self.bind_exprs(values),
            single => self.bind_exprs([single]),
        }
    }

    /// Builds a comparison of two bound `operands`.
    pub(in crate::sql::bind) fn build_comparison(&self, comparison: Comparison, operands: [Expr; 2]) -> Result<Expr> {
        typing::coerce_to_boolean(
            self.apply_type_rule(operands, |[left, right]| typing::build_comparison(comparison, left, right))?,
        )
    }

    pub(super) fn bind_comparison(&mut self, left: &ast::Expr, op: Comparison, right: &ast::Expr) -> Result<Expr> {
        let (left, right) = (self.bind_row_value(left)?, self.bind_row_value(right)?);
        self.build_row_comparison(op, left, right)
    }

    /// Compares two rows: element-wise for equality, lexicographically for ordering.
    pub(super) fn build_row_comparison(
        &mut self,
        comparison: Comparison,
        left: Vec<Expr>,
        right: Vec<Expr>,
    ) -> Result<Expr> {
        use Comparison::*;
        if left.len() != right.len() {
            let [left, right] = [left, right].map(|row| pluralize(row.len() as u64, "value"));
            return Err(syntax_error(format!("cannot compare {left} with {right}")));
        }
        if comparison.is_range_comparison() && self.depth + 2 * left.len() > limits::MAX_DEPTH {
            return Err(limits::depth_limit_error());
        }
        let pairs = left.into_iter().zip(right).map(<[Expr; 2]>::from);
        let strict_comparison = match comparison {
            Lt | LtEq => Lt,
            Gt | GtEq => Gt,
            Eq | NotEq | Distinct | NotDistinct => {
                let comparisons =
                    pairs.map(|operands| self.build_comparison(comparison, operands)).collect::<Result<Vec<_>>>()?;
                return Ok(if matches!(comparison, Eq | NotDistinct) {
                    Expr::from_conjuncts(comparisons)
                } else {
                    Expr::from_disjuncts(comparisons)
                });
            }
        };
        let mut pairs = pairs.rev();
        let last_comparison = pairs.next().map_or(Ok(Expr::boolean(strict_comparison != comparison)), |operands| {
            self.build_comparison(comparison, operands)
        })?;
        pairs.try_fold(last_comparison, |suffix_comparison, operands| {
            let copies =
                [self.bind_context.duplicate_expr(&operands[0])?, self.bind_context.duplicate_expr(&operands[1])?];
            Ok(Expr::from_disjuncts([
                self.build_comparison(strict_comparison, operands)?,
                Expr::from_conjuncts([self.build_comparison(Eq, copies)?, suffix_comparison]),
            ]))
        })
    }

    pub(super) fn duplicate_row(&mut self, row: &[Expr]) -> Result<Vec<Expr>> {
        row.iter().map(|value| self.bind_context.duplicate_expr(value)).collect()
    }

    pub(super) fn bind_between(
        &mut self,
        value: &ast::Expr,
        low: &ast::Expr,
        high: &ast::Expr,
        negated: bool,
    ) -> Result<Expr> {
        let (value, low, high) = (self.bind_row_value(value)?, self.bind_row_value(low)?, self.bind_row_value(high)?);
        let copies = self.duplicate_row(&value)?;
        let bounds = [
            self.build_row_comparison(Comparison::GtEq, value, low)?,
            self.build_row_comparison(Comparison::LtEq, copies, high)?,
        ];
        Ok(negate_if(negated, Expr::from_conjuncts(bounds)))
    }

    pub(super) fn bind_in_list(&mut self, value: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        let mut value = self.bind_row_value(value)?;
        if value.len() == 1 && !list.is_empty() {
            let list = self.bind_exprs(list)?;
            // `value` is duplicated once for each non-constant item.
            self.bind_context
                .record_duplicates(&value[0], list.iter().filter(|item| !item.collect_columns().is_empty()).count())?;
            return typing::build_in_list(value.remove(0), list);
        }
        let build_equality = |row: &ast::Expr| {
            let (value, candidate) = (self.duplicate_row(&value)?, self.bind_row_value(row)?);
            self.build_row_comparison(Comparison::Eq, value, candidate).with_span_of(row)
        };
        Ok(Expr::from_disjuncts(list.iter().map(build_equality).collect::<Result<Vec<_>>>()?))
    }
}
