//! Finds the pairs of keys that would match after normalization, and the normalizations that each requires.
//!
//! Trying each combination of normalizations would cost one join per combination. Instead, every distinct key is
//! hashed once in its canonical form, with all normalizations applied. One join on that hash yields the candidate
//! pairs, and the minimal set of normalizations is computed only for those. Intermediate results can spill.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use arrow_buffer::NullBuffer;
use foldhash::quality::FixedState;

use super::normalization::{Normalization, NormalizationSet};
use super::verify::{FixVerifier, Verification};
use super::{build_unmatched_key_predicate, prefix};
use crate::diagnose::explicit_join::{EquiKey, ExplicitJoin};
use crate::diagnose::groups::{KeyGroups, SideRows};
use crate::diagnose::key_matches::KeyMatchStatistics;
use crate::diagnose::runner::PlanRunner;
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind, LogicalNode, LogicalPlan, Side};
use crate::runtime::Result;
use crate::sql::typing;
use crate::table::{Batch, Column, Type};

/// The kind of difference that normalization can remove from a key column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tolerance {
    None,
    /// One side or both are text.
    Text,
    /// One side is a date, and the other a timestamp.
    TimeOfDay,
}

impl Tolerance {
    fn from_key(key: &EquiKey) -> Self {
        match key.exprs.each_ref().map(|expr| expr.ty) {
            [a, b] if a.is_text() || b.is_text() => Self::Text,
            [a, b] if a.has_date() && b.has_date() && (a == Type::Date) != (b == Type::Date) => Self::TimeOfDay,
            _ => Self::None,
        }
    }
}

/// Bit set of the key columns that differ (low bits) and the normalizations that make them equal (high bits). A
/// smaller value is a more likely explanation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RequiredNormalizations(pub i64);

impl RequiredNormalizations {
    /// The number of bits for key columns. Any further columns share the last bit.
    const COLUMN_BITS: usize = 48;

    fn column_bit(column: usize) -> i64 {
        1 << column.min(Self::COLUMN_BITS - 1)
    }

    fn with_column(self, column: usize, normalizations: NormalizationSet) -> Self {
        if normalizations.0 == 0 {
            self
        } else {
            Self(self.0 | i64::from(normalizations.0) << Self::COLUMN_BITS | Self::column_bit(column))
        }
    }

    pub fn normalizations(self) -> NormalizationSet {
        NormalizationSet((self.0 >> Self::COLUMN_BITS) as u16)
    }
}

/// One side's groups, with the hash of each key's canonical text.
#[derive(Debug, Clone)]
pub struct HashedGroups {
    pub groups: KeyGroups,
    /// The key columns with [`Tolerance::Text`], cast to text.
    pub texts: Vec<Expr>,
    pub hash: ColumnId,
}

impl HashedGroups {
    fn new(join: &ExplicitJoin, groups: &KeyGroups, prefixes: &[String], runner: &mut PlanRunner) -> Result<Self> {
        let text_keys = join
            .keys
            .iter()
            .zip(groups.get_key_exprs(runner))
            .filter(|(key, _)| Tolerance::from_key(key) == Tolerance::Text);
        let texts =
            text_keys.map(|(_, column)| typing::build_cast(column, Type::TEXT, false)).collect::<Result<Vec<_>>>()?;
        let (plan, hash) = runner.materialize_with_column(groups.plan.clone(), texts.clone(), |texts| {
            hash_canonical_keys(texts, prefixes)
        })?;
        Ok(Self { groups: groups.map_plan(|_| plan), texts, hash })
    }
}

