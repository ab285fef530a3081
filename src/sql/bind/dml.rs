//! Binds INSERT, UPDATE and DELETE. Each becomes a query whose result the session stores in the target table.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::ast::{self, Ident, SetExpr, TableAlias};

use super::from::Relation;
use super::query::has_only_body;
use super::scope::format_name;
use super::set_operation::ColumnMatching;
use super::statement::{build_table_alias, resolve_column_index};
use super::{Binder, BoundQuery, WithSpan, syntax_error};
use crate::catalog::StoredTable;
use crate::expr::{as_constant_comparison, evaluate_constant};
use crate::plan::{Comparison, Expr, LogicalPlan, Op};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::{ResolvedEntry, Statement, typing};
use crate::table::{Decimal, Field, MemoryTable, Table, Type, Value};

impl Binder<'_> {
    pub(super) fn bind_insert(
        &mut self,
        table: &Ident,
        columns: &[Ident],
        by_name: bool,
        query: &ast::Query,
    ) -> Result<Statement> {
        let (name, target) = self.resolve_dml_target(table)?;
        let fields = target.table.fields();
        let mut column_indices = resolve_column_indices(columns, fields)?;
        if columns.is_empty() {
            column_indices.extend((0..fields.len()).filter(|&index| !fields[index].is_hidden));
        }
        let bound_query = match &*query.body {
            // Coerce each value directly to its target column's type, without unifying it with the other rows.
            SetExpr::Values(values) if has_only_body(query) && !by_name => {
                self.bind_values(values, |binder, index, value| match column_indices.get(index) {
                    Some(&column_index) => {
                        binder.coerce_for_assignment(value, &fields[column_index], target.has_declared_types)
                    }
                    None => Ok(value),
                })?
            }
            _ => self.bind_query(query)?,
        };
        if by_name {
            column_indices = resolve_column_indices(
                &bound_query.output.iter().map(|(name, _)| Ident::new(name)).collect::<Vec<_>>(),
                fields,
            )?;
        }
        if column_indices.len() != bound_query.output.len() {
            let (column_count, value_count) =
                (pluralize(column_indices.len() as u64, "column"), pluralize(bound_query.output.len() as u64, "value"));
            let error = syntax_error(format!("INSERT supplies {value_count} for {column_count}"));
            return Err(error.with_help(format!("name the columns: INSERT INTO {} (a, b) …", format_name(&name))))
                .with_ident_span(table);
        }
        let mut exprs: Vec<Expr> = fields.iter().map(|field| Expr::null(field.ty)).collect();
        for (column_index, value) in
            column_indices.into_iter().zip(self.bind_context.to_column_exprs(&bound_query.column_ids()))
        {
            exprs[column_index] =
                self.coerce_for_assignment(value, &fields[column_index], target.has_declared_types)?;
        }
        let types: Vec<Type> = exprs.iter().map(|expr| expr.ty).collect();
        let inserted_rows = self.project_table_columns(bound_query.plan, fields, exprs);
        if types.iter().zip(fields).all(|(ty, field)| *ty == field.ty) {
            return Ok(Statement::Insert { table: name, query: self.finish_query(inserted_rows)? });
        }
        let existing_rows = self.bind_scan(target.table.clone(), &name, None)?.plan;
        let widened = self
            .bind_context
            .to_column_exprs(&existing_rows.output_columns())
            .into_iter()
            .zip(types)
            .map(|(column, ty)| self.coerce_to_type(column, ty));
        let widened = widened.collect::<Result<_>>()?;
        let existing_rows = self.project_table_columns(existing_rows, fields, widened);
        let bound_query = self.build_union_all(vec![existing_rows, inserted_rows], ColumnMatching::ByPosition)?;
        Ok(Statement::ReplaceRows { table: name, query: self.finish_query(bound_query)? })
    }

    pub(super) fn bind_update(
        &mut self,
        table: &Ident,
        alias: Option<&Ident>,
        assignments: &[(Ident, ast::Expr)],
        condition: Option<&ast::Expr>,
    ) -> Result<Statement> {
        self.bind_table_rewrite(table, alias, condition, |binder, target, plan, is_selected, exprs| {
            let fields = target.table.fields();
            let columns: Vec<Ident> = assignments.iter().map(|(column, _)| column.clone()).collect();
            for (column_index, (_, value)) in resolve_column_indices(&columns, fields)?.into_iter().zip(assignments) {
                let new_value = binder.bind_row_level_clause("UPDATE", |binder| binder.bind_expr(value))?;
                let new_value = binder
                    .coerce_for_assignment(new_value, &fields[column_index], target.has_declared_types)
                    .with_span_of(value)?;
                let (ty, old_value) = (new_value.ty, binder.coerce_to_type(exprs[column_index].clone(), new_value.ty)?);
                exprs[column_index] =
                    Expr::call(Op::Case, [binder.bind_context.duplicate_expr(&is_selected)?, new_value, old_value], ty);
            }
            binder.prepare_exprs(plan, exprs)
        })
    }

    pub(super) fn bind_delete(
        &mut self,
        table: &Ident,
        alias: Option<&Ident>,
        condition: Option<&ast::Expr>,
    ) -> Result<Statement> {
        self.bind_table_rewrite(table, alias, condition, |binder, _, plan, is_selected, _| {
            binder.build_filter(plan, vec![Expr::compare(Comparison::Distinct, is_selected, Expr::boolean(true))])
        })
    }

    /// Binds an UPDATE or DELETE as a query that returns the new contents of the table, or of its affected chunks.
    /// `apply_change` is called with their scan, the WHERE predicate, and one expression per column, which it may
    /// replace.
    fn bind_table_rewrite(
        &mut self,
        table: &Ident,
        table_alias: Option<&Ident>,
        condition: Option<&ast::Expr>,
        apply_change: impl FnOnce(&mut Self, &StoredTable, LogicalPlan, Expr, &mut [Expr]) -> Result<LogicalPlan>,
    ) -> Result<Statement> {
        let (name, target) = self.resolve_dml_target(table)?;
        let table_alias = table_alias.map(|name| build_table_alias(name, &[]));
        let chunk_range = self.find_affected_chunks(&target, &name, table_alias.as_ref(), condition)?;
        let scanned_table = match chunk_range.clone() {
            Some(range) => {
                Arc::new(MemoryTable::new(target.table.fields().to_vec(), target.table.chunks()[range].to_vec()))
            }
            None => Arc::clone(&target.table),
        };
        let Relation { plan, scope } = self.bind_scan(scanned_table, &name, table_alias.as_ref())?;
        let mut exprs = self.bind_context.to_column_exprs(&plan.output_columns());
        let (plan, _) = self.with_query_context(scope, |binder| {
            let is_selected = Expr::from_conjuncts(
                binder.bind_row_level_clause("WHERE", |binder| binder.bind_optional_conjuncts(condition))?,
            );
            apply_change(binder, &target, plan, is_selected, &mut exprs)
        })?;
        let bound_query = self.project_table_columns(plan, target.table.fields(), exprs);
        let query = self.finish_query(bound_query)?;
        Ok(match chunk_range {
            Some(chunk_range) => Statement::ReplaceChunks { table: name, chunk_range, query },
            None => Statement::ReplaceRows { table: name, query },
        })
    }

    /// Returns the only chunks of `target` that need rewriting, if `condition` equates a unique key with constants.
    fn find_affected_chunks(
        &mut self,
        target: &StoredTable,
        name: &str,
        alias: Option<&TableAlias>,
        condition: Option<&ast::Expr>,
    ) -> Result<Option<Range<usize>>> {
        if target.constraints.unique_keys().next().is_none() {
            return Ok(None);
        }
        let Relation { plan, scope } = self.bind_scan(target.table.clone(), name, alias)?;
        let (conjuncts, _) = self.with_query_context(scope, |binder| binder.bind_optional_conjuncts(condition))?;
        let column_ids = plan.output_columns();
        let to_column_value = |(subject, comparison, value): (&Expr, _, _)| {
            let column_index = column_ids.iter().position(|&id| subject.as_column() == Some(id))?;
            (comparison == Comparison::Eq).then_some((column_index, value))
        };
        let values: Vec<(usize, &Value)> =
            conjuncts.iter().filter_map(as_constant_comparison).filter_map(to_column_value).collect();
        target.find_chunk_range(&values, self.context)
    }

    fn resolve_dml_target(&self, table: &Ident) -> Result<(String, StoredTable)> {
        match self.resolver.find_entry(&table.value)? {
            Some(ResolvedEntry::Table { name, .. }) => self.resolver.resolve_target(&name).map(|target| (name, target)),
            Some(ResolvedEntry::View { .. }) => Err(Error::new(
                ErrorKind::Name,
                format!("{} is a view, and cannot be changed", format_name(&table.value)),
            )),
            None => Err(self.unknown_table_error(&table.value)),
        }
        .with_ident_span(table)
    }

    fn project_table_columns(&mut self, plan: LogicalPlan, fields: &[Field], exprs: Vec<Expr>) -> BoundQuery {
        self.build_projection(plan, fields.iter().map(|field| field.name.clone()).zip(exprs))
    }

    /// Casts `value` to the type that `field` will have after the assignment. An inferred numeric type is widened so
    /// that no digits are lost; a declared type never changes.
    fn coerce_for_assignment(&self, mut value: Expr, field: &Field, has_declared_type: bool) -> Result<Expr> {
        if has_declared_type || !(field.ty.is_number() || field.ty == Type::Null) {
            return self.coerce_to_type(value, field.ty);
        }
        if let Some(Value::Text(text)) = value.as_literal().filter(|_| field.ty.is_number()) {
            value = typing::parse_number(text.trim()).unwrap_or(value);
        }
        let get_scale = |ty: Type| ty.as_decimal().map(|decimal| decimal.scale);
        let fits_column = value.as_literal().is_some()
            && get_scale(value.ty)
                .zip(get_scale(field.ty))
                .is_some_and(|(value_scale, column_scale)| value_scale <= column_scale)
            && self.coerce_to_type(value.clone(), field.ty).and_then(|cast| evaluate_constant(&cast)).is_ok();
        let ty = match field.ty {
            Type::Null => value.ty,
            ty if fits_column || !value.ty.is_number() => ty,
            // Keep the display scale, so that existing values are formatted as before.
            ty => match typing::unify_types(ty, value.ty)? {
                Type::Decimal(wider) => Type::Decimal(Decimal {
                    display_scale: ty.as_decimal().map_or(0, |decimal| decimal.display_scale),
                    ..wider
                }),
                wider => wider,
            },
        };
        self.coerce_to_type(value, ty)
    }
}

/// Returns the index in `fields` of each of `columns`. Fails on an unknown or duplicate name.
fn resolve_column_indices(columns: &[Ident], fields: &[Field]) -> Result<Vec<usize>> {
    let mut is_assigned = vec![false; fields.len()];
    let resolve_column = |column: &Ident| match resolve_column_index(column, fields)? {
        column_index if !std::mem::replace(&mut is_assigned[column_index], true) => Ok(column_index),
        _ => Err(Error::new(ErrorKind::Name, format!("{} is named twice", format_name(&column.value))))
            .with_ident_span(column),
    };
    columns.iter().map(resolve_column).collect()
}
