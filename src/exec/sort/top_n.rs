//! Top-N pruning: discards rows that cannot be among the first `limit`, before their values are gathered.
//!
//! Each task keeps its best rows so far. The last of them is a threshold, and a later row is kept only if it sorts
//! strictly before it, so most batches cost one comparison on one column. Candidates that exceed the task's share of
//! the operator budget are flushed to chunks, which can spill.

use std::cmp::Ordering;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{SortChunk, SortColumn, SortOrder};
use crate::exec::pipeline::Pipeline;
use crate::runtime::cpu::run_vectorized;
use crate::runtime::{Context, Result};
use crate::table::{Batch, Column, SelectionVector, Values, to_float_sort_key};

/// The minimum size of a sample that is sorted to tighten the threshold.
const MIN_SAMPLE_ROWS: usize = 256;

/// Returns a superset of the first `limit` rows of `input` in `order`. Rows that tie keep their input order.
pub(super) fn collect_candidates(input: Pipeline, order: &SortOrder, limit: usize) -> Result<Vec<SortChunk>> {
    let context = input.context;
    let init_state = || LocalState {
        order,
        limit,
        context,
        candidates: Vec::new(),
        row_count: 0,
        bytes: 0,
        threshold: None,
        flushed_chunks: Vec::new(),
    };
    Ok(input.fold(init_state, LocalState::push_batch, LocalState::finish)?.into_iter().flatten().collect())
}

struct LocalState<'a> {
    order: &'a SortOrder,
    limit: usize,
    context: &'a Context,
    candidates: Vec<Batch>,
    /// The size of `candidates`, in rows and in bytes.
    row_count: usize,
    bytes: usize,
    /// A row such that `limit` rows of this task sort at or before it.
    threshold: Option<Batch>,
    /// Candidates that were flushed to limit memory use.
    flushed_chunks: Vec<SortChunk>,
}

impl LocalState<'_> {
    fn push_batch(&mut self, mut batch: Batch) -> Result<()> {
        if let Some(threshold) = &self.threshold {
            batch = batch.take(SelectionVector::new(select_rows_before(&self.order.columns, &batch, threshold, false)));
        }
        let sample_rows = self.limit.saturating_mul(2).max(MIN_SAMPLE_ROWS);
        if batch.row_count() / 4 >= sample_rows {
            // If the input is in reverse order, the old threshold removes nothing, but the last rows yield a tight one.
            let tail = batch.slice(batch.row_count() - sample_rows, sample_rows);
            let threshold = tail.slice(self.order.sort_row_indices(&tail, self.context)?[self.limit - 1] as usize, 1);
            batch = batch.take(SelectionVector::new(select_rows_before(&self.order.columns, &batch, &threshold, true)));
        }
        if batch.row_count() == 0 {
            return Ok(());
        }
        let batch = batch.to_compact();
        (self.row_count, self.bytes) = (self.row_count + batch.row_count(), self.bytes + batch.compute_decoded_size());
        self.candidates.push(batch);
        if self.row_count / 2 >= self.limit || (self.threshold.is_none() && self.row_count >= self.limit) {
            self.prune_candidates()?;
        }
        if self.bytes > self.context.memory.operator_budget() / 64 {
            self.flush_candidates()?;
        }
        Ok(())
    }

    fn prune_candidates(&mut self) -> Result<()> {
        let top_rows = self
            .order
            .sort_batches(std::mem::take(&mut self.candidates), self.context)?
            .slice(0, self.limit)
            .to_compact();
        self.threshold = Some(top_rows.slice(self.limit - 1, 1));
        (self.row_count, self.bytes) = (self.limit, top_rows.compute_decoded_size());
        self.candidates.push(top_rows);
        Ok(())
    }

    fn flush_candidates(&mut self) -> Result<()> {
        for batch in self.candidates.drain(..) {
            self.flushed_chunks.push(SortChunk::new(&batch, self.context)?);
        }
        (self.row_count, self.bytes) = (0, 0);
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<SortChunk>> {
        self.flush_candidates()?;
        Ok(self.flushed_chunks)
    }
}

