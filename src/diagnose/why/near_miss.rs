//! Reports near misses: the unmatched keys that would match after normalization.

use super::canonical::{NearMissFinder, NearPairs, RequiredNormalizations};
use super::{Explanation, SideAnalysis};
use crate::diagnose::groups::KeyGroups;
use crate::plan::{AggregateFunction, ColumnId, Comparison, Expr, Join, JoinKind, LogicalNode, Op};
use crate::runtime::Result;
use crate::table::{Type, Value};

impl SideAnalysis<'_, '_, '_> {
    /// Reports the `unmatched_keys` that would match after normalization, and returns the rest.
    pub(super) fn report_near_misses(
        &mut self,
        unmatched_keys: KeyGroups,
        finder: &NearMissFinder,
    ) -> Result<KeyGroups> {
        let NearPairs { other_groups: pairs, requirement_column, .. } = finder.near_pairs[self.side as usize].clone();

        // A key with several near matches is classified by the one with the smallest requirement.
        let min_requirement = self.runner.define_aggregate(AggregateFunction::Min, &[requirement_column]);
        let keys: Vec<_> =
            unmatched_keys.get_key_exprs(self.runner).into_iter().map(|key| self.runner.define_column(key)).collect();
        let to_key_equality =
            |(id, key): &(ColumnId, Expr)| build_not_distinct(key.clone(), self.runner.columns.to_expr(*id));
        let key_condition = Expr::from_conjuncts(keys.iter().map(to_key_equality));
        let min_requirement_expr = self.runner.columns.to_expr(min_requirement.0);
        let fixable_keys = self.runner.materialize(
            pairs.plan.clone().with_parent(LogicalNode::Aggregate { keys, aggregates: vec![min_requirement.clone()] }),
        )?;

        let distinct =
            LogicalNode::Aggregate { keys: vec![self.runner.pass_through(min_requirement.0)], aggregates: Vec::new() };
        let requirements =
            self.runner.collect_records(fixable_keys.clone().with_parent(distinct), &[min_requirement.0])?;
        let mut requirements: Vec<_> =
            requirements.iter().filter_map(|record| decode_requirement(&record[min_requirement.0])).collect();
        if requirements.is_empty() {
            return Ok(unmatched_keys);
        }
        requirements.sort_by_key(|requirement| (requirement.normalizations().to_reason(), requirement.0));
        let classified = unmatched_keys
            .map_plan(|plan| plan.join(fixable_keys, Join::new_implicit(JoinKind::Left, key_condition)))
            .materialize(self.runner)?;
        for requirements in
            requirements.chunk_by(|a, b| a.normalizations().to_reason() == b.normalizations().to_reason())
        {
            let in_list = Op::In(requirements.iter().map(|requirement| Value::Int(requirement.0)).collect());
            let groups = classified.filter([Expr::call(in_list, [min_requirement_expr.clone()], Type::Boolean)]);
            self.add_finding(requirements[0].normalizations().to_reason(), &groups, |this, group| {
                let key_bindings =
                    groups.get_key_exprs(this.runner).into_iter().zip(groups.get_key_literals(group, this.runner));
                let requirement_binding = (
                    this.runner.columns.to_expr(requirement_column),
                    Expr::literal(group[min_requirement.0].clone(), Type::BigInt),
                );
                let matches = pairs.filter(
                    key_bindings.chain([requirement_binding]).map(|(column, value)| build_not_distinct(column, value)),
                );
                let combined = RequiredNormalizations(
                    requirements.iter().fold(0, |combined, requirement| combined | requirement.0),
                );
                this.required_normalizations.0 |= combined.0;
                let example = this.format_with_match(&groups, group, " is near", &matches)?;
                Ok(Explanation { example, verification: finder.verify_fix(combined, this.verifier, this.runner)? })
            })?;
        }
        Ok(classified.filter([min_requirement_expr.into_is_null()]))
    }
}

fn build_not_distinct(a: Expr, b: Expr) -> Expr {
    Expr::compare(Comparison::NotDistinct, a, b)
}

fn decode_requirement(value: &Value) -> Option<RequiredNormalizations> {
    if let Value::Int(requirement) = value { Some(RequiredNormalizations(*requirement)) } else { None }
}
