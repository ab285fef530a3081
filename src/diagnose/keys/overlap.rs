//! Measures the overlap between the values of two candidate keys, and scores it as evidence of a reference.

use std::sync::Arc;

use super::value_counts::{CandidateKey, ValueCounts};
use super::{KeyMatch, NameMatch};
use crate::diagnose::runner::{PlanRunner, build_sum};
use crate::diagnose::{Cardinality, MIN_KEY_UNIQUENESS};
use crate::plan::AggregateFunction::{Count, Max};
use crate::plan::{Aggregate, ColumnRegistry, Comparison, Expr, Join, JoinKind, LogicalNode};
use crate::runtime::{Context, Result};
use crate::sql::typing;
use crate::table::Type;

/// The fraction of a referencing key's rows that must find their value in the referenced key.
pub const MIN_MATCHED_FRACTION: f64 = 0.5;
/// The part of a reference's score that depends on the fraction of the referenced values that it uses.
const COVERAGE_WEIGHT: f64 = 0.4;
/// Multiplies the score of two unique keys with no other evidence, such as two independent row numbers.
const SEQUENCE_PENALTY: f64 = 0.5;
/// A column of integers up to this value is a flag or an enumeration.
const MAX_FLAG_VALUE: u64 = 2;
/// Integers up to this value, or up to twice a key's number of values, occur in that key by coincidence.
const MAX_SMALL_INTEGER: u64 = 9_999;
/// The number of shared values that is evidence without related names, unless they are small integers or dates.
const MIN_SHARED_VALUES: u64 = 3;
/// The number of shared small integers or dates that is evidence together with weakly related names.
const MIN_SHARED_SMALL_VALUES: u64 = 10;

/// Two candidate keys that have values in common.
#[derive(Debug, Clone)]
pub struct KeyOverlap {
    pub candidates: [Arc<CandidateKey>; 2],
    pub shared_value_count: u64,
    /// The maximum of the shared values, if they are all integers.
    pub max_shared_integer: Option<u64>,
    pub matched_row_counts: [u64; 2],
    /// For each side, whether some shared value occurs in more than one row.
    pub has_duplicates: [bool; 2],
}

/// Compares every candidate key of `left` with every one of `right`. Returns the overlapping pairs in column order.
pub fn find_overlaps(tables: [&ValueCounts; 2], context: &Context) -> Result<Vec<KeyOverlap>> {
    let runner = &mut PlanRunner::new(ColumnRegistry::default(), context);
    let scans = tables.map(|table| table.build_scan(runner));
    let sides @ [left, right] = scans.each_ref();
    let equal = |(&a, &b)| Expr::compare(Comparison::Eq, runner.columns.to_expr(a), runner.columns.to_expr(b));
    let condition = Expr::from_conjuncts(left.text_columns.iter().zip(&right.text_columns).map(equal));
    let integer = typing::build_cast(runner.columns.to_expr(left.text_columns[0]), Type::BigInt, true)?;
    let mut aggregates = vec![runner.define_aggregate(Count, &[])];
    for function in [Count, Max] {
        aggregates.push((runner.add_column(Type::BigInt), Aggregate::new(function, [integer.clone()], Type::BigInt)));
    }
    for side in sides {
        let sum = build_sum(runner.columns.to_expr(side.count_column))?;
        aggregates.extend([(runner.add_column(sum.ty), sum), runner.define_aggregate(Max, &[side.count_column])]);
    }
    let [shared_count, integer_count, max_integer, left_rows, left_max_count, right_rows, right_max_count] =
        std::array::from_fn(|index| aggregates[index].0);
    let keys = sides.map(|side| runner.pass_through(side.candidate_column)).into();
    let pairs = left.plan.clone().join(right.plan.clone(), Join::new_implicit(JoinKind::Inner, condition));
    let totals = pairs.with_parent(LogicalNode::Aggregate { keys, aggregates });

    let mut records = runner.collect_records(totals.clone(), &totals.output_columns())?;
    records.sort_by_key(|record| sides.map(|side| record.get_u64(side.candidate_column)));
    let overlaps = records.iter().map(|record| KeyOverlap {
        candidates: [0, 1]
            .map(|side| Arc::clone(&tables[side].candidates[record.get_u64(sides[side].candidate_column) as usize])),
        shared_value_count: record.get_u64(shared_count),
        max_shared_integer: (record[integer_count] == record[shared_count]).then(|| record.get_u64(max_integer)),
        matched_row_counts: [left_rows, right_rows].map(|id| record.get_u64(id)),
        has_duplicates: [left_max_count, right_max_count].map(|id| record.get_u64(id) > 1),
    });
    // When a table is compared with itself, each column trivially overlaps itself. Only self-references matter.
    let is_same_table = Arc::ptr_eq(&tables[0].table, &tables[1].table) || tables[0].name == tables[1].name;
    Ok(overlaps
        .filter(|overlap| !is_same_table || overlap.candidates[0].columns != overlap.candidates[1].columns)
        .collect())
}

