//! Tracks the workers whose registration call is still open.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};

use crate::cluster::net::control::{ControlResponse, ControlStream, SchedulerRequest, WorkerInfo};
use crate::runtime::parallel::lock;
use crate::runtime::{Error, ErrorKind, Result};

/// Bounds the shuffle fan-out: a task writes one file per worker, each on its own thread.
const MAX_WORKERS: usize = 256;

/// The entries are weak: each is owned by its worker's open registration call, and expires with it.
#[derive(Debug, Default)]
pub struct WorkerRegistry(Mutex<Vec<Weak<WorkerInfo>>>);

impl WorkerRegistry {
    pub fn list_workers(&self) -> Vec<WorkerInfo> {
        lock(&self.0).iter().filter_map(Weak::upgrade).map(Arc::unwrap_or_clone).collect()
    }

    pub fn handle_request(
        &self,
        request: SchedulerRequest,
        caller_address: Option<SocketAddr>,
    ) -> Result<ControlStream> {
        match request {
            SchedulerRequest::ListWorkers => Ok(ControlStream::immediate(ControlResponse {
                workers: self.list_workers(),
                ..ControlResponse::default()
            })),
            SchedulerRequest::Register(worker) => {
                let worker = self.register_worker(worker, caller_address)?;
                Ok(ControlStream::open_until(ControlResponse::default(), async move {
                    let _registration = worker;
                    std::future::pending().await
                }))
            }
        }
    }

    fn register_worker(&self, mut worker: WorkerInfo, caller_address: Option<SocketAddr>) -> Result<Arc<WorkerInfo>> {
        if let Some(caller) = caller_address.map(|caller| caller.ip().to_canonical()) {
            if worker.address.ip().is_unspecified() {
                worker.address.set_ip(caller);
            } else if worker.address.ip().is_loopback() && !caller.is_loopback() {
                let message = format!("no other machine can reach a worker that listens on {}", worker.address);
                return Err(Error::new(ErrorKind::Value, message)
                    .with_help(format!("start the worker with --listen {}", SocketAddr::new(caller, 0))));
            }
        }
        let mut workers = lock(&self.0);
        workers.retain(|existing| existing.upgrade().is_some_and(|existing| existing.id != worker.id));
        if workers.len() == MAX_WORKERS {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("the scheduler has reached its limit of {MAX_WORKERS} workers"),
            ));
        }
        let worker = Arc::new(worker);
        workers.push(Arc::downgrade(&worker));
        Ok(worker)
    }
}
