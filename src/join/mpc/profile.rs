//! The metrics that an MPC join reports to `EXPLAIN ANALYZE`.

use crate::mpc::Round;

/// The metrics of one MPC join. Two-element arrays are `[build, probe]` until the join operator reorders them to
/// `[left, right]`.
#[derive(Debug, Clone, Default)]
pub struct MpcProfile {
    pub is_broadcast: bool,
    /// Whether the rows were partitioned by key range instead of by hash.
    pub has_key_ranges: bool,
    /// For each in-memory join that did not use the planned distribution, the one that it used and the reason.
    pub overrides: Vec<String>,
    /// The number of in-memory joins that were [merged](Self::merge) into the first. Only a join that spilled has any.
    pub merged_count: usize,
    /// ⌈IN/p + √(OUT/p)⌉. `None` if rows were broadcast, because a broadcast promises no bound.
    pub load_bound: Option<u64>,
    /// The number of rows that each server joined.
    pub loads: Vec<u64>,
    pub rounds: Vec<RoundProfile>,
    /// For each side, the number of rows that the semi-join removed.
    pub removed_rows: [u64; 2],
    /// The total size of the semi-join filters.
    pub filter_bytes: u64,
    pub heavy_keys: Vec<HeavyKey>,
}

/// One round of communication.
#[derive(Debug, Clone)]
pub struct RoundProfile {
    pub name: String,
    /// The maximum number of rows or bucket counts that a server received.
    pub max_load: u64,
    /// For a round that sends only filters, the maximum number of bytes that a server received.
    pub max_bytes: Option<u64>,
}

impl RoundProfile {
    /// Describes a round in which the servers received `loads` rows.
    pub fn from_loads(name: &str, loads: &[u64]) -> Self {
        Self { name: name.into(), max_load: loads.iter().copied().max().unwrap_or(0), max_bytes: None }
    }

    /// Describes a round in which the servers received `bytes` of filters, and no rows.
    pub(super) fn from_bytes(name: &str, bytes: impl Iterator<Item = u64>) -> Self {
        Self { name: name.into(), max_load: 0, max_bytes: bytes.max() }
    }
}

impl From<&Round> for RoundProfile {
    fn from(round: &Round) -> Self {
        Self { name: round.name.clone(), max_load: round.max_load, max_bytes: None }
    }
}

/// A bucket that was too large for one server.
#[derive(Debug, Clone)]
pub struct HeavyKey {
    /// The bucket's most frequent key, formatted for display.
    pub key: String,
    /// The bucket's row count on each side.
    pub row_counts: [u64; 2],
    /// The number of groups that each side was split into.
    pub grid: [u64; 2],
}

impl MpcProfile {
    /// Swaps the elements of every per-side array.
    #[must_use]
    pub fn with_sides_swapped(mut self) -> Self {
        self.removed_rows.reverse();
        for heavy_key in &mut self.heavy_keys {
            heavy_key.row_counts.reverse();
            heavy_key.grid.reverse();
        }
        self
    }

    /// Merges in the metrics of another `partition` of a join that spilled. Loads and bounds become maxima.
    pub fn merge(&mut self, partition: Self) {
        self.loads.resize(self.loads.len().max(partition.loads.len()), 0);
        self.loads.iter_mut().zip(partition.loads).for_each(|(load, partition_load)| *load = partition_load.max(*load));
        self.load_bound = self.load_bound.zip(partition.load_bound).map(|(bound, other_bound)| bound.max(other_bound));
        for other_round in partition.rounds {
            match self.rounds.iter_mut().find(|round| round.name == other_round.name) {
                Some(round) => {
                    round.max_load = round.max_load.max(other_round.max_load);
                    round.max_bytes = round.max_bytes.max(other_round.max_bytes);
                }
                None => self.rounds.push(other_round),
            }
        }
        self.is_broadcast &= partition.is_broadcast;
        self.has_key_ranges &= partition.has_key_ranges;
        self.overrides.extend(partition.overrides);
        self.merged_count += 1;
        self.removed_rows = [0, 1].map(|side| self.removed_rows[side] + partition.removed_rows[side]);
        self.filter_bytes += partition.filter_bytes;
        self.heavy_keys.extend(partition.heavy_keys);
    }
}
