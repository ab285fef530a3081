//! The [`JoinIndex`] trait that each join algorithm implements, and the candidate matches that it returns.

use std::hint::select_unpredictable;

use arrow_buffer::{BooleanBuffer, ScalarBuffer};

use super::KeyEncoder;
use crate::runtime::cpu::map_items;
use crate::runtime::{Context, Result};
use crate::table::{Batch, SelectionVector, gather};

/// A position below this value is a build row index. A position `INDIRECT_BASE + i` refers to element `i` of
/// [`JoinIndex::build_row_ids`]. A key with one row can thus address it directly, which saves a cache miss.
pub(super) const INDIRECT_BASE: u32 = 1 << 31;

/// A larger build side is joined in partitions. The margin allows a row to occur in `build_row_ids` several times.
pub const MAX_BUILD_ROWS: usize = INDIRECT_BASE as usize / 8;

/// The peak memory per build row while an index is constructed.
pub const INDEX_BYTES_PER_ROW: usize = 52;

/// An index over the build side of a join. Each join algorithm provides one.
pub trait JoinIndex: Send + Sync {
    /// Returns the candidate matches for the rows of `probe`, or `None` if there are too many to materialize at once.
    /// The caller then retries with fewer rows; a single row never yields `None`.
    fn find_candidates(&self, probe: &Batch, context: &Context) -> Result<Option<Candidates>>;

    /// Returns the build row indices that positions from [`INDIRECT_BASE`] upwards refer to.
    fn build_row_ids(&self) -> &[u32] {
        &[]
    }

    /// Returns the key encoder if candidates may be hash collisions, which [`KeyEncoder::verify_pairs`] must remove.
    fn inexact_keys(&self) -> Option<&KeyEncoder> {
        None
    }

    /// Returns whether a probe row can have more than one candidate.
    fn has_duplicate_keys(&self) -> bool;
}

/// Candidate matches, ordered by probe row.
#[derive(Debug, Clone)]
pub enum Candidates {
    Pairs(RowPairs),
    Runs(Vec<Run>),
}

/// Pairs of a probe row index and a build row index, stored as two parallel arrays.
#[derive(Debug, Clone)]
pub struct RowPairs {
    pub probe: ScalarBuffer<u32>,
    pub build: ScalarBuffer<u32>,
}

/// A range of consecutive build-side positions that are all candidates for `probe_row`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Run {
    pub probe_row: u32,
    pub start: u32,
    pub len: u32,
}

/// Packs a range of positions into a match range: `len` in the high 32 bits and `start` in the low 32 bits.
/// The value 0 is an empty range.
#[inline(always)]
pub(super) fn pack_match_range(start: u32, len: u32) -> u64 {
    u64::from(len) << 32 | u64::from(start)
}

impl Run {
    #[inline(always)]
    pub(super) fn from_match_range(probe_row: usize, match_range: u64) -> Self {
        Self { probe_row: probe_row as u32, start: match_range as u32, len: (match_range >> 32) as u32 }
    }
}

impl Candidates {
    /// Collects the non-empty [match ranges](pack_match_range). `match_ranges` has one for each of `probe_rows`.
    #[inline]
    pub(super) fn from_match_ranges(
        probe_rows: impl Iterator<Item = u32>,
        match_ranges: &[u64],
        has_duplicate_keys: bool,
    ) -> Self {
        let mut match_count = 0;
        if has_duplicate_keys {
            let mut runs = vec![Run::default(); match_ranges.len()];
            for (&match_range, row) in match_ranges.iter().zip(probe_rows) {
                runs[match_count] = Run::from_match_range(row as usize, match_range);
                match_count += usize::from(match_range >> 32 != 0);
            }
            runs.truncate(match_count);
            return Self::Runs(runs);
        }
        let mut probe = vec![0; match_ranges.len()];
        let mut build = vec![0; match_ranges.len()];
        for (&match_range, row) in match_ranges.iter().zip(probe_rows) {
            (probe[match_count], build[match_count]) = (row, match_range as u32);
            match_count += usize::from(match_range >> 32 != 0);
        }
        Self::Pairs(RowPairs::from_prefix(match_count, probe, build))
    }

    /// Returns the number of candidate pairs, with runs expanded.
    pub fn pair_count(&self) -> usize {
        match self {
            Self::Pairs(pairs) => pairs.len(),
            Self::Runs(runs) => runs.iter().map(|run| run.len as usize).sum(),
        }
    }
}

impl RowPairs {
    pub fn new(probe: Vec<u32>, build: Vec<u32>) -> Self {
        Self { probe: probe.into(), build: build.into() }
    }

    /// Creates pairs from the first `len` elements of `probe` and `build`.
    pub(super) fn from_prefix(len: usize, probe: Vec<u32>, build: Vec<u32>) -> Self {
        Self::new(probe, build).slice(0, len)
    }

    /// Creates one pair per run, from its first position. Indirect positions are resolved through `build_row_ids`.
    pub(super) fn from_run_starts(runs: &[Run], build_row_ids: &[u32]) -> Self {
        let mut build = map_items(runs, |run| run.start);
        if !build_row_ids.is_empty() {
            let indirect_rows = gather(build_row_ids, &map_items(&build, |start| start.saturating_sub(INDIRECT_BASE)));
            build
                .iter_mut()
                .zip(indirect_rows)
                .for_each(|(row, indirect_row)| *row = select_unpredictable(*row < INDIRECT_BASE, *row, indirect_row));
        }
        Self::new(map_items(runs, |run| run.probe_row), build)
    }

    pub fn len(&self) -> usize {
        self.probe.len()
    }

    pub fn is_empty(&self) -> bool {
        self.probe.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.probe.iter().copied().zip(self.build.iter().copied())
    }

    pub(super) fn slice(&self, start: usize, len: usize) -> Self {
        Self { probe: self.probe.slice(start, len), build: self.build.slice(start, len) }
    }

    /// Keeps the pairs whose bit is set in `mask`.
    pub(super) fn filter(self, mask: &BooleanBuffer) -> Self {
        if !mask.has_false() {
            return self;
        }
        let selection = SelectionVector::from_mask(mask);
        Self::new(gather(&self.probe, selection.row_indices()), gather(&self.build, selection.row_indices()))
    }
}

impl FromIterator<(u32, u32)> for RowPairs {
    fn from_iter<I: IntoIterator<Item = (u32, u32)>>(pairs: I) -> Self {
        let (probe, build) = pairs.into_iter().unzip();
        Self::new(probe, build)
    }
}
