//! Executes each kind of statement.

use super::Session;
use super::binding::Resolver;
use crate::catalog::{CatalogObject, Constraints, StoredTable};
use crate::output::Sink;
use crate::plan::Query;
use crate::runtime::{Error, ErrorKind, Result, expand_home};
use crate::sql::{CreateTable, ObjectKind, OnCreateConflict, ParsedStatement, Statement};
use crate::table::{Chunk, Table};

/// The result of executing a statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// The statement wrote this many rows to the sink.
    Rows(u64),
    /// The text of EXPLAIN.
    Plan(String),
    /// CREATE TABLE or INSERT added `rows` rows to `table`.
    Added {
        table: String,
        rows: u64,
    },
    /// UPDATE, DELETE or an INSERT that widened a column rewrote `table`, which now has `rows` rows.
    Rewritten {
        table: String,
        rows: u64,
    },
    Copied {
        path: String,
        rows: u64,
    },
    Done,
}

impl Session {
    pub(super) fn create_resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.catalog, &self.files, &self.engine, &self.context)
    }

    pub(super) fn execute_statement(&mut self, parsed: ParsedStatement, sink: &mut dyn Sink) -> Result<Outcome> {
        self.match_line = None;
        let mut context = self.context.clone();
        context.output_paths.extend(parsed.find_output_path().map(expand_home));
        let resolver = Resolver::new(&self.catalog, &self.files, &self.engine, &context);
        let statement = resolver.bind(&parsed)?;
        let (referenced_objects, target) = resolver.finish();
        let target = || target.expect("the binder resolved the statement's target table");
        self.record_last_join(parsed, referenced_objects, &statement);
        match statement {
            Statement::Query(query) => self.execute_query(query, sink).map(Outcome::Rows),
            Statement::Describe { result: answer, .. } => self.execute_internal_query(answer, sink).map(Outcome::Rows),
            Statement::Explain(explain, query) => self.explain_query(explain, query).map(Outcome::Plan),
            Statement::CreateTable(create) => self.create_table(create),
            Statement::Insert { table, query } => {
                let rows = self.append_query_rows(&table, &target(), query)?;
                Ok(Outcome::Added { table, rows })
            }
            Statement::ReplaceRows { table, query } => {
                let rows = self.append_query_rows(&table, &target().clone_empty(&query.to_fields()), query)?;
                Ok(Outcome::Rewritten { table, rows })
            }
            Statement::ReplaceChunks { table, chunk_range, query } => {
                let chunks = self.run_with_diagnostics(query, |pipeline| pipeline.materialize())?;
                let updated = target().with_replaced_rows(&table, chunk_range, chunks, &self.context)?;
                let rows = updated.table.row_count() as u64;
                self.catalog.insert(&table, CatalogObject::Stored(updated));
                Ok(Outcome::Rewritten { table, rows })
            }
            Statement::CreateView { name, on_conflict: existing, sql } => {
                if self.should_create(&name, existing)? {
                    self.catalog.insert(&name, CatalogObject::View(sql));
                }
                Ok(Outcome::Done)
            }
            Statement::Drop { kind, names } => self.drop_objects(kind, &names),
            Statement::Set { name, value } => {
                self.set(&name, value.as_deref().unwrap_or("default")).map(|()| Outcome::Done)
            }
            Statement::CopyTo(copy, query) => self.copy_to(copy, query),
            Statement::NoOp => Ok(Outcome::Done),
        }
    }

    fn should_create(&self, name: &str, existing: OnCreateConflict) -> Result<bool> {
        match (self.catalog.find_conflicting_entry(name), existing) {
            (None, _) | (_, OnCreateConflict::Replace) => Ok(true),
            (Some(_), OnCreateConflict::Keep) => Ok(false),
            (Some(entry), OnCreateConflict::Fail) => {
                let message = format!("the {} {} already exists", get_kind_name(&entry.object), entry.name);
                Err(Error::new(ErrorKind::Name, message).with_help("write CREATE OR REPLACE, or choose another name"))
            }
        }
    }

    fn create_table(&mut self, create: CreateTable) -> Result<Outcome> {
        let CreateTable {
            name,
            on_conflict: existing,
            query,
            has_declared_types: declared,
            not_null_columns: not_null,
            unique_keys: unique,
        } = create;
        if !self.should_create(&name, existing)? {
            return Ok(Outcome::Done);
        }
        let empty = StoredTable::new_empty(query.to_fields(), declared, Constraints::new(not_null, unique));
        let rows = self.append_query_rows(&name, &empty, query)?;
        Ok(Outcome::Added { table: name, rows })
    }

    /// Stores `base` plus the rows of `query` as the table `name`, and returns the number of rows added.
    fn append_query_rows(&mut self, name: &str, base: &StoredTable, query: Query) -> Result<u64> {
        let chunks = self.run_with_diagnostics(query, |pipeline| pipeline.materialize())?;
        let row_count = chunks.iter().map(Chunk::row_count).sum::<usize>() as u64;
        let updated = base.with_appended_rows(name, chunks, &self.context)?;
        self.catalog.insert(name, CatalogObject::Stored(updated));
        Ok(row_count)
    }

    fn drop_objects(&mut self, kind: ObjectKind, names: &[String]) -> Result<Outcome> {
        for entry in names.iter().filter_map(|name| self.catalog.find(name)) {
            if matches!(entry.object, CatalogObject::View(_)) != (kind == ObjectKind::View) {
                let kind_name = get_kind_name(&entry.object);
                let error = Error::new(ErrorKind::Name, format!("{} is a {kind_name}", entry.name));
                return Err(error.with_help(format!("write DROP {}", kind_name.to_uppercase())));
            }
        }
        // Discard the last join if it references a dropped table, as it would keep that table's rows in memory.
        self.last_join.take_if(|last_join| names.iter().any(|name| last_join.references_table(name)));
        names.iter().for_each(|name| self.catalog.remove(name));
        Ok(Outcome::Done)
    }
}

fn get_kind_name(object: &CatalogObject) -> &'static str {
    if matches!(object, CatalogObject::View(_)) { "view" } else { "table" }
}
