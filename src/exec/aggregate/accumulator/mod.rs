//! Accumulators: the running states from which aggregates are computed.
//!
//! An accumulator consumes values and outputs the state of each group as columns. States can be merged, so the input
//! can be split in any way that preserves row order. For most accumulators a value is itself a valid state, and
//! merging is the same as updating.

mod arg_extremum;
mod count;
mod exact_sum;
mod string_agg;
mod sum;

use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer};

pub(super) use sum::{IntervalSum, Moments, SumState, create_overflow_error};

use crate::runtime::Result;
use crate::table::{Column, PhysicalType};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum AccumulatorKind {
    RowCount,
    /// Counting NULLs instead of values costs nothing for a column without NULLs.
    NullCount,
    /// The state has 64 bits while they suffice, and otherwise 128.
    ExactSum,
    FloatSum,
    IntervalSum,
    Moments,
    /// The first row without NULLs or, with an `Ordering`, the first such row whose last column is the minimum
    /// (`Less`) or maximum (`Greater`).
    ArgExtremum(Vec<PhysicalType>, Option<Ordering>),
    /// Concatenated texts with separators. The state also keeps the first text's unused separator, for merging.
    StringAgg,
}

/// The group ID of each row of a batch.
pub(in crate::exec) struct GroupIds<'a> {
    pub ids: &'a [u32],
    /// The groups that the batch introduces. Each occurs in `ids`, and every ID is less than `new_groups.end`.
    pub new_groups: Range<usize>,
}

pub(super) trait Accumulator: Send {
    fn update(&mut self, groups: &GroupIds, values: &[&Column]) -> Result<()>;

    fn merge(&mut self, groups: &GroupIds, states: &[&Column]) -> Result<()> {
        self.update(groups, states)
    }

    fn finish(self: Box<Self>, group_count: usize) -> Vec<Column>;

    fn memory_bytes(&self) -> usize;
}

impl AccumulatorKind {
    /// Returns the number of columns in the state.
    pub fn state_column_count(&self) -> usize {
        match self {
            Self::RowCount | Self::NullCount | Self::ExactSum | Self::FloatSum | Self::IntervalSum => 1,
            Self::StringAgg => 2,
            Self::Moments => 3,
            Self::ArgExtremum(physical_types, _) => physical_types.len(),
        }
    }

    pub fn create_accumulator(&self) -> Box<dyn Accumulator> {
        match self {
            Self::RowCount | Self::NullCount => Box::<count::Count>::default(),
            Self::ExactSum => Box::<exact_sum::ExactSum>::default(),
            Self::FloatSum => Box::<sum::SumAccumulator<f64>>::default(),
            Self::IntervalSum => Box::<sum::SumAccumulator<IntervalSum>>::default(),
            Self::Moments => Box::<sum::SumAccumulator<Moments>>::default(),
            Self::ArgExtremum(physical_types, extremum) => {
                Box::new(arg_extremum::ArgExtremum::new(physical_types, *extremum))
            }
            Self::StringAgg => Box::<string_agg::StringAgg>::default(),
        }
    }

    /// Returns the merged state of each of the `ranges` of `states`. The starts and the ends of the non-empty ranges
    /// must be non-decreasing.
    pub fn merge_ranges(&self, states: &[&Column], ranges: &[Range<u32>]) -> Result<Vec<Column>> {
        match self {
            Self::RowCount | Self::NullCount => Ok(vec![count::merge_ranges(states[0], ranges)]),
            Self::ExactSum => sum::merge_ranges::<i128>(states, ranges),
            Self::FloatSum => sum::merge_ranges::<f64>(states, ranges),
            Self::IntervalSum => sum::merge_ranges::<IntervalSum>(states, ranges),
            Self::Moments => sum::merge_ranges::<Moments>(states, ranges),
            Self::ArgExtremum(_, extremum) => arg_extremum::merge_ranges(states, *extremum, ranges),
            Self::StringAgg => string_agg::merge_ranges(states, ranges),
        }
    }
}

impl GroupIds<'_> {
    /// Returns whether all rows belong to group 0.
    fn is_single_group(&self) -> bool {
        self.new_groups.end == 1
    }

    /// Extends `states` with default values to cover all these groups.
    fn grow_states<T: Clone + Default>(&self, states: &mut Vec<T>) {
        states.resize(states.len().max(self.new_groups.end), T::default());
    }

    /// Calls `visit` with the index and group ID of each row that is valid in `nulls`.
    #[inline(always)]
    pub(super) fn for_each_non_null(&self, nulls: Option<&NullBuffer>, mut visit: impl FnMut(usize, usize)) {
        match nulls {
            None => self.ids.iter().enumerate().for_each(|(row, &id)| visit(row, id as usize)),
            Some(nulls) => nulls.valid_indices().for_each(|row| visit(row, self.ids[row] as usize)),
        }
    }
}

/// Tracks the groups that have had a non-NULL value. There is no per-row work until the first NULL.
#[derive(Default)]
struct NonNullGroups {
    /// Every group with a lower ID has had a value.
    prefix_len: usize,
    has_value: Vec<bool>,
}

impl NonNullGroups {
    fn mark_groups(&mut self, groups: &GroupIds, nulls: Option<&NullBuffer>) {
        if nulls.is_none() && self.prefix_len >= groups.new_groups.start {
            self.prefix_len = self.prefix_len.max(groups.new_groups.end);
        } else if self.prefix_len < groups.new_groups.end {
            groups.grow_states(&mut self.has_value);
            groups.for_each_non_null(nulls, |_, group| self.has_value[group] = true);
            self.prefix_len += self.has_value[self.prefix_len..].iter().take_while(|&&has_value| has_value).count();
        }
    }

    fn finish(self, group_count: usize) -> Option<NullBuffer> {
        let is_non_null = |group| group < self.prefix_len || self.has_value.get(group) == Some(&true);
        (self.prefix_len < group_count).then(|| BooleanBuffer::collect_bool(group_count, is_non_null).into())
    }
}

/// Calls `emit` with the fold of the items in each of `ranges`, in linear time and without an inverse operation.
///
/// This is the two-stack algorithm. A range consists of a suffix of the items before `middle` and a prefix of those
/// after it. The prefix grows with the range's end. When the start passes `middle`, `middle` moves to the end and the
/// suffixes are recomputed, which happens once per item.
#[inline(always)]
fn fold_ranges<S: Copy>(
    ranges: &[Range<u32>],
    get_item: impl Fn(usize) -> Option<S>,
    combine: impl Fn(S, S) -> Option<S>,
    mut emit: impl FnMut(Option<S>),
) -> Result<()> {
    let combine_optional = |first: Option<S>, second: Option<S>| match (first, second) {
        (Some(first), Some(second)) => combine(first, second).map(Some).ok_or_else(create_overflow_error),
        _ => Ok(first.or(second)),
    };
    let (mut suffixes, mut middle, mut prefix, mut end) = (Vec::new(), 0, None, 0);
    for range in ranges {
        let start = range.start as usize;
        if range.is_empty() {
            emit(None);
            continue;
        }
        if start > middle {
            suffixes.clear();
            for index in (start..end).rev() {
                suffixes.push(combine_optional(get_item(index), suffixes.last().copied().flatten())?);
            }
            end = end.max(start);
            (middle, prefix) = (end, None);
        }
        while end < range.end as usize {
            prefix = combine_optional(prefix, get_item(end))?;
            end += 1;
        }
        emit(if start < middle { combine_optional(suffixes[middle - 1 - start], prefix)? } else { prefix });
    }
    Ok(())
}
