//! Flattens a join tree into a [`JoinGraph`], and estimates the sizes and selectivities of its components.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::graph::{AttachedJoin, EquivalenceClass, EquivalenceMember, JoinEdge, JoinGraph, JoinPredicate, Relation};
use super::{JoinOrderOptimizer, RelationSet, singleton_set};
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind, LogicalNode, LogicalPlan};
use crate::planner::Rewrite;
use crate::planner::estimate::{DistinctKind, default_join_selectivity};
use crate::planner::tree::{as_disjuncts, as_equality, extract_equi_keys, into_inputs, is_reorderable_inner};

/// Returns whether `join` keeps, drops or duplicates each left row independently of the other left rows.
fn is_attached_join(join: &Join) -> bool {
    join.asof_condition.is_none() && !matches!(join.kind, JoinKind::Inner | JoinKind::Right | JoinKind::Full)
}

pub fn count_relations(plan: &LogicalPlan) -> usize {
    match &plan.node {
        LogicalNode::Join(join) if is_reorderable_inner(join) => plan.inputs.iter().map(count_relations).sum(),
        LogicalNode::Join(join) if is_attached_join(join) => count_relations(&plan.inputs[0]) + 1,
        LogicalNode::Filter(_) => count_relations(&plan.inputs[0]),
        _ => 1,
    }
}

pub struct JoinGraphBuilder<'a> {
    optimizer: &'a JoinOrderOptimizer<'a>,
    relations: Vec<LogicalPlan>,
    attached_joins: Vec<Option<AttachedJoin>>,
    relation_of_column: HashMap<ColumnId, usize>,
    predicates: Vec<JoinPredicate>,
    /// Groups of expressions that are known to be equal, each with the index of the one relation that it references.
    equivalence_classes: Vec<Vec<(usize, Expr)>>,
    class_of: HashMap<Expr, usize>,
    /// The relations that each predicate so far requires. Those predicates guard any later one that can fail.
    guard_sets: Vec<RelationSet>,
    is_explicit: bool,
}

impl<'a> JoinGraphBuilder<'a> {
    pub fn from_plan(plan: LogicalPlan, optimizer: &'a JoinOrderOptimizer<'a>) -> Self {
        let mut builder = Self {
            optimizer,
            relations: Vec::new(),
            attached_joins: Vec::new(),
            relation_of_column: HashMap::default(),
            predicates: Vec::new(),
            equivalence_classes: Vec::new(),
            class_of: HashMap::default(),
            guard_sets: Vec::new(),
            is_explicit: false,
        };
        builder.add_plan(plan);
        builder
    }

    fn add_plan(&mut self, plan: LogicalPlan) {
        match plan.node {
            LogicalNode::Join(join) if is_reorderable_inner(&join) => {
                plan.inputs.into_iter().for_each(|input| self.add_plan(input));
                self.is_explicit |= join.is_explicit;
                join.condition.into_conjuncts().into_iter().for_each(|conjunct| self.add_predicate(conjunct));
            }
            LogicalNode::Join(join) if is_attached_join(&join) => {
                let [left, right] = into_inputs(plan.inputs);
                self.add_plan(left);
                self.add_attached_join(join, right);
            }
            LogicalNode::Filter(condition) if count_relations(&plan.inputs[0]) > 1 => {
                plan.inputs.into_iter().for_each(|input| self.add_plan(input));
                condition.into_conjuncts().into_iter().for_each(|conjunct| self.add_predicate(conjunct));
            }
            _ => _ = self.add_relation(plan),
        }
    }

    fn add_relation(&mut self, plan: LogicalPlan) -> usize {
        let relation_index = self.relations.len();
        let mut plan = self.optimizer.reorder_joins(plan);
        self.optimizer.estimator.annotate(&mut plan);
        self.relation_of_column.extend(plan.output_columns().into_iter().map(|id| (id, relation_index)));
        self.relations.push(plan);
        self.attached_joins.push(None);
        relation_index
    }

    fn add_attached_join(&mut self, join: Join, right: LogicalPlan) {
        let relation_index = self.add_relation(right);
        let mut required_relations = self.find_referenced_relations(&join.condition) & !singleton_set(relation_index);
        if join.kind == JoinKind::Single || self.optimizer.fallibility.can_fail(&join.condition) {
            required_relations = self.include_guard_relations(required_relations);
        }
        match join.kind {
            JoinKind::Mark(mark) => _ = self.relation_of_column.insert(mark, relation_index),
            JoinKind::Semi | JoinKind::Anti => self.guard_sets.push(required_relations | singleton_set(relation_index)),
            _ => {}
        }
        let fanout = self.estimate_fanout(&join, &self.relations[relation_index]);
        self.attached_joins[relation_index] = Some(AttachedJoin { join, required_relations, fanout });
    }

