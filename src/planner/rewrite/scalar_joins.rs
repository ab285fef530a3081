//! Converts the join of a scalar subquery that cannot return two rows to a left join, which other rewrites can move.

use crate::plan::{ColumnId, JoinKind, LogicalNode, LogicalPlan};
use crate::planner::tree::{extract_equi_keys, transform_bottom_up};

pub fn convert_single_joins(plan: LogicalPlan) -> LogicalPlan {
    transform_bottom_up(plan, &mut |mut plan| {
        if let LogicalNode::Join(join) = &mut plan.node
            && join.kind == JoinKind::Single
        {
            let right = &plan.inputs[1];
            let [left_keys, right_keys] = extract_equi_keys(&join.condition, right);
            // Across types, one value can equal several: 7 equals both '7' and '07'.
            let keys =
                left_keys.iter().zip(right_keys).filter(|(left, right)| left.ty.has_same_representation(right.ty));
            if is_unique(right, keys.filter_map(|(_, key)| key.as_column()).collect()) {
                join.kind = JoinKind::Left;
            }
        }
        plan
    })
}

/// Returns whether `columns` are guaranteed to be a unique key of `plan`.
fn is_unique(plan: &LogicalPlan, columns: Vec<ColumnId>) -> bool {
    match &plan.node {
        LogicalNode::Scan(scan) => scan.table.row_count() <= 1,
        LogicalNode::Aggregate { keys, .. } => keys.iter().all(|(id, _)| columns.contains(id)),
        LogicalNode::Limit { limit: Some(..=1), .. } => true,
        LogicalNode::Filter(_) | LogicalNode::Sort { .. } | LogicalNode::Limit { .. } => {
            is_unique(&plan.inputs[0], columns)
        }
        LogicalNode::Project(exprs) => {
            let input_columns =
                exprs.iter().filter(|(id, _)| columns.contains(id)).filter_map(|(_, expr)| expr.as_column());
            is_unique(&plan.inputs[0], input_columns.collect())
        }
        _ => false,
    }
}
