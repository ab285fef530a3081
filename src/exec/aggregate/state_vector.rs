//! A growable, mutable column with one nullable value per group.

use std::cmp::Ordering;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::accumulator::GroupIds;
use crate::runtime::cpu::run_vectorized;
use crate::table::{Column, PhysicalType, Text, Values, View, to_float_sort_key};

/// Converts a boolean `column` to integers, as [`StateVector`] stores it. Other columns are returned unchanged.
pub(super) fn widen_booleans(column: &Column) -> Column {
    match &column.values {
        Values::Bool(collect_bits) => {
            Column::new(collect_bits.iter().map(i64::from).collect::<Vec<_>>(), column.nulls.clone())
        }
        _ => column.clone(),
    }
}

pub(super) struct StateVector {
    physical_type: PhysicalType,
    storage: Storage,
    validity: Vec<bool>,
}

enum Storage {
    Int(Vec<i64>),
    Int128(Vec<i128>),
    Float(Vec<f64>),
    Text(StringHeap),
}

/// Matches the storage against input values of the same physical type. Evaluates `$numbers` with the stored numbers,
/// the input numbers and a function that returns a number's sort key; for text, evaluates `$text`.
macro_rules! match_storage {
    ($storage:expr, $values:expr, |$states:ident, $input:ident, $sort_key:pat_param| $numbers:expr, $text:expr) => {
        match ($storage, $values) {
            (Storage::Int($states), Values::Int($input)) => {
                let ($input, $sort_key) = (&$input[..], |value: i64| value);
                $numbers
            }
            (Storage::Int128($states), Values::Int128($input)) => {
                let ($input, $sort_key) = (&$input[..], |value: i128| value);
                $numbers
            }
            (Storage::Float($states), Values::Float($input)) => {
                let ($input, $sort_key) = (&$input[..], to_float_sort_key);
                $numbers
            }
            (Storage::Text($states), Values::Text($input)) => $text,
            _ => unreachable!("the input has the state vector's physical type"),
        }
    };
}

impl StateVector {
    pub fn new(physical_type: PhysicalType) -> Self {
        let storage = match physical_type {
            PhysicalType::Bool | PhysicalType::Int => Storage::Int(Vec::new()),
            PhysicalType::Int128 => Storage::Int128(Vec::new()),
            PhysicalType::Float => Storage::Float(Vec::new()),
            PhysicalType::Text => Storage::Text(StringHeap::default()),
        };
        Self { physical_type, storage, validity: Vec::new() }
    }

    /// Appends NULLs until the length is at least `len`.
    pub fn grow(&mut self, len: usize) {
        let len = len.max(self.validity.len());
        self.validity.resize(len, false);
        match &mut self.storage {
            Storage::Int(states) => states.resize(len, 0),
            Storage::Int128(states) => states.resize(len, 0),
            Storage::Float(states) => states.resize(len, 0.0),
            Storage::Text(strings) => strings.views.resize(len, 0),
        }
    }

    pub fn extend(&mut self, column: &Column, row_indices: &[u32]) {
        let row_indices = row_indices.iter().map(|&row| row as usize);
        match &column.nulls {
            Some(nulls) => self.validity.extend(row_indices.clone().map(|row| nulls.is_valid(row))),
            None => self.validity.resize(self.validity.len() + row_indices.len(), true),
        }
        match_storage!(
            &mut self.storage,
            &column.values,
            |states, input, _| states.extend(row_indices.map(|row| input[row])),
            for row in row_indices {
                let view = if column.is_null(row) { 0 } else { states.copy_string(input, &input.views()[row]) };
                states.views.push(view);
            }
        );
    }

    /// Stores `column[row]` at index `group_ids[row]`, for each row of `row_indices`. The values must not be NULL.
    pub fn set_values(&mut self, group_ids: &[u32], column: &Column, row_indices: &[u32]) {
        let group_row_pairs = || row_indices.iter().map(|&row| (group_ids[row as usize] as usize, row as usize));
        group_row_pairs().for_each(|(index, _)| self.validity[index] = true);
        match_storage!(
            &mut self.storage,
            &column.values,
            |states, input, _| group_row_pairs().for_each(|(index, row)| states[index] = input[row]),
            group_row_pairs().for_each(|(index, row)| states.set_string(index, input, row))
        );
    }

