//! Common table expressions (CTEs): subplans that several scans share, and recursive queries.

use std::sync::Arc;

use super::{ColumnId, LogicalPlan};
use crate::table::Type;

/// Identifies a CTE within a statement. A shared CTE has a greater id than every shared CTE that it scans.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct CteId(pub usize);

/// A subplan that references no outer column. Each of its scans points to it, so a plan with CTEs is a DAG whose size is
/// linear in that of the SQL text. The planner decides whether to inline or to materialize it.
#[derive(Debug)]
pub struct Cte {
    pub id: CteId,
    pub plan: LogicalPlan,
    /// The outputs of `plan` that scans can read.
    pub columns: Vec<(ColumnId, Type)>,
    /// Whether the query declares the CTE `MATERIALIZED` (`true`) or `NOT MATERIALIZED` (`false`).
    pub materialization_hint: Option<bool>,
    /// The cached result of [`LogicalPlan::compute_depth`] for `plan`.
    pub depth: usize,
    /// A guaranteed upper bound on the row count of `plan`. It is infinite until the planner computes one.
    pub max_row_count: f64,
}

#[derive(Debug, Clone)]
pub struct CteScan {
    pub source: CteSource,
    pub name: String,
    /// Each output column's id and its index among the columns of `source`.
    pub columns: Vec<(ColumnId, usize)>,
}

#[derive(Debug, Clone)]
pub enum CteSource {
    Shared(Arc<Cte>),
    /// The rows that the previous iteration of the enclosing [`RecursiveUnion`] with this id produced.
    WorkingTable(CteId),
    /// The rows that all its previous iterations produced.
    AccumulatedRows(CteId),
}

/// WITH RECURSIVE. Outputs the rows of its first input, the anchor. It then evaluates its second input, the recursive
/// term, again and again, and outputs those rows, until an iteration produces none.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct RecursiveUnion {
    pub id: CteId,
    pub name: String,
    pub columns: Vec<ColumnId>,
    /// The columns of each input, which have the types of `columns`.
    pub sources: [Vec<ColumnId>; 2],
    /// Whether the recursive term scans [`CteSource::AccumulatedRows`], to remove duplicates.
    pub accumulates_rows: bool,
}
