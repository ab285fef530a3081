//! Classifies each side's rows by the reason that they did or did not match: `.why`.
//!
//! [`KeyMatchStatistics`] determines which keys have a match. The unmatched keys then pass through a sequence of
//! checks, each of which removes the keys that it explains: NULL, a [near miss](near_miss), one differing column. Each
//! candidate fix is [run as a count](verify) before it is offered.

mod canonical;
mod deduplicate;
mod dropped;
mod finding;
mod missing_key;
mod near_miss;
mod normalization;
mod one_column;
mod prefix;
mod repeated;
mod verify;

pub use finding::{Finding, Reason};

use self::canonical::{NearMissFinder, RequiredNormalizations};
use self::repeated::Rebind;
use self::verify::{FixVerifier, Verification};
use super::explicit_join::ExplicitJoin;
use super::groups::{KeyGroups, SideRows, build_key_equalities};
use super::key_matches::KeyMatchStatistics;
use super::runner::{PlanRunner, Record};
use super::{Diagnosis, formatting};
use crate::plan::{Comparison, Expr, LogicalNode, Side};
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{ErrorKind, Result};

impl Diagnosis<'_> {
    /// Returns the findings of each join, in the order written. If a join's near misses need different fixes, emits a
    /// note with one fix that covers them all. `rebind` provides the columns that the query did not read.
    pub fn explain_matches(&self, rebind: Rebind) -> Result<Vec<Finding>> {
        let mut examined_joins: Vec<(String, Vec<Finding>)> = Vec::new();
        for (join_index, join) in self.require_joins()?.iter().enumerate() {
            let runner = &mut self.create_runner();
            let mut analysis = match analyze_join(join, runner) {
                // Comparing the text `007` with the number 7 is an error. Compared as text, they are a near miss.
                Err(error)
                    if error.kind() == ErrorKind::Value
                        && let Some(text_join) = join.with_numbers_as_text()? =>
                {
                    analyze_join(&text_join, runner)?
                }
                result => result?,
            };
            self.fix_repeated_keys(join_index, &mut analysis, rebind, runner)?;
            // The joins of a CTE or a view appear once per reference. Report them once.
            let examined = (formatting::format_on_clause(join, &self.query.columns), analysis.findings.concat());
            if examined_joins.contains(&examined) {
                continue;
            }
            let (_, findings) = &*examined_joins.push_mut(examined);
            if let Verification::Accepted { sql, effect } = analysis.combined_fix
                && findings.iter().all(|finding| finding.fix.as_ref() != Some(&sql))
            {
                let [sql, effect] = [sql, effect].map(|text| escape_control_chars(&text));
                let join_number = examined_joins.len();
                self.context
                    .note(format!("to fix all the near misses of join {join_number}, use\n  {sql}\n  -- {effect}"))?;
            }
        }
        let assign_join_number = |((_, findings), join): ((String, Vec<Finding>), usize)| {
            findings.into_iter().map(move |finding| Finding { join, ..finding })
        };
        Ok(examined_joins.into_iter().zip(1..).flat_map(assign_join_number).collect())
    }
}

/// The result of [`analyze_join`].
pub(super) struct JoinAnalysis {
    /// The findings of each side, numbered as join 1. Repeated keys have no fix yet.
    pub findings: [Vec<Finding>; 2],
    /// The ON clause that fixes all near misses.
    combined_fix: Verification,
    verifier: FixVerifier,
}

/// The state shared by the checks that classify one join side.
struct SideAnalysis<'a, 'v, 'r> {
    join: &'a ExplicitJoin,
    side: Side,
    /// All key groups of the other side.
    other_groups: &'a KeyGroups,
    verifier: &'v mut FixVerifier,
    runner: &'v mut PlanRunner<'r>,
    findings: Vec<Finding>,
    /// The union of the normalizations that the near misses found so far require.
    required_normalizations: RequiredNormalizations,
}

/// The example and the fix of a finding.
struct Explanation {
    example: String,
    verification: Verification,
}

impl Explanation {
    fn without_fix(example: String) -> Self {
        Self { example, verification: Verification::NoCandidate }
    }
}

pub(super) fn analyze_join(join: &ExplicitJoin, runner: &mut PlanRunner) -> Result<JoinAnalysis> {
    let statistics = KeyMatchStatistics::compute(join, runner)?;
    let mut verifier = FixVerifier::new(join, &statistics, runner)?;
    let near_miss_finder = NearMissFinder::prepare(join, &statistics, runner)?;
    let (mut findings, mut required_normalizations) = ([Vec::new(), Vec::new()], RequiredNormalizations::default());
    for side in Side::BOTH {
        let (other_groups, verifier) = (&statistics[side.opposite() as usize].groups, &mut verifier);
        let mut analysis =
            SideAnalysis { join, side, other_groups, verifier, runner, findings: Vec::new(), required_normalizations };
        analysis.classify_rows(&statistics[side as usize], near_miss_finder.as_ref())?;
        analysis.findings.sort_by_key(|finding| finding.reason);
        (findings[side as usize], required_normalizations) = (analysis.findings, analysis.required_normalizations);
    }
    let combined_fix = match near_miss_finder {
        Some(finder) if required_normalizations != RequiredNormalizations::default() => {
            finder.verify_fix(required_normalizations, &mut verifier, runner)?
        }
        _ => Verification::NoCandidate,
    };
    Ok(JoinAnalysis { findings, combined_fix, verifier })
}

