//! Access by row to the cells of a block, which a reader returns by column.

use super::labels::may_contain_total_label;
use super::profile::MAX_PROFILED_COLUMNS;
use crate::input::raw_fields::RawFieldsBuilder;
use crate::input::reader::{RawColumn, Reader};
use crate::runtime::{Context, Result};

/// A copy of the text of a block's first rows and columns.
pub struct BlockCells {
    pub row_count: usize,
    pub columns: Vec<RawFieldsBuilder>,
    /// The columns in which some cell may be the label of a total.
    pub label_columns: Vec<usize>,
}

impl BlockCells {
    pub fn read(reader: &dyn Reader, block_index: usize, max_rows: usize, context: &Context) -> Result<Self> {
        context.check_cancelled()?;
        let column_indices: Vec<usize> = (0..reader.column_names().len().min(MAX_PROFILED_COLUMNS)).collect();
        let mut columns = Vec::new();
        let row_count = reader.read_block(block_index, &column_indices, context, &mut |raw| {
            let mut column = RawFieldsBuilder::default();
            match raw {
                RawColumn::Text(fields) => {
                    (0..fields.len().min(max_rows)).for_each(|row| column.push_value(fields.get(row).trim_ascii()))
                }
                RawColumn::Typed(values) => (0..values.len().min(max_rows)).for_each(|_| column.push_null()),
            }
            columns.push(column);
            Ok(())
        })?;
        let label_columns =
            (0..columns.len()).filter(|&column| may_contain_total_label(columns[column].as_fields().bytes)).collect();
        Ok(Self { row_count: row_count.min(max_rows), columns, label_columns })
    }

    pub fn get(&self, row: usize, column: usize) -> &[u8] {
        self.columns[column].as_fields().get(row)
    }

    pub fn iter_row(&self, row: usize) -> impl Iterator<Item = &[u8]> + Clone {
        self.columns.iter().map(move |column| column.as_fields().get(row))
    }
}
