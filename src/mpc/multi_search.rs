//! Multi-search: finds each query's predecessor among the keys.

use super::{Cluster, Item, Shares, prefix_sum_of, sort};

/// Whether the predecessor of a query may equal it (`AtMost`) or must be strictly less (`Below`).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Search {
    AtMost,
    Below,
}

/// A query and its predecessor key, each with its payload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer<K, Q, V> {
    pub query: (K, Q),
    pub found: Option<(K, V)>,
}

#[derive(Clone)]
enum Entry<Q, V> {
    Query(Q),
    Key(V),
}

/// Finds for each query the greatest key that is at most the query, or below it, depending on `search`. The answers
/// are sorted by query key.
///
/// Keys and queries are sorted together, with `search` breaking ties. A prefix maximum in which queries count as −∞
/// then yields each predecessor. It takes 4h + 1 rounds, at the load of [`sort()`].
///
/// ```
/// use joinsh::mpc::{Cluster, Search, multi_search};
///
/// let found = |search| {
///     let mut cluster = Cluster::new(2);
///     let keys = cluster.share([10, 20].map(|key| (key, ())));
///     let queries = cluster.share([5, 10, 25].map(|query| (query, ())));
///     let answers = multi_search(&mut cluster, keys, queries, search).concat();
///     answers.iter().map(|answer| answer.found.map(|(key, ())| key)).collect::<Vec<_>>()
/// };
/// assert_eq!(found(Search::AtMost), [None, Some(10), Some(20)]);
/// assert_eq!(found(Search::Below), [None, None, Some(20)]);
/// ```
pub fn multi_search<K: Item + Ord, Q: Item, V: Item>(
    cluster: &mut Cluster,
    keys: Shares<(K, V)>,
    queries: Shares<(K, Q)>,
    search: Search,
) -> Shares<Answer<K, Q, V>> {
    let keys_sort_last = search == Search::Below;
    let keys = cluster.map(keys, |(key, value)| ((key, keys_sort_last), Entry::Key(value)));
    let queries = cluster.map(queries, |(key, value)| ((key, !keys_sort_last), Entry::Query(value)));
    let sorted = sort(cluster, cluster.union(keys, queries));

    let to_term = |((key, _), entry): &((K, bool), Entry<Q, V>)| match entry {
        Entry::Key(value) => Some((key.clone(), value.clone())),
        Entry::Query(_) => None,
    };
    // The keys are sorted, so the maximum of two is the later one.
    let scanned = prefix_sum_of(cluster, sorted, to_term, |a, b| b.as_ref().or(a.as_ref()).cloned());
    cluster.filter_map(scanned, |(((key, _), entry), found)| match entry {
        Entry::Query(value) => Some(Answer { query: (key, value), found }),
        Entry::Key(_) => None,
    })
}