/// Hashes each row of `texts` with all normalizations applied. `prefixes` has the prefix to strip from each column.
pub fn hash_canonical_keys(texts: &Batch, prefixes: &[String]) -> Column {
    let (mut hashes, mut buffer) = (vec![0; texts.row_count()], Vec::new());
    for (column, prefix) in texts.columns().iter().zip(prefixes) {
        let column = column.get_decoded();
        for (row, (hash, text)) in hashes.iter_mut().zip(column.as_text().iter()).enumerate() {
            let normalized =
                if column.is_null(row) { &[] } else { NormalizationSet::ALL.apply(text, prefix, &mut buffer) };
            *hash = FixedState::default().hash_one((*hash, normalized)) as i64;
        }
    }
    Column::new(hashes, None)
}

/// The unmatched keys of one side, each joined with the other side's groups that have the same canonical hash.
#[derive(Debug, Clone)]
pub struct NearPairs {
    /// The other side's groups. Their plan also outputs the columns of the unmatched keys.
    pub other_groups: KeyGroups,
    /// The [`RequiredNormalizations`] of the pair, or NULL if it is not a near miss.
    pub requirement_column: ColumnId,
    hash_column: ColumnId,
}

pub struct NearMissFinder {
    sides: [HashedGroups; 2],
    /// The near pairs of the left and of the right side's unmatched keys.
    pub near_pairs: Vec<NearPairs>,
    /// The groups whose matches a normalization can change. Computed for the first fix.
    affected_groups: OnceLock<[KeyGroups; 2]>,
    /// The predicate that a left group's key occurs on the right side.
    is_left_key_matched: Expr,
    tolerances: Vec<Tolerance>,
    /// For each key column with [`Tolerance::Text`], the constant prefix to strip, or an empty string.
    prefixes: Vec<String>,
}

impl NearMissFinder {
    /// Hashes the keys of both sides. Returns `None` if no key column can be normalized, or no key is unmatched.
    pub fn prepare(
        join: &ExplicitJoin,
        statistics: &[KeyMatchStatistics; 2],
        runner: &mut PlanRunner,
    ) -> Result<Option<Self>> {
        let tolerances: Vec<_> = join.keys.iter().map(Tolerance::from_key).collect();
        let unmatched_predicates =
            statistics.each_ref().map(|statistics| build_unmatched_key_predicate(join, statistics, runner));
        let has_unmatched_keys =
            |side: usize| runner.has_rows(statistics[side].groups.filter([unmatched_predicates[side].clone()]).plan);
        if tolerances.iter().all(|&tolerance| tolerance == Tolerance::None)
            || !(has_unmatched_keys(0)? || has_unmatched_keys(1)?)
        {
            return Ok(None);
        }
        let hash_sides = |prefixes: &[String], runner: &mut PlanRunner| -> Result<[HashedGroups; 2]> {
            let mut hash_side =
                |statistics: &KeyMatchStatistics| HashedGroups::new(join, &statistics.groups, prefixes, runner);
            Ok([hash_side(&statistics[0])?, hash_side(&statistics[1])?])
        };
        let empty_prefixes =
            vec![String::new(); tolerances.iter().filter(|&&tolerance| tolerance == Tolerance::Text).count()];
        let mut sides = hash_sides(&empty_prefixes, runner)?;
        let prefixes = prefix::discover_prefixes(&sides, &unmatched_predicates, runner)?;
        if prefixes != empty_prefixes {
            sides = hash_sides(&prefixes, runner)?;
        }
        let is_left_key_matched = statistics[0].is_key_matched.clone();
        let (near_pairs, affected_groups) = Default::default();
        let mut finder = Self { sides, near_pairs, affected_groups, is_left_key_matched, tolerances, prefixes };
        for (side, is_unmatched) in Side::BOTH.into_iter().zip(unmatched_predicates) {
            let near_pairs = finder.find_near_pairs(join, side, is_unmatched, runner)?;
            finder.near_pairs.push(near_pairs);
        }
        Ok(Some(finder))
    }

