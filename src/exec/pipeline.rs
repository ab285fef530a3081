//! The [`Operator`] trait, its combinators, and the ways to drive a [`Pipeline`]: in order, by a fold, or by a map.

use std::ops::{ControlFlow, Range};

use hashbrown::HashMap;

use crate::expr::Projection;
use crate::plan::{ColumnId, Schema};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, Chunk, PhysicalType, Type};

/// The callback that receives an operator's output. Batches are never empty, and seldom much larger than
/// [`BATCH_ROWS`](crate::table::BATCH_ROWS). They are split by size in bytes only before their values are copied: at
/// the end of a pipeline, and by an expression that generates text.
pub type Emit<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

/// A push-based physical operator.
///
/// Its output is divided into stages, and each stage into morsels. Threads produce the morsels of a stage in
/// parallel, pushing each batch through the parent operators. Rows are ordered by stage, morsel and batch, and none
/// of these divisions may depend on the thread count.
///
/// A pipeline breaker, such as a sort, consumes all its input in the first call of `advance_stage`.
pub trait Operator: Send + Sync {
    /// Finishes the current stage and prepares the next. Returns its morsel count, or `None` after the last stage.
    fn advance_stage(&mut self) -> Result<Option<usize>>;

    /// Passes the batches of `morsel` to `emit`. Called at most once for each morsel of the current stage.
    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()>;
}

pub fn get_physical_types(schema: &Schema) -> Vec<PhysicalType> {
    schema.iter().map(|(_, ty)| ty.physical_type()).collect()
}

/// An operator with its output schema and execution context, ready to be driven or to feed a parent operator.
pub struct Pipeline<'a> {
    pub operator: Box<dyn Operator + 'a>,
    pub schema: Vec<(ColumnId, Type)>,
    pub context: &'a Context,
}

/// [`Pipeline::fold`] splits a stage into at most this many tasks: enough to keep many cores busy.
pub const MAX_TASKS: usize = 32;

impl<'a> Pipeline<'a> {
    /// Projects the pipeline to `column_ids`, in that order.
    #[must_use]
    pub fn select_columns(self, column_ids: &[ColumnId]) -> Self {
        let index_by_id: HashMap<ColumnId, usize> = self.schema.iter().map(|(id, _)| *id).zip(0..).collect();
        let column_indices: Vec<usize> = column_ids.iter().map(|id| index_by_id[id]).collect();
        let schema = column_indices.iter().map(|&index| self.schema[index]).collect();
        Self {
            operator: map_batches(self.operator, move |batch| Ok(batch.project(&column_indices))),
            schema,
            context: self.context,
        }
    }

    /// Produces `morsel` of the current stage in batches of at most about `max_batch_bytes`, and reports progress.
    fn run_morsel(&self, morsel: usize, max_batch_bytes: usize, emit: Emit) -> Result<()> {
        self.context.check_cancelled()?;
        self.operator.produce_morsel(morsel, &mut |batch| {
            let mut slices = batch.split_by_size(max_batch_bytes).into_iter();
            slices.try_for_each(|slice| self.context.check_cancelled().and_then(|()| emit(slice)))
        })?;
        self.context.progress.advance(1);
        Ok(())
    }

    fn begin_next_stage(&mut self) -> Result<Option<usize>> {
        self.context.check_cancelled()?;
        let morsel_count = self.operator.advance_stage()?;
        self.context.progress.begin("running", morsel_count.unwrap_or(0) as u64);
        Ok(morsel_count)
    }

