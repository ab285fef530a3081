//! Evaluates windows by hash aggregation instead of a sort, which is several times faster.
//!
//! This applies to aggregates over whole partitions, and to finding the first row of each partition.
//! If the aggregates of all partitions exceed the operator budget, the caller falls back to sorting.

use std::ops::ControlFlow;

use arrow_buffer::BooleanBuffer;
use arrow_buffer::bit_util::set_bit;

use super::Window;
use super::call::CallSpec;
use crate::exec::aggregate;
use crate::exec::pipeline::{MAX_TASKS, Pipeline, create_source};
use crate::exec::sort::{RowBuffer, SortChunk};
use crate::join::hash::HashIndex;
use crate::join::{CollisionDetector, INDEX_BYTES_PER_ROW, JoinProbe, KeyColumns, KeyEncoder, MAX_BUILD_ROWS};
use crate::plan::AggregateFunction::{ArgMax, ArgMin, Min};
use crate::plan::{Aggregate, AggregateFunction, ColumnRegistry, Expr, WindowFunction};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, Chunk, DistinctSketch, LazyColumn, PhysicalType, SelectionVector, Type, hash};

/// `offsets` has the index of the first row of each input chunk, followed by the total row count.
pub(super) struct HashWindow<'a> {
    pub window: &'a Window,
    pub offsets: &'a [usize],
    pub context: &'a Context,
}

/// An aggregate function, its argument columns and its result type.
type AggregateSpec = (AggregateFunction, Vec<usize>, Type);

