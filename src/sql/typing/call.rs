//! Type rules for scalar function calls, CASE and COALESCE.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::coercion::{
    build_cast, cast_unchecked, coerce_text_to_datetime, coerce_to_boolean, coerce_to_common_type, coerce_to_number,
    is_date_like,
};
use super::{build_arithmetic, build_comparison, build_folded_call, literal, make_type_error};
use crate::expr::calendar;
use crate::expr::functions::signature::{FunctionKind, Macro, ParameterType, ReturnType, ScalarFunction};
use crate::expr::functions::{self, Function, MAX_FRACTION_SCALE};
use crate::plan::{Arithmetic, Comparison, Expr, ExprKind, Op};
use crate::runtime::message_format::{escape_control_chars, find_closest_name, pluralize};
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::{Decimal, Type, Value};

/// Maximum node count of the first argument of `nullif`. The expansion duplicates it, so nesting grows exponentially.
const MAX_NULLIF_NODES: usize = 10_000;

/// Builds a typed call of the scalar function or macro `name`.
pub fn build_call(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    build_call_with_time(Timestamp::now(), name, arguments)
}

/// Like [`build_call`], but functions such as `now()` return `now`, so that they are stable within a statement.
pub fn build_call_with_time(now: Timestamp, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    let function = functions::find_by_name(name).ok_or_else(|| unknown_function_error(name))?;
    match &function.form {
        FunctionKind::Scalar(scalar) => build_scalar_call(function, scalar, arguments),
        FunctionKind::Macro(definition) => expand_macro(function, *definition, arguments, now),
        FunctionKind::Aggregate(_) | FunctionKind::CountIf | FunctionKind::Composed | FunctionKind::Grouping => {
            Err(Error::new(ErrorKind::Syntax, format!("the aggregate {} is not allowed here", function.name)))
        }
        FunctionKind::Window => Err(Error::new(ErrorKind::Syntax, format!("{} is a window function", function.name))
            .with_help("add OVER (ORDER BY …)")),
    }
}

/// PostgreSQL functions and their equivalents here, whose names are too different for a spelling suggestion.
const POSTGRES_EQUIVALENTS: [(&str, &str); 2] = [("to_char", "strftime"), ("to_date", "strptime")];

fn unknown_function_error(name: &str) -> Error {
    let error = Error::new(ErrorKind::Name, format!("there is no function {}", escape_control_chars(name)));
    let equivalent = POSTGRES_EQUIVALENTS
        .iter()
        .find(|(postgres_name, _)| postgres_name.eq_ignore_ascii_case(name))
        .map(|&(_, joinsh_name)| joinsh_name);
    match equivalent.or_else(|| find_closest_name(name, functions::iter_all().flat_map(Function::iter_names))) {
        Some(suggestion) => error.with_help(format!("did you mean {suggestion}?")),
        None => error,
    }
}

pub(super) fn argument_count_error(function: &Function, argument_count: usize) -> Error {
    make_type_error(format!("{} does not take {}", function.name, pluralize(argument_count as u64, "argument")))
        .with_help(format!("write {}", function.usage))
}

/// Converts `arguments` to an array. Fails unless there are exactly `N`.
pub(super) fn expect_arguments<const N: usize>(function: &Function, arguments: Vec<Expr>) -> Result<[Expr; N]> {
    arguments.try_into().map_err(|arguments: Vec<Expr>| argument_count_error(function, arguments.len()))
}

