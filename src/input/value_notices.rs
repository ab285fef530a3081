//! Builds the notes, warnings and errors about a column's values.

use std::collections::HashMap;

use super::byte_source::make_file_changed_error;
use super::file_set::{BlockId, FileSet};
use super::inference::{CellPosition, Finding, FindingKind, InferredType, TypeStatistics};
use super::notices::format_type_option;
use super::reader::RawColumn;
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Context, Error, ErrorKind, Level, Notice, Result};
use crate::table::KeyWarning;
use crate::table::parse::{DecimalSeparator, LocaleNumber};

/// Maximum number of rows that are searched for two different cells with the same value.
const MAX_COLLISION_SEARCH_ROWS: usize = 20_000;

/// One column of a set of files.
pub struct ColumnReporter<'a> {
    pub file_set: &'a FileSet,
    pub blocks: &'a [BlockId],
    pub column: usize,
    pub context: &'a Context,
}

/// A cell that a message shows.
struct Example {
    /// Such as `sales.csv, line 7`.
    location: String,
    text: String,
}

/// Formats the `--null` option for `token`, quoted for the shell. Returns `None` if it cannot be shown in full.
fn format_null_option(token: &str) -> Option<String> {
    // A separate argument that begins with a dash would be parsed as an option.
    let separator = if token.starts_with('-') { '=' } else { ' ' };
    let is_shown_in_full = quote_value(token) == format!("'{token}'");
    is_shown_in_full.then(|| format!("--null{separator}'{}'", token.replace('\'', "'\\''")))
}

