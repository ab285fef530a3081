//! Encodes a batch as text, choosing a formatter for each column or group of columns.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use super::cells::FormattedDictionary;
use super::column_formatter::ColumnFormatter;
use super::interleave::interleave_columns;
use super::row_cache::RowCache;
use super::template::RowTemplate;
use crate::table::{Batch, Column, Encoded, LazyColumn, PhysicalType, Values};

const NULL_ROW_WARNING: &str = "a row has only an empty string in its first column. In CSV and TSV that is also the \
    text of a row of NULLs, so the string is read back as NULL; to keep it, add a column with a value, or write JSON \
    or Parquet";

pub(super) struct RowEncoder {
    template: RowTemplate,
    row_cache: RowCache,
}

impl RowEncoder {
    pub fn new(template: RowTemplate) -> Self {
        Self { template, row_cache: RowCache::default() }
    }

    /// Appends the formatted rows of `batch` to `out`. Returns a warning if one would be read back differently.
    pub fn encode(&self, batch: &Batch, out: &mut Vec<u8>) -> Option<&'static str> {
        let mut formatters: Vec<ColumnFormatter> =
            ColumnFormatter::from_separator(&self.template.separators[0]).into_iter().collect();
        match self.find_blank_rows(batch) {
            Some(blank_mask) => self.add_quoting_formatters(batch, &blank_mask, &mut formatters),
            None => self.add_formatters(batch.columns(), &mut formatters),
        }
        interleave_columns(&self.template, &mut formatters, batch.row_count(), out, |_| {});
        self.has_null_like_row(batch).then_some(NULL_ROW_WARNING)
    }

    fn add_formatters(&self, columns: &[LazyColumn], formatters: &mut Vec<ColumnFormatter>) {
        let (template, mut next_index) = (&self.template, 0);
        let share_selection = |a: &LazyColumn, b: &LazyColumn| {
            a.selection().zip(b.selection()).is_some_and(|(a, b)| std::ptr::eq(a, b))
                && a.source().len() == b.source().len()
        };
        for column_group in columns.chunk_by(share_selection) {
            let indices = next_index..next_index + column_group.len();
            next_index = indices.end;
            let get_dictionary = |_| {
                self.row_cache
                    .get_or_format(columns, indices.clone(), || self.format_source_rows(column_group, indices.clone()))
            };
            match column_group[0].selection().zip(column_group[0].selection().and_then(get_dictionary)) {
                Some((selection, dictionary)) => {
                    let terminator = template.separators[next_index].first_byte;
                    formatters.push(ColumnFormatter::from_dictionary(
                        dictionary,
                        selection.row_indices().clone().into(),
                        selection.validity().cloned(),
                        terminator,
                    ));
                }
                None => formatters
                    .extend(self.build_formatters(indices, column_group.iter().map(LazyColumn::gather_encoded))),
            }
            formatters.extend(ColumnFormatter::from_separator(&template.separators[next_index]));
        }
    }

    /// Adds formatters that quote the rows in `blank_mask`, because a reader skips a line of only separators and
    /// spaces. Their non-NULL values are quoted, and an all-NULL row begins with an empty pair of quotes.
    fn add_quoting_formatters(&self, batch: &Batch, blank_mask: &BooleanBuffer, formatters: &mut Vec<ColumnFormatter>) {
        let columns = || batch.columns().iter().map(LazyColumn::get_decoded);
        for (index, column) in columns().enumerate() {
            let is_quoted =
                |&row: &usize| !column.is_null(row) || index == 0 && columns().all(|column| column.is_null(row));
            let quoted_rows = blank_mask.set_indices().filter(is_quoted).collect();
            formatters.push(ColumnFormatter::from_flat(&self.template, index, column.clone(), quoted_rows));
        }
    }

    /// Builds the formatters for the adjacent columns `indices` and for the separators between them.
    fn build_formatters(&self, indices: Range<usize>, columns: impl Iterator<Item = Encoded>) -> Vec<ColumnFormatter> {
        let mut formatters = Vec::with_capacity(indices.len());
        for (index, column) in indices.clone().zip(columns) {
            if index > indices.start {
                formatters.extend(ColumnFormatter::from_separator(&self.template.separators[index]));
            }
            formatters.push(ColumnFormatter::from_column(&self.template, index, column));
        }
        formatters
    }

    /// Formats each source row of `column_group` as a single cell, followed by a cell for a row of NULLs.
    fn format_source_rows(&self, column_group: &[LazyColumn], indices: Range<usize>) -> FormattedDictionary {
        let row_count = column_group[0].source().len();
        let mut source_formatters =
            self.build_formatters(indices.clone(), column_group.iter().map(|column| Encoded::clone(column.source())));
        let mut null_formatters = self.build_formatters(
            indices,
            column_group.iter().map(|column| Column::new_null(column.physical_type(), 1).into()),
        );
        let (mut text, mut row_ends) = (Vec::new(), vec![0]);
        interleave_columns(&self.template, &mut source_formatters, row_count, &mut text, |end| row_ends.push(end));
        interleave_columns(&self.template, &mut null_formatters, 1, &mut text, |end| row_ends.push(end));
        FormattedDictionary::from_rows(text, &row_ends)
    }

    /// Returns whether `column` may have NULLs, and they are written as empty fields.
    fn may_have_empty_nulls(&self, column: &LazyColumn) -> bool {
        self.template.null_text.is_empty()
            && (column.source().nulls.is_some()
                || column.selection().is_some_and(|selection| selection.validity().is_some()))
    }

    /// Returns whether some CSV or TSV row is an empty string followed only by NULLs.
    fn has_null_like_row(&self, batch: &Batch) -> bool {
        let Some((first, others)) = batch.columns().split_first() else { return false };
        if !self.template.dialect.is_delimited()
            || first.physical_type() != PhysicalType::Text
            || !others.iter().all(|column| self.may_have_empty_nulls(column))
        {
            return false;
        }
        let first = first.get_decoded();
        let mut empty_rows = first.as_text().iter().enumerate().filter(|(_, text)| text.is_empty());
        empty_rows.any(|(row, _)| !first.is_null(row) && others.iter().all(|column| column.get_decoded().is_null(row)))
    }

    /// Returns the mask of the CSV or TSV rows whose values are all NULL or whitespace, or `None` if there are none.
    fn find_blank_rows(&self, batch: &Batch) -> Option<BooleanBuffer> {
        let may_be_blank =
            |column: &LazyColumn| column.physical_type() == PhysicalType::Text || self.may_have_empty_nulls(column);
        if !self.template.dialect.is_delimited() || !batch.columns().iter().all(may_be_blank) {
            return None;
        }
        let mut blank_rows: Option<BooleanBuffer> = None;
        for column in batch.columns() {
            let Column { values, nulls } = column.get_decoded();
            let mut blank_mask = match values {
                Values::Text(text) => BooleanBuffer::collect_bool(text.len(), |row| {
                    let is_space = |byte: &u8| matches!(byte, b' ' | b'\t');
                    is_space(&((text.views()[row] >> 32) as u8)) && text.get_bytes(row).iter().all(is_space)
                }),
                _ => BooleanBuffer::new_unset(batch.row_count()),
            };
            if let Some(nulls) = nulls {
                blank_mask = if self.template.null_text.is_empty() {
                    &blank_mask | &!nulls.inner()
                } else {
                    &blank_mask & nulls.inner()
                };
            }
            blank_rows = Some(blank_rows.map_or(blank_mask.clone(), |blank_rows| &blank_rows & &blank_mask))
                .filter(BooleanBuffer::has_true);
            blank_rows.as_ref()?;
        }
        blank_rows
    }
}
