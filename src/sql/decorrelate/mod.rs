//! Rewrites subqueries into joins, so that no subquery is executed once per outer row.
//!
//! A subquery is *correlated* if it references columns of an enclosing query. [`decorrelate()`] returns an uncorrelated
//! plan, and the join conjuncts that select each outer row's rows from it. There are two strategies:
//!
//! - [`pull_up`] moves the correlated predicates above the subquery's root, and adds no join;
//! - if that is impossible, [`domain`] evaluates the subquery for all distinct outer values at once.
//!
//! Nested subqueries are decorrelated innermost first. A column of a more distant enclosing query is treated as a
//! constant until the subquery is joined to that query.

mod domain;
mod pull_up;

use std::collections::{BTreeSet, HashMap, HashSet};

use super::bind_context::{BindContext, collect_exprs_mut};
use crate::expr::can_fail;
use crate::plan::{Aggregate, AggregateFunction, ColumnId, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Op};
use crate::runtime::Result;
use crate::table::Type;

/// A subquery within an expression.
pub struct Subquery {
    pub plan: LogicalPlan,
    pub kind: SubqueryKind,
    /// The result of a scalar subquery, or the predicate of an EXISTS. It may reference inner and outer columns.
    pub expr: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SubqueryKind {
    /// Returns the value in the single row, or NULL if there are no rows.
    Scalar,
    /// Returns whether any row satisfies the predicate; never NULL.
    Exists,
}

/// An uncorrelated `plan`, and the join `conjuncts` that match its rows to an outer row.
pub struct Decorrelated {
    pub plan: LogicalPlan,
    pub conjuncts: Vec<Expr>,
}

/// The outer columns that a subquery references.
struct Correlation(BTreeSet<ColumnId>);

impl Correlation {
    fn new(subquery: &LogicalPlan, outer: &LogicalPlan) -> Self {
        let mut referenced = HashSet::new();
        subquery
            .walk(&mut |plan| plan.node.exprs().into_iter().for_each(|expr| referenced.extend(expr.collect_columns())));
        Self(outer.output_columns().into_iter().filter(|id| referenced.contains(id)).collect())
    }

    fn occurs_in_expr(&self, expr: &Expr) -> bool {
        !expr.collect_columns().is_disjoint(&self.0)
    }

    fn occurs_in_node(&self, node: &LogicalNode) -> bool {
        node.exprs().into_iter().any(|expr| self.occurs_in_expr(expr))
    }

    fn occurs_in_plan(&self, plan: &LogicalPlan) -> bool {
        !self.0.is_empty()
            && (self.occurs_in_node(&plan.node) || plan.inputs.iter().any(|input| self.occurs_in_plan(input)))
    }
}

/// Removes all references to the columns of `outer` from `plan`.
pub fn decorrelate(bind_context: &mut BindContext, plan: LogicalPlan, outer: &LogicalPlan) -> Result<Decorrelated> {
    decorrelate_with_policy(bind_context, plan, outer, EmptyGroupPolicy::Keep)
}

/// Whether a scalar aggregate (one without group keys) at the root of a subquery must still produce a row for an
/// outer row that matches no input rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyGroupPolicy {
    Keep,
    Drop,
}

fn decorrelate_with_policy(
    bind_context: &mut BindContext,
    plan: LogicalPlan,
    outer: &LogicalPlan,
    empty_groups: EmptyGroupPolicy,
) -> Result<Decorrelated> {
    let correlation = Correlation::new(&plan, outer);
    if correlation.0.is_empty() {
        return Ok(Decorrelated { plan, conjuncts: Vec::new() });
    }
    match pull_up::pull_up_predicates(bind_context, &correlation, plan.clone(), empty_groups) {
        Some(decorrelated) => Ok(decorrelated),
        None => domain::decorrelate_with_domain(bind_context, &correlation, plan, outer, empty_groups),
    }
}

