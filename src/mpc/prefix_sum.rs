//! Prefix sums under any associative operation, commutative or not.

use super::{Cluster, Item, Shares, tree};

/// Replaces each item `a_i` with `a_0 ⊕ … ⊕ a_i`, without moving it.
///
/// In the up-sweep, a node sends its children's total to its parent. In the down-sweep, it sends each child the total
/// of everything that precedes that child. It takes 2h rounds at load d, for a tree of height h and fan-out d.
///
/// ```
/// use joinsh::mpc::{Cluster, prefix_sum};
///
/// let mut cluster = Cluster::with_fan_out(8, 2);
/// let items = cluster.share(1..=8);
/// let sums = prefix_sum(&mut cluster, items, |a, b| a + b);
/// assert_eq!(sums.concat(), [1, 3, 6, 10, 15, 21, 28, 36]);
/// assert_eq!((cluster.ledger().len(), cluster.max_load()), (6, 2));
/// ```
pub fn prefix_sum<T: Item>(cluster: &mut Cluster, items: Shares<T>, add: impl Fn(&T, &T) -> T + Sync) -> Shares<T> {
    let sums = prefix_sum_of(cluster, items, T::clone, add);
    cluster.map(sums, |(_, sum)| sum)
}

/// Computes the [`prefix_sum()`] of `to_term` of each item, and returns each item paired with its sum.
///
/// ```
/// use joinsh::mpc::{Cluster, prefix_sum_of};
///
/// let mut cluster = Cluster::new(2);
/// let words = cluster.share(["to", "the", "end"]);
/// let ends = prefix_sum_of(&mut cluster, words, |word| word.len(), |a, b| a + b);
/// assert_eq!(ends.concat(), [("to", 2), ("the", 5), ("end", 8)]);
/// ```
pub fn prefix_sum_of<I: Send, T: Item>(
    cluster: &mut Cluster,
    items: Shares<I>,
    to_term: impl Fn(&I) -> T + Sync,
    add: impl Fn(&T, &T) -> T + Sync,
) -> Shares<(I, T)> {
    let (items, totals) = cluster
        .compute(items, |_, share| {
            let total = sum_terms(share.iter().map(&to_term), &add);
            (share, total)
        })
        .into_iter()
        .unzip();
    let server_prefixes = compute_exclusive_prefixes(cluster, totals, &add);
    cluster.compute(items, |server, share| {
        let mut running_sum = server_prefixes[server].clone();
        let accumulate = |item| {
            let next_sum = running_sum.as_ref().map_or_else(|| to_term(&item), |sum| add(sum, &to_term(&item)));
            (item, running_sum.insert(next_sum).clone())
        };
        share.into_iter().map(accumulate).collect()
    })
}

/// Returns the sum of `items`, or `None` if there are none. Every server receives it, in 2h rounds at load d.
///
/// ```
/// use joinsh::mpc::{Cluster, total};
///
/// let mut cluster = Cluster::new(3);
/// let items = cluster.share(1..=8);
/// assert_eq!(total(&mut cluster, items, |a, b| a + b), Some(36));
/// ```
pub fn total<T: Item>(cluster: &mut Cluster, items: Shares<T>, add: impl Fn(&T, &T) -> T + Sync) -> Option<T> {
    let reduce = |items: Vec<T>| Vec::from_iter(sum_terms(items.into_iter(), &add));
    let leaves = cluster.compute(items, |_, share| reduce(share));
    let total = reduce(tree::gather(cluster, "totals up", leaves, reduce));
    tree::broadcast(cluster, "total down", total).swap_remove(0).pop()
}

/// Returns for each server the sum of the `totals` of all preceding servers. `None` is the empty sum.
pub(super) fn compute_exclusive_prefixes<T: Clone>(
    cluster: &mut Cluster,
    totals: Vec<Option<T>>,
    add: impl Fn(&T, &T) -> T,
) -> Vec<Option<T>> {
    let combine = |children: &[Option<T>]| sum_terms(children.iter().flatten().cloned(), &add);
    let split = |mut prefix: Option<T>, children: &[Option<T>]| {
        let take_prefix = |child: &Option<T>| {
            let next_prefix = sum_terms(prefix.iter().chain(child).cloned(), &add);
            std::mem::replace(&mut prefix, next_prefix)
        };
        children.iter().map(take_prefix).collect()
    };
    tree::sweep(cluster, ["totals up", "prefixes down"], totals, combine, |_| None, split)
}

fn sum_terms<T>(terms: impl Iterator<Item = T>, add: impl Fn(&T, &T) -> T) -> Option<T> {
    terms.reduce(|sum, term| add(&sum, &term))
}
