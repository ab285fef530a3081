//! Splits probe batches by their estimated output size, because equal input sizes do not imply equal work.
//!
//! A few probe rows can have millions of candidates. As separate morsels, they are balanced across threads, and no
//! thread runs far ahead of a consumer that needs the rows in order. The operator budget limits how many input
//! morsels are buffered at a time.

use std::ops::Range;
use std::sync::Arc;

use crate::exec::pipeline::{Emit, Operator};
use crate::join::JoinIndex;
use crate::runtime::{Context, Result, parallel};
use crate::table::{BATCH_ROWS, Batch, SelectionVector};

/// The maximum number of input morsels that are read and split at a time.
const MAX_STAGE_MORSELS: usize = 32;

/// The bytes budgeted per buffered morsel. The largest morsels are the chunks of a heavy key's partition.
const BUDGET_PER_MORSEL: usize = 16 << 20;

/// The target number of candidates per slice of a batch.
const CANDIDATES_PER_SLICE: usize = 8 * BATCH_ROWS;

pub(super) struct SkewSplitter<'a> {
    input: Box<dyn Operator + 'a>,
    index: Arc<dyn JoinIndex>,
    context: &'a Context,
    /// The morsels of the input's current stage that have not been read.
    pending_morsels: Range<usize>,
    stage: Stage,
}

enum Stage {
    /// Forwards the input's morsels unchanged, starting at this index.
    PassThrough(usize),
    /// Buffered batches, each with the morsel indices of its slices.
    Split(Vec<(Batch, Range<usize>)>),
}

impl<'a> SkewSplitter<'a> {
    pub fn new(input: Box<dyn Operator + 'a>, index: Arc<dyn JoinIndex>, context: &'a Context) -> Self {
        Self { input, index, context, pending_morsels: 0..0, stage: Stage::PassThrough(0) }
    }

    fn estimate_slice_count(&self, batch: &Batch) -> Result<usize> {
        let sample = batch.take(SelectionVector::sample(batch.row_count(), 128));
        let candidates =
            self.index.find_candidates(&sample, self.context)?.map_or(usize::MAX, |candidates| candidates.pair_count());
        Ok((candidates.saturating_mul(batch.row_count()) / sample.row_count() / CANDIDATES_PER_SLICE)
            .clamp(1, batch.row_count()))
    }
}

impl Operator for SkewSplitter<'_> {
    fn advance_stage(&mut self) -> Result<Option<usize>> {
        let previous_stage = std::mem::replace(&mut self.stage, Stage::PassThrough(self.pending_morsels.start));
        let had_no_splits = matches!(previous_stage, Stage::Split(split_batches) if split_batches.iter().all(|(_, slices)| slices.len() == 1));
        if self.pending_morsels.is_empty() {
            let Some(morsel_count) = self.input.advance_stage()? else { return Ok(None) };
            self.pending_morsels = 0..morsel_count;
        } else if had_no_splits {
            return Ok(Some(std::mem::take(&mut self.pending_morsels).len()));
        }
        let stage_morsel_count =
            (self.context.memory.operator_budget() / BUDGET_PER_MORSEL).clamp(2, MAX_STAGE_MORSELS);
        let morsels: Vec<usize> = self.pending_morsels.by_ref().take(stage_morsel_count).collect();
        let counted_batches = parallel::map_each(morsels, |morsel| {
            self.context.check_cancelled()?;
            let mut batches = Vec::new();
            self.input.produce_morsel(morsel, &mut |batch| {
                self.estimate_slice_count(&batch).map(|slice_count| batches.push((batch, slice_count)))
            })?;
            Ok(batches)
        })?;
        let mut total_slices = 0;
        let split_batches = counted_batches.into_iter().flatten().map(|(batch, slice_count)| {
            total_slices += slice_count;
            (batch, total_slices - slice_count..total_slices)
        });
        self.stage = Stage::Split(split_batches.collect());
        Ok(Some(total_slices))
    }

    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
        match &self.stage {
            Stage::PassThrough(first_morsel) => self.input.produce_morsel(first_morsel + morsel, emit),
            Stage::Split(split_batches) => {
                let (batch, slices) = &split_batches[split_batches.partition_point(|(_, slices)| slices.end <= morsel)];
                let get_start_row =
                    |slice_index: usize| (slice_index - slices.start) * batch.row_count() / slices.len();
                emit(batch.slice(get_start_row(morsel), get_start_row(morsel + 1) - get_start_row(morsel)))
            }
        }
    }
}