    /// Stores each non-NULL value if its group has none yet, or if it compares to the group's value as `extremum`
    /// (`Less` for a minimum, `Greater` for a maximum). Calls `on_update` with the row of each stored value.
    #[inline(always)]
    pub fn update_extrema(
        &mut self,
        groups: &GroupIds,
        values: &Values,
        nulls: Option<&NullBuffer>,
        extremum: Option<Ordering>,
        mut on_update: impl FnMut(usize),
    ) {
        let validity = &mut self.validity[..];
        macro_rules! update_groups {
            (|$row:ident, $group:ident| $ordering:expr, $update:expr) => {
                groups.for_each_non_null(nulls, |$row, $group| {
                    if !validity[$group] || extremum.is_some_and(|extremum| $ordering == extremum) {
                        validity[$group] = true;
                        $update;
                        on_update($row);
                    }
                })
            };
        }
        match_storage!(
            &mut self.storage,
            values,
            |states, input, sort_key| {
                let states = &mut states[..];
                if !(*validity == [true]
                    && extremum
                        .is_none_or(|extremum| is_still_extremum(input, sort_key, sort_key(states[0]), extremum)))
                {
                    update_groups!(
                        |row, group| sort_key(input[row]).cmp(&sort_key(states[group])),
                        states[group] = input[row]
                    );
                }
            },
            if !(*validity == [true] && extremum.is_none_or(|extremum| states.is_still_extremum(input, 0, extremum))) {
                update_groups!(
                    |row, group| states.compare_at(input, &input.views()[row], group),
                    states.set_string(group, input, row)
                );
            }
        );
    }

    /// Updates like [`Self::update_extrema`], without a callback. With many groups the comparison is hard to predict,
    /// so integers are updated without a branch.
    pub fn update_extrema_branchless(
        &mut self,
        groups: &GroupIds,
        values: &Values,
        nulls: Option<&NullBuffer>,
        extremum: Option<Ordering>,
    ) {
        let (Storage::Int(states), Values::Int(input), Some(extremum), 2..) =
            (&mut self.storage, values, extremum, self.validity.len())
        else {
            return self.update_extrema(groups, values, nulls, extremum, |_| {});
        };
        let (states, validity, input) = (&mut states[..], &mut self.validity[..], &input[..]);
        let order_mask = if extremum.is_lt() { 0 } else { -1 };
        groups.for_each_non_null(nulls, |row, group| {
            let is_better =
                !std::mem::replace(&mut validity[group], true) | (input[row] ^ order_mask < states[group] ^ order_mask);
            states[group] = std::hint::select_unpredictable(is_better, input[row], states[group]);
        });
    }

    /// Returns whether every row of `column` equals the value at index `group_ids[row]`. NULL equals NULL.
    pub fn are_rows_equal(&self, column: &Column, group_ids: &[u32]) -> bool {
        let validity = &self.validity[..];
        macro_rules! all_equal {
            (|$row:ident, $index:ident| $equal:expr) => {{
                let pairs = group_ids.iter().map(|&id| id as usize).enumerate();
                match &column.nulls {
                    None => pairs.fold(true, |is_equal, ($row, $index)| is_equal & validity[$index] & $equal),
                    Some(nulls) => pairs.fold(true, |is_equal, ($row, $index)| {
                        is_equal & if nulls.is_valid($row) { validity[$index] & $equal } else { !validity[$index] }
                    }),
                }
            }};
        }
        match_storage!(
            &self.storage,
            &column.values,
            |states, input, sort_key| all_equal!(|row, index| sort_key(input[row]) == sort_key(states[index])),
            all_equal!(|row, index| states.is_equal_at(input, &input.views()[row], index))
        )
    }

    /// Returns the values if they are integers and none is NULL.
    pub fn as_ints(&self) -> Option<&[i64]> {
        match &self.storage {
            Storage::Int(states) if !self.validity.contains(&false) => Some(states),
            _ => None,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match &self.storage {
            Storage::Int(_) | Storage::Float(_) => 9 * self.validity.len(),
            Storage::Int128(_) => 17 * self.validity.len(),
            Storage::Text(strings) => 17 * self.validity.len() + strings.written_bytes,
        }
    }

    pub fn finish(self) -> Column {
        let collect_bits = |len, get_bit: &dyn Fn(usize) -> bool| BooleanBuffer::collect_bool(len, get_bit);
        let has_nulls = self.validity.iter().fold(false, |has_null, is_valid| has_null | !is_valid);
        let nulls = has_nulls.then(|| collect_bits(self.validity.len(), &|index| self.validity[index]).into());
        let values: Values = match self.storage {
            Storage::Int(states) if self.physical_type == PhysicalType::Bool => {
                collect_bits(states.len(), &|index| states[index] != 0).into()
            }
            Storage::Int(states) => states.into(),
            Storage::Int128(states) => states.into(),
            Storage::Float(states) => states.into(),
            Storage::Text(strings) => strings.finish().into(),
        };
        Column::new(values, nulls)
    }
}

#[inline(always)]
fn is_still_extremum<T: Copy, R: Ord + Copy>(
    values: &[T],
    sort_key: impl Fn(T) -> R,
    current: R,
    extremum: Ordering,
) -> bool {
    let extend_range = |(min, max): (R, R), &value: &T| (min.min(sort_key(value)), max.max(sort_key(value)));
    let (min, max) = run_vectorized(
        #[inline(always)]
        || values.iter().fold((current, current), extend_range),
    );
    current == if extremum.is_lt() { min } else { max }
}

/// Mutable string views with their own buffers, which are compacted when too many of their bytes are garbage.
#[derive(Default)]
struct StringHeap {
    views: Vec<u128>,
    buffers: Vec<Vec<u8>>,
    /// The bytes in `buffers`.
    written_bytes: usize,
    /// The bytes in `buffers` that no view references any more.
    garbage_bytes: usize,
}

impl StringHeap {
    /// A new buffer is as large as all earlier ones together, clamped to this range. Buffers are never reallocated.
    const BUFFER_SIZE_RANGE: (usize, usize) = (256, 1 << 20);

