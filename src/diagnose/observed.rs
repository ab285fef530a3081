//! Relates the joins that a query executed to the joins that it was written with.
//!
//! The planner reorders inner joins and copies CTEs, so neither the nodes nor the column ids of the two plans
//! correspond. An executed join is related to a written one through the tables under its two inputs.

use std::collections::{BTreeSet, HashMap};

use super::explicit_join::{ExplicitJoin, remove_duplicate_names};
use super::formatting::format_joined_tables;
use crate::exec::{JoinProfile, Profile};
use crate::plan::{
    ColumnId, ColumnRegistry, Comparison, CteId, Expr, LogicalNode, PhysicalJoin, PhysicalNode, PhysicalPlan,
    PhysicalQuery, Scan, Side,
};
use crate::planner::tree;

/// An explicit join of an executed plan, with its profile.
pub struct ObservedJoin<'a> {
    pub join: &'a PhysicalJoin,
    pub profile: &'a JoinProfile,
    pub output_row_count: u64,
    /// Whether the join ran on a cluster, whose multiple-match flags may be set without cause.
    pub is_distributed: bool,
    plan: &'a PhysicalPlan,
    /// The operators above the join, from the root down.
    ancestors: Vec<&'a PhysicalPlan>,
    /// The scans whose rows each input outputs.
    scans: [Vec<&'a Scan>; 2],
}

/// Returns whether `predicate` holds for the profile of some join in `profile`.
pub fn has_join_where(profile: &Profile, predicate: &impl Fn(&JoinProfile) -> bool) -> bool {
    profile.join.as_ref().is_some_and(predicate) || profile.inputs.iter().any(|input| has_join_where(input, predicate))
}

impl<'a> ObservedJoin<'a> {
    /// Returns the explicit joins of `planned` that satisfy `predicate`, each after the joins within its inputs.
    pub fn collect_where(
        planned: &'a PhysicalQuery,
        profile: &'a Profile,
        predicate: impl Fn(&PhysicalJoin, &JoinProfile) -> bool,
    ) -> Vec<Self> {
        let mut ctes = HashMap::new();
        for plan in &planned.plan.inputs {
            if let PhysicalNode::MaterializedCte { id, .. } = plan.node {
                ctes.insert(id, plan);
            }
        }
        let (mut joins, mut ancestors) = (Vec::new(), Vec::new());
        let mut pending = vec![(&planned.plan, profile, 0)];
        while let Some((plan, profile, depth)) = pending.pop() {
            ancestors.truncate(depth);
            if let (PhysicalNode::Join(join), Some(join_profile)) = (&plan.node, &profile.join)
                && join.logical.is_explicit
                && predicate(join, join_profile)
            {
                joins.push(Self {
                    join,
                    profile: join_profile,
                    output_row_count: profile.row_count,
                    is_distributed: profile.traffic.is_some(),
                    plan,
                    ancestors: ancestors.clone(),
                    scans: [0, 1].map(|side| collect_scans(&plan.inputs[side], ctes.clone())),
                });
            }
            ancestors.push(plan);
            pending.extend(plan.inputs.iter().zip(&profile.inputs).map(|(input, profile)| (input, profile, depth + 1)));
        }
        joins.reverse();
        joins
    }

    /// Returns whether this join brings together a table from each side of `written`.
    pub fn overlaps(&self, written: &ExplicitJoin) -> bool {
        let shares_table = |input: usize, side: usize| {
            let mut is_shared = false;
            written.sides[side].walk(&mut |plan| {
                let LogicalNode::Scan(scan) = &plan.node else { return };
                is_shared |= self.scans[input].iter().any(|other| other.name == scan.name && other.alias == scan.alias);
            });
            is_shared
        };
        shares_table(0, 0) && shares_table(1, 1) || shares_table(0, 1) && shares_table(1, 0)
    }

    /// Returns the columns of the equality keys of the condition.
    pub fn collect_key_columns(&self) -> BTreeSet<ColumnId> {
        let is_from = |expr: &Expr, side: usize| {
            let columns = expr.collect_columns();
            !columns.is_empty() && columns.iter().all(|id| self.plan.inputs[side].output_columns.contains(id))
        };
        let is_key = |conjunct: &&Expr| {
            matches!(conjunct.as_comparison(), Some((Comparison::Eq | Comparison::NotDistinct, a, b))
                if is_from(a, 0) && is_from(b, 1) || is_from(a, 1) && is_from(b, 0))
        };
        tree::as_conjuncts(&self.join.logical.condition).iter().filter(is_key).flat_map(Expr::collect_columns).collect()
    }

    /// Returns whether a later join or filter connects the two inputs again, directly or through other tables. The
    /// condition of this join is then only a part of the condition between them.
    pub fn is_in_cycle(&self) -> bool {
        let key_columns = self.collect_key_columns();
        // A key column equals one of the other input, so it belongs to neither.
        let mut connected_columns = [0, 1].map(|side| {
            let columns = self.plan.inputs[side].output_columns.iter().copied();
            columns.filter(|id| !key_columns.contains(id)).collect::<BTreeSet<_>>()
        });
        let mut child = self.plan;
        for &ancestor in self.ancestors.iter().rev() {
            let conditions = match &ancestor.node {
                PhysicalNode::Join(join) => std::slice::from_ref(&join.logical.condition),
                PhysicalNode::Filter(condition) => tree::as_conjuncts(condition),
                _ => &[],
            };
            for referenced_columns in conditions.iter().map(Expr::collect_columns) {
                let side = match connected_columns.each_ref().map(|columns| !columns.is_disjoint(&referenced_columns)) {
                    [true, true] => return true,
                    [false, false] => continue,
                    [_, is_right] => usize::from(is_right),
                };
                let other_inputs = ancestor.inputs.iter().filter(|&input| !std::ptr::eq(input, child));
                connected_columns[side].extend(other_inputs.flat_map(|input| &input.output_columns));
            }
            child = ancestor;
        }
        false
    }

    /// Names each input by the table of its key, followed by its other tables.
    pub fn format_input_names(&self, columns: &ColumnRegistry) -> [String; 2] {
        let key_columns = self.collect_key_columns();
        Side::BOTH.map(|side| {
            let scans = self.scans[side as usize].iter();
            let mut names = remove_duplicate_names(scans.map(|scan| scan.alias.as_deref().unwrap_or(&scan.name)));
            let input_keys =
                self.plan.inputs[side as usize].output_columns.iter().filter(|id| key_columns.contains(id));
            let key_tables: Vec<_> = input_keys.filter_map(|&id| columns[id].qualifier.as_deref()).collect();
            names.sort_by_key(|name| !key_tables.contains(name));
            format_joined_tables(&names)
        })
    }
}

/// Returns the table scans whose rows `root` outputs, including those within the materialized CTEs of `unvisited_ctes`.
fn collect_scans<'a>(root: &'a PhysicalPlan, mut unvisited_ctes: HashMap<CteId, &'a PhysicalPlan>) -> Vec<&'a Scan> {
    let (mut scans, mut pending) = (Vec::new(), vec![root]);
    while let Some(plan) = pending.pop() {
        match &plan.node {
            PhysicalNode::Scan { scan, .. } => scans.push(scan),
            PhysicalNode::CteScan { id, .. } => pending.extend(unvisited_ctes.remove(id)),
            PhysicalNode::Join(join) if !join.logical.kind.outputs_pairs() => pending.push(&plan.inputs[0]),
            _ => pending.extend(plan.inputs.iter().rev()),
        }
    }
    scans
}
