//! Predicate pushdown: moves each conjunct of a filter or a join condition as close to the scans as possible.
//!
//! ```text
//! Filter a.k = b.k AND b.v > 5        Join a.k = b.k
//! └─ Join TRUE                   ⇒    ├─ Scan a
//!    ├─ Scan a                        └─ Filter b.v > 5
//!    └─ Scan b                           └─ Scan b
//! ```
//!
//! Conjuncts are pushed as a list in query order. A conjunct that can fail is never pushed past an earlier one.

use super::{implied_filters, outer_joins, semi_joins, simplify, transitivity};
use crate::plan::{ColumnId, ColumnRegistry, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::planner::estimate::compute_max_rows;
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::tree::{
    ColumnDefinitions, IndexedColumns, ReferencedSides, into_inputs, is_reorderable_inner, map_inputs, references_only,
    remove_duplicates,
};
use crate::planner::{Options, Rewrite};
use crate::runtime::Context;

pub fn push_filters(plan: LogicalPlan, fallibility: FallibilityAnalysis, options: &Options) -> LogicalPlan {
    FilterPusher { fallibility, options, preserves_joins: false }.push_conjuncts(plan, Vec::new())
}

/// Pushes each WHERE conjunct down through the joins of its own FROM clause, and leaves the joins as written: it
/// derives no filter, and changes no join kind and no ON condition. The conjuncts that connect the inputs of a cross
/// join become its condition.
pub fn push_where_conjuncts(plan: LogicalPlan, columns: &ColumnRegistry, context: &Context) -> LogicalPlan {
    let options = &Options { disabled_rewrites: Rewrite::ALL.to_vec(), ..Options::default() };
    let fallibility = FallibilityAnalysis { columns, context };
    FilterPusher { fallibility, options, preserves_joins: true }.push_conjuncts(plan, Vec::new())
}

/// Returns whether a conjunct from above `join` may be pushed into the left and into the right input. It may not if
/// the join pads that side with NULLs, or if removing rows from that side would change which row is the match.
fn can_push_where(join: &Join) -> [bool; 2] {
    match join.kind {
        JoinKind::Inner => [true, join.asof_condition.is_none()],
        JoinKind::Left | JoinKind::Single | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => [true, false],
        JoinKind::Right => [false, true],
        JoinKind::Full => [false, false],
    }
}

/// Returns whether a conjunct of the join condition may be pushed into the left and into the right input. It may not
/// if the join emits that side's unmatched rows.
fn can_push_on(join: &Join) -> [bool; 2] {
    match join.kind {
        JoinKind::Inner | JoinKind::Semi => [true, true],
        JoinKind::Left | JoinKind::Single | JoinKind::Anti | JoinKind::Mark(_) => [false, true],
        JoinKind::Right => [true, false],
        JoinKind::Full => [false, false],
    }
}

struct FilterPusher<'a> {
    fallibility: FallibilityAnalysis<'a>,
    options: &'a Options,
    /// Whether to apply the restrictions of [`push_where_conjuncts`].
    preserves_joins: bool,
}

