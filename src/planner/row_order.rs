//! Determines where a plan must preserve row order.
//!
//! Without ORDER BY, a single table keeps the order of its file, and so does the first table in a chain of LEFT JOINs.
//! These guarantees are derived from the plan before rewriting, because rewrites can turn such joins into inner joins.

use std::mem::{Discriminant, discriminant};

use foldhash::HashSet;

use crate::plan::{Aggregate, AggregateFunction, ColumnId, JoinKind, LogicalNode, LogicalPlan};

/// The nodes whose row order the joins above them must preserve, each identified by its node type and output columns.
#[derive(Default)]
pub struct OrderRequirements(HashSet<(Discriminant<LogicalNode>, ColumnId)>);

impl OrderRequirements {
    pub fn from_plan(plan: &LogicalPlan) -> Self {
        let mut requirements = Self::default();
        requirements.visit(plan, true);
        requirements
    }

    /// Returns whether `join` must emit its rows in the order of its left input.
    pub fn requires_left_order(&self, join: &LogicalPlan) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let source = find_order_source(join);
        source.output_columns().into_iter().any(|id| self.0.contains(&(discriminant(&source.node), id)))
    }

    /// Records the requirements within `plan`. `is_observable` is whether its row order can affect the query result.
    fn visit(&mut self, plan: &LogicalPlan, is_observable: bool) {
        let is_input_order_observable = match &plan.node {
            node if defines_order(node) => {
                if is_observable {
                    self.0.extend(plan.output_columns().into_iter().map(|id| (discriminant(&plan.node), id)));
                }
                is_observable && !matches!(node, LogicalNode::Sort { .. })
            }
            LogicalNode::Join(join) => {
                let preserves_left_order = match join.kind {
                    JoinKind::Inner => !join.is_explicit || join.asof_condition.is_some(),
                    JoinKind::Right | JoinKind::Full => false,
                    _ => true,
                };
                self.visit(&plan.inputs[0], is_observable && preserves_left_order);
                return self.visit(&plan.inputs[1], false);
            }
            LogicalNode::Aggregate { aggregates, .. } => {
                aggregates.iter().any(|(_, aggregate)| is_order_sensitive(aggregate))
            }
            LogicalNode::Window { .. } => true,
            _ => is_observable,
        };
        plan.inputs.iter().for_each(|input| self.visit(input, is_input_order_observable));
    }
}

/// Returns the node that determines the row order of `plan`, assuming that every join preserves its left order.
fn find_order_source(plan: &LogicalPlan) -> &LogicalPlan {
    let is_source = defines_order(&plan.node) || matches!(plan.node, LogicalNode::Aggregate { .. });
    if is_source { plan } else { find_order_source(&plan.inputs[0]) }
}

/// Returns whether `node` outputs its rows in a guaranteed order of its own.
fn defines_order(node: &LogicalNode) -> bool {
    use LogicalNode::{CteScan, RecursiveUnion, Scan, Series, Sort, Union};
    matches!(node, Scan(_) | CteScan(_) | Series(_) | Sort { .. } | Union { .. } | RecursiveUnion(_))
}

fn is_order_sensitive(aggregate: &Aggregate) -> bool {
    use AggregateFunction::{AnyValue, ArgMax, ArgMin, StringAgg};
    aggregate.order_by.is_empty() && matches!(aggregate.function, AnyValue | ArgMin | ArgMax | StringAgg)
}
