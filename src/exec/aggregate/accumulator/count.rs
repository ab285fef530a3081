//! The accumulator that counts rows or NULLs.

use std::ops::Range;

use super::{Accumulator, GroupIds};
use crate::runtime::Result;
use crate::runtime::cpu::run_vectorized;
use crate::table::Column;

/// Up to this many groups, one SIMD pass per group is faster than row-by-row updates, each of which depends on the
/// previous one.
pub(super) const MAX_VECTORIZED_GROUPS: usize = 6;

/// Counts the rows of each group if it has no argument, and otherwise the argument's NULLs.
#[derive(Default)]
pub(super) struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, groups: &GroupIds, values: &[&Column]) -> Result<()> {
        let nulls = values.first().map(|column| column.nulls.as_ref());
        if nulls == Some(None) {
            return Ok(());
        }
        groups.grow_states(&mut self.0);
        let counts = &mut self.0[..groups.new_groups.end];
        match nulls.flatten() {
            Some(nulls) if groups.is_single_group() => counts[0] += nulls.null_count() as i64,
            Some(nulls) => (!nulls.inner()).set_indices().for_each(|row| counts[groups.ids[row] as usize] += 1),
            None if groups.is_single_group() => counts[0] += groups.ids.len() as i64,
            None if counts.len() <= 2 * MAX_VECTORIZED_GROUPS => run_vectorized(
                #[inline(always)]
                || {
                    for (group, count) in (0..).zip(counts) {
                        *count += i64::from(groups.ids.iter().fold(0, |sum, &id| sum + u32::from(id == group)));
                    }
                },
            ),
            None => groups.for_each_non_null(None, |_, group| counts[group] += 1),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &GroupIds, states: &[&Column]) -> Result<()> {
        groups.grow_states(&mut self.0);
        let (counts, partial_counts) = (&mut self.0[..], states[0].as_ints());
        groups.for_each_non_null(None, |row, group| counts[group] += partial_counts[row]);
        Ok(())
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Vec<Column> {
        self.0.resize(group_count, 0);
        vec![Column::new(self.0, None)]
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

pub(super) fn merge_ranges(counts: &Column, ranges: &[Range<u32>]) -> Column {
    let mut prefix_sums = vec![0];
    prefix_sums.extend(counts.as_ints().iter().scan(0, |sum, count| {
        *sum += count;
        Some(*sum)
    }));
    let count_range = |range: &Range<u32>| prefix_sums[range.end as usize] - prefix_sums[range.start as usize];
    Column::new(ranges.iter().map(count_range).collect::<Vec<i64>>(), None)
}
