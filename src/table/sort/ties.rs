//! Sorts rows by their first key word, then sorts each run of tied rows by its next word until no ties can be broken.
//!
//! Pending ties are kept in work lists instead of being resolved recursively, because a key can have any number of
//! words.

use std::ops::Range;

use super::normalized_keys::{KeyCursor, NormalizedKeys};
use super::radix::{self, MAX_SINGLE_THREAD_ROWS, Scratch, SortEntries};
use crate::runtime::{Context, Result, parallel};

/// Small ties are resolved in segments of about this many rows, so that their keys stay in the cache.
const SEGMENT_ROWS: usize = 1 << 13;

pub(super) fn sort_rows(keys: &NormalizedKeys, row_count: usize, context: &Context) -> Result<Vec<u32>> {
    let Some(first_cursor) = keys.first_cursor() else { return Ok((0..row_count as u32).collect()) };
    let (mut words, mut rows) = (vec![0; row_count], vec![0; row_count]);
    let mut entries = SortEntries { words: &mut words, rows: &mut rows };
    sort_by_word(keys, first_cursor, None, entries.slice_mut(0..row_count), context)?;
    let mut large_ties = resolve_small_ties(keys, first_cursor, entries, context)?;
    while !large_ties.is_empty() {
        let remaining_ties = parallel::map_each(large_ties, |(mut tie, cursor)| {
            let Some(cursor) = keys.find_next_word(cursor, tie.rows) else { return Ok(Vec::new()) };
            let rows = radix::copy_in_parallel(tie.rows, context)?;
            sort_by_word(keys, cursor, Some(&rows), tie.slice_mut(0..rows.len()), context)?;
            resolve_small_ties(keys, cursor, tie, context)
        })?;
        large_ties = remaining_ties.into_iter().flatten().collect();
    }
    Ok(rows)
}

/// Sorts `rows` (all rows if `None`) into `out` by their word at `cursor`.
fn sort_by_word(
    keys: &NormalizedKeys,
    cursor: KeyCursor,
    rows: Option<&[u32]>,
    out: SortEntries,
    context: &Context,
) -> Result<()> {
    /// Each bit field makes one pass over a block of words, which should stay in the L1 cache between passes.
    const BLOCK_ROWS: usize = 2048;
    let mut words = vec![0; out.len()];
    parallel::map_each(words.chunks_mut(MAX_SINGLE_THREAD_ROWS).enumerate(), |(stripe_index, words)| {
        for (start, words) in
            (stripe_index * MAX_SINGLE_THREAD_ROWS..).step_by(BLOCK_ROWS).zip(words.chunks_mut(BLOCK_ROWS))
        {
            match rows {
                Some(rows) => keys.encode_words(cursor, rows[start..].iter().map(|&row| row as usize), words),
                None => keys.encode_words(cursor, start..start + words.len(), words),
            }
        }
        context.check_cancelled()
    })?;
    radix::sort_into(&words, rows, out, context)
}

/// Resolves the ties in `sorted`, which is sorted by the word at `cursor`. Ties that are large enough for a parallel
/// sort are returned unresolved.
fn resolve_small_ties<'a>(
    keys: &NormalizedKeys,
    cursor: KeyCursor,
    sorted: SortEntries<'a>,
    context: &Context,
) -> Result<Vec<(SortEntries<'a>, KeyCursor)>> {
    if !keys.has_next_word(cursor) {
        return Ok(Vec::new());
    }
    let target_len = if sorted.len() <= MAX_SINGLE_THREAD_ROWS { MAX_SINGLE_THREAD_ROWS } else { SEGMENT_ROWS };
    let mut lengths = Vec::new();
    let mut remaining = &*sorted.words;
    while let Some(&word) = remaining.get(target_len).or(remaining.last()) {
        let window = &remaining[..remaining.len().min(target_len)];
        let smaller_count = window.partition_point(|&candidate| candidate < word);
        let len = match smaller_count {
            _ if window.len() == remaining.len() => remaining.len(),
            0 => remaining.partition_point(|&candidate| candidate == word),
            _ => smaller_count,
        };
        lengths.push(len);
        remaining = &remaining[len..];
    }
    let (large_ties, small_segments): (Vec<_>, Vec<_>) =
        sorted.split(lengths.iter().copied()).partition(|segment| segment.len() > MAX_SINGLE_THREAD_ROWS);
    parallel::map_each(small_segments, |segment| resolve_segment_ties(keys, cursor, segment, context))?;
    Ok(large_ties.into_iter().map(|tie| (tie, cursor)).collect())
}

/// Resolves all ties in `segment` on the calling thread.
fn resolve_segment_ties(
    keys: &NormalizedKeys,
    cursor: KeyCursor,
    mut segment: SortEntries,
    context: &Context,
) -> Result<()> {
    let mut scratch = Scratch::default();
    let mut ties = Vec::new();
    find_ties(segment.words, 0..segment.len(), cursor, &mut ties);
    while !ties.is_empty() {
        context.check_cancelled()?;
        // Load the next words of all ties before sorting any, so that their cache misses overlap.
        ties.iter().for_each(|(range, cursor)| keys.prefetch(*cursor, &segment.rows[range.clone()]));
        ties.retain_mut(|(range, cursor)| {
            let SortEntries { words, rows } = segment.slice_mut(range.clone());
            let Some(next_cursor) = keys.find_next_word(*cursor, rows) else { return false };
            keys.encode_words(next_cursor, rows.iter().map(|&row| row as usize), words);
            *cursor = next_cursor;
            true
        });
        for (range, cursor) in std::mem::take(&mut ties) {
            scratch.sort(segment.slice_mut(range.clone()));
            if keys.has_next_word(cursor) {
                find_ties(segment.words, range, cursor, &mut ties);
            }
        }
    }
    Ok(())
}

fn find_ties(words: &[u64], range: Range<usize>, cursor: KeyCursor, ties: &mut Vec<(Range<usize>, KeyCursor)>) {
    let mut start = range.start;
    for run in words[range].chunk_by(|a, b| a == b) {
        if run.len() > 1 {
            ties.push((start..start + run.len(), cursor));
        }
        start += run.len();
    }
}
