//! Converts a join to a semi-join or an anti-join when a filter above it only tests whether a match exists.
//!
//! | query | converted to |
//! |---|---|
//! | `WHERE mark`, as from EXISTS or IN | semi join |
//! | `WHERE NOT mark` | anti join |
//! | `a LEFT JOIN b ON a.k = b.k WHERE b.k IS NULL` | anti join |

use super::null_tests::{as_null_tested_column, has_no_nulls};
use super::outer_joins::rejects_nulls;
use crate::plan::{ColumnId, Expr, Join, JoinKind, LogicalNode, LogicalPlan};
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::tree::{as_conjuncts, outputs_column};

/// Converts the join at the root of `plan`, whose output is filtered by `conjuncts`. Returns the columns that the join
/// no longer outputs, each with the constant that replaces it, or `None` if the join is unchanged.
pub fn convert_to_semi_join(
    plan: &mut LogicalPlan,
    conjuncts: &[Expr],
    fallibility: FallibilityAnalysis,
) -> Option<Vec<(ColumnId, Expr)>> {
    let LogicalNode::Join(join) = &mut plan.node else { return None };
    let right = &plan.inputs[1];
    match join.kind {
        JoinKind::Mark(mark) => {
            let column = fallibility.columns.to_expr(mark);
            let requires_match = conjuncts.contains(&column);
            if !requires_match && !conjuncts.contains(&!column) {
                return None;
            }
            join.kind = if requires_match { JoinKind::Semi } else { JoinKind::Anti };
            Some(vec![(mark, Expr::boolean(requires_match))])
        }
        JoinKind::Left if join.asof_condition.is_none() => {
            let mut null_tested_columns = conjuncts.iter().filter_map(as_null_tested_column);
            null_tested_columns
                .find(|&id| outputs_column(right, id) && is_non_null_when_matched(id, join, right, fallibility))?;
            join.kind = JoinKind::Anti;
            Some(right.output_columns().into_iter().map(|id| (id, Expr::null(fallibility.columns[id].ty))).collect())
        }
        _ => None,
    }
}

/// Returns whether the column `id` of `right` is never NULL in a matched row.
fn is_non_null_when_matched(id: ColumnId, join: &Join, right: &LogicalPlan, fallibility: FallibilityAnalysis) -> bool {
    as_conjuncts(&join.condition).iter().any(|conjunct| rejects_nulls(conjunct, |column_id| column_id == id))
        || has_no_nulls(right, id, fallibility.context)
}
