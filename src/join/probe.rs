//! The probe phase that all join algorithms share: expands candidates into row pairs, verifies hashed keys and
//! evaluates the residual predicate.

use arrow_buffer::BooleanBuffer;

use super::candidates::{INDIRECT_BASE, Run};
use super::{Candidates, JoinIndex, MatchBitmap, RowPairs};
use crate::runtime::{Context, Result};
use crate::table::{BATCH_ROWS, Batch, SelectionVector};

/// Evaluates the residual predicate, and returns a mask of the pairs that satisfy it.
pub type ResidualFilter<'a> = &'a dyn Fn(&RowPairs) -> Result<BooleanBuffer>;

type PairSink<'a> = &'a mut dyn FnMut(RowPairs) -> Result<()>;

/// Finds the matches of one batch of probe rows.
pub struct JoinProbe<'a> {
    pub index: &'a dyn JoinIndex,
    pub probe: &'a Batch,
    pub residual: Option<ResidualFilter<'a>>,
    pub context: &'a Context,
}

impl JoinProbe<'_> {
    /// Passes every matching pair to `sink`, ordered by probe row and at most [`BATCH_ROWS`] at a time.
    pub fn emit_matches(&self, candidates: Candidates, sink: PairSink) -> Result<()> {
        match candidates {
            Candidates::Pairs(pairs) => (0..pairs.len()).step_by(BATCH_ROWS).try_for_each(|start| {
                self.filter_and_emit(pairs.slice(start, BATCH_ROWS.min(pairs.len() - start)), sink)
            }),
            Candidates::Runs(runs) if runs.iter().all(|run| run.len == 1) => {
                self.emit_matches(Candidates::Pairs(RowPairs::from_run_starts(&runs, self.index.build_row_ids())), sink)
            }
            Candidates::Runs(runs) => self.expand_runs(runs.into_iter(), sink),
        }
    }

    /// Returns the first match of each probe row that has one. A row's candidates are tested in geometrically growing
    /// groups, so the work is at most a constant multiple of the number of candidates up to that match.
    pub fn find_first_matches(&self, candidates: Candidates) -> Result<RowPairs> {
        let all_candidates_match = self.residual.is_none() && self.index.inexact_keys().is_none();
        let mut first_matches = Vec::new();
        let record_first_matches = |first_matches: &mut Vec<u32>, pairs: RowPairs| {
            for (&probe_row, &build_row) in pairs.probe.iter().zip(&pairs.build) {
                let slot = &mut first_matches[probe_row as usize];
                *slot = if *slot == SelectionVector::NULL_INDEX { build_row } else { *slot };
            }
            Ok(())
        };
        match candidates {
            Candidates::Pairs(pairs) if all_candidates_match && !self.index.has_duplicate_keys() => return Ok(pairs),
            Candidates::Pairs(_) => {
                first_matches.resize(self.probe.row_count(), SelectionVector::NULL_INDEX);
                self.emit_matches(candidates, &mut |pairs| record_first_matches(&mut first_matches, pairs))?;
            }
            Candidates::Runs(mut runs) if all_candidates_match => {
                runs.dedup_by_key(|run| run.probe_row);
                runs.retain(|run| run.len > 0);
                return Ok(RowPairs::from_run_starts(&runs, self.index.build_row_ids()));
            }
            Candidates::Runs(mut runs) => {
                first_matches.resize(self.probe.row_count(), SelectionVector::NULL_INDEX);
                let mut prefix_len = 1;
                while !runs.is_empty() {
                    let prefixes = runs.iter().map(|&run| Run { len: run.len.min(prefix_len), ..run });
                    self.expand_runs(prefixes, &mut |pairs| record_first_matches(&mut first_matches, pairs))?;
                    runs.retain(|run| {
                        run.len > prefix_len && first_matches[run.probe_row as usize] == SelectionVector::NULL_INDEX
                    });
                    runs.iter_mut()
                        .for_each(|run| (run.start, run.len) = (run.start + prefix_len, run.len - prefix_len));
                    prefix_len = prefix_len.saturating_mul(4);
                }
            }
        }
        Ok((0..).zip(first_matches).filter(|&(_, build_row)| build_row != SelectionVector::NULL_INDEX).collect())
    }

    /// Marks the matched build rows in `match_bitmap`, skipping those that are known to be marked already.
    pub fn mark_matches(&self, candidates: Candidates, match_bitmap: &MatchBitmap) -> Result<()> {
        let sink = &mut |pairs: RowPairs| {
            match_bitmap.mark_rows(&pairs.build);
            Ok(())
        };
        match candidates {
            Candidates::Pairs(_) => self.emit_matches(candidates, sink),
            Candidates::Runs(runs) => {
                self.expand_runs(runs.into_iter().map(|run| match_bitmap.skip_marked_prefix(run, self.index)), sink)
            }
        }
    }

    fn filter_and_emit(&self, mut pairs: RowPairs, sink: PairSink) -> Result<()> {
        self.context.check_cancelled()?;
        if let Some(key_encoder) = self.index.inexact_keys() {
            pairs = key_encoder.verify_pairs(self.probe, pairs);
        }
        if let Some(residual) = self.residual.filter(|_| !pairs.is_empty()) {
            let mask = residual(&pairs)?;
            pairs = pairs.filter(&mask);
        }
        if pairs.is_empty() { Ok(()) } else { sink(pairs) }
    }

    fn expand_runs(&self, runs: impl Iterator<Item = Run>, sink: PairSink) -> Result<()> {
        /// A run of at most this length is copied as a fixed-size block, without a branch on its length.
        const MAX_SHORT_RUN_LEN: usize = 8;
        let build_row_ids = self.index.build_row_ids();
        let new_buffer = || vec![0u32; BATCH_ROWS + MAX_SHORT_RUN_LEN];
        let (mut probe_rows, mut build_rows, mut pair_count) = (new_buffer(), new_buffer(), 0);
        for mut run in runs {
            while run.len > 0 {
                let len = (run.len as usize).min(BATCH_ROWS - pair_count);
                let is_indirect = run.start >= INDIRECT_BASE;
                let id_offset = if is_indirect { (run.start - INDIRECT_BASE) as usize } else { 0 };
                let direct_row = |offset: usize| run.start.wrapping_add(offset as u32);
                let block = if build_row_ids.is_empty() {
                    Some(&[0; MAX_SHORT_RUN_LEN])
                } else {
                    build_row_ids[id_offset..].first_chunk()
                };
                if let Some(block) = block.filter(|_| len <= MAX_SHORT_RUN_LEN) {
                    let rows: [u32; MAX_SHORT_RUN_LEN] =
                        std::hint::select_unpredictable(is_indirect, *block, std::array::from_fn(direct_row));
                    build_rows[pair_count..pair_count + MAX_SHORT_RUN_LEN].copy_from_slice(&rows);
                    probe_rows[pair_count..pair_count + MAX_SHORT_RUN_LEN].fill(run.probe_row);
                } else {
                    let rows = &mut build_rows[pair_count..pair_count + len];
                    if is_indirect {
                        rows.copy_from_slice(&build_row_ids[id_offset..id_offset + len]);
                    } else {
                        rows.iter_mut().enumerate().for_each(|(offset, row)| *row = direct_row(offset));
                    }
                    probe_rows[pair_count..pair_count + len].fill(run.probe_row);
                }
                (run.start, run.len, pair_count) = (run.start + len as u32, run.len - len as u32, pair_count + len);
                if pair_count == BATCH_ROWS {
                    let take_buffer = |rows: &mut Vec<u32>| std::mem::replace(rows, new_buffer());
                    self.filter_and_emit(
                        RowPairs::from_prefix(
                            std::mem::take(&mut pair_count),
                            take_buffer(&mut probe_rows),
                            take_buffer(&mut build_rows),
                        ),
                        sink,
                    )?;
                }
            }
        }
        self.filter_and_emit(RowPairs::from_prefix(pair_count, probe_rows, build_rows), sink)
    }
}
