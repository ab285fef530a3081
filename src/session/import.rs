//! Appends a file's rows to an existing table without altering any value.

use std::sync::Arc;

use super::Session;
use super::collect::ArrowCollector;
use super::tables::get_visible_fields;
use crate::catalog::CatalogObject;
use crate::input::{CachePolicy, Options, Source};
use crate::runtime::message_format::{escape_control_chars, quote_value};
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::sql::{self, quote_identifier, quote_string_literal};
use crate::table::{Field, Type};

impl Session {
    /// Appends the rows of `path` to the table `name`.
    ///
    /// Columns are matched by name if every column of the file is in the table, and otherwise by position. A first row
    /// that contains none of the table's column names is treated as data.
    pub fn append(&mut self, name: &str, path: &str, options: &Options) -> Result<()> {
        let columns = self.columns(name)?;
        self.run_call(|session| {
            let is_declared = matches!(&session.catalog.get(name)?.object, CatalogObject::Stored(stored) if stored.has_declared_types);
            let (source, targets, match_clause) = match_columns(name, &columns, path, options, &session.context)?;
            let source = apply_target_types(source, &targets, is_declared, options, &session.context)?;
            let (table, file) = (quote_identifier(name), quote_string_literal(path));
            let insert = sql::parse(&format!("INSERT INTO {table} {match_clause} SELECT * FROM {file}"))?;
            lock(&session.files.by_path).insert(path.into(), Arc::new(source));
            let result =
                insert.into_iter().try_for_each(|parsed| session.execute_statement(parsed, &mut ArrowCollector::default()).map(drop));
            lock(&session.files.by_path).remove(path);
            result.map_err(Error::without_span)
        })
    }
}

/// An open file, and whether its first row is data rather than a header.
type OpenedFile = (Source, bool);

/// Opens `path`. Returns the file, the target in `columns` of each of its columns, and the INSERT clause that matches
/// them that way: `BY NAME`, or an empty string to match by position.
fn match_columns<'t>(
    table: &str,
    columns: &'t [Field],
    path: &str,
    options: &Options,
    context: &Context,
) -> Result<(OpenedFile, Vec<&'t Field>, &'static str)> {
    let find_target = |file_column: &Field| {
        columns.iter().find(|column| column.name.to_lowercase() == file_column.name.to_lowercase())
    };
    // Ignore type overrides for now: they refer to column names, which depend on whether there is a header.
    let untyped_options = Options { types: Vec::new(), header: true, ..options.clone() };
    let mut source = Source::open(path, &untyped_options, context)?;
    let header = get_visible_fields(&*source.get_table());
    let unknown_column = header.iter().find(|file_column| find_target(file_column).is_none());
    if let Some(unknown_column) = unknown_column.filter(|_| options.skip.is_none() && !options.no_header)
        && header.iter().any(|file_column| find_target(file_column).is_some())
    {
        let message = format!(
            "{path}: {} in its header is not a column of {}",
            quote_value(&unknown_column.name),
            escape_control_chars(table)
        );
        return Err(Error::new(ErrorKind::Name, message).with_help("to match columns by position, pass --skip 1"));
    }
    let no_header = options.no_header || unknown_column.is_some();
    if no_header {
        source = source.reopen(&Options { no_header, ..untyped_options }, context)?;
    }
    Ok(match get_visible_fields(&*source.get_table()).iter().map(find_target).collect() {
        Some(targets) => ((source, no_header), targets, "BY NAME"),
        None => ((source, no_header), columns.iter().collect(), ""),
    })
}

/// Reopens `source` with each column typed as its target, so that a value that does not fit is an error with a line
/// number. Unless `is_declared`, a column with a numeric target keeps its inferred type, and the table widens to it.
fn apply_target_types(
    (source, no_header): OpenedFile,
    targets: &[&Field],
    is_declared: bool,
    options: &Options,
    context: &Context,
) -> Result<Source> {
    let (mut options, mut widened_indices) = (Options { header: true, no_header, ..options.clone() }, Vec::new());
    for (column_index, (file_column, target)) in
        get_visible_fields(&*source.get_table()).into_iter().zip(targets).enumerate()
    {
        match target.ty {
            _ if options.types.iter().any(|(name, _)| name.eq_ignore_ascii_case(&file_column.name)) => {}
            Type::Null | Type::Interval => {}
            ty if ty.is_number() && !is_declared => widened_indices.push(column_index),
            ty => options.types.push((file_column.name, ty)),
        }
    }
    let source = source.reopen(&options, context)?;
    source.infer_types(&widened_indices, CachePolicy::Statement, context)?;
    let table = source.get_table();
    let Some(&column_index) = widened_indices.iter().find(|&&column_index| table.fields()[column_index].ty.is_text())
    else {
        return Ok(source);
    };
    let (column_name, target) = (escape_control_chars(&table.fields()[column_index].name), targets[column_index]);
    let message = format!(
        "{}: column '{column_name}' is text, but the table has numbers in {}",
        source.path(),
        quote_value(&target.name)
    );
    Err(Error::new(ErrorKind::Input, message).with_help(format!(
        "to read 007 as 7, pass --type '{column_name}={}'; to keep it, load the table again with that column as TEXT",
        target.ty
    )))
}
