//! The nested-loop join: every build row is a candidate for every probe row.
//!
//! It takes O(MN) time. [`JoinProbe`](super::JoinProbe) expands the pairs one batch at a time, so memory use is bounded
//! and the join condition is evaluated on whole columns.

use super::candidates::{Run, pack_match_range};
use super::{Candidates, JoinIndex};
use crate::runtime::{Context, Result};
use crate::table::Batch;

pub struct NestedLoopIndex {
    pub build_row_count: usize,
}

impl JoinIndex for NestedLoopIndex {
    fn find_candidates(&self, probe: &Batch, _: &Context) -> Result<Option<Candidates>> {
        let all_build_rows = pack_match_range(0, self.build_row_count as u32);
        Ok(Some(Candidates::Runs(
            (0..probe.row_count()).map(|row| Run::from_match_range(row, all_build_rows)).collect(),
        )))
    }

    fn has_duplicate_keys(&self) -> bool {
        self.build_row_count > 1
    }
}
