//! Join diagnostics: why a join lost or duplicated rows, and which columns could be keys.
//!
//! A `Diagnosis` examines a bound query before the planner reorders it, so its joins are those in the SQL text. It
//! runs auxiliary plans through the ordinary planner and executor, and therefore within the same memory budget. Most
//! of these plans operate on each side's distinct keys instead of its rows.
//!
//! | when | call | cost |
//! |---|---|---|
//! | before execution | `Diagnosis::enforce_expectations` | none, unless `expect_joins` or `expect_matches` is set |
//! | after execution | `Diagnosis::emit_warnings` | none, unless the profile indicates a problem |
//! | after execution | `Diagnosis::build_match_line` | none for most single joins; otherwise a bounded recount |
//! | on request | `Diagnosis::explain_matches`, `Diagnosis::build_unmatched_query` | a few joins |
//! | on request | `find_join_keys`, `find_foreign_keys` | a few joins |

mod expectations;
mod explicit_join;
mod formatting;
mod groups;
mod join_counts;
mod key_matches;
mod keys;
mod match_line;
mod observed;
mod row_location;
mod runner;
mod unmatched;
mod warnings;
mod why;

pub use crate::exec::MatchCounts;
pub use expectations::Cardinality;
pub(crate) use expectations::{CardinalityExpectation, Expectations, MatchExpectation};
pub use keys::KeyMatch;
pub(crate) use keys::{ColumnName, NameMatch, find_foreign_keys, find_join_keys};
pub use match_line::MatchLine;
pub use why::{Finding, Reason};

use self::explicit_join::ExplicitJoin;
use self::runner::PlanRunner;
use crate::engine::Engine;
use crate::plan::Query;
use crate::runtime::{Context, Error, ErrorKind, Result};

/// A key with at least this ratio of distinct values to rows is treated as unique, which tolerates dirty data.
const MIN_KEY_UNIQUENESS: f64 = 0.85;

/// The entry point for diagnosing the joins of one query.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Diagnosis<'a> {
    query: &'a Query,
    engine: &'a Engine,
    context: &'a Context,
    expectations: Expectations,
}

impl<'a> Diagnosis<'a> {
    /// Creates a diagnosis of `query`, which must be bound but not yet planned. A join within a CTE is diagnosed only
    /// if the CTE has been [inlined](crate::planner::inline_ctes).
    pub fn new(query: &'a Query, context: &'a Context) -> Self {
        Self { query, engine: Engine::local(), context, expectations: Expectations::default() }
    }

    /// Runs the auxiliary plans on `engine` instead of the local engine.
    #[must_use]
    pub fn with_engine(self, engine: &'a Engine) -> Self {
        Self { engine, ..self }
    }

    /// Sets what every join must satisfy.
    #[must_use]
    pub fn with_expectations(self, expectations: Expectations) -> Self {
        Self { expectations, ..self }
    }

    /// Returns whether the query has an explicit join, written with JOIN or a comma.
    pub fn has_joins(&self) -> bool {
        !explicit_join::find_join_nodes(&self.query.plan).is_empty()
    }

    fn create_runner(&self) -> PlanRunner<'a> {
        PlanRunner { columns: self.query.columns.clone(), engine: self.engine, context: self.context }
    }

    fn collect_joins(&self) -> Vec<ExplicitJoin> {
        explicit_join::collect_joins(self.query, self.context)
    }

    fn require_joins(&self) -> Result<Vec<ExplicitJoin>> {
        let make_error =
            || Error::new(ErrorKind::Name, "the last query has no join").with_help("run a query with one first");
        Some(self.collect_joins()).filter(|joins| !joins.is_empty()).ok_or_else(make_error)
    }
}
