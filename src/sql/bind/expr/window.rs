//! Binds window functions. Those that the executor does not implement are rewritten in terms of those that it does.

use sqlparser::ast::{NamedWindowDefinition, WindowType};

use super::call::{CallKind, FunctionCall};
use super::window_spec::BoundWindow;
use crate::expr::functions::{self, Function};
use crate::plan::{
    AggregateFunction, Arithmetic, ColumnId, Comparison, Expr, FrameBound, LogicalNode, LogicalPlan, Op, SortKey,
    WindowCall, WindowFrame, WindowFunction,
};
use crate::runtime::{Error, Result};
use crate::sql::bind::query_context::ReferenceKind;
use crate::sql::bind::scope::unknown_name_error;
use crate::sql::bind::{Binder, WithSpan, reject_unsupported, syntax_error};
use crate::sql::syntax::to_byte_range;
use crate::sql::{limits, typing};
use crate::table::Type;

const WHOLE_PARTITION: WindowFrame = WindowFrame { start: FrameBound::Unbounded, end: FrameBound::Unbounded };

/// The windows of one SELECT.
#[derive(Default)]
pub struct Windows {
    /// The named windows of the WINDOW clause.
    pub definitions: Vec<NamedWindowDefinition>,
    groups: Vec<WindowGroup>,
}

/// Calls with the same partition and order, which share one window node and therefore one sort.
struct WindowGroup {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    calls: Vec<(ColumnId, WindowCall)>,
}

