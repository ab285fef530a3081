//! Decorrelates an arbitrary subquery by evaluating it for all distinct values of its outer columns at once.
//!
//! That set of values is the *domain*. It is pushed down the plan and cross-joined with the uncorrelated subtrees, and
//! its columns replace the outer columns. Every node above passes them through and keeps domain values separate: they
//! become group keys of aggregates, and partition keys of windows and limits. See Neumann and Kemper, "Unnesting
//! Arbitrary Queries" (2015).

use super::{Correlation, Decorrelated, EmptyGroupPolicy, coalesce_empty_group};
use crate::plan::{ColumnId, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Op, Side, remap_columns};
use crate::runtime::Result;
use crate::sql::bind_context::{BindContext, build_null_safe_equalities};

struct DomainPushdown<'a> {
    bind_context: &'a mut BindContext,
    correlation: &'a Correlation,
    /// The columns of `correlation`, in ascending id order.
    outer_columns: Vec<ColumnId>,
    domain_plan: LogicalPlan,
}

/// A decorrelated subtree whose output includes the domain columns.
struct KeyedPlan {
    plan: LogicalPlan,
    /// The domain column that replaces each outer column.
    keys: Vec<ColumnId>,
}

pub(super) fn decorrelate_with_domain(
    bind_context: &mut BindContext,
    correlation: &Correlation,
    subquery: LogicalPlan,
    outer_plan: &LogicalPlan,
    empty_groups: EmptyGroupPolicy,
) -> Result<Decorrelated> {
    let outer_columns: Vec<ColumnId> = correlation.0.iter().copied().collect();
    let domain_plan = bind_context
        .add_distinct(strip_subquery_joins(outer_plan, &outer_columns).clone(), outer_columns.iter().copied());
    let mut pushdown = DomainPushdown { bind_context, correlation, outer_columns, domain_plan };
    let KeyedPlan { plan, keys } = pushdown.push_down(subquery, empty_groups)?;
    Ok(Decorrelated { plan, conjuncts: pushdown.build_key_equalities(&pushdown.outer_columns, &keys).collect() })
}

/// Strips subquery joins from the top of `plan`, as long as it still outputs `required_columns`. A superset of the
/// domain yields the same result, and copying those joins would double the plan for each subquery.
fn strip_subquery_joins<'p>(plan: &'p LogicalPlan, required_columns: &[ColumnId]) -> &'p LogicalPlan {
    let (mut stripped, mut current) = (plan, plan);
    loop {
        let is_subquery = matches!(current.node, LogicalNode::Join(Join { is_explicit: false, kind, .. })
            if !kind.keeps_unmatched(Side::Right));
        if !is_subquery && !matches!(current.node, LogicalNode::Filter(_)) {
            return stripped;
        }
        current = &current.inputs[0];
        let outputs = current.output_columns();
        if is_subquery && required_columns.iter().all(|id| outputs.contains(id)) {
            stripped = current;
        }
    }
}

