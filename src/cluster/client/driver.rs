//! Walks a distributed plan bottom-up, and executes the subtree below each exchange on the workers.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::fragment_builder::{FragmentBuilder, get_node_id};
use super::placement::Site;
use super::profile_aggregator::ProfileAggregator;
use super::worker_pool::WorkerPool;
use crate::cluster::protocol::{BIN_TILE, BucketSpec, Fragment, MessageHeader, NodeId, RoutingTable, RowSource, Step};
use crate::exec::ProfileOptions;
use crate::input::remote::WorkerPartition;
use crate::plan::{ColumnId, ColumnRegistry, Exchange, Expr, PhysicalNode, PhysicalPlan};
use crate::runtime::message_format::pluralize;
use crate::runtime::{Context, Result};
use crate::table::{Chunk, Field, MemoryTable, Type};

pub struct Driver<'a> {
    pub pool: &'a mut WorkerPool,
    pub profiles: ProfileAggregator,
    pub profile_options: ProfileOptions,
    pub use_semi_joins: bool,
    context: &'a Context,
    /// The query's columns, plus the tile columns of each [`ExchangeInput`].
    columns: ColumnRegistry,
}

/// The input of an exchange or of a join.
pub struct ExchangeInput<'p> {
    pub plan: &'p PhysicalPlan,
    /// The output columns that the parent requires, followed by the tile id and the row index in the tile.
    columns: Vec<ColumnId>,
}

impl ExchangeInput<'_> {
    pub fn node_id(&self) -> NodeId {
        get_node_id(self.plan)
    }

    fn data_columns(&self) -> &[ColumnId] {
        &self.columns[..self.columns.len() - 2]
    }

    /// Returns the tile id column and the column of the row index in the tile.
    pub fn tile_columns(&self) -> &[ColumnId] {
        &self.columns[self.columns.len() - 2..]
    }

    /// Builds a fragment that replaces `plan` with a scan of this input's worker-resident rows.
    pub fn build_scan(&self, plan: &PhysicalPlan, make_row_source: fn(NodeId) -> RowSource) -> FragmentBuilder {
        FragmentBuilder::from_row_source(plan, make_row_source(self.node_id()), &self.columns)
    }
}

impl<'a> Driver<'a> {
    pub fn new(
        pool: &'a mut WorkerPool,
        columns: &ColumnRegistry,
        profile_options: ProfileOptions,
        use_semi_joins: bool,
        context: &'a Context,
    ) -> Self {
        Self {
            profiles: ProfileAggregator::new(pool.worker_count()),
            pool,
            profile_options,
            use_semi_joins,
            context,
            columns: columns.clone(),
        }
    }

    /// Executes every worker-side fragment of `plan`. Returns the client's final fragment and the metrics so far.
    pub fn run_remote_fragments(
        mut self,
        plan: &PhysicalPlan,
        output: &[ColumnId],
    ) -> Result<(FragmentBuilder, ProfileAggregator)> {
        let client_fragment = self.build_fragment(plan, &output.iter().copied().collect(), Site::Client)?;
        Ok((client_fragment, self.profiles))
    }

    /// Executes the exchanges within `plan`, and returns the fragment that produces `required_columns` at `site`.
    pub fn build_fragment(
        &mut self,
        plan: &PhysicalPlan,
        required_columns: &BTreeSet<ColumnId>,
        site: Site,
    ) -> Result<FragmentBuilder> {
        let required_input_columns = plan.node.collect_input_columns(required_columns);
        match &plan.node {
            PhysicalNode::Exchange(exchange) => {
                let exchange_input = self.create_exchange_input(&plan.inputs[0], &required_input_columns);
                let input_site = if matches!(exchange, Exchange::Scatter) { Site::Client } else { Site::Workers };
                let input_fragment = self.build_fragment(exchange_input.plan, &required_input_columns, input_site)?;
                match exchange {
                    Exchange::Gather => return self.gather(plan, &exchange_input, &input_fragment),
                    Exchange::Scatter => self.scatter(&exchange_input, input_fragment)?,
                    Exchange::Shuffle(keys) => self.shuffle(&exchange_input, &input_fragment, keys)?,
                }
                Ok(exchange_input.build_scan(plan, RowSource::Received))
            }
            PhysicalNode::Join(join) if site == Site::Workers => {
                self.distribute_join(plan, join, &required_input_columns)
            }
            node => {
                let inputs = plan.inputs.iter().map(|input| self.build_fragment(input, &required_input_columns, site));
                Ok(FragmentBuilder::new(plan, node.clone(), inputs.collect::<Result<Vec<_>>>()?))
            }
        }
    }

