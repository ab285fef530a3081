//! Stable radix sort of 64-bit words, each paired with a row index.
//!
//! A large input is partitioned once, in parallel, into cache-sized buckets. Bucket boundaries come from a fine-grained
//! histogram of the leading bits, so skew only costs a second partitioning pass over the oversized bins. Within a
//! bucket, two counting-sort passes cover a few more bits than are needed to distinguish its rows, which leaves only a
//! few short runs to sort by the remaining bits.

use std::ops::Range;

use crate::runtime::cpu::run_vectorized;
use crate::runtime::parallel::{self, split_by_lengths};
use crate::runtime::{Context, Result};

/// Inputs of up to this many rows are sorted on one thread.
pub(super) const MAX_SINGLE_THREAD_ROWS: usize = 1 << 16;
/// The target bucket size: a bucket and its scratch copy fit in the L2 cache.
const BUCKET_ROWS: usize = 1 << 14;
/// Scattering to more buckets than this would thrash the TLB.
const MAX_BUCKETS: usize = 1024;
/// The number of leading bits in the histogram that determines the bucket boundaries.
const HISTOGRAM_BITS: u32 = 14;
/// The maximum radix width of a counting-sort pass within a bucket.
const MAX_DIGIT_BITS: u32 = 11;
/// Up to this many rows, insertion sort is faster than counting sort.
const MAX_INSERTION_SORT_ROWS: usize = 20;

/// Parallel slices of words and their row indices.
pub(super) struct SortEntries<'a> {
    pub words: &'a mut [u64],
    pub rows: &'a mut [u32],
}

impl<'a> SortEntries<'a> {
    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn slice_mut(&mut self, range: Range<usize>) -> SortEntries<'_> {
        SortEntries { words: &mut self.words[range.clone()], rows: &mut self.rows[range] }
    }

    /// Splits the entries into consecutive slices of the given `lengths`.
    pub fn split(self, lengths: impl Iterator<Item = usize> + Clone) -> impl Iterator<Item = SortEntries<'a>> {
        let slices =
            split_by_lengths(self.words, lengths.clone()).into_iter().zip(split_by_lengths(self.rows, lengths));
        slices.map(|(words, rows)| SortEntries { words, rows })
    }
}

/// The minimum and maximum of a slice of words, and whether it is already sorted.
#[derive(Clone, Copy)]
struct WordSummary {
    min: u64,
    max: u64,
    is_sorted: bool,
}

impl WordSummary {
    fn from_words(words: &[u64]) -> Self {
        let extend_range = |(min, max): (u64, u64), &word: &u64| (min.min(word), max.max(word));
        let (min, max) = run_vectorized(
            #[inline(always)]
            || words.iter().fold((u64::MAX, 0), extend_range),
        );
        Self { min, max, is_sorted: words.is_sorted() }
    }

    fn merge(self, next: Self) -> Self {
        let is_sorted = self.is_sorted && next.is_sorted && self.max <= next.min;
        Self { min: self.min.min(next.min), max: self.max.max(next.max), is_sorted }
    }

    fn count_range_bits(self) -> u32 {
        u64::BITS - (self.max - self.min).leading_zeros()
    }
}

/// Sorts `words` and their `rows` into `out`. If `rows` is `None`, the row indices are `0..words.len()`.
pub(super) fn sort_into(words: &[u64], rows: Option<&[u32]>, mut out: SortEntries, context: &Context) -> Result<()> {
    let copy_input = |start: usize, out: &mut SortEntries| {
        let range = start..start + out.len();
        out.words.copy_from_slice(&words[range.clone()]);
        match rows {
            Some(rows) => out.rows.copy_from_slice(&rows[range]),
            None => out.rows.iter_mut().zip(range).for_each(|(slot, row)| *slot = row as u32),
        }
    };
    if words.len() <= MAX_SINGLE_THREAD_ROWS {
        copy_input(0, &mut out);
        Scratch::default().sort(out);
        return Ok(());
    }
    let stripe_len = (words.len() / (4 * rayon::current_num_threads()))
        .clamp(MAX_SINGLE_THREAD_ROWS / 2, 16 * MAX_SINGLE_THREAD_ROWS);
    let summaries = parallel::map_each(words.chunks(stripe_len), |words| {
        context.check_cancelled().map(|()| WordSummary::from_words(words))
    })?;
    let summary = summaries.into_iter().reduce(WordSummary::merge).expect("the input is not empty");
    if summary.is_sorted {
        let stripes = out.split(words.chunks(stripe_len).map(<[u64]>::len)).enumerate();
        parallel::map_each(stripes, |(index, mut out)| {
            context.check_cancelled().map(|()| copy_input(index * stripe_len, &mut out))
        })?;
        return Ok(());
    }
    let bucket_sizes =
        partition_into_buckets(words, rows, summary, stripe_len, out.slice_mut(0..words.len()), context)?;
    parallel::map_each(out.split(bucket_sizes.iter().copied()), |bucket| {
        context.check_cancelled()?;
        if bucket.len() <= 4 * MAX_SINGLE_THREAD_ROWS {
            Scratch::default().sort(bucket);
        } else if !bucket.words.is_sorted() {
            // Such a bucket spans a fraction of the range, so the recursion is shallow.
            let (words, rows) = (copy_in_parallel(bucket.words, context)?, copy_in_parallel(bucket.rows, context)?);
            sort_into(&words, Some(&rows), bucket, context)?;
        }
        Ok(())
    })?;
    Ok(())
}

