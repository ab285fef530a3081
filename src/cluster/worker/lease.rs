//! A lease owns all of one statement's state on a worker: buffered rows, open files, connections and shuffle files.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::Worker;
use super::materialized::MaterializedRows;
use super::receive_buffer::ReceiveBuffer;
use crate::cluster::net::block_on_cancellable;
use crate::cluster::net::control::WorkerInfo;
use crate::cluster::net::shuffle::{Message, ShuffleClient, ShuffleLocation};
use crate::cluster::protocol::{MessageHeader, NodeId};
use crate::input::remote::OpenFileCache;
use crate::runtime::parallel::lock;
use crate::runtime::{Context, Error, ErrorKind, Result};
use crate::table::Chunk;

pub struct Lease {
    worker: Arc<Worker>,
    pub context: Context,
    pub open_files: OpenFileCache,
    materialized: Mutex<HashMap<NodeId, MaterializedRows>>,
    receive_buffers: Mutex<HashMap<NodeId, ReceiveBuffer>>,
    shuffle_clients: Mutex<HashMap<String, ShuffleClient>>,
    /// The round and id of each job whose shuffle files still exist.
    jobs: Mutex<Vec<(u64, String)>>,
}

/// Owned by the client's open lease call. Dropping it cancels the lease's running task.
pub struct LeaseGuard(pub Arc<Lease>);

impl LeaseGuard {
    pub(super) fn new(worker: &Arc<Worker>) -> Self {
        let mut context = Context::default();
        context.memory = Arc::clone(&worker.memory);
        let (materialized, receive_buffers, shuffle_clients, jobs) = Default::default();
        let open_files = OpenFileCache::new(worker.data_directory.clone());
        Self(Arc::new(Lease {
            worker: Arc::clone(worker),
            context,
            open_files,
            materialized,
            receive_buffers,
            shuffle_clients,
            jobs,
        }))
    }
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        self.0.context.cancel.cancel();
    }
}

impl Lease {
    /// Records that `job_id` runs `round`, and deletes obsolete shuffle files. Fails on a duplicate delivery.
    pub fn begin_task(&self, round: u64, job_id: &str) -> Result<()> {
        let mut jobs = lock(&self.jobs);
        if jobs.last().is_some_and(|&(last_round, _)| last_round >= round) {
            return Err(Error::new(ErrorKind::Cluster, "the task was delivered twice"));
        }
        // A round's output is fetched in the next round, so anything older is obsolete.
        jobs.extract_if(.., |(job_round, _)| *job_round + 1 < round)
            .for_each(|(_, job_id)| self.worker.shuffle_directory.remove_job(&job_id));
        jobs.push((round, job_id.into()));
        Ok(())
    }

    pub fn store_materialized(&self, node_id: NodeId, materialized_rows: MaterializedRows) {
        lock(&self.materialized).insert(node_id, materialized_rows);
    }

    pub fn take_materialized(&self, node_id: NodeId) -> MaterializedRows {
        lock(&self.materialized).remove(&node_id).expect("rows are materialized before they are used")
    }

    /// Calls `operation` with the materialized rows of `node_id`, without holding the lock.
    pub fn with_materialized<T>(
        &self,
        node_id: NodeId,
        operation: impl FnOnce(&MaterializedRows) -> Result<T>,
    ) -> Result<T> {
        let materialized_rows = self.take_materialized(node_id);
        operation(&materialized_rows).inspect(|_| self.store_materialized(node_id, materialized_rows))
    }

    pub fn with_receive_buffer<T>(&self, node_id: NodeId, operation: impl FnOnce(&mut ReceiveBuffer) -> T) -> T {
        operation(lock(&self.receive_buffers).entry(node_id).or_default())
    }

    /// Fetches and accepts the messages that `sender` wrote to `location`.
    pub fn fetch_shuffle_input(
        &self,
        sender_index: usize,
        sender: &WorkerInfo,
        location: &ShuffleLocation,
    ) -> Result<()> {
        let cached_client = lock(&self.shuffle_clients).get(&sender.id).cloned();
        let shuffle_client = cached_client.map_or_else(
            || block_on_cancellable(&self.context, ShuffleClient::connect(sender, &self.worker.keys)),
            Ok,
        )?;
        lock(&self.shuffle_clients).insert(sender.id.clone(), shuffle_client.clone());
        shuffle_client
            .fetch_messages(location, &self.context, |message| self.accept_message(Some(sender_index), &message))
    }

    /// Stores the contents of `message`, from worker `sender_index` or, if that is `None`, from the client.
    pub fn accept_message(&self, sender_index: Option<usize>, message: &Message) -> Result<()> {
        match message.decode_header()? {
            MessageHeader::Rows { node_id, tile, contents } => {
                let chunk = Chunk::new(&contents.deserialize(&message.body), &self.context)?.into();
                self.with_receive_buffer(node_id, |buffer| {
                    buffer.receive(tile, sender_index, chunk, message.byte_count())
                });
            }
            MessageHeader::BloomFilter(node_id) => lock(&self.materialized)
                .get_mut(&node_id)
                .into_iter()
                .for_each(|materialized_rows| materialized_rows.merge_bloom_filter(&message.body)),
            MessageHeader::MatchBitmap { node_id, tile, source_tile, first_match_only } => {
                self.with_receive_buffer(node_id, |buffer| {
                    buffer.record_matches(tile, source_tile, first_match_only, message.body.clone())
                });
            }
            _ => return Err(Error::new(ErrorKind::Internal, "a worker received a message meant for the client")),
        }
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.jobs).iter().for_each(|(_, job_id)| self.worker.shuffle_directory.remove_job(job_id));
        self.worker.shuffle_directory.remove_orphans();
    }
}
