//! The accumulator for `string_agg`.

use std::ops::Range;

use super::{Accumulator, GroupIds};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Column, TextBuilder};

/// The maximum length of a text value.
const MAX_TEXT_BYTES: usize = i32::MAX as usize;

/// Stores, for each group, its concatenated values, each preceded by its separator, and the first separator's length.
#[derive(Default)]
pub(super) struct StringAgg {
    states: Vec<Option<(Vec<u8>, usize)>>,
    text_bytes: usize,
}

impl StringAgg {
    fn append_row(&mut self, group: usize, values: &[&Column], row: usize) {
        let separator = if values[1].is_null(row) { &[] } else { values[1].as_text().get_bytes(row) };
        let (buffer, _) = self.states[group].get_or_insert_with(|| (Vec::new(), separator.len()));
        for bytes in [separator, values[0].as_text().get_bytes(row)] {
            if buffer.len() <= MAX_TEXT_BYTES {
                buffer.extend_from_slice(bytes);
                self.text_bytes += bytes.len();
            }
        }
    }

    fn check_lengths(&self, mut group_ids: impl Iterator<Item = usize>) -> Result<()> {
        let is_too_long =
            |group: usize| self.states[group].as_ref().is_some_and(|(buffer, _)| buffer.len() > MAX_TEXT_BYTES);
        if self.text_bytes > MAX_TEXT_BYTES && group_ids.any(is_too_long) {
            let error = Error::new(ErrorKind::Limit, "the result of string_agg would exceed 2 GiB");
            return Err(error.with_help("aggregate fewer rows in each group"));
        }
        Ok(())
    }
}

impl Accumulator for StringAgg {
    fn update(&mut self, groups: &GroupIds, values: &[&Column]) -> Result<()> {
        groups.grow_states(&mut self.states);
        groups.for_each_non_null(values[0].nulls.as_ref(), |row, group| self.append_row(group, values, row));
        self.check_lengths(groups.ids.iter().map(|&id| id as usize))
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Vec<Column> {
        self.states.resize(group_count, None);
        let nulls = self.states.iter().map(Option::is_some).collect();
        let (mut texts, mut separators) =
            (TextBuilder::with_capacity(group_count, self.text_bytes), TextBuilder::default());
        for (buffer, separator_len) in self.states.into_iter().map(Option::unwrap_or_default) {
            separators.push(&buffer[..separator_len]);
            texts.push(&buffer[separator_len..]);
        }
        vec![Column::new(texts.finish(), Some(nulls)), Column::new(separators.finish(), None)]
    }

    fn memory_bytes(&self) -> usize {
        // A vector that grows by doubling has a capacity of up to twice its length.
        size_of_val(&self.states[..]) + 2 * self.text_bytes
    }
}

/// Concatenates each of the `ranges` of `states`, in time proportional to the size of the result.
pub(super) fn merge_ranges(states: &[&Column], ranges: &[Range<u32>]) -> Result<Vec<Column>> {
    let non_null_rows: Vec<u32> = (0..states[0].len() as u32).filter(|&row| !states[0].is_null(row as usize)).collect();
    let mut accumulator = Box::new(StringAgg { states: vec![None; ranges.len()], text_bytes: 0 });
    for (group, range) in ranges.iter().enumerate() {
        let rows_in_range = non_null_rows[non_null_rows.partition_point(|&row| row < range.start)..]
            .iter()
            .take_while(|&&row| row < range.end);
        rows_in_range.for_each(|&row| accumulator.append_row(group, states, row as usize));
        accumulator.check_lengths(group..=group)?;
    }
    Ok(accumulator.finish(ranges.len()))
}
