//! Eager aggregation: groups one input of a join before the join, so that the matching pairs need not be enumerated.
//!
//! ```text
//! Aggregate count(*), sum(a.x), sum(b.y)        Aggregate sum(n), sum(a.x * n), sum(s)
//! └─ Join a.k = b.k                        ⇒    └─ Join a.k = b.k
//!    ├─ a                                          ├─ a
//!    └─ b                                          └─ Aggregate by b.k: count(*) AS n, sum(b.y) AS s
//!                                                     └─ b
//! ```
//!
//! The input is grouped by all of its columns that the join condition or the upper grouping keys reference, so the rows
//! of a group have the same matches. The rewrite then recurses into both new aggregates, which handles chains of joins.
//!
//! Under a range condition such as `b.t <= a.t`, a [window](super::range_window) then replaces the join.

use std::collections::BTreeSet;

use super::outer_joins::rejects_nulls;
use super::partial_aggregation::{AggregateSplitter, can_split, is_arg_extremum};
use super::range_join::RangeJoin;
use super::range_window::{RangeJoinInputs, build_range_window, estimate_band_rows};
use crate::plan::{Aggregate, ColumnId, ColumnRegistry, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::planner::estimate::{CardinalityEstimator, DistinctKind};
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::tree::{ColumnDefinitions, ReferencedSides, into_inputs, map_inputs, outputs_column};
use crate::runtime::Context;
use crate::table::Type;

/// A join with fewer output rows than this enumerates them in under a millisecond.
const MIN_JOIN_ROWS: f64 = 50_000.0;
/// Grouping one row costs about as much as enumerating and aggregating this many pairs.
const GROUPING_COST: f64 = 2.0;
/// From this many rows per group, early grouping is beneficial if the rows would be grouped as finely later anyway.
const MIN_ROWS_PER_GROUP: f64 = 4.0;
/// Grouping, sorting and searching one row cost about as much as enumerating this many pairs.
const RANGE_WINDOW_COST: f64 = 24.0;

pub fn push_aggregates(
    plan: LogicalPlan,
    columns: &mut ColumnRegistry,
    estimator: &CardinalityEstimator,
    context: &Context,
) -> LogicalPlan {
    let Some((aggregation, pre_aggregation)) = AggregateOverJoin::from_plan(&plan).and_then(|aggregation| {
        let pre_aggregation = aggregation.choose_pre_aggregation(
            find_input_join(&plan)?,
            estimator,
            FallibilityAnalysis { columns, context },
        )?;
        Some((aggregation, pre_aggregation))
    }) else {
        return map_inputs(plan, |input| push_aggregates(input, columns, estimator, context));
    };
    let estimate = plan.estimated_row_count;
    let mut join = plan;
    while !matches!(join.node, LogicalNode::Join(_)) {
        [join] = into_inputs(join.inputs);
    }
    let mut plan = aggregation.split_aggregate(join, pre_aggregation, columns, context);
    plan.inputs[0].estimated_row_count = estimate;
    estimator.annotate(&mut plan);
    push_aggregates(plan, columns, estimator, context)
}

/// Returns the join below `aggregate`, if at most one projection separates them.
fn find_input_join(aggregate: &LogicalPlan) -> Option<&LogicalPlan> {
    let input = &aggregate.inputs[0];
    let input = if matches!(input.node, LogicalNode::Project(_)) { &input.inputs[0] } else { input };
    matches!(input.node, LogicalNode::Join(_)).then_some(input)
}

/// An aggregation whose expressions are rewritten in terms of the output columns of the join below it.
struct AggregateOverJoin {
    keys: Vec<(ColumnId, Expr)>,
    aggregates: Vec<(ColumnId, Aggregate)>,
    estimated_groups: f64,
}

/// The join input to pre-aggregate, and its grouping keys.
struct PreAggregation {
    side: Side,
    group_keys: Vec<Expr>,
    /// The join condition, if a window replaces the join.
    range_join: Option<RangeJoin>,
}

impl AggregateOverJoin {
    fn from_plan(plan: &LogicalPlan) -> Option<Self> {
        let LogicalNode::Aggregate { aggregates, .. } = &plan.node else { return None };
        if !aggregates.iter().all(|(_, aggregate)| can_split(aggregate) || is_arg_extremum(aggregate)) {
            return None;
        }
        find_input_join(plan)?;
        let mut node = plan.node.clone();
        if let LogicalNode::Project(exprs) = &plan.inputs[0].node {
            let definitions = ColumnDefinitions::new(exprs);
            node.exprs_mut().into_iter().for_each(|expr| definitions.inline_into(expr));
        }
        let LogicalNode::Aggregate { keys, aggregates } = node else { return None };
        Some(Self { keys, aggregates, estimated_groups: plan.estimated_row_count })
    }

    /// Returns the pre-aggregation with the largest estimated saving for the join `plan`, if any is beneficial.
    fn choose_pre_aggregation(
        &self,
        plan: &LogicalPlan,
        estimator: &CardinalityEstimator,
        fallibility: FallibilityAnalysis,
    ) -> Option<PreAggregation> {
        let LogicalNode::Join(join) = &plan.node else { return None };
        let is_supported_kind =
            matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full);
        if !is_supported_kind || join.asof_condition.is_some() {
            return None;
        }
        let right = &plan.inputs[1];
        let evaluate_side = |side: Side| {
            let input = &plan.inputs[side as usize];
            let mut referenced_columns: BTreeSet<ColumnId> =
                self.keys.iter().flat_map(|(_, key)| key.collect_columns()).collect();
            for (_, aggregate) in &self.aggregates {
                if !can_pre_aggregate(aggregate, side, join.kind, right, fallibility) {
                    referenced_columns.extend(aggregate.exprs().flat_map(Expr::collect_columns));
                }
            }
            let range_join = RangeJoin::from_join(plan, side, fallibility).filter(|range_join| {
                let keys = range_join.collect_searched_keys();
                let is_constant_per_match =
                    |&id: &ColumnId| !outputs_column(input, id) || keys.contains(&fallibility.columns.to_expr(id));
                referenced_columns.iter().all(is_constant_per_match)
            });
            referenced_columns.extend(join.condition.collect_columns());
            let input_columns = referenced_columns.into_iter().filter(|&id| outputs_column(input, id));
            let group_keys: Vec<Expr> = input_columns.map(|id| fallibility.columns.to_expr(id)).collect();
            if let Some(range_join) = range_join {
                let band_rows = estimate_band_rows(&range_join, plan, estimator, fallibility);
                let pair_count = band_rows.unwrap_or(0.0).max(plan.estimated_row_count);
                let input_rows = plan.inputs[0].estimated_row_count + right.estimated_row_count;
                if pair_count > MIN_JOIN_ROWS.max(RANGE_WINDOW_COST * input_rows) {
                    return Some((pair_count, PreAggregation { side, group_keys, range_join: Some(range_join) }));
                }
            }
            // Grouping could change which row wins a tie in `arg_max`, where the join's row order may be guaranteed.
            let is_order_insensitive = self.aggregates.iter().all(|(_, aggregate)| can_split(aggregate));
            if plan.estimated_row_count < MIN_JOIN_ROWS || !is_order_insensitive || is_grouped(input) {
                return None;
            }
            let group_count = estimator.estimate_distinct(input, &group_keys, DistinctKind::Groups);
            let pairs_saved = plan.estimated_row_count * (1.0 - group_count / input.estimated_row_count);
            let is_grouped_anyway = input.estimated_row_count >= MIN_ROWS_PER_GROUP * group_count
                && 2.0 * self.estimated_groups >= group_count;
            let is_grouped_below =
                input.estimated_row_count >= MIN_ROWS_PER_GROUP * group_count && is_expanding_join(input);
            let cost_per_row = if is_grouped_anyway || is_grouped_below { 0.5 } else { GROUPING_COST };
            let saving = pairs_saved - cost_per_row * input.estimated_row_count;
            (saving > 0.0 && input.estimated_row_count >= 2.0 * group_count)
                .then_some((saving, PreAggregation { side, group_keys, range_join: None }))
        };
        Side::BOTH
            .into_iter()
            .filter_map(evaluate_side)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, pre_aggregation)| pre_aggregation)
    }

    /// Applies `pre_aggregation` to `join`, and returns a projection over the final aggregate over that join.
    fn split_aggregate(
        self,
        mut join: LogicalPlan,
        pre_aggregation: PreAggregation,
        columns: &mut ColumnRegistry,
        context: &Context,
    ) -> LogicalPlan {
        let PreAggregation { side, group_keys, range_join } = pre_aggregation;
        let LogicalNode::Join(Join { kind, ref mut preaggregated_sides, .. }) = join.node else {
            unreachable!("expected a join node")
        };
        preaggregated_sides[side as usize] = true;
        let fallibility = FallibilityAnalysis { columns, context };
        let partial_flags: Vec<bool> = self
            .aggregates
            .iter()
            .map(|(_, aggregate)| can_pre_aggregate(aggregate, side, kind, &join.inputs[1], fallibility))
            .collect();
        let mut stages = AggregateSplitter::new(columns, kind.keeps_unmatched(side.opposite()));
        let mut results: Vec<_> = self.keys.iter().map(|(id, key)| (*id, Expr::column(*id, key.ty))).collect();
        for ((id, aggregate), is_partial) in self.aggregates.into_iter().zip(partial_flags) {
            results.push((id, stages.split_aggregate(aggregate, is_partial)));
        }

        let AggregateSplitter { partial_aggregates, final_aggregates, .. } = stages;
        let keys = match group_keys[..] {
            // Without any grouping key, an empty input would still produce one row.
            [] => vec![(columns.add_computed("all_rows", Type::Boolean), Expr::boolean(true))],
            _ => group_keys.iter().filter_map(|column| Some((column.as_column()?, column.clone()))).collect(),
        };
        let grouping = LogicalNode::Aggregate { keys, aggregates: partial_aggregates.clone() };
        let groups = join.inputs.remove(side as usize).with_parent(grouping);
        if let Some(range_join) = range_join {
            let (probe, keeps_unmatched) = (join.inputs.remove(0), kind != JoinKind::Inner);
            let inputs = RangeJoinInputs { probe, groups, partials: partial_aggregates, keeps_unmatched };
            join = build_range_window(&range_join, inputs, columns);
        } else {
            join.inputs.insert(side as usize, groups);
            join.estimated_row_count = 0.0;
        }
        join.with_parent(LogicalNode::Aggregate { keys: self.keys, aggregates: final_aggregates })
            .with_parent(LogicalNode::Project(results))
    }
}