impl ColumnReporter<'_> {
    fn get_name(&self) -> &str {
        &self.file_set.columns[self.column].name
    }

    fn format_type_option(&self, ty: &str) -> String {
        format_type_option(self.get_name(), ty)
    }

    fn read_example(&self, position: CellPosition) -> Result<Example> {
        if !position.is_some() {
            return Ok(Example { location: self.file_set.name.clone(), text: String::new() });
        }
        let (block, row, mut text) = (self.blocks[position.block_index()], position.row_index(), String::new());
        self.file_set.read_block(block, &[self.column], self.context, |_, raw| {
            let RawColumn::Text(fields) = raw else { unreachable!("type inference only reports on text fields") };
            text = String::from_utf8_lossy(fields.get(row)).into();
            Ok(())
        })?;
        Ok(Example { location: self.file_set.format_location(block, row, self.context)?, text })
    }

    /// Returns the notices for `inferred`. An ambiguity that prevents a `--type` from applying is an error.
    pub fn collect_notices(&self, inferred: &InferredType) -> Result<Vec<Notice>> {
        let mut notices: Vec<Notice> =
            inferred.findings.iter().map(|&finding| self.make_notice(finding)).collect::<Result<_>>()?;
        if inferred.drops_trailing_zeros
            && let Some(cells) = self.describe_collision(inferred.format.decimal_separator.unwrap_or_default())?
        {
            let text = format!(
                "{}: column {} is read as numbers, so {cells} are equal; {} keeps them as written",
                self.file_set.name,
                quote_value(self.get_name()),
                self.format_type_option("TEXT")
            );
            notices.push(Notice { level: Level::Note, text });
        }
        Ok(notices)
    }

    fn make_notice(&self, Finding { kind, position }: Finding) -> Result<Notice> {
        let Example { location, text } = self.read_example(position)?;
        let (subject, value) = (format!("{location}: column {}", quote_value(self.get_name())), quote_value(&text));
        let (text_option, double_option) = (self.format_type_option("TEXT"), self.format_type_option("DOUBLE"));
        let make_notice = |level, predicate: String| Ok(Notice { level, text: format!("{subject} {predicate}") });
        let make_note = |predicate: String| make_notice(Level::Note, predicate);
        let accept_text = format!("to accept text, use {text_option}");
        let describe_non_conforming = |count: usize, kind: &str| {
            let values = match count {
                1 => value.clone(),
                _ => format!("{}, starting with {value}", pluralize(count as u64, "value")),
            };
            let null_hint = format_null_option(&text).map(|option| format!("to read that as NULL, use {option}; "));
            (format!("it contains {kind} except for {values}"), null_hint.unwrap_or_default() + &accept_text)
        };
        let order_hint = "use --dates dmy or --dates mdy";
        let (cause, hint) = match kind {
            FindingKind::FormattedNumbers => {
                return make_note(format!(
                    "is read as numbers, from values such as {value}; {text_option} keeps them as written"
                ));
            }
            FindingKind::CommaFromOtherColumn => {
                return make_note(format!(
                    "is read as numbers with a decimal comma, even {value}, because another column has one; \
                     --decimal . overrides this"
                ));
            }
            FindingKind::TokenAsNull => {
                return make_note(format!("has {value}, which is read as NULL; {text_option} keeps it as written"));
            }
            FindingKind::TextFormula => {
                return make_note(format!(
                    "has formulas such as {value}, which are read as their text; {text_option} keeps them as written"
                ));
            }
            FindingKind::OnlyNullTokens => {
                let null_option = format_null_option(&text).unwrap_or("--null".into());
                return make_note(format!(
                    "is read as text, because it has only values such as {value}; {null_option} makes them NULL"
                ));
            }
            FindingKind::AssumedDecimalPoint => {
                let reading = if text.contains('.') { "a fraction" } else { "an integer" };
                return make_notice(
                    Level::Warning,
                    format!(
                        "has {value}, which is read as {reading} but could have a decimal or a thousands separator; \
                         use --decimal . to confirm this, or --decimal , if the file has a decimal comma"
                    ),
                );
            }
            FindingKind::StoredAsString(ty) => (
                format!("{value} is stored as a string, unlike its other values"),
                format!("to convert them all, use {}; {accept_text}", self.format_type_option(&ty.to_string())),
            ),
            FindingKind::NonNumericValues(count) => describe_non_conforming(count, "numbers"),
            FindingKind::NonDateValues(count) => describe_non_conforming(count, "dates"),
            FindingKind::MixedDecimalSeparators => (
                format!("{value} has a different decimal separator from its other numbers"),
                format!("use one separator throughout the file; {accept_text}"),
            ),
            FindingKind::MixedDateOrders => (
                format!("{value} has a different day and month order from its other dates"),
                format!("use one order throughout the file; {accept_text}"),
            ),
            FindingKind::MixedTimeZones => (
                "only some of its timestamps have a UTC offset".into(),
                format!("cast the values explicitly; {accept_text}"),
            ),
            FindingKind::AmbiguousDecimalSeparator => (
                format!("{value} may have a decimal or a thousands separator"),
                "use --decimal , or --decimal . to set the decimal separator".into(),
            ),
            FindingKind::UnprovenDecimalComma => (
                format!("{value} may be a list or a number with a decimal comma"),
                format!("to read numbers, use --decimal , on this file; {accept_text}"),
            ),
            FindingKind::AmbiguousDateOrder => (format!("{value} may be day-first or month-first"), order_hint.into()),
            FindingKind::TwoDigitYears => (
                format!("{value} has a two-digit year"),
                format!("{order_hint} to read such years as 1969 to 2068; {accept_text}"),
            ),
            FindingKind::InexactAsDouble => (
                format!("it has floating-point numbers, and {value} would lose precision as a DOUBLE"),
                format!("to round it, use {double_option}; {accept_text}"),
            ),
            FindingKind::TooManyDigits => (
                "its numbers need more than 38 digits".into(),
                format!("to round them, use {double_option}; {accept_text}"),
            ),
        };
        if let Some(ty) = self.file_set.columns[self.column].overrides.ty {
            let message = format!("{subject} cannot be read as {ty}, because {cause}");
            return Err(Error::new(ErrorKind::Input, message).with_help(hint));
        }
        make_notice(Level::Warning, format!("is read as text, because {cause}; {hint}"))
    }

    /// Describes two cells that differ only in trailing zeros, or returns `None` if there are none. A long column is
    /// not searched to its end, and gets a general description.
    fn describe_collision(&self, decimal_separator: DecimalSeparator) -> Result<Option<String>> {
        let (mut first_cells, mut collision, mut remaining_rows) = (HashMap::new(), None, MAX_COLLISION_SEARCH_ROWS);
        for &block in self.blocks {
            let (row_count, _) = self.file_set.read_block(block, &[self.column], self.context, |_, raw| {
                let RawColumn::Text(fields) = raw else { return Ok(()) };
                collision = (0..fields.len().min(remaining_rows)).find_map(|row| {
                    let number = LocaleNumber::parse(fields.get(row), decimal_separator)?.to_decimal()?;
                    let scale = (0..=number.scale).find(|&scale| number.rescale(scale).is_some())?;
                    let text = String::from_utf8_lossy(fields.get(row));
                    let (first_scale, first_text) = first_cells
                        .entry((number.rescale(scale), scale))
                        .or_insert_with(|| (number.scale, text.to_string()));
                    (*first_scale != number.scale)
                        .then(|| format!("{} and {}", quote_value(first_text), quote_value(&text)))
                });
                Ok(())
            })?;
            if collision.is_some() || row_count > remaining_rows {
                return Ok(collision.or(Some("values that differ only in trailing zeros".into())));
            }
            remaining_rows -= row_count;
        }
        Ok(None)
    }

    /// Returns the warnings that apply if the column is used as a key.
    pub fn collect_key_warnings(
        &self,
        statistics: &TypeStatistics,
        inferred: &InferredType,
    ) -> Result<Vec<KeyWarning>> {
        let (file_name, name) = (&self.file_set.name, quote_value(self.get_name()));
        let (text_option, mut warnings) = (self.format_type_option("TEXT"), Vec::new());
        if self.file_set.columns[self.column].overrides.ty.is_some() {
            return Ok(warnings);
        }
        let dropped_text = [
            (inferred.drops_trailing_zeros, "trailing zeros, as 1.10 and 1.1 do"),
            (inferred.drops_plus_sign, "a plus sign, as +49 and 49 do"),
        ];
        for (_, difference) in dropped_text.into_iter().filter(|&(is_dropped, _)| is_dropped) {
            let text = format!(
                "{file_name}: the key {name} is read as numbers, so values that differ only in {difference}, are \
                 equal; if they are identifiers, use {text_option}"
            );
            warnings.push(KeyWarning { text, null_token: None });
        }
        if statistics.first_rounded.is_some() {
            let Example { location, text } = self.read_example(statistics.first_rounded)?;
            let text = format!(
                "{location}: the key {name} has {}, which looks like an identifier that a spreadsheet has rounded; \
                 export it again as text. To compare the values as written, use {text_option}",
                quote_value(&text)
            );
            warnings.push(KeyWarning { text, null_token: None });
        }
        let null_tokens = inferred.format.ty.is_text().then(|| statistics.markers.list_doubtful_tokens());
        for token in null_tokens.unwrap_or_default() {
            let text = format!(
                "{file_name}: the key {name} has '{token}', which matches '{token}' on the other side of the join; \
                 if it means a missing value, use {}; if it is text, use {text_option}",
                format_null_option(token).unwrap_or_default()
            );
            warnings.push(KeyWarning { text, null_token: Some(token) });
        }
        Ok(warnings)
    }

    /// Returns the error for the cell at `position`, which cannot be converted to the column's type.
    pub fn make_conversion_error(&self, position: CellPosition) -> Error {
        // An inferred type accepts every value that the file had, so without an override the file must have changed.
        let Some(ty) = self.file_set.columns[self.column].overrides.ty else {
            return make_file_changed_error(&self.file_set.name);
        };
        let make_error = |Example { location, text }| {
            let (value, name) = (quote_value(&text), quote_value(self.get_name()));
            let null_hint = format_null_option(&text).map(|option| format!(", or {option} to read it as NULL"));
            Error::new(ErrorKind::Input, format!("{location}: {value} in column {name} is not a valid {ty}"))
                .with_help(format!("use another --type{}", null_hint.unwrap_or_default()))
        };
        self.read_example(position).map_or_else(|error| error, make_error)
    }
}
