//! Folds `x IS NULL` to FALSE when the statistics show that `x` has no NULLs.
//!
//! This reduces NOT IN to a single anti-join, because the joins that check for NULLs are left with empty inputs.

use crate::plan::{ColumnId, Expr, ExprKind, LogicalNode, LogicalPlan, Op, Side};
use crate::planner::tree::{outputs_column, transform_bottom_up};
use crate::runtime::Context;

pub fn fold_null_tests(plan: LogicalPlan, context: &Context) -> LogicalPlan {
    transform_bottom_up(plan, &mut |mut plan| {
        let is_never_null = |id| plan.inputs.iter().any(|input| has_no_nulls(input, id, context));
        let mut fold_test = |subexpr: &Expr| {
            as_null_tested_column(subexpr).filter(|&id| is_never_null(id)).map(|_| Expr::boolean(false))
        };
        plan.node.exprs_mut().into_iter().for_each(|expr| expr.replace(&mut fold_test));
        plan
    })
}

/// Returns the column `x` if `predicate` is `x IS NULL`.
pub fn as_null_tested_column(predicate: &Expr) -> Option<ColumnId> {
    match &predicate.kind {
        ExprKind::Call(Op::IsNull, arguments) => arguments[0].as_column(),
        _ => None,
    }
}

/// Returns whether `plan` outputs the column `id` and that column is guaranteed to have no NULLs.
pub fn has_no_nulls(plan: &LogicalPlan, id: ColumnId, context: &Context) -> bool {
    let has_no_nulls_in_input = |id| has_no_nulls(&plan.inputs[0], id, context);
    match &plan.node {
        LogicalNode::Scan(scan) => scan.columns.iter().any(|&(column_id, column)| {
            column_id == id
                && scan.table.get_statistics(column, context).is_ok_and(|statistics| statistics.null_count == 0)
        }),
        LogicalNode::Project(exprs) | LogicalNode::Aggregate { keys: exprs, .. } => exprs
            .iter()
            .any(|(column_id, expr)| *column_id == id && expr.as_column().is_some_and(has_no_nulls_in_input)),
        LogicalNode::Join(join) => {
            let side = if outputs_column(&plan.inputs[1], id) { Side::Right } else { Side::Left };
            !join.kind.keeps_unmatched(side.opposite()) && has_no_nulls(&plan.inputs[side as usize], id, context)
        }
        LogicalNode::Filter(_) | LogicalNode::Sort { .. } | LogicalNode::Limit { .. } | LogicalNode::Window { .. } => {
            has_no_nulls_in_input(id)
        }
        _ => false,
    }
}
