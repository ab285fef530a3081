//! Batches of rows with late materialization.
//!
//! Each column is an encoded source and an optional selection vector. Filters and joins only compose selection
//! vectors; values are gathered and decoded when they are first read.

use std::sync::{Arc, OnceLock};

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::column::{gather, gather_bits};
use super::{Codes, Column, Encoded, Encoding, PhysicalType, Values, build_mask};

/// The maximum row count of a batch passed between operators, sized so that a few columns fit in the L2 cache. It is
/// a constant so that results are identical on every machine.
pub const BATCH_ROWS: usize = 8192;

/// Row indices into a source column, in any order and possibly repeated. An entry can be NULL, as for the unmatched
/// rows of an outer join.
#[derive(Debug, Clone)]
pub struct SelectionVector {
    row_indices: ScalarBuffer<u32>,
    /// Marks the NULL entries, whose row index is stored as 0.
    validity: Option<NullBuffer>,
}

impl SelectionVector {
    /// The sentinel for a NULL entry in [`Self::from_nullable`].
    pub const NULL_INDEX: u32 = u32::MAX;

    pub fn new(row_indices: impl Into<ScalarBuffer<u32>>) -> Self {
        Self { row_indices: row_indices.into(), validity: None }
    }

    /// Creates a selection in which each [`Self::NULL_INDEX`] yields NULL in every column.
    pub fn from_nullable(mut row_indices: Vec<u32>) -> Self {
        let validity = NullBuffer::new(build_mask(&row_indices, |row| row != Self::NULL_INDEX));
        row_indices.iter_mut().for_each(|row| *row = if *row == Self::NULL_INDEX { 0 } else { *row });
        Self { row_indices: row_indices.into(), validity: Some(validity).filter(|validity| validity.null_count() > 0) }
    }

    /// Selects at most `max_sample_size` evenly spaced rows out of `row_count`.
    pub fn sample(row_count: usize, max_sample_size: usize) -> Self {
        let sample_size = max_sample_size.min(row_count);
        Self::new((0..sample_size).map(|index| (index * row_count / sample_size) as u32).collect::<Vec<_>>())
    }

    /// Selects the rows whose bit is set in `mask`.
    pub fn from_mask(mask: &BooleanBuffer) -> Self {
        let mut row_indices = Vec::with_capacity(mask.count_set_bits());
        for (word_index, mut bits) in mask.bit_chunks().iter_padded().enumerate() {
            row_indices.extend((0..bits.count_ones()).map(|_| {
                let row = word_index as u32 * 64 + bits.trailing_zeros();
                bits &= bits - 1;
                row
            }));
        }
        Self::new(row_indices)
    }

    pub fn row_indices(&self) -> &ScalarBuffer<u32> {
        &self.row_indices
    }

    pub fn validity(&self) -> Option<&NullBuffer> {
        self.validity.as_ref()
    }

    /// Returns the selection that is equivalent to applying `self` and then `next`.
    fn compose(&self, next: &Self) -> Self {
        if self.row_indices.is_empty() {
            return next.clone();
        }
        let gathered_validity =
            self.validity().map(|validity| NullBuffer::new(gather_bits(validity.inner(), &next.row_indices)));
        Self {
            row_indices: gather(&self.row_indices, &next.row_indices).into(),
            validity: NullBuffer::union(gathered_validity.as_ref(), next.validity()),
        }
    }
}

/// A column of a [`Batch`]: selected rows of an encoded source, decoded on first read.
#[derive(Debug, Clone)]
pub struct LazyColumn {
    source: Arc<Encoded>,
    selection: Option<Arc<SelectionVector>>,
    decoded: OnceLock<Column>,
}

impl From<Encoded> for LazyColumn {
    fn from(source: Encoded) -> Self {
        Self { source: Arc::new(source), selection: None, decoded: OnceLock::new() }
    }
}

impl From<Column> for LazyColumn {
    fn from(column: Column) -> Self {
        Encoded::from(column).into()
    }
}

impl LazyColumn {
    pub fn len(&self) -> usize {
        self.selection.as_ref().map_or_else(|| self.source.len(), |selection| selection.row_indices.len())
    }

    pub fn physical_type(&self) -> PhysicalType {
        self.source.physical_type()
    }

    /// Returns the column that the selection indexes. All output batches of a join share the build side's sources.
    pub fn source(&self) -> &Arc<Encoded> {
        &self.source
    }

