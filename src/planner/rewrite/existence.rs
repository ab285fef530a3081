//! Reduces the right input of a semi, anti or mark join with a `<>` condition to its extremes.
//!
//! ```text
//! Semi join a.k = b.k AND a.x <> b.x        Semi join a.k = b.k AND (a.x <> lo OR a.x <> hi)
//! ├─ a                                 ⇒    ├─ a
//! └─ b                                      └─ Aggregate by b.k: min(b.x) AS lo, max(b.x) AS hi
//! ```
//!
//! Some value differs from `a.x` exactly if the minimum or the maximum does. Without the rewrite, a row that has no match
//! is compared with every row of its key.

use super::range_join::SearchCondition;
use crate::plan::{Aggregate, AggregateFunction, ColumnRegistry, Comparison, Expr, LogicalNode, LogicalPlan};
use crate::planner::estimate::{CardinalityEstimator, DistinctKind};
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::tree::{as_conjuncts, transform_bottom_up};
use crate::runtime::Context;

/// With fewer right rows per key than this, comparing them all costs less than grouping them.
const MIN_ROWS_PER_KEY: f64 = 16.0;

pub fn reduce_to_extremes(
    plan: LogicalPlan,
    columns: &mut ColumnRegistry,
    estimator: &CardinalityEstimator,
    context: &Context,
) -> LogicalPlan {
    transform_bottom_up(plan, &mut |mut plan| {
        if try_reduce_join(&mut plan, columns, estimator, context).is_some() {
            estimator.annotate(&mut plan);
        }
        plan
    })
}

/// Returns `None` and leaves `plan` unchanged if the rewrite does not apply or is not beneficial.
fn try_reduce_join(
    plan: &mut LogicalPlan,
    columns: &mut ColumnRegistry,
    estimator: &CardinalityEstimator,
    context: &Context,
) -> Option<()> {
    let LogicalPlan { node: LogicalNode::Join(join), inputs, .. } = plan else { return None };
    let (right, fallibility) = (&inputs[1], FallibilityAnalysis { columns, context });
    if join.kind.outputs_pairs() {
        return None;
    }
    let conditions = as_conjuncts(&join.condition)
        .iter()
        .map(|conjunct| SearchCondition::from_conjunct(conjunct, right, fallibility));
    let (mut keys, others): (Vec<_>, Vec<_>) =
        conditions.collect::<Option<Vec<_>>>()?.into_iter().partition(SearchCondition::is_key);
    let [SearchCondition { comparison: Comparison::NotEq, probe_expr, searched_expr }] = &others[..] else {
        return None;
    };
    let key_count = estimator.estimate_distinct(right, keys.iter().map(|key| &key.searched_expr), DistinctKind::Domain);
    if right.estimated_row_count < MIN_ROWS_PER_KEY * key_count {
        return None;
    }

    let mut group_keys = Vec::new();
    for SearchCondition { searched_expr, .. } in &mut keys {
        let name = searched_expr.as_column().map_or("key".into(), |id| columns[id].name.clone());
        let id = columns.add_computed(name, searched_expr.ty);
        group_keys.push((id, std::mem::replace(searched_expr, columns.to_expr(id))));
    }
    let aggregates = [AggregateFunction::Min, AggregateFunction::Max].map(|function| {
        let ty = searched_expr.ty;
        (columns.add_computed(function.name(), ty), Aggregate::new(function, [searched_expr.clone()], ty))
    });
    let differences =
        aggregates.iter().map(|(id, _)| Expr::compare(Comparison::NotEq, probe_expr.clone(), columns.to_expr(*id)));
    join.condition =
        Expr::from_conjuncts(keys.iter().map(SearchCondition::to_expr).chain([Expr::from_disjuncts(differences)]));
    let extremes =
        inputs.remove(1).with_parent(LogicalNode::Aggregate { keys: group_keys, aggregates: aggregates.into() });
    inputs.push(extremes);
    Some(())
}
