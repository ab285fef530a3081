//! Window functions. The output keeps the input's row order.
//!
//! Only the keys and arguments are sorted, together with a row number. The sorted rows are processed in parallel
//! blocks, each of which knows the extent of its partitions and peers (`frames`), so one large partition uses every
//! core and can spill. The results are sorted back by row number and appended to the input, whose other columns are
//! never reordered. Some windows need no sort (`hash_window`).

mod call;
mod frames;
mod hash_window;
mod median;
mod range_bound;
mod sliding;
mod top_n;

use call::{CallEvaluator, CallSpec};
use frames::SortedPartitions;
use hash_window::HashWindow;
pub(super) use top_n::build_top_n_operator;

use super::aggregate::IndexSet;
use super::pipeline::{Operator, Pipeline, append_projection, create_source, defer_operator};
use super::sort::{RowBuffer, SortChunk, SortColumn, SortOrder, SortedRows, compute_offsets};
use crate::expr::Projection;
use crate::plan::{ColumnId, Expr, SortKey, WindowCall, WindowStrategy};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, Chunk, PhysicalType, Type};

/// Builds an operator that emits the columns of `input`, followed by one column for each of `calls`.
pub fn build_operator<'a>(
    input: Pipeline<'a>,
    partition: &'a [Expr],
    order: &'a [SortKey],
    calls: &'a [(ColumnId, WindowCall)],
    strategy: WindowStrategy,
) -> Result<Box<dyn Operator + 'a>> {
    let (window, input) = Window::resolve(partition, order, calls, input)?;
    Ok(defer_operator(move || {
        let context = input.context;
        let BufferedInput { chunks, sort_chunks, offsets } = window.buffer_input(input)?;
        let results = window.evaluate_calls(sort_chunks, &offsets, strategy, context)?;
        let result_columns: Vec<usize> = (0..window.calls.len()).collect();
        Ok(create_source(chunks.len(), usize::MAX, move |morsel, emit| {
            let results = results.read_range(offsets[morsel]..offsets[morsel + 1], &result_columns)?;
            chunks[morsel].read_all()?.append_columns(results).iter_slices().try_for_each(emit)
        }))
    }))
}

/// A window definition, resolved to a projection of its keys and arguments.
struct Window {
    partition: Vec<SortColumn>,
    order: Vec<SortColumn>,
    calls: Vec<CallSpec>,
    /// The types of the keys and arguments.
    types: Vec<Type>,
}

struct BufferedInput {
    chunks: Vec<Chunk>,
    /// The window's keys and arguments for each of `chunks`.
    sort_chunks: Vec<SortChunk>,
    /// The index of the first row of each chunk, followed by the total row count.
    offsets: Vec<usize>,
}

