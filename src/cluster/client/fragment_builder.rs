//! Builds plan fragments: the subtrees between exchanges, which one machine can execute without communication.

use std::sync::Arc;

use super::profile_aggregator::ProfileAggregator;
use crate::cluster::protocol::{Fragment, NodeId, RowSource, ScanSource, flatten_profile};
use crate::exec::pipeline::Pipeline;
use crate::exec::{self, ProfileOptions};
use crate::input::remote::{ScanAssignment, WorkerPartition};
use crate::plan::{ColumnId, ColumnRegistry, PhysicalNode, PhysicalPlan, PhysicalQuery, Scan};
use crate::planner;
use crate::runtime::{Context, Result};
use crate::table::{MemoryTable, Table};

/// Returns the address of `plan` as its id. The plan does not move while it runs, so the id is stable.
pub fn get_node_id(plan: &PhysicalPlan) -> NodeId {
    std::ptr::from_ref(plan).addr()
}

#[derive(Clone)]
pub struct FragmentBuilder {
    plan: PhysicalPlan,
    /// For each node in [`PhysicalPlan::walk`] order, the node of the original plan that its metrics are attributed to.
    node_ids: Vec<Option<NodeId>>,
    /// For each scan, the worker-resident rows that it reads, or `None` if it reads its own table.
    row_sources: Vec<Option<RowSource>>,
}

impl FragmentBuilder {
    /// Creates a fragment with `node` as its root, over `inputs`. The root takes the id and estimate of `plan`.
    pub fn new(plan: &PhysicalPlan, node: PhysicalNode, inputs: impl IntoIterator<Item = Self>) -> Self {
        let mut row_sources = Vec::from_iter(matches!(node, PhysicalNode::Scan { .. }).then_some(None));
        let (mut node_ids, mut input_plans) = (vec![Some(get_node_id(plan))], Vec::new());
        for input in inputs {
            input_plans.push(input.plan);
            node_ids.extend(input.node_ids);
            row_sources.extend(input.row_sources);
        }
        Self { plan: PhysicalPlan::new(node, input_plans, plan.estimated_row_count), node_ids, row_sources }
    }

    /// Creates a fragment that replaces `plan` with a scan of `table`, whose fields are bound to `columns`.
    pub fn from_table(plan: &PhysicalPlan, table: Arc<dyn Table>, columns: &[ColumnId]) -> Self {
        let columns = columns.iter().copied().zip(0..).collect();
        let scan = Scan { table, name: String::new(), alias: None, columns };
        Self::new(plan, PhysicalNode::Scan { scan, pruning_predicates: Vec::new() }, [])
    }

    /// Creates a scan of worker-resident rows. The last two `columns` are the tile id and the row index in the tile.
    pub fn from_row_source(plan: &PhysicalPlan, row_source: RowSource, columns: &[ColumnId]) -> Self {
        let placeholder = Arc::new(MemoryTable::from_batch(Vec::new(), Default::default()));
        Self { row_sources: vec![Some(row_source)], ..Self::from_table(plan, placeholder, columns) }
    }

    /// Excludes the root node's metrics from the profile.
    #[must_use]
    pub fn without_metrics(mut self) -> Self {
        self.node_ids[0] = None;
        self
    }

    /// Builds the fragment for the worker that reads `partition` of each file.
    pub fn build(
        &self,
        columns: &ColumnRegistry,
        output: &[ColumnId],
        partition: WorkerPartition,
        is_timed: bool,
    ) -> Result<Fragment> {
        fn divide_estimates(plan: &mut PhysicalPlan, worker_count: f64) {
            plan.estimated_row_count /= worker_count;
            plan.inputs.iter_mut().for_each(|input| divide_estimates(input, worker_count));
        }
        let mut scans = Vec::new();
        self.plan.walk(&mut |plan| {
            scans.extend(if let PhysicalNode::Scan { scan, .. } = &plan.node { Some(scan) } else { None })
        });
        let to_scan_source = |(scan, row_source): (&Scan, &Option<RowSource>)| match row_source {
            Some(row_source) => Ok(ScanSource::Rows(*row_source)),
            None => {
                let columns: Vec<usize> = scan.columns.iter().map(|(_, column)| *column).collect();
                ScanAssignment::new(&*scan.table, &columns, partition).map(|share| ScanSource::Files(share.into()))
            }
        };
        let scan_sources = scans.into_iter().zip(&self.row_sources).map(to_scan_source).collect::<Result<_>>()?;
        let mut plan = self.plan.clone();
        divide_estimates(&mut plan, partition.worker_count as f64);
        let query = build_query(plan, columns.clone(), output);
        Ok(Fragment { query, scan_sources, node_ids: self.node_ids.clone(), is_timed })
    }

    /// Executes the fragment on the client, and records each node's metrics in `profiles`.
    pub fn run_locally<T>(
        self,
        columns: &ColumnRegistry,
        output: &[ColumnId],
        profile_options: ProfileOptions,
        profiles: &mut ProfileAggregator,
        context: &Context,
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<T> {
        let (result, profile) =
            exec::execute_query(&build_query(self.plan, columns.clone(), output), profile_options, context, consume)?;
        let node_profiles = self
            .node_ids
            .into_iter()
            .zip(flatten_profile(profile))
            .filter_map(|(node_id, profile)| Some((node_id?, profile)));
        node_profiles.for_each(|(node_id, profile)| profiles.report_mut(node_id).profile = profile);
        Ok(result)
    }
}

fn build_query(mut plan: PhysicalPlan, columns: ColumnRegistry, output: &[ColumnId]) -> PhysicalQuery {
    planner::plan_data_flow(&mut plan, output);
    PhysicalQuery { plan, columns, output: output.to_vec() }
}
