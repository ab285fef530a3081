//! Automatic warnings for [many-to-many joins](many_to_many) and for [joins that matched nothing](empty_join).
//!
//! Both start from the flags that the executed joins recorded. A query without such a flag runs no auxiliary plan, and
//! a join that execution skipped has none.

mod empty_join;
mod many_to_many;

use super::observed::ObservedJoin;
use super::runner::ignore_evaluation_error;
use super::{CardinalityExpectation, Diagnosis, formatting};
use crate::exec::{JoinProfile, Profile};
use crate::plan::{PhysicalJoin, PhysicalQuery};
use crate::runtime::Result;

impl Diagnosis<'_> {
    /// Warns of each join that is many-to-many, or that joins two unfiltered tables and matched nothing. `profile`
    /// must come from executing `planned`.
    pub fn emit_warnings(&self, planned: &PhysicalQuery, profile: &Profile) -> Result<()> {
        let may_be_many_to_many = |join: &PhysicalJoin, profile: &JoinProfile| {
            self.expectations.cardinality == CardinalityExpectation::Any
                && many_to_many::may_be_many_to_many(join, profile)
        };
        let candidates = ObservedJoin::collect_where(planned, profile, may_be_many_to_many);
        let empty_joins =
            ObservedJoin::collect_where(planned, profile, |_, profile| profile.is_finished && !profile.has_any_match);
        if candidates.is_empty() && empty_joins.is_empty() {
            return Ok(());
        }

        let joins = self.collect_joins();
        let mut warnings = self.describe_many_to_many_joins(&joins, &candidates, planned, profile)?;
        for join in joins.iter().filter(|join| empty_joins.iter().any(|observed| observed.overlaps(join))) {
            let problem = ignore_evaluation_error(empty_join::describe_empty_join(join, &mut self.create_runner()))?;
            warnings.extend(problem.map(|problem| format!("{} {problem}", formatting::format_join_name(&join.names))));
        }
        // The joins of a CTE or a view appear once per reference.
        let mut distinct_warnings =
            warnings.iter().enumerate().filter(|&(index, warning)| !warnings[..index].contains(warning));
        distinct_warnings.try_for_each(|(_, warning)| self.context.warn(warning.clone()))
    }
}
