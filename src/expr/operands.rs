//! The arguments of a kernel, and helpers that iterate over their rows.

use std::borrow::Cow;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::loops;
use crate::runtime::Result;
use crate::runtime::cpu::map_items;
use crate::table::{Column, Encoded, Encoding, LazyColumn, Text, TextBuilder, Type, Values, View, build_mask, format};

/// A function that computes a column of [`Operands::row_count`] values.
pub type Kernel = Box<dyn Fn(&Operands) -> Result<Column> + Send + Sync>;

/// The arguments of one kernel call. Each has `row_count` values, or is a scalar that applies to all rows.
pub struct Operands<'a> {
    pub values: &'a [Cow<'a, LazyColumn>],
    pub types: &'a [Type],
    /// The type of the result.
    pub ty: Type,
    pub row_count: usize,
}

/// Branch-free access by row index to an operand that is either a scalar or an array.
#[derive(Clone, Copy)]
pub struct ScalarOrArray<'a, T> {
    items: &'a [T],
    /// ANDed with the row index: zero for a scalar, all ones for an array.
    row_mask: usize,
}

impl<'a, T: Copy> ScalarOrArray<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self { items, row_mask: if items.len() == 1 { 0 } else { usize::MAX } }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> T {
        self.items[row & self.row_mask]
    }
}

/// The equivalent of [`ScalarOrArray`] for text.
#[derive(Clone, Copy)]
pub struct StringOperand<'a> {
    pub text: &'a Text,
    row_mask: usize,
}

impl<'a> StringOperand<'a> {
    #[inline(always)]
    pub fn get_bytes(self, row: usize) -> &'a [u8] {
        self.text.get_bytes(row & self.row_mask)
    }

    #[inline]
    pub fn get_str(self, row: usize) -> &'a str {
        self.text.get_str(row & self.row_mask)
    }
}

/// Expands `value` to `row_count` rows if it is a scalar.
pub fn broadcast(value: Cow<LazyColumn>, row_count: usize) -> LazyColumn {
    if value.len() == row_count {
        return value.into_owned();
    }
    let (scalar, codes) = (value.get_decoded(), vec![0u8; row_count].into());
    let encoding = match &scalar.values {
        Values::Bool(bit) => Encoding::Flat(loops::repeat_bit(bit.value(0), row_count).into()),
        Values::Int(base) => Encoding::FrameOfReference { base: base[0], max_offset: 0, offsets: codes },
        values => Encoding::Dictionary { values: values.clone(), codes },
    };
    Encoded { encoding, nulls: scalar.is_null(0).then(|| NullBuffer::new_null(row_count)) }.into()
}

