//! Propagates constant predicates across equalities: `a.k = b.k AND a.k < 5` implies `b.k < 5`.

use foldhash::{HashMap, HashSet};

use crate::plan::{ColumnId, Expr};
use crate::planner::tree::{as_equality, as_restricted_column};

/// Returns new predicates that hold for every matching pair, derived from `join_conjuncts` and `known_conjuncts`.
pub fn derive_constant_predicates<'a>(
    join_conjuncts: &'a [Expr],
    known_conjuncts: impl Iterator<Item = &'a Expr>,
) -> Vec<Expr> {
    let restrictions: Vec<&Expr> = join_conjuncts
        .iter()
        .chain(known_conjuncts)
        .filter(|predicate| as_restricted_column(predicate).is_some())
        .collect();
    if restrictions.is_empty() {
        return Vec::new();
    }
    let mut equal_columns: HashMap<ColumnId, Vec<&Expr>> = HashMap::default();
    for [a, b] in join_conjuncts.iter().filter_map(as_equality) {
        if let (Some(a_id), Some(b_id)) = (a.as_column(), b.as_column()) {
            equal_columns.entry(a_id).or_default().push(b);
            equal_columns.entry(b_id).or_default().push(a);
        }
    }

    let find_equal_columns = |predicate: &Expr| as_restricted_column(predicate).and_then(|id| equal_columns.get(&id));
    let mut predicates: Vec<Expr> =
        restrictions.into_iter().filter(|predicate| find_equal_columns(predicate).is_some()).cloned().collect();
    let mut seen: HashSet<Expr> = predicates.iter().cloned().collect();
    let original_count = predicates.len();
    let mut next_index = 0;
    while next_index < predicates.len() {
        for &equal_column in find_equal_columns(&predicates[next_index]).into_iter().flatten() {
            let mut predicate = predicates[next_index].clone();
            predicate.arguments_mut()[0] = equal_column.clone();
            if seen.insert(predicate.clone()) {
                predicates.push(predicate);
            }
        }
        next_index += 1;
    }
    predicates.split_off(original_count)
}
