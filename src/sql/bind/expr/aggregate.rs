//! Binds aggregate calls. Each is registered in its query's context, and binds to an output column of the aggregate.

use sqlparser::ast;

use super::call::FunctionCall;
use super::literal::build_text_literal;
use crate::plan::{Aggregate, Arithmetic, Expr};
use crate::runtime::Result;
use crate::sql::bind::query_context::{ColumnReference, ReferenceKind};
use crate::sql::bind::select::derive_call_name;
use crate::sql::bind::{Binder, WithSpan, syntax_error};
use crate::sql::syntax::to_byte_range;
use crate::sql::typing;
use crate::table::Type;

impl Binder<'_> {
    /// Binds the arguments and clauses of `call` as the aggregate `name`. Also used for aggregates with OVER.
    pub(super) fn bind_aggregate(&mut self, call: &FunctionCall, name: &str) -> Result<Aggregate> {
        let first_reference = self.references.len();
        let arguments = match call.arguments[..] {
            [ast::Expr::Tuple(values)] if name == "count" && call.distinct => {
                vec![encode_row_key(self.bind_exprs(values)?)?]
            }
            _ => self.bind_exprs(call.arguments.iter().copied())?,
        };
        let filter = call.filter.map(|filter| self.bind_condition(filter)).transpose()?;
        let order = self.bind_function_order_by(call.order)?;
        if let Some((_, key)) =
            order.iter().zip(call.order).find(|(key, _)| key.expr.ty.is_text() && key.expr.as_literal().is_some())
        {
            let error = syntax_error("ORDER BY a text constant has no effect");
            return Err(error.with_help("arguments go before ORDER BY, as in string_agg(x, ', ' ORDER BY x)"))
                .with_span_of(&key.expr);
        }
        let result = typing::build_aggregate(name, arguments).or_else(|error| {
            let deferred_error = self.defer_on_type_error(first_reference, Err(error))?;
            typing::build_aggregate("any_value", vec![deferred_error])
        });
        let mut aggregate = result?.ok_or_else(|| syntax_error(format!("{name} is not an aggregate")))?;
        aggregate.distinct |= call.distinct;
        aggregate.filter = filter.into_iter().chain(aggregate.filter).reduce(|a, b| Expr::from_conjuncts([a, b]));
        aggregate.order_by.splice(..0, order);
        Ok(aggregate)
    }

    /// Binds an aggregate, and returns the level of the query that owns it: the innermost whose columns it references,
    /// directly or in a subquery. The subqueries of the call are evaluated for the rows of that query.
    pub(super) fn bind_aggregate_with_level(&mut self, call: &FunctionCall, name: &str) -> Result<(Aggregate, usize)> {
        let first_reference = self.references.len();
        let saved_key_columns: Vec<_> =
            self.query_stack.iter_mut().map(|query_context| query_context.group_key_columns.take()).collect();
        let earlier_subqueries = std::mem::take(&mut self.current_query_mut().subqueries.pending);
        let aggregate = self.bind_aggregate(call, name);
        let subqueries = std::mem::replace(&mut self.current_query_mut().subqueries.pending, earlier_subqueries);
        self.query_stack
            .iter_mut()
            .zip(saved_key_columns)
            .for_each(|(query_context, key_columns)| query_context.group_key_columns = key_columns);
        let aggregate = aggregate?;
        self.references
            .extract_if(first_reference.., |reference| subqueries.contains_key(&reference.column))
            .for_each(drop);
        let level = self.references[first_reference..]
            .iter()
            .map(|reference| reference.level)
            .max()
            .unwrap_or(self.current_level());
        self.query_stack[level].subqueries.pending.extend(subqueries);
        self.reject_references(
            first_reference,
            level,
            &[ReferenceKind::Aggregate, ReferenceKind::Window],
            "an aggregate",
        )?;
        self.remove_references(first_reference, level);
        Ok((aggregate, level))
    }

    pub(super) fn register_aggregate(&mut self, call: &FunctionCall, aggregate: Aggregate, level: usize) -> Expr {
        let column = *self.query_stack[level].aggregates.entry(aggregate).or_insert_with_key(|aggregate| {
            self.bind_context.add_derived_column(
                &derive_call_name(call.function),
                aggregate.ty,
                aggregate.exprs().flat_map(Expr::collect_columns),
            )
        });
        self.references.push(ColumnReference {
            column,
            kind: ReferenceKind::Aggregate,
            level,
            span: to_byte_range(call.name.span),
        });
        self.bind_context.columns.to_expr(column)
    }

    pub(super) fn bind_aggregate_call(&mut self, call: &FunctionCall) -> Result<Expr> {
        let (aggregate, level) = self.bind_aggregate_with_level(call, &call.name.value)?;
        Ok(self.register_aggregate(call, aggregate, level))
    }

    /// Binds `grouping(a, b)`: a bitmask with one bit per argument, set where the row's grouping set omits that key.
    pub(super) fn bind_grouping_call(&mut self, call: &FunctionCall) -> Result<Expr> {
        if !(1..i64::BITS as usize).contains(&call.arguments.len()) {
            return Err(syntax_error("grouping takes from 1 to 63 keys of GROUP BY"));
        }
        let first_reference = self.references.len();
        let keys =
            self.bind_row_level_clause("grouping", |binder| binder.bind_exprs(call.arguments.iter().copied()))?;
        self.remove_references(first_reference, self.current_level());
        let id = self.bind_context.columns.add_computed("grouping", Type::BigInt);
        self.current_query_mut().grouping_calls.push((id, keys));
        Ok(self.add_reference(id, ReferenceKind::Aggregate, to_byte_range(call.name.span)))
    }
}

/// Encodes `values` as text that is equal only for equal rows: each value is length-prefixed, and NULL is `-`.
fn encode_row_key(values: Vec<Expr>) -> Result<Expr> {
    let encode_value = |value: Expr| {
        // Adding 0 turns -0.0 into 0.0.
        let value = match value.ty {
            Type::Double => typing::build_arithmetic(Arithmetic::Add, value, Expr::integer(0))?,
            _ => value,
        };
        let as_text = typing::build_cast(value, Type::TEXT, false)?;
        let length_prefixed = typing::build_call(
            "concat_op",
            vec![typing::build_call("length", vec![as_text.clone()])?, build_text_literal(":"), as_text],
        )?;
        typing::build_coalesce(vec![length_prefixed, build_text_literal("-")])
    };
    typing::build_call("concat_op", values.into_iter().map(encode_value).collect::<Result<_>>()?)
}