    /// Joins the groups of `side` that satisfy `is_unmatched` to the other side's groups on the canonical key.
    fn find_near_pairs(
        &self,
        join: &ExplicitJoin,
        side: Side,
        is_unmatched: Expr,
        runner: &mut PlanRunner,
    ) -> Result<NearPairs> {
        let (own, other) = (&self.sides[side as usize], &self.sides[side.opposite() as usize]);
        let mut arguments: Vec<_> = own.texts.iter().zip(&other.texts).flat_map(<[_; 2]>::from).cloned().collect();
        for column in self.find_columns(Tolerance::TimeOfDay) {
            let [own_time, other_time] = [own, other].map(|hashed| runner.columns.to_expr(hashed.groups.key[column]));
            arguments.push(typing::build_comparison(Comparison::NotEq, own_time, other_time)?);
        }
        let [own_key, other_key] = [own, other].map(|hashed| self.build_canonical_key(hashed, runner));
        let untolerated_keys =
            join.keys.iter().zip(&self.tolerances).filter(|(_, tolerance)| **tolerance != Tolerance::Text);
        let comparisons = std::iter::once(Comparison::Eq).chain(untolerated_keys.map(|(key, _)| key.comparison));
        let conjuncts = comparisons
            .zip(own_key?.into_iter().zip(other_key?))
            .map(|(comparison, (own_expr, other_expr))| typing::build_comparison(comparison, own_expr, other_expr));
        let condition = Expr::from_conjuncts(conjuncts.collect::<Result<Vec<_>>>()?);
        let pairs = own.groups.filter([is_unmatched]).plan;
        let pairs = pairs.join(other.groups.plan.clone(), Join::new_implicit(JoinKind::Inner, condition));
        let (pairs, requirement_column) =
            runner.materialize_with_column(pairs, arguments, |pairs| self.compute_requirements(pairs))?;
        Ok(NearPairs { other_groups: other.groups.map_plan(|_| pairs), requirement_column, hash_column: own.hash })
    }

    /// Returns the canonical hash of `hashed`, followed by its non-text key columns with timestamps truncated.
    fn build_canonical_key(&self, hashed: &HashedGroups, runner: &PlanRunner) -> Result<Vec<Expr>> {
        let mut key = vec![runner.columns.to_expr(hashed.hash)];
        for (column, tolerance) in hashed.groups.get_key_exprs(runner).into_iter().zip(&self.tolerances) {
            match tolerance {
                Tolerance::Text => {}
                Tolerance::None => key.push(column),
                Tolerance::TimeOfDay => key.push(typing::build_cast(column, Type::Date, false)?),
            }
        }
        Ok(key)
    }

    /// Returns the indices of the key columns with `tolerance`.
    fn find_columns(&self, tolerance: Tolerance) -> impl Iterator<Item = usize> {
        (0..self.tolerances.len()).filter(move |&column| self.tolerances[column] == tolerance)
    }

    /// Returns the [`RequiredNormalizations`] of each pair, or NULL if it is not a near miss. `pairs` has both sides'
    /// values for each text key column, followed by a "values differ" flag for each time-of-day key column.
    fn compute_requirements(&self, pairs: &Batch) -> Column {
        let mut requirements = vec![Some(RequiredNormalizations::default()); pairs.row_count()];
        let mut buffers = [Vec::new(), Vec::new()];
        for (text_index, (column, prefix)) in self.find_columns(Tolerance::Text).zip(&self.prefixes).enumerate() {
            let (a, b) = (pairs.get_column(2 * text_index), pairs.get_column(2 * text_index + 1));
            for (row, requirement) in requirements.iter_mut().enumerate() {
                let normalizations = match (a.is_null(row), b.is_null(row)) {
                    (false, false) => NormalizationSet::find_minimal(
                        [a.as_text().get_bytes(row), b.as_text().get_bytes(row)],
                        prefix,
                        &mut buffers,
                    ),
                    (is_a_null, is_b_null) => (is_a_null && is_b_null).then(NormalizationSet::default),
                };
                *requirement = requirement
                    .zip(normalizations)
                    .map(|(requirement, normalizations)| requirement.with_column(column, normalizations));
            }
        }
        for (column, differs) in
            self.find_columns(Tolerance::TimeOfDay).zip(&pairs.columns()[2 * self.prefixes.len()..])
        {
            for row in differs.get_decoded().to_true_mask().set_indices() {
                requirements[row] = requirements[row].map(|requirement| {
                    requirement.with_column(column, NormalizationSet::from_iter([Normalization::TruncateToDate]))
                });
            }
        }
        let requirements = requirements
            .into_iter()
            .map(|requirement| requirement.map_or(0, |requirement| requirement.0))
            .collect::<Vec<_>>();
        let validity = NullBuffer::from_iter(requirements.iter().map(|&requirement| requirement != 0));
        Column::new(requirements, Some(validity))
    }