    /// Applies `transform` to the batches in parallel, and passes the results to `consume` in order until it returns
    /// `Break`. Memory use is bounded.
    pub fn for_each_in_order<T: Send>(
        mut self,
        transform: impl Fn(Batch) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        /// Each thread queues several batches for `consume`, so they are kept small even if memory is plentiful.
        const MAX_QUEUED_BATCH_BYTES: usize = 2 << 20;
        let max_batch_bytes = self.context.memory.batch_bytes().min(MAX_QUEUED_BATCH_BYTES);
        while let Some(morsel_count) = self.begin_next_stage()? {
            let produce = |morsel, emit: &mut dyn FnMut(T) -> Result<()>| {
                self.run_morsel(morsel, max_batch_bytes, &mut |batch| emit(transform(batch)?))
            };
            if parallel::run_ordered(morsel_count, produce, &mut consume)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Folds the batches in parallel tasks of consecutive morsels, and returns the tasks' results in order. The task
    /// boundaries do not depend on the thread count, so neither does a floating-point sum.
    pub fn fold<S, T: Send>(
        self,
        init: impl Fn() -> S + Sync,
        update: impl Fn(&mut S, Batch) -> Result<()> + Sync,
        finish: impl Fn(S) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.fold_with_max_tasks(MAX_TASKS, init, update, finish)
    }

    /// Folds like [`Self::fold`], with at most `max_tasks` tasks per stage.
    pub fn fold_with_max_tasks<S, T: Send>(
        mut self,
        max_tasks: usize,
        init: impl Fn() -> S + Sync,
        update: impl Fn(&mut S, Batch) -> Result<()> + Sync,
        finish: impl Fn(S) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (mut results, max_batch_bytes) = (Vec::new(), self.context.memory.batch_bytes());
        while let Some(morsel_count) = self.begin_next_stage()? {
            let task_count = morsel_count.min(max_tasks);
            results.extend(parallel::map_indices(task_count, |task| {
                let mut state = init();
                for morsel in task * morsel_count / task_count..(task + 1) * morsel_count / task_count {
                    self.run_morsel(morsel, max_batch_bytes, &mut |batch| update(&mut state, batch))?;
                }
                finish(state)
            })?);
        }
        Ok(results)
    }

    /// Applies `transform` to the batches in parallel, and returns the results in order.
    pub fn map_collect<T: Send>(self, transform: impl Fn(Batch) -> Result<T> + Sync) -> Result<Vec<T>> {
        let push_result = |results: &mut Vec<T>, batch| transform(batch).map(|result| results.push(result));
        Ok(self.fold_with_max_tasks(8 * MAX_TASKS, Vec::new, push_result, Ok)?.into_iter().flatten().collect())
    }

    /// Returns all rows in order, as chunks that spill when the memory budget is exhausted.
    pub fn materialize(self) -> Result<Vec<Chunk>> {
        let context = self.context;
        self.map_collect(|batch| Chunk::new(&batch, context))
    }
}

/// Emits materialized chunks, one per morsel.
pub struct ChunkScan {
    chunks: Vec<Chunk>,
    has_started: bool,
}

impl ChunkScan {
    pub fn new(chunks: Vec<Chunk>) -> Self {
        Self { chunks, has_started: false }
    }
}

impl Operator for ChunkScan {
    fn advance_stage(&mut self) -> Result<Option<usize>> {
        if std::mem::replace(&mut self.has_started, true) {
            self.chunks.clear();
            return Ok(None);
        }
        Ok(Some(self.chunks.len()))
    }

    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
        self.chunks[morsel].read_all()?.iter_slices().try_for_each(emit)
    }
}

/// Creates an operator that calls `produce` for each morsel in `0..morsel_count`. A stage has at most
/// `max_stage_morsels` morsels, which bounds memory use.
pub fn create_source<'a>(
    morsel_count: usize,
    max_stage_morsels: usize,
    produce: impl Fn(usize, Emit) -> Result<()> + Send + Sync + 'a,
) -> Box<dyn Operator + 'a> {
    struct MorselSource<F> {
        morsel_count: usize,
        max_stage_morsels: usize,
        stage: Range<usize>,
        /// Dropped after the last stage, to free the rows that it owns.
        produce: Option<F>,
    }

    impl<F: Fn(usize, Emit) -> Result<()> + Send + Sync> Operator for MorselSource<F> {
        fn advance_stage(&mut self) -> Result<Option<usize>> {
            self.stage = self.stage.end..self.stage.end.saturating_add(self.max_stage_morsels).min(self.morsel_count);
            self.produce.take_if(|_| self.stage.is_empty());
            Ok(self.produce.as_ref().map(|_| self.stage.len()))
        }

        fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
            self.produce.as_ref().map_or(Ok(()), |produce| produce(self.stage.start + morsel, emit))
        }
    }

    Box::new(MorselSource {
        morsel_count,
        max_stage_morsels: max_stage_morsels.max(1),
        stage: 0..0,
        produce: Some(produce),
    })
}