/// Copies `items` into a new vector in parallel.
pub(super) fn copy_in_parallel<T: Copy + Default + Send + Sync>(items: &[T], context: &Context) -> Result<Vec<T>> {
    let mut copy = vec![T::default(); items.len()];
    let stripes = copy.chunks_mut(MAX_SINGLE_THREAD_ROWS).zip(items.chunks(MAX_SINGLE_THREAD_ROWS));
    parallel::map_each(stripes, |(destination, source)| {
        context.check_cancelled().map(|()| destination.copy_from_slice(source))
    })?;
    Ok(copy)
}

/// Scatters the entries into `out` as buckets of ascending word ranges, and returns the bucket sizes.
fn partition_into_buckets(
    words: &[u64],
    rows: Option<&[u32]>,
    summary: WordSummary,
    stripe_len: usize,
    out: SortEntries,
    context: &Context,
) -> Result<Vec<usize>> {
    const BIN_COUNT: usize = 1 << HISTOGRAM_BITS;
    let shift = summary.count_range_bits().saturating_sub(HISTOGRAM_BITS);
    let get_bin = move |word: u64| ((word - summary.min) >> shift) as usize % BIN_COUNT;
    let histograms = parallel::map_each(words.chunks(stripe_len), |words| {
        context.check_cancelled()?;
        let mut counts = vec![0u32; BIN_COUNT];
        words.iter().for_each(|&word| counts[get_bin(word)] += 1);
        Ok(counts)
    })?;
    let mut totals = vec![0; BIN_COUNT];
    for counts in &histograms {
        totals.iter_mut().zip(counts).for_each(|(total, &count)| *total += count as usize);
    }

    let target_bucket_size = BUCKET_ROWS.max(words.len() / MAX_BUCKETS);
    let mut bin_to_bucket = [0u16; BIN_COUNT];
    let (mut bucket_bins, mut bucket_sizes): (Vec<Range<usize>>, Vec<usize>) = Default::default();
    for (bin, &total) in totals.iter().enumerate().filter(|&(_, &total)| total > 0) {
        match bucket_bins.last_mut().zip(bucket_sizes.last_mut()) {
            Some((bins, size)) if *size + total <= target_bucket_size => (bins.end, *size) = (bin + 1, *size + total),
            _ => {
                bucket_bins.push(bin..bin + 1);
                bucket_sizes.push(total);
            }
        }
        bin_to_bucket[bin] = (bucket_sizes.len() - 1) as u16;
    }

    // Each stripe writes its own region of each bucket, after those of earlier stripes, which keeps the sort stable.
    let stripe_bucket_sizes = parallel::map_each(&histograms, |counts| {
        Ok(bucket_bins.iter().map(|bins| counts[bins.clone()].iter().sum::<u32>() as usize).collect::<Vec<_>>())
    })?;
    let mut write_cursors: Vec<Vec<_>> =
        stripe_bucket_sizes.iter().map(|_| Vec::with_capacity(bucket_sizes.len())).collect();
    let lengths = (0..bucket_sizes.len()).flat_map(|bucket| stripe_bucket_sizes.iter().map(move |sizes| sizes[bucket]));
    for (index, region) in out.split(lengths).enumerate() {
        write_cursors[index % stripe_bucket_sizes.len()].push(region.words.iter_mut().zip(region.rows));
    }
    parallel::map_each(
        words.chunks(stripe_len).zip(write_cursors).enumerate(),
        |(index, (words, mut write_cursors))| {
            context.check_cancelled()?;
            let write_entry = |(&word, row): (&u64, u32)| {
                let slot = write_cursors[usize::from(bin_to_bucket[get_bin(word)])]
                    .next()
                    .expect("the histogram counted this word");
                (*slot.0, *slot.1) = (word, row);
            };
            match rows {
                Some(rows) => words.iter().zip(rows[index * stripe_len..].iter().copied()).for_each(write_entry),
                None => words.iter().zip((index * stripe_len) as u32..).for_each(write_entry),
            }
            Ok(())
        },
    )?;
    Ok(bucket_sizes)
}