    pub fn create_exchange_input<'p>(
        &mut self,
        plan: &'p PhysicalPlan,
        required_columns: &BTreeSet<ColumnId>,
    ) -> ExchangeInput<'p> {
        let data_columns = plan.output_columns.clone().into_iter().filter(|column| required_columns.contains(column));
        ExchangeInput {
            plan,
            columns: data_columns
                .chain(["tile", "number"].map(|name| self.columns.add_computed(name, Type::BigInt)))
                .collect(),
        }
    }

    /// Adds to each worker's next task the step that `make_step` creates from that worker's fragment of `builder`.
    pub fn add_fragment_step(
        &mut self,
        builder: &FragmentBuilder,
        output: &[ColumnId],
        make_step: impl Fn(Fragment) -> Step,
    ) -> Result<()> {
        let worker_count = self.pool.worker_count();
        for worker_index in 0..worker_count {
            let fragment = builder.build(
                &self.columns,
                output,
                WorkerPartition { worker_index, worker_count },
                self.profile_options.measure_time,
            )?;
            self.pool.add_step(worker_index, make_step(fragment));
        }
        Ok(())
    }

    pub fn add_materialize_step(&mut self, exchange_input: &ExchangeInput, builder: &FragmentBuilder) -> Result<()> {
        self.add_fragment_step(builder, exchange_input.data_columns(), |fragment| {
            Step::Materialize(exchange_input.node_id(), fragment)
        })
    }

    pub fn add_send_step(
        &mut self,
        exchange_input: &ExchangeInput,
        buckets: &BucketSpec,
        routing_table: &RoutingTable,
    ) {
        self.pool.add_step_to_all(|| Step::Send(exchange_input.node_id(), buckets.clone(), routing_table.clone()));
    }

    /// Runs the pending steps and records the workers' reports in `profiles`. Returns the rows sent to the client.
    pub fn run_round(&mut self) -> Result<Vec<Chunk>> {
        let (profiles, context, mut chunks) = (&mut self.profiles, self.context, Vec::new());
        context.progress.begin(&format!("running on {}", pluralize(self.pool.worker_count() as u64, "worker")), 0);
        self.pool.run_round(context, |worker_index, header, message| {
            if let MessageHeader::Rows { node_id, contents, .. } = header {
                profiles.report_mut(node_id).sent_bytes += message.byte_count();
                chunks.push(Chunk::new(&contents.deserialize(&message.body), context)?);
            } else {
                profiles.record_report(worker_index, header);
            }
            Ok(())
        })?;
        Ok(chunks)
    }

    fn gather(
        &mut self,
        plan: &PhysicalPlan,
        exchange_input: &ExchangeInput,
        input_fragment: &FragmentBuilder,
    ) -> Result<FragmentBuilder> {
        let client_index = self.pool.worker_count();
        self.add_materialize_step(exchange_input, input_fragment)?;
        self.add_send_step(
            exchange_input,
            &BucketSpec::SINGLE_BUCKET,
            &RoutingTable::broadcast_to(client_index..client_index + 1),
        );
        let chunks = self.run_round()?;
        let fields =
            exchange_input.data_columns().iter().map(|&column| Field::new("", self.columns[column].ty)).collect();
        Ok(FragmentBuilder::from_table(plan, Arc::new(MemoryTable::new(fields, chunks)), exchange_input.data_columns()))
    }

    fn scatter(&mut self, exchange_input: &ExchangeInput, input_fragment: FragmentBuilder) -> Result<()> {
        let (output, worker_count) = (exchange_input.data_columns(), self.pool.worker_count());
        let chunks = input_fragment.run_locally(
            &self.columns,
            output,
            self.profile_options,
            &mut self.profiles,
            self.context,
            |rows| rows.materialize(),
        )?;
        for worker_index in 0..worker_count {
            for chunk in &chunks[WorkerPartition { worker_index, worker_count }.select_range(chunks.len())] {
                self.pool.send_message(
                    worker_index,
                    MessageHeader::encode_rows(exchange_input.node_id(), BIN_TILE, &chunk.read_all()?),
                    self.context,
                )?;
            }
        }
        Ok(())
    }

    fn shuffle(
        &mut self,
        exchange_input: &ExchangeInput,
        input_fragment: &FragmentBuilder,
        keys: &[Expr],
    ) -> Result<()> {
        let buckets = BucketSpec {
            keys: keys.iter().map(|key| (key.clone(), true)).collect(),
            bucket_count: self.pool.worker_count() as u32,
        };
        self.add_materialize_step(exchange_input, input_fragment)?;
        self.add_send_step(exchange_input, &buckets, &RoutingTable::partition_by_bucket(&buckets));
        self.run_round().map(drop)
    }
}
