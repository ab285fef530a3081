//! Runs a candidate fix as a count, decides whether to offer it, and describes its effect.
//!
//! A fix is an [`ExplicitJoin`] with another condition. The same expressions are counted and formatted as SQL, so the
//! stated effect is that of the text that the user pastes.

use std::collections::HashMap;

use crate::diagnose::explicit_join::{EquiKey, ExplicitJoin};
use crate::diagnose::formatting;
use crate::diagnose::groups::KeyGroups;
use crate::diagnose::join_counts::JoinCounts;
use crate::diagnose::key_matches::KeyMatchStatistics;
use crate::diagnose::runner::{PlanRunner, ignore_evaluation_error};
use crate::plan::{Expr, Side};
use crate::runtime::Result;
use crate::runtime::message_format::{format_thousands, pluralize};

/// In a join that is already many-to-many, a fix may add this many times the join's average number of pairs per
/// matched row, for each row that it matches.
const MAX_FANOUT_GROWTH: u64 = 2;

#[derive(Debug, Clone, Default)]
pub enum Verification {
    #[default]
    NoCandidate,
    /// Holds the reason.
    Rejected(String),
    Accepted {
        sql: String,
        effect: String,
    },
}

/// Maps the index of a key column and one of its two operands to the new operand, or to `None` to drop the column.
pub type KeyChange<'a> = &'a dyn Fn(usize, Expr) -> Result<Option<Expr>>;

pub struct FixVerifier {
    pub join: ExplicitJoin,
    pub statistics: [KeyMatchStatistics; 2],
    pub matched_counts: [u64; 2],
    /// The number of matching pairs, once it is known.
    pair_count: Option<u64>,
    /// The verification of each ON clause so far. The two sides usually propose the same ones.
    verifications: HashMap<String, Verification>,
}

impl FixVerifier {
    pub fn new(join: &ExplicitJoin, statistics: &[KeyMatchStatistics; 2], runner: &PlanRunner) -> Result<Self> {
        let (mut matched_counts, mut unique_side) = ([0; 2], None);
        for side in Side::BOTH {
            let matched = statistics[side as usize].matched_groups();
            let Some(summary) = matched.summarize(runner)? else { continue };
            matched_counts[side as usize] = summary.row_count;
            if summary.largest_group.get_u64(matched.row_count) == 1 && join.matches_by_key_group() {
                unique_side = Some(side);
            }
        }
        let pair_count = unique_side.map(|side| matched_counts[side.opposite() as usize]);
        let pair_count = pair_count.or((matched_counts == [0; 2]).then_some(0));
        Ok(Self {
            join: join.clone(),
            statistics: statistics.clone(),
            matched_counts,
            pair_count,
            verifications: HashMap::new(),
        })
    }

    /// Returns the counts of the join as written.
    pub fn get_baseline(&mut self, runner: &mut PlanRunner) -> Result<JoinCounts> {
        let pair_count = match self.pair_count {
            Some(pair_count) => pair_count,
            None if self.join.matches_by_key_group() => {
                let [left, right] = self.statistics.each_ref().map(KeyMatchStatistics::matched_groups);
                JoinCounts::from_groups(&self.join.keys, [&left, &right], runner)?.pair_count
            }
            None => runner.count_rows(self.join.build_inner_join(self.join.sides.clone()))?,
        };
        Ok(JoinCounts { matched_counts: self.matched_counts, pair_count: *self.pair_count.insert(pair_count) })
    }

    /// Verifies the join with `change` applied to its keys. `affected_groups`, if given, must include every group whose
    /// matches can change, and the groups that those match.
    pub fn verify_key_change(
        &mut self,
        change: KeyChange,
        affected_groups: Option<&[KeyGroups; 2]>,
        runner: &mut PlanRunner,
    ) -> Result<Verification> {
        let mut keys = Vec::new();
        for (column, key) in self.join.keys.iter().enumerate() {
            if let (Some(left), Some(right)) =
                (change(column, key.exprs[0].clone())?, change(column, key.exprs[1].clone())?)
            {
                keys.push(EquiKey { exprs: [left, right], comparison: key.comparison });
            }
        }
        let fixed = self.join.with_condition(keys, self.join.residual.clone())?;
        self.verify_relaxation(&fixed, runner, |this, baseline, runner| {
            if !this.join.matches_by_key_group() {
                return JoinCounts::compute(&fixed, runner);
            }
            let groups = affected_groups.map_or_else(
                || this.statistics.each_ref().map(|statistics| &statistics.groups),
                |groups| groups.each_ref(),
            );
            let [left, right] = groups.map(|groups| {
                let operands = groups.get_key_exprs(runner).into_iter().enumerate();
                let key = operands.filter_map(|(column, operand)| change(column, operand).transpose());
                groups.regroup(key.collect::<Result<_>>()?, runner)
            });
            let after = JoinCounts::from_groups(&fixed.keys, [&left?, &right?], runner)?;
            Ok(match affected_groups {
                Some(_) => baseline.replace_subset(JoinCounts::from_groups(&this.join.keys, groups, runner)?, after),
                None => after,
            })
        })
    }

