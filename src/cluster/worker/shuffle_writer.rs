//! Sends a task's output messages to the workers and to the client.

use std::ops::ControlFlow;
use std::sync::Arc;

use tokio::sync::mpsc::Sender;

use super::lease::Lease;
use super::materialized::{HashPartitioner, MaterializedRows};
use crate::cluster::net::shuffle::Message;
use crate::cluster::protocol::{BIN_TILE, MessageHeader, NodeId, RoutingTable};
use crate::exec::pipeline::get_physical_types;
use crate::runtime::{Error, ErrorKind, Result, parallel};
use crate::table::partition::PartitionedRows;
use crate::table::{Batch, BatchHeader, Chunk};

/// The size of a row message if memory allows: large enough to amortize the per-message overhead.
const TARGET_MESSAGE_BYTES: usize = 512 << 10;

pub struct ShuffleWriter<'a> {
    pub lease: &'a Lease,
    worker_index: usize,
    /// One channel per worker, followed by the client's.
    senders: Vec<Sender<Message>>,
}

impl<'a> ShuffleWriter<'a> {
    pub fn new(lease: &'a Lease, worker_index: usize, senders: Vec<Sender<Message>>) -> Self {
        Self { lease, worker_index, senders }
    }

    pub fn worker_index(&self) -> usize {
        self.worker_index
    }

    pub fn worker_count(&self) -> usize {
        self.senders.len() - 1
    }

    pub fn send(&self, machine_index: usize, message: Message) -> Result<()> {
        if machine_index == self.worker_index {
            return self.lease.accept_message(Some(self.worker_index), &message);
        }
        let make_write_error = |_| Error::new(ErrorKind::Cluster, "a shuffle file could not be written");
        self.senders[machine_index].blocking_send(message).map_err(make_write_error)
    }

    pub fn send_report(&self, header: &MessageHeader) -> Result<()> {
        self.send(self.worker_count(), Message::new(header, Vec::new()))
    }

    /// Sends `materialized_rows` according to `routing_table`. All destinations of a route receive its rows in the
    /// same order. Rows for this worker go directly to its receive buffer.
    pub fn send_rows(
        &self,
        node_id: NodeId,
        materialized_rows: &MaterializedRows,
        partitioner: &HashPartitioner,
        routing_table: &RoutingTable,
    ) -> Result<()> {
        let (context, physical_types, route_count) =
            (&self.lease.context, get_physical_types(&materialized_rows.schema), routing_table.routes.len());
        let budget_bytes = context.memory.operator_budget() / (16 * rayon::current_num_threads());
        let chunk_groups =
            materialized_rows.group_chunks(budget_bytes.min(TARGET_MESSAGE_BYTES * routing_table.routes.len()));
        let partition_group = |group_index: usize, emit: &mut dyn FnMut((usize, Batch)) -> Result<()>| {
            let mut route_batches = vec![Vec::new(); route_count + 1];
            let mut round_robin_counters =
                vec![(self.worker_index + group_index) as u32; routing_table.bucket_routes.len()];
            for chunk in chunk_groups[group_index] {
                context.check_cancelled()?;
                let batch = chunk.read_all()?;
                let choose_route = |bucket: u32| match routing_table.bucket_routes.get(bucket as usize) {
                    Some(route_range) if route_range.len() == 1 => route_range.start,
                    Some(route_range) if !route_range.is_empty() => {
                        round_robin_counters[bucket as usize] += 1;
                        route_range.start + round_robin_counters[bucket as usize] % route_range.len() as u32
                    }
                    _ => route_count as u32,
                };
                let route_by_row: Vec<u32> =
                    partitioner.assign_buckets(&batch)?.buckets.into_iter().map(choose_route).collect();
                PartitionedRows::new(&route_by_row, route_count + 1)
                    .split_batch(&batch)
                    .for_each(|(route_index, rows)| route_batches[route_index].push(rows));
            }
            route_batches.truncate(route_count + usize::from(routing_table.keeps_unrouted));
            let mut nonempty_routes = route_batches.iter().enumerate().filter(|(_, batches)| !batches.is_empty());
            nonempty_routes.try_for_each(|(route_index, batches)| {
                emit((route_index, Batch::concat(&physical_types, batches).to_compact()))
            })
        };
        let send_batch = |(route_index, batch): (usize, Batch)| {
            let Some(destinations) = routing_table.routes.get(route_index) else {
                let chunk = Chunk::new(&batch, context)?.into();
                self.lease.with_receive_buffer(node_id, |buffer| {
                    buffer.insert_local(BIN_TILE, Some(self.worker_index), chunk)
                });
                return Ok(ControlFlow::Continue(()));
            };
            let mut encoded = None;
            for destination in destinations {
                if destination.machine_index == self.worker_index {
                    let chunk = Arc::new(Chunk::new(&batch, context)?);
                    self.lease.with_receive_buffer(node_id, |buffer| {
                        buffer.receive(destination.tile, Some(self.worker_index), chunk, 0)
                    });
                } else {
                    let (contents, serialized) = encoded.get_or_insert_with(|| {
                        let (contents, serialized) = BatchHeader::serialize(&batch);
                        (contents, bytes::Bytes::from(serialized))
                    });
                    let header = MessageHeader::Rows { node_id, tile: destination.tile, contents: contents.clone() };
                    self.send(destination.machine_index, Message::new(&header, serialized.clone()))?;
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        parallel::run_ordered(chunk_groups.len(), partition_group, send_batch).map(drop)
    }
}
