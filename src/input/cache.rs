//! Caches converted values, so that a scan does not have to parse their text again.

use std::sync::{Arc, Mutex};

use super::inference::widen;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Reservation};
use crate::table::{Encoded, Type};

/// Faulting in new memory costs about as much as parsing again, so one statement gains little from a larger cache.
const MAX_STATEMENT_CACHE_BYTES: usize = 256 << 20;

/// How long converted values may be reused, which determines how many are cached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CachePolicy {
    /// Cache for the current statement only.
    Statement,
    /// Cache for later statements too, as in the interactive shell.
    Session,
}

impl CachePolicy {
    /// Returns whether more values may be cached. Half the budget for buffered rows is left to operators, which cannot
    /// read their rows from a file again.
    pub(super) fn has_capacity(self, context: &Context) -> bool {
        let buffered_bytes = context.memory.reserved_bytes();
        buffered_bytes < context.memory.available_bytes()
            && (self == Self::Session || buffered_bytes < MAX_STATEMENT_CACHE_BYTES)
    }
}

/// The cached values of one column of one block. Empty if they were never cached or have been released.
#[derive(Debug, Default)]
pub struct CachedColumn(Mutex<Option<Arc<CacheEntry>>>);

#[derive(Debug)]
struct CacheEntry {
    values: Encoded,
    /// The type inferred for this block, which may be narrower than the column's type.
    ty: Type,
    _reservation: Reservation,
}

impl CachedColumn {
    pub fn new(values: Option<Encoded>, ty: Type, context: &Context) -> Self {
        let try_cache = |values: Encoded| {
            let bytes = Some(values.size_bytes() + size_of::<CacheEntry>())
                .filter(|&bytes| bytes < context.memory.available_bytes())?;
            Some(Arc::new(CacheEntry { _reservation: context.memory.reserve(bytes)?, values, ty }))
        };
        Self(Mutex::new(values.and_then(try_cache)))
    }

    pub fn get(&self, ty: Type) -> Option<Encoded> {
        let (values, cached_type) = lock(&self.0).as_ref().map(|entry| (entry.values.clone(), entry.ty))?;
        Some(widen::widen_values(values, cached_type, ty))
    }

    /// Returns another reference to the same cache entry.
    #[cfg(feature = "cluster")]
    pub fn share(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }

    pub fn release(&self) {
        lock(&self.0).take();
    }
}
