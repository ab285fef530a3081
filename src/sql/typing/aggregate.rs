//! Type rules for aggregate functions.

use super::call::{build_case, expect_arguments};
use super::coercion::{cast_unchecked, coerce_to_boolean, coerce_to_number, is_date_like};
use super::compare::build_comparison_key;
use super::literal;
use crate::expr::decimal;
use crate::expr::functions::signature::FunctionKind;
use crate::expr::functions::{self, Function};
use crate::plan::AggregateFunction::{
    AnyValue, ArgMax, ArgMin, Avg, BoolAnd, BoolOr, Count, Max, Median, Min, Stddev, StringAgg, Sum, Variance,
};
use crate::plan::{Aggregate, AggregateFunction, Expr};
use crate::runtime::Result;
use crate::table::{Decimal, TextKind, Type};

/// Builds a typed call of the aggregate `name`, or returns `None` if there is no such aggregate. `arguments` is empty
/// for `count(*)`.
pub fn build_aggregate(name: &str, arguments: Vec<Expr>) -> Result<Option<Aggregate>> {
    let Some(definition) = functions::find_by_name(name) else { return Ok(None) };
    match definition.form {
        FunctionKind::Aggregate(function) => resolve_aggregate(definition, function, arguments).map(Some),
        FunctionKind::CountIf => {
            let [condition] = expect_arguments(definition, arguments)?;
            resolve_aggregate(definition, Count, vec![build_case(vec![(condition, Expr::boolean(true))], None)?])
                .map(Some)
        }
        FunctionKind::Scalar(_)
        | FunctionKind::Macro(_)
        | FunctionKind::Composed
        | FunctionKind::Grouping
        | FunctionKind::Window => Ok(None),
    }
}

fn resolve_aggregate(
    definition: &Function,
    function: AggregateFunction,
    mut arguments: Vec<Expr>,
) -> Result<Aggregate> {
    match function {
        Count if arguments.is_empty() => Ok(Aggregate::count_rows()),
        ArgMin | ArgMax => {
            let [value, key] = expect_arguments(definition, arguments)?;
            let ty = value.ty;
            Ok(Aggregate::new(function, [value, build_comparison_key(key)?], ty))
        }
        StringAgg => {
            if arguments.len() == 1 {
                arguments.push(literal::build_text_literal(","));
            }
            let texts =
                expect_arguments::<2>(definition, arguments)?.map(|argument| cast_unchecked(argument, Type::TEXT));
            Ok(Aggregate::new(function, texts, Type::TEXT))
        }
        _ => expect_arguments(definition, arguments)
            .and_then(|[value]| resolve_unary_aggregate(definition, function, value)),
    }
}

fn resolve_unary_aggregate(definition: &Function, function: AggregateFunction, value: Expr) -> Result<Aggregate> {
    let to_numeric = |value: Expr| match value.ty {
        Type::Null => Ok(cast_unchecked(value, Type::BigInt)),
        _ => coerce_to_number(value, definition.name),
    };
    let (value, ty) = match (function, value.ty) {
        (Count, _) => (value, Type::BigInt),
        (Min | Max, Type::Text(kind)) if kind != TextKind::Plain => {
            return resolve_aggregate(
                definition,
                if function == Min { ArgMin } else { ArgMax },
                vec![value.clone(), value],
            );
        }
        (BoolAnd | BoolOr, _) => (coerce_to_boolean(value)?, Type::Boolean),
        (Avg | Median, ty) if is_date_like(ty) => (cast_unchecked(value, Type::Timestamp), Type::Timestamp),
        (Min | Max | AnyValue, ty)
        | (Sum, ty @ Type::Interval)
        | (Avg | Median, ty @ (Type::Interval | Type::Time | Type::Timestamp | Type::TimestampTz { .. }))
        | (Median, ty @ (Type::Boolean | Type::TEXT)) => (value, ty),
        (Sum, _) => {
            let value = to_numeric(value)?;
            let sum_type =
                value.ty.as_decimal().map(|decimal| Decimal { precision: Decimal::MAX_PRECISION, ..decimal });
            (value, sum_type.map_or(Type::Double, Type::Decimal))
        }
        (Median, _) => match to_numeric(value)? {
            value @ Expr { ty: Type::Decimal(decimal), .. } => (value, Type::Decimal(decimal::add_scale(decimal, 1))),
            value => (value, Type::Double),
        },
        (Avg | Variance { .. } | Stddev { .. }, _) => (to_numeric(value)?, Type::Double),
        (ArgMin | ArgMax | StringAgg, _) => unreachable!("{function:?} takes two arguments"),
    };
    Ok(Aggregate::new(function, [value], ty))
}
