//! Per-statement binder state (the column table and the size counters), and plan-building helpers that need it.

use std::collections::HashSet;
use std::sync::Arc;

use super::limits;
use crate::plan::{
    ColumnId, ColumnInfo, ColumnMapping, ColumnRegistry, Comparison, Cte, CteId, CteScan, CteSource, Expr, LogicalNode,
    LogicalPlan, SortKey,
};
use crate::runtime::{Error, Result};
use crate::table::Type;

/// The columns allocated for one statement, and the counters that enforce its [`limits`].
#[derive(Clone, Default)]
pub struct BindContext {
    pub columns: ColumnRegistry,
    /// Columns whose type depends on a file column for which type inference may not have run yet.
    unresolved_columns: HashSet<ColumnId>,
    cte_count: usize,
    table_count: usize,
    duplicated_node_count: usize,
}

impl BindContext {
    /// Allocates a column that is scanned or computed from `sources`. Its type is unresolved if that of any source is.
    pub fn add_column(&mut self, info: ColumnInfo, sources: impl IntoIterator<Item = ColumnId>) -> ColumnId {
        let is_unread = info.origin.is_some() && info.ty == Type::Null;
        let id = self.columns.add(info);
        if is_unread || sources.into_iter().any(|source| self.has_unresolved_type(source)) {
            self.unresolved_columns.insert(id);
        }
        id
    }

    /// Allocates a column that has no origin in a table.
    pub fn add_derived_column(
        &mut self,
        name: &str,
        ty: Type,
        sources: impl IntoIterator<Item = ColumnId>,
    ) -> ColumnId {
        self.add_column(ColumnInfo { name: name.into(), qualifier: None, ty, origin: None }, sources)
    }

    /// Allocates a column for `expr`, and returns the pair as a projection entry.
    pub fn add_computed_column(&mut self, name: &str, expr: Expr) -> (ColumnId, Expr) {
        (self.add_derived_column(name, expr.ty, expr.collect_columns()), expr)
    }

    /// Returns a projection or group key entry that passes column `id` through unchanged.
    pub fn pass_through_column(&self, id: ColumnId) -> (ColumnId, Expr) {
        (id, self.columns.to_expr(id))
    }

    pub fn to_column_exprs(&self, ids: &[ColumnId]) -> Vec<Expr> {
        ids.iter().map(|&id| self.columns.to_expr(id)).collect()
    }

    pub fn has_unresolved_type(&self, id: ColumnId) -> bool {
        self.unresolved_columns.contains(&id)
    }

    /// Counts one plan leaf against [`limits::MAX_TABLES`].
    pub fn record_table(&mut self) -> Result<()> {
        self.table_count += 1;
        match self.table_count {
            ..=limits::MAX_TABLES => Ok(()),
            _ => Err(limits::table_limit_error()),
        }
    }

    /// Counts `copy_count` copies of `expr` against [`limits::MAX_DUPLICATED_NODES`].
    pub fn record_duplicates(&mut self, expr: &Expr, copy_count: usize) -> Result<()> {
        expr.walk(&mut |_| self.duplicated_node_count += copy_count);
        match self.duplicated_node_count {
            ..=limits::MAX_DUPLICATED_NODES => Ok(()),
            _ => Err(Error::limit_exceeded(
                "the statement is too large",
                limits::MAX_DUPLICATED_NODES,
                "duplicated expression nodes",
            )),
        }
    }

    pub fn duplicate_expr(&mut self, expr: &Expr) -> Result<Expr> {
        self.record_duplicates(expr, 1).map(|()| expr.clone())
    }

    /// Copies `plan`, allocating new ids for the columns that it defines. `keep_explicit_joins` preserves the joins'
    /// `is_explicit` flags; set it only for a copy that the user requested by referencing a CTE again.
    pub fn copy_plan(&mut self, plan: &LogicalPlan, keep_explicit_joins: bool) -> Result<(LogicalPlan, ColumnMapping)> {
        let (mut plan, mut mapping) = (plan.clone(), ColumnMapping::new());
        plan.remap_columns(&mut mapping, &mut |id| self.add_column(self.columns[id].clone(), [id]));
        let mut result = Ok(());
        plan.walk_mut(&mut |plan| match &mut plan.node {
            LogicalNode::Scan(_) | LogicalNode::CteScan(_) if result.is_ok() => result = self.record_table(),
            LogicalNode::Join(join) => join.is_explicit &= keep_explicit_joins,
            _ => {}
        });
        result.map(|()| (plan, mapping))
    }

    pub fn allocate_cte_id(&mut self) -> CteId {
        self.cte_count += 1;
        CteId(self.cte_count)
    }

