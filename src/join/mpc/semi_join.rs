//! Semi-joins that drop rows without a match from both sides before the exchange. The filter of a hash bucket is a
//! Bloom filter, and that of a key range is an exact bitmap.

use crate::join::filter::BloomFilter;
use crate::join::hash::partition_buffer::{Bucketing, Segment, count_segment_rows, iter_entries};
use crate::runtime::{Context, Result, parallel};

/// The build segments and the probe segments of one bucket.
pub(super) type Bucket<'a> = [Vec<Segment<'a>>; 2];

/// Applies the semi-join to `buckets`, and returns the size of each bucket's filters in bytes. Evenly spaced buckets
/// are a sample: unless the filters remove enough of their rows, the other buckets are skipped.
pub(super) fn reduce_buckets(buckets: &mut [Bucket], bucketing: Bucketing, context: &Context) -> Result<Vec<u64>> {
    const MIN_SAMPLE_ROWS: usize = 1 << 14;
    /// An odd stride does not resonate with a pattern in key ranges, whose width is a power of two.
    const MAX_SAMPLE_STRIDE: usize = 63;
    // A filter test must be cheaper than the lookups that it saves, and a direct-address lookup costs little more.
    let min_removed_fraction = if bucketing.get_range_width().is_some() { 2.0 / 3.0 } else { 1.0 / 3.0 };
    let count_rows = |buckets: &[Bucket], stride: usize| -> usize {
        buckets.iter().step_by(stride).flatten().map(|segments| count_segment_rows(segments)).sum()
    };
    let stride = (count_rows(buckets, 1) / MIN_SAMPLE_ROWS).clamp(1, MAX_SAMPLE_STRIDE);
    let mut filter_bytes = vec![0; buckets.len()];
    let mut reduce_where = |buckets: &mut [Bucket], is_selected: &dyn Fn(usize) -> bool| {
        let selected = buckets.iter_mut().zip(&mut filter_bytes).enumerate().filter(|(index, _)| is_selected(*index));
        parallel::map_each(selected, |(_, (bucket, bytes))| {
            context.check_cancelled().map(|()| *bytes = reduce_bucket(bucket, bucketing) as u64)
        })
    };
    let sampled_rows = count_rows(buckets, stride);
    reduce_where(buckets, &|index| index % stride == 0)?;
    if (sampled_rows - count_rows(buckets, stride)) as f64 >= min_removed_fraction * sampled_rows as f64 {
        reduce_where(buckets, &|index| index % stride != 0)?;
    }
    Ok(filter_bytes)
}

/// Filters the larger side by the smaller, and then the smaller by what remains. Returns the filters' size in bytes.
fn reduce_bucket([build, probe]: &mut Bucket, bucketing: Bucketing) -> usize {
    /// A bucket with more rows than this has duplicate keys, so a larger Bloom filter would not help.
    const MAX_FILTER_KEYS: usize = 1 << 20;
    let (smaller, larger) =
        if count_segment_rows(build) <= count_segment_rows(probe) { (build, probe) } else { (probe, build) };
    let filter_side = |side: &mut [Segment], other_side: &[Segment]| match bucketing.get_range_width() {
        _ if count_segment_rows(side) == 0 => 0,
        Some(range_width) => {
            let locate_key = |key: u64| ((key & (range_width - 1)) as usize / 64, 1 << (key % 64));
            retain_possible_matches(side, other_side, range_width.div_ceil(64) as usize, locate_key)
        }
        None => {
            let word_count = BloomFilter::required_word_count(count_segment_rows(other_side).min(MAX_FILTER_KEYS));
            let locate_hash = |hash| (BloomFilter::word_index(hash, word_count) as usize, BloomFilter::bit_mask(hash));
            retain_possible_matches(side, other_side, word_count, locate_hash)
        }
    };
    filter_side(larger, smaller) + filter_side(smaller, larger)
}

/// Retains the rows of `side` that pass a filter of `word_count` words built from `other_side`, and returns the filter's
/// size in bytes. `locate_key` returns the index of a key's word, and the bits that the key sets in it.
fn retain_possible_matches(
    side: &mut [Segment],
    other_side: &[Segment],
    word_count: usize,
    locate_key: impl Fn(u64) -> (usize, u64),
) -> usize {
    let mut filter = vec![0u64; word_count];
    iter_entries(other_side).map(|(key, _)| locate_key(key)).for_each(|(word_index, bits)| filter[word_index] |= bits);
    for segment in side {
        let mut retained_count = 0;
        for index in 0..segment.len() {
            let (key, row) = (segment.keys[index], segment.rows[index]);
            (segment.keys[retained_count], segment.rows[retained_count]) = (key, row);
            let (word_index, bits) = locate_key(key);
            retained_count += usize::from(bits & !filter[word_index] == 0);
        }
        segment.keys[retained_count..].fill(0);
        *segment = segment.split_to(retained_count);
    }
    size_of_val(&filter[..])
}
