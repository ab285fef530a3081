//! Limit pushdown: moves LIMIT below projections and into a sort, which becomes a top-N sort.

use crate::plan::{LogicalNode, LogicalPlan};
use crate::planner::tree::{into_inputs, map_inputs, transform_bottom_up};

pub fn push_limits(plan: LogicalPlan) -> LogicalPlan {
    transform_bottom_up(plan, &mut |plan| match plan.node {
        LogicalNode::Limit { offset, limit } => {
            let [input] = into_inputs(plan.inputs);
            push_limit(input, offset, limit)
        }
        _ => plan,
    })
}

fn push_limit(mut plan: LogicalPlan, offset: usize, limit: Option<usize>) -> LogicalPlan {
    match (&mut plan.node, limit) {
        (LogicalNode::Project(_), _) => return map_inputs(plan, |input| push_limit(input, offset, limit)),
        (LogicalNode::Sort { limit: sort_limit, .. }, Some(limit @ 1..)) => {
            *sort_limit = Some(offset.saturating_add(limit).min(sort_limit.unwrap_or(usize::MAX)));
            if offset == 0 {
                return plan;
            }
        }
        _ => {}
    }
    plan.with_parent(LogicalNode::Limit { offset, limit })
}
