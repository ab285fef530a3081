//! Hash aggregation, for GROUP BY, DISTINCT and ungrouped aggregates.
//!
//! Each aggregate is computed (`layout`, `finalizer`) from a few kinds of running state (`accumulator`). In the first
//! phase, each task maps its keys to group IDs (`groups`), updates their states and flushes them to hash partitions
//! (`partial`). Partitions are stored in chunks, which spill when the memory budget is exhausted. In the second
//! phase, the partitions are merged in parallel (`merge`).
//!
//! The input of a median, or of an aggregate with DISTINCT or ORDER BY, is deduplicated or sorted first (`inputs`,
//! `distinct_sorted`), so no group needs more memory than its state.

mod accumulator;
mod distinct_sorted;
mod finalizer;
mod groups;
mod index_set;
mod inputs;
mod layout;
mod merge;
mod partial;
mod state_vector;

pub(super) use accumulator::GroupIds;
use distinct_sorted::{BufferedRows, DistinctOrSortedInput, LocalState};
pub(super) use groups::GroupTable;
pub(super) use index_set::IndexSet;
use inputs::AggregatePlan;
pub(super) use inputs::apply_filter_clause;
pub(super) use layout::{AggregateLayout, AggregateStates};
use partial::{Grouping, MAX_LOCAL_GROUPS, PartialAggregator, PayloadKind};

use super::pipeline::{MAX_TASKS, Operator, Pipeline, defer_operator, project_batches};
use crate::expr::Projection;
use crate::plan::{Aggregate, ColumnId, Expr};
use crate::runtime::Result;
use crate::table::Batch;

/// Builds an operator that emits one row per distinct value of `keys`, or a single row if `keys` is empty. Its columns
/// are `keys` followed by `aggregates`. `estimated_rows` has the estimated input and output row counts.
pub fn build_operator<'a>(
    input: Pipeline<'a>,
    keys: &'a [(ColumnId, Expr)],
    aggregates: &'a [(ColumnId, Aggregate)],
    estimated_rows: [f64; 2],
) -> Result<Box<dyn Operator + 'a>> {
    let plan = AggregatePlan::new(keys.iter().map(|(_, key)| key), aggregates.iter().map(|(_, aggregate)| aggregate));
    let projection = Projection::new(&plan.exprs, &input.schema)?;
    let input = Pipeline { operator: project_batches(input.operator, projection), ..input };
    Ok(defer_operator(move || execute_aggregation(input, keys.len(), plan, choose_task_count(estimated_rows))))
}

/// Chooses the number of tasks. Their groups must be merged, so fewer are used if merging would be much of the work.
fn choose_task_count([row_count, group_count]: [f64; 2]) -> usize {
    const MIN_TASK_ROWS_PER_GROUP: f64 = 8.0;
    match group_count < MAX_LOCAL_GROUPS as f64 && row_count > group_count {
        true => ((row_count / group_count / MIN_TASK_ROWS_PER_GROUP) as usize)
            .clamp(MAX_TASKS / 4, MAX_TASKS)
            .next_power_of_two(),
        false => MAX_TASKS,
    }
}

/// Runs the first phase, and returns the operator of the second. `input` has the columns of [`AggregatePlan::exprs`].
fn execute_aggregation(
    input: Pipeline<'_>,
    key_count: usize,
    AggregatePlan { mut inputs, layouts, outputs, .. }: AggregatePlan,
    task_count: usize,
) -> Result<Box<dyn Operator + '_>> {
    let (context, direct_input) = (input.context, inputs.remove(0));
    // The first input that is aggregated must introduce every group, in order of first appearance.
    let uses_direct_input = layouts[0].state_column_count() > 0 || inputs.first().is_none_or(|input| input.is_sorted());
    let table_count = usize::from(uses_direct_input) + inputs.iter().filter(|input| input.is_distinct).count();
    let table_budget = Grouping::compute_table_budget(table_count, context);
    let grouping = Grouping {
        key_types: direct_input.physical_types[..key_count].to_vec(),
        layouts,
        outputs,
        table_budget,
        context,
    };
    let indirect_inputs: Vec<DistinctOrSortedInput> =
        inputs.into_iter().map(|input| DistinctOrSortedInput::new(input, &grouping)).collect();

    let init = || {
        (
            grouping.create_aggregator(0, 0..1),
            indirect_inputs.iter().map(DistinctOrSortedInput::create_local_state).collect(),
        )
    };
    let update = |(aggregator, local_states): &mut (PartialAggregator, Vec<LocalState>), batch: Batch| {
        if uses_direct_input {
            aggregator.push_batch(PayloadKind::Rows(0), &batch.project(&direct_input.column_indices))?;
        }
        local_states.iter_mut().try_for_each(|state| state.push_batch(&batch))
    };
    let finish = |(aggregator, local_states): (PartialAggregator, Vec<LocalState>)| {
        Ok((aggregator.finish()?, local_states.into_iter().map(LocalState::finish).collect::<Result<Vec<_>>>()?))
    };
    let (mut partials, mut buffered) =
        (Vec::new(), indirect_inputs.iter().map(|_| BufferedRows::default()).collect::<Vec<_>>());
    for (task_partials, task_buffered) in input.fold_with_max_tasks(task_count, init, update, finish)? {
        partials.extend(task_partials);
        buffered.iter_mut().zip(task_buffered).for_each(|(buffered, task_rows)| buffered.append(task_rows));
    }

    for (input_index, (indirect_input, buffered)) in (1..).zip(indirect_inputs.into_iter().zip(buffered)) {
        let update =
            |aggregator: &mut PartialAggregator, batch| aggregator.push_batch(PayloadKind::Rows(input_index), &batch);
        let init = || grouping.create_aggregator(0, input_index..input_index + 1);
        partials.extend(
            indirect_input
                .into_pipeline(buffered, key_count)?
                .fold_with_max_tasks(task_count, init, update, PartialAggregator::finish)?
                .into_iter()
                .flatten(),
        );
    }
    merge::build_merge_operator(grouping, partials)
}
