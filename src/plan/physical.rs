//! The physical plan: the operators that execute a query, with every decision that the planner made for them.

use std::collections::BTreeSet;

use super::{
    Aggregate, Algorithm, ColumnId, ColumnRegistry, Comparison, CteId, Expr, JoinKind, PhysicalJoin, RecursiveUnion,
    Scan, SemiJoinReduction, Series, SortKey, WindowCall,
};
use crate::table::Value;

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct PhysicalQuery {
    pub plan: PhysicalPlan,
    pub columns: ColumnRegistry,
    /// The result columns, each an output of `plan`. An id may appear more than once.
    pub output: Vec<ColumnId>,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct PhysicalPlan {
    pub node: PhysicalNode,
    pub inputs: Vec<PhysicalPlan>,
    pub estimated_row_count: f64,
    /// The columns of the operator's batches, in order. A join outputs only those that its ancestors read.
    pub output_columns: Vec<ColumnId>,
    /// The runtime filters that a join builds from the keys of its build side.
    pub published_filters: Vec<PublishedFilter>,
    /// The runtime filters of ancestor joins that are applied to the operator's output.
    pub applied_filters: Vec<AppliedFilter>,
}

/// An operator. Unless documented here, a variant has the meaning of the [`LogicalNode`](super::LogicalNode) with the
/// same name.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum PhysicalNode {
    Scan {
        scan: Scan,
        pruning_predicates: Vec<PruningPredicate>,
    },
    Filter(Expr),
    Project(Vec<(ColumnId, Expr)>),
    Join(Box<PhysicalJoin>),
    Aggregate {
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    },
    Window {
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
        calls: Vec<(ColumnId, WindowCall)>,
        strategy: WindowStrategy,
    },
    TopNPerPartition(Box<TopNPerPartition>),
    Sort {
        keys: Vec<SortKey>,
        limit: Option<usize>,
    },
    Limit {
        offset: usize,
        limit: Option<usize>,
    },
    Union {
        columns: Vec<ColumnId>,
        sources: Vec<Vec<ColumnId>>,
    },
    /// Outputs the rows of its last input. The other inputs are the [`PhysicalNode::MaterializedCte`]s that it scans,
    /// each before those that scan it.
    With,
    /// Buffers `columns` of its input when the first [`PhysicalNode::CteScan`] with the same `id` runs.
    MaterializedCte {
        id: CteId,
        name: String,
        columns: Vec<ColumnId>,
    },
    /// Scans the materialized CTE `id`, or the working table of the [`PhysicalNode::RecursiveUnion`] `id`.
    CteScan {
        id: CteId,
        name: String,
        /// Each output column's id and its index among the CTE's columns.
        columns: Vec<(ColumnId, usize)>,
        /// Whether to scan the rows of all previous iterations instead of the working table.
        is_accumulated: bool,
    },
    RecursiveUnion(RecursiveUnion),
    Series(Box<Series>),
    Reduce(SemiJoinReduction),
    ReductionInput(usize),
    /// Moves rows between the machines of a cluster.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Exchange(Exchange),
}

/// A comparison of a table column with a constant that has the same representation. A scan skips each morsel whose
/// minimum and maximum prove it false; a filter above the scan still tests the remaining rows.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct PruningPredicate {
    pub column_index: usize,
    pub comparison: Comparison,
    pub constant: Value,
}

/// A window whose only call is `row_number` or `rank`, and of which only the rows with a result of at most `limit` are
/// output, in input order.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct TopNPerPartition {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub call: (ColumnId, WindowCall),
    /// At least 1.
    pub limit: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum WindowStrategy {
    /// Sorts the rows by partition and order.
    Sort,
    /// Aggregates each partition in a hash table. It falls back to `Sort` if the table exceeds the operator budget.
    Hash,
}

