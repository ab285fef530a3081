//! Reads the properties of an OpenDocument sheet that `calamine` omits.

use std::collections::BTreeMap;
use std::io::{BufReader, Cursor};
use std::ops::RangeInclusive;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::cells::CellAddress;
use super::number_format::NumberFormat;
use crate::input::formats::errors::DecodeError;
use crate::runtime::Cancel;

#[derive(Debug, Default)]
pub struct OdsLayout {
    pub merged_ranges: Vec<RangeInclusive<CellAddress>>,
    /// Formulas without a saved result.
    pub uncalculated: Vec<CellAddress>,
    /// The masks of numbers that are displayed with leading zeros, by first row and then by first column. A run of
    /// repeated rows or cells has one entry, and an entry for [`NumberFormat::Other`] ends it.
    number_formats: BTreeMap<u32, BTreeMap<u32, NumberFormat>>,
}

impl OdsLayout {
    /// Scans the sheet `sheet_name` of the workbook `bytes`.
    pub fn read(bytes: &[u8], sheet_name: &str) -> Result<Self, DecodeError> {
        let mut archive = ZipArchive::new(Cursor::new(bytes))?;
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
        reader.config_mut().expand_empty_elements = true;
        let (mut layout, mut buffer, mut is_in_sheet) = (Self::default(), Vec::new(), false);
        // The current cell, and the first row and column after its repetitions.
        let (mut address, mut next) = (CellAddress::from((0, 0)), CellAddress::from((0, 0)));
        let mut number = None;
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer)? {
                Event::Start(tag) if tag.name().0 == "table:table" => {
                    is_in_sheet = find_attribute(&tag, "table:name").is_some_and(|name| name == sheet_name);
                }
                Event::Start(tag) if is_in_sheet && tag.name().0 == "table:table-row" => {
                    Cancel::check_current_thread()?;
                    address.row = next.row;
                    next = (address.row.saturating_add(read_count(&tag, "table:number-rows-repeated")), 0).into();
                }
                Event::Start(tag) if is_in_sheet && tag.name().0.ends_with("table-cell") => {
                    address.column = next.column;
                    next.column = address.column.saturating_add(read_count(&tag, "table:number-columns-repeated"));
                    number = find_attribute(&tag, "office:value").and_then(|value| value.parse::<f64>().ok());
                    layout.add_cell(&tag, address);
                }
                Event::Text(text) if text.starts_with('0') && is_in_sheet => {
                    let format = NumberFormat::parse(&text.replace(|c: char| c.is_ascii_digit(), "0"));
                    if number.is_some_and(|number| number >= 0.0 && format.format_number(number) == *text) {
                        let formats = layout.number_formats.entry(address.row).or_default();
                        formats.extend([(address.column, format), (next.column, NumberFormat::Other)]);
                        layout.number_formats.entry(next.row).or_default();
                    }
                }
                Event::End(tag) if is_in_sheet && tag.name().0 == "table:table" => return Ok(layout),
                Event::Eof => return Ok(layout),
                _ => {}
            }
        }
    }

    fn add_cell(&mut self, tag: &BytesStart, address: CellAddress) {
        let end = CellAddress {
            row: address.row.saturating_add(read_count(tag, "table:number-rows-spanned") - 1),
            column: address.column.saturating_add(read_count(tag, "table:number-columns-spanned") - 1),
        };
        if end != address {
            self.merged_ranges.push(address..=end);
        }
        if find_attribute(tag, "table:formula").is_some() && find_attribute(tag, "office:value-type").is_none() {
            self.uncalculated.push(address);
        }
    }

    pub fn get_number_format(&self, address: CellAddress) -> &NumberFormat {
        let row_formats = self.number_formats.range(..=address.row).next_back();
        let format = row_formats.and_then(|(_, formats)| formats.range(..=address.column).next_back());
        format.map_or(&NumberFormat::Other, |(_, format)| format)
    }
}

fn find_attribute(tag: &BytesStart, name: &str) -> Option<String> {
    Some(tag.try_get_attribute(name).ok()??.normalized_value(XmlVersion::Implicit1_0).ok()?.into())
}

/// Reads the attribute `name` as a positive count, which is 1 by default.
fn read_count(tag: &BytesStart, name: &str) -> u32 {
    find_attribute(tag, name).and_then(|count| count.parse().ok()).unwrap_or(1).max(1)
}
