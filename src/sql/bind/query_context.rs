//! The binder's state for one query block, and column name resolution across nested blocks.
//!
//! An aggregate, a window function or a subquery binds to a placeholder column, and is recorded in the
//! [`QueryContext`]. The plan is built afterwards, clause by clause, and each placeholder is computed just below the
//! first node that requires it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use sqlparser::ast::{self, Ident};

use super::expr::{Subqueries, Windows};
use super::scope::{Scope, format_name, unknown_name_error};
use super::select::{GroupingRewrite, NamedKeys, SelectListItem};
use super::{Binder, WithSpan, attach_span, syntax_error};
use crate::plan::{Aggregate, ColumnId, Expr, LogicalNode};
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Error, Result};
use crate::sql::syntax::to_byte_range;
use crate::sql::{limits, quote_string_literal};

#[derive(Default)]
pub struct QueryContext {
    pub scope: Scope,
    /// The select items bound so far.
    pub select_items: Vec<SelectListItem>,
    /// Maps each lowercase alias to the index of the first select item that has it.
    pub alias_indices: HashMap<String, usize>,
    pub named_keys: NamedKeys,
    pub aggregates: HashMap<Aggregate, ColumnId>,
    /// Window nodes that derived aggregates require below the aggregate. The group keys are added to their partitions.
    pub input_windows: Vec<LogicalNode>,
    /// The calls of `grouping`, with their arguments.
    pub grouping_calls: Vec<(ColumnId, Vec<Expr>)>,
    pub windows: Windows,
    pub subqueries: Subqueries,
    /// The columns referenced by the group keys. `Some` while binding the clauses after GROUP BY, except in aggregate
    /// arguments. Any other column is shadowed by an alias with the same name: `SELECT sum(x) AS x … HAVING x > 0`.
    pub group_key_columns: Option<HashSet<ColumnId>>,
    /// Set once the aggregate node has been added to the plan.
    pub grouping: Option<GroupingRewrite>,
    /// Whether any expression referenced this query block. Set when the context is popped.
    pub was_referenced: bool,
}

/// An expression's reference to a column.
#[derive(Clone)]
pub struct ColumnReference {
    pub column: ColumnId,
    pub kind: ReferenceKind,
    /// The level of the query that defines `column`.
    pub level: usize,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    Column,
    Aggregate,
    Window,
    Subquery,
}

