//! Finds the chunks of a table that may contain a key.
//!
//! The sorted key hashes of a chunk are computed on its first lookup, and kept as long as the chunk exists. Chunks are
//! immutable, so one index serves every snapshot of a table. A lookup costs one binary search per chunk.

use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;

use crate::runtime::parallel::{self, lock};
use crate::runtime::{Context, Result};
use crate::table::{Batch, Chunk, LazyColumn, hash};

/// The entry of each indexed chunk, by the chunk's address.
#[derive(Debug, Default)]
pub(super) struct ChunkIndex(Mutex<HashMap<usize, ChunkEntry>>);

#[derive(Debug)]
struct ChunkEntry {
    /// Prevents the reuse of the chunk's address.
    chunk: Weak<Chunk>,
    sorted_hashes: Vec<u64>,
}

impl ChunkIndex {
    /// Returns the ascending indices of the `chunks` in which the `key_columns` of some row have one of `hashes`.
    pub fn find_chunks(
        &self,
        chunks: &[Arc<Chunk>],
        key_columns: &[usize],
        hashes: &[u64],
        context: &Context,
    ) -> Result<Vec<usize>> {
        let get_address = |chunk: &Arc<Chunk>| Arc::as_ptr(chunk).addr();
        let mut entries = lock(&self.0);
        entries.retain(|_, entry| entry.chunk.strong_count() > 0);
        let new_chunks: Vec<_> = chunks.iter().filter(|chunk| !entries.contains_key(&get_address(chunk))).collect();
        entries.extend(parallel::map_each(new_chunks, |chunk| {
            context.check_cancelled()?;
            let mut sorted_hashes = hash_keys(&chunk.read(key_columns)?);
            sorted_hashes.sort_unstable();
            Ok((get_address(chunk), ChunkEntry { chunk: Arc::downgrade(chunk), sorted_hashes }))
        })?);
        let has_hash = |entry: &ChunkEntry| hashes.iter().any(|hash| entry.sorted_hashes.binary_search(hash).is_ok());
        Ok((0..chunks.len()).filter(|&index| has_hash(&entries[&get_address(&chunks[index])])).collect())
    }
}

pub(super) fn hash_keys(keys: &Batch) -> Vec<u64> {
    hash::hash_rows(keys.columns().iter().map(LazyColumn::get_decoded), keys.row_count())
}
