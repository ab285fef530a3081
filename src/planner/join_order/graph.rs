//! The join graph: which sets of relations can be joined, and the estimated size of each result.

use super::search::JoinTree;
use super::{RelationSet, is_superset, singleton_set};
use crate::plan::{Comparison, Expr, Join, JoinKind, LogicalPlan};
use crate::planner::estimate::apply_selectivity;

pub struct JoinGraph {
    pub relations: Vec<Relation>,
    pub equivalence_classes: Vec<EquivalenceClass>,
    pub edges: Vec<JoinEdge>,
    /// In the order in which they appear in the query.
    pub predicates: Vec<JoinPredicate>,
    /// Whether any of the inner joins appears explicitly in the query.
    pub is_explicit: bool,
}

pub struct Relation {
    pub estimated_rows: f64,
    pub attached_join: Option<AttachedJoin>,
}

/// A join other than an inner join, stored on the relation that must be its right input.
pub struct AttachedJoin {
    pub join: Join,
    /// The relations that the left input must contain.
    pub required_relations: RelationSet,
    /// The estimated number of output rows per left row.
    pub fanout: f64,
}

/// Expressions that are all equal, each over a different relation.
pub struct EquivalenceClass {
    pub relations: RelationSet,
    pub members: Vec<EquivalenceMember>,
}

pub struct EquivalenceMember {
    pub relation_index: usize,
    pub expr: Expr,
    pub domain: f64,
}

/// The complete join key between two relations, estimated as a unit where the per-class domains would be inaccurate.
/// The columns of a composite key are rarely independent, and a key with duplicates on both sides may be skewed.
pub struct JoinEdge {
    pub relations: RelationSet,
    pub class_indices: Vec<usize>,
    pub domain: f64,
}

/// A join predicate other than the equalities that the equivalence classes represent.
pub struct JoinPredicate {
    pub expr: Expr,
    pub required_relations: RelationSet,
    pub selectivity: f64,
    /// Two sets of relations that this predicate can join through an index, without testing every pair.
    pub indexable_sides: Option<[RelationSet; 2]>,
}

/// How two sets of relations can be joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Connection {
    Indexed,
    /// There is a predicate, but it must be evaluated on every pair.
    NestedLoop,
    Cross,
}

fn intersects_both(set: RelationSet, left: RelationSet, right: RelationSet) -> bool {
    set & left != 0 && set & right != 0
}

impl JoinGraph {
    /// Returns the attached join if `set` consists of a single relation that has one.
    pub fn get_attached_join(&self, set: RelationSet) -> Option<&AttachedJoin> {
        self.relations[set.trailing_zeros() as usize].attached_join.as_ref().filter(|_| set.is_power_of_two())
    }

    /// Returns `None` if `left` and `right` cannot be the left and the right input of a join.
    pub fn classify_connection(&self, left: RelationSet, right: RelationSet) -> Option<Connection> {
        if self.get_attached_join(left).is_some() {
            return None;
        }
        if let Some(attached_join) = self.get_attached_join(right) {
            return is_superset(left, attached_join.required_relations).then_some(Connection::Indexed);
        }
        let is_indexable = |[a, b]: [RelationSet; 2]| {
            is_superset(left, a) && is_superset(right, b) || is_superset(left, b) && is_superset(right, a)
        };
        let has_key = self.equivalence_classes.iter().any(|class| intersects_both(class.relations, left, right))
            || self
                .find_applicable_predicates(left, right)
                .any(|predicate| predicate.indexable_sides.is_some_and(is_indexable));
        Some(if has_key {
            Connection::Indexed
        } else {
            self.find_applicable_predicates(left, right).next().map_or(Connection::Cross, |_| Connection::NestedLoop)
        })
    }

    /// Returns the predicates that first become applicable when `left` is joined with `right`.
    fn find_applicable_predicates(
        &self,
        left: RelationSet,
        right: RelationSet,
    ) -> impl Iterator<Item = &JoinPredicate> {
        let applied_on_right = if self.get_attached_join(right).is_some() { 0 } else { right };
        let is_applicable = move |required_relations| {
            is_superset(left | right, required_relations)
                && !is_superset(left, required_relations)
                && !is_superset(applied_on_right, required_relations)
        };
        self.predicates.iter().filter(move |predicate| is_applicable(predicate.required_relations))
    }

