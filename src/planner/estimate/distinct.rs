//! Estimates the number of distinct values of a key by tracing its columns back to their base tables.

use super::CardinalityEstimator;
use crate::plan::{ColumnId, Cte, CteScan, CteSource, Expr, LogicalNode, LogicalPlan, Side};
use crate::planner::tree::{
    ColumnDefinitions, ColumnSet, IndexedColumns, ReferencedSides, as_conjuncts, as_join, references_only,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DistinctKind {
    /// The number of distinct values in a plan's output, which is the number of groups that GROUP BY would produce.
    Groups,
    /// The frequency-weighted size of the domain that the values are drawn from. A filter on another column does not
    /// change it: the filter removes rows, but does not make the remaining ones more likely to match.
    Domain,
}

impl CardinalityEstimator<'_> {
    /// Estimates the distinct count of `key`, which is at least 1. `plan` must be annotated with row estimates.
    pub fn estimate_distinct<'e>(
        &self,
        plan: &LogicalPlan,
        key: impl IntoIterator<Item = &'e Expr>,
        kind: DistinctKind,
    ) -> f64 {
        let key: Vec<&Expr> = key.into_iter().filter(|expr| !references_only(expr, &|_| false)).collect();
        if key.is_empty() {
            return 1.0;
        }
        let distinct_count = self.trace_distinct_count(plan, &key, kind).unwrap_or(plan.estimated_row_count);
        if kind == DistinctKind::Groups { distinct_count.min(plan.estimated_row_count) } else { distinct_count }
            .max(1.0)
    }

    /// Estimates the reciprocal of the probability that a random row from each of `plans` has the same key.
    pub fn estimate_join_domain(&self, plans: [&LogicalPlan; 2], keys: [&[&Expr]; 2]) -> f64 {
        let [left, right] =
            [0, 1].map(|side| self.estimate_distinct(plans[side], keys[side].iter().copied(), DistinctKind::Domain));
        self.estimate_many_to_many_domain(plans, keys).unwrap_or(left.max(right))
    }

    /// Refines [`Self::estimate_join_domain`] for two base tables that both have duplicate keys. The join size then
    /// depends on whether the same values are frequent in both, which only a comparison of their samples can show.
    pub fn estimate_many_to_many_domain(&self, plans: [&LogicalPlan; 2], keys: [&[&Expr]; 2]) -> Option<f64> {
        /// Samples of files clustered by the key can miss matches, so they may enlarge the domain by only this factor.
        const MAX_DOMAIN_RATIO: f64 = 4.0;
        let get_distribution = |side: usize| {
            let (mut plan, key) = (plans[side], keys[side]);
            if let LogicalNode::Filter(condition) = &plan.node
                && find_key_conjuncts(condition, key).next().is_none()
            {
                plan = &plan.inputs[0];
            }
            let LogicalNode::Scan(scan) = &plan.node else { return None };
            self.sampler
                .as_ref()?
                .get_distribution(scan, key)
                .filter(|distribution| 2.0 * distribution.effective_distinct_count < plan.estimated_row_count)
        };
        let (left, right) = (get_distribution(0)?, get_distribution(1)?);
        Some(
            left.estimate_shared_domain(&right)?
                .min(MAX_DOMAIN_RATIO * left.effective_distinct_count.max(right.effective_distinct_count)),
        )
    }

    /// Returns `None` if `key` cannot be traced further, in which case the caller assumes that it is unique.
    fn trace_distinct_count(&self, plan: &LogicalPlan, key: &[&Expr], kind: DistinctKind) -> Option<f64> {
        let estimate_in_input = |key: &[&Expr]| self.estimate_distinct(&plan.inputs[0], key.iter().copied(), kind);
        let estimate_through_definitions = |exprs: &[(ColumnId, Expr)], input: &LogicalPlan| {
            let definitions = ColumnDefinitions::new(exprs);
            let can_inline =
                key.iter().all(|expr| definitions.defines_all_columns(expr) && definitions.can_inline(expr));
            let inlined: Vec<Expr> =
                can_inline.then(|| key.iter().map(|expr| definitions.to_inlined(expr)).collect())?;
            Some(self.estimate_distinct(input, &inlined, kind))
        };
        let is_provided_by = |input: &LogicalPlan| {
            let columns = IndexedColumns::new(input, key.len());
            key.iter().all(|expr| references_only(expr, &|id| columns.contains_column(id)))
        };

        if as_join(plan).is_some_and(|join| join.kind.outputs_pairs()) {
            let mut keys_by_side = [Vec::new(), Vec::new()];
            let right_columns = IndexedColumns::new(&plan.inputs[1], key.len());
            for &expr in key {
                let ReferencedSides::Only(side) = ReferencedSides::from_expr(expr, &right_columns) else {
                    return None;
                };
                keys_by_side[side as usize].push(expr);
            }
            let [left, right] = Side::BOTH.map(|side| {
                self.estimate_distinct(&plan.inputs[side as usize], keys_by_side[side as usize].iter().copied(), kind)
            });
            return Some((left * right).min(plan.estimated_row_count.max(left).max(right)));
        }
        match &plan.node {
            LogicalNode::Scan(scan) => {
                let distribution = self.sampler.as_ref()?.get_distribution(scan, key)?;
                Some(if kind == DistinctKind::Groups {
                    distribution.distinct_count
                } else {
                    distribution.effective_distinct_count
                })
            }
            LogicalNode::Filter(condition) => Some(
                estimate_in_input(key) * self.estimate_selectivity(&plan.inputs[0], find_key_conjuncts(condition, key)),
            ),
            LogicalNode::Project(exprs) | LogicalNode::Aggregate { keys: exprs, .. } => {
                estimate_through_definitions(exprs, &plan.inputs[0])
            }
            LogicalNode::Union { columns, sources } => {
                let estimate_input = |(input, source): (&LogicalPlan, &Vec<ColumnId>)| {
                    let mut key: Vec<Expr> = key.iter().copied().cloned().collect();
                    let map_to_source = |expr: &Expr| {
                        let column_index = columns.iter().position(|&id| expr.as_column() == Some(id))?;
                        Some(Expr::column(source[column_index], expr.ty))
                    };
                    key.iter_mut().for_each(|expr| expr.replace(&mut &map_to_source));
                    self.estimate_distinct(input, &key, kind)
                };
                plan.inputs.iter().zip(sources).map(estimate_input).reduce(f64::max)
            }
            LogicalNode::CteScan(CteScan { source: CteSource::Shared(cte), columns, .. }) => {
                let key_columns: Vec<ColumnId> = key.iter().flat_map(|expr| expr.collect_columns()).collect();
                let counts = (columns.iter().filter(|(id, _)| key_columns.contains(id)))
                    .map(|&(_, column_index)| self.estimate_cte_column(cte, column_index, kind));
                let max_count = counts.clone().fold(cte.plan.estimated_row_count, f64::max);
                Some(counts.product::<f64>().min(max_count))
            }
            _ => is_provided_by(plan.inputs.first()?).then(|| estimate_in_input(key)),
        }
    }

    fn estimate_cte_column(&self, cte: &Cte, column_index: usize, kind: DistinctKind) -> f64 {
        let (id, ty) = cte.columns[column_index];
        if let Some(&count) = self.cte_distinct_counts.borrow().get(&(cte.id, column_index, kind)) {
            return count;
        }
        let count = self.estimate_distinct(&cte.plan, [&Expr::column(id, ty)], kind);
        self.cte_distinct_counts.borrow_mut().insert((cte.id, column_index, kind), count);
        count
    }
}

/// Returns the conjuncts of `condition` that reference only columns of `key`, and so eliminate entire key values.
fn find_key_conjuncts<'a>(condition: &'a Expr, key: &[&Expr]) -> impl Iterator<Item = &'a Expr> {
    as_conjuncts(condition)
        .iter()
        .filter(|conjunct| references_only(conjunct, &|id| key.iter().any(|expr| expr.as_column() == Some(id))))
}
