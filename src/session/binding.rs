//! Binds a statement, and infers the types of only those file columns that it scans.
//!
//! Only a file's header is known until a statement scans it. The statement is therefore bound once to find the scanned
//! columns, one pass over each file infers their types, and the statement is bound again.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use crate::catalog::{Catalog, CatalogObject, StoredTable};
use crate::engine::Engine;
use crate::input::{CachePolicy, Options, Source};
use crate::plan::Query;
use crate::planner;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::sql::{self, CatalogResolver, ParsedStatement, ResolvedEntry, Statement};
use crate::table::Table;

/// The session's file-reading options, and the files that statements have referenced by path.
#[derive(Default)]
pub(super) struct FileRegistry {
    /// The input options for `FROM 'path'`.
    pub options: Options,
    /// Whether parsed columns stay cached even across statements that do not read their file.
    pub cache_across_statements: bool,
    /// Keyed by path, followed by a NUL and the options if they differ from `options`.
    pub by_path: Mutex<HashMap<String, Arc<Source>>>,
}

impl FileRegistry {
    pub fn get_cache_policy(&self) -> CachePolicy {
        if self.cache_across_statements { CachePolicy::Session } else { CachePolicy::Statement }
    }

    /// Evicts the cached columns of every file if memory is low. Otherwise evicts those of the files that fail
    /// `is_required`, unless `cache_across_statements` is set. Unlike stored rows, they can be parsed again.
    pub fn evict_cached_columns(
        &self,
        catalog: &Catalog,
        is_required: impl Fn(&Arc<Source>) -> bool,
        context: &Context,
    ) {
        let memory = &context.memory;
        let is_memory_low = memory.is_under_pressure() || memory.available_bytes() < memory.reserved_bytes();
        let registered = catalog.entries().filter_map(|entry| match &entry.object {
            CatalogObject::File(source) => Some(source),
            _ => None,
        });
        for source in lock(&self.by_path).values().chain(registered) {
            if is_memory_low || !(self.cache_across_statements || is_required(source)) {
                source.release_cache();
            }
        }
    }
}

/// A file that the statement references.
struct ReferencedFile {
    source: Arc<Source>,
    /// The table passed to the binder. Pointer equality with it maps a scan back to `source`.
    snapshot: Arc<dyn Table>,
}

