//! The order of the rewrites of one plan tree: first those by rule, then those that need row estimates.

use super::estimate::CardinalityEstimator;
use super::fallibility::FallibilityAnalysis;
use super::join_order::JoinOrderOptimizer;
use super::physical::PhysicalPlanner;
use super::rewrite::{
    asof_join, eager_aggregation, existence, intervals, limits, null_tests, projections, prune, pushdown, reduction,
    scalar_joins, simplify,
};
use super::row_order::OrderRequirements;
use super::{Options, Rewrite};
use crate::plan::{ColumnId, ColumnRegistry, LogicalPlan, PhysicalPlan};
use crate::runtime::Context;

pub struct Optimizer<'a> {
    pub columns: &'a mut ColumnRegistry,
    pub options: &'a Options,
    pub context: &'a Context,
}

/// A rewritten plan with row estimates, and the analyses that physical planning needs.
pub struct OptimizedPlan<'a> {
    pub plan: LogicalPlan,
    estimator: CardinalityEstimator<'a>,
    order_requirements: OrderRequirements,
}

impl<'a> Optimizer<'a> {
    /// Rewrites `plan`, of whose output only the `required` columns are read.
    pub fn optimize(&mut self, plan: LogicalPlan, required: &[ColumnId]) -> OptimizedPlan<'a> {
        let Self { columns, options, context } = self;
        // Pruning comes first because a file's unused columns have not been read, and must not be sampled.
        let mut plan = intervals::normalize_intervals(prune::prune_columns(plan, required), columns);
        let order_requirements =
            if options.is_distributed { OrderRequirements::default() } else { OrderRequirements::from_plan(&plan) };

        if options.is_enabled(Rewrite::Simplify) {
            plan = simplify::simplify_plan(null_tests::fold_null_tests(plan, context));
            plan = scalar_joins::convert_single_joins(plan);
        }
        let fallibility = FallibilityAnalysis { columns, context };
        if options.is_enabled(Rewrite::PushFilters) {
            plan = prune::prune_columns(pushdown::push_filters(plan, fallibility, options), required);
        }
        if options.is_enabled(Rewrite::Projections) {
            plan = projections::pull_up_projections(plan, columns);
        }
        if options.is_enabled(Rewrite::PushLimits) {
            plan = limits::push_limits(plan);
        }

        let estimator = CardinalityEstimator::for_plan(&plan, context);
        estimator.annotate_working_tables(&mut plan);
        if options.is_enabled(Rewrite::JoinOrder) {
            let (estimator, order_requirements) = (&estimator, &order_requirements);
            plan = JoinOrderOptimizer { estimator, fallibility, order_requirements, options }.reorder_joins(plan);
        }
        estimator.annotate(&mut plan);
        if options.is_enabled(Rewrite::AsofJoin) {
            plan = asof_join::convert_range_joins(plan, columns, &estimator, context);
        }
        if options.is_enabled(Rewrite::EagerAggregation) {
            plan = existence::reduce_to_extremes(plan, columns, &estimator, context);
            plan = eager_aggregation::push_aggregates(plan, columns, &estimator, context);
        }
        if options.is_enabled(Rewrite::Reduce) && !options.is_distributed {
            plan = reduction::add_reductions(plan, FallibilityAnalysis { columns, context }, &order_requirements);
        }
        if options.is_enabled(Rewrite::Projections) {
            plan = prune::prune_and_narrow_columns(plan, required, columns);
        }
        estimator.annotate(&mut plan);
        OptimizedPlan { plan, estimator, order_requirements }
    }

    pub fn create_physical_plan(&mut self, optimized: OptimizedPlan) -> PhysicalPlan {
        let OptimizedPlan { plan, estimator, order_requirements } = optimized;
        let Self { columns, options, context } = self;
        PhysicalPlanner { columns, estimator, order_requirements, options, context }.create_plan(plan)
    }
}
