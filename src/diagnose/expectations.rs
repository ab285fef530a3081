//! Enforces `SET expect_joins` and `SET expect_matches` before a query runs.

use std::fmt::{self, Display};

use super::explicit_join::ExplicitJoin;
use super::groups::{KeyGroups, SideRows, build_key_equalities};
use super::key_matches::mark_matched_rows;
use super::runner::{PlanRunner, Record};
use super::{Diagnosis, formatting};
use crate::expr::can_fail;
use crate::plan::{Expr, Join, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::planner::tree::{self, ReferencedSides};
use crate::runtime::message_format::{escape_control_chars, pluralize};
use crate::runtime::{Error, ErrorKind, Result};

/// Whether several left rows may match the same right row, and vice versa.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cardinality {
    OneToOne,
    OneToMany,
    ManyToOne,
    ManyToMany,
}

impl Cardinality {
    const ALL: [Self; 4] = [Self::OneToOne, Self::OneToMany, Self::ManyToOne, Self::ManyToMany];

    pub fn from_many_flags([is_left_many, is_right_many]: [bool; 2]) -> Self {
        Self::ALL[2 * usize::from(is_left_many) + usize::from(is_right_many)]
    }

    pub fn is_many(self, side: Side) -> bool {
        matches!((self, side), (Self::ManyToMany, _) | (Self::ManyToOne, Side::Left) | (Self::OneToMany, Side::Right))
    }
}

impl Display for Cardinality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, right] = Side::BOTH.map(|side| if self.is_many(side) { "many" } else { "one" });
        write!(f, "{left}-to-{right}")
    }
}

/// The cardinality that every join of a query must satisfy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CardinalityExpectation {
    /// Every cardinality is allowed, but a many-to-many join raises a warning.
    #[default]
    Any,
    AtMost(Cardinality),
}

/// The sides of every join of a query whose rows must all have a match.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MatchExpectation {
    #[default]
    Any,
    Only(Side),
    Both,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Expectations {
    pub cardinality: CardinalityExpectation,
    pub matches: MatchExpectation,
}

impl Expectations {
    /// Returns whether no two rows of `side` may match the same row.
    pub(super) fn requires_unique(self, side: Side) -> bool {
        matches!(self.cardinality, CardinalityExpectation::AtMost(cardinality) if !cardinality.is_many(side))
    }

    fn requires_match(self, side: Side) -> bool {
        self.matches == MatchExpectation::Both || self.matches == MatchExpectation::Only(side)
    }
}

impl Diagnosis<'_> {
    /// Fails if a join of the query violates the expectations. Call it before the query runs.
    pub fn enforce_expectations(&self) -> Result<()> {
        let expectations = self.expectations;
        if !Side::BOTH.into_iter().any(|side| expectations.requires_unique(side) || expectations.requires_match(side)) {
            return Ok(());
        }
        let runner = &mut self.create_runner();
        for join in &self.collect_joins() {
            for side in Side::BOTH {
                if let CardinalityExpectation::AtMost(cardinality) = expectations.cardinality
                    && expectations.requires_unique(side)
                    && join.can_duplicate_rows()
                {
                    check_unique(join, side, cardinality, runner)?;
                }
                if expectations.requires_match(side) && !join.is_cross() && join.join.kind != JoinKind::Anti {
                    check_matched(join, side, runner)?;
                }
            }
        }
        Ok(())
    }
}

/// Fails if several rows of `side` match the same row, which violates `cardinality`.
fn check_unique(join: &ExplicitJoin, side: Side, cardinality: Cardinality, runner: &mut PlanRunner) -> Result<()> {
    let Some((groups, largest_group)) = find_shared_match(join, side, runner)? else { return Ok(()) };
    let message = format!(
        "{} is not {cardinality}: it finds the key {}",
        formatting::format_join_name(&join.names),
        groups.format_group_with_source(&largest_group, runner)
    );
    Err(Error::new(ErrorKind::Constraint, message)
        .with_help(".why looks for a missing key column, and for duplicate rows to discard"))
}

/// Fails if a row of `side` has no match. A match that WHERE removes still counts.
fn check_matched(join: &ExplicitJoin, side: Side, runner: &mut PlanRunner) -> Result<()> {
    let mut join = join.clone();
    // The filters may guard a condition that can fail.
    if !can_fail(&join.join.condition) {
        let other_rows = &mut join.sides[side.opposite() as usize];
        *other_rows = remove_where_filters(other_rows.clone());
    }
    let mut rows = SideRows::with_location(&join, side, runner)?;
    let (plan, is_matched) = mark_matched_rows(&join, side, rows.plan, runner);
    // A filter on this side stays above the join if it can fail, or if the join pads this side with NULLs.
    let reads_only_side =
        |conjunct: &&Expr| ReferencedSides::from_expr(conjunct, &join.sides[1]) == ReferencedSides::Only(side);
    let own_filters = join.post_filters.iter().filter(reads_only_side).cloned();
    rows.plan = plan.filter([!runner.columns.to_expr(is_matched)].into_iter().chain(own_filters));
    let groups = rows.group_by_key(&[], runner);
    let Some(summary) = groups.summarize(runner)? else { return Ok(()) };
    let message = format!(
        "{} finds no match for {} of {}: the key {}{}",
        formatting::format_join_name(&join.names),
        pluralize(summary.row_count, "row"),
        escape_control_chars(&groups.name),
        groups.format_group_with_source(&summary.largest_group, runner),
        if summary.row_count > summary.largest_group.get_u64(groups.row_count) { ", and others" } else { "" }
    );
    Err(Error::new(ErrorKind::Constraint, message).with_help(".why gives the reasons, and .unmatched lists the rows"))
}

/// Removes the filters among the joins at the top of `plan`. Those of a subquery are below its projection.
fn remove_where_filters(mut plan: LogicalPlan) -> LogicalPlan {
    match &plan.node {
        LogicalNode::Filter(_) => remove_where_filters(plan.inputs.swap_remove(0)),
        LogicalNode::Join(join) if !can_fail(&join.condition) => tree::map_inputs(plan, remove_where_filters),
        _ => plan,
    }
}

/// Finds the groups of rows of `side` that match the same row of the other side. Returns them with the largest
/// group, or `None` if there are none.
pub fn find_shared_match(
    join: &ExplicitJoin,
    side: Side,
    runner: &mut PlanRunner,
) -> Result<Option<(KeyGroups, Record)>> {
    let mut rows = SideRows::with_location(join, side, runner)?;
    let other_rows = SideRows::without_location(join, side.opposite(), runner);
    let groups = if join.matches_by_key_group() {
        let duplicates = rows.group_by_key(&[], runner).filter_duplicates(runner).materialize(runner)?;
        if !runner.has_rows(duplicates.plan.clone())? {
            return Ok(None);
        }
        let condition =
            Expr::from_conjuncts(build_key_equalities(&join.keys, duplicates.get_key_exprs(runner), other_rows.key)?);
        duplicates.map_plan(|plan| plan.join(other_rows.plan, Join::new_implicit(JoinKind::Semi, condition)))
    } else {
        let (numbered_rows, match_row_number) = runner.add_row_numbers(other_rows.plan);
        (rows.plan, rows.key) = (join.build_inner_join([rows.plan, numbered_rows]), other_rows.key);
        rows.group_by_key(&[match_row_number], runner).filter_duplicates(runner)
    };
    Ok(groups.summarize(runner)?.map(|summary| (groups, summary.largest_group)))
}
