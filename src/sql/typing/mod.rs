//! Type checking and implicit coercion. Each rule checks its arguments, inserts the casts that its operation requires,
//! and returns the typed expression, folded to a literal if it is constant.
//!
//! An argument of type [`Type::Null`] satisfies every rule and is never folded away, because
//! it may be a file column whose type has not been inferred yet.

mod aggregate;
mod arithmetic;
mod call;
mod coercion;
mod compare;
mod literal;

pub use aggregate::build_aggregate;
pub use arithmetic::{build_arithmetic, build_negation};
pub use call::{build_call, build_call_with_time, build_case, build_coalesce, coerce_to_fraction};
pub use coercion::{build_cast, coerce_to_boolean, coerce_to_common_type, unify_types};
pub use compare::{build_comparison, build_in_list, build_sort_key};
pub use literal::{parse_interval, parse_number};

use crate::expr::evaluate_constant;
use crate::plan::{Expr, Op};
use crate::runtime::{Error, ErrorKind};
use crate::table::Type;

/// Builds a call, and folds it to a literal if all `arguments` are literals. A call whose evaluation fails is left
/// unfolded, because it may never be evaluated for any row.
fn build_folded_call(op: Op, arguments: impl Into<Vec<Expr>>, ty: Type) -> Expr {
    let call = Expr::call(op, arguments, ty);
    if call.arguments().iter().all(|argument| argument.as_literal().is_some())
        && let Ok(value) = evaluate_constant(&call)
    {
        return Expr::literal(value, ty);
    }
    call
}

fn make_type_error(message: String) -> Error {
    Error::new(ErrorKind::Type, message)
}
