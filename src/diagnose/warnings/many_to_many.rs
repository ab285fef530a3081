//! The many-to-many warning.
//!
//! Every executed join records whether rows of each input had several matches. For a join with both flags set, the
//! first rule that applies decides:
//!
//! | the join | the warning |
//! |---|---|
//! | reads few rows, or is the query's only join and has only equality keys | recounts it as written, and names a key |
//! | is part of a cycle, whose other conditions may remove the duplicates | none |
//! | ran on groups of rows or on a cluster, so that its flags are no proof | recounts it as written, and names a key |
//! | any other | states what the run counted, and runs nothing |

use crate::diagnose::expectations::find_shared_match;
use crate::diagnose::explicit_join::ExplicitJoin;
use crate::diagnose::groups::{KeyGroups, SideRows, build_key_condition};
use crate::diagnose::join_counts::JoinCounts;
use crate::diagnose::observed::ObservedJoin;
use crate::diagnose::runner::{PlanRunner, ignore_evaluation_error};
use crate::diagnose::{Diagnosis, formatting};
use crate::exec::{JoinProfile, Profile};
use crate::plan::{Arithmetic, Join, JoinKind, LogicalNode, PhysicalJoin, PhysicalQuery, Side, SortKey};
use crate::runtime::Result;
use crate::runtime::message_format::{escape_control_chars, pluralize};
use crate::sql::typing;

/// A recount may read this many rows, which takes a few milliseconds.
const MIN_RECOUNT_BUDGET_ROWS: u64 = 1 << 16;
/// A recount may also read one row for every this many that the query's operators produced.
const QUERY_ROWS_PER_RECOUNTED_ROW: u64 = 64;

/// Returns whether `profile` leaves it possible that both inputs of `join` have duplicates of matched keys.
pub fn may_be_many_to_many(join: &PhysicalJoin, profile: &JoinProfile) -> bool {
    let may_have_duplicates = |side: Side| {
        profile.has_multiple_matches[side.opposite() as usize] || join.logical.preaggregated_sides[side as usize]
    };
    profile.has_any_match && join.logical.asof_condition.is_none() && Side::BOTH.into_iter().all(may_have_duplicates)
}

impl Diagnosis<'_> {
    /// Returns a warning for each of `joins` that the executed `candidates` show to be many-to-many.
    pub(super) fn describe_many_to_many_joins(
        &self,
        joins: &[ExplicitJoin],
        candidates: &[ObservedJoin],
        planned: &PhysicalQuery,
        profile: &Profile,
    ) -> Result<Vec<String>> {
        let row_budget = MIN_RECOUNT_BUDGET_ROWS.max(count_produced_rows(profile) / QUERY_ROWS_PER_RECOUNTED_ROW);
        let (mut warnings, mut needs_recount) = (Vec::new(), vec![false; joins.len()]);
        for candidate in candidates.iter().filter(|candidate| !candidate.collect_key_columns().is_empty()) {
            let is_candidate =
                |join: &ExplicitJoin| join.can_duplicate_rows() && !join.keys.is_empty() && candidate.overlaps(join);
            let candidates: Vec<usize> = (0..joins.len()).filter(|&index| is_candidate(&joins[index])).collect();
            let is_cheap = |&index: &usize| {
                let (join, Some(scanned_row_count)) = (&joins[index], joins[index].count_scanned_rows()) else {
                    return false;
                };
                // Only a join of key groups avoids enumerating the pairs again.
                if join.matches_by_key_group() && candidate.join.residual.is_none() {
                    scanned_row_count <= row_budget || joins.len() == 1 && candidate.profile.is_finished
                } else {
                    scanned_row_count + candidate.output_row_count <= row_budget
                }
            };
            let is_cheap = candidates.iter().all(is_cheap);
            if !is_cheap && candidate.is_in_cycle() {
                continue;
            }
            if is_cheap || candidate.is_distributed || candidate.profile.has_multiple_matches != [true; 2] {
                candidates.into_iter().for_each(|index| needs_recount[index] = true);
                continue;
            }
            let names = match candidates[..] {
                [index] => joins[index].names.clone(),
                _ => candidate.format_input_names(&planned.columns),
            };
            warnings.push(format_warning(&names, &describe_run(candidate)));
        }
        for (join, _) in joins.iter().zip(needs_recount).filter(|&(_, needs_recount)| needs_recount) {
            let mut recounted = join.with_post_filters_in_condition(&self.query.columns);
            recounted.names = Side::BOTH.map(|side| join.format_side_with_tables(side, &self.query.columns));
            let evidence = ignore_evaluation_error(find_evidence(&recounted, &mut self.create_runner()))?;
            warnings.extend(evidence.map(|evidence| format_warning(&join.names, &evidence)));
        }
        Ok(warnings)
    }
}

