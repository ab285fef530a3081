//! Collects the workers' per-node reports and merges them into the query's profile.

use hashbrown::HashMap;

use super::fragment_builder::get_node_id;
use crate::cluster::protocol::{BucketHistogram, MessageHeader, NodeId};
use crate::exec::{JoinProfile, MpcProfile, NetworkTraffic, Profile, RoundProfile};
use crate::plan::{PhysicalNode, PhysicalPlan, Side};

pub struct ProfileAggregator {
    worker_count: usize,
    reports: HashMap<NodeId, NodeReport>,
    /// The formatted most frequent key of each heavy bucket, for the join being distributed.
    pub heavy_keys: HashMap<u32, String>,
}

/// The reports on one plan node. Each vector has one element per worker.
#[derive(Default)]
pub struct NodeReport {
    /// The node's own profile; `inputs` is empty.
    pub profile: Profile,
    /// The number of rows that the node produced on each worker.
    produced_row_counts: Vec<u64>,
    /// The number of the node's rows that each worker received, or `None` if they were not exchanged.
    received_row_counts: Option<Vec<u64>>,
    pub sent_bytes: u64,
    pub histograms: Vec<BucketHistogram>,
    /// For a distributed join: its distribution strategy. `build_join_profile` fills in the loads.
    pub mpc_profile: Option<MpcProfile>,
    /// For a distributed join: whether rows of each side were sent to several destinations.
    pub is_replicated: [bool; 2],
    match_flags: JoinProfile,
}

impl ProfileAggregator {
    pub fn new(worker_count: usize) -> Self {
        Self { worker_count, reports: HashMap::new(), heavy_keys: HashMap::new() }
    }

    pub fn report_mut(&mut self, node_id: NodeId) -> &mut NodeReport {
        let (zero_counts, empty_histograms) =
            (|| vec![0; self.worker_count], || vec![BucketHistogram::default(); self.worker_count]);
        self.reports.entry(node_id).or_insert_with(|| NodeReport {
            produced_row_counts: zero_counts(),
            histograms: empty_histograms(),
            ..NodeReport::default()
        })
    }

    pub fn record_report(&mut self, worker_index: usize, report: MessageHeader) {
        let worker_count = self.worker_count;
        match report {
            MessageHeader::Histogram(node_id, histogram) => {
                self.report_mut(node_id).histograms[worker_index] = histogram
            }
            MessageHeader::HeavyKey { bucket, key } => drop(self.heavy_keys.insert(bucket, key)),
            MessageHeader::Received { node_id, row_count, bytes } => {
                let node_report = self.report_mut(node_id);
                node_report.received_row_counts.get_or_insert_with(|| vec![0; worker_count])[worker_index] = row_count;
                node_report.sent_bytes += bytes;
            }
            MessageHeader::Metrics(node_metrics) => {
                for (node_id, metrics) in node_metrics {
                    let NodeReport { profile, produced_row_counts, match_flags, .. } = self.report_mut(node_id);
                    produced_row_counts[worker_index] = metrics.row_count;
                    profile.row_count += metrics.row_count;
                    profile.time += metrics.time;
                    profile.spilled_bytes += metrics.spilled_bytes;
                    profile.semi_join_filtered_rows += metrics.reduced_row_count;
                    match_flags.has_any_match |= metrics.has_match;
                    match_flags.has_multiple_matches =
                        [0, 1].map(|side| match_flags.has_multiple_matches[side] | metrics.has_multiple_matches[side]);
                }
            }
            _ => {}
        }
    }

    pub fn build_profile(&mut self, plan: &PhysicalPlan) -> Profile {
        let mut profile = std::mem::take(&mut self.report_mut(get_node_id(plan)).profile);
        let mpc_profile = self.report_mut(get_node_id(plan)).mpc_profile.take();
        if mpc_profile.is_some() || matches!(plan.node, PhysicalNode::Exchange(_)) {
            let bytes = plan.inputs.iter().map(|input| self.report_mut(get_node_id(input)).sent_bytes).sum();
            profile.traffic = Some(NetworkTraffic { worker_count: self.worker_count, bytes });
        }
        if let Some(mpc_profile) = mpc_profile {
            profile.join = Some(self.build_join_profile(plan, mpc_profile));
        }
        profile.inputs = plan.inputs.iter().map(|input| self.build_profile(input)).collect();
        profile
    }

    /// Builds the profile of a distributed join. A worker's load is the number of rows that it received. In a
    /// broadcast join it includes the rows of the side that did not move, as in the single-machine profile.
    fn build_join_profile(&mut self, plan: &PhysicalPlan, mut mpc_profile: MpcProfile) -> JoinProfile {
        let [left_loads, right_loads] = Side::BOTH.map(|side| {
            let input = self.report_mut(get_node_id(&plan.inputs[side as usize]));
            input.received_row_counts.clone().unwrap_or_else(|| input.produced_row_counts.clone())
        });
        mpc_profile.loads = left_loads.iter().zip(right_loads).map(|(left, right)| left + right).collect();
        let round_name = if mpc_profile.is_broadcast { "broadcast" } else { "exchange" };
        mpc_profile.rounds.push(RoundProfile::from_loads(round_name, &mpc_profile.loads));
        let NodeReport { match_flags, is_replicated, .. } = self.report_mut(get_node_id(plan));
        // No worker sees every match of a replicated row, so assume that it may have several.
        let repeated = [0, 1]
            .map(|side| match_flags.has_multiple_matches[side] || is_replicated[side] && match_flags.has_any_match);
        JoinProfile {
            has_multiple_matches: repeated,
            has_any_match: match_flags.has_any_match,
            is_finished: true,
            mpc: Some(mpc_profile),
            ..JoinProfile::default()
        }
    }
}
