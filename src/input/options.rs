//! User-specified options for reading a file, and the table that names them on the command line and in SQL.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use encoding_rs::Encoding;

use crate::runtime::message_format::{find_closest_name, quote_value};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::Type;
use crate::table::parse::{self, DateOrder, DecimalSeparator};

/// Describes one input option.
#[derive(Debug, Clone, Copy)]
pub struct OptionSpec {
    /// The name on the command line. In SQL, its hyphens are underscores.
    pub name: &'static str,
    /// The placeholder for the value in help text, or `None` for a flag.
    pub value_name: Option<&'static str>,
    pub help: &'static str,
    /// DuckDB's names for the option, which SQL also accepts.
    pub sql_aliases: &'static [&'static str],
}

impl OptionSpec {
    const fn flag(name: &'static str, help: &'static str) -> Self {
        Self { name, value_name: None, help, sql_aliases: &[] }
    }

    const fn valued(name: &'static str, value_name: &'static str, help: &'static str) -> Self {
        Self { value_name: Some(value_name), ..Self::flag(name, help) }
    }

    const fn with_aliases(self, sql_aliases: &'static [&'static str]) -> Self {
        Self { sql_aliases, ..self }
    }
}

/// Every input option, in the order of `--help`.
pub const OPTION_SPECS: &[OptionSpec] = &[
    OptionSpec::valued("encoding", "NAME", "Such as windows-1252 or shift_jis, if not UTF-8 or UTF-16"),
    OptionSpec::valued("delimiter", "TEXT", "Any text, tab or whitespace; , ; | and tab are detected")
        .with_aliases(&["delim", "sep"]),
    OptionSpec::valued("quote", "CHAR", "The character that encloses a field"),
    OptionSpec::valued("escape", "CHAR", "The character that escapes a quote inside quotes"),
    OptionSpec::flag("no-quotes", "Treat quotes as ordinary characters"),
    OptionSpec::valued("comment", "TEXT", "Skip lines that start with TEXT; '' for none"),
    OptionSpec::flag("header", "The first row is a header, even if it looks like data"),
    OptionSpec::flag("no-header", "The first row is data; the columns are column1, column2…"),
    OptionSpec::valued("skip", "N", "Lines to skip before the header"),
    OptionSpec::valued("skip-lines", "LINES", "Lines to skip anywhere, such as 2,7-9 or 40-"),
    OptionSpec::valued("skip-footer", "N", "Rows to drop from the end"),
    OptionSpec::flag("keep-all-rows", "Read totals, repeated headers and the like as data"),
    OptionSpec::valued("rejects", "FILE", "Write rows with the wrong number of fields to FILE"),
    OptionSpec::valued("sheet", "SHEET", "A workbook's sheet, by name or number"),
    OptionSpec::valued("json-path", "PATH", "Where a JSON document has its rows, such as data.items"),
    OptionSpec::valued("null", "TEXT", "Text that means NULL; may be repeated").with_aliases(&["nullstr"]),
    OptionSpec::valued("dates", "dmy|mdy", "The order of a date like 03/04/2026"),
    OptionSpec::valued("decimal", ",|.", "The decimal separator").with_aliases(&["decimal_separator"]),
    OptionSpec::valued("type", "COLUMN=TYPE", "Override a column's type; may be repeated").with_aliases(&[
        "types",
        "dtypes",
        "column_types",
    ]),
    OptionSpec::flag("all-text", "Read every column as text").with_aliases(&["all_varchar"]),
    OptionSpec::flag("filename", "Add a column filename, with the path of each row's file"),
];

/// DuckDB's names for what joinsh always does. SQL accepts them with the value `true`.
const DEFAULT_BEHAVIORS: [&str; 2] = ["union_by_name", "auto_detect"];

