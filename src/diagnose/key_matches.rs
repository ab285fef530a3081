//! Determines which rows and which keys of each join side have a match.

use super::explicit_join::ExplicitJoin;
use super::groups::{KeyGroups, SideRows, build_key_condition};
use super::runner::{PlanRunner, limit_rows};
use crate::plan::{ColumnId, Comparison, Expr, LogicalNode, LogicalPlan, Side};
use crate::runtime::Result;

/// One side's materialized key groups, with their match flags. If the join has a residual predicate, a key may have
/// two groups: one for its matched rows and one for its unmatched rows.
#[derive(Debug, Clone)]
pub struct KeyMatchStatistics {
    pub groups: KeyGroups,
    /// True if the group's rows satisfy the whole join condition with some row of the other side.
    pub is_matched: Expr,
    /// True if the group's key occurs on the other side.
    pub is_key_matched: Expr,
}

impl KeyMatchStatistics {
    pub fn compute(join: &ExplicitJoin, runner: &mut PlanRunner) -> Result<[Self; 2]> {
        let mut group_side = |side| -> Result<(KeyGroups, Option<ColumnId>)> {
            let (mut rows, mut mark) = (SideRows::with_location(join, side, runner)?, None);
            if join.keys.is_empty() || !join.has_only_equi_keys() {
                let (plan, mark_column) = mark_matched_rows(join, side, rows.plan, runner);
                (rows.plan, mark) = (plan, Some(mark_column));
            }
            Ok((rows.group_by_key(mark.as_slice(), runner).materialize(runner)?, mark))
        };
        let (left, right) = (group_side(Side::Left)?, group_side(Side::Right)?);

        let mut mark_keys =
            |(side_groups, mark): &(KeyGroups, Option<ColumnId>), other_groups: &KeyGroups| -> Result<Self> {
                let (mut groups, mut is_key_matched) = (side_groups.clone(), Expr::boolean(false));
                if !join.keys.is_empty() {
                    let condition = build_key_condition(&join.keys, side_groups, other_groups, runner)?;
                    let (plan, mark) = runner.add_mark_join(groups.plan, other_groups.plan.clone(), condition);
                    (groups.plan, is_key_matched) = (runner.materialize(plan)?, runner.columns.to_expr(mark));
                }
                let is_matched = mark.map_or_else(|| is_key_matched.clone(), |mark| runner.columns.to_expr(mark));
                Ok(Self { groups, is_matched, is_key_matched })
            };
        Ok([mark_keys(&left, &right.0)?, mark_keys(&right, &left.0)?])
    }

    pub fn matched_groups(&self) -> KeyGroups {
        self.groups.filter([self.is_matched.clone()])
    }

    pub fn unmatched_groups(&self) -> KeyGroups {
        self.groups.filter([!self.is_matched.clone()])
    }
}

/// Appends to `rows`, which are from `side`, a Boolean column that is true where the row has a match.
pub fn mark_matched_rows(
    join: &ExplicitJoin,
    side: Side,
    rows: LogicalPlan,
    runner: &mut PlanRunner,
) -> (LogicalPlan, ColumnId) {
    let mut other_rows = join.sides[side.opposite() as usize].clone();
    if join.join.asof_condition.is_none() {
        if join.find_condition_columns(side.opposite()).is_empty() {
            other_rows = limit_rows(other_rows, 1);
        }
        return runner.add_mark_join(rows, other_rows, join.join.condition.clone());
    }
    // Only the ASOF join itself can determine the nearest rows, so run it on numbered rows.
    let (rows, row_number) = runner.add_row_numbers(rows);
    let mut sides = [rows.clone(), other_rows];
    sides.rotate_left(side as usize);
    let (matched_row_number, row_number) = runner.define_column(runner.columns.to_expr(row_number));
    let condition = Expr::compare(Comparison::Eq, row_number.clone(), runner.columns.to_expr(matched_row_number));
    let matched_row_numbers = join
        .build_inner_join(sides)
        .with_parent(LogicalNode::Aggregate { keys: vec![(matched_row_number, row_number)], aggregates: Vec::new() });
    runner.add_mark_join(rows, matched_row_numbers, condition)
}
