//! A simulated server, which is one task on the thread pool. It joins the buckets and tiles that it received, one at a
//! time and each within the cache, and counts their rows as its load.

use crate::join::hash::direct_address::DirectAddressTable;
use crate::join::hash::open_addressing::{self, LookupScratch, SlotRange};
use crate::join::hash::partition_buffer::{Bucketing, Segment, count_segment_rows, iter_entries};
use crate::runtime::{Context, Result};

#[derive(Default)]
pub(super) struct Server<'a, 's> {
    pub local_joins: Vec<LocalJoin<'a, 's>>,
}

/// The rows of one bucket in a bin, or of one tile.
pub(super) struct LocalJoin<'a, 's> {
    pub build: &'a [Segment<'s>],
    pub probe: ProbeRows<'a, 's>,
    /// Receives the rows of duplicate keys. It has one element per row of `build`.
    pub build_row_ids: &'a mut [u32],
    /// The offset of `build_row_ids` in the array for the whole index.
    pub id_offset: usize,
}

pub(super) enum ProbeRows<'a, 's> {
    /// No other server has these rows, so their keys are overwritten with their match ranges.
    Exclusive(&'a mut [Segment<'s>]),
    /// Several tiles have these rows, so each writes their match ranges to an array of its own.
    Replicated { segments: &'a [Segment<'s>], match_ranges: &'a mut Vec<u64> },
}

#[derive(Default)]
pub(super) struct ServerResult {
    /// The number of build and probe rows that the server joined.
    pub load: u64,
    pub has_duplicate_keys: bool,
}

impl Server<'_, '_> {
    pub fn run_local_joins(self, bucketing: Bucketing, context: &Context) -> Result<ServerResult> {
        let (mut result, mut scratch) = (ServerResult::default(), LookupScratch::default());
        for local_join in self.local_joins {
            context.check_cancelled()?;
            result.load += local_join.get_segments().map(count_segment_rows).iter().sum::<usize>() as u64;
            result.has_duplicate_keys |= match bucketing.get_range_width() {
                Some(range_width) => local_join.join_key_range(range_width, context)?,
                None => local_join.join_hash_bucket(&mut scratch),
            };
        }
        Ok(result)
    }

    /// Returns the indices of the rows of `side` that the server received.
    pub fn collect_rows(&self, side: usize) -> Vec<u32> {
        let entries = self.local_joins.iter().flat_map(|local_join| iter_entries(local_join.get_segments()[side]));
        entries.map(|(_, row)| row).collect()
    }
}

impl<'s> LocalJoin<'_, 's> {
    /// Returns the build segments and the probe segments.
    fn get_segments(&self) -> [&[Segment<'s>]; 2] {
        match &self.probe {
            ProbeRows::Exclusive(segments) => [self.build, segments],
            ProbeRows::Replicated { segments, .. } => [self.build, segments],
        }
    }

    /// Joins through a direct-address table. Returns whether a key has several build rows.
    fn join_key_range(self, range_width: u64, context: &Context) -> Result<bool> {
        let table = DirectAddressTable::from_ranges(&[self.build], range_width, context)?;
        if table.has_duplicate_keys() {
            self.build_row_ids.copy_from_slice(&table.build_row_ids);
        }
        self.probe.replace_keys(|keys| table.look_up_in_range(keys, range_width, self.id_offset));
        Ok(table.has_duplicate_keys())
    }

    /// Joins through a hash table. Returns whether a key has several build rows.
    fn join_hash_bucket(self, scratch: &mut LookupScratch) -> bool {
        let row_count = self.build_row_ids.len();
        let mut slots = vec![[0; 2]; SlotRange::required_len(row_count, row_count)];
        let has_duplicate_keys =
            open_addressing::insert_rows(&mut slots, self.build, self.build_row_ids, self.id_offset);
        let slot_range = SlotRange { start: 0, len: slots.len() as u32 };
        self.probe.replace_keys(|hashes| {
            for hashes in hashes.chunks_mut(open_addressing::LOOKUP_BATCH_LEN) {
                open_addressing::look_up_hashes(&slots, |_| slot_range, hashes, scratch);
            }
        });
        has_duplicate_keys
    }
}

impl ProbeRows<'_, '_> {
    /// Calls `look_up` on slices that together contain every key. It must replace each key with its match range.
    fn replace_keys(self, mut look_up: impl FnMut(&mut [u64])) {
        match self {
            Self::Exclusive(segments) => {
                for segment_index in 0..segments.len() {
                    segments.get(segment_index + 1).inspect(|next| next.prefetch());
                    look_up(segments[segment_index].keys);
                }
            }
            Self::Replicated { segments, match_ranges } => {
                segments.iter().for_each(|segment| match_ranges.extend_from_slice(segment.keys));
                look_up(match_ranges);
            }
        }
    }
}
