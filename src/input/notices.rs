//! Builds the notes and warnings about a file's rows and the names of its columns.

use std::collections::BTreeMap;

use super::file_set::{FileColumn, FileSet};
use super::source_file::SourceFile;
use crate::runtime::message_format::{escape_control_chars, pluralize, quote_value};
use crate::runtime::{Level, Notice};
use crate::table::Type;

/// Maximum number of row notices across all files of a glob.
const MAX_ROW_NOTICES: usize = 8;

/// Formats a `--type` option for `column`, quoted for the shell if necessary.
pub fn format_type_option(column: &str, ty: &str) -> String {
    let is_shell_safe = column.chars().chain(ty.chars()).all(|c| c.is_alphanumeric() || c == '_');
    let column = escape_control_chars(column);
    if is_shell_safe {
        format!("--type {column}={ty}")
    } else {
        format!("--type '{}={ty}'", column.replace('\'', "'\\''"))
    }
}

/// Returns the row notices of all files, followed by `extra_notices`.
pub fn collect_row_notices(file_set: &FileSet, extra_notices: Vec<Notice>) -> Vec<Notice> {
    let notices = file_set.files.iter().flat_map(|file| file.reader.collect_notices());
    limit_notices(file_set, notices.chain(extra_notices).collect())
}

/// Returns the notices of each file's reader about `column`.
pub fn collect_reader_notices(file_set: &FileSet, column: usize) -> Vec<Notice> {
    let name = &file_set.columns[column].name;
    let collect = |file: &SourceFile| Some(file.reader.collect_column_notices(file.find_local_index(column)?, name));
    let notices = file_set.files.iter().filter_map(collect).flatten();
    limit_notices(file_set, notices.chain(make_mixed_offsets_notice(file_set, column)).collect())
}

/// Returns a warning if the files declare different UTC offsets for `column`, which is then read in UTC.
fn make_mixed_offsets_notice(file_set: &FileSet, column: usize) -> Option<Notice> {
    let FileColumn { name, overrides, .. } = &file_set.columns[column];
    let get_type = |file: &SourceFile| {
        let local_index = file.find_local_index(column).filter(|&index| !file.reader.is_all_null(index))?;
        file.reader.get_declared_type(local_index).filter(|ty| matches!(ty, Type::TimestampTz { .. }))
    };
    let mut types = file_set.files.iter().filter_map(get_type);
    let first_type = types.next().filter(|_| overrides.ty.is_none())?;
    let text = format!(
        "{}: column {} has its dates and hours in UTC, because its offset differs between files; {} reads local \
         times; {} accepts UTC",
        file_set.name,
        quote_value(name),
        format_type_option(name, "TIMESTAMP"),
        format_type_option(name, "TIMESTAMPTZ")
    );
    types.any(|ty| ty != first_type).then_some(Notice { level: Level::Warning, text })
}

/// Truncates `notices` if there are too many. Warnings take priority.
fn limit_notices(file_set: &FileSet, mut notices: Vec<Notice>) -> Vec<Notice> {
    if notices.len() > MAX_ROW_NOTICES {
        notices.sort_by_key(|notice| notice.level == Level::Note);
        let omitted = notices.split_off(MAX_ROW_NOTICES - 1);
        let text =
            format!("{}: {} of this kind omitted", file_set.name, pluralize(omitted.len() as u64, "more message"));
        notices.push(Notice { level: omitted[0].level, text });
    }
    notices
}

/// Returns a note for each name that the header of the first file gives to several columns, including one of `columns`.
pub fn make_duplicate_name_notices(file_set: &FileSet, columns: &[usize]) -> Vec<Notice> {
    let file = &file_set.files[0];
    let mut columns_by_name: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for &(column, local_index) in &file.column_mapping {
        columns_by_name.entry(file.reader.column_names()[local_index].trim().to_lowercase()).or_default().push(column);
    }
    let is_used = |column: &usize| columns.binary_search(column).is_ok();
    columns_by_name.retain(|name, namesakes| !name.is_empty() && namesakes.len() > 1 && namesakes.iter().any(is_used));
    let make_note = |namesakes: Vec<usize>| {
        let [first_name, second_name] = [0, 1].map(|index| quote_value(&file_set.columns[namesakes[index]].name));
        let text = format!(
            "{}: {} columns are named {first_name}; the second is read as {second_name}",
            file.name(),
            namesakes.len()
        );
        Notice { level: Level::Note, text }
    };
    columns_by_name.into_values().take(MAX_ROW_NOTICES).map(make_note).collect()
}

/// Returns a note if some files of a glob lack `column`.
pub fn make_missing_column_notice(file_set: &FileSet, column: usize) -> Option<Notice> {
    let mut files_without_column = file_set.files.iter().filter(|file| file.find_local_index(column).is_none());
    let (first_file_name, name) = (files_without_column.next()?.name(), quote_value(&file_set.columns[column].name));
    let file_count = pluralize(1 + files_without_column.count() as u64, "file");
    let text = format!(
        "{}: column {name} is missing from {file_count}, such as {first_file_name}, and is NULL there",
        file_set.name
    );
    Some(Notice { level: Level::Note, text })
}
