//! Typed scalar expressions.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ColumnId;
use crate::table::{Type, Value};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum ExprKind {
    Column(ColumnId),
    Literal(Value),
    Call(Op, Vec<Expr>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Op {
    /// Takes any number of operands, which keeps the trees of generated SQL shallow. A fallible operand is evaluated
    /// only on the rows whose result the preceding operands did not determine.
    And,
    /// Takes any number of operands, and short-circuits like [`Op::And`].
    Or,
    Not,
    IsNull,
    /// Both arguments have the [same representation](Type::has_same_representation), except where no common type
    /// preserves the semantics: text against a number or a date, and an integer against a DOUBLE.
    Compare(Comparison),
    Arithmetic(Arithmetic),
    Negate,
    /// Casts the argument to the expression's type.
    Cast,
    /// Like [`Op::Cast`], but yields NULL instead of an error.
    TryCast,
    /// Takes alternating conditions and results, then the ELSE result. Only the selected result is evaluated.
    Case,
    /// Evaluates each argument only on the rows where all preceding arguments are NULL.
    Coalesce,
    /// Tests the argument against constants in its representation, which are sorted and distinct with any NULL last.
    In(Arc<[Value]>),
    /// A scalar function from the function registry, identified by its canonical name.
    Function(
        #[cfg_attr(feature = "cluster", serde(deserialize_with = "super::wire::deserialize_function_name"))]
        FunctionName,
    ),
}

/// The alias keeps serde from borrowing the name from its input.
type FunctionName = &'static str;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    Distinct,
    NotDistinct,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    /// `/`, whose quotient is a DOUBLE.
    Divide,
    /// `//`, which truncates.
    IntegerDivide,
    Remainder,
}

impl Comparison {
    /// Returns the equivalent comparison for swapped operands.
    #[must_use]
    pub fn swap_operands(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }

    /// Returns the comparison that is true exactly where this one is false.
    #[must_use]
    pub fn negate(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
            Self::Distinct => Self::NotDistinct,
            Self::NotDistinct => Self::Distinct,
        }
    }

    /// Returns whether this is `<`, `<=`, `>` or `>=`.
    pub fn is_range_comparison(self) -> bool {
        self.swap_operands() != self
    }

    pub fn as_symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        }
    }
}

impl Arithmetic {
    pub fn as_symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::IntegerDivide => "//",
            Self::Remainder => "%",
        }
    }
}

impl Expr {
    pub fn column(id: ColumnId, ty: Type) -> Self {
        Self { kind: ExprKind::Column(id), ty }
    }

    pub fn literal(value: Value, ty: Type) -> Self {
        Self { kind: ExprKind::Literal(value), ty }
    }

    pub fn call(op: Op, arguments: impl Into<Vec<Self>>, ty: Type) -> Self {
        Self { kind: ExprKind::Call(op, arguments.into()), ty }
    }

    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(Value::Bool(value), Type::Boolean)
    }

    pub fn integer(value: i64) -> Self {
        Self::literal(Value::Int(value), Type::BigInt)
    }

    /// Builds a comparison. The types of `left` and `right` must already satisfy [`Op::Compare`].
    pub fn compare(comparison: Comparison, left: Self, right: Self) -> Self {
        Self::call(Op::Compare(comparison), [left, right], Type::Boolean)
    }

    /// Builds `self IS NULL`.
    #[must_use]
    pub fn into_is_null(self) -> Self {
        Self::call(Op::IsNull, [self], Type::Boolean)
    }

    /// Builds the flattened AND of `conjuncts`, or TRUE if there are none.
    pub fn from_conjuncts(conjuncts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine_operands(Op::And, true, conjuncts)
    }

    /// Builds the flattened OR of `disjuncts`, or FALSE if there are none.
    pub fn from_disjuncts(disjuncts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine_operands(Op::Or, false, disjuncts)
    }

    fn combine_operands(op: Op, identity: bool, operands: impl IntoIterator<Item = Self>) -> Self {
        let mut operands: Vec<Self> =
            operands.into_iter().flat_map(|operand| operand.flatten_operands(&op, identity)).collect();
        match operands.len() {
            0 => Self::boolean(identity),
            1 => operands.swap_remove(0),
            _ => Self::call(op, operands, Type::Boolean),
        }
    }

    /// Splits nested ANDs into their conjuncts. TRUE yields an empty list.
    pub fn into_conjuncts(self) -> Vec<Self> {
        self.flatten_operands(&Op::And, true)
    }

    /// Splits nested ORs into their disjuncts. FALSE yields an empty list.
    pub fn into_disjuncts(self) -> Vec<Self> {
        self.flatten_operands(&Op::Or, false)
    }

    fn flatten_operands(self, connective: &Op, identity: bool) -> Vec<Self> {
        match self.kind {
            ExprKind::Call(op, operands) if op == *connective => {
                operands.into_iter().flat_map(|operand| operand.flatten_operands(connective, identity)).collect()
            }
            ExprKind::Literal(Value::Bool(value)) if value == identity => Vec::new(),
            _ => vec![self],
        }
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind {
            ExprKind::Column(id) => Some(id),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_comparison(&self) -> Option<(Comparison, &Self, &Self)> {
        match &self.kind {
            ExprKind::Call(Op::Compare(comparison), arguments) => Some((*comparison, &arguments[0], &arguments[1])),
            _ => None,
        }
    }

    pub fn arguments(&self) -> &[Self] {
        match &self.kind {
            ExprKind::Call(_, arguments) => arguments,
            _ => &[],
        }
    }

    pub fn arguments_mut(&mut self) -> &mut [Self] {
        match &mut self.kind {
            ExprKind::Call(_, arguments) => arguments,
            _ => &mut [],
        }
    }

    /// Visits this expression and its subexpressions in pre-order.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.arguments().iter().for_each(|argument| argument.walk(visit));
    }

    /// Returns the columns that the expression references.
    pub fn collect_columns(&self) -> BTreeSet<ColumnId> {
        let mut column_ids = BTreeSet::new();
        self.walk(&mut |expr| column_ids.extend(expr.as_column()));
        column_ids
    }

    /// Replaces each outermost subexpression for which `get_replacement` returns `Some`.
    pub fn replace(&mut self, get_replacement: &mut impl FnMut(&Self) -> Option<Self>) {
        match get_replacement(self) {
            Some(replacement) => *self = replacement,
            None => self.arguments_mut().iter_mut().for_each(|argument| argument.replace(get_replacement)),
        }
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::call(Op::Not, [self], Type::Boolean)
    }
}
