//! The binder: translates a syntax tree into a typed logical plan.
//!
//! The plan mirrors the query text. Reordering, predicate pushdown and column pruning are left to the planner. Syntax
//! tree structs are destructured exhaustively, so that an unimplemented clause is rejected rather than ignored.

mod deferred_error;
mod describe;
mod dml;
mod expr;
mod from;
mod key_warnings;
mod query;
mod query_context;
mod recursive;
mod scope;
mod select;
mod set_operation;
mod statement;
mod values;

use std::ops::Range;

use query::CteBinding;
use query_context::{ColumnReference, QueryContext};
use sqlparser::ast::{self, Spanned};

use super::bind_context::BindContext;
use super::syntax::to_byte_range;
use super::{CatalogResolver, ParsedStatement, Statement, limits};
use crate::plan::{ColumnId, LogicalPlan};
use crate::runtime::{Context, Error, ErrorKind, Result};

/// Resolves a statement's names and types.
///
/// A file column whose type has not been inferred yet has type NULL. The plan's scans still list the required columns;
/// the caller infers their types, and then binds the statement again.
pub fn bind(parsed: &ParsedStatement, resolver: &dyn CatalogResolver, context: &Context) -> Result<Statement> {
    let mut binder = Binder {
        resolver,
        context,
        bind_context: BindContext::default(),
        query_stack: Vec::new(),
        references: Vec::new(),
        ctes: Vec::new(),
        expanding_views: Vec::new(),
        depth: 0,
        now: jiff::Timestamp::now(),
    };
    limits::with_large_stack(move || binder.bind_statement(&parsed.command))
        .map_err(|error| parsed.balance_error_span(error))
}

struct Binder<'a> {
    resolver: &'a dyn CatalogResolver,
    context: &'a Context,
    bind_context: BindContext,
    /// The enclosing queries, outermost first. An index into this stack is a query's *level*.
    query_stack: Vec<QueryContext>,
    /// The column references made by the expressions of those queries, in binding order.
    references: Vec<ColumnReference>,
    /// The CTEs in scope, innermost last.
    ctes: Vec<CteBinding>,
    /// Lowercase names of the views being expanded, for cycle detection.
    expanding_views: Vec<String>,
    depth: usize,
    /// The value of `now()` for the entire statement.
    now: jiff::Timestamp,
}

/// A [`Query`](crate::plan::Query) whose column table is still owned by the binder.
#[derive(Clone)]
struct BoundQuery {
    plan: LogicalPlan,
    output: Vec<(String, ColumnId)>,
}

impl BoundQuery {
    fn column_ids(&self) -> Vec<ColumnId> {
        self.output.iter().map(|(_, id)| *id).collect()
    }
}

impl Binder<'_> {
    /// Runs `bind` one recursion level deeper, after checking for cancellation and the depth limit.
    fn with_depth_guard<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.context.check_cancelled()?;
        if self.depth > limits::MAX_DEPTH {
            return Err(limits::depth_limit_error());
        }
        self.depth += 1;
        let result = limits::with_large_stack(|| bind(self));
        self.depth -= 1;
        result
    }
}

fn compute_span(node: &impl Spanned) -> Range<usize> {
    to_byte_range(node.span())
}

/// Attaches `span` to `error`, unless the error already has one. An empty span means unknown, and is ignored.
fn attach_span(error: Error, span: impl FnOnce() -> Range<usize>) -> Error {
    let span = error.span().unwrap_or_else(span);
    if span.is_empty() { error } else { error.with_span(span) }
}

/// Attaches a source span to the error of a `Result`.
trait WithSpan {
    /// Attaches the span of `node`. Computing it traverses the subtree, so that is done only on error.
    fn with_span_of(self, node: &impl Spanned) -> Self;

    fn with_ident_span(self, name: &ast::Ident) -> Self;
}

impl<T> WithSpan for Result<T> {
    fn with_span_of(self, node: &impl Spanned) -> Self {
        self.map_err(|error| attach_span(error, || compute_span(node)))
    }

    fn with_ident_span(self, name: &ast::Ident) -> Self {
        self.map_err(|error| attach_span(error, || to_byte_range(name.span)))
    }
}

/// Builds the error for a statement that parses but is not valid SQL.
fn syntax_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Syntax, message)
}

/// Fails with an unsupported-feature error for the first `(is_present, name)` entry of `clauses` that is present.
fn reject_unsupported<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    clauses.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

/// Returns the identifiers of a dot-separated `name`.
fn split_object_name(name: &ast::ObjectName) -> Vec<ast::Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

fn strip_parentheses(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
