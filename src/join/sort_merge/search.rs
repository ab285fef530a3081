//! Branch-free binary search and exponential search over a range of indices.

/// Returns the first index in `start..end` for which `is_before` is false, or `end`. The range must be partitioned
/// by `is_before`.
#[inline]
pub(super) fn partition_point(mut start: usize, mut end: usize, is_before: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        (start, end) = std::hint::select_unpredictable(is_before(middle), (middle + 1, end), (start, middle));
    }
    start
}

/// Computes [`partition_point`] by exponential search, in time logarithmic in the result's distance from `start`.
#[inline]
pub(super) fn gallop_partition_point(mut start: usize, end: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while start + step <= end && is_before(start + step - 1) {
        start += step;
        step *= 2;
    }
    partition_point(start, (start + step - 1).min(end), is_before)
}
