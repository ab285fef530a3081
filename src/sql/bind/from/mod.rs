//! Binds the FROM clause: tables, views, files and subqueries.

mod file_function;
mod join;
mod pivot;
mod series;
mod table_function;

use std::collections::HashMap;
use std::sync::Arc;

use sqlparser::ast::{self, Ident, NullInclusion, PivotValueSource, TableAlias, TableFactor};

use super::scope::{Scope, format_name, is_same_name, unknown_name_error};
use super::{Binder, BoundQuery, WithSpan, reject_unsupported, split_object_name, syntax_error};
use crate::plan::{ColumnInfo, ColumnOrigin, Expr, LogicalNode, LogicalPlan, Scan};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::syntax::Command;
use crate::sql::{ResolvedEntry, parse};
use crate::table::Table;

/// A plan, and the scope that names its columns.
pub struct Relation {
    pub plan: LogicalPlan,
    pub scope: Scope,
}

impl Binder<'_> {
    fn bind_table_factor(&mut self, factor: &TableFactor) -> Result<Relation> {
        let sampling_error = || Error::unsupported("TABLESAMPLE").with_help("write WHERE _line % n = 0, or use LIMIT");
        match factor {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                Err(sampling_error())
            }
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample: None,
                index_directives,
                inheritance,
            } => {
                reject_unsupported([
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a JSON path"),
                    (inheritance.is_some(), "ONLY"),
                ])?;
                let name = self.resolve_table_name(name)?;
                match args {
                    Some(arguments) => self.bind_table_function(&name, arguments, alias.as_ref()),
                    None => self.bind_named_table(&name, alias.as_ref()),
                }
                .with_ident_span(&name)
            }
            // As in DuckDB, a subquery can reference the preceding tables with or without LATERAL.
            TableFactor::Derived { lateral: _, subquery, alias, sample: None } => {
                let bound_query = self.bind_query(subquery)?;
                self.bind_derived_table(bound_query, None, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let relation = self.with_depth_guard(|binder| binder.bind_joined_tables(table_with_joins))?;
                if alias.is_none() {
                    return Ok(relation);
                }
                let bound_query = self.project_visible_columns(relation)?;
                self.bind_derived_table(bound_query, None, alias.as_ref())
            }
            TableFactor::Pivot { table, aggregate_functions, value_column, value_source, default_on_null, alias } => {
                let ([key], PivotValueSource::List(values), None) = (&value_column[..], value_source, default_on_null)
                else {
                    return Err(Error::unsupported("this PIVOT").with_help("write PIVOT (sum(x) FOR key IN (values))"));
                };
                let table = self.with_depth_guard(|binder| binder.bind_table_factor(table))?;
                let bound_query = self.bind_pivot(table, aggregate_functions, key, values)?;
                self.bind_derived_table(bound_query, None, alias.as_ref())
            }
            TableFactor::Unpivot {
                table,
                value: ast::Expr::Identifier(value),
                name,
                columns,
                null_inclusion,
                alias,
            } => {
                let table = self.with_depth_guard(|binder| binder.bind_table_factor(table))?;
                let bound_query = self.bind_unpivot(
                    table,
                    [name, value],
                    columns,
                    *null_inclusion == Some(NullInclusion::IncludeNulls),
                )?;
                self.bind_derived_table(bound_query, None, alias.as_ref())
            }
            TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => {
                Err(Error::unsupported("this UNPIVOT").with_help("write UNPIVOT (value FOR name IN (columns))"))
            }
            TableFactor::MatchRecognize { .. } => Err(Error::unsupported("MATCH_RECOGNIZE")),
            _ => Err(Error::unsupported("this table function")),
        }
    }

    /// Strips a `main` or `public` qualifier (the default schemas of DuckDB and PostgreSQL) from a known table's name.
    /// There are no schemas, so any other dotted name is treated as a single identifier.
    fn resolve_table_name(&self, name: &ast::ObjectName) -> Result<Ident> {
        let is_default_schema =
            |schema: &Ident| ["main", "public"].iter().any(|default| is_same_name(default, &schema.value));
        Ok(match &split_object_name(name)[..] {
            [schema, table] if is_default_schema(schema) && self.resolver.find_entry(&table.value)?.is_some() => {
                table.clone()
            }
            _ => join_name_parts(name),
        })
    }

    /// Binds `SELECT * FROM name`.
    pub(super) fn bind_select_all_from(&mut self, name: &Ident) -> Result<BoundQuery> {
        let relation = self.bind_named_table(name, None).with_ident_span(name)?;
        self.project_visible_columns(relation)
    }

    /// Resolves `name` as a CTE, a table or view, or a file, in that order. A single-quoted name is always a file.
    pub(super) fn bind_named_table(&mut self, name: &Ident, alias: Option<&TableAlias>) -> Result<Relation> {
        if name.quote_style == Some('\'') {
            return self.bind_file(&name.value, alias);
        }
        if let Some(bound_query) = self.resolve_cte(&name.value)? {
            return self.bind_derived_table(bound_query, Some(&name.value), alias);
        }
        match self.resolver.find_entry(&name.value)? {
            Some(ResolvedEntry::Table { name, table }) => self.bind_scan(table, &name, alias),
            Some(ResolvedEntry::View { sql }) => {
                let bound_query = self.bind_view(&name.value, &sql)?;
                self.bind_derived_table(bound_query, Some(&name.value), alias)
            }
            None if name.value.contains(['.', '/']) => self.bind_file(&name.value, alias),
            None => Err(self.unknown_table_error(&name.value)),
        }
    }

    pub(super) fn unknown_table_error(&self, name: &str) -> Error {
        let catalog_names = self.resolver.list_names();
        let error = unknown_name_error(
            "table",
            name,
            self.ctes.iter().map(|cte| &cte.name).chain(&catalog_names).map(String::as_str),
        );
        if error.help().is_some() { error } else { error.with_help("a file's path goes in single quotes") }
    }

    fn bind_file(&mut self, path: &str, alias: Option<&TableAlias>) -> Result<Relation> {
        self.bind_file_with_options(path, self.resolver.get_input_options(), alias)
    }

    pub(super) fn bind_scan(
        &mut self,
        table: Arc<dyn Table>,
        name: &str,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        self.bind_qualified_scan(table, name, name, alias)
    }

    /// Builds a scan of `table`. Its columns are qualified by `alias`, or else by `default_qualifier`.
    fn bind_qualified_scan(
        &mut self,
        table: Arc<dyn Table>,
        name: &str,
        default_qualifier: &str,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        self.bind_context.record_table()?;
        let qualifier = alias.map_or(default_qualifier, |alias| &alias.name.value);
        let mut fields = table.fields().to_vec();
        if let Some(alias) = alias {
            apply_column_aliases(
                fields.iter_mut().filter(|field| !field.is_hidden).map(|field| &mut field.name),
                alias,
            )?;
        }
        let (mut columns, mut entries) = (Vec::new(), Vec::new());
        for (column_index, field) in fields.into_iter().enumerate() {
            let origin = Some(ColumnOrigin { table: Arc::clone(&table), column_index });
            let info = ColumnInfo { name: field.name.clone(), qualifier: Some(qualifier.into()), ty: field.ty, origin };
            let id = self.bind_context.add_column(info, []);
            columns.push((id, column_index));
            entries.push((field.name, Expr::column(id, field.ty), field.is_hidden));
        }
        let scan = Scan { table, name: name.into(), alias: (qualifier != name).then(|| qualifier.into()), columns };
        Ok(Relation {
            plan: LogicalPlan::new(LogicalNode::Scan(scan), []),
            scope: Scope::from_table(Some(qualifier), entries),
        })
    }

    /// Wraps `bound_query` as a table qualified by `alias`, or else by `name`. New columns are allocated, so that
    /// EXPLAIN and diagnostics show the names that the outer query uses.
    pub(super) fn bind_derived_table(
        &mut self,
        bound_query: BoundQuery,
        name: Option<&str>,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        let BoundQuery { mut plan, mut output } = bound_query;
        let qualifier = alias.map(|alias| alias.name.value.as_str()).or(name);
        if let Some(alias) = alias {
            apply_column_aliases(output.iter_mut().map(|(name, _)| name), alias)?;
        }
        let mut projection = HashMap::new();
        if let LogicalNode::Project(exprs) = &mut plan.node {
            projection.extend(std::mem::take(exprs));
            plan = plan.inputs.remove(0);
        }
        let (mut exprs, mut entries) = (Vec::new(), Vec::new());
        for (name, inner_id) in output {
            let expr =
                projection.get(&inner_id).cloned().unwrap_or_else(|| self.bind_context.columns.to_expr(inner_id));
            let info =
                ColumnInfo { name: name.clone(), qualifier: qualifier.map(String::from), ty: expr.ty, origin: None };
            let id = self.bind_context.add_column(info, [inner_id]);
            entries.push((name, Expr::column(id, expr.ty), false));
            exprs.push((id, expr));
        }
        Ok(Relation {
            plan: plan.with_parent(LogicalNode::Project(exprs)),
            scope: Scope::from_table(qualifier, entries),
        })
    }

    /// Binds the `sql` of the view `name` in an empty scope, so that it cannot reference outer columns or CTEs.
    fn bind_view(&mut self, name: &str, sql: &str) -> Result<BoundQuery> {
        if self.expanding_views.contains(&name.to_lowercase()) {
            return Err(Error::new(ErrorKind::Name, format!("the view {} refers to itself", format_name(name))));
        }
        self.expanding_views.push(name.to_lowercase());
        let saved_scopes = (std::mem::take(&mut self.query_stack), std::mem::take(&mut self.ctes));
        let bound_query = parse(sql).and_then(|statements| match statements.first().map(|parsed| &parsed.command) {
            Some(Command::Query(query)) => self.bind_query(query),
            _ => Err(syntax_error("the definition is not a query")),
        });
        (self.query_stack, self.ctes) = saved_scopes;
        self.expanding_views.pop();
        bound_query.map_err(|error| match error.kind() {
            ErrorKind::Cancelled | ErrorKind::Limit => error.without_span(),
            kind => {
                let view_error = Error::new(kind, format!("in the view {}: {}", format_name(name), error.message()));
                error.help().into_iter().fold(view_error, Error::with_help)
            }
        })
    }
}

