//! Cost-based join ordering.
//!
//! A tree of inner joins is flattened into a [`JoinGraph`](graph::JoinGraph) of relations and predicates. The
//! [`search`] module finds the cheapest join tree, and the predicates are then placed on it. Left, semi, anti and mark
//! joins are reordered too: each may be applied at any point after the relations that its condition references.

mod builder;
mod graph;
mod search;

use self::builder::JoinGraphBuilder;
use super::Options;
use super::estimate::CardinalityEstimator;
use super::fallibility::FallibilityAnalysis;
use super::row_order::OrderRequirements;
use super::tree::map_inputs;
use crate::plan::LogicalPlan;

/// A bit set of relation indices.
type RelationSet = u128;

fn singleton_set(relation_index: usize) -> RelationSet {
    1 << relation_index
}

fn is_superset(set: RelationSet, subset: RelationSet) -> bool {
    set & subset == subset
}

pub struct JoinOrderOptimizer<'a> {
    pub estimator: &'a CardinalityEstimator<'a>,
    pub fallibility: FallibilityAnalysis<'a>,
    pub order_requirements: &'a OrderRequirements,
    pub options: &'a Options,
}

impl JoinOrderOptimizer<'_> {
    pub fn reorder_joins(&self, plan: LogicalPlan) -> LogicalPlan {
        let is_reorderable = (3..=RelationSet::BITS as usize).contains(&builder::count_relations(&plan));
        if !is_reorderable
            || self.order_requirements.requires_left_order(&plan)
            || self.fallibility.context.check_cancelled().is_err()
        {
            return map_inputs(plan, |input| self.reorder_joins(input));
        }
        let (graph, plans) = JoinGraphBuilder::from_plan(plan, self).into_graph();
        graph.build_plan(&search::find_cheapest_tree(&graph), &mut plans.into_iter().map(Some).collect::<Vec<_>>())
    }
}
