//! Selects a sheet of a workbook and loads its cells with `calamine`.

use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;
use std::ops::RangeInclusive;

use calamine::{Data, DataRef, Dimensions, Reader as _, SheetType, SheetVisible, Sheets, Xlsx};

use super::cells::{CellAddress, SheetCells};
use super::number_format::NumberFormat;
use super::ods::OdsLayout;
use super::package::{PackageFeatures, verify_package};
use crate::input::formats::errors::DecodeError;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Context, Error, ErrorKind, Level, Notice, Result};

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub struct LoadedSheet {
    pub name: String,
    pub cells: SheetCells,
    /// A note that the workbook has other sheets.
    pub notice: Option<Notice>,
}

/// Loads the `requested` sheet of the workbook `bytes`, by name or by 1-based index. The default is the first visible
/// sheet.
pub fn load_sheet(
    file_name: &str,
    bytes: &[u8],
    requested: Option<&str>,
    context: &Context,
) -> Result<LoadedSheet, DecodeError> {
    let (workbook, features) = rayon::join(
        || calamine::open_workbook_auto_from_rs(Cursor::new(bytes)),
        || if bytes.starts_with(b"PK") { verify_package(bytes) } else { Ok(PackageFeatures::default()) },
    );
    if workbook.is_err() && is_encrypted(bytes) {
        let error = Error::new(ErrorKind::Unsupported, format!("{file_name} is protected by a password"));
        return Err(error.with_help("save a copy without the password").into());
    }
    let (features, mut workbook) = (features?, workbook?);
    let (name, notice) = select_sheet(&workbook, file_name, requested)?;
    let layout = if let Sheets::Ods(_) = workbook { OdsLayout::read(bytes, &name)? } else { OdsLayout::default() };
    let mut cells = SheetCells::new(file_name);
    if let Sheets::Xlsx(workbook) = &mut workbook {
        load_xlsx_cells(workbook, &name, features, &mut cells, context)?;
    } else {
        let range = workbook.worksheet_range(&name)?;
        let (first_row, first_column) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            context.check_cancelled()?;
            let address = CellAddress { row: first_row + row as u32, column: first_column + column as u32 };
            cells.push(address, to_data_ref(value), layout.get_number_format(address))?;
        }
        layout.uncalculated.iter().for_each(|&address| cells.push_uncalculated(address));
    }
    let to_ranges =
        |ranges: Vec<Dimensions>| ranges.iter().map(|range| range.start.into()..=range.end.into()).collect();
    let merged_ranges: Vec<RangeInclusive<CellAddress>> = match &mut workbook {
        Sheets::Xlsx(_) if !features.may_have_merged_cells => Vec::new(),
        Sheets::Xlsx(workbook) => to_ranges(workbook.merge_cells_by_sheet_name(&name)?),
        Sheets::Xlsb(workbook) => to_ranges(workbook.merge_cells_by_sheet_name(&name)?),
        Sheets::Xls(workbook) => to_ranges(workbook.merge_cells_by_sheet_name(&name)?),
        Sheets::Ods(_) => layout.merged_ranges,
    };
    cells.sort();
    cells.fill_merged_ranges(&merged_ranges, context)?;
    Ok(LoadedSheet { name, cells, notice })
}

/// Returns whether `bytes` has the OLE stream in which Excel stores an encrypted workbook.
fn is_encrypted(bytes: &[u8]) -> bool {
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    memchr::memmem::find(bytes, &stream_name).is_some()
}

/// Returns the name of the sheet to read, and a note if it is the default among several.
fn select_sheet(workbook: &Workbook, file_name: &str, requested: Option<&str>) -> Result<(String, Option<Notice>)> {
    let worksheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
    let sheet_list = worksheets.iter().map(|sheet| quote_value(&sheet.name)).collect::<Vec<_>>().join(", ");
    let visible_sheets = || worksheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let selected = match requested {
        Some(requested) => (worksheets.iter().find(|sheet| sheet.name.to_lowercase() == requested.to_lowercase()))
            .or_else(|| worksheets.get(requested.parse::<usize>().ok()?.checked_sub(1)?)),
        None => visible_sheets().next().or(worksheets.first()),
    };
    let Some(selected) = selected else {
        let message = format!("{file_name} has no sheet {}", quote_value(requested.unwrap_or("1")));
        return Err(Error::new(ErrorKind::Input, message).with_help(format!("--sheet takes one of {sheet_list}")));
    };
    let notice = (requested.is_none() && visible_sheets().count() > 1).then(|| Notice {
        level: Level::Note,
        text: format!("{file_name}: reading the first of the sheets {sheet_list}; --sheet selects another"),
    });
    Ok((selected.name.clone(), notice))
}

