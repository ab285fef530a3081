//! Plans a query with shared CTEs, by inlining or materializing each.
//!
//! An inlined CTE is optimized together with the query around it, but is computed once per scan. A materialized one is
//! computed once, and buffered. The first rule that applies decides:
//!
//! | the CTE | is |
//! |---|---|
//! | would add more than [`MAX_INLINED_NODES`] nodes, or is declared MATERIALIZED | materialized |
//! | has one scan, is declared NOT MATERIALIZED, or runs on a cluster | inlined |
//! | only scans, filters and projects, which costs no more than reading a buffer | inlined |
//! | is estimated to output more rows than it reads, which its scans may be able to avoid | inlined |
//! | any other | materialized |
//!
//! A materialized CTE computes only the columns that some scan reads, and only the rows that some scan's filter passes.

mod shared_aggregation;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Rewrite;
use super::estimate::compute_max_rows;
use super::optimizer::Optimizer;
use super::rewrite::prune;
use super::tree::{as_conjuncts, transform_bottom_up};
use crate::expr::can_fail;
use crate::plan::{
    ColumnId, ColumnMapping, ColumnRegistry, Cte, CteId, CteScan, CteSource, Expr, LogicalNode, LogicalPlan,
    PhysicalNode, PhysicalPlan, Query, remap_columns,
};

/// The maximum number of plan nodes that the further copies of one CTE may add. It keeps a chain of CTEs that each scan
/// the previous one twice from growing exponentially.
const MAX_INLINED_NODES: usize = 1000;

/// A shared CTE while it is planned.
pub struct Definition {
    cte: Arc<Cte>,
    name: String,
    pub plan: LogicalPlan,
    /// The output of `plan` for each column index that some scan reads.
    columns: BTreeMap<usize, ColumnId>,
    scan_count: usize,
}

impl Definition {
    fn collect_column_ids(&self) -> Vec<ColumnId> {
        self.columns.values().copied().collect()
    }

    fn is_too_large_to_inline(&self) -> bool {
        let mut added_node_count = 0;
        if self.scan_count > 1 {
            self.plan.walk(&mut |_| added_node_count += self.scan_count - 1);
        }
        added_node_count > MAX_INLINED_NODES
    }

    /// Returns the plan that replaces `scan`. The only scan takes the definition itself, which keeps a long chain of CTEs
    /// linear, and any other gets a copy with new column ids.
    fn inline(&mut self, scan: &CteScan, columns: &mut ColumnRegistry) -> LogicalPlan {
        let mut mapping: ColumnMapping = scan.columns.iter().map(|(id, index)| (self.columns[index], *id)).collect();
        if self.scan_count == 1 && mapping.iter().all(|(source, target)| source == target) {
            return std::mem::replace(&mut self.plan, LogicalPlan::new_single_row());
        }
        let mut plan = self.plan.clone();
        plan.remap_columns(&mut mapping, &mut |id| columns.add(columns[id].clone()));
        plan
    }
}

/// A definition, and what replaces its scans.
struct Resolution {
    definition: Definition,
    /// The optimized CTE, with only the columns that are read. `None` inlines the definition.
    materialized: Option<Arc<Cte>>,
}

fn as_shared_scan(plan: &LogicalPlan) -> Option<(&CteScan, &Arc<Cte>)> {
    match &plan.node {
        LogicalNode::CteScan(scan @ CteScan { source: CteSource::Shared(cte), .. }) => Some((scan, cte)),
        _ => None,
    }
}