/// Identifies a runtime filter within a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct RuntimeFilterId(pub usize);

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct PublishedFilter {
    pub id: RuntimeFilterId,
    /// The index of the key in the join's only key alternative.
    pub key_index: usize,
    /// The filter is built only if the build side has fewer rows than this. Otherwise it costs more than it saves.
    pub max_build_rows: usize,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct AppliedFilter {
    pub id: RuntimeFilterId,
    pub column: ColumnId,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub enum Exchange {
    /// From the workers to the client, in worker order.
    Gather,
    /// From the client to the workers, divided evenly.
    Scatter,
    /// Among the workers, so that rows with equal keys are co-located.
    Shuffle(Vec<Expr>),
}

impl PhysicalPlan {
    /// Creates a plan that outputs every column of `node`, and has no runtime filters.
    pub fn new(node: PhysicalNode, inputs: impl Into<Vec<Self>>, estimated_row_count: f64) -> Self {
        let inputs = inputs.into();
        let output_columns = node.derive_output_columns(&inputs);
        Self {
            node,
            inputs,
            estimated_row_count,
            output_columns,
            published_filters: Vec::new(),
            applied_filters: Vec::new(),
        }
    }

    /// Returns a plan with `node` as its root, this plan as the only input, and the same row estimate.
    #[must_use]
    pub fn with_parent(self, node: PhysicalNode) -> Self {
        let estimated_row_count = self.estimated_row_count;
        Self::new(node, [self], estimated_row_count)
    }

    /// Visits this plan and its descendants in pre-order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.inputs.iter().for_each(|input| input.walk(visit));
    }
}

impl PhysicalNode {
    /// Returns the name by which EXPLAIN and error messages refer to the operator.
    pub fn get_operator_name(&self) -> &'static str {
        match self {
            Self::Scan { .. } => "Scan",
            Self::Filter(_) => "Filter",
            Self::Project(_) => "Project",
            Self::Join(join) => match join.algorithm {
                Algorithm::NestedLoop => "NestedLoopJoin",
                Algorithm::SortMerge => "SortMergeJoin",
                Algorithm::Mpc => "MpcJoin",
            },
            Self::Aggregate { aggregates, .. } if aggregates.is_empty() => "Distinct",
            Self::Aggregate { .. } => "Aggregate",
            Self::Window { .. } => "Window",
            Self::TopNPerPartition(_) => "TopNPerPartition",
            Self::Sort { .. } => "Sort",
            Self::Limit { .. } => "Limit",
            Self::Union { .. } => "UnionAll",
            Self::With => "With",
            Self::MaterializedCte { .. } => "MaterializedCte",
            Self::CteScan { .. } => "CteScan",
            Self::RecursiveUnion(_) => "RecursiveUnion",
            Self::Series(_) => "Series",
            Self::Reduce(_) => "Reduce",
            Self::ReductionInput(_) => "Member",
            Self::Exchange(Exchange::Gather) => "Gather",
            Self::Exchange(Exchange::Scatter) => "Scatter",
            Self::Exchange(Exchange::Shuffle(_)) => "Shuffle",
        }
    }

    /// Returns the columns that the node can output over `inputs`, in order.
    pub fn derive_output_columns(&self, inputs: &[PhysicalPlan]) -> Vec<ColumnId> {
        fn iter_ids<T>(pairs: &[(ColumnId, T)]) -> impl Iterator<Item = ColumnId> {
            pairs.iter().map(|(id, _)| *id)
        }
        let iter_input_columns = |index: usize| inputs[index].output_columns.iter().copied();
        match self {
            Self::Scan { scan: Scan { columns, .. }, .. } | Self::CteScan { columns, .. } => {
                iter_ids(columns).collect()
            }
            Self::Project(exprs) => iter_ids(exprs).collect(),
            Self::Join(join) => match join.logical.kind {
                JoinKind::Semi | JoinKind::Anti => iter_input_columns(0).collect(),
                JoinKind::Mark(mark) => iter_input_columns(0).chain([mark]).collect(),
                _ => iter_input_columns(0).chain(iter_input_columns(1)).collect(),
            },
            Self::Aggregate { keys, aggregates } => iter_ids(keys).chain(iter_ids(aggregates)).collect(),
            Self::Window { calls, .. } => iter_input_columns(0).chain(iter_ids(calls)).collect(),
            Self::Union { columns, .. }
            | Self::MaterializedCte { columns, .. }
            | Self::RecursiveUnion(RecursiveUnion { columns, .. }) => columns.clone(),
            Self::TopNPerPartition(top_n) => iter_input_columns(0).chain([top_n.call.0]).collect(),
            Self::Series(series) => iter_input_columns(0).chain([series.column]).collect(),
            Self::With => iter_input_columns(inputs.len() - 1).collect(),
            Self::Filter(_)
            | Self::Sort { .. }
            | Self::Limit { .. }
            | Self::Reduce(_)
            | Self::ReductionInput(_)
            | Self::Exchange(_) => iter_input_columns(0).collect(),
        }
    }

    /// Returns the expressions that the operator evaluates over its inputs.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Filter(condition) => vec![condition],
            Self::Project(exprs) => exprs.iter().map(|(_, expr)| expr).collect(),
            Self::Join(join) => {
                let keys = join.key_alternatives.iter().flat_map(|keys| &keys.keys).map(|key| &key.exprs);
                let ranges =
                    join.key_alternatives.iter().flat_map(|keys| &keys.range_conditions).map(|range| &range.exprs);
                keys.chain(ranges).flatten().chain(&join.residual).collect()
            }
            Self::Aggregate { keys, aggregates } => {
                keys.iter().map(|(_, key)| key).chain(aggregates.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Self::Window { partition_by, order_by, calls, .. } => {
                let call_exprs = calls.iter().flat_map(|(_, call)| call.arguments.iter().chain(&call.filter));
                partition_by.iter().chain(order_by.iter().map(|key| &key.expr)).chain(call_exprs).collect()
            }
            Self::TopNPerPartition(top_n) => {
                top_n.partition_by.iter().chain(top_n.order_by.iter().map(|key| &key.expr)).collect()
            }
            Self::Sort { keys, .. } => keys.iter().map(|key| &key.expr).collect(),
            Self::Series(series) => series.bounds.iter().collect(),
            Self::Scan { .. }
            | Self::CteScan { .. }
            | Self::Limit { .. }
            | Self::Union { .. }
            | Self::With
            | Self::MaterializedCte { .. }
            | Self::RecursiveUnion(_)
            | Self::Reduce(_)
            | Self::ReductionInput(_)
            | Self::Exchange(_) => Vec::new(),
        }
    }

    /// Returns a superset of the columns that the inputs must output if the node's ancestors read `required_columns`.
    pub fn collect_input_columns(&self, required_columns: &BTreeSet<ColumnId>) -> BTreeSet<ColumnId> {
        let mut input_columns = match self {
            Self::Project(_) | Self::Aggregate { .. } => BTreeSet::new(),
            Self::Union { sources, .. } => sources.iter().flatten().copied().collect(),
            Self::RecursiveUnion(union) => union.sources.iter().flatten().copied().collect(),
            Self::MaterializedCte { columns, .. } => columns.iter().copied().collect(),
            _ => required_columns.clone(),
        };
        input_columns.extend(self.exprs().into_iter().flat_map(Expr::collect_columns));
        input_columns
    }
}
