//! The memory budget.
//!
//! The limit is divided into fixed fractions, so that no operator can starve another, and so that whether a plan
//! spills depends only on its data, never on timing:
//!
//! | fraction | use |
//! |---|---|
//! | 3/8 | The storage budget: materialized tables and rows buffered by operators. Reserved on demand; excess spills. |
//! | 1/4 | The [operator budget](MemoryBudget::operator_budget) of the running operator: a hash table, a sorted run. |
//! | 1/8 | Slack: the parts of shared buffers that stored rows keep alive without using. Beyond it, rows are copied. |
//! | 1/4 | [Batches](MemoryBudget::batch_bytes) in flight, the hash tables of earlier joins, and the program itself. |

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::TempStorage;

#[derive(Debug)]
pub struct MemoryBudget {
    limit: AtomicUsize,
    storage: Arc<Pool>,
    slack: Arc<Pool>,
    is_under_pressure: AtomicBool,
    temp_storage: Arc<TempStorage>,
}

impl Default for MemoryBudget {
    fn default() -> Self {
        Self::new(usize::MAX)
    }
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit.into(),
            storage: Arc::default(),
            slack: Arc::default(),
            is_under_pressure: false.into(),
            temp_storage: Arc::default(),
        }
    }

    /// Creates an independent budget of `limit` that shares this budget's temporary files.
    pub(super) fn create_sibling(&self, limit: usize) -> Self {
        Self { temp_storage: Arc::clone(&self.temp_storage), ..Self::new(limit) }
    }

    /// Returns 80% of the memory that the process may use.
    pub fn get_default_limit() -> usize {
        static TOTAL_BYTES: LazyLock<Option<u64>> = LazyLock::new(detect_total_memory);
        TOTAL_BYTES.map_or(usize::MAX, |bytes| bytes as usize / 5 * 4)
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn set_limit(&self, bytes: usize) {
        self.limit.store(bytes, Relaxed);
        self.is_under_pressure.store(false, Relaxed);
    }

    /// Returns the bytes of working memory that one operator may use across all its threads.
    pub fn operator_budget(&self) -> usize {
        self.limit() / 4
    }

    /// Returns the decoded size up to which an operator may copy a batch at once: about 1 MB under a limit of 128 MB,
    /// and 12 MB under one of 16 GB. It grows more slowly than the limit, because a higher limit allows more threads.
    pub fn batch_bytes(&self) -> usize {
        (96 * self.limit().isqrt()).clamp(64 << 10, 64 << 20)
    }

    /// Returns the bytes currently reserved from the storage budget.
    pub fn reserved_bytes(&self) -> usize {
        self.storage.reserved_bytes.load(Relaxed)
    }

    /// Returns the unreserved bytes of the storage budget.
    pub fn available_bytes(&self) -> usize {
        self.storage_budget().saturating_sub(self.reserved_bytes())
    }

    fn storage_budget(&self) -> usize {
        self.limit() / 8 * 3
    }

    /// Reserves `bytes` from the storage budget, or returns `None` if they do not fit.
    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let reservation = self.storage.reserve(bytes, self.storage_budget());
        if reservation.is_none() {
            self.is_under_pressure.store(true, Relaxed);
        }
        reservation
    }

    /// Reserves `bytes` of slack, or returns `None` if they do not fit.
    pub fn reserve_slack(&self, bytes: usize) -> Option<Reservation> {
        self.slack.reserve(bytes, self.limit() / 8)
    }

    /// Returns whether a reservation has failed since the limit was set. From then on it is worth copying rows out of
    /// shared buffers, so that those buffers can be freed.
    pub fn is_under_pressure(&self) -> bool {
        self.is_under_pressure.load(Relaxed)
    }

    pub fn temp_storage(&self) -> &TempStorage {
        &self.temp_storage
    }

    /// Returns the total bytes spilled so far.
    pub fn spilled_bytes(&self) -> u64 {
        self.temp_storage.written_bytes()
    }
}

/// Returns the lowest limit on the process's cgroup and its ancestors, or else the size of physical memory.
fn detect_total_memory() -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let mut system = system.ok().filter(|system| system.total_memory() > 0)?;
    let process_limits = sysinfo::get_current_pid().ok().and_then(|pid| {
        let details = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        system.process(pid)?.cgroup_limits()
    });
    // In some containers, the process's cgroup path is not visible, and the limit is on the root of the mount.
    Some(process_limits.or_else(|| system.cgroup_limits()).map_or(system.total_memory(), |limits| limits.total_memory))
}

/// A fraction of the limit that is reserved on demand.
#[derive(Debug, Default)]
struct Pool {
    reserved_bytes: AtomicUsize,
}

impl Pool {
    fn reserve(self: &Arc<Self>, bytes: usize, capacity_bytes: usize) -> Option<Reservation> {
        let try_add = |reserved: usize| reserved.checked_add(bytes).filter(|&total| total <= capacity_bytes);
        self.reserved_bytes.try_update(Relaxed, Relaxed, try_add).ok()?;
        Some(Reservation { pool: Arc::clone(self), bytes })
    }
}

/// Reserved bytes, which are released on drop.
#[derive(Debug)]
pub struct Reservation {
    pool: Arc<Pool>,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.reserved_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
