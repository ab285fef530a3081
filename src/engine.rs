//! Plans a query and runs it, on this machine or on a cluster.

use crate::cluster::{self, ClientOptions};
use crate::exec::pipeline::Pipeline;
use crate::exec::{self, Profile, ProfileOptions};
use crate::input::{CachePolicy, Source};
use crate::plan::{PhysicalQuery, Query};
use crate::planner;
use crate::runtime::{Context, Result};

/// Runs type inference, planning and execution: on a cluster if one is configured, and otherwise on this machine.
#[derive(Debug, Default)]
pub struct Engine {
    #[cfg(feature = "cluster")]
    client: Option<cluster::Client>,
}

impl Engine {
    pub fn local() -> &'static Self {
        static LOCAL: std::sync::LazyLock<Engine> = std::sync::LazyLock::new(Engine::default);
        &LOCAL
    }

    /// Creates an engine. It does not connect to the cluster until a statement reads a file.
    #[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
    pub fn new(options: &ClientOptions, planner_options: &planner::Options) -> Result<Self> {
        let Some(scheduler_address) = &options.scheduler_address else { return Ok(Self::default()) };
        cluster::check_feature_enabled().map(|()| Self {
            #[cfg(feature = "cluster")]
            client: Some(cluster::Client::new(scheduler_address, options.keys_directory.clone(), planner_options)),
        })
    }

    /// See [`Source::infer_types`].
    pub fn infer_types(
        &self,
        source: &Source,
        columns: &[usize],
        cache_policy: CachePolicy,
        context: &Context,
    ) -> Result<()> {
        #[cfg(feature = "cluster")]
        if let Some(client) = &self.client {
            return source.infer_types_on(client, columns, cache_policy, context);
        }
        source.infer_types(columns, cache_policy, context)
    }

    /// See [`planner::plan_query`].
    pub fn plan_query(&self, query: Query, options: &planner::Options, context: &Context) -> Result<PhysicalQuery> {
        #[cfg(feature = "cluster")]
        if self.client.is_some() {
            return cluster::plan_query(query, options, context);
        }
        planner::plan_query(query, options, context)
    }

    /// See [`exec::execute_query`]. `query` must come from [`Self::plan_query`] on the same engine.
    pub fn run<T>(
        &self,
        query: &PhysicalQuery,
        profile_options: ProfileOptions,
        context: &Context,
        consume: impl FnOnce(Pipeline) -> Result<T>,
    ) -> Result<(T, Profile)> {
        #[cfg(feature = "cluster")]
        if let Some(client) = &self.client {
            return client.run(query, profile_options, context, consume);
        }
        exec::execute_query(query, profile_options, context, consume)
    }

    /// Ends the leases of the finished statement, so that the workers free its state.
    pub fn release_workers(&self) {
        #[cfg(feature = "cluster")]
        if let Some(client) = &self.client {
            client.release_workers();
        }
    }
}
