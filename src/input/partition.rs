//! Hive partitioning: a directory named `key=value` adds the column `key` to the files below it.

use std::path::Path;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::inference::{DelimiterKind, NumberSum};
use super::raw_fields::RawFieldsBuilder;
use super::reader::{RawColumn, Reader};
use crate::runtime::{Context, Notice, Result};
use crate::table::{Column, Encoded, Statistics, Type, Value, format, parse};

/// The directory name that represents NULL.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct PartitionValue {
    key: String,
    text: Option<String>,
}

impl PartitionValue {
    /// Parses the directories in the path of a file, outermost first.
    pub fn parse_all(file_path: &Path) -> Vec<Self> {
        let decode = |text| percent_decode_str(text).decode_utf8().map_or_else(|_| text.into(), String::from);
        let directories = file_path.parent().into_iter().flatten();
        let pairs = directories.filter_map(|name| name.to_str()?.split_once('=')).filter(|(key, _)| !key.is_empty());
        pairs
            .map(|(key, text)| Self { key: decode(key), text: (text != NULL_PARTITION).then(|| decode(text)) })
            .collect()
    }

    /// Returns the value and its type if it is NULL, or an integer or a date in canonical form. Scans can then skip
    /// files by it. Any other value is typed by inference.
    fn to_typed_value(&self) -> Option<(Value, Type)> {
        let Some(text) = &self.text else { return Some((Value::Null, Type::Null)) };
        let candidates = [(text.parse().ok(), Type::BigInt), (parse::parse_date(text.as_bytes()), Type::Date)];
        let mut values = candidates.into_iter().filter_map(|(value, ty)| Some((Value::Int(value?), ty)));
        values.find(|(value, ty)| format::format_value(value, *ty) == *text)
    }

    fn visit_column(&self, row_count: usize, visit: &mut dyn FnMut(RawColumn) -> Result<()>) -> Result<()> {
        if let Some((value, ty)) = self.to_typed_value() {
            return visit(RawColumn::Typed(Encoded::encode(Column::repeat(ty.physical_type(), &value, row_count))));
        }
        let mut fields = RawFieldsBuilder::default();
        (0..row_count).for_each(|_| fields.push_value(self.text.as_deref().unwrap_or_default().as_bytes()));
        visit(RawColumn::Text(fields.as_fields()))
    }
}

/// Appends constant columns to those of another reader.
#[derive(Debug)]
struct PartitionedReader {
    inner: Arc<dyn Reader>,
    column_names: Vec<String>,
    values: Vec<PartitionValue>,
}

/// Returns `reader` with a column for each of `values` whose key is not already the name of a column.
pub fn add_partition_columns(reader: Arc<dyn Reader>, values: &[PartitionValue]) -> Arc<dyn Reader> {
    if values.is_empty() {
        return reader;
    }
    let (mut column_names, mut values) = (reader.column_names().to_vec(), values.to_vec());
    values.retain(|PartitionValue { key, .. }| {
        let is_new = column_names.iter().all(|name| name.trim().to_lowercase() != key.to_lowercase());
        column_names.extend(is_new.then(|| key.clone()));
        is_new
    });
    Arc::new(PartitionedReader { inner: reader, column_names, values })
}

impl PartitionedReader {
    /// Returns the value of `column`, or `None` if it is a column of the file.
    fn find_value(&self, column: usize) -> Option<&PartitionValue> {
        Some(&self.values[column.checked_sub(self.inner.column_names().len())?])
    }

    fn select_stored_columns(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|&column| self.find_value(column).is_none()).collect()
    }
}

#[warn(clippy::missing_trait_methods, reason = "a default method would not delegate to the inner reader")]
impl Reader for PartitionedReader {
    fn column_names(&self) -> &[String] {
        &self.column_names
    }

    fn describe_format(&self) -> String {
        format!("{}, partitioned", self.inner.describe_format())
    }

    fn get_declared_type(&self, column: usize) -> Option<Type> {
        let Some(value) = self.find_value(column) else { return self.inner.get_declared_type(column) };
        value.to_typed_value().map(|(_, ty)| ty)
    }

    fn is_all_null(&self, column: usize) -> bool {
        self.find_value(column).map_or_else(|| self.inner.is_all_null(column), |value| value.text.is_none())
    }

    fn count_blocks(&self, context: &Context) -> Result<usize> {
        self.inner.count_blocks(context)
    }

    fn has_block(&self, block_index: usize, context: &Context) -> Result<bool> {
        self.inner.has_block(block_index, context)
    }

    fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let mut remaining_values = columns.iter().map(|&column| self.find_value(column));
        // Visits the partition columns before the next stored column, or before the end.
        let mut visit_constants = |row_count, visit: &mut dyn FnMut(RawColumn) -> Result<()>| {
            remaining_values
                .by_ref()
                .map_while(|value| value)
                .try_for_each(|value| value.visit_column(row_count, visit))
        };
        let stored_columns = self.select_stored_columns(columns);
        let row_count = self.inner.read_block(block_index, &stored_columns, context, &mut |raw| {
            let row_count = match &raw {
                RawColumn::Typed(values) => values.len(),
                RawColumn::Text(fields) => fields.len(),
            };
            visit_constants(row_count, visit).and_then(|()| visit(raw))
        })?;
        visit_constants(row_count, visit).map(|()| row_count)
    }

    fn read_line_numbers(&self, block_index: usize, context: &Context) -> Result<Encoded> {
        self.inner.read_line_numbers(block_index, context)
    }

    fn get_stored_statistics(&self, block_index: usize, columns: &[usize]) -> Option<(usize, Vec<Statistics>)> {
        let (row_count, stored) =
            self.inner.get_stored_statistics(block_index, &self.select_stored_columns(columns))?;
        let mut stored = stored.into_iter();
        let get_statistics = |&column: &usize| {
            let Some(value) = self.find_value(column) else { return stored.next() };
            let value = Some(value.to_typed_value()?.0).filter(|value| !value.is_null());
            let null_count = if value.is_some() { 0 } else { row_count };
            Some(Statistics { row_count, null_count, is_sorted: false, range: value.clone().zip(value) })
        };
        Some((row_count, columns.iter().map(get_statistics).collect::<Option<_>>()?))
    }

    fn confirm_block(&self, block_index: usize) -> bool {
        self.inner.confirm_block(block_index)
    }

    fn get_speculative_blocks(&self) -> Option<&super::csv::BlockSplitter> {
        self.inner.get_speculative_blocks()
    }

    fn collect_notices(&self) -> Vec<Notice> {
        self.inner.collect_notices()
    }

    fn collect_column_notices(&self, column: usize, name: &str) -> Vec<Notice> {
        if self.find_value(column).is_some() { Vec::new() } else { self.inner.collect_column_notices(column, name) }
    }

    fn may_contain_non_data_rows(&self, block_index: usize) -> bool {
        self.inner.may_contain_non_data_rows(block_index)
    }

    fn get_block_sum(&self, block_index: usize) -> Option<(usize, NumberSum)> {
        self.inner.get_block_sum(block_index)
    }

    fn get_delimiter_kind(&self) -> DelimiterKind {
        self.inner.get_delimiter_kind()
    }
}
