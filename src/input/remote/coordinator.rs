//! The coordinator's side of distributed type inference.

use super::subset::TableSubset;
use super::{InferenceRequest, InferenceResult, RemoteReaders, WorkerPartition, is_shared};
use crate::input::cache::{CachePolicy, CachedColumn};
use crate::input::inference::{ParseFormat, widen};
use crate::input::inference_pass::{BlockConsumer, ColumnChunk, InferencePass, PendingColumn, RemoteInference};
use crate::input::source::Source;
use crate::runtime::{Context, Result};

impl Source {
    /// Like [`Self::infer_types`], but delegates the reads to `readers` if they can access the files.
    pub fn infer_types_on(
        &self,
        readers: &dyn RemoteReaders,
        columns: &[usize],
        cache_policy: CachePolicy,
        context: &Context,
    ) -> Result<()> {
        let coordinator = Coordinator(readers);
        self.infer_types_with(is_shared(&*self.get_table()).then_some(&coordinator), columns, cache_policy, context)
    }
}

struct Coordinator<'a>(&'a dyn RemoteReaders);

/// Builds the request for the blocks of `partition` that satisfy `is_selected`. Returns `None` if there are none.
fn build_request(
    pass: &InferencePass,
    partition: WorkerPartition,
    is_selected: impl Fn(&usize) -> bool,
    columns: &[usize],
    formats: Option<&[ParseFormat]>,
) -> Result<Option<InferenceRequest>> {
    let block_indices: Vec<usize> = partition.select_range(pass.blocks.len()).filter(is_selected).collect();
    if block_indices.is_empty() {
        return Ok(None);
    }
    let subset = TableSubset::new(pass.file_set, block_indices.iter().map(|&block_index| pass.blocks[block_index]))?;
    let (columns, formats) = (columns.to_vec(), formats.map(<[_]>::to_vec));
    Ok(Some(InferenceRequest { subset, block_indices, columns, formats, should_cache: pass.cache_policy.is_some() }))
}

impl RemoteInference for Coordinator<'_> {
    fn infer_blocks(&self, pass: &InferencePass, columns: &[usize], consume: BlockConsumer) -> Result<()> {
        let mut next_block_index = 0;
        let mut on_result = |InferenceResult { block_index, scan_result, row_count, chunks }| {
            if block_index < next_block_index {
                return Ok(());
            }
            next_block_index += 1;
            let block = pass.blocks[block_index];
            if let Some(blocks) = pass.file_set.get_reader(block).get_speculative_blocks() {
                blocks.set_speculative(block.block_index, scan_result);
            }
            let make_chunk = |(type_statistics, format, statistics)| {
                (type_statistics, ColumnChunk { format, statistics, cache: CachedColumn::default() })
            };
            consume((row_count, chunks.into_iter().flatten().map(make_chunk).collect())).map(drop)
        };
        self.0.send_requests(
            &|partition| build_request(pass, partition, |_| true, columns, None),
            &mut on_result,
            pass.context,
        )
    }

    fn reconcile_chunks(
        &self,
        pass: &InferencePass,
        columns: &[usize],
        formats: &[ParseFormat],
        pending_columns: &mut [PendingColumn],
    ) -> Result<()> {
        let is_stale = |column_slot: usize, block_index: usize| {
            let chunk = &pending_columns[column_slot].chunks[block_index];
            widen::widen_statistics(&chunk.statistics, chunk.format, formats[column_slot]).is_none()
        };
        let block_indices = 0..pass.blocks.len();
        let stale_column_slots: Vec<usize> = (0..columns.len())
            .filter(|&column_slot| block_indices.clone().any(|block_index| is_stale(column_slot, block_index)))
            .collect();
        if stale_column_slots.is_empty() {
            return Ok(());
        }
        let is_block_stale: Vec<bool> = block_indices
            .map(|block_index| stale_column_slots.iter().any(|&column_slot| is_stale(column_slot, block_index)))
            .collect();
        let (columns, formats): (Vec<_>, Vec<_>) =
            stale_column_slots.iter().map(|&column_slot| (columns[column_slot], formats[column_slot])).unzip();
        let build_stale_request = |partition| {
            build_request(pass, partition, |&block_index| is_block_stale[block_index], &columns, Some(&formats))
        };
        let mut on_result = |result: InferenceResult| {
            for (&column_slot, chunk) in stale_column_slots.iter().zip(result.chunks) {
                if let Some((_, format, statistics)) = chunk {
                    pending_columns[column_slot].chunks[result.block_index] =
                        ColumnChunk { format, statistics, cache: CachedColumn::default() };
                }
            }
            Ok(())
        };
        self.0.send_requests(&build_stale_request, &mut on_result, pass.context)
    }
}
