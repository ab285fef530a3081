//! Binds IN, ANY and ALL with a subquery, in three-valued logic.
//!
//! `x IN (S)` is TRUE if a row of S equals x. Otherwise it is NULL if the comparison with some row is NULL, and FALSE
//! if not. Both tests are EXISTS subqueries:
//!
//! ```text
//! x IN (S)       =      has_match OR (null_check AND NULL)
//! x NOT IN (S)   =  NOT has_match AND (NOT null_check OR NULL)
//! ```
//!
//! A filter treats NULL as FALSE, which reduces IN to one semi join and NOT IN to anti joins.

use sqlparser::ast::{self, BinaryOperator, InTarget};

use super::{comparison, negate_if};
use crate::plan::{ColumnId, Comparison, Expr, LogicalNode};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Error, Result};
use crate::sql::bind::{Binder, BoundQuery, strip_parentheses, syntax_error};
use crate::sql::decorrelate::{Subquery, SubqueryKind};
use crate::sql::typing;
use crate::table::Type;

/// The NULL check uses equi-joins on at most this many columns, because their number doubles with each.
const MAX_KEYED_NULL_CHECK_COLUMNS: usize = 4;

impl Binder<'_> {
    pub(super) fn bind_in(&mut self, value: &ast::Expr, target: &InTarget, negated: bool) -> Result<Expr> {
        match target {
            InTarget::Subquery(query) => self.bind_any_subquery(value, Comparison::Eq, query, negated),
            InTarget::List(list) => match &list[..] {
                [ast::Expr::Subquery(query)] => self.bind_any_subquery(value, Comparison::Eq, query, negated),
                list => Ok(negate_if(negated, self.bind_in_list(value, list)?)),
            },
            InTarget::Unnest(_) | InTarget::Table { .. } => Err(Error::unsupported("IN without parentheses")),
        }
    }

    /// Binds `value op ANY (S)`, or ALL if `is_all` is set. `x op ALL (S)` is `NOT (x negated_op ANY (S))`.
    pub(super) fn bind_quantified_comparison(
        &mut self,
        value: &ast::Expr,
        op: &BinaryOperator,
        subquery: &ast::Expr,
        is_all: bool,
    ) -> Result<Expr> {
        let comparison =
            comparison::to_comparison(op).ok_or_else(|| Error::unsupported(format!("{op} with ANY or ALL")))?;
        let comparison = if is_all { comparison.negate() } else { comparison };
        match strip_parentheses(subquery) {
            ast::Expr::Subquery(query) => self.bind_any_subquery(value, comparison, query, is_all),
            ast::Expr::Array(list) if comparison == Comparison::Eq => {
                Ok(negate_if(is_all, self.bind_in_list(value, &list.elem)?))
            }
            _ => Err(Error::unsupported("ANY or ALL without a subquery")),
        }
    }

    fn bind_any_subquery(
        &mut self,
        value: &ast::Expr,
        comparison: Comparison,
        query: &ast::Query,
        negated: bool,
    ) -> Result<Expr> {
        let (value, subquery) = (self.bind_row_value(value)?, self.bind_query(query)?);
        if value.len() != subquery.output.len() {
            let (value_count, column_count) =
                (pluralize(value.len() as u64, "value"), pluralize(subquery.output.len() as u64, "column"));
            return Err(syntax_error(format!("cannot compare {value_count} with a subquery that has {column_count}")));
        }
        let null_checks = self.build_null_checks(&value, comparison, &subquery)?;
        let null_checks =
            null_checks.into_iter().map(|null_check| self.register_subquery(null_check)).collect::<Vec<_>>();
        let subquery = self.reduce_to_min_max(&value, comparison, subquery)?;
        let columns = self.bind_context.to_column_exprs(&subquery.column_ids());
        let predicate = match &columns[..] {
            [_, _] if value.len() == 1 => {
                let comparisons =
                    columns.into_iter().map(|extreme| self.build_comparison(comparison, [value[0].clone(), extreme]));
                Expr::from_disjuncts(comparisons.collect::<Result<Vec<_>>>()?)
            }
            _ => self.build_row_comparison(comparison, value, columns)?,
        };
        let has_match =
            self.register_subquery(Subquery { plan: subquery.plan, kind: SubqueryKind::Exists, expr: predicate });
        let unknown = Expr::null(Type::Boolean);
        Ok(match negated {
            false => {
                Expr::from_disjuncts([has_match, Expr::from_conjuncts([Expr::from_disjuncts(null_checks), unknown])])
            }
            true => {
                Expr::from_conjuncts([!has_match].into_iter().chain(
                    null_checks.into_iter().map(|null_check| Expr::from_disjuncts([!null_check, unknown.clone()])),
                ))
            }
        })
    }

    /// Replaces `subquery` with its minimum, its maximum or both, if those determine the result of `comparison`.
    /// Otherwise returns it unchanged.
    fn reduce_to_min_max(
        &mut self,
        value: &[Expr],
        comparison: Comparison,
        subquery: BoundQuery,
    ) -> Result<BoundQuery> {
        let ([value], [(_, id)]) = (value, &subquery.output[..]) else { return Ok(subquery) };
        let column = self.bind_context.columns.to_expr(*id);
        // The order among text values may differ from their order when coerced for comparison with `value`.
        let has_consistent_order = !column.ty.is_text() || (column.ty == Type::TEXT && value.ty == Type::TEXT);
        let aggregate_names: &[&str] = match comparison {
            Comparison::Gt | Comparison::GtEq if has_consistent_order => &["min"],
            Comparison::Lt | Comparison::LtEq if has_consistent_order => &["max"],
            Comparison::NotEq if has_consistent_order => &["min", "max"],
            _ => return Ok(subquery),
        };
        let (mut aggregates, mut output) = (Vec::new(), Vec::new());
        for &name in aggregate_names {
            let Ok(Some(aggregate)) = typing::build_aggregate(name, vec![column.clone()]) else { return Ok(subquery) };
            output.push((name.to_owned(), self.bind_context.add_derived_column(name, aggregate.ty, [*id])));
            aggregates.push((output[output.len() - 1].1, aggregate));
        }
        Ok(BoundQuery {
            plan: subquery.plan.with_parent(LogicalNode::Aggregate { keys: Vec::new(), aggregates }),
            output,
        })
    }

    /// Returns EXISTS subqueries, at least one of which is true if and only if the comparison with some row of
    /// `subquery` is NULL. That is guaranteed only when the comparison is TRUE for no row.
    fn build_null_checks(
        &mut self,
        value: &[Expr],
        comparison: Comparison,
        subquery: &BoundQuery,
    ) -> Result<Vec<Subquery>> {
        if value.len() == 1 || comparison == Comparison::Eq {
            // With all keyed columns equal, only a further column can make the comparison NULL.
            let has_further_columns = value.len() > MAX_KEYED_NULL_CHECK_COLUMNS;
            let all_columns_mask = (1 << value.len().min(MAX_KEYED_NULL_CHECK_COLUMNS)) - 1;
            return (0..all_columns_mask + u32::from(has_further_columns))
                .map(|equality_mask| self.build_keyed_null_check(value, subquery, equality_mask))
                .collect();
        }
        let (plan, mapping) = self.bind_context.copy_plan(&subquery.plan, false)?;
        let ids: Vec<ColumnId> = subquery.column_ids().iter().map(|id| mapping[id]).collect();
        let value = self.duplicate_row(value)?;
        let predicate =
            self.build_row_comparison(comparison, value, self.bind_context.to_column_exprs(&ids))?.into_is_null();
        Ok(vec![Subquery { plan, kind: SubqueryKind::Exists, expr: predicate }])
    }

    /// Builds an EXISTS for a row that equals `value` in the columns set in `equality_mask`, and has a NULL on either
    /// side in every other keyed column. Those other columns are reduced to IS NULL flags and the rows are deduplicated,
    /// so each key matches only a few rows. The columns after the keyed ones must be equal or have a NULL.
    fn build_keyed_null_check(
        &mut self,
        value: &[Expr],
        subquery: &BoundQuery,
        equality_mask: u32,
    ) -> Result<Subquery> {
        let (plan, mapping) = self.bind_context.copy_plan(&subquery.plan, false)?;
        let (mut keys, mut conjuncts, mut further_nulls) = (Vec::new(), Vec::new(), Vec::new());
        for (column_index, (value, (name, id))) in
            self.duplicate_row(value)?.into_iter().zip(&subquery.output).enumerate()
        {
            let column = self.bind_context.columns.to_expr(mapping[id]);
            if column_index >= MAX_KEYED_NULL_CHECK_COLUMNS {
                keys.push(self.bind_context.add_computed_column(name, column));
                let column = self.bind_context.columns.to_expr(keys[column_index].0);
                let has_null = Expr::from_disjuncts([value.clone().into_is_null(), column.clone().into_is_null()]);
                conjuncts.push(Expr::from_disjuncts([
                    has_null.clone(),
                    self.build_comparison(Comparison::Eq, [value, column])?,
                ]));
                further_nulls.push(has_null);
                continue;
            }
            let is_key = equality_mask >> column_index & 1 == 1;
            let key = match is_key {
                true => self.bind_context.add_computed_column(name, column),
                false => self.bind_context.add_computed_column(&format!("{name}_is_null"), column.into_is_null()),
            };
            let column = self.bind_context.columns.to_expr(key.0);
            conjuncts.push(if is_key {
                self.build_comparison(Comparison::Eq, [value, column])?
            } else {
                Expr::from_disjuncts([value.into_is_null(), column])
            });
            keys.push(key);
        }
        if equality_mask.count_ones() as usize == MAX_KEYED_NULL_CHECK_COLUMNS {
            conjuncts.push(Expr::from_disjuncts(further_nulls));
        }
        let plan = plan.with_parent(LogicalNode::Aggregate { keys, aggregates: Vec::new() });
        Ok(Subquery { plan, kind: SubqueryKind::Exists, expr: Expr::from_conjuncts(conjuncts) })
    }
}