    pub fn estimate_join_rows(&self, left: &JoinTree, right: &JoinTree) -> f64 {
        let selectivity: f64 = self
            .find_applicable_predicates(left.relations, right.relations)
            .map(|predicate| predicate.selectivity)
            .product();
        match self.get_attached_join(right.relations) {
            Some(attached_join) => apply_selectivity(left.estimated_rows, attached_join.fanout * selectivity),
            None => apply_selectivity(
                left.estimated_rows * right.estimated_rows,
                selectivity / self.estimate_key_domain(left.relations, right.relations),
            ),
        }
    }

    /// Estimates the domain size of the complete join key between `left` and `right`.
    fn estimate_key_domain(&self, left: RelationSet, right: RelationSet) -> f64 {
        let (mut domain, mut counted_classes) = (1.0, Vec::new());
        for edge in self.edges.iter().filter(|edge| intersects_both(edge.relations, left, right)) {
            if edge.class_indices.iter().all(|class_index| !counted_classes.contains(class_index)) {
                domain *= edge.domain;
                counted_classes.extend(&edge.class_indices);
            }
        }
        for (class_index, class) in self.equivalence_classes.iter().enumerate() {
            if intersects_both(class.relations, left, right) && !counted_classes.contains(&class_index) {
                let min_domain = |set| class.members_in(set).map(|member| member.domain).fold(f64::MAX, f64::min);
                domain *= min_domain(left).max(min_domain(right));
            }
        }
        domain
    }

    /// Builds the plan for `tree`, taking each relation's plan out of `plans`.
    pub fn build_plan(&self, tree: &JoinTree, plans: &mut [Option<LogicalPlan>]) -> LogicalPlan {
        let Some([left, right]) = tree.inputs.as_deref() else {
            return plans[tree.relations.trailing_zeros() as usize]
                .take()
                .expect("each relation occurs once in the join tree");
        };
        let applicable =
            self.find_applicable_predicates(left.relations, right.relations).map(|predicate| predicate.expr.clone());
        let (left_plan, right_plan) = (self.build_plan(left, plans), self.build_plan(right, plans));
        let plan = match self.get_attached_join(right.relations) {
            Some(attached_join) => {
                let estimate = apply_selectivity(left.estimated_rows, attached_join.fanout);
                LogicalPlan { estimated_row_count: estimate, ..left_plan.join(right_plan, attached_join.join.clone()) }
                    .filter(applicable)
            }
            None => {
                let classes = self.equivalence_classes.iter();
                let keys = classes.filter_map(|class| {
                    let [a, b] = [left, right].map(|side| self.choose_representative(class, side.relations));
                    Some(Expr::compare(Comparison::Eq, a?.clone(), b?.clone()))
                });
                let join = Join::new_implicit(JoinKind::Inner, Expr::from_conjuncts(keys.chain(applicable)));
                left_plan.join(right_plan, Join { is_explicit: self.is_explicit, ..join })
            }
        };
        LogicalPlan { estimated_row_count: tree.estimated_rows, ..plan }
    }

    /// Returns the expression of `class` that belongs to the smallest relation in `set`. A runtime filter from a join
    /// above then reaches this relation, which is a build side, and through it the larger relations.
    fn choose_representative<'a>(&self, class: &'a EquivalenceClass, set: RelationSet) -> Option<&'a Expr> {
        let relation_rows = |member: &EquivalenceMember| self.relations[member.relation_index].estimated_rows;
        class.members_in(set).min_by(|a, b| relation_rows(a).total_cmp(&relation_rows(b))).map(|member| &member.expr)
    }
}

impl EquivalenceClass {
    fn members_in(&self, set: RelationSet) -> impl Iterator<Item = &EquivalenceMember> {
        self.members.iter().filter(move |member| is_superset(set, singleton_set(member.relation_index)))
    }
}
