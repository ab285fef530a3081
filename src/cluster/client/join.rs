//! The distributed MPC join, with the workers as its servers.
//!
//! | round | each worker |
//! |---|---|
//! | count | materializes its share of both inputs, and reports their hash bucket histograms |
//! | filter, count again | broadcasts a Bloom filter of its keys, if the key sample predicts a net saving |
//! | exchange | sends its rows to the bins and [grid tiles](super::routing) that the client assigned |
//! | match | exchanges match bitmaps between tiles, if a grid replicates rows that may be emitted unpaired |
//!
//! Afterwards every matching pair of rows is in exactly one tile, and the local joins form the leaves of the next
//! fragment. If one side is much smaller, it is broadcast instead and the other side does not move. Materialized and
//! received rows spill to disk when they exceed the worker's memory limit.

use std::collections::BTreeSet;

use super::driver::{Driver, ExchangeInput};
use super::fragment_builder::{FragmentBuilder, get_node_id};
use super::placement::Site;
use super::routing::JoinRouting;
use crate::cluster::protocol::{BucketHistogram, BucketSpec, RoutingTable, RowSource, Step};
use crate::exec::{HeavyKey, MpcProfile};
use crate::join::BloomFilter;
use crate::join::mpc::BUCKETS_PER_SERVER;
use crate::plan::{ColumnId, Expr, Join, JoinKind, KeyPair, PhysicalJoin, PhysicalNode, PhysicalPlan, Side};
use crate::runtime::Result;
use crate::table::Type;

/// A side is broadcast only if it increases each worker's load by at most this fraction.
const MAX_BROADCAST_LOAD_FRACTION: f64 = 0.25;

/// A Bloom filter that removes a smaller fraction of a side's rows is not worth its two extra rounds.
const MIN_FILTERED_FRACTION: f64 = 0.25;

/// Returns the equality keys that every matching pair must satisfy, or `None` if there are none.
pub fn get_equi_keys(join: &PhysicalJoin) -> Option<&[KeyPair]> {
    if let [join_keys] = &join.key_alternatives[..] {
        Some(&join_keys.keys[..]).filter(|keys| !keys.is_empty())
    } else {
        None
    }
}

/// Returns whether `join` can emit a row of `side` that is not paired with a match, as outer, semi, anti and mark
/// joins do. Such a row must be emitted at most once, however many workers have a copy.
fn emits_unpaired_rows(join: &PhysicalJoin, side: Side) -> bool {
    join.logical.kind.keeps_unmatched(side) || side == Side::Left && !join.logical.kind.outputs_pairs()
}

/// Returns whether each left row must meet all its matches on one worker, to count them or to choose among them.
fn needs_all_right_matches(join: &PhysicalJoin) -> bool {
    join.logical.kind == JoinKind::Single || join.logical.asof_condition.is_some()
}

/// Returns the smaller of the sides that can be replicated to every worker without changing the result.
pub fn find_broadcastable_side(join: &PhysicalJoin, row_counts: [f64; 2]) -> Option<Side> {
    let can_broadcast =
        |&side: &Side| !emits_unpaired_rows(join, side) && (side == Side::Right || !needs_all_right_matches(join));
    [Side::Right, Side::Left]
        .into_iter()
        .filter(can_broadcast)
        .min_by(|&a, &b| row_counts[a as usize].total_cmp(&row_counts[b as usize]))
}

struct JoinInput<'p> {
    exchange_input: ExchangeInput<'p>,
    buckets: BucketSpec,
    /// Produces the input's rows: its own plan at first, and a scan of the stored rows once `is_materialized`.
    fragment: FragmentBuilder,
    is_materialized: bool,
}

