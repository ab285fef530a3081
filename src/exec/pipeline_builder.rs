//! Builds the operator tree of a physical plan. Nothing executes until the root operator is advanced.

use std::sync::Arc;

use foldhash::HashMap;

use super::cte::{self, CteBuffer, IterationInput};
use super::metrics::{InstrumentedOperator, OperatorMetrics};
use super::pipeline::{Operator, Pipeline, chain_operators, map_batches, project_batches};
use super::runtime_filter::{self, RuntimeFilterSlot};
use super::semi_join_reduction::ReductionState;
use super::{ProfileOptions, aggregate, join, limit, scan, series, sort, window};
use crate::expr::{CompiledExpr, Projection};
use crate::plan::{ColumnRegistry, CteId, PhysicalNode, PhysicalPlan, PhysicalQuery, RuntimeFilterId};
use crate::runtime::{Context, Result};

#[derive(Clone)]
pub(super) struct PipelineBuilder<'a> {
    columns: &'a ColumnRegistry,
    profile_options: ProfileOptions,
    context: &'a Context,
    /// The memory budget of each join. The joins of one pipeline have their build sides in memory at the same time.
    join_memory_budget: usize,
    filter_slots: HashMap<RuntimeFilterId, Arc<RuntimeFilterSlot>>,
    /// The materialized CTEs and the working tables.
    ctes: HashMap<CteId, Arc<CteBuffer<'a>>>,
    /// The rows of all previous iterations of each recursive CTE.
    accumulated_rows: HashMap<CteId, Arc<CteBuffer<'a>>>,
    /// The semi-join reductions around the current node, innermost last.
    reductions: Vec<Arc<ReductionState<'a>>>,
}

impl<'a> PipelineBuilder<'a> {
    pub fn new(query: &'a PhysicalQuery, profile_options: ProfileOptions, context: &'a Context) -> Self {
        let mut join_count = 0;
        query.plan.walk(&mut |plan| join_count += usize::from(matches!(plan.node, PhysicalNode::Join(_))));
        Self {
            columns: &query.columns,
            profile_options,
            context,
            join_memory_budget: context.memory.operator_budget() / join_count.div_ceil(2).max(1),
            filter_slots: HashMap::default(),
            ctes: HashMap::default(),
            accumulated_rows: HashMap::default(),
            reductions: Vec::new(),
        }
    }

