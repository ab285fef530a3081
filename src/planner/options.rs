//! Planner options, set by users and tests.

use crate::plan::Algorithm;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The algorithm to use for every join that it supports. `None` lets the planner choose.
    pub join_algorithm: Option<Algorithm>,
    /// The number of servers that MpcJoin simulates. `None` derives it from the input size.
    pub server_count: Option<usize>,
    pub disabled_rewrites: Vec<Rewrite>,
    /// Whether cluster workers run the joins. They then preserve no row order, and every equi-join uses MpcJoin.
    pub is_distributed: bool,
    /// Whether explicit joins count the matched rows of each input.
    pub counts_matches: bool,
}

impl Options {
    pub(super) fn is_enabled(&self, rewrite: Rewrite) -> bool {
        !self.disabled_rewrites.contains(&rewrite)
    }
}

/// An optimization that can be disabled. It changes how a query runs, but never which rows it returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// Folds constants and normalizes predicates.
    Simplify,
    /// Pushes filters towards the scans. The next four rewrites run as part of this one, and so depend on it.
    PushFilters,
    /// Converts an outer join to an inner join when a filter removes its unmatched rows.
    OuterToInner,
    /// Converts a join that only keeps or drops left rows to a semi-join or an anti-join.
    SemiJoins,
    /// Uses `a = b` to copy constant predicates from `a` to `b`, and to join `a` with anything that equals `b`.
    Transitivity,
    /// Derives single-table filters from an OR that references several tables.
    ImpliedFilters,
    /// Pulls projections above joins, and drops each column after its last use.
    Projections,
    /// Pushes LIMIT into a sort, and `row_number = 1` into a window.
    PushLimits,
    JoinOrder,
    /// Converts a range join to an ASOF join when only the closest match of each row affects the result.
    AsofJoin,
    /// Pre-aggregates a join input, so that the matching pairs need not be enumerated.
    EagerAggregation,
    /// Removes dangling rows from a group of tables by semi-joins, before any of them is joined.
    Reduce,
}

impl Rewrite {
    pub const ALL: [Self; 12] = [
        Self::Simplify,
        Self::PushFilters,
        Self::OuterToInner,
        Self::SemiJoins,
        Self::Transitivity,
        Self::ImpliedFilters,
        Self::Projections,
        Self::PushLimits,
        Self::JoinOrder,
        Self::AsofJoin,
        Self::EagerAggregation,
        Self::Reduce,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Simplify => "simplify",
            Self::PushFilters => "push_filters",
            Self::OuterToInner => "outer_to_inner",
            Self::SemiJoins => "semi_joins",
            Self::Transitivity => "transitivity",
            Self::ImpliedFilters => "implied_filters",
            Self::Projections => "projections",
            Self::PushLimits => "push_limits",
            Self::JoinOrder => "join_order",
            Self::AsofJoin => "nearest",
            Self::EagerAggregation => "eager_aggregation",
            Self::Reduce => "reduce",
        }
    }
}