    /// Copies the string of `text` that `view` references into `buffers`, and returns the view of the copy.
    #[inline]
    fn copy_string(&mut self, text: &Text, view: &u128) -> u128 {
        if View(*view).is_inline() {
            return *view;
        }
        let bytes = text.resolve(view);
        if self.buffers.last().is_none_or(|buffer| buffer.capacity() - buffer.len() < bytes.len()) {
            let size = self.written_bytes.clamp(Self::BUFFER_SIZE_RANGE.0, Self::BUFFER_SIZE_RANGE.1);
            self.buffers.push(Vec::with_capacity(size.max(bytes.len())));
        }
        let buffer_index = self.buffers.len() - 1;
        let new_view = View::new(bytes, buffer_index as u32, self.buffers[buffer_index].len() as u32);
        self.buffers[buffer_index].extend_from_slice(bytes);
        self.written_bytes += bytes.len();
        new_view.0
    }

    fn set_string(&mut self, index: usize, text: &Text, row: usize) {
        let old_view = View(self.views[index]);
        self.garbage_bytes += if old_view.is_inline() { 0 } else { old_view.byte_len() };
        self.views[index] = self.copy_string(text, &text.views()[row]);
        if self.garbage_bytes > self.written_bytes / 2 + size_of_val(&self.views[..]) + (1 << 14) {
            let old_text = std::mem::take(self).finish();
            self.views = old_text.views().iter().map(|view| self.copy_string(&old_text, view)).collect();
        }
    }

    #[inline(always)]
    fn get_bytes(&self, index: usize) -> &[u8] {
        let view = View(self.views[index]);
        if view.is_inline() {
            return &bytemuck::bytes_of(&self.views[index])[4..][..view.byte_len()];
        }
        let (buffer, offset) = view.get_location();
        &self.buffers[buffer][offset..][..view.byte_len()]
    }

    #[inline(always)]
    fn is_equal_at(&self, text: &Text, view: &u128, index: usize) -> bool {
        if View(*view).is_inline() { *view == self.views[index] } else { text.resolve(view) == self.get_bytes(index) }
    }

    #[inline(always)]
    fn compare_at(&self, text: &Text, view: &u128, index: usize) -> Ordering {
        let get_prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
        get_prefix(*view)
            .cmp(&get_prefix(self.views[index]))
            .then_with(|| text.resolve(view).cmp(self.get_bytes(index)))
    }

    /// Returns whether no string of `text` compares to the string at `index` as `extremum`. The first twelve bytes
    /// decide nearly every comparison.
    fn is_still_extremum(&self, text: &Text, index: usize, extremum: Ordering) -> bool {
        let get_prefix_key = |view: View, bytes: &[u8]| {
            let head = if view.is_inline() { view } else { View::new(&bytes[..View::MAX_INLINE_LEN], 0, 0) };
            let prefix_key = (head.0 >> 32).swap_bytes() | view.byte_len().min(View::MAX_INLINE_LEN + 1) as u128;
            if extremum.is_lt() { !prefix_key } else { prefix_key }
        };
        let (view, current) = (View(self.views[index]), self.get_bytes(index));
        // Long strings with the same prefix have the same key, and need a full comparison.
        let threshold = get_prefix_key(view, current) - u128::from(!view.is_inline());
        text.views().iter().all(|view| {
            get_prefix_key(View(*view), text.resolve(view)) <= threshold || text.resolve(view).cmp(current) != extremum
        })
    }

    fn finish(self) -> Text {
        Text::new(self.views, self.buffers.into_iter().map(Buffer::from_vec).collect::<Vec<_>>())
    }
}
