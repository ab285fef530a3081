//! The distribution of an MPC join, and the rule that chooses it. The planner applies the rule to its estimates, and the
//! join operator applies it again to the rows that it counts.

use std::fmt;

use self::Distribution::{Broadcast, Partitioned};
use super::PhysicalJoin;
use crate::join::mpc::choose_server_count;
use crate::runtime::message_format::pluralize;

/// A build side of at most this many rows is broadcast: its table's cache misses cost less than an exchange.
const BROADCAST_MAX_ROWS: f64 = 200_000.0;

/// A larger build side is broadcast if the probe side has over this many times its rows. Partitioning buffers the probe
/// side, so this also bounds a join's memory by the size of its build side.
const BROADCAST_SIZE_RATIO: f64 = 4.0;

/// How an MPC join brings matching rows to the same server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Distribution {
    /// Every server receives the whole build side, and the probe side does not move.
    Broadcast,
    /// Both sides are partitioned by key.
    Partitioned,
}

/// A distribution and the reason for it, which names the row counts and thresholds that decided.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct DistributionChoice {
    pub distribution: Distribution,
    pub reason: String,
}

impl fmt::Display for DistributionChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.distribution {
            Broadcast => "broadcast",
            Partitioned => "partitioned",
        };
        write!(formatter, "{name}, because {}", self.reason)
    }
}

/// What is known of the size of a join input.
#[derive(Debug, Clone, Copy)]
pub enum RowCount {
    Estimated(f64),
    Exact(usize),
    /// The number of rows that have been read so far.
    AtLeast(usize),
}

impl RowCount {
    /// Returns the number that is displayed, so that a comparison with a threshold agrees with its explanation.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Estimated(row_count) => row_count.round(),
            Self::Exact(row_count) | Self::AtLeast(row_count) => row_count as f64,
        }
    }
}

impl fmt::Display for RowCount {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match self {
            Self::Estimated(_) => "~",
            Self::Exact(_) => "",
            Self::AtLeast(_) => "at least ",
        };
        write!(formatter, "{prefix}{}", pluralize(self.to_f64() as u64, "row"))
    }
}

/// Returns the distribution of `join`, an MPC join, for a `build` side and a `probe` side of the given sizes.
pub fn choose_distribution(join: &PhysicalJoin, build: RowCount, probe: RowCount) -> DistributionChoice {
    let (build_rows, probe_rows) = (build.to_f64(), probe.to_f64());
    let format_rows = |row_count: f64| pluralize(row_count as u64, "row");
    let (distribution, reason) = if join.key_alternatives.len() > 1 {
        let branch_count = join.key_alternatives.len();
        (Broadcast, format!("the {branch_count} branches of the OR have no common key to partition by"))
    } else if join.is_forced {
        let server_count =
            join.server_count.unwrap_or_else(|| choose_server_count([build_rows as usize, probe_rows as usize]));
        // The load bound has the term √(OUT/p), and OUT is about the probe side's row count.
        let max_rows = (probe_rows / server_count as f64).sqrt().floor();
        let (distribution, relation) =
            if build_rows <= max_rows { (Broadcast, "is within") } else { (Partitioned, "exceeds") };
        let (limit, servers) = (format_rows(max_rows), pluralize(server_count as u64, "server"));
        let reason = format!(
            "the build side ({build}) {relation} the broadcast limit of {limit}, which the load bound allows for a \
             probe side of {probe} on {servers}"
        );
        (distribution, reason)
    } else if build_rows <= BROADCAST_MAX_ROWS {
        let limit = format_rows(BROADCAST_MAX_ROWS);
        (Broadcast, format!("the build side ({build}) is within the broadcast limit of {limit}"))
    } else if probe_rows > BROADCAST_SIZE_RATIO * build_rows {
        (Broadcast, format!("the probe side ({probe}) is over {BROADCAST_SIZE_RATIO} times the build side ({build})"))
    } else {
        let limit = format_rows(BROADCAST_MAX_ROWS);
        let reason = format!(
            "the build side ({build}) exceeds the broadcast limit of {limit}, and the probe side ({probe}) is at most \
             {BROADCAST_SIZE_RATIO} times as large"
        );
        (Partitioned, reason)
    };
    DistributionChoice { distribution, reason }
}
