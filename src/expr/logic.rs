//! AND and OR with short-circuit evaluation: each operand is evaluated only for the rows that earlier operands left
//! undecided. Also merges comparisons with constants into range tests and IN lists.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use arrow_buffer::BooleanBuffer;
use hashbrown::HashMap;

use super::eval_context::{EvalContext, PartialResult};
use super::operands::broadcast;
use super::program::{Node, NodeKind};
use super::{can_fail, compare};
use crate::plan::{Comparison, Expr, Op};
use crate::runtime::Result;
use crate::table::{Column, Type, Value};

/// Returns the mask of the rows for which the AND or OR `node` is TRUE. NULL is treated as FALSE, so it short-circuits
/// an AND.
pub fn evaluate_predicate(context: &EvalContext, node: &Node) -> Result<BooleanBuffer> {
    let is_and = matches!(node.kind, NodeKind::And);
    let mut undecided = BooleanBuffer::new_set(context.row_count);
    for &term in &node.arguments {
        let true_rows = context
            .run_selected(&undecided, term, |context| context.evaluate_predicate(term))?
            .scatter(context.row_count);
        undecided &= &if is_and { true_rows } else { !&true_rows };
        if !undecided.has_true() {
            break;
        }
    }
    Ok(if is_and { undecided } else { !&undecided })
}

/// Evaluates the AND or OR `node` in three-valued logic.
pub fn evaluate_three_valued(context: &EvalContext, node: &Node) -> Result<Column> {
    let is_and = matches!(node.kind, NodeKind::And);
    let mut undecided = BooleanBuffer::new_set(context.row_count);
    let mut unknown = BooleanBuffer::new_unset(context.row_count);
    for &term in &node.arguments {
        let PartialResult { value, row_indices } = context
            .run_selected(&undecided, term, |context| Ok(broadcast(context.evaluate(term)?, context.row_count)))?;
        let scatter = |value| PartialResult { value, row_indices: row_indices.clone() }.scatter(context.row_count);
        let column = value.get_decoded();
        let mut term_undecided = scatter(if is_and { column.as_bools().clone() } else { !column.as_bools() });
        if let Some(nulls) = &column.nulls {
            let nulls = scatter(!nulls.inner());
            term_undecided |= &nulls;
            unknown |= &nulls;
        }
        undecided &= &term_undecided;
        if !undecided.has_true() {
            break;
        }
    }
    let validity = !&(&undecided & &unknown);
    Ok(Column::new(if is_and { undecided } else { !&undecided }, Some(validity.into())))
}

/// Matches `term` against `subject comparison constant`. The subject must be infallible, so that it can be reordered.
pub fn as_constant_comparison(term: &Expr) -> Option<(&Expr, Comparison, &Value)> {
    let (comparison, left, right) = term.as_comparison()?;
    let (subject, comparison, constant) = match (left.as_literal(), right.as_literal()) {
        (None, Some(constant)) => (left, comparison, constant),
        (Some(constant), None) => (right, comparison.swap_operands(), constant),
        _ => return None,
    };
    let is_directly_comparable =
        left.ty.has_same_representation(right.ty) && left.ty != Type::Interval && !constant.is_null();
    (is_directly_comparable && !can_fail(subject)).then_some((subject, comparison, constant))
}

pub type Ranges<'a> = Vec<(&'a Expr, RangeInclusive<i64>)>;

/// Intersects the integer bounds among the conjuncts `terms`. Returns one range per subject, and the other conjuncts.
pub fn extract_ranges(terms: &[Expr]) -> (Ranges<'_>, Vec<Cow<'_, Expr>>) {
    let (mut ranges, mut remaining_terms): (Ranges, _) = (Vec::new(), Vec::new());
    let mut index_by_subject = HashMap::new();
    for term in terms {
        match as_constant_comparison(term) {
            Some((subject, comparison, &Value::Int(constant))) if comparison.is_range_comparison() => {
                let index = *index_by_subject.entry(subject).or_insert_with(|| {
                    ranges.push((subject, i64::MIN..=i64::MAX));
                    ranges.len() - 1
                });
                let (range, term_range) = (&mut ranges[index].1, compare::to_range(comparison, constant));
                *range = *range.start().max(term_range.start())..=*range.end().min(term_range.end());
            }
            _ => remaining_terms.push(Cow::Borrowed(term)),
        }
    }
    (ranges, remaining_terms)
}

/// Returns the disjuncts `terms`, with the equalities on each subject merged into one IN list.
pub fn merge_equalities(terms: &[Expr]) -> Vec<Cow<'_, Expr>> {
    let (mut lists, mut remaining_terms): (Vec<(&Expr, Vec<Value>)>, _) = (Vec::new(), Vec::new());
    let mut index_by_subject = HashMap::new();
    for term in terms {
        match as_constant_comparison(term) {
            Some((subject, Comparison::Eq, constant)) => {
                let index = *index_by_subject.entry(subject).or_insert_with(|| {
                    lists.push((subject, Vec::new()));
                    lists.len() - 1
                });
                lists[index].1.push(constant.clone());
            }
            _ => remaining_terms.push(Cow::Borrowed(term)),
        }
    }
    let lists = lists.into_iter().map(|(subject, mut list)| {
        list.sort_unstable();
        list.dedup();
        Cow::Owned(Expr::call(Op::In(list.into()), [subject.clone()], Type::Boolean))
    });
    lists.chain(remaining_terms).collect()
}
