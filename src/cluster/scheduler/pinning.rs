//! Assigns each job to the worker whose id is the job's name, because only that worker has the job's input rows.

use std::collections::HashMap;
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::{BoundTask, DistributionPolicy};
use ballista_scheduler::state::execution_graph::{ExecutionGraphBox, TaskDescription, create_task_info};
use ballista_scheduler::state::task_manager::JobInfoCache;

use super::registry::WorkerRegistry;

#[derive(Debug)]
pub struct PinningPolicy(pub Arc<WorkerRegistry>);

#[tonic::async_trait]
impl DistributionPolicy for PinningPolicy {
    /// Binds at most one task to each worker, oldest job first. A job whose worker has deregistered goes to any
    /// other worker, where it fails immediately and so leaves the queue.
    async fn bind_tasks(
        &self,
        workers: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::error::Result<Vec<BoundTask>> {
        let (registered_workers, mut bound_tasks) = (self.0.list_workers(), Vec::new());
        let mut jobs: Vec<_> = jobs.iter().collect();
        jobs.sort_by_key(|(job_id, _)| job_id.as_str());
        for worker in workers.into_iter().filter(|worker| worker.vcores > 0) {
            for (job_id, job) in &jobs {
                let mut graph = job.execution_graph.write().await;
                let is_orphaned = registered_workers.iter().all(|registered| registered.id != graph.job_name());
                if (graph.job_name() == worker.executor_id || is_orphaned)
                    && let Some(task) = start_task(job_id, &mut graph, &worker.executor_id)
                {
                    worker.vcores -= 1;
                    bound_tasks.push((worker.executor_id.clone(), task));
                    break;
                }
            }
        }
        Ok(bound_tasks)
    }

    fn name(&self) -> &str {
        "pinning"
    }
}

/// Marks the job's pending task as running on `executor_id`. Returns `None` if no task is pending.
fn start_task(job_id: &JobId, graph: &mut ExecutionGraphBox, executor_id: &str) -> Option<TaskDescription> {
    let session_id = graph.session_id().to_owned();
    let stage = graph.fetch_running_stage(&[])?;
    let partitions = Some(stage.pending.next_slice(1)).filter(|partitions| !partitions.is_empty())?;
    let key = TaskKey { job_id: job_id.clone(), stage_id: stage.stage_id, task_id: stage.task_infos.len() };
    let mut task_info = create_task_info(executor_id.into(), key.task_id);
    (task_info.global_input_partition_ids, task_info.vcores_consumed) = (partitions.clone(), 1);
    stage.task_infos.push(task_info);
    Some(TaskDescription {
        session_id,
        key,
        stage_attempt_num: stage.stage_attempt_num,
        task_attempt: 0,
        global_input_partition_ids: partitions,
        vcores_consumed: 1,
        plan: Arc::clone(&stage.plan),
        session_config: Arc::clone(&stage.session_config),
    })
}
