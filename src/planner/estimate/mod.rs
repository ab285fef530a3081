//! Cardinality estimation.
//!
//! A table's row count, NULL counts and value ranges are known exactly. Filter selectivities and key frequencies are
//! measured on a deterministic sample, so planning never reads a whole column. Estimates affect only performance: if
//! one cannot be computed, a default is used, and any error is left for execution to report.

mod distinct;
mod distribution;
mod sample;
mod selectivity;

pub use distinct::DistinctKind;
pub use selectivity::default_join_selectivity;

use std::cell::RefCell;

use foldhash::HashMap;

use self::sample::Sampler;
use super::tree::{
    IndexedColumns, ReferencedSides, as_conjuncts, as_disjuncts, as_join, as_join_comparison, extract_equi_keys,
};
use crate::plan::{Comparison, CteId, CteScan, CteSource, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::runtime::Context;
use crate::table::Type;

/// The cap on row estimates, which keeps the product of many tables' row counts finite.
pub const MAX_ROW_ESTIMATE: f64 = 1e30;

/// The assumed row count of a series whose bounds are not constants, and of a working table until its anchor is known.
const DEFAULT_ROW_COUNT: f64 = 1000.0;

/// The assumed number of iterations of a recursive query.
const DEFAULT_ITERATION_COUNT: f64 = 10.0;

pub struct CardinalityEstimator<'a> {
    /// `None` for a plan without joins or grouping, in which no decision depends on an estimate.
    sampler: Option<Sampler<'a>>,
    /// The distinct counts of the columns of shared CTEs, by index. Without this cache, a DAG would take exponential time.
    cte_distinct_counts: RefCell<HashMap<(CteId, usize, DistinctKind), f64>>,
}

impl<'a> CardinalityEstimator<'a> {
    pub fn for_plan(plan: &LogicalPlan, context: &'a Context) -> Self {
        let (mut has_join, mut has_grouping) = (false, false);
        plan.walk(&mut |plan| {
            has_join |= as_join(plan).is_some();
            has_grouping |= matches!(&plan.node, LogicalNode::Aggregate { keys, .. } if !keys.is_empty());
        });
        Self {
            sampler: (has_join || has_grouping).then(|| Sampler::new(context, has_join)),
            cte_distinct_counts: RefCell::default(),
        }
    }

    /// Sets the row estimate of every node in `plan` whose estimate is 0, which means unset.
    pub fn annotate(&self, plan: &mut LogicalPlan) {
        plan.inputs.iter_mut().for_each(|input| self.annotate(input));
        if plan.estimated_row_count == 0.0 {
            plan.estimated_row_count = self.estimate_row_count(plan).min(MAX_ROW_ESTIMATE);
        }
    }

    /// Estimates the working tables within `plan` from their anchors, which [`Self::annotate`] cannot do bottom-up.
    pub fn annotate_working_tables(&self, plan: &mut LogicalPlan) {
        plan.walk_mut(&mut |plan| {
            let LogicalNode::RecursiveUnion(union) = &plan.node else { return };
            let mut anchor = plan.inputs[0].clone();
            self.annotate(&mut anchor);
            let anchor_rows = anchor.estimated_row_count.max(1.0);
            plan.inputs[1].walk_mut(&mut |plan| {
                let LogicalNode::CteScan(scan) = &plan.node else { return };
                plan.estimated_row_count = match scan.source {
                    CteSource::WorkingTable(id) if id == union.id => anchor_rows,
                    CteSource::AccumulatedRows(id) if id == union.id => {
                        anchor_rows.max(DEFAULT_ROW_COUNT) * DEFAULT_ITERATION_COUNT
                    }
                    _ => return,
                };
            });
        });
    }

    /// Returns whether the output of `plan` is known to be in ascending order of `key`.
    pub fn is_sorted(&self, plan: &LogicalPlan, key: &Expr) -> bool {
        match &plan.node {
            LogicalNode::Scan(scan) => {
                let statistics = self
                    .sampler
                    .as_ref()
                    .zip(key.as_column())
                    .and_then(|(sampler, id)| sampler.get_statistics(scan, id));
                statistics.is_some_and(|statistics| statistics.is_sorted)
            }
            LogicalNode::Sort { keys, .. } => keys.first().is_some_and(|first| first.expr == *key && !first.descending),
            LogicalNode::Project(exprs) => {
                exprs.iter().any(|(id, expr)| key.as_column() == Some(*id) && self.is_sorted(&plan.inputs[0], expr))
            }
            LogicalNode::Filter(_) | LogicalNode::Limit { .. } | LogicalNode::ReductionInput(_) => {
                self.is_sorted(&plan.inputs[0], key)
            }
            _ => false,
        }
    }

