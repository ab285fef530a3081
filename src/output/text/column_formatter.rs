//! Produces one cell per row of a batch, from a column, a formatted dictionary or constant text.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::NullBuffer;

use super::cells::{CellWriter, FormattedDictionary};
use super::template::{RowTemplate, Separator};
use crate::table::format::ShortText;
use crate::table::{Codes, Column, Encoded, Encoding, Type, Values};
use crate::with_codes;

pub(super) struct ColumnFormatter {
    source: CellSource,
    nulls: Option<NullBuffer>,
    /// The byte that follows each cell.
    pub terminator: u8,
}

enum CellSource {
    Constant(Arc<FormattedDictionary>),
    Dictionary(Arc<FormattedDictionary>, Codes),
    /// Values that are formatted row by row. `overflow` has the long cells of the current strip. The rows in
    /// `quoted_rows` are quoted regardless of their content.
    Flat {
        values: Values,
        ty: Type,
        overflow: Vec<u8>,
        quoted_rows: Vec<usize>,
    },
}

impl ColumnFormatter {
    /// Returns the formatter for a separator, or `None` if the preceding cell's terminator covers all of it.
    pub fn from_separator(separator: &Separator) -> Option<Self> {
        let (text, terminator) = separator.remainder.clone()?;
        Some(Self { source: CellSource::Constant(text), nulls: None, terminator })
    }

    pub fn from_dictionary(
        dictionary: Arc<FormattedDictionary>,
        codes: Codes,
        nulls: Option<NullBuffer>,
        terminator: u8,
    ) -> Self {
        Self { source: CellSource::Dictionary(dictionary, codes), nulls, terminator }
    }

    /// Returns the formatter for the result column at `index`. A low-cardinality column is formatted once per value.
    pub fn from_column(template: &RowTemplate, index: usize, encoded: Encoded) -> Self {
        let is_low_cardinality = |distinct_count: usize| distinct_count <= encoded.len() / 2;
        let (values, codes) = match &encoded.encoding {
            Encoding::Dictionary { values, codes } if is_low_cardinality(values.len()) => (values.clone(), codes),
            &Encoding::FrameOfReference { base, max_offset: span, ref offsets }
                if is_low_cardinality(span as usize + 1) =>
            {
                ((base..=base + i64::from(span)).collect::<Vec<_>>().into(), offsets)
            }
            _ => return Self::from_flat(template, index, encoded.decode(), Vec::new()),
        };
        let dictionary = Arc::new(template.format_dictionary(&values, template.types[index]));
        Self::from_dictionary(dictionary, codes.clone(), encoded.nulls, template.separators[index + 1].first_byte)
    }

    /// Returns a formatter that formats every row. `quoted_rows` must be ascending, and each must be NULL or text.
    pub fn from_flat(
        template: &RowTemplate,
        index: usize,
        Column { values, nulls }: Column,
        quoted_rows: Vec<usize>,
    ) -> Self {
        let source = CellSource::Flat { values, ty: template.types[index], overflow: Vec::new(), quoted_rows };
        Self { source, nulls, terminator: template.separators[index + 1].first_byte }
    }

    /// Fills one slot for each of `rows`. Strips must be filled in order, and with the same `slots`.
    pub fn fill_strip(&mut self, template: &RowTemplate, rows: Range<usize>, slots: &mut [ShortText]) {
        let nulls = self.nulls.as_ref();
        match &mut self.source {
            CellSource::Constant(text) if rows.start == 0 => slots.fill(text.slots[0]),
            CellSource::Constant(_) => {}
            CellSource::Dictionary(dictionary, codes) => {
                let dictionary = dictionary.slots.as_slice();
                with_codes!(codes, codes => {
                    slots.iter_mut().zip(&codes[rows.clone()]).for_each(|(slot, &code)| *slot = dictionary[code as usize]);
                });
                fill_nulls(nulls, rows, slots, dictionary[dictionary.len() - 1]);
            }
            CellSource::Flat { values, ty, overflow, quoted_rows } => {
                overflow.clear();
                let mut cells = CellWriter { slots, overflow };
                template.fill_cells(values, rows.clone(), *ty, &mut cells);
                if nulls.is_some() {
                    let null_slot = cells.make_slot(&template.null_text);
                    fill_nulls(nulls, rows.clone(), cells.slots, null_slot);
                }
                let quoted_rows = &quoted_rows[quoted_rows.partition_point(|&row| row < rows.start)..];
                for &row in quoted_rows.iter().take_while(|&&row| row < rows.end) {
                    let text = match values {
                        Values::Text(text) if nulls.is_none_or(|nulls| nulls.is_valid(row)) => text.get_bytes(row),
                        _ => b"",
                    };
                    cells.write_cell(row - rows.start, |out| template.dialect.escaper.write_escaped(text, out));
                }
                cells.finish();
            }
        }
    }

    /// Returns the buffer that the long slots of the current strip refer to.
    #[inline(always)]
    pub fn get_overflow(&self) -> &[u8] {
        match &self.source {
            CellSource::Constant(dictionary) | CellSource::Dictionary(dictionary, _) => &dictionary.overflow,
            CellSource::Flat { overflow, .. } => overflow,
        }
    }
}

fn fill_nulls(nulls: Option<&NullBuffer>, rows: Range<usize>, slots: &mut [ShortText], null_slot: ShortText) {
    let Some(nulls) = nulls else { return };
    let valid = nulls.buffer().bit_chunks(nulls.offset() + rows.start, rows.len());
    for (slots, valid) in slots.chunks_mut(64).zip(valid.iter_padded()) {
        let mut null_bits = !valid & u64::MAX >> (64 - slots.len());
        while null_bits != 0 {
            slots[null_bits.trailing_zeros() as usize] = null_slot;
            null_bits &= null_bits - 1;
        }
    }
}