impl Window {
    /// Returns the window, and `input` with the window's keys and arguments appended to each batch.
    fn resolve<'a>(
        partition: &[Expr],
        order: &[SortKey],
        calls: &[(ColumnId, WindowCall)],
        input: Pipeline<'a>,
    ) -> Result<(Self, Pipeline<'a>)> {
        let mut exprs = IndexSet::default();
        let partition: Vec<SortColumn> =
            partition.iter().map(|key| SortColumn::ascending(exprs.get_or_insert_index(key.clone()))).collect();
        let order: Vec<SortColumn> = order
            .iter()
            .map(|key| SortColumn::from_sort_key(exprs.get_or_insert_index(key.expr.clone()), key))
            .collect();
        let calls = calls.iter().map(|(_, call)| CallSpec::new(call, &mut exprs)).collect();
        let exprs = exprs.items;
        let operator = append_projection(input.operator, Projection::new(&exprs, &input.schema)?);
        let window = Self { partition, order, calls, types: exprs.iter().map(|expr| expr.ty).collect() };
        Ok((window, Pipeline { operator, ..input }))
    }

    /// Buffers the pipeline that [`Self::resolve`] returned.
    fn buffer_input(&self, input: Pipeline) -> Result<BufferedInput> {
        let context = input.context;
        let buffer_batch = |batch: Batch| {
            let (input_columns, window_columns) = batch.columns().split_at(batch.columns().len() - self.types.len());
            let [input_batch, window_batch] =
                [input_columns, window_columns].map(|columns| Batch::new(columns.iter().cloned(), batch.row_count()));
            Ok((Chunk::new(&input_batch, context)?, SortChunk::new(&window_batch, context)?))
        };
        let (chunks, sort_chunks): (Vec<Chunk>, Vec<SortChunk>) = input.map_collect(buffer_batch)?.into_iter().unzip();
        Ok(BufferedInput { offsets: compute_offsets(chunks.iter().map(Chunk::row_count)), chunks, sort_chunks })
    }

    fn get_result_types(&self) -> Vec<PhysicalType> {
        self.calls.iter().map(|call| call.ty.physical_type()).collect()
    }

    /// Returns the calls' results in input order. `offsets` has the index of the first row of each of `chunks`.
    fn evaluate_calls(
        &self,
        chunks: Vec<SortChunk>,
        offsets: &[usize],
        strategy: WindowStrategy,
        context: &Context,
    ) -> Result<RowBuffer> {
        if strategy == WindowStrategy::Hash
            && let Some(results) = (HashWindow { window: self, offsets, context }).try_evaluate(&chunks)?
        {
            return Ok(results);
        }
        let append_row_number_type = |physical_types: &[PhysicalType]| [physical_types, &[PhysicalType::Int]].concat();
        let (input_types, result_types) =
            (Vec::from_iter(self.types.iter().map(|ty| ty.physical_type())), self.get_result_types());
        let sort_columns = [&self.partition[..], &self.order].concat();
        let total_bytes = chunks.iter().map(SortChunk::bytes).sum();
        if sort_columns.is_empty() {
            let buffer = RowBuffer::from_chunks(chunks.into_iter().map(SortChunk::into_chunk).collect(), input_types)
                .with_total_bytes(total_bytes, context);
            return Ok(RowBuffer::from_chunks(self.evaluate_blocks(buffer, &[], Chunk::new, context)?, result_types));
        }
        let chunks =
            chunks.into_iter().zip(offsets).map(|(chunks, &first_row)| chunks.with_row_numbers(first_row)).collect();
        let buffer = SortedRows::new(
            chunks,
            SortOrder { columns: sort_columns, physical_types: append_row_number_type(&input_types) },
            context,
        )?
        .materialize(context)?
        .with_total_bytes(total_bytes, context);
        let results = self.evaluate_blocks(buffer, &[input_types.len()], SortChunk::new, context)?;
        SortedRows::from_row_numbers(results, append_row_number_type(&result_types), context)?.materialize(context)
    }

    /// Evaluates the calls on each block of the sorted `buffer`, and passes their results, followed by
    /// `passthrough_columns`, to `store_batch`.
    fn evaluate_blocks<T: Send>(
        &self,
        buffer: RowBuffer,
        passthrough_columns: &[usize],
        store_batch: fn(&Batch, &Context) -> Result<T>,
        context: &Context,
    ) -> Result<Vec<T>> {
        let needs_peers = self.calls.iter().any(CallSpec::needs_peers);
        let sorted = SortedPartitions::new(buffer, &self.partition, &self.order, needs_peers, context)?;
        let evaluators = self.calls.iter().map(|call| CallEvaluator::new(call, &sorted, context));
        let evaluators: Vec<CallEvaluator> = evaluators.collect::<Result<_>>()?;
        parallel::map_indices(sorted.buffer.block_count(), |block_index| {
            let block_rows = sorted.buffer.block(block_index);
            let values = evaluators
                .iter()
                .map(|call| context.check_cancelled().and_then(|()| call.evaluate(&sorted, block_index)));
            let values = Batch::new(values.collect::<Result<Vec<_>>>()?, block_rows.len());
            store_batch(&values.append_columns(sorted.buffer.read_range(block_rows, passthrough_columns)?), context)
        })
    }
}
