//! Binds VALUES lists, and builds the constant tables and projections that other parts of the binder need.

use std::sync::Arc;

use sqlparser::ast;

use super::scope::Scope;
use super::set_operation::ColumnMatching;
use super::{Binder, BoundQuery, WithSpan, syntax_error};
use crate::expr::evaluate_constant;
use crate::plan::{Expr, LogicalNode, LogicalPlan};
use crate::runtime::Result;
use crate::runtime::message_format::pluralize;
use crate::sql::typing;
use crate::table::{Batch, Column, Field, MemoryTable, Table, Value};

impl Binder<'_> {
    /// Binds a VALUES list. `convert` is called with each value and its column index before column types are unified.
    pub(super) fn bind_values(
        &mut self,
        ast::Values { explicit_row: _, value_keyword: _, rows }: &ast::Values,
        convert: impl Fn(&Self, usize, Expr) -> Result<Expr>,
    ) -> Result<BoundQuery> {
        let column_count = rows.first().map_or(0, |row| row.content.len());
        let bind_row = |binder: &mut Self, row: &ast::Parens<Vec<ast::Expr>>| {
            if row.content.len() != column_count {
                let (actual, expected) = (pluralize(row.content.len() as u64, "value"), column_count);
                return Err(syntax_error(format!("this row has {actual}, and the first has {expected}")))
                    .with_span_of(row);
            }
            let cell = |(column_index, cell)| {
                binder.bind_expr(cell).and_then(|bound| convert(binder, column_index, bound)).with_span_of(cell)
            };
            row.content.iter().enumerate().map(cell).collect::<Result<Vec<Expr>>>()
        };
        let result = self.with_query_context(Scope::default(), |binder| {
            let cells: Vec<_> = binder
                .bind_row_level_clause("VALUES", |binder| rows.iter().map(|row| bind_row(binder, row)).collect())?;
            if cells.iter().flatten().all(|cell| cell.collect_columns().is_empty()) {
                binder.build_constant_rows(&cells, rows)
            } else {
                binder.build_computed_rows(cells)
            }
        });
        Ok(result?.0)
    }

    fn build_constant_rows(&mut self, cells: &[Vec<Expr>], rows: &[ast::Parens<Vec<ast::Expr>>]) -> Result<BoundQuery> {
        let build_column = |column_index: usize| {
            let (column, ty) =
                typing::coerce_to_common_type(cells.iter().map(|row| row[column_index].clone()).collect())
                    .with_span_of(&rows[0].content[column_index])?;
            let evaluate = |cell: &Expr| cell.as_literal().cloned().map_or_else(|| evaluate_constant(cell), Ok);
            let values =
                column.iter().zip(rows).map(|(cell, row)| evaluate(cell).with_span_of(&row.content[column_index]));
            Ok((Field::new(format_column_name(column_index), ty), values.collect::<Result<_>>()?))
        };
        let columns = (0..cells.first().map_or(0, Vec::len)).map(build_column).collect::<Result<_>>()?;
        self.scan_anonymous_table(build_constant_table(columns))
    }

    /// Builds rows that contain subqueries or outer references, as a UNION ALL of one-row projections.
    fn build_computed_rows(&mut self, cells: Vec<Vec<Expr>>) -> Result<BoundQuery> {
        let build_row_query = |mut row: Vec<Expr>| {
            self.bind_context.record_table()?;
            let plan = self.prepare_exprs(LogicalPlan::new_single_row(), &mut row)?;
            let named_exprs =
                row.into_iter().enumerate().map(|(column_index, cell)| (format_column_name(column_index), cell));
            Ok(self.build_projection(plan, named_exprs))
        };
        let row_queries = cells.into_iter().map(build_row_query).collect::<Result<_>>()?;
        self.build_union_all(row_queries, ColumnMatching::ByPosition)
    }

    /// Projects the named `exprs` over `plan`, allocating a new column for each.
    pub(super) fn build_projection(
        &mut self,
        plan: LogicalPlan,
        exprs: impl IntoIterator<Item = (String, Expr)>,
    ) -> BoundQuery {
        let (output, exprs) = (exprs.into_iter().map(|(name, expr)| {
            let (id, expr) = self.bind_context.add_computed_column(&name, expr);
            ((name, id), (id, expr))
        }))
        .unzip();
        BoundQuery { plan: plan.with_parent(LogicalNode::Project(exprs)), output }
    }

    /// Returns a query that scans all columns of `table`, which is shown as VALUES in EXPLAIN.
    pub(super) fn scan_anonymous_table(&mut self, table: Arc<dyn Table>) -> Result<BoundQuery> {
        let plan = self.bind_scan(table, "VALUES", None)?.plan;
        let output =
            plan.output_columns().into_iter().map(|id| (self.bind_context.columns[id].name.clone(), id)).collect();
        Ok(BoundQuery { plan, output })
    }
}

fn format_column_name(column_index: usize) -> String {
    format!("col{column_index}")
}

/// Builds an in-memory table from the field and the values of each column.
pub fn build_constant_table(columns: Vec<(Field, Vec<Value>)>) -> Arc<dyn Table> {
    let row_count = columns.first().map_or(0, |(_, values)| values.len());
    let batch = Batch::new(
        columns.iter().map(|(field, values)| Column::from_values(field.ty.physical_type(), values)),
        row_count,
    );
    Arc::new(MemoryTable::from_batch(columns.into_iter().map(|(field, _)| field).collect(), batch))
}