    /// Builds the pipeline of `plan`, which records into `metrics`. `consumer_metrics` are those of its parent.
    pub fn build_pipeline(
        &mut self,
        plan: &'a PhysicalPlan,
        metrics: &Arc<OperatorMetrics>,
        consumer_metrics: &Arc<OperatorMetrics>,
    ) -> Result<Pipeline<'a>> {
        let pipeline = Pipeline {
            operator: Box::new(InstrumentedOperator {
                operator: self.build_operator(plan, metrics)?,
                name: plan.node.get_operator_name(),
                metrics: Arc::clone(metrics),
                consumer_metrics: self.profile_options.measure_time.then(|| Arc::clone(consumer_metrics)),
                context: self.context,
            }),
            schema: plan.output_columns.iter().map(|&id| (id, self.columns[id].ty)).collect(),
            context: self.context,
        };
        let slots =
            plan.applied_filters.iter().map(|filter| (filter.column, Arc::clone(&self.filter_slots[&filter.id])));
        Ok(runtime_filter::apply_filters(pipeline, slots, Arc::clone(metrics)))
    }

    fn build_operator(
        &mut self,
        plan: &'a PhysicalPlan,
        metrics: &Arc<OperatorMetrics>,
    ) -> Result<Box<dyn Operator + 'a>> {
        let build_input = |builder: &mut Self, index: usize| {
            builder.build_pipeline(&plan.inputs[index], &metrics.inputs[index], metrics)
        };
        Ok(match &plan.node {
            PhysicalNode::Scan { scan, pruning_predicates } => {
                scan::build_operator(Arc::clone(&scan.table), &scan.columns, pruning_predicates, self.context)
            }
            PhysicalNode::Filter(condition) => {
                let input = build_input(self, 0)?;
                let condition = CompiledExpr::new(condition, &input.schema)?;
                map_batches(input.operator, move |batch| condition.filter(&batch))
            }
            PhysicalNode::Project(exprs) => {
                let input = build_input(self, 0)?;
                let projection = Projection::new(exprs.iter().map(|(_, expr)| expr), &input.schema)?;
                project_batches(input.operator, projection)
            }
            PhysicalNode::Join(join) => {
                let mut filter_slots = Vec::new();
                for filter in &plan.published_filters {
                    let slot = Arc::new(RuntimeFilterSlot::new(filter));
                    self.filter_slots.insert(filter.id, Arc::clone(&slot));
                    filter_slots.push((filter.key_index, slot));
                }
                let inputs = [build_input(self, 0)?, build_input(self, 1)?];
                let options = join::JoinOptions {
                    estimated_probe_rows: plan.inputs[join.build_side.opposite() as usize].estimated_row_count,
                    memory_budget: self.join_memory_budget,
                    profile_options: self.profile_options,
                    metrics: Arc::clone(&metrics.join),
                };
                let output_columns = plan.output_columns.iter().copied().collect();
                join::build_operator(join, inputs, &output_columns, filter_slots, options)?
            }
            PhysicalNode::Aggregate { keys, aggregates } => {
                let estimated_rows = [plan.inputs[0].estimated_row_count, plan.estimated_row_count];
                aggregate::build_operator(build_input(self, 0)?, keys, aggregates, estimated_rows)?
            }
            PhysicalNode::Window { partition_by, order_by, calls, strategy } => {
                window::build_operator(build_input(self, 0)?, partition_by, order_by, calls, *strategy)?
            }
            PhysicalNode::TopNPerPartition(top_n) => window::build_top_n_operator(build_input(self, 0)?, top_n)?,
            PhysicalNode::Sort { keys, limit } => sort::build_operator(build_input(self, 0)?, keys, *limit)?,
            &PhysicalNode::Limit { offset, limit } => limit::build_operator(build_input(self, 0)?, offset, limit),
            PhysicalNode::Union { sources, .. } => {
                let inputs = sources
                    .iter()
                    .enumerate()
                    .map(|(index, columns)| Ok(build_input(self, index)?.select_columns(columns)));
                chain_operators(inputs.collect::<Result<Vec<_>>>()?.into_iter().map(|input| Ok(input.operator)))
            }
            PhysicalNode::With => {
                let body_index = plan.inputs.len() - 1;
                for (index, input) in plan.inputs.iter().enumerate() {
                    if let PhysicalNode::MaterializedCte { id, .. } = input.node {
                        let buffer = CteBuffer::from_pipeline(build_input(self, index)?);
                        self.ctes.insert(id, buffer);
                    }
                }
                build_input(self, body_index)?.operator
            }
            PhysicalNode::MaterializedCte { columns, .. } => build_input(self, 0)?.select_columns(columns).operator,
            PhysicalNode::CteScan { id, columns, is_accumulated, .. } => {
                let buffers = if *is_accumulated { &self.accumulated_rows } else { &self.ctes };
                Arc::clone(&buffers[id]).build_scan(columns, self.context)
            }
            PhysicalNode::RecursiveUnion(union) => {
                let (anchor, mut builder, metrics) = (build_input(self, 0)?, self.clone(), Arc::clone(metrics));
                cte::build_recursive_union(union, anchor, move |IterationInput { working_table, accumulated_rows }| {
                    builder.ctes.insert(union.id, working_table);
                    builder.accumulated_rows.insert(union.id, accumulated_rows);
                    builder.build_pipeline(&plan.inputs[1], &metrics.inputs[1], &metrics)
                })
            }
            PhysicalNode::Series(series) => series::build_operator(build_input(self, 0)?, series)?,
            PhysicalNode::Reduce(reduction) => {
                let state = ReductionState::new(reduction);
                self.reductions.push(Arc::clone(&state));
                let joins = build_input(self, 0)?;
                self.reductions.pop();
                state.wrap_joins(joins)
            }
            &PhysicalNode::ReductionInput(input_index) => {
                let state = Arc::clone(self.reductions.last().expect("a reduction input has a Reduce ancestor"));
                state.register_input(input_index, build_input(self, 0)?, Arc::clone(metrics))
            }
            PhysicalNode::Exchange(_) => {
                unreachable!("the cluster client splits the plan into fragments at each exchange")
            }
        })
    }
}
