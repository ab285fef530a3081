//! Executes the steps of a task on a worker.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_buffer::bit_util::set_bit;

use super::materialized::MaterializedRows;
use super::receive_buffer::ReceiveBuffer;
use super::shuffle_writer::ShuffleWriter;
use crate::cluster::net::shuffle::Message;
use crate::cluster::protocol::{
    BIN_TILE, Fragment, MessageHeader, NodeId, NodeMetrics, RowSource, ScanSource, Step, Task, TileReplication,
    flatten_profile,
};
use crate::exec::pipeline::Pipeline;
use crate::exec::{self, ProfileOptions};
use crate::input::remote::InferenceRequest;
use crate::plan::{ColumnRegistry, PhysicalNode, PhysicalPlan, Scan};
use crate::runtime::Result;
use crate::table::{Batch, Field, Table};

const INFERENCE_RESULTS_PER_MESSAGE: usize = 256;

pub fn run_task(Task { mut shuffle_inputs, steps }: Task, writer: &ShuffleWriter) -> Result<()> {
    let (lease, context) = (writer.lease, &writer.lease.context);
    // Fetch from the next higher worker index first, so that the workers do not all contend for worker 0.
    shuffle_inputs.sort_by_key(|(sender_index, ..)| *sender_index < writer.worker_index());
    shuffle_inputs
        .iter()
        .try_for_each(|(sender_index, sender, location)| lease.fetch_shuffle_input(*sender_index, sender, location))?;
    steps.into_iter().try_for_each(|step| match step {
        Step::InferTypes(request) => infer_types(&request, writer),
        Step::Materialize(node_id, fragment) => {
            let materialize = |input: Pipeline| Ok(MaterializedRows::new(input.schema.clone(), input.materialize()?));
            execute_fragment(fragment, writer, materialize)
                .map(|materialized_rows| lease.store_materialized(node_id, materialized_rows))
        }
        Step::CountBuckets(node_id, buckets) => writer.send_report(&MessageHeader::Histogram(
            node_id,
            lease.with_materialized(node_id, |materialized_rows| {
                materialized_rows.compute_histogram(&buckets, context)
            })?,
        )),
        Step::BroadcastBloomFilter { node_id, buckets, word_count, target_node_id } => {
            let bloom_filter = lease.with_materialized(node_id, |materialized_rows| {
                materialized_rows.build_bloom_filter(&buckets, word_count, context)
            })?;
            let message = Message::new(&MessageHeader::BloomFilter(target_node_id), bloom_filter);
            (0..writer.worker_count()).try_for_each(|worker_index| writer.send(worker_index, message.clone()))
        }
        Step::FindHeavyKey { node_id, buckets, bucket } => {
            let key = lease.with_materialized(node_id, |materialized_rows| {
                materialized_rows.find_most_frequent_key(&buckets, bucket, context)
            })?;
            writer.send_report(&MessageHeader::HeavyKey { bucket, key })
        }
        Step::Send(node_id, buckets, routing_table) => {
            let materialized_rows = lease.take_materialized(node_id);
            writer.send_rows(
                node_id,
                &materialized_rows,
                &materialized_rows.create_partitioner(&buckets)?,
                &routing_table,
            )
        }
        Step::ExchangeMatches { node_id, fragment, replication } => {
            exchange_matches(node_id, fragment, &replication, writer)
        }
    })
}

fn infer_types(request: &InferenceRequest, writer: &ShuffleWriter) -> Result<()> {
    let mut results = Vec::new();
    let on_result = |result| {
        results.push(result);
        if results.len() < INFERENCE_RESULTS_PER_MESSAGE {
            Ok(())
        } else {
            writer.send_report(&MessageHeader::InferenceResults(std::mem::take(&mut results)))
        }
    };
    writer.lease.open_files.run_inference(request, on_result, &writer.lease.context)?;
    writer.send_report(&MessageHeader::InferenceResults(results))
}