impl FilterPusher<'_> {
    /// Returns a plan for the rows of `plan` that satisfy `conjuncts`, with each pushed down as far as possible.
    fn push_conjuncts(&self, plan: LogicalPlan, conjuncts: Vec<Expr>) -> LogicalPlan {
        let (pushed, retained) = match &plan.node {
            LogicalNode::Filter(_) | LogicalNode::Join(_) => return self.push_into_condition(plan, conjuncts),
            _ if self.preserves_joins => (Vec::new(), conjuncts),
            LogicalNode::Union { columns, sources } => {
                let push_into = |(input, source): (LogicalPlan, &Vec<_>)| {
                    let source_exprs = columns
                        .iter()
                        .zip(source)
                        .map(|(id, source_id)| (*id, self.fallibility.columns.to_expr(*source_id)));
                    let source_exprs: Vec<_> = source_exprs.collect();
                    self.push_conjuncts(
                        input,
                        self.inline_definitions(&conjuncts, &ColumnDefinitions::new(&source_exprs)),
                    )
                };
                let inputs: Vec<LogicalPlan> = plan.inputs.into_iter().zip(sources).map(push_into).collect();
                return LogicalPlan::new(plan.node, inputs);
            }
            LogicalNode::Project(exprs) => self.push_through_definitions(exprs, conjuncts),
            // An aggregate without keys emits a row even if its input is empty.
            LogicalNode::Aggregate { keys, .. } if !keys.is_empty() => self.push_through_definitions(keys, conjuncts),
            LogicalNode::Window { partition_by: partition, .. } => {
                let is_key = |id| partition.iter().any(|key| key.as_column() == Some(id));
                let ([pushed], retained) =
                    self.partition_conjuncts(conjuncts, |conjunct| references_only(conjunct, &is_key).then_some(0));
                (pushed, retained)
            }
            LogicalNode::Sort { limit: None, .. } => (conjuncts, Vec::new()),
            _ => (Vec::new(), conjuncts),
        };
        apply_filter(map_inputs(plan, |input| self.push_conjuncts(input, pushed.clone())), retained)
    }

    /// Distributes `conjuncts` over `N` targets by `choose_target`. Also returns those that cannot be pushed.
    fn partition_conjuncts<const N: usize>(
        &self,
        conjuncts: Vec<Expr>,
        choose_target: impl Fn(&Expr) -> Option<usize>,
    ) -> ([Vec<Expr>; N], Vec<Expr>) {
        let (mut pushed, mut retained) = ([const { Vec::new() }; N], Vec::new());
        for conjunct in conjuncts {
            match choose_target(&conjunct).filter(|_| retained.is_empty() || !self.fallibility.can_fail(&conjunct)) {
                Some(target_index) => pushed[target_index].push(conjunct),
                None => retained.push(conjunct),
            }
        }
        (pushed, retained)
    }

    /// Returns the conjuncts that can be pushed through `exprs`, with those inlined, and the remaining ones.
    fn push_through_definitions(&self, exprs: &[(ColumnId, Expr)], conjuncts: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
        if conjuncts.is_empty() {
            return Default::default();
        }
        let definitions = ColumnDefinitions::new(exprs);
        let ([pushed], retained) = self.partition_conjuncts(conjuncts, |conjunct| {
            (definitions.defines_all_columns(conjunct) && definitions.can_inline(conjunct)).then_some(0)
        });
        (self.inline_definitions(&pushed, &definitions), retained)
    }

    fn inline_definitions(&self, conjuncts: &[Expr], definitions: &ColumnDefinitions) -> Vec<Expr> {
        let inline = |conjunct: &Expr| match definitions.to_inlined(conjunct) {
            changed if changed != *conjunct && self.options.is_enabled(Rewrite::Simplify) => {
                simplify::simplify_expr(changed)
            }
            unchanged => unchanged,
        };
        conjuncts.iter().map(inline).flat_map(Expr::into_conjuncts).collect()
    }

    fn push_into_condition(&self, mut plan: LogicalPlan, conjuncts: Vec<Expr>) -> LogicalPlan {
        if self.options.is_enabled(Rewrite::OuterToInner) {
            outer_joins::simplify_outer_join(&mut plan, &conjuncts);
        }
        if self.options.is_enabled(Rewrite::SemiJoins)
            && let Some(constants) = semi_joins::convert_to_semi_join(&mut plan, &conjuncts, self.fallibility)
        {
            let remaining_outputs =
                plan.output_columns().into_iter().map(|id| (id, self.fallibility.columns.to_expr(id)));
            let exprs = remaining_outputs.chain(constants).collect();
            return self.push_conjuncts(plan.with_parent(LogicalNode::Project(exprs)), conjuncts);
        }
        match plan.node {
            LogicalNode::Join(join) => self.push_into_join(join, into_inputs(plan.inputs), conjuncts),
            LogicalNode::Filter(condition) => {
                let [input] = into_inputs(plan.inputs);
                self.push_conjuncts(input, condition.into_conjuncts().into_iter().chain(conjuncts).collect())
            }
            _ => unreachable!("only filters and joins have a condition"),
        }
    }

    fn push_into_join(
        &self,
        mut join: Join,
        mut sides: [LogicalPlan; 2],
        mut where_conjuncts: Vec<Expr>,
    ) -> LogicalPlan {
        let mut on_conjuncts = std::mem::replace(&mut join.condition, Expr::boolean(true)).into_conjuncts();
        let preserves_condition = self.preserves_joins && !on_conjuncts.is_empty();
        if is_reorderable_inner(&join) && !preserves_condition {
            on_conjuncts.append(&mut where_conjuncts);
        }
        let right = &sides[1];
        let right_columns = IndexedColumns::new(right, on_conjuncts.len());
        let accepts_where = can_push_where(&join);
        let accepts_on = if preserves_condition { [false; 2] } else { can_push_on(&join) };
        let choose_side = |conjunct: &Expr, accepts: [bool; 2]| {
            let referenced_sides = ReferencedSides::from_expr(conjunct, &right_columns);
            Side::BOTH.into_iter().position(|side| accepts[side as usize] && referenced_sides.is_within(side))
        };

        let ([mut left_conjuncts, mut right_conjuncts], where_conjuncts) =
            self.partition_conjuncts(where_conjuncts, |conjunct| match join.kind {
                JoinKind::Mark(mark) if !references_only(conjunct, &|id| id != mark) => None,
                _ if !join.kind.outputs_pairs() => self.can_evaluate_before(&join, conjunct).then_some(0),
                _ => choose_side(conjunct, accepts_where).filter(|_| self.can_evaluate_before(&join, conjunct)),
            });

        let mut derived = Vec::new();
        if self.options.is_enabled(Rewrite::Transitivity) {
            derived.extend(transitivity::derive_constant_predicates(
                &on_conjuncts,
                left_conjuncts.iter().chain(&right_conjuncts),
            ));
        }
        let (pushed_on, on_conjuncts) =
            self.partition_conjuncts::<2>(on_conjuncts, |conjunct| choose_side(conjunct, accepts_on));
        for ((side, side_conjuncts), pushed_on) in
            Side::BOTH.into_iter().zip([&mut left_conjuncts, &mut right_conjuncts]).zip(pushed_on)
        {
            // The ON conjuncts come first in query order.
            side_conjuncts.splice(..0, pushed_on);
            if self.options.is_enabled(Rewrite::ImpliedFilters) {
                let on_conjuncts = on_conjuncts.iter().filter(|_| accepts_on[side as usize]);
                let where_conjuncts =
                    where_conjuncts.iter().filter(|_| accepts_where[side as usize] && join.kind.outputs_pairs());
                side_conjuncts.extend(
                    on_conjuncts
                        .chain(where_conjuncts)
                        .filter_map(|conjunct| implied_filters::derive_filter(conjunct, side, right, self.fallibility)),
                );
            }
            side_conjuncts
                .extend(derived.extract_if(.., |conjunct| choose_side(conjunct, accepts_on) == Some(side as usize)));
        }

        if self.options.is_enabled(Rewrite::OuterToInner) {
            for side in [0, 1] {
                if accepts_on[side] {
                    outer_joins::simplify_outer_join_tree(&mut sides[side], &on_conjuncts);
                }
                if accepts_where[side] {
                    outer_joins::simplify_outer_join_tree(&mut sides[side], &where_conjuncts);
                }
            }
        }
        join.condition = Expr::from_conjuncts(remove_duplicates(on_conjuncts));
        let [left, right] = sides;
        let (left, right) = (self.push_conjuncts(left, left_conjuncts), self.push_conjuncts(right, right_conjuncts));
        let removes_nothing = join.kind == JoinKind::Anti && !join.is_explicit && compute_max_rows(&right) == 0.0;
        apply_filter(if removes_nothing { left } else { left.join(right, join) }, where_conjuncts)
    }

    /// Returns whether `conjunct` may be evaluated before `join`. A join that drops left rows guards a fallible one.
    fn can_evaluate_before(&self, join: &Join, conjunct: &Expr) -> bool {
        !matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Anti) || !self.fallibility.can_fail(conjunct)
    }
}

/// Filters `plan` by `conjuncts`, or limits it to 0 rows if one of them is never true.
fn apply_filter(plan: LogicalPlan, conjuncts: Vec<Expr>) -> LogicalPlan {
    if conjuncts.iter().any(simplify::is_never_true) {
        return plan.with_parent(LogicalNode::Limit { offset: 0, limit: Some(0) });
    }
    plan.filter(remove_duplicates(conjuncts))
}
