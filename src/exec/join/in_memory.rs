//! Produces the output of each join kind from a build side that fits in memory.
//!
//! The rows found while probing come first, in probe order. A last stage emits the build rows that are output without
//! a probe row: the unmatched rows of an outer join, or the result of a left-build semi, anti or mark join.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use arrow_buffer::{BooleanBuffer, ScalarBuffer};

use super::algorithm;
use super::layout::JoinLayout;
use super::metrics::JoinCounts;
use super::probe_state::{ProbeState, Tile};
use super::skew::SkewSplitter;
use crate::exec::MatchCounts;
use crate::exec::pipeline::{Emit, Operator};
use crate::join::{
    BUILD, Candidates, CollisionDetector, JoinIndex, JoinProbe, MatchBitmap, PROBE, ResidualFilter, RowPairs, Trace,
};
use crate::plan::{JoinKind, Side};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{BATCH_ROWS, Batch, Column, SelectionVector};

/// The build side is dictionary-encoded if the probe side is estimated to have over this many times as many rows.
const DICTIONARY_REUSE_THRESHOLD: f64 = 16.0;

pub(super) struct InMemoryJoin<'a> {
    layout: Arc<JoinLayout<'a>>,
    build_batch: Batch,
    index: Arc<dyn JoinIndex>,
    collision_detector: CollisionDetector,
    /// `None` once the probe side is exhausted.
    probe: Option<Box<dyn Operator + 'a>>,
    /// The build rows that have a match, if the output or the metrics need them.
    build_matches: Option<MatchBitmap>,
    tile: Option<Tile>,
    trace: Option<Arc<Trace>>,
    pair_count: AtomicU64,
    probe_row_count: AtomicU64,
    probe_matched_count: AtomicU64,
    has_probe_multi_match: AtomicBool,
}

