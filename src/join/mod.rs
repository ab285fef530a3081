//! The three join algorithms.
//!
//! Every join materializes its build side in memory and streams its probe side one batch at a time. An algorithm is a
//! [`JoinIndex`] over the build side, whose only task is to find the candidate matches of each probe row.
//!
//! | algorithm | candidates of a probe row |
//! |---|---|
//! | [`nested_loop`] | every build row |
//! | [`sort_merge`] | a run of the sorted build rows |
//! | [`mpc`] | the build rows with an equal key, from a [`hash`] table on the server that has the key |
//!
//! Everything else is shared. [`KeyEncoder`] normalizes keys of any type and column count to one `u64` per row.
//! [`JoinProbe`] evaluates the residual predicate on the candidates, and emits the matches in bounded batches, ordered
//! by probe row. The algorithms therefore differ in cost, but not in the order of the probe rows in their output.
//! Unmatched rows, and spilling when the build side exceeds the memory budget, are left to the join operator.

mod candidates;
mod collision_detector;
mod filter;
pub mod hash;
mod keys;
mod match_bitmap;
pub mod mpc;
pub mod nested_loop;
mod probe;
pub mod sort_merge;
#[cfg(test)]
mod tests;
mod trace;
pub mod union_index;

pub use candidates::{Candidates, INDEX_BYTES_PER_ROW, JoinIndex, MAX_BUILD_ROWS, RowPairs};
pub use collision_detector::CollisionDetector;
#[cfg(feature = "cluster")]
pub use filter::BloomFilter;
pub use filter::KeyFilter;
pub use keys::{KeyColumns, KeyEncoder};
pub use match_bitmap::MatchBitmap;
pub use probe::{JoinProbe, ResidualFilter};
pub use trace::{Trace, TraceStep};

/// The index of the build side in a two-element array that has one entry per side.
pub const BUILD: usize = 0;
pub const PROBE: usize = 1;