fn build_scalar_call(function: &Function, scalar: &ScalarFunction, mut arguments: Vec<Expr>) -> Result<Expr> {
    if arguments.len() < scalar.required_count || arguments.len() > scalar.parameters.len() && !scalar.is_variadic {
        return Err(argument_count_error(function, arguments.len()));
    }
    match function.name {
        "strftime" if arguments[0].ty.is_text() && arguments[1].ty.has_date() => arguments.swap(0, 1),
        "concat_op" => arguments = arguments.into_iter().flat_map(flatten_concat).collect(),
        "epoch_ms" if arguments[0].ty.is_number() => {
            let epoch = Expr::literal(Value::Int(0), Type::Timestamp);
            return build_arithmetic(
                Arithmetic::Add,
                epoch,
                build_interval("1 millisecond", arguments.swap_remove(0))?,
            );
        }
        "interpolate" if arguments.iter().all(|argument| argument.ty != Type::Null) => {
            let fraction = coerce_to_fraction(arguments.remove(2))?;
            let (bounds, _) =
                coerce_to_common_type(arguments.into_iter().map(coerce_to_interpolable).collect::<Result<_>>()?)?;
            arguments = bounds.into_iter().chain([fraction]).collect();
        }
        "abs" if arguments[0].ty == Type::Interval => {
            return build_call(
                "greatest",
                vec![super::build_negation(arguments[0].clone())?, arguments.swap_remove(0)],
            );
        }
        _ => {}
    }
    let arguments = match scalar.parameters {
        [ParameterType::Common] => coerce_to_common_type(arguments)?.0,
        parameters => {
            let parameters = parameters.iter().chain(parameters.last().into_iter().cycle());
            let pairs = arguments.into_iter().zip(parameters);
            pairs.map(|(argument, &parameter)| coerce_argument(argument, parameter, function)).collect::<Result<_>>()?
        }
    };
    let is_null = scalar.is_strict && arguments.iter().any(|argument| argument.ty == Type::Null);
    let ty = match scalar.return_type {
        ReturnType::Fixed(ty) => ty,
        ReturnType::Inferred(_) if is_null => Type::Null,
        ReturnType::Inferred(rule) => rule(&arguments)?,
    };
    if !is_null {
        // Build the kernel now, so that an invalid pattern is reported with its span.
        scalar.compile_kernel(&arguments).map(drop)?;
    }
    Ok(build_folded_call(Op::Function(function.name), arguments, ty))
}

/// Coerces a bound of `interpolate` to a type that can represent the values between two bounds.
fn coerce_to_interpolable(bound: Expr) -> Result<Expr> {
    Ok(match bound.ty {
        Type::Time | Type::Timestamp | Type::TimestampTz { .. } => bound,
        ty if is_date_like(ty) => cast_unchecked(bound, Type::Timestamp),
        _ => {
            let number = coerce_to_number(bound, "interpolate")?;
            let ty = number.ty.as_decimal().map_or(number.ty, Type::Decimal);
            cast_unchecked(number, ty)
        }
    })
}

/// Coerces `fraction` to an exact number, so that `0.07e0 * 100` is 7.
pub fn coerce_to_fraction(fraction: Expr) -> Result<Expr> {
    let fraction = coerce_to_number(fraction, "a fraction")?;
    Ok(match fraction.ty.as_decimal() {
        Some(Decimal { scale: ..=MAX_FRACTION_SCALE, .. }) => fraction,
        _ => cast_unchecked(fraction, Type::Decimal(Decimal::new(MAX_FRACTION_SCALE + 1, MAX_FRACTION_SCALE))),
    })
}

/// Returns the operands of `a || b || c`, so that a single call concatenates them all.
fn flatten_concat(expr: Expr) -> Vec<Expr> {
    match expr.kind {
        ExprKind::Call(Op::Function("concat_op"), operands) => operands,
        _ => vec![expr],
    }
}

fn coerce_argument(argument: Expr, parameter: ParameterType, function: &Function) -> Result<Expr> {
    let ty = argument.ty;
    let reject = |expected: &str| {
        Err(make_type_error(format!("{} requires {expected}, but the argument is {ty}", function.name))
            .with_help(format!("write {}", function.usage)))
    };
    match parameter {
        ParameterType::Text if !ty.is_text() => Ok(cast_unchecked(argument, Type::TEXT)),
        ParameterType::Any | ParameterType::Common | ParameterType::Text => Ok(argument),
        _ if ty == Type::Null => Ok(argument),
        ParameterType::Number => coerce_to_number(argument, function.name),
        ParameterType::Double => Ok(cast_unchecked(coerce_to_number(argument, function.name)?, Type::Double)),
        ParameterType::Integer if ty.is_text() => Ok(cast_unchecked(argument, Type::BigInt)),
        ParameterType::Integer => Ok(cast_unchecked(coerce_to_number(argument, function.name)?, Type::BigInt)),
        ParameterType::Interval if ty.is_text() || ty == Type::Interval => Ok(cast_unchecked(argument, Type::Interval)),
        ParameterType::Interval => reject("an interval"),
        ParameterType::DateOrTimestamp | ParameterType::Temporal if ty.is_text() => {
            Ok(coerce_text_to_datetime(argument, Type::Timestamp))
        }
        ParameterType::Temporal if matches!(ty, Type::Time | Type::Interval) => Ok(argument),
        ParameterType::DateOrTimestamp | ParameterType::Temporal if ty.has_date() => Ok(argument),
        ParameterType::DateOrTimestamp | ParameterType::Temporal => reject("a date or a time"),
    }
}

