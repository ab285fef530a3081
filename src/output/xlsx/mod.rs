//! The Excel sink, which writes one worksheet per result, with a frozen header and columns that fit their values.

mod cells;

use std::ops::ControlFlow;
use std::sync::Arc;

use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, XlsxError};

use super::{Destination, EncodedBatch, Encoder, Sink, Style};
use crate::runtime::message_format::{escape_control_chars, format_thousands, quote_value};
use crate::runtime::{Error, ErrorKind, Result, to_temp_file_error};
use crate::table::{Batch, Column, Field};

const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CELL_CHARS: usize = 32_767;
/// The minimum width of a column's content, and the margin that is added to it, in characters.
const MIN_CONTENT_WIDTH: usize = 7;
const COLUMN_MARGIN: usize = 2;

pub(crate) struct XlsxSink<'a> {
    destination: Destination<'a>,
    /// Applies to the next sheet.
    pub style: Style,
    workbook: Workbook,
    sheet_names: Vec<String>,
    /// The columns of the current sheet.
    columns: Vec<SheetColumn>,
    sheet_row_count: usize,
}

struct SheetColumn {
    field: Field,
    number_format: Format,
    /// The display width of the widest cell so far.
    content_width: usize,
}

/// The decoded columns of one batch, and the display width of each.
struct MeasuredBatch {
    columns: Vec<Column>,
    widths: Vec<usize>,
    row_count: usize,
}

/// Checks that Excel accepts `name` for a sheet in a workbook that already has the sheets `existing_names`.
pub(crate) fn validate_sheet_name(name: &str, existing_names: &[String]) -> Result<()> {
    let problem = if rust_xlsxwriter::utility::check_sheet_name(name).is_err() || name.contains(char::is_control) {
        "a name has 1 to 31 characters, none of them * ? : [ ] \\ /, and does not start or end with an apostrophe"
    } else if name.eq_ignore_ascii_case("History") {
        "Excel reserves that name"
    } else if existing_names.iter().any(|existing| existing.to_lowercase() == name.to_lowercase()) {
        "the workbook already has a sheet of that name"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Value, format!("cannot name a sheet {}: {problem}", quote_value(name))))
}

impl<'a> XlsxSink<'a> {
    pub fn new(destination: Destination<'a>, style: Style) -> Self {
        Self {
            destination,
            style,
            workbook: Workbook::new(),
            sheet_names: Vec::new(),
            columns: Vec::new(),
            sheet_row_count: 0,
        }
    }

    pub fn sheet_names(&self) -> &[String] {
        &self.sheet_names
    }

    fn build_limit_error(&self, limit: usize, unit: &str) -> Error {
        let message = format!(
            "cannot write {}: a sheet is limited to {} {unit}",
            self.destination.name(),
            format_thousands(limit as u64)
        );
        Error::new(ErrorKind::Limit, message).with_help("write CSV or Parquet instead")
    }

    fn to_write_error(&self, cause: XlsxError) -> Error {
        match cause {
            XlsxError::IoError(cause) => self.destination.to_write_error(&cause),
            cause => self.destination.to_write_error(&std::io::Error::other(cause.to_string())),
        }
    }

    /// Converts an error from adding a sheet or a cell. Those are written to a temporary file until the commit.
    fn to_sheet_error(&self, cause: XlsxError) -> Error {
        match cause {
            XlsxError::IoError(cause) | XlsxError::TempFileError(_, cause) => {
                to_temp_file_error(format_args!("cannot buffer the rows of {} in", self.destination.name()), &cause)
            }
            cause => self.to_write_error(cause),
        }
    }

    /// Returns the name that the style sets, or else the first unused one of the form `Sheet2`.
    fn choose_sheet_name(&self) -> Result<String> {
        if let Some(name) = &self.style.sheet_name {
            return validate_sheet_name(name, &self.sheet_names).map(|()| name.clone());
        }
        let mut default_names = (self.sheet_names.len() + 1..).map(|number| format!("Sheet{number}"));
        Ok(default_names.find(|name| validate_sheet_name(name, &self.sheet_names).is_ok()).expect("they are endless"))
    }

