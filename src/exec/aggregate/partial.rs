//! Partial aggregation within one task.
//!
//! A task aggregates into its own group table, and flushes the table whenever it exceeds its budget. If the table
//! barely reduced the row count, the following rows bypass it for a while. Output is hash-partitioned by key unless
//! it is small or sorted, and is stored in chunks, which can spill. The rows of a group always keep their order.

use std::ops::Range;

use super::groups::GroupTable;
use super::layout::{AggregateLayout, AggregateStates};
use crate::runtime::{Context, Result};
use crate::table::partition::PartitionedRows;
use crate::table::{BATCH_ROWS, Batch, Chunk, LazyColumn, PhysicalType, SelectionVector};

const PARTITION_BITS: u32 = 6;
pub(super) const PARTITION_COUNT: usize = 1 << PARTITION_BITS;
/// Keys that still share a partition at this recursion level have equal hashes, so a table may exceed its budget.
const MAX_LEVEL: u32 = u64::BITS / PARTITION_BITS;
/// A level-0 table is flushed at this many groups, beyond which cache misses outweigh the reduction.
pub(super) const MAX_LOCAL_GROUPS: usize = 1 << 17;
/// Bypassed rows are partitioned this many at a time, so that each partition gets a chunk of useful size.
const PARTITION_BATCH_ROWS: usize = 8 * BATCH_ROWS;
/// The row count at which a task first checks whether keys repeat.
const INITIAL_SAMPLE_ROWS: usize = 2 * BATCH_ROWS;

/// Describes a grouped aggregation. Every batch begins with the key columns.
pub(super) struct Grouping<'a> {
    pub key_types: Vec<PhysicalType>,
    /// The aggregates of each aggregate input.
    pub layouts: Vec<AggregateLayout>,
    /// For each aggregate, its input index and its index among the results of that input's layout.
    pub outputs: Vec<(usize, usize)>,
    /// The memory budget of one group table, in bytes.
    pub table_budget: usize,
    pub context: &'a Context,
}

/// The meaning of the columns that follow the keys in a batch.
#[derive(Clone, PartialEq)]
pub(super) enum PayloadKind {
    /// Unaggregated rows of the aggregate input with this index.
    Rows(usize),
    /// Partial states for this range of aggregate inputs.
    States(Range<usize>),
}

pub(super) struct PartialChunk {
    pub payload_kind: PayloadKind,
    pub chunk: Chunk,
    pub bytes: usize,
}

/// The output of one flush of a [`PartialAggregator`].
pub(super) enum PartialOutput {
    /// The states of distinct keys, with the minimum and maximum of the first key column if that is sorted.
    Unpartitioned(PartialChunk, Option<(i64, i64)>),
    /// Chunks, each with its partition index.
    Partitioned(Vec<(usize, PartialChunk)>),
}

impl Grouping<'_> {
    /// Returns the budget of one table, for a thread that uses `table_count` tables.
    pub fn compute_table_budget(table_count: usize, context: &Context) -> usize {
        (context.memory.operator_budget() / 16 / table_count).clamp(128 << 10, 1 << 30)
    }

    /// Creates an aggregator for `input_indices`. At `level` 0 it reads the operator's input; at a higher `level`, one
    /// partition of the previous level.
    pub fn create_aggregator(&self, level: u32, input_indices: Range<usize>) -> PartialAggregator<'_> {
        let groups = GroupTable::new(&self.key_types, self.table_budget);
        let states = self.layouts[input_indices.clone()].iter().map(AggregateLayout::create_states).collect();
        let sample_rows = if level == 0 { INITIAL_SAMPLE_ROWS } else { usize::MAX };
        PartialAggregator {
            grouping: self,
            level,
            input_indices,
            groups,
            states,
            state_bytes: 0,
            row_count: 0,
            sample_rows,
            remaining_bypass_rows: 0,
            bypass_buffer: None,
            outputs: Vec::new(),
        }
    }

    fn create_chunk(&self, payload_kind: &PayloadKind, batch: &Batch) -> Result<PartialChunk> {
        Ok(PartialChunk {
            payload_kind: payload_kind.clone(),
            chunk: Chunk::new(batch, self.context)?,
            bytes: batch.compute_decoded_size(),
        })
    }

    pub fn partition_batch(&self, payload_kind: &PayloadKind, batch: &Batch, level: u32) -> Result<PartialOutput> {
        let keys = batch.project(&Vec::from_iter(0..self.key_types.len()));
        let create_partition_chunk = |(partition, rows): (usize, Batch)| {
            self.context.check_cancelled()?;
            Ok((partition, self.create_chunk(payload_kind, &rows.to_compact())?))
        };
        PartitionedRows::from_keys(&keys, PARTITION_COUNT, level.into())
            .split_batch(batch)
            .map(create_partition_chunk)
            .collect::<Result<_>>()
            .map(PartialOutput::Partitioned)
    }
}

