//! Binds subqueries in expressions, and joins them into the plan.
//!
//! A subquery binds to a placeholder column. When a plan node needs an expression that contains the placeholder, the
//! subquery is joined to that node's input, and its result expression replaces the placeholder.

use std::collections::{HashMap, HashSet};

use sqlparser::ast;

use crate::expr::can_fail;
use crate::plan::{ColumnId, Expr, ExprKind, LogicalPlan, Op};

use crate::runtime::{Error, Result};
use crate::sql::bind::query_context::ReferenceKind;
use crate::sql::bind::{Binder, syntax_error};
use crate::sql::decorrelate::{Subquery, SubqueryKind};
use crate::sql::limits;
use crate::table::Value;

/// The subqueries of one query block, keyed by placeholder column: those not yet joined, and the results of the others.
#[derive(Default)]
pub struct Subqueries {
    pub(super) pending: HashMap<ColumnId, Subquery>,
    results: HashMap<ColumnId, Expr>,
}

impl Binder<'_> {
    pub(super) fn bind_scalar_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let bound_query = self.bind_query(query)?;
        let [(_, id)] = bound_query.output[..] else {
            return Err(syntax_error(format!(
                "a scalar subquery must have 1 column, not {}",
                bound_query.output.len()
            )));
        };
        Ok(self.register_subquery(Subquery {
            plan: bound_query.plan,
            kind: SubqueryKind::Scalar,
            expr: self.bind_context.columns.to_expr(id),
        }))
    }

    pub(super) fn bind_exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let plan = self.bind_query(query)?.plan;
        Ok(self.register_subquery(Subquery { plan, kind: SubqueryKind::Exists, expr: Expr::boolean(true) }))
    }

    /// Registers `subquery` as pending, and returns its placeholder column.
    pub(super) fn register_subquery(&mut self, subquery: Subquery) -> Expr {
        let name = if subquery.kind == SubqueryKind::Scalar { "subquery" } else { "has_match" };
        let id = self.bind_context.add_derived_column(name, subquery.expr.ty, subquery.expr.collect_columns());
        self.current_query_mut().subqueries.pending.insert(id, subquery);
        self.add_reference(id, ReferenceKind::Subquery, 0..0)
    }

    pub(in crate::sql::bind) fn has_subquery(&self, expr: &Expr) -> bool {
        let pending = &self.query_stack[self.current_level()].subqueries.pending;
        !pending.is_empty() && expr.collect_columns().iter().any(|id| pending.contains_key(id))
    }

    /// Makes `exprs` evaluable over the returned plan: rewrites them to reference the group keys, if the query is
    /// grouped, and joins their pending subqueries to `plan`.
    pub(in crate::sql::bind) fn prepare_exprs<'e>(
        &mut self,
        mut plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<LogicalPlan> {
        for expr in exprs {
            self.substitute_group_keys(expr);
            for id in expr.collect_columns() {
                if let Some(subquery) = self.current_query_mut().subqueries.pending.remove(&id) {
                    let (outer, subquery) = self.prepare_subquery(plan, subquery)?;
                    let result;
                    (plan, result) = subquery.join_to_outer(&mut self.bind_context, outer, id)?;
                    self.current_query_mut().subqueries.results.insert(id, result);
                    limits::check_plan_depth(&plan)?;
                }
            }
            let results = &self.current_query_mut().subqueries.results;
            expr.replace(&mut |node| results.get(&node.as_column()?).cloned());
            self.check_grouped(expr)?;
        }
        Ok(plan)
    }

    /// Prepares the outer references of `subquery`, which may include placeholders of other subqueries.
    fn prepare_subquery(&mut self, plan: LogicalPlan, mut subquery: Subquery) -> Result<(LogicalPlan, Subquery)> {
        let exprs: Vec<&mut Expr> = subquery.exprs_mut().filter(|expr| !expr.collect_columns().is_empty()).collect();
        Ok((self.with_depth_guard(|binder| binder.prepare_exprs(plan, exprs))?, subquery))
    }

    /// Prepares a `conjunct` of a join condition. Each of its subqueries is joined to the input that it references.
    pub(in crate::sql::bind) fn prepare_join_conjunct(
        &mut self,
        sides: [LogicalPlan; 2],
        conjunct: &mut Expr,
    ) -> Result<[LogicalPlan; 2]> {
        let [mut left, mut right] = sides;
        for id in conjunct
            .collect_columns()
            .into_iter()
            .filter(|id| self.current_query_mut().subqueries.pending.contains_key(id))
            .collect::<Vec<_>>()
        {
            let (referenced, mut placeholder) =
                (self.collect_referenced_columns(id), self.bind_context.columns.to_expr(id));
            match [&left, &right].map(|side| side.output_columns().iter().any(|id| referenced.contains(id))) {
                [true, true] => {
                    let error =
                        Error::unsupported("a subquery that references both sides of an outer, semi or anti join");
                    return Err(error.with_help("join the subquery's table instead, or move the condition to WHERE"));
                }
                [true, false] => left = self.prepare_exprs(left, [&mut placeholder])?,
                [false, _] => right = self.prepare_exprs(right, [&mut placeholder])?,
            }
        }
        Ok([self.prepare_exprs(left, [conjunct])?, right])
    }

    /// Returns the columns that a pending subquery references, directly or through other pending subqueries.
    fn collect_referenced_columns(&mut self, placeholder: ColumnId) -> HashSet<ColumnId> {
        let (mut referenced, mut worklist) = (HashSet::new(), vec![placeholder]);
        while let Some(id) = worklist.pop() {
            let exprs =
                self.current_query_mut().subqueries.pending.get_mut(&id).into_iter().flat_map(Subquery::exprs_mut);
            worklist.extend(exprs.flat_map(|expr| expr.collect_columns()).filter(|&id| referenced.insert(id)));
        }
        referenced
    }

    /// Binds a filter `condition`, and splits it into conjuncts.
    pub(in crate::sql::bind) fn bind_conjuncts(&mut self, condition: &ast::Expr) -> Result<Vec<Expr>> {
        let condition = self.bind_condition(condition)?;
        Ok(if self.has_subquery(&condition) { simplify_null_to_false(condition) } else { condition }.into_conjuncts())
    }

    pub(in crate::sql::bind) fn bind_optional_conjuncts(&mut self, clause: Option<&ast::Expr>) -> Result<Vec<Expr>> {
        clause.map_or(Ok(Vec::new()), |condition| self.bind_conjuncts(condition))
    }

    /// Splits `conjuncts` into those that can be evaluated before any subquery join, which is cheapest, and the rest.
    /// A fallible conjunct stays after the subqueries that precede it in the text, unless it may be a join key.
    pub(in crate::sql::bind) fn partition_conjuncts(&self, conjuncts: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
        let may_be_join_key = |conjunct: &Expr| {
            let tables: HashSet<_> =
                conjunct.collect_columns().into_iter().map(|id| &self.bind_context.columns[id].qualifier).collect();
            let is_single_table = tables.len() == 1 && !tables.contains(&None);
            conjunct.as_comparison().is_some()
                && conjunct.arguments().iter().all(|side| !side.collect_columns().is_empty())
                && !is_single_table
        };
        let mut follows_subquery = false;
        conjuncts.into_iter().partition(|conjunct| {
            let has_subquery = self.has_subquery(conjunct);
            follows_subquery |= has_subquery;
            !has_subquery && (!follows_subquery || !can_fail(conjunct) || may_be_join_key(conjunct))
        })
    }

    /// Filters `plan` by `conjuncts`. A top-level EXISTS or NOT EXISTS becomes a semi or anti join.
    pub(in crate::sql::bind) fn build_filter(
        &mut self,
        plan: LogicalPlan,
        conjuncts: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let (mut early_conjuncts, late_conjuncts) = self.partition_conjuncts(conjuncts);
        let mut plan = self.prepare_exprs(plan, &mut early_conjuncts)?.filter(early_conjuncts);
        for mut conjunct in late_conjuncts {
            plan = match self.take_exists_subquery(&conjunct) {
                Some((subquery, should_exist)) => {
                    let (outer, subquery) = self.prepare_subquery(plan, subquery)?;
                    subquery.filter_outer(&mut self.bind_context, outer, should_exist)?
                }
                None => self.prepare_exprs(plan, [&mut conjunct])?.filter([conjunct]),
            };
            limits::check_plan_depth(&plan)?;
        }
        Ok(plan)
    }

    /// If `conjunct` is EXISTS or NOT EXISTS, removes its pending subquery and returns it with the required result.
    fn take_exists_subquery(&mut self, conjunct: &Expr) -> Option<(Subquery, bool)> {
        let (id, should_exist) = match &conjunct.kind {
            ExprKind::Call(Op::Not, negated) => (negated[0].as_column()?, false),
            _ => (conjunct.as_column()?, true),
        };
        let Subqueries { pending, results } = &mut self.current_query_mut().subqueries;
        pending.get(&id).filter(|subquery| subquery.kind == SubqueryKind::Exists)?;
        // The result is constant for the rows that pass the filter. Record it in case an alias references it again.
        results.insert(id, Expr::boolean(should_exist));
        Some((pending.remove(&id)?, should_exist))
    }
}

/// Simplifies a filter `condition` by treating NULL literals under AND and OR as FALSE. The same rows pass.
fn simplify_null_to_false(condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Literal(Value::Null) => Expr::boolean(false),
        ExprKind::Call(Op::Or, operands) => Expr::from_disjuncts(operands.into_iter().map(simplify_null_to_false)),
        ExprKind::Call(Op::And, operands) => {
            let operands: Vec<Expr> = operands.into_iter().map(simplify_null_to_false).collect();
            if operands.contains(&Expr::boolean(false)) { Expr::boolean(false) } else { Expr::from_conjuncts(operands) }
        }
        _ => condition,
    }
}