fn exchange_matches(
    node_id: NodeId,
    fragment: Fragment,
    replication: &TileReplication,
    writer: &ShuffleWriter,
) -> Result<()> {
    let local_tiles = || {
        let replicas = replication
            .replica_groups
            .iter()
            .flat_map(|replica_group| replica_group.iter().map(move |destination| (destination, replica_group)));
        replicas
            .filter(|(destination, _)| destination.machine_index == writer.worker_index())
            .map(|(destination, replica_group)| (destination.tile, replica_group))
    };
    let create_bitmap =
        |tile| vec![0u8; writer.lease.with_receive_buffer(node_id, |buffer| buffer.count_tile_rows(tile)).div_ceil(8)];
    let mut match_bitmaps: BTreeMap<u32, Vec<u8>> =
        local_tiles().map(|(tile, _)| (tile, create_bitmap(tile))).collect();
    let record_matches = |matched: Batch| {
        for (&tile, &row) in matched.get_column(0).as_ints().iter().zip(matched.get_column(1).as_ints()) {
            match_bitmaps.get_mut(&(tile as u32)).into_iter().for_each(|bits| set_bit(bits, row as usize));
        }
        Ok(ControlFlow::Continue(()))
    };
    execute_fragment(fragment, writer, |input| input.for_each_in_order(Ok, record_matches))?;
    for (source_tile, replica_group) in local_tiles() {
        let bits = bytes::Bytes::from(match_bitmaps.remove(&source_tile).unwrap_or_default());
        for destination in replica_group {
            let header = MessageHeader::MatchBitmap {
                node_id,
                tile: destination.tile,
                source_tile,
                first_match_only: replication.first_match_only,
            };
            writer.send(destination.machine_index, Message::new(&header, bits.clone()))?;
        }
    }
    Ok(())
}

/// Executes `fragment`, and reports its per-node metrics to the client.
fn execute_fragment<T>(
    fragment: Fragment,
    writer: &ShuffleWriter,
    consume: impl FnOnce(Pipeline) -> Result<T>,
) -> Result<T> {
    let Fragment { mut query, scan_sources, node_ids, is_timed } = fragment;
    bind_scans(&mut query.plan, &query.columns, &mut scan_sources.into_iter(), writer)?;
    let (result, profile) = exec::execute_query(
        &query,
        ProfileOptions { measure_time: is_timed, ..ProfileOptions::default() },
        &writer.lease.context,
        consume,
    )?;
    let node_metrics = node_ids
        .into_iter()
        .zip(flatten_profile(profile))
        .filter_map(|(node_id, node_profile)| Some((node_id?, NodeMetrics::from_profile(&node_profile))));
    writer.send_report(&MessageHeader::Metrics(node_metrics.collect())).map(|()| result)
}

/// Sets the table of each scan in `plan` from `scan_sources`, from left to right.
fn bind_scans(
    plan: &mut PhysicalPlan,
    columns: &ColumnRegistry,
    scan_sources: &mut impl Iterator<Item = ScanSource>,
    writer: &ShuffleWriter,
) -> Result<()> {
    if let PhysicalNode::Scan { scan, .. } = &mut plan.node {
        scan.table = match scan_sources.next().expect("each scan has a source") {
            ScanSource::Files(share) => writer.lease.open_files.open_table(&share, &writer.lease.context)?,
            ScanSource::Rows(row_source) => open_row_source(row_source, get_scan_fields(scan, columns), writer)?,
        };
        plan.estimated_row_count = scan.table.row_count() as f64;
    }
    plan.inputs.iter_mut().try_for_each(|input| bind_scans(input, columns, scan_sources, writer))
}

/// Returns the fields of a [`RowSource`] scan, which always reads every column.
fn get_scan_fields(scan: &Scan, columns: &ColumnRegistry) -> Vec<Field> {
    scan.columns.iter().map(|(id, _)| Field::new("", columns[*id].ty)).collect()
}

fn open_row_source(row_source: RowSource, fields: Vec<Field>, writer: &ShuffleWriter) -> Result<Arc<dyn Table>> {
    Ok(Arc::new(match row_source {
        RowSource::Materialized(node_id) => {
            let mut buffer = ReceiveBuffer::default();
            writer
                .lease
                .take_materialized(node_id)
                .chunks
                .into_iter()
                .for_each(|chunk| buffer.insert_local(BIN_TILE, None, chunk.into()));
            buffer.to_table(fields)
        }
        RowSource::Received(node_id) => {
            let buffer = writer.lease.with_receive_buffer(node_id, std::mem::take);
            let (row_count, bytes) = buffer.received;
            writer.send_report(&MessageHeader::Received { node_id, row_count, bytes })?;
            buffer.to_table(fields)
        }
        RowSource::GridTiles(node_id) => {
            writer.lease.with_receive_buffer(node_id, |buffer| buffer.to_grid_table(fields))
        }
    }))
}