    /// Returns the rows selected from [`Self::source`], or `None` if all rows are selected.
    pub fn selection(&self) -> Option<&SelectionVector> {
        self.selection.as_deref()
    }

    /// Returns the flat values, gathering and decoding them on the first call.
    pub fn get_decoded(&self) -> &Column {
        self.decoded.get_or_init(|| self.gather_encoded().decode())
    }

    /// Returns the validity bitmap of the selected rows without gathering their values.
    pub fn gather_nulls(&self) -> Option<NullBuffer> {
        match self.selection() {
            None => self.source.nulls.clone(),
            Some(selection) => self.source.gather_nulls(selection),
        }
    }

    /// Gathers the selected rows without decoding them.
    pub fn gather_encoded(&self) -> Encoded {
        self.selection().map_or_else(|| Encoded::clone(&self.source), |selection| self.source.take(selection))
    }

    /// Returns the dictionary values, codes and validity bitmap if the source is a small dictionary, or a small flat
    /// column whose rows the selection repeats. A kernel can then run once per dictionary entry instead of once per
    /// row. The dictionary may contain unreferenced entries.
    pub fn try_as_dictionary(&self) -> Option<(Values, Codes, Option<NullBuffer>)> {
        let is_small = |value_count: usize| (1..=self.len() / 4).contains(&value_count);
        match (&self.source.encoding, self.selection()) {
            (Encoding::Dictionary { values, .. }, _) if is_small(values.len()) => match self.gather_encoded() {
                Encoded { encoding: Encoding::Dictionary { values, codes }, nulls } => Some((values, codes, nulls)),
                _ => None,
            },
            (Encoding::Flat(values), Some(selection)) if is_small(values.len()) && self.source.nulls.is_none() => {
                let codes = Codes::from_items(&selection.row_indices, values.len() as u32 - 1, |row| row);
                Some((values.clone(), codes, selection.validity.clone()))
            }
            _ => None,
        }
    }

    fn with_selection(&self, selection: Arc<SelectionVector>) -> Self {
        Self { source: Arc::clone(&self.source), selection: Some(selection), decoded: OnceLock::new() }
    }
}

/// Pairs of a selection vector and the one derived from it. Columns that share a selection vector also share the
/// derived one, so it is computed once per source table.
#[derive(Default)]
struct MappedSelections(Vec<(Arc<SelectionVector>, Arc<SelectionVector>)>);

impl MappedSelections {
    fn get_or_map(
        &mut self,
        selection: &Arc<SelectionVector>,
        map_selection: impl FnOnce(&SelectionVector) -> SelectionVector,
    ) -> Arc<SelectionVector> {
        match self.0.iter().rfind(|(original, _)| Arc::ptr_eq(original, selection)) {
            Some((_, mapped)) => Arc::clone(mapped),
            None => Arc::clone(&self.0.push_mut((Arc::clone(selection), Arc::new(map_selection(selection)))).1),
        }
    }
}

/// Applies one selection to the columns of a batch, a column at a time.
pub struct RowSelector {
    selection: Arc<SelectionVector>,
    composed: MappedSelections,
}

impl RowSelector {
    pub fn new(selection: SelectionVector) -> Self {
        Self { selection: Arc::new(selection), composed: MappedSelections::default() }
    }

    pub fn row_count(&self) -> usize {
        self.selection.row_indices.len()
    }

    pub fn select(&mut self, column: &LazyColumn) -> LazyColumn {
        column.with_selection(match &column.selection {
            Some(existing) => self.composed.get_or_map(existing, |existing| existing.compose(&self.selection)),
            None => Arc::clone(&self.selection),
        })
    }
}

/// Columns of equal length. Cloning a batch or selecting rows from it copies no values.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    columns: Vec<LazyColumn>,
    row_count: usize,
}

impl Batch {
    /// Creates a batch. `row_count` is explicit because a batch may have no columns.
    pub(crate) fn new(columns: impl IntoIterator<Item = impl Into<LazyColumn>>, row_count: usize) -> Self {
        let columns: Vec<LazyColumn> = columns.into_iter().map(Into::into).collect();
        debug_assert!(columns.iter().all(|column| column.len() == row_count));
        Self { columns, row_count }
    }

