//! Numeric functions. The rounding functions return exact results for exact arguments.

use super::Function;
use super::pattern_cache::value_error;
use super::signature::ParameterType::{Double, Integer, Number};
use super::signature::{
    BIGINT, BOOLEAN, DOUBLE, FIRST_TYPE, FunctionKind, Macro, ReturnType, ScalarFunction, define_scalar,
};
use crate::expr::decimal::{self, power_of_ten};
use crate::expr::operands::{Operands, ScalarOrArray};
use crate::expr::{loops, narrow_unscaled, overflow_error};
use crate::plan::{Arithmetic, Expr};
use crate::runtime::Result;
use crate::runtime::cpu::{map_flagged, map_items};
use crate::table::{Column, Decimal, Type, Value, Values, build_mask};

/// Defines a function of one DOUBLE that is defined for every input.
macro_rules! total_function {
    ($compute:expr) => {
        define_scalar(&[Double], DOUBLE, |operands| {
            Ok(operands.propagate_nulls(map_items(operands.get_column(0).as_floats(), $compute)))
        })
    };
}

/// Defines a function of one DOUBLE that raises an error outside its domain.
macro_rules! partial_function {
    ($name:literal, $is_out_of_domain:expr, $compute:expr) => {
        define_scalar(&[Double], DOUBLE, |operands| map_within_domain(operands, $name, $is_out_of_domain, $compute))
            .mark_fallible()
    };
}

macro_rules! double_predicate {
    ($holds:expr) => {
        define_scalar(&[Double], BOOLEAN, |operands| {
            Ok(operands.propagate_nulls(build_mask(operands.get_column(0).as_floats(), $holds)))
        })
    };
}

