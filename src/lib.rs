//! A SQL shell for joining CSV files, and the engine behind it. Programs start at [`Session`].
//!
//! # The path of a query
//!
//! For `SELECT R.hoge, S.fuga FROM R JOIN S ON R.id = S.hoge_id`:
//!
//! 1. `shell` splits its input into statements, and passes each to the [`Session`].
//! 2. `sql` parses the statement, and binds its names through the `catalog` to a `LogicalPlan`. So far, only the header
//!    of each file has been read.
//! 3. [`input`] infers the types of the columns that the plan scans, from every row, and the statement is bound again.
//! 4. `planner` pushes filters down, orders the joins, and chooses their algorithms. The result is a `PhysicalPlan`.
//! 5. `exec` pushes [`table::Batch`]es through the plan's operators on every core. It evaluates expressions with `expr`,
//!    and finds matches with the algorithms in `join`, of which the one for large inputs is built on [`mpc`].
//! 6. An [`output::Sink`] encodes the batches in parallel, and writes them in order.
//! 7. [`diagnose`] reads the join's counters, and runs further plans to explain why rows did not match.
//!
//! `docs/architecture.md` describes each step. A module imports only from those that are declared after it.

mod shell;

pub mod session;

pub mod diagnose;

mod engine;

mod cluster;

mod sql;

mod planner;

mod exec;

mod expr;

mod catalog;

mod plan;

mod join;

pub mod mpc;

pub mod input;

pub mod output;

pub mod table;

pub mod runtime;

pub use runtime::{Error, ErrorKind, Result};
pub use session::Session;
pub use shell::main as run_shell;

/// The internals that the fuzz targets call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::input::csv_reference::{ISAS, read_speculatively, read_with_csv_core};
    pub use crate::shell::{Script, split_arguments};
    pub use crate::sql::parse as parse_sql;
    pub use crate::table::parse::*;
}

// `test_support` is shared with the integration tests, so it names this crate as they do.
#[cfg(test)]
extern crate self as joinsh;
#[cfg(test)]
#[path = "../tests/common/sql.rs"]
mod test_support;
