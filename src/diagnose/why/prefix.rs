//! Discovers a constant prefix that only one side's keys have, as in `INV-42` versus `42`.
//!
//! A frequent prefix is not necessarily the cause, because both sides may have it. Instead, each key in a sample of
//! the unmatched keys proposes its own prefixes, and the one whose removal produces the most matches is chosen. It must
//! explain over half of the keys that any prefix does: `A1`, `B2` and `C3` are not near misses of 1, 2 and 3.

use std::collections::{BTreeMap, BTreeSet};

use super::canonical::{HashedGroups, hash_canonical_keys};
use crate::diagnose::runner::{PlanRunner, limit_rows};
use crate::plan::{Comparison, Expr, Join, JoinKind, LogicalNode};
use crate::runtime::Result;
use crate::table::{Batch, Column, PhysicalType, Type, Value};

/// The number of unmatched keys sampled from each side.
const MAX_SAMPLED_KEYS: usize = 4096;

/// Returns the prefix of each text key column, or an empty string. `unmatched_predicates` selects the groups to sample.
pub fn discover_prefixes(
    sides: &[HashedGroups; 2],
    unmatched_predicates: &[Expr; 2],
    runner: &mut PlanRunner,
) -> Result<Vec<String>> {
    let column_count = sides[0].texts.len();
    let mut votes = vec![BTreeMap::<String, usize>::new(); column_count];
    let mut voter_counts = vec![0; column_count];
    for (side, (side_groups, is_unmatched)) in sides.iter().zip(unmatched_predicates).enumerate() {
        let texts = side_groups.texts.iter().map(|text| runner.define_column(text.clone())).collect();
        let sample = limit_rows(side_groups.groups.filter([is_unmatched.clone()]).plan, MAX_SAMPLED_KEYS)
            .with_parent(LogicalNode::Project(texts));
        let ids = sample.output_columns();
        let keys = runner.collect_records(sample, &ids)?;
        let keys: Vec<Vec<Value>> = keys.iter().map(|key| ids.iter().map(|&id| key[id].clone()).collect()).collect();

        for (column, votes) in votes.iter_mut().enumerate() {
            let (mut proposals, mut stripped_keys) = (Vec::new(), Vec::new());
            for (key_index, key) in keys.iter().enumerate() {
                for (prefix, stripped_key) in propose_prefixes(key, column) {
                    proposals.push((key_index, prefix));
                    stripped_keys.push(stripped_key);
                }
            }
            let mut voters = BTreeSet::new();
            for proposal_index in find_matching_keys(&stripped_keys, &sides[1 - side], runner)? {
                let (key_index, prefix) = proposals[proposal_index];
                voters.insert(key_index);
                *votes.entry(prefix.into()).or_default() += 1;
            }
            voter_counts[column] += voters.len();
        }
    }
    // In a tie between `INV` and `INV-`, the longer sorts last and wins, which leaves no punctuation to remove.
    let choose_winner = |(votes, voter_count): (BTreeMap<String, usize>, usize)| {
        let winner = votes.into_iter().max_by_key(|&(_, vote_count)| vote_count);
        winner.filter(|&(_, vote_count)| 2 * vote_count > voter_count).unwrap_or_default().0
    };
    Ok(votes.into_iter().zip(voter_counts).map(choose_winner).collect())
}

/// Returns the candidate prefixes of `key[column]`, each with the key after its removal: everything before the first
/// digit, and a leading word with the punctuation that follows it.
fn propose_prefixes(key: &[Value], column: usize) -> Vec<(&str, Vec<Value>)> {
    let Value::Text(text) = &key[column] else { return Vec::new() };
    let text = text.trim_start();
    let after_word = text.trim_start_matches(char::is_alphabetic);
    let after_punctuation = after_word.trim_start_matches(|c: char| c.is_ascii_punctuation());
    let from_digit = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let mut suffixes = vec![from_digit];
    if after_punctuation.len() < after_word.len() && after_punctuation != from_digit {
        suffixes.push(after_punctuation);
    }
    let propose = |suffix: &str| {
        let prefix = &text[..text.len() - suffix.len()];
        (!suffix.is_empty() && prefix.contains(char::is_alphabetic)).then(|| {
            let mut key = key.to_vec();
            key[column] = suffix.into();
            (prefix, key)
        })
    };
    suffixes.into_iter().filter_map(propose).collect()
}

/// Returns the indices of the `keys` whose canonical hash occurs in `other_groups`.
fn find_matching_keys(keys: &[Vec<Value>], other_groups: &HashedGroups, runner: &mut PlanRunner) -> Result<Vec<usize>> {
    let Some(column_count) = keys.first().map(Vec::len) else { return Ok(Vec::new()) };
    let build_column = |column_index: usize| {
        Column::from_values(PhysicalType::Text, &Vec::from_iter(keys.iter().map(|key| key[column_index].clone())))
    };
    let hashes = hash_canonical_keys(
        &Batch::new((0..column_count).map(build_column), keys.len()),
        &vec![String::new(); column_count],
    );

    let ids @ [index_column, hash] = [Type::BigInt; 2].map(|ty| runner.add_column(ty));
    let rows: Vec<_> =
        (0..keys.len()).map(|key_index| vec![Value::Int(key_index as i64), hashes.get_value(key_index)]).collect();
    let condition =
        Expr::compare(Comparison::Eq, runner.columns.to_expr(hash), runner.columns.to_expr(other_groups.hash));
    let matching_keys = runner
        .scan_values(&ids, &rows)
        .join(other_groups.groups.plan.clone(), Join::new_implicit(JoinKind::Semi, condition));
    Ok(runner
        .collect_records(matching_keys, &[index_column])?
        .iter()
        .map(|record| record.get_u64(index_column) as usize)
        .collect())
}
