//! The merge phase of the sort-merge join, over two sorted arrays of normalized keys.

use super::search::gallop_partition_point;
use crate::join::candidates::pack_match_range;
use crate::join::keys::UNMATCHABLE_KEY;
use crate::runtime::cpu::run_vectorized;
use crate::runtime::{Context, Result};
use crate::table::sort;

/// Returns, for each key of `probe`, the match range of equal keys in `build`, which must be sorted. Also returns the
/// sort permutation of `probe`, unless it was sorted already.
pub(super) fn find_match_ranges(
    build: &[u64],
    probe: &[u64],
    context: &Context,
) -> Result<(Vec<u64>, Option<Vec<u32>>)> {
    if probe.iter().filter(|&&probe_key| probe_key != UNMATCHABLE_KEY).is_sorted() {
        return Ok((merge_sorted_keys(build, probe), None));
    }
    let (sorted, order) = sort::sort_words(probe, context)?;
    let mut match_ranges = vec![0; probe.len()];
    order
        .iter()
        .zip(merge_sorted_keys(build, &sorted))
        .for_each(|(&row, match_range)| match_ranges[row as usize] = match_range);
    Ok((match_ranges, Some(order)))
}

/// Returns the match range in `build` of each key of `probe`. Both must be sorted.
///
/// `run_start` stays at the start of a run of equal build keys, so that duplicate probe keys find the same run. It
/// advances without branching, by counting the smaller keys in a fixed-size window, and uses exponential search only
/// when the run extends beyond that window.
fn merge_sorted_keys(build: &[u64], probe: &[u64]) -> Vec<u64> {
    const WINDOW_LEN: usize = 8;
    let mut match_ranges = vec![0; probe.len()];
    run_vectorized(
        #[inline(always)]
        || {
            let (mut run_start, mut run_end, mut previous_key) = (0, 0, UNMATCHABLE_KEY);
            for (slot, &probe_key) in
                match_ranges.iter_mut().zip(probe).filter(|(_, probe_key)| **probe_key != UNMATCHABLE_KEY)
            {
                match build[run_start..].first_chunk::<WINDOW_LEN>() {
                    Some(window) if window[WINDOW_LEN - 1] > probe_key => {
                        run_end = run_start + window.iter().filter(|&&build_key| build_key <= probe_key).count();
                        run_start += window.iter().filter(|&&build_key| build_key < probe_key).count();
                    }
                    _ if probe_key == previous_key => {}
                    _ => {
                        run_start = gallop_partition_point(run_end, build.len(), |index| build[index] < probe_key);
                        run_end = gallop_partition_point(run_start, build.len(), |index| build[index] == probe_key);
                    }
                }
                (*slot, previous_key) = (pack_match_range(run_start as u32, (run_end - run_start) as u32), probe_key);
            }
        },
    );
    match_ranges
}
