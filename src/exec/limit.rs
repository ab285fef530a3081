//! LIMIT and OFFSET.
//!
//! Batches are consumed in order, and the input stops as soon as `limit` rows have been collected. The result is
//! buffered in chunks, which spill when the memory budget is exhausted.

use std::ops::ControlFlow;

use super::pipeline::{ChunkScan, Operator, Pipeline, defer_operator};
use crate::table::{Batch, Chunk};

pub(super) fn build_operator<'a>(
    input: Pipeline<'a>,
    mut offset: usize,
    limit: Option<usize>,
) -> Box<dyn Operator + 'a> {
    defer_operator(move || {
        let (context, mut remaining_count, mut chunks) = (input.context, limit.unwrap_or(usize::MAX), Vec::new());
        if remaining_count > 0 {
            input.for_each_in_order(Ok, |batch: Batch| {
                let skip_count = offset.min(batch.row_count());
                let take_count = remaining_count.min(batch.row_count() - skip_count);
                if take_count > 0 {
                    chunks.push(Chunk::new(&batch.slice(skip_count, take_count), context)?);
                }
                (offset, remaining_count) = (offset - skip_count, remaining_count - take_count);
                Ok(if remaining_count == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
        }
        Ok(Box::new(ChunkScan::new(chunks)))
    })
}
