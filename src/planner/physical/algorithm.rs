//! Chooses one of the three join algorithms, with the reason that EXPLAIN shows.

use super::thresholds::{NESTED_LOOP_MAX_ROWS, SIZE_RATIO_THRESHOLD, SORT_MERGE_MAX_ROWS, UNINDEXED_MAX_ROWS};
use crate::plan::Algorithm::{self, Mpc, NestedLoop, SortMerge};
use crate::plan::{JoinKeys, RowCount};
use crate::runtime::message_format::pluralize;

/// The properties of a join that determine its algorithm.
pub struct JoinStatistics<'a> {
    pub join_keys: &'a [JoinKeys],
    pub is_asof: bool,
    pub is_cross: bool,
    /// The estimated row counts of the left and right inputs.
    pub estimated_rows: [f64; 2],
    /// A guaranteed upper bound on the row count of the smaller input. A nested loop is never chosen on an estimate
    /// alone, because an underestimate would make the join quadratic.
    pub smaller_input_max_rows: f64,
    pub is_sorted: &'a dyn Fn() -> bool,
    pub is_distributed: bool,
}

impl JoinStatistics<'_> {
    pub fn choose_algorithm(&self, forced: Option<Algorithm>) -> (Algorithm, String) {
        let Some(forced) = forced else { return self.choose_by_cost() };
        let setting = match forced {
            NestedLoop => "nested_loop",
            SortMerge => "sort_merge",
            Mpc => "mpc",
        };
        match self.find_fallback(forced) {
            None => (forced, format!("join_algorithm is set to '{setting}'")),
            Some((fallback, reason)) => (fallback, format!("join_algorithm = '{setting}' does not apply: {reason}")),
        }
    }

    /// Returns the algorithm to use instead of `requested`, and the reason, if `requested` does not support this join.
    fn find_fallback(&self, requested: Algorithm) -> Option<(Algorithm, &'static str)> {
        let (required, reason) = if self.is_asof {
            (SortMerge, "an ASOF join searches sorted rows for the closest match")
        } else if self.is_cross {
            (NestedLoop, "there is no join condition, so every pair matches")
        } else if self.join_keys.is_empty() {
            (NestedLoop, "the condition has no key or range, so every pair is tested")
        } else if requested == Mpc && self.has_range() {
            (SortMerge, "a range condition requires a search of sorted rows")
        } else {
            return None;
        };
        (required != requested).then_some((required, reason))
    }

    fn has_range(&self) -> bool {
        self.join_keys.iter().any(|keys| !keys.range_conditions.is_empty())
    }

    fn choose_by_cost(&self) -> (Algorithm, String) {
        let [left, right] = self.estimated_rows.map(RowCount::Estimated);
        let (smaller, larger) = if left.to_f64() <= right.to_f64() { (left, right) } else { (right, left) };
        let format_rows = |row_count: f64| pluralize(row_count as u64, "row");
        let describe_both_within = |algorithm: &str, max_rows: f64| {
            format!("both inputs ({left} and {right}) are within the {algorithm} limit of {}", format_rows(max_rows))
        };
        let exceeds_limit =
            format!("an input ({larger}) exceeds the sort-merge limit of {}", format_rows(SORT_MERGE_MAX_ROWS));
        let is_nested_loop_optional = !self.is_asof && !self.join_keys.is_empty();
        if self.is_distributed && self.join_keys.len() == 1 && self.find_fallback(Mpc).is_none() {
            (Mpc, "the query runs on a cluster, and the key can partition the rows".into())
        } else if is_nested_loop_optional
            && larger.to_f64() <= NESTED_LOOP_MAX_ROWS
            && self.smaller_input_max_rows <= NESTED_LOOP_MAX_ROWS
        {
            (NestedLoop, describe_both_within("nested-loop", NESTED_LOOP_MAX_ROWS))
        } else if is_nested_loop_optional
            && self.smaller_input_max_rows <= UNINDEXED_MAX_ROWS
            && (self.has_range() || self.join_keys.len() > 1)
        {
            let [max_rows, limit] = [self.smaller_input_max_rows, UNINDEXED_MAX_ROWS].map(format_rows);
            (NestedLoop, format!("one input has at most {max_rows}, and a range or OR is indexed only above {limit}"))
        } else if let Some((algorithm, reason)) = self.find_fallback(Mpc) {
            (algorithm, reason.into())
        } else if larger.to_f64() <= SORT_MERGE_MAX_ROWS {
            (SortMerge, describe_both_within("sort-merge", SORT_MERGE_MAX_ROWS))
        } else if larger.to_f64() > SIZE_RATIO_THRESHOLD * smaller.to_f64() {
            (Mpc, format!("{exceeds_limit}, and is over {SIZE_RATIO_THRESHOLD} times the other ({smaller})"))
        } else if (self.is_sorted)() {
            let reason = format!(
                "both inputs ({left} and {right}) are sorted on the key, and neither is over {SIZE_RATIO_THRESHOLD} \
                 times the other"
            );
            (SortMerge, reason)
        } else {
            (Mpc, exceeds_limit)
        }
    }
}
