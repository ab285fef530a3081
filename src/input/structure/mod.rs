//! Finds the table in a grid of text cells, as delimited text and workbooks provide it: where its [header] is, and
//! which rows below it are [not data](row_check).

mod block_cells;
mod block_check;
mod excluded;
mod header;
mod labels;
mod profile;
mod row_check;
mod totals;

pub use block_check::{NumericColumn, TAIL_ROWS};
pub use excluded::ExcludedRows;
pub use header::{SampleRow, TableStart};
pub use labels::{is_total_label, may_contain_total_label};
pub use profile::ColumnProfile;
pub use row_check::check_rows;

/// The position of a row among a reader's blocks, and in its file.
#[derive(Debug, Clone, Copy)]
pub struct RowLocation {
    block_index: usize,
    row_index: usize,
    first_line: u64,
    last_line: u64,
}
