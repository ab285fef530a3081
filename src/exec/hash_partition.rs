//! Hash partitioning: splits rows by key into partitions that can be processed one at a time.
//!
//! Each task buffers rows per partition and flushes them to chunks, which spill when the memory budget is exhausted.

use super::pipeline::{Pipeline, get_physical_types};
use crate::runtime::Result;
use crate::table::partition::PartitionedRows;
use crate::table::{Batch, Chunk};

/// A task buffers up to this many bytes between flushes, so that chunks are not tiny.
const MAX_BUFFERED_BYTES: usize = 8 << 20;

/// Returns the chunks of each partition, with the rows in input order. Rows that are equal in `key_columns` share a
/// partition. `level` seeds the hash, so that a different `level` subdivides the rows of one partition.
pub(super) fn hash_partition(
    input: Pipeline,
    key_columns: &[usize],
    partition_count: usize,
    level: u32,
) -> Result<Vec<Vec<Chunk>>> {
    struct LocalState {
        /// For each partition, the batches that have not been flushed to `chunks`.
        buffers: Vec<Vec<Batch>>,
        buffered_bytes: usize,
        chunks: Vec<Vec<Chunk>>,
    }
    let (context, physical_types) = (input.context, get_physical_types(&input.schema));
    let max_buffered_bytes =
        MAX_BUFFERED_BYTES.min(context.memory.operator_budget() / (4 * rayon::current_num_threads()));
    let flush = |state: &mut LocalState| -> Result<()> {
        for (batches, chunks) in
            state.buffers.iter_mut().zip(&mut state.chunks).filter(|(batches, _)| !batches.is_empty())
        {
            chunks.push(Chunk::new(&Batch::concat(&physical_types, &std::mem::take(batches)).to_compact(), context)?);
        }
        state.buffered_bytes = 0;
        Ok(())
    };
    let create_partitions = || (0..partition_count).map(|_| Vec::new()).collect::<Vec<Vec<Chunk>>>();
    let partition_batch = |state: &mut LocalState, batch: Batch| {
        // Seed 0 would select a partition by the same hash bits as the Bloom filters of its join.
        PartitionedRows::from_keys(&batch.project(key_columns), partition_count, u64::from(level) + 1)
            .split_batch(&batch)
            .for_each(|(partition, rows)| state.buffers[partition].push(rows));
        state.buffered_bytes += batch.compute_decoded_size();
        if state.buffered_bytes > max_buffered_bytes { flush(state) } else { Ok(()) }
    };
    let init_state =
        || LocalState { buffers: vec![Vec::new(); partition_count], buffered_bytes: 0, chunks: create_partitions() };
    let task_outputs = input.fold(init_state, partition_batch, |mut state| flush(&mut state).map(|()| state.chunks))?;
    let mut partitions = create_partitions();
    task_outputs.into_iter().for_each(|task_partitions| {
        partitions.iter_mut().zip(task_partitions).for_each(|(partitions, chunks)| partitions.extend(chunks))
    });
    Ok(partitions)
}
