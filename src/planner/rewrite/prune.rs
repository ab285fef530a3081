//! Column pruning: removes unreferenced columns and the operators that only compute them.

use foldhash::HashSet;

use crate::plan::{ColumnId, ColumnRegistry, Expr, JoinKind, LogicalNode, LogicalPlan};
use crate::planner::tree::into_inputs;

type ColumnSet = HashSet<ColumnId>;

/// Removes from scans, projections, aggregates and windows every column that `required` does not depend on.
pub fn prune_columns(plan: LogicalPlan, required: &[ColumnId]) -> LogicalPlan {
    ColumnPruner::default().prune_plan(plan, &required.iter().copied().collect())
}

/// Extends [`prune_columns`] with projections that drop dead columns before a sort, a window or a semi-join reduction.
pub fn prune_and_narrow_columns(plan: LogicalPlan, required: &[ColumnId], columns: &ColumnRegistry) -> LogicalPlan {
    ColumnPruner { narrowing_columns: Some(columns) }.prune_plan(plan, &required.iter().copied().collect())
}

#[derive(Default)]
struct ColumnPruner<'a> {
    narrowing_columns: Option<&'a ColumnRegistry>,
}

impl ColumnPruner<'_> {
    /// Prunes `plan` to the `required` columns. That set may also contain columns of other plans.
    fn prune_plan(&self, mut plan: LogicalPlan, required: &ColumnSet) -> LogicalPlan {
        match &mut plan.node {
            LogicalNode::Scan(scan) => scan.columns.retain(|(id, _)| required.contains(id)),
            LogicalNode::CteScan(scan) => scan.columns.retain(|(id, _)| required.contains(id)),
            LogicalNode::Project(exprs) => exprs.retain(|(id, _)| required.contains(id)),
            LogicalNode::Aggregate { aggregates, .. } => aggregates.retain(|(id, _)| required.contains(id)),
            LogicalNode::Window { calls, .. } => calls.retain(|(id, _)| required.contains(id)),
            LogicalNode::Union { columns, sources } => {
                for source in sources {
                    let mut is_required = columns.iter().map(|id| required.contains(id));
                    source.retain(|_| is_required.next() == Some(true));
                }
                columns.retain(|id| required.contains(id));
            }
            _ => {}
        }
        if is_redundant(&plan.node, required) {
            return self.prune_plan(plan.inputs.swap_remove(0), required);
        }

        let mut required_from_inputs = match &plan.node {
            LogicalNode::Project(_) | LogicalNode::Aggregate { .. } => ColumnSet::default(),
            LogicalNode::Union { sources, .. } => sources.iter().flatten().copied().collect(),
            LogicalNode::RecursiveUnion(union) => union.sources.iter().flatten().copied().collect(),
            _ => required.clone(),
        };
        for expr in plan.node.exprs() {
            expr.walk(&mut |subexpr| required_from_inputs.extend(subexpr.as_column()));
        }
        let materializes_rows =
            matches!(plan.node, LogicalNode::Sort { .. } | LogicalNode::Window { .. } | LogicalNode::ReductionInput(_));
        let narrowing_columns = self.narrowing_columns.filter(|_| materializes_rows);
        let prune_input = |input: LogicalPlan| {
            let input = self.prune_plan(input, &required_from_inputs);
            match narrowing_columns {
                Some(columns) => project_required(input, &required_from_inputs, columns),
                None => input,
            }
        };
        plan.inputs = plan.inputs.into_iter().map(prune_input).collect();

        match &plan.node {
            LogicalNode::Project(exprs) if is_identity(exprs, &plan.inputs[0]) => {
                let [input] = into_inputs(plan.inputs);
                input
            }
            _ => plan,
        }
    }
}

/// Returns whether `node` only appends columns, none of which is in `required`.
fn is_redundant(node: &LogicalNode, required: &ColumnSet) -> bool {
    match node {
        LogicalNode::Window { calls, .. } => calls.is_empty(),
        LogicalNode::Join(join) => matches!(join.kind, JoinKind::Mark(mark) if !required.contains(&mark)),
        _ => false,
    }
}

fn is_identity(exprs: &[(ColumnId, Expr)], input: &LogicalPlan) -> bool {
    exprs.iter().all(|(id, expr)| expr.as_column() == Some(*id)) && exprs.len() == input.output_columns().len()
}

fn project_required(plan: LogicalPlan, required: &ColumnSet, columns: &ColumnRegistry) -> LogicalPlan {
    let outputs = plan.output_columns();
    if outputs.iter().all(|id| required.contains(id)) {
        return plan;
    }
    let required_outputs = outputs.into_iter().filter(|id| required.contains(id));
    plan.with_parent(LogicalNode::Project(required_outputs.map(|id| (id, columns.to_expr(id))).collect()))
}
