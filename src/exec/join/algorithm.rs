//! Builds the join index with the algorithm that the plan specifies.

use std::sync::Arc;

use super::layout::{JoinKeyColumns, JoinLayout};
use super::mpc::{self, Distributed};
use crate::exec::pipeline::Operator;
use crate::join::hash::HashIndex;
use crate::join::mpc::trace_broadcast;
use crate::join::nested_loop::NestedLoopIndex;
use crate::join::sort_merge::SortMergeIndex;
use crate::join::union_index::UnionIndex;
use crate::join::{CollisionDetector, JoinIndex, KeyEncoder, Trace};
use crate::plan::Algorithm;
use crate::runtime::Result;
use crate::table::Batch;

/// Indexes `build_batch`. Returns the index and its probe input, which has the rows of `probe`.
pub(super) fn build_index<'a>(
    layout: &JoinLayout<'a>,
    build_batch: &Batch,
    mut probe: Box<dyn Operator + 'a>,
    estimated_probe_rows: f64,
    trace: Option<&Arc<Trace>>,
) -> Result<(Box<dyn JoinIndex>, Box<dyn Operator + 'a>)> {
    let (context, is_mpc) = (layout.context, layout.join.algorithm == Algorithm::Mpc);
    if is_mpc {
        match mpc::distribute_rows(layout, build_batch, probe, estimated_probe_rows, trace.map(Arc::as_ref))? {
            Distributed::Partitioned { index, probe } => return Ok((index, probe)),
            Distributed::Broadcast { probe: counted_probe } => probe = counted_probe,
        }
    }
    let index_keys = |key_columns: &JoinKeyColumns| -> Result<Box<dyn JoinIndex>> {
        let keys = KeyEncoder::new(key_columns.keys.clone(), build_batch, context)?;
        if !is_mpc {
            let index = SortMergeIndex::new(keys, &key_columns.range_conditions, trace.cloned(), context)?;
            return Ok(Box::new(if layout.join.needs_only_first_match() {
                index.with_first_match_only()
            } else {
                index
            }));
        }
        trace.inspect(|trace| trace_broadcast(&keys, trace));
        Ok(Box::new(HashIndex::new(keys, estimated_probe_rows, context)?))
    };
    let index: Box<dyn JoinIndex> = match &layout.key_sets[..] {
        [] => Box::new(NestedLoopIndex { build_row_count: build_batch.row_count() }),
        [key_columns] => index_keys(key_columns)?,
        disjuncts => {
            let indexes = disjuncts.iter().map(|key_columns| {
                Ok((index_keys(key_columns)?, CollisionDetector::new(&key_columns.range_conditions)))
            });
            Box::new(UnionIndex(indexes.collect::<Result<_>>()?))
        }
    };
    Ok((index, probe))
}
