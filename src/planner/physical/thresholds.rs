//! The thresholds for choosing a join's algorithm and build side. [`crate::plan::choose_distribution`] has its own.

/// Two inputs of at most this many rows use a nested loop: testing every pair is faster than building an index.
pub const NESTED_LOOP_MAX_ROWS: f64 = 100.0;

/// If one input has at most this many rows, evaluating a range or an OR on every pair is faster than an index.
pub const UNINDEXED_MAX_ROWS: f64 = 4.0;

/// Two inputs of at most this many rows use sort-merge, which then runs entirely in the cache.
pub const SORT_MERGE_MAX_ROWS: f64 = 10_000.0;

/// If one input has over this many times the rows of the other, the join uses hashing, even if both are sorted.
pub const SIZE_RATIO_THRESHOLD: f64 = 16.0;

/// Indexing a build row costs about as much as copying and gathering this many of its columns.
pub const INDEX_COST_IN_COLUMNS: f64 = 16.0;

/// If each key has more matches than this, a range or an OR next to the key is worth indexing too.
pub const HIGH_FANOUT_THRESHOLD: f64 = 16.0;

/// An OR with more branches than this is evaluated on every pair.
pub const MAX_INDEXED_BRANCHES: usize = 8;

/// A join that must preserve its left order builds on its right input, unless that exceeds both this row count and
/// [`SIZE_RATIO_THRESHOLD`]. It then builds on the left input, and sorts its output to restore the order.
pub const ORDERED_BUILD_MAX_ROWS: f64 = 100_000.0;