pub const FUNCTIONS: &[Function] = &[
    Function::new("abs(x)", "The absolute value.").with_example("abs(-1.50)", "1.50").with_scalar(
        define_scalar(&[Number], FIRST_TYPE, eval_abs).mark_fallible_if(|arguments| arguments[0].ty == Type::BigInt),
    ),
    Function::new("sign(x)", "-1, 0 or 1.").with_example("sign(-2.5)", "-1").with_scalar(define_scalar(
        &[Double],
        BIGINT,
        eval_sign,
    )),
    Function::new(
        "round(x[, decimals])",
        "Rounded half away from zero. Negative `decimals` round to tens, hundreds and so on.",
    )
    .with_example("round(2.675, 2)", "2.68")
    .with_scalar(define_rounding_scalar(|operands| eval_rounding(operands, f64::round, decimal::divide_rounding))),
    Function::new("trunc(x[, decimals])", "Rounded towards zero.").with_example("trunc(-1.59, 1)", "-1.5").with_scalar(
        define_rounding_scalar(|operands| eval_rounding(operands, f64::trunc, |unscaled, unit| unscaled / unit)),
    ),
    Function::new("floor(x[, decimals])", "Rounded down.")
        .with_example("floor(-1.5)", "-2")
        .with_scalar(define_rounding_scalar(|operands| eval_rounding(operands, f64::floor, i128::div_euclid))),
    Function::new("ceil(x[, decimals])", "Rounded up.")
        .with_aliases(&["ceiling"])
        .with_example("ceil(1.2)", "2")
        .with_scalar(define_rounding_scalar(|operands| {
            eval_rounding(operands, f64::ceil, |unscaled, unit| -(-unscaled).div_euclid(unit))
        })),
    Function::new("mod(x, y)", "The `%` operator: the remainder, with the sign of `x`.")
        .with_example("mod(-7, 2)", "-1")
        .with_form(FunctionKind::Macro(Macro::Operator(Arithmetic::Remainder))),
    Function::new("power(x, y)", "`x` to the power `y`.")
        .with_aliases(&["pow"])
        .with_example("power(2, 10)", "1024.0")
        .with_scalar(define_scalar(&[Double, Double], DOUBLE, |operands| map_double_pairs(operands, f64::powf))),
    Function::new("sqrt(x)", "The square root.").with_example("sqrt(2.25)", "1.5").with_scalar(partial_function!(
        "sqrt",
        |x| x < 0.0,
        f64::sqrt
    )),
    Function::new("cbrt(x)", "The cube root.").with_example("cbrt(8)", "2.0").with_scalar(total_function!(f64::cbrt)),
    Function::new("exp(x)", "e to the power `x`.").with_example("exp(0)", "1.0").with_scalar(total_function!(f64::exp)),
    Function::new("ln(x)", "The natural logarithm.").with_example("ln(1)", "0.0").with_scalar(partial_function!(
        "ln",
        |x| x <= 0.0,
        f64::ln
    )),
    Function::new("log([base, ]x)", "The logarithm, by default to base 10.")
        .with_aliases(&["log10"])
        .with_example("log(1000)", "3.0")
        .with_scalar(define_scalar(&[Double, Double], DOUBLE, eval_log).with_optional_count(1).mark_fallible()),
    Function::new("log2(x)", "The logarithm to base 2.").with_example("log2(8)", "3.0").with_scalar(partial_function!(
        "log2",
        |x| x <= 0.0,
        f64::log2
    )),
    Function::new("pi()", "The number π.").with_example("round(pi(), 4)", "3.1416").with_scalar(define_scalar(
        &[],
        DOUBLE,
        |operands| Ok(operands.propagate_nulls(vec![std::f64::consts::PI])),
    )),
    Function::new("radians(x)", "Degrees as radians.")
        .with_example("radians(180) = pi()", "true")
        .with_scalar(total_function!(f64::to_radians)),
    Function::new("degrees(x)", "Radians as degrees.")
        .with_example("degrees(pi())", "180.0")
        .with_scalar(total_function!(f64::to_degrees)),
    Function::new("sin(x)", "The sine of radians.")
        .with_example("sin(0)", "0.0")
        .with_scalar(total_function!(f64::sin)),
    Function::new("cos(x)", "The cosine of radians.")
        .with_example("cos(0)", "1.0")
        .with_scalar(total_function!(f64::cos)),
    Function::new("tan(x)", "The tangent of radians.")
        .with_example("tan(0)", "0.0")
        .with_scalar(total_function!(f64::tan)),
    Function::new("asin(x)", "The inverse of `sin`.").with_example("asin(0)", "0.0").with_scalar(partial_function!(
        "asin",
        |x| x.abs() > 1.0,
        f64::asin
    )),
    Function::new("acos(x)", "The inverse of `cos`.").with_example("acos(1)", "0.0").with_scalar(partial_function!(
        "acos",
        |x| x.abs() > 1.0,
        f64::acos
    )),
    Function::new("atan(x)", "The inverse of `tan`.")
        .with_example("atan(0)", "0.0")
        .with_scalar(total_function!(f64::atan)),
    Function::new("atan2(y, x)", "The angle of the point (x, y).")
        .with_example("degrees(atan2(1, 0))", "90.0")
        .with_scalar(define_scalar(&[Double, Double], DOUBLE, |operands| map_double_pairs(operands, f64::atan2))),
    Function::new("isnan(x)", "Whether it is NaN.")
        .with_example("isnan('NaN'::DOUBLE)", "true")
        .with_scalar(double_predicate!(f64::is_nan)),
    Function::new("isinf(x)", "Whether it is infinite.")
        .with_example("isinf(1e308 * 10)", "true")
        .with_scalar(double_predicate!(f64::is_infinite)),
    Function::new("isfinite(x)", "Whether it is neither NaN nor infinite.")
        .with_example("isfinite(1)", "true")
        .with_scalar(double_predicate!(f64::is_finite)),
];

fn eval_abs(operands: &Operands) -> Result<Column> {
    Ok(match &operands.get_column(0).values {
        Values::Int(values) => match map_flagged(values, |value| (value.wrapping_abs(), value == i64::MIN)) {
            (magnitudes, false) => operands.propagate_nulls(magnitudes),
            _ => operands.map_rows(|row| {
                values[row].checked_abs().ok_or_else(|| overflow_error(&format!("abs({})", values[row]), operands.ty))
            })?,
        },
        Values::Int128(values) => operands.propagate_nulls(map_items(values, i128::wrapping_abs)),
        _ => operands.propagate_nulls(map_items(operands.get_column(0).as_floats(), f64::abs)),
    })
}

fn eval_sign(operands: &Operands) -> Result<Column> {
    Ok(operands
        .propagate_nulls(map_items(operands.get_column(0).as_floats(), |x| i64::from(x > 0.0) - i64::from(x < 0.0))))
}

const fn define_rounding_scalar(body: fn(&Operands) -> Result<Column>) -> ScalarFunction {
    define_scalar(&[Number, Integer], ReturnType::Inferred(infer_rounded_type), body)
        .with_optional_count(1)
        .mark_fallible_if(|arguments| {
            arguments[0].ty != Type::Double && get_constant_decimals(arguments).is_none_or(|decimals| decimals < 0)
        })
}

fn get_constant_decimals(arguments: &[Expr]) -> Option<i64> {
    match arguments.get(1).map(Expr::as_literal) {
        None => Some(0),
        Some(Some(&Value::Int(decimals))) => Some(decimals),
        Some(_) => None,
    }
}