/// Returns the indices of the rows of `batch` that sort before the single row of `threshold`, and if `include_ties`,
/// of those equal to it.
fn select_rows_before(sort_columns: &[SortColumn], batch: &Batch, threshold: &Batch, include_ties: bool) -> Vec<u32> {
    let mut row_indices = Vec::new();
    // The rows that equal `threshold` in all keys so far; `None` before the first key.
    let mut tied_rows: Option<Vec<u32>> = None;
    for &sort_column in sort_columns {
        let key = batch.project(&[sort_column.column_index]);
        let key = tied_rows
            .as_ref()
            .map_or_else(|| key.clone(), |tied_rows| key.take(SelectionVector::new(tied_rows.clone())));
        let to_batch_row = |index: usize| tied_rows.as_ref().map_or(index as u32, |tied_rows| tied_rows[index]);
        let (less, equal) =
            compare_to_threshold(sort_column, key.get_column(0), threshold.get_column(sort_column.column_index));
        row_indices.extend(less.set_indices().map(to_batch_row));
        tied_rows = Some(equal.set_indices().map(to_batch_row).collect());
        if !equal.has_true() {
            break;
        }
    }
    if include_ties {
        row_indices.extend(tied_rows.unwrap_or_else(|| (0..batch.row_count() as u32).collect()));
    }
    row_indices.sort();
    row_indices
}

/// Returns masks of the rows of `column` that sort before the single value of `threshold`, and of those equal to it.
fn compare_to_threshold(
    sort_column: SortColumn,
    column: &Column,
    threshold: &Column,
) -> (BooleanBuffer, BooleanBuffer) {
    let row_count = column.len();
    let (less, equal) = match (&column.values, &threshold.values) {
        _ if threshold.is_null(0) => {
            let less = if sort_column.nulls_first {
                BooleanBuffer::new_unset(row_count)
            } else {
                BooleanBuffer::new_set(row_count)
            };
            (less, BooleanBuffer::new_unset(row_count))
        }
        (Values::Int(values), Values::Int(threshold)) => {
            compare_values(sort_column, values.iter().copied(), threshold[0])
        }
        (Values::Int128(values), Values::Int128(threshold)) => {
            compare_values(sort_column, values.iter().copied(), threshold[0])
        }
        (Values::Float(values), Values::Float(threshold)) => compare_values(
            sort_column,
            values.iter().map(|&value| to_float_sort_key(value)),
            to_float_sort_key(threshold[0]),
        ),
        (values, threshold) => {
            compare_values(sort_column, (0..row_count).map(|row| values.compare(row, threshold, 0)), Ordering::Equal)
        }
    };
    let Some(validity) = column.nulls.as_ref().map(NullBuffer::inner) else { return (less, equal) };
    let (less, equal) = (&less & validity, &equal & validity);
    match (threshold.is_null(0), sort_column.nulls_first) {
        (true, _) => (less, !validity),
        (false, true) => (&less | &!validity, equal),
        (false, false) => (less, equal),
    }
}

/// Implements [`compare_to_threshold`] for non-NULL values.
#[inline(always)]
fn compare_values<T: Ord + Copy>(
    sort_column: SortColumn,
    values: impl ExactSizeIterator<Item = T> + Clone,
    threshold: T,
) -> (BooleanBuffer, BooleanBuffer) {
    let count_qualifying = |count: usize, value: T| {
        count + usize::from(if sort_column.descending { value >= threshold } else { value <= threshold })
    };
    let qualifying_count = run_vectorized(
        #[inline(always)]
        || values.clone().fold(0, count_qualifying),
    );
    if qualifying_count == 0 {
        return (BooleanBuffer::new_unset(values.len()), BooleanBuffer::new_unset(values.len()));
    }
    let build_mask = |ordering: Ordering| {
        let mut values = values.clone();
        BooleanBuffer::collect_bool(values.len(), |_| {
            values.next().is_some_and(|value| value.cmp(&threshold) == ordering)
        })
    };
    (build_mask(if sort_column.descending { Ordering::Greater } else { Ordering::Less }), build_mask(Ordering::Equal))
}
