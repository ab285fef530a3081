//! Accumulators with a fixed-size numeric state: sums, and the moments for a variance.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{Accumulator, GroupIds, NonNullGroups, fold_ranges};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, Interval, Values};

pub(in crate::exec::aggregate) fn create_overflow_error() -> Error {
    Error::new(ErrorKind::Value, "overflow: the sum is too large for its type")
        .with_help("to sum numbers approximately, cast them to DOUBLE")
}

/// A mergeable state. The default value is the state of zero rows.
pub(in crate::exec::aggregate) trait SumState: Copy + Default + Send {
    /// Returns the state of these rows followed by those of `next`, or `None` on overflow.
    fn checked_merge(self, next: Self) -> Option<Self>;

    /// Returns a function that reads one row of `columns`, which contain either input values or states.
    fn create_reader<'a>(columns: &[&'a Column]) -> impl Fn(usize) -> Self + 'a;

    fn to_values(states: Vec<Self>) -> Vec<Values>;
}

impl SumState for f64 {
    #[inline(always)]
    fn checked_merge(self, next: Self) -> Option<Self> {
        Some(self + next)
    }

    fn create_reader<'a>(columns: &[&'a Column]) -> impl Fn(usize) -> Self + 'a {
        let values = columns[0].as_floats();
        move |row| values[row]
    }

    fn to_values(states: Vec<Self>) -> Vec<Values> {
        vec![states.into()]
    }
}

impl SumState for i128 {
    #[inline(always)]
    fn checked_merge(self, next: Self) -> Option<Self> {
        self.checked_add(next)
    }

    fn create_reader<'a>(columns: &[&'a Column]) -> impl Fn(usize) -> Self + 'a {
        let column = columns[0];
        move |row| if let Values::Int(values) = &column.values { values[row].into() } else { column.as_int128s()[row] }
    }

    fn to_values(states: Vec<Self>) -> Vec<Values> {
        vec![states.into()]
    }
}

/// A packed interval.
#[derive(Clone, Copy, Default)]
pub(in crate::exec::aggregate) struct IntervalSum(i128);

impl SumState for IntervalSum {
    fn checked_merge(self, next: Self) -> Option<Self> {
        let (a, b) = (Interval::unpack(self.0), Interval::unpack(next.0));
        let (months, days) = (a.months.checked_add(b.months)?, a.days.checked_add(b.days)?);
        Interval { months, days, micros: a.micros.checked_add(b.micros)? }.pack().map(Self)
    }

    fn create_reader<'a>(columns: &[&'a Column]) -> impl Fn(usize) -> Self + 'a {
        let values = columns[0].as_int128s();
        move |row| Self(values[row])
    }

    fn to_values(states: Vec<Self>) -> Vec<Values> {
        i128::to_values(states.into_iter().map(|sum| sum.0).collect())
    }
}

/// Sums squared deviations from the mean instead of raw squares, which avoids catastrophic cancellation.
#[derive(Clone, Copy, Default)]
pub(in crate::exec::aggregate) struct Moments {
    pub count: f64,
    pub mean: f64,
    pub squared_deviations: f64,
}

impl SumState for Moments {
    #[inline(always)]
    fn checked_merge(self, next: Self) -> Option<Self> {
        let (count, mean_delta) = (self.count + next.count, next.mean - self.mean);
        let mean_shift = mean_delta * (next.count / count);
        Some(Self {
            count,
            mean: self.mean + mean_shift,
            squared_deviations: self.squared_deviations
                + next.squared_deviations
                + mean_delta * (mean_shift * self.count),
        })
    }

    fn create_reader<'a>(columns: &[&'a Column]) -> impl Fn(usize) -> Self + 'a {
        let (means, state_columns) = (
            columns[0],
            columns.get(1..3).map(|state_columns| (state_columns[0].as_floats(), state_columns[1].as_floats())),
        );
        move |row| {
            let mean = match &means.values {
                Values::Int(values) => values[row] as f64,
                Values::Int128(values) => values[row] as f64,
                _ => means.as_floats()[row],
            };
            let (count, squared_deviations) =
                state_columns.map_or((1.0, 0.0), |(counts, squared_deviations)| (counts[row], squared_deviations[row]));
            Self { count, mean, squared_deviations }
        }
    }

    fn to_values(states: Vec<Self>) -> Vec<Values> {
        let collect_field = |field: fn(&Self) -> f64| states.iter().map(field).collect::<Vec<_>>().into();
        vec![
            collect_field(|state| state.mean),
            collect_field(|state| state.count),
            collect_field(|state| state.squared_deviations),
        ]
    }
}

fn states_to_columns<T: SumState>(states: Vec<T>, nulls: Option<NullBuffer>) -> Vec<Column> {
    T::to_values(states).into_iter().map(|values| Column::new(values, nulls.clone())).collect()
}

#[derive(Default)]
pub(super) struct SumAccumulator<T> {
    states: Vec<T>,
    non_null_groups: NonNullGroups,
}

impl<T: SumState> Accumulator for SumAccumulator<T> {
    fn update(&mut self, groups: &GroupIds, values: &[&Column]) -> Result<()> {
        /// A single group is summed in this many independent partial sums, to break the dependency chain.
        const PARTIAL_SUM_COUNT: usize = 8;
        let (nulls, read_state) = (values[0].nulls.as_ref(), T::create_reader(values));
        self.non_null_groups.mark_groups(groups, nulls);
        groups.grow_states(&mut self.states);
        let (states, mut is_in_range) = (&mut self.states[..], true);
        let mut merge_into = |state: &mut T, next: T| match state.checked_merge(next) {
            Some(merged) => *state = merged,
            None => is_in_range = false,
        };
        let row_count = groups.ids.len();
        if groups.is_single_group() && nulls.is_none() && row_count >= 8 * PARTIAL_SUM_COUNT {
            let mut partial_sums = [T::default(); PARTIAL_SUM_COUNT];
            for iteration in 0..row_count / PARTIAL_SUM_COUNT {
                (0..PARTIAL_SUM_COUNT).for_each(|sum_index| {
                    merge_into(&mut partial_sums[sum_index], read_state(iteration * PARTIAL_SUM_COUNT + sum_index))
                });
            }
            let remainder = (row_count / PARTIAL_SUM_COUNT * PARTIAL_SUM_COUNT..row_count).map(read_state);
            partial_sums.into_iter().chain(remainder).for_each(|next| merge_into(&mut states[0], next));
        } else {
            groups.for_each_non_null(nulls, |row, group| merge_into(&mut states[group], read_state(row)));
        }
        if is_in_range { Ok(()) } else { Err(create_overflow_error()) }
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Vec<Column> {
        self.states.resize(group_count, T::default());
        states_to_columns(self.states, self.non_null_groups.finish(group_count))
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(&self.states[..])
    }
}

pub(super) fn merge_ranges<T: SumState>(states: &[&Column], ranges: &[Range<u32>]) -> Result<Vec<Column>> {
    let read_state = T::create_reader(states);
    let (mut sums, mut validity) = (Vec::with_capacity(ranges.len()), Vec::with_capacity(ranges.len()));
    let push_sum = |sum: Option<T>| {
        sums.push(sum.unwrap_or_default());
        validity.push(sum.is_some());
    };
    fold_ranges(ranges, |index| (!states[0].is_null(index)).then(|| read_state(index)), T::checked_merge, push_sum)?;
    Ok(states_to_columns(sums, Some(BooleanBuffer::collect_bool(validity.len(), |index| validity[index]).into())))
}
