//! Cluster tests, with real scheduler and worker processes on loopback.
//!
//! `JOINSH_ROUND=7 cargo test --features cluster --test cluster` tries other seeds.

#[path = "../common/mod.rs"]
mod common;
mod faults;
#[path = "../random_queries/generate.rs"]
mod generate;
mod harness;
mod random;
mod reading;
mod safety;
mod shuffles;
#[path = "../joins/test_case.rs"]
#[expect(dead_code, reason = "these tests load the tables from files")]
mod test_case;