fn count_produced_rows(profile: &Profile) -> u64 {
    profile.row_count + profile.inputs.iter().map(count_produced_rows).sum::<u64>()
}

fn format_warning(names: &[String; 2], evidence: &str) -> String {
    format!(
        "{} is many-to-many: {evidence}; if this is intended, SET expect_joins = 'many_to_many'",
        formatting::format_join_name(names)
    )
}

fn describe_run(observed: &ObservedJoin) -> String {
    let evidence = "rows of both sides have several matches";
    // The output of a pre-aggregated or unfinished join is not its number of rows.
    if observed.profile.is_finished && observed.join.logical.preaggregated_sides == [false; 2] {
        format!("{evidence}, and it produced {}", pluralize(observed.output_row_count, "row"))
    } else {
        evidence.into()
    }
}

/// Counts `join` under its whole condition. Returns the evidence that it is many-to-many, or `None` if it is not.
fn find_evidence(join: &ExplicitJoin, runner: &mut PlanRunner) -> Result<Option<String>> {
    let [left_name, right_name] = join.names.each_ref().map(|name| escape_control_chars(name));
    if !join.matches_by_key_group() {
        let counts = JoinCounts::compute(join, runner)?;
        let [left_rows, right_rows] = counts.matched_counts.map(|row_count| pluralize(row_count, "row"));
        let pairs = pluralize(counts.pair_count, "pair");
        return Ok(counts
            .is_many_to_many()
            .then(|| format!("{left_rows} of {left_name} and {right_rows} of {right_name} make {pairs}")));
    }

    // The right side comes first, because it is usually the smaller one and the more likely to be unique.
    let Some(right) = find_duplicate_keys(join, Side::Right, runner)? else { return Ok(None) };
    let Some(left) = find_duplicate_keys(join, Side::Left, runner)? else { return Ok(None) };
    let [left_rows, right_rows] = [left.row_count, right.row_count].map(|id| runner.columns.to_expr(id));
    let pair_count = typing::build_arithmetic(Arithmetic::Multiply, left_rows, right_rows)?;
    let order = vec![SortKey { expr: pair_count, descending: true, nulls_first: false }];
    let key_join = Join::new_implicit(JoinKind::Inner, build_key_condition(&join.keys, &left, &right, runner)?);
    let largest =
        left.plan.clone().join(right.plan, key_join).with_parent(LogicalNode::Sort { keys: order, limit: Some(1) });
    if let Some(group) = runner.collect_records(largest.clone(), &largest.output_columns())?.pop() {
        let [left_count, right_count] = [left.row_count, right.row_count].map(|id| group.get_u64(id));
        return Ok(Some(format!(
            "the key {} and {} of {right_name} makes {}",
            left.format_group_with_source(&group, runner),
            pluralize(right_count, "row"),
            pluralize(left_count * right_count, "pair")
        )));
    }

    // No key is repeated on both sides, but each side may repeat a different one.
    let mut describe_side = |side| -> Result<_> {
        Ok(find_shared_match(join, side, runner)?
            .map(|(groups, group)| groups.format_group_with_source(&group, runner)))
    };
    let (left, right) = (describe_side(Side::Left)?, describe_side(Side::Right)?);
    Ok(left.zip(right).map(|(left, right)| format!("it finds the key {left}, and {right}")))
}

/// Returns the materialized groups of `side` that have several rows, or `None` if there are none.
fn find_duplicate_keys(join: &ExplicitJoin, side: Side, runner: &mut PlanRunner) -> Result<Option<KeyGroups>> {
    let groups = SideRows::without_location(join, side, runner).group_by_key(&[], runner);
    let duplicates = groups.filter_duplicates(runner).materialize(runner)?;
    Ok(runner.has_rows(duplicates.plan.clone())?.then_some(duplicates))
}
