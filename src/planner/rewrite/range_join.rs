//! Recognizes join conditions that consist of equality keys and inequalities on one expression of one input. In the order
//! of that expression, the matches of a row are then contiguous, which lets other rewrites avoid listing them.

use crate::plan::{Comparison, Expr, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::planner::fallibility::{FallibilityAnalysis, can_reject_values};
use crate::planner::tree::{as_conjuncts, as_join_comparison};
use crate::table::Type;

/// The conjunct `probe_expr comparison searched_expr`.
#[derive(Clone)]
pub struct SearchCondition {
    pub comparison: Comparison,
    pub probe_expr: Expr,
    pub searched_expr: Expr,
}

impl SearchCondition {
    /// Returns `conjunct` if it compares an expression of `searched` with one of the other input, in a way that agrees
    /// with their sort order and that can be evaluated for every row.
    pub fn from_conjunct(conjunct: &Expr, searched: &LogicalPlan, fallibility: FallibilityAnalysis) -> Option<Self> {
        let (comparison, [probe_expr, searched_expr]) = as_join_comparison(conjunct, searched)?;
        let is_safe = |expr: &Expr| !can_reject_values(expr) || !fallibility.can_fail(expr);
        let is_ordered = !comparison.is_range_comparison()
            || [probe_expr, searched_expr].iter().all(|expr| !expr.ty.is_text() || expr.ty == Type::TEXT);
        (probe_expr.ty.has_same_representation(searched_expr.ty)
            && is_ordered
            && is_safe(probe_expr)
            && is_safe(searched_expr))
        .then(|| Self { comparison, probe_expr: probe_expr.clone(), searched_expr: searched_expr.clone() })
    }

    pub fn is_key(&self) -> bool {
        matches!(self.comparison, Comparison::Eq | Comparison::NotDistinct)
    }

    /// Returns whether `probe_expr` bounds `searched_expr` from above.
    pub fn is_upper_bound(&self) -> bool {
        matches!(self.comparison, Comparison::Gt | Comparison::GtEq)
    }

    pub fn to_expr(&self) -> Expr {
        Expr::compare(self.comparison, self.probe_expr.clone(), self.searched_expr.clone())
    }
}

pub struct RangeJoin {
    pub keys: Vec<SearchCondition>,
    /// On one searched expression: a `<>`, a lower bound, an upper bound, or a lower and then an upper bound.
    pub bounds: Vec<SearchCondition>,
}

impl RangeJoin {
    /// Returns the condition of the join `plan`, if it has this form for `side` and does not preserve that side's rows.
    pub fn from_join(plan: &LogicalPlan, side: Side, fallibility: FallibilityAnalysis) -> Option<Self> {
        let LogicalNode::Join(join) = &plan.node else { return None };
        let is_supported_kind = matches!(
            (join.kind, side),
            (JoinKind::Inner, _) | (JoinKind::Left, Side::Right) | (JoinKind::Right, Side::Left)
        );
        let searched = &plan.inputs[side as usize];
        let conditions = as_conjuncts(&join.condition)
            .iter()
            .map(|conjunct| SearchCondition::from_conjunct(conjunct, searched, fallibility));
        let (keys, mut bounds): (Vec<_>, Vec<_>) =
            conditions.collect::<Option<Vec<_>>>()?.into_iter().partition(SearchCondition::is_key);
        bounds.sort_by_key(SearchCondition::is_upper_bound);
        let is_range = match &bounds[..] {
            [bound] => bound.comparison != Comparison::Distinct,
            [lower, upper] => {
                matches!(lower.comparison, Comparison::Lt | Comparison::LtEq)
                    && upper.is_upper_bound()
                    && lower.searched_expr == upper.searched_expr
            }
            _ => false,
        };
        (is_range && is_supported_kind && join.asof_condition.is_none()).then_some(Self { keys, bounds })
    }

    pub fn searched_expr(&self) -> &Expr {
        &self.bounds[0].searched_expr
    }

    pub fn collect_searched_keys(&self) -> Vec<Expr> {
        self.keys.iter().map(|key| key.searched_expr.clone()).collect()
    }
}
