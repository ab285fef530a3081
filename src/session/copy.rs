//! Executes `COPY … TO`.

use std::path::Path;

use super::{Outcome, Session};
use crate::output::{Destination, Format, Style};
use crate::plan::Query;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result, expand_home};
use crate::sql::CopyTo;

impl Session {
    /// Sets whether `COPY … TO` writes CSV and TSV files for Excel, as [`Style::bom`] does.
    pub(crate) fn set_copy_bom(&mut self, bom: bool) {
        self.copies_with_bom = bom;
    }

    pub(super) fn copy_to(&mut self, copy: CopyTo, query: Query) -> Result<Outcome> {
        #[cfg(fuzzing)]
        super::fuzzing::deny_file_access()?;
        let path = expand_home(&copy.path);
        let format = choose_format(&copy, &path)?;
        let previous_sheet = self.copied_sheets.get(&path);
        if let Some((previous, name)) = previous_sheet.zip(copy.sheet_name.as_ref()).filter(|(old, new)| old != new) {
            self.context.warn(format!(
                "COPY replaces all of {}, so its sheet {} is lost; to keep it beside {}, use .output and .sheet",
                copy.path,
                quote_value(previous),
                quote_value(name)
            ))?;
        }
        let style = Style {
            headers: copy.has_header.unwrap_or(true),
            null_text: copy.null_text.unwrap_or_default(),
            bom: self.copies_with_bom,
            delimiter: copy.delimiter,
            decimal_comma: copy.has_decimal_comma,
            sheet_name: copy.sheet_name.clone(),
        };
        let mut sink = Destination::create_file(&path)?.into_sink(format, style);
        let rows = self.execute_query(query, &mut *sink)?;
        sink.commit()?;
        self.copied_sheets.extend(copy.sheet_name.map(|name| (path, name)));
        Ok(Outcome::Copied { path: copy.path, rows })
    }
}

/// Returns the format that `copy` names, or else that of `path`. Fails if `copy` has an option of another format.
fn choose_format(copy: &CopyTo, path: &Path) -> Result<Format> {
    let format = match &copy.format {
        None => Format::from_path(path).unwrap_or(Format::Csv),
        Some(name) => Format::from_name(name).ok_or_else(|| {
            Error::unsupported(format_args!("the format {}", quote_value(name)))
                .with_help("the formats are csv, tsv, json, jsonl, markdown, parquet and xlsx")
        })?,
    };
    let is_delimited = matches!(format, Format::Csv | Format::Tsv);
    let problem = if copy.delimiter.is_some() && !is_delimited {
        "DELIMITER applies only to CSV and TSV"
    } else if copy.has_decimal_comma && !is_delimited {
        "DECIMAL applies only to CSV and TSV"
    } else if copy.sheet_name.is_some() && format != Format::Xlsx {
        "SHEET applies only to xlsx"
    } else {
        return Ok(format);
    };
    Err(Error::new(ErrorKind::Value, format!("cannot write {}: the option {problem}", copy.path)))
}
