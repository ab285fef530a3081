//! Bounds the text that expressions generate at a time.
//!
//! A function's result can be of any size, whatever the size of its input. A program that generates text is therefore
//! first evaluated on a small sample of a batch, with a meter that counts the bytes of every result, including the
//! intermediate ones. If the whole batch would generate too much, it is evaluated in slices.

use std::cell::Cell;

use super::eval_context::EvalContext;
use super::program::Program;
use crate::runtime::{Cancel, Result};
use crate::table::{Batch, Column, SelectionVector, Values};

/// The text that one slice may generate. Larger slices would be no faster, since they exceed the cache.
const MAX_GENERATED_BYTES: usize = 2 << 20;
/// The sample has one in this many rows, so that evaluating it adds little time.
const SAMPLE_STRIDE: usize = 256;

thread_local! {
    /// The bytes generated so far, while a sample is being evaluated.
    static GENERATED_BYTES: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Adds the text of a kernel's `result` to the meter, if that is running.
pub fn record_result(result: &Column) {
    if let (Values::Text(text), Some(generated_bytes)) = (&result.values, GENERATED_BYTES.get()) {
        GENERATED_BYTES.set(Some(generated_bytes + text.count_non_inline_bytes()));
    }
}

/// Calls `evaluate` with each of the slices in which `program` should evaluate `batch`, in order.
pub fn for_each_slice(program: &Program, batch: &Batch, mut evaluate: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
    match estimate_generated_bytes(program, batch).div_ceil(MAX_GENERATED_BYTES) {
        ..=1 => evaluate(batch),
        slice_count => batch
            .split_evenly(slice_count)
            .try_for_each(|slice| Cancel::check_current_thread().and_then(|()| evaluate(&slice))),
    }
}

fn estimate_generated_bytes(program: &Program, batch: &Batch) -> usize {
    /// Sampling a smaller batch would cost too much of its evaluation.
    const MIN_ROWS: usize = 16;
    if batch.row_count() < MIN_ROWS || !program.generates_text() {
        return 0;
    }
    let sample_rows = batch.row_count().div_ceil(SAMPLE_STRIDE);
    let sample = SelectionVector::sample(batch.row_count(), sample_rows);
    let batch_context = EvalContext::new(program, batch);
    let context = batch_context.select_rows(sample);
    GENERATED_BYTES.set(Some(0));
    // An error is ignored here: evaluating the batch raises it again, unless an earlier row fails first.
    program.roots.iter().for_each(|&root| drop(context.evaluate(root)));
    GENERATED_BYTES.take().unwrap_or(0) / sample_rows * batch.row_count()
}
