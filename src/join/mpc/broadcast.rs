//! The servers of the one-round broadcast join.
//!
//! Every server receives the whole build side, which the simulation shares as one
//! [`HashIndex`](crate::join::hash::HashIndex). The probe side is not exchanged: its morsels are placed on the servers
//! round-robin, and each is joined where it is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{MpcProfile, RoundProfile};
use crate::join::{BUILD, KeyEncoder, Trace};

/// Counts the rows that each server of a broadcast join processes.
pub struct BroadcastLoads {
    loads: Vec<AtomicU64>,
    /// The number of probe morsels in earlier stages.
    first_morsel: usize,
    stage_morsel_count: usize,
}

impl BroadcastLoads {
    /// Delivers `build_row_count` rows to each of `server_count` servers.
    pub fn new(server_count: usize, build_row_count: usize) -> Self {
        let loads = (0..server_count).map(|_| AtomicU64::new(build_row_count as u64)).collect();
        Self { loads, first_morsel: 0, stage_morsel_count: 0 }
    }

    /// Starts a stage of the probe side that has `morsel_count` morsels.
    pub fn begin_stage(&mut self, morsel_count: usize) {
        self.first_morsel += std::mem::replace(&mut self.stage_morsel_count, morsel_count);
    }

    /// Adds `row_count` probe rows to the load of the server that has `morsel` of the current stage.
    pub fn add_probe_rows(&self, morsel: usize, row_count: usize) {
        self.loads[(self.first_morsel + morsel) % self.loads.len()].fetch_add(row_count as u64, Relaxed);
    }

    pub fn to_profile(&self) -> MpcProfile {
        let loads: Vec<u64> = self.loads.iter().map(|load| load.load(Relaxed)).collect();
        let rounds = vec![RoundProfile::from_loads("broadcast", &loads)];
        MpcProfile { is_broadcast: true, loads, rounds, ..MpcProfile::default() }
    }
}

/// Adds the keys that every server receives to `trace`.
pub fn trace_broadcast(key_encoder: &KeyEncoder, trace: &Trace) {
    let build_side = key_encoder.build_side();
    let formatted_keys = (0..build_side.row_count()).map(|row| key_encoder.format_key(BUILD, build_side, row));
    trace.add_step(format!("every server received the {} side", trace.side_names[BUILD]), formatted_keys);
}