/// Returns the shared CTEs that `root` scans directly or indirectly, each before those that it scans. `prepare` is
/// called with each definition's plan and the columns that its scans read, before the plan's own scans are counted.
pub fn collect_definitions(
    root: &LogicalPlan,
    prepare: fn(LogicalPlan, &[ColumnId]) -> LogicalPlan,
) -> Vec<Definition> {
    struct Uses {
        cte: Arc<Cte>,
        name: String,
        column_indices: BTreeSet<usize>,
        scan_count: usize,
    }
    let record_scans = |plan: &LogicalPlan, pending: &mut BTreeMap<CteId, Uses>| {
        plan.walk(&mut |plan| {
            let Some((scan, cte)) = as_shared_scan(plan) else { return };
            let uses = pending.entry(cte.id).or_insert_with(|| Uses {
                cte: Arc::clone(cte),
                name: scan.name.clone(),
                column_indices: BTreeSet::new(),
                scan_count: 0,
            });
            uses.column_indices.extend(scan.columns.iter().map(|(_, index)| index));
            uses.scan_count += 1;
        });
    };
    let (mut definitions, mut pending) = (Vec::new(), BTreeMap::new());
    record_scans(root, &mut pending);
    while let Some((_, Uses { cte, name, column_indices, scan_count })) = pending.pop_last() {
        let columns: BTreeMap<_, _> = column_indices.into_iter().map(|index| (index, cte.columns[index].0)).collect();
        let plan = prepare(cte.plan.clone(), &Vec::from_iter(columns.values().copied()));
        record_scans(&plan, &mut pending);
        definitions.push(Definition { cte, name, plan, columns, scan_count });
    }
    definitions
}

/// Inlines or redirects each scan in `plan` whose CTE is in `resolutions`.
fn resolve_scans(
    plan: LogicalPlan,
    resolutions: &mut BTreeMap<CteId, Resolution>,
    columns: &mut ColumnRegistry,
) -> LogicalPlan {
    if resolutions.is_empty() {
        return plan;
    }
    transform_bottom_up(plan, &mut |plan| {
        let Some((scan, cte)) = as_shared_scan(&plan) else { return plan };
        let Some(Resolution { definition, materialized }) = resolutions.get_mut(&cte.id) else { return plan };
        let Some(cte) = materialized else { return definition.inline(scan, columns) };
        let renumber = |&(id, index): &(ColumnId, usize)| (id, definition.columns.range(..index).count());
        let columns = scan.columns.iter().map(renumber).collect();
        let scan = CteScan { source: CteSource::Shared(Arc::clone(cte)), name: scan.name.clone(), columns };
        LogicalPlan::new(LogicalNode::CteScan(scan), [])
    })
}

/// Returns `query` with every CTE inlined that is small enough, and otherwise unchanged.
pub fn inline_ctes(query: &Query) -> Cow<'_, Query> {
    let definitions = collect_definitions(&query.plan, |plan, _| plan);
    if definitions.is_empty() {
        return Cow::Borrowed(query);
    }
    let (mut query, mut resolutions) = (query.clone(), BTreeMap::new());
    for mut definition in definitions.into_iter().rev() {
        definition.plan = resolve_scans(definition.plan, &mut resolutions, &mut query.columns);
        if !definition.is_too_large_to_inline() {
            resolutions.insert(definition.cte.id, Resolution { definition, materialized: None });
        }
    }
    query.plan = resolve_scans(query.plan, &mut resolutions, &mut query.columns);
    Cow::Owned(query)
}

/// Optimizes `plan` and its CTEs, and returns the physical plan of its `required` columns.
pub fn plan_with_ctes(plan: LogicalPlan, required: &[ColumnId], optimizer: &mut Optimizer) -> PhysicalPlan {
    let mut plan = prune::prune_columns(plan, required);
    let mut definitions = collect_definitions(&plan, prune::prune_columns);
    if optimizer.options.is_enabled(Rewrite::EagerAggregation) && !optimizer.options.is_distributed {
        shared_aggregation::share_aggregations(&mut plan, &mut definitions, optimizer.columns);
    }
    let mut resolutions = BTreeMap::new();
    for mut definition in definitions.into_iter().rev() {
        definition.plan = resolve_scans(definition.plan, &mut resolutions, optimizer.columns);
        let materialized = choose_materialization(&definition, optimizer).map(Arc::new);
        resolutions.insert(definition.cte.id, Resolution { definition, materialized });
    }

    let mut scan_filters = ScanFilters::default();
    let plan_tree = |plan, required: &[ColumnId], scan_filters: &mut ScanFilters, optimizer: &mut Optimizer| {
        let optimized = optimizer.optimize(plan, required);
        scan_filters.record(&optimized.plan, None);
        optimizer.create_physical_plan(optimized)
    };
    let plan = resolve_scans(plan, &mut resolutions, optimizer.columns);
    let mut inputs = vec![plan_tree(plan, required, &mut scan_filters, optimizer)];
    for (id, Resolution { definition, .. }) in resolutions.into_iter().rev() {
        let Some(filters) = scan_filters.0.remove(&id) else { continue };
        let columns = definition.collect_column_ids();
        let is_filtered = optimizer.options.is_enabled(Rewrite::PushFilters) && !filters.contains(&Expr::boolean(true));
        let plan = definition.plan.filter(is_filtered.then(|| Expr::from_disjuncts(filters)));
        let plan = plan_tree(plan, &columns, &mut scan_filters, optimizer);
        inputs.push(plan.with_parent(PhysicalNode::MaterializedCte { id, name: definition.name, columns }));
    }
    if inputs.len() == 1 {
        return inputs.remove(0);
    }
    let estimated_row_count = inputs[0].estimated_row_count;
    inputs.reverse();
    PhysicalPlan::new(PhysicalNode::With, inputs, estimated_row_count)
}

