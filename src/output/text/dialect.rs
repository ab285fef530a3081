//! The differences between the text formats: the prologue of a result, and the separators between cells.

use super::escape::{Delimited, Escaper, Json, Markdown};
use crate::output::sink::deduplicate_names;
use crate::output::{Format, Style};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Field, Type, formula_guard};

pub(super) struct Dialect {
    family: Family,
    pub(super) escaper: Box<dyn Escaper>,
    pub(super) has_decimal_comma: bool,
    /// Whether text that a spreadsheet would evaluate gets a [`formula_guard`].
    pub(super) guards_formulas: bool,
}

#[derive(PartialEq)]
enum Family {
    Delimited { delimiter: String },
    Json { is_array: bool },
    Markdown,
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

impl Dialect {
    /// Returns the dialect of `format`, which must be a text format.
    ///
    /// `is_single_column_file` makes CSV also quote the other common delimiters: if a reader could split the rows on one,
    /// it would mistake the single-name header for a title line.
    pub(super) fn new(format: Format, style: &Style, is_single_column_file: bool) -> Result<Self> {
        let build = |family, escaper| Self { family, escaper, has_decimal_comma: false, guards_formulas: false };
        let delimiter = style.delimiter.as_deref().unwrap_or(if format == Format::Tsv { "\t" } else { "," });
        Ok(match format {
            Format::Json | Format::JsonLines => {
                build(Family::Json { is_array: format == Format::Json }, Box::new(Json))
            }
            Format::Markdown => build(Family::Markdown, Box::new(Markdown)),
            _ if delimiter.is_empty() || delimiter.contains(['"', '\r', '\n']) => {
                let message =
                    format!("the delimiter {} is empty, or contains a quote or a line break", quote_value(delimiter));
                return Err(Error::new(ErrorKind::Value, message));
            }
            _ => {
                // A field without the delimiter's first byte cannot contain the delimiter, or the start of one.
                let first_byte = delimiter.as_bytes()[0];
                let escaper: Box<dyn Escaper> = match is_single_column_file && format == Format::Csv {
                    true => Box::new(Delimited([first_byte, b',', b';', b'|', b'\t'])),
                    false => Box::new(Delimited([first_byte])),
                };
                let family = Family::Delimited { delimiter: delimiter.into() };
                Self { family, escaper, has_decimal_comma: style.decimal_comma, guards_formulas: style.bom }
            }
        })
    }

    /// Returns whether formatted values of `ty`, which is not text, may need a decimal comma, quotes or a formula guard.
    pub(super) fn needs_rewriting(&self, ty: Type) -> bool {
        let Family::Delimited { delimiter } = &self.family else { return false };
        let may_contain_delimiter = delimiter.starts_with(|c: char| c.is_ascii_alphanumeric() || " +-.:".contains(c));
        may_contain_delimiter
            || self.has_decimal_comma && ty.is_number() && ty != Type::BigInt
            || self.guards_formulas && ty == Type::Interval
    }

    /// Returns whether `text` must be written with [`Self::write_guarded`].
    pub(super) fn needs_guard(&self, text: &[u8]) -> bool {
        self.guards_formulas && formula_guard::is_required(text)
    }

    /// Appends `text` to `out`, in quotes and after a formula guard.
    pub(super) fn write_guarded(&self, text: &[u8], out: &mut Vec<u8>) {
        self.escaper.write_escaped(&[&[formula_guard::PREFIX], text].concat(), out);
    }

    pub(super) fn is_delimited(&self) -> bool {
        matches!(self.family, Family::Delimited { .. })
    }

    pub(super) fn is_json(&self) -> bool {
        matches!(self.family, Family::Json { .. })
    }

    /// Returns the text before each cell of a row, and after the last cell. Only the first entry can be empty.
    pub(super) fn build_separators(&self, fields: &[Field]) -> Vec<Vec<u8>> {
        let (first, inner, last): (&[u8], &[u8], &[u8]) = match &self.family {
            Family::Delimited { delimiter } => (b"", delimiter.as_bytes(), b"\n"),
            Family::Json { is_array: true } => (b"\n{", b",", b"},"),
            Family::Json { is_array: false } => (b"{", b",", b"}\n"),
            Family::Markdown => (b"| ", b" | ", b" |\n"),
        };
        let mut separators = vec![inner.to_vec(); fields.len()];
        separators.iter_mut().take(1).for_each(|separator| *separator = first.to_vec());
        if self.is_json() {
            for (separator, field) in separators.iter_mut().zip(deduplicate_names(fields)) {
                self.escaper.write(field.name.as_bytes(), separator);
                separator.push(b':');
            }
        }
        separators.push(last.to_vec());
        separators
    }

    pub(super) fn format_null(&self, style: &Style) -> Vec<u8> {
        let mut null = Vec::new();
        if self.is_json() {
            null.extend(b"null");
        } else if !style.null_text.is_empty() {
            self.escaper.write(style.null_text.as_bytes(), &mut null);
        }
        null
    }

    /// Returns the text before the rows of a result. `is_start_of_output` is true if nothing has been written yet.
    pub(super) fn format_prologue(&self, fields: &[Field], style: &Style, is_start_of_output: bool) -> Vec<u8> {
        let mut out = Vec::new();
        match self.family {
            Family::Json { is_array } => out.extend(is_array.then_some(b'[')),
            Family::Delimited { .. } => {
                if style.bom && is_start_of_output {
                    out.extend(BYTE_ORDER_MARK.as_bytes());
                }
                if style.headers {
                    self.write_header(fields, &mut out, |name| is_ambiguous_header(name, fields.len()));
                }
            }
            Family::Markdown => {
                out.extend((!is_start_of_output).then_some(b'\n'));
                if style.headers {
                    self.write_header(fields, &mut out, |_| false);
                    let delimiter_row =
                        fields.iter().map(|field| if field.ty.is_number() { "| --: " } else { "| --- " });
                    out.extend(delimiter_row.chain(["|\n"]).flat_map(str::bytes));
                }
            }
        }
        out
    }

    fn write_header(&self, fields: &[Field], out: &mut Vec<u8>, must_quote: impl Fn(&str) -> bool) {
        for (index, separator) in self.build_separators(fields).iter().enumerate() {
            out.extend(separator);
            match fields.get(index) {
                Some(field) if self.needs_guard(field.name.as_bytes()) => {
                    self.write_guarded(field.name.as_bytes(), out)
                }
                Some(field) if must_quote(&field.name) => self.escaper.write_escaped(field.name.as_bytes(), out),
                Some(field) => self.escaper.write(field.name.as_bytes(), out),
                None => {}
            }
        }
    }
}

/// Returns whether `name`, unquoted in a header of `column_count` columns, could make a reader misdetect the separator
/// or misinterpret the first bytes of the file.
fn is_ambiguous_header(name: &str, column_count: usize) -> bool {
    let is_plausible_separator = |separator| name.matches(separator).count() >= (column_count - 1).max(1);
    [',', ';', '\t', '|'].into_iter().any(is_plausible_separator)
        || [" ", "sep=", BYTE_ORDER_MARK].iter().any(|prefix| name.starts_with(prefix))
}
