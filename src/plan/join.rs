//! Logical and physical join descriptions.

use super::{ColumnId, Comparison, DistributionChoice, Expr};

/// A join input. The discriminant is its index among the plan node's inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Side {
    Left = 0,
    Right = 1,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    #[must_use]
    pub fn opposite(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have no match.
    Anti,
    /// Every left row, plus a boolean column, never NULL, that is true if the row has a match.
    Mark(ColumnId),
    /// A left join in which a second match is an error. It implements scalar subqueries.
    Single,
}

impl JoinKind {
    /// Returns whether the unmatched rows of `side` appear in the result.
    pub fn keeps_unmatched(self, side: Side) -> bool {
        match self {
            Self::Inner | Self::Semi => false,
            Self::Left | Self::Anti | Self::Mark(_) | Self::Single => side == Side::Left,
            Self::Right => side == Side::Right,
            Self::Full => true,
        }
    }

    /// Returns whether the result consists of row pairs, and therefore includes the right side's columns.
    pub fn outputs_pairs(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti | Self::Mark(_))
    }
}

/// A logical join. A cross join is an inner join on TRUE.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Join {
    pub kind: JoinKind,
    pub condition: Expr,
    /// The inequality of an ASOF join, comparing a left expression with a right one. Each left row keeps only the
    /// nearest match that satisfies it. If set, `kind` is `Inner` or `Left`.
    pub asof_condition: Option<Expr>,
    /// Whether the query specifies this join with JOIN or a comma, as opposed to a subquery or set operation.
    pub is_explicit: bool,
    /// For each input, whether eager aggregation has replaced its rows by groups of rows.
    pub preaggregated_sides: [bool; 2],
}

impl Join {
    /// Creates a join that the binder or the planner introduces.
    pub fn new_implicit(kind: JoinKind, condition: Expr) -> Self {
        Self { kind, condition, asof_condition: None, is_explicit: false, preaggregated_sides: [false; 2] }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Algorithm {
    NestedLoop,
    SortMerge,
    Mpc,
}

/// An equi-join key: a left and a right expression with the
/// [same representation](crate::table::Type::has_same_representation).
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct KeyPair {
    pub exprs: [Expr; 2],
    /// Whether NULL matches NULL, as in IS NOT DISTINCT FROM.
    pub nulls_match: bool,
}

/// The inequality `exprs[0] comparison exprs[1]` between a left and a right expression with the same representation.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct RangeCondition {
    pub exprs: [Expr; 2],
    pub comparison: Comparison,
}

/// The conditions that an index can use to find matches without testing every pair. All of them must be true.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct JoinKeys {
    pub keys: Vec<KeyPair>,
    /// At most two, and only for a sort-merge join.
    pub range_conditions: Vec<RangeCondition>,
}

/// A physical join. Two rows match if they satisfy one of `key_alternatives` (or the list is empty) and `residual`.
///
/// The build side is materialized, and the probe side is streamed. The output is in probe order, followed by any build
/// rows that are emitted unpaired.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct PhysicalJoin {
    /// The logical join, for its kind and for EXPLAIN. An ASOF join builds its right side and has one key alternative,
    /// whose only range condition is the ASOF inequality.
    pub logical: Join,
    pub algorithm: Algorithm,
    /// The reason for choosing `algorithm`, shown by EXPLAIN.
    pub reason: String,
    /// Set for an MPC join, except on a cluster, whose client chooses from the workers' row counts.
    pub distribution: Option<DistributionChoice>,
    pub build_side: Side,
    /// Empty for a nested-loop join; one entry per disjunct for an OR of equalities.
    pub key_alternatives: Vec<JoinKeys>,
    pub residual: Option<Expr>,
    /// Whether the user forced `algorithm`. MpcJoin then broadcasts only within its load bound.
    pub is_forced: bool,
    /// Whether to count the matched rows of each input. No runtime filter then removes rows before the join.
    pub counts_matches: bool,
    /// The number of servers that MpcJoin simulates, if the user set it.
    pub server_count: Option<usize>,
}

impl PhysicalJoin {
    /// Returns whether the first candidate that the index finds for a probe row decides the result for that row.
    pub fn needs_only_first_match(&self) -> bool {
        !self.logical.kind.outputs_pairs()
            && self.build_side == Side::Right
            && self.residual.is_none()
            && !self.counts_matches
    }
}

/// Semi-join reduction over a group of inner joins. Its inputs are the
/// [`ReductionInput`](super::LogicalNode::ReductionInput) nodes below it, identified by index.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct SemiJoinReduction {
    pub edges: Vec<ReductionEdge>,
    /// The input indices, with the largest input last and each input joined to a later one. Filters propagate forward
    /// along this order and then backward.
    pub order: Vec<usize>,
}

/// An equi-join key between two reduction inputs.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct ReductionEdge {
    pub input_indices: [usize; 2],
    pub exprs: [Expr; 2],
}
