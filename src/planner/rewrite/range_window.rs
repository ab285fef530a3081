//! Replaces a [`RangeJoin`] whose matches are only aggregated by a window, which takes O(N log N) for any number of pairs.
//!
//! ```text
//! Join a.k = b.k AND b.t BETWEEN a.lo AND a.hi        Filter is_probe
//! ├─ a                                           ⇒    └─ Window sum(s), partition k, order t, frame lo to hi
//! └─ Aggregate by b.k, b.t: sum(b.y) AS s                └─ UnionAll
//!                                                           ├─ a, with t = a.lo
//!                                                           └─ Aggregate by b.k, b.t: sum(b.y) AS s
//! ```
//!
//! Both inputs are sorted together. The frame of a probe row holds exactly its matches, and other probe rows, whose
//! arguments are NULL. A searched row has NULL bounds, and therefore an empty frame. `<>` has a frame on each side.

use super::partial_aggregation::{build_merge, combine_partials};
use super::range_join::{RangeJoin, SearchCondition};
use crate::expr::evaluate_constant;
use crate::plan::{
    Aggregate, AggregateFunction, ColumnId, ColumnRegistry, Comparison, Expr, FrameBound, LogicalNode, LogicalPlan, Op,
    SortKey, WindowCall, WindowFrame, WindowFunction,
};
use crate::planner::estimate::CardinalityEstimator;
use crate::planner::fallibility::FallibilityAnalysis;
use crate::table::{Type, Value};

/// The inputs of a range join.
pub struct RangeJoinInputs {
    pub probe: LogicalPlan,
    /// The searched input, grouped by its keys and its searched expression.
    pub groups: LogicalPlan,
    /// The partial aggregates that `groups` outputs.
    pub partials: Vec<(ColumnId, Aggregate)>,
    pub keeps_unmatched: bool,
}

/// Collects the columns of the union: for each, its expression over the probe rows and over the groups.
struct UnionBuilder<'a> {
    columns: &'a mut ColumnRegistry,
    ids: Vec<ColumnId>,
    projections: [Vec<(ColumnId, Expr)>; 2],
}

impl UnionBuilder<'_> {
    fn push_column(&mut self, id: ColumnId, exprs: [Option<Expr>; 2]) {
        let (name, ty) = (self.columns[id].name.clone(), self.columns[id].ty);
        self.ids.push(id);
        for (projection, expr) in self.projections.iter_mut().zip(exprs) {
            projection.push((self.columns.add_computed(&name, ty), expr.unwrap_or(Expr::null(ty))));
        }
    }

    /// Adds a column that has `exprs` for the probe rows and for the groups. `None` is NULL.
    fn add_column(&mut self, name: &str, exprs: [Option<&Expr>; 2]) -> Expr {
        let ty = exprs.iter().flatten().next().map_or(Type::Null, |expr| expr.ty);
        let id = self.columns.add_computed(name, ty);
        self.push_column(id, exprs.map(Option::<&Expr>::cloned));
        Expr::column(id, ty)
    }

    fn build(self, inputs: [LogicalPlan; 2]) -> LogicalPlan {
        let sources = self.projections.iter().map(|exprs| exprs.iter().map(|(id, _)| *id).collect()).collect();
        let inputs = inputs
            .into_iter()
            .zip(self.projections)
            .map(|(input, exprs)| input.with_parent(LogicalNode::Project(exprs)));
        LogicalPlan::new(LogicalNode::Union { columns: self.ids, sources }, Vec::from_iter(inputs))
    }
}