    /// Estimates the number of rows that the attached `join` emits per left row.
    fn estimate_fanout(&self, join: &Join, right: &LogicalPlan) -> f64 {
        let estimator = self.optimizer.estimator;
        let [left_keys, right_keys] = extract_equi_keys(&join.condition, right);
        let domain_in = |(relation_index, relation): (usize, &LogicalPlan)| {
            let relation_keys = left_keys
                .iter()
                .copied()
                .filter(|key| self.find_referenced_relations(key) == singleton_set(relation_index));
            estimator.estimate_distinct(relation, relation_keys, DistinctKind::Domain)
        };
        let left_domain: f64 = self.relations.iter().enumerate().map(domain_in).product();
        match join.kind {
            JoinKind::Semi | JoinKind::Anti => estimator.estimate_semi_join_selectivity(join, left_domain, right),
            JoinKind::Left => {
                let domain = left_domain.max(estimator.estimate_distinct(
                    right,
                    right_keys.iter().copied(),
                    DistinctKind::Domain,
                ));
                (right.estimated_row_count / domain).max(1.0)
            }
            _ => 1.0,
        }
    }

    /// Returns the relations whose columns `expr` references.
    fn find_referenced_relations(&self, expr: &Expr) -> RelationSet {
        let mut set = 0;
        expr.walk(&mut |subexpr| {
            set |= subexpr.as_column().map_or(0, |id| singleton_set(self.relation_of_column[&id]))
        });
        set
    }

    /// Returns `required_relations` and every relation that earlier predicates connect to them, transitively.
    fn include_guard_relations(&self, required_relations: RelationSet) -> RelationSet {
        let expanded = self
            .guard_sets
            .iter()
            .fold(required_relations, |set, &guard| if set & guard == 0 { set } else { set | guard });
        if expanded == required_relations { required_relations } else { self.include_guard_relations(expanded) }
    }

    /// Returns the only relation in `set`, unless it is the right input of an attached join.
    fn as_single_relation(&self, set: RelationSet) -> Option<usize> {
        let relation_index = set.trailing_zeros() as usize;
        (set.is_power_of_two() && self.attached_joins[relation_index].is_none()).then_some(relation_index)
    }

    fn add_predicate(&mut self, expr: Expr) {
        let referenced_relations = self.find_referenced_relations(&expr);
        let can_fail = self.optimizer.fallibility.can_fail(&expr);
        let required_relations = match referenced_relations {
            0 => RelationSet::MAX >> (RelationSet::BITS as usize - self.relations.len()),
            _ if can_fail => self.include_guard_relations(referenced_relations),
            _ => referenced_relations,
        };
        self.guard_sets.push(required_relations);
        if let Some(relation_index) = self.as_single_relation(required_relations) {
            return self.add_filter(relation_index, expr);
        }
        if let Some(sides) = as_equality(&expr).filter(|_| !can_fail)
            && let [Some(a), Some(b)] = sides.map(|side| self.as_single_relation(self.find_referenced_relations(side)))
        {
            return self.add_equality([(a, sides[0]), (b, sides[1])]);
        }

        let pair =
            [referenced_relations.isolate_lowest_one(), referenced_relations & referenced_relations.wrapping_sub(1)];
        let selectivity = match pair.map(|set| self.as_single_relation(set)) {
            [Some(a), Some(b)] => {
                self.optimizer.estimator.estimate_join_selectivity(&expr, &self.relations[a], &self.relations[b])
            }
            _ => default_join_selectivity(&expr),
        };
        let indexable_sides = match expr.as_comparison() {
            Some((Comparison::NotEq | Comparison::Distinct, ..)) => None,
            Some((_, a, b)) => Some([self.find_referenced_relations(a), self.find_referenced_relations(b)]),
            None => as_disjuncts(&expr).filter(|_| selectivity < default_join_selectivity(&expr)).map(|_| pair),
        };
        self.predicates.push(JoinPredicate { expr, required_relations, selectivity, indexable_sides });
    }

