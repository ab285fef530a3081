//! Submits Ballista jobs and fetches their shuffle output.
//!
//! Ballista links its own version of Arrow and never sees rows. It carries opaque [`Message`]s, each as a one-row
//! record batch. A job is a scan of a single message, the task, so it has one stage with one partition. Correctness
//! depends on that: when Ballista retries part of a multi-stage job, later stages can read an output twice.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use ballista_core::client::BallistaClient;
use ballista_core::config::BALLISTA_JOB_NAME;
use ballista_core::extension::{BallistaConfigGrpcEndpoint, SessionConfigExt};
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{ExecuteQueryParams, KeyValuePair, SuccessfulJob};
use ballista_core::serde::scheduler::{PartitionId, ShuffleLayout};
use bytes::Bytes;
use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use datafusion::arrow::buffer::{OffsetBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::control::{Connection, WorkerInfo, WorkerRequest, make_disconnect_error};
use super::{
    FLOW_CONTROL_WINDOW_BYTES, MAX_MESSAGE_BYTES, TlsKeys, block_on_cancellable, configure_endpoint,
    connect_with_timeout, make_connection_error,
};
use crate::runtime::{Context, Error, ErrorKind, Result};

pub static MESSAGE_SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Schema::new(["label", "body"].map(|name| Field::new(name, DataType::LargeBinary, false)).to_vec()).into()
});

/// Returns the configuration of every job: no compression, as messages are already compact, and minimal buffering.
pub fn get_job_config() -> SessionConfig {
    static CONFIG: LazyLock<SessionConfig> = LazyLock::new(|| {
        SessionConfig::new_with_ballista()
            .set_str("ballista.shuffle.compression.codec", "none")
            .set_str("ballista.shuffle.writer_channel_capacity", "1")
    });
    CONFIG.clone()
}

/// An opaque body, and a serialized header that describes it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    header: Bytes,
    pub body: Bytes,
}

pub fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_stdvec(value).expect("serialization to a Vec cannot fail").into()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(make_malformed_error)
}

fn make_malformed_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("malformed cluster message: {cause}"))
        .with_help("run the same build of joinsh on every machine")
}

impl Message {
    pub fn new(header: &impl Serialize, body: impl Into<Bytes>) -> Self {
        Self { header: encode(header), body: body.into() }
    }

    pub fn decode_header<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&self.header)
    }

    pub fn byte_count(&self) -> u64 {
        (self.header.len() + self.body.len()) as u64
    }

    pub fn into_batch(self) -> RecordBatch {
        let to_array = |bytes: Bytes| {
            Arc::new(LargeBinaryArray::new(OffsetBuffer::from_lengths([bytes.len()]), bytes.into(), None)) as _
        };
        RecordBatch::try_new(MESSAGE_SCHEMA.clone(), vec![to_array(self.header), to_array(self.body)])
            .expect("the columns match the message schema")
    }

    fn from_batch(batch: &RecordBatch) -> Result<Self> {
        if batch.schema().fields() != MESSAGE_SCHEMA.fields() || batch.num_rows() != 1 {
            return Err(make_malformed_error("expected one row with the message schema"));
        }
        let [header, body] = [0, 1].map(|column_index| {
            let array = batch.column(column_index).as_binary::<i64>();
            let (start, len) = (array.value_offsets()[0] as usize, array.value(0).len());
            Bytes::from_owner(ScalarBuffer::<u8>::new(array.values().clone(), start, len))
        });
        Ok(Self { header, body })
    }

    /// Extracts the task message that `stage` scans.
    pub fn from_stage(stage: &dyn ExecutionPlan) -> Result<Self> {
        let scan = stage.children().first().copied().and_then(|input| input.downcast_ref::<DataSourceExec>());
        let memory_source = scan.and_then(|scan| scan.data_source().downcast_ref::<MemorySourceConfig>());
        Self::from_batch(
            memory_source
                .and_then(|memory_source| memory_source.partitions().first()?.first())
                .ok_or_else(|| make_malformed_error("the stage does not scan a task"))?,
        )
    }
}

/// Identifies the shuffle file that one task wrote, on its worker, for one receiver.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShuffleLocation {
    job_id: String,
    stage_id: usize,
    partition_id: usize,
    file_id: Option<u64>,
    pub message_count: u64,
}

