//! The library's entry point: a [`Session`] owns tables and settings, and executes SQL.
//!
//! ```
//! let mut session = joinsh::Session::new()?;
//! session.register("orders", "data/shop/orders.csv", &Default::default())?;
//! session.register("lines", "data/shop/order_lines.csv", &Default::default())?;
//! let batches = session.query("SELECT day, sku FROM orders JOIN lines ON id = order_id")?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 21);
//! # Ok::<(), joinsh::Error>(())
//! ```

mod binding;
mod collect;
mod copy;
#[cfg(fuzzing)]
mod fuzzing;
mod import;
mod joins;
mod preview;
mod queries;
mod settings;
mod statements;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::binding::FileRegistry;
use self::collect::ArrowCollector;
use self::joins::LastJoin;
use self::settings::Settings;
pub(crate) use self::settings::{SETTINGS, Setting};
pub use self::statements::Outcome;
pub use self::tables::{Loaded, TableInfo};
use crate::catalog::Catalog;
use crate::cluster::WorkerOptions;
use crate::diagnose::MatchLine;
use crate::engine::Engine;
use crate::output::Sink;
use crate::runtime::{Cancel, Context, Error, ErrorKind, Notice, Progress, Result, set_resident_limit};
use crate::sql;

/// Large enough to recurse over the deepest plan that [`sql::limits`] allows. Untouched pages use no physical memory.
const THREAD_STACK_BYTES: usize = 64 << 20;

/// Tables, settings and the thread pool that executes statements.
///
/// A statement that fails or is cancelled leaves the tables and settings unchanged.
pub struct Session {
    catalog: Catalog,
    files: FileRegistry,
    settings: Settings,
    engine: Engine,
    context: Context,
    thread_pool: Arc<ThreadPool>,
    last_join: Option<LastJoin>,
    counts_matches: bool,
    copies_with_bom: bool,
    /// The sheet that `COPY … (SHEET …)` last wrote to each path.
    copied_sheets: HashMap<PathBuf, String>,
    match_line: Option<MatchLine>,
}

impl Session {
    /// Creates a session with no tables.
    pub fn new() -> Result<Self> {
        let (settings, context) = (Settings::default(), Context::default());
        context.memory.set_limit(settings.memory_limit);
        set_resident_limit(settings.memory_limit);
        Ok(Self {
            catalog: Catalog::default(),
            files: FileRegistry::default(),
            thread_pool: build_thread_pool(settings.get_thread_count(), &context)?,
            settings,
            engine: Engine::default(),
            context,
            last_join: None,
            counts_matches: false,
            copies_with_bom: false,
            copied_sheets: HashMap::new(),
            match_line: None,
        })
    }

    /// Executes `sql` and returns the last result as at least one batch, or no batches if no statement has a result.
    /// A final EXPLAIN returns its text as a single value.
    pub fn query(&mut self, sql: &str) -> Result<Vec<RecordBatch>> {
        let mut collector = ArrowCollector::default();
        if let Some(Outcome::Plan(text)) = self.execute(sql, &mut collector)?.last() {
            return collect::build_text_batch("plan", text).map(|batch| vec![batch]);
        }
        Ok(collector.batches)
    }

    /// Executes the statements in `sql` until one fails, streaming each result into `sink`. The caller commits `sink`.
    pub fn execute(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Vec<Outcome>> {
        self.context.cancel.reset();
        let statements = self.run_in_pool(|_| sql::parse(sql))?;
        statements
            .into_iter()
            .map(|parsed| self.run_in_pool(|session| session.execute_statement(parsed, sink)))
            .collect()
    }

    /// Assigns `value` to the setting `name`, like `SET name = 'value'`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let settings = self.settings.with_value(Setting::from_name(name)?, value)?;
        let engine = Engine::new(&settings.cluster, &settings.planner)?;
        if settings.get_thread_count() != self.thread_pool.current_num_threads() {
            self.thread_pool = build_thread_pool(settings.get_thread_count(), &self.context)?;
        }
        if settings.memory_limit != self.settings.memory_limit {
            self.context.memory.set_limit(settings.memory_limit);
            set_resident_limit(settings.memory_limit);
        }
        self.context.memory.temp_storage().set_limit(settings.temp_limit);
        (self.settings, self.engine) = (settings, engine);
        Ok(())
    }

    /// Returns the value of the setting `name`, in the format that [`Self::set`] accepts.
    pub fn get(&self, name: &str) -> Result<String> {
        Ok(self.settings.get(Setting::from_name(name)?))
    }

    /// Sets whether warnings are treated as errors.
    pub fn set_strict(&mut self, strict: bool) {
        self.context.strict = strict;
    }

    /// Removes and returns the queued notes and warnings, oldest first.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.context.take_notices()
    }

    /// Returns a handle with which another thread can cancel the call in progress.
    pub fn canceller(&self) -> Cancel {
        self.context.cancel.clone()
    }

    /// Returns a handle with which another thread can poll the progress of the running statement.
    pub fn progress(&self) -> Arc<Progress> {
        Arc::clone(&self.context.progress)
    }

    /// Runs a cluster worker on this session's thread pool and memory budget until the process is signaled to stop.
    pub(crate) fn serve_as_worker(self, options: &WorkerOptions, print_note: &dyn Fn(String)) -> Result<()> {
        crate::cluster::run_worker(options, self.thread_pool, self.context.memory, print_note)
    }

    /// Runs `action` as a public API call: clears any earlier cancellation, then enters the thread pool.
    fn run_call<T: Send>(&mut self, action: impl FnOnce(&mut Self) -> Result<T> + Send) -> Result<T> {
        self.context.cancel.reset();
        self.run_in_pool(action)
    }

    /// Runs `action` in the thread pool, and converts a panic to an error. The session stays consistent because tables
    /// are modified only in the last step of a statement.
    fn run_in_pool<T: Send>(&mut self, action: impl FnOnce(&mut Self) -> Result<T> + Send) -> Result<T> {
        self.context.progress.begin("planning", 0);
        let thread_pool = Arc::clone(&self.thread_pool);
        let result = catch_unwind(AssertUnwindSafe(|| thread_pool.install(|| action(self))));
        self.engine.release_workers();
        result.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    }
}

fn build_thread_pool(thread_count: usize, context: &Context) -> Result<Arc<ThreadPool>> {
    let context = context.clone();
    let builder = ThreadPoolBuilder::new().num_threads(thread_count).stack_size(THREAD_STACK_BYTES);
    let pool = builder.start_handler(move |_| context.attach_to_thread()).build();
    pool.map(Arc::new)
        .map_err(|cause| Error::new(ErrorKind::Limit, format!("cannot start {thread_count} threads: {cause}")))
}

/// Runs the examples in `docs/library.md` as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct LibraryDocs;
