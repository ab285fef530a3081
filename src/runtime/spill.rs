//! Spilling: the one mechanism by which data that exceeds the memory budget goes to disk.
//!
//! Chunks of rows and segments of a spooled stream are both [`Spillable`]. A value's location is decided when it is
//! stored, and never changes, so reading it needs no lock.

use std::borrow::Cow;
use std::fmt::Debug;

use super::{Extent, MemoryBudget, Reservation, Result};

/// A value that can be written to a temporary file.
pub trait Spill {
    /// The metadata that stays in memory to interpret the serialized bytes.
    type Header: Debug;

    fn serialize(&self) -> (Self::Header, Cow<'_, [u8]>);
}

#[derive(Debug)]
pub enum Spillable<T: Spill> {
    InMemory { value: T, _reservation: Option<Reservation> },
    Spilled { header: T::Header, extent: Extent },
}

impl<T: Spill> Spillable<T> {
    /// Keeps `value` in memory if `size_bytes` fit in the storage budget, and otherwise spills it.
    pub fn new(value: T, size_bytes: usize, memory: &MemoryBudget) -> Result<Self> {
        match memory.reserve(size_bytes) {
            Some(reservation) => Ok(Self::InMemory { value, _reservation: Some(reservation) }),
            None => Self::new_spilled(&value, memory),
        }
    }

    /// Spills `value` even if it would fit in memory.
    pub fn new_spilled(value: &T, memory: &MemoryBudget) -> Result<Self> {
        let (header, bytes) = value.serialize();
        Ok(Self::Spilled { header, extent: memory.temp_storage().write(&bytes)? })
    }

    /// Keeps `value` in memory, outside the budget.
    pub fn new_pinned(value: T) -> Self {
        Self::InMemory { value, _reservation: None }
    }
}

impl Spill for bytes::Bytes {
    type Header = ();

    fn serialize(&self) -> ((), Cow<'_, [u8]>) {
        ((), Cow::Borrowed(self))
    }
}
