//! Aggregates a CTE once, if every scan of it feeds an aggregate. This computes ROLLUP and CUBE in one pass.
//!
//! ```text
//! Aggregate sum(v) by a, b             Aggregate sum(s) by a, b
//! └─ CteScan t                         └─ CteScan t
//! Aggregate sum(v) by a           ⇒    Aggregate sum(s) by a
//! └─ CteScan t                         └─ CteScan t
//! t: Scan sales                        t: Aggregate sum(v) AS s by a, b
//!                                         └─ Scan sales
//! ```
//!
//! The rule applies only if one aggregate groups by the keys of all the others, so that the shared aggregate is no larger
//! than one that the query computes anyway.

use std::collections::HashMap;

use super::{Definition, as_shared_scan};
use crate::plan::{Aggregate, ColumnId, ColumnMapping, ColumnRegistry, Expr, LogicalNode, LogicalPlan, remap_columns};
use crate::planner::rewrite::partial_aggregation::{AggregateSplitter, can_split};
use crate::planner::tree::{remove_duplicates, transform_bottom_up};

/// An aggregate over a scan of the CTE, with its expressions in terms of the definition's columns.
struct Consumer {
    keys: Vec<(ColumnId, Expr)>,
    aggregates: Vec<(ColumnId, Aggregate)>,
}

/// Applies the rule to each of `definitions`, which must be ordered as [`super::collect_definitions`] returns them.
pub(super) fn share_aggregations(root: &mut LogicalPlan, definitions: &mut [Definition], columns: &mut ColumnRegistry) {
    for index in 0..definitions.len() {
        let (dependents, [definition, ..]) = definitions.split_at_mut(index) else { continue };
        if definition.scan_count > 1 && definition.cte.materialization_hint.is_none() {
            let mut plans: Vec<_> =
                dependents.iter_mut().map(|dependent| &mut dependent.plan).chain([&mut *root]).collect();
            share_aggregation(definition, &mut plans, columns);
        }
    }
}

fn share_aggregation(definition: &mut Definition, plans: &mut [&mut LogicalPlan], columns: &mut ColumnRegistry) {
    let mut consumers = Vec::new();
    plans.iter().for_each(|plan| plan.walk(&mut |plan| consumers.extend(as_consumer(plan, definition))));
    let key_exprs =
        remove_duplicates(consumers.iter().flat_map(|consumer| &consumer.keys).map(|(_, key)| key.clone()).collect());
    let has_all_keys =
        |consumer: &Consumer| key_exprs.iter().all(|key| consumer.keys.iter().any(|(_, expr)| expr == key));
    let Some(finest) = consumers.iter().find(|consumer| has_all_keys(consumer)) else { return };
    if consumers.len() < definition.scan_count || key_exprs.is_empty() {
        return;
    }
    let duplicate_column =
        |columns: &mut ColumnRegistry, id: ColumnId| columns.add_computed(columns[id].name.clone(), columns[id].ty);
    let keys: Vec<_> = finest.keys.iter().map(|(id, key)| (duplicate_column(columns, *id), key.clone())).collect();
    let key_columns: HashMap<Expr, Expr> = keys.iter().map(|(id, key)| (key.clone(), columns.to_expr(*id))).collect();

    let mut partial_aggregates = Vec::new();
    for plan in plans {
        **plan = transform_bottom_up(std::mem::replace(*plan, LogicalPlan::new_single_row()), &mut |mut plan| {
            let Some(consumer) = as_consumer(&plan, definition) else { return plan };
            let mut splitter = AggregateSplitter::new(columns, false);
            splitter.partial_aggregates = std::mem::take(&mut partial_aggregates);
            let results = consumer.aggregates.into_iter().map(|(id, call)| (id, splitter.split_aggregate(call, true)));
            let key_outputs = consumer.keys.iter().map(|(id, key)| (*id, Expr::column(*id, key.ty)));
            let outputs = key_outputs.chain(results).collect();
            let mut merge = LogicalNode::Aggregate {
                keys: consumer.keys.iter().map(|(id, key)| (*id, key_columns[key].clone())).collect(),
                aggregates: splitter.final_aggregates,
            };
            partial_aggregates = splitter.partial_aggregates;

            // Each scan needs column ids of its own. The definition outputs its keys, and then its aggregates.
            let shared_ids = keys.iter().map(|(id, _)| *id).chain(partial_aggregates.iter().map(|(id, _)| *id));
            let mapping: Vec<_> = shared_ids.map(|id| (id, duplicate_column(columns, id))).collect();
            let mut scan = plan.inputs.remove(0);
            if let LogicalNode::CteScan(scan) = &mut scan.node {
                scan.columns = mapping.iter().map(|(_, id)| *id).zip(0..).collect();
            }
            let mapping = ColumnMapping::from_iter(mapping);
            merge.exprs_mut().into_iter().for_each(|expr| remap_columns(expr, &mapping));
            scan.with_parent(merge).with_parent(LogicalNode::Project(outputs))
        });
    }
    definition.plan =
        definition.plan.clone().with_parent(LogicalNode::Aggregate { keys, aggregates: partial_aggregates });
    definition.columns = definition.plan.output_columns().into_iter().enumerate().collect();
}

/// Matches an aggregate directly over a scan of `definition`, if all its calls can be merged from partial results.
fn as_consumer(plan: &LogicalPlan, definition: &Definition) -> Option<Consumer> {
    let (scan, cte) = as_shared_scan(plan.inputs.first()?)?;
    let LogicalNode::Aggregate { aggregates, .. } = &plan.node else { return None };
    if cte.id != definition.cte.id || !aggregates.iter().all(|(_, call)| can_split(call) && !call.distinct) {
        return None;
    }
    let mapping = scan.columns.iter().map(|(id, index)| (*id, definition.columns[index])).collect();
    let mut node = plan.node.clone();
    node.exprs_mut().into_iter().for_each(|expr| remap_columns(expr, &mapping));
    let LogicalNode::Aggregate { keys, aggregates } = node else { return None };
    Some(Consumer { keys, aggregates })
}
