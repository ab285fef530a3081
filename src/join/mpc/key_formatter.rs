//! Formats the keys that a partitioned join exchanged, for EXPLAIN.

use super::partition_plan::{BucketAssignment, PartitionPlan};
use super::profile::HeavyKey;
use super::semi_join::Bucket;
use crate::join::{BUILD, KeyEncoder, PROBE, Trace};
use crate::runtime::Result;
use crate::table::Chunk;

pub(super) struct KeyFormatter<'a> {
    pub key_encoder: &'a KeyEncoder,
    pub probe_chunks: &'a [Chunk],
}

impl KeyFormatter<'_> {
    fn format_key(&self, side: usize, row: u32) -> Result<String> {
        let mut row = row as usize;
        if side == BUILD {
            return Ok(self.key_encoder.format_key(BUILD, self.key_encoder.build_side(), row));
        }
        let contains_row =
            |chunk: &&Chunk| row.checked_sub(chunk.row_count()).map(|remaining| row = remaining).is_none();
        let batch = self
            .probe_chunks
            .iter()
            .find(contains_row)
            .expect("the row index is within the probe chunks")
            .read_all()?;
        Ok(self.key_encoder.format_key(PROBE, &batch, row))
    }

    /// Describes a heavy bucket, labelled with the most frequent key in a sample of its larger side.
    pub fn describe_heavy_bucket(
        &self,
        (bucket_index, row_counts): (u32, [u64; 2]),
        buckets: &[Bucket],
        plan: &PartitionPlan,
    ) -> Result<HeavyKey> {
        const SAMPLE_SIZE: usize = 256;
        let side = usize::from(row_counts[PROBE] > row_counts[BUILD]);
        let step = row_counts[side] as usize / SAMPLE_SIZE + 1;
        let segments = buckets[bucket_index as usize][side].iter();
        let mut sample: Vec<(u64, u32)> = segments
            .flat_map(|segment| {
                (0..segment.len()).step_by(step).map(|index| (segment.keys[index], segment.rows[index]))
            })
            .collect();
        sample.sort_unstable();
        let representative_row = sample
            .chunk_by(|a, b| a.0 == b.0)
            .max_by_key(|equal_keys| equal_keys.len())
            .map_or(0, |equal_keys| equal_keys[0].1);
        let grid = match plan.assignments[bucket_index as usize] {
            BucketAssignment::Grid { shape, .. } => shape.map(u64::from),
            _ => [1; 2],
        };
        Ok(HeavyKey { key: self.format_key(side, representative_row)?, row_counts, grid })
    }

    pub fn add_trace_steps(
        &self,
        trace: &Trace,
        received_rows: &[[Vec<u32>; 2]],
        row_counts: [usize; 2],
    ) -> Result<()> {
        let add_step = |title: String, side: usize, mut rows: Vec<u32>| -> Result<()> {
            rows.sort_unstable();
            rows.dedup();
            if !rows.is_empty() {
                trace.add_step(
                    title,
                    rows.into_iter().map(|row| self.format_key(side, row)).collect::<Result<Vec<_>>>()?,
                );
            }
            Ok(())
        };
        for side in trace.sides_left_to_right() {
            let dropped = (0..row_counts[side] as u32)
                .filter(|row| !received_rows.iter().any(|server| server[side].contains(row)));
            add_step(format!("the semi-join dropped from the {}", trace.side_names[side]), side, dropped.collect())?;
        }
        for (server, server_rows) in received_rows.iter().enumerate() {
            for side in trace.sides_left_to_right() {
                add_step(
                    format!("server {} received from the {}", server + 1, trace.side_names[side]),
                    side,
                    server_rows[side].clone(),
                )?;
            }
        }
        Ok(())
    }
}
