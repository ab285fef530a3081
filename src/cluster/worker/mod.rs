//! The worker process: Ballista's executor, with joinsh as its execution engine.
//!
//! A client acquires a [`Lease`] for each statement. The scheduler delivers its tasks to the [`TaskEngine`], which
//! runs their [`steps`] on the worker's thread pool. The lease owns all of the statement's state, in memory and on
//! disk, and frees it when dropped.

mod engine;
mod lease;
mod materialized;
mod receive_buffer;
mod shuffle_directory;
mod shuffle_writer;
mod steps;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::ExecutorRegistration;
use ballista_core::serde::scheduler::{ExecutorOperatingSystemSpecification, ExecutorSpecification};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::execution::runtime_env::RuntimeEnv;
use hashbrown::HashMap;
use rayon::ThreadPool;
use tokio::sync::Notify;

use self::engine::TaskEngine;
use self::lease::{Lease, LeaseGuard};
use self::shuffle_directory::ShuffleDirectory;
use super::WorkerOptions;
use super::net::control::{
    Connection, ControlResponse, ControlService, ControlStream, OpenCall, SchedulerRequest, WorkerInfo, WorkerRequest,
};
use super::net::{self, TlsKeys, shuffle};
use crate::runtime::parallel::lock;
use crate::runtime::{Error, ErrorKind, MemoryBudget, Result};

struct Worker {
    keys: TlsKeys,
    /// The canonical path of `--data`.
    data_directory: PathBuf,
    shuffle_directory: ShuffleDirectory,
    pool: Arc<ThreadPool>,
    memory: Arc<MemoryBudget>,
    leases: Mutex<HashMap<String, Weak<Lease>>>,
    /// When notified, ends every lease.
    revoke_leases: Arc<Notify>,
    /// When notified, makes the executor poll the scheduler for a task.
    poll_now: Arc<Notify>,
    started_task_count: AtomicU64,
}

/// Runs a worker until SIGINT or SIGTERM, or until the scheduler rejects it.
pub fn run_worker(
    options: &WorkerOptions,
    pool: Arc<ThreadPool>,
    memory: Arc<MemoryBudget>,
    log: &dyn Fn(String),
) -> Result<()> {
    let data_directory = options
        .data_directory
        .canonicalize()
        .and_then(|data_directory| data_directory.read_dir().map(|_| data_directory));
    let data_directory = data_directory
        .map_err(|cause| Error::io(format_args!("cannot read --data {}", options.data_directory.display()), &cause))?;
    let keys = TlsKeys::read(options.listen.keys_directory.as_deref())?;
    net::block_on(async {
        let (shutdown, shuffle_directory) = (net::listen_for_shutdown()?, ShuffleDirectory::create()?);
        let (leases, revoke_leases, poll_now, started_task_count) = Default::default();
        let worker = Arc::new(Worker {
            keys,
            data_directory,
            shuffle_directory,
            pool,
            memory,
            leases,
            revoke_leases,
            poll_now,
            started_task_count,
        });
        let result = tokio::select! {
            result = worker.serve(options, log) => result,
            () = shutdown => Ok(()),
        };
        worker.shuffle_directory.remove();
        result
    })
}

impl Worker {
    async fn serve(self: &Arc<Self>, options: &WorkerOptions, log: &dyn Fn(String)) -> Result<()> {
        let worker = Arc::clone(self);
        let server = net::build_server(&self.keys)?
            .add_service(FlightServiceServer::new(BallistaFlightService::new(self.shuffle_directory.path().into())))
            .add_service(ControlService::new(move |request, _| worker.handle_request(request)));
        let (incoming, address) = net::bind_listener(&options.listen.address)?;
        let worker_info = WorkerInfo { id: ballista_core::ids::new_instance_id(), address };
        let scheduler = Connection::connect_to_scheduler(&options.scheduler_address, &self.keys).await?;
        let register = async || {
            let (_, registration) = scheduler.send_request(SchedulerRequest::Register(worker_info.clone())).await?;
            log(format!("joined {}, and listens on {address}", options.scheduler_address));
            Ok(registration)
        };
        let registration = register().await?;

        let (executor, poll_now) = (self.build_executor(&worker_info).into(), Some(Arc::clone(&self.poll_now)));
        let codec: BallistaCodec = BallistaCodec::default();
        let make_error =
            |cause: &dyn std::error::Error| Error::new(ErrorKind::Cluster, format!("the worker failed: {cause}"));
        tokio::select! {
            result = server.serve_with_incoming(incoming) => result.map_err(|cause| make_error(&cause)),
            result = poll_loop(scheduler.create_ballista_client(), executor, codec, poll_now, None, ExecutorHealth::new()) => {
                result.map_err(|cause| make_error(&cause))
            }
            rejection = self.maintain_registration(registration, register, log) => Err(rejection),
        }
    }

