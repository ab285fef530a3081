//! Decorrelates a subquery by pulling its correlated predicates above its root.
//!
//! ```text
//! Aggregate min(price)                  conjuncts: s.sku = outer.sku
//!   Filter s.sku = outer.sku      =>    Aggregate min(price) by s.sku
//!     Scan s                              Scan s
//! ```
//!
//! Any predicate can be pulled through a filter, a projection, a sort or an inner join. Only an equality can be pulled
//! through an aggregate, a window or a limit: its inner operand becomes a group key or a partition key of that node.

use std::collections::BTreeSet;

use super::{Correlation, Decorrelated, EmptyGroupPolicy};
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::sql::bind_context::BindContext;

/// Returns `None` if a correlated predicate cannot be pulled up, or if an outer column occurs outside a predicate.
pub(super) fn pull_up_predicates(
    bind_context: &mut BindContext,
    correlation: &Correlation,
    plan: LogicalPlan,
    empty_groups: EmptyGroupPolicy,
) -> Option<Decorrelated> {
    if !correlation.occurs_in_plan(&plan) {
        return Some(Decorrelated { plan, conjuncts: Vec::new() });
    }
    let LogicalPlan { mut node, mut inputs, .. } = plan;
    match node {
        LogicalNode::Join(join) => return pull_up_through_join(bind_context, correlation, join, inputs),
        LogicalNode::Filter(_) => {}
        LogicalNode::Union { .. } => return None,
        _ if correlation.occurs_in_node(&node) => return None,
        _ => {}
    }
    let Decorrelated { plan: input, mut conjuncts } =
        pull_up_predicates(bind_context, correlation, inputs.remove(0), EmptyGroupPolicy::Keep)?;
    let inner_columns: BTreeSet<ColumnId> = input.output_columns().into_iter().collect();
    match &mut node {
        LogicalNode::Filter(condition) => {
            let uncorrelated = extract_correlated(correlation, condition.clone(), &mut conjuncts);
            return Some(Decorrelated { plan: input.filter(uncorrelated), conjuncts });
        }
        LogicalNode::Project(exprs) => {
            let mut required_columns: BTreeSet<ColumnId> =
                conjuncts.iter().flat_map(|conjunct| &conjunct.collect_columns() & &inner_columns).collect();
            exprs.iter().for_each(|(id, _)| _ = required_columns.remove(id));
            exprs.extend(required_columns.into_iter().map(|id| bind_context.pass_through_column(id)));
        }
        LogicalNode::Aggregate { keys, .. } if !keys.is_empty() || empty_groups == EmptyGroupPolicy::Drop => {
            for inner_key in find_inner_keys(correlation, &inner_columns, &mut conjuncts)? {
                let existing_key = keys.iter().find(|(_, key)| key == inner_key).map(|(id, _)| *id);
                let id = existing_key.unwrap_or_else(|| {
                    let column = inner_key.as_column().map(|id| bind_context.pass_through_column(id));
                    keys.push(column.unwrap_or_else(|| bind_context.add_computed_column("key", inner_key.clone())));
                    keys[keys.len() - 1].0
                });
                *inner_key = bind_context.columns.to_expr(id);
            }
        }
        LogicalNode::Window { partition_by: partition, .. } => {
            partition.extend(
                find_inner_keys(correlation, &inner_columns, &mut conjuncts)?
                    .into_iter()
                    .map(|inner_key| inner_key.clone()),
            );
        }
        LogicalNode::Limit { offset, limit } => {
            let partition = find_inner_keys(correlation, &inner_columns, &mut conjuncts)?
                .into_iter()
                .map(|inner_key| inner_key.clone())
                .collect();
            return Some(Decorrelated {
                plan: bind_context.limit_per_partition(input, partition, *offset, *limit),
                conjuncts,
            });
        }
        LogicalNode::Sort { limit: None, .. } => {}
        _ => return None,
    }
    Some(Decorrelated { plan: input.with_parent(node), conjuncts })
}

/// Pulls predicates from both inputs and the condition of an inner join. For other joins, pulls them only from the
/// preserved input.
fn pull_up_through_join(
    bind_context: &mut BindContext,
    correlation: &Correlation,
    mut join: Join,
    inputs: Vec<LogicalPlan>,
) -> Option<Decorrelated> {
    let (mut decorrelated_inputs, mut conjuncts) = (Vec::new(), Vec::new());
    let is_inner = join.kind == JoinKind::Inner && join.asof_condition.is_none();
    for (input, side) in inputs.into_iter().zip(Side::BOTH) {
        let can_pull_up = match join.kind {
            // A single join must not raise its cardinality error for a row that the predicates would have removed.
            JoinKind::Full | JoinKind::Single => false,
            JoinKind::Right => side == Side::Right,
            _ => is_inner || side == Side::Left,
        };
        if !can_pull_up && correlation.occurs_in_plan(&input) {
            return None;
        }
        let decorrelated = pull_up_predicates(bind_context, correlation, input, EmptyGroupPolicy::Keep)?;
        decorrelated_inputs.push(decorrelated.plan);
        conjuncts.extend(decorrelated.conjuncts);
    }
    if is_inner {
        join.condition = Expr::from_conjuncts(extract_correlated(correlation, join.condition, &mut conjuncts));
    }
    // Without the pulled-up conjuncts, the join no longer corresponds to the one in the query text.
    join.is_explicit &= conjuncts.is_empty();
    let node = LogicalNode::Join(join);
    (!correlation.occurs_in_node(&node))
        .then(|| Decorrelated { plan: LogicalPlan::new(node, decorrelated_inputs), conjuncts })
}

/// Appends the correlated conjuncts of `condition` to `pulled_up`, and returns the uncorrelated ones.
fn extract_correlated(correlation: &Correlation, condition: Expr, pulled_up: &mut Vec<Expr>) -> Vec<Expr> {
    let (correlated, uncorrelated): (Vec<_>, _) =
        condition.into_conjuncts().into_iter().partition(|conjunct| correlation.occurs_in_expr(conjunct));
    pulled_up.extend(correlated);
    uncorrelated
}

/// Returns the inner operand of each conjunct that references `inner_columns`, or `None` unless each is an equality
/// that selects exactly one group. Comparing text with a number does not qualify: `'1'` and `'1.0'` are two groups.
fn find_inner_keys<'t>(
    correlation: &Correlation,
    inner_columns: &BTreeSet<ColumnId>,
    conjuncts: &'t mut [Expr],
) -> Option<Vec<&'t mut Expr>> {
    let references_inner = |expr: &Expr| !expr.collect_columns().is_disjoint(inner_columns);
    let find_inner_key = |conjunct: &'t mut Expr| {
        let (Comparison::Eq | Comparison::NotDistinct, left, right) = conjunct.as_comparison()? else { return None };
        let is_key = |inner_side: &Expr, outer_side: &Expr| {
            !correlation.occurs_in_expr(inner_side)
                && !references_inner(outer_side)
                && inner_side.ty.has_same_representation(outer_side.ty)
        };
        let key_index = [is_key(left, right), is_key(right, left)].iter().position(|&is_inner_key| is_inner_key)?;
        Some(&mut conjunct.arguments_mut()[key_index])
    };
    conjuncts.iter_mut().filter(|conjunct| references_inner(conjunct)).map(find_inner_key).collect()
}
