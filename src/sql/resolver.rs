//! The interface through which the binder looks up tables, views and files in the session's catalog.

use std::sync::Arc;

use crate::catalog::StoredTable;
use crate::input::Options;
use crate::runtime::Result;
use crate::table::Table;

/// Resolves the tables, views and files that a statement references. Names are case-insensitive.
pub trait CatalogResolver {
    /// Returns the table or view called `name`, if any.
    fn find_entry(&self, name: &str) -> Result<Option<ResolvedEntry>>;

    /// Returns the session's input options, which the arguments of a function such as `read_csv` override.
    fn get_input_options(&self) -> &Options;

    /// Returns the table for `FROM 'path'`, read with `options`.
    fn open_file(&self, path: &str, options: &Options) -> Result<Arc<dyn Table>>;

    /// Returns the table that a DML statement modifies, with the final types of all its columns. `name` must be a table
    /// returned by [`Self::find_entry`].
    fn resolve_target(&self, name: &str) -> Result<StoredTable>;

    /// Returns the names of all tables and views.
    fn list_names(&self) -> Vec<String>;
}

/// The catalog object that a name resolves to.
#[derive(Debug, Clone)]
pub enum ResolvedEntry {
    /// `name` has the letter case stored in the catalog.
    Table { name: String, table: Arc<dyn Table> },
    /// `sql` is the query text from [`Statement::CreateView`](super::Statement::CreateView).
    View { sql: String },
}
