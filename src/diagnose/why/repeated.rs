//! Chooses the fix for repeated keys: [a missing key column](super::missing_key) if there is one, and otherwise
//! [deduplication](super::deduplicate) of a side that is nearly unique.
//!
//! Both need columns that the query may not have read, whose types are therefore not inferred. The statement is bound
//! again for those, and only once the counts show that a fix is plausible.

use super::deduplicate::Deduplication;
use super::verify::Verification;
use super::{JoinAnalysis, Reason, missing_key};
use crate::diagnose::Diagnosis;
use crate::diagnose::explicit_join::{self, ExplicitJoin};
use crate::diagnose::row_location::is_hidden;
use crate::diagnose::runner::{PlanRunner, ignore_evaluation_error};
use crate::plan::{ColumnId, ColumnRegistry, LogicalNode, Query, Side};
use crate::planner::tree;
use crate::runtime::Result;

/// Binds the diagnosed statement again, and returns the query that its argument derives from the bound one. The types
/// of all the columns that the derived query reads are inferred.
pub type Rebind<'a> = &'a dyn Fn(&dyn Fn(&Query) -> Result<Query>) -> Result<Query>;

impl<'a> Diagnosis<'a> {
    /// Sets the fixes of the repeated-key findings in `analysis`, which is of the join at `join_index`.
    pub(super) fn fix_repeated_keys(
        &self,
        join_index: usize,
        analysis: &mut JoinAnalysis,
        rebind: Rebind,
        runner: &mut PlanRunner,
    ) -> Result<()> {
        let JoinAnalysis { findings, verifier, .. } = analysis;
        let findings = findings
            .each_mut()
            .map(|findings| findings.iter_mut().find(|finding| finding.reason == Reason::RepeatedKey));
        if findings.iter().all(Option::is_none) {
            return Ok(());
        }
        let Some(baseline) = ignore_evaluation_error(verifier.get_baseline(runner).map(Some))? else { return Ok(()) };

        let mut added_key = None;
        if baseline.is_many_to_many() {
            let sample_keys = missing_key::sample_shared_duplicates(verifier, runner)?;
            if !sample_keys.is_empty() {
                let select_columns = |join: &ExplicitJoin, columns: &ColumnRegistry| {
                    missing_key::list_candidates(join, columns).concat()
                };
                added_key = ignore_evaluation_error(self.rebind_join(join_index, rebind, &select_columns).and_then(
                    |(join, mut runner)| missing_key::find_missing_key(&join, baseline, &sample_keys, &mut runner),
                ))?;
            }
        }
        for (side, finding) in Side::BOTH.into_iter().zip(findings) {
            let Some(finding) = finding else { continue };
            if let Some(verification) = &added_key {
                finding.set_verification(verification.clone());
            } else if baseline.has_duplicates(side.opposite())
                && let Some(deduplication) = Deduplication::propose(verifier, side, runner)?
            {
                // On the many side of a many-to-one join, rows that share a key and differ are normal.
                let must_be_unique = baseline.is_many_to_many() || self.expectations.requires_unique(side);
                let select_columns =
                    |join: &ExplicitJoin, columns: &ColumnRegistry| list_visible_columns(join, side, columns);
                let verification = self
                    .rebind_join(join_index, rebind, &select_columns)
                    .and_then(|(join, mut runner)| deduplication.verify(&join, baseline, must_be_unique, &mut runner));
                finding.set_verification(ignore_evaluation_error(verification)?.unwrap_or(Verification::NoCandidate));
            }
        }
        Ok(())
    }

    /// Returns the join at `join_index`, with the types of the columns that `select_columns` lists inferred, and a
    /// runner for its plans.
    fn rebind_join(
        &self,
        join_index: usize,
        rebind: Rebind,
        select_columns: &dyn Fn(&ExplicitJoin, &ColumnRegistry) -> Vec<ColumnId>,
    ) -> Result<(ExplicitJoin, PlanRunner<'a>)> {
        let query = rebind(&|query| {
            let join = explicit_join::collect_joins(query, self.context).swap_remove(join_index);
            let output = select_columns(&join, &query.columns).into_iter().map(|id| (String::new(), id)).collect();
            let [left, right] = join.sides;
            Ok(Query { plan: left.join(right, join.join), columns: query.columns.clone(), output })
        })?;
        let LogicalNode::Join(join) = query.plan.node else { unreachable!("the derived query is a join") };
        let join = ExplicitJoin::new(join, tree::into_inputs(query.plan.inputs), Vec::new(), &query.columns);
        Ok((join, PlanRunner { columns: query.columns, engine: self.engine, context: self.context }))
    }
}

/// Returns the columns of `side` that the query can name, apart from `_file` and `_line`.
pub fn list_visible_columns(join: &ExplicitJoin, side: Side, columns: &ColumnRegistry) -> Vec<ColumnId> {
    let mut ids = join.sides[side as usize].output_columns();
    ids.retain(|&id| columns[id].qualifier.is_some() && !is_hidden(&columns[id]));
    ids
}