/// Options for reading a file. Anything left unset is detected from the file.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Options {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    /// A delimiter of several bytes, or `whitespace` for any run of spaces and tabs. `delimiter` takes precedence.
    pub long_delimiter: Option<String>,
    pub quote: Option<u8>,
    /// The byte that escapes a quote inside quotes.
    pub escape: Option<u8>,
    /// Treats quotes as ordinary characters.
    pub no_quotes: bool,
    /// The prefix of a comment line. An empty prefix disables comments.
    pub comment: Option<String>,
    /// Reads the first row as a header, whatever it contains. `no_header` takes precedence.
    pub header: bool,
    pub no_header: bool,
    /// Number of lines to skip before the header.
    pub skip: Option<usize>,
    /// The 1-based numbers of lines to skip anywhere in the file.
    pub skip_lines: Vec<RangeInclusive<u64>>,
    /// Number of non-blank rows to drop from the end.
    pub skip_footer: usize,
    /// Disables the check for rows that are not data.
    pub keep_all_rows: bool,
    /// The file that receives the rows with the wrong number of fields.
    pub rejects: Option<PathBuf>,
    /// The keys that lead to the rows of a JSON document, separated by dots.
    pub json_path: Option<String>,
    /// The workbook sheet to read, by name or by 1-based index.
    pub sheet: Option<String>,
    /// Strings that are read as NULL in every column.
    pub nulls: Vec<String>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalSeparator>,
    /// Type overrides, by column name. A later entry overrides an earlier one.
    pub types: Vec<(String, Type)>,
    /// Number of leading entries of `types` that apply to several files, and so may name columns that this file lacks.
    pub shared_types: usize,
    pub all_text: bool,
    /// Exposes the hidden column `_file` as `filename`.
    pub filename: bool,
}

