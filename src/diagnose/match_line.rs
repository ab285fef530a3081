//! The match summary printed under a result: how many rows of each joined table had a match.

use std::collections::HashSet;
use std::fmt::{self, Display};

use super::explicit_join::{self, ExplicitJoin, count_scanned_rows};
use super::join_counts::JoinCounts;
use super::observed::{ObservedJoin, has_join_where};
use super::runner::ignore_evaluation_error;
use super::{Diagnosis, formatting};
use crate::exec::{MatchCounts, Profile};
use crate::expr::can_fail;
use crate::plan::{AggregateFunction, Expr, JoinKind, LogicalNode, LogicalPlan, PhysicalQuery, Side, WindowFunction};
use crate::planner::tree::{self, ColumnDefinitions, ReferencedSides};
use crate::planner::{self, Rewrite};
use crate::runtime::Result;
use crate::runtime::message_format::{escape_control_chars, format_thousands};

/// The number of rows and pairs that the recounts of one query may read, which takes a fraction of a second.
const RECOUNT_BUDGET_ROWS: u64 = 10_000_000;
/// The budget if a join stopped early or was skipped, so that the query itself may have read very little.
const UNFINISHED_RECOUNT_BUDGET_ROWS: u64 = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MatchLine {
    /// The name and the counts of the left and then the right side of each join, in the order written. It omits the
    /// joins that would take too long to count.
    pub tables: Vec<(String, MatchCounts)>,
}

/// Formats a single join as one line, and several joins as one further line each.
impl Display for MatchLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_side = |(name, counts): &(String, MatchCounts)| {
            let [matched_count, row_count] = [counts.matched_count, counts.row_count].map(format_thousands);
            format!("{}: {matched_count} of {row_count} matched", escape_control_chars(name))
        };
        let joins: Vec<_> =
            self.tables.chunks(2).map(|sides| Vec::from_iter(sides.iter().map(format_side)).join(" · ")).collect();
        if let [join] = &joins[..] {
            return write!(f, "{join} · .why explains");
        }
        f.write_str(".why explains")?;
        joins.iter().try_for_each(|join| write!(f, "\n  {join}"))
    }
}

/// The counts of one join as written.
struct JoinSummary {
    matches: [MatchCounts; 2],
    /// For each side, whether some row has several matches.
    has_multiple_matches: [bool; 2],
}

