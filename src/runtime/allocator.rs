//! The global allocator: mimalloc, with a policy for huge pages and for returning freed memory to the kernel.
//!
//! **Huge pages** save a large join about a fifth of its time, but zeroing them would dominate the time and memory of
//! a small query. mimalloc advises them for the whole of each arena, so the first arena is reserved here, without that
//! advice. It gets the advice at the first large allocation after a few megabytes. Only a process that
//! has outgrown the first arena has others.
//!
//! **Freed memory** stays resident for seconds, and only allocations of a similar size can reuse it. It is therefore
//! purged whenever the resident size is about to exceed the memory limit.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mimalloc::{MiMalloc, sys};

/// A thread adds its allocations to [`ALLOCATED_BYTES`] in steps of this size, which keeps that counter uncontended.
const ACCOUNTING_STEP_BYTES: usize = 1 << 20;

/// The total size of all allocations so far, including those that have been freed.
static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The value of [`ALLOCATED_BYTES`] below which the resident size cannot exceed [`RESIDENT_LIMIT`].
static NEXT_CHECK_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);
static RESIDENT_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
    static UNACCOUNTED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The allocator of the `joinsh` binary. It applies the memory limit that was set last, in any session.
#[derive(Debug)]
pub struct Allocator;

// SAFETY: each method passes its arguments to `MiMalloc` and returns its result. `allocate_with` never allocates or
// unwinds, and does not change the contents of live allocations.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate_with(layout.size(), || unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        allocate_with(layout.size(), || unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        allocate_with(new_size, || unsafe { MiMalloc.realloc(pointer, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}

/// Sets the resident size above which freed memory is purged. Has no effect unless [`Allocator`] is installed.
pub fn set_resident_limit(limit_bytes: usize) {
    /// The program's code and batches alone exceed a lower limit, so every check would purge.
    const MIN_LIMIT_BYTES: usize = 64 << 20;
    RESIDENT_LIMIT.store(limit_bytes.max(MIN_LIMIT_BYTES), Relaxed);
    NEXT_CHECK_BYTES.store(0, Relaxed);
}

/// Applies both policies to the allocation of `size` bytes that `allocate` makes.
#[inline(always)]
fn allocate_with(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    #[cfg(target_os = "linux")]
    let first_arena = &*huge_pages::FIRST_ARENA;
    UNACCOUNTED_BYTES.set(UNACCOUNTED_BYTES.get() + size);
    if UNACCOUNTED_BYTES.get() >= ACCOUNTING_STEP_BYTES {
        purge_if_over_limit(UNACCOUNTED_BYTES.take());
    }
    #[cfg(target_os = "linux")]
    if size >= huge_pages::MIN_ALLOCATION_BYTES {
        first_arena.advise_huge_pages();
    }
    allocate()
}

/// Accounts for `new_bytes` of allocations, and purges freed memory if they may take the process over its limit.
#[cold]
fn purge_if_over_limit(new_bytes: usize) {
    let allocated_bytes = ALLOCATED_BYTES.fetch_add(new_bytes, Relaxed).wrapping_add(new_bytes);
    if allocated_bytes < NEXT_CHECK_BYTES.load(Relaxed) {
        return;
    }
    let headroom_bytes = RESIDENT_LIMIT.load(Relaxed).saturating_sub(read_resident_bytes() + new_bytes);
    if headroom_bytes == 0 {
        // By default, mimalloc purges only whole huge pages.
        mimalloc::option_set(sys::mi_option_arena_purge_min_size, 64);
        mimalloc::collect(true);
    }
    // Half the headroom is a margin for pages that were allocated earlier and have not been touched yet.
    NEXT_CHECK_BYTES.store(allocated_bytes.saturating_add(headroom_bytes / 2), Relaxed);
}

fn read_resident_bytes() -> usize {
    let (mut resident_bytes, unused) = (0, null_mut());
    // SAFETY: `mi_process_info` writes only through those of its pointers that are not null.
    unsafe { sys::mi_process_info(unused, unused, unused, &mut resident_bytes, unused, unused, unused, unused) };
    resident_bytes
}

#[cfg(target_os = "linux")]
mod huge_pages {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use mimalloc::{Arena, ReserveOptions, sys};

    use super::{ALLOCATED_BYTES, RESIDENT_LIMIT};

    /// The size of a batch's column of 32-bit values.
    pub const MIN_ALLOCATION_BYTES: usize = 32 << 10;
    /// A process that has allocated less than this in total would leave most of each huge page unused.
    const MIN_ALLOCATED_BYTES: usize = 6 << 20;
    /// Each size class of each thread has a partly used huge page, which a lower memory limit cannot afford.
    const MIN_RESIDENT_LIMIT: usize = 500_000_000;
    const ARENA_BYTES: usize = 1 << 30;

    /// Must be forced before the first allocation, which would otherwise reserve an arena of its own.
    pub static FIRST_ARENA: LazyLock<FirstArena> = LazyLock::new(FirstArena::reserve);

    pub struct FirstArena {
        start_address: usize,
        is_advice_pending: AtomicBool,
    }

    impl FirstArena {
        fn reserve() -> Self {
            let allow_thp = mimalloc::option_get(sys::mi_option_allow_thp);
            mimalloc::option_set(sys::mi_option_allow_thp, 0);
            let arena = Arena::reserve_from_os(ARENA_BYTES, ReserveOptions { commit: true, ..Default::default() });
            mimalloc::option_set(sys::mi_option_allow_thp, allow_thp);
            let Some(arena) = arena else { return Self { start_address: 0, is_advice_pending: false.into() } };
            let start_address = arena.area().addr().get();
            // Needed where the kernel's policy is `always`.
            advise(start_address, ARENA_BYTES, libc::MADV_NOHUGEPAGE);
            Self { start_address, is_advice_pending: true.into() }
        }

        /// Advises huge pages once, if the process is large enough and its memory limit allows them.
        #[inline(never)]
        pub fn advise_huge_pages(&self) {
            if self.is_advice_pending.load(Relaxed)
                && ALLOCATED_BYTES.load(Relaxed) >= MIN_ALLOCATED_BYTES
                && RESIDENT_LIMIT.load(Relaxed) >= MIN_RESIDENT_LIMIT
            {
                self.is_advice_pending.store(false, Relaxed);
                advise(self.start_address, ARENA_BYTES, libc::MADV_HUGEPAGE);
            }
        }
    }

    /// Ignores failure, because `advice` affects only performance.
    fn advise(address: usize, len: usize, advice: libc::c_int) {
        // SAFETY: advice for or against huge pages changes neither the contents nor the protection of memory.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(address), len, advice) };
    }
}
