//! Chooses how a window is evaluated.

use crate::plan::{
    ColumnId, Expr, FrameBound, PhysicalNode, PhysicalPlan, SortKey, TopNPerPartition, WindowCall, WindowFunction,
    WindowStrategy,
};
use crate::planner::tree::find_upper_bound;

/// Chooses hashing, which is several times faster than sorting, if no call depends on the order within a partition.
pub(super) fn choose_strategy(order_by: &[SortKey], calls: &[(ColumnId, WindowCall)]) -> WindowStrategy {
    let aggregates_whole_partition = |(_, call): &(ColumnId, WindowCall)| {
        let is_unbounded = |bound| matches!(bound, FrameBound::Unbounded | FrameBound::Peers);
        matches!(call.function, WindowFunction::Aggregate(_))
            && is_unbounded(call.frame.start)
            && is_unbounded(call.frame.end)
    };
    if order_by.is_empty() && calls.iter().all(aggregates_whole_partition) {
        WindowStrategy::Hash
    } else {
        WindowStrategy::Sort
    }
}

/// Converts `plan` to a [`TopNPerPartition`] if it is a ranking window whose result `parent_filter` bounds from above.
/// `filtered_row_count` is the estimate of that filter.
pub(super) fn limit_partitions(plan: &mut PhysicalPlan, parent_filter: &Expr, filtered_row_count: f64) {
    if let PhysicalNode::Window { partition_by, order_by, calls, .. } = &mut plan.node
        && let [(rank_id, call)] = &calls[..]
        && (call.function == WindowFunction::RowNumber || call.function == WindowFunction::Rank && !order_by.is_empty())
        && let Some(limit @ 1..) = find_upper_bound(parent_filter, *rank_id)
    {
        let (partition_by, order_by) = (std::mem::take(partition_by), std::mem::take(order_by));
        let top_n = TopNPerPartition { partition_by, order_by, call: calls.remove(0), limit: limit as usize };
        plan.node = PhysicalNode::TopNPerPartition(Box::new(top_n));
        plan.estimated_row_count = filtered_row_count;
    }
}
