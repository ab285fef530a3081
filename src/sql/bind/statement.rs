//! Dispatches on the statement kind, and binds CREATE, DROP, SET and COPY.

use std::collections::HashSet;

use sqlparser::ast::{self, Ident, TableAlias, TableAliasColumnDef};

use super::expr::resolve_data_type;
use super::from::apply_column_aliases;
use super::scope::{format_name, is_same_name, unknown_name_error};
use super::values::build_constant_table;
use super::{Binder, BoundQuery, WithSpan, key_warnings};
use crate::plan::Query;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::syntax::{Command, RowSource, TableDefinition};
use crate::sql::{CreateTable, OnCreateConflict, Statement, limits};
use crate::table::Field;

impl Binder<'_> {
    pub(super) fn bind_statement(&mut self, command: &Command) -> Result<Statement> {
        Ok(match command {
            Command::Query(query) => Statement::Query(self.bind_top_level_query(query)?),
            Command::Explain(options, query) => Statement::Explain(*options, self.bind_top_level_query(query)?),
            Command::Describe(source) => self.bind_describe(source)?,
            Command::Summarize(source) => self.bind_summarize(source)?,
            Command::ShowTables => self.bind_show_tables()?,
            Command::CreateTable { name, on_conflict, definition } => {
                self.bind_create_table(name, *on_conflict, definition)?
            }
            Command::CreateTableAs { name, on_conflict, columns, query } => {
                let mut bound_query = self.bind_query_with_column_names(query, name, columns)?;
                deduplicate_names(&mut bound_query.output);
                let (name, on_conflict, query) = (name.value.clone(), *on_conflict, self.finish_query(bound_query)?);
                let (not_null_columns, unique_keys) = Default::default();
                Statement::CreateTable(CreateTable {
                    name,
                    on_conflict,
                    query,
                    has_declared_types: false,
                    not_null_columns,
                    unique_keys,
                })
            }
            Command::CreateView { name, on_conflict, sql, query, columns } => {
                // The view replaces any object with the same name, so its query must not reference that name.
                self.expanding_views
                    .extend((*on_conflict == OnCreateConflict::Replace).then(|| name.value.to_lowercase()));
                self.bind_query_with_column_names(query, name, columns)?;
                Statement::CreateView { name: name.value.clone(), on_conflict: *on_conflict, sql: sql.clone() }
            }
            Command::CreateIndex { table, keys } => {
                let scope = self.bind_named_table(table, None).with_ident_span(table)?.scope;
                self.with_query_context(scope, |binder| {
                    keys.iter().try_for_each(|key| binder.bind_expr(key).map(drop))
                })?;
                self.ignore_index_statement()?
            }
            Command::DropIndex => self.ignore_index_statement()?,
            Command::Drop { kind, names, if_exists } => {
                let catalog_names = self.resolver.list_names();
                let is_unknown = |name: &&Ident| {
                    !if_exists && !catalog_names.iter().any(|catalog_name| is_same_name(catalog_name, &name.value))
                };
                if let Some(name) = names.iter().find(is_unknown) {
                    return Err(unknown_name_error(
                        "table or view",
                        &name.value,
                        catalog_names.iter().map(String::as_str),
                    ))
                    .with_ident_span(name);
                }
                let names = names.iter().map(|name| name.value.clone()).collect();
                Statement::Drop { kind: *kind, names }
            }
            Command::Insert { table, columns, by_name, query } => self.bind_insert(table, columns, *by_name, query)?,
            Command::Update { table, alias, assignments, condition } => {
                self.bind_update(table, alias.as_ref(), assignments, condition.as_deref())?
            }
            Command::Delete { table, alias, condition } => {
                self.bind_delete(table, alias.as_ref(), condition.as_deref())?
            }
            Command::Set { name, value } => Statement::Set { name: name.clone(), value: value.clone() },
            Command::CopyTo(target, source) => {
                let bound_query = self.bind_row_source(source)?;
                Statement::CopyTo(target.clone(), self.finish_query(bound_query)?)
            }
        })
    }

    fn bind_top_level_query(&mut self, query: &ast::Query) -> Result<Query> {
        let bound_query = self.bind_query(query)?;
        self.finish_query(bound_query)
    }

    pub(super) fn bind_row_source(&mut self, source: &RowSource) -> Result<BoundQuery> {
        match source {
            RowSource::Named(name) => self.bind_select_all_from(name),
            RowSource::Query(query) => self.bind_query(query),
        }
    }

    /// Checks the finished plan, emits its key warnings, and moves the binder's column table into the [`Query`].
    pub(super) fn finish_query(&mut self, BoundQuery { plan, output }: BoundQuery) -> Result<Query> {
        limits::check_plan_depth(&plan)?;
        key_warnings::emit_key_warnings(&plan, self.context)?;
        Ok(Query { plan, columns: std::mem::take(&mut self.bind_context).columns, output })
    }

    fn bind_query_with_column_names(
        &mut self,
        query: &ast::Query,
        name: &Ident,
        columns: &[Ident],
    ) -> Result<BoundQuery> {
        let mut bound_query = self.bind_query(query)?;
        apply_column_aliases(bound_query.output.iter_mut().map(|(name, _)| name), &build_table_alias(name, columns))
            .map(|()| bound_query)
    }

    fn ignore_index_statement(&self) -> Result<Statement> {
        self.context.note("joinsh does not use indexes, so the statement has no effect").map(|()| Statement::NoOp)
    }

    fn bind_create_table(
        &mut self,
        name: &Ident,
        on_conflict: OnCreateConflict,
        definition: &TableDefinition,
    ) -> Result<Statement> {
        let (mut fields, mut seen) = (Vec::new(), HashSet::new());
        for (column, ty) in &definition.columns {
            if !seen.insert(column.value.to_lowercase()) {
                let message = format!("two columns are named {}", format_name(&column.value));
                return Err(Error::new(ErrorKind::Name, message)).with_ident_span(column);
            }
            fields.push(Field::new(&column.value, resolve_data_type(ty).with_ident_span(column)?));
        }
        let resolve_columns =
            |columns: &Vec<Ident>| columns.iter().map(|column| resolve_column_index(column, &fields)).collect();
        let not_null_columns: Result<_> = resolve_columns(&definition.not_null_columns);
        let unique_keys = definition.unique_keys.iter().map(resolve_columns).collect::<Result<_>>()?;
        let bound_query = self.scan_anonymous_table(build_constant_table(
            fields.into_iter().map(|field| (field, Vec::new())).collect(),
        ))?;
        let (name, query) = (name.value.clone(), self.finish_query(bound_query)?);
        Ok(Statement::CreateTable(CreateTable {
            name,
            on_conflict,
            query,
            has_declared_types: true,
            not_null_columns: not_null_columns?,
            unique_keys,
        }))
    }
}

