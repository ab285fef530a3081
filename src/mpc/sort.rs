//! Deterministic sample sort.
//!
//! Each server sorts its share and takes evenly spaced samples, each weighted by the number of items that it
//! represents. On the way up the tree, every node merges and downsamples its children's samples, so no server receives
//! all p² of them. The root chooses splitters for partitions of `m = N/p + p` items.
//!
//! Downsampling to `s` samples underestimates the rank of any key by at most 1/`s` of the node's items, so each of the
//! tree's h levels adds a rank error of at most `N/s`. With `s = h·N/m`, a partition therefore has at most `2m` items.

use super::cluster::count_items;
use super::{Cluster, Item, Shares, tree};

/// An item's position in the total order. Ties are broken by `server` and `index`, so equal keys can span servers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SortPosition<K> {
    key: K,
    server: usize,
    index: usize,
}

/// Sorts items by key across the servers. Items with equal keys keep their order.
///
/// It takes 2h + 1 rounds, and leaves at most `2⌈N/p⌉ + 2p` items on a server. A server receives at
/// most `d·h·min(p, ⌈N/p⌉)` samples.
///
/// ```
/// use joinsh::mpc::{Cluster, sort};
///
/// let mut cluster = Cluster::new(2);
/// let items = cluster.share([(2, 'a'), (5, 'b'), (1, 'c'), (2, 'd'), (4, 'e'), (1, 'f')]);
/// let sorted = sort(&mut cluster, items);
/// assert_eq!(sorted.concat(), [(1, 'c'), (1, 'f'), (2, 'a'), (2, 'd'), (4, 'e'), (5, 'b')]);
/// ```
pub fn sort<K: Item + Ord, V: Item>(cluster: &mut Cluster, items: Shares<(K, V)>) -> Shares<(K, V)> {
    let item_count = count_items(&items);
    let partition_size = item_count.div_ceil(cluster.server_count()) + cluster.server_count();
    let max_samples = (cluster.height() * item_count.div_ceil(partition_size)).max(1);

    let sort_and_sample = |server, share| {
        let share = sort_locally(share);
        let samples = take_samples(&share, server, max_samples);
        (share, samples)
    };
    let (items, samples): (Shares<_>, _) = cluster.compute(items, sort_and_sample).into_iter().unzip();
    let samples = tree::gather(cluster, "samples up", samples, |samples| {
        if samples.len() <= max_samples {
            return samples;
        }
        let weight: usize = samples.iter().map(|(_, weight)| weight).sum();
        downsample(samples, weight.div_ceil(max_samples))
    });
    let splitters = downsample(samples, partition_size).into_iter().map(|(position, _)| position).collect();
    let splitters = tree::broadcast(cluster, "splitters down", splitters);

    let messages = cluster.compute(items, |server, share| split_by_splitters(share, server, &splitters[server]));
    let received = cluster.exchange("items to sort", messages.into_iter().flatten());
    cluster.compute(received, |_, share| sort_locally(share))
}

fn sort_locally<K: Ord, V>(mut items: Vec<(K, V)>) -> Vec<(K, V)> {
    items.sort_by(|a, b| a.0.cmp(&b.0));
    items
}

/// Divides a sorted `share` into at most `max_samples` equal runs, and returns each run's last item and length.
fn take_samples<K: Clone, V>(share: &[(K, V)], server: usize, max_samples: usize) -> Vec<(SortPosition<K>, usize)> {
    let run_len = share.len().div_ceil(max_samples).max(1);
    let sample_run = |(run_index, run): (usize, &[(K, V)])| {
        let index = run_index * run_len + run.len() - 1;
        (SortPosition { key: share[index].0.clone(), server, index }, run.len())
    };
    share.chunks(run_len).enumerate().map(sample_run).collect()
}

/// Merges adjacent `samples` until each but the last has at least `min_weight`. The greatest sample is always kept.
fn downsample<K: Ord>(samples: Vec<(SortPosition<K>, usize)>, min_weight: usize) -> Vec<(SortPosition<K>, usize)> {
    let mut samples = sort_locally(samples);
    samples.dedup_by(|next, previous| {
        let is_underweight = previous.1 < min_weight;
        if is_underweight {
            std::mem::swap(next, previous);
            previous.1 += next.1;
        }
        is_underweight
    });
    samples
}

/// Splits a sorted `share` into one message per destination. Server `i` gets the items up to `splitters[i]`.
fn split_by_splitters<K: Ord, V>(
    mut share: Vec<(K, V)>,
    server: usize,
    splitters: &[SortPosition<K>],
) -> Vec<(usize, Vec<(K, V)>)> {
    let mut messages = Vec::new();
    let precedes = |splitter: &SortPosition<K>, key: &K, index| {
        (&splitter.key, splitter.server, splitter.index) < (key, server, index)
    };
    while let Some((last_key, _)) = share.last() {
        let destination = splitters.partition_point(|splitter| precedes(splitter, last_key, share.len() - 1));
        let is_for_destination =
            |&index: &usize| destination == 0 || precedes(&splitters[destination - 1], &share[index].0, index);
        let len = (0..share.len()).rev().take_while(is_for_destination).count();
        messages.push((destination, share.split_off(share.len() - len)));
    }
    messages
}
