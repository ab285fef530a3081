//! Multi-numbering: assigns consecutive numbers to the items of each key.

use super::sum_by_key::add_within_key;
use super::{Cluster, Item, Shares, prefix_sum_of, sort};

/// Sorts `items`, and numbers those of each key 1, 2, 3, … in their original order.
///
/// It takes 4h + 1 rounds, at the load of [`sort()`].
///
/// ```
/// use joinsh::mpc::{Cluster, multi_numbering};
///
/// let mut cluster = Cluster::new(3);
/// let items = cluster.share([2, 5, 1, 3, 4, 2, 4, 1, 5, 4].map(|key| (key, ())));
/// let numbered = multi_numbering(&mut cluster, items).concat();
/// let (keys, numbers): (Vec<_>, Vec<_>) = numbered.iter().map(|&((key, ()), number)| (key, number)).unzip();
/// assert_eq!(keys, [1, 1, 2, 2, 3, 4, 4, 4, 5, 5]);
/// assert_eq!(numbers, [1, 2, 1, 2, 1, 1, 2, 3, 1, 2]);
/// ```
pub fn multi_numbering<K: Item + Ord, V: Item>(cluster: &mut Cluster, items: Shares<(K, V)>) -> Shares<((K, V), u64)> {
    multi_numbering_weighted(cluster, items, |_| 1)
}

/// Numbers like [`multi_numbering()`], but each item represents `weight` items and gets the first of their numbers.
///
/// ```
/// use joinsh::mpc::{Cluster, multi_numbering_weighted};
///
/// let mut cluster = Cluster::new(2);
/// let batches = cluster.share([('a', 10), ('b', 5), ('a', 3)]);
/// let numbered = multi_numbering_weighted(&mut cluster, batches, |&size| size);
/// assert_eq!(numbered.concat(), [(('a', 10), 1), (('a', 3), 11), (('b', 5), 1)]);
/// ```
pub fn multi_numbering_weighted<K: Item + Ord, V: Item>(
    cluster: &mut Cluster,
    items: Shares<(K, V)>,
    weight: impl Fn(&V) -> u64 + Sync,
) -> Shares<((K, V), u64)> {
    let sorted = sort(cluster, items);
    let to_term = |(key, value): &(K, V)| (key.clone(), weight(value));
    let sums = prefix_sum_of(cluster, sorted, to_term, |a, b| add_within_key(a, b, |x, y| x + y));
    cluster.map(sums, |(item, (_, last_number))| {
        let first_number = last_number + 1 - weight(&item.1);
        (item, first_number)
    })
}
