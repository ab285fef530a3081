//! Determines which expressions can raise an error at run time, and builds the hints that several errors share.

use super::{arithmetic, cast};
use crate::expr::functions;
use crate::plan::{Arithmetic, Expr, ExprKind, Op};
use crate::runtime::{Error, ErrorKind};
use crate::table::Type;

/// Returns whether `expr` can raise an error for some row. If so, the planner must not move it to a position where it
/// is evaluated on more rows.
pub fn can_fail(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Call(op, arguments) => can_op_fail(op, arguments, expr.ty) || arguments.iter().any(can_fail),
        ExprKind::Column(_) | ExprKind::Literal(_) => false,
    }
}

/// Returns whether `op` itself can raise an error, assuming that its `arguments` do not.
pub fn can_op_fail(op: &Op, arguments: &[Expr], ty: Type) -> bool {
    match op {
        Op::And | Op::Or | Op::Not | Op::IsNull | Op::TryCast | Op::Case | Op::Coalesce | Op::In(_) => false,
        Op::Compare(comparison) => {
            let has_constant = arguments.iter().any(|argument| argument.as_literal().is_some());
            let has_timestamp =
                arguments.iter().any(|argument| matches!(argument.ty, Type::Timestamp | Type::TimestampTz { .. }));
            let is_mixed = arguments[0].ty.is_text() != arguments[1].ty.is_text();
            is_mixed && (comparison.is_range_comparison() || !has_constant || has_timestamp)
        }
        Op::Arithmetic(Arithmetic::Divide | Arithmetic::IntegerDivide | Arithmetic::Remainder) => {
            let divisor = arguments[1].as_literal().and_then(|divisor| divisor.to_approximate_f64());
            !ty.is_number() || divisor.is_none_or(|divisor| divisor == 0.0 || divisor == -1.0 && ty == Type::BigInt)
        }
        Op::Arithmetic(_) if arguments.iter().all(|argument| argument.ty == Type::Date) => false,
        Op::Arithmetic(_) => arithmetic::can_overflow(ty),
        Op::Negate => matches!(ty, Type::BigInt | Type::Interval),
        Op::Cast => !cast::is_infallible(arguments[0].ty, ty),
        Op::Function(name) => functions::find_scalar(name).is_none_or(|function| function.can_fail(arguments)),
    }
}

/// Builds the error for an operation that mixes TIMESTAMPTZ and TIMESTAMP.
pub fn zone_mismatch_error(kind: ErrorKind, message: String) -> Error {
    Error::new(kind, message).with_help("assign a time zone to the timestamp, as in t AT TIME ZONE 'UTC'")
}