/// Returns whether `plan` is a join with far more output rows than input rows, which pre-aggregation would also avoid.
fn is_expanding_join(plan: &LogicalPlan) -> bool {
    let input_rows: f64 = plan.inputs.iter().map(|input| input.estimated_row_count).sum();
    matches!(plan.node, LogicalNode::Join(_)) && plan.estimated_row_count >= MIN_ROWS_PER_GROUP * input_rows
}

fn is_grouped(plan: &LogicalPlan) -> bool {
    match plan.node {
        LogicalNode::Project(_) => is_grouped(&plan.inputs[0]),
        _ => matches!(plan.node, LogicalNode::Aggregate { .. }),
    }
}

/// Returns whether `aggregate` can be partially computed on `side` below the join, where it also sees unmatched rows.
fn can_pre_aggregate(
    aggregate: &Aggregate,
    side: Side,
    kind: JoinKind,
    right: &LogicalPlan,
    fallibility: FallibilityAnalysis,
) -> bool {
    let is_safe_on_side = |expr: &Expr| {
        ReferencedSides::from_expr(expr, right) == ReferencedSides::Only(side) && !fallibility.can_fail(expr)
    };
    // A NULL-padded row must contribute nothing, so the argument must be NULL for it.
    let ignores_null_padding = || rejects_nulls(&!aggregate.arguments[0].clone().into_is_null(), |_| true);
    !aggregate.distinct
        && !aggregate.arguments.is_empty()
        && aggregate.exprs().all(is_safe_on_side)
        && (!kind.keeps_unmatched(side.opposite()) || ignores_null_padding())
}
