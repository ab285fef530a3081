//! Registers and loads files as tables, and describes the catalog.

use std::path::PathBuf;
use std::sync::Arc;

use super::Session;
use super::binding::Resolver;
use crate::catalog::{CatalogEntry, CatalogObject, StoredTable};
use crate::input::{ContainedTable, Options, Source, list_contained_tables};
use crate::plan::Query;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::sql::{self, ParsedStatement, Statement, quote_identifier};
use crate::table::{Field, Table};

const EXAMPLE_TABLES: [(&str, &str, &[u8]); 2] =
    [("R", "R.csv", include_bytes!("../../data/R.csv")), ("S", "S.csv", include_bytes!("../../data/S.csv"))];

/// The metadata of a table or view that is available without reading rows.
#[derive(Debug, Clone)]
pub struct TableInfo {
    pub entry: CatalogEntry,
    /// The columns that `*` expands to. A file column that no statement has scanned yet has the type NULL.
    pub columns: Vec<Field>,
}

/// Describes the file that [`Session::load`] read.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub rows: u64,
    pub columns: Vec<Field>,
    /// A human-readable description of the file's format, delimiter and encoding.
    pub format: String,
}

pub(super) fn get_visible_fields(table: &dyn Table) -> Vec<Field> {
    table.fields().iter().filter(|field| !field.is_hidden).cloned().collect()
}

impl Session {
    /// Adds the example tables `R` and `S`. A user table of the same name shadows them.
    pub fn add_examples(&mut self) -> Result<()> {
        self.run_call(|session| {
            for (name, path, bytes) in EXAMPLE_TABLES {
                let source = Source::from_bytes(
                    path,
                    bytes,
                    &Options { keep_all_rows: true, ..Options::default() },
                    &session.context,
                )?;
                let stored = StoredTable::load(&source, &session.context)?;
                session.catalog.insert_example(name, CatalogObject::Stored(stored));
            }
            Ok(())
        })
    }

    /// Registers `path` (a file, a glob or `-`) as the table `name`. Only the header is read now; each statement reads
    /// the columns that it needs from the file's current contents.
    pub fn register(&mut self, name: &str, path: &str, options: &Options) -> Result<()> {
        self.run_call(|session| {
            if let Some(existing) = session.catalog.find_conflicting_entry(name) {
                let existing_path = existing.object.path().unwrap_or("an earlier table");
                let error =
                    Error::new(ErrorKind::Name, format!("{existing_path} and {path} would both be the table {name}"));
                return Err(error.with_help(format!("name one explicitly, as in {name}_2={path}")));
            }
            let source = Source::open(path, options, &session.context)?;
            session.catalog.insert(name, CatalogObject::File(Arc::new(source)));
            Ok(())
        })
    }

    /// Reads all of `path` into the table `name`, replacing any table of that name. Later changes to the file do not
    /// affect the table.
    pub fn load(&mut self, name: &str, path: &str, options: &Options) -> Result<Loaded> {
        self.run_call(|session| {
            let source = Source::open(path, options, &session.context)?;
            session.files.evict_cached_columns(&session.catalog, |_| false, &session.context);
            let stored = StoredTable::load(&source, &session.context)?;
            if session.catalog.find_conflicting_entry(name).is_some_and(|existing| existing.object.path() != Some(path))
            {
                session.context.note(format!("{path} replaces the existing {name}"))?;
            }
            let (rows, columns) = (stored.table.row_count() as u64, get_visible_fields(&*stored.table));
            session.catalog.insert(name, CatalogObject::Stored(stored));
            Ok(Loaded { rows, columns, format: source.describe_format() })
        })
    }

    /// Returns the tables in the file `path` if it is a ZIP archive or a SQLite database, and otherwise none.
    pub(crate) fn list_contained_tables(&mut self, path: &str) -> Result<Vec<ContainedTable>> {
        self.run_call(|session| list_contained_tables(path, &session.context))
    }

    /// Declares the files that results are being written to, so that no glob reads them.
    pub(crate) fn set_output_paths(&mut self, paths: Vec<PathBuf>) {
        self.context.output_paths = paths;
    }

    /// Sets the options with which `FROM 'path'` reads a file.
    pub(crate) fn set_input_options(&mut self, options: Options) {
        self.files.options = options;
        lock(&self.files.by_path).clear();
    }

    /// Sets whether parsed file columns stay cached for as long as memory allows, which suits repeated queries.
    /// Otherwise only small columns are cached, and only while consecutive statements use their file.
    pub fn keep_columns(&mut self, keep: bool) {
        self.files.cache_across_statements = keep;
    }

    /// Returns whether a table or view named `name` exists, excluding the example tables.
    pub(crate) fn has_table(&self, name: &str) -> bool {
        self.catalog.find_conflicting_entry(name).is_some()
    }

    /// Returns the catalog entry for `name`.
    pub(crate) fn get_entry(&self, name: &str) -> Result<&CatalogEntry> {
        self.catalog.get(name)
    }

    /// Returns every table and view, sorted by name, without reading any rows.
    pub fn tables(&mut self) -> Result<Vec<TableInfo>> {
        self.run_call(|session| {
            let describe_entry = |entry: &CatalogEntry| {
                let columns = match &entry.object {
                    CatalogObject::File(source) => get_visible_fields(&*source.get_table()),
                    CatalogObject::Stored(stored) => get_visible_fields(&*stored.table),
                    // A view that references a dropped table fails to bind, and is listed with no columns.
                    CatalogObject::View(_) => {
                        let scratch_context = Context::default();
                        let resolver =
                            Resolver::new(&session.catalog, &session.files, &session.engine, &scratch_context)
                                .without_refresh();
                        let bind = |parsed: &_| resolver.bind_provisionally(parsed);
                        bind_select_all(&entry.name, bind).map(|query| query.to_fields()).unwrap_or_default()
                    }
                };
                TableInfo { entry: entry.clone(), columns }
            };
            Ok(session.catalog.entries().map(describe_entry).collect())
        })
    }

    /// Returns the typed columns of the table or view `name`. Reads its file if the types are not yet inferred.
    pub fn columns(&mut self, name: &str) -> Result<Vec<Field>> {
        self.run_call(|session| Ok(session.build_select_all_query(name)?.to_fields()))
    }

    /// Returns the bound query `SELECT * FROM name`.
    pub(super) fn build_select_all_query(&self, name: &str) -> Result<Query> {
        bind_select_all(&self.catalog.get(name)?.name, |parsed| self.create_resolver().bind(parsed))
    }
}

fn bind_select_all(name: &str, bind: impl Fn(&ParsedStatement) -> Result<Statement>) -> Result<Query> {
    let parsed = sql::parse(&format!("SELECT * FROM {}", quote_identifier(name)))?;
    match bind(&parsed[0]).map_err(Error::without_span)? {
        Statement::Query(query) => Ok(query),
        _ => unreachable!("SELECT is a query"),
    }
}
