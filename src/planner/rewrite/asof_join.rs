//! Converts a range join to an ASOF join when only the closest match of each row can affect the result.
//!
//! ```text
//! Aggregate max(b.t) by a.id            Aggregate max(b.t) by a.id
//! └─ Join a.k = b.k AND a.t >= b.t  ⇒   └─ ASOF join a.k = b.k AND a.t >= b.t
//! ```
//!
//! The same applies to the first row of each window partition, which is how a correlated `ORDER BY b.t DESC LIMIT 1` is
//! planned. All pairs of one `a` row fall in the same group, so a group's extremum is the closest match of one of its
//! `a` rows. If further sort keys break ties, `b` is first reduced to its best row per key and `b.t`.
//!
//! For the first n rows of each partition, the join gets a second bound instead. In the order `b.t DESC`, a `b` row is
//! among the n closest matches only if the row n positions earlier is no match, that is, if `a.t <= lag(b.t, n)`.

use super::range_join::RangeJoin;
use crate::plan::{
    AggregateFunction, ColumnRegistry, Comparison, Expr, JoinKind, LogicalNode, LogicalPlan, Side, SortKey, WindowCall,
    WindowFunction,
};
use crate::planner::estimate::CardinalityEstimator;
use crate::planner::fallibility::FallibilityAnalysis;
use crate::planner::tree::{ColumnDefinitions, ReferencedSides, find_upper_bound, transform_bottom_up};
use crate::runtime::Context;
use crate::table::{PhysicalType, Type, Value};

/// The ratio of output rows to input rows above which sorting the searched input is beneficial.
const MIN_FANOUT: f64 = 2.0;

pub fn convert_range_joins(
    plan: LogicalPlan,
    columns: &mut ColumnRegistry,
    estimator: &CardinalityEstimator,
    context: &Context,
) -> LogicalPlan {
    transform_bottom_up(plan, &mut |mut plan| {
        let Some((extremum, depth)) = GroupExtremum::from_plan(&plan) else { return plan };
        let input = (0..depth).fold(&mut plan, |plan, _| &mut plan.inputs[0]);
        if extremum.convert_join(input, columns, context).is_some() {
            let mut stale = &mut plan;
            while !matches!(stale.node, LogicalNode::Join(_)) {
                stale.estimated_row_count = 0.0;
                stale = &mut stale.inputs[0];
            }
            stale.estimated_row_count = 0.0;
            estimator.annotate(&mut plan);
        }
        plan
    })
}

/// A requirement for only the `row_count` rows with the maximum or minimum `order_expr` in each group.
struct GroupExtremum {
    row_count: i64,
    group_keys: Vec<Expr>,
    order_expr: Expr,
    is_max: bool,
    /// The sort keys that order rows with equal `order_expr`.
    tie_breakers: Vec<SortKey>,
}

impl GroupExtremum {
    /// Returns the extremum that `plan` selects, and the depth below `plan` of the input that it selects from.
    fn from_plan(plan: &LogicalPlan) -> Option<(Self, usize)> {
        match (&plan.node, &plan.inputs.first()?.node) {
            (LogicalNode::Aggregate { keys, aggregates }, _) => {
                let [(_, aggregate)] = &aggregates[..] else { return None };
                let is_max = aggregate.function == AggregateFunction::Max;
                let is_min_or_max =
                    (is_max || aggregate.function == AggregateFunction::Min) && aggregate.filter.is_none();
                let [order_expr] = &aggregate.arguments[..] else { return None };
                let group_keys = keys.iter().map(|(_, key)| key.clone()).collect();
                is_min_or_max.then(|| {
                    (
                        Self {
                            row_count: 1,
                            group_keys,
                            order_expr: order_expr.clone(),
                            is_max,
                            tie_breakers: Vec::new(),
                        },
                        1,
                    )
                })
            }
            (LogicalNode::Filter(condition), LogicalNode::Window { partition_by, order_by, calls }) => {
                let ([(row_number_id, call)], [key, tie_breakers @ ..]) = (&calls[..], &order_by[..]) else {
                    return None;
                };
                let row_count = find_upper_bound(condition, *row_number_id).filter(|&count| count >= 1)?;
                let (group_keys, order_expr) = (partition_by.clone(), key.expr.clone());
                let extremum = Self {
                    row_count,
                    group_keys,
                    order_expr,
                    is_max: key.descending,
                    tie_breakers: tie_breakers.to_vec(),
                };
                (call.function == WindowFunction::RowNumber).then_some((extremum, 2))
            }
            _ => None,
        }
    }

