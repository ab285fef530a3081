//! The massively parallel computation (MPC) model and its primitives, independent of SQL.
//!
//! A [`Cluster`] has `p` servers, each with a share of the input. In a round, every server computes on its local data
//! and then sends messages. A server's load is the number of items that it receives. All traffic is recorded in the
//! cluster's ledger, so rounds and loads are measured, never estimated.
//!
//! ```
//! use joinsh::mpc::{Cluster, sum_by_key};
//!
//! let mut cluster = Cluster::new(3);
//! let sales = cluster.share([("tea", 2), ("jam", 5), ("tea", 4), ("jam", 1)]);
//! let totals = sum_by_key(&mut cluster, sales, |a, b| a + b);
//! assert_eq!(totals.concat(), [("jam", 6), ("tea", 6)]);
//! assert_eq!(cluster.ledger().len(), 5);
//! ```
//!
//! Only two building blocks communicate: [`sort()`], and the up-sweep and down-sweep over a tree of servers that
//! [`prefix_sum()`] and [`pack()`] use. The other primitives are composed from them:
//!
//! | primitive | built from |
//! |---|---|
//! | [`multi_numbering()`], [`sum_by_key()`], [`multi_search()`] | a sort and a prefix sum |
//! | [`semi_join()`] | multi-search |
//! | [`partition()`] | sum-by-key, packing and multi-search |
//!
//! The number of rounds depends only on the tree's [height](Cluster::height). Any server may be
//! empty, and there may be more servers than items.

mod cluster;
mod multi_numbering;
mod multi_search;
mod pack;
mod partition;
mod prefix_sum;
mod semi_join;
mod sort;
mod sum_by_key;
mod tree;

pub use cluster::{Cluster, Item, Round, Shares};
pub use multi_numbering::{multi_numbering, multi_numbering_weighted};
pub use multi_search::{Answer, Search, multi_search};
pub use pack::{Packing, Size, pack};
pub use partition::{Partition, partition, partition_keys};
pub use prefix_sum::{prefix_sum, prefix_sum_of, total};
pub use semi_join::semi_join;
pub use sort::sort;
pub use sum_by_key::sum_by_key;