impl Binder<'_> {
    /// Runs `bind` in a new query context with `scope`. Returns its result and the popped context.
    pub(super) fn with_query_context<T>(
        &mut self,
        scope: Scope,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, QueryContext)> {
        let first_reference = self.references.len();
        self.query_stack.push(QueryContext { scope, ..QueryContext::default() });
        let result = bind(self);
        let was_referenced = self.remove_references(first_reference, self.current_level());
        let query_context = self.query_stack.pop().unwrap_or_default();
        Ok((result?, QueryContext { was_referenced, ..query_context }))
    }

    /// Removes the references to the query at `level`, from `first_reference` on. Returns whether there were any.
    pub(super) fn remove_references(&mut self, first_reference: usize, level: usize) -> bool {
        self.references.extract_if(first_reference.., |reference| reference.level == level).count() > 0
    }

    pub(super) fn current_level(&self) -> usize {
        self.query_stack.len() - 1
    }

    pub(super) fn current_query_mut(&mut self) -> &mut QueryContext {
        let level = self.current_level();
        &mut self.query_stack[level]
    }

    /// Records a reference to `column` of the current query, and returns the column expression.
    pub(super) fn add_reference(&mut self, column: ColumnId, kind: ReferenceKind, span: Range<usize>) -> Expr {
        self.references.push(ColumnReference { column, kind, level: self.current_level(), span });
        self.bind_context.columns.to_expr(column)
    }

    /// Fails if a reference from `first_reference` on targets the query at `level` and has one of `forbidden_kinds`.
    pub(super) fn reject_references(
        &self,
        first_reference: usize,
        level: usize,
        forbidden_kinds: &[ReferenceKind],
        clause_name: &str,
    ) -> Result<()> {
        let is_forbidden =
            |reference: &&ColumnReference| reference.level == level && forbidden_kinds.contains(&reference.kind);
        let Some(reference) = self.references[first_reference..].iter().find(is_forbidden) else { return Ok(()) };
        let (description, filter_clause) = match reference.kind {
            ReferenceKind::Aggregate => ("an aggregate", "HAVING"),
            _ => ("a window function", "QUALIFY"),
        };
        let hint = match clause_name {
            "WHERE" | "HAVING" => format!("filter by it with {filter_clause}"),
            _ => "compute it in a subquery".into(),
        };
        Err(attach_span(syntax_error(format!("{description} is not allowed in {clause_name}")).with_help(hint), || {
            reference.span.clone()
        }))
    }

    /// Runs `bind` for a `clause` that is evaluated per row, and rejects aggregates and window functions in it.
    pub(super) fn bind_row_level_clause<T>(
        &mut self,
        clause: &str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let first_reference = self.references.len();
        let result = bind(self)?;
        self.reject_references(
            first_reference,
            self.current_level(),
            &[ReferenceKind::Aggregate, ReferenceKind::Window],
            clause,
        )?;
        Ok(result)
    }

    /// Returns a copy of a select item of the query at `level`, and records its references again.
    pub(super) fn copy_select_item(&mut self, level: usize, item_index: usize) -> Result<Expr> {
        let SelectListItem { expr, references, .. } = &self.query_stack[level].select_items[item_index];
        if self.depth + limits::compute_expr_depth(expr) > limits::MAX_DEPTH {
            return Err(limits::depth_limit_error());
        }
        let expr = self.bind_context.duplicate_expr(expr)?;
        self.references.extend_from_within(references.clone());
        Ok(expr)
    }

    /// Resolves the column name `path`. Searches the queries innermost first, and in each the columns before aliases.
    pub(super) fn bind_column_reference(&mut self, path: &[Ident]) -> Result<Expr> {
        let span = to_byte_range(path[0].span).start..to_byte_range(path[path.len() - 1].span).end;
        let (table, name) = match path {
            [name] => (None, name),
            [table, name] => (Some(table), name),
            _ => return Err(Error::unsupported("a name of more than two parts").with_span(span)),
        };
        let qualifier = table.map(|table| table.value.as_str());
        for level in (0..self.query_stack.len()).rev() {
            let QueryContext { scope, alias_indices, group_key_columns, .. } = &self.query_stack[level];
            let mut resolved =
                scope.find_column(qualifier, &name.value).map_err(|error| error.with_span(span.clone()))?;
            if let (None, Some(table)) = (resolved, qualifier) {
                // A subquery renames conflicting output columns to `table.name`.
                resolved = scope.find_column(None, &format!("{table}.{}", name.value))?;
            }
            let alias = alias_indices.get(&name.value.to_lowercase()).filter(|_| table.is_none());
            let is_ungrouped = |expr: &Expr| {
                group_key_columns
                    .as_ref()
                    .is_some_and(|key_columns| expr.collect_columns().iter().any(|id| !key_columns.contains(id)))
            };
            match (resolved.filter(|(_, expr)| alias.is_none() || !is_ungrouped(expr)), alias) {
                (Some((_, expr)), _) => {
                    let to_reference =
                        |column| ColumnReference { column, kind: ReferenceKind::Column, level, span: span.clone() };
                    self.references.extend(expr.collect_columns().into_iter().map(to_reference));
                    return Ok(expr.clone());
                }
                (None, Some(&item_index)) => return self.copy_select_item(level, item_index),
                (None, None) => {}
            }
        }
        Err(self.unknown_column_error(table, name))
    }

    fn unknown_column_error(&self, table: Option<&Ident>, name: &Ident) -> Error {
        let scopes = || self.query_stack.iter().rev().map(|query_context| &query_context.scope);
        if let Some(Err(error)) = table.map(|table| self.check_table_in_scope(table, 0)) {
            return error;
        }
        let table = table.map(|table| table.value.as_str());
        let items = self
            .query_stack
            .iter()
            .rev()
            .flat_map(|query_context| &query_context.select_items)
            .filter(|item| item.is_aliased);
        let aliases = items.map(|item| item.name.as_str()).filter(|_| table.is_none());
        let candidates: Vec<&str> = scopes().flat_map(|scope| scope.column_names(table)).chain(aliases).collect();
        let kind = table.map_or("column".into(), |table| format!("column of {}", format_name(table)));
        let mut error = unknown_name_error(&kind, &name.value, candidates.iter().copied());
        let suggestions: Vec<String> = scopes().flat_map(|scope| scope.suggest_qualified_names(&name.value)).collect();
        if !suggestions.is_empty() {
            error = error.with_help(format!("did you mean {}?", suggestions.join(" or ")));
        } else if name.quote_style == Some('"')
            && table.is_none()
            && !error.help().is_some_and(|help| help.ends_with('?'))
        {
            error = error.with_help(format!(
                "text goes in single quotes: {}",
                escape_control_chars(&quote_string_literal(&name.value))
            ));
        }
        error.with_span(to_byte_range(name.span))
    }

    /// Fails unless `table` is in the scope of the query at `level`, or of one nested in it.
    pub(super) fn check_table_in_scope(&self, table: &ast::Ident, level: usize) -> Result<()> {
        let scopes = self.query_stack[level..].iter().rev().map(|query_context| &query_context.scope);
        if scopes.clone().any(|scope| scope.has_table(&table.value)) {
            return Ok(());
        }
        Err(unknown_name_error("table in FROM", &table.value, scopes.flat_map(Scope::tables))).with_ident_span(table)
    }
}
