//! Execution profiles, for EXPLAIN ANALYZE and for join diagnosis.

use std::time::Duration;

use crate::join::TraceStep;
use crate::join::mpc::MpcProfile;

/// Selects the metrics that have a cost. All others are always collected.
#[derive(Debug, Clone, Copy, Default)]
pub struct ProfileOptions {
    /// Measure each operator's time.
    pub measure_time: bool,
    /// Record the steps of small joins.
    pub trace_joins: bool,
}

/// Mirrors the plan: `inputs[i]` is the profile of the plan's `inputs[i]`.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub row_count: u64,
    /// The time that threads spent in this operator, excluding its inputs. Requires [`ProfileOptions::measure_time`].
    pub time: Duration,
    /// The bytes that this operator spilled, excluding its inputs.
    pub spilled_bytes: u64,
    /// The output rows that a semi-join filter removed before they reached their join.
    pub semi_join_filtered_rows: u64,
    pub join: Option<JoinProfile>,
    pub traffic: Option<NetworkTraffic>,
    pub inputs: Vec<Profile>,
}

/// The data that an operator sent between the machines of a cluster.
#[derive(Debug, Clone, Copy)]
pub struct NetworkTraffic {
    pub worker_count: usize,
    pub bytes: u64,
}

#[derive(Debug, Clone, Default)]
pub struct JoinProfile {
    /// The counts of the left and right inputs, if they were requested and the join consumed all its input.
    pub matches: Option<[MatchCounts; 2]>,
    /// Whether some left row, and whether some right row, had several matches. Exact if `matches` is `Some`.
    /// Otherwise, for an explicit join, both flags are set only if both hold.
    pub has_multiple_matches: [bool; 2],
    /// Whether at least one pair of rows matched.
    pub has_any_match: bool,
    /// Whether the join ran to completion. A LIMIT may stop it early, and an empty input elsewhere may skip it.
    pub is_finished: bool,
    pub mpc: Option<MpcProfile>,
    /// The steps of a small join, if [`ProfileOptions::trace_joins`] was set.
    pub trace: Vec<TraceStep>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MatchCounts {
    pub row_count: u64,
    pub matched_count: u64,
}
