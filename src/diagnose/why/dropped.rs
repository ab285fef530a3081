//! Finds the unmatched rows that an outer join preserves and WHERE then removes.

use super::verify::Verification;
use super::{Explanation, Reason, SideAnalysis};
use crate::diagnose::explicit_join::ExplicitJoin;
use crate::diagnose::formatting;
use crate::diagnose::groups::SideRows;
use crate::diagnose::key_matches::mark_matched_rows;
use crate::diagnose::runner::{PlanRunner, ignore_evaluation_error};
use crate::plan::{Expr, JoinKind, Op};
use crate::planner::tree;
use crate::runtime::Result;
use crate::runtime::message_format::{format_thousands, pluralize};
use crate::table::Type;

impl SideAnalysis<'_, '_, '_> {
    /// Reports the unmatched rows that WHERE removes because the other side's columns are NULL in them.
    pub(super) fn report_dropped_by_where(&mut self) -> Result<()> {
        let join = self.join;
        let is_from_other_side = |id| tree::outputs_column(&join.sides[self.side.opposite() as usize], id);
        let conjuncts: Vec<_> = join
            .post_filters
            .iter()
            .filter(|conjunct| conjunct.collect_columns().into_iter().any(is_from_other_side))
            .cloned()
            .collect();
        if conjuncts.is_empty() || !join.join.kind.keeps_unmatched(self.side) {
            return Ok(());
        }
        let mut passes_when_padded = Expr::from_conjuncts(conjuncts.clone());
        passes_when_padded.replace(&mut |subexpr| {
            subexpr.as_column().is_some_and(is_from_other_side).then(|| Expr::null(subexpr.ty))
        });
        let passes_when_padded = Expr::call(Op::Coalesce, [passes_when_padded, Expr::boolean(false)], Type::Boolean);

        let mut rows = SideRows::with_location(join, self.side, self.runner)?;
        let (plan, matched) = mark_matched_rows(join, self.side, rows.plan, self.runner);
        rows.plan = plan.filter([!self.runner.columns.to_expr(matched), !passes_when_padded]);
        let groups = rows.group_by_key(&[], self.runner);

        self.add_finding(Reason::DroppedByWhere, &groups, |this, group| {
            let verification = ignore_evaluation_error(verify_move_into_on(join, &conjuncts, this.runner))?;
            Ok(Explanation {
                example: groups.format_group(group, this.runner),
                verification: verification.unwrap_or_default(),
            })
        })
    }
}

/// Counts the rows that `join` returns with `conjuncts` in WHERE, and with them in ON instead.
fn verify_move_into_on(
    join: &ExplicitJoin,
    conjuncts: &[Expr],
    runner: &mut PlanRunner,
) -> Result<Option<Verification>> {
    // In a FULL join, a conjunct moved into ON would no longer remove the other side's rows.
    if join.join.kind == JoinKind::Full {
        return Ok(None);
    }
    let mut fixed = join.with_condition(join.keys.clone(), [&join.residual, conjuncts].concat())?;
    fixed.post_filters.retain(|conjunct| !conjuncts.contains(conjunct));
    let mut count_output_rows = |join: &ExplicitJoin| {
        let [left, right] = join.sides.clone();
        runner.count_rows(left.join(right, join.join.clone()).filter(join.post_filters.clone()))
    };
    let (before, after) = (count_output_rows(join)?, count_output_rows(&fixed)?);
    let effect = format!(
        "with the filter removed from WHERE, returns {} instead of {}",
        pluralize(after, "row"),
        format_thousands(before)
    );
    Ok(Some(Verification::Accepted { sql: formatting::format_on_clause(&fixed, &runner.columns), effect }))
}