    /// Registers again whenever the scheduler connection is lost. Returns only on a permanent rejection.
    async fn maintain_registration(
        &self,
        mut registration: OpenCall,
        register: impl AsyncFn() -> Result<OpenCall>,
        log: &dyn Fn(String),
    ) -> Error {
        loop {
            log(format!("{}; trying again", registration.wait_until_closed().await));
            // A task or its result may have been lost in transit. Revoke the leases so that no client waits forever.
            self.revoke_leases.notify_waiters();
            registration = loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                match register().await {
                    Ok(registration) => break registration,
                    Err(error) if error.kind() == ErrorKind::Cluster => {}
                    Err(rejection) => return rejection,
                }
            };
        }
    }

    /// Builds an executor that advertises one core, because a task uses all of the worker's threads and memory.
    fn build_executor(self: &Arc<Self>, worker_info: &WorkerInfo) -> Executor {
        let registration = ExecutorRegistration {
            id: worker_info.id.clone(),
            host: Some(worker_info.address.ip().to_string()),
            port: worker_info.address.port().into(),
            grpc_port: 0,
            specification: Some(ExecutorSpecification::default().with_vcores(1).into()),
            os_info: Some(ExecutorOperatingSystemSpecification::default().into()),
            ballista_protocol_version: ballista_core::BALLISTA_PROTOCOL_VERSION,
        };
        let (scalar_functions, aggregate_functions, window_functions, higher_order_functions) = Default::default();
        let empty_registry = ballista_core::registry::BallistaFunctionRegistry {
            scalar_functions,
            aggregate_functions,
            window_functions,
            higher_order_functions,
        };
        let runtime = Arc::<RuntimeEnv>::default();
        Executor::new(
            registration,
            self.shuffle_directory.path(),
            Arc::new(move |_| Ok(Arc::clone(&runtime))),
            Arc::new(shuffle::get_job_config),
            empty_registry.into(),
            Arc::new(LoggingMetricsCollector::default()),
            1,
            Arc::new(TaskEngine(Arc::clone(self))),
        )
    }

    fn handle_request(self: &Arc<Self>, request: WorkerRequest) -> Result<ControlStream> {
        match request {
            WorkerRequest::AcquireLease(lease_id) => {
                let (guard, revoked) = (LeaseGuard::new(self), Arc::clone(&self.revoke_leases).notified_owned());
                let mut leases = lock(&self.leases);
                leases.retain(|_, lease| lease.strong_count() > 0);
                leases.insert(lease_id, Arc::downgrade(&guard.0));
                let response = ControlResponse { memory_limit: self.memory.limit(), ..ControlResponse::default() };
                return Ok(ControlStream::open_until(response, async move {
                    let _guard = guard;
                    revoked.await;
                }));
            }
            WorkerRequest::PollForTask => drop(tokio::spawn(Arc::clone(self).poll_for_task())),
            WorkerRequest::Deliver(lease_id, message) => self.get_lease(&lease_id)?.accept_message(None, &message)?,
        }
        Ok(ControlStream::immediate(ControlResponse::default()))
    }

    /// Polls with exponential backoff until a task starts, because the scheduler queues jobs asynchronously.
    async fn poll_for_task(self: Arc<Self>) {
        let initial_count = self.started_task_count.load(Relaxed);
        for attempt in 0..8 {
            self.poll_now.notify_one();
            tokio::time::sleep(Duration::from_millis(2 << attempt)).await;
            if self.started_task_count.load(Relaxed) != initial_count {
                break;
            }
        }
    }

    fn get_lease(&self, lease_id: &str) -> Result<Arc<Lease>> {
        let lease = lock(&self.leases).get(lease_id).and_then(Weak::upgrade);
        lease.ok_or_else(|| Error::new(ErrorKind::Cluster, "the statement's lease on the worker has ended"))
    }
}
