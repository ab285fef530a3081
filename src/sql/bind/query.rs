//! Binds a complete query: WITH, the body, ORDER BY and LIMIT.

use sqlparser::ast::{self, LimitClause, SetExpr};

use super::scope::{Scope, format_name, is_same_name};
use super::{Binder, BoundQuery, WithSpan, reject_unsupported, syntax_error};
use crate::expr::evaluate_constant;
use crate::plan::{Expr, LogicalNode};
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::{limits, typing};
use crate::table::{Type, Value};

/// A CTE in scope. It is bound once, and each use after the first gets a copy of its scan.
pub struct CteBinding {
    pub name: String,
    /// `None` while the CTE's own definition is being bound under WITH RECURSIVE.
    pub query: Option<BoundQuery>,
    pub is_used: bool,
}

impl Binder<'_> {
    pub(super) fn bind_query(&mut self, ast_query: &ast::Query) -> Result<BoundQuery> {
        let outer_cte_count = self.ctes.len();
        let bound_query = self.with_depth_guard(|binder| binder.bind_query_clauses(ast_query));
        self.ctes.truncate(outer_cte_count);
        let bound_query = bound_query?;
        limits::check_plan_depth(&bound_query.plan).map(|()| bound_query)
    }

    fn bind_query_clauses(&mut self, query: &ast::Query) -> Result<BoundQuery> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        reject_unsupported([
            (!locks.is_empty(), "FOR UPDATE"),
            (for_clause.is_some(), "FOR XML or JSON"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the pipe operator"),
        ])?;
        if let Some(with) = with {
            self.bind_with_clause(with)?;
        }
        let BoundQuery { plan, output } = match (&**body, order_by) {
            (SetExpr::Select(select), order_by) => self.bind_select(select, order_by.as_ref())?,
            (body, None) => self.bind_query_body(body)?,
            (body, Some(order_by)) => {
                self.bind_query_body(body).and_then(|bound_query| self.bind_outer_order_by(bound_query, order_by))?
            }
        };
        let plan = match self.bind_limit_clause(limit_clause.as_ref(), fetch.as_ref())? {
            (0, None) => plan,
            (offset, limit) => plan.with_parent(LogicalNode::Limit { offset, limit }),
        };
        Ok(BoundQuery { plan, output })
    }

    pub(super) fn bind_query_body(&mut self, set_expr: &SetExpr) -> Result<BoundQuery> {
        match set_expr {
            SetExpr::Select(select) => self.bind_select(select, None),
            SetExpr::Query(query) => self.bind_query(query),
            SetExpr::SetOperation { .. } => self.bind_set_operations(set_expr),
            SetExpr::Values(values) => self.bind_values(values, |_, _, value| Ok(value)),
            SetExpr::Table(table) => match &**table {
                ast::Table { table_name: Some(name), schema_name: None } => self.bind_select_all_from(name),
                _ => Err(Error::unsupported("a schema")),
            },
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                let error = Error::unsupported("changing a table within a query");
                Err(error.with_help("write INSERT INTO table WITH … SELECT …"))
            }
        }
    }

    fn bind_with_clause(&mut self, ast::With { with_token: _, recursive, cte_tables }: &ast::With) -> Result<()> {
        let outer_cte_count = self.ctes.len();
        for ast::Cte { alias, query, from, materialized, closing_paren_token: _ } in cte_tables {
            reject_unsupported([(from.is_some(), "FROM after a WITH query")])?;
            let name = &alias.name;
            if self.ctes[outer_cte_count..].iter().any(|cte| is_same_name(&cte.name, &name.value)) {
                let message = format!("two WITH queries are named {}", format_name(&name.value));
                return Err(Error::new(ErrorKind::Name, message)).with_ident_span(name);
            }
            let (make_cte, cte_count) =
                (|query| CteBinding { name: name.value.clone(), query, is_used: false }, self.ctes.len());
            self.ctes.extend(recursive.then(|| make_cte(None)));
            let recursive_query = if *recursive { self.bind_recursive_cte(alias, query)? } else { None };
            let mut bound_query = recursive_query.map_or_else(|| self.bind_query(query), Ok)?;
            super::from::apply_column_aliases(bound_query.output.iter_mut().map(|(name, _)| name), alias)?;
            let materialization_hint = materialized.map(|hint| hint == ast::CteAsMaterialized::Materialized);
            bound_query.plan = self.bind_context.share_plan(&name.value, bound_query.plan, materialization_hint);
            self.ctes.truncate(cte_count);
            self.ctes.push(make_cte(Some(bound_query)));
        }
        Ok(())
    }

    /// Returns the query of the innermost CTE called `name`, if one is in scope.
    pub(super) fn resolve_cte(&mut self, name: &str) -> Result<Option<BoundQuery>> {
        let Some(cte) = self.ctes.iter_mut().rfind(|cte| is_same_name(&cte.name, name)) else { return Ok(None) };
        let Some(bound_query) = cte.query.clone() else {
            let error = syntax_error(format!("{} cannot refer to itself here", format_name(name)));
            return Err(error.with_help(
                "a recursive query must be SELECT … UNION [ALL] SELECT …, and only the last SELECT may refer to it",
            ));
        };
        if std::mem::replace(&mut cte.is_used, true) {
            self.copy_query(&bound_query).map(Some)
        } else {
            Ok(Some(bound_query))
        }
    }

    fn copy_query(&mut self, bound_query: &BoundQuery) -> Result<BoundQuery> {
        let (plan, mapping) = self.bind_context.copy_plan(&bound_query.plan, true)?;
        Ok(BoundQuery {
            plan,
            output: bound_query.output.iter().map(|(name, id)| (name.clone(), mapping[id])).collect(),
        })
    }

    /// Returns `(offset, limit)` from LIMIT, OFFSET and FETCH.
    fn bind_limit_clause(
        &mut self,
        clause: Option<&LimitClause>,
        fetch: Option<&ast::Fetch>,
    ) -> Result<(usize, Option<usize>)> {
        let (offset, limit) = match clause {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                reject_unsupported([(!limit_by.is_empty(), "LIMIT BY")])?;
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
            None => (None, None),
        };
        let limit = match (limit, fetch) {
            (Some(limit), Some(_)) => {
                return Err(syntax_error("a query cannot have both LIMIT and FETCH")).with_span_of(limit);
            }
            (limit, None) => self.bind_row_count(limit, "LIMIT")?,
            (None, Some(ast::Fetch { with_ties, percent, quantity })) => {
                reject_unsupported([(*with_ties, "FETCH … WITH TIES"), (*percent, "FETCH … PERCENT")])
                    .map_err(|error| error.with_help("filter by rank() or percent_rank() with QUALIFY"))?;
                if quantity.is_some() { self.bind_row_count(quantity.as_ref(), "FETCH")? } else { Some(1) }
            }
        };
        Ok((self.bind_row_count(offset, "OFFSET")?.unwrap_or(0), limit))
    }

    fn bind_row_count(&mut self, count: Option<&ast::Expr>, clause: &str) -> Result<Option<usize>> {
        let Some(count) = count else { return Ok(None) };
        let negative_count_error = |_| Error::new(ErrorKind::Value, format!("{clause} cannot be negative"));
        self.bind_integer_constant(count, clause)?
            .map(|count| usize::try_from(count).map_err(negative_count_error))
            .transpose()
            .with_span_of(count)
    }

    /// Evaluates the constant `expr` as an integer; `None` means NULL. `description` names it in error messages.
    pub(super) fn bind_integer_constant(&mut self, expr: &ast::Expr, description: &str) -> Result<Option<i64>> {
        let number = typing::build_cast(self.bind_constant(expr, description)?, Type::BigInt, false)
            .and_then(|cast| evaluate_constant(&cast));
        Ok(if let Value::Int(number) = number.with_span_of(expr)? { Some(number) } else { None })
    }

    /// Evaluates `expr` to a literal. Fails if it references a column; `description` names it in that error.
    pub(super) fn bind_constant(&mut self, expr: &ast::Expr, description: &str) -> Result<Expr> {
        let (bound, _) = self.with_query_context(Scope::default(), |binder| binder.bind_expr(expr))?;
        if !bound.collect_columns().is_empty() {
            return Err(Error::unsupported(format!("{description} that is not a constant"))).with_span_of(expr);
        }
        Ok(Expr::literal(evaluate_constant(&bound).with_span_of(expr)?, bound.ty))
    }
}

/// Returns whether `query` has no clauses around its body, such as WITH, ORDER BY or LIMIT.
pub fn has_only_body(query: &ast::Query) -> bool {
    let ast::Query { with, order_by, limit_clause, fetch, locks, for_clause, .. } = query;
    with.is_none()
        && order_by.is_none()
        && limit_clause.is_none()
        && fetch.is_none()
        && locks.is_empty()
        && for_clause.is_none()
}
