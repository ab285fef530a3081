//! The catalog, which maps names to stored tables, files and views.

mod chunk_index;
mod constraints;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use constraints::Constraints;
pub use stored::StoredTable;

use crate::input::Source;
use crate::runtime::message_format::{find_closest_name, quote_value};
use crate::runtime::{Error, ErrorKind, Result};

#[derive(Debug, Clone)]
pub enum CatalogObject {
    /// A file that is read when a statement needs it, and read again if it changes.
    File(Arc<Source>),
    Stored(StoredTable),
    /// A view, stored as the SQL text of its query.
    View(String),
}

#[derive(Debug, Clone)]
pub struct CatalogEntry {
    /// The name in its original letter case.
    pub name: String,
    pub object: CatalogObject,
    /// Whether this is an example table, which any other object of the same name replaces.
    pub is_example: bool,
}

/// The named objects of a session. Names are case-insensitive.
#[derive(Debug, Default)]
pub struct Catalog {
    entries: BTreeMap<String, CatalogEntry>,
}

impl Catalog {
    pub fn find(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.get(&name.to_lowercase())
    }

    /// Looks up `name` like [`Self::find`], but returns an error that suggests the closest name if it is missing.
    pub fn get(&self, name: &str) -> Result<&CatalogEntry> {
        self.find(name).ok_or_else(|| {
            let error = Error::new(ErrorKind::Name, format!("there is no table {}", quote_value(name)));
            match find_closest_name(name, self.entries().map(|entry| entry.name.as_str())) {
                Some(closest_name) => error.with_help(format!("did you mean {closest_name}?")),
                None => error,
            }
        })
    }

    /// Returns the entry that prevents creating a table or view called `name`. Example tables never conflict.
    pub fn find_conflicting_entry(&self, name: &str) -> Option<&CatalogEntry> {
        self.find(name).filter(|entry| !entry.is_example)
    }

    /// Iterates over the entries in name order.
    pub fn entries(&self) -> impl Iterator<Item = &CatalogEntry> {
        self.entries.values()
    }

    /// Registers `object` under `name`, replacing any existing entry.
    pub fn insert(&mut self, name: &str, object: CatalogObject) {
        self.entries.insert(name.to_lowercase(), CatalogEntry { name: name.into(), object, is_example: false });
    }

    pub fn insert_example(&mut self, name: &str, object: CatalogObject) {
        self.entries.entry(name.to_lowercase()).or_insert(CatalogEntry { name: name.into(), object, is_example: true });
    }

    pub fn remove(&mut self, name: &str) {
        self.entries.remove(&name.to_lowercase());
    }
}

impl CatalogObject {
    /// Returns the path of the file that backs this object, or that it was loaded from.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::File(source) => Some(source.path()),
            Self::Stored(stored) => stored.path.as_deref(),
            Self::View(_) => None,
        }
    }
}
