//! Opens one file of a table, or the selected members of a container, with the reader for its format.

use std::sync::Arc;

use super::byte_source::ByteSource;
use super::container::{Container, Member};
use super::csv::CsvReader;
use super::decoded_file::{DecodedFile, HEAD_BYTES, trim_bom_and_whitespace};
use super::partition::{PartitionValue, add_partition_columns};
use super::reader::{RawColumn, Reader};
use super::structure::ExcludedRows;
use super::{Options, formats};
use crate::runtime::{Context, Error, ErrorKind, Result, parallel};
use crate::table::Encoded;

/// One open file of a [`FileSet`](super::file_set::FileSet).
#[derive(Debug, Clone)]
pub struct SourceFile {
    pub decoded_file: Arc<DecodedFile>,
    /// Reads the columns in the file.
    pub stored_reader: Arc<dyn Reader>,
    /// Reads the columns in the file, followed by those of `partition_values`.
    pub reader: Arc<dyn Reader>,
    pub partition_values: Vec<PartitionValue>,
    /// Pairs of (column index in the table, column index in this file), sorted.
    pub column_mapping: Vec<(usize, usize)>,
    /// The rows of `reader` that are not data. They are known after the first inference pass.
    pub excluded_rows: ExcludedRows,
}

/// What a table reads from one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileSelection {
    /// The name or glob that selects members, if the file is a container.
    pub member_pattern: Option<String>,
    /// The columns that the file's directories add.
    pub partition_values: Vec<PartitionValue>,
    /// Whether the table has other files too, in which case this one is skipped if it is blank.
    pub is_one_of_many: bool,
}

impl SourceFile {
    /// Opens the file `name`, whose content is `source`, or its members if it is a container. Reads each header.
    pub fn open_all(
        name: &str,
        source: ByteSource,
        selection: &FileSelection,
        options: &Options,
        context: &Context,
    ) -> Result<Vec<Self>> {
        let (source, pattern) = (Arc::new(source), selection.member_pattern.as_deref());
        let open = |name: &str, member: Option<Member>, is_one_of_many: bool| {
            context.check_cancelled()?;
            let (file, head) = DecodedFile::open(name, Arc::clone(&source), member, options)?;
            if is_one_of_many && head.len() < HEAD_BYTES && trim_bom_and_whitespace(&head).is_empty() {
                return Ok(None);
            }
            Self::new(file.into(), head, &selection.partition_values, options, context).map(Some)
        };
        let members = match Container::open(name, &source)? {
            Some(container) => container.select_members(pattern)?,
            None if pattern.is_none() => return Ok(Vec::from_iter(open(name, None, selection.is_one_of_many)?)),
            None => {
                return Err(Error::new(ErrorKind::Input, format!("{name} is not a ZIP archive or a SQLite database")));
            }
        };
        let is_one_of_many = selection.is_one_of_many || members.len() > 1;
        let files = parallel::map_each(members, |(path, member)| open(&path, Some(member), is_one_of_many))?;
        Ok(files.into_iter().flatten().collect())
    }

    pub fn reopen(&self, options: &Options, context: &Context) -> Result<Self> {
        let head = self.decoded_file.read_head(HEAD_BYTES)?;
        Self::new(Arc::clone(&self.decoded_file), head, &self.partition_values, options, context)
    }

    /// Opens the reader for `decoded_file`, which starts with `head`.
    pub fn new(
        decoded_file: Arc<DecodedFile>,
        head: Vec<u8>,
        partition_values: &[PartitionValue],
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let reader = match formats::open_reader(&decoded_file, &head, options, context)? {
            Some(reader) => reader,
            None => Box::new(CsvReader::open(Arc::clone(&decoded_file), head, options, context)?),
        };
        let stored_reader: Arc<dyn Reader> = reader.into();
        let reader = add_partition_columns(Arc::clone(&stored_reader), partition_values);
        Ok(Self {
            decoded_file,
            stored_reader,
            reader,
            partition_values: partition_values.into(),
            column_mapping: Vec::new(),
            excluded_rows: ExcludedRows::default(),
        })
    }

    pub fn name(&self) -> &str {
        self.decoded_file.name()
    }

    /// Like [`Reader::read_block`], but without the excluded rows.
    pub fn read_block(
        &self,
        block_index: usize,
        columns: &[usize],
        context: &Context,
        visit: &mut dyn FnMut(RawColumn) -> Result<()>,
    ) -> Result<usize> {
        let mut visit_filtered = |raw: RawColumn| self.excluded_rows.filter_column(block_index, raw, &mut *visit);
        let row_count = self.reader.read_block(block_index, columns, context, &mut visit_filtered)?;
        Ok(row_count.saturating_sub(self.excluded_rows.count_in_block(block_index)))
    }

    /// Like [`Reader::read_line_numbers`], but without the excluded rows.
    pub fn read_line_numbers(&self, block_index: usize, context: &Context) -> Result<Encoded> {
        Ok(self.excluded_rows.filter_values(block_index, self.reader.read_line_numbers(block_index, context)?))
    }

    /// Returns this file's index for the table column `column`, or `None` if the file lacks that column.
    pub fn find_local_index(&self, column: usize) -> Option<usize> {
        self.column_mapping.binary_search_by_key(&column, |pair| pair.0).ok().map(|index| self.column_mapping[index].1)
    }
}