/// Returns an operator that calls `build` when it is first advanced, and then delegates to the result. Pipeline
/// breakers use this to postpone consuming their input.
pub fn defer_operator<'a>(
    build: impl FnOnce() -> Result<Box<dyn Operator + 'a>> + Send + Sync + 'a,
) -> Box<dyn Operator + 'a> {
    struct DeferredOperator<'a, F> {
        build: Option<F>,
        operator: Box<dyn Operator + 'a>,
    }

    impl<'a, F: FnOnce() -> Result<Box<dyn Operator + 'a>> + Send + Sync> Operator for DeferredOperator<'a, F> {
        fn advance_stage(&mut self) -> Result<Option<usize>> {
            if let Some(build) = self.build.take() {
                self.operator = build()?;
            }
            self.operator.advance_stage()
        }

        fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
            self.operator.produce_morsel(morsel, emit)
        }
    }

    Box::new(DeferredOperator { build: Some(build), operator: Box::new(ChunkScan::new(Vec::new())) })
}

/// Concatenates the stages of `operators`. Each operator is dropped before the next is created, so that work that
/// was partitioned to fit in memory keeps one partition in memory at a time.
pub fn chain_operators<'a>(
    operators: impl Iterator<Item = Result<Box<dyn Operator + 'a>>> + Send + Sync + 'a,
) -> Box<dyn Operator + 'a> {
    struct OperatorChain<'a, I> {
        operators: I,
        current: Option<Box<dyn Operator + 'a>>,
    }

    impl<'a, I: Iterator<Item = Result<Box<dyn Operator + 'a>>> + Send + Sync> Operator for OperatorChain<'a, I> {
        fn advance_stage(&mut self) -> Result<Option<usize>> {
            loop {
                if let Some(morsel_count) = self.current.as_mut().map_or(Ok(None), |current| current.advance_stage())? {
                    return Ok(Some(morsel_count));
                }
                self.current = None;
                match self.operators.next() {
                    Some(next) => self.current = Some(next?),
                    None => return Ok(None),
                }
            }
        }

        fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
            self.current.as_ref().map_or(Ok(()), |current| current.produce_morsel(morsel, emit))
        }
    }

    Box::new(OperatorChain { operators, current: None })
}

/// Returns an operator that applies `transform` to each batch of `input`, and drops empty results.
pub fn map_batches<'a>(
    input: Box<dyn Operator + 'a>,
    transform: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'a,
) -> Box<dyn Operator + 'a> {
    flat_map_batches(input, move |batch, emit| {
        let batch = transform(batch)?;
        if batch.row_count() == 0 { Ok(()) } else { emit(batch) }
    })
}

/// Returns an operator that applies `projection` to `input`, in slices whose generated text is of bounded size.
pub fn project_batches<'a>(input: Box<dyn Operator + 'a>, projection: Projection) -> Box<dyn Operator + 'a> {
    flat_map_batches(input, move |batch, emit| projection.for_each_slice(&batch, |_, projected| emit(projected)))
}

/// Returns an operator that appends the columns of `projection` to each batch of `input`.
pub fn append_projection<'a>(input: Box<dyn Operator + 'a>, projection: Projection) -> Box<dyn Operator + 'a> {
    flat_map_batches(input, move |batch, emit| {
        projection.for_each_slice(&batch, |slice, projected| emit(slice.clone().append_columns(projected)))
    })
}

/// Returns an operator that calls `transform` to emit any number of batches for each batch of `input`.
fn flat_map_batches<'a>(
    input: Box<dyn Operator + 'a>,
    transform: impl Fn(Batch, Emit) -> Result<()> + Send + Sync + 'a,
) -> Box<dyn Operator + 'a> {
    struct FlatMapOperator<'a, F> {
        input: Box<dyn Operator + 'a>,
        transform: F,
    }

    impl<F: Fn(Batch, Emit) -> Result<()> + Send + Sync> Operator for FlatMapOperator<'_, F> {
        fn advance_stage(&mut self) -> Result<Option<usize>> {
            self.input.advance_stage()
        }

        fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
            self.input.produce_morsel(morsel, &mut |batch| (self.transform)(batch, emit))
        }
    }

    Box::new(FlatMapOperator { input, transform })
}
