//! The logical plan: what a query computes, without algorithms.

use std::sync::Arc;

use super::{
    Aggregate, ColumnId, ColumnRegistry, CteScan, CteSource, Expr, Join, JoinKind, RecursiveUnion, SemiJoinReduction,
    SortKey, WindowCall, WindowFunction,
};
use crate::table::{Batch, Field, MemoryTable, Table};

/// A logical plan together with its column registry and the names of its result columns.
#[derive(Debug, Clone)]
pub struct Query {
    pub plan: LogicalPlan,
    pub columns: ColumnRegistry,
    /// The result columns, each an output of `plan`. An id may appear more than once.
    pub output: Vec<(String, ColumnId)>,
}

impl Query {
    pub fn to_fields(&self) -> Vec<Field> {
        self.output.iter().map(|(name, id)| Field::new(name, self.columns[*id].ty)).collect()
    }
}

#[derive(Debug, Clone)]
pub struct LogicalPlan {
    pub node: LogicalNode,
    pub inputs: Vec<LogicalPlan>,
    /// Set by the planner; 0 until then.
    pub estimated_row_count: f64,
}

#[derive(Debug, Clone)]
pub enum LogicalNode {
    Scan(Scan),
    CteScan(CteScan),
    Filter(Expr),
    /// Outputs exactly these columns. A pass-through column keeps its id.
    Project(Vec<(ColumnId, Expr)>),
    Join(Join),
    /// Outputs the keys and then the aggregates. Without keys it produces exactly one row; without aggregates it is
    /// DISTINCT. A key that is a column reference may keep its id.
    Aggregate {
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    },
    /// Appends a column for each call. If `partition_by` and `order_by` are empty, rows are processed in input order.
    Window {
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
        calls: Vec<(ColumnId, WindowCall)>,
    },
    /// A stable sort, which keeps only the first `limit` rows.
    Sort {
        keys: Vec<SortKey>,
        limit: Option<usize>,
    },
    Limit {
        offset: usize,
        limit: Option<usize>,
    },
    /// UNION ALL. `sources[i]` lists the columns of input `i`, which have the types of `columns`.
    Union {
        columns: Vec<ColumnId>,
        sources: Vec<Vec<ColumnId>>,
    },
    RecursiveUnion(RecursiveUnion),
    Series(Box<Series>),
    /// Removes dangling rows from its [`LogicalNode::ReductionInput`]s before the joins below it run.
    Reduce(SemiJoinReduction),
    /// Marks the input with this index of the nearest [`LogicalNode::Reduce`] ancestor.
    ReductionInput(usize),
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Scan {
    #[cfg_attr(feature = "cluster", serde(skip, default = "super::wire::create_placeholder_table"))]
    pub table: Arc<dyn Table>,
    /// The table's name, or its path if the query named a file.
    pub name: String,
    pub alias: Option<String>,
    /// Each output column's id and its column index in `table`.
    pub columns: Vec<(ColumnId, usize)>,
}

/// Repeats each input row for every value of a [`SeriesTable`](crate::table::SeriesTable), and appends that value.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Series {
    pub column: ColumnId,
    /// The start, stop and step, over the input's columns.
    pub bounds: [Expr; 3],
    /// Whether the stop value is part of the series, as in `generate_series`.
    pub is_inclusive: bool,
}

impl LogicalPlan {
    pub fn new(node: LogicalNode, inputs: impl Into<Vec<Self>>) -> Self {
        Self { node, inputs: inputs.into(), estimated_row_count: 0.0 }
    }

    /// Creates a plan of one row with no columns: the input of a SELECT without FROM.
    pub fn new_single_row() -> Self {
        let table = Arc::new(MemoryTable::from_batch(Vec::new(), Batch::without_columns(1)));
        Self::new(LogicalNode::Scan(Scan { table, name: "one row".into(), alias: None, columns: Vec::new() }), [])
    }

    /// Returns a plan with `node` as its root and this plan as the only input.
    #[must_use]
    pub fn with_parent(self, node: LogicalNode) -> Self {
        Self::new(node, [self])
    }

    /// Adds a filter on the AND of `conjuncts`. Returns the plan unchanged if there are none.
    #[must_use]
    pub fn filter(self, conjuncts: impl IntoIterator<Item = Expr>) -> Self {
        let condition = Expr::from_conjuncts(conjuncts);
        if condition == Expr::boolean(true) { self } else { self.with_parent(LogicalNode::Filter(condition)) }
    }

    #[must_use]
    pub fn join(self, right: Self, join: Join) -> Self {
        Self::new(LogicalNode::Join(join), [self, right])
    }

