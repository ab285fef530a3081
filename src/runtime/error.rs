//! The library's error type.

use std::any::Any;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`], for callers that handle errors programmatically.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The SQL cannot be parsed, or violates a rule of the language.
    Syntax,
    /// A table, column, function or setting name is unknown, ambiguous or already in use.
    Name,
    /// An operation does not support the types of its arguments.
    Type,
    /// Valid SQL that joinsh does not implement.
    Unsupported,
    /// A value could not be computed: overflow, division by zero, a failed cast.
    Value,
    /// A file is malformed or ambiguous.
    Input,
    /// An operating system read or write failed.
    Io(io::ErrorKind),
    /// A documented limit was exceeded.
    Limit,
    /// A key, NOT NULL or cardinality constraint was violated.
    Constraint,
    /// A warning that strict mode treats as an error.
    Strict,
    /// The statement was cancelled.
    Cancelled,
    /// A cluster node is unreachable or has failed.
    Cluster,
    /// A bug in joinsh.
    Internal,
}

/// An error, with an optional suggested fix and an optional span in the SQL text.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    span: Option<Range<usize>>,
    /// The index in the query's column registry of the column that `help` calls `x`.
    operand_index: Option<usize>,
    is_operator_missing: bool,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            help: None,
            span: None,
            operand_index: None,
            is_operator_missing: false,
        }))
    }

    /// Creates the error for a failed system call. `operation` is the message prefix, such as `cannot read sales.csv`.
    pub fn io(operation: impl Display, cause: &io::Error) -> Self {
        Self::new(ErrorKind::Io(cause.kind()), format!("{operation}: {cause}"))
    }

    /// Creates the error for input that exceeds a documented `limit`, which is a count of `unit`.
    pub(crate) fn limit_exceeded(summary: &str, limit: usize, unit: &str) -> Self {
        let limit = super::message_format::format_thousands(limit as u64);
        Self::new(ErrorKind::Limit, format!("{summary}: the limit is {limit} {unit}"))
    }

    /// Creates the error for an unsupported `feature`.
    pub fn unsupported(feature: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    /// Converts the payload of a caught panic to an internal error.
    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Self::new(ErrorKind::Internal, format!("internal error: {}", message.unwrap_or("a thread panicked")))
            .with_help("this is a bug in joinsh; your tables and files are unchanged")
    }

    /// Sets the suggested fix.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Records which column of the query the suggested fix calls `x`. A kernel knows no column names.
    #[must_use]
    pub(crate) fn with_operand(mut self, column_index: usize) -> Self {
        self.0.operand_index = Some(column_index);
        self
    }

    /// Replaces the `x` in the suggested fix, which follows an opening parenthesis, with the SQL name that `find_name`
    /// returns for the column of [`Self::with_operand`].
    #[must_use]
    pub(crate) fn name_operand(mut self, find_name: impl FnOnce(usize) -> Option<String>) -> Self {
        if let (Some(name), Some(help)) = (self.0.operand_index.take().and_then(find_name), &mut self.0.help) {
            *help = help.replacen("(x", &format!("({name}"), 1);
        }
        self
    }

    /// Sets the byte range in the SQL text, unless a more precise span is already set.
    #[must_use]
    pub fn with_span(mut self, span: Range<usize>) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Removes the span, for an error in SQL text other than the user's statement, such as a view definition.
    #[must_use]
    pub fn without_span(mut self) -> Self {
        self.0.span = None;
        self
    }

    /// Marks the message as a predicate, such as `cannot spill`, whose subject [`Self::with_operator`] may supply.
    #[must_use]
    pub(super) fn mark_operator_missing(mut self) -> Self {
        self.0.is_operator_missing = true;
        self
    }

    /// Prefixes the message with `operator_name` if it is [missing an operator](Self::mark_operator_missing).
    #[must_use]
    pub(crate) fn with_operator(mut self, operator_name: &str) -> Self {
        if std::mem::take(&mut self.0.is_operator_missing) {
            self.0.message = format!("{operator_name} {}", self.0.message);
        }
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// Returns the byte range of the SQL text that caused the error.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.help().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Error {}