impl Subquery {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        collect_exprs_mut(&mut self.plan).into_iter().chain([&mut self.expr])
    }

    /// Joins the subquery to `outer`, preserving every outer row. Returns the join, and the subquery's result as an
    /// expression over it. `mark` is an unused boolean column for a mark join.
    pub fn join_to_outer(
        mut self,
        bind_context: &mut BindContext,
        outer: LogicalPlan,
        mark: ColumnId,
    ) -> Result<(LogicalPlan, Expr)> {
        if is_scalar_aggregate(&self.plan) {
            return self.join_scalar_aggregate(bind_context, outer);
        }
        if self.kind == SubqueryKind::Exists {
            return Ok((
                self.build_existence_join(bind_context, outer, JoinKind::Mark(mark))?,
                bind_context.columns.to_expr(mark),
            ));
        }
        let correlation = Correlation::new(&self.plan, &outer);
        let must_follow_join =
            |(_, expr): &(_, Expr)| correlation.occurs_in_expr(expr) || (!correlation.0.is_empty() && can_fail(expr));
        if matches!(&self.plan.node, LogicalNode::Project(exprs) if exprs.iter().any(must_follow_join)) {
            // Evaluate the projection after the join, so that it runs only for matched rows.
            let match_flag = bind_context.add_computed_column("has_match", Expr::boolean(true));
            self.expr = build_value_or_null(
                bind_context.columns.to_expr(match_flag.0),
                inline_projection(self.expr, &self.plan.node),
            );
            self.plan = bind_context.append_columns(self.plan.inputs.remove(0), [match_flag]);
        }
        let Decorrelated { plan, conjuncts } = decorrelate(bind_context, self.plan, &outer)?;
        Ok((outer.join(plan, Join::new_implicit(JoinKind::Single, Expr::from_conjuncts(conjuncts))), self.expr))
    }

    /// Keeps the rows of `outer` for which this [`SubqueryKind::Exists`] subquery evaluates to `should_exist`.
    pub fn filter_outer(
        self,
        bind_context: &mut BindContext,
        outer: LogicalPlan,
        should_exist: bool,
    ) -> Result<LogicalPlan> {
        if is_scalar_aggregate(&self.plan) {
            let (plan, result) = self.join_scalar_aggregate(bind_context, outer)?;
            return Ok(plan.filter([if should_exist { result } else { !result }]));
        }
        self.build_existence_join(bind_context, outer, if should_exist { JoinKind::Semi } else { JoinKind::Anti })
    }

    fn build_existence_join(
        mut self,
        bind_context: &mut BindContext,
        outer: LogicalPlan,
        kind: JoinKind,
    ) -> Result<LogicalPlan> {
        let accepts_any_row = self.expr == Expr::boolean(true);
        while accepts_any_row && preserves_emptiness(&self.plan.node) {
            self.plan = self.plan.inputs.remove(0);
        }
        let Decorrelated { mut plan, conjuncts } = decorrelate(bind_context, self.plan, &outer)?;
        if accepts_any_row && conjuncts.is_empty() {
            plan = plan.with_parent(LogicalNode::Limit { offset: 0, limit: Some(1) });
        }
        Ok(outer
            .join(plan, Join::new_implicit(kind, Expr::from_conjuncts(std::iter::once(self.expr).chain(conjuncts)))))
    }

    /// Joins only the aggregate node of a [scalar aggregate](is_scalar_aggregate), and evaluates the nodes above it
    /// after the join. An unmatched outer row then gets the aggregate values of an empty input, such as a count of 0.
    fn join_scalar_aggregate(self, bind_context: &mut BindContext, outer: LogicalPlan) -> Result<(LogicalPlan, Expr)> {
        let (mut plan, mut expr, mut having) = (self.plan, self.expr, Expr::boolean(true));
        let aggregates = loop {
            match &plan.node {
                LogicalNode::Aggregate { aggregates, .. } => break aggregates.clone(),
                LogicalNode::Filter(condition) => having = Expr::from_conjuncts([condition.clone(), having]),
                node => (expr, having) = (inline_projection(expr, node), inline_projection(having, node)),
            }
            bind_context.record_duplicates(&Expr::from_conjuncts([expr.clone(), having.clone()]), 1)?;
            plan = plan.inputs.remove(0);
        };
        let mut result = build_value_or_null(having, expr);
        if self.kind == SubqueryKind::Exists {
            result = Expr::call(Op::Coalesce, [result, Expr::boolean(false)], Type::Boolean);
        }
        let Decorrelated { plan, conjuncts } =
            decorrelate_with_policy(bind_context, plan, &outer, EmptyGroupPolicy::Drop)?;
        if !conjuncts.is_empty() {
            let replacements: HashMap<_, _> =
                aggregates.iter().map(|(id, call)| (*id, coalesce_empty_group(*id, call))).collect();
            result.replace(&mut |node| replacements.get(&node.as_column()?).cloned());
        }
        Ok((outer.join(plan, Join::new_implicit(JoinKind::Left, Expr::from_conjuncts(conjuncts))), result))
    }
}

/// Returns whether `plan` is an aggregate without group keys, below only filters, projections, sorts and limits.
fn is_scalar_aggregate(plan: &LogicalPlan) -> bool {
    match &plan.node {
        LogicalNode::Aggregate { keys, .. } => keys.is_empty(),
        node => {
            (matches!(node, LogicalNode::Filter(_)) || preserves_emptiness(node))
                && is_scalar_aggregate(&plan.inputs[0])
        }
    }
}

/// Returns whether the output of `node` is empty if and only if its input is.
fn preserves_emptiness(node: &LogicalNode) -> bool {
    matches!(
        node,
        LogicalNode::Project(_)
            | LogicalNode::Sort { limit: None, .. }
            | LogicalNode::Limit { offset: 0, limit: Some(1..) }
    )
}

/// Rewrites `expr`, which references the output of `node`, to reference its input.
fn inline_projection(mut expr: Expr, node: &LogicalNode) -> Expr {
    if let LogicalNode::Project(exprs) = node {
        expr.replace(&mut |node| {
            exprs.iter().find(|(id, _)| node.as_column() == Some(*id)).map(|(_, definition)| definition.clone())
        });
    }
    expr
}

fn build_value_or_null(condition: Expr, value: Expr) -> Expr {
    let ty = value.ty;
    if condition == Expr::boolean(true) { value } else { Expr::call(Op::Case, [condition, value, Expr::null(ty)], ty) }
}

/// Returns aggregate column `id` as seen above an outer join: a NULL count, from an unmatched row, becomes 0.
fn coalesce_empty_group(id: ColumnId, aggregate: &Aggregate) -> Expr {
    let column = Expr::column(id, aggregate.ty);
    match aggregate.function {
        AggregateFunction::Count => Expr::call(Op::Coalesce, [column, Expr::integer(0)], aggregate.ty),
        _ => column,
    }
}
