//! Sum-by-key: computes the total weight of each key.

use super::prefix_sum::compute_exclusive_prefixes;
use super::{Cluster, Item, Shares, sort};

/// Returns each distinct key, in order, with the sum of its weights. `add` must be associative.
///
/// After a sort, a prefix sum segmented by key carries each partial total from server to server, skipping empty
/// servers. It takes 4h + 1 rounds, at the load of [`sort()`].
///
/// ```
/// use joinsh::mpc::{Cluster, sum_by_key};
///
/// let mut cluster = Cluster::new(3);
/// let keys = cluster.share([2, 5, 1, 3, 4, 2, 4, 1, 5, 4].map(|key| (key, 1)));
/// let totals = sum_by_key(&mut cluster, keys, |a, b| a + b);
/// assert_eq!(totals.concat(), [(1, 2), (2, 2), (3, 1), (4, 3), (5, 2)]);
/// ```
pub fn sum_by_key<K: Item + Ord, W: Item>(
    cluster: &mut Cluster,
    items: Shares<(K, W)>,
    add: impl Fn(&W, &W) -> W + Sync,
) -> Shares<(K, W)> {
    let sorted = sort(cluster, items);
    let sums = cluster.compute(sorted, |_, mut share| {
        share.dedup_by(|next, previous| {
            let is_same_key = next.0 == previous.0;
            if is_same_key {
                previous.1 = add(&previous.1, &next.1);
            }
            is_same_key
        });
        share
    });
    let last_keys = sums.iter().map(|share| share.last().cloned()).collect();
    let carried = compute_exclusive_prefixes(cluster, last_keys, |a, b| add_within_key(a, b, &add));

    // A server cannot tell whether its last key continues, so the next non-empty server outputs that key.
    let last_server = cluster.server_count() - 1;
    cluster.compute(sums, |server, mut share| {
        match (&carried[server], share.first_mut()) {
            (Some(carried), Some(first)) if carried.0 == first.0 => *first = add_within_key(carried, first, &add),
            (Some(carried), _) => share.insert(0, carried.clone()),
            (None, _) => {}
        }
        if server != last_server {
            share.pop();
        }
        share
    })
}

/// Combines two adjacent ranges in a prefix sum segmented by key. A range is represented by its last key and that
/// key's weight within it. The operation is associative over sorted items: if two adjacent ranges end in the same key,
/// the second contains no other key.
pub(super) fn add_within_key<K: Clone + Eq, W: Clone>(a: &(K, W), b: &(K, W), add: impl Fn(&W, &W) -> W) -> (K, W) {
    (b.0.clone(), if a.0 == b.0 { add(&a.1, &b.1) } else { b.1.clone() })
}
