//! Splits aggregates into a partial stage, below a join or an exchange, and a final stage above it.

use crate::plan::AggregateFunction::{ArgMax, ArgMin, Avg, BoolAnd, BoolOr, Count, Max, Min, Sum};
use crate::plan::{Aggregate, AggregateFunction, Arithmetic, ColumnId, ColumnRegistry, Comparison, Expr, Op};
use crate::table::{Decimal, Type};

/// Returns whether duplicate input rows leave the result of `aggregate` unchanged.
fn is_duplicate_insensitive(aggregate: &Aggregate) -> bool {
    matches!(aggregate.function, Min | Max | ArgMin | ArgMax | BoolAnd | BoolOr) || aggregate.distinct
}

pub fn can_split(aggregate: &Aggregate) -> bool {
    let is_decomposable = match aggregate.function {
        Count | Min | Max | BoolAnd | BoolOr => true,
        Sum | Avg => aggregate.arguments[0].ty.is_number(),
        _ => false,
    };
    is_decomposable && aggregate.order_by.is_empty()
}

/// Returns whether `aggregate` is an `arg_min` or `arg_max`. It can be split if it does not matter which row wins a tie.
pub fn is_arg_extremum(aggregate: &Aggregate) -> bool {
    matches!(aggregate.function, ArgMin | ArgMax) && aggregate.order_by.is_empty()
}

/// Returns the aggregate function that merges partial results of `function`.
fn get_merge_function(function: AggregateFunction) -> AggregateFunction {
    if function == Count { Sum } else { function }
}

/// For an `arg_min` or `arg_max`, returns the aggregate that gives the ordering value of the row that it selects.
fn derive_ordering_aggregate(aggregate: &Aggregate) -> Option<Aggregate> {
    let ([value, ordering], true) = (&aggregate.arguments[..], is_arg_extremum(aggregate)) else { return None };
    let filter = Some(Expr::from_conjuncts(aggregate.filter.iter().cloned().chain([!value.clone().into_is_null()])));
    let function = if aggregate.function == ArgMin { Min } else { Max };
    Some(Aggregate { filter, ..Aggregate::new(function, [ordering.clone()], ordering.ty) })
}

/// Returns the index of the partial aggregate whose values order those of `partials[index]`, which is usually itself.
fn find_ordering_partial(partials: &[(Expr, Aggregate)], index: usize) -> usize {
    let ordering = derive_ordering_aggregate(&partials[index].1);
    ordering.and_then(|ordering| partials.iter().position(|(_, partial)| *partial == ordering)).unwrap_or(index)
}

/// Returns the aggregate that merges the results of `partials[index]`. Each partial aggregate is paired with its column.
pub fn build_merge(partials: &[(Expr, Aggregate)], index: usize) -> Aggregate {
    let ((column, partial), ordering_index) = (&partials[index], find_ordering_partial(partials, index));
    let ordering = (ordering_index != index).then(|| partials[ordering_index].0.clone());
    Aggregate::new(
        get_merge_function(partial.function),
        Vec::from_iter([column.clone()].into_iter().chain(ordering)),
        partial.ty,
    )
}

/// Returns the expression that merges two results of `partials[index]`. `get_results` gives those of any partial.
pub fn combine_partials(
    partials: &[(Expr, Aggregate)],
    index: usize,
    get_results: impl Fn(usize) -> [Expr; 2],
) -> Expr {
    let ([first, second], Aggregate { function, ty, .. }) = (get_results(index), &partials[index].1);
    let comparison = match function {
        Min | ArgMin | BoolAnd => Comparison::Lt,
        Max | ArgMax | BoolOr => Comparison::Gt,
        _ => {
            let sum = Expr::call(Op::Arithmetic(Arithmetic::Add), [first.clone(), second.clone()], *ty);
            return Expr::call(Op::Coalesce, [sum, first, second], *ty);
        }
    };
    let [first_key, second_key] = get_results(find_ordering_partial(partials, index));
    let is_second_better =
        Expr::from_disjuncts([first_key.clone().into_is_null(), Expr::compare(comparison, second_key, first_key)]);
    Expr::call(Op::Case, [is_second_better, second, first], *ty)
}

