//! Buffers the rows that a worker receives, in spillable chunks, and exposes them to a fragment as a table.
//!
//! A grid replicates a row to several tiles, but an outer join or a semi-join must treat it as one row. The tiles
//! therefore exchange match bitmaps first. A tile then retains a row only if the row matches in that tile, or if it
//! matches nowhere and this is the first tile of its replica group. The local join runs unchanged.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use bytes::Bytes;

use crate::cluster::protocol::BIN_TILE;
use crate::runtime::{Context, Result};
use crate::table::{Batch, Chunk, Encoded, Encoding, Field, LazyColumn, Statistics, Table};

#[derive(Default)]
pub struct ReceiveBuffer {
    tiles: BTreeMap<u32, Tile>,
    /// The number of rows received, and the number of their bytes that crossed the network.
    pub received: (u64, u64),
}

#[derive(Default)]
struct Tile {
    /// Keyed by sender index (`None` is the client), so that row order does not depend on arrival order.
    chunks: BTreeMap<Option<usize>, Vec<Arc<Chunk>>>,
    /// For each tile of the replica group, the bitmap of the rows that matched there.
    match_bitmaps: BTreeMap<u32, Bytes>,
    /// Whether a row is retained only in the first tile in which it matched.
    first_match_only: bool,
}

impl Tile {
    fn row_count(&self) -> usize {
        self.chunks.values().flatten().map(|chunk| chunk.row_count()).sum()
    }

    /// Returns the mask of the rows to retain in this tile, whose id is `tile_id`, or `None` to retain all.
    fn compute_retained_rows(&self, tile_id: u32) -> Option<BooleanBuffer> {
        let (row_count, (&first_tile_id, _)) = (self.row_count(), self.match_bitmaps.first_key_value()?);
        let matched_in = |tile_ids: std::ops::Range<u32>| {
            let bits = self
                .match_bitmaps
                .range(tile_ids)
                .map(|(_, bits)| BooleanBuffer::new(bits.clone().into(), 0, row_count));
            bits.fold(BooleanBuffer::new_unset(row_count), |union, bits| &union | &bits)
        };
        let mut retained = matched_in(tile_id..tile_id + 1);
        if self.first_match_only {
            retained = &retained & &!&matched_in(0..tile_id);
        }
        Some(if tile_id == first_tile_id { &retained | &!&matched_in(0..u32::MAX) } else { retained })
    }
}

impl ReceiveBuffer {
    /// Adds rows that were not routed, and so do not count toward the worker's load.
    pub fn insert_local(&mut self, tile_id: u32, sender_index: Option<usize>, chunk: Arc<Chunk>) {
        self.tiles.entry(tile_id).or_default().chunks.entry(sender_index).or_default().push(chunk);
    }

    pub fn receive(&mut self, tile_id: u32, sender_index: Option<usize>, chunk: Arc<Chunk>, bytes: u64) {
        self.received = (self.received.0 + chunk.row_count() as u64, self.received.1 + bytes);
        self.insert_local(tile_id, sender_index, chunk);
    }

    pub fn record_matches(&mut self, tile_id: u32, source_tile_id: u32, first_match_only: bool, bits: Bytes) {
        let tile = self.tiles.entry(tile_id).or_default();
        tile.match_bitmaps.insert(source_tile_id, bits);
        tile.first_match_only = first_match_only;
    }

    pub fn count_tile_rows(&self, tile_id: u32) -> usize {
        self.tiles.get(&tile_id).map_or(0, Tile::row_count)
    }

    /// Returns the retained rows of every tile.
    pub fn to_table(&self, fields: Vec<Field>) -> TiledTable {
        let morsels = self
            .tiles
            .iter()
            .flat_map(|(&tile_id, tile)| split_into_morsels(tile_id, tile, tile.compute_retained_rows(tile_id)));
        TiledTable { fields, morsels: morsels.collect() }
    }

    /// Returns every row of the grid tiles, ignoring match bitmaps.
    pub fn to_grid_table(&self, fields: Vec<Field>) -> TiledTable {
        let morsels =
            self.tiles.range(BIN_TILE + 1..).flat_map(|(&tile_id, tile)| split_into_morsels(tile_id, tile, None));
        TiledTable { fields, morsels: morsels.collect() }
    }
}

fn split_into_morsels(tile_id: u32, tile: &Tile, retained: Option<BooleanBuffer>) -> impl Iterator<Item = Morsel> {
    tile.chunks.values().flatten().scan(0, move |next_row_index, chunk| {
        let first_row_index = std::mem::replace(next_row_index, *next_row_index + chunk.row_count());
        let retained = retained.as_ref().map(|retained| retained.slice(first_row_index, chunk.row_count()));
        Some(Morsel { chunk: Arc::clone(chunk), tile_id, first_row_index, retained })
    })
}

/// A table over tiles. The last two fields are the tile id and the row index in the tile.
#[derive(Debug)]
pub struct TiledTable {
    fields: Vec<Field>,
    morsels: Vec<Morsel>,
}

#[derive(Debug)]
struct Morsel {
    chunk: Arc<Chunk>,
    tile_id: u32,
    first_row_index: usize,
    retained: Option<BooleanBuffer>,
}

impl Table for TiledTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> usize {
        let count_rows =
            |morsel: &Morsel| morsel.retained.as_ref().map_or(morsel.chunk.row_count(), BooleanBuffer::count_set_bits);
        self.morsels.iter().map(count_rows).sum()
    }

    fn morsel_count(&self) -> usize {
        self.morsels.len()
    }

    fn read_morsel(&self, morsel_index: usize, columns: &[usize], _: &Context) -> Result<Batch> {
        let Morsel { chunk, tile_id, first_row_index, retained } = &self.morsels[morsel_index];
        let (data, row_count) = (chunk.read_all()?, chunk.row_count());
        let from_encoding = |encoding| LazyColumn::from(Encoded { encoding, nulls: None });
        let read_column = |&column: &usize| match self.fields.len() - column {
            2 => from_encoding(Encoding::FrameOfReference {
                base: (*tile_id).into(),
                max_offset: 0,
                offsets: vec![0u8; row_count].into(),
            }),
            1 => from_encoding(Encoding::Sequence { start: *first_row_index as i64, len: row_count }),
            _ => data.columns()[column].clone(),
        };
        let batch = Batch::new(columns.iter().map(read_column), row_count);
        Ok(retained.iter().fold(batch, |batch, retained| batch.filter(retained)))
    }

    fn get_statistics(&self, column: usize, context: &Context) -> Result<Statistics> {
        let merge_morsel = |merged: Statistics, morsel_index| {
            Ok(merged
                .merge(&Statistics::from_column(self.read_morsel(morsel_index, &[column], context)?.get_column(0))))
        };
        (0..self.morsel_count()).try_fold(Statistics::default(), merge_morsel)
    }
}
