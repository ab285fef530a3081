//! Types, columns and statistics.
//!
//! A [`Type`] is a logical SQL type. It is stored as one of five `PhysicalType`s, so a kernel has at most five
//! cases. Column data has three representations:
//!
//! - a [`Column`] contains flat values in Arrow buffers, which kernels read;
//! - an `Encoded` column may be compressed with frame-of-reference or dictionary encoding;
//! - a [`Batch`] contains `LazyColumn`s, each an encoded column with a `SelectionVector`. Filters and joins only
//!   change the selection, so a value is gathered at most once, and only if it is used.
//!
//! A `Chunk` is a materialized batch, in memory or spilled. A `Table` is the source of a scan.

pub(crate) mod arrow;
mod batch;
mod batch_size;
mod chunk;
mod codes;
mod column;
mod concat;
mod encoded;
pub(crate) mod format;
pub(crate) mod formula_guard;
pub(crate) mod hash;
mod mask;
mod memory_table;
pub(crate) mod parse;
pub(crate) mod partition;
mod serialize;
mod series;
mod sketch;
pub(crate) mod sort;
mod source;
mod statistics;
mod text;
mod text_kind;
mod types;
mod value;

pub use batch::Batch;
pub(crate) use batch::{BATCH_ROWS, LazyColumn, RowSelector, SelectionVector};
pub(crate) use chunk::Chunk;
pub(crate) use codes::Codes;
pub use column::Column;
pub(crate) use column::{Values, gather};
pub(crate) use encoded::{Encoded, Encoding};
pub use format::format_value;
pub(crate) use mask::{build_mask, build_pairwise_mask};
pub(crate) use memory_table::MemoryTable;
#[cfg(feature = "cluster")]
pub(crate) use serialize::BatchHeader;
pub(crate) use series::SeriesTable;
pub(crate) use sketch::DistinctSketch;
pub use source::Field;
pub(crate) use source::{KeyWarning, Table};
pub(crate) use statistics::{Statistics, find_int_range};
pub(crate) use text::{Text, TextBuilder, View};
pub use text_kind::TextKind;
pub(crate) use types::PhysicalType;
pub use types::{Decimal, Type};
pub(crate) use value::to_float_sort_key;
pub use value::{Interval, Value};