impl Diagnosis<'_> {
    /// Returns whether execution should count matches for [`Self::build_match_line`]. If so, disables in `options`
    /// the rewrites that would filter a table by predicates other than its own.
    pub fn prepare_match_counting(&self, options: &mut planner::Options) -> bool {
        let has_single_join = explicit_join::find_join_nodes(&self.query.plan).len() == 1;
        if has_single_join {
            options.disabled_rewrites.extend([Rewrite::Transitivity, Rewrite::ImpliedFilters, Rewrite::AsofJoin]);
        }
        has_single_join
    }

    /// Returns the match summary, or `None` if the query has only cross joins or none. Also emits a note for each sum
    /// that a join inflates by duplicating rows.
    pub fn build_match_line(&self, planned: &PhysicalQuery, profile: &Profile) -> Result<Option<MatchLine>> {
        let joins = self.collect_joins();
        if joins.iter().all(ExplicitJoin::is_cross) {
            return Ok(None);
        }
        let is_finished = !has_join_where(profile, &|join| !join.is_finished);
        let mut row_budget = if is_finished { RECOUNT_BUDGET_ROWS } else { UNFINISHED_RECOUNT_BUDGET_ROWS };
        let mut profiled_summary = None;
        if let [join] = &joins[..]
            && let [observed] = &ObservedJoin::collect_where(planned, profile, |_, _| true)[..]
        {
            if observed.join.logical.preaggregated_sides != [false; 2] {
                // The profile counts groups. The recount groups both sides too, so its cost is like the query's.
                row_budget = u64::MAX;
            } else {
                profiled_summary = get_profiled_summary(join, observed);
            }
        }

        let (mut tables, mut notes, mut reported_joins) = (Vec::new(), Vec::new(), HashSet::new());
        for join in &joins {
            let summary = match profiled_summary.take() {
                None => ignore_evaluation_error(self.recount_matches(join, &mut row_budget))?,
                summary => summary,
            };
            let Some(JoinSummary { matches, has_multiple_matches }) = summary else { continue };
            // The joins of a CTE or a view appear once per reference.
            let counts = matches.map(|counts| [counts.row_count, counts.matched_count]);
            if reported_joins.insert((formatting::format_on_clause(join, &self.query.columns), counts)) {
                tables.extend(join.names.iter().cloned().zip(matches));
            }
            for side in Side::BOTH {
                if has_multiple_matches[side as usize] && join.join.kind.outputs_pairs() {
                    notes.extend(self.describe_inflated_sums(join, side));
                }
            }
        }
        notes.into_iter().try_for_each(|note| self.context.note(note))?;
        Ok(Some(MatchLine { tables }))
    }

    /// Counts the matches of `join` with auxiliary plans, and subtracts the rows that it reads and produces from
    /// `row_budget`. Returns `None` for a cross join, and if the budget does not suffice.
    fn recount_matches(&self, join: &ExplicitJoin, row_budget: &mut u64) -> Result<Option<JoinSummary>> {
        let [left_rows, right_rows] = join.sides.each_ref().map(|side| count_scanned_rows(side).unwrap_or(u64::MAX));
        // Without an equality key, every pair may match.
        let cost = if join.keys.is_empty() {
            left_rows.saturating_mul(right_rows)
        } else {
            left_rows.saturating_add(right_rows)
        };
        let is_within_budget = cost <= *row_budget;
        *row_budget = row_budget.saturating_sub(cost);
        if !is_within_budget || join.is_cross() {
            return Ok(None);
        }
        let runner = &mut self.create_runner();
        let counts = JoinCounts::compute(join, runner)?;
        // The pairs are the input of a later join.
        *row_budget = row_budget.saturating_sub(counts.pair_count.saturating_sub(cost));
        let [left, right] = [0, 1].map(|side| {
            let row_count = runner.count_rows(join.sides[side].clone());
            row_count.map(|row_count| MatchCounts { row_count, matched_count: counts.matched_counts[side] })
        });
        Ok(Some(JoinSummary {
            matches: [left?, right?],
            has_multiple_matches: Side::BOTH.map(|side| counts.has_duplicates(side)),
        }))
    }

    /// Returns a note for each sum above `join` that reads only `side`, whose rows the join duplicated.
    fn describe_inflated_sums(&self, join: &ExplicitJoin, side: Side) -> Vec<String> {
        let mut sums = Vec::new();
        self.query.plan.walk(&mut |plan| match &plan.node {
            LogicalNode::Aggregate { aggregates, .. } => {
                let sum_calls =
                    aggregates.iter().filter(|(_, call)| call.function == AggregateFunction::Sum && !call.distinct);
                sums.extend(sum_calls.filter_map(|(_, sum)| trace_to_join(sum.arguments[0].clone(), &plan.inputs[0])));
            }
            LogicalNode::Window { calls, .. } => {
                let sum_calls =
                    calls.iter().filter(|(_, call)| call.function == WindowFunction::Aggregate(AggregateFunction::Sum));
                sums.extend(sum_calls.filter_map(|(_, sum)| trace_to_join(sum.arguments[0].clone(), &plan.inputs[0])));
            }
            _ => {}
        });
        let is_from_side = |id| tree::outputs_column(&join.sides[side as usize], id);
        let [table, other_table] = [side, side.opposite()].map(|side| escape_control_chars(&join.names[side as usize]));
        sums.retain(|argument| {
            !argument.collect_columns().is_empty() && tree::references_only(argument, &is_from_side)
        });
        let format_note = |argument: &Expr| {
            format!(
                "sum({}) adds a row of {table} once for each of its matches in {other_table}, and some have several; \
                 to add each row once, use SEMI JOIN, or group {other_table} by its key first",
                escape_control_chars(&formatting::format_sql(argument, &self.query.columns))
            )
        };
        tree::remove_duplicates(sums).iter().map(format_note).collect()
    }
}

/// Returns the counts that the execution of `join` recorded, unless the planner merged a WHERE conjunct into it,
/// as it does one that reads both sides or can fail. The rows that this removed did match under ON.
fn get_profiled_summary(join: &ExplicitJoin, observed: &ObservedJoin) -> Option<JoinSummary> {
    let is_merged =
        |conjunct| can_fail(conjunct) || ReferencedSides::from_expr(conjunct, &join.sides[1]) == ReferencedSides::Both;
    let has_merged_filter = observed.join.logical.kind == JoinKind::Inner && join.post_filters.iter().any(is_merged);
    let matches = observed.profile.matches.filter(|_| !has_merged_filter)?;
    Some(JoinSummary { matches, has_multiple_matches: observed.profile.has_multiple_matches })
}

/// Rewrites `argument` in terms of the output of the topmost explicit join within `plan`. Returns `None` if an operator in
/// between may remove the duplicated rows.
fn trace_to_join(mut argument: Expr, plan: &LogicalPlan) -> Option<Expr> {
    match &plan.node {
        LogicalNode::Join(join) if join.is_explicit => return Some(argument),
        LogicalNode::Project(exprs) => Some(ColumnDefinitions::new(exprs))
            .filter(|definitions| definitions.can_inline(&argument))?
            .inline_into(&mut argument),
        LogicalNode::Filter(_) | LogicalNode::Sort { .. } | LogicalNode::Join(_) => {}
        _ => return None,
    }
    trace_to_join(argument, &plan.inputs[0])
}