impl DomainPushdown<'_> {
    fn copy_domain(&mut self) -> Result<KeyedPlan> {
        let (plan, mapping) = self.bind_context.copy_plan(&self.domain_plan, false)?;
        Ok(KeyedPlan { plan, keys: self.outer_columns.iter().map(|id| mapping[id]).collect() })
    }

    fn build_key_equalities(&self, left: &[ColumnId], right: &[ColumnId]) -> impl Iterator<Item = Expr> + use<> {
        build_null_safe_equalities(self.bind_context.to_column_exprs(left), self.bind_context.to_column_exprs(right))
    }

    /// Allocates columns with the names and types of the outer columns.
    fn allocate_keys(&mut self) -> Vec<ColumnId> {
        let allocate_key = |&id: &ColumnId| {
            let info = self.bind_context.columns[id].clone();
            self.bind_context.add_derived_column(&info.name, info.ty, [id])
        };
        self.outer_columns.iter().map(allocate_key).collect()
    }

    fn replace_outer_columns(&self, node: &mut LogicalNode, keys: &[ColumnId]) {
        let mapping = self.outer_columns.iter().copied().zip(keys.iter().copied()).collect();
        node.exprs_mut().into_iter().for_each(|expr| remap_columns(expr, &mapping));
    }

    fn push_down(&mut self, plan: LogicalPlan, empty_groups: EmptyGroupPolicy) -> Result<KeyedPlan> {
        if !self.correlation.occurs_in_plan(&plan) {
            let KeyedPlan { plan: domain_plan, keys } = self.copy_domain()?;
            return Ok(KeyedPlan {
                plan: domain_plan.join(plan, Join::new_implicit(JoinKind::Inner, Expr::boolean(true))),
                keys,
            });
        }
        let LogicalPlan { mut node, mut inputs, .. } = plan;
        match node {
            LogicalNode::Join(join) => return self.push_into_join(join, inputs),
            LogicalNode::Union { columns, sources } => return self.push_into_union(columns, sources, inputs),
            _ => {}
        }
        let KeyedPlan { plan: input, keys } = self.push_down(inputs.remove(0), EmptyGroupPolicy::Keep)?;
        self.replace_outer_columns(&mut node, &keys);
        let key_columns: Vec<_> = keys.iter().map(|&id| self.bind_context.pass_through_column(id)).collect();
        match &mut node {
            LogicalNode::Project(exprs) => exprs.extend(key_columns),
            LogicalNode::Window { partition_by: partition, .. } => {
                partition.extend(self.bind_context.to_column_exprs(&keys))
            }
            LogicalNode::Limit { offset, limit } => {
                let plan = self.bind_context.limit_per_partition(
                    input,
                    self.bind_context.to_column_exprs(&keys),
                    *offset,
                    *limit,
                );
                return Ok(KeyedPlan { plan, keys });
            }
            LogicalNode::Aggregate { keys: group_keys, .. } => {
                let keeps_empty_groups = group_keys.is_empty() && empty_groups == EmptyGroupPolicy::Keep;
                group_keys.extend(key_columns);
                if keeps_empty_groups {
                    return self.restore_empty_groups(node, input, &keys);
                }
            }
            _ => {}
        }
        Ok(KeyedPlan { plan: input.with_parent(node), keys })
    }

    /// Left-joins `aggregate` to the domain, so that a domain value without input rows still produces a row.
    fn restore_empty_groups(
        &mut self,
        mut aggregate: LogicalNode,
        input: LogicalPlan,
        group_keys: &[ColumnId],
    ) -> Result<KeyedPlan> {
        let KeyedPlan { plan: domain_plan, keys } = self.copy_domain()?;
        let mut exprs: Vec<_> = keys.iter().map(|&id| self.bind_context.pass_through_column(id)).collect();
        if let LogicalNode::Aggregate { aggregates, .. } = &mut aggregate {
            for (id, call) in aggregates {
                let inner_id = self.bind_context.add_column(self.bind_context.columns[*id].clone(), [*id]);
                exprs.push((std::mem::replace(id, inner_id), coalesce_empty_group(inner_id, call)));
            }
        }
        let join =
            Join::new_implicit(JoinKind::Left, Expr::from_conjuncts(self.build_key_equalities(&keys, group_keys)));
        Ok(KeyedPlan {
            plan: domain_plan.join(input.with_parent(aggregate), join).with_parent(LogicalNode::Project(exprs)),
            keys,
        })
    }

    fn push_into_union(
        &mut self,
        columns: Vec<ColumnId>,
        mut sources: Vec<Vec<ColumnId>>,
        original_inputs: Vec<LogicalPlan>,
    ) -> Result<KeyedPlan> {
        let mut inputs = Vec::new();
        for (input, source) in original_inputs.into_iter().zip(&mut sources) {
            let KeyedPlan { plan, keys } = self.push_down(input, EmptyGroupPolicy::Keep)?;
            inputs.push(plan);
            source.extend(keys);
        }
        let keys = self.allocate_keys();
        Ok(KeyedPlan {
            plan: LogicalPlan::new(LogicalNode::Union { columns: [columns, keys.clone()].concat(), sources }, inputs),
            keys,
        })
    }

    /// Pushes the domain into each join input that is correlated or whose unmatched rows are preserved.
    fn push_into_join(&mut self, mut join: Join, original_inputs: Vec<LogicalPlan>) -> Result<KeyedPlan> {
        // The join now runs once per domain value, so it no longer corresponds to the join in the query text.
        join.is_explicit = false;
        // Each operand of an ASOF inequality is evaluated on its own input.
        let is_asof_operand_correlated = |side: Side| {
            let operand = join.asof_condition.as_ref().and_then(|inequality| inequality.arguments().get(side as usize));
            operand.is_some_and(|operand| self.correlation.occurs_in_expr(operand))
        };
        let needs_domain = |side: Side| {
            join.kind.keeps_unmatched(side)
                || is_asof_operand_correlated(side)
                || self.correlation.occurs_in_plan(&original_inputs[side as usize])
        };
        let can_push_right_only =
            matches!(join.kind, JoinKind::Inner | JoinKind::Right) && join.asof_condition.is_none();
        let needs_domain = [
            needs_domain(Side::Left) || !(needs_domain(Side::Right) && can_push_right_only),
            needs_domain(Side::Right),
        ];
        let (mut inputs, mut side_keys) = (Vec::new(), Vec::new());
        for (input, needs_domain) in original_inputs.into_iter().zip(needs_domain) {
            if needs_domain {
                let KeyedPlan { plan, keys } = self.push_down(input, EmptyGroupPolicy::Keep)?;
                inputs.push(plan);
                side_keys.push(keys);
            } else {
                inputs.push(input);
            }
        }
        if let [left, right] = &side_keys[..] {
            join.condition = Expr::from_conjuncts(self.build_key_equalities(left, right).chain([join.condition]));
            if let Some(inequality) = &mut join.asof_condition {
                let mapping = self.outer_columns.iter().copied().zip(right.iter().copied()).collect();
                remap_columns(&mut inequality.arguments_mut()[Side::Right as usize], &mapping);
            }
        }
        let (kind, mut node) = (join.kind, LogicalNode::Join(join));
        self.replace_outer_columns(&mut node, &side_keys[0]);
        let plan = LogicalPlan::new(node, inputs);
        if kind != JoinKind::Full {
            return Ok(KeyedPlan {
                plan,
                keys: side_keys.remove(if kind == JoinKind::Right { side_keys.len() - 1 } else { 0 }),
            });
        }
        let keys = self.allocate_keys();
        let coalesced_keys = keys.iter().enumerate().map(|(index, &id)| {
            (
                id,
                Expr::call(
                    Op::Coalesce,
                    self.bind_context.to_column_exprs(&[side_keys[0][index], side_keys[1][index]]),
                    self.bind_context.columns[id].ty,
                ),
            )
        });
        Ok(KeyedPlan { plan: self.bind_context.append_columns(plan, coalesced_keys), keys })
    }
}
