//! Derives the range conditions that a band join predicate implies.
//!
//! `abs(a - b) < c` implies `a >= b - c` and `a <= b + c`, and `a + b > c` implies `a >= c - b`. Numbers are compared
//! as doubles, which cannot overflow, with a tolerance for rounding. The derived ranges may admit false positives but
//! never miss a match, so the original conjunct stays in the residual predicate.

use crate::expr::functions::is_boundary_count_unit;
use crate::plan::Arithmetic::{self, Add, Multiply, Subtract};
use crate::plan::{Comparison, Expr, ExprKind, LogicalPlan, Op, RangeCondition, Side};
use crate::planner::rewrite::simplify;
use crate::planner::tree::ReferencedSides;
use crate::table::{Decimal, Interval, Type, Value};

/// The tolerance relative to the operands' magnitudes. It is far larger than the error of a few roundings.
const RELATIVE_TOLERANCE: f64 = 1e-14;
/// A larger offset could overflow the range of a date.
const MAX_OFFSET_DAYS: i64 = 100_000;

/// Returns the ranges implied by a `conjunct` that compares `a + b`, `a - b` or `abs(a - b)` with a limit.
pub fn derive_ranges(conjunct: &Expr, right: &LogicalPlan) -> Vec<RangeCondition> {
    let implies_range = |comparison: Comparison| comparison.is_range_comparison() || comparison == Comparison::Eq;
    let Some((comparison, first, second)) = conjunct.as_comparison().filter(|parts| implies_range(parts.0)) else {
        return Vec::new();
    };
    let ranges = solve_for_operand(comparison, first, second, right);
    ranges.or_else(|| solve_for_operand(comparison.swap_operands(), second, first, right)).unwrap_or_default()
}

/// Returns a range over doubles for an inequality between two numbers with different physical representations.
pub fn derive_double_range(comparison: Comparison, left: &Expr, right: &Expr) -> Option<RangeCondition> {
    let comparison = if is_upper_bound(comparison) { Comparison::LtEq } else { Comparison::GtEq };
    (left.ty.is_number() && right.ty.is_number())
        .then(|| RangeCondition { exprs: [left, right].map(cast_to_double), comparison })
}

fn is_upper_bound(comparison: Comparison) -> bool {
    matches!(comparison, Comparison::Lt | Comparison::LtEq)
}

/// Solves `calculation comparison limit` for one operand of `calculation` (`point`) in terms of the other (`centre`).
fn solve_for_operand(
    comparison: Comparison,
    calculation: &Expr,
    limit: &Expr,
    right: &LogicalPlan,
) -> Option<Vec<RangeCondition>> {
    let is_equality = comparison == Comparison::Eq;
    let (is_absolute, calculation) = match &strip_widening_cast(calculation).kind {
        ExprKind::Call(Op::Function("abs"), arguments) if is_upper_bound(comparison) || is_equality => {
            (true, strip_widening_cast(&arguments[0]))
        }
        _ => (false, strip_widening_cast(calculation)),
    };
    let difference = rewrite_as_difference(calculation);
    let calculation = difference.as_ref().unwrap_or(calculation);
    let (is_sum, mut point, mut centre) = match &calculation.kind {
        ExprKind::Call(Op::Arithmetic(Subtract), operands) => (false, &operands[0], &operands[1]),
        ExprKind::Call(Op::Arithmetic(Add), operands) if !is_absolute => (true, &operands[0], &operands[1]),
        _ => return None,
    };
    if (is_absolute || is_sum) && ReferencedSides::from_expr(limit, right) == ReferencedSides::from_expr(point, right) {
        (point, centre) = (centre, point);
    }
    let ReferencedSides::Only(side) = ReferencedSides::from_expr(point, right) else { return None };
    if ReferencedSides::from_expr(centre, right) != ReferencedSides::Only(side.opposite())
        || !ReferencedSides::from_expr(limit, right).is_within(side.opposite())
    {
        return None;
    }

    let create_range = |comparison: Comparison| {
        let operator = if is_sum || is_absolute && !is_upper_bound(comparison) { Subtract } else { Add };
        let (first, second) = if is_sum { (limit, centre) } else { (centre, limit) };
        let exprs = if point.ty.is_number() && centre.ty.is_number() && limit.ty.is_number() {
            [cast_to_double(point), build_numeric_endpoint(first, operator, second, comparison)]
        } else {
            [
                point.clone(),
                build_temporal_endpoint(first, operator, second)
                    .filter(|endpoint| endpoint.ty.has_same_representation(point.ty))?,
            ]
        };
        let [point, endpoint] = exprs.map(simplify::simplify_expr);
        Some(match side {
            Side::Left => RangeCondition { exprs: [point, endpoint], comparison },
            Side::Right => RangeCondition { exprs: [endpoint, point], comparison: comparison.swap_operands() },
        })
    };
    let is_bounded =
        |direction: &Comparison| is_absolute || is_equality || is_upper_bound(*direction) == is_upper_bound(comparison);
    [Comparison::GtEq, Comparison::LtEq].into_iter().filter(is_bounded).map(create_range).collect()
}

