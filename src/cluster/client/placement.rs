//! Decides which operators run on the workers, and inserts an [`Exchange`] wherever rows move between machines.
//!
//! | operator | runs on the workers |
//! |---|---|
//! | scan | if it reads files, but not a pipe or a table in the client's memory |
//! | filter, projection | if its input does |
//! | join | if either input does, and it has an equality key or its smaller side can be broadcast |
//! | grouped aggregate | after a shuffle on its keys, with partial aggregation before it where possible |
//! | ungrouped aggregate | as a partial aggregate where possible; the client computes the final one |
//! | LIMIT, with or without a sort | on each worker, and again on the client |
//! | UNION ALL | if all its inputs do, and its row order is not observable |
//! | recursive CTE | never, nor does any operator below it: an exchange cannot run once per iteration |

use super::join::{find_broadcastable_side, get_equi_keys};
use crate::input::remote::is_shared;
use crate::plan::{
    Aggregate, ColumnId, ColumnRegistry, Exchange, Expr, ExprKind, Op, PhysicalNode, PhysicalPlan, PhysicalQuery,
};
use crate::planner::partial_aggregation::{AggregateSplitter, can_split};
use crate::planner::plan_data_flow;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Client,
    Workers,
}

type PlacedPlan = (PhysicalPlan, Site);

pub fn insert_exchanges(PhysicalQuery { plan, mut columns, output }: PhysicalQuery) -> PhysicalQuery {
    let mut plan = move_to_site(place_node(plan, true, &mut columns), Site::Client);
    plan_data_flow(&mut plan, &output);
    PhysicalQuery { plan, columns, output }
}

/// Places `plan` bottom-up. `is_order_observable` is whether its row order can affect the query's result.
fn place_node(plan: PhysicalPlan, is_order_observable: bool, columns: &mut ColumnRegistry) -> PlacedPlan {
    if matches!(plan.node, PhysicalNode::RecursiveUnion(_)) {
        return (plan, Site::Client);
    }
    let is_input_order_observable = match &plan.node {
        PhysicalNode::Filter(_) | PhysicalNode::Project(_) | PhysicalNode::Union { .. } => is_order_observable,
        PhysicalNode::Aggregate { aggregates, .. } => !aggregates.iter().all(|(_, aggregate)| can_split(aggregate)),
        PhysicalNode::Join(join) => join.logical.asof_condition.is_some(),
        _ => true,
    };
    let is_distributable = !reads_environment(&plan) && can_distribute(&plan, is_order_observable);
    let PhysicalPlan { node, inputs: children, estimated_row_count: estimate, .. } = plan;
    let children: Vec<PlacedPlan> =
        children.into_iter().map(|input| place_node(input, is_input_order_observable, columns)).collect();
    let remote_input_count = children.iter().filter(|(_, site)| *site == Site::Workers).count();
    let runs_on_workers = is_distributable
        && (remote_input_count == children.len() || remote_input_count > 0 && matches!(node, PhysicalNode::Join(_)));
    let site = if runs_on_workers { Site::Workers } else { Site::Client };
    let mut children: Vec<PhysicalPlan> = children.into_iter().map(|input| move_to_site(input, site)).collect();
    match node {
        PhysicalNode::Aggregate { keys, aggregates } if runs_on_workers => {
            place_aggregate(children.remove(0), keys, aggregates, estimate, columns)
        }
        PhysicalNode::Sort { .. } | PhysicalNode::Limit { .. } if runs_on_workers => {
            let worker_node = match node {
                PhysicalNode::Limit { offset, limit } => {
                    PhysicalNode::Limit { offset: 0, limit: limit.map(|limit| limit.saturating_add(offset)) }
                }
                _ => node.clone(),
            };
            let gathered = move_to_site((PhysicalPlan::new(worker_node, children, estimate), site), Site::Client);
            (add_parent(gathered, node, estimate), Site::Client)
        }
        PhysicalNode::Join(mut join) => {
            // A worker sees only some of a row's matches.
            join.counts_matches &= !runs_on_workers;
            (PhysicalPlan::new(PhysicalNode::Join(join), children, estimate), site)
        }
        node => (PhysicalPlan::new(node, children, estimate), site),
    }
}

