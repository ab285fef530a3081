//! Sort keys, aggregate calls and window function calls.

use super::Expr;
use crate::table::Type;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(expr: Expr) -> Self {
        Self { expr, descending: false, nulls_first: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum AggregateFunction {
    /// Counts rows if it has no argument, otherwise non-NULL values.
    Count,
    Sum,
    Min,
    Max,
    Avg,
    /// The first value that is not NULL.
    AnyValue,
    /// The first argument, from the first row where the second argument is minimal.
    ArgMin,
    ArgMax,
    /// Takes a text argument and a separator.
    StringAgg,
    Median,
    Variance {
        is_population: bool,
    },
    Stddev {
        is_population: bool,
    },
    BoolAnd,
    BoolOr,
}

impl AggregateFunction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Avg => "avg",
            Self::AnyValue => "any_value",
            Self::ArgMin => "arg_min",
            Self::ArgMax => "arg_max",
            Self::StringAgg => "string_agg",
            Self::Median => "median",
            Self::Variance { is_population: true } => "var_pop",
            Self::Variance { is_population: false } => "var_samp",
            Self::Stddev { is_population: true } => "stddev_pop",
            Self::Stddev { is_population: false } => "stddev_samp",
            Self::BoolAnd => "bool_and",
            Self::BoolOr => "bool_or",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Aggregate {
    pub function: AggregateFunction,
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order_by: Vec<SortKey>,
    pub ty: Type,
}

impl Aggregate {
    /// Creates an aggregate without DISTINCT, FILTER or ORDER BY.
    pub fn new(function: AggregateFunction, arguments: impl Into<Vec<Expr>>, ty: Type) -> Self {
        Self { function, arguments: arguments.into(), distinct: false, filter: None, order_by: Vec::new(), ty }
    }

    pub fn count_rows() -> Self {
        Self::new(AggregateFunction::Count, [], Type::BigInt)
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter).chain(self.order_by.iter().map(|key| &key.expr))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter).chain(self.order_by.iter_mut().map(|key| &mut key.expr))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    /// The first argument at the given row offset: positive for `lead`, negative for `lag`. If that row is outside the
    /// partition, the result is the second argument, which has the same type.
    Shift(i64),
    FirstValue,
    LastValue,
    Aggregate(AggregateFunction),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct WindowCall {
    pub function: WindowFunction,
    pub arguments: Vec<Expr>,
    /// The FILTER clause of a window aggregate.
    pub filter: Option<Expr>,
    pub frame: WindowFrame,
    pub ty: Type,
}

impl WindowCall {
    /// Creates a call with no arguments that returns BIGINT, such as `row_number`.
    pub fn new(function: WindowFunction) -> Self {
        Self { function, arguments: Vec::new(), filter: None, frame: WindowFrame::default(), ty: Type::BigInt }
    }
}

/// The range of partition rows over which a window aggregate is computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct WindowFrame {
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum FrameBound {
    Unbounded,
    /// A row offset from the current row: positive for FOLLOWING, negative for PRECEDING.
    Rows(i64),
    /// The first or last peer of the current row: CURRENT ROW in RANGE mode.
    Peers,
    /// RANGE with an offset: the first or last row whose single ORDER BY key is within a boundary value. The boundary
    /// is the call's argument at this index, after the function's own arguments, and has the key's representation.
    Value(usize),
    /// Like `Value`, for a bound that comes from a join condition. If `is_strict`, the rows whose key equals the value are
    /// outside the frame. If the value is NULL, the frame is empty.
    Comparison {
        argument_index: usize,
        is_strict: bool,
    },
}

impl FrameBound {
    /// Returns the index of the argument that holds the bound's value, if it has one.
    pub fn argument_index_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Value(argument_index) | Self::Comparison { argument_index, .. } => Some(argument_index),
            Self::Unbounded | Self::Rows(_) | Self::Peers => None,
        }
    }
}

impl Default for WindowFrame {
    fn default() -> Self {
        Self { start: FrameBound::Unbounded, end: FrameBound::Peers }
    }
}