fn expand_macro(function: &Function, definition: Macro, arguments: Vec<Expr>, now: Timestamp) -> Result<Expr> {
    match definition {
        Macro::Coalesce if arguments.is_empty() => Err(argument_count_error(function, 0)),
        Macro::Coalesce => build_coalesce(arguments),
        Macro::NullIf => {
            let [value, null_value] = expect_arguments(function, arguments)?;
            let mut node_count = 0;
            value.walk(&mut |_| node_count += 1);
            if node_count > MAX_NULLIF_NODES {
                return Err(Error::new(ErrorKind::Limit, "nullif is nested too deeply").with_help("use CASE with IN"));
            }
            let (is_equal, ty) = (build_comparison(Comparison::Eq, value.clone(), null_value)?, value.ty);
            Ok(build_folded_call(Op::Case, [is_equal, Expr::null(ty), value], ty))
        }
        Macro::If => {
            let [condition, then_value, else_value] = expect_arguments(function, arguments)?;
            build_case(vec![(condition, then_value)], Some(else_value))
        }
        Macro::Operator(op) => {
            expect_arguments(function, arguments).and_then(|[left, right]| build_arithmetic(op, left, right))
        }
        Macro::Cast(ty) => expect_arguments(function, arguments).and_then(|[argument]| build_cast(argument, ty, false)),
        Macro::IntervalMultiple(unit) => {
            expect_arguments(function, arguments).and_then(|[count]| build_interval(unit, count))
        }
        Macro::Now(ty) => expect_arguments(function, arguments).map(|[]| build_local_time_literal(now, ty)),
        Macro::Prefixed(name, text) => expect_arguments(function, arguments)
            .and_then(|[argument]| build_call(name, vec![literal::build_text_literal(text), argument])),
        Macro::Suffixed(name, text) => expect_arguments(function, arguments)
            .and_then(|[argument]| build_call(name, vec![argument, literal::build_text_literal(text)])),
    }
}

fn build_interval(unit: &str, count: Expr) -> Result<Expr> {
    build_arithmetic(Arithmetic::Multiply, literal::parse_interval(unit)?, coerce_to_number(count, "an interval")?)
}

fn build_local_time_literal(now: Timestamp, ty: Type) -> Expr {
    let local_type = Type::TimestampTz { offset: TimeZone::system().to_offset(now).seconds() };
    Expr::literal(
        Value::Int(calendar::convert_local(calendar::to_local(now.as_microsecond(), local_type), local_type, ty)),
        ty,
    )
}

/// Builds `CASE WHEN condition THEN result … ELSE else_value END`, with all results coerced to their common type.
pub fn build_case(branches: Vec<(Expr, Expr)>, else_value: Option<Expr>) -> Result<Expr> {
    let (conditions, mut results): (Vec<Expr>, Vec<Expr>) = branches.into_iter().unzip();
    results.push(else_value.unwrap_or_else(|| Expr::null(Type::Null)));
    let (results, ty) = coerce_to_common_type(results)?;
    let mut conditions = conditions.into_iter();
    let mut arguments = Vec::with_capacity(2 * results.len());
    for result in results {
        arguments.extend(conditions.next().map(coerce_to_boolean).transpose()?);
        arguments.push(result);
    }
    Ok(build_folded_call(Op::Case, arguments, ty))
}

pub fn build_coalesce(arguments: Vec<Expr>) -> Result<Expr> {
    let (arguments, ty) = coerce_to_common_type(arguments)?;
    Ok(build_folded_call(Op::Coalesce, arguments, ty))
}