impl Binder<'_> {
    pub(super) fn bind_window_call(&mut self, call: &FunctionCall, over: &WindowType) -> Result<Expr> {
        let (first_reference, name) = (self.references.len(), call.name.value.as_str());
        let window = self.bind_over_clause(over)?;
        let value = match CallKind::from_name(name) {
            CallKind::DerivedAggregate if !matches!(name, "first" | "last") => {
                return Err(Error::unsupported(format!("{name} with OVER")));
            }
            CallKind::Window | CallKind::DerivedAggregate => self.bind_positional_function(call, &window)?,
            CallKind::Aggregate => self.bind_window_aggregate(call, &window)?,
            CallKind::Scalar | CallKind::Grouping if functions::find_by_name(name).is_some() => {
                return Err(syntax_error(format!(
                    "{name} is not an aggregate or a window function, so it takes no OVER"
                )));
            }
            CallKind::Scalar | CallKind::Grouping => {
                let names = functions::iter_all()
                    .flat_map(Function::iter_names)
                    .filter(|name| CallKind::from_name(name) != CallKind::Scalar);
                return Err(unknown_name_error("aggregate or window function", name, names.collect::<Vec<_>>()))
                    .with_ident_span(&call.name);
            }
        };
        self.reject_references(first_reference, self.current_level(), &[ReferenceKind::Window], "a window function")?;
        for id in value.collect_columns() {
            self.add_reference(id, ReferenceKind::Window, to_byte_range(call.name.span));
        }
        Ok(value)
    }

    /// Registers `call` and returns its column. A call that references another's result goes into a later group.
    fn register_window_call(&mut self, name: &str, window: &BoundWindow, mut call: WindowCall) -> Expr {
        for bound in [&mut call.frame.start, &mut call.frame.end] {
            if let FrameBound::Value(bound_index) = bound {
                call.arguments.push(window.bounds[*bound_index].clone());
                *bound_index = call.arguments.len() - 1;
            }
        }
        let level = self.current_level();
        let groups = &mut self.query_stack[level].windows.groups;
        let referenced: Vec<ColumnId> =
            call.arguments.iter().chain(&call.filter).flat_map(Expr::collect_columns).collect();
        let first_eligible = groups
            .iter()
            .rposition(|group| group.calls.iter().any(|(id, _)| referenced.contains(id)))
            .map_or(0, |group_index| group_index + 1);
        let matching_offset = groups[first_eligible..]
            .iter()
            .position(|group| group.partition == window.partition && group.order == window.order);
        let group_index = matching_offset.map(|group_index| first_eligible + group_index).unwrap_or_else(|| {
            groups.push(WindowGroup {
                partition: window.partition.clone(),
                order: window.order.clone(),
                calls: Vec::new(),
            });
            groups.len() - 1
        });
        let calls = &mut groups[group_index].calls;
        let id = calls.iter().find(|(_, existing)| *existing == call).map(|(id, _)| *id).unwrap_or_else(|| {
            calls.push((self.bind_context.add_derived_column(name, call.ty, referenced), call));
            calls[calls.len() - 1].0
        });
        self.bind_context.columns.to_expr(id)
    }

    fn add_window_count(&mut self, window: &BoundWindow, frame: WindowFrame) -> Expr {
        let function = WindowFunction::Aggregate(AggregateFunction::Count);
        self.register_window_call("count", window, WindowCall { frame, ..WindowCall::new(function) })
    }

    fn add_row_number(&mut self, window: &BoundWindow) -> Expr {
        self.register_window_call("row_number", window, WindowCall::new(WindowFunction::RowNumber))
    }

    /// Binds an aggregate over each row's window frame.
    fn bind_window_aggregate(&mut self, call: &FunctionCall, window: &BoundWindow) -> Result<Expr> {
        reject_unsupported([(call.ignores_nulls, "IGNORE NULLS in an aggregate")])?;
        let aggregate = self.bind_aggregate(call, &call.name.value)?;
        let (mut window, mut filter) = (window.clone(), aggregate.filter);
        let covers_partition =
            window.frame == WHOLE_PARTITION || (window.order.is_empty() && window.frame == WindowFrame::default());
        if !aggregate.order_by.is_empty() {
            reject_unsupported([(!covers_partition, "ORDER BY inside an aggregate over part of a partition")])?;
            (window.order, window.frame) = (aggregate.order_by, WHOLE_PARTITION);
        }
        if aggregate.distinct {
            // Count only the first row with each value. That is correct only for frames that start at the first row.
            reject_unsupported([(window.frame.start != FrameBound::Unbounded, "DISTINCT in a sliding frame")])?;
            let mut per_value_window = window.clone();
            per_value_window.partition.extend(aggregate.arguments.iter().chain(&filter).cloned());
            let is_first = Expr::compare(Comparison::Eq, self.add_row_number(&per_value_window), Expr::integer(1));
            filter = Some(Expr::from_conjuncts(filter.into_iter().chain([is_first])));
        }
        let (function, arguments) = (WindowFunction::Aggregate(aggregate.function), aggregate.arguments);
        let window_call = WindowCall { function, arguments, filter, frame: window.frame, ty: aggregate.ty };
        Ok(self.register_window_call(&call.name.value, &window, window_call))
    }

    /// Binds a ranking or navigation function, such as `rank`, `lag` or `first_value`.
    fn bind_positional_function(&mut self, call: &FunctionCall, window: &BoundWindow) -> Result<Expr> {
        use Arithmetic::*;
        call.reject_aggregate_clauses()?;
        let name = call.name.value.as_str();
        let is_first_or_last = matches!(name, "first_value" | "first" | "last_value" | "last");
        reject_unsupported([(
            call.ignores_nulls && !is_first_or_last && !matches!(name, "lag" | "lead"),
            "IGNORE NULLS in this function",
        )])?;
        let decrement = |number| typing::build_arithmetic(Subtract, number, Expr::integer(1));
        match (name, &call.arguments[..]) {
            ("row_number", []) => Ok(self.add_row_number(window)),
            ("rank", []) => Ok(self.register_window_call(name, window, WindowCall::new(WindowFunction::Rank))),
            ("dense_rank", []) => {
                Ok(self.register_window_call(name, window, WindowCall::new(WindowFunction::DenseRank)))
            }
            ("percent_rank", []) => {
                let preceding_count =
                    decrement(self.register_window_call("rank", window, WindowCall::new(WindowFunction::Rank)))?;
                let other_row_count = decrement(self.add_window_count(window, WHOLE_PARTITION))?;
                typing::build_arithmetic(
                    Divide,
                    preceding_count,
                    typing::build_call("greatest", vec![other_row_count, Expr::integer(1)])?,
                )
            }
            ("cume_dist", []) => {
                let cumulative_count = self.add_window_count(window, WindowFrame::default());
                typing::build_arithmetic(Divide, cumulative_count, self.add_window_count(window, WHOLE_PARTITION))
            }
            ("ntile", [bucket_count]) => match self.bind_integer_constant(bucket_count, "a number of buckets")? {
                Some(bucket_count @ 1..) => self.build_ntile(window, Expr::integer(bucket_count)),
                _ => Err(syntax_error("ntile needs at least one bucket")),
            },
            ("lag" | "lead", [value, optional_arguments @ ..]) if optional_arguments.len() <= 2 => {
                let offset = optional_arguments
                    .first()
                    .map_or(Ok(Some(1)), |offset| self.bind_integer_constant(offset, "an offset"))?;
                let offset = offset.ok_or_else(|| syntax_error(format!("the offset of {name} cannot be NULL")))?;
                let (value, default) = (
                    self.bind_expr(value)?,
                    optional_arguments.get(1).map(|default| self.bind_expr(default)).transpose()?,
                );
                let offset = if name == "lag" { offset.saturating_neg() } else { offset };
                self.build_shift(call, window, value, offset, default.unwrap_or(Expr::null(Type::Null)))
            }
            (_, [value]) if is_first_or_last => {
                let value = self.bind_expr(value)?;
                self.build_first_or_last_value(name, window, value, name.starts_with("last"), call.ignores_nulls)
            }
            ("nth_value", [value, position]) => {
                reject_unsupported([(window.frame.start != FrameBound::Unbounded, "nth_value in a sliding frame")])?;
                let position =
                    self.bind_integer_constant(position, "a position")?.map_or(Expr::null(Type::BigInt), Expr::integer);
                let (value, row_number) = (self.bind_expr(value)?, self.add_row_number(window));
                Ok(self.add_window_any_value(
                    name,
                    window,
                    value,
                    Some(Expr::compare(Comparison::Eq, row_number, position)),
                ))
            }
            _ => Err(syntax_error(match name {
                "ntile" => "ntile takes (buckets)".into(),
                "lag" | "lead" => format!("{name} takes (value[, offset[, default]])"),
                "nth_value" => "nth_value takes (value, position)".into(),
                _ if is_first_or_last => format!("{name} takes (value)"),
                _ => format!("{name} takes no arguments"),
            })),
        }
    }

    fn build_shift(
        &mut self,
        call: &FunctionCall,
        window: &BoundWindow,
        value: Expr,
        offset: i64,
        default: Expr,
    ) -> Result<Expr> {
        let (mut arguments, ty) = typing::coerce_to_common_type(vec![value, default])?;
        if !call.ignores_nulls {
            let shift = WindowCall { arguments, ty, ..WindowCall::new(WindowFunction::Shift(offset)) };
            return Ok(self.register_window_call(&call.name.value, window, shift));
        }
        let (default, value) = (arguments.remove(1), arguments.remove(0));
        reject_unsupported([(default.as_literal().is_none(), "IGNORE NULLS with a default that is not a constant")])?;
        let frame = match offset {
            -1 => WindowFrame { start: FrameBound::Unbounded, end: FrameBound::Rows(-1) },
            1 => WindowFrame { start: FrameBound::Rows(1), end: FrameBound::Unbounded },
            _ => return Err(Error::unsupported("IGNORE NULLS with an offset other than 1")),
        };
        let nearest = self.build_first_or_last_value(
            &call.name.value,
            &BoundWindow { frame, ..window.clone() },
            value,
            offset < 0,
            true,
        )?;
        typing::build_coalesce(vec![nearest, default])
    }

    /// Builds the first value of each row's frame, or the last if `is_last` is set.
    fn build_first_or_last_value(
        &mut self,
        name: &str,
        window: &BoundWindow,
        value: Expr,
        is_last: bool,
        ignores_nulls: bool,
    ) -> Result<Expr> {
        let ty = value.ty;
        let (function, arguments, filter) = match (is_last, ignores_nulls) {
            (false, false) => (WindowFunction::FirstValue, vec![value], None),
            (true, false) => (WindowFunction::LastValue, vec![value], None),
            (false, true) => return Ok(self.add_window_any_value(name, window, value, None)),
            (true, true) => {
                let has_value = !self.bind_context.duplicate_expr(&value)?.into_is_null();
                (
                    WindowFunction::Aggregate(AggregateFunction::ArgMax),
                    vec![value, self.add_row_number(window)],
                    Some(has_value),
                )
            }
        };
        Ok(self.register_window_call(name, window, WindowCall { function, arguments, filter, frame: window.frame, ty }))
    }

    fn add_window_any_value(&mut self, name: &str, window: &BoundWindow, value: Expr, filter: Option<Expr>) -> Expr {
        let (function, ty) = (WindowFunction::Aggregate(AggregateFunction::AnyValue), value.ty);
        self.register_window_call(
            name,
            window,
            WindowCall { function, arguments: vec![value], filter, frame: window.frame, ty },
        )
    }

    /// Buckets differ in size by at most one row, and the larger come first.
    fn build_ntile(&mut self, window: &BoundWindow, bucket_count: Expr) -> Result<Expr> {
        use Arithmetic::*;
        let integer_op =
            |op, left: &Expr, right: &Expr| Expr::call(Op::Arithmetic(op), [left.clone(), right.clone()], Type::BigInt);
        let (one, row_count) = (Expr::integer(1), self.add_window_count(window, WHOLE_PARTITION));
        let preceding_count = integer_op(Subtract, &self.add_row_number(window), &one);
        let (small_size, large_bucket_count) =
            (integer_op(IntegerDivide, &row_count, &bucket_count), integer_op(Remainder, &row_count, &bucket_count));
        let large_size = integer_op(Add, &small_size, &one);
        let is_in_large_bucket = Expr::compare(
            Comparison::Lt,
            preceding_count.clone(),
            integer_op(Multiply, &large_bucket_count, &large_size),
        );
        let small_bucket_index =
            integer_op(IntegerDivide, &integer_op(Subtract, &preceding_count, &large_bucket_count), &small_size);
        let bucket = typing::build_case(
            vec![(is_in_large_bucket, integer_op(IntegerDivide, &preceding_count, &large_size))],
            Some(small_bucket_index),
        )?;
        Ok(integer_op(Add, &bucket, &one))
    }

    /// Adds one window node to `plan` for each [`WindowGroup`] of the current query.
    pub(in crate::sql::bind) fn build_windows(&mut self, mut plan: LogicalPlan) -> Result<LogicalPlan> {
        for WindowGroup { partition, order, calls } in std::mem::take(&mut self.current_query_mut().windows.groups) {
            let mut node = LogicalNode::Window { partition_by: partition, order_by: order, calls };
            plan = self.prepare_exprs(plan, node.exprs_mut())?.with_parent(node);
            limits::check_plan_depth(&plan)?;
        }
        Ok(plan)
    }
}
