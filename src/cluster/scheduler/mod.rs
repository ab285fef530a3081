//! The scheduler process: Ballista's scheduler behind mutual TLS, plus the worker registry.

mod pinning;
mod registry;

use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion::execution::SessionStateBuilder;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};

use self::pinning::PinningPolicy;
use self::registry::WorkerRegistry;
use super::ListenOptions;
use super::net::control::ControlService;
use super::net::{self, MAX_MESSAGE_BYTES, TlsKeys, shuffle};
use crate::runtime::{Error, ErrorKind, Result};

/// Runs a scheduler until SIGINT or SIGTERM. Generates the TLS keys if they do not exist.
pub fn run_scheduler(options: &ListenOptions, log: &dyn Fn(String)) -> Result<()> {
    if let Some(directory) = TlsKeys::create_if_missing(options.keys_directory.as_deref())? {
        log(format!("wrote new keys to {}; every other machine needs a copy of that directory", directory.display()));
    }
    let keys = TlsKeys::read(options.keys_directory.as_deref())?;
    let make_error =
        |cause: &dyn std::error::Error| Error::new(ErrorKind::Cluster, format!("the scheduler failed: {cause}"));
    net::block_on(async {
        let (shutdown, registry) = (net::listen_for_shutdown()?, Arc::<WorkerRegistry>::default());
        let config = Arc::new(build_config(Arc::clone(&registry)));
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(|cause| make_error(&cause))?;
        let ballista = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config).await;
        let ballista = SchedulerGrpcServer::new(ballista.map_err(|cause| make_error(&cause))?);
        let server =
            net::build_server(&keys)?.add_service(ballista.max_decoding_message_size(MAX_MESSAGE_BYTES)).add_service(
                ControlService::new(move |request, caller_address| registry.handle_request(request, caller_address)),
            );
        let (incoming, address) = net::bind_listener(&options.address)?;
        log(format!("listening on {address}"));
        tokio::select! {
            result = server.serve_with_incoming(incoming) => result.map_err(|cause| make_error(&cause)),
            () = shutdown => Ok(()),
        }
    })
}

fn build_config(registry: Arc<WorkerRegistry>) -> SchedulerConfig {
    SchedulerConfig {
        // Push scheduling needs a port on each worker that Ballista cannot protect with TLS.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        override_create_grpc_client_endpoint: Some(Arc::new(|_| {
            Err("the scheduler does not connect to workers".into())
        })),
        task_distribution: TaskDistributionPolicy::Custom(Arc::new(PinningPolicy(registry))),
        // Tasks mutate worker state, so Ballista must not retry them. The client retries the whole statement.
        task_max_failures: 1,
        stage_max_failures: 1,
        executor_timeout_seconds: 60,
        // Disables timed cleanup: a worker deletes a statement's files when its lease ends.
        finished_job_data_clean_up_interval_seconds: 0,
        finished_job_state_clean_up_interval_seconds: 10,
        override_config_producer: Some(Arc::new(shuffle::get_job_config)),
        // The session has no functions or file formats, so a job cannot make the scheduler read a file.
        override_session_builder: Some(Arc::new(|config| Ok(SessionStateBuilder::new().with_config(config).build()))),
        ..SchedulerConfig::default()
    }
}
