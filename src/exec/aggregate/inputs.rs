//! Determines the input rows of each aggregate.
//!
//! Most aggregates read the operator's input directly. The others read its distinct rows, its rows in some order, or
//! the middle rows of each group. Aggregates that need the same rows share an [`AggregateInput`].

use super::index_set::IndexSet;
use super::layout::AggregateLayout;
use crate::exec::sort::SortColumn;
use crate::plan::{Aggregate, AggregateFunction, Expr, Op};
use crate::table::PhysicalType;

/// Describes the rows that some aggregates read: the group keys, followed by arguments and sort keys.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct AggregateInput {
    /// Indices into [`AggregatePlan::exprs`].
    pub column_indices: Vec<usize>,
    pub physical_types: Vec<PhysicalType>,
    pub is_distinct: bool,
    pub order: Vec<SortColumn>,
    /// Whether only the one or two middle rows of each group, ordered by the last column, are aggregated.
    pub is_median: bool,
}

impl AggregateInput {
    pub fn is_sorted(&self) -> bool {
        self.is_median || !self.order.is_empty()
    }
}

pub(super) struct AggregatePlan {
    /// The expressions that are evaluated on the operator's input.
    pub exprs: Vec<Expr>,
    /// The first is the direct input, which is neither deduplicated nor sorted.
    pub inputs: Vec<AggregateInput>,
    /// The aggregates of each of `inputs`.
    pub layouts: Vec<AggregateLayout>,
    /// For each aggregate, its index into `inputs` and its index among the results of that input's layout.
    pub outputs: Vec<(usize, usize)>,
}

/// Rewrites `arguments` to be NULL in the rows that `filter` rejects. Every aggregate skips those rows, and a
/// fallible argument is never evaluated on them.
pub(in crate::exec) fn apply_filter_clause<'a>(
    arguments: impl Iterator<Item = &'a Expr>,
    filter: Option<&Expr>,
) -> Vec<Expr> {
    let mut arguments: Vec<Expr> = arguments.cloned().collect();
    let Some(filter) = filter else { return arguments };
    if arguments.is_empty() {
        arguments.push(Expr::boolean(true));
    }
    for (_, expr) in arguments.iter_mut().enumerate().filter(|(index, expr)| *index == 0 || expr.as_literal().is_none())
    {
        *expr = Expr::call(Op::Case, [filter.clone(), expr.clone(), Expr::null(expr.ty)], expr.ty);
    }
    arguments
}

impl AggregatePlan {
    pub fn new<'a>(keys: impl Iterator<Item = &'a Expr>, aggregates: impl Iterator<Item = &'a Aggregate>) -> Self {
        use AggregateFunction::*;
        let (mut exprs, mut inputs, mut direct_columns) =
            (IndexSet::default(), IndexSet::default(), IndexSet::default());
        let key_indices: Vec<usize> = keys.map(|key| exprs.get_or_insert_index(key.clone())).collect();
        let (mut layouts, mut outputs) = (Vec::new(), Vec::new());
        inputs.get_or_insert_index(AggregateInput::default());
        for aggregate in aggregates {
            let ignores_duplicates =
                matches!(aggregate.function, Min | Max | BoolAnd | BoolOr | AnyValue | ArgMin | ArgMax);
            let is_order_sensitive = matches!(aggregate.function, AnyValue | ArgMin | ArgMax | StringAgg);
            let order = if is_order_sensitive { &aggregate.order_by[..] } else { &[] };
            let (is_distinct, is_median) = (aggregate.distinct && !ignores_duplicates, aggregate.function == Median);
            let is_direct = !is_distinct && !is_median && order.is_empty();

            let input_exprs = aggregate.arguments.iter().chain(order.iter().map(|key| &key.expr));
            let mut private_columns = IndexSet::default();
            let columns = if is_direct { &mut direct_columns } else { &mut private_columns };
            let input_exprs = apply_filter_clause(input_exprs, aggregate.filter.as_ref()).into_iter();
            let typed_columns: Vec<_> = input_exprs
                .map(|expr| (columns.get_or_insert_index(exprs.get_or_insert_index(expr.clone())), expr.ty))
                .collect();
            let (arguments, order_columns) = typed_columns.split_at(typed_columns.len() - order.len());
            let order = order_columns
                .iter()
                .zip(order)
                .map(|(&(index, _), key)| SortColumn::from_sort_key(key_indices.len() + index, key))
                .collect();

            let input_index = inputs.get_or_insert_index(AggregateInput {
                column_indices: private_columns.items,
                physical_types: Vec::new(),
                is_distinct,
                order,
                is_median,
            });
            layouts.resize_with(inputs.items.len(), AggregateLayout::default);
            outputs
                .push((input_index, layouts[input_index].add_aggregate(aggregate.function, arguments, aggregate.ty)));
        }
        layouts.resize_with(inputs.items.len(), AggregateLayout::default);
        let (exprs, mut inputs) = (exprs.items, inputs.items);
        inputs[0].column_indices = direct_columns.items;
        for input in &mut inputs {
            input.column_indices.splice(..0, key_indices.iter().copied());
            input.physical_types =
                input.column_indices.iter().map(|&column| exprs[column].ty.physical_type()).collect();
        }
        Self { exprs, inputs, layouts, outputs }
    }
}