/// Joins the parts of a dotted `name` into one identifier, such as the path `sales.csv`.
fn join_name_parts(name: &ast::ObjectName) -> Ident {
    let append_part = |prefix: Ident, part: Ident| {
        Ident::with_span(prefix.span.union(&part.span), format!("{}.{}", prefix.value, part.value))
    };
    split_object_name(name).into_iter().reduce(append_part).unwrap_or_else(|| Ident::new(""))
}

/// Replaces the leading `names` with the column list of `alias`. Fails if that list is longer than `names`.
pub fn apply_column_aliases<'n>(names: impl Iterator<Item = &'n mut String>, alias: &TableAlias) -> Result<()> {
    let TableAlias { explicit: _, name, columns, at } = alias;
    let has_types = columns.iter().any(|column| column.data_type.is_some());
    reject_unsupported([(at.is_some(), "AT after an alias"), (has_types, "a type in a list of column names")])
        .with_ident_span(name)?;
    let renamed_count =
        names.zip(columns).map(|(name, column_alias)| name.clone_from(&column_alias.name.value)).count();
    match columns.get(renamed_count) {
        Some(extra) => {
            let message =
                format!("{} has only {}", format_name(&name.value), pluralize(renamed_count as u64, "column"));
            Err(syntax_error(message)).with_ident_span(&extra.name)
        }
        None => Ok(()),
    }
}
