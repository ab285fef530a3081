//! The reader for formats that decode to Arrow arrays: Parquet and Arrow IPC.
//!
//! A format implements [`ColumnarFile`], which supplies the arrays. [`ColumnarReader`] chooses each column's SQL type
//! and converts the arrays to it. A column that cannot be converted fails only when it is read.

mod column;
pub mod convert;
mod nested;
mod pandas;
pub mod schema;
mod time_zone;

use std::fmt::Debug;
use std::ops::{Range, RangeInclusive};

use arrow_array::ArrayRef;

pub use self::column::ArrowColumn;
use self::pandas::RangeIndex;
use self::schema::StoredField;
use super::errors::{DecodeError, run_decoder};
use crate::input::Options;
use crate::input::reader::{RawColumn, Reader};
use crate::runtime::{Context, Level, Notice, Result};
use crate::table::{Encoded, Encoding, Statistics, Type};

/// A file of typed columns, divided into blocks of rows.
pub trait ColumnarFile: Debug + Send + Sync {
    const FORMAT: &str;

    /// Returns a function that decodes one column of a block. It is called with each index in `columns`, in order.
    fn open_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
    ) -> impl FnMut(usize, &ArrowColumn) -> Result<ArrayRef, DecodeError>;

    /// Returns `false` if the string column `column_index` is known to have a value that is not a date.
    fn may_be_all_dates(&self, column_index: usize) -> bool;

    /// Returns bounds on the integers that store the timestamp column `column_index`, or `None` if they are unknown.
    /// The range is empty if the column has no values.
    fn find_timestamp_range(&self, column_index: usize) -> Option<RangeInclusive<i64>>;

    /// Returns whether the metadata shows that every value of the column is NULL.
    fn is_all_null(&self, _column_index: usize) -> bool {
        false
    }

    /// Returns the statistics of one column of a block, if the metadata has them.
    fn get_statistics(&self, _block_index: usize, _column_index: usize, _column: &ArrowColumn) -> Option<Statistics> {
        None
    }
}

/// The metadata of a [`ColumnarFile`].
pub struct FileLayout {
    pub fields: Vec<StoredField>,
    pub block_row_counts: Vec<usize>,
    /// The JSON document that pandas stores under the metadata key `pandas`.
    pub pandas_metadata: Option<String>,
}

#[derive(Debug)]
pub struct ColumnarReader<F> {
    name: String,
    file: F,
    /// The names of `columns`, and then that of `range_index`.
    column_names: Vec<String>,
    columns: Vec<ArrowColumn>,
    range_index: Option<RangeIndex>,
    /// The rows of each block, by their index in the file.
    blocks: Vec<Range<usize>>,
}

impl<F: ColumnarFile> ColumnarReader<F> {
    pub fn new(name: &str, file: F, layout: FileLayout, options: &Options) -> Self {
        let mut row_count = 0;
        let mut blocks = Vec::new();
        for block_row_count in layout.block_row_counts {
            blocks.push(row_count..row_count + block_row_count);
            row_count += block_row_count;
        }
        let build_column = |(index, field)| ArrowColumn::new(field, &file, index, options);
        let columns: Vec<ArrowColumn> = layout.fields.into_iter().enumerate().map(build_column).collect();
        let mut column_names: Vec<String> = columns.iter().map(|column| column.field.name().clone()).collect();
        let range_index = layout.pandas_metadata.and_then(|metadata| RangeIndex::parse(&metadata, row_count));
        let range_index = range_index.filter(|index| !column_names.contains(&index.name));
        column_names.extend(range_index.iter().map(|index| index.name.clone()));
        Self { name: name.into(), file, column_names, columns, range_index, blocks }
    }

    fn get_range_index(&self) -> &RangeIndex {
        self.range_index.as_ref().expect("only the range index follows the stored columns")
    }
}

impl<F: ColumnarFile> Reader for ColumnarReader<F> {
    fn column_names(&self) -> &[String] {
        &self.column_names
    }

    fn describe_format(&self) -> String {
        F::FORMAT.into()
    }

    fn get_declared_type(&self, column: usize) -> Option<Type> {
        self.columns.get(column).map_or(Some(Type::BigInt), |column| column.ty)
    }

    fn is_all_null(&self, column: usize) -> bool {
        self.blocks.is_empty() || self.columns.get(column).is_some_and(|column| column.is_all_null)
    }

    fn count_blocks(&self, _: &Context) -> Result<usize> {
        Ok(self.blocks.len())
    }

    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let rows = &self.blocks[block_index];
        let stored_columns: Vec<usize> = columns.iter().copied().filter(|&index| index < self.columns.len()).collect();
        let mut read_array = self.file.open_block(block_index, &stored_columns, context);
        for &index in columns {
            context.check_cancelled()?;
            let Some(column) = self.columns.get(index) else {
                visit(RawColumn::Typed(self.get_range_index().read(rows)))?;
                continue;
            };
            let decode = || {
                let array = column.check_readable().and_then(|()| read_array(index, column));
                let values = array.and_then(|array| match array.len() == rows.len() {
                    true => column.convert(&array),
                    false => Err(DecodeError::Corrupt("a column has fewer rows than its table".into())),
                });
                values.map_err(|error| column.add_error_context(&self.name, error))
            };
            column.visit_values(run_decoder(&self.name, F::FORMAT, decode)?, visit)?;
        }
        Ok(rows.len())
    }

    fn read_line_numbers(&self, block_index: usize, _: &Context) -> Result<Encoded> {
        let rows = &self.blocks[block_index];
        Ok(Encoded { encoding: Encoding::Sequence { start: rows.start as i64 + 1, len: rows.len() }, nulls: None })
    }

    fn get_stored_statistics(&self, block_index: usize, columns: &[usize]) -> Option<(usize, Vec<Statistics>)> {
        let rows = &self.blocks[block_index];
        let get_statistics = |&index: &usize| match self.columns.get(index) {
            Some(column) if column.is_stored_directly() => self.file.get_statistics(block_index, index, column),
            Some(_) => None,
            None => Some(self.get_range_index().get_statistics(rows)),
        };
        Some((rows.len(), columns.iter().map(get_statistics).collect::<Option<_>>()?))
    }

    fn collect_column_notices(&self, column: usize, name: &str) -> Vec<Notice> {
        let warning = self.columns.get(column).and_then(|column| column.format_warning(name));
        Vec::from_iter(warning.map(|text| Notice { level: Level::Warning, text: format!("{}: {text}", self.name) }))
    }
}
