//! Turns a bound query into a physical plan.
//!
//! [`plan_query`] runs every phase. It inlines or materializes each CTE (`cte`), rewrites the logical plan and orders
//! its joins (`optimizer`), and translates it to operators (`physical`). [`explain`] renders the result.

mod cte;
mod estimate;
pub mod explain;
mod fallibility;
mod join_order;
mod optimizer;
mod options;
mod physical;
mod rewrite;
mod row_order;
pub(crate) mod tree;

use std::sync::Arc;

pub use cte::inline_ctes;
pub use options::{Options, Rewrite};
#[cfg(feature = "cluster")]
pub use physical::plan_data_flow;
#[cfg(feature = "cluster")]
pub use rewrite::partial_aggregation;
pub(crate) use rewrite::pushdown::push_where_conjuncts;

use self::optimizer::Optimizer;
use self::rewrite::prune;
use crate::plan::{ColumnId, LogicalNode, LogicalPlan, PhysicalQuery, Query};
use crate::runtime::{Context, Result};
use crate::table::Table;

pub fn plan_query(query: Query, options: &Options, context: &Context) -> Result<PhysicalQuery> {
    let output = collect_output_columns(&query);
    let Query { plan, mut columns, .. } = query;
    let mut plan = cte::plan_with_ctes(plan, &output, &mut Optimizer { columns: &mut columns, options, context });
    physical::plan_data_flow(&mut plan, &output);
    context.check_cancelled()?;
    Ok(PhysicalQuery { plan, columns, output })
}

/// Returns the table of every scan in `query`, with the indices of the columns that the query requires from it.
pub fn collect_scanned_columns(query: &Query) -> Vec<(Arc<dyn Table>, Vec<usize>)> {
    let plan = prune::prune_columns(query.plan.clone(), &collect_output_columns(query));
    let definitions = cte::collect_definitions(&plan, prune::prune_columns);
    let mut scans = Vec::new();
    let mut collect_scan = |plan: &LogicalPlan| {
        if let LogicalNode::Scan(scan) = &plan.node {
            scans.push((Arc::clone(&scan.table), scan.columns.iter().map(|(_, column)| *column).collect()));
        }
    };
    plan.walk(&mut collect_scan);
    definitions.iter().for_each(|definition| definition.plan.walk(&mut collect_scan));
    scans
}

fn collect_output_columns(query: &Query) -> Vec<ColumnId> {
    query.output.iter().map(|(_, id)| *id).collect()
}
