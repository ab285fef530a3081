//! Infrastructure shared by every stage: errors, notices, cancellation, progress, the memory budget, spill files and
//! parallel execution.

mod allocator;
mod context;
pub(crate) mod cpu;
mod error;
mod home;
mod memory;
pub(crate) mod message_format;
pub(crate) mod parallel;
mod spill;
mod temp_storage;

pub use allocator::Allocator;
pub(crate) use allocator::set_resident_limit;
pub(crate) use context::Context;
pub use context::{Cancel, Level, Notice, Progress};
pub use error::{Error, ErrorKind, Result};
pub(crate) use home::expand_home;
pub(crate) use memory::{MemoryBudget, Reservation};
pub(crate) use spill::{Spill, Spillable};
pub(crate) use temp_storage::{Extent, TempStorage, to_temp_file_error};
