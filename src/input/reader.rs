//! The trait that each file format implements. Globs, type inference, statistics and caching are layered on top of it.

use std::fmt::Debug;

use super::inference::{DelimiterKind, NumberSum};
use super::raw_fields::RawFields;
use crate::runtime::{Context, Notice, Result};
use crate::table::{Encoded, Statistics, Type};

/// One column of one block, as stored in the file.
pub enum RawColumn<'a> {
    /// Values of the type that the file [declares](Reader::get_declared_type).
    Typed(Encoded),
    /// Text fields, whose type is inferred from all values of the column.
    Text(RawFields<'a>),
}

/// Reads one file as a sequence of blocks, each of which any thread can read.
pub trait Reader: Debug + Send + Sync {
    /// Returns the column names as they appear in the file. They may be empty or duplicated.
    fn column_names(&self) -> &[String];

    /// Returns a short description of the format, such as `Parquet`.
    fn describe_format(&self) -> String;

    /// Returns the type of a column that is read as [`RawColumn::Typed`], and `None` for any other.
    fn get_declared_type(&self, _column: usize) -> Option<Type> {
        None
    }

    /// Returns whether the file's metadata shows that the column has only NULLs, so that its type carries no information.
    fn is_all_null(&self, _column: usize) -> bool {
        false
    }

    /// Returns the number of blocks. It may perform deferred work, such as decompressing the file.
    fn count_blocks(&self, context: &Context) -> Result<usize>;

    /// Returns whether block `block_index` exists, which may be known long before the block count is. A block must not
    /// be read until this method or [`Self::count_blocks`] has shown that it exists.
    fn has_block(&self, block_index: usize, context: &Context) -> Result<bool> {
        Ok(block_index < self.count_blocks(context)?)
    }

    /// Calls `visit` with each of `columns`, in order, and returns the block's row count.
    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize>;

    /// Returns the line number on which each row of the block starts, as BIGINT.
    fn read_line_numbers(&self, block_index: usize, context: &Context) -> Result<Encoded>;

    /// Returns the block's row count and the statistics of `columns`, if the file's metadata has them. `columns` must
    /// have declared types. Such a block is not read until it is scanned.
    fn get_stored_statistics(&self, _block_index: usize, _columns: &[usize]) -> Option<(usize, Vec<Statistics>)> {
        None
    }

    /// Returns whether the latest read of the block is valid. All earlier blocks must be confirmed. If it returns
    /// `false`, that read started at a mispredicted offset, and the next read will start at the correct one.
    fn confirm_block(&self, _block_index: usize) -> bool {
        true
    }

    /// Returns the block states of a format whose blocks are read speculatively, from a guessed start offset.
    fn get_speculative_blocks(&self) -> Option<&super::csv::BlockSplitter> {
        None
    }

    /// Returns the notes and warnings about the file's rows. Every block must be confirmed.
    fn collect_notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    /// Returns the notes and warnings that matter only if `column` is used. `name` is its name in the table.
    fn collect_column_notices(&self, _column: usize, _name: &str) -> Vec<Notice> {
        Vec::new()
    }

    /// Returns whether a confirmed block needs the [check](super::structure::check_rows) for totals, repeated headers
    /// and other rows that are not data.
    fn may_contain_non_data_rows(&self, _block_index: usize) -> bool {
        false
    }

    /// Returns a column and its sum over a confirmed block, if reading the block computed one.
    fn get_block_sum(&self, _block_index: usize) -> Option<(usize, NumberSum)> {
        None
    }

    /// Returns what the delimiter implies about the decimal separator.
    fn get_delimiter_kind(&self) -> DelimiterKind {
        DelimiterKind::Comma
    }
}
