//! The simulated servers, their message exchange, and the ledger (log) of communication rounds.

use rayon::prelude::*;

/// The items on each server. Concatenated in server order, the shares form one sequence.
pub type Shares<T> = Vec<Vec<T>>;

/// A value that servers can store and send to each other.
pub trait Item: Clone + Send + Sync {}

impl<T: Clone + Send + Sync> Item for T {}

/// A ledger entry: the communication cost of one round.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Round {
    pub name: String,
    /// The maximum number of items that any one server received.
    pub max_load: u64,
    /// The total number of items that all servers received.
    pub traffic: u64,
}

/// Simulated servers. They compute as tasks on the thread pool, and communicate only through
/// [`exchange`](Self::exchange).
#[derive(Debug, Clone)]
pub struct Cluster {
    server_count: usize,
    fan_out: usize,
    /// The names of the enclosing [`run_step`](Self::run_step) calls, prepended to each round's name.
    round_name_prefix: String,
    ledger: Vec<Round>,
}

impl Cluster {
    /// Creates a cluster with fan-out max(8, ⌈√p⌉), so that its tree has a height of at most 2.
    ///
    /// # Panics
    /// If `server_count` is 0.
    pub fn new(server_count: usize) -> Self {
        Self::with_fan_out(server_count, (server_count.saturating_sub(1).isqrt() + 1).max(8))
    }

    /// Creates a cluster whose tree has `fan_out` children per node. A wider tree takes fewer rounds at a higher load.
    ///
    /// # Panics
    /// If `server_count` is 0 or `fan_out` is less than 2.
    pub fn with_fan_out(server_count: usize, fan_out: usize) -> Self {
        assert!(server_count >= 1 && fan_out >= 2, "server_count must be at least 1 and fan_out at least 2");
        Self { server_count, fan_out, round_name_prefix: String::new(), ledger: Vec::new() }
    }

    pub fn server_count(&self) -> usize {
        self.server_count
    }

    pub fn fan_out(&self) -> usize {
        self.fan_out
    }

    /// Returns the height of the tree: the number of rounds that a message takes from a leaf to the root.
    pub fn height(&self) -> usize {
        (self.server_count - 1).checked_ilog(self.fan_out).map_or(0, |levels| levels as usize + 1)
    }

    /// Returns the recorded rounds, in order.
    pub fn ledger(&self) -> &[Round] {
        &self.ledger
    }

    /// Returns the maximum load over all recorded rounds.
    pub fn max_load(&self) -> u64 {
        self.ledger.iter().map(|round| round.max_load).max().unwrap_or(0)
    }

    /// Distributes `items` evenly over the servers, in order. This is the model's initial state, not a round.
    pub fn share<T>(&self, items: impl IntoIterator<Item = T>) -> Shares<T> {
        let mut items = Vec::from_iter(items).into_iter();
        let take_share = |remaining_servers| {
            let len = items.len().div_ceil(remaining_servers);
            items.by_ref().take(len).collect()
        };
        (1..=self.server_count).rev().map(take_share).collect()
    }

    /// Runs one round. Each of `messages` is a destination server and its items, which arrive in the order sent.
    pub fn exchange<P: IntoIterator>(
        &mut self,
        name: &str,
        messages: impl IntoIterator<Item = (usize, P)>,
    ) -> Shares<P::Item> {
        let mut inboxes: Shares<P::Item> = (0..self.server_count).map(|_| Vec::new()).collect();
        for (server, message) in messages {
            inboxes[server].extend(message);
        }
        self.record(name, inboxes.iter().map(|inbox| inbox.len() as u64));
        inboxes
    }

    /// Records a round from `loads`, the number of items that each server received. This is for callers that move
    /// items in bulk through their own buffers.
    pub fn record(&mut self, name: &str, loads: impl IntoIterator<Item = u64>) {
        let (max_load, traffic) =
            loads.into_iter().fold((0, 0), |(max_load, sum), load| (load.max(max_load), sum + load));
        self.ledger.push(Round { name: [&self.round_name_prefix, name].concat(), max_load, traffic });
    }

    /// Runs `body`, prefixing the name of each round that it records with `name: `.
    pub fn run_step<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer_prefix_len = self.round_name_prefix.len();
        self.round_name_prefix.extend([name, ": "]);
        let result = body(self);
        self.round_name_prefix.truncate(outer_prefix_len);
        result
    }

    /// Calls `compute_share` in parallel with each server's index and share.
    ///
    /// # Panics
    /// If `shares` does not have exactly one share per server.
    pub fn compute<T: Send, U: Send>(
        &self,
        shares: Shares<T>,
        compute_share: impl Fn(usize, Vec<T>) -> U + Sync,
    ) -> Vec<U> {
        /// Below this many items, waking another thread costs more than it saves.
        const ITEMS_PER_TASK: usize = 1 << 15;
        assert_eq!(shares.len(), self.server_count, "shares must have exactly one entry per server");
        let servers_per_task = (self.server_count * ITEMS_PER_TASK).div_ceil(count_items(&shares).max(1));
        let tasks = shares.into_par_iter().enumerate().with_min_len(servers_per_task);
        tasks.map(|(server, share)| compute_share(server, share)).collect()
    }

    /// Applies `convert` to each item locally, and drops the items for which it returns `None`.
    pub fn filter_map<T: Send, U: Send>(
        &self,
        shares: Shares<T>,
        convert: impl Fn(T) -> Option<U> + Sync,
    ) -> Shares<U> {
        self.compute(shares, |_, share| share.into_iter().filter_map(&convert).collect())
    }

    /// Applies `convert` to each item locally.
    pub fn map<T: Send, U: Send>(&self, shares: Shares<T>, convert: impl Fn(T) -> U + Sync) -> Shares<U> {
        self.compute(shares, |_, share| share.into_iter().map(&convert).collect())
    }

    /// Appends each server's share of `other` to its share of `shares`, without communication.
    pub fn union<T>(&self, mut shares: Shares<T>, other: Shares<T>) -> Shares<T> {
        shares.iter_mut().zip(other).for_each(|(share, other)| share.extend(other));
        shares
    }
}

/// Returns the total item count N, which the model assumes every server knows.
pub(super) fn count_items<T>(shares: &Shares<T>) -> usize {
    shares.iter().map(Vec::len).sum()
}
