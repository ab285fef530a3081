//! Materialized and recursive CTEs.
//!
//! A materialized CTE runs when its first scan does, so one that execution skips costs nothing. A recursive CTE runs one
//! iteration per stage, so a LIMIT above it stops the recursion. Both buffer rows in chunks, which spill when the memory
//! budget is exhausted, and which are freed with the last scan.

use std::sync::{Arc, Mutex};

use super::pipeline::{Operator, Pipeline, chain_operators, defer_operator};
use super::scan;
use crate::plan::{ColumnId, RecursiveUnion, Schema};
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, Result};
use crate::table::{Chunk, Field, MemoryTable, Table};

/// The maximum number of iterations of a recursive CTE.
const MAX_ITERATIONS: usize = 100_000;

/// The rows of a CTE, or the pipeline that computes them.
pub(super) struct CteBuffer<'a>(Mutex<BufferState<'a>>);

struct BufferState<'a> {
    pending: Option<Pipeline<'a>>,
    table: Arc<MemoryTable>,
}

impl<'a> CteBuffer<'a> {
    pub fn from_pipeline(pipeline: Pipeline<'a>) -> Arc<Self> {
        let table = create_table(&pipeline.schema, Vec::new());
        Arc::new(Self(Mutex::new(BufferState { pending: Some(pipeline), table })))
    }

    fn from_table(table: &Arc<MemoryTable>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(BufferState { pending: None, table: Arc::clone(table) })))
    }

    /// Builds an operator that reads `columns` of the CTE: pairs of an output id and the index of a CTE column.
    pub fn build_scan(
        self: Arc<Self>,
        columns: &'a [(ColumnId, usize)],
        context: &'a Context,
    ) -> Box<dyn Operator + 'a> {
        // Stages are prepared one at a time, so no other scan waits for this lock.
        defer_operator(move || {
            let mut state = lock(&self.0);
            if let Some(pipeline) = state.pending.take() {
                state.table = materialize_table(pipeline)?;
            }
            Ok(scan::build_operator(state.table.clone(), columns, &[], context))
        })
    }
}

fn create_table(schema: &Schema, chunks: Vec<Chunk>) -> Arc<MemoryTable> {
    Arc::new(MemoryTable::new(schema.iter().map(|&(_, ty)| Field::new("", ty)).collect(), chunks))
}

/// Runs `pipeline`. Small batches are merged, so that a recursive query's morsel count does not grow with its iterations.
fn materialize_table(pipeline: Pipeline) -> Result<Arc<MemoryTable>> {
    let (empty_table, context) = (create_table(&pipeline.schema, Vec::new()), pipeline.context);
    empty_table.with_appended_chunks(pipeline.materialize()?, context).map(Arc::new)
}

/// The inputs of one iteration of a recursive term.
pub(super) struct IterationInput<'a> {
    pub working_table: Arc<CteBuffer<'a>>,
    /// Empty unless [`RecursiveUnion::accumulates_rows`] is set.
    pub accumulated_rows: Arc<CteBuffer<'a>>,
}

/// Builds the operator of `union`. `build_iteration` builds the pipeline of the recursive term for each iteration.
pub(super) fn build_recursive_union<'a>(
    union: &'a RecursiveUnion,
    anchor: Pipeline<'a>,
    mut build_iteration: impl FnMut(IterationInput<'a>) -> Result<Pipeline<'a>> + Send + Sync + 'a,
) -> Box<dyn Operator + 'a> {
    let (context, anchor) = (anchor.context, anchor.select_columns(&union.sources[0]));
    let all_columns: Vec<(ColumnId, usize)> = union.columns.iter().copied().zip(0..).collect();
    let mut accumulated_rows = create_table(&anchor.schema, Vec::new());
    let (mut working_table, mut anchor) = (Arc::clone(&accumulated_rows), Some(anchor));

    let mut run_iteration = move |iteration: usize| -> Result<Option<Box<dyn Operator + 'a>>> {
        if iteration > MAX_ITERATIONS {
            let error = Error::limit_exceeded("the recursive query does not terminate", MAX_ITERATIONS, "iterations");
            return Err(
                error.with_help("if the rows form a cycle, write UNION without ALL, or count the depth and limit it")
            );
        }
        let pipeline = match anchor.take() {
            Some(anchor) => anchor,
            None => build_iteration(IterationInput {
                working_table: CteBuffer::from_table(&working_table),
                accumulated_rows: CteBuffer::from_table(&accumulated_rows),
            })?
            .select_columns(&union.sources[1]),
        };
        working_table = materialize_table(pipeline)?;
        if union.accumulates_rows {
            let chunks = working_table.chunks().iter().map(|chunk| Chunk::new(&chunk.read_all()?, context));
            accumulated_rows =
                Arc::new(accumulated_rows.with_appended_chunks(chunks.collect::<Result<_>>()?, context)?);
        }
        let has_rows = working_table.row_count() > 0;
        Ok(has_rows.then(|| scan::build_operator(working_table.clone(), &all_columns, &[], context)))
    };
    // `fuse` keeps an exhausted recursion from running again.
    chain_operators((0..).map_while(move |iteration| run_iteration(iteration).transpose()).fuse())
}
