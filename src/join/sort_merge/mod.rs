//! The sort-merge join.
//!
//! The build side is sorted once, in parallel, and each probe batch is sorted as it arrives; input that is already
//! sorted skips this step. The [`merge`] phase then pairs each probe row with the run of build rows that have its key,
//! in O(M + N + OUT) time.
//!
//! If the join has [`Inequality`] conditions, build rows with equal keys are further sorted by the first inequality,
//! and each run is narrowed to the rows that satisfy the conditions ([`range`]). The closest row comes first, as an
//! ASOF join requires.
//!
//! The index is entirely in memory. The join operator partitions a build side that exceeds the memory budget.

mod merge;
mod ordinal_encoder;
mod range;
mod search;

use std::sync::Arc;

pub use range::Inequality;

use self::range::RangeIndex;
use super::candidates::{INDIRECT_BASE, Run};
use super::keys::UNMATCHABLE_KEY;
use super::{BUILD, Candidates, JoinIndex, KeyEncoder, PROBE, Trace};
use crate::runtime::message_format::pluralize;
use crate::runtime::parallel::{self, split_by_lengths};
use crate::runtime::{Context, Result};
use crate::table::{Batch, gather, sort};

pub struct SortMergeIndex {
    key_encoder: KeyEncoder,
    /// The normalized build keys in ascending order, excluding those of rows that cannot match.
    sorted_keys: Vec<u64>,
    /// The build row of each sorted key. Empty if the build side was already sorted.
    build_row_ids: Vec<u32>,
    has_duplicate_keys: bool,
    range_index: Option<RangeIndex>,
    trace: Option<Arc<Trace>>,
}

impl SortMergeIndex {
    pub fn new(
        key_encoder: KeyEncoder,
        inequalities: &[Inequality],
        trace: Option<Arc<Trace>>,
        context: &Context,
    ) -> Result<Self> {
        let build_side = key_encoder.build_side();
        let mut sorted_keys = vec![0; build_side.row_count()];
        let slices: Vec<Batch> = build_side.iter_slices().collect();
        let key_slices = split_by_lengths(&mut sorted_keys, slices.iter().map(Batch::row_count));
        let slice_endpoints = parallel::map_each(slices.into_iter().zip(key_slices), |(slice, key_slice)| {
            context.check_cancelled()?;
            key_slice.copy_from_slice(&key_encoder.normalize_keys(BUILD, &slice));
            Ok(key_slice.is_sorted().then(|| [key_slice[0], key_slice[key_slice.len() - 1]]))
        })?;
        let is_sorted = slice_endpoints
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .is_some_and(|endpoints| endpoints.concat().is_sorted());
        let (mut sorted_keys, build_row_ids, range_index) = if !inequalities.is_empty() {
            let (sorted_keys, build_row_ids, range_index) =
                RangeIndex::sort_build_side(sorted_keys, build_side, inequalities, context)?;
            (sorted_keys, build_row_ids, Some(range_index))
        } else if is_sorted {
            (sorted_keys, Vec::new(), None)
        } else {
            let (sorted_keys, build_row_ids) = sort::sort_words(&sorted_keys, context)?;
            (sorted_keys, build_row_ids, None)
        };
        sorted_keys.truncate(sorted_keys.partition_point(|&key| key != UNMATCHABLE_KEY));
        let has_equal_neighbours =
            |start: usize| Ok(sorted_keys[start..].windows(2).take(1 << 16).any(|pair| pair[0] == pair[1]));
        let has_duplicate_keys =
            parallel::map_each((0..sorted_keys.len()).step_by(1 << 16), has_equal_neighbours)?.contains(&true);
        let index = Self { key_encoder, sorted_keys, build_row_ids, has_duplicate_keys, range_index, trace };
        index.trace_sorted(
            BUILD,
            index.key_encoder.build_side(),
            (0..index.sorted_keys.len()).map(|position| index.build_row_at(position)),
        );
        Ok(index)
    }

