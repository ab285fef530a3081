//! Splits a relation into partitions of bounded size, without splitting a key.

use super::{Answer, Cluster, Item, Packing, Search, Shares, multi_search, pack, sum_by_key};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition<T> {
    /// The items of light keys, which have fewer rows than the limit. Each bin is a partition.
    pub light: Packing<T>,
    /// The items of heavy keys, which are not assigned to a partition.
    pub heavy: Shares<T>,
}

/// Assigns `rows` to partitions of at most `limit` rows, all but one at least half full, with each key's rows in one
/// partition. Keys with `limit` rows or more are heavy.
///
/// Sum-by-key counts each key's rows, [`partition_keys`] assigns the keys to partitions, and multi-search joins the
/// assignments back to the rows. It takes 10h + 2 rounds, at the load of sorting the rows and their keys.
///
/// ```
/// use joinsh::mpc::{Cluster, partition};
///
/// let mut cluster = Cluster::new(2);
/// let rows = cluster.share([2, 5, 1, 3, 4, 2, 4, 1, 5, 4].map(|key| (key, ())));
/// let parts = partition(&mut cluster, rows, 3);
/// assert_eq!(parts.heavy.concat(), [(4, ()); 3]);
/// let light: Vec<_> = parts.light.items.concat().iter().map(|&((key, ()), part)| (key, part)).collect();
/// assert_eq!(light, [(1, 0), (1, 0), (2, 1), (2, 1), (3, 3), (5, 2), (5, 2)]);
/// ```
pub fn partition<K: Item + Ord, V: Item>(cluster: &mut Cluster, rows: Shares<(K, V)>, limit: u64) -> Partition<(K, V)> {
    let unit_weights = rows.iter().map(|share| share.iter().map(|(key, _)| (key.clone(), 1)).collect()).collect();
    let frequencies = sum_by_key(cluster, unit_weights, |a, b| a + b);
    let Packing { items, bins: bin_count } =
        partition_keys(cluster, frequencies, |&(_, frequency)| frequency, limit).light;

    let key_partitions = cluster.map(items, |((key, _), partition_index)| (key, partition_index));
    let answers = multi_search(cluster, key_partitions, rows, Search::AtMost);
    let split_by_weight = |_, share: Vec<Answer<K, V, usize>>| {
        let (mut light, mut heavy) = (Vec::new(), Vec::new());
        for Answer { query: row, found: predecessor } in share {
            match predecessor {
                Some((key, partition_index)) if key == row.0 => light.push((row, partition_index)),
                _ => heavy.push(row),
            }
        }
        (light, heavy)
    };
    let (items, heavy) = cluster.compute(answers, split_by_weight).into_iter().unzip();
    Partition { light: Packing { items, bins: bin_count }, heavy }
}

/// Runs the packing step of [`partition()`] on `keys` whose `frequency` is known. It takes 2h rounds at load d.
///
/// ```
/// use joinsh::mpc::{Cluster, partition_keys};
///
/// let mut cluster = Cluster::new(2);
/// let keys = cluster.share([('a', 30), ('b', 500), ('c', 40)]);
/// let parts = partition_keys(&mut cluster, keys, |&(_, rows)| rows, 100);
/// assert_eq!(parts.light.items.concat(), [(('a', 30), 0), (('c', 40), 0)]);
/// assert_eq!(parts.heavy.concat(), [('b', 500)]);
/// ```
pub fn partition_keys<T: Send>(
    cluster: &mut Cluster,
    keys: Shares<T>,
    frequency: impl Fn(&T) -> u64 + Sync,
    limit: u64,
) -> Partition<T> {
    let split_by_weight = |_, mut light: Vec<T>| {
        let heavy: Vec<T> = light.extract_if(.., |key| frequency(key) >= limit).collect();
        (light, heavy)
    };
    let (light, heavy) = cluster.compute(keys, split_by_weight).into_iter().unzip();
    Partition { light: pack(cluster, light, frequency, limit), heavy }
}
