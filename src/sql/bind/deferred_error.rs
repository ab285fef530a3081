//! Defers type errors that may disappear after type inference.
//!
//! Before inference a file column has type NULL, so `coalesce(day, '2026-01-01') + 1` appears to add a number to text.
//! The binder replaces such an expression with one that references the same columns, so that their types are inferred,
//! and that raises the error when evaluated. It is evaluated only if a column is still of type NULL after inference,
//! that is, if the column has no values.

use super::Binder;
use crate::plan::{ColumnId, Expr, ExprKind, Op};
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::typing;
use crate::table::Type;

impl Binder<'_> {
    /// Returns an expression that raises `error` at run time, if it is a type or value error and one of `columns` has
    /// an unresolved type. An error with a span comes from a subexpression that already failed this test.
    pub(super) fn defer_type_error(&self, error: Error, columns: &[ColumnId]) -> Result<Expr> {
        let is_deferrable = matches!(error.kind(), ErrorKind::Type | ErrorKind::Value) && error.span().is_none();
        if !is_deferrable || !columns.iter().any(|&id| self.bind_context.has_unresolved_type(id)) {
            return Err(error);
        }
        let error_call =
            typing::build_call("error", vec![Expr::literal(error.to_string().as_str().into(), Type::TEXT)])?;
        let null_tests =
            Expr::from_conjuncts(self.bind_context.to_column_exprs(columns).into_iter().map(Expr::into_is_null));
        let ty = error_call.ty;
        Ok(Expr::call(Op::Case, [null_tests, error_call.clone(), error_call], ty))
    }

    pub(super) fn has_deferred_error(&self, expr: &Expr) -> bool {
        let mut calls_error = false;
        expr.walk(&mut |node| calls_error |= matches!(node.kind, ExprKind::Call(Op::Function("error"), _)));
        calls_error && expr.collect_columns().into_iter().any(|id| self.bind_context.has_unresolved_type(id))
    }

    /// Returns `result`, deferring its error if a column referenced from `first_reference` on has an unresolved type.
    pub(super) fn defer_on_type_error(&self, first_reference: usize, result: Result<Expr>) -> Result<Expr> {
        let columns =
            || self.references[first_reference..].iter().map(|reference| reference.column).collect::<Vec<_>>();
        result.or_else(|error| self.defer_type_error(error, &columns()))
    }

    /// Applies `rule` to bound `arguments`, deferring its error if they reference a column with an unresolved type.
    pub(super) fn apply_type_rule<const N: usize>(
        &self,
        arguments: [Expr; N],
        rule: impl FnOnce([Expr; N]) -> Result<Expr>,
    ) -> Result<Expr> {
        let columns: Vec<ColumnId> = arguments.iter().flat_map(Expr::collect_columns).collect();
        rule(arguments).or_else(|error| self.defer_type_error(error, &columns))
    }

    /// Casts `expr` to `ty`, deferring the error if its type is unresolved.
    pub(super) fn coerce_to_type(&self, expr: Expr, ty: Type) -> Result<Expr> {
        let cast = |expr: Expr| if expr.ty == ty { Ok(expr) } else { typing::build_cast(expr, ty, false) };
        cast(self.apply_type_rule([expr], |[expr]| cast(expr))?)
    }
}
