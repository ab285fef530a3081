//! Size limits for a statement. Later stages recurse over expressions and plans, and rely on these limits to bound
//! their stack and memory use.

use crate::plan::{Expr, LogicalPlan};
use crate::runtime::{Error, Result};

/// Maximum length of the SQL text passed to [`parse`](super::parse).
pub const MAX_SQL_BYTES: usize = 16 << 20;

/// Maximum nesting depth of an expression or a plan. A chain of AND, OR or UNION ALL counts as one level.
pub const MAX_DEPTH: usize = 1000;

/// Maximum number of tables, subqueries and VALUES lists in a statement, after its views are inlined.
pub const MAX_TABLES: usize = 10_000;

/// Maximum number of expression nodes copied to expand aliases, BETWEEN and the like. Each nesting level doubles them.
pub const MAX_DUPLICATED_NODES: usize = 2_000_000;

/// Maximum number of grouping sets in one GROUP BY.
pub const MAX_GROUPING_SETS: usize = 256;

pub(super) fn compute_expr_depth(expr: &Expr) -> usize {
    1 + expr.arguments().iter().map(compute_expr_depth).max().unwrap_or(0)
}

pub(super) fn check_plan_depth(plan: &LogicalPlan) -> Result<()> {
    if plan.compute_depth() <= MAX_DEPTH { Ok(()) } else { Err(depth_limit_error()) }
}

pub(super) fn table_limit_error() -> Error {
    Error::limit_exceeded("the statement is too large", MAX_TABLES, "tables")
}

pub(super) fn depth_limit_error() -> Error {
    Error::limit_exceeded("the statement is nested too deeply", MAX_DEPTH, "levels")
        .with_help("split it with CREATE TABLE … AS")
}

/// Runs `operation` with enough stack to traverse, clone or drop the deepest tree that the limits allow, regardless
/// of the calling thread's stack size. Untouched stack pages use no memory.
pub(super) fn with_large_stack<T>(operation: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(24 << 20, 64 << 20, operation)
}
