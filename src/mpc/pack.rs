//! Parallel packing.
//!
//! Every tree node runs the same algorithm. An item of at least half the capacity gets its own bin; smaller items fill
//! an open bin until it is half full, which cannot overflow it. A bin that remains under half full is the node's
//! leftover, and is sent to the parent as a single item. In the down-sweep, a prefix sum numbers the closed bins, and
//! each node receives the bin that contains its leftover.

use std::ops::Add;

use super::{Cluster, Item, Shares, tree};

/// A numeric type for item sizes and bin capacities.
pub trait Size: Item + Copy + PartialOrd + Add<Output = Self> {}

impl<S: Item + Copy + PartialOrd + Add<Output = S>> Size for S {}

/// Items with their bins, which are numbered from 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packing<T> {
    pub items: Shares<(T, usize)>,
    pub bins: usize,
}

/// The number of bins closed in a subtree, and the size of its leftover.
struct SubtreeSummary<S> {
    closed_bin_count: usize,
    leftover: Option<S>,
}

/// The global numbers of a subtree's first bin and of the bin that contains its leftover.
#[derive(Clone, Copy)]
struct BinNumbers {
    first_bin: usize,
    leftover_bin: usize,
}

/// Packs `items`, none larger than `capacity`, into bins of `capacity` so that all but one are at least half full.
/// The items do not move between servers. It takes 2h rounds at load d.
///
/// ```
/// use joinsh::mpc::{Cluster, pack};
///
/// let mut cluster = Cluster::new(3);
/// let sizes = cluster.share([0.3, 0.9, 0.3]);
/// let packing = pack(&mut cluster, sizes, |&size| size, 1.0);
/// assert_eq!(packing.items.concat(), [(0.3, 1), (0.9, 0), (0.3, 1)]);
/// assert_eq!(packing.bins, 2);
/// ```
pub fn pack<T: Send, S: Size>(
    cluster: &mut Cluster,
    items: Shares<T>,
    size: impl Fn(&T) -> S + Sync,
    capacity: S,
) -> Packing<T> {
    let pack_share = |_, share: Vec<T>| {
        let (bins, summary) = pack_locally(share.iter().map(|item| Some(size(item))), capacity);
        (share.into_iter().zip(bins).collect(), summary)
    };
    let (packed, summaries): (Shares<_>, _) = cluster.compute(items, pack_share).into_iter().unzip();

    let pack_leftovers =
        |children: &[SubtreeSummary<S>]| pack_locally(children.iter().map(|child| child.leftover), capacity);
    let count_closed_bins =
        |children: &[SubtreeSummary<S>]| children.iter().map(|child| child.closed_bin_count).sum::<usize>();
    let combine = |children: &[SubtreeSummary<S>]| {
        let (_, local_summary) = pack_leftovers(children);
        SubtreeSummary {
            closed_bin_count: count_closed_bins(children) + local_summary.closed_bin_count,
            ..local_summary
        }
    };
    let mut bin_count = 0;
    let number_root = |root: SubtreeSummary<S>| {
        bin_count = root.closed_bin_count + usize::from(root.leftover.is_some());
        BinNumbers { first_bin: 0, leftover_bin: root.closed_bin_count }
    };
    // A node's own bins are numbered after those of its children.
    let split = |bin_numbers: BinNumbers, children: &[SubtreeSummary<S>]| {
        let local_numbers =
            BinNumbers { first_bin: bin_numbers.first_bin + count_closed_bins(children), ..bin_numbers };
        let mut next_bin = bin_numbers.first_bin;
        let number_child = |(child, bin): (&SubtreeSummary<S>, _)| {
            next_bin += child.closed_bin_count;
            BinNumbers { first_bin: next_bin - child.closed_bin_count, leftover_bin: local_numbers.to_global_bin(bin) }
        };
        children.iter().zip(pack_leftovers(children).0).map(number_child).collect()
    };
    let bin_numbers =
        tree::sweep(cluster, ["leftovers up", "bin numbers down"], summaries, combine, number_root, split);

    let assign_bins = |server: usize, share: Vec<(T, Option<usize>)>| {
        share.into_iter().map(|(item, bin)| (item, bin_numbers[server].to_global_bin(bin))).collect()
    };
    Packing { items: cluster.compute(packed, assign_bins), bins: bin_count }
}

impl BinNumbers {
    fn to_global_bin(self, local_bin: Option<usize>) -> usize {
        local_bin.map_or(self.leftover_bin, |bin| self.first_bin + bin)
    }
}

/// Returns each item's index among the bins closed at this node, or `None` if it is in the leftover. A `None` size
/// represents a child without a leftover, whose bin is unspecified.
fn pack_locally<S: Size>(
    sizes: impl Iterator<Item = Option<S>>,
    capacity: S,
) -> (Vec<Option<usize>>, SubtreeSummary<S>) {
    let is_half_full = |size: S| size + size >= capacity;
    let mut bins: Vec<Option<usize>> = Vec::with_capacity(sizes.size_hint().0);
    let mut summary = SubtreeSummary { closed_bin_count: 0, leftover: None };
    // All items before this index are in closed bins.
    let mut open_start = 0;
    for size in sizes {
        bins.push(None);
        let Some(size) = size else { continue };
        let closed_start = if is_half_full(size) {
            bins.len() - 1
        } else {
            let filled = summary.leftover.map_or(size, |filled| filled + size);
            summary.leftover = Some(filled).filter(|&filled| !is_half_full(filled));
            if summary.leftover.is_some() {
                continue;
            }
            std::mem::replace(&mut open_start, bins.len())
        };
        for bin in &mut bins[closed_start..] {
            bin.get_or_insert(summary.closed_bin_count);
        }
        summary.closed_bin_count += 1;
    }
    (bins, summary)
}
