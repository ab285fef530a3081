//! The accumulator that selects one row per group: the first, or the one with the minimum or maximum value.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::NullBuffer;

use super::{Accumulator, GroupIds, fold_ranges};
use crate::exec::aggregate::state_vector::{StateVector, widen_booleans};
use crate::runtime::Result;
use crate::table::{Column, Encoded, PhysicalType, SelectionVector};

pub(super) struct ArgExtremum {
    /// The selected row of each group, by column. Rows are compared by the last column.
    state_vectors: Vec<StateVector>,
    extremum: Option<Ordering>,
}

impl ArgExtremum {
    pub fn new(physical_types: &[PhysicalType], extremum: Option<Ordering>) -> Self {
        Self {
            state_vectors: physical_types.iter().map(|&physical_type| StateVector::new(physical_type)).collect(),
            extremum,
        }
    }
}

impl Accumulator for ArgExtremum {
    fn update(&mut self, groups: &GroupIds, values: &[&Column]) -> Result<()> {
        let nulls = values.iter().fold(None, |nulls, column| NullBuffer::union(nulls.as_ref(), column.nulls.as_ref()));
        let values: Vec<Column> = values.iter().map(|column| widen_booleans(column)).collect();
        self.state_vectors.iter_mut().for_each(|state_vector| state_vector.grow(groups.new_groups.end));
        let (ordering_column, payload_columns) =
            self.state_vectors.split_last_mut().expect("ArgExtremum has at least one column");
        if payload_columns.is_empty() {
            ordering_column.update_extrema_branchless(groups, &values[0].values, nulls.as_ref(), self.extremum);
            return Ok(());
        }
        let mut updated_rows = Vec::with_capacity(groups.ids.len());
        ordering_column.update_extrema(
            groups,
            &values[values.len() - 1].values,
            nulls.as_ref(),
            self.extremum,
            |row| updated_rows.push(row as u32),
        );
        payload_columns
            .iter_mut()
            .zip(&values)
            .for_each(|(state_vector, column)| state_vector.set_values(groups.ids, column, &updated_rows));
        Ok(())
    }

    fn finish(self: Box<Self>, group_count: usize) -> Vec<Column> {
        let finish_vector = |mut state_vector: StateVector| {
            state_vector.grow(group_count);
            state_vector.finish()
        };
        self.state_vectors.into_iter().map(finish_vector).collect()
    }

    fn memory_bytes(&self) -> usize {
        self.state_vectors.iter().map(StateVector::memory_bytes).sum()
    }
}

pub(super) fn merge_ranges(
    states: &[&Column],
    extremum: Option<Ordering>,
    ranges: &[Range<u32>],
) -> Result<Vec<Column>> {
    let ordering_column = states[states.len() - 1];
    let select_better_row = |first: usize, second: usize| {
        let is_second_better = extremum
            .is_some_and(|extremum| ordering_column.values.compare(second, &ordering_column.values, first) == extremum);
        Some(if is_second_better { second } else { first })
    };
    let mut row_indices = Vec::with_capacity(ranges.len());
    let push_row = |row: Option<usize>| row_indices.push(row.map_or(SelectionVector::NULL_INDEX, |row| row as u32));
    fold_ranges(ranges, |index| (!ordering_column.is_null(index)).then_some(index), select_better_row, push_row)?;
    let selection = SelectionVector::from_nullable(row_indices);
    Ok(states.iter().map(|&state| Encoded::from(state.clone()).take(&selection).decode()).collect())
}