    /// Returns the plan's output columns, in order.
    pub fn output_columns(&self) -> Vec<ColumnId> {
        fn collect_ids<T>(pairs: &[(ColumnId, T)]) -> Vec<ColumnId> {
            pairs.iter().map(|(id, _)| *id).collect()
        }
        let left_columns = || self.inputs[0].output_columns();
        let join_columns = |kind: JoinKind| match kind {
            JoinKind::Semi | JoinKind::Anti => left_columns(),
            JoinKind::Mark(mark) => [left_columns(), vec![mark]].concat(),
            _ => [left_columns(), self.inputs[1].output_columns()].concat(),
        };
        match &self.node {
            LogicalNode::Scan(scan) => collect_ids(&scan.columns),
            LogicalNode::CteScan(scan) => collect_ids(&scan.columns),
            LogicalNode::Project(exprs) => collect_ids(exprs),
            LogicalNode::Join(join) => join_columns(join.kind),
            LogicalNode::Aggregate { keys, aggregates } => [collect_ids(keys), collect_ids(aggregates)].concat(),
            LogicalNode::Window { calls, .. } => [left_columns(), collect_ids(calls)].concat(),
            LogicalNode::Union { columns, .. } | LogicalNode::RecursiveUnion(RecursiveUnion { columns, .. }) => {
                columns.clone()
            }
            LogicalNode::Series(series) => [left_columns(), vec![series.column]].concat(),
            LogicalNode::Filter(_) | LogicalNode::Sort { .. } | LogicalNode::Limit { .. } => left_columns(),
            LogicalNode::Reduce(_) | LogicalNode::ReductionInput(_) => left_columns(),
        }
    }

    /// Appends the column `row_number_id`, containing each row's 1-based `row_number()` within its partition.
    #[must_use]
    pub fn add_row_numbers(self, row_number_id: ColumnId, partition_by: Vec<Expr>, order_by: Vec<SortKey>) -> Self {
        self.with_parent(LogicalNode::Window {
            partition_by,
            order_by,
            calls: vec![(row_number_id, WindowCall::new(WindowFunction::RowNumber))],
        })
    }

    /// Visits this plan and its descendants in pre-order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.inputs.iter().for_each(|input| input.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.inputs.iter_mut().for_each(|input| input.walk_mut(visit));
    }

    /// Returns the number of levels that the plan would have with its CTEs inlined.
    pub fn compute_depth(&self) -> usize {
        match &self.node {
            LogicalNode::CteScan(CteScan { source: CteSource::Shared(cte), .. }) => cte.depth,
            _ => 1 + self.inputs.iter().map(Self::compute_depth).max().unwrap_or(0),
        }
    }
}

/// Lists a logical node's expressions, by shared or by mutable reference.
macro_rules! collect_exprs {
    ($node:expr, $iter:ident, $aggregate_exprs:ident $(, $mutable:tt)?) => {
        match $node {
            LogicalNode::Filter(condition) => vec![condition],
            LogicalNode::Project(exprs) => exprs.$iter().map(|(_, expr)| expr).collect(),
            LogicalNode::Join(Join { condition, asof_condition, .. }) => {
                std::iter::once(condition).chain(asof_condition).collect()
            }
            LogicalNode::Aggregate { keys, aggregates } => {
                let call_exprs = aggregates.$iter().flat_map(|(_, aggregate)| aggregate.$aggregate_exprs());
                keys.$iter().map(|(_, key)| key).chain(call_exprs).collect()
            }
            LogicalNode::Window { partition_by, order_by, calls } => {
                let sort_exprs = order_by.$iter().map(|key| &$($mutable)? key.expr);
                let call_exprs = calls.$iter().flat_map(|(_, call)| call.arguments.$iter().chain(call.filter.$iter()));
                partition_by.$iter().chain(sort_exprs).chain(call_exprs).collect()
            }
            LogicalNode::Sort { keys, .. } => keys.$iter().map(|key| &$($mutable)? key.expr).collect(),
            LogicalNode::Series(series) => series.bounds.$iter().collect(),
            LogicalNode::Scan(_) | LogicalNode::CteScan(_) | LogicalNode::Limit { .. } => Vec::new(),
            LogicalNode::Union { .. } | LogicalNode::RecursiveUnion(_) => Vec::new(),
            LogicalNode::Reduce(_) | LogicalNode::ReductionInput(_) => Vec::new(),
        }
    };
}

impl LogicalNode {
    pub fn exprs(&self) -> Vec<&Expr> {
        collect_exprs!(self, iter, exprs)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        collect_exprs!(self, iter_mut, exprs_mut, mut)
    }
}
