//! The warning for a join of two unfiltered tables that matched nothing.

use crate::diagnose::explicit_join::ExplicitJoin;
use crate::diagnose::runner::PlanRunner;
use crate::diagnose::{Reason, why};
use crate::plan::{ColumnId, LogicalNode, LogicalPlan, Side};
use crate::planner::tree::{self, ReferencedSides};
use crate::runtime::Result;
use crate::runtime::message_format::escape_control_chars;

/// Returns the likeliest reason that the tables of `join` share no key. Returns `None` if they do share one, or if a
/// filter could explain the empty result.
pub fn describe_empty_join(join: &ExplicitJoin, runner: &mut PlanRunner) -> Result<Option<String>> {
    if join.keys.is_empty() {
        return Ok(None);
    }
    let has_filter_in_on = join
        .residual
        .iter()
        .any(|conjunct| ReferencedSides::from_expr(conjunct, &join.sides[1]) != ReferencedSides::Both);
    let tables =
        Side::BOTH.map(|side| find_unfiltered_table(&join.sides[side as usize], &join.find_condition_columns(side)));
    let ([Some(left), Some(right)], false) = (tables, has_filter_in_on) else { return Ok(None) };
    let join = ExplicitJoin { sides: [left.clone(), right.clone()], post_filters: Vec::new(), ..join.clone() };
    for (table, name) in join.sides.iter().zip(&join.names) {
        if !runner.has_rows(table.clone())? {
            return Ok(Some(format!("matched nothing: {} has no rows", escape_control_chars(name))));
        }
    }
    if runner.has_rows(join.build_inner_join(join.sides.clone()))? {
        return Ok(None);
    }

    let findings = why::analyze_join(&join, runner)?.findings.concat();
    // Prefer any specific reason to none, but ignore NULL keys unless all keys are NULL: a few are normal.
    let has_only_null_keys =
        |table: &str| findings.iter().all(|finding| finding.table != table || finding.reason == Reason::NullKey);
    let explained = findings.iter().filter(|finding| match finding.reason {
        Reason::NullKey => has_only_null_keys(&finding.table),
        reason => reason != Reason::NoPartner,
    });
    let reason = if let Some(top_finding) = explained.rev().max_by_key(|finding| finding.rows) {
        let example = top_finding.example.as_deref().unwrap_or_default();
        let fix = match (&top_finding.fix, &top_finding.effect) {
            (Some(fix), Some(effect)) => escape_control_chars(&format!("; try {fix} ({effect})")),
            (None, Some(reason)) => escape_control_chars(&format!("; {reason}")),
            (_, None) => String::new(),
        };
        format!(
            "the likeliest reason is {}: in {}, {example}{fix}",
            top_finding.reason,
            escape_control_chars(&top_finding.table)
        )
    } else {
        let unexplained = findings.iter().filter(|finding| finding.reason == Reason::NoPartner);
        let examples = unexplained.filter_map(|finding| {
            Some(format!("{} has {}", escape_control_chars(&finding.table), finding.example.as_ref()?))
        });
        format!("their keys are not alike: {}", examples.collect::<Vec<_>>().join(", and "))
    };
    Ok(Some(format!("matched nothing; {reason}")))
}

/// Returns the table within `plan` that provides all of `columns`, or `None` if there is none or it is filtered.
fn find_unfiltered_table<'p>(plan: &'p LogicalPlan, columns: &[ColumnId]) -> Option<&'p LogicalPlan> {
    match &plan.node {
        LogicalNode::Scan(_) => Some(plan),
        // A view or a subquery that only renames or computes columns.
        LogicalNode::Project(_) if !matches!(plan.inputs[0].node, LogicalNode::Join(_)) => {
            find_unfiltered_table(&plan.inputs[0], &[]).map(|_| plan)
        }
        LogicalNode::Join(_) => {
            let provides_all_columns = |input: &&LogicalPlan| columns.iter().all(|&id| tree::outputs_column(input, id));
            find_unfiltered_table(plan.inputs.iter().find(provides_all_columns)?, columns)
        }
        _ => None,
    }
}
