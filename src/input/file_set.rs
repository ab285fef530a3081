//! Combines one or more files into a single table, matching their columns by name.

use std::collections::HashMap;

use super::header::normalize_column_names;
use super::inference::TypeOverrides;
use super::raw_fields::{RawFields, RawFieldsBuilder};
use super::reader::{RawColumn, Reader};
use super::source_file::SourceFile;
use super::{MAX_COLUMNS, Options};
use crate::runtime::message_format::{find_closest_name, format_thousands, quote_value};
use crate::runtime::{Context, Error, ErrorKind, Result, parallel};
use crate::table::{Column, Type, format};

/// Identifies one block of one file in a [`FileSet`].
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct BlockId {
    pub file_index: usize,
    pub block_index: usize,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct FileColumn {
    pub name: String,
    pub overrides: TypeOverrides,
    /// The type that every file declares, unless an option overrides it. If `None`, the column is read as raw fields.
    pub declared_type: Option<Type>,
}

#[derive(Debug, Clone)]
pub struct FileSet {
    /// The path or glob pattern.
    pub name: String,
    pub files: Vec<SourceFile>,
    pub columns: Vec<FileColumn>,
    pub options: Options,
}

impl FileSet {
    pub fn new(name: &str, mut files: Vec<SourceFile>, options: &Options) -> Result<Self> {
        let overrides = TypeOverrides {
            ty: options.all_text.then_some(Type::TEXT),
            decimal_separator: options.decimal,
            date_order: options.dates,
        };
        let mut columns: Vec<FileColumn> = Vec::new();
        let mut indices_by_name: HashMap<String, usize> = HashMap::new();
        // Whether each column has had a value, and not only NULLs, in the files so far.
        let mut has_values: Vec<bool> = Vec::new();
        for file_index in 0..files.len() {
            let (previous_files, [file, ..]) = files.split_at_mut(file_index) else {
                unreachable!("the file index is in bounds")
            };
            file.column_mapping = match previous_files
                .last()
                .filter(|previous| previous.reader.column_names() == file.reader.column_names())
            {
                Some(previous) => previous.column_mapping.clone(),
                None => {
                    let map_column = |(local_index, name): (usize, String)| {
                        let column_index = *indices_by_name.entry(name.to_lowercase()).or_insert_with(|| {
                            columns.push(FileColumn {
                                name,
                                overrides,
                                declared_type: file.reader.get_declared_type(local_index),
                            });
                            columns.len() - 1
                        });
                        (column_index, local_index)
                    };
                    normalize_column_names(file.reader.column_names()).into_iter().enumerate().map(map_column).collect()
                }
            };
            file.column_mapping.sort_unstable();
            has_values.resize(columns.len(), false);
            for &(column_index, local_index) in
                file.column_mapping.iter().filter(|pair| !file.reader.is_all_null(pair.1))
            {
                let ty = file.reader.get_declared_type(local_index);
                let is_first = !std::mem::replace(&mut has_values[column_index], true);
                let column = &mut columns[column_index];
                column.declared_type = ty.filter(|_| is_first || ty == column.declared_type);
            }
            if columns.len() > MAX_COLUMNS {
                let limit = format_thousands(MAX_COLUMNS as u64);
                return Err(Error::new(ErrorKind::Limit, format!("{name} has more than the limit of {limit} columns")));
            }
        }
        if columns.is_empty() {
            return Err(Error::new(ErrorKind::Input, format!("{name} is empty: it has no columns and no rows")));
        }
        for (option_index, (column, ty)) in options.types.iter().enumerate() {
            match indices_by_name.get(&column.to_lowercase()) {
                Some(&column_index) => columns[column_index].overrides.ty = Some(*ty),
                None if option_index < options.shared_types => {}
                None => return Err(make_unknown_column_error(name, column, &columns)),
            }
        }
        for FileColumn { overrides, declared_type, .. } in &mut columns {
            declared_type.take_if(|ty| {
                overrides.ty.is_some_and(|override_type| override_type != *ty)
                    || ty.is_text() && !options.nulls.is_empty()
            });
        }
        Ok(Self { name: name.into(), files, columns, options: options.clone() })
    }

    pub fn list_blocks(&self, context: &Context) -> Result<Vec<BlockId>> {
        let block_counts = parallel::map_each(&self.files, |file| file.reader.count_blocks(context))?;
        let list_file_blocks =
            |(file_index, block_count)| (0..block_count).map(move |block_index| BlockId { file_index, block_index });
        Ok(block_counts.into_iter().enumerate().flat_map(list_file_blocks).collect())
    }

    pub fn get_reader(&self, block: BlockId) -> &dyn Reader {
        &*self.files[block.file_index].reader
    }

    /// Reads `columns` of `block`, which must be distinct, and passes each to `convert`. Returns the row count and one
    /// result per column, which is `None` if the block's file has no values in that column.
    pub fn read_block<T>(
        &self,
        block: BlockId,
        columns: &[usize],
        context: &Context,
        mut convert: impl FnMut(usize, RawColumn) -> Result<T>,
    ) -> Result<(usize, Vec<Option<T>>)> {
        context.check_cancelled()?;
        let file = &self.files[block.file_index];
        let (output_indices, local_indices): (Vec<usize>, Vec<usize>) = columns
            .iter()
            .enumerate()
            .filter_map(|(output_index, &column)| Some((output_index, file.find_local_index(column)?)))
            .filter(|&(_, local_index)| !file.reader.is_all_null(local_index))
            .unzip();
        let mut results: Vec<Option<T>> = columns.iter().map(|_| None).collect();
        let mut remaining_columns = output_indices.iter().zip(&local_indices);
        let row_count = file.read_block(block.block_index, &local_indices, context, &mut |raw| {
            let (&output_index, &local_index) = remaining_columns.next().expect("each column is visited once");
            let column = columns[output_index];
            results[output_index] = Some(match (raw, file.reader.get_declared_type(local_index)) {
                (RawColumn::Typed(values), Some(ty)) if self.columns[column].declared_type.is_none() => self
                    .apply_null_tokens(format_as_fields(&values.decode(), ty).as_fields(), |raw| {
                        convert(column, raw)
                    })?,
                (RawColumn::Text(fields), _) => self.apply_null_tokens(fields, |raw| convert(column, raw))?,
                (typed, _) => convert(column, typed)?,
            });
            Ok(())
        })?;
        Ok((row_count, results))
    }

    /// Calls `visit` with `fields`, after replacing those that match a `--null` token with NULL.
    fn apply_null_tokens<T>(&self, fields: RawFields, visit: impl FnOnce(RawColumn) -> T) -> T {
        if self.options.nulls.is_empty() {
            return visit(RawColumn::Text(fields));
        }
        let is_null = |row| self.options.nulls.iter().any(|null_token| null_token.as_bytes() == fields.get(row));
        fields.with_nulls(is_null, |fields| visit(RawColumn::Text(fields)))
    }

    pub fn format_location(&self, block: BlockId, row: usize, context: &Context) -> Result<String> {
        let line = self.files[block.file_index].read_line_numbers(block.block_index, context)?.decode().as_ints()[row];
        Ok(format!("{}, line {line}", self.files[block.file_index].name()))
    }
}

/// Formats typed values as raw fields, for a column whose declared type is overridden or differs between files.
fn format_as_fields(column: &Column, ty: Type) -> RawFieldsBuilder {
    let (mut fields, mut text) = (RawFieldsBuilder::default(), Vec::new());
    for row in 0..column.len() {
        text.clear();
        if column.is_null(row) {
            fields.push_null();
            continue;
        }
        format::write_value(&mut text, &column.values, row, ty);
        if ty.is_text() { fields.push_string(&text) } else { fields.push_value(&text) }
    }
    fields
}

fn make_unknown_column_error(file_name: &str, column: &str, columns: &[FileColumn]) -> Error {
    let error =
        Error::new(ErrorKind::Name, format!("--type column {} does not exist in {file_name}", quote_value(column)));
    match find_closest_name(column, columns.iter().map(|column| column.name.as_str())) {
        Some(closest_name) => error.with_help(format!("did you mean {}?", quote_value(closest_name))),
        None => error.with_help("put the option after the file that it applies to"),
    }
}