    /// Lets the search under two inequalities stop at the first match of each probe row.
    #[must_use]
    pub fn with_first_match_only(mut self) -> Self {
        self.range_index.iter_mut().for_each(|index| index.stops_at_first_match = true);
        self
    }

    fn build_row_at(&self, position: usize) -> usize {
        self.build_row_ids.get(position).map_or(position, |&row| row as usize)
    }

    fn trace_sorted(&self, side: usize, batch: &Batch, rows: impl Iterator<Item = usize>) {
        if let Some(trace) = self.trace.as_ref().filter(|_| batch.row_count() <= Trace::MAX_ROWS) {
            let hash_note = if self.key_encoder.as_inexact().is_some() { " by the key's hash" } else { "" };
            trace.add_step(
                format!("{} side, sorted{hash_note}", trace.side_names[side]),
                rows.map(|row| self.format_row(side, batch, row)),
            );
        }
    }

    fn format_row(&self, side: usize, batch: &Batch, row: usize) -> String {
        let key = Some(self.key_encoder.format_key(side, batch, row)).filter(|key| key != "()");
        let range_value = self.range_index.as_ref().map(|range_index| range_index.format_value(side, batch, row));
        key.into_iter().chain(range_value).collect::<Vec<_>>().join(" ")
    }

    /// Traces the probe rows in `order`, and the runs of sorted build positions that they were paired with.
    fn trace_runs(&self, probe: &Batch, order: &[u32], runs: &[Run]) {
        let Some(trace) = self.trace.as_ref().filter(|_| probe.row_count() <= Trace::MAX_ROWS) else { return };
        self.trace_sorted(PROBE, probe, order.iter().map(|&row| row as usize));
        let runs = order.iter().flat_map(|&row| runs.iter().filter(move |run| run.probe_row == row));
        let format_run = |run: &Run| {
            let (first, last) = (run.start + 1, run.start + run.len);
            let positions = if run.len == 1 { first.to_string() } else { format!("{first} to {last}") };
            format!(
                "{} with {} at {positions}",
                self.format_row(PROBE, probe, run.probe_row as usize),
                pluralize(run.len.into(), "row")
            )
        };
        trace.add_step(
            format!(
                "the merge paired each {} row with a run of the {}",
                trace.side_names[PROBE], trace.side_names[BUILD]
            ),
            runs.map(format_run),
        );
    }
}

impl JoinIndex for SortMergeIndex {
    fn find_candidates(&self, probe: &Batch, context: &Context) -> Result<Option<Candidates>> {
        let probe_keys = self.key_encoder.normalize_keys(PROBE, probe);
        let (match_ranges, order) = merge::find_match_ranges(&self.sorted_keys, &probe_keys, context)?;
        let allows_pairs = self.range_index.is_none() && self.trace.is_none();
        let mut candidates = match &self.range_index {
            None => Candidates::from_match_ranges(0.., &match_ranges, self.has_duplicate_keys || !allows_pairs),
            Some(range_index) => match range_index.narrow_match_ranges(probe, &match_ranges) {
                Some(runs) => Candidates::Runs(runs),
                None => return Ok(None),
            },
        };
        match &mut candidates {
            Candidates::Runs(runs) => {
                if self.trace.is_some() {
                    self.trace_runs(probe, &order.unwrap_or_else(|| (0..probe.row_count() as u32).collect()), runs);
                }
                if !self.build_row_ids.is_empty() {
                    runs.iter_mut().for_each(|run| run.start += INDIRECT_BASE);
                }
            }
            Candidates::Pairs(pairs) if !self.build_row_ids.is_empty() => {
                pairs.build = gather(&self.build_row_ids, &pairs.build).into();
            }
            Candidates::Pairs(_) => {}
        }
        Ok(Some(candidates))
    }

    fn build_row_ids(&self) -> &[u32] {
        &self.build_row_ids
    }

    fn inexact_keys(&self) -> Option<&KeyEncoder> {
        self.key_encoder.as_inexact()
    }

    fn has_duplicate_keys(&self) -> bool {
        self.has_duplicate_keys
    }
}
