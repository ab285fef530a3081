//! The wire protocol: the tasks that a client submits in a round, and the messages that workers send.
//!
//! A task is a [`Message`] with a [`TaskHeader`] as its header and a [`Task`] as its body. The messages that a task
//! sends have a [`MessageHeader`].

mod histogram;
mod routing_table;

use std::time::Duration;

pub use histogram::{BucketHistogram, BucketSpec};
pub use routing_table::{BIN_TILE, Destination, RoutingTable, TileReplication};
use serde::{Deserialize, Serialize};

use super::net::control::WorkerInfo;
use super::net::shuffle::{Message, ShuffleLocation};
use crate::exec::Profile;
use crate::input::remote::{InferenceRequest, InferenceResult, ScanAssignment};
use crate::plan::PhysicalQuery;
use crate::runtime::{Error, ErrorKind};
use crate::table::{Batch, BatchHeader};

/// Identifies a node of the client's plan, and that node's output rows wherever they are stored or sent.
pub type NodeId = usize;

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskHeader {
    pub lease_id: String,
    pub round: u64,
    /// The index of the worker that runs the task. The client's index is `worker_count`.
    pub worker_index: usize,
    pub worker_count: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// The previous round's output for this worker, with each sender's index. It is fetched before `steps` run.
    pub shuffle_inputs: Vec<(usize, WorkerInfo, ShuffleLocation)>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    /// Scans file blocks for type inference, and reports [`MessageHeader::InferenceResults`].
    InferTypes(InferenceRequest),
    /// Runs a fragment, and stores its rows under the node id for later steps.
    Materialize(NodeId, Fragment),
    /// Reports the [`BucketHistogram`] of materialized rows.
    CountBuckets(NodeId, BucketSpec),
    /// Sends every worker a Bloom filter of the keys of `node_id`, to filter the rows of `target_node_id`.
    BroadcastBloomFilter { node_id: NodeId, buckets: BucketSpec, word_count: usize, target_node_id: NodeId },
    /// Reports the most frequent key in a sample of the materialized rows in `bucket`.
    FindHeavyKey { node_id: NodeId, buckets: BucketSpec, bucket: u32 },
    /// Sends materialized rows according to the routing table, and releases them.
    Send(NodeId, BucketSpec, RoutingTable),
    /// Runs `fragment`, which yields the tile id and row index of each received row of `node_id` that matches in its
    /// tile. Sends the resulting bitmaps to the tiles that have replicas of those rows.
    ExchangeMatches { node_id: NodeId, fragment: Fragment, replication: TileReplication },
}

/// A subtree of the plan that one worker executes without communication.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fragment {
    pub query: PhysicalQuery,
    /// The source of each scan, from left to right.
    pub scan_sources: Vec<ScanSource>,
    /// For each node in [`PhysicalPlan::walk`](crate::plan::PhysicalPlan::walk) order, the client's node that gets its metrics.
    pub node_ids: Vec<Option<NodeId>>,
    pub is_timed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ScanSource {
    Files(Box<ScanAssignment>),
    Rows(RowSource),
}

/// Rows stored on a worker. A scan appends two columns: the tile id and the row index in the tile.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum RowSource {
    Materialized(NodeId),
    Received(NodeId),
    /// The received rows that are in grid tiles. Scanning does not consume them, as a later fragment reads them again.
    GridTiles(NodeId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum MessageHeader {
    /// The body is a serialized batch.
    Rows {
        node_id: NodeId,
        tile: u32,
        contents: BatchHeader,
    },
    /// The body is one worker's Bloom filter. A row of this node can match only if it passes the union of the filters.
    BloomFilter(NodeId),
    /// The body has one bit per row of `tile`, set if the row's replica matched in `source_tile`.
    MatchBitmap {
        node_id: NodeId,
        tile: u32,
        source_tile: u32,
        first_match_only: bool,
    },

    // The remaining variants are reports to the client.
    InferenceResults(Vec<InferenceResult>),
    Histogram(NodeId, BucketHistogram),
    HeavyKey {
        bucket: u32,
        key: String,
    },
    Metrics(Vec<(NodeId, NodeMetrics)>),
    /// The worker received `row_count` rows of `node_id`, of which `bytes` bytes crossed the network.
    Received {
        node_id: NodeId,
        row_count: u64,
        bytes: u64,
    },
    Failed(RemoteError),
}

impl MessageHeader {
    /// Serializes `batch` as a [`Self::Rows`] message for `tile`.
    pub fn encode_rows(node_id: NodeId, tile: u32, batch: &Batch) -> Message {
        let (contents, serialized) = BatchHeader::serialize(batch);
        Message::new(&Self::Rows { node_id, tile, contents }, serialized)
    }
}

/// One worker's contribution to a node's [`Profile`].
#[derive(Debug, Serialize, Deserialize)]
pub struct NodeMetrics {
    pub row_count: u64,
    pub time: Duration,
    pub spilled_bytes: u64,
    pub reduced_row_count: u64,
    pub has_multiple_matches: [bool; 2],
    pub has_match: bool,
}

impl NodeMetrics {
    pub fn from_profile(profile: &Profile) -> Self {
        let &Profile { row_count, time, spilled_bytes, semi_join_filtered_rows: reduced_row_count, .. } = profile;
        let (has_multiple_matches, has_match) =
            profile.join.as_ref().map_or_default(|join| (join.has_multiple_matches, join.has_any_match));
        Self { row_count, time, spilled_bytes, reduced_row_count, has_multiple_matches, has_match }
    }
}

/// Returns the profile of each plan node, in [`PhysicalPlan::walk`](crate::plan::PhysicalPlan::walk) order.
pub fn flatten_profile(profile: Profile) -> Vec<Profile> {
    let (mut profiles, mut pending) = (Vec::new(), vec![profile]);
    while let Some(mut profile) = pending.pop() {
        pending.extend(profile.inputs.drain(..).rev());
        profiles.push(profile);
    }
    profiles
}

/// The serializable form of a worker's [`Error`].
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoteError {
    /// An index into [`Self::KINDS`], or `None` for an I/O error.
    kind_index: Option<usize>,
    message: String,
    help: Option<String>,
}

impl RemoteError {
    /// The error kinds that a worker can raise, except I/O errors, which all arrive as `io::ErrorKind::Other`.
    const KINDS: [ErrorKind; 7] = {
        use ErrorKind::{Cluster, Input, Internal, Limit, Type, Unsupported, Value};
        [Cluster, Input, Internal, Limit, Type, Unsupported, Value]
    };
}

impl From<Error> for RemoteError {
    fn from(error: Error) -> Self {
        // A client that receives this error did not cancel, so the cancellation means that the lease was lost.
        let kind = if error.kind() == ErrorKind::Cancelled { ErrorKind::Cluster } else { error.kind() };
        let kind = Self::KINDS.iter().position(|&candidate| candidate == kind);
        Self { kind_index: kind, message: error.message().into(), help: error.help().map(String::from) }
    }
}

impl From<RemoteError> for Error {
    fn from(RemoteError { kind_index, message, help }: RemoteError) -> Self {
        let kind = kind_index.and_then(|kind| RemoteError::KINDS.get(kind).copied());
        help.into_iter()
            .fold(Self::new(kind.unwrap_or(ErrorKind::Io(std::io::ErrorKind::Other)), message), Self::with_help)
    }
}
