//! The per-statement context: cancellation, progress, notices and the memory budget.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::parallel::lock;
use super::{Error, ErrorKind, MemoryBudget, Result};

/// A cancellation token that stops the running statement from another thread or a signal handler.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn reset(&self) {
        self.0.store(false, Relaxed);
    }

    /// Checks like [`Context::check_cancelled`], for code without a context, such as a scalar function or a writer.
    pub(crate) fn check_current_thread() -> Result<()> {
        THREAD_CONTEXT.with_borrow(Context::check_cancelled)
    }

    #[inline]
    fn check_cancelled(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }
}

thread_local! {
    static THREAD_CONTEXT: RefCell<Context> = RefCell::default();
}

/// The progress of a statement's current step, which another thread may poll.
#[derive(Debug, Default)]
pub struct Progress {
    step: Mutex<String>,
    completed: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Starts a step of `total` work units. `step` describes it, such as `reading sales.csv`.
    pub(crate) fn begin(&self, step: &str, total: u64) {
        step.clone_into(&mut lock(&self.step));
        self.completed.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub(crate) fn advance(&self, units: u64) {
        self.completed.fetch_add(units, Relaxed);
    }

    /// Returns the step's description, its completed units and its total units, which is 0 when unknown.
    pub fn read(&self) -> (String, u64, u64) {
        (lock(&self.step).clone(), self.completed.load(Relaxed), self.total.load(Relaxed))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Informational: reports a decision that joinsh made automatically.
    Note,
    /// The result may not be what the user intended.
    Warning,
}

/// A message that does not stop the statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

/// The state shared by all threads of a statement. Clones refer to the same state.
#[derive(Debug, Clone, Default)]
pub struct Context {
    pub cancel: Cancel,
    pub memory: Arc<MemoryBudget>,
    pub progress: Arc<Progress>,
    /// Whether warnings are treated as errors.
    pub strict: bool,
    /// The files that the statement's result may be written to, which a glob must not read.
    pub output_paths: Vec<PathBuf>,
    notices: Arc<Mutex<Vec<Notice>>>,
}

impl Context {
    /// Returns a context with a separate memory budget of `limit_bytes`, which spills to the same temporary files.
    pub fn with_separate_budget(mut self, limit_bytes: usize) -> Self {
        self.memory = Arc::new(self.memory.create_sibling(limit_bytes));
        self
    }

    /// Makes this context's cancellation token and memory budget available on the calling thread, to code that is not
    /// passed a context.
    pub fn attach_to_thread(&self) {
        THREAD_CONTEXT.set(self.clone());
    }

    /// Returns the context that is attached to the calling thread, or else one without limits.
    pub fn from_current_thread() -> Self {
        THREAD_CONTEXT.with_borrow(Self::clone)
    }

    /// Returns an error if the statement is cancelled. Every long-running loop must call this every few milliseconds.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        self.cancel.check_cancelled()
    }

    /// Queues `notice` unless it is a duplicate. Returns an error for a warning in strict mode.
    pub fn notify(&self, notice: Notice) -> Result<()> {
        if self.strict && notice.level == Level::Warning {
            return Err(Error::new(ErrorKind::Strict, notice.text));
        }
        let mut notices = lock(&self.notices);
        if !notices.contains(&notice) {
            notices.push(notice);
        }
        Ok(())
    }

    pub fn note(&self, text: impl Into<String>) -> Result<()> {
        self.notify(Notice { level: Level::Note, text: text.into() })
    }

    pub fn warn(&self, text: impl Into<String>) -> Result<()> {
        self.notify(Notice { level: Level::Warning, text: text.into() })
    }

    /// Removes and returns the queued notices, oldest first.
    pub fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut lock(&self.notices))
    }
}
