//! Files that contain several tables: ZIP archives and SQLite databases.
//!
//! A member is addressed as if its container were a directory: `feed.zip/trips.txt`, `shop.db/items`.

use std::sync::Arc;

use hashbrown::HashMap;

use super::byte_source::ByteSource;
use super::formats::{self, sqlite};
use super::header::{derive_table_name, split_extensions};
use super::zip_archive::{ZipDirectory, ZipEntry};
use crate::runtime::message_format::{find_closest_name, pluralize, quote_value};
use crate::runtime::{Error, ErrorKind, Result};

/// The part of a container that one table reads.
#[derive(Debug, Clone)]
pub enum Member {
    Zip(ZipEntry),
    SqliteTable(String),
}

/// One table of a container.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContainedTable {
    /// The default name of the table, which is unique within the container.
    pub name: String,
    /// The path that selects the table, such as `feed.zip/trips.txt`.
    pub path: String,
}

pub struct Container {
    name: String,
    /// `None` for a SQLite database.
    zip_directory: Option<ZipDirectory>,
    member_names: Vec<String>,
}

impl Container {
    /// Returns whether `source` starts as a container does. A workbook does too.
    pub fn has_magic_number(source: &ByteSource) -> bool {
        let head = source.read_range(0, sqlite::MAGIC.len()).unwrap_or_default();
        matches!(&head[..], sqlite::MAGIC | [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
    }

    /// Opens the file `name`, whose content is `source`. Returns `None` if it is not a container.
    pub fn open(name: &str, source: &Arc<ByteSource>) -> Result<Option<Self>> {
        if !Self::has_magic_number(source) || formats::is_workbook_extension(split_extensions(name).1) {
            return Ok(None);
        }
        if source.read_range(0, sqlite::MAGIC.len())? == sqlite::MAGIC {
            let member_names = sqlite::list_tables(name, source)?;
            return Ok(Some(Self { name: name.into(), zip_directory: None, member_names }));
        }
        let directory = Some(ZipDirectory::read(name, source)?).filter(|directory| !directory.is_office_document());
        Ok(directory.map(|directory| Self {
            name: name.into(),
            member_names: directory.list_names(),
            zip_directory: Some(directory),
        }))
    }

    /// Returns the indices of the members that are tables. In an archive, these are the files that have the extension
    /// of a supported format, or all files if none has.
    fn list_table_indices(&self) -> Vec<usize> {
        let files = || (0..self.member_names.len()).filter(|&index| self.is_visible_file(index));
        let has_extension = |&index: &usize| !split_extensions(&self.member_names[index]).1.is_empty();
        match self.zip_directory.is_some() && files().any(|index| has_extension(&index)) {
            true => files().filter(has_extension).collect(),
            false => files().collect(),
        }
    }

    fn is_visible_file(&self, index: usize) -> bool {
        let is_hidden = |component: &str| component.starts_with('.') && component != "." || component == "__MACOSX";
        let name = &self.member_names[index];
        self.zip_directory.is_none() || !name.ends_with('/') && !name.split('/').any(is_hidden)
    }

    fn format_path(&self, index: usize) -> String {
        format!("{}/{}", self.name, self.member_names[index])
    }

    pub fn list_tables(&self) -> Vec<ContainedTable> {
        let derive_name = |index: usize| match self.zip_directory {
            Some(_) => derive_table_name(&self.member_names[index]),
            None => self.member_names[index].clone(),
        };
        let (indices, mut name_counts) = (self.list_table_indices(), HashMap::<String, usize>::new());
        indices.iter().for_each(|&index| *name_counts.entry(derive_name(index).to_lowercase()).or_default() += 1);
        let make_table = |index: usize| {
            let name = match name_counts[&derive_name(index).to_lowercase()] {
                1 => derive_name(index),
                // Members that would share a name retain their directories and extensions: `old_sales_csv`.
                _ => derive_table_name(&self.member_names[index].replace(['/', '.'], "_")),
            };
            ContainedTable { name, path: self.format_path(index) }
        };
        indices.into_iter().map(make_table).collect()
    }

    /// Returns the path and the location of each member that `pattern` names or matches as a glob. Without a
    /// `pattern`, the container must have exactly one table.
    pub fn select_members(mut self, pattern: Option<&str>) -> Result<Vec<(String, Member)>> {
        let indices = pattern.map_or_else(|| self.list_table_indices(), |pattern| self.match_members(pattern));
        if indices.is_empty() || pattern.is_none() && indices.len() > 1 {
            return Err(self.make_selection_error(pattern));
        }
        let locate_member = |index| {
            let path = self.format_path(index);
            let member = match &mut self.zip_directory {
                Some(directory) => Member::Zip(directory.locate_entry(index, &path)?),
                None => Member::SqliteTable(self.member_names[index].clone()),
            };
            Ok((path, member))
        };
        indices.into_iter().map(locate_member).collect()
    }

    fn match_members(&self, pattern: &str) -> Vec<usize> {
        if let Some(index) = self.member_names.iter().position(|name| name == pattern) {
            return vec![index];
        }
        let Ok(pattern) = glob::Pattern::new(pattern) else { return Vec::new() };
        let case_sensitive = self.zip_directory.is_some();
        let options = glob::MatchOptions { case_sensitive, require_literal_separator: true, ..Default::default() };
        let is_match =
            |&index: &usize| self.is_visible_file(index) && pattern.matches_with(&self.member_names[index], options);
        let mut indices: Vec<usize> = (0..self.member_names.len()).filter(is_match).collect();
        indices.sort_by_key(|&index| &self.member_names[index]);
        indices
    }

    fn make_selection_error(&self, pattern: Option<&str>) -> Error {
        let tables = self.list_table_indices();
        let table_names = || tables.iter().map(|&index| self.member_names[index].as_str());
        let message = match pattern {
            Some(pattern) => format!("{} contains no table {}", self.name, quote_value(pattern)),
            None => format!("{} contains {}", self.name, pluralize(tables.len() as u64, "table")),
        };
        let error = Error::new(ErrorKind::Input, message);
        match pattern.and_then(|pattern| find_closest_name(pattern, table_names())).or(table_names().next()) {
            Some(name) => error.with_help(format!("select one, as in '{}/{name}'", self.name)),
            None => error,
        }
    }
}