/// Collects the partial and the final aggregates that replace a list of aggregates.
pub struct AggregateSplitter<'a> {
    columns: &'a mut ColumnRegistry,
    /// Whether the join can pad the pre-aggregated side with NULLs.
    is_null_padded: bool,
    pub partial_aggregates: Vec<(ColumnId, Aggregate)>,
    pub final_aggregates: Vec<(ColumnId, Aggregate)>,
}

impl<'a> AggregateSplitter<'a> {
    pub fn new(columns: &'a mut ColumnRegistry, is_null_padded: bool) -> Self {
        Self { columns, is_null_padded, partial_aggregates: Vec::new(), final_aggregates: Vec::new() }
    }

    /// Adds `aggregate` to the stages, and returns the expression that computes its value from the final aggregates.
    /// If `is_partial` is set, its computation starts in the partial stage.
    pub fn split_aggregate(&mut self, aggregate: Aggregate, is_partial: bool) -> Expr {
        let (function, ty) = (aggregate.function, aggregate.ty);
        if is_duplicate_insensitive(&aggregate) && !is_partial {
            return intern_aggregate(&mut self.final_aggregates, aggregate, self.columns);
        }
        if function == Avg {
            let sum = Aggregate { function: Sum, ty: derive_sum_type(aggregate.arguments[0].ty), ..aggregate.clone() };
            let count = Aggregate { function: Count, ty: Type::BigInt, ..aggregate };
            // A zero count implies a NULL sum, so this never divides by zero.
            let operands = [sum, count].map(|component| self.split_aggregate(component, is_partial));
            return Expr::call(Op::Arithmetic(Arithmetic::Divide), operands, Type::Double);
        }
        let (arguments, filter) = if is_partial {
            let ordering = derive_ordering_aggregate(&aggregate);
            let partials = [aggregate].into_iter().chain(ordering);
            (
                partials.map(|partial| intern_aggregate(&mut self.partial_aggregates, partial, self.columns)).collect(),
                None,
            )
        } else {
            let (argument, filter) = self.build_weighted_input(aggregate);
            (vec![argument], filter)
        };
        let merged = Aggregate { filter, ..Aggregate::new(get_merge_function(function), arguments, ty) };
        let merged = intern_aggregate(&mut self.final_aggregates, merged, self.columns);
        match function {
            Count => Expr::call(Op::Coalesce, [merged, Expr::integer(0)], ty),
            _ => merged,
        }
    }

    /// Returns the argument and the filter for a count or a sum in which each input row represents a group of rows.
    fn build_weighted_input(&mut self, mut aggregate: Aggregate) -> (Expr, Option<Expr>) {
        let mut weight = intern_aggregate(&mut self.partial_aggregates, Aggregate::count_rows(), self.columns);
        if self.is_null_padded {
            weight = Expr::call(Op::Coalesce, [weight, Expr::integer(1)], Type::BigInt);
        }
        match (aggregate.function, aggregate.arguments.pop()) {
            (_, None) => (weight, aggregate.filter),
            (Count, Some(counted)) => {
                (weight, Some(Expr::from_conjuncts(aggregate.filter.into_iter().chain([!counted.into_is_null()]))))
            }
            (_, Some(summed)) => {
                (Expr::call(Op::Arithmetic(Arithmetic::Multiply), [summed, weight], aggregate.ty), aggregate.filter)
            }
        }
    }
}

/// Returns the output column of `aggregate` in `list`, appending it first if it is not there.
fn intern_aggregate(list: &mut Vec<(ColumnId, Aggregate)>, aggregate: Aggregate, columns: &mut ColumnRegistry) -> Expr {
    if let Some((id, _)) = list.iter().find(|(_, existing)| *existing == aggregate) {
        return columns.to_expr(*id);
    }
    let id = columns.add_computed(format!("{}_{}", aggregate.function.name(), list.len() + 1), aggregate.ty);
    list.push((id, aggregate));
    columns.to_expr(id)
}

fn derive_sum_type(input_type: Type) -> Type {
    input_type
        .as_decimal()
        .map_or(input_type, |decimal| Type::Decimal(Decimal { precision: Decimal::MAX_PRECISION, ..decimal }))
}