    fn add_filter(&mut self, relation_index: usize, conjunct: Expr) {
        let plan = &mut self.relations[relation_index];
        *plan = std::mem::replace(plan, LogicalPlan::new_single_row()).filter([conjunct]);
        self.optimizer.estimator.annotate(plan);
    }

    fn add_equality(&mut self, sides: [(usize, &Expr); 2]) {
        let [a, b] = sides.map(|(relation_index, expr)| {
            let existing_class =
                self.class_of.get(expr).copied().filter(|_| self.optimizer.options.is_enabled(Rewrite::Transitivity));
            existing_class.unwrap_or_else(|| {
                self.equivalence_classes.push(vec![(relation_index, expr.clone())]);
                self.class_of.insert(expr.clone(), self.equivalence_classes.len() - 1);
                self.equivalence_classes.len() - 1
            })
        });
        if a != b {
            let moved = std::mem::take(&mut self.equivalence_classes[a.max(b)]);
            self.class_of.extend(moved.iter().map(|(_, expr)| (expr.clone(), a.min(b))));
            self.equivalence_classes[a.min(b)].extend(moved);
        }
    }

    /// Returns the graph, and the plan of each of its relations.
    pub fn into_graph(mut self) -> (JoinGraph, Vec<LogicalPlan>) {
        let groups = std::mem::take(&mut self.equivalence_classes).into_iter().filter(|group| !group.is_empty());
        let equivalence_classes: Vec<EquivalenceClass> =
            groups.map(|group| self.build_equivalence_class(group)).collect();
        let edges = self.build_edges(&equivalence_classes);
        let create_relation = |(plan, attached_join): (&LogicalPlan, _)| Relation {
            estimated_rows: plan.estimated_row_count,
            attached_join,
        };
        let relations = self.relations.iter().zip(self.attached_joins).map(create_relation).collect();
        (
            JoinGraph {
                relations,
                equivalence_classes,
                edges,
                predicates: self.predicates,
                is_explicit: self.is_explicit,
            },
            self.relations,
        )
    }

    /// Converts `group` to an equivalence class. Two equal expressions of the same relation become a filter on it.
    fn build_equivalence_class(&mut self, group: Vec<(usize, Expr)>) -> EquivalenceClass {
        let mut members: Vec<EquivalenceMember> = Vec::new();
        for (relation_index, expr) in group {
            match members.iter().find(|member| member.relation_index == relation_index) {
                Some(first) => self.add_filter(relation_index, Expr::compare(Comparison::Eq, first.expr.clone(), expr)),
                None => {
                    let domain = self.optimizer.estimator.estimate_distinct(
                        &self.relations[relation_index],
                        [&expr],
                        DistinctKind::Domain,
                    );
                    members.push(EquivalenceMember { relation_index, expr, domain });
                }
            }
        }
        EquivalenceClass { relations: members.iter().map(|member| singleton_set(member.relation_index)).sum(), members }
    }

    /// Returns the edges between pairs of relations, in descending order of key column count.
    fn build_edges(&self, equivalence_classes: &[EquivalenceClass]) -> Vec<JoinEdge> {
        let mut keys_by_pair: BTreeMap<[usize; 2], Vec<(usize, [&Expr; 2])>> = BTreeMap::new();
        for (class_index, class) in equivalence_classes.iter().enumerate() {
            for a in &class.members {
                for b in class.members.iter().filter(|b| a.relation_index < b.relation_index) {
                    keys_by_pair
                        .entry([a.relation_index, b.relation_index])
                        .or_default()
                        .push((class_index, [&a.expr, &b.expr]));
                }
            }
        }
        let create_edge = |(pair, components): ([usize; 2], Vec<(usize, [&Expr; 2])>)| {
            let plans = pair.map(|relation_index| &self.relations[relation_index]);
            let [a, b] = [0, 1].map(|side| components.iter().map(|(_, exprs)| exprs[side]).collect::<Vec<_>>());
            let domain = match components.len() {
                1 => self.optimizer.estimator.estimate_many_to_many_domain(plans, [&a, &b])?,
                _ => self.optimizer.estimator.estimate_join_domain(plans, [&a, &b]),
            };
            let class_indices = components.iter().map(|(class_index, _)| *class_index).collect();
            Some(JoinEdge { relations: singleton_set(pair[0]) | singleton_set(pair[1]), class_indices, domain })
        };
        let mut edges: Vec<_> = keys_by_pair.into_iter().filter_map(create_edge).collect();
        edges.sort_by_key(|edge| std::cmp::Reverse(edge.class_indices.len()));
        edges
    }
}