/// Reusable per-thread buffers for sorting a cache-sized bucket.
#[derive(Default)]
pub(super) struct Scratch {
    words: Vec<u64>,
    rows: Vec<u32>,
    counts: Vec<u32>,
}

impl Scratch {
    #[inline]
    pub fn sort(&mut self, entries: SortEntries) {
        if entries.len() <= MAX_INSERTION_SORT_ROWS { insertion_sort(entries) } else { self.sort_by_digits(entries) }
    }

    fn sort_by_digits(&mut self, mut entries: SortEntries) {
        let summary = WordSummary::from_words(entries.words);
        if summary.is_sorted {
            return;
        }
        let len = entries.len();
        // With six bits more than log2(`len`), about one row in 64 has the same digits as another.
        let digit_bits = (len.ilog2() + 7).min(summary.count_range_bits()).div_ceil(2).min(MAX_DIGIT_BITS);
        let shift = summary.count_range_bits().saturating_sub(2 * digit_bits);
        let get_digits = move |word: u64| ((word - summary.min) >> shift) as usize;
        let mask = (1 << digit_bits) - 1;

        self.counts.clear();
        self.counts.resize(2 << digit_bits, 0);
        let (low_counts, high_counts) = self.counts.split_at_mut(1 << digit_bits);
        for &word in &*entries.words {
            low_counts[get_digits(word) & mask] += 1;
            high_counts[get_digits(word) >> digit_bits] += 1;
        }
        if self.words.len() < len {
            (self.words, self.rows) = (vec![0; len], vec![0; len]);
        }
        let mut temporary = SortEntries { words: &mut self.words[..len], rows: &mut self.rows[..len] };
        scatter(&entries, &mut temporary, low_counts, |word| get_digits(word) & mask);
        scatter(&temporary, &mut entries, high_counts, |word| get_digits(word) >> digit_bits);

        let mut scan_start = if shift == 0 { len } else { 0 };
        while let Some(inversion_offset) = entries.words[scan_start..].windows(2).position(|pair| pair[0] > pair[1]) {
            let (before, after) = entries.words.split_at(scan_start + inversion_offset);
            let shares_digits = |word: &&u64| get_digits(**word) == get_digits(after[0]);
            let start = before.len() - before.iter().rev().take_while(shares_digits).count();
            scan_start = before.len() + after.iter().take_while(shares_digits).count();
            self.sort(entries.slice_mut(start..scan_start));
        }
    }
}

/// Runs one counting-sort pass from `source` to `destination`. `counts` is the histogram of `get_digit`.
#[inline(always)]
fn scatter(source: &SortEntries, destination: &mut SortEntries, counts: &mut [u32], get_digit: impl Fn(u64) -> usize) {
    counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let (words, rows) = (&mut destination.words[..source.len()], &mut destination.rows[..source.len()]);
    for (&word, &row) in source.words.iter().zip(&*source.rows) {
        let next_index = &mut counts[get_digit(word)];
        let index = *next_index as usize;
        *next_index += 1;
        (words[index], rows[index]) = (word, row);
    }
}

#[inline]
fn insertion_sort(SortEntries { words, rows }: SortEntries) {
    let rows = &mut rows[..words.len()];
    for unsorted_index in 1..words.len() {
        let (word, row) = (words[unsorted_index], rows[unsorted_index]);
        let mut index = unsorted_index;
        while index > 0 && words[index - 1] > word {
            (words[index], rows[index]) = (words[index - 1], rows[index - 1]);
            index -= 1;
        }
        (words[index], rows[index]) = (word, row);
    }
}