/// Builds the predicate that a group's key has a NULL in a column compared with `=`, and so cannot match.
fn build_null_key_predicate(join: &ExplicitJoin, groups: &KeyGroups, runner: &PlanRunner) -> Expr {
    let null_rejecting_keys =
        join.keys.iter().zip(groups.get_key_exprs(runner)).filter(|(key, _)| key.comparison == Comparison::Eq);
    Expr::from_disjuncts(null_rejecting_keys.map(|(_, column)| column.into_is_null()))
}

/// Builds the predicate that a group is unmatched because its non-NULL key does not occur on the other side.
fn build_unmatched_key_predicate(join: &ExplicitJoin, statistics: &KeyMatchStatistics, runner: &PlanRunner) -> Expr {
    Expr::from_conjuncts([
        !statistics.is_matched.clone(),
        !statistics.is_key_matched.clone(),
        !build_null_key_predicate(join, &statistics.groups, runner),
    ])
}

impl SideAnalysis<'_, '_, '_> {
    fn classify_rows(
        &mut self,
        statistics: &KeyMatchStatistics,
        near_miss_finder: Option<&NearMissFinder>,
    ) -> Result<()> {
        let join = self.join;
        if let matched_count @ 1.. = self.verifier.matched_counts[self.side as usize] {
            self.push_finding(Reason::Matched, matched_count);
        }
        if join.can_duplicate_rows() && !join.keys.is_empty() {
            self.add_simple_finding(Reason::RepeatedKey, &statistics.matched_groups().filter_duplicates(self.runner))?;
        }

        let unmatched = statistics.unmatched_groups().materialize(self.runner)?;
        self.add_simple_finding(
            Reason::NullKey,
            &unmatched.filter([build_null_key_predicate(join, &unmatched, self.runner)]),
        )?;
        self.report_other_condition(&unmatched.filter([statistics.is_key_matched.clone()]))?;
        let mut unmatched_keys = unmatched.filter([build_unmatched_key_predicate(join, statistics, self.runner)]);
        if let Some(near_miss_finder) = near_miss_finder {
            unmatched_keys = self.report_near_misses(unmatched_keys, near_miss_finder)?;
        }
        unmatched_keys = self.report_one_key_column(unmatched_keys)?;
        self.report_no_match(&unmatched_keys)?;
        self.report_dropped_by_where()
    }

    fn push_finding(&mut self, reason: Reason, row_count: u64) -> &mut Finding {
        let table = self.join.names[self.side as usize].clone();
        self.findings.push_mut(Finding {
            join: 1,
            table,
            reason,
            rows: row_count,
            example: None,
            fix: None,
            effect: None,
        })
    }

    /// Adds a finding for `groups`, unless there are none. `explain` is called with the largest group.
    fn add_finding(
        &mut self,
        reason: Reason,
        groups: &KeyGroups,
        explain: impl FnOnce(&mut Self, &Record) -> Result<Explanation>,
    ) -> Result<()> {
        if let Some(summary) = groups.summarize(self.runner)? {
            let Explanation { example, verification } = explain(self, &summary.largest_group)?;
            let finding = self.push_finding(reason, summary.row_count);
            finding.example = Some(example);
            finding.set_verification(verification);
        }
        Ok(())
    }

    fn add_simple_finding(&mut self, reason: Reason, groups: &KeyGroups) -> Result<()> {
        self.add_finding(reason, groups, |this, group| {
            Ok(Explanation::without_fix(groups.format_group(group, this.runner)))
        })
    }

    /// Formats `group`, followed by `separator` and the largest group of `matches` if there is one.
    fn format_with_match(
        &self,
        groups: &KeyGroups,
        group: &Record,
        separator: &str,
        matches: &KeyGroups,
    ) -> Result<String> {
        let formatted_match = matches
            .summarize(self.runner)?
            .map(|summary| matches.format_group_with_source(&summary.largest_group, self.runner));
        Ok(groups.format_group(group, self.runner)
            + &formatted_match.map(|formatted_match| format!("{separator} {formatted_match}")).unwrap_or_default())
    }

    /// Builds the conjuncts that compare `other_key` with the key of `group`.
    fn build_group_key_equalities(
        &self,
        other_key: Vec<Expr>,
        groups: &KeyGroups,
        group: &Record,
    ) -> Result<Vec<Expr>> {
        build_key_equalities(&self.join.keys, other_key, groups.get_key_literals(group, self.runner))
    }

    fn report_other_condition(&mut self, groups: &KeyGroups) -> Result<()> {
        self.add_finding(Reason::OtherCondition, groups, |this, group| {
            let matches = this.other_groups.filter(this.build_group_key_equalities(
                this.other_groups.get_key_exprs(this.runner),
                groups,
                group,
            )?);
            let example = this.format_with_match(groups, group, " meets", &matches)?;
            Ok(Explanation { example, verification: this.verifier.verify_without_residual(this.runner)? })
        })
    }

    /// Reports the remaining unmatched `groups`. The example also shows a match that its own table's filter removed.
    fn report_no_match(&mut self, groups: &KeyGroups) -> Result<()> {
        self.add_finding(Reason::NoPartner, groups, |this, group| {
            let mut rows = SideRows::with_location(this.join, this.side.opposite(), this.runner)?;
            if this.join.keys.is_empty() || !matches!(rows.plan.node, LogicalNode::Filter(_)) {
                return Ok(Explanation::without_fix(groups.format_group(group, this.runner)));
            }
            rows.plan = rows.plan.inputs.swap_remove(0).filter(this.build_group_key_equalities(
                rows.key.clone(),
                groups,
                group,
            )?);
            let filtered_out = rows.group_by_key(&[], this.runner);
            this.format_with_match(groups, group, "; WHERE leaves out", &filtered_out).map(Explanation::without_fix)
        })
    }
}
