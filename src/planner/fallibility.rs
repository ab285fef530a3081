//! Determines which conjuncts can raise an error, and so must be evaluated after the conjuncts that guard them.
//!
//! In `WHERE kind = 'number' AND CAST(text AS BIGINT) > 5`, the first conjunct removes the rows on which the second
//! would fail, even if `kind` belongs to another table. A fallible conjunct is therefore never moved ahead of one that
//! precedes it in the query. Any other conjunct may be evaluated wherever it is cheapest.

use crate::expr;
use crate::plan::{Arithmetic, ColumnRegistry, Expr, ExprKind, Op};
use crate::runtime::Context;
use crate::table::Type;

#[derive(Clone, Copy)]
pub struct FallibilityAnalysis<'a> {
    pub columns: &'a ColumnRegistry,
    pub context: &'a Context,
}

impl FallibilityAnalysis<'_> {
    /// Refines [`expr::can_fail`] by ignoring overflows that the columns' value ranges rule out.
    pub fn can_fail(self, expr: &Expr) -> bool {
        if !expr::can_fail(expr) {
            return false;
        }
        let mut reduced = expr.clone();
        reduced.replace(&mut |subexpr| {
            let column = subexpr.arguments().first().and_then(|_| subexpr.collect_columns().pop_first())?;
            // A subexpression that cannot fail is replaced by an arbitrary column; only the type matters.
            self.bound_magnitude(subexpr).map(|_| Expr::column(column, subexpr.ty))
        });
        expr::can_fail(&reduced)
    }

    /// Returns an upper bound on the absolute stored value of `expr`, or `None` unless its evaluation cannot fail.
    fn bound_magnitude(self, expr: &Expr) -> Option<f64> {
        let bound = match &expr.kind {
            ExprKind::Literal(value) if expr.ty == Type::Interval => value.to_approximate_f64()?.abs() / 2f64.powi(64),
            ExprKind::Literal(value) => value.to_approximate_f64()?.abs(),
            ExprKind::Column(id) if expr.ty != Type::Interval && !expr.ty.is_text() => {
                let origin = self.columns[*id].origin.as_ref()?;
                let (min, max) = origin.table.get_statistics(origin.column_index, self.context).ok()?.range?;
                // The maximum may be NaN, which addition propagates and `f64::max` would discard.
                min.to_approximate_f64()?.abs() + max.to_approximate_f64()?.abs()
            }
            ExprKind::Column(_) => return None,
            ExprKind::Call(op, arguments) => {
                let argument_bound = |index: usize| self.bound_magnitude(&arguments[index]);
                let scaled_bound =
                    |index: usize| Some(argument_bound(index)? * compute_unit_ratio(arguments[index].ty, expr.ty));
                match op {
                    Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => scaled_bound(0)? + scaled_bound(1)?,
                    Op::Arithmetic(Arithmetic::Multiply) if expr.ty.is_number() => {
                        argument_bound(0)? * argument_bound(1)?
                    }
                    Op::Negate | Op::Function("abs") => argument_bound(0)?,
                    Op::Cast if expr.ty.is_number() && arguments[0].ty.is_number() => scaled_bound(0)?,
                    Op::Cast if expr.ty == Type::Timestamp && arguments[0].ty == Type::Date => scaled_bound(0)?,
                    _ => return None,
                }
            }
        };
        (bound < max_safe_magnitude(expr.ty)).then_some(bound)
    }
}

/// Returns whether `expr` can fail for a reason other than numeric overflow.
pub fn can_reject_values(expr: &Expr) -> bool {
    use Arithmetic::{Add, Multiply, Subtract};
    match &expr.kind {
        ExprKind::Call(Op::Arithmetic(Add | Subtract | Multiply) | Op::Negate | Op::Function("abs"), arguments) => {
            arguments.iter().any(can_reject_values)
        }
        ExprKind::Call(Op::Cast, arguments) if arguments[0].ty.as_decimal().is_some() => {
            can_reject_values(&arguments[0])
        }
        _ => expr::can_fail(expr),
    }
}

/// Returns an upper bound on the number of storage units of `to` per storage unit of `from`.
fn compute_unit_ratio(from: Type, to: Type) -> f64 {
    match (from, to) {
        (Type::Date, Type::Timestamp | Type::TimestampTz { .. }) => 86_400e6,
        (_, Type::Decimal(to)) => {
            10f64.powi(i32::from(to.scale.saturating_sub(from.as_decimal().map_or(0, |decimal| decimal.scale))))
        }
        _ => 1.0,
    }
}

/// Returns a magnitude below which stored values are safely within the range of `ty`.
fn max_safe_magnitude(ty: Type) -> f64 {
    match ty {
        Type::Decimal(decimal) => 10f64.powi(i32::from(decimal.precision)) * 0.999,
        Type::Double => f64::MAX,
        // About 5,500 years, in days.
        Type::Date => 2e6,
        Type::Timestamp | Type::TimestampTz { .. } => 2e17,
        _ => 9e18,
    }
}
