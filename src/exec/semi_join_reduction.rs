//! Semi-join reduction of a group of inner joins (Yannakakis's algorithm).
//!
//! All inputs are materialized first. Key filters are then propagated through the join graph in a forward and a
//! backward pass. In an acyclic graph this removes nearly every row that does not contribute to the result, so the
//! cost of the joins is linear in their input plus their output.
//!
//! Inputs are stored in chunks, which can spill. A filter that would exceed the operator budget is skipped, which
//! does not change the result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use arrow_buffer::BooleanBuffer;

use super::metrics::OperatorMetrics;
use super::pipeline::{Operator, Pipeline, create_source, defer_operator};
use crate::expr::CompiledExpr;
use crate::join::KeyFilter;
use crate::plan::{ColumnId, Expr, SemiJoinReduction};
use crate::runtime::parallel::{self, lock};
use crate::runtime::{Context, Result};
use crate::table::{Batch, Chunk, Type};

type PendingInput<'a> = (Pipeline<'a>, Arc<OperatorMetrics>);

pub(super) struct ReductionState<'a> {
    reduction: &'a SemiJoinReduction,
    pending_inputs: Mutex<Vec<Option<PendingInput<'a>>>>,
    reduced_inputs: Mutex<Vec<ReductionInput>>,
}

#[derive(Default)]
struct ReductionInput {
    schema: Vec<(ColumnId, Type)>,
    /// Each chunk, with a bitmap of its remaining rows.
    chunks: Vec<(Chunk, BooleanBuffer)>,
    metrics: Arc<OperatorMetrics>,
}

impl ReductionInput {
    fn read_chunk(&self, chunk_index: usize) -> Result<Batch> {
        Ok(self.chunks[chunk_index].0.read_all()?.filter(&self.chunks[chunk_index].1))
    }

    /// Removes the rows whose `key` cannot equal the `source_key` of any remaining row of `source`.
    fn apply_semi_join(&mut self, key: &Expr, source: &Self, source_key: &Expr, context: &Context) -> Result<()> {
        let (key, source_key) = (CompiledExpr::new(key, &self.schema)?, CompiledExpr::new(source_key, &source.schema)?);
        if 4 * source.chunks.iter().map(|(_, selection)| selection.count_set_bits()).sum::<usize>()
            > context.memory.operator_budget()
        {
            return Ok(());
        }
        let read_keys = |chunk_index| {
            source
                .read_chunk(chunk_index)
                .and_then(|batch| Ok(Batch::new([source_key.evaluate(&batch)?], batch.row_count())))
        };
        let filter = KeyFilter::new(source.chunks.len(), read_keys, context)?;
        parallel::map_each(&mut self.chunks, |(chunk, selection)| {
            if selection.has_true() {
                *selection = &*selection & &filter.test_column(key.evaluate(&chunk.read_all()?)?.get_decoded());
            }
            context.check_cancelled()
        })
        .map(drop)
    }
}

impl<'a> ReductionState<'a> {
    pub fn new(reduction: &'a SemiJoinReduction) -> Arc<Self> {
        let pending_inputs = Mutex::new(reduction.order.iter().map(|_| None).collect());
        Arc::new(Self { reduction, pending_inputs, reduced_inputs: Mutex::default() })
    }

    /// Registers `input` at `input_index`, and returns an operator that emits its rows after the reduction.
    pub fn register_input(
        self: Arc<Self>,
        input_index: usize,
        input: Pipeline<'a>,
        metrics: Arc<OperatorMetrics>,
    ) -> Box<dyn Operator + 'a> {
        lock(&self.pending_inputs)[input_index] = Some((input, metrics));
        defer_operator(move || {
            let reduction_input = std::mem::take(&mut lock(&self.reduced_inputs)[input_index]);
            Ok(create_source(reduction_input.chunks.len(), usize::MAX, move |chunk_index, emit| {
                reduction_input.read_chunk(chunk_index)?.iter_slices().try_for_each(emit)
            }))
        })
    }

    /// Returns an operator that runs the reduction and then `joins`, which reads the reduced inputs.
    pub fn wrap_joins(self: Arc<Self>, joins: Pipeline<'a>) -> Box<dyn Operator + 'a> {
        defer_operator(move || self.reduce_inputs(joins.context).map(|()| joins.operator))
    }

    fn reduce_inputs(&self, context: &Context) -> Result<()> {
        let pending_inputs = std::mem::take(&mut *lock(&self.pending_inputs));
        let materialize_input = |(input, metrics): (Pipeline, _)| {
            let schema = input.schema.clone();
            let select_all_rows = |chunk: Chunk| {
                let selection = BooleanBuffer::new_set(chunk.row_count());
                (chunk, selection)
            };
            Ok(ReductionInput {
                schema,
                chunks: input.materialize()?.into_iter().map(select_all_rows).collect(),
                metrics,
            })
        };
        let mut inputs: Vec<ReductionInput> =
            pending_inputs.into_iter().flatten().map(materialize_input).collect::<Result<_>>()?;
        let forward_order = self.reduction.order.clone();
        for order in [forward_order.clone(), forward_order.into_iter().rev().collect()] {
            for (position, &input_index) in order.iter().enumerate() {
                let mut reduction_input = std::mem::take(&mut inputs[input_index]);
                for (edge, endpoint) in self.reduction.edges.iter().flat_map(|edge| [(edge, 0), (edge, 1)]) {
                    let neighbor_index = edge.input_indices[1 - endpoint];
                    if edge.input_indices[endpoint] == input_index && order[..position].contains(&neighbor_index) {
                        reduction_input.apply_semi_join(
                            &edge.exprs[endpoint],
                            &inputs[neighbor_index],
                            &edge.exprs[1 - endpoint],
                            context,
                        )?;
                    }
                }
                inputs[input_index] = reduction_input;
            }
        }
        for ReductionInput { chunks, metrics, .. } in &inputs {
            let removed_counts = chunks.iter().map(|(_, selection)| selection.len() - selection.count_set_bits());
            metrics.semi_join_filtered_rows.fetch_add(removed_counts.sum::<usize>() as u64, Relaxed);
        }
        *lock(&self.reduced_inputs) = inputs;
        Ok(())
    }
}
