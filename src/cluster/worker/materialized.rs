//! A fragment's output, buffered on its worker in spillable chunks until the client sends a routing table.

use std::sync::Mutex;

use crate::cluster::protocol::{BucketHistogram, BucketSpec};
use crate::expr::Projection;
use crate::join::{BUILD, BloomFilter, KeyColumns, KeyEncoder};
use crate::plan::{ColumnId, Expr};
use crate::runtime::parallel::{self, lock};
use crate::runtime::{Context, Result};
use crate::table::{Batch, Chunk, Type, partition};

pub struct MaterializedRows {
    pub schema: Vec<(ColumnId, Type)>,
    pub chunks: Vec<Chunk>,
    /// The union of all workers' Bloom filters of the other join side's keys. Empty if none was received.
    bloom_filter: Vec<u64>,
}

/// Assigns rows to hash buckets. Rows that fail the Bloom filter or have a non-matching NULL go to the extra bucket.
pub struct HashPartitioner<'a> {
    buckets: &'a BucketSpec,
    keys: Projection,
    bloom_filter: &'a [u64],
}

/// The key hash and the bucket of each row of a batch.
pub struct BucketedRows {
    hashes: Vec<u64>,
    pub buckets: Vec<u32>,
}

impl HashPartitioner<'_> {
    pub fn assign_buckets(&self, batch: &Batch) -> Result<BucketedRows> {
        /// Decorrelates the buckets from the worker's spill partitions, which derive from the same hash.
        const SEED: u64 = 0x5851_f42d_4c95_7f2d;
        let (keys, unmatchable_bucket) = (self.keys.apply(batch)?, self.buckets.bucket_count);
        let hashes = partition::hash_keys(&keys, SEED);
        let get_bucket =
            |&hash: &u64| match self.bloom_filter.is_empty() || BloomFilter::may_contain(self.bloom_filter, hash) {
                true => partition::get_partition(hash, unmatchable_bucket as usize),
                false => unmatchable_bucket,
            };
        let mut buckets: Vec<u32> = hashes.iter().map(get_bucket).collect();
        for (key_index, (_, nulls_match)) in self.buckets.keys.iter().enumerate() {
            if let Some(nulls) = keys.get_column(key_index).nulls.as_ref().filter(|_| !nulls_match) {
                (!nulls.inner()).set_indices().for_each(|row| buckets[row] = unmatchable_bucket);
            }
        }
        Ok(BucketedRows { hashes, buckets })
    }
}

impl MaterializedRows {
    pub fn new(schema: Vec<(ColumnId, Type)>, chunks: Vec<Chunk>) -> Self {
        Self { schema, chunks, bloom_filter: Vec::new() }
    }

    pub fn create_partitioner<'a>(&'a self, buckets: &'a BucketSpec) -> Result<HashPartitioner<'a>> {
        let keys = Projection::new(buckets.keys.iter().map(|(key, _)| key), &self.schema)?;
        Ok(HashPartitioner {
            buckets,
            keys,
            bloom_filter: if buckets.keys.is_empty() { &[] } else { &self.bloom_filter },
        })
    }

    /// Splits the chunks into consecutive groups of about `target_bytes`. Sizes are estimated from row counts, because
    /// a chunk's encoding can depend on timing and the grouping must be deterministic.
    pub fn group_chunks(&self, target_bytes: usize) -> Vec<&[Chunk]> {
        let target_row_count = target_bytes / (8 * self.schema.len().max(1));
        let mut group_row_count = 0;
        let continues_group = |chunk: &Chunk, _: &Chunk| {
            group_row_count = Some(group_row_count + chunk.row_count())
                .filter(|&row_count| row_count < target_row_count)
                .unwrap_or(0);
            group_row_count > 0
        };
        self.chunks.chunk_by(continues_group).collect()
    }