impl<'a> InMemoryJoin<'a> {
    pub fn build_operator(
        layout: Arc<JoinLayout<'a>>,
        build_batch: Batch,
        probe: Box<dyn Operator + 'a>,
        estimated_probe_rows: f64,
        tile: Option<Tile>,
    ) -> Result<Box<dyn Operator + 'a>> {
        let is_traced = layout.options.profile_options.trace_joins && build_batch.row_count() <= Trace::MAX_ROWS;
        let trace = is_traced.then(|| Arc::new(Trace::new(layout.join.build_side == Side::Left)));
        let (index, mut probe) =
            algorithm::build_index(&layout, &build_batch, probe, estimated_probe_rows, trace.as_ref())?;
        let index: Arc<dyn JoinIndex> = index.into();
        let collision_detector = if let [key_columns] = &layout.key_sets[..] {
            CollisionDetector::new(&key_columns.range_conditions)
        } else {
            CollisionDetector::default()
        };
        let emits_all_pairs = layout.kind().outputs_pairs() && layout.join.logical.asof_condition.is_none();
        if index.has_duplicate_keys() && (emits_all_pairs || layout.residual.is_some()) && !is_traced {
            probe = Box::new(SkewSplitter::new(probe, Arc::clone(&index), layout.context));
        }
        let has_duplicate_rows =
            index.has_duplicate_keys() || layout.join.logical.preaggregated_sides[layout.join.build_side as usize];
        let may_be_many_to_many = layout.join.logical.is_explicit && emits_all_pairs && has_duplicate_rows;
        let build_matches = (has_build_side_output(&layout) || layout.should_count_matches() || may_be_many_to_many)
            .then(|| MatchBitmap::new(build_batch.row_count()));
        let build_batch = if estimated_probe_rows > DICTIONARY_REUSE_THRESHOLD * build_batch.row_count() as f64 {
            build_batch.into_dictionary_encoded()
        } else {
            build_batch
        };
        let [pair_count, probe_row_count, probe_matched_count] = Default::default();
        let (probe, has_probe_multi_match) = (Some(probe), false.into());
        Ok(Box::new(Self {
            layout,
            build_batch,
            index,
            collision_detector,
            probe,
            build_matches,
            tile,
            trace,
            pair_count,
            probe_row_count,
            probe_matched_count,
            has_probe_multi_match,
        }))
    }

    fn probe_batch(&self, probe: &Batch, emit: Emit) -> Result<()> {
        let layout = &*self.layout;
        let Some((index, candidates)) = self.collision_detector.find_candidates(&*self.index, probe, layout.context)?
        else {
            let half = probe.row_count() / 2;
            self.probe_batch(&probe.slice(0, half), emit)?;
            return self.probe_batch(&probe.slice(half, probe.row_count() - half), emit);
        };
        let residual_filter = layout.residual.as_ref().map(|(residual, columns)| {
            let (build_columns, probe) = (self.build_batch.project(&columns[BUILD]), probe.project(&columns[PROBE]));
            move |pairs: &RowPairs| {
                let build_columns = build_columns.take(SelectionVector::new(pairs.build.clone()));
                residual.select(&build_columns.append_columns(probe.take(SelectionVector::new(pairs.probe.clone()))))
            }
        });
        let residual_filter = residual_filter.as_ref().map(|residual_filter| residual_filter as ResidualFilter);
        let join_probe = JoinProbe { index, probe, residual: residual_filter, context: layout.context };
        let mut state = ProbeState::new(layout, probe, self.tile.as_ref());
        if !layout.kind().outputs_pairs() {
            self.probe_existence(&join_probe, candidates, &mut state, emit)?;
        } else if layout.join.logical.asof_condition.is_some() {
            let nearest_pairs = join_probe.find_first_matches(candidates)?;
            let nearest_pairs = if self.tile.is_some() {
                nearest_pairs.iter().filter(|&(row, _)| !state.is_matched_in_earlier_tile(row)).collect()
            } else {
                nearest_pairs
            };
            self.emit_pairs(nearest_pairs, &mut state, emit)?;
        } else {
            join_probe.emit_matches(candidates, &mut |pairs| self.emit_pairs(pairs, &mut state, emit))?;
        }
        if layout.kind().outputs_pairs() && state.emits_unmatched && state.next_row < probe.row_count() as u32 {
            let (probe_rows, build_rows) =
                state.interleave_unmatched(&RowPairs::new(Vec::new(), Vec::new()), probe.row_count() as u32, false);
            self.emit_joined_rows(
                &state.output,
                probe_rows.into(),
                SelectionVector::from_nullable(build_rows),
                false,
                emit,
            )?;
        }
        if state.is_last_tile && layout.should_count_matches() {
            self.probe_row_count.fetch_add(probe.row_count() as u64, Relaxed);
            self.probe_matched_count.fetch_add(state.get_matched_mask().count_set_bits() as u64, Relaxed);
        }
        state.finish();
        Ok(())
    }

    /// Probes for a semi, anti or mark join.
    fn probe_existence(
        &self,
        join_probe: &JoinProbe,
        candidates: Candidates,
        state: &mut ProbeState,
        emit: Emit,
    ) -> Result<()> {
        if let Some(build_matches) = &self.build_matches {
            if self.layout.get_logical_side(BUILD) == Side::Left && !self.layout.should_count_matches() {
                return join_probe.mark_matches(candidates, build_matches);
            }
            join_probe.mark_matches(candidates.clone(), build_matches)?;
        }
        let first_matches = join_probe.find_first_matches(candidates)?;
        self.pair_count.fetch_add(first_matches.len() as u64, Relaxed);
        state.mark_matched(&first_matches.probe);
        if self.layout.get_logical_side(PROBE) != Side::Left || !state.is_last_tile {
            return Ok(());
        }
        if self.layout.kind() == JoinKind::Semi && self.tile.is_none() {
            return emit_if_non_empty(state.output.take(SelectionVector::new(first_matches.probe)), emit);
        }
        emit_if_non_empty(self.apply_match_mask(&state.output, state.get_matched_mask()), emit)
    }

    fn apply_match_mask(&self, left: &Batch, matched: BooleanBuffer) -> Batch {
        match self.layout.kind() {
            JoinKind::Semi => left.filter(&matched),
            JoinKind::Mark(_) => left.clone().with_columns([Column::new(matched, None)]),
            _ => left.filter(&!&matched),
        }
    }

    fn emit_pairs(&self, pairs: RowPairs, state: &mut ProbeState, emit: Emit) -> Result<()> {
        let Some(&last_probe_row) = pairs.probe.last() else { return Ok(()) };
        let has_repeated_probe_row =
            self.index.has_duplicate_keys() && pairs.probe.windows(2).any(|probe_rows| probe_rows[0] == probe_rows[1]);
        let has_multiple_matches = has_repeated_probe_row
            || pairs.probe[0] < state.next_row
            || self.tile.is_some() && pairs.probe.iter().any(|&row| state.is_matched_in_earlier_tile(row));
        if has_multiple_matches && !self.has_probe_multi_match.load(Relaxed) {
            if self.layout.kind() == JoinKind::Single {
                return Err(Error::new(ErrorKind::Value, "a scalar subquery returned more than one row")
                    .with_help("aggregate its rows, add LIMIT 1, or compare with IN"));
            }
            self.has_probe_multi_match.store(true, Relaxed);
        }
        let previous_pair_count = self.pair_count.fetch_add(pairs.len() as u64, Relaxed);
        // With more pairs than build rows, some build row has several matches; the bitmap is not needed to show it.
        let can_skip_marking = previous_pair_count > self.build_batch.row_count() as u64
            && !has_build_side_output(&self.layout)
            && !self.layout.should_count_matches();
        self.build_matches
            .iter()
            .filter(|_| !can_skip_marking)
            .for_each(|build_matches| build_matches.mark_rows(&pairs.build));
        state.mark_matched(&pairs.probe);
        if !state.emits_unmatched {
            state.next_row = last_probe_row + 1;
            return self.emit_joined_rows(
                &state.output,
                pairs.probe,
                SelectionVector::new(pairs.build),
                has_repeated_probe_row,
                emit,
            );
        }
        // With unique build keys, a batch of up to `BATCH_ROWS` rows yields all its pairs in one call.
        let is_batch_complete = !self.index.has_duplicate_keys() && state.output.row_count() <= BATCH_ROWS;
        let (probe_rows, build_batch) = state.interleave_unmatched(
            &pairs,
            if is_batch_complete { state.output.row_count() as u32 } else { last_probe_row + 1 },
            has_multiple_matches,
        );
        self.emit_joined_rows(
            &state.output,
            probe_rows.into(),
            SelectionVector::from_nullable(build_batch),
            has_repeated_probe_row,
            emit,
        )
    }

    fn emit_joined_rows(
        &self,
        probe: &Batch,
        probe_rows: ScalarBuffer<u32>,
        build_selection: SelectionVector,
        has_repeated_probe_row: bool,
        emit: Emit,
    ) -> Result<()> {
        let probe = if probe_rows.len() == probe.row_count() && !has_repeated_probe_row {
            probe.clone()
        } else {
            probe.take(SelectionVector::new(probe_rows))
        };
        emit_if_non_empty(
            self.layout.combine_sides(
                self.build_batch.project(&self.layout.output_columns[BUILD]).take(build_selection),
                probe,
            ),
            emit,
        )
    }

    /// Returns the output for the build rows of `morsel`, after probing has finished.
    fn get_build_side_output(&self, morsel: usize, build_matches: &MatchBitmap) -> Batch {
        let layout = &*self.layout;
        let len = BATCH_ROWS.min(self.build_batch.row_count() - morsel * BATCH_ROWS);
        let build_slice = self.build_batch.project(&layout.output_columns[BUILD]).slice(morsel * BATCH_ROWS, len);
        let output = self.apply_match_mask(&build_slice, build_matches.merge_range(morsel * BATCH_ROWS, len));
        if !layout.kind().outputs_pairs() {
            return output;
        }
        let null_columns = layout.output_columns[PROBE]
            .iter()
            .map(|&column| Column::new_null(layout.schemas[PROBE][column].1.physical_type(), output.row_count()));
        let null_columns = Batch::new(null_columns, output.row_count());
        layout.combine_sides(output, null_columns)
    }
}

