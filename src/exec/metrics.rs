//! Per-operator metrics: row counts, exclusive time and spilled bytes.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::Profile;
use super::join::JoinMetrics;
use super::pipeline::{Emit, Operator};
use crate::plan::PhysicalPlan;
use crate::runtime::{Context, Result};

/// The counters of one operator, with links to those of its inputs.
#[derive(Default)]
pub(super) struct OperatorMetrics {
    pub inputs: Vec<Arc<OperatorMetrics>>,
    pub join: Arc<JoinMetrics>,
    pub semi_join_filtered_rows: AtomicU64,
    row_count: AtomicU64,
    elapsed_nanos: AtomicU64,
    /// Includes the bytes spilled by the inputs.
    spilled_bytes: AtomicU64,
}

impl OperatorMetrics {
    /// Creates zeroed counters for every operator of `plan`.
    pub fn for_plan(plan: &PhysicalPlan) -> Arc<Self> {
        Arc::new(Self { inputs: plan.inputs.iter().map(Self::for_plan).collect(), ..Self::default() })
    }

    pub fn to_profile(&self) -> Profile {
        let inputs = &self.inputs;
        let input_spilled_bytes: u64 = inputs.iter().map(|input| input.spilled_bytes.load(Relaxed)).sum();
        Profile {
            row_count: self.row_count.load(Relaxed),
            time: Duration::from_nanos(self.elapsed_nanos.load(Relaxed)),
            spilled_bytes: self.spilled_bytes.load(Relaxed).saturating_sub(input_spilled_bytes),
            semi_join_filtered_rows: self.semi_join_filtered_rows.load(Relaxed),
            join: self.join.take_profile(),
            traffic: None,
            inputs: inputs.iter().map(|input| input.to_profile()).collect(),
        }
    }
}

/// Runs `work` and charges its time to `metrics`. The thread's active timer is paused meanwhile, so that each
/// operator's time is exclusive.
fn run_timed<T>(metrics: Option<&Arc<OperatorMetrics>>, work: impl FnOnce() -> T) -> T {
    thread_local! {
        static ACTIVE_TIMER: RefCell<Option<(Arc<OperatorMetrics>, Instant)>> = const { RefCell::new(None) };
    }
    let switch_timer = |metrics: Option<Arc<OperatorMetrics>>| {
        let (paused_metrics, start_time) = ACTIVE_TIMER.replace(metrics.map(|metrics| (metrics, Instant::now())))?;
        paused_metrics.elapsed_nanos.fetch_add(start_time.elapsed().as_nanos() as u64, Relaxed);
        Some(paused_metrics)
    };
    let Some(metrics) = metrics else { return work() };
    let outer_metrics = switch_timer(Some(Arc::clone(metrics)));
    let result = work();
    switch_timer(outer_metrics);
    result
}

/// Wraps `operator`, records its activity in `metrics`, and adds its `name` to the errors of its spills.
pub(super) struct InstrumentedOperator<'a> {
    pub operator: Box<dyn Operator + 'a>,
    pub name: &'static str,
    pub metrics: Arc<OperatorMetrics>,
    /// The metrics of the parent operator; `None` unless time is measured.
    pub consumer_metrics: Option<Arc<OperatorMetrics>>,
    pub context: &'a Context,
}

impl Operator for InstrumentedOperator<'_> {
    fn advance_stage(&mut self) -> Result<Option<usize>> {
        let initial_spilled_bytes = self.context.memory.spilled_bytes();
        let morsel_count =
            run_timed(self.consumer_metrics.as_ref().and(Some(&self.metrics)), || self.operator.advance_stage());
        self.metrics.spilled_bytes.fetch_add(self.context.memory.spilled_bytes() - initial_spilled_bytes, Relaxed);
        morsel_count.map_err(|error| error.with_operator(self.name))
    }

    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
        let mut has_consumer_failed = false;
        let result = run_timed(self.consumer_metrics.as_ref().and(Some(&self.metrics)), || {
            self.operator.produce_morsel(morsel, &mut |batch| {
                self.metrics.row_count.fetch_add(batch.row_count() as u64, Relaxed);
                run_timed(self.consumer_metrics.as_ref(), || emit(batch)).inspect_err(|_| has_consumer_failed = true)
            })
        });
        result.map_err(|error| if has_consumer_failed { error } else { error.with_operator(self.name) })
    }
}
