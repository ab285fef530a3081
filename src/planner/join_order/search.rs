//! Searches a join graph for the cheapest join tree: exhaustively for few relations, and greedily for more.

use std::rc::Rc;

use super::graph::{Connection, JoinGraph};
use super::{RelationSet, singleton_set};

/// Up to this many relations, every tree without a cross join is costed, which takes 3^n / 2 steps.
const MAX_EXHAUSTIVE_RELATIONS: usize = 10;
/// The cost of a build row relative to that of a probe row.
const BUILD_COST_FACTOR: f64 = 3.0;

#[derive(Clone)]
pub struct JoinTree {
    pub relations: RelationSet,
    pub estimated_rows: f64,
    cost: f64,
    pub inputs: Option<Rc<[JoinTree; 2]>>,
}

impl JoinTree {
    fn from_inputs(left: Self, right: Self, rows: f64, connection: Connection) -> Self {
        let cost = compute_cost(&left, &right, rows, connection);
        Self {
            relations: left.relations | right.relations,
            estimated_rows: rows,
            cost,
            inputs: Some(Rc::new([left, right])),
        }
    }
}

/// Returns the cumulative cost of joining `left` and `right` into `rows` output rows, in units of rows processed.
fn compute_cost(left: &JoinTree, right: &JoinTree, rows: f64, connection: Connection) -> f64 {
    let tested_pairs = if connection == Connection::Indexed { 0.0 } else { left.estimated_rows * right.estimated_rows };
    left.cost
        + right.cost
        + left.estimated_rows.max(right.estimated_rows)
        + BUILD_COST_FACTOR * left.estimated_rows.min(right.estimated_rows)
        + tested_pairs
        + rows
}

pub fn find_cheapest_tree(graph: &JoinGraph) -> JoinTree {
    let leaf = |relation_index| JoinTree {
        relations: singleton_set(relation_index),
        estimated_rows: graph.relations[relation_index].estimated_rows,
        cost: 0.0,
        inputs: None,
    };
    let leaves: Vec<JoinTree> = (0..graph.relations.len()).map(leaf).collect();
    let best = (leaves.len() <= MAX_EXHAUSTIVE_RELATIONS).then(|| search_exhaustively(graph, &leaves)).flatten();
    best.unwrap_or_else(|| search_greedily(graph, leaves))
}

/// Finds the cheapest tree by dynamic programming over subsets. Returns `None` if a cross join is unavoidable.
///
/// The left input always contains the subset's first relation in query order, which never has an attached join.
fn search_exhaustively(graph: &JoinGraph, leaves: &[JoinTree]) -> Option<JoinTree> {
    let mut best: Vec<Option<JoinTree>> = vec![None; 1 << leaves.len()];
    leaves.iter().for_each(|leaf| best[leaf.relations as usize] = Some(leaf.clone()));
    for set in (3..best.len()).filter(|set| !set.is_power_of_two()) {
        let without_first = set & (set - 1);
        let splits = std::iter::successors(Some(without_first), |right_set| {
            Some((right_set - 1) & without_first).filter(|&next| next != 0)
        });
        let mut cheapest: Option<JoinTree> = None;
        for right_set in splits {
            let (Some(left), Some(right)) = (&best[set ^ right_set], &best[right_set]) else { continue };
            let Some(connection) = graph
                .classify_connection(left.relations, right.relations)
                .filter(|&connection| connection != Connection::Cross)
            else {
                continue;
            };
            // All splits of a set share one estimate, or the search would favour the split that underestimates most.
            let rows = cheapest
                .as_ref()
                .map_or_else(|| graph.estimate_join_rows(left, right), |cheapest| cheapest.estimated_rows);
            if cheapest.as_ref().is_none_or(|cheapest| compute_cost(left, right, rows, connection) < cheapest.cost) {
                cheapest = Some(JoinTree::from_inputs(left.clone(), right.clone(), rows, connection));
            }
        }
        best[set] = cheapest;
    }
    best.pop().flatten()
}

/// Repeatedly joins the two trees that produce the fewest rows. Cross joins come last.
fn search_greedily(graph: &JoinGraph, leaves: Vec<JoinTree>) -> JoinTree {
    struct Candidate {
        indices: [usize; 2],
        connection: Connection,
        rows: f64,
        cost: f64,
    }
    // A joined tree takes over the index of its left input, so the indices stay in query order.
    let mut trees: Vec<Option<JoinTree>> = leaves.into_iter().map(Some).collect();
    let create_candidate = |trees: &[Option<JoinTree>], indices: [usize; 2], allows_cross: bool| {
        let (left, right) = (trees[indices[0]].as_ref()?, trees[indices[1]].as_ref()?);
        let connection = graph
            .classify_connection(left.relations, right.relations)
            .filter(|&connection| allows_cross || connection != Connection::Cross)?;
        let rows = graph.estimate_join_rows(left, right);
        Some(Candidate {
            indices,
            connection,
            rows,
            cost: if connection == Connection::Indexed { rows } else { left.estimated_rows * right.estimated_rows },
        })
    };
    let relation_count = trees.len();
    let all_pairs = || (0..relation_count).flat_map(|right| (0..right).map(move |left| [left, right]));
    let compare_costs = |a: &&Candidate, b: &&Candidate| a.cost.total_cmp(&b.cost);

    let mut connected: Vec<Candidate> =
        all_pairs().filter_map(|indices| create_candidate(&trees, indices, false)).collect();
    for _ in 1..relation_count {
        let cross_joins: Vec<Candidate> = match connected[..] {
            [] => all_pairs().filter_map(|indices| create_candidate(&trees, indices, true)).collect(),
            _ => Vec::new(),
        };
        let &Candidate { indices, connection, rows, .. } = connected
            .iter()
            .chain(&cross_joins)
            .min_by(compare_costs)
            .expect("the query's own join order is always valid");
        let [left, right] =
            indices.map(|index| trees[index].take().expect("candidates refer only to trees that are not joined yet"));
        trees[indices[0]] = Some(JoinTree::from_inputs(left, right, rows, connection));

        connected.retain(|candidate| candidate.indices.iter().all(|index| !indices.contains(index)));
        let other_indices = (0..relation_count).filter(|&other_index| other_index != indices[0]);
        let pairs = other_indices.map(|other_index| [other_index.min(indices[0]), other_index.max(indices[0])]);
        connected.extend(pairs.filter_map(|indices| create_candidate(&trees, indices, false)));
    }
    trees.swap_remove(0).expect("index 0 holds the complete join tree")
}
