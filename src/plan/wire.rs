//! Serde helpers for the plan fields that cannot be serialized directly.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Deserializer};

use crate::runtime::parallel::lock;
use crate::table::{Batch, MemoryTable, Table};

/// Creates the placeholder for a deserialized scan's table, which the receiver replaces with its own.
pub fn create_placeholder_table() -> Arc<dyn Table> {
    Arc::new(MemoryTable::from_batch(Vec::new(), Batch::default()))
}

/// Deserializes and interns a function name. Each distinct name is allocated once and never freed.
pub fn deserialize_function_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'static str, D::Error> {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let (name, mut names) = (String::deserialize(deserializer)?, lock(&NAMES));
    let name = names.get(&*name).copied().unwrap_or_else(|| name.leak());
    names.insert(name);
    Ok(name)
}
