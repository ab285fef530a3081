//! Rewrite rules for the logical plan, one per file.

pub mod asof_join;
pub mod eager_aggregation;
pub mod existence;
mod implied_filters;
pub mod intervals;
pub mod limits;
pub mod null_tests;
mod outer_joins;
pub mod partial_aggregation;
pub mod projections;
pub mod prune;
pub mod pushdown;
mod range_join;
mod range_window;
pub mod reduction;
pub mod scalar_joins;
mod semi_joins;
pub mod simplify;
mod transitivity;
