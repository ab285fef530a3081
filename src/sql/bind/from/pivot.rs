//! Binds PIVOT and UNPIVOT with explicit IN lists.

use std::collections::BTreeSet;

use sqlparser::ast::{self, ExprWithAlias, Ident};

use super::Relation;
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind, LogicalNode};
use crate::runtime::Result;
use crate::sql::bind::query_context::ReferenceKind;
use crate::sql::bind::select::derive_column_name;
use crate::sql::bind::values::build_constant_table;
use crate::sql::bind::{Binder, BoundQuery, WithSpan, syntax_error};
use crate::sql::typing;
use crate::table::{Field, Type, Value};

impl Binder<'_> {
    /// Groups `table` by the columns that the PIVOT clause does not reference. Each of `aggregates` is computed once
    /// per entry of `values`, filtered to the rows whose `key` equals that value.
    pub(super) fn bind_pivot(
        &mut self,
        table: Relation,
        aggregates: &[ExprWithAlias],
        key: &ast::Expr,
        values: &[ExprWithAlias],
    ) -> Result<BoundQuery> {
        let result = self.with_query_context(table.scope, |binder| {
            let key = binder.bind_row_level_clause("PIVOT", |binder| binder.bind_expr(key))?;
            let (mut used_columns, mut filtered_aggregates, mut columns) =
                (key.collect_columns(), Vec::new(), Vec::new());
            for value in values {
                let pair =
                    [binder.bind_context.duplicate_expr(&key)?, binder.bind_constant(&value.expr, "a value of PIVOT")?];
                let matches_value = binder.build_comparison(Comparison::NotDistinct, pair).with_span_of(&value.expr)?;
                for aggregate in aggregates {
                    let (first_reference, level) = (binder.references.len(), binder.current_level());
                    let expr = binder.bind_expr(&aggregate.expr)?;
                    binder.reject_references(first_reference, level, &[ReferenceKind::Window], "PIVOT")?;
                    let mut calls: Vec<_> = binder.current_query_mut().aggregates.drain().collect();
                    let has_only_aggregates = binder.references[first_reference..]
                        .iter()
                        .all(|reference| reference.kind == ReferenceKind::Aggregate);
                    if calls.is_empty()
                        || !has_only_aggregates
                        || !binder.current_query_mut().input_windows.is_empty()
                        || !binder.current_query_mut().grouping_calls.is_empty()
                    {
                        return Err(syntax_error("PIVOT requires a simple aggregate here, such as sum(x)"))
                            .with_span_of(&aggregate.expr);
                    }
                    calls.sort_by_key(|(_, id)| *id);
                    for (mut call, id) in calls {
                        used_columns.extend(call.exprs().flat_map(Expr::collect_columns));
                        call.filter =
                            Some(Expr::from_conjuncts(call.filter.into_iter().chain([matches_value.clone()])));
                        filtered_aggregates.push((id, call));
                    }
                    let needs_suffix = aggregates.len() > 1 || aggregate.alias.is_some();
                    columns.push((
                        if needs_suffix {
                            format!("{}_{}", format_label(value), format_label(aggregate))
                        } else {
                            format_label(value)
                        },
                        expr,
                    ));
                }
            }
            let unused_columns = binder.find_unused_columns(&used_columns);
            let plan = binder
                .prepare_exprs(table.plan, filtered_aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut()))?;
            let group_keys: Vec<_> = unused_columns
                .into_iter()
                .map(|(name, expr)| binder.bind_context.add_computed_column(&name, expr))
                .collect();
            let key_columns = group_keys.iter().map(|(id, _)| {
                (binder.bind_context.columns[*id].name.clone(), binder.bind_context.columns.to_expr(*id))
            });
            let columns: Vec<_> = key_columns.chain(columns).collect();
            Ok(binder.build_projection(
                plan.with_parent(LogicalNode::Aggregate { keys: group_keys, aggregates: filtered_aggregates }),
                columns,
            ))
        });
        Ok(result?.0)
    }

    /// Joins each row of `table` to one row per entry of `columns`, and selects that column's value with a CASE.
    pub(super) fn bind_unpivot(
        &mut self,
        table: Relation,
        [name, value]: [&Ident; 2],
        columns: &[ExprWithAlias],
        keeps_nulls: bool,
    ) -> Result<BoundQuery> {
        let labels = columns.iter().map(|column| format_label(column).as_str().into()).collect();
        let indices = (0..columns.len() as i64).map(Value::Int).collect();
        let column_list = self.scan_anonymous_table(build_constant_table(vec![
            (Field::new(&name.value, Type::TEXT), labels),
            (Field::new("column_index", Type::BigInt), indices),
        ]))?;
        let [label, column_index] = [0, 1].map(|index| self.bind_context.columns.to_expr(column_list.output[index].1));
        let result = self.with_query_context(table.scope, |binder| {
            let (first_reference, mut branches, mut used_columns) =
                (binder.references.len(), Vec::new(), BTreeSet::new());
            for (index, column) in columns.iter().enumerate() {
                let column = binder.bind_row_level_clause("UNPIVOT", |binder| binder.bind_expr(&column.expr))?;
                used_columns.extend(column.collect_columns());
                branches
                    .push((Expr::compare(Comparison::Eq, column_index.clone(), Expr::integer(index as i64)), column));
            }
            let mut selected_value = binder
                .defer_on_type_error(first_reference, typing::build_case(branches, None))
                .with_ident_span(value)?;
            let plan = binder.prepare_exprs(table.plan, [&mut selected_value])?;
            let plan = plan.join(column_list.plan, Join::new_implicit(JoinKind::Left, Expr::boolean(true)));
            let plan = plan.filter((!keeps_nulls).then(|| !selected_value.clone().into_is_null()));
            let columns = binder
                .find_unused_columns(&used_columns)
                .into_iter()
                .chain([(name.value.clone(), label), (value.value.clone(), selected_value)]);
            Ok(binder.build_projection(plan, columns))
        });
        Ok(result?.0)
    }

    /// Returns the columns of `*` that reference none of `used_columns`.
    fn find_unused_columns(&mut self, used_columns: &BTreeSet<ColumnId>) -> Vec<(String, Expr)> {
        let unused = self
            .current_query_mut()
            .scope
            .expand_wildcard(None)
            .filter(|(_, expr)| expr.collect_columns().is_disjoint(used_columns));
        unused.map(|(entry, expr)| (entry.name.clone(), expr.clone())).collect()
    }
}

/// Returns the alias of a PIVOT or UNPIVOT item, or else its text without quotes.
fn format_label(ExprWithAlias { expr, alias }: &ExprWithAlias) -> String {
    match (alias, expr) {
        (Some(alias), _) => alias.value.clone(),
        (None, ast::Expr::Value(literal)) => literal.clone().into_string().unwrap_or_else(|| literal.to_string()),
        (None, expr) => derive_column_name(expr),
    }
}
