//! Adds a full semi-join reduction where a join could produce a large intermediate result that a later join discards.
//!
//! Every join already filters its probe side by its build keys, which is sufficient for a tree of primary key and
//! foreign key joins. A many-to-many join can still multiply rows that have no match in a later join. The reduction
//! removes those dangling rows first, at the cost of materializing all inputs of the join group.

use foldhash::HashMap;

use crate::plan::{ColumnId, Expr, LogicalNode, LogicalPlan, ReductionEdge, SemiJoinReduction};
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::row_order::OrderRequirements;
use crate::planner::tree::{as_conjuncts, as_equality, is_reorderable_inner, map_inputs};

/// A join is expanding if its estimated row count is over this many times that of its larger input.
const MIN_FANOUT: f64 = 2.0;
/// Below this many output rows, running the join is cheaper than reducing its inputs.
const MIN_JOIN_ROWS: f64 = 10_000.0;

pub fn add_reductions(
    plan: LogicalPlan,
    fallibility: FallibilityAnalysis,
    order_requirements: &OrderRequirements,
) -> LogicalPlan {
    if !is_group_join(&plan) {
        return map_inputs(plan, |input| add_reductions(input, fallibility, order_requirements));
    }
    let plan = map_group_inputs(plan, &mut |input| add_reductions(input, fallibility, order_requirements));
    if !plan.inputs.iter().any(has_expanding_join) || order_requirements.requires_left_order(&plan) {
        return plan;
    }
    let Some(reduction) = build_reduction(&plan, fallibility) else { return plan };
    let mut input_count = 0;
    let numbered = map_group_inputs(plan, &mut |input| {
        input_count += 1;
        input.with_parent(LogicalNode::ReductionInput(input_count - 1))
    });
    numbered.with_parent(LogicalNode::Reduce(reduction))
}

fn is_group_join(plan: &LogicalPlan) -> bool {
    matches!(&plan.node, LogicalNode::Join(join) if is_reorderable_inner(join))
}

/// Applies `transform` to each input of a group of inner joins, from left to right.
fn map_group_inputs(plan: LogicalPlan, transform: &mut impl FnMut(LogicalPlan) -> LogicalPlan) -> LogicalPlan {
    if is_group_join(&plan) { map_inputs(plan, |input| map_group_inputs(input, transform)) } else { transform(plan) }
}

fn has_expanding_join(plan: &LogicalPlan) -> bool {
    let expands =
        |input: &LogicalPlan| plan.estimated_row_count > (MIN_FANOUT * input.estimated_row_count).max(MIN_JOIN_ROWS);
    is_group_join(plan) && (plan.inputs.iter().all(expands) || plan.inputs.iter().any(has_expanding_join))
}

fn collect_group<'a>(plan: &'a LogicalPlan, inputs: &mut Vec<&'a LogicalPlan>, conditions: &mut Vec<&'a Expr>) {
    if is_group_join(plan) {
        plan.inputs.iter().for_each(|input| collect_group(input, inputs, conditions));
        conditions.extend(plan.node.exprs());
    } else {
        inputs.push(plan);
    }
}

/// Builds the reduction for `group`. Returns `None` unless equalities connect all of its inputs.
fn build_reduction(group: &LogicalPlan, fallibility: FallibilityAnalysis) -> Option<SemiJoinReduction> {
    let (mut inputs, mut conditions) = (Vec::new(), Vec::new());
    collect_group(group, &mut inputs, &mut conditions);
    let index_columns = |(input_index, input): (usize, &&LogicalPlan)| {
        input.output_columns().into_iter().map(move |id| (id, input_index))
    };
    let input_of_column: HashMap<ColumnId, usize> = inputs.iter().enumerate().flat_map(index_columns).collect();
    let find_input = |expr: &Expr| {
        let mut input_indices = expr.collect_columns().into_iter().map(|id| input_of_column.get(&id));
        let first = input_indices.next()??;
        (input_indices.all(|other| other == Some(first)) && !fallibility.can_fail(expr)).then_some(*first)
    };
    let create_edge = |[a, b]: [&Expr; 2]| {
        Some(ReductionEdge { input_indices: [find_input(a)?, find_input(b)?], exprs: [a.clone(), b.clone()] })
    };
    let equalities = conditions.into_iter().flat_map(as_conjuncts).filter_map(as_equality);
    let edges: Vec<_> =
        equalities.filter_map(create_edge).filter(|edge| edge.input_indices[0] != edge.input_indices[1]).collect();

    let largest =
        (0..inputs.len()).max_by(|&a, &b| inputs[a].estimated_row_count.total_cmp(&inputs[b].estimated_row_count))?;
    let mut order = vec![largest];
    for queue_index in 0..inputs.len() {
        let current = *order.get(queue_index)?;
        for edge in edges.iter().filter(|edge| edge.input_indices.contains(&current)) {
            let neighbour = edge.input_indices[usize::from(edge.input_indices[0] == current)];
            if !order.contains(&neighbour) {
                order.push(neighbour);
            }
        }
    }
    order.reverse();
    Some(SemiJoinReduction { edges, order })
}
