//! The MPC join, based on Hu, Tao and Yi's output-optimal join (PODS 2017).
//!
//! Servers are simulated by tasks on the thread pool. There are two distributions, between which the planner chooses:
//!
//! - [`PartitionedIndex`] sends each key to one server, or a heavy key to a grid of servers, so that every local join
//!   fits in the cache. [`bucketing`] groups the rows by key range or by hash, [`semi_join`] drops rows that cannot
//!   match, [`partition_plan`] assigns the rest to servers, [`router`] delivers them, and each [`server`] joins its own.
//! - A [`broadcast`] sends the whole build side to every server, and does not move the probe rows.
//!
//! Both work entirely in memory. The join operator partitions a build side that exceeds the memory budget.

mod broadcast;
mod bucketing;
mod key_formatter;
mod partition_plan;
mod partitioned;
mod profile;
mod router;
mod semi_join;
mod server;

pub use broadcast::{BroadcastLoads, trace_broadcast};
#[cfg(feature = "cluster")]
pub use bucketing::BUCKETS_PER_SERVER;
pub use bucketing::choose_server_count;
#[cfg(feature = "cluster")]
pub use partition_plan::{BucketAssignment, PartitionPlan};
pub use partitioned::{PartitionedIndex, PartitionedJoin};
#[cfg(feature = "cluster")]
pub use profile::HeavyKey;
pub use profile::{MpcProfile, RoundProfile};
