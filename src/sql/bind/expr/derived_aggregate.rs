//! Rewrites `first`, `last`, `mode` and the quantiles, which the executor does not implement, in terms of `any_value`.
//! Most first compute a window function over the aggregate's input, such as each row's number within its group.

use sqlparser::ast;

use super::call::FunctionCall;
use crate::expr::evaluate_constant;
use crate::plan::{
    Aggregate, AggregateFunction, Arithmetic, Comparison, Expr, LogicalNode, SortKey, WindowCall, WindowFunction,
};
use crate::runtime::Result;
use crate::sql::bind::{Binder, WithSpan, syntax_error};
use crate::sql::typing;
use crate::table::{Type, Value};

impl Binder<'_> {
    pub(super) fn bind_derived_aggregate(&mut self, call: &FunctionCall) -> Result<Expr> {
        let name = call.name.value.as_str();
        // `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)` is `quantile_cont(x, 0.5)`.
        let within_group_exprs =
            call.function.within_group.iter().map(|key| &key.expr).filter(|_| !matches!(name, "first" | "last"));
        let arguments: Vec<&ast::Expr> = within_group_exprs.chain(call.arguments.iter().copied()).collect();
        let takes_fraction = !matches!(name, "first" | "last" | "mode");
        if arguments.len() != 1 + usize::from(takes_fraction) || call.distinct {
            return Err(syntax_error(format!(
                "{name} takes ({})",
                if takes_fraction { "value, fraction" } else { "value" }
            )));
        }
        let (aggregate, level) = self.bind_aggregate_with_level(
            &FunctionCall { arguments: vec![arguments[0]], name: call.name.clone(), ..*call },
            "any_value",
        )?;
        self.bind_context.record_duplicates(&aggregate.arguments[0], 8)?;
        match name {
            "first" | "last" => self.build_first_or_last(call, aggregate, level),
            "mode" => Ok(self.build_mode(call, aggregate, level)),
            _ => self
                .bind_fraction(arguments[1])
                .and_then(|fraction| self.build_quantile(call, aggregate, fraction, level)),
        }
    }

    /// Adds a window function over the aggregate's input, and returns its column. The group keys are appended to
    /// `partition` when the aggregate node is built.
    fn add_input_window(&mut self, level: usize, partition: Vec<Expr>, order: Vec<SortKey>, call: WindowCall) -> Expr {
        let id = self.bind_context.columns.add_computed("window_value", call.ty);
        self.query_stack[level].input_windows.push(LogicalNode::Window {
            partition_by: partition,
            order_by: order,
            calls: vec![(id, call)],
        });
        self.bind_context.columns.to_expr(id)
    }

    /// `any_value` returns the first non-NULL value, so a second `any_value` tests whether the first row's value is
    /// NULL. `last` is `first` in reverse order.
    fn build_first_or_last(&mut self, call: &FunctionCall, mut aggregate: Aggregate, level: usize) -> Result<Expr> {
        if call.name.value == "last" {
            let row_number =
                self.add_input_window(level, Vec::new(), Vec::new(), WindowCall::new(WindowFunction::RowNumber));
            aggregate.order_by.push(SortKey::ascending(row_number));
            aggregate
                .order_by
                .iter_mut()
                .for_each(|key| (key.descending, key.nulls_first) = (!key.descending, !key.nulls_first));
        }
        let is_null = Aggregate {
            arguments: vec![aggregate.arguments[0].clone().into_is_null()],
            ty: Type::Boolean,
            ..aggregate.clone()
        };
        typing::build_case(
            vec![(!self.register_aggregate(call, is_null, level), self.register_aggregate(call, aggregate, level))],
            None,
        )
    }

    /// Builds the most frequent value. Ties resolve to the first in the aggregate's order.
    fn build_mode(&mut self, call: &FunctionCall, mut aggregate: Aggregate, level: usize) -> Expr {
        let frequency =
            self.add_input_window(level, aggregate.arguments.clone(), Vec::new(), build_count_window(&aggregate));
        aggregate.order_by.insert(0, SortKey { descending: true, ..SortKey::ascending(frequency) });
        self.register_aggregate(call, aggregate, level)
    }

    fn bind_fraction(&mut self, ast_expr: &ast::Expr) -> Result<Expr> {
        let fraction = self.bind_constant(ast_expr, "a fraction")?;
        match evaluate_constant(&typing::build_cast(fraction.clone(), Type::Double, true)?)? {
            Value::Float(0.0..=1.0) if fraction.ty.is_number() => typing::coerce_to_fraction(fraction),
            _ => Err(syntax_error("a quantile's fraction must be a number from 0 to 1")).with_span_of(ast_expr),
        }
    }

    /// The discrete quantile is the first value whose cumulative distribution reaches `fraction`. The continuous
    /// quantile interpolates between the two values adjacent to the 0-based position `fraction * (count - 1)`.
    fn build_quantile(
        &mut self,
        call: &FunctionCall,
        aggregate: Aggregate,
        fraction: Expr,
        level: usize,
    ) -> Result<Expr> {
        use Arithmetic::*;
        let column = aggregate.arguments[0].clone();
        let descending = aggregate.order_by.first().is_some_and(|key| key.descending);
        let filtered_value =
            typing::build_case(vec![(Expr::from_conjuncts(aggregate.filter.clone()), column.clone())], None)?;
        let order = vec![self.normalize_sort_key(SortKey { descending, ..SortKey::ascending(filtered_value) })?];
        let row_number = self.add_input_window(level, Vec::new(), order, WindowCall::new(WindowFunction::RowNumber));
        let count = self.add_input_window(level, Vec::new(), Vec::new(), build_count_window(&aggregate));
        let mut select_at_rank = |rank: Expr, expr: Expr| {
            let has_rank = typing::build_comparison(Comparison::Eq, row_number.clone(), rank)?;
            let filter = Some(Expr::from_conjuncts(aggregate.filter.iter().cloned().chain([has_rank])));
            let (function, ty) = (AggregateFunction::AnyValue, expr.ty);
            Ok(self.register_aggregate(call, Aggregate { filter, ..Aggregate::new(function, [expr], ty) }, level))
        };
        let (one, round) =
            (Expr::integer(1), |function_name, number: &Expr| typing::build_call(function_name, vec![number.clone()]));
        if !call.name.value.ends_with("cont") {
            let rank = round("ceil", &typing::build_arithmetic(Multiply, fraction, count)?)?;
            return select_at_rank(typing::build_call("greatest", vec![rank, one])?, column);
        }
        let offset =
            typing::build_arithmetic(Multiply, fraction, typing::build_arithmetic(Subtract, count, one.clone())?)?;
        let exact_rank = typing::build_arithmetic(Add, offset, one)?;
        let (lower_rank, upper_rank) = (round("floor", &exact_rank)?, round("ceil", &exact_rank)?);
        let weight =
            select_at_rank(lower_rank.clone(), typing::build_arithmetic(Subtract, exact_rank, lower_rank.clone())?)?;
        let (low, high) = (select_at_rank(lower_rank, column.clone())?, select_at_rank(upper_rank, column)?);
        match low.ty {
            Type::Interval => {
                let distance = typing::build_arithmetic(Subtract, high, low.clone())?;
                typing::build_arithmetic(Add, low, typing::build_arithmetic(Multiply, distance, weight)?)
            }
            Type::BigInt | Type::Boolean => {
                typing::build_cast(typing::build_call("interpolate", vec![low, high, weight])?, Type::Double, false)
            }
            _ => typing::build_call("interpolate", vec![low, high, weight]),
        }
    }
}

/// Builds a window call that counts the non-NULL values of `aggregate` that pass its filter. Use it without an order.
fn build_count_window(aggregate: &Aggregate) -> WindowCall {
    let (arguments, filter) = (aggregate.arguments.clone(), aggregate.filter.clone());
    WindowCall { arguments, filter, ..WindowCall::new(WindowFunction::Aggregate(AggregateFunction::Count)) }
}