/// Returns the rows that `join` outputs for its probe input, each once, with the partial aggregates merged over its
/// matches. They keep their column ids, as do the searched keys that are columns.
pub fn build_range_window(join: &RangeJoin, inputs: RangeJoinInputs, columns: &mut ColumnRegistry) -> LogicalPlan {
    let RangeJoinInputs { probe, groups, partials, keeps_unmatched } = inputs;
    let strict_keys = join.keys.iter().filter(|key| key.comparison == Comparison::Eq).map(|key| &key.searched_expr);
    let groups = groups.filter(strict_keys.chain([join.searched_expr()]).map(|expr| !expr.clone().into_is_null()));

    let mut outputs: Vec<(ColumnId, Expr)> =
        probe.output_columns().into_iter().map(|id| (id, columns.to_expr(id))).collect();
    let mut union = UnionBuilder { columns, ids: Vec::new(), projections: Default::default() };
    outputs.iter().for_each(|(id, column)| union.push_column(*id, [Some(column.clone()), None]));
    let mut add_both = |name, condition: &SearchCondition| {
        union.add_column(name, [Some(&condition.probe_expr), Some(&condition.searched_expr)])
    };
    let partition_by: Vec<Expr> = join.keys.iter().map(|key| add_both("key", key)).collect();
    let order_by = vec![SortKey::ascending(add_both("position", &join.bounds[0]))];
    let bounds: Vec<Expr> = join
        .bounds
        .iter()
        .map(|bound| union.add_column(get_bound_name(bound), [Some(&bound.probe_expr), None]))
        .collect();
    let group_marker = union.add_column("is_group", [None, Some(&Expr::boolean(true))]);
    let mut merged_partials = Vec::new();
    for (id, partial) in &partials {
        let name = union.columns[*id].name.clone();
        let column = union.add_column(&name, [None, Some(&Expr::column(*id, partial.ty))]);
        merged_partials.push((column, partial.clone()));
    }
    let estimated_row_count = probe.estimated_row_count;
    let rows = union.build([probe, groups]);

    let frames = build_frames(&join.bounds);
    let mut calls = Vec::new();
    let mut add_calls = |merge: Aggregate| -> Vec<Expr> {
        let add_call = |frame: &WindowFrame| {
            let (mut frame, id) =
                (*frame, columns.add_computed(format!("{}_in_range", merge.function.name()), merge.ty));
            let indices = [&mut frame.start, &mut frame.end].into_iter().filter_map(FrameBound::argument_index_mut);
            indices.for_each(|index| *index += merge.arguments.len());
            let (function, arguments) =
                (WindowFunction::Aggregate(merge.function), [&merge.arguments[..], &bounds].concat());
            calls.push((id, WindowCall { function, arguments, filter: None, frame, ty: merge.ty }));
            Expr::column(id, merge.ty)
        };
        frames.iter().map(add_call).collect()
    };
    let results: Vec<Vec<Expr>> =
        (0..partials.len()).map(|index| add_calls(build_merge(&merged_partials, index))).collect();
    let match_counts = add_calls(Aggregate::new(AggregateFunction::Count, [group_marker.clone()], Type::BigInt));
    let has_match = Expr::from_disjuncts(
        match_counts.into_iter().map(|count| Expr::compare(Comparison::Gt, count, Expr::integer(0))),
    );

    for (index, (id, _)) in partials.iter().enumerate() {
        let result = match &results[index][..] {
            [single] => single.clone(),
            _ => combine_partials(&merged_partials, index, |index| [0, 1].map(|frame| results[index][frame].clone())),
        };
        outputs.push((*id, result));
    }
    for (key, value) in join.keys.iter().zip(&partition_by) {
        if let Some(id) = key.searched_expr.as_column().filter(|id| outputs.iter().all(|(output, _)| output != id)) {
            let ty = key.searched_expr.ty;
            outputs.push((
                id,
                Expr::call(Op::Case, [has_match.clone(), Expr { ty, ..value.clone() }, Expr::null(ty)], ty),
            ));
        }
    }
    let probe_rows = rows
        .with_parent(LogicalNode::Window { partition_by, order_by, calls })
        .filter([group_marker.into_is_null()].into_iter().chain((!keeps_unmatched).then_some(has_match)));
    LogicalPlan { estimated_row_count, ..probe_rows }.with_parent(LogicalNode::Project(outputs))
}

fn get_bound_name(bound: &SearchCondition) -> &'static str {
    match bound.comparison {
        Comparison::NotEq => "excluded",
        _ if bound.is_upper_bound() => "upper",
        _ => "lower",
    }
}

/// Returns the frames that hold the matches of `bounds`. The argument index of a frame bound is an index into `bounds`.
fn build_frames(bounds: &[SearchCondition]) -> Vec<WindowFrame> {
    let mut frame = WindowFrame { start: FrameBound::Unbounded, end: FrameBound::Unbounded };
    for (argument_index, condition) in bounds.iter().enumerate() {
        let is_strict = !matches!(condition.comparison, Comparison::LtEq | Comparison::GtEq);
        let bound = FrameBound::Comparison { argument_index, is_strict };
        match condition.comparison {
            Comparison::NotEq => {
                return vec![WindowFrame { end: bound, ..frame }, WindowFrame { start: bound, ..frame }];
            }
            _ if condition.is_upper_bound() => frame.end = bound,
            _ => frame.start = bound,
        }
    }
    vec![frame]
}

/// Estimates the output rows of the join `plan` from the width of its band, for a probe row whose columns are in the middle
/// of their ranges. Returns `None` unless `join` has two bounds, and statistics give all those ranges.
pub fn estimate_band_rows(
    join: &RangeJoin,
    plan: &LogicalPlan,
    estimator: &CardinalityEstimator,
    FallibilityAnalysis { columns, context }: FallibilityAnalysis,
) -> Option<f64> {
    let evaluate_at = |expr: &Expr, select_value: fn(Value, Value) -> Option<Value>| {
        let mut expr = expr.clone();
        expr.replace(&mut |column| {
            let origin = columns[column.as_column()?].origin.as_ref()?;
            let (min, max) = origin.table.get_statistics(origin.column_index, context).ok()?.range?;
            Some(Expr::literal(select_value(min, max)?, column.ty))
        });
        expr.collect_columns().is_empty().then(|| evaluate_constant(&expr).ok()?.to_approximate_f64())?
    };
    let select_midpoint = |min, max| match (min, max) {
        (Value::Int(min), Value::Int(max)) => Some(Value::Int(i64::midpoint(min, max))),
        (Value::Int128(min), Value::Int128(max)) => Some(Value::Int128(i128::midpoint(min, max))),
        (Value::Float(min), Value::Float(max)) => Some(Value::Float(f64::midpoint(min, max))),
        _ => None,
    };
    let [lower, upper] = &join.bounds[..] else { return None };
    let width = evaluate_at(&upper.probe_expr, select_midpoint)? - evaluate_at(&lower.probe_expr, select_midpoint)?;
    let span =
        evaluate_at(join.searched_expr(), |_, max| Some(max))? - evaluate_at(join.searched_expr(), |min, _| Some(min))?;
    let (left, right) = (&plan.inputs[0], &plan.inputs[1]);
    let key_selectivity = estimator.estimate_join_selectivity(
        &Expr::from_conjuncts(join.keys.iter().map(SearchCondition::to_expr)),
        left,
        right,
    );
    Some(left.estimated_row_count * right.estimated_row_count * key_selectivity * (width / span.abs()).min(1.0))
}