impl Operands<'_> {
    pub fn operand_count(&self) -> usize {
        self.values.len()
    }

    pub fn get_column(&self, operand_index: usize) -> &Column {
        self.values[operand_index].get_decoded()
    }

    /// Returns an operand with one value per row, expanding it if it is a scalar.
    pub fn broadcast_column(&self, operand_index: usize) -> Column {
        match self.get_column(operand_index) {
            column if column.len() == self.row_count => column.clone(),
            scalar => scalar.take(&vec![0u8; self.row_count]),
        }
    }

    pub fn get_ints(&self, operand_index: usize) -> ScalarOrArray<'_, i64> {
        ScalarOrArray::new(self.get_column(operand_index).as_ints())
    }

    /// Returns an optional integer operand, or `default` if it was omitted.
    pub fn get_ints_or<'a>(&'a self, operand_index: usize, default: &'a [i64; 1]) -> ScalarOrArray<'a, i64> {
        if operand_index < self.operand_count() { self.get_ints(operand_index) } else { ScalarOrArray::new(default) }
    }

    pub fn get_floats(&self, operand_index: usize) -> ScalarOrArray<'_, f64> {
        ScalarOrArray::new(self.get_column(operand_index).as_floats())
    }

    /// Returns the unscaled values of an exact number, or packed intervals, widened to 128 bits if necessary.
    pub fn get_i128s(&self, operand_index: usize) -> Cow<'_, [i128]> {
        match &self.get_column(operand_index).values {
            Values::Int(values) => map_items(values, i128::from).into(),
            _ => self.get_column(operand_index).as_int128s().into(),
        }
    }

    pub fn get_strings(&self, operand_index: usize) -> StringOperand<'_> {
        let text = self.get_column(operand_index).as_text();
        StringOperand { text, row_mask: ScalarOrArray::new(text.views()).row_mask }
    }

    /// Formats an operand's value at `row` for an error message.
    pub fn format_value(&self, operand_index: usize, row: usize) -> String {
        let column = self.get_column(operand_index);
        format::format_value(&column.get_value(row.min(column.len() - 1)), self.types[operand_index])
    }

    pub fn get_validity(&self, operand_index: usize) -> Option<NullBuffer> {
        let nulls = self.values[operand_index].gather_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if nulls.len() == self.row_count { nulls } else { NullBuffer::new_null(self.row_count) })
    }

    /// Returns the mask of the rows in which an operand is NULL.
    pub fn get_null_mask(&self, operand_index: usize) -> BooleanBuffer {
        self.get_validity(operand_index)
            .map_or_else(|| BooleanBuffer::new_unset(self.row_count), |nulls| !nulls.inner())
    }

    /// Returns the validity mask in which a row is NULL if any operand is.
    pub fn combine_validity(&self) -> Option<NullBuffer> {
        (0..self.operand_count()).fold(None, |nulls, operand_index| {
            NullBuffer::union(nulls.as_ref(), self.get_validity(operand_index).as_ref())
        })
    }

    /// Builds a result column from `values` that is NULL wherever any operand is.
    pub fn propagate_nulls(&self, values: impl Into<Values>) -> Column {
        Column::new(values, self.combine_validity())
    }

    /// Calls `compute` for each row in which no operand is NULL. The other rows are NULL.
    #[inline]
    pub fn map_rows<T: Default + Clone>(&self, mut compute: impl FnMut(usize) -> Result<T>) -> Result<Column>
    where
        Vec<T>: Into<Values>,
    {
        let nulls = self.combine_validity();
        let mut results = vec![T::default(); self.row_count];
        for (row, slot) in results.iter_mut().enumerate() {
            if is_valid(nulls.as_ref(), row) {
                *slot = compute(row)?;
            }
        }
        Ok(Column::new(results, nulls))
    }

    /// Like [`Self::map_rows`], but `compute` may return `None` for NULL.
    #[inline]
    pub fn map_rows_or_null<T: Default + Clone>(
        &self,
        mut compute: impl FnMut(usize) -> Result<Option<T>>,
    ) -> Result<Column>
    where
        Vec<T>: Into<Values>,
    {
        let mut validity = vec![false; self.row_count];
        let column = self.map_rows(|row| Ok(compute(row)?.inspect(|_| validity[row] = true).unwrap_or_default()))?;
        Ok(Column::new(column.values, Some(build_mask(&validity, |has_value| has_value).into())))
    }

    /// Like [`Self::map_rows`], for a BOOLEAN result.
    #[inline]
    pub fn test_rows(&self, mut predicate: impl FnMut(usize) -> Result<bool>) -> Result<Column> {
        let nulls = self.combine_validity();
        let mut results = vec![false; self.row_count];
        for (row, slot) in results.iter_mut().enumerate() {
            *slot = is_valid(nulls.as_ref(), row) && predicate(row)?;
        }
        Ok(Column::new(build_mask(&results, |is_true| is_true), nulls))
    }

    /// Like [`Self::map_rows`], for a text result. The callback writes a row's UTF-8 bytes to an empty buffer.
    #[inline]
    pub fn write_strings(&self, write_row: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<Column> {
        self.write_strings_with_nulls(self.combine_validity(), write_row)
    }

    /// Like [`Self::write_strings`], but `nulls` determines which rows of the result are NULL.
    #[inline]
    pub fn write_strings_with_nulls(
        &self,
        nulls: Option<NullBuffer>,
        mut write_row: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Column> {
        let mut text = TextBuilder::with_capacity(self.row_count, 0);
        let mut string = Vec::new();
        for row in 0..self.row_count {
            string.clear();
            if is_valid(nulls.as_ref(), row) {
                write_row(row, &mut string)?;
            }
            text.push(&string);
        }
        Ok(Column::new(text.finish(), nulls))
    }

    /// Like [`Self::map_rows`], for zero-copy substrings of the first operand. The callback must return a subslice of
    /// the bytes that it receives, on character boundaries.
    #[inline]
    pub fn slice_strings(
        &self,
        mut slice_row: impl for<'s> FnMut(usize, &'s [u8]) -> Result<&'s [u8]>,
    ) -> Result<Column> {
        let (source, nulls) = (self.broadcast_column(0), self.combine_validity());
        let text = source.as_text();
        let mut views = vec![0; self.row_count];
        for (row, (slot, view)) in views.iter_mut().zip(text.views()).enumerate() {
            if is_valid(nulls.as_ref(), row) {
                let string = text.resolve(view);
                let substring = slice_row(row, string)?;
                // The buffer and offset are used only if `substring` is not inline, and then neither is `string`.
                let (buffer, offset) = View(*view).get_location();
                let start = substring.as_ptr().addr().wrapping_sub(string.as_ptr().addr());
                *slot = View::new(substring, buffer as u32, offset.wrapping_add(start) as u32).0;
            }
        }
        Ok(Column::new(text.with_views(views), nulls))
    }
}

#[inline(always)]
fn is_valid(nulls: Option<&NullBuffer>, row: usize) -> bool {
    nulls.is_none_or(|nulls| nulls.is_valid(row))
}