impl HashWindow<'_> {
    /// Returns the calls' results in input order, or `None` if they need a sort. `chunks` has the window's keys and
    /// arguments.
    pub fn try_evaluate(&self, chunks: &[SortChunk]) -> Result<Option<RowBuffer>> {
        let as_partition_aggregate = |call: &CallSpec| match call.function {
            WindowFunction::Aggregate(function) => {
                Some((function, call.arguments.iter().map(|&(column, _)| column).collect(), call.ty))
            }
            _ => None,
        };
        let specs = self.window.calls.iter().map(as_partition_aggregate).collect::<Option<_>>();
        specs.map_or(Ok(None), |specs| self.join_partition_aggregates(chunks, specs))
    }

    fn row_count(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    /// Estimates the number of window partitions with a distinct-count sketch.
    fn estimate_partition_count(&self, chunks: &[SortChunk]) -> Result<usize> {
        let key_columns: Vec<usize> =
            self.window.partition.iter().map(|sort_column| sort_column.column_index).collect();
        let sketches = parallel::map_each(chunks.chunks(chunks.len() / MAX_TASKS + 1), |task_chunks| {
            let mut sketch = DistinctSketch::default();
            for chunk in task_chunks {
                self.context.check_cancelled()?;
                let keys = chunk.chunk().read(&key_columns)?;
                sketch
                    .add_hashes(hash::hash_rows(keys.columns().iter().map(LazyColumn::get_decoded), keys.row_count()));
            }
            Ok(sketch)
        })?;
        Ok(sketches.iter().fold(DistinctSketch::default(), DistinctSketch::merge).estimate_count().max(1))
    }

    /// Passes the keys and aggregates of each partition to `consume`. `specs` can read the row number, as the column
    /// after the window's columns. If `chunks` is owned, it is freed as soon as it has been read.
    fn aggregate_partitions<T>(
        &self,
        chunks: impl AsRef<[SortChunk]> + Send + Sync,
        specs: Vec<AggregateSpec>,
        partition_count: usize,
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<T> {
        let (context, mut columns) = (self.context, ColumnRegistry::default());
        let mut add_column = |ty| (columns.add_computed("", ty), ty);
        let schema: Vec<_> = self.window.types.iter().copied().chain([Type::BigInt]).map(&mut add_column).collect();
        let column_expr = |index: usize| Expr::column(schema[index].0, schema[index].1);
        let keys: Vec<_> = self
            .window
            .partition
            .iter()
            .map(|sort_column| (schema[sort_column.column_index].0, column_expr(sort_column.column_index)))
            .collect();
        let create_aggregate = |(function, argument_columns, ty): AggregateSpec| {
            (
                add_column(ty).0,
                Aggregate::new(function, Vec::from_iter(argument_columns.into_iter().map(column_expr)), ty),
            )
        };
        let aggregates: Vec<_> = specs.into_iter().map(create_aggregate).collect();
        let operator = create_source(self.offsets.len() - 1, usize::MAX, move |chunk_index, emit| {
            chunks.as_ref()[chunk_index]
                .chunk()
                .read_all()?
                .with_row_numbers(self.offsets[chunk_index])
                .iter_slices()
                .try_for_each(emit)
        });
        let estimated_rows = [self.row_count() as f64, partition_count as f64];
        let operator =
            aggregate::build_operator(Pipeline { operator, schema, context }, &keys, &aggregates, estimated_rows)?;
        consume(Pipeline { operator, schema: Vec::new(), context })
    }

    /// Calls `compute_results` with each chunk index in parallel, and buffers the batches in order.
    fn materialize_results(&self, compute_results: impl Fn(usize) -> Result<Batch> + Sync) -> Result<RowBuffer> {
        let create_chunk = |chunk_index| {
            self.context.check_cancelled().and_then(|()| Chunk::new(&compute_results(chunk_index)?, self.context))
        };
        Ok(RowBuffer::from_chunks(
            parallel::map_indices(self.offsets.len() - 1, create_chunk)?,
            self.window.get_result_types(),
        ))
    }

    /// Returns the mask of the first row of each partition. The window must have at most one sort key, with NULLs last.
    pub fn find_first_rows(&self, chunks: Vec<SortChunk>) -> Result<BooleanBuffer> {
        let (key_count, row_number_column) = (self.window.partition.len(), self.window.types.len());
        // If all of a partition's sort keys are NULL, it has no extremum, and its first row is the earliest.
        let extremum_specs = self.window.order.iter().map(|sort_column| {
            (if sort_column.descending { ArgMax } else { ArgMin }, vec![row_number_column, sort_column.column_index])
        });
        let specs = extremum_specs
            .chain([(Min, vec![row_number_column])])
            .map(|(function, argument_columns)| (function, argument_columns, Type::BigInt));
        let get_first_rows = |batch: Batch| {
            let candidates = [key_count, batch.columns().len() - 1].map(|column| batch.get_column(column));
            let get_first_row = |row| {
                candidates
                    .iter()
                    .find(|candidate| !candidate.is_null(row))
                    .map(|candidate| candidate.as_ints()[row] as usize)
            };
            Ok(Vec::from_iter((0..batch.row_count()).filter_map(get_first_row)))
        };
        let mut bitmap = vec![0u8; self.row_count().div_ceil(8)];
        let partition_count = self.estimate_partition_count(&chunks)?;
        self.aggregate_partitions(chunks, specs.collect(), partition_count, |groups| {
            groups.for_each_in_order(get_first_rows, |row_indices| {
                row_indices.into_iter().for_each(|row| set_bit(&mut bitmap, row));
                Ok(ControlFlow::Continue(()))
            })
        })?;
        Ok(BooleanBuffer::new(bitmap.into(), 0, self.row_count()))
    }

    /// Joins each row to its partition's aggregates. Returns `None` if those exceed the operator budget.
    fn join_partition_aggregates(&self, chunks: &[SortChunk], specs: Vec<AggregateSpec>) -> Result<Option<RowBuffer>> {
        let (Window { partition, types, .. }, context) = (self.window, self.context);
        let fits_budget = |row_count: usize, bytes: usize| {
            row_count <= MAX_BUILD_ROWS && bytes + row_count * INDEX_BYTES_PER_ROW <= context.memory.operator_budget()
        };
        let partition_count = self.estimate_partition_count(chunks)?;
        if !fits_budget(partition_count, partition_count * 16 * (partition.len() + specs.len())) {
            return Ok(None);
        }
        let groups = self.aggregate_partitions(chunks, specs, partition_count, |groups| groups.materialize())?;
        let bytes = groups.iter().map(|chunk| Ok(chunk.read_all()?.compute_decoded_size())).sum::<Result<usize>>()?;
        if !fits_budget(groups.iter().map(Chunk::row_count).sum(), bytes) {
            return Ok(None);
        }
        let keys = partition.iter().enumerate().map(|(build_column, sort_column)| KeyColumns {
            columns: [build_column, sort_column.column_index],
            ty: types[sort_column.column_index],
            nulls_match: true,
        });
        let physical_types: Vec<PhysicalType> =
            keys.clone().map(|key| key.ty.physical_type()).chain(self.window.get_result_types()).collect();
        let batches: Vec<Batch> = groups.into_iter().map(|chunk| chunk.read_all()).collect::<Result<_>>()?;
        let groups = Batch::concat(&physical_types, &batches);
        let index =
            HashIndex::new(KeyEncoder::new(keys.collect(), &groups, context)?, self.row_count() as f64, context)?;
        let (collision_detector, aggregate_values) =
            (CollisionDetector::default(), groups.project(&Vec::from_iter(partition.len()..physical_types.len())));
        let probe_chunk = |chunk_index: usize| {
            let probe = &chunks[chunk_index].chunk().read_all()?;
            let (index, candidates) = collision_detector
                .find_candidates(&index, probe, context)?
                .expect("an equality-only probe always returns candidates");
            Ok(aggregate_values.take(SelectionVector::new(
                JoinProbe { index, probe, residual: None, context }.find_first_matches(candidates)?.build,
            )))
        };
        self.materialize_results(probe_chunk).map(Some)
    }
}
