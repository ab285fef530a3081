//! Discovers and ranks the columns on which tables could be joined: `.keys`.
//!
//! A good pair looks like a foreign key: nearly every row of one column finds its value in the other, which is
//! unique. Any two columns of small integers overlap, so such a pair also needs evidence from the column names.

mod names;
mod overlap;
mod screening;
mod value_counts;

pub use names::{ColumnName, NameMatch};

use std::collections::HashSet;
use std::sync::Arc;

use self::overlap::KeyOverlap;
use self::value_counts::ValueCounts;
use super::Cardinality;
use super::runner;
use crate::plan::Query;
use crate::runtime::message_format::escape_control_chars;
use crate::runtime::{Context, Result};
use crate::table::{Table, Type, Value};

/// A table and its name. The types of all its columns must already be inferred.
pub type NamedTable<'a> = (&'a str, &'a Arc<dyn Table>);

/// The maximum number of pairs that [`find_join_keys`] returns.
const MAX_LISTED_MATCHES: usize = 10;

/// Two-column keys are formed from this many of the best single-column pairs.
const MAX_COMPOSITE_CANDIDATES: usize = 8;

/// Columns on which two tables could join.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyMatch {
    /// The left and the right table's columns.
    pub columns: [Vec<String>; 2],
    /// The number of rows of each table that would have a match.
    pub matched: [u64; 2],
    pub cardinality: Cardinality,
}

impl KeyMatch {
    /// Builds a query whose rows are `matches`.
    pub(crate) fn to_query(matches: &[Self]) -> Query {
        let (number, text) = (Type::BigInt, Type::TEXT);
        let fields = [
            ("left", text),
            ("right", text),
            ("left_matched", number),
            ("right_matched", number),
            ("cardinality", text),
        ];
        let to_row = |key_match: &Self| {
            let columns = key_match.columns.iter().map(|columns| columns.join(" + ").as_str().into());
            let matched = key_match.matched.map(|row_count| Value::Int(row_count as i64));
            columns.chain(matched).chain([key_match.cardinality.to_string().as_str().into()]).collect()
        };
        runner::build_values_query(&fields, &matches.iter().map(to_row).collect::<Vec<_>>())
    }
}

/// Returns the column pairs on which two tables could be joined, best first.
pub fn find_join_keys([left, right]: [NamedTable; 2], context: &Context) -> Result<Vec<KeyMatch>> {
    let values = [ValueCounts::from_table(left, context)?, ValueCounts::from_table(right, context)?];
    let mut overlaps = rank_candidates([&values[0], &values[1]], NameMatch::Unrelated, context)?;
    overlaps.retain(|overlap| !overlap.is_flag());
    if overlaps.iter().any(KeyOverlap::is_confident_reference) {
        overlaps.retain(|overlap| {
            overlap.is_confident_reference()
                || !overlap.has_common_values()
                || overlap.compare_names() > NameMatch::BareId
        });
    }
    if overlaps.is_empty() {
        context.note(format!(
            "{} and {} share no value that could be a key",
            escape_control_chars(left.0),
            escape_control_chars(right.0)
        ))?;
    }
    Ok(overlaps
        .iter()
        .take(MAX_LISTED_MATCHES)
        .map(|overlap| overlap.to_key_match(|_, column| column.into()))
        .collect())
}

/// Returns the most likely target of each column of `tables` that appears to reference another table.
pub fn find_foreign_keys(tables: &[NamedTable], context: &Context) -> Result<Vec<KeyMatch>> {
    let values = tables.iter().map(|&table| ValueCounts::from_table(table, context)).collect::<Result<Vec<_>>>()?;
    let mut references = Vec::new();
    for pair in screening::find_related_tables(&values, context)? {
        let overlaps = rank_candidates(pair.map(|table_index| &values[table_index]), NameMatch::Same, context)?;
        let mut overlaps: Vec<_> = overlaps.into_iter().map(KeyOverlap::orient_as_reference).collect();
        overlaps
            .retain(|overlap| overlap.fits_reference() && (overlap.has_reference_evidence() || overlap.is_plausible()));
        // If `customer_id` references the table, a denormalized column such as an address is not a second key.
        if overlaps.iter().any(|overlap| overlap.compare_names().indicates_key()) {
            overlaps.retain(|overlap| overlap.compare_names().indicates_key());
        }
        references.extend(overlaps);
    }
    let referencing_key =
        |overlap: &KeyOverlap| (overlap.candidates[0].table.clone(), overlap.candidates[0].columns.clone());
    references.sort_by(|a, b| {
        referencing_key(a).cmp(&referencing_key(b)).then(b.compute_score().total_cmp(&a.compute_score()))
    });
    let confident_references = references.iter().filter(|reference| reference.has_reference_evidence());
    let joined_tables: HashSet<_> =
        confident_references.flat_map(|reference| &reference.candidates).map(|candidate| &candidate.table).collect();
    let best_references = references.chunk_by(|a, b| referencing_key(a) == referencing_key(b)).filter_map(|targets| {
        if let Some(target) = targets.iter().find(|target| target.has_reference_evidence()) {
            return Some(target);
        }
        // Small integers overlap with any table. Without other evidence, accept a target only if it is the sole
        // candidate table that no confident reference involves.
        let mut unjoined_targets = targets.iter().filter(|target| !joined_tables.contains(&target.candidates[1].table));
        unjoined_targets.next().filter(|_| unjoined_targets.next().is_none())
    });
    Ok(best_references.map(|reference| reference.to_key_match(|table, column| format!("{table}.{column}"))).collect())
}

/// Returns every column pair that shares a value, best first. If no pair is a likely reference, adds the
/// two-column keys whose columns' names match at least by `min_component_match`.
fn rank_candidates(
    [left, right]: [&ValueCounts; 2],
    min_component_match: NameMatch,
    context: &Context,
) -> Result<Vec<KeyOverlap>> {
    let sort_by_score =
        |overlaps: &mut Vec<KeyOverlap>| overlaps.sort_by(|a, b| b.compute_score().total_cmp(&a.compute_score()));
    let mut overlaps = overlap::find_overlaps([left, right], context)?;
    sort_by_score(&mut overlaps);
    if overlaps.iter().any(KeyOverlap::is_confident_reference) {
        return Ok(overlaps);
    }
    let mut components = overlaps.clone();
    components.retain(|overlap| overlap.compare_names() >= min_component_match);
    components.sort_by(|a, b| b.compute_component_score().total_cmp(&a.compute_component_score()));
    components.truncate(MAX_COMPOSITE_CANDIDATES);
    components.sort_by_key(|overlap| overlap.candidates[0].columns[0]);
    for (index, first) in components.iter().enumerate() {
        for second in &components[index + 1..] {
            let unique_sides = first.find_jointly_unique_sides(second);
            if unique_sides.is_empty() {
                continue;
            }
            let count_composite_values = |side: usize, table: &ValueCounts| {
                table.count_key(vec![first.candidates[side].columns[0], second.candidates[side].columns[0]], context)
            };
            let (left, right) = (count_composite_values(0, left)?, count_composite_values(1, right)?);
            let composite = overlap::find_overlaps([&left, &right], context)?.pop();
            overlaps
                .extend(composite.filter(|composite| unique_sides.iter().any(|&side| composite.is_unique_on(side))));
        }
    }
    sort_by_score(&mut overlaps);
    Ok(overlaps)
}