    pub fn compute_histogram(&self, buckets: &BucketSpec, context: &Context) -> Result<BucketHistogram> {
        let (partitioner, chunks_per_task) =
            (self.create_partitioner(buckets)?, self.chunks.len().div_ceil(rayon::current_num_threads()));
        let partial_histograms = parallel::map_each(self.chunks.chunks(chunks_per_task.max(1)), |chunks| {
            let mut histogram = BucketHistogram::new(buckets);
            for chunk in chunks {
                context.check_cancelled()?;
                let batch = chunk.read_all()?;
                let BucketedRows { hashes, buckets } = partitioner.assign_buckets(&batch)?;
                histogram.add_rows(&hashes, &buckets);
                histogram.bytes += batch.compute_decoded_size() as u64;
            }
            Ok(histogram)
        })?;
        Ok(partial_histograms.iter().fold(BucketHistogram::new(buckets), BucketHistogram::merge))
    }

    /// Builds and serializes a Bloom filter of the keys, of `word_count` 64-bit words.
    pub fn build_bloom_filter(&self, buckets: &BucketSpec, word_count: usize, context: &Context) -> Result<Vec<u8>> {
        // Ignore the received filter: it is incomplete until the next round, and would drop keys that have matches.
        let (partitioner, bloom_filter) = (
            HashPartitioner { bloom_filter: &[], ..self.create_partitioner(buckets)? },
            Mutex::new(vec![0; word_count]),
        );
        parallel::map_each(&self.chunks, |chunk| {
            context.check_cancelled()?;
            let (bucketed, mut bloom_filter) = (partitioner.assign_buckets(&chunk.read_all()?)?, lock(&bloom_filter));
            let hashed_rows =
                bucketed.hashes.into_iter().zip(bucketed.buckets).filter(|&(_, bucket)| bucket < buckets.bucket_count);
            hashed_rows.for_each(|(hash, _)| BloomFilter::insert(&mut bloom_filter, hash));
            Ok(())
        })?;
        Ok(bytemuck::cast_slice(&lock(&bloom_filter)).to_vec())
    }

    /// Merges one worker's [Bloom filter](Self::build_bloom_filter) of the other join side into `bloom_filter`.
    pub fn merge_bloom_filter(&mut self, serialized_filter: &[u8]) {
        let (words, _) = serialized_filter.as_chunks();
        self.bloom_filter.resize(words.len(), 0);
        self.bloom_filter.iter_mut().zip(words).for_each(|(word, &other_word)| *word |= u64::from_ne_bytes(other_word));
    }

    /// Formats the key of `bucket` that occurs most often within one sampled chunk. Empty if the sample has none.
    pub fn find_most_frequent_key(&self, buckets: &BucketSpec, bucket: u32, context: &Context) -> Result<String> {
        const MAX_SAMPLED_CHUNKS: usize = 32;
        let (partitioner, mut best) = (self.create_partitioner(buckets)?, (0, Batch::default()));
        for chunk in self.chunks.iter().step_by(self.chunks.len() / MAX_SAMPLED_CHUNKS + 1) {
            let batch = chunk.read_all()?;
            let bucketed = partitioner.assign_buckets(&batch)?;
            let mut row_indices: Vec<usize> =
                (0..batch.row_count()).filter(|&row| bucketed.buckets[row] == bucket).collect();
            row_indices.sort_by_key(|&row| bucketed.hashes[row]);
            let equal_hash_run = row_indices
                .chunk_by(|&a, &b| bucketed.hashes[a] == bucketed.hashes[b])
                .max_by_key(|equal_hash_run| equal_hash_run.len());
            if let Some(equal_hash_run) = equal_hash_run.filter(|equal_hash_run| equal_hash_run.len() > best.0) {
                best = (equal_hash_run.len(), batch.slice(equal_hash_run[0], 1));
            }
        }
        if best.0 == 0 {
            return Ok(String::new());
        }
        let key_row = partitioner.keys.apply(&best.1)?;
        let to_key = |(key_index, (key, nulls_match)): (usize, &(Expr, bool))| KeyColumns {
            columns: [key_index; 2],
            ty: key.ty,
            nulls_match: *nulls_match,
        };
        Ok(KeyEncoder::new(buckets.keys.iter().enumerate().map(to_key).collect(), &key_row, context)?
            .format_key(BUILD, &key_row, 0))
    }
}
