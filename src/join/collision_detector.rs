//! Protects a join from quadratic running time when its keys were crafted to collide.
//!
//! The default hash is fast and has a fixed seed, so colliding keys can be constructed. All their candidate pairs would
//! be enumerated, only to fail key verification. When a batch has many candidates, a random sample of them is therefore
//! verified first. If one is a false positive, the build side is indexed again with a collision-resistant hash.

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

use super::candidates::Run;
use super::sort_merge::{Inequality, SortMergeIndex};
use super::{Candidates, JoinIndex, KeyEncoder, RowPairs};
use crate::runtime::{Context, Result};
use crate::table::Batch;

/// Up to this many candidates per probe row are cheap to verify, even if all are false positives.
const MAX_UNCHECKED_CANDIDATES_PER_ROW: usize = 16;

const SAMPLE_SIZE: usize = 32;

/// Monitors one [`JoinIndex`] for hash collisions, and owns the index that replaces it if they occur.
#[derive(Default)]
pub struct CollisionDetector {
    inequalities: Vec<Inequality>,
    fallback_index: OnceLock<SortMergeIndex>,
}

impl CollisionDetector {
    /// `inequalities` must be those of the monitored index.
    pub fn new(inequalities: &[Inequality]) -> Self {
        Self { inequalities: inequalities.to_vec(), fallback_index: OnceLock::new() }
    }

    /// Returns the result of [`JoinIndex::find_candidates`] with the index that produced it: `index` or the fallback.
    pub fn find_candidates<'a>(
        &'a self,
        index: &'a dyn JoinIndex,
        probe: &Batch,
        context: &Context,
    ) -> Result<Option<(&'a dyn JoinIndex, Candidates)>> {
        let index = self.fallback_index.get().map_or(index, |fallback_index| fallback_index as &dyn JoinIndex);
        let Some(candidates) = index.find_candidates(probe, context)? else { return Ok(None) };
        if let (Some(key_encoder), Candidates::Runs(runs)) =
            (index.inexact_keys().filter(|key_encoder| !key_encoder.is_hardened()), &candidates)
            && let pair_count = candidates.pair_count()
            && pair_count > MAX_UNCHECKED_CANDIDATES_PER_ROW * probe.row_count()
            && has_false_positives(
                key_encoder,
                probe,
                RowPairs::from_run_starts(&sample_candidates(runs, pair_count), index.build_row_ids()),
            )
        {
            // Built outside `get_or_init`: the parallel sort may steal a task that re-enters this function.
            let fallback_index = SortMergeIndex::new(key_encoder.to_hardened(), &self.inequalities, None, context)?;
            return self.find_candidates(self.fallback_index.get_or_init(|| fallback_index), probe, context);
        }
        Ok(Some((index, candidates)))
    }
}

fn has_false_positives(key_encoder: &KeyEncoder, probe: &Batch, pairs: RowPairs) -> bool {
    pairs.len() > key_encoder.verify_pairs(probe, pairs).len()
}

/// Draws [`SAMPLE_SIZE`] of the `pair_count` candidates in `runs` at random, and returns each as a run of length 1.
fn sample_candidates(runs: &[Run], pair_count: usize) -> Vec<Run> {
    let random_state = RandomState::new();
    let mut pair_indices: [usize; SAMPLE_SIZE] =
        std::array::from_fn(|draw| random_state.hash_one(draw) as usize % pair_count);
    pair_indices.sort_unstable();
    let (mut run_index, mut run_offset) = (0, 0);
    let candidate_at = |pair_index: usize| {
        while run_offset + runs[run_index].len as usize <= pair_index {
            (run_index, run_offset) = (run_index + 1, run_offset + runs[run_index].len as usize);
        }
        Run { start: runs[run_index].start + (pair_index - run_offset) as u32, len: 1, ..runs[run_index] }
    };
    pair_indices.map(candidate_at).to_vec()
}
