//! Implements Ballista's `ExecutionEngine`: runs a task in joinsh, and passes its messages to Ballista's shuffle.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ballista_core::JobId;
use ballista_core::execution_plans::ShuffleWriterExec;
use ballista_executor::execution_engine::{
    DefaultQueryStageExec, ExecutionEngine, QueryStageExecutor, ShuffleWriterVariant,
};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::SessionConfig;
use tokio::sync::mpsc;

use super::lease::Lease;
use super::shuffle_writer::ShuffleWriter;
use super::{Worker, steps};
use crate::cluster::net::shuffle::{MESSAGE_SCHEMA, Message, decode};
use crate::cluster::protocol::{MessageHeader, TaskHeader};
use crate::runtime::parallel::lock;
use crate::runtime::{Error, Result};

pub(super) struct TaskEngine(pub Arc<Worker>);

impl ExecutionEngine for TaskEngine {
    /// Only the task message is taken from `plan`. The plan never runs, so it cannot read files outside `--data`.
    fn create_query_stage_exec(
        &self,
        job_id: JobId,
        stage_id: usize,
        task_id: usize,
        _: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        work_dir: &str,
        _: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>, DataFusionError> {
        let partitions =
            self.start_task(&job_id, &*plan).map_err(|error| DataFusionError::Execution(error.to_string()))?;
        let partition_ids = (0..partitions.len()).collect();
        let partitions = StreamingTableExec::try_new(MESSAGE_SCHEMA.clone(), partitions, None, [], false, None)?;
        let writer = ShuffleWriterExec::try_new(job_id, stage_id, Arc::new(partitions), work_dir.into())?;
        let writer = writer.with_task_id(task_id).with_global_output_partition_ids(partition_ids);
        Ok(Arc::new(DefaultQueryStageExec::new(ShuffleWriterVariant::Passthrough(writer))))
    }
}

impl TaskEngine {
    /// Spawns the task in `stage`, and returns its output partitions: one per worker, then one for the client.
    fn start_task(&self, job_id: &JobId, stage: &dyn ExecutionPlan) -> Result<Vec<Arc<dyn PartitionStream>>> {
        self.0.started_task_count.fetch_add(1, Relaxed);
        let task = Message::from_stage(stage)?;
        let header: TaskHeader = task.decode_header()?;
        let lease = self.0.get_lease(&header.lease_id)?;
        lease.begin_task(header.round, job_id.as_str())?;
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..=header.worker_count).map(|_| mpsc::channel(1)).unzip();
        let to_partition = |receiver| {
            Arc::new(OutputPartition { receiver: Mutex::new(Some(receiver)), _lease: Arc::clone(&lease) }) as _
        };
        let partitions = receivers.into_iter().map(to_partition).collect();
        self.0.pool.spawn(move || {
            let writer = ShuffleWriter::new(&lease, header.worker_index, senders);
            let result = catch_unwind(AssertUnwindSafe(|| steps::run_task(decode(&task.body)?, &writer)));
            if let Err(error) = result.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                // Reporting fails only if the shuffle has failed, in which case Ballista fails the job.
                let _ = writer.send_report(&MessageHeader::Failed(error.into()));
            }
        });
        Ok(partitions)
    }
}

/// The stream of messages for one receiver.
struct OutputPartition {
    receiver: Mutex<Option<mpsc::Receiver<Message>>>,
    /// Dropping the lease deletes the job's shuffle files, so it must outlive the writer.
    _lease: Arc<Lease>,
}

impl PartitionStream for OutputPartition {
    fn schema(&self) -> &SchemaRef {
        &MESSAGE_SCHEMA
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut receiver = lock(&self.receiver).take().expect("a shuffle reads each partition once");
        let batches = futures::stream::poll_fn(move |poll_context| {
            receiver.poll_recv(poll_context).map(|message| message.map(|message| Ok(message.into_batch())))
        });
        Box::pin(RecordBatchStreamAdapter::new(MESSAGE_SCHEMA.clone(), batches))
    }
}

impl fmt::Debug for OutputPartition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("OutputPartition")
    }
}
