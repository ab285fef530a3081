//! Physical join planning: chooses each join's keys, algorithm and build side.

use super::PhysicalPlanner;
use super::algorithm::JoinStatistics;
use super::join_keys::JoinKeyExtractor;
use super::thresholds::{
    HIGH_FANOUT_THRESHOLD, INDEX_COST_IN_COLUMNS, NESTED_LOOP_MAX_ROWS, ORDERED_BUILD_MAX_ROWS, SIZE_RATIO_THRESHOLD,
    SORT_MERGE_MAX_ROWS,
};
use crate::plan::{
    Algorithm, Join, JoinKind, KeyPair, LogicalPlan, PhysicalJoin, PhysicalNode, PhysicalPlan, RowCount, Side, SortKey,
    WindowCall, WindowFunction, WindowStrategy, choose_distribution,
};
use crate::planner::estimate::compute_max_rows;
use crate::planner::fallibility::FallibilityAnalysis;
use crate::table::Type;

impl PhysicalPlanner<'_> {
    /// Plans `join` over `inputs`. `requires_left_order` is whether its output must be in the order of its left input.
    pub(super) fn plan_join(
        &mut self,
        join: Join,
        inputs: Vec<LogicalPlan>,
        estimate: f64,
        requires_left_order: bool,
    ) -> PhysicalPlan {
        let [left_rows, right_rows] = [0, 1].map(|side| inputs[side].estimated_row_count);
        let must_build_right = join.kind == JoinKind::Single || join.asof_condition.is_some();
        let build = if must_build_right || left_rows.max(right_rows) <= NESTED_LOOP_MAX_ROWS {
            Side::Right
        } else if requires_left_order {
            let is_right_too_large =
                right_rows > ORDERED_BUILD_MAX_ROWS && right_rows > SIZE_RATIO_THRESHOLD * left_rows.max(estimate);
            if is_right_too_large { Side::Left } else { Side::Right }
        } else if is_cheaper_to_build(&inputs[0], &inputs[1]) {
            Side::Left
        } else {
            Side::Right
        };
        let mut join = self.create_physical_join(join, [&inputs[0], &inputs[1]], build);
        // Under two inequalities, a row's matches are scattered. Only the probe side can stop at the first.
        let has_two_ranges = join.key_alternatives.iter().any(|keys| keys.range_conditions.len() > 1);
        if has_two_ranges && !join.logical.kind.outputs_pairs() && build == Side::Left {
            join = self.create_physical_join(join.logical, [&inputs[0], &inputs[1]], Side::Right);
        }
        let build = join.build_side;
        let (node, mut inputs) = (PhysicalNode::Join(Box::new(join)), self.create_plans(inputs));
        if !requires_left_order || build == Side::Right {
            return PhysicalPlan::new(node, inputs, estimate);
        }
        // The output follows the probe side, so number the left rows, and sort the output by that number.
        let position = self.columns.add_computed("position", Type::BigInt);
        let numbered_left = inputs.remove(0).with_parent(PhysicalNode::Window {
            partition_by: Vec::new(),
            order_by: Vec::new(),
            calls: vec![(position, WindowCall::new(WindowFunction::RowNumber))],
            strategy: WindowStrategy::Sort,
        });
        let keys = vec![SortKey::ascending(self.columns.to_expr(position))];
        PhysicalPlan::new(node, [numbered_left, inputs.remove(0)], estimate)
            .with_parent(PhysicalNode::Sort { keys, limit: None })
    }

    fn create_physical_join(&self, join: Join, sides: [&LogicalPlan; 2], build: Side) -> PhysicalJoin {
        let forced = self.options.join_algorithm;
        let extractor = JoinKeyExtractor {
            right: sides[1],
            fallibility: FallibilityAnalysis { columns: self.columns, context: self.context },
        };
        let has_high_fanout = |keys: &[KeyPair]| {
            let [left, right] = [0, 1].map(|side| keys.iter().map(|key| &key.exprs[side]).collect::<Vec<_>>());
            let smaller = sides[0].estimated_row_count.min(sides[1].estimated_row_count);
            smaller > HIGH_FANOUT_THRESHOLD
                && smaller / self.estimator.estimate_join_domain(sides, [&left, &right]) > HIGH_FANOUT_THRESHOLD
        };
        let (mut join_keys, mut residual) = extractor.extract_join_keys(&join, forced, has_high_fanout);

        let is_sorted = || match &join_keys[..] {
            [single] if single.keys.len() == 1 => {
                [0, 1].into_iter().all(|side| self.estimator.is_sorted(sides[side], &single.keys[0].exprs[side]))
            }
            _ => false,
        };
        let statistics = JoinStatistics {
            join_keys: &join_keys,
            is_asof: join.asof_condition.is_some(),
            is_cross: residual.is_none() && join_keys.is_empty(),
            estimated_rows: sides.map(|side| side.estimated_row_count),
            smaller_input_max_rows: compute_max_rows(sides[0]).min(compute_max_rows(sides[1])),
            is_sorted: &is_sorted,
            is_distributed: self.options.is_distributed,
        };
        let (algorithm, reason) = statistics.choose_algorithm(forced);
        if algorithm == Algorithm::NestedLoop && !join_keys.is_empty() {
            (join_keys, residual) = (Vec::new(), Some(join.condition.clone()));
        }
        let (is_forced, server_count) = (forced == Some(algorithm), self.options.server_count);
        let mut join = PhysicalJoin {
            counts_matches: self.options.counts_matches && join.is_explicit,
            logical: join,
            algorithm,
            reason,
            distribution: None,
            build_side: build,
            key_alternatives: join_keys,
            residual,
            is_forced,
            server_count,
        };
        if algorithm == Algorithm::Mpc && !self.options.is_distributed {
            let estimate_rows = |side: Side| RowCount::Estimated(sides[side as usize].estimated_row_count);
            join.distribution = Some(choose_distribution(&join, estimate_rows(build), estimate_rows(build.opposite())));
        }
        join
    }
}

/// Returns whether `side` is a cheaper build side than `other`. Column counts matter only if the inputs are of similar
/// size and too large for the cache.
fn is_cheaper_to_build(side: &LogicalPlan, other: &LogicalPlan) -> bool {
    let (smaller_rows, larger_rows) = (
        side.estimated_row_count.min(other.estimated_row_count),
        side.estimated_row_count.max(other.estimated_row_count),
    );
    let build_cost =
        |plan: &LogicalPlan| plan.estimated_row_count * (INDEX_COST_IN_COLUMNS + plan.output_columns().len() as f64);
    if smaller_rows > SORT_MERGE_MAX_ROWS && larger_rows <= SIZE_RATIO_THRESHOLD * smaller_rows {
        build_cost(side) < build_cost(other)
    } else {
        side.estimated_row_count < other.estimated_row_count
    }
}
