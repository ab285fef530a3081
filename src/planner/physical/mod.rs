//! Physical planning: translates an optimized logical plan to operators, and makes every decision that does not depend
//! on the rows that actually arrive.

mod algorithm;
mod band_join;
mod join;
mod join_keys;
mod runtime_filters;
mod thresholds;
mod window;

use std::collections::BTreeSet;

use super::estimate::CardinalityEstimator;
use super::row_order::OrderRequirements;
use super::tree::as_conjuncts;
use super::{Options, Rewrite};
use crate::plan::{
    ColumnId, ColumnRegistry, CteScan, CteSource, Expr, JoinKind, LogicalNode, LogicalPlan, PhysicalNode, PhysicalPlan,
    PruningPredicate, Scan, SemiJoinReduction,
};
use crate::runtime::Context;

pub struct PhysicalPlanner<'a> {
    pub columns: &'a mut ColumnRegistry,
    pub estimator: CardinalityEstimator<'a>,
    pub order_requirements: OrderRequirements,
    pub options: &'a Options,
    pub context: &'a Context,
}

impl PhysicalPlanner<'_> {
    /// Translates `plan`, which must be annotated with row estimates.
    pub fn create_plan(&mut self, plan: LogicalPlan) -> PhysicalPlan {
        let requires_left_order =
            matches!(plan.node, LogicalNode::Join(_)) && self.order_requirements.requires_left_order(&plan);
        let LogicalPlan { node, inputs, estimated_row_count } = plan;
        let node = match node {
            LogicalNode::Join(join) => return self.plan_join(join, inputs, estimated_row_count, requires_left_order),
            LogicalNode::Scan(scan) => PhysicalNode::Scan { scan, pruning_predicates: Vec::new() },
            LogicalNode::CteScan(CteScan { source, name, columns }) => {
                let is_accumulated = matches!(source, CteSource::AccumulatedRows(_));
                let id = match source {
                    CteSource::Shared(cte) => cte.id,
                    CteSource::WorkingTable(id) | CteSource::AccumulatedRows(id) => id,
                };
                PhysicalNode::CteScan { id, name, columns, is_accumulated }
            }
            LogicalNode::Filter(condition) => PhysicalNode::Filter(condition),
            LogicalNode::Project(exprs) => PhysicalNode::Project(exprs),
            LogicalNode::Aggregate { keys, aggregates } => PhysicalNode::Aggregate { keys, aggregates },
            LogicalNode::Window { partition_by, order_by, calls } => {
                let strategy = window::choose_strategy(&order_by, &calls);
                PhysicalNode::Window { partition_by, order_by, calls, strategy }
            }
            LogicalNode::Sort { keys, limit } => PhysicalNode::Sort { keys, limit },
            LogicalNode::Limit { offset, limit } => PhysicalNode::Limit { offset, limit },
            LogicalNode::Union { columns, sources } => PhysicalNode::Union { columns, sources },
            LogicalNode::RecursiveUnion(union) => PhysicalNode::RecursiveUnion(union),
            LogicalNode::Series(series) => PhysicalNode::Series(series),
            LogicalNode::Reduce(reduction) => PhysicalNode::Reduce(reduction),
            LogicalNode::ReductionInput(index) => PhysicalNode::ReductionInput(index),
        };
        let mut inputs = self.create_plans(inputs);
        if let PhysicalNode::Filter(condition) = &node
            && let PhysicalNode::Scan { scan, pruning_predicates } = &mut inputs[0].node
        {
            pruning_predicates
                .extend(as_conjuncts(condition).iter().filter_map(|conjunct| as_pruning_predicate(conjunct, scan)));
        }
        if let PhysicalNode::Filter(condition) = &node
            && self.options.is_enabled(Rewrite::PushLimits)
        {
            window::limit_partitions(&mut inputs[0], condition, estimated_row_count);
        }
        PhysicalPlan::new(node, inputs, estimated_row_count)
    }

    fn create_plans(&mut self, plans: Vec<LogicalPlan>) -> Vec<PhysicalPlan> {
        plans.into_iter().map(|plan| self.create_plan(plan)).collect()
    }
}

fn as_pruning_predicate(conjunct: &Expr, scan: &Scan) -> Option<PruningPredicate> {
    let (comparison, column, constant) = match conjunct.as_comparison()? {
        (comparison, left, right) if left.as_literal().is_some() => (comparison.swap_operands(), right, left),
        unflipped => unflipped,
    };
    let id = column.as_column().filter(|_| column.ty.has_same_representation(constant.ty))?;
    let (_, column_index) = *scan.columns.iter().find(|(column_id, _)| *column_id == id)?;
    Some(PruningPredicate { column_index, comparison, constant: constant.as_literal()?.clone() })
}

/// Plans what flows between the operators of `plan`, whose consumer reads `output`: the columns that each join outputs,
/// and the runtime filters. A cluster calls this again for each fragment that it cuts from a plan.
pub fn plan_data_flow(plan: &mut PhysicalPlan, output: &[ColumnId]) {
    prune_join_outputs(plan, &output.iter().copied().collect(), None);
    runtime_filters::route_runtime_filters(plan);
}

/// Narrows each join in `plan` to the columns that its ancestors read, given that those above `plan` read
/// `required_columns`. `reduction` is the nearest enclosing one.
fn prune_join_outputs(
    plan: &mut PhysicalPlan,
    required_columns: &BTreeSet<ColumnId>,
    reduction: Option<&SemiJoinReduction>,
) {
    let mut input_columns = plan.node.collect_input_columns(required_columns);
    if let (PhysicalNode::ReductionInput(_), Some(reduction)) = (&plan.node, reduction) {
        input_columns.extend(reduction.edges.iter().flat_map(|edge| &edge.exprs).flat_map(Expr::collect_columns));
    }
    let reduction = if let PhysicalNode::Reduce(reduction) = &plan.node { Some(reduction) } else { reduction };
    plan.inputs.iter_mut().for_each(|input| prune_join_outputs(input, &input_columns, reduction));
    plan.output_columns = plan.node.derive_output_columns(&plan.inputs);
    if let PhysicalNode::Join(join) = &plan.node {
        plan.output_columns.retain(|&id| required_columns.contains(&id) || join.logical.kind == JoinKind::Mark(id));
    }
}
