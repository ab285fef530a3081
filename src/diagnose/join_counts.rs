//! Counts the matched rows and the matching pairs of a join, without enumerating the pairs of an equi-join.

use super::explicit_join::{EquiKey, ExplicitJoin};
use super::groups::{KeyGroups, SideRows, build_key_condition};
use super::key_matches::mark_matched_rows;
use super::runner::{PlanRunner, build_sum};
use crate::plan::{Arithmetic, Join, JoinKind, Side};
use crate::runtime::Result;
use crate::sql::typing;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct JoinCounts {
    /// The number of rows of each side that have a match.
    pub matched_counts: [u64; 2],
    pub pair_count: u64,
}

impl JoinCounts {
    pub fn compute(join: &ExplicitJoin, runner: &mut PlanRunner) -> Result<Self> {
        if join.matches_by_key_group() {
            let groups =
                Side::BOTH.map(|side| SideRows::without_location(join, side, runner).group_by_key(&[], runner));
            return Self::from_groups(&join.keys, groups.each_ref(), runner);
        }
        let mut count_matched_rows = |side: Side| {
            let (rows, is_matched) = mark_matched_rows(join, side, join.sides[side as usize].clone(), runner);
            runner.count_rows(rows.filter([runner.columns.to_expr(is_matched)]))
        };
        let matched_counts = [count_matched_rows(Side::Left)?, count_matched_rows(Side::Right)?];
        Ok(Self { matched_counts, pair_count: runner.count_rows(join.build_inner_join(join.sides.clone()))? })
    }

    /// Counts the join of two sides' groups on `keys`. Each key must have one group, and match at most one group.
    pub fn from_groups(keys: &[EquiKey], [left, right]: [&KeyGroups; 2], runner: &mut PlanRunner) -> Result<Self> {
        let join = Join::new_implicit(JoinKind::Inner, build_key_condition(keys, left, right, runner)?);
        let [left_count, right_count] = [left, right].map(|groups| runner.columns.to_expr(groups.row_count));
        let pair_count = typing::build_arithmetic(Arithmetic::Multiply, left_count.clone(), right_count.clone())?;
        let sums = [left_count, right_count, pair_count].into_iter().map(build_sum).collect::<Result<_>>()?;
        let totals = runner.compute_totals(left.plan.clone().join(right.plan.clone(), join), sums)?;
        Ok(Self { matched_counts: [totals[0], totals[1]], pair_count: totals[2] })
    }

    /// Returns how many times the rows of `side` appear in a pair beyond their first.
    pub fn count_duplicates(self, side: Side) -> u64 {
        self.pair_count.saturating_sub(self.matched_counts[side as usize])
    }

    /// Returns whether some row of `side` has several matches.
    pub fn has_duplicates(self, side: Side) -> bool {
        self.count_duplicates(side) > 0
    }

    pub fn is_many_to_many(self) -> bool {
        Side::BOTH.into_iter().all(|side| self.has_duplicates(side))
    }

    /// Returns these counts after a subset of the keys, which matches no key outside itself, changes from `before` to
    /// `after`.
    pub fn replace_subset(self, before: Self, after: Self) -> Self {
        let replace =
            |get_count: &dyn Fn(Self) -> u64| (get_count(self) + get_count(after)).saturating_sub(get_count(before));
        Self {
            matched_counts: [0, 1].map(|side| replace(&|counts| counts.matched_counts[side])),
            pair_count: replace(&|counts| counts.pair_count),
        }
    }
}