fn load_xlsx_cells(
    workbook: &mut Xlsx<Cursor<&[u8]>>,
    sheet_name: &str,
    features: PackageFeatures,
    cells: &mut SheetCells,
    context: &Context,
) -> Result<(), DecodeError> {
    let (number_formats, style_ids) = read_number_formats(workbook, sheet_name, context)?;
    let get_number_format =
        |address| style_ids.get(&address).map_or(&NumberFormat::Other, |&style_id| &number_formats[style_id]);
    // A writer that cannot calculate stores 0 as the result of every formula. So in a workbook that requests
    // calculation, 0 is a real result only in a column where some formula has another.
    let (mut zero_results, mut calculated_columns) = (Vec::new(), HashSet::new());
    let mut reader = workbook.worksheet_cells_reader(sheet_name)?;
    // Only the slower method reports the formula of each cell of an array formula's range.
    let mut read_cell = || match features.requests_calculation {
        true => reader.next_cell_with_formula().map(|cell| cell.map(|c| (c.pos, c.value, c.formula.is_some()))),
        false => {
            reader.next_cell_with_formula_metadata().map(|cell| cell.map(|c| (c.pos, c.value, c.formula.is_some())))
        }
    };
    while let Some((position, value, has_formula)) = read_cell()? {
        context.check_cancelled()?;
        let address = CellAddress::from(position);
        if has_formula && value == DataRef::Empty {
            cells.push_uncalculated(address);
        } else if has_formula && features.requests_calculation && is_zero(&value) {
            zero_results.push((address, value));
        } else {
            calculated_columns.extend(has_formula.then_some(address.column));
            cells.push(address, value, get_number_format(address))?;
        }
    }
    for (address, value) in zero_results {
        if calculated_columns.contains(&address.column) {
            cells.push(address, value, get_number_format(address))?;
        } else {
            cells.push_uncalculated(address);
        }
    }
    Ok(())
}

fn is_zero(value: &DataRef) -> bool {
    matches!(value, DataRef::Float(0.0)) || matches!(value, DataRef::DateTime(serial) if serial.as_f64() == 0.0)
}

/// Returns the number format of each style, and the style of each cell whose format is not [`NumberFormat::Other`].
/// Reads the sheet only if the workbook has such a format, which is rare.
fn read_number_formats(
    workbook: &mut Xlsx<Cursor<&[u8]>>,
    sheet_name: &str,
    context: &Context,
) -> Result<(Vec<NumberFormat>, BTreeMap<CellAddress, usize>), DecodeError> {
    let mut reader = workbook.worksheet_cells_reader(sheet_name)?;
    let codes = reader.styles().iter().map(|style| style.number_format.as_ref());
    let formats: Vec<NumberFormat> =
        codes.map(|code| code.map_or_default(|code| NumberFormat::parse(&code.format_code))).collect();
    let mut style_ids = BTreeMap::new();
    if formats.iter().any(|format| *format != NumberFormat::Other) {
        while let Some((cell, style_id)) = reader.next_cell_with_style_id()? {
            context.check_cancelled()?;
            if formats.get(style_id).is_some_and(|format| *format != NumberFormat::Other) {
                style_ids.insert(cell.get_position().into(), style_id);
            }
        }
    }
    Ok((formats, style_ids))
}

fn to_data_ref(value: &Data) -> DataRef<'_> {
    match value {
        Data::Empty => DataRef::Empty,
        Data::String(text) => DataRef::SharedString(text),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        &Data::Int(value) => DataRef::Int(value),
        &Data::Float(value) => DataRef::Float(value),
        &Data::Bool(value) => DataRef::Bool(value),
        &Data::DateTime(value) => DataRef::DateTime(value),
        Data::Error(error) => DataRef::Error(error.clone()),
    }
}
