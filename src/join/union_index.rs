//! The index for a disjunctive join condition in which every branch has its own index.

use super::{Candidates, CollisionDetector, JoinIndex, JoinProbe, RowPairs};
use crate::runtime::{Context, Result};
use crate::table::Batch;

/// The maximum number of pairs or runs that an index materializes for a batch of more than one row.
pub(super) const MAX_CANDIDATE_ENTRIES: usize = 1 << 18;

/// Returns the union of the pairs that the branches' indexes find, without duplicates.
pub struct UnionIndex(pub Vec<(Box<dyn JoinIndex>, CollisionDetector)>);

impl JoinIndex for UnionIndex {
    fn find_candidates(&self, probe: &Batch, context: &Context) -> Result<Option<Candidates>> {
        let mut all_pairs: Vec<(u32, u32)> = Vec::new();
        for (index, collision_detector) in &self.0 {
            let Some((index, candidates)) = collision_detector.find_candidates(&**index, probe, context)? else {
                return Ok(None);
            };
            if probe.row_count() > 1 && all_pairs.len() + candidates.pair_count() > MAX_CANDIDATE_ENTRIES {
                return Ok(None);
            }
            let join_probe = JoinProbe { index, probe, residual: None, context };
            join_probe.emit_matches(candidates, &mut |pairs| {
                all_pairs.extend(pairs.iter());
                Ok(())
            })?;
        }
        all_pairs.sort();
        all_pairs.dedup();
        Ok(Some(Candidates::Pairs(RowPairs::from_iter(all_pairs))))
    }

    fn has_duplicate_keys(&self) -> bool {
        true
    }
}
