//! Executes physical plans.
//!
//! [`execute_query`] turns a plan into a tree of [operators](pipeline::Operator). Threads take morsels of a table and
//! push their batches through filters, projections and join probes, up to a pipeline breaker: an operator that needs
//! all its input. Expressions are [evaluated](crate::expr) a column at a time.

pub mod aggregate;
mod cte;
mod hash_partition;
mod join;
mod limit;
mod metrics;
pub mod pipeline;
mod pipeline_builder;
mod profile;
mod runtime_filter;
mod scan;
mod semi_join_reduction;
mod series;
pub mod sort;
#[cfg(test)]
mod tests;
pub mod window;

use std::sync::Arc;

pub use profile::{JoinProfile, MatchCounts, NetworkTraffic, Profile, ProfileOptions};

#[cfg(feature = "cluster")]
pub use crate::join::mpc::HeavyKey;
pub use crate::join::mpc::{MpcProfile, RoundProfile};
use crate::plan::PhysicalQuery;
use crate::runtime::{Context, Result};
use metrics::OperatorMetrics;
use pipeline::Pipeline;
use pipeline_builder::PipelineBuilder;

/// Passes the pipeline of `query`, projected to its output columns, to `consume`. Returns the result of `consume` and
/// the execution profile.
pub fn execute_query<T>(
    query: &PhysicalQuery,
    profile_options: ProfileOptions,
    context: &Context,
    consume: impl FnOnce(Pipeline) -> Result<T>,
) -> Result<(T, Profile)> {
    let metrics = OperatorMetrics::for_plan(&query.plan);
    let pipeline =
        PipelineBuilder::new(query, profile_options, context).build_pipeline(&query.plan, &metrics, &Arc::default())?;
    Ok((consume(pipeline.select_columns(&query.output))?, metrics.to_profile()))
}
