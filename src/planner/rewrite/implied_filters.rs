//! Derives single-table filters from an OR that references both sides of a join.
//!
//! `(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)` can only be evaluated at the join, but it implies `a.x IN (1, 3)`
//! and `b.y IN (2, 4)`, which can be pushed down.

use super::simplify;
use crate::plan::{Expr, LogicalPlan, Side};
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::tree::{ReferencedSides, as_conjuncts, as_disjuncts};

/// Returns a condition on `side` alone that `predicate` implies, if `predicate` is an OR and there is one.
pub fn derive_filter(
    predicate: &Expr,
    side: Side,
    right: &LogicalPlan,
    fallibility: FallibilityAnalysis,
) -> Option<Expr> {
    let derive_for_branch = |branch: &Expr| {
        let conjuncts =
            as_conjuncts(branch).iter().filter_map(|conjunct| match ReferencedSides::from_expr(conjunct, right) {
                ReferencedSides::Both => derive_filter(conjunct, side, right, fallibility),
                sides => {
                    (sides == ReferencedSides::Only(side) && !fallibility.can_fail(conjunct)).then(|| conjunct.clone())
                }
            });
        Some(Expr::from_conjuncts(conjuncts)).filter(|implied| *implied != Expr::boolean(true))
    };
    let branches: Vec<Expr> = as_disjuncts(predicate)?.iter().map(derive_for_branch).collect::<Option<_>>()?;
    Some(simplify::simplify_expr(Expr::from_disjuncts(branches)))
}
