//! Plans and their expressions, as plain data.
//!
//! The binder produces a [`LogicalPlan`], which states what to compute. The planner rewrites it, and translates it to a
//! [`PhysicalPlan`], which records every decision about how to compute it. Columns are referenced by [`ColumnId`],
//! never by position, so a rewrite can move an expression without renumbering its columns.

mod aggregate;
mod columns;
mod cte;
mod distribution;
mod expr;
mod join;
mod logical;
mod physical;
mod remap;
#[cfg(feature = "cluster")]
mod wire;

pub use aggregate::{Aggregate, AggregateFunction, FrameBound, SortKey, WindowCall, WindowFrame, WindowFunction};
pub use columns::{ColumnId, ColumnInfo, ColumnOrigin, ColumnRegistry, Schema};
pub use cte::{Cte, CteId, CteScan, CteSource, RecursiveUnion};
pub use distribution::{Distribution, DistributionChoice, RowCount, choose_distribution};
pub use expr::{Arithmetic, Comparison, Expr, ExprKind, Op};
pub use join::{
    Algorithm, Join, JoinKeys, JoinKind, KeyPair, PhysicalJoin, RangeCondition, ReductionEdge, SemiJoinReduction, Side,
};
pub use logical::{LogicalNode, LogicalPlan, Query, Scan, Series};
pub use physical::{
    AppliedFilter, Exchange, PhysicalNode, PhysicalPlan, PhysicalQuery, PruningPredicate, PublishedFilter,
    RuntimeFilterId, TopNPerPartition, WindowStrategy,
};
pub use remap::{ColumnMapping, remap_columns};
