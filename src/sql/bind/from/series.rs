//! Binds `range`, whose stop value is exclusive, and `generate_series`, whose stop value is inclusive.

use std::sync::Arc;

use sqlparser::ast::{self, TableAlias};

use super::Relation;
use crate::expr::evaluate_constant;
use crate::plan::{Arithmetic, Comparison, Expr, LogicalNode, LogicalPlan, Series};
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::bind::scope::Scope;
use crate::sql::bind::{Binder, reject_unsupported, syntax_error};
use crate::sql::typing;
use crate::table::{SeriesTable, Type, Value};

impl Binder<'_> {
    pub(super) fn bind_series(
        &mut self,
        name: &str,
        arguments: &[&ast::Expr],
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        let is_inclusive = name == SeriesTable::get_function_name(true);
        let (argument_plan, bounds) = self.bind_series_bounds(name, arguments)?;
        let argument_columns = Vec::from_iter(bounds.iter().flat_map(Expr::collect_columns));
        let is_temporal = bounds[2].ty == Type::Interval;

        // Constant bounds give a table, whose row count and statistics the planner knows.
        let (plan, value) = if argument_columns.is_empty() {
            let [start, stop, step] = bounds.each_ref().map(evaluate_constant);
            let table = Arc::new(SeriesTable::new(&[start?, stop?, step?], is_inclusive)?);
            if !is_temporal {
                return self.bind_scan(table, name, alias);
            }
            let scan = self.scan_anonymous_table(table)?;
            (scan.plan, scan.output[0].1)
        } else {
            let column = self.bind_context.add_derived_column(name, Type::BigInt, argument_columns);
            let series = Series { column, bounds: bounds.clone(), is_inclusive };
            (argument_plan.with_parent(LogicalNode::Series(Box::new(series))), column)
        };
        let value = self.bind_context.columns.to_expr(value);
        let (plan, value) = if is_temporal { convert_steps(plan, value, bounds, is_inclusive)? } else { (plan, value) };
        let query = self.build_projection(plan, [(name.to_owned(), value)]);
        self.bind_derived_table(query, Some(name), alias)
    }

    /// Returns a one-row plan that evaluates the subqueries in `arguments`, and the start, stop and step over its columns.
    fn bind_series_bounds(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<(LogicalPlan, [Expr; 3])> {
        let first_reference = self.references.len();
        let ((plan, exprs), _) = self.with_query_context(Scope::default(), |binder| {
            let mut exprs: Vec<Expr> = binder.bind_row_level_clause(name, |binder| {
                arguments.iter().map(|argument| binder.bind_expr(argument)).collect()
            })?;
            Ok((binder.prepare_exprs(LogicalPlan::new_single_row(), &mut exprs)?, exprs))
        })?;
        reject_unsupported([(
            self.references.len() > first_reference,
            &format!("an argument of {name} that references a column of another table"),
        )])?;
        let [start, stop, step] = match &exprs[..] {
            [stop] => [Expr::integer(0), stop.clone(), Expr::integer(1)],
            [start, stop] => [start.clone(), stop.clone(), Expr::integer(1)],
            [start, stop, step] => [start.clone(), stop.clone(), step.clone()],
            _ => return Err(syntax_error(format!("{name} takes ([start,] stop[, step])"))),
        };
        let ty = match (start.ty, step.ty) {
            (Type::TimestampTz { .. }, Type::Interval) => start.ty,
            (_, Type::Interval) => Type::Timestamp,
            _ if exprs.iter().all(|bound| matches!(bound.ty, Type::BigInt | Type::Null)) => Type::BigInt,
            _ => {
                let error = Error::new(ErrorKind::Type, format!("{name} takes integers, or two dates and an interval"));
                let columns = Vec::from_iter(exprs.iter().flat_map(Expr::collect_columns));
                let failing_stop = self.defer_type_error(error, &columns)?;
                return Ok((plan, [Expr::integer(0), failing_stop, Expr::integer(1)]));
            }
        };
        Ok((plan, [self.coerce_to_type(start, ty)?, self.coerce_to_type(stop, ty)?, step]))
    }
}

/// Converts the `step_number`s of a series with an interval step to timestamps. Returns `plan` without the steps that
/// pass the stop, and the timestamp expression.
fn convert_steps(
    plan: LogicalPlan,
    step_number: Expr,
    [start, stop, step]: [Expr; 3],
    is_inclusive: bool,
) -> Result<(LogicalPlan, Expr)> {
    let offset = typing::build_arithmetic(Arithmetic::Multiply, step.clone(), step_number)?;
    let timestamp = typing::build_arithmetic(Arithmetic::Add, start, offset)?;
    let before_stop = if is_inclusive { Comparison::LtEq } else { Comparison::Lt };
    let compare_to_stop = |comparison| typing::build_comparison(comparison, timestamp.clone(), stop.clone());
    let is_descending =
        typing::build_comparison(Comparison::Lt, step, Expr::literal(Value::Int128(0), Type::Interval))?;
    let descending_branch = (is_descending, compare_to_stop(before_stop.swap_operands())?);
    let is_in_range = typing::build_case(vec![descending_branch], Some(compare_to_stop(before_stop)?))?;
    Ok((plan.filter([is_in_range]), timestamp))
}
