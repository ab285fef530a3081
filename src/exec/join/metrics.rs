//! Join metrics, accumulated over partitions and tiles.

use std::sync::Mutex;

use crate::exec::{JoinProfile, MatchCounts};
use crate::join::TraceStep;
use crate::join::mpc::MpcProfile;
use crate::plan::Side;
use crate::runtime::parallel::lock;

/// The counts of an in-memory join. Two-element arrays are indexed by `BUILD` and `PROBE`.
#[derive(Default)]
pub(super) struct JoinCounts {
    pub sides: [MatchCounts; 2],
    pub has_multiple_matches: [bool; 2],
    pub has_any_match: bool,
    pub trace: Vec<TraceStep>,
}

#[derive(Default)]
pub(in crate::exec) struct JoinMetrics(Mutex<Option<MetricsState>>);

struct MetricsState {
    build_side: Side,
    counts_matches: bool,
    is_finished: bool,
    counts: JoinCounts,
    mpc: Option<MpcProfile>,
}

impl JoinMetrics {
    pub(super) fn start_recording(&self, build_side: Side, counts_matches: bool) {
        *lock(&self.0) = Some(MetricsState {
            build_side,
            counts_matches,
            is_finished: false,
            counts: JoinCounts::default(),
            mpc: None,
        });
    }

    /// Adds the counts of one partition or tile.
    pub(super) fn add_counts(&self, partition: JoinCounts) {
        let mut state = lock(&self.0);
        let Some(MetricsState { counts, .. }) = &mut *state else { return };
        for side in 0..2 {
            counts.sides[side].row_count += partition.sides[side].row_count;
            counts.sides[side].matched_count += partition.sides[side].matched_count;
            counts.has_multiple_matches[side] |= partition.has_multiple_matches[side];
        }
        counts.has_any_match |= partition.has_any_match;
        counts.trace.extend(partition.trace);
    }

    /// Adds the MPC metrics of one partition or tile.
    pub(super) fn add_mpc_profile(&self, profile: MpcProfile) {
        match &mut *lock(&self.0) {
            Some(MetricsState { mpc: Some(mpc), .. }) => mpc.merge(profile),
            Some(MetricsState { mpc, .. }) => *mpc = Some(profile),
            None => {}
        }
    }

    /// Records that the join has consumed all its input.
    pub(super) fn mark_finished(&self) {
        lock(&self.0).iter_mut().for_each(|state| state.is_finished = true);
    }

    /// Takes the metrics, reordered as left and right. Returns `None` if the operator is not a join.
    pub fn take_profile(&self) -> Option<JoinProfile> {
        let MetricsState { build_side, counts_matches, is_finished, counts, mut mpc } = lock(&self.0).take()?;
        let JoinCounts { mut sides, mut has_multiple_matches, has_any_match, trace } = counts;
        if build_side == Side::Right {
            sides.reverse();
            has_multiple_matches.reverse();
            mpc = mpc.map(MpcProfile::with_sides_swapped);
        }
        Some(JoinProfile {
            matches: (counts_matches && is_finished).then_some(sides),
            has_multiple_matches,
            has_any_match,
            is_finished,
            mpc,
            trace,
        })
    }
}