    /// Counts the effect of applying `requirement` to the join's keys.
    pub fn verify_fix(
        &self,
        requirement: RequiredNormalizations,
        verifier: &mut FixVerifier,
        runner: &mut PlanRunner,
    ) -> Result<Verification> {
        let affected_groups = match self.affected_groups.get() {
            Some(groups) => groups,
            None => self.find_affected_groups(runner).map(|groups| self.affected_groups.get_or_init(|| groups))?,
        };
        let normalize = |column, operand| self.normalize_operand(requirement, column, operand).map(Some);
        verifier.verify_key_change(&normalize, Some(affected_groups), runner)
    }

    /// Returns the groups of each side whose canonical key has several representations. Only their matches can change,
    /// so a fix is counted on them alone. They belong to a near pair, or to two keys that both match already.
    fn find_affected_groups(&self, runner: &mut PlanRunner) -> Result<[KeyGroups; 2]> {
        let left = &self.sides[0];
        let matched_keys = left.groups.filter([self.is_left_key_matched.clone()]).plan;
        let canonical_key = self.build_canonical_key(left, runner)?;
        let rows = SideRows { name: String::new(), plan: matched_keys, key: canonical_key, location: None };
        let merged_keys = rows.group_by_key(&[], runner).filter_duplicates(runner);
        let (mut inputs, mut sources) = (vec![merged_keys.plan], vec![vec![merged_keys.key[0]]]);
        for pairs in &self.near_pairs {
            inputs.push(pairs.other_groups.plan.clone());
            sources.push(vec![pairs.hash_column]);
        }
        let hash = runner.add_column(Type::BigInt);
        let hashes =
            runner.materialize(LogicalPlan::new(LogicalNode::Union { columns: vec![hash], sources }, inputs))?;
        let [left, right] = self.sides.each_ref().map(|side| {
            let condition =
                Expr::compare(Comparison::Eq, runner.columns.to_expr(side.hash), runner.columns.to_expr(hash));
            let semi_join = Join::new_implicit(JoinKind::Semi, condition);
            side.groups.map_plan(|plan| plan.join(hashes.clone(), semi_join)).materialize(runner)
        });
        Ok([left?, right?])
    }

    /// Applies `requirement` to `operand`, which is one side of the key column at index `column`.
    fn normalize_operand(&self, requirement: RequiredNormalizations, column: usize, operand: Expr) -> Result<Expr> {
        match self.tolerances[column] {
            _ if requirement.0 & RequiredNormalizations::column_bit(column) == 0 => Ok(operand),
            Tolerance::None => Ok(operand),
            Tolerance::TimeOfDay => typing::build_cast(operand, Type::Date, false),
            Tolerance::Text => {
                let mut normalizations = requirement.normalizations();
                if operand.ty.is_number() {
                    let numeric = [Normalization::StripLeadingZeros, Normalization::RemovePunctuation];
                    normalizations.0 &= NormalizationSet::from_iter(numeric).0;
                }
                let text_index = self.find_columns(Tolerance::Text).take_while(|&index| index < column).count();
                let text = if operand.ty.is_text() { operand } else { typing::build_cast(operand, Type::TEXT, false)? };
                normalizations.build_expr(text, &self.prefixes[text_index])
            }
        }
    }
}
