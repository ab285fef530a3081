//! Routes runtime filters: semi-join filters that a join builds from its build side, for operators below its probe side.
//!
//! Each equality key of a join is a candidate. It is pushed down the probe side as far as removing rows cannot change the
//! result, and is kept if it passes an operator whose work it reduces.

use crate::expr::can_fail;
use crate::plan::{
    AppliedFilter, ColumnId, Expr, JoinKind, PhysicalJoin, PhysicalNode, PhysicalPlan, PublishedFilter,
    RuntimeFilterId, Side,
};

/// Inserting a key into a filter costs about as much as is saved on this many probe rows.
const MIN_TARGET_ROWS_PER_BUILD_ROW: f64 = 3.0;

/// A runtime filter during pushdown. A row is needed only if its value of `column` passes the filter.
#[derive(Clone, Copy)]
struct PushedFilter {
    id: RuntimeFilterId,
    column: ColumnId,
    /// Whether the filter has been pushed below an operator whose work it reduces.
    is_beneficial: bool,
    /// Whether the filter has been pushed below an operator that could raise an error on a spurious row.
    is_below_fallible: bool,
}

/// Sets the published and the applied filters of every operator in `plan`.
pub(super) fn route_runtime_filters(plan: &mut PhysicalPlan) {
    push_down_filters(plan, Vec::new(), &mut Vec::new());
}

/// Pushes `filters` and those of the joins within `plan` down. `target_rows` has an entry for each filter id: the
/// largest row estimate among the operators at which the filter is applied.
fn push_down_filters(plan: &mut PhysicalPlan, filters: Vec<PushedFilter>, target_rows: &mut Vec<f64>) {
    let mut input_filters = vec![Vec::new(); plan.inputs.len()];
    let saves_work = !matches!(
        plan.node,
        PhysicalNode::Filter(_)
            | PhysicalNode::Project(_)
            | PhysicalNode::Union { .. }
            | PhysicalNode::ReductionInput(_)
    );
    let is_fallible = !filters.is_empty() && is_fallible_node(&plan.node);
    plan.applied_filters.clear();
    for filter in filters {
        let mut sources = find_source_columns(plan, filter.column);
        sources
            .retain(|&(input_index, _)| !(filter.is_below_fallible && can_filtering_add_rows(&plan.node, input_index)));
        for &(input_index, column) in &sources {
            input_filters[input_index].push(PushedFilter {
                id: filter.id,
                column,
                is_beneficial: filter.is_beneficial || saves_work,
                is_below_fallible: filter.is_below_fallible || is_fallible,
            });
        }
        if sources.is_empty() && filter.is_beneficial && plan.output_columns.contains(&filter.column) {
            target_rows[filter.id.0] = target_rows[filter.id.0].max(plan.estimated_row_count);
            plan.applied_filters.push(AppliedFilter { id: filter.id, column: filter.column });
        }
    }

    let mut published_filters = Vec::new();
    if let PhysicalNode::Join(join) = &plan.node {
        for (key_index, column) in find_filterable_keys(join) {
            let id = RuntimeFilterId(target_rows.len());
            target_rows.push(0.0);
            published_filters.push(PublishedFilter { id, key_index, max_build_rows: 0 });
            let filter = PushedFilter { id, column, is_beneficial: false, is_below_fallible: false };
            input_filters[join.build_side.opposite() as usize].push(filter);
        }
    }
    for (input, filters) in plan.inputs.iter_mut().zip(input_filters) {
        push_down_filters(input, filters, target_rows);
    }
    for filter in &mut published_filters {
        filter.max_build_rows = (target_rows[filter.id.0] / MIN_TARGET_ROWS_PER_BUILD_ROW).ceil() as usize;
    }
    plan.published_filters = published_filters;
}