    /// Converts the join at `plan`, or below its projections, to an ASOF join. Returns `None` and leaves `plan`
    /// unchanged if that is invalid or not beneficial.
    fn convert_join(mut self, plan: &mut LogicalPlan, columns: &mut ColumnRegistry, context: &Context) -> Option<()> {
        let LogicalPlan { node, inputs, estimated_row_count: estimate } = plan;
        if let LogicalNode::Project(exprs) = node {
            let definitions = ColumnDefinitions::new(exprs);
            let tie_breakers = self.tie_breakers.iter_mut().map(|key| &mut key.expr);
            for expr in self.group_keys.iter_mut().chain([&mut self.order_expr]).chain(tie_breakers) {
                *expr = definitions.can_inline(expr).then(|| definitions.to_inlined(expr))?;
            }
            return self.convert_join(&mut inputs[0], columns, context);
        }
        let ReferencedSides::Only(side) = ReferencedSides::from_expr(&self.order_expr, inputs.get(1)?) else {
            return None;
        };
        let is_beneficial = *estimate
            > MIN_FANOUT * self.row_count as f64 * (inputs[0].estimated_row_count + inputs[1].estimated_row_count);
        let searched_input = &inputs[side as usize];
        let groups_by_other_side =
            self.group_keys.iter().all(|key| ReferencedSides::from_expr(key, searched_input).is_within(Side::Left));
        let fallibility = FallibilityAnalysis { columns, context };
        let is_safe_on_searched_side = |key: &Expr| {
            ReferencedSides::from_expr(key, searched_input).is_within(Side::Right) && !fallibility.can_fail(key)
        };
        let can_break_ties = self.tie_breakers.iter().all(|key| is_safe_on_searched_side(&key.expr));
        let range_join = RangeJoin::from_join(plan, side, fallibility)
            .filter(|_| is_beneficial && groups_by_other_side && can_break_ties)?;
        let [bound] = &range_join.bounds[..] else { return None };
        if !bound.comparison.is_range_comparison()
            || bound.is_upper_bound() != self.is_max
            || bound.searched_expr != self.order_expr
        {
            return None;
        }
        let LogicalPlan { node: LogicalNode::Join(join), inputs, .. } = plan else { return None };
        let keys = range_join.collect_searched_keys();
        if self.row_count > 1 {
            let (ty, comparison) = (self.order_expr.ty, if self.is_max { Comparison::LtEq } else { Comparison::GtEq });
            let arguments = vec![self.order_expr.clone(), Expr::literal(get_extreme_value(ty, self.is_max)?, ty)];
            let lag = WindowCall { arguments, ty, ..WindowCall::new(WindowFunction::Shift(-self.row_count)) };
            let lag_id = columns.add_computed("displaced_at", ty);
            let order_by =
                [vec![SortKey { descending: self.is_max, ..SortKey::ascending(self.order_expr) }], self.tie_breakers]
                    .concat();
            let window = LogicalNode::Window { partition_by: keys, order_by, calls: vec![(lag_id, lag)] };
            let searched = inputs.remove(side as usize);
            inputs.insert(side as usize, searched.with_parent(window));
            let is_not_displaced = Expr::compare(comparison, bound.probe_expr.clone(), columns.to_expr(lag_id));
            join.condition = Expr::from_conjuncts([join.condition.clone(), is_not_displaced]);
            return Some(());
        }
        if !self.tie_breakers.is_empty() {
            let (searched, partition) = (inputs.remove(side as usize), [keys, vec![self.order_expr]].concat());
            inputs.insert(side as usize, keep_first_per_partition(searched, partition, self.tie_breakers, columns));
        }
        join.asof_condition = Some(bound.to_expr());
        join.condition = Expr::from_conjuncts(range_join.keys.iter().map(|key| key.to_expr()));
        if join.kind == JoinKind::Right {
            join.kind = JoinKind::Left;
        }
        if side == Side::Left {
            inputs.reverse();
        }
        Some(())
    }
}

/// Returns a value that sorts after (`is_max`) or before every value of `ty`, or equal to it. Text has no maximum.
fn get_extreme_value(ty: Type, is_max: bool) -> Option<Value> {
    match ty.physical_type() {
        PhysicalType::Int => Some(Value::Int(if is_max { i64::MAX } else { i64::MIN })),
        PhysicalType::Int128 => Some(Value::Int128(if is_max { i128::MAX } else { i128::MIN })),
        PhysicalType::Float => Some(Value::Float(if is_max { f64::NAN } else { f64::NEG_INFINITY })),
        PhysicalType::Text if !is_max => Some("".into()),
        PhysicalType::Text | PhysicalType::Bool => None,
    }
}

fn keep_first_per_partition(
    plan: LogicalPlan,
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    columns: &mut ColumnRegistry,
) -> LogicalPlan {
    let row_number_id = columns.add_computed("row_number", Type::BigInt);
    plan.add_row_numbers(row_number_id, partition, order).filter([Expr::compare(
        Comparison::Eq,
        columns.to_expr(row_number_id),
        Expr::integer(1),
    )])
}
