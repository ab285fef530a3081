//! Finds the key columns that a many-to-many join lacks, as in `ON a.team = b.team` without `a.year = b.year`.
//!
//! The candidates are the pairs of columns with related names. They are tried on the rows of a sample of the keys that
//! both sides repeat, and added greedily: each step takes the one that leaves the fewest pairs while keeping most
//! matches. The resulting condition is then counted on all rows.

use std::cmp::Reverse;

use super::repeated::list_visible_columns;
use super::verify::{FixVerifier, Verification, describe_effect};
use crate::diagnose::explicit_join::{EquiKey, ExplicitJoin};
use crate::diagnose::groups::{build_key_condition, build_key_equalities};
use crate::diagnose::join_counts::JoinCounts;
use crate::diagnose::keys::{ColumnName, NameMatch};
use crate::diagnose::runner::{PlanRunner, limit_rows};
use crate::diagnose::{MIN_KEY_UNIQUENESS, formatting};
use crate::plan::{ColumnId, ColumnRegistry, Comparison, Expr, Join, JoinKind, LogicalNode, Side};
use crate::runtime::Result;
use crate::table::{Type, Value};

const MAX_SAMPLED_KEYS: usize = 256;
const MAX_CANDIDATES: usize = 16;
/// The per-side limit on columns whose names are compared, because comparing every pair is quadratic.
const MAX_COMPARED_COLUMNS: usize = 500;
/// An added column must keep the match of at least this fraction of one side's matched rows.
const MIN_RETAINED_FRACTION: f64 = 0.75;

/// Returns some of the matched keys that have several rows on both sides, as values of the left key.
pub fn sample_shared_duplicates(verifier: &FixVerifier, runner: &PlanRunner) -> Result<Vec<Vec<Value>>> {
    let [left, right] =
        verifier.statistics.each_ref().map(|statistics| statistics.matched_groups().filter_duplicates(runner));
    let condition = build_key_condition(&verifier.join.keys, &left, &right, runner)?;
    let shared = left.plan.join(right.plan, Join::new_implicit(JoinKind::Semi, condition));
    let records = runner.collect_records(limit_rows(shared, MAX_SAMPLED_KEYS), &left.key)?;
    Ok(records.iter().map(|record| left.key.iter().map(|&id| record[id].clone()).collect()).collect())
}

/// Returns the pairs of a left and a right column that have related names and are not part of the condition, with the
/// most closely related first.
pub fn list_candidates(join: &ExplicitJoin, columns: &ColumnRegistry) -> Vec<[ColumnId; 2]> {
    let [left, right] = Side::BOTH.map(|side| {
        let condition_columns = join.find_condition_columns(side);
        let ids = list_visible_columns(join, side, columns).into_iter().filter(|id| !condition_columns.contains(id));
        let parse_name =
            |id: ColumnId| ColumnName::new(columns[id].qualifier.as_deref().unwrap_or_default(), &columns[id].name);
        ids.take(MAX_COMPARED_COLUMNS).map(|id| (id, parse_name(id))).collect::<Vec<_>>()
    });
    let mut candidates = Vec::new();
    for (left_id, left_name) in &left {
        let compared =
            right.iter().map(|(right_id, right_name)| (left_name.compare(right_name), [*left_id, *right_id]));
        candidates.extend(compared.filter(|&(name_match, _)| name_match >= NameMatch::Same));
    }
    candidates.sort_by_key(|&(name_match, _)| Reverse(name_match));
    candidates.into_iter().take(MAX_CANDIDATES).map(|(_, ids)| ids).collect()
}