impl KeyOverlap {
    /// Returns a score from 0 to 2: up to 1 for the values, and up to 1 for the names, weighted by value agreement.
    pub fn compute_score(&self) -> f64 {
        let value_score = self.compute_reference_score(0).max(self.compute_reference_score(1));
        let name_weight = self.compare_names().to_weight();
        let are_both_sequences = name_weight == 0.0
            && self.has_common_values()
            && self.candidates.iter().all(|candidate| candidate.distinct_count == candidate.row_count);
        value_score * if are_both_sequences { SEQUENCE_PENALTY } else { 1.0 } + self.compute_agreement() * name_weight
    }

    /// Scores the pair as one column of a composite key, where neither side needs to be unique.
    pub fn compute_component_score(&self) -> f64 {
        self.compute_agreement() * (NameMatch::Same.to_weight() + self.compare_names().to_weight())
    }

    /// Returns the geometric mean of the two sides' matched fractions, from 0 to 1.
    fn compute_agreement(&self) -> f64 {
        (self.compute_matched_fraction(0) * self.compute_matched_fraction(1)).sqrt()
    }

    /// Scores, from 0 to 1, how well the values of `source_side` fit a foreign key to the other side.
    fn compute_reference_score(&self, source_side: usize) -> f64 {
        let coverage_factor = 1.0 - COVERAGE_WEIGHT * (1.0 - self.compute_coverage(1 - source_side));
        self.compute_matched_fraction(source_side)
            * self.candidates[1 - source_side].compute_uniqueness()
            * coverage_factor
    }

    /// Returns the fraction of the rows of `side` that have a match.
    pub fn compute_matched_fraction(&self, side: usize) -> f64 {
        self.matched_row_counts[side] as f64 / self.candidates[side].row_count as f64
    }

    /// Returns the fraction of the distinct values of `side` that are shared.
    fn compute_coverage(&self, side: usize) -> f64 {
        self.shared_value_count as f64 / self.candidates[side].distinct_count as f64
    }

    /// Compares the column names. A two-column key takes its stronger match, unless either pair is unrelated.
    pub fn compare_names(&self) -> NameMatch {
        let [left, right] = &self.candidates;
        let matches = left.normalized_names.iter().zip(&right.normalized_names).map(|(a, b)| a.compare(b));
        matches
            .reduce(|a, b| if a.min(b) < NameMatch::Same { a.min(b) } else { a.max(b) })
            .unwrap_or(NameMatch::Unrelated)
    }

    /// Returns whether the shared values are dates or small integers, which unrelated columns also share. The column
    /// type is irrelevant, because a text key with values such as `1` and `7A` contains the same integers.
    pub fn has_common_values(&self) -> bool {
        let max_distinct_count = self.candidates[0].distinct_count.max(self.candidates[1].distinct_count);
        self.candidates[0].has_only_dates
            || self.max_shared_integer.is_some_and(|max| max <= MAX_SMALL_INTEGER.max(2 * max_distinct_count))
    }

