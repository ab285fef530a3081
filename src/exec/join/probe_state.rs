//! The match state of one probe batch while it is joined.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_buffer::BooleanBuffer;

use super::layout::JoinLayout;
use crate::join::{PROBE, RowPairs};
use crate::plan::JoinKind;
use crate::table::{Batch, SelectionVector, build_mask};

/// Identifies a build side as one of several tiles, each of which is joined with the same probe rows. Probe batches
/// then have their row numbers as an extra column.
pub(super) struct Tile {
    /// For each probe row, whether it had a match in an earlier tile.
    pub matched_flags: Arc<[AtomicBool]>,
    pub is_last: bool,
}

pub(super) struct ProbeState<'a> {
    /// The batch's output columns.
    pub output: Batch,
    /// For a tiled join: the batch's row numbers, and [`Tile::matched_flags`].
    tile_state: Option<(&'a [i64], &'a [AtomicBool])>,
    /// Whether each row has a match in the current build side. Empty if the join does not need this.
    has_match: Vec<bool>,
    pub is_last_tile: bool,
    /// Whether unmatched probe rows are emitted in this pass.
    pub emits_unmatched: bool,
    /// All rows before this index have been emitted.
    pub next_row: u32,
}

impl<'a> ProbeState<'a> {
    pub fn new(layout: &JoinLayout, batch: &'a Batch, tile: Option<&'a Tile>) -> Self {
        let is_last_tile = tile.is_none_or(|tile| tile.is_last);
        let tracks_matches = tile.is_some()
            || layout.should_count_matches()
            || matches!(layout.kind(), JoinKind::Anti | JoinKind::Mark(_));
        Self {
            output: batch.project(&layout.output_columns[PROBE]),
            tile_state: tile
                .map(|tile| (batch.get_column(layout.schemas[PROBE].len()).as_ints(), &*tile.matched_flags)),
            has_match: vec![false; if tracks_matches { batch.row_count() } else { 0 }],
            is_last_tile,
            emits_unmatched: is_last_tile && layout.kind().keeps_unmatched(layout.get_logical_side(PROBE)),
            next_row: 0,
        }
    }

    pub fn is_matched_in_earlier_tile(&self, row: u32) -> bool {
        self.tile_state
            .is_some_and(|(row_numbers, matched_flags)| matched_flags[row_numbers[row as usize] as usize].load(Relaxed))
    }

    pub fn mark_matched(&mut self, probe_rows: &[u32]) {
        if let has_match @ [_, ..] = &mut self.has_match[..] {
            probe_rows.iter().for_each(|&row| has_match[row as usize] = true);
        }
    }

    pub fn get_matched_mask(&self) -> BooleanBuffer {
        match self.tile_state {
            None => build_mask(&self.has_match, |is_matched| is_matched),
            Some(_) => BooleanBuffer::collect_bool(self.has_match.len(), |row| {
                self.has_match[row] | self.is_matched_in_earlier_tile(row as u32)
            }),
        }
    }

    /// Returns the probe and build row indices of `pairs`, with the unmatched probe rows before `end` inserted in probe
    /// order. `has_multiple_matches` must be set if a probe row may have several matches.
    pub fn interleave_unmatched(
        &mut self,
        pairs: &RowPairs,
        end: u32,
        has_multiple_matches: bool,
    ) -> (Vec<u32>, Vec<u32>) {
        let start = std::mem::replace(&mut self.next_row, end);
        if !has_multiple_matches && self.tile_state.is_none() {
            let mut build_rows = vec![SelectionVector::NULL_INDEX; (end - start) as usize];
            pairs.iter().for_each(|(row, build_row)| build_rows[(row - start) as usize] = build_row);
            return ((start..end).collect(), build_rows);
        }
        let (mut output_rows, mut next_row) =
            ((Vec::with_capacity(pairs.len()), Vec::with_capacity(pairs.len())), start);
        let pad_unmatched = |probe_rows: std::ops::Range<u32>| {
            probe_rows
                .filter(|&row| !self.is_matched_in_earlier_tile(row))
                .map(|row| (row, SelectionVector::NULL_INDEX))
        };
        for (row, build_row) in pairs.iter() {
            if next_row < row {
                output_rows.extend(pad_unmatched(next_row..row));
            }
            output_rows.0.push(row);
            output_rows.1.push(build_row);
            next_row = row + 1;
        }
        output_rows.extend(pad_unmatched(next_row..end));
        output_rows
    }

    /// Records the matched rows for later tiles.
    pub fn finish(self) {
        if let Some((row_numbers, matched_flags)) = self.tile_state {
            row_numbers
                .iter()
                .zip(self.has_match)
                .filter(|(_, is_matched)| *is_matched)
                .for_each(|(&row_number, _)| matched_flags[row_number as usize].store(true, Relaxed));
        }
    }
}
