//! Records the intermediate steps of a small join for `EXPLAIN (ANALYZE, VERBOSE)`.

use std::sync::Mutex;

use super::{BUILD, PROBE};
use crate::runtime::parallel::lock;

/// One step: a `title` such as `right side, sorted`, and the formatted keys or pairs that it involved.
#[derive(Debug, Clone)]
pub struct TraceStep {
    pub title: String,
    pub items: Vec<String>,
}

/// Collects the steps that an algorithm reports as it runs.
#[derive(Debug)]
pub struct Trace {
    /// The names of the build side and the probe side: "left" and "right", in either order.
    pub(super) side_names: [&'static str; 2],
    steps: Mutex<Vec<TraceStep>>,
}

impl Trace {
    /// A side with more rows than this is not traced.
    pub const MAX_ROWS: usize = 100;

    pub fn new(is_build_left: bool) -> Self {
        Self { side_names: if is_build_left { ["left", "right"] } else { ["right", "left"] }, steps: Mutex::default() }
    }

    pub(super) fn sides_left_to_right(&self) -> [usize; 2] {
        if self.side_names[BUILD] == "left" { [BUILD, PROBE] } else { [PROBE, BUILD] }
    }

    pub(super) fn add_step(&self, title: String, items: impl IntoIterator<Item = String>) {
        let mut steps = lock(&self.steps);
        if steps.len() < 4 * Self::MAX_ROWS {
            steps.push(TraceStep { title, items: items.into_iter().collect() });
        }
    }

    pub fn steps(&self) -> Vec<TraceStep> {
        lock(&self.steps).clone()
    }
}
