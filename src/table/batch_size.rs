//! Measures batches in bytes, and splits them by size.
//!
//! A batch refers to its strings without copying them, so [`BATCH_ROWS`](super::BATCH_ROWS) rows can stand for any
//! number of bytes. Whatever copies them must first split the batch. Sizes are those of the decoded values: unlike
//! encoded sizes, they do not depend on timing, so they are safe for decisions that affect row order.

use super::{Batch, Encoding, LazyColumn, PhysicalType, SelectionVector, Text, Values, View};

/// The number of rows whose strings are measured to recognize a batch that is far below a size limit.
const SAMPLE_ROWS: usize = 32;

impl Batch {
    /// Returns the size of the decoded values in bytes.
    pub(crate) fn compute_decoded_size(&self) -> usize {
        let get_fixed_size = |column: &LazyColumn| match column.physical_type() {
            PhysicalType::Bool => self.row_count().div_ceil(8),
            physical_type => get_value_bytes(physical_type) * self.row_count(),
        };
        let string_bytes = self.gather_non_inline_text().map(|text| text.count_non_inline_bytes());
        self.columns().iter().map(get_fixed_size).chain(string_bytes).sum()
    }

    /// Splits the batch into slices that each have a single row or at most about `max_bytes` of decoded values.
    pub(crate) fn split_by_size(self, max_bytes: usize) -> Vec<Self> {
        let fixed_row_bytes: usize = self.columns().iter().map(|column| get_value_bytes(column.physical_type())).sum();
        // The factor is a margin for long strings that the sample misses.
        if self.row_count() <= 1 || fixed_row_bytes * self.row_count() + 2 * self.estimate_string_bytes() <= max_bytes {
            return vec![self];
        }
        let mut row_bytes = vec![fixed_row_bytes; self.row_count()];
        for text in self.gather_non_inline_text() {
            for (bytes, &view) in row_bytes.iter_mut().zip(text.views()) {
                *bytes += if View(view).is_inline() { 0 } else { View(view).byte_len() };
            }
        }
        let total_bytes: usize = row_bytes.iter().sum();
        if total_bytes <= max_bytes {
            return vec![self];
        }
        // Slices of equal size avoid a tiny last one.
        let target_bytes = total_bytes.div_ceil(total_bytes.div_ceil(max_bytes));
        let (mut slices, mut start, mut slice_bytes) = (Vec::new(), 0, 0);
        for (end, bytes) in (1..).zip(row_bytes) {
            slice_bytes += bytes;
            if slice_bytes >= target_bytes || end == self.row_count() {
                slices.push(self.slice(start, end - start));
                (start, slice_bytes) = (end, 0);
            }
        }
        slices
    }

    /// Estimates the total length of the non-inline strings from a sample of the rows.
    fn estimate_string_bytes(&self) -> usize {
        let text_columns = Self::new(self.iter_non_inline_columns().cloned(), self.row_count());
        if text_columns.columns().is_empty() {
            return 0;
        }
        let sample = text_columns.take(SelectionVector::sample(self.row_count(), SAMPLE_ROWS));
        let sample_bytes: usize = sample.gather_non_inline_text().map(|text| text.count_non_inline_bytes()).sum();
        sample_bytes * self.row_count() / sample.row_count()
    }

    /// Returns the columns that may contain non-inline strings.
    fn iter_non_inline_columns(&self) -> impl Iterator<Item = &LazyColumn> {
        self.columns().iter().filter(|column| {
            matches!(&column.source().encoding,
                Encoding::Flat(Values::Text(text)) | Encoding::Dictionary { values: Values::Text(text), .. }
                if !text.buffers().is_empty())
        })
    }

    fn gather_non_inline_text(&self) -> impl Iterator<Item = Text> {
        self.iter_non_inline_columns().map(|column| column.gather_encoded().decode().as_text().clone())
    }
}

/// Returns the size of a decoded value, excluding a non-inline string and rounded up to a whole byte.
fn get_value_bytes(physical_type: PhysicalType) -> usize {
    match physical_type {
        PhysicalType::Bool => 1,
        PhysicalType::Int | PhysicalType::Float => 8,
        PhysicalType::Int128 | PhysicalType::Text => 16,
    }
}