    fn add_sheet(&mut self, name: String) -> Result<(), XlsxError> {
        let sheet = self.workbook.add_worksheet_with_constant_memory()?.set_name(&name)?;
        self.sheet_names.push(name);
        self.sheet_row_count = self.style.headers.into();
        if self.style.headers {
            let bold = Format::new().set_bold();
            for (index, column) in (0..).zip(&mut self.columns) {
                sheet.write_string_with_format(0, index, &column.field.name, &bold)?;
                column.content_width = column.content_width.max(cells::measure_text(&column.field.name));
            }
        }
        sheet.set_freeze_panes(self.sheet_row_count as u32, 0).map(drop)
    }
}

impl Sink for XlsxSink<'_> {
    fn begin(&mut self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        if fields.len() > MAX_COLUMNS {
            return Err(self.build_limit_error(MAX_COLUMNS, "columns"));
        }
        let sheet_name = self.choose_sheet_name()?;
        let build_column = |field: &Field| SheetColumn {
            field: field.clone(),
            number_format: cells::get_number_format(field.ty),
            content_width: MIN_CONTENT_WIDTH,
        };
        self.columns = fields.iter().map(build_column).collect();
        self.add_sheet(sheet_name).map_err(|cause| self.to_sheet_error(cause))?;
        let types: Vec<_> = fields.iter().map(|field| field.ty).collect();
        Ok(Arc::new(move |batch: Batch| {
            let columns: Vec<Column> = batch.columns().iter().map(|column| column.get_decoded().clone()).collect();
            let widths = columns.iter().zip(&types).map(|(column, &ty)| cells::measure_column(column, ty)).collect();
            Ok(EncodedBatch::new(MeasuredBatch { columns, widths, row_count: batch.row_count() }))
        }))
    }

    fn accept(&mut self, encoded: EncodedBatch) -> Result<ControlFlow<()>> {
        let MeasuredBatch { columns, widths, row_count } = encoded.take();
        if self.sheet_row_count + row_count > MAX_ROWS {
            return Err(self.build_limit_error(MAX_ROWS, "rows"));
        }
        let sheet = self.workbook.worksheets_mut().last_mut().expect("`begin` added a worksheet");
        let mut positions = (0..row_count).flat_map(|row| (0..columns.len()).map(move |index| (row, index)));
        let result = positions.try_for_each(|(row, index)| {
            let (SheetColumn { field, number_format, .. }, position) =
                (&self.columns[index], ((self.sheet_row_count + row) as u32, index as u16));
            cells::write_cell(sheet, position, &columns[index], row, field.ty, number_format)
                .map_err(|cause| (cause, index))
        });
        self.sheet_row_count += row_count;
        for (column, width) in self.columns.iter_mut().zip(widths) {
            column.content_width = column.content_width.max(width);
        }
        match result {
            Ok(()) => Ok(ControlFlow::Continue(())),
            Err((XlsxError::MaxStringLengthExceeded, index)) => {
                let name = escape_control_chars(&self.columns[index].field.name);
                Err(self
                    .build_limit_error(MAX_CELL_CHARS, &format!("characters in a cell, and column {name} has more")))
            }
            Err((cause, _)) => Err(self.to_sheet_error(cause)),
        }
    }

    fn end(&mut self) -> Result<()> {
        let sheet = self.workbook.worksheets_mut().last_mut().expect("`begin` added a worksheet");
        let result = (0..).zip(&self.columns).try_for_each(|(index, column)| {
            sheet.set_column_width(index, (column.content_width + COLUMN_MARGIN) as f64).map(drop)
        });
        result.map_err(|cause| self.to_write_error(cause))
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        // A fixed creation date makes the output deterministic.
        let result = ExcelDateTime::from_ymd(2000, 1, 1).and_then(|created| {
            self.workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
            self.workbook.save_to_writer(&mut self.destination)
        });
        result.map_err(|cause| self.to_write_error(cause))?;
        self.destination.commit()
    }
}