pub(super) struct PartialAggregator<'a> {
    grouping: &'a Grouping<'a>,
    level: u32,
    input_indices: Range<usize>,
    groups: GroupTable,
    /// One for each of `input_indices`.
    states: Vec<AggregateStates<'a>>,
    /// The memory of `states`. It is kept current per input, because there can be thousands of inputs.
    state_bytes: usize,
    /// The rows aggregated into the table since the last flush.
    row_count: usize,
    /// When `row_count` reaches this value, the table is flushed if nearly all keys were distinct.
    sample_rows: usize,
    /// How many more rows bypass the table, which stays empty meanwhile.
    remaining_bypass_rows: usize,
    bypass_buffer: Option<BypassBuffer>,
    outputs: Vec<PartialOutput>,
}

/// Batches that bypassed the table and await partitioning. All have the same payload kind and column types.
struct BypassBuffer {
    payload_kind: PayloadKind,
    physical_types: Vec<PhysicalType>,
    batches: Vec<Batch>,
    row_count: usize,
    bytes: usize,
}

impl PartialAggregator<'_> {
    pub fn push_batch(&mut self, payload_kind: PayloadKind, batch: &Batch) -> Result<()> {
        self.grouping.context.check_cancelled()?;
        if self.remaining_bypass_rows > 0 {
            return self.bypass_table(payload_kind, batch);
        }
        let (keys, mut payload) = batch.columns().split_at(self.grouping.key_types.len());
        let group_ids = self.groups.assign_group_ids(keys, batch.row_count());
        let mut modify_states = |input_index: usize, modify: &dyn Fn(&mut AggregateStates) -> Result<()>| {
            let states = &mut self.states[input_index - self.input_indices.start];
            let old_bytes = states.memory_bytes();
            modify(states)
                .map(|()| self.state_bytes = (self.state_bytes + states.memory_bytes()).saturating_sub(old_bytes))
        };
        match payload_kind {
            PayloadKind::Rows(input_index) => modify_states(input_index, &|states| states.update(&group_ids, payload))?,
            PayloadKind::States(input_indices) => {
                for input_index in input_indices {
                    let state_columns = payload
                        .split_off(..self.grouping.layouts[input_index].state_column_count())
                        .expect("the batch has state columns for each input");
                    modify_states(input_index, &|states| states.merge(&group_ids, state_columns))?;
                }
            }
        }
        let old_row_count = self.row_count;
        self.row_count += batch.row_count();

        let group_count = self.groups.len();
        let is_over_budget = self.groups.memory_bytes() + self.state_bytes > self.grouping.table_budget;
        let is_full = (is_over_budget && group_count > 1 && self.level < MAX_LEVEL)
            || (self.level == 0 && group_count >= MAX_LOCAL_GROUPS);
        let has_poor_reduction = (old_row_count + 1..=self.row_count).contains(&self.sample_rows)
            && group_count > self.row_count - self.row_count / 32;
        if is_full || (has_poor_reduction && self.find_interior_groups().is_none()) {
            if 2 * group_count > self.row_count && self.find_interior_groups().is_none() {
                // A larger sample detects keys that repeat with a long period.
                (self.remaining_bypass_rows, self.sample_rows) =
                    (32 * self.row_count, self.sample_rows.saturating_mul(2));
            }
            self.flush_table(false)?;
        }
        Ok(())
    }

    fn bypass_table(&mut self, payload_kind: PayloadKind, batch: &Batch) -> Result<()> {
        let physical_types: Vec<PhysicalType> = batch.columns().iter().map(LazyColumn::physical_type).collect();
        if self
            .bypass_buffer
            .as_ref()
            .is_some_and(|buffer| buffer.payload_kind != payload_kind || buffer.physical_types != physical_types)
        {
            self.flush_bypass_buffer()?;
        }
        let batch = Chunk::new_pinned(batch).read_all()?;
        let buffer = self.bypass_buffer.get_or_insert(BypassBuffer {
            payload_kind,
            physical_types,
            batches: Vec::new(),
            row_count: 0,
            bytes: 0,
        });
        (buffer.row_count, buffer.bytes) =
            (buffer.row_count + batch.row_count(), buffer.bytes + batch.compute_decoded_size());
        self.remaining_bypass_rows = self.remaining_bypass_rows.saturating_sub(batch.row_count());
        buffer.batches.push(batch);
        if self.remaining_bypass_rows == 0
            || buffer.row_count >= PARTITION_BATCH_ROWS
            || buffer.bytes > self.grouping.table_budget / 2
        {
            self.flush_bypass_buffer()?;
        }
        Ok(())
    }

    fn flush_bypass_buffer(&mut self) -> Result<()> {
        if let Some(BypassBuffer { payload_kind, physical_types, batches, .. }) = self.bypass_buffer.take() {
            self.outputs.push(self.grouping.partition_batch(
                &payload_kind,
                &Batch::concat(&physical_types, &batches),
                self.level,
            )?);
        }
        Ok(())
    }

    /// Returns the start and end of the groups whose first key is strictly between its minimum and maximum, if the
    /// groups appeared in that key's order and most are in this range. Other tasks are unlikely to have these groups.
    fn find_interior_groups(&self) -> Option<[usize; 2]> {
        let keys = self.groups.get_sorted_first_keys().filter(|keys| self.level == 0 && keys.len() >= 256)?;
        let bounds =
            [keys.partition_point(|&key| key == keys[0]), keys.partition_point(|&key| key < keys[keys.len() - 1])];
        (bounds[1] > bounds[0] + keys.len() / 2).then_some(bounds)
    }

    /// Returns the keys and states of the table, and leaves it empty.
    fn take_table(&mut self) -> Batch {
        let PartialAggregator { mut groups, mut states, .. } =
            self.grouping.create_aggregator(self.level, self.input_indices.clone());
        std::mem::swap(&mut groups, &mut self.groups);
        std::mem::swap(&mut states, &mut self.states);
        let group_count = groups.len();
        (self.row_count, self.state_bytes) = (0, 0);
        Batch::new(groups.finish(), group_count)
            .with_columns(states.into_iter().flat_map(|input_states| input_states.finish(group_count)))
    }

    fn flush_table(&mut self, can_skip_partitioning: bool) -> Result<()> {
        let sorted_slices = self.find_interior_groups().zip(self.groups.get_sorted_first_keys()).map(
            |([interior_start, interior_end], keys)| {
                [0..interior_start, interior_start..interior_end, interior_end..keys.len()]
                    .map(|row_indices| ((keys[row_indices.start], keys[row_indices.end - 1]), row_indices))
            },
        );
        let key_range = self.groups.get_sorted_first_keys().map(|keys| (keys[0], keys[keys.len() - 1]));
        let (table, payload_kind) = (self.take_table(), &PayloadKind::States(self.input_indices.clone()));
        if let Some(slices) = sorted_slices {
            for (key_range, row_indices) in slices {
                // Copy a short range: as a slice, it would keep the whole table in memory.
                let slice = match 2 * row_indices.len() < table.row_count() {
                    true => {
                        table.take(SelectionVector::new(Vec::from_iter(row_indices.map(|row| row as u32)))).to_compact()
                    }
                    false => table.slice(row_indices.start, row_indices.len()),
                };
                self.outputs.push(PartialOutput::Unpartitioned(
                    self.grouping.create_chunk(payload_kind, &slice)?,
                    Some(key_range),
                ));
            }
        } else if can_skip_partitioning {
            self.outputs
                .push(PartialOutput::Unpartitioned(self.grouping.create_chunk(payload_kind, &table)?, key_range));
        } else {
            self.outputs.push(self.grouping.partition_batch(payload_kind, &table, self.level)?);
        }
        Ok(())
    }

    /// Returns the keys and states of all rows, or `None` if the aggregator has flushed any.
    pub fn take_if_complete(&mut self) -> Option<Batch> {
        self.outputs.is_empty().then(|| self.take_table())
    }

    pub fn finish(mut self) -> Result<Vec<PartialOutput>> {
        self.flush_bypass_buffer()?;
        if self.row_count > 0 {
            self.flush_table(self.level == 0 && self.groups.len() <= INITIAL_SAMPLE_ROWS)?;
        }
        Ok(self.outputs)
    }
}