    fn estimate_row_count(&self, plan: &LogicalPlan) -> f64 {
        let input_rows = || plan.inputs[0].estimated_row_count;
        let apply_limit = |rows: f64, limit: Option<usize>| limit.map_or(rows, |limit| rows.min(limit as f64));
        if let Some(join) = as_join(plan) {
            return self.estimate_join_rows(join, &plan.inputs[0], &plan.inputs[1]);
        }
        match &plan.node {
            LogicalNode::Scan(scan) => scan.table.row_count() as f64,
            LogicalNode::Filter(condition) => {
                apply_selectivity(input_rows(), self.estimate_selectivity(&plan.inputs[0], as_conjuncts(condition)))
            }
            LogicalNode::Aggregate { keys, .. } => {
                self.estimate_distinct(&plan.inputs[0], keys.iter().map(|(_, key)| key), DistinctKind::Groups)
            }
            LogicalNode::Sort { limit, .. } => apply_limit(input_rows(), *limit),
            LogicalNode::Limit { offset, limit } => {
                apply_limit((input_rows() - *offset as f64).max(input_rows().min(1.0)), *limit)
            }
            LogicalNode::Union { .. } => plan.inputs.iter().map(|input| input.estimated_row_count).sum(),
            LogicalNode::CteScan(CteScan { source: CteSource::Shared(cte), .. }) => cte.plan.estimated_row_count,
            LogicalNode::CteScan(_) | LogicalNode::Series(_) => DEFAULT_ROW_COUNT,
            LogicalNode::RecursiveUnion(_) => {
                (input_rows() + DEFAULT_ITERATION_COUNT * plan.inputs[1].estimated_row_count).max(DEFAULT_ROW_COUNT)
            }
            _ => input_rows(),
        }
    }

    fn estimate_join_rows(&self, join: &Join, left: &LogicalPlan, right: &LogicalPlan) -> f64 {
        let mut pair_count = apply_selectivity(
            left.estimated_row_count * right.estimated_row_count,
            self.estimate_join_selectivity(&join.condition, left, right),
        );
        if join.asof_condition.is_some() {
            pair_count = pair_count.min(left.estimated_row_count);
        }
        match join.kind {
            JoinKind::Inner => pair_count,
            JoinKind::Left => pair_count.max(left.estimated_row_count),
            JoinKind::Right => pair_count.max(right.estimated_row_count),
            JoinKind::Full => pair_count.max(left.estimated_row_count).max(right.estimated_row_count),
            JoinKind::Semi | JoinKind::Anti => {
                let [left_keys, _] = extract_equi_keys(&join.condition, right);
                apply_selectivity(
                    left.estimated_row_count,
                    self.estimate_semi_join_selectivity(
                        join,
                        self.estimate_distinct(left, left_keys, DistinctKind::Domain),
                        right,
                    ),
                )
            }
            JoinKind::Mark(_) | JoinKind::Single => left.estimated_row_count,
        }
    }

    /// Estimates the fraction of the cross product of `left` and `right` that satisfies `condition`.
    pub fn estimate_join_selectivity(&self, condition: &Expr, left: &LogicalPlan, right: &LogicalPlan) -> f64 {
        let [left_keys, right_keys] = extract_equi_keys(condition, right);
        let domain = self.estimate_join_domain([left, right], [&left_keys, &right_keys]);
        let right_columns = IndexedColumns::new(right, left_keys.len());
        let conjunct_selectivity = |conjunct: &Expr| match (
            as_join_comparison(conjunct, &right_columns),
            as_disjuncts(conjunct),
            ReferencedSides::from_expr(conjunct, &right_columns),
        ) {
            (Some((Comparison::Eq | Comparison::NotDistinct, _)), ..) => 1.0,
            (_, _, ReferencedSides::Only(side)) => {
                self.estimate_selectivity([left, right][side as usize], std::slice::from_ref(conjunct))
            }
            (_, Some(branches), _) if is_disjunction_of_keys(branches, right) => {
                branches.iter().map(|branch| self.estimate_join_selectivity(branch, left, right)).sum::<f64>().min(1.0)
            }
            _ => default_join_selectivity(conjunct),
        };
        let independent_selectivity =
            as_conjuncts(condition).iter().map(conjunct_selectivity).product::<f64>() / domain;
        // A band condition usually looks up the single interval that contains a value.
        if is_band_condition(condition, right) {
            independent_selectivity.min(1.0 / left.estimated_row_count.min(right.estimated_row_count).max(1.0))
        } else {
            independent_selectivity
        }
    }

