//! Outer join simplification: a join need not emit unmatched rows that a filter above it always removes.
//!
//! `a LEFT JOIN b ON a.k = b.k WHERE b.v > 5` is an inner join, because `NULL > 5` is not true.

use super::simplify;
use crate::plan::{ColumnId, Expr, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::planner::tree::{outputs_column, references_only};

/// Returns whether `predicate` is never true when the columns that `is_null` selects are NULL.
pub fn rejects_nulls(predicate: &Expr, is_null: impl Fn(ColumnId) -> bool) -> bool {
    if references_only(predicate, &|id| !is_null(id)) {
        return false;
    }
    let mut predicate = predicate.clone();
    predicate.replace(&mut |subexpr| subexpr.as_column().filter(|id| is_null(*id)).map(|_| Expr::null(subexpr.ty)));
    simplify::is_never_true(&simplify::simplify_expr(predicate))
}

/// Converts the join at the root of `plan` to the most restrictive kind that is equivalent under `predicates`.
pub fn simplify_outer_join(plan: &mut LogicalPlan, predicates: &[Expr]) {
    let LogicalNode::Join(join) = &mut plan.node else { return };
    if !matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full) {
        return;
    }
    let keeps_unmatched = Side::BOTH.map(|side| {
        let padded_input = &plan.inputs[side.opposite() as usize];
        join.kind.keeps_unmatched(side)
            && !predicates.iter().any(|predicate| rejects_nulls(predicate, |id| outputs_column(padded_input, id)))
    });
    join.kind = match keeps_unmatched {
        [false, false] => JoinKind::Inner,
        [true, false] => JoinKind::Left,
        [false, true] => JoinKind::Right,
        [true, true] => JoinKind::Full,
    };
}

/// Simplifies every outer join in the join tree `plan`, using `predicates` that cannot be pushed into it.
pub fn simplify_outer_join_tree(plan: &mut LogicalPlan, predicates: &[Expr]) {
    let input_count = match &plan.node {
        _ if predicates.is_empty() => 0,
        LogicalNode::Join(join)
            if join.asof_condition.is_some() || join.kind == JoinKind::Single || !join.kind.outputs_pairs() =>
        {
            1
        }
        LogicalNode::Join(_) => 2,
        LogicalNode::Filter(_) => 1,
        _ => 0,
    };
    simplify_outer_join(plan, predicates);
    plan.inputs[..input_count].iter_mut().for_each(|input| simplify_outer_join_tree(input, predicates));
}