/// Returns whether the root operator of `plan` can run on each worker over a partition of its input.
fn can_distribute(plan: &PhysicalPlan, is_order_observable: bool) -> bool {
    match &plan.node {
        PhysicalNode::Scan { scan, .. } => is_shared(&*scan.table),
        PhysicalNode::Filter(_) | PhysicalNode::Project(_) => true,
        PhysicalNode::Join(join) => {
            let row_counts = [0, 1].map(|side| plan.inputs[side].estimated_row_count);
            let broadcast_side = find_broadcastable_side(join, row_counts)
                .filter(|&side| row_counts[side as usize] <= row_counts[side.opposite() as usize]);
            get_equi_keys(join).is_some() || broadcast_side.is_some()
        }
        PhysicalNode::Aggregate { keys, aggregates } => !keys.is_empty() || can_preaggregate(aggregates),
        PhysicalNode::Sort { limit, .. } | PhysicalNode::Limit { limit, .. } => limit.is_some(),
        PhysicalNode::Union { .. } => !is_order_observable,
        _ => false,
    }
}

/// Returns whether the root operator calls `getenv`, which must read the client's environment.
fn reads_environment(plan: &PhysicalPlan) -> bool {
    let mut calls_getenv = false;
    for expr in plan.node.exprs() {
        expr.walk(&mut |subexpr| calls_getenv |= matches!(subexpr.kind, ExprKind::Call(Op::Function("getenv"), _)));
    }
    calls_getenv
}

fn can_preaggregate(aggregates: &[(ColumnId, Aggregate)]) -> bool {
    aggregates.iter().all(|(_, aggregate)| can_split(aggregate) && !aggregate.distinct)
}

/// Places an aggregate over `input`, which runs on the workers.
fn place_aggregate(
    input: PhysicalPlan,
    keys: Vec<(ColumnId, Expr)>,
    aggregates: Vec<(ColumnId, Aggregate)>,
    estimate: f64,
    columns: &mut ColumnRegistry,
) -> PlacedPlan {
    let site = if keys.is_empty() { Site::Client } else { Site::Workers };
    let colocate_groups = |input: PhysicalPlan, keys: &[(ColumnId, Expr)]| match keys {
        [] => move_to_site((input, Site::Workers), Site::Client),
        _ => add_exchange(input, Exchange::Shuffle(keys.iter().map(|(_, key)| key.clone()).collect())),
    };
    if !can_preaggregate(&aggregates) {
        return (
            add_parent(colocate_groups(input, &keys), PhysicalNode::Aggregate { keys, aggregates }, estimate),
            site,
        );
    }
    let group_keys: Vec<_> = keys.iter().map(|(id, key)| (*id, Expr::column(*id, key.ty))).collect();
    let mut stages = AggregateSplitter::new(columns, false);
    let results = aggregates.into_iter().map(|(id, aggregate)| (id, stages.split_aggregate(aggregate, true)));
    let results = group_keys.iter().cloned().chain(results).collect();
    let partial_aggregate =
        add_parent(input, PhysicalNode::Aggregate { keys, aggregates: stages.partial_aggregates }, estimate);
    let final_aggregate = add_parent(
        colocate_groups(partial_aggregate, &group_keys),
        PhysicalNode::Aggregate { keys: group_keys, aggregates: stages.final_aggregates },
        estimate,
    );
    (add_parent(final_aggregate, PhysicalNode::Project(results), estimate), site)
}

fn move_to_site((plan, source): PlacedPlan, target: Site) -> PhysicalPlan {
    match (source, target) {
        (Site::Workers, Site::Client) => add_exchange(plan, Exchange::Gather),
        (Site::Client, Site::Workers) => add_exchange(plan, Exchange::Scatter),
        _ => plan,
    }
}

fn add_exchange(plan: PhysicalPlan, exchange: Exchange) -> PhysicalPlan {
    plan.with_parent(PhysicalNode::Exchange(exchange))
}

fn add_parent(input: PhysicalPlan, node: PhysicalNode, estimate: f64) -> PhysicalPlan {
    PhysicalPlan::new(node, [input], estimate)
}