impl Options {
    /// Applies the option `--name value`. A flag is cleared by the value `false`, and set by any other.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let make_value_error = |expected: &str| {
            Error::new(ErrorKind::Syntax, format!("--{name} takes {expected}, not {}", quote_value(value)))
        };
        let parse_count = || value.parse().map_err(|_| make_value_error("a number of lines"));
        let parse_char = || match value.as_bytes() {
            &[byte] if byte.is_ascii_graphic() => Ok(byte),
            _ => Err(make_value_error("one ASCII character")),
        };
        let is_enabled = value != "false";
        match name {
            "encoding" => {
                let encoding = parse_encoding(value);
                self.encoding =
                    Some(encoding.ok_or_else(|| make_value_error("a name such as windows-1252 or shift_jis"))?);
            }
            "delimiter" => {
                (self.delimiter, self.long_delimiter) = match value.as_bytes() {
                    b"tab" | b"TAB" | b"\\t" => (Some(b'\t'), None),
                    b"space" => (Some(b' '), None),
                    b"\\x01" => (Some(0x01), None),
                    b"\\x1f" => (Some(0x1f), None),
                    bytes if bytes.is_empty() || bytes.iter().any(|byte| b"\"\r\n\0".contains(byte)) => {
                        return Err(make_value_error("tab, whitespace, or text without quotes and line breaks"));
                    }
                    &[byte] => (Some(byte), None),
                    _ => (None, Some(value.into())),
                };
            }
            "quote" if value.is_empty() => self.no_quotes = true,
            "quote" => (self.quote, self.no_quotes) = (Some(parse_char()?), false),
            "escape" if value.is_empty() => self.escape = Some(self.quote.unwrap_or(b'"')),
            "escape" => self.escape = Some(parse_char()?),
            "no-quotes" => self.no_quotes = is_enabled,
            "comment" if value.contains(['\r', '\n']) => return Err(make_value_error("text without line breaks")),
            "comment" => self.comment = Some(value.into()),
            "header" => (self.header, self.no_header) = (is_enabled, !is_enabled),
            "no-header" => (self.header, self.no_header) = (!is_enabled, is_enabled),
            "skip-lines" => {
                let ranges: Option<Vec<_>> = value.split(',').map(parse_line_range).collect();
                self.skip_lines.extend(ranges.ok_or_else(|| make_value_error("line numbers such as 2,7-9 or 40-"))?);
            }
            "keep-all-rows" => self.keep_all_rows = is_enabled,
            "rejects" if value.is_empty() => return Err(make_value_error("a path")),
            "rejects" => self.rejects = Some(value.into()),
            "json-path" => self.json_path = Some(value.into()),
            "filename" => self.filename = is_enabled,
            "skip" => self.skip = Some(parse_count()?),
            "skip-footer" => self.skip_footer = parse_count()?,
            "sheet" => self.sheet = Some(value.into()),
            "null" => self.nulls.push(value.into()),
            "dates" => {
                self.dates = Some(match value.to_ascii_lowercase().as_str() {
                    "dmy" => DateOrder::DayFirst,
                    "mdy" => DateOrder::MonthFirst,
                    _ => return Err(make_value_error("dmy or mdy")),
                });
            }
            "decimal" => {
                self.decimal = Some(match value {
                    "." => DecimalSeparator::Point,
                    "," => DecimalSeparator::Comma,
                    _ => return Err(make_value_error("',' or '.'")),
                });
            }
            "type" => {
                let (column, ty) = value.rsplit_once('=').ok_or_else(|| make_value_error("COLUMN=TYPE"))?;
                let expected_types = "a type such as BIGINT, DECIMAL(9,2), DOUBLE, TEXT, DATE or INTERVAL after the =";
                let ty = parse::parse_type_name(ty).ok_or_else(|| make_value_error(expected_types))?;
                self.types.push((column.trim().into(), ty));
            }
            "all-text" => self.all_text = is_enabled,
            _ => return Err(Error::new(ErrorKind::Name, format!("there is no input option --{name}"))),
        }
        if self.delimiter.is_some() && [self.quote, self.escape].contains(&self.delimiter) {
            return Err(Error::new(ErrorKind::Syntax, "--delimiter must differ from --quote and --escape"));
        }
        Ok(())
    }

    /// Applies the named argument `name = value` of a SQL function such as `read_csv`.
    pub fn set_from_sql(&mut self, name: &str, value: &str) -> Result<()> {
        let (name, to_sql_name) = (name.to_lowercase(), |spec: &OptionSpec| spec.name.replace('-', "_"));
        let make_error = |expected: &str| {
            Error::new(ErrorKind::Syntax, format!("{name} takes {expected}, not {}", quote_value(value)))
        };
        let flag_value = parse::parse_boolean(value.as_bytes());
        if DEFAULT_BEHAVIORS.contains(&name.as_str()) {
            return if flag_value == Some(true) { Ok(()) } else { Err(make_error("only true")) };
        }
        match OPTION_SPECS.iter().find(|spec| to_sql_name(spec) == name || spec.sql_aliases.contains(&name.as_str())) {
            Some(spec @ OptionSpec { value_name: Some(_), .. }) => self.set(spec.name, value),
            Some(spec) => self.set(spec.name, &flag_value.ok_or_else(|| make_error("true or false"))?.to_string()),
            None => {
                let names: Vec<String> = OPTION_SPECS.iter().map(to_sql_name).collect();
                let aliases = OPTION_SPECS.iter().flat_map(|spec| spec.sql_aliases).copied();
                let help = match find_closest_name(&name, names.iter().map(String::as_str).chain(aliases)) {
                    Some(closest_name) => format!("did you mean {closest_name}?"),
                    None => format!("the options are {}", names.join(", ")),
                };
                Err(Error::new(ErrorKind::Name, format!("there is no input option {}", quote_value(&name)))
                    .with_help(help))
            }
        }
    }

    pub(super) fn is_line_skipped(&self, line: u64) -> bool {
        self.skip_lines.iter().any(|lines| lines.contains(&line))
    }
}

/// Parses `7`, `7-9`, or `7-`, which extends to the end of the file.
fn parse_line_range(text: &str) -> Option<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = first.trim().parse().ok()?;
    let last = if last.trim().is_empty() { u64::MAX } else { last.trim().parse().ok()? };
    (1..=last).contains(&first).then_some(first..=last)
}

/// Looks up an encoding by its WHATWG label, or by a common Python or Windows alias.
fn parse_encoding(name: &str) -> Option<&'static Encoding> {
    let name = name.to_ascii_lowercase().replace('_', "-");
    Encoding::for_label_no_replacement(match name.as_str() {
        "cp932" => b"shift_jis",
        "cp936" => b"gbk",
        "cp949" => b"euc-kr",
        "cp950" => b"big5",
        "cp874" => b"windows-874",
        "latin-1" => b"latin1",
        "mac-roman" | "macroman" => b"macintosh",
        "utf-8-sig" => b"utf-8",
        "utf16" | "utf-16-le" => b"utf-16le",
        "utf-16-be" => b"utf-16be",
        label => label.as_bytes(),
    })
}
