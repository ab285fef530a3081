//! Pulls projections up from between joins, so that the joins of a view or a subquery are reordered together with the
//! joins around it.

use foldhash::{HashMap, HashSet};

use crate::plan::{ColumnId, ColumnRegistry, Expr, JoinKind, LogicalNode, LogicalPlan};
use crate::planner::tree::{ColumnDefinitions, into_inputs, is_reorderable_inner, transform_bottom_up};

pub fn pull_up_projections(plan: LogicalPlan, columns: &ColumnRegistry) -> LogicalPlan {
    transform_bottom_up(plan, &mut |plan| pull_up_from_inputs(plan, columns))
}

fn pull_up_from_inputs(mut plan: LogicalPlan, columns: &ColumnRegistry) -> LogicalPlan {
    // A projection cannot be pulled out of a NULL-padded side, because its columns would no longer be padded.
    let eligible_input_count = match &plan.node {
        LogicalNode::Project(_) => return merge_projections(plan),
        LogicalNode::Filter(_) => 1,
        LogicalNode::Join(join) if is_reorderable_inner(join) => 2,
        LogicalNode::Join(join) if !matches!(join.kind, JoinKind::Right | JoinKind::Full) => 1,
        _ => 0,
    };
    let Some(side) = (0..eligible_input_count).find(|&side| can_pull_up(&plan, side)) else { return plan };

    let outputs = plan.output_columns();
    let LogicalPlan { node: LogicalNode::Project(exprs), inputs: projection_inputs, .. } = plan.inputs.remove(side)
    else {
        unreachable!()
    };
    let [projection_input] = into_inputs(projection_inputs);
    plan.inputs.insert(side, projection_input);
    let definitions = ColumnDefinitions::new(&exprs);
    plan.node.exprs_mut().into_iter().for_each(|expr| definitions.inline_into(expr));
    let pulled_exprs = outputs.into_iter().map(|id| (id, definitions.to_inlined(&columns.to_expr(id)))).collect();
    merge_projections(pull_up_from_inputs(plan, columns).with_parent(LogicalNode::Project(pulled_exprs)))
}

fn can_pull_up(plan: &LogicalPlan, side: usize) -> bool {
    let LogicalPlan { node: LogicalNode::Project(exprs), inputs: projection_inputs, .. } = &plan.inputs[side] else {
        return false;
    };
    let definitions = ColumnDefinitions::new(exprs);
    if !has_join_root(&projection_inputs[0]) || !plan.node.exprs().into_iter().all(|expr| definitions.can_inline(expr))
    {
        return false;
    }
    // The projection may be the only thing that gives two copies of a subquery distinct column ids.
    let exposed_columns: HashSet<ColumnId> = projection_inputs[0].output_columns().into_iter().collect();
    plan.inputs
        .get(1 - side)
        .is_none_or(|other_input| other_input.output_columns().iter().all(|id| !exposed_columns.contains(id)))
}

fn has_join_root(plan: &LogicalPlan) -> bool {
    match plan.node {
        LogicalNode::Filter(_) => has_join_root(&plan.inputs[0]),
        _ => matches!(plan.node, LogicalNode::Join(_)),
    }
}

/// Merges the projection `plan` with a projection directly below it, unless a column would then be computed twice.
fn merge_projections(mut plan: LogicalPlan) -> LogicalPlan {
    let (LogicalNode::Project(upper), LogicalNode::Project(lower)) = (&mut plan.node, &plan.inputs[0].node) else {
        return plan;
    };
    let computed = lower.iter().filter(|(_, expr)| !expr.arguments().is_empty());
    let mut is_unreferenced: HashMap<ColumnId, bool> = computed.map(|(id, _)| (*id, true)).collect();
    let mut is_referenced_once = true;
    let mut visit = |subexpr: &Expr| {
        is_referenced_once &=
            subexpr.as_column().and_then(|id| is_unreferenced.get_mut(&id)).is_none_or(std::mem::take);
    };
    upper.iter().for_each(|(_, expr)| expr.walk(&mut visit));
    let definitions = ColumnDefinitions::new(lower);
    if is_referenced_once && upper.iter().all(|(_, expr)| definitions.can_inline(expr)) {
        upper.iter_mut().for_each(|(_, expr)| definitions.inline_into(expr));
        plan.inputs = plan.inputs.swap_remove(0).inputs;
    }
    plan
}
