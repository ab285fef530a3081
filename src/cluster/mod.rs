//! Distributed query execution on Apache DataFusion Ballista. The submodules require the cargo feature `cluster`.
//!
//! The workers are the servers of the MPC model. A query runs in a few rounds, and in each round the client submits
//! one task per worker. Ballista's scheduler delivers the tasks, and its shuffle carries their output to the other
//! workers and to the client. Between rounds a worker buffers its rows, and spills beyond its memory limit.
//!
//! | module | responsibility |
//! |---|---|
//! | `client` | Places operators, coordinates the rounds, and retries if a worker is lost. |
//! | `worker` | Executes tasks with joinsh's own readers and operators. |
//! | `scheduler` | Registers the workers, and assigns each task to its worker. |
//! | `protocol` | Task and message definitions. |
//! | `net` | TLS keys, control RPCs, and access to Ballista's shuffle. |

#[cfg(feature = "cluster")]
mod client;
#[cfg(feature = "cluster")]
mod net;
#[cfg(feature = "cluster")]
mod protocol;
#[cfg(feature = "cluster")]
mod scheduler;
#[cfg(feature = "cluster")]
mod worker;

use std::path::PathBuf;

#[cfg(not(feature = "cluster"))]
pub use self::disabled::{run_scheduler, run_worker};
#[cfg(feature = "cluster")]
pub use self::{
    client::{Client, plan_query},
    scheduler::run_scheduler,
    worker::run_worker,
};
use crate::runtime::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Default)]
pub struct ClientOptions {
    /// `None` runs every query on this machine.
    pub scheduler_address: Option<String>,
    /// The directory of the TLS keys. `None` selects the default in the user's configuration directory.
    pub keys_directory: Option<PathBuf>,
}

/// The listen address and TLS keys of a scheduler or a worker.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub struct ListenOptions {
    pub address: String,
    pub keys_directory: Option<PathBuf>,
}

#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub struct WorkerOptions {
    pub scheduler_address: String,
    /// The worker reads only files under this directory.
    pub data_directory: PathBuf,
    pub listen: ListenOptions,
}

/// Validates that `text` has the form `host:port`. The error describes the expected form.
pub fn parse_address(text: &str) -> Result<String, String> {
    let is_host = |host: &str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let is_host_and_port =
        text.rsplit_once(':').is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
    if is_host_and_port || text.parse::<std::net::SocketAddr>().is_ok() {
        return Ok(text.into());
    }
    Err("a host and a port, such as '127.0.0.1:50050'".into())
}

/// Fails unless this build has the cargo feature `cluster`.
pub fn check_feature_enabled() -> Result<()> {
    if cfg!(feature = "cluster") {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Unsupported, "this joinsh was built without the cluster")
        .with_help("build it with: cargo build --release --features cluster"))
}

#[cfg(not(feature = "cluster"))]
mod disabled {
    use std::sync::Arc;

    use super::{ListenOptions, WorkerOptions, check_feature_enabled};
    use crate::runtime::{MemoryBudget, Result};

    pub fn run_scheduler(_: &ListenOptions, _: &dyn Fn(String)) -> Result<()> {
        check_feature_enabled()
    }

    pub fn run_worker(
        _: &WorkerOptions,
        _: Arc<rayon::ThreadPool>,
        _: Arc<MemoryBudget>,
        _: &dyn Fn(String),
    ) -> Result<()> {
        check_feature_enabled()
    }
}