/// Builds the alias `name (columns)`, as it would appear in FROM.
pub fn build_table_alias(name: &Ident, columns: &[Ident]) -> TableAlias {
    let columns = columns.iter().map(|name| TableAliasColumnDef { name: name.clone(), data_type: None }).collect();
    TableAlias { explicit: true, name: name.clone(), columns, at: None }
}

/// Returns the index of the non-hidden field called `column`.
pub fn resolve_column_index(column: &Ident, fields: &[Field]) -> Result<usize> {
    let names = fields.iter().filter(|field| !field.is_hidden).map(|field| field.name.as_str());
    let index = fields.iter().position(|field| !field.is_hidden && is_same_name(&field.name, &column.value));
    index.ok_or_else(|| unknown_name_error("column", &column.value, names)).with_ident_span(column)
}

/// Appends a numeric suffix to duplicate names, as is done for a CSV header: `a`, `a_2`.
fn deduplicate_names<T>(columns: &mut [(String, T)]) {
    let mut used_names: HashSet<String> = columns.iter().map(|(name, _)| name.to_lowercase()).collect();
    let mut suffix_by_name = std::collections::HashMap::new();
    for (name, _) in columns {
        let suffix = suffix_by_name.entry(name.to_lowercase()).or_insert(0);
        *suffix += 1;
        if *suffix > 1 {
            while !used_names.insert(format!("{}_{suffix}", name.to_lowercase())) {
                *suffix += 1;
            }
            *name = format!("{name}_{suffix}");
        }
    }
}
