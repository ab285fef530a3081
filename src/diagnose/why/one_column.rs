//! Finds composite keys that match in all columns but one.
//!
//! Two such keys are near only if the other columns still identify a key. Without `year`, a tail number identifies its
//! plane; but a team has a row for every year, so its row for 2023 is not a near miss of its row for 2024.

use super::{Explanation, Reason, SideAnalysis};
use crate::diagnose::groups::{KeyGroups, SideRows, build_key_equalities};
use crate::diagnose::{MIN_KEY_UNIQUENESS, formatting};
use crate::plan::{Expr, LogicalNode, Scan};
use crate::runtime::Result;
use crate::runtime::message_format::escape_control_chars;

impl SideAnalysis<'_, '_, '_> {
    /// Reports the `unmatched_keys` that match when one key column is ignored, and returns the rest. The column with
    /// the fewest distinct values is tried first.
    pub(super) fn report_one_key_column(&mut self, mut unmatched_keys: KeyGroups) -> Result<KeyGroups> {
        if self.join.keys.len() < 2 || !self.runner.has_rows(unmatched_keys.plan.clone())? {
            return Ok(unmatched_keys);
        }
        let distinct_counts = [self.estimate_distinct_counts(0)?, self.estimate_distinct_counts(1)?];
        let mut columns = Vec::from_iter(0..self.join.keys.len());
        columns.sort_by_key(|&column| distinct_counts[self.side.opposite() as usize][column] as u64);
        for column in columns {
            if !self.is_dispensable(column, &distinct_counts)? {
                continue;
            }
            let (side_key, other_key) =
                (unmatched_keys.get_key_exprs(self.runner), self.other_groups.get_key_exprs(self.runner));
            let equalities = build_key_equalities(&self.join.keys, side_key, other_key.clone())?;
            let condition = Expr::from_conjuncts(remove_column(equalities, column));
            let (plan, matches_without_column) =
                self.runner.add_mark_join(unmatched_keys.plan, self.other_groups.plan.clone(), condition);
            unmatched_keys.plan = self.runner.materialize(plan)?;

            let groups = unmatched_keys.filter([self.runner.columns.to_expr(matches_without_column)]);
            self.add_finding(Reason::OneKeyColumn, &groups, |this, group| {
                let equalities = this.build_group_key_equalities(other_key, &groups, group)?;
                let matches = this.other_groups.filter(remove_column(equalities, column));
                let operand = &this.join.keys[column].exprs[this.side as usize];
                let example = format!(
                    "{} differs: {}",
                    escape_control_chars(&formatting::format_operand(operand, &this.runner.columns)),
                    this.format_with_match(&groups, group, " is near", &matches)?
                );
                let drop_column = |index, operand| Ok((index != column).then_some(operand));
                Ok(Explanation {
                    example,
                    verification: this.verifier.verify_key_change(&drop_column, None, this.runner)?,
                })
            })?;
            unmatched_keys = unmatched_keys.filter([!self.runner.columns.to_expr(matches_without_column)]);
        }
        Ok(unmatched_keys)
    }

    /// Returns whether the key without `column` is nearly unique among the keys of one side, and `column` is not the
    /// one that mainly distinguishes the keys of either. `distinct_counts` has each side's estimate for each column.
    fn is_dispensable(&mut self, column: usize, distinct_counts: &[Vec<f64>; 2]) -> Result<bool> {
        /// Allows for the error of the estimates, and for small tables.
        const TOLERANCE: f64 = 2.0;
        let max_remaining_key_counts = distinct_counts
            .each_ref()
            .map(|counts| TOLERANCE * remove_column(counts.clone(), column).iter().product::<f64>());
        if (0..2).any(|side| max_remaining_key_counts[side] < distinct_counts[side][column]) {
            return Ok(false);
        }
        for (statistics, max_remaining_key_count) in self.verifier.statistics.iter().zip(max_remaining_key_counts) {
            let groups = &statistics.groups;
            if max_remaining_key_count < get_scan(groups).table.row_count() as f64 {
                continue;
            }
            let key = groups.get_key_exprs(self.runner);
            let mut count_distinct = |key: Vec<Expr>| {
                let rows = SideRows { name: String::new(), plan: groups.plan.clone(), key, location: None };
                let distinct_keys = rows.group_by_key(&[], self.runner).plan;
                self.runner.count_rows(distinct_keys)
            };
            if count_distinct(remove_column(key.clone(), column))? as f64
                >= MIN_KEY_UNIQUENESS * count_distinct(key)? as f64
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Estimates the number of distinct values of each key column of `side`.
    fn estimate_distinct_counts(&self, side: usize) -> Result<Vec<f64>> {
        let groups = &self.verifier.statistics[side].groups;
        let scan = get_scan(groups);
        let keys = scan.columns.iter().filter(|(id, _)| groups.key.contains(id));
        keys.map(|&(_, column)| Ok(scan.table.estimate_distinct_count(column, self.runner.context)? as f64)).collect()
    }
}

fn get_scan(groups: &KeyGroups) -> &Scan {
    let LogicalNode::Scan(scan) = &groups.plan.node else { unreachable!("the key groups are materialized") };
    scan
}

fn remove_column<T>(mut items: Vec<T>, column: usize) -> Vec<T> {
    items.remove(column);
    items
}
