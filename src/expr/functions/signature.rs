//! Function signatures: what the type checker and the expression compiler need to know about a function.

use crate::expr::operands::{Kernel, Operands};
use crate::plan::{AggregateFunction, Arithmetic, Expr};
use crate::runtime::Result;
use crate::table::{Column, Type};

#[derive(Clone, Copy)]
pub enum FunctionKind {
    Scalar(ScalarFunction),
    Macro(Macro),
    Aggregate(AggregateFunction),
    /// `count` of the rows that satisfy a condition.
    CountIf,
    /// An aggregate that the binder rewrites in terms of other plan nodes.
    Composed,
    /// `grouping`, which the binder also computes.
    Grouping,
    Window,
}

/// A function that the type checker expands into other expressions.
#[derive(Clone, Copy)]
pub enum Macro {
    Coalesce,
    NullIf,
    If,
    Operator(Arithmetic),
    /// A cast to this type.
    Cast(Type),
    /// The argument multiplied by this interval literal.
    IntervalMultiple(&'static str),
    /// The statement's timestamp, as this type.
    Now(Type),
    /// A call to the named function, with this text literal prepended to the arguments.
    Prefixed(&'static str, &'static str),
    /// A call to the named function, with this text literal appended to the arguments.
    Suffixed(&'static str, &'static str),
}

/// A scalar function that is implemented by a kernel.
#[derive(Clone, Copy)]
pub struct ScalarFunction {
    pub parameters: &'static [ParameterType],
    /// The minimum number of arguments.
    pub required_count: usize,
    /// Whether the last parameter may be repeated.
    pub is_variadic: bool,
    pub return_type: ReturnType,
    /// Whether the result is NULL whenever any argument is.
    pub is_strict: bool,
    can_fail: fn(&[Expr]) -> bool,
    body: Implementation,
}

/// The type to which an argument is coerced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterType {
    Any,
    /// The common supertype of all arguments.
    Common,
    /// Text. An argument of any other type is formatted as text.
    Text,
    Integer,
    Double,
    /// A number of any type.
    Number,
    /// A DATE, TIMESTAMP or TIMESTAMPTZ.
    DateOrTimestamp,
    /// A DATE, TIMESTAMP, TIMESTAMPTZ, TIME or INTERVAL.
    Temporal,
    Interval,
}

#[derive(Clone, Copy)]
pub enum ReturnType {
    Fixed(Type),
    /// Computed from the coerced arguments.
    Inferred(fn(&[Expr]) -> Result<Type>),
}

pub const TEXT: ReturnType = ReturnType::Fixed(Type::TEXT);
pub const BIGINT: ReturnType = ReturnType::Fixed(Type::BigInt);
pub const DOUBLE: ReturnType = ReturnType::Fixed(Type::Double);
pub const BOOLEAN: ReturnType = ReturnType::Fixed(Type::Boolean);
pub const FIRST_TYPE: ReturnType = ReturnType::Inferred(|arguments| Ok(arguments[0].ty));

#[derive(Clone, Copy)]
enum Implementation {
    Direct(fn(&Operands) -> Result<Column>),
    Prepared(fn(&[Expr]) -> Result<Kernel>),
}

/// Defines a strict, infallible scalar function.
pub const fn define_scalar(
    parameters: &'static [ParameterType],
    return_type: ReturnType,
    body: fn(&Operands) -> Result<Column>,
) -> ScalarFunction {
    ScalarFunction::new(parameters, return_type, Implementation::Direct(body))
}

/// Like [`define_scalar`], but `prepare` builds the kernel, so that it can process constant arguments once.
pub const fn define_prepared_scalar(
    parameters: &'static [ParameterType],
    return_type: ReturnType,
    prepare: fn(&[Expr]) -> Result<Kernel>,
) -> ScalarFunction {
    ScalarFunction::new(parameters, return_type, Implementation::Prepared(prepare))
}

impl ScalarFunction {
    const fn new(parameters: &'static [ParameterType], return_type: ReturnType, body: Implementation) -> Self {
        let required_count = parameters.len();
        Self { parameters, required_count, is_variadic: false, return_type, is_strict: true, can_fail: |_| false, body }
    }

    /// Makes the last `count` parameters optional.
    pub(super) const fn with_optional_count(self, count: usize) -> Self {
        Self { required_count: self.required_count - count, ..self }
    }

    pub(super) const fn mark_variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }

    pub(super) const fn mark_non_strict(self) -> Self {
        Self { is_strict: false, ..self }
    }

    pub(super) const fn mark_fallible(self) -> Self {
        self.mark_fallible_if(|_| true)
    }

    /// Marks a function that fails only on an invalid pattern. A constant pattern is validated at compile time, so the
    /// function is fallible only if an argument after the first is not constant.
    pub(super) const fn mark_pattern_fallible(self) -> Self {
        self.mark_fallible_if(|arguments| arguments[1..].iter().any(|argument| argument.as_literal().is_none()))
    }

    pub(super) const fn mark_fallible_if(self, can_fail: fn(&[Expr]) -> bool) -> Self {
        Self { can_fail, ..self }
    }

    pub fn can_fail(&self, arguments: &[Expr]) -> bool {
        (self.can_fail)(arguments)
    }

    /// Builds the kernel for `arguments`. Fails if a constant argument is invalid, such as a malformed pattern.
    pub fn compile_kernel(&self, arguments: &[Expr]) -> Result<Kernel> {
        match self.body {
            Implementation::Direct(body) => Ok(Box::new(body)),
            Implementation::Prepared(prepare) => prepare(arguments),
        }
    }
}
