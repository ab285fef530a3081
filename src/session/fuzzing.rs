//! Support for the fuzz targets, whose statements must not reach the file system.

use std::sync::Arc;

use super::Session;
use crate::catalog::CatalogObject;
use crate::input::{Options, Source};
use crate::runtime::{Error, Result};

/// Fails. It is called before a statement reads or writes a path.
pub(super) fn deny_file_access() -> Result<()> {
    Err(Error::unsupported("file access while fuzzing"))
}

impl Session {
    /// Like [`Self::register`], for a file named `path` that contains `bytes`. It replaces any table named `name`.
    pub fn register_bytes(&mut self, name: &str, path: &str, bytes: &[u8], options: &Options) -> Result<()> {
        self.run_call(|session| {
            let source = Source::from_bytes(path, bytes, options, &session.context)?;
            session.catalog.insert(name, CatalogObject::File(Arc::new(source)));
            Ok(())
        })
    }
}