/// Runs `task` on `worker` as a Ballista job, and returns one shuffle location for each of `receiver_count` receivers.
pub async fn run_job(
    scheduler: &Connection,
    worker: (&WorkerInfo, &Connection),
    task: Message,
    receiver_count: usize,
) -> Result<Vec<ShuffleLocation>> {
    let (worker_info, connection) = worker;
    let scan = MemorySourceConfig::try_new_exec(&[vec![task.into_batch()]], MESSAGE_SCHEMA.clone(), None)
        .map_err(make_malformed_error)?;
    let plan = datafusion_proto::bytes::physical_plan_to_bytes(scan).map_err(make_malformed_error)?;
    let mut request = tonic::Request::new(ExecuteQueryParams {
        query: Some(Query::PhysicalPlan(plan.into())),
        settings: vec![KeyValuePair { key: BALLISTA_JOB_NAME.into(), value: Some(worker_info.id.clone()) }],
        ..ExecuteQueryParams::default()
    });
    ballista_core::version::insert_version_header(request.metadata_mut());
    let submitted = scheduler.create_ballista_client().execute_query_push(request).await;
    let mut status_stream = submitted.map_err(|status| scheduler.convert_status(&status))?.into_inner();
    connection.send_request(WorkerRequest::PollForTask).await?;
    let make_task_error =
        |cause: &str| Error::new(ErrorKind::Cluster, format!("a task of {} failed: {cause}", connection.peer));
    while let Some(update) = status_stream.message().await.map_err(|status| scheduler.convert_status(&status))? {
        match update.status.and_then(|job| job.status) {
            Some(Status::Successful(job)) => {
                return collect_locations(job, receiver_count).ok_or_else(|| make_task_error("it ran twice"));
            }
            Some(Status::Failed(job)) => return Err(make_task_error(&job.error)),
            _ => {}
        }
    }
    Err(make_disconnect_error(&scheduler.peer))
}

/// Returns the output locations of `job` in receiver order, or `None` unless there is exactly one per receiver.
fn collect_locations(job: SuccessfulJob, receiver_count: usize) -> Option<Vec<ShuffleLocation>> {
    let locations = job.partition_location.into_iter().map(|location| {
        let (id, message_count) = (location.partition_id?, location.partition_stats?.num_rows.try_into().ok()?);
        let (stage_id, partition_id) = (id.stage_id as usize, id.partition_id as usize);
        Some(ShuffleLocation { job_id: id.job_id, stage_id, partition_id, file_id: location.file_id, message_count })
    });
    let mut locations: Vec<ShuffleLocation> = locations.collect::<Option<_>>()?;
    locations.sort_by_key(|location| location.partition_id);
    locations.iter().map(|location| location.partition_id).eq(0..receiver_count).then_some(locations)
}

/// A connection for fetching one worker's shuffle files.
#[derive(Clone)]
pub struct ShuffleClient {
    worker_info: WorkerInfo,
    client: BallistaClient,
}

impl ShuffleClient {
    pub async fn connect(worker_info: &WorkerInfo, keys: &TlsKeys) -> Result<Self> {
        let host = match worker_info.address {
            SocketAddr::V4(address) => address.ip().to_string(),
            SocketAddr::V6(address) => format!("[{}]", address.ip()),
        };
        let endpoint_keys = keys.clone();
        let endpoint_config = BallistaConfigGrpcEndpoint::new(Arc::new(move |endpoint| {
            Ok(configure_endpoint(endpoint, &endpoint_keys)?)
        }));
        let (port, endpoint_config, attempt_count) = (worker_info.address.port(), Some(Arc::new(endpoint_config)), 1);
        let connect = BallistaClient::try_new(
            &host,
            port,
            MAX_MESSAGE_BYTES,
            true,
            endpoint_config,
            attempt_count,
            0,
            FLOW_CONTROL_WINDOW_BYTES,
            FLOW_CONTROL_WINDOW_BYTES,
        );
        Ok(Self {
            worker_info: worker_info.clone(),
            client: connect_with_timeout(&worker_info.describe(), keys, connect).await?,
        })
    }

    /// Calls `on_message` with each message at `location`, in order. Fails if the stream ends early.
    pub fn fetch_messages(
        &self,
        location: &ShuffleLocation,
        context: &Context,
        mut on_message: impl FnMut(Message) -> Result<()>,
    ) -> Result<()> {
        let (peer, mut client) = (self.worker_info.describe(), self.client.clone());
        let partition_id = PartitionId::new(&location.job_id.clone().into(), location.stage_id, location.partition_id);
        let open_stream = client.fetch_partition(
            &self.worker_info.id,
            &partition_id,
            location.file_id,
            ShuffleLayout::Passthrough,
            false,
        );
        let mut batches = block_on_cancellable(context, async {
            open_stream.await.map_err(|cause| make_connection_error(&peer, &cause))
        })?;
        for _ in 0..location.message_count {
            let batch = block_on_cancellable(context, async {
                batches.try_next().await.map_err(|cause| make_connection_error(&peer, &cause))
            })?;
            on_message(Message::from_batch(&batch.ok_or_else(|| make_disconnect_error(&peer))?)?)?;
        }
        Ok(())
    }
}