/// Returns the index and the probe column of each key of `join` without whose match a probe row is dropped.
fn find_filterable_keys(join: &PhysicalJoin) -> Vec<(usize, ColumnId)> {
    let probe_side = join.build_side.opposite();
    let [join_keys] = &join.key_alternatives[..] else { return Vec::new() };
    if join.counts_matches || join.logical.kind.keeps_unmatched(probe_side) {
        return Vec::new();
    }
    let keys = join_keys.keys.iter().enumerate().filter(|(_, key)| !key.nulls_match);
    keys.filter_map(|(key_index, key)| Some((key_index, key.exprs[probe_side as usize].as_column()?))).collect()
}

fn is_fallible_node(node: &PhysicalNode) -> bool {
    let is_single_join = matches!(node, PhysicalNode::Join(join) if join.logical.kind == JoinKind::Single);
    is_single_join || node.exprs().into_iter().any(can_fail)
}

/// Returns whether filtering input `input_index` of `node` can turn rows of the other input into unmatched output
/// rows. The join that published the filter drops those, but the operators in between would evaluate them.
fn can_filtering_add_rows(node: &PhysicalNode, input_index: usize) -> bool {
    matches!(node, PhysicalNode::Join(join) if join.logical.kind.keeps_unmatched(Side::BOTH[input_index].opposite()))
}

/// Returns the columns, each with its input index, that can be filtered instead of the output `column` of `plan`.
fn find_source_columns(plan: &PhysicalPlan, column: ColumnId) -> Vec<(usize, ColumnId)> {
    let find_source_in = |exprs: &[(ColumnId, Expr)]| {
        let source = exprs.iter().find(|(id, _)| *id == column).and_then(|(_, expr)| expr.as_column());
        source.map(|source| (0, source)).into_iter().collect()
    };
    match &plan.node {
        // Keep the runtime filter above a scan's predicate, which is usually the cheaper test.
        PhysicalNode::Filter(_) if matches!(plan.inputs[0].node, PhysicalNode::Scan { .. }) => Vec::new(),
        PhysicalNode::Filter(_)
        | PhysicalNode::Sort { limit: None, .. }
        | PhysicalNode::Reduce(_)
        | PhysicalNode::ReductionInput(_) => {
            vec![(0, column)]
        }
        PhysicalNode::Project(exprs) | PhysicalNode::Aggregate { keys: exprs, .. } => find_source_in(exprs),
        PhysicalNode::Window { partition_by, .. } if partition_by.iter().any(|key| key.as_column() == Some(column)) => {
            vec![(0, column)]
        }
        PhysicalNode::TopNPerPartition(top_n)
            if top_n.partition_by.iter().any(|key| key.as_column() == Some(column)) =>
        {
            vec![(0, column)]
        }
        PhysicalNode::Union { columns, sources } => {
            let output_index = columns.iter().position(|id| *id == column).into_iter();
            output_index.flat_map(|index| sources.iter().map(move |ids| ids[index]).enumerate()).collect()
        }
        PhysicalNode::Join(join) if !join.counts_matches => find_join_source_columns(plan, join, column),
        _ => Vec::new(),
    }
}

/// Implements [`find_source_columns`] for a join. Removing a row from one side leaves its matches unmatched, so at
/// worst they have NULL in `column`, and the publishing join drops them too. If `column` is an equality key, the
/// corresponding column of the other side can be filtered as well.
fn find_join_source_columns(plan: &PhysicalPlan, join: &PhysicalJoin, column: ColumnId) -> Vec<(usize, ColumnId)> {
    let Some(side) = Side::BOTH.into_iter().find(|&side| plan.inputs[side as usize].output_columns.contains(&column))
    else {
        return Vec::new();
    };
    let keys = if let [join_keys] = &join.key_alternatives[..] { &join_keys.keys[..] } else { &[] };
    let key = keys.iter().find(|key| key.exprs[side as usize].as_column() == Some(column));
    if join.logical.asof_condition.is_some() && side == Side::Right && key.is_none() {
        return Vec::new();
    }
    let equivalent_column = key.and_then(|key| key.exprs[side.opposite() as usize].as_column());
    std::iter::once((side as usize, column))
        .chain(equivalent_column.map(|equivalent_column| (side.opposite() as usize, equivalent_column)))
        .collect()
}
