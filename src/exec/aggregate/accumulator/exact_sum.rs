//! The accumulator for exact sums of integers and decimals.

use super::count::MAX_VECTORIZED_GROUPS;
use super::{Accumulator, GroupIds, NonNullGroups, create_overflow_error};
use crate::runtime::Result;
use crate::runtime::cpu::run_vectorized;
use crate::table::{Column, Values};

/// A group's sum is `sums_i64 + sums_i128`. The latter is used only for 128-bit input and when the former overflows.
#[derive(Default)]
pub(super) struct ExactSum {
    sums_i64: Vec<i64>,
    sums_i128: Vec<i128>,
    non_null_groups: NonNullGroups,
}

impl Accumulator for ExactSum {
    fn update(&mut self, groups: &GroupIds, values: &[&Column]) -> Result<()> {
        let nulls = values[0].nulls.as_ref();
        self.non_null_groups.mark_groups(groups, nulls);
        groups.grow_states(&mut self.sums_i64);
        let (sums_i64, sums_i128) = (&mut self.sums_i64[..groups.new_groups.end], &mut self.sums_i128);
        let mut is_in_range = true;
        let mut add_i128 = |group: usize, value: i128| {
            if sums_i128.len() <= group {
                groups.grow_states(sums_i128);
            }
            let has_overflowed;
            (sums_i128[group], has_overflowed) = sums_i128[group].overflowing_add(value);
            is_in_range &= !has_overflowed;
        };
        let mut add_i64 = |group: usize, value: i64| match sums_i64[group].checked_add(value) {
            Some(sum) => sums_i64[group] = sum,
            None => add_i128(group, i128::from(std::mem::take(&mut sums_i64[group])) + i128::from(value)),
        };
        match &values[0].values {
            Values::Int(values) => match nulls.map_or_else(|| try_sum_vectorized(groups, values), |_| None) {
                Some(sums) => (0..groups.new_groups.end).for_each(|group| add_i64(group, sums[group])),
                None => {
                    let values = &values[..groups.ids.len()];
                    groups.for_each_non_null(nulls, |row, group| add_i64(group, values[row]));
                }
            },
            _ => {
                let values = &values[0].as_int128s()[..groups.ids.len()];
                groups.for_each_non_null(nulls, |row, group| add_i128(group, values[row]));
            }
        }
        if is_in_range { Ok(()) } else { Err(create_overflow_error()) }
    }

    fn finish(self: Box<Self>, group_count: usize) -> Vec<Column> {
        let Self { mut sums_i64, mut sums_i128, non_null_groups } = *self;
        sums_i64.resize(group_count, 0);
        if sums_i128.is_empty() {
            return vec![Column::new(sums_i64, non_null_groups.finish(group_count))];
        }
        sums_i128.resize(group_count, 0);
        // A saturated sum far exceeds 38 digits, so the finalizer rejects it.
        sums_i128
            .iter_mut()
            .zip(sums_i64)
            .for_each(|(sum_i128, sum_i64)| *sum_i128 = sum_i128.saturating_add(sum_i64.into()));
        vec![Column::new(sums_i128, non_null_groups.finish(group_count))]
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(&self.sums_i64[..]) + size_of_val(&self.sums_i128[..])
    }
}

/// Returns each group's sum, or `None` if there are over [`MAX_VECTORIZED_GROUPS`] groups or a sum could overflow.
fn try_sum_vectorized(groups: &GroupIds, values: &[i64]) -> Option<[i64; MAX_VECTORIZED_GROUPS]> {
    #[inline(always)]
    fn sum_groups<const GROUP_COUNT: usize>(group_ids: &[u32], values: &[i64]) -> Option<[i64; MAX_VECTORIZED_GROUPS]> {
        let (mut sums, mut magnitudes) = ([0i64; MAX_VECTORIZED_GROUPS], 0);
        for (&id, &value) in group_ids.iter().zip(values) {
            magnitudes |= value.unsigned_abs();
            for (group, sum) in sums[..GROUP_COUNT].iter_mut().enumerate() {
                *sum = sum.wrapping_add(if GROUP_COUNT == 1 || id == group as u32 { value } else { 0 });
            }
        }
        magnitudes.checked_mul(values.len() as u64).is_some_and(|max_sum| max_sum <= i64::MAX as u64).then_some(sums)
    }
    run_vectorized(
        #[inline(always)]
        || match groups.new_groups.end {
            ..=1 => sum_groups::<1>(groups.ids, values),
            2..=4 => sum_groups::<4>(groups.ids, values),
            5..=MAX_VECTORIZED_GROUPS => sum_groups::<MAX_VECTORIZED_GROUPS>(groups.ids, values),
            _ => None,
        },
    )
}
