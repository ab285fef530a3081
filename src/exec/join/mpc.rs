//! Distributes the rows of an MPC join, and reports its loads.
//!
//! The planner chose the distribution from estimates. Its rule is applied again as the rows are counted, and any change
//! is reported with its reason. A partitioned join buffers its probe side. If that side turns out to be far larger than
//! the build side, or to exceed the memory budget, buffering stops, and the join broadcasts and streams the rest.

use std::sync::Arc;

use super::JoinMetrics;
use super::layout::JoinLayout;
use super::probe_buffer::ProbeBuffer;
use crate::exec::pipeline::{Emit, Operator, create_source};
use crate::join::mpc::{self, BroadcastLoads, MpcProfile, PartitionedIndex, PartitionedJoin};
use crate::join::{JoinIndex, KeyEncoder, PROBE, Trace};
use crate::plan::{Distribution, DistributionChoice, RowCount, choose_distribution};
use crate::runtime::Result;
use crate::runtime::message_format::pluralize;
use crate::table::Batch;

pub(super) enum Distributed<'a> {
    /// The servers have run their local joins, and `probe` has each row's match range as an extra column.
    Partitioned { index: Box<dyn JoinIndex>, probe: Box<dyn Operator + 'a> },
    /// The caller must index the whole build side. `probe` counts the servers' loads as it is read.
    Broadcast { probe: Box<dyn Operator + 'a> },
}

pub(super) fn distribute_rows<'a>(
    layout: &JoinLayout<'a>,
    build_batch: &Batch,
    probe: Box<dyn Operator + 'a>,
    estimated_probe_rows: f64,
    trace: Option<&Trace>,
) -> Result<Distributed<'a>> {
    let (join, context, build_row_count) = (layout.join, layout.context, build_batch.row_count());
    let mut buffer = ProbeBuffer::new(probe);
    let mut choice = choose_within_budget(layout, build_row_count, RowCount::Estimated(estimated_probe_rows));
    while choice.distribution == Distribution::Partitioned && buffer.read_morsels(context)? {
        let choice_so_far = choose_within_budget(layout, build_row_count, RowCount::AtLeast(buffer.row_count()));
        if choice_so_far.distribution == Distribution::Broadcast {
            choice = choice_so_far;
        }
    }
    let is_overridden = join.distribution.as_ref().is_some_and(|planned| planned.distribution != choice.distribution);
    let overrides = Vec::from_iter(is_overridden.then(|| choice.to_string()));
    let metrics = Arc::clone(&layout.options.metrics);

    if choice.distribution == Distribution::Broadcast {
        let row_counts = [build_row_count, buffer.row_count().max(estimated_probe_rows as usize)];
        let server_count = join.server_count.unwrap_or_else(|| mpc::choose_server_count(row_counts));
        let loads = BroadcastLoads::new(server_count, build_row_count);
        let probe = Box::new(BroadcastProbe { input: buffer.into_operator(), loads, overrides, metrics });
        return Ok(Distributed::Broadcast { probe });
    }
    let key_encoder = KeyEncoder::new(layout.key_sets[0].keys.clone(), build_batch, context)?;
    let chunks = buffer.into_chunks();
    let PartitionedJoin { index, match_ranges, profile } =
        PartitionedJoin::run(key_encoder, &chunks, join.server_count, trace, context)?;
    metrics.add_mpc_profile(MpcProfile { overrides, ..profile });
    let probe = create_source(chunks.len(), usize::MAX, move |morsel, emit| {
        emit(chunks[morsel].read_all()?.with_columns([match_ranges[morsel].clone()]))
    });
    Ok(Distributed::Partitioned { index: Box::new(index), probe })
}

/// Applies the planner's rule, but broadcasts if `probe_rows` cannot be buffered within the join's memory budget.
fn choose_within_budget(layout: &JoinLayout, build_row_count: usize, probe_rows: RowCount) -> DistributionChoice {
    let choice = choose_distribution(layout.join, RowCount::Exact(build_row_count), probe_rows);
    let row_bytes = layout.estimate_row_bytes(PROBE) + PartitionedIndex::BYTES_PER_PROBE_ROW;
    let max_row_count = (layout.options.memory_budget / row_bytes).min(PartitionedIndex::MAX_PROBE_ROWS);
    if choice.distribution == Distribution::Broadcast || probe_rows.to_f64() <= max_row_count as f64 {
        return choice;
    }
    let limit = pluralize(max_row_count as u64, "row");
    DistributionChoice {
        distribution: Distribution::Broadcast,
        reason: format!("the probe side ({probe_rows}) exceeds the {limit} that the join's memory budget can buffer"),
    }
}

/// Forwards the probe side of a broadcast join, and adds each morsel's rows to the load of its server.
struct BroadcastProbe<'a> {
    input: Box<dyn Operator + 'a>,
    loads: BroadcastLoads,
    overrides: Vec<String>,
    metrics: Arc<JoinMetrics>,
}

impl Operator for BroadcastProbe<'_> {
    fn advance_stage(&mut self) -> Result<Option<usize>> {
        Ok(self.input.advance_stage()?.inspect(|&morsel_count| self.loads.begin_stage(morsel_count)))
    }

    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
        self.input.produce_morsel(morsel, &mut |batch| {
            self.loads.add_probe_rows(morsel, batch.row_count());
            emit(batch)
        })
    }
}

/// The loads are reported on drop, so that a join that LIMIT stopped early still reports them.
impl Drop for BroadcastProbe<'_> {
    fn drop(&mut self) {
        let overrides = std::mem::take(&mut self.overrides);
        self.metrics.add_mpc_profile(MpcProfile { overrides, ..self.loads.to_profile() });
    }
}
