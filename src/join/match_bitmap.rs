//! Tracks which build rows have been matched.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

use arrow_buffer::BooleanBuffer;

use super::candidates::{INDIRECT_BASE, Run};
use super::{JoinIndex, KeyEncoder};
use crate::runtime::parallel::lock;

/// Threads beyond this count share bitmaps, which limits the memory to one byte per row.
const BITMAP_COUNT: usize = 8;

/// The set of matched build rows, writable from any thread. Each thread writes to its own bitmap, which stays in its
/// cache; one shared bitmap makes a large join a third slower.
pub struct MatchBitmap {
    row_count: usize,
    /// Each bitmap is allocated on first use.
    bitmaps: [Mutex<Vec<u64>>; BITMAP_COUNT],
    /// For each position, the number of consecutive positions from it that are known to be marked. There is one array
    /// for direct positions, one for indirect positions, and one for the indirect positions of a
    /// [`CollisionDetector`](super::CollisionDetector)'s fallback index.
    skip_counts: [OnceLock<Vec<AtomicU32>>; 3],
}

impl MatchBitmap {
    pub fn new(row_count: usize) -> Self {
        Self { row_count, bitmaps: Default::default(), skip_counts: Default::default() }
    }

    fn lock_thread_bitmap(&self) -> MutexGuard<'_, Vec<u64>> {
        let mut thread_bitmap = lock(&self.bitmaps[rayon::current_thread_index().unwrap_or(0) % BITMAP_COUNT]);
        thread_bitmap.resize(self.row_count.div_ceil(64), 0);
        thread_bitmap
    }

    pub fn mark_rows(&self, rows: &[u32]) {
        let mut thread_bitmap = self.lock_thread_bitmap();
        let words = &mut thread_bitmap[..];
        for &row in rows {
            words[row as usize / 64] |= 1 << (row % 64);
        }
    }

    /// Returns the union of all threads' bitmaps for the `len` rows from `start`.
    pub fn merge_range(&self, start: usize, len: usize) -> BooleanBuffer {
        let word_range = start / 64..(start + len).div_ceil(64);
        let mut merged = vec![0u64; word_range.len()];
        for bitmap in &self.bitmaps {
            let bitmap = lock(bitmap);
            merged
                .iter_mut()
                .zip(bitmap.get(word_range.clone()).unwrap_or_default())
                .for_each(|(merged_word, thread_word)| *merged_word |= thread_word.to_le());
        }
        BooleanBuffer::new(merged.into(), start % 64, len)
    }

    pub fn count_marked(&self) -> usize {
        self.merge_range(0, self.row_count).count_set_bits()
    }

    /// Returns `run` without its leading rows that are known to be marked. This keeps a semi-join linear when both
    /// sides have duplicates of a key.
    pub(super) fn skip_marked_prefix(&self, run: Run, index: &dyn JoinIndex) -> Run {
        if run.len < 16 {
            return run;
        }
        let (build_row_ids, is_indirect) = (index.build_row_ids(), run.start >= INDIRECT_BASE);
        let is_fallback_index = index.inexact_keys().is_some_and(KeyEncoder::is_hardened);
        let (start, position_count) =
            if is_indirect { (run.start - INDIRECT_BASE, build_row_ids.len()) } else { (run.start, self.row_count) };
        let skip_counts = self.skip_counts[usize::from(is_indirect) + usize::from(is_indirect && is_fallback_index)]
            .get_or_init(|| std::iter::repeat_with(AtomicU32::default).take(position_count).collect());
        let thread_bitmap = self.lock_thread_bitmap();
        let marked_count_at = |position: usize| {
            let row = if is_indirect { build_row_ids[position] as usize } else { position };
            skip_counts[position].load(Relaxed).max((thread_bitmap[row / 64] >> (row % 64) & 1) as u32)
        };
        let mut skipped = 0;
        while skipped < run.len
            && let marked_count @ 1.. = marked_count_at((start + skipped) as usize)
        {
            skipped += marked_count;
        }
        skip_counts[start as usize].fetch_max(skipped, Relaxed);
        Run { probe_row: run.probe_row, start: run.start + skipped, len: run.len.saturating_sub(skipped) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_bitmap_contains_marks_from_all_threads() {
        let match_bitmap = MatchBitmap::new(1000);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(BITMAP_COUNT + 2).build().unwrap();
        pool.broadcast(|thread| match_bitmap.mark_rows(&[999, 70 * thread.index() as u32]));
        assert_eq!(match_bitmap.count_marked(), BITMAP_COUNT + 3);
        assert_eq!(Vec::from_iter(match_bitmap.merge_range(100, 150).set_indices()), [40, 110]);
    }
}