/// Resolves the table names and file paths of one statement.
pub(super) struct Resolver<'a> {
    catalog: &'a Catalog,
    files: &'a FileRegistry,
    engine: &'a Engine,
    context: &'a Context,
    /// Whether to check each referenced file for changes.
    should_refresh: bool,
    referenced_files: RefCell<Vec<ReferencedFile>>,
    referenced_objects: RefCell<Catalog>,
    /// The table that the statement modifies, loaded first if it was a registered file.
    target: OnceCell<StoredTable>,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog, files: &'a FileRegistry, engine: &'a Engine, context: &'a Context) -> Self {
        Self {
            catalog,
            files,
            engine,
            context,
            should_refresh: true,
            referenced_files: RefCell::default(),
            referenced_objects: RefCell::default(),
            target: OnceCell::new(),
        }
    }

    /// Uses each file as it was when last read, without checking for changes.
    pub fn without_refresh(self) -> Self {
        Self { should_refresh: false, ..self }
    }

    /// Returns the catalog entries that the statement referenced, and the table that it modifies.
    pub fn finish(self) -> (Catalog, Option<StoredTable>) {
        (self.referenced_objects.into_inner(), self.target.into_inner())
    }

    /// Binds `parsed` without reading any rows, so some column types may be unresolved.
    pub fn bind_provisionally(&self, parsed: &ParsedStatement) -> Result<Statement> {
        sql::bind(parsed, self, self.context)
    }

    pub fn bind(&self, parsed: &ParsedStatement) -> Result<Statement> {
        self.bind_with_inference(|| self.bind_provisionally(parsed), Statement::find_input_query)
    }

    /// Alternates `bind` and type inference until every scanned column has a type, and returns the last result.
    /// `get_query` extracts the query, if any, from a result of `bind`.
    pub fn bind_with_inference<T>(
        &self,
        bind: impl Fn() -> Result<T>,
        get_query: fn(&T) -> Option<&Query>,
    ) -> Result<T> {
        let mut bound = bind()?;
        let mut required_columns = self.find_required_columns(get_query(&bound));
        if get_query(&bound).is_some() {
            let is_required = |source: &Arc<Source>| {
                required_columns.iter().any(|(required_source, _)| Arc::ptr_eq(required_source, source))
            };
            self.files.evict_cached_columns(self.catalog, is_required, self.context);
        }
        // Inferred types can change which columns a plan scans, so iterate to a fixed point.
        while !required_columns.is_empty() {
            self.infer_types(required_columns)?;
            bound = bind()?;
            required_columns = self.find_required_columns(get_query(&bound));
            required_columns.retain(|(source, columns)| !columns.iter().all(|&column| source.is_inferred(column)));
        }
        Ok(bound)
    }

    /// Returns each file that `query` scans, with the indices of its scanned columns.
    fn find_required_columns(&self, query: Option<&Query>) -> Vec<(Arc<Source>, Vec<usize>)> {
        let referenced_files = self.referenced_files.borrow();
        let scans =
            query.filter(|_| !referenced_files.is_empty()).map(planner::collect_scanned_columns).unwrap_or_default();
        let get_file_columns = |file: &ReferencedFile| {
            let mut file_scans = scans.iter().filter(|(table, _)| Arc::ptr_eq(table, &file.snapshot)).peekable();
            file_scans.peek()?;
            let columns: BTreeSet<usize> = file_scans.flat_map(|(_, columns)| columns).copied().collect();
            Some((Arc::clone(&file.source), columns.into_iter().collect()))
        };
        referenced_files.iter().filter_map(get_file_columns).collect()
    }

    /// Infers the types of `required_columns`. Small files go first, so that their columns are the ones cached.
    fn infer_types(&self, mut required_columns: Vec<(Arc<Source>, Vec<usize>)>) -> Result<()> {
        required_columns.sort_by_key(|(source, _)| source.get_disk_size());
        for (source, columns) in required_columns {
            self.engine.infer_types(&source, &columns, self.files.get_cache_policy(), self.context)?;
        }
        self.referenced_files.borrow_mut().iter_mut().for_each(|file| file.snapshot = file.source.get_table());
        Ok(())
    }

    /// Returns the file of which `table` is the snapshot, if any.
    pub fn find_source(&self, table: &Arc<dyn Table>) -> Option<Arc<Source>> {
        let referenced_files = self.referenced_files.borrow();
        referenced_files.iter().find(|file| Arc::ptr_eq(&file.snapshot, table)).map(|file| Arc::clone(&file.source))
    }

    fn get_snapshot(&self, source: &Arc<Source>) -> Result<Arc<dyn Table>> {
        if let Some(file) = self.referenced_files.borrow().iter().find(|file| Arc::ptr_eq(&file.source, source)) {
            return Ok(Arc::clone(&file.snapshot));
        }
        if self.should_refresh {
            source.refresh(self.context)?;
        }
        let snapshot = source.get_table();
        self.referenced_files
            .borrow_mut()
            .push(ReferencedFile { source: Arc::clone(source), snapshot: Arc::clone(&snapshot) });
        Ok(snapshot)
    }
}

impl CatalogResolver for Resolver<'_> {
    fn find_entry(&self, name: &str) -> Result<Option<ResolvedEntry>> {
        let Some(entry) = self.catalog.find(name) else { return Ok(None) };
        self.referenced_objects.borrow_mut().insert(&entry.name, entry.object.clone());
        let table = match &entry.object {
            CatalogObject::File(source) => self.get_snapshot(source)?,
            CatalogObject::Stored(stored) => stored.table.clone(),
            CatalogObject::View(sql) => return Ok(Some(ResolvedEntry::View { sql: sql.clone() })),
        };
        Ok(Some(ResolvedEntry::Table { name: entry.name.clone(), table }))
    }

    fn get_input_options(&self) -> &Options {
        &self.files.options
    }

    fn open_file(&self, path: &str, options: &Options) -> Result<Arc<dyn Table>> {
        #[cfg(fuzzing)]
        super::fuzzing::deny_file_access()?;
        let key = if *options == self.files.options { path.into() } else { format!("{path}\0{options:?}") };
        let cached = lock(&self.files.by_path).get(&key).cloned();
        let source = cached.map_or_else(|| Source::open(path, options, self.context).map(Arc::new), Ok)?;
        lock(&self.files.by_path).insert(key, Arc::clone(&source));
        self.get_snapshot(&source)
    }

    fn resolve_target(&self, name: &str) -> Result<StoredTable> {
        let stored = match (self.target.get(), &self.catalog.get(name)?.object) {
            (Some(stored), _) | (None, CatalogObject::Stored(stored)) => stored.clone(),
            (None, CatalogObject::File(source)) => {
                self.get_snapshot(source).and_then(|_| StoredTable::load(source, self.context))?
            }
            (None, CatalogObject::View(_)) => {
                return Err(Error::new(ErrorKind::Name, format!("{name} is a view, so its rows cannot be changed")));
            }
        };
        Ok(self.target.get_or_init(|| stored).clone())
    }

    fn list_names(&self) -> Vec<String> {
        self.catalog.entries().map(|entry| entry.name.clone()).collect()
    }
}