/// Returns whether the output includes build rows that are not part of a matched pair.
fn has_build_side_output(layout: &JoinLayout) -> bool {
    layout.kind().keeps_unmatched(layout.get_logical_side(BUILD))
        || !layout.kind().outputs_pairs() && layout.get_logical_side(BUILD) == Side::Left
}

fn emit_if_non_empty(batch: Batch, emit: Emit) -> Result<()> {
    if batch.row_count() == 0 { Ok(()) } else { emit(batch) }
}

impl Operator for InMemoryJoin<'_> {
    fn advance_stage(&mut self) -> Result<Option<usize>> {
        let Some(probe) = &mut self.probe else { return Ok(None) };
        if let Some(morsel_count) = probe.advance_stage()? {
            return Ok(Some(morsel_count));
        }
        self.probe = None;
        Ok(has_build_side_output(&self.layout).then(|| self.build_batch.row_count().div_ceil(BATCH_ROWS)))
    }

    fn produce_morsel(&self, morsel: usize, emit: Emit) -> Result<()> {
        match (&self.probe, &self.build_matches) {
            (Some(probe), _) => probe.produce_morsel(morsel, &mut |batch| self.probe_batch(&batch, emit)),
            (None, Some(build_matches)) => emit_if_non_empty(self.get_build_side_output(morsel, build_matches), emit),
            (None, None) => Ok(()),
        }
    }
}

/// Metrics are reported on drop, so that a join that LIMIT stopped early still reports them.
impl Drop for InMemoryJoin<'_> {
    fn drop(&mut self) {
        let (pair_count, build_matched_count) = (
            *self.pair_count.get_mut(),
            self.build_matches.as_ref().map(|build_matches| build_matches.count_marked() as u64),
        );
        let emits_pairs = self.layout.kind().outputs_pairs();
        self.layout.options.metrics.add_counts(JoinCounts {
            sides: [
                MatchCounts {
                    row_count: self.build_batch.row_count() as u64,
                    matched_count: build_matched_count.unwrap_or(0),
                },
                MatchCounts {
                    row_count: *self.probe_row_count.get_mut(),
                    matched_count: *self.probe_matched_count.get_mut(),
                },
            ],
            has_multiple_matches: [
                emits_pairs && pair_count > build_matched_count.unwrap_or(self.build_batch.row_count() as u64),
                *self.has_probe_multi_match.get_mut(),
            ],
            has_any_match: pair_count > 0 || build_matched_count > Some(0),
            trace: self.trace.as_ref().map(|trace| trace.steps()).unwrap_or_default(),
        });
    }
}