    /// Verifies the join on its equality keys alone.
    pub fn verify_without_residual(&mut self, runner: &mut PlanRunner) -> Result<Verification> {
        if self.join.residual.is_empty() {
            return Ok(Verification::NoCandidate);
        }
        let fixed = self.join.with_condition(self.join.keys.clone(), Vec::new())?;
        self.verify_relaxation(&fixed, runner, |_, _, runner| JoinCounts::compute(&fixed, runner))
    }

    /// Judges `fixed`, whose condition is meant to match more rows. `count` computes its counts from the baseline.
    fn verify_relaxation(
        &mut self,
        fixed: &ExplicitJoin,
        runner: &mut PlanRunner,
        count: impl FnOnce(&Self, JoinCounts, &mut PlanRunner) -> Result<JoinCounts>,
    ) -> Result<Verification> {
        let sql = formatting::format_on_clause(fixed, &runner.columns);
        if let Some(verification) = self.verifications.get(&sql) {
            return Ok(verification.clone());
        }
        let counts = self.get_baseline(runner).and_then(|before| Ok(Some((before, count(self, before, runner)?))));
        let Some((before, after)) = ignore_evaluation_error(counts)? else { return Ok(Verification::NoCandidate) };
        let verification = match find_harm(fixed, before, after) {
            Some(harm) => Verification::Rejected(format!("no fix is offered, because matching such rows {harm}")),
            None => Verification::Accepted { sql: sql.clone(), effect: describe_effect(fixed, before, after) },
        };
        self.verifications.insert(sql, verification.clone());
        Ok(verification)
    }
}

/// Returns the reason not to offer a relaxed condition that changes the counts of `join` from `before` to `after`.
fn find_harm(join: &ExplicitJoin, before: JoinCounts, after: JoinCounts) -> Option<String> {
    let [Some(left_gain), Some(right_gain)] =
        [0, 1].map(|side| after.matched_counts[side].checked_sub(before.matched_counts[side]))
    else {
        return Some("would leave others unmatched".into());
    };
    if left_gain + right_gain == 0 {
        return Some("is prevented by the rest of the condition".into());
    }
    if !join.can_duplicate_rows() || !after.is_many_to_many() {
        return None;
    }
    let pair_change = format_pair_change(before, after);
    if !before.is_many_to_many() {
        return Some(format!("would make the join many-to-many, with {pair_change}"));
    }
    let is_proportionate = |(gain, matched_count): (u64, u64)| {
        let max_added_pairs = (MAX_FANOUT_GROWTH * gain).saturating_mul(before.pair_count.div_ceil(matched_count));
        after.pair_count.saturating_sub(before.pair_count) <= max_added_pairs
    };
    let is_harmless = [left_gain, right_gain].into_iter().zip(before.matched_counts).any(is_proportionate);
    (!is_harmless).then(|| format!("would multiply others, with {pair_change}"))
}

/// Describes the change of the counts of `join` from `before` to `after`.
pub fn describe_effect(join: &ExplicitJoin, before: JoinCounts, after: JoinCounts) -> String {
    let describe_change = |side: usize| {
        let (old_count, new_count) = (before.matched_counts[side], after.matched_counts[side]);
        let noun = if new_count > old_count { "more row" } else { "fewer row" };
        (new_count != old_count)
            .then(|| format!("{} of {}", pluralize(new_count.abs_diff(old_count), noun), join.names[side]))
    };
    let mut effect = match &(0..2).filter_map(describe_change).collect::<Vec<_>>()[..] {
        [] => "matches the same rows".into(),
        changes => format!("matches {}", changes.join(" and ")),
    };
    if join.can_duplicate_rows() {
        effect += &format!("; {}", describe_pairs(join, before, after));
    }
    effect
}

/// Describes which rows `after` duplicates, and how its number of pairs compares with that of `before`.
pub fn describe_pairs(join: &ExplicitJoin, before: JoinCounts, after: JoinCounts) -> String {
    format!("{}; {}", describe_duplicates(join, before, after), format_pair_change(before, after))
}

fn describe_duplicates(join: &ExplicitJoin, before: JoinCounts, after: JoinCounts) -> String {
    let side = match Side::BOTH.map(|side| after.has_duplicates(side)) {
        [false, false] => return "no row is duplicated".into(),
        [true, true] => return "the join stays many-to-many".into(),
        [true, false] => Side::Left,
        [false, true] => Side::Right,
    };
    let [name, other_name] = [side, side.opposite()].map(|side| &join.names[side as usize]);
    if before.has_duplicates(side) {
        format!("no row of {other_name} is duplicated")
    } else {
        format!("no row of {other_name} is duplicated, but rows of {name} now are")
    }
}

fn format_pair_change(before: JoinCounts, after: JoinCounts) -> String {
    format!("{} instead of {}", pluralize(after.pair_count, "pair"), format_thousands(before.pair_count))
}
