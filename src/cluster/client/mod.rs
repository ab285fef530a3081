//! The cluster client: plans a query, coordinates the workers' rounds, and executes the final fragment.
//!
//! [`placement`] inserts an exchange wherever rows move between machines. The [`Driver`] splits the plan into
//! fragments at the exchanges and runs them on the [`WorkerPool`]; a [`join`] takes several rounds.
//! [`profile_aggregator`] merges the workers' metrics.
//!
//! No row is returned until the workers have sent all of theirs. When a worker is lost, the client can therefore
//! discard every intermediate result and restart the statement on the remaining workers.

mod driver;
mod fragment_builder;
mod join;
mod placement;
mod profile_aggregator;
mod routing;
mod worker_pool;

use std::fmt;
use std::path::PathBuf;
use std::sync::Mutex;

use self::driver::Driver;
use self::worker_pool::WorkerPool;
use super::net::TlsKeys;
use super::protocol::{MessageHeader, Step};
use crate::exec::pipeline::Pipeline;
use crate::exec::{self, Profile, ProfileOptions};
use crate::input::remote::{self, InferenceResult, RemoteReaders, RequestBuilder, WorkerPartition};
use crate::plan::{PhysicalNode, PhysicalPlan, PhysicalQuery, Query};
use crate::planner::{self, Rewrite};
use crate::runtime::parallel::lock;
use crate::runtime::{Context, ErrorKind, Result};

/// Bounds the retries, so that a persistent failure such as a full disk ends in an error.
const MAX_ATTEMPTS: usize = 5;

pub struct Client {
    scheduler_address: String,
    keys_directory: Option<PathBuf>,
    /// Whether joins may exchange Bloom filters of their keys before the shuffle.
    use_semi_joins: bool,
    /// The running statement's workers, cached between type inference and execution.
    pool: Mutex<Option<WorkerPool>>,
}

/// Plans `query` for the cluster if it scans a file that the workers can read, and otherwise for this machine.
///
/// Fragments cannot share a materialized CTE, so a query that has one too large to inline runs on this machine too.
pub fn plan_query(query: Query, options: &planner::Options, context: &Context) -> Result<PhysicalQuery> {
    if planner::collect_scanned_columns(&query).iter().any(|(table, _)| remote::is_shared(&**table)) {
        let distributed_options = planner::Options { is_distributed: true, ..options.clone() };
        let planned = planner::plan_query(query.clone(), &distributed_options, context)?;
        if !matches!(planned.plan.node, PhysicalNode::With) {
            return Ok(placement::insert_exchanges(planned));
        }
    }
    planner::plan_query(query, options, context)
}

fn contains_node(plan: &PhysicalPlan, predicate: fn(&PhysicalNode) -> bool) -> bool {
    predicate(&plan.node) || plan.inputs.iter().any(|input| contains_node(input, predicate))
}

impl Client {
    pub fn new(scheduler_address: &str, keys_directory: Option<PathBuf>, planner_options: &planner::Options) -> Self {
        let use_semi_joins = !planner_options.disabled_rewrites.contains(&Rewrite::Reduce);
        Self { scheduler_address: scheduler_address.into(), keys_directory, use_semi_joins, pool: Mutex::default() }
    }

    pub fn run<T>(
        &self,
        query: &PhysicalQuery,
        profile_options: ProfileOptions,
        context: &Context,
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<(T, Profile)> {
        if !contains_node(&query.plan, |node| matches!(node, PhysicalNode::Exchange(_))) {
            return exec::execute_query(query, profile_options, context, consume);
        }
        let output = &query.output;
        let run_remote_fragments = |pool: &mut WorkerPool| {
            Driver::new(pool, &query.columns, profile_options, self.use_semi_joins, context)
                .run_remote_fragments(&query.plan, output)
        };
        let (client_fragment, mut profiles) = self.retry_with_pool(context, run_remote_fragments)?;
        let result =
            client_fragment.run_locally(&query.columns, output, profile_options, &mut profiles, context, consume)?;
        Ok((result, profiles.build_profile(&query.plan)))
    }

    pub fn release_workers(&self) {
        lock(&self.pool).take();
    }

    /// Runs `operation` on the statement's workers. After a cluster error, retries with a newly acquired pool.
    fn retry_with_pool<T>(
        &self,
        context: &Context,
        mut operation: impl FnMut(&mut WorkerPool) -> Result<T>,
    ) -> Result<T> {
        let mut attempt_count = 1;
        loop {
            let cached_pool = lock(&self.pool).take();
            let acquire_pool = || {
                WorkerPool::acquire(&self.scheduler_address, &TlsKeys::read(self.keys_directory.as_deref())?, context)
            };
            let mut pool = cached_pool.map_or_else(acquire_pool, Ok)?;
            match operation(&mut pool) {
                Err(error) if error.kind() == ErrorKind::Cluster && attempt_count < MAX_ATTEMPTS => {
                    context.note(format!("{error}; starting again"))?;
                    attempt_count += 1;
                }
                result => return result.inspect(|_| *lock(&self.pool) = Some(pool)),
            }
        }
    }
}

impl RemoteReaders for Client {
    fn send_requests(
        &self,
        make_requests: RequestBuilder,
        on_result: &mut dyn FnMut(InferenceResult) -> Result<()>,
        context: &Context,
    ) -> Result<()> {
        self.retry_with_pool(context, |pool| {
            let worker_count = pool.worker_count();
            for worker_index in 0..worker_count {
                make_requests(WorkerPartition { worker_index, worker_count })?
                    .into_iter()
                    .for_each(|request| pool.add_step(worker_index, Step::InferTypes(request)));
            }
            pool.run_round(context, |_, header, _| match header {
                MessageHeader::InferenceResults(results) => results.into_iter().try_for_each(&mut *on_result),
                _ => Ok(()),
            })
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Client").field("scheduler", &self.scheduler_address).finish_non_exhaustive()
    }
}