    /// Estimates the fraction of left rows that a semi-join or anti-join keeps. `left_domain` is the domain size of its
    /// left keys.
    pub fn estimate_semi_join_selectivity(&self, join: &Join, left_domain: f64, right: &LogicalPlan) -> f64 {
        /// A user who writes an anti-join presumably expects some unmatched rows.
        const MIN_ANTI_JOIN_SELECTIVITY: f64 = 0.2;
        /// The assumed fraction of rows with matching keys that also satisfy a residual predicate.
        const RESIDUAL_SELECTIVITY: f64 = 0.75;
        let [_, keys] = extract_equi_keys(&join.condition, right);
        let [distinct_count, domain] = [DistinctKind::Groups, DistinctKind::Domain]
            .map(|kind| self.estimate_distinct(right, keys.iter().copied(), kind));
        let has_residual = as_conjuncts(&join.condition).len() > keys.len();
        let match_fraction =
            (distinct_count / domain.max(left_domain)).min(1.0) * if has_residual { RESIDUAL_SELECTIVITY } else { 1.0 };
        match join.kind {
            _ if keys.is_empty() => 1.0,
            JoinKind::Anti => (1.0 - match_fraction).max(MIN_ANTI_JOIN_SELECTIVITY),
            _ => match_fraction,
        }
    }
}

/// Returns `rows * selectivity`, but at least one row unless `rows` is smaller, and at most [`MAX_ROW_ESTIMATE`].
pub fn apply_selectivity(rows: f64, selectivity: f64) -> f64 {
    (rows * selectivity).max(rows.min(1.0)).min(MAX_ROW_ESTIMATE)
}

/// Returns whether `condition` has both a lower and an upper bound between the left input and `right`.
fn is_band_condition(condition: &Expr, right: &LogicalPlan) -> bool {
    let right_columns = IndexedColumns::new(right, as_conjuncts(condition).len());
    let has_comparison = |comparisons: [Comparison; 2]| {
        as_conjuncts(condition)
            .iter()
            .filter_map(|conjunct| as_join_comparison(conjunct, &right_columns))
            .any(|(comparison, _)| comparisons.contains(&comparison))
    };
    has_comparison([Comparison::Lt, Comparison::LtEq]) && has_comparison([Comparison::Gt, Comparison::GtEq])
}

/// Returns a guaranteed upper bound on the row count of `plan`, independent of any selectivity estimate.
pub fn compute_max_rows(plan: &LogicalPlan) -> f64 {
    let input_max_rows = |side: Side| compute_max_rows(&plan.inputs[side as usize]);
    match (&plan.node, as_join(plan)) {
        (_, Some(join))
            if join.asof_condition.is_some() || join.kind == JoinKind::Single || !join.kind.outputs_pairs() =>
        {
            input_max_rows(Side::Left)
        }
        (_, Some(join)) => {
            let padding = if join.kind == JoinKind::Inner { 0.0 } else { 1.0 };
            ((input_max_rows(Side::Left) + padding) * (input_max_rows(Side::Right) + padding)).min(MAX_ROW_ESTIMATE)
        }
        (LogicalNode::Scan(scan), _) => scan.table.row_count() as f64,
        (LogicalNode::CteScan(CteScan { source: CteSource::Shared(cte), .. }), _) => cte.max_row_count,
        (LogicalNode::CteScan(_) | LogicalNode::RecursiveUnion(_) | LogicalNode::Series(_), _) => MAX_ROW_ESTIMATE,
        (LogicalNode::Aggregate { keys, .. }, _) if keys.is_empty() => 1.0,
        (LogicalNode::Aggregate { keys, .. }, _) if keys.iter().all(|(_, key)| key.ty == Type::Boolean) => {
            input_max_rows(Side::Left).min(3f64.powi(keys.len() as i32))
        }
        (LogicalNode::Sort { limit: Some(limit), .. } | LogicalNode::Limit { limit: Some(limit), .. }, _) => {
            input_max_rows(Side::Left).min(*limit as f64)
        }
        _ => plan.inputs.iter().map(compute_max_rows).sum(),
    }
}

/// Returns whether at least one of `branches` has an equi-join key, and each of the others has only conjuncts that
/// reference a single side, such as `a.k IS NULL AND b.k IS NULL`.
fn is_disjunction_of_keys(branches: &[Expr], right: &LogicalPlan) -> bool {
    let has_key = |branch: &Expr| !extract_equi_keys(branch, right)[0].is_empty();
    let has_only_one_sided_conjuncts = |branch: &Expr| {
        as_conjuncts(branch).iter().all(|conjunct| ReferencedSides::from_expr(conjunct, right) != ReferencedSides::Both)
    };
    branches.iter().any(has_key)
        && branches.iter().all(|branch| has_key(branch) || has_only_one_sided_conjuncts(branch))
}
