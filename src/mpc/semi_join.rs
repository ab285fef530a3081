//! Semi-join: keeps the rows whose key has a match in another relation.

use super::{Answer, Cluster, Item, Search, Shares, multi_search};

/// Keeps the rows whose key is among `keys`, in the order of their keys.
///
/// Each row searches for the greatest key that is at most its own, and is kept if the two are equal. The rounds and
/// load are those of [`multi_search()`].
///
/// ```
/// use joinsh::mpc::{Cluster, semi_join};
///
/// let mut cluster = Cluster::new(2);
/// let r = cluster.share([(1, "a1"), (2, "a2"), (3, "a3"), (4, "a4")]);
/// let s = cluster.share([1, 2, 2, 3]);
/// assert_eq!(semi_join(&mut cluster, r, s).concat(), [(1, "a1"), (2, "a2"), (3, "a3")]);
/// ```
pub fn semi_join<K: Item + Ord, V: Item>(
    cluster: &mut Cluster,
    rows: Shares<(K, V)>,
    keys: Shares<K>,
) -> Shares<(K, V)> {
    let keys = cluster.map(keys, |key| (key, ()));
    let answers = multi_search(cluster, keys, rows, Search::AtMost);
    cluster
        .filter_map(answers, |Answer { query, found }| found.is_some_and(|(key, ())| key == query.0).then_some(query))
}
