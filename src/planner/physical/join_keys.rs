//! Splits a join condition into equality keys, range conditions and a residual predicate.

use super::band_join;
use super::thresholds::MAX_INDEXED_BRANCHES;
use crate::expr::derive_equality_keys;
use crate::plan::{Algorithm, Comparison, Expr, Join, JoinKeys, KeyPair, LogicalPlan, Op, RangeCondition, Side};
use crate::planner::fallibility::{FallibilityAnalysis, can_reject_values};
use crate::planner::tree::{IndexedColumns, ReferencedSides, as_conjuncts, as_disjuncts, as_join_comparison};
use crate::table::Type;

pub struct JoinKeyExtractor<'a> {
    pub right: &'a LogicalPlan,
    pub fallibility: FallibilityAnalysis<'a>,
}

/// A key or a range condition, with the index of the conjunct that it replaces. The index is `None` if it also admits
/// pairs that fail the conjunct, which must then stay in the residual predicate.
type Extracted<T> = (T, Option<usize>);

impl JoinKeyExtractor<'_> {
    /// Returns the join keys of `join`, one set per OR branch, and its residual predicate. `has_high_fanout` reports
    /// whether the given equality keys leave many candidates per row.
    pub fn extract_join_keys(
        &self,
        join: &Join,
        forced: Option<Algorithm>,
        has_high_fanout: impl Fn(&[KeyPair]) -> bool,
    ) -> (Vec<JoinKeys>, Option<Expr>) {
        let conjuncts = as_conjuncts(&join.condition);
        let (keys, ranges) = self.extract_keys_and_ranges(conjuncts);
        let (keys, mut replaced_indices): (Vec<KeyPair>, Vec<Option<usize>>) = keys.into_iter().unzip();
        let mut join_keys = vec![JoinKeys { keys, range_conditions: Vec::new() }];
        let keys = &join_keys[0].keys;
        let are_keys_insufficient = || keys.is_empty() || has_high_fanout(keys);

        if let Some((comparison, left, right)) = join.asof_condition.as_ref().and_then(Expr::as_comparison) {
            join_keys[0].range_conditions.push(RangeCondition { exprs: [left.clone(), right.clone()], comparison });
        } else if let Some((branch_keys, conjunct_index)) =
            self.extract_disjunction(conjuncts).filter(|_| are_keys_insufficient())
        {
            let with_keys = |branch: JoinKeys| JoinKeys { keys: [&keys[..], &branch.keys].concat(), ..branch };
            join_keys = branch_keys.into_iter().map(with_keys).collect();
            replaced_indices.push(conjunct_index);
        } else if !ranges.is_empty()
            && (keys.is_empty() || forced.map_or_else(are_keys_insufficient, |algorithm| algorithm != Algorithm::Mpc))
        {
            let (ranges, conjunct_indices): (Vec<_>, Vec<_>) = choose_best_ranges(ranges).into_iter().unzip();
            join_keys[0].range_conditions = ranges;
            replaced_indices.extend(conjunct_indices);
        }
        join_keys.retain(|candidate| *candidate != JoinKeys::default());

        replaced_indices.sort_unstable();
        let residual = conjuncts
            .iter()
            .enumerate()
            .filter(|(conjunct_index, _)| replaced_indices.binary_search(&Some(*conjunct_index)).is_err());
        let residual: Vec<Expr> = residual.map(|(_, conjunct)| conjunct.clone()).collect();
        (join_keys, (!residual.is_empty()).then(|| Expr::from_conjuncts(residual)))
    }

    /// Returns the equality keys and the range conditions among `conjuncts`.
    ///
    /// Their operands are evaluated for every row of their side. An operand that can reject a value is therefore
    /// skipped if an earlier key might be its guard.
    fn extract_keys_and_ranges(&self, conjuncts: &[Expr]) -> (Vec<Extracted<KeyPair>>, Vec<Extracted<RangeCondition>>) {
        let (mut keys, mut ranges) = (Vec::new(), Vec::new());
        let right_columns = IndexedColumns::new(self.right, conjuncts.len());
        for (conjunct_index, conjunct) in conjuncts.iter().enumerate() {
            let is_first_key = keys.is_empty();
            let prepare_operands = |[left, right]: [Expr; 2]| {
                let is_safe = is_first_key || !can_reject_values(&left) && !can_reject_values(&right);
                let preceding = &conjuncts[..conjunct_index];
                is_safe.then(|| {
                    [self.apply_guards(left, Side::Left, preceding), self.apply_guards(right, Side::Right, preceding)]
                })
            };
            let mut add_range = |range: RangeCondition, replaced_index| {
                ranges.extend(
                    prepare_operands(range.exprs).map(|exprs| (RangeCondition { exprs, ..range }, replaced_index)),
                );
            };
            let Some((comparison, [left, right])) = as_join_comparison(conjunct, &right_columns) else {
                band_join::derive_ranges(conjunct, self.right).into_iter().for_each(|range| add_range(range, None));
                continue;
            };
            let comparable_exprs = left.ty.has_same_representation(right.ty).then(|| [left.clone(), right.clone()]);
            let replaced_index = comparable_exprs.is_some().then_some(conjunct_index);
            match (comparison, comparable_exprs) {
                (Comparison::NotEq | Comparison::Distinct, _) => {}
                (Comparison::Eq | Comparison::NotDistinct, _) => {
                    let nulls_match = comparison == Comparison::NotDistinct;
                    let exprs = prepare_operands(derive_equality_keys(left, right).into());
                    keys.extend(exprs.map(|exprs| (KeyPair { exprs, nulls_match }, replaced_index)));
                }
                (_, Some(exprs)) => add_range(RangeCondition { exprs, comparison }, replaced_index),
                (_, None) => band_join::derive_double_range(comparison, left, right)
                    .into_iter()
                    .for_each(|range| add_range(range, None)),
            }
        }
        (keys, ranges)
    }

    /// Wraps a fallible `expr` in a CASE that yields NULL for rows that fail the `preceding` conjuncts on `side`.
    fn apply_guards(&self, expr: Expr, side: Side, preceding: &[Expr]) -> Expr {
        let mut guards = preceding
            .iter()
            .filter(|conjunct| ReferencedSides::from_expr(conjunct, self.right).is_within(side))
            .peekable();
        if !self.fallibility.can_fail(&expr) || guards.peek().is_none() {
            return expr;
        }
        let ty = expr.ty;
        Expr::call(Op::Case, [Expr::from_conjuncts(guards.cloned()), expr, Expr::null(ty)], ty)
    }

    /// Returns one set of join keys per branch of the first OR in which every branch has some.
    fn extract_disjunction(&self, conjuncts: &[Expr]) -> Option<Extracted<Vec<JoinKeys>>> {
        conjuncts.iter().enumerate().find_map(|(conjunct_index, conjunct)| {
            let branches = as_disjuncts(conjunct).filter(|branches| branches.len() <= MAX_INDEXED_BRANCHES)?;
            if ReferencedSides::from_expr(conjunct, self.right) != ReferencedSides::Both
                || conjunct_index > 0 && can_reject_values(conjunct)
            {
                return None;
            }
            let (join_keys, exact_flags): (Vec<_>, Vec<_>) =
                branches.iter().map(|branch| self.extract_branch(branch)).collect::<Option<_>>()?;
            Some((join_keys, exact_flags.into_iter().all(|is_exact| is_exact).then_some(conjunct_index)))
        })
    }

    /// Returns the join keys of `branch`, and whether they admit only pairs that satisfy it.
    fn extract_branch(&self, branch: &Expr) -> Option<(JoinKeys, bool)> {
        let conjuncts = as_conjuncts(branch);
        let (keys, ranges) = self.extract_keys_and_ranges(conjuncts);
        let ranges = if keys.is_empty() { choose_best_ranges(ranges) } else { Vec::new() };
        if keys.is_empty() && ranges.is_empty() {
            let keys: Vec<KeyPair> =
                conjuncts.iter().filter_map(|conjunct| self.extract_one_sided_key(conjunct)).collect();
            let is_exact = keys.len() == conjuncts.len();
            return (!keys.is_empty()).then_some((JoinKeys { keys, range_conditions: Vec::new() }, is_exact));
        }
        let ((keys, key_indices), (ranges, range_indices)): ((_, Vec<_>), (_, Vec<_>)) =
            (keys.into_iter().unzip(), ranges.into_iter().unzip());
        Some((
            JoinKeys { keys, range_conditions: ranges },
            key_indices.iter().chain(&range_indices).flatten().count() == conjuncts.len(),
        ))
    }

    /// Converts a conjunct on one side, such as `b.k IS NULL`, to the key `conjunct = TRUE`. That key pairs the few
    /// rows that satisfy it with every row of the other side.
    fn extract_one_sided_key(&self, conjunct: &Expr) -> Option<KeyPair> {
        let ReferencedSides::Only(side) = ReferencedSides::from_expr(conjunct, self.right) else { return None };
        let mut exprs = [Expr::boolean(true), Expr::boolean(true)];
        exprs[side as usize] = conjunct.clone();
        (conjunct.ty == Type::Boolean && !self.fallibility.can_fail(conjunct))
            .then_some(KeyPair { exprs, nulls_match: false })
    }
}

/// Chooses at most two of `ranges`. It prefers a lower and an upper bound on the same expression, and then any two with
/// opposite directions, as in an interval overlap test.
fn choose_best_ranges(mut ranges: Vec<Extracted<RangeCondition>>) -> Vec<Extracted<RangeCondition>> {
    let is_upper = |range: &RangeCondition| matches!(range.comparison, Comparison::Lt | Comparison::LtEq);
    let rank = |&[a, b]: &[usize; 2]| {
        let (a, b) = (&ranges[a].0, &ranges[b].0);
        (is_upper(a) == is_upper(b), a.exprs[0] != b.exprs[0] && a.exprs[1] != b.exprs[1])
    };
    let pairs = (0..ranges.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    if let Some(best) = pairs.min_by_key(rank) {
        ranges = best.map(|index| ranges[index].clone()).into();
    }
    ranges
}
