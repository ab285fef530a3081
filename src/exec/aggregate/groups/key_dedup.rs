//! Finds rows of a batch that are guaranteed to have equal keys, from their codes or runs and without hashing.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::exec::sort::find_value_changes;
use crate::runtime::cpu::run_vectorized;
use crate::table::{Codes, Column, Encoded, Encoding, LazyColumn, Values};
use crate::with_codes;

/// A partition of a batch's rows into classes with equal keys. Two classes may still have the same key.
pub(super) struct KeyClasses {
    class_by_row: Vec<u32>,
    class_count: usize,
    /// The first row of each non-empty class, ascending.
    pub first_rows: Vec<u32>,
}

impl KeyClasses {
    /// Returns the group ID of every row, given the `group_ids` of [`Self::first_rows`].
    pub fn expand_group_ids(mut self, group_ids: &[u32]) -> Vec<u32> {
        let mut group_by_class = vec![0; self.class_count];
        self.first_rows
            .iter()
            .zip(group_ids)
            .for_each(|(&row, &group)| group_by_class[self.class_by_row[row as usize] as usize] = group);
        self.class_by_row.iter_mut().for_each(|class| *class = group_by_class[*class as usize]);
        self.class_by_row
    }
}

/// Classifies rows by the codes of `keys`, if there are at most `row_count / 4` combinations of codes.
pub(super) fn classify_by_codes(keys: &[LazyColumn], row_count: usize) -> Option<KeyClasses> {
    let multiply_code_count = |class_count: usize, key: &LazyColumn| {
        class_count.checked_mul(count_codes(key)?).filter(|&class_count| class_count <= row_count / 4)
    };
    let class_count = keys.iter().try_fold(1, multiply_code_count)?;
    let mut class_by_row = vec![0u32; row_count];
    for key in keys {
        let (code_count, (codes, nulls)) = (count_codes(key)? as u32, get_codes(key));
        with_codes!(&codes, codes => append_codes(&mut class_by_row, codes, code_count));
        if let Some(nulls) = nulls {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| class_by_row[row] = class_by_row[row] / code_count * code_count + code_count - 1);
        }
    }
    let (mut is_seen, mut first_rows) = (vec![false; class_count], Vec::new());
    for (row, &class) in class_by_row.iter().enumerate() {
        if !is_seen[class as usize] {
            is_seen[class as usize] = true;
            first_rows.push(row as u32);
            if first_rows.len() == class_count {
                break;
            }
        }
    }
    Some(KeyClasses { class_by_row, class_count, first_rows })
}

fn append_codes(classes: &mut [u32], codes: &[impl Copy + Into<u32>], code_count: u32) {
    run_vectorized(
        #[inline(always)]
        || classes.iter_mut().zip(codes).for_each(|(class, &code)| *class = *class * code_count + code.into()),
    );
}

/// Returns the number of possible codes in the encoding of `source`, or `None` if it has no codes.
fn count_source_codes(source: &Encoded) -> Option<usize> {
    match &source.encoding {
        Encoding::Dictionary { values, .. } => Some(values.len()),
        Encoding::FrameOfReference { max_offset: span, .. } => Some(*span as usize + 1),
        Encoding::Flat(Values::Bool(_)) => Some(2),
        Encoding::Flat(_) | Encoding::Sequence { .. } => None,
    }
}

/// Returns whether the selection vector of `key` has fewer possible values than the codes of its source.
fn uses_selection_as_codes(key: &LazyColumn) -> bool {
    key.selection().is_some()
        && count_source_codes(key.source()).is_none_or(|code_count| key.source().len() < code_count)
}

/// Returns the number of possible codes of `key`. If it is nullable, the last code is reserved for NULL.
fn count_codes(key: &LazyColumn) -> Option<usize> {
    let code_count = if uses_selection_as_codes(key) { key.source().len() } else { count_source_codes(key.source())? };
    let is_nullable =
        key.source().nulls.is_some() || key.selection().is_some_and(|selection| selection.validity().is_some());
    Some(code_count.max(1) + usize::from(is_nullable))
}

fn get_codes(key: &LazyColumn) -> (Codes, Option<NullBuffer>) {
    if let Some(selection) = key.selection().filter(|_| uses_selection_as_codes(key)) {
        return (selection.row_indices().clone().into(), selection.validity().cloned());
    }
    let encoded = key.gather_encoded();
    match encoded.encoding {
        Encoding::Dictionary { codes, .. } | Encoding::FrameOfReference { offsets: codes, .. } => {
            (codes, encoded.nulls)
        }
        Encoding::Flat(Values::Bool(bits)) => (bits.iter().map(u8::from).collect::<Vec<_>>().into(), encoded.nulls),
        // A selection from an empty source is all NULL.
        Encoding::Flat(_) | Encoding::Sequence { .. } => (vec![0u8; key.len()].into(), encoded.nulls),
    }
}

/// Classifies rows by runs of equal `keys`, if a sample at the start of the batch has long runs.
pub(super) fn classify_by_runs(keys: &[LazyColumn], row_count: usize) -> Option<KeyClasses> {
    const SAMPLE_ROWS: usize = 64;
    let find_run_starts = |len: usize| {
        let find_key_changes = |key: &LazyColumn| find_value_changes(&Column::slice(key.get_decoded(), 0, len));
        keys.iter()
            .map(find_key_changes)
            .fold(BooleanBuffer::new_unset(len), |combined, key_changes| &combined | &key_changes)
    };
    if row_count < 16 * SAMPLE_ROWS || find_run_starts(SAMPLE_ROWS).count_set_bits() > SAMPLE_ROWS / 2 {
        return None;
    }
    let run_starts = find_run_starts(row_count);
    let assign_run_index = |run_count: &mut u32, is_run_start: bool| {
        *run_count += u32::from(is_run_start);
        Some(*run_count - 1)
    };
    let first_rows: Vec<u32> = run_starts.set_indices_u32().collect();
    Some(KeyClasses {
        class_by_row: run_starts.iter().scan(0, assign_run_index).collect(),
        class_count: first_rows.len(),
        first_rows,
    })
}
