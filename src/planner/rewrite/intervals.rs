//! Normalizes intervals of equal length, such as `1 day` and `24:00:00`, to one representation.
//!
//! An interval stores months, days and microseconds separately, but compares by total length. Operators that hash or
//! sort work on the stored fields, so their keys are wrapped in `justify_interval`.

use crate::plan::{Aggregate, AggregateFunction, ColumnRegistry, Expr, ExprKind, LogicalNode, LogicalPlan, Op};
use crate::planner::tree::transform_bottom_up;
use crate::table::Type;

pub fn normalize_intervals(plan: LogicalPlan, columns: &mut ColumnRegistry) -> LogicalPlan {
    transform_bottom_up(plan, &mut |mut plan| {
        match &mut plan.node {
            LogicalNode::Filter(_) | LogicalNode::Join(_) => {
                plan.node.exprs_mut().into_iter().for_each(normalize_comparisons)
            }
            LogicalNode::Sort { keys, .. } => keys.iter_mut().for_each(|key| normalize_expr(&mut key.expr)),
            LogicalNode::Window { partition_by: partition, order_by: order, .. } => {
                partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)).for_each(normalize_expr);
            }
            LogicalNode::Aggregate { .. } => return normalize_grouping(plan, columns),
            _ => {}
        }
        plan
    })
}

fn normalize_expr(expr: &mut Expr) {
    if expr.ty == Type::Interval {
        *expr = Expr::call(Op::Function("justify_interval"), [expr.clone()], Type::Interval);
    }
}

/// Normalizes the operands of the comparisons in `expr` that may become join keys or range conditions.
fn normalize_comparisons(expr: &mut Expr) {
    let is_comparison = matches!(expr.kind, ExprKind::Call(Op::Compare(_), _));
    if is_comparison
        && expr.arguments().iter().all(|operand| operand.ty == Type::Interval && !operand.collect_columns().is_empty())
    {
        expr.arguments_mut().iter_mut().for_each(normalize_expr);
    } else {
        expr.arguments_mut().iter_mut().for_each(normalize_comparisons);
    }
}

/// Groups by the normalized interval, but outputs the original representation from one of the group's rows.
fn normalize_grouping(mut plan: LogicalPlan, columns: &mut ColumnRegistry) -> LogicalPlan {
    let outputs = plan.output_columns();
    let LogicalNode::Aggregate { keys, aggregates } = &mut plan.node else {
        unreachable!("expected an aggregate node")
    };
    for (_, aggregate) in aggregates.iter_mut().filter(|(_, aggregate)| aggregate.distinct) {
        aggregate.arguments.iter_mut().for_each(normalize_expr);
    }
    if keys.iter().all(|(_, key)| key.ty != Type::Interval) {
        return plan;
    }
    for (id, key) in keys.iter_mut().filter(|(_, key)| key.ty == Type::Interval) {
        let output_id = std::mem::replace(id, columns.add_computed("length", key.ty));
        aggregates.push((output_id, Aggregate::new(AggregateFunction::AnyValue, [key.clone()], key.ty)));
        normalize_expr(key);
    }
    plan.with_parent(LogicalNode::Project(outputs.into_iter().map(|id| (id, columns.to_expr(id))).collect()))
}