    /// Returns whether one key repeats a few flag values, which are all that the keys share, and the names differ.
    pub fn is_flag(&self) -> bool {
        let is_flag_column =
            |side: usize| self.has_duplicates[side] && self.candidates[side].distinct_count <= MAX_FLAG_VALUE + 1;
        self.max_shared_integer.is_some_and(|max| max <= MAX_FLAG_VALUE)
            && (0..2).any(is_flag_column)
            && self.compare_names() < NameMatch::Same
    }

    pub fn is_unique_on(&self, side: usize) -> bool {
        self.candidates[side].compute_uniqueness() >= MIN_KEY_UNIQUENESS
    }

    /// Returns the sides on which the columns of `self` and `other` are not unique alone, but could be together.
    pub fn find_jointly_unique_sides(&self, other: &Self) -> Vec<usize> {
        let are_distinct_columns = self.candidates.iter().zip(&other.candidates).all(|(a, b)| a.columns != b.columns);
        let is_jointly_unique = |&side: &usize| {
            let (a, b) = (&self.candidates[side], &other.candidates[side]);
            let max_distinct_count = a.distinct_count as f64 * b.distinct_count as f64;
            a.distinct_count < a.row_count
                && b.distinct_count < b.row_count
                && max_distinct_count >= MIN_KEY_UNIQUENESS * a.row_count.min(b.row_count) as f64
        };
        (0..2).filter(|_| are_distinct_columns).filter(is_jointly_unique).collect()
    }

    /// Swaps the sides if necessary, so that the referencing key is first and the referenced key second.
    pub fn orient_as_reference(mut self) -> Self {
        if self.compute_reference_score(1) > self.compute_reference_score(0) {
            self.candidates.reverse();
            self.matched_row_counts.reverse();
            self.has_duplicates.reverse();
        }
        self
    }

    /// Returns whether the values of the first key fit a reference to the second, whether or not by coincidence.
    pub fn fits_reference(&self) -> bool {
        self.is_unique_on(1) && self.compute_matched_fraction(0) >= MIN_MATCHED_FRACTION
    }

    /// Returns whether the names or the values show that a reference from the first key is not a coincidence.
    pub fn has_reference_evidence(&self) -> bool {
        let (name_match, source) = (self.compare_names(), &self.candidates[0]);
        if name_match.indicates_key() || source.columns.len() > 1 {
            return name_match >= NameMatch::Same;
        }
        let has_many_values = self.shared_value_count >= MIN_SHARED_SMALL_VALUES;
        if !self.has_common_values() {
            let is_text = self.max_shared_integer.is_none();
            return is_text && name_match > NameMatch::Unrelated
                || self.shared_value_count >= MIN_SHARED_VALUES && (is_text || source.looks_like_foreign_key())
                || has_many_values;
        }
        let fills_target = source.looks_like_foreign_key() && self.compute_coverage(1) >= MIN_MATCHED_FRACTION;
        has_many_values && (name_match == NameMatch::Same || fills_target && self.is_contained())
    }

    /// Returns whether either key references the other, with evidence.
    pub fn is_confident_reference(&self) -> bool {
        let reference = self.clone().orient_as_reference();
        reference.fits_reference() && reference.has_reference_evidence()
    }

    /// Returns whether the first key could be a foreign key whose name does not tell its target.
    pub fn is_plausible(&self) -> bool {
        self.candidates[0].looks_like_foreign_key() && self.is_contained() && !self.is_flag()
    }

    /// Returns whether nearly every value of the first key occurs in the second.
    fn is_contained(&self) -> bool {
        self.compute_coverage(0) >= MIN_KEY_UNIQUENESS
    }

    /// Converts to the public form. `format_name` builds a display name from a table name and a column name.
    pub fn to_key_match(&self, format_name: impl Fn(&str, &str) -> String) -> KeyMatch {
        let columns = self
            .candidates
            .each_ref()
            .map(|candidate| candidate.names.iter().map(|column| format_name(&candidate.table, column)).collect());
        KeyMatch {
            columns,
            matched: self.matched_row_counts,
            cardinality: Cardinality::from_many_flags(self.has_duplicates),
        }
    }
}