/// Returns the result type of a rounding function. For a DECIMAL, a constant `decimals` argument sets the scale and the
/// display scale, and the precision grows by one digit for the carry.
fn infer_rounded_type(arguments: &[Expr]) -> Result<Type> {
    let Type::Decimal(decimal) = arguments[0].ty else { return Ok(arguments[0].ty) };
    let (scale, display_scale) = match get_constant_decimals(arguments) {
        Some(decimals) if decimals <= decimal.scale.into() => (decimals.max(0) as u8, decimals.max(0) as u8),
        _ => (decimal.scale, decimal.display_scale),
    };
    let precision = (decimal.precision - decimal.scale + scale + 1).min(Decimal::MAX_PRECISION);
    Ok(Type::Decimal(Decimal { precision, scale, display_scale }))
}

#[inline(always)]
fn eval_rounding(
    operands: &Operands,
    round_double: impl Fn(f64) -> f64,
    divide: impl Fn(i128, i128) -> i128,
) -> Result<Column> {
    let decimals = operands.get_ints_or(1, &[0]);
    if operands.ty == Type::Double {
        let values = operands.get_floats(0);
        return operands.map_rows(|row| {
            let (value, decimals) = (values.get(row), decimals.get(row));
            let unit = match u8::try_from(decimals.unsigned_abs()) {
                Ok(exponent @ ..=18) => power_of_ten(exponent) as i64 as f64,
                _ => 10f64.powf(decimals.unsigned_abs().min(308) as f64),
            };
            let rounded = if decimals < 0 {
                round_double(value / unit) * unit
            } else {
                round_double(scale_for_rounding(value, unit)) / unit
            };
            Ok(if rounded.is_finite() { rounded } else { value })
        });
    }
    let (values, input_scale, result_scale) =
        (operands.get_i128s(0), decimal::get_scale(operands.types[0]), decimal::get_scale(operands.ty));
    let compute = |unscaled: i128, decimals: i64| {
        let decimals = decimals.clamp(-128, input_scale.into());
        let power =
            |scale: u8| u8::try_from(i64::from(scale) - decimals).ok().filter(|&power| power <= 38).map(power_of_ten);
        match divide(unscaled, power(input_scale).unwrap_or(i128::MAX)) {
            0 => Some(0),
            units => {
                units.checked_mul(power(result_scale)?).filter(|&unscaled| decimal::fits_type(unscaled, operands.ty))
            }
        }
    };
    let unscaled = operands.map_rows(|row| {
        let rounded = compute(ScalarOrArray::new(&values).get(row), decimals.get(row));
        rounded.ok_or_else(|| overflow_error(&format!("{}, rounded,", operands.format_value(0, row)), operands.ty))
    })?;
    Ok(narrow_unscaled(unscaled, operands.ty))
}

/// Returns `value * unit`, moved towards zero if only the rounding of the product made it a tie. For example, the
/// double nearest to 2.675 is slightly smaller, so it must round down.
fn scale_for_rounding(value: f64, unit: f64) -> f64 {
    let product = value * unit;
    let is_false_half = product.fract().abs() == 0.5 && value.mul_add(unit, -product) * product < 0.0;
    if is_false_half { product.abs().next_down().copysign(product) } else { product }
}

fn map_double_pairs(operands: &Operands, compute: fn(f64, f64) -> f64) -> Result<Column> {
    Ok(operands.propagate_nulls(loops::zip(
        operands.get_column(0).as_floats(),
        operands.get_column(1).as_floats(),
        compute,
    )))
}

fn map_within_domain(
    operands: &Operands,
    name: &str,
    is_out_of_domain: fn(f64) -> bool,
    compute: fn(f64) -> f64,
) -> Result<Column> {
    let values = operands.get_floats(0);
    operands.map_rows(|row| match values.get(row) {
        value if is_out_of_domain(value) => {
            Err(value_error(format!("{name}({}) is undefined", operands.format_value(0, row))))
        }
        value => Ok(compute(value)),
    })
}

fn eval_log(operands: &Operands) -> Result<Column> {
    if operands.operand_count() == 1 {
        return map_within_domain(operands, "log", |x| x <= 0.0, f64::log10);
    }
    let (bases, values) = (operands.get_floats(0), operands.get_floats(1));
    operands.map_rows(|row| match (bases.get(row), values.get(row)) {
        (base, value) if base <= 0.0 || base == 1.0 || value <= 0.0 => Err(value_error(format!(
            "log({}, {}) is undefined",
            operands.format_value(0, row),
            operands.format_value(1, row)
        ))),
        (base, value) => Ok(value.log10() / base.log10()),
    })
}