    /// Makes `plan` a shared CTE, and returns a scan of it with the same output columns, which is cheap to copy. Returns
    /// `plan` itself if its rows depend on an outer row or on a recursive query's iteration.
    pub fn share_plan(&mut self, name: &str, mut plan: LogicalPlan, materialization_hint: Option<bool>) -> LogicalPlan {
        if has_outer_references(&mut plan) {
            return plan;
        }
        let (id, columns, depth) = (self.allocate_cte_id(), plan.output_columns(), plan.compute_depth());
        let scan_columns = columns.iter().copied().zip(0..).collect();
        let columns = columns.into_iter().map(|id| (id, self.columns[id].ty)).collect();
        let cte = Cte { id, plan, columns, materialization_hint, depth, max_row_count: f64::INFINITY };
        let scan = CteScan { source: CteSource::Shared(Arc::new(cte)), name: name.into(), columns: scan_columns };
        LogicalPlan::new(LogicalNode::CteScan(scan), [])
    }

    /// Adds a DISTINCT over the columns `ids`, dropping all other columns.
    pub fn add_distinct(&self, plan: LogicalPlan, ids: impl IntoIterator<Item = ColumnId>) -> LogicalPlan {
        let mut seen = HashSet::new();
        let keys = ids.into_iter().filter(|&id| seen.insert(id)).map(|id| self.pass_through_column(id)).collect();
        plan.with_parent(LogicalNode::Aggregate { keys, aggregates: Vec::new() })
    }

    /// Adds a projection of all the columns of `plan`, followed by `extra_columns`.
    pub fn append_columns(
        &self,
        plan: LogicalPlan,
        extra_columns: impl IntoIterator<Item = (ColumnId, Expr)>,
    ) -> LogicalPlan {
        let exprs =
            plan.output_columns().into_iter().map(|id| self.pass_through_column(id)).chain(extra_columns).collect();
        plan.with_parent(LogicalNode::Project(exprs))
    }

    /// Adds a 1-based `row_number` per `partition`. Returns the plan and the new column.
    pub fn add_row_numbers(
        &mut self,
        plan: LogicalPlan,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> (LogicalPlan, Expr) {
        let id = self.columns.add_computed("row_number", Type::BigInt);
        (plan.add_row_numbers(id, partition, order), self.columns.to_expr(id))
    }

    /// Applies `offset` and `limit` within each partition, ordered by the sort at the root of `plan`, if any. The
    /// result is sorted again unless `limit` is 1.
    pub fn limit_per_partition(
        &mut self,
        mut plan: LogicalPlan,
        partition: Vec<Expr>,
        offset: usize,
        limit: Option<usize>,
    ) -> LogicalPlan {
        let mut order = Vec::new();
        if let LogicalNode::Sort { keys, limit: None } = &mut plan.node {
            order = std::mem::take(keys);
            plan = plan.inputs.remove(0);
        }
        let (plan, row_number) = self.add_row_numbers(plan, partition, order.clone());
        let build_bound = |comparison, row_count: usize| {
            Expr::compare(comparison, row_number.clone(), Expr::integer(i64::try_from(row_count).unwrap_or(i64::MAX)))
        };
        let lower_bound = (offset > 0).then(|| build_bound(Comparison::Gt, offset));
        let upper_bound = limit.map(|limit| build_bound(Comparison::LtEq, offset.saturating_add(limit)));
        let plan = plan.filter(lower_bound.into_iter().chain(upper_bound));
        if order.is_empty() || limit == Some(1) {
            plan
        } else {
            plan.with_parent(LogicalNode::Sort { keys: order, limit: None })
        }
    }
}

/// Returns whether `plan` references a column or a working table that it does not define.
fn has_outer_references(plan: &mut LogicalPlan) -> bool {
    let (mut defined_columns, mut referenced_columns) = (HashSet::new(), HashSet::new());
    let (mut recursive_ctes, mut has_outer_working_table) = (Vec::new(), false);
    plan.walk_mut(&mut |plan| {
        defined_columns.extend(plan.node.column_ids_mut().into_iter().map(|id| *id));
        referenced_columns.extend(plan.node.exprs().into_iter().flat_map(Expr::collect_columns));
        match &plan.node {
            LogicalNode::RecursiveUnion(union) => recursive_ctes.push(union.id),
            LogicalNode::CteScan(CteScan { source: CteSource::WorkingTable(id), .. }) => {
                has_outer_working_table |= !recursive_ctes.contains(id);
            }
            _ => {}
        }
    });
    has_outer_working_table || !referenced_columns.is_subset(&defined_columns)
}

/// Returns every expression of every node in `plan`.
pub fn collect_exprs_mut(plan: &mut LogicalPlan) -> Vec<&mut Expr> {
    let (mut exprs, mut pending) = (Vec::new(), vec![plan]);
    while let Some(LogicalPlan { node, inputs, .. }) = pending.pop() {
        exprs.extend(node.exprs_mut());
        pending.extend(inputs);
    }
    exprs
}

/// Returns an `IS NOT DISTINCT FROM` conjunct for each pair of expressions in `left` and `right`.
pub fn build_null_safe_equalities(left: Vec<Expr>, right: Vec<Expr>) -> impl Iterator<Item = Expr> {
    left.into_iter().zip(right).map(|(left, right)| Expr::compare(Comparison::NotDistinct, left, right))
}