/// Returns the condition of `join` with the columns added that remove its duplicates, or `None` if there are none.
/// `baseline` has the counts of `join`, and `sample_keys` comes from [`sample_shared_duplicates`].
pub fn find_missing_key(
    join: &ExplicitJoin,
    baseline: JoinCounts,
    sample_keys: &[Vec<Value>],
    runner: &mut PlanRunner,
) -> Result<Option<Verification>> {
    let to_key =
        |ids: [ColumnId; 2]| EquiKey { exprs: ids.map(|id| runner.columns.to_expr(id)), comparison: Comparison::Eq };
    let mut candidates: Vec<_> = list_candidates(join, &runner.columns).into_iter().map(to_key).collect();
    candidates.retain(|key| can_form_key(key.exprs[0].ty, key.exprs[1].ty));
    if candidates.is_empty() {
        return Ok(None);
    }
    let mut sample = restrict_to_keys(join, sample_keys, &candidates, runner)?;
    let mut sample_counts = JoinCounts::compute(&sample, runner)?;
    while sample_counts.is_many_to_many() {
        let mut trials = Vec::new();
        for candidate in candidates {
            let trial = sample.with_condition(
                [&sample.keys[..], std::slice::from_ref(&candidate)].concat(),
                sample.residual.clone(),
            )?;
            let counts = JoinCounts::compute(&trial, runner)?;
            if Side::BOTH.into_iter().any(|side| is_improvement(sample_counts, counts, side)) {
                trials.push((counts, trial, candidate));
            }
        }
        trials.sort_by_key(|(counts, ..)| counts.pair_count);
        let mut trials = trials.into_iter();
        let Some((best_counts, best_trial, _)) = trials.next() else { break };
        (sample_counts, sample, candidates) =
            (best_counts, best_trial, trials.map(|(.., candidate)| candidate).collect());
    }
    if sample.keys.len() == join.keys.len() {
        return Ok(None);
    }

    let fixed = join.with_condition(sample.keys, join.residual.clone())?;
    let counts = JoinCounts::compute(&fixed, runner)?;
    let is_resolved = |side: Side| {
        is_improvement(baseline, counts, side)
            && counts.matched_counts[side as usize] as f64 >= MIN_KEY_UNIQUENESS * counts.pair_count as f64
    };
    Ok(Side::BOTH.into_iter().any(is_resolved).then(|| Verification::Accepted {
        sql: formatting::format_on_clause(&fixed, &runner.columns),
        effect: describe_effect(&fixed, baseline, counts),
    }))
}

fn can_form_key(left: Type, right: Type) -> bool {
    let is_integer = |ty: Type| ty.as_decimal().is_some_and(|decimal| decimal.scale == 0);
    left.is_text() && right.is_text()
        || is_integer(left) && is_integer(right)
        || left == right && (left.has_date() || left == Type::Boolean)
}

/// Returns whether `after` has fewer duplicates of the rows of `side` than `before`, at the cost of few of its matches.
fn is_improvement(before: JoinCounts, after: JoinCounts, side: Side) -> bool {
    let [old_count, new_count] = [before, after].map(|counts| counts.matched_counts[side as usize]);
    let removed_duplicates = before.count_duplicates(side).saturating_sub(after.count_duplicates(side));
    removed_duplicates > 0
        && removed_duplicates >= 2 * old_count.saturating_sub(new_count)
        && new_count as f64 >= MIN_RETAINED_FRACTION * old_count as f64
}

/// Returns `join` with its sides materialized, and restricted to the rows whose key is in `key_values` and to the
/// columns of the condition and of `candidates`.
fn restrict_to_keys(
    join: &ExplicitJoin,
    key_values: &[Vec<Value>],
    candidates: &[EquiKey],
    runner: &mut PlanRunner,
) -> Result<ExplicitJoin> {
    let key_ids: Vec<_> = join.keys.iter().map(|key| runner.add_column(key.exprs[0].ty)).collect();
    let mut restricted = join.clone();
    for side in Side::BOTH {
        let sampled_key = key_ids.iter().map(|&id| runner.columns.to_expr(id)).collect();
        let equalities = build_key_equalities(&join.keys, join.get_key_exprs(side, &runner.columns), sampled_key)?;
        let semi_join = Join::new_implicit(JoinKind::Semi, Expr::from_conjuncts(equalities));
        let mut ids = join.find_condition_columns(side);
        ids.extend(candidates.iter().filter_map(|key| key.exprs[side as usize].as_column()));
        ids.sort_unstable();
        ids.dedup();
        let rows = join.sides[side as usize].clone().join(runner.scan_values(&key_ids, key_values), semi_join);
        let projection = LogicalNode::Project(ids.into_iter().map(|id| runner.pass_through(id)).collect());
        restricted.sides[side as usize] = runner.materialize(rows.with_parent(projection))?;
    }
    Ok(restricted)
}
