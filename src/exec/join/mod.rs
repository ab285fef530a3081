//! The join operator: the logic that all three join algorithms share.
//!
//! It materializes the build side and indexes it with the planned [`algorithm`]; for an MPC join, [`mpc`] first
//! distributes the rows. The probe side is then streamed through the index, and [`in_memory`] produces the output of
//! each join kind. A build side that exceeds the memory budget is partitioned by [`spill`].

mod algorithm;
mod in_memory;
mod layout;
mod metrics;
mod mpc;
mod probe_buffer;
mod probe_state;
mod skew;
mod spill;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use metrics::JoinMetrics;

use self::layout::JoinLayout;
use super::ProfileOptions;
use super::pipeline::{ChunkScan, Operator, Pipeline, chain_operators, defer_operator};
use super::runtime_filter::RuntimeFilterSlot;
use crate::join::BUILD;
use crate::plan::{ColumnId, PhysicalJoin, Side};
use crate::runtime::Result;

pub(super) struct JoinOptions {
    pub estimated_probe_rows: f64,
    /// The limit for the build side and its index, in bytes.
    pub memory_budget: usize,
    pub profile_options: ProfileOptions,
    pub metrics: Arc<JoinMetrics>,
}

/// Builds the operator of `join`. It outputs the left and then the right columns that are in `required_columns`.
pub(super) fn build_operator<'a>(
    join: &'a PhysicalJoin,
    mut inputs: [Pipeline<'a>; 2],
    required_columns: &BTreeSet<ColumnId>,
    filter_slots: Vec<(usize, Arc<RuntimeFilterSlot>)>,
    options: JoinOptions,
) -> Result<Box<dyn Operator + 'a>> {
    if join.build_side == Side::Right {
        inputs.reverse();
    }
    let (layout, [build, probe]) = JoinLayout::new(join, inputs, required_columns, options)?;
    let metrics = Arc::clone(&layout.options.metrics);
    metrics.start_recording(join.build_side, layout.should_count_matches());
    let operator = defer_operator(move || {
        let build_chunks = build.materialize()?;
        if build_chunks.is_empty() && !layout.needs_unmatched_probe_rows() {
            return Ok(Box::new(ChunkScan::new(build_chunks)));
        }
        for (key_index, slot) in filter_slots {
            slot.build_filter(&build_chunks, layout.key_sets[0].keys[key_index].columns[BUILD], layout.context)?;
        }
        let estimated_probe_rows = layout.options.estimated_probe_rows;
        spill::join_within_budget(Arc::new(layout), build_chunks, probe.operator, estimated_probe_rows, 0)
    });
    let finish_metrics = std::iter::from_fn(move || {
        metrics.mark_finished();
        None
    });
    Ok(chain_operators(std::iter::once(Ok(operator)).chain(finish_metrics)))
}
