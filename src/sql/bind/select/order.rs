//! Binds ORDER BY, and resolves references to select items by name or ordinal.

use sqlparser::ast::{self, OrderByKind, OrderByOptions, OrderBySort, UnaryOperator};

use super::list::{SelectListItem, derive_column_name};
use crate::plan::{Expr, SortKey};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Error, Result};
use crate::sql::bind::scope::is_same_name;
use crate::sql::bind::{Binder, WithSpan, reject_unsupported, strip_parentheses, syntax_error};
use crate::sql::typing;

impl Binder<'_> {
    /// Binds the ORDER BY of a SELECT. The caller applies [`Self::normalize_sort_key`] to the keys.
    pub(super) fn bind_order_by(&mut self, clause: &ast::OrderBy) -> Result<Vec<SortKey>> {
        self.bind_sort_keys(clause, |binder, key| binder.bind_item_or_expr(key, "ORDER BY"))
    }

    /// Like [`Self::bind_order_by`], when only the result columns are in scope. A key whose text equals a column's
    /// name, such as `t.id` or `count(*)`, resolves to that column.
    pub(super) fn bind_result_order_by(&mut self, order_by: &ast::OrderBy) -> Result<Vec<SortKey>> {
        self.bind_sort_keys(order_by, |binder, key| match binder.find_item_by_name(&derive_column_name(key)) {
            Some(item_index) if !matches!(key, ast::Expr::Value(_)) => {
                binder.copy_select_item(binder.current_level(), item_index)
            }
            _ => binder.bind_item_or_expr(key, "ORDER BY"),
        })
    }

    fn bind_sort_keys(
        &mut self,
        ast::OrderBy { kind, interpolate }: &ast::OrderBy,
        bind: impl Fn(&mut Self, &ast::Expr) -> Result<Expr>,
    ) -> Result<Vec<SortKey>> {
        reject_unsupported([(interpolate.is_some(), "INTERPOLATE")])?;
        match kind {
            OrderByKind::All(options) => self
                .current_query_mut()
                .select_items
                .iter()
                .map(|item| build_sort_key(item.expr.clone(), options))
                .collect(),
            OrderByKind::Expressions(keys) => keys.iter().map(|key| self.bind_sort_key(key, &bind)).collect(),
        }
    }

    fn bind_sort_key(
        &mut self,
        ast::OrderByExpr { expr, options, with_fill }: &ast::OrderByExpr,
        bind: impl Fn(&mut Self, &ast::Expr) -> Result<Expr>,
    ) -> Result<SortKey> {
        reject_unsupported([(with_fill.is_some(), "WITH FILL")])?;
        let key = build_sort_key(bind(self, expr)?, options)?;
        // Reject an unsortable key here, where its span is available.
        self.normalize_sort_key(key.clone()).map(|_| key).with_span_of(expr)
    }

    /// Binds the ORDER BY of a window or an aggregate, where a number is a literal and not an ordinal.
    pub(in crate::sql::bind) fn bind_function_order_by(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        keys.iter()
            .map(|key| self.bind_sort_key(key, Self::bind_expr).and_then(|key| self.normalize_sort_key(key)))
            .collect()
    }

    /// Replaces the expression of `key` with its sort key, so that number-like text, for example, sorts numerically.
    pub(in crate::sql::bind) fn normalize_sort_key(&self, key: SortKey) -> Result<SortKey> {
        typing::build_sort_key(key)
    }

    /// Binds a `key` of ORDER BY or DISTINCT ON: an ordinal, a result column name, or an expression.
    pub(super) fn bind_item_or_expr(&mut self, key: &ast::Expr, clause: &str) -> Result<Expr> {
        let item_index = match strip_parentheses(key) {
            ast::Expr::Identifier(name) => self.find_item_by_name(&name.value),
            _ => self.find_item_by_ordinal(key, clause)?,
        };
        match item_index {
            Some(item_index) => self.copy_select_item(self.current_level(), item_index),
            None => self.bind_expr(key),
        }
    }

    /// Returns the index of the select item aliased `name`, or else of the unambiguous result column called `name`.
    fn find_item_by_name(&mut self, name: &str) -> Option<usize> {
        let query_context = self.current_query_mut();
        query_context.alias_indices.get(&name.to_lowercase()).copied().or_else(|| {
            let mut matches =
                query_context.select_items.iter().enumerate().filter(|(_, item)| is_same_name(&item.name, name));
            let (index, first) = matches.next()?;
            matches.all(|(_, item)| item.expr == first.expr).then_some(index)
        })
    }

    /// Returns the index of the select item that `key` references by ordinal, or whose subquery text it repeats.
    /// Rejects a string literal in ORDER BY, which is almost certainly a misquoted identifier.
    pub(super) fn find_item_by_ordinal(&mut self, key: &ast::Expr, clause: &str) -> Result<Option<usize>> {
        let (bare_key, items) = (strip_parentheses(key), &self.current_query_mut().select_items);
        if is_signed_number(bare_key) {
            let position = bare_key.to_string().parse().ok().filter(|position| (1..=items.len()).contains(position));
            let Some(position) = position else {
                let column_count = pluralize(items.len() as u64, "column");
                let error = syntax_error(format!(
                    "{clause} {bare_key} is not a position in the result, which has {column_count}"
                ));
                let is_negated =
                    clause == "ORDER BY" && matches!(bare_key, ast::Expr::UnaryOp { op: UnaryOperator::Minus, .. });
                return Err(if is_negated {
                    error.with_help("write DESC after the position to reverse the order")
                } else {
                    error
                })
                .with_span_of(key);
            };
            return Ok(Some(position - 1));
        }
        if clause == "ORDER BY"
            && matches!(bare_key, ast::Expr::Value(literal) if matches!(literal.value, ast::Value::SingleQuotedString(_)))
        {
            let error = syntax_error("ORDER BY a text constant has no effect");
            return Err(error.with_help("a name goes in double quotes")).with_span_of(key);
        }
        let has_same_text =
            |item: &SelectListItem| item.subquery_text.as_ref().is_some_and(|text| *text == bare_key.to_string());
        Ok(items.iter().position(has_same_text))
    }
}

fn is_signed_number(expr: &ast::Expr) -> bool {
    match strip_parentheses(expr) {
        ast::Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr } => is_signed_number(expr),
        ast::Expr::Value(literal) => matches!(literal.value, ast::Value::Number(..)),
        _ => false,
    }
}

/// NULLs sort last in both directions, unless NULLS FIRST is specified.
fn build_sort_key(expr: Expr, OrderByOptions { sort, nulls_first }: &OrderByOptions) -> Result<SortKey> {
    let descending = match sort {
        None | Some(OrderBySort::Asc) => false,
        Some(OrderBySort::Desc) => true,
        Some(OrderBySort::Using(_)) => return Err(Error::unsupported("ORDER BY … USING")),
    };
    Ok(SortKey { expr, descending, nulls_first: nulls_first.unwrap_or(false) })
}
