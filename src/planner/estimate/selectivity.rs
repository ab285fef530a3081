//! Estimates filter selectivity: the fraction of input rows that satisfy a predicate.

use std::collections::BTreeMap;

use arrow_buffer::BooleanBuffer;

use super::sample::{Sampler, is_fully_sampled};
use super::{CardinalityEstimator, DistinctKind};
use crate::plan::{ColumnId, Comparison, Expr, ExprKind, LogicalNode, LogicalPlan, Op, Scan, WindowFunction};
use crate::planner::tree::as_restricted_column;
use crate::table::Value;

/// The selectivity assumed for `<`, `<=`, `>` and `>=` when there are no statistics.
const DEFAULT_RANGE_SELECTIVITY: f64 = 1.0 / 3.0;
/// The selectivity assumed for an equality or a pattern match when there are no statistics.
const DEFAULT_EQUALITY_SELECTIVITY: f64 = 0.1;

/// Returns the assumed selectivity of a join `conjunct` that is not a key. An OR gets a high value, because the filters
/// that it implies have already removed most of the rows that it would reject.
pub fn default_join_selectivity(conjunct: &Expr) -> f64 {
    match conjunct.as_comparison() {
        Some((Comparison::NotEq | Comparison::Distinct, ..)) => 1.0 - DEFAULT_EQUALITY_SELECTIVITY,
        Some((Comparison::Eq | Comparison::NotDistinct, ..)) => DEFAULT_EQUALITY_SELECTIVITY,
        Some(_) => DEFAULT_RANGE_SELECTIVITY,
        None => 0.5,
    }
}

impl CardinalityEstimator<'_> {
    pub fn estimate_selectivity<'e>(&self, input: &LogicalPlan, conjuncts: impl IntoIterator<Item = &'e Expr>) -> f64 {
        match (&input.node, &self.sampler) {
            (LogicalNode::Scan(scan), Some(sampler)) => self.measure_selectivity(sampler, input, scan, conjuncts),
            _ => conjuncts.into_iter().map(|conjunct| self.estimate_heuristically(input, conjunct)).product(),
        }
    }

    /// Evaluates `conjuncts` jointly on the sample, so that correlated predicates are not treated as independent.
    fn measure_selectivity<'e>(
        &self,
        sampler: &Sampler,
        input: &LogicalPlan,
        scan: &Scan,
        conjuncts: impl IntoIterator<Item = &'e Expr>,
    ) -> f64 {
        let mut by_column: BTreeMap<Option<ColumnId>, Vec<(&Expr, BooleanBuffer)>> = BTreeMap::new();
        let mut selectivity = 1.0;
        for conjunct in conjuncts {
            match sampler.evaluate_predicate(scan, conjunct) {
                Some(mask) => by_column.entry(as_restricted_column(conjunct)).or_default().push((conjunct, mask)),
                None => selectivity *= self.estimate_heuristically(input, conjunct),
            }
        }
        let mut masks = Vec::new();
        for (column, evaluated) in by_column {
            let (conjuncts, column_masks): (Vec<_>, Vec<_>) = evaluated.into_iter().unzip();
            let Some(mask) = column_masks.into_iter().reduce(|a, b| &a & &b) else { continue };
            // A block sample is unrepresentative of a column that the file is sorted or clustered by.
            let statistics =
                column.filter(|_| !is_fully_sampled(&*scan.table)).and_then(|id| sampler.get_statistics(scan, id));
            let preferred_statistics =
                statistics.filter(|statistics| statistics.is_sorted || mask.count_set_bits() == 0);
            match preferred_statistics.and_then(|statistics| statistics.range) {
                Some(range) => selectivity *= self.estimate_range_selectivity(input, &conjuncts, &range),
                None => masks.push(mask),
            }
        }
        let combined_mask = masks.into_iter().reduce(|a, b| &a & &b);
        selectivity
            * combined_mask.map_or(1.0, |combined_mask| {
                (combined_mask.count_set_bits() as f64).max(0.5) / combined_mask.len() as f64
            })
    }

    /// Estimates the selectivity of `conjuncts` on one column, assuming a uniform distribution between `min` and `max`.
    fn estimate_range_selectivity(&self, input: &LogicalPlan, conjuncts: &[&Expr], (min, max): &(Value, Value)) -> f64 {
        let [min, max] = [min, max].map(|value| value.to_approximate_f64().unwrap_or(0.0));
        let (mut lower, mut upper, mut selectivity) = (min, max, 1.0);
        for conjunct in conjuncts {
            let as_constant_bound = |(comparison, _, constant): (Comparison, &Expr, &Expr)| {
                Some((comparison, constant.as_literal()?.to_approximate_f64()?))
            };
            match conjunct.as_comparison().and_then(as_constant_bound) {
                Some((Comparison::Gt | Comparison::GtEq, bound)) => lower = lower.max(bound),
                Some((Comparison::Lt | Comparison::LtEq, bound)) => upper = upper.min(bound),
                _ => selectivity *= self.estimate_heuristically(input, conjunct),
            }
        }
        let covered_fraction = if lower > upper { 0.0 } else { (upper - lower) / (max - min) };
        selectivity * if covered_fraction.is_nan() { 1.0 } else { covered_fraction }
    }

    fn estimate_heuristically(&self, input: &LogicalPlan, conjunct: &Expr) -> f64 {
        if let Some(selectivity) = self.estimate_rank_selectivity(input, conjunct) {
            return selectivity;
        }
        let ExprKind::Call(op, arguments) = &conjunct.kind else { return 0.5 };
        let argument_selectivities = || arguments.iter().map(|argument| self.estimate_heuristically(input, argument));
        let equality_selectivity = || match self.sampler {
            Some(_) => 1.0 / self.estimate_distinct(input, &arguments[..1], DistinctKind::Groups),
            None => DEFAULT_EQUALITY_SELECTIVITY,
        };
        match op {
            Op::And => argument_selectivities().product(),
            Op::Or => 1.0 - argument_selectivities().map(|selectivity| 1.0 - selectivity).product::<f64>(),
            Op::Not => 1.0 - argument_selectivities().product::<f64>(),
            Op::In(values) => (values.len() as f64 * equality_selectivity()).min(1.0),
            Op::Compare(Comparison::Eq | Comparison::NotDistinct) => equality_selectivity(),
            Op::Compare(_) => default_join_selectivity(conjunct),
            _ => DEFAULT_EQUALITY_SELECTIVITY,
        }
    }

    /// Estimates a `conjunct` such as `row_number = 1` or `rank <= 3`, which keeps a fixed number of rows per window
    /// partition. Returns `None` for any other predicate.
    fn estimate_rank_selectivity(&self, input: &LogicalPlan, conjunct: &Expr) -> Option<f64> {
        use WindowFunction::{DenseRank, Rank, RowNumber};
        let LogicalNode::Window { partition_by: partition, calls, .. } = &input.node else { return None };
        let (comparison, rank_column, bound) = conjunct.as_comparison()?;
        let (_, call) = calls.iter().find(|(id, _)| rank_column.as_column() == Some(*id))?;
        let rows_per_partition = match (call.function, comparison) {
            (RowNumber | Rank | DenseRank, Comparison::Eq) => 1.0,
            (RowNumber | Rank | DenseRank, Comparison::Lt | Comparison::LtEq) => {
                bound.as_literal()?.to_approximate_f64()?
            }
            _ => return None,
        };
        let partition_count = self.estimate_distinct(&input.inputs[0], partition, DistinctKind::Groups);
        Some((rows_per_partition * partition_count / input.estimated_row_count.max(1.0)).clamp(0.0, 1.0))
    }
}