/// Rewrites `epoch(a - b)` or `date_diff(unit, b, a)` as the difference of two numbers, one computed from each time.
fn rewrite_as_difference(distance: &Expr) -> Option<Expr> {
    let ExprKind::Call(op @ Op::Function(name), arguments) = &distance.kind else { return None };
    let call_with = |arguments: &[&Expr]| {
        Expr::call(op.clone(), arguments.iter().copied().cloned().collect::<Vec<_>>(), distance.ty)
    };
    let operands = match (*name, &arguments[..]) {
        ("epoch", [Expr { kind: ExprKind::Call(Op::Arithmetic(Subtract), times), .. }])
            if times.iter().all(|time| time.ty.has_date()) =>
        {
            [call_with(&[&times[0]]), call_with(&[&times[1]])]
        }
        ("date_diff", [unit, start, end])
            if start.ty.has_date() && start.ty == end.ty && is_boundary_count_unit(unit) =>
        {
            let origin = Expr::literal(Value::Int(0), start.ty);
            [call_with(&[unit, &origin, end]), call_with(&[unit, &origin, start])]
        }
        _ => return None,
    };
    Some(Expr::call(Op::Arithmetic(Subtract), operands, distance.ty))
}

/// Returns the operand of `expr` if it is a cast that loses no fractional digits, and otherwise `expr`.
fn strip_widening_cast(expr: &Expr) -> &Expr {
    let ExprKind::Call(Op::Cast, arguments) = &expr.kind else { return expr };
    let is_widening =
        |from: Decimal| expr.ty == Type::Double || expr.ty.as_decimal().is_some_and(|to| to.scale >= from.scale);
    if arguments[0].ty.as_decimal().is_some_and(is_widening) { &arguments[0] } else { expr }
}

fn cast_to_double(number: &Expr) -> Expr {
    if number.ty == Type::Double { number.clone() } else { Expr::call(Op::Cast, [number.clone()], Type::Double) }
}

/// Builds `centre operator limit` over doubles, widened by the tolerance in the direction of `comparison`.
fn build_numeric_endpoint(centre: &Expr, operator: Arithmetic, limit: &Expr, comparison: Comparison) -> Expr {
    let double = |value: f64| Expr::literal(Value::Float(value), Type::Double);
    let compute = |op, a, b| Expr::call(Op::Arithmetic(op), [a, b], Type::Double);
    let absolute = |number: &Expr| Expr::call(Op::Function("abs"), [cast_to_double(number)], Type::Double);
    let tolerance = compute(Multiply, compute(Add, absolute(centre), absolute(limit)), double(RELATIVE_TOLERANCE));
    let exact = compute(operator, cast_to_double(centre), cast_to_double(limit));
    if is_upper_bound(comparison) {
        return compute(Add, exact, tolerance);
    }
    let endpoint = compute(Subtract, exact, tolerance);
    if centre.ty != Type::Double && limit.ty != Type::Double {
        return endpoint;
    }
    // NaN sorts above every number. It is harmless as an upper bound, but as a lower bound it would match nothing.
    let is_nan = Expr::compare(Comparison::Eq, endpoint.clone(), double(f64::NAN));
    Expr::call(Op::Case, [is_nan, double(f64::NEG_INFINITY), endpoint], Type::Double)
}

/// Builds `centre operator limit` for a date and a day count, or for a timestamp and a fixed-length interval.
fn build_temporal_endpoint(centre: &Expr, operator: Arithmetic, limit: &Expr) -> Option<Expr> {
    let days = match (centre.ty, limit.ty, limit.as_literal()?) {
        (Type::Date, Type::BigInt, Value::Int(days)) => *days,
        (Type::Timestamp | Type::TimestampTz { .. }, Type::Interval, Value::Int128(stored)) => {
            let interval = Some(Interval::unpack(*stored)).filter(|interval| interval.months == 0)?;
            i64::from(interval.days) + interval.micros / Interval::MICROS_PER_DAY
        }
        _ => return None,
    };
    let endpoint = Expr::call(Op::Arithmetic(operator), [centre.clone(), limit.clone()], centre.ty);
    (-MAX_OFFSET_DAYS..=MAX_OFFSET_DAYS).contains(&days).then_some(endpoint)
}
