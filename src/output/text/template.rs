//! The layout of a result's rows: the separators between cells, and how each column's values are formatted.

use std::ops::Range;
use std::sync::Arc;

use super::Dialect;
use super::cells::{CellWriter, FormattedDictionary};
use crate::output::Style;
use crate::runtime::cpu::run_vectorized;
use crate::table::{Field, Type, Values, format};

/// The constant text between cells. Each formatter emits one terminator byte after its cell, which suffices for CSV.
pub(super) struct Separator {
    /// Emitted as the terminator of the preceding cell.
    pub first_byte: u8,
    /// Any remaining text, which needs its own formatter: a constant cell and its terminator.
    pub remainder: Option<(Arc<FormattedDictionary>, u8)>,
}

pub(super) struct RowTemplate {
    pub dialect: Dialect,
    pub types: Vec<Type>,
    /// The separator before each column, and after the last. The first has only a `remainder`.
    pub separators: Vec<Separator>,
    pub null_text: Vec<u8>,
}

impl RowTemplate {
    pub fn new(dialect: Dialect, fields: &[Field], style: &Style) -> Self {
        let build_separator = |(index, text): (usize, Vec<u8>)| {
            let (first_byte, remainder) = if index == 0 { (0, &text[..]) } else { (text[0], &text[1..]) };
            Separator {
                first_byte,
                remainder: remainder
                    .split_last()
                    .map(|(&last_byte, cell)| (Arc::new(FormattedDictionary::from_text(cell)), last_byte)),
            }
        };
        Self {
            types: fields.iter().map(|field| field.ty).collect(),
            separators: dialect.build_separators(fields).into_iter().enumerate().map(build_separator).collect(),
            null_text: dialect.format_null(style),
            dialect,
        }
    }

    /// Formats `rows` of `values`, which have type `ty`, into the first slots of `cells`.
    pub fn fill_cells(&self, values: &Values, rows: Range<usize>, ty: Type, cells: &mut CellWriter) {
        let cells = &mut CellWriter { slots: &mut cells.slots[..rows.len()], overflow: cells.overflow };
        let is_quoted = self.dialect.is_json() && !ty.is_number() && ty != Type::Boolean;
        match values {
            Values::Text(text) => {
                self.dialect.escaper.fill_cells(text, &text.views()[rows.clone()], cells);
                if self.dialect.is_delimited() && !self.null_text.is_empty() {
                    // Quote strings that equal `null_text`, to distinguish them from NULL.
                    for (cell_index, row) in
                        rows.clone().enumerate().filter(|&(_, row)| text.get_bytes(row) == self.null_text)
                    {
                        cells
                            .write_cell(cell_index, |out| self.dialect.escaper.write_escaped(text.get_bytes(row), out));
                    }
                }
                if self.dialect.guards_formulas {
                    for (cell_index, row) in
                        rows.enumerate().filter(|&(_, row)| self.dialect.needs_guard(text.get_bytes(row)))
                    {
                        cells.write_cell(cell_index, |out| self.dialect.write_guarded(text.get_bytes(row), out));
                    }
                }
            }
            _ if self.dialect.needs_rewriting(ty) => self.fill_rewritten_cells(values, rows, ty, cells),
            _ if format::try_format_short(values, rows.clone(), ty, cells.slots) => {
                if is_quoted {
                    run_vectorized(
                        #[inline(always)]
                        || cells.quote_all(),
                    );
                }
            }
            _ => {
                cells.format_long_values(values, rows.clone(), ty, is_quoted);
                if let Values::Float(floats) = values
                    && self.dialect.is_json()
                {
                    // JSON numbers cannot represent NaN or infinity, so those are written as strings.
                    for (cell_index, row) in rows.enumerate().filter(|&(_, row)| !floats[row].is_finite()) {
                        let text = format::format_value(&values.get_value(row), ty);
                        cells.write_cell(cell_index, |out| self.dialect.escaper.write(text.as_bytes(), out));
                    }
                }
            }
        }
    }

    /// Like [`Self::fill_cells`], for a type that [needs rewriting](Dialect::needs_rewriting): each value is formatted,
    /// and then escaped as text is.
    fn fill_rewritten_cells(&self, values: &Values, rows: Range<usize>, ty: Type, cells: &mut CellWriter) {
        let (mut formatted, mut offsets) = (Vec::new(), vec![0]);
        format::write_values(&mut formatted, values, rows, ty, |out| offsets.push(out.len()));
        if self.dialect.has_decimal_comma && ty.is_number() {
            formatted.iter_mut().for_each(|byte| *byte = if *byte == b'.' { b',' } else { *byte });
        }
        for (cell_index, &[start, end]) in offsets.array_windows().enumerate() {
            let text = &formatted[start..end];
            cells.write_cell(cell_index, |out| match !ty.is_number() && self.dialect.needs_guard(text) {
                true => self.dialect.write_guarded(text, out),
                false => self.dialect.escaper.write(text, out),
            });
        }
    }

    /// Formats one cell for each of `values`, followed by one for NULL.
    pub fn format_dictionary(&self, values: &Values, ty: Type) -> FormattedDictionary {
        FormattedDictionary::build(values.len() + 1, |cells| {
            self.fill_cells(values, 0..values.len(), ty, cells);
            cells.slots[values.len()] = cells.make_slot(&self.null_text);
        })
    }
}