    pub(crate) fn without_columns(row_count: usize) -> Self {
        Self { columns: Vec::new(), row_count }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub(crate) fn columns(&self) -> &[LazyColumn] {
        &self.columns
    }

    /// Returns the decoded values of the column at `index`.
    pub fn get_column(&self, index: usize) -> &Column {
        self.columns[index].get_decoded()
    }

    /// Returns the columns at `indices`, in that order.
    pub(crate) fn project(&self, indices: &[usize]) -> Self {
        Self { columns: indices.iter().map(|&index| self.columns[index].clone()).collect(), row_count: self.row_count }
    }

    /// Appends `columns` after the existing columns.
    #[must_use]
    pub(crate) fn with_columns(mut self, columns: impl IntoIterator<Item = impl Into<LazyColumn>>) -> Self {
        self.columns.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Appends the columns of `other`, which must have the same row count.
    #[must_use]
    pub(crate) fn append_columns(self, other: Self) -> Self {
        debug_assert_eq!(self.row_count, other.row_count);
        self.with_columns(other.columns)
    }

    pub(crate) fn take(&self, selection: SelectionVector) -> Self {
        let mut selector = RowSelector::new(selection);
        Self {
            columns: self.columns.iter().map(|column| selector.select(column)).collect(),
            row_count: selector.row_count(),
        }
    }

    /// Selects the rows whose bit is set in `mask`.
    pub(crate) fn filter(&self, mask: &BooleanBuffer) -> Self {
        if mask.has_false() { self.take(SelectionVector::from_mask(mask)) } else { self.clone() }
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        let slice_selection = |selection: &SelectionVector| SelectionVector {
            row_indices: selection.row_indices.slice(start, len),
            validity: selection.validity().map(|validity| validity.slice(start, len)),
        };
        let mut sliced = MappedSelections::default();
        let slice_column = |column: &LazyColumn| match &column.selection {
            Some(selection) => column.with_selection(sliced.get_or_map(selection, slice_selection)),
            None => column.source.slice(start, len).into(),
        };
        Self { columns: self.columns.iter().map(slice_column).collect(), row_count: len }
    }

    /// Splits the batch into slices of roughly equal length, each of at most [`BATCH_ROWS`] rows.
    pub(crate) fn iter_slices(&self) -> impl Iterator<Item = Self> {
        self.split_evenly(self.row_count.div_ceil(BATCH_ROWS))
    }

    /// Splits the batch into at most `slice_count` non-empty slices of roughly equal length.
    pub(crate) fn split_evenly(&self, slice_count: usize) -> impl Iterator<Item = Self> {
        let slice_len = self.row_count.div_ceil(slice_count.max(1)).max(1);
        (0..self.row_count)
            .step_by(slice_len)
            .map(move |start| self.slice(start, slice_len.min(self.row_count - start)))
    }

    /// Copies the selected rows so that the result does not retain the buffers of unselected rows.
    #[must_use]
    pub(crate) fn to_compact(&self) -> Self {
        let compact = |column: &LazyColumn| {
            let mut encoded = column.gather_encoded();
            if matches!(&encoded.encoding, Encoding::Dictionary { values, codes } if values.len() > codes.len()) {
                encoded = encoded.decode().into();
            }
            if let Encoding::Flat(Values::Text(text)) = &mut encoded.encoding
                && !text.buffers().is_empty()
            {
                *text = text.to_compact();
            }
            encoded
        };
        Self::new(self.columns.iter().map(compact), self.row_count)
    }

    /// Appends a column of consecutive row numbers starting at `first_number`.
    #[must_use]
    pub(crate) fn with_row_numbers(self, first_number: usize) -> Self {
        let encoding = Encoding::Sequence { start: first_number as i64, len: self.row_count };
        self.with_columns([Encoded { encoding, nulls: None }])
    }

    /// Wraps each flat column of a small batch in a dictionary with identity codes, so that rows selected from it
    /// repeatedly are materialized as narrow codes. Returns a large batch unchanged.
    #[must_use]
    pub(crate) fn into_dictionary_encoded(self) -> Self {
        if !(1..=4 * BATCH_ROWS).contains(&self.row_count) {
            return self;
        }
        let max_code = self.row_count as u32 - 1;
        let codes = Codes::from_items(&Vec::from_iter(0..=max_code), max_code, |row| row);
        let encoded_columns = self.columns.iter().map(|column| match column.gather_encoded() {
            Encoded { encoding: Encoding::Flat(values), nulls } if values.physical_type() != PhysicalType::Bool => {
                Encoded { encoding: Encoding::Dictionary { values, codes: codes.clone() }, nulls }
            }
            encoded => encoded,
        });
        Self::new(encoded_columns, self.row_count)
    }
}