/// Returns the optimized CTE if `definition` is to be materialized, by the rules in the module documentation.
fn choose_materialization(definition: &Definition, optimizer: &mut Optimizer) -> Option<Cte> {
    let hint = definition.cte.materialization_hint;
    let is_local = !optimizer.options.is_distributed;
    let is_required = definition.is_too_large_to_inline() || hint == Some(true) && is_local;
    let is_candidate = definition.scan_count > 1 && hint.is_none() && is_local && is_expensive(&definition.plan);
    if !is_required && !is_candidate {
        return None;
    }
    let column_ids = definition.collect_column_ids();
    let plan = optimizer.optimize(definition.plan.clone(), &column_ids).plan;
    let columns = column_ids.into_iter().map(|id| (id, optimizer.columns[id].ty)).collect();
    (is_required || plan.estimated_row_count <= estimate_input_rows(&plan)).then(|| Cte {
        max_row_count: compute_max_rows(&plan),
        plan,
        columns,
        ..*definition.cte
    })
}

/// Returns whether `plan` does more than scan, filter and project.
fn is_expensive(plan: &LogicalPlan) -> bool {
    use LogicalNode::{Aggregate, Join, RecursiveUnion, Sort, Window};
    matches!(plan.node, Join(_) | Aggregate { .. } | Window { .. } | Sort { .. } | RecursiveUnion(_))
        || plan.inputs.iter().any(is_expensive)
}

/// Estimates the total number of rows that the operators of `plan` read from tables or generate.
fn estimate_input_rows(plan: &LogicalPlan) -> f64 {
    let is_source =
        plan.inputs.is_empty() || matches!(plan.node, LogicalNode::RecursiveUnion(_) | LogicalNode::Series(_));
    if is_source { plan.estimated_row_count.max(1.0) } else { plan.inputs.iter().map(estimate_input_rows).sum() }
}

/// For each materialized CTE, a condition per scan that every row needed by that scan satisfies, over the CTE's columns.
#[derive(Default)]
struct ScanFilters(BTreeMap<CteId, Vec<Expr>>);

impl ScanFilters {
    /// Records the scans within `plan`. `parent_filter` is the condition of its parent, if that is a filter.
    fn record(&mut self, plan: &LogicalPlan, parent_filter: Option<&Expr>) {
        if let Some((scan, cte)) = as_shared_scan(plan) {
            let conjuncts = parent_filter.map_or(&[][..], as_conjuncts).iter().filter(|conjunct| !can_fail(conjunct));
            let mut filter = Expr::from_conjuncts(conjuncts.cloned());
            remap_columns(&mut filter, &scan.columns.iter().map(|&(id, index)| (id, cte.columns[index].0)).collect());
            self.0.entry(cte.id).or_default().push(filter);
        }
        let filter = if let LogicalNode::Filter(condition) = &plan.node { Some(condition) } else { None };
        plan.inputs.iter().for_each(|input| self.record(input, filter));
    }
}