impl Driver<'_> {
    /// Moves matching rows to the same worker, and returns the fragment that runs the local joins.
    pub fn distribute_join(
        &mut self,
        plan: &PhysicalPlan,
        join: &PhysicalJoin,
        required_columns: &BTreeSet<ColumnId>,
    ) -> Result<FragmentBuilder> {
        let (keys, worker_count) = (get_equi_keys(join).unwrap_or_default(), self.pool.worker_count());
        let mut prepare_input = |side: usize| -> Result<JoinInput> {
            let keys = keys.iter().map(|key| (key.exprs[side].clone(), key.nulls_match)).collect();
            let buckets = BucketSpec { keys, bucket_count: (BUCKETS_PER_SERVER * worker_count) as u32 };
            let fragment = self.build_fragment(&plan.inputs[side], required_columns, Site::Workers)?;
            Ok(JoinInput {
                exchange_input: self.create_exchange_input(&plan.inputs[side], required_columns),
                buckets,
                fragment,
                is_materialized: false,
            })
        };
        let mut inputs = [prepare_input(0)?, prepare_input(1)?];
        let choose_broadcast_side = |row_counts: [f64; 2]| {
            let is_small = |side: &Side| {
                row_counts[*side as usize] * worker_count as f64
                    <= MAX_BROADCAST_LOAD_FRACTION * row_counts[side.opposite() as usize]
            };
            find_broadcastable_side(join, row_counts).filter(|side| keys.is_empty() || is_small(side))
        };

        // Count the side estimated to be small first: if it is broadcast, the other side is never materialized.
        let mut row_counts = inputs.each_ref().map(|input| input.exchange_input.plan.estimated_row_count);
        if let Some(side) = choose_broadcast_side(row_counts) {
            self.collect_histograms(&mut inputs[side as usize..=side as usize])?;
            row_counts[side as usize] = self.merge_histograms(&inputs[side as usize]).row_count() as f64;
            if keys.is_empty() || choose_broadcast_side(row_counts) == Some(side) {
                return self.broadcast_join(plan, join, inputs, side);
            }
        }
        self.collect_histograms(&mut inputs)?;
        match choose_broadcast_side(inputs.each_ref().map(|input| self.merge_histograms(input).row_count() as f64)) {
            Some(side) => self.broadcast_join(plan, join, inputs, side),
            None => self.partition_join(plan, join, inputs),
        }
    }

    /// Runs a round in which the workers materialize `inputs`, unless they already have, and report their histograms.
    fn collect_histograms(&mut self, inputs: &mut [JoinInput]) -> Result<()> {
        for JoinInput { exchange_input, buckets, fragment, is_materialized } in inputs {
            if !std::mem::replace(is_materialized, true) {
                self.add_materialize_step(exchange_input, fragment)?;
                *fragment = exchange_input.build_scan(exchange_input.plan, RowSource::Materialized).without_metrics();
            }
            self.pool.add_step_to_all(|| Step::CountBuckets(exchange_input.node_id(), buckets.clone()));
        }
        self.run_round().map(drop)
    }

    fn merge_histograms(&mut self, input: &JoinInput) -> BucketHistogram {
        self.profiles
            .report_mut(input.exchange_input.node_id())
            .histograms
            .iter()
            .fold(BucketHistogram::default(), BucketHistogram::merge)
    }

    fn broadcast_join(
        &mut self,
        plan: &PhysicalPlan,
        join: &PhysicalJoin,
        mut inputs: [JoinInput; 2],
        side: Side,
    ) -> Result<FragmentBuilder> {
        let JoinInput { exchange_input, fragment, .. } = &mut inputs[side as usize];
        self.add_send_step(
            exchange_input,
            &BucketSpec::SINGLE_BUCKET,
            &RoutingTable::broadcast_to(0..self.pool.worker_count()),
        );
        self.run_round()?;
        *fragment = exchange_input.build_scan(exchange_input.plan, RowSource::Received).without_metrics();
        let entry = self.profiles.report_mut(get_node_id(plan));
        entry.mpc_profile = Some(MpcProfile { is_broadcast: true, ..MpcProfile::default() });
        entry.is_replicated[side as usize] = true;
        Ok(FragmentBuilder::new(plan, PhysicalNode::Join(Box::new(join.clone())), inputs.map(|input| input.fragment)))
    }

    fn partition_join(
        &mut self,
        plan: &PhysicalPlan,
        join: &PhysicalJoin,
        mut inputs: [JoinInput; 2],
    ) -> Result<FragmentBuilder> {
        let mut mpc_profile = MpcProfile::default();
        if self.use_semi_joins {
            self.exchange_bloom_filters(&mut inputs, &mut mpc_profile)?;
        }
        let histograms =
            inputs.each_ref().map(|input| self.profiles.report_mut(input.exchange_input.node_id()).histograms.clone());
        let routing = JoinRouting::new(&histograms, needs_all_right_matches(join));
        if self.profile_options.measure_time {
            for &(bucket, row_counts, _) in &routing.heavy_buckets {
                let side = usize::from(row_counts[1] > row_counts[0]);
                let worker_index = (0..self.pool.worker_count())
                    .max_by_key(|&worker_index| histograms[side][worker_index].row_counts[bucket as usize]);
                let JoinInput { exchange_input, buckets, .. } = &inputs[side];
                self.pool.add_step(
                    worker_index.unwrap_or(0),
                    Step::FindHeavyKey { node_id: exchange_input.node_id(), buckets: buckets.clone(), bucket },
                );
            }
        }
        for (side, input) in Side::BOTH.into_iter().zip(&inputs) {
            let routing_table = RoutingTable {
                keeps_unrouted: join.logical.kind.keeps_unmatched(side),
                ..routing.tables[side as usize].clone()
            };
            self.add_send_step(&input.exchange_input, &input.buckets, &routing_table);
        }
        self.run_round()?;

        let mut local_join = join.clone();
        if !routing.heavy_buckets.is_empty() {
            let exprs =
                inputs.each_ref().map(|input| Expr::column(input.exchange_input.tile_columns()[0], Type::BigInt));
            local_join.key_alternatives[0].keys.push(KeyPair { exprs, nulls_match: false });
            self.exchange_match_bitmaps(plan, &local_join, &inputs, &routing)?;
        }
        let mut describe_heavy_key = |&(bucket, row_counts, grid)| HeavyKey {
            key: self.profiles.heavy_keys.remove(&bucket).unwrap_or_default(),
            row_counts,
            grid,
        };
        mpc_profile.heavy_keys = routing.heavy_buckets.iter().map(&mut describe_heavy_key).collect();
        (mpc_profile.load_bound, mpc_profile.removed_rows) = (Some(routing.load_bound), routing.unrouted_row_counts);
        let entry = self.profiles.report_mut(get_node_id(plan));
        (entry.mpc_profile, entry.is_replicated) =
            (Some(mpc_profile), Side::BOTH.map(|side| routing.find_replication(side, false).is_some()));
        let received_scans = inputs.map(|input| {
            input.exchange_input.build_scan(input.exchange_input.plan, RowSource::Received).without_metrics()
        });
        Ok(FragmentBuilder::new(plan, PhysicalNode::Join(Box::new(local_join)), received_scans))
    }

    /// Filters each side with a Bloom filter of the other side's keys, if that saves more bytes than the filters use.
    fn exchange_bloom_filters(&mut self, inputs: &mut [JoinInput; 2], mpc_profile: &mut MpcProfile) -> Result<()> {
        let (histograms, worker_count) =
            (inputs.each_ref().map(|input| self.merge_histograms(input)), self.pool.worker_count());
        let mut has_filters = false;
        for (side, other_side) in [(0, 1), (1, 0)] {
            let filtered_fraction = histograms[side].estimate_unmatched_fraction(&histograms[other_side]);
            let word_count = BloomFilter::required_word_count(histograms[other_side].estimate_distinct_keys() as usize);
            // Every worker sends its filter to every other worker.
            let (filter_bytes, copy_count) = (8 * word_count, worker_count * (worker_count - 1));
            let is_beneficial =
                ((filter_bytes * copy_count) as f64) < filtered_fraction * histograms[side].bytes as f64;
            if filtered_fraction >= MIN_FILTERED_FRACTION
                && is_beneficial
                && filter_bytes <= self.pool.memory_limit() / 16
            {
                let (node_id, buckets, target_node_id) = (
                    inputs[other_side].exchange_input.node_id(),
                    &inputs[other_side].buckets,
                    inputs[side].exchange_input.node_id(),
                );
                self.pool.add_step_to_all(|| Step::BroadcastBloomFilter {
                    node_id,
                    buckets: buckets.clone(),
                    word_count,
                    target_node_id,
                });
                mpc_profile.filter_bytes += (filter_bytes * copy_count) as u64;
                has_filters = true;
            }
        }
        if has_filters { self.run_round().and_then(|_| self.collect_histograms(inputs)) } else { Ok(()) }
    }

    /// Runs a round in which tiles with replicas of a row exchange whether it matched, if the join kind requires it.
    fn exchange_match_bitmaps(
        &mut self,
        plan: &PhysicalPlan,
        local_join: &PhysicalJoin,
        inputs: &[JoinInput; 2],
        routing: &JoinRouting,
    ) -> Result<()> {
        let find_replication =
            |side| Some((side, routing.find_replication(side, !local_join.logical.kind.outputs_pairs())?));
        let replications: Vec<_> = Side::BOTH
            .into_iter()
            .filter(|&side| emits_unpaired_rows(local_join, side))
            .filter_map(find_replication)
            .collect();
        for (side, replication) in &replications {
            let exchange_inputs = [*side, side.opposite()].map(|side| &inputs[side as usize].exchange_input);
            let tile_scans = exchange_inputs.map(|exchange_input| {
                exchange_input.build_scan(exchange_input.plan, RowSource::GridTiles).without_metrics()
            });
            let matched_rows = FragmentBuilder::new(
                plan,
                PhysicalNode::Join(Box::new(build_semi_join(local_join, *side))),
                tile_scans,
            )
            .without_metrics();
            let make_step = |fragment| Step::ExchangeMatches {
                node_id: exchange_inputs[0].node_id(),
                fragment,
                replication: replication.clone(),
            };
            self.add_fragment_step(&matched_rows, exchange_inputs[0].tile_columns(), make_step)?;
        }
        if replications.is_empty() { Ok(()) } else { self.run_round().map(drop) }
    }
}

/// Builds the semi-join that returns the matched rows of `side` of `join`, with `side` as its left input.
fn build_semi_join(join: &PhysicalJoin, side: Side) -> PhysicalJoin {
    let mut semi_join =
        PhysicalJoin { logical: Join::new_implicit(JoinKind::Semi, join.logical.condition.clone()), ..join.clone() };
    if side == Side::Right {
        semi_join.build_side = semi_join.build_side.opposite();
        for join_keys in &mut semi_join.key_alternatives {
            join_keys.keys.iter_mut().for_each(|key| key.exprs.reverse());
            for range_condition in &mut join_keys.range_conditions {
                range_condition.exprs.reverse();
                range_condition.comparison = range_condition.comparison.swap_operands();
            }
        }
    }
    semi_join
}
