//! The workers leased for one statement, and the execution of synchronous rounds on them.

use futures::FutureExt;
use futures::future::{join_all, select_all, try_join_all};

use crate::cluster::net::control::{Connection, OpenCall, SchedulerRequest, WorkerInfo, WorkerRequest};
use crate::cluster::net::shuffle::{Message, ShuffleClient, encode, run_job};
use crate::cluster::net::{TlsKeys, block_on_cancellable};
use crate::cluster::protocol::{MessageHeader, Step, Task, TaskHeader};
use crate::runtime::{Context, Error, ErrorKind, Result};

/// Dropping the pool ends the leases, which cancels the workers' tasks and frees the statement's state on them.
pub struct WorkerPool {
    scheduler: Connection,
    workers: Vec<WorkerHandle>,
    /// One open RPC per worker. A lease lasts as long as its RPC.
    lease_calls: Vec<OpenCall>,
    round_count: u64,
    /// Each worker's task for the next round.
    pending_tasks: Vec<Task>,
}

struct WorkerHandle {
    info: WorkerInfo,
    connection: Connection,
    shuffle_client: ShuffleClient,
    lease_id: String,
    memory_limit: usize,
}

impl WorkerHandle {
    async fn acquire_lease(info: WorkerInfo, keys: &TlsKeys) -> Result<(Self, OpenCall)> {
        let (connection, shuffle_client) =
            tokio::try_join!(Connection::connect_to_worker(&info, keys), ShuffleClient::connect(&info, keys))?;
        let lease_id = ballista_core::ids::new_instance_id();
        let (response, call) = connection.send_request(WorkerRequest::AcquireLease(lease_id.clone())).await?;
        Ok((Self { info, connection, shuffle_client, lease_id, memory_limit: response.memory_limit }, call))
    }
}

impl WorkerPool {
    /// Acquires a lease on every registered worker that responds. Fails if none does.
    pub fn acquire(scheduler_address: &str, keys: &TlsKeys, context: &Context) -> Result<Self> {
        let (scheduler, lease_results) = block_on_cancellable(context, async {
            let scheduler = Connection::connect_to_scheduler(scheduler_address, keys).await?;
            let (response, _) = scheduler.send_request(SchedulerRequest::ListWorkers).await?;
            Ok((
                scheduler,
                join_all(response.workers.into_iter().map(|info| WorkerHandle::acquire_lease(info, keys))).await,
            ))
        })?;
        let (mut workers, mut lease_calls) = (Vec::new(), Vec::new());
        for result in lease_results {
            match result {
                Ok((worker, lease_call)) => {
                    workers.push(worker);
                    lease_calls.push(lease_call);
                }
                Err(error) => context.note(format!("{error}; continuing without that worker"))?,
            }
        }
        if workers.is_empty() {
            return Err(Error::new(ErrorKind::Cluster, format!("{} has no workers", scheduler.peer))
                .with_help("start one with joinsh worker --scheduler ADDRESS --data DIR"));
        }
        let pending_tasks = workers.iter().map(|_| Task::default()).collect();
        Ok(Self { scheduler, workers, lease_calls, round_count: 0, pending_tasks })
    }

    pub fn worker_count(&self) -> usize {
        self.workers.len()
    }

    /// Returns the smallest of the workers' memory limits, in bytes.
    pub fn memory_limit(&self) -> usize {
        self.workers.iter().map(|worker| worker.memory_limit).min().unwrap_or(0)
    }

    /// Appends `step` to the task that worker `worker_index` runs in the next round.
    pub fn add_step(&mut self, worker_index: usize, step: Step) {
        self.pending_tasks[worker_index].steps.push(step);
    }

    pub fn add_step_to_all(&mut self, make_step: impl Fn() -> Step) {
        self.pending_tasks.iter_mut().for_each(|task| task.steps.push(make_step()));
    }

    /// Sends `message` directly to worker `worker_index`, outside any round.
    pub fn send_message(&self, worker_index: usize, message: Message, context: &Context) -> Result<()> {
        let worker = &self.workers[worker_index];
        block_on_cancellable(
            context,
            worker.connection.send_request(WorkerRequest::Deliver(worker.lease_id.clone(), message)),
        )
        .map(drop)
    }

    /// Runs the pending tasks, and calls `on_message` with each message addressed to the client, in worker order.
    /// Shuffle output addressed to a worker becomes input to that worker's task in the next round.
    pub fn run_round(
        &mut self,
        context: &Context,
        mut on_message: impl FnMut(usize, MessageHeader, &Message) -> Result<()>,
    ) -> Result<()> {
        self.round_count += 1;
        let (round, worker_count) = (self.round_count, self.worker_count());
        let mut jobs = Vec::new();
        for (worker_index, (worker, task)) in
            self.workers.iter().zip(self.pending_tasks.iter_mut().map(std::mem::take)).enumerate()
        {
            if !(task.steps.is_empty() && task.shuffle_inputs.is_empty()) {
                let task_message = Message::new(
                    &TaskHeader { lease_id: worker.lease_id.clone(), round, worker_index, worker_count },
                    encode(&task),
                );
                let job = run_job(&self.scheduler, (&worker.info, &worker.connection), task_message, worker_count + 1);
                jobs.push(job.map(move |locations| Ok((worker_index, locations?))));
            }
        }
        let lease_lost =
            select_all(self.lease_calls.iter_mut().map(|lease_call| lease_call.wait_until_closed().boxed()));
        let outputs = block_on_cancellable(context, async {
            tokio::select! {
                outputs = try_join_all(jobs) => outputs,
                (error, ..) = lease_lost => Err(error),
            }
        })?;
        for (sender_index, locations) in outputs {
            let worker = &self.workers[sender_index];
            for (receiver_index, location) in
                locations.into_iter().enumerate().filter(|(_, location)| location.message_count > 0)
            {
                match self.pending_tasks.get_mut(receiver_index) {
                    Some(task) => task.shuffle_inputs.push((sender_index, worker.info.clone(), location)),
                    None => worker.shuffle_client.fetch_messages(&location, context, |message| {
                        match message.decode_header()? {
                            MessageHeader::Failed(remote_error) => Err(remote_error.into()),
                            header => on_message(sender_index, header, &message),
                        }
                    })?,
                }
            }
        }
        Ok(())
    }
}
