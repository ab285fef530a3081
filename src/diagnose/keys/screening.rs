//! Selects the pairs of tables that are worth comparing in full, so that `.keys` is not quadratic in their number.
//!
//! A sample of each column's values goes into one hash table, which every value of every column then probes once. That
//! estimates the overlap of all pairs of columns in a single pass. Each column keeps its few best target tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::NameMatch;
use super::overlap::{KeyOverlap, MIN_MATCHED_FRACTION};
use super::value_counts::{CandidateKey, ValueCounts};
use crate::runtime::{Context, Result, parallel};
use crate::table::{Batch, parse};

const MAX_SAMPLED_VALUES: u64 = 64;
const MAX_TARGETS_PER_COLUMN: usize = 4;

/// A single-column candidate key, and the morsels of its table's value counts that belong to it.
struct CountedColumn<'a> {
    table_index: usize,
    table: &'a ValueCounts,
    candidate: &'a Arc<CandidateKey>,
    morsels: Vec<usize>,
}

/// The totals of a column's sampled values, or of those among them that occur in another column.
#[derive(Debug, Clone, Copy, Default)]
struct SampleTotals {
    value_count: u64,
    row_count: u64,
    integer_count: u64,
    max_integer: u64,
}

impl SampleTotals {
    fn add_value(&mut self, row_count: u64, integer: Option<i64>) {
        self.value_count += 1;
        self.row_count += row_count;
        self.integer_count += u64::from(integer.is_some());
        self.max_integer = self.max_integer.max(integer.unwrap_or(0).unsigned_abs());
    }
}

/// One column's rows with a sampled value.
struct Occurrence {
    column_index: usize,
    row_count: u64,
}

/// A possible reference from a column to a table, as estimated from the sample.
struct Target {
    table_index: usize,
    name_match: NameMatch,
    score: f64,
}

/// Returns the pairs of indices into `tables`, in ascending order, of which one table may reference the other.
pub fn find_related_tables(tables: &[ValueCounts], context: &Context) -> Result<BTreeSet<[usize; 2]>> {
    let columns = list_columns(tables, context)?;
    let mut occurrences: HashMap<Vec<u8>, Vec<Occurrence>> = HashMap::default();
    let mut samples = vec![SampleTotals::default(); columns.len()];
    for (column_index, column) in columns.iter().enumerate() {
        let (stride, mut first_row) = (column.candidate.distinct_count.div_ceil(MAX_SAMPLED_VALUES) as usize, 0);
        column.for_each_batch(context, |batch| {
            for row in (first_row..batch.row_count()).step_by(stride) {
                let (row_count, value) =
                    (batch.get_column(0).as_ints()[row] as u64, batch.get_column(1).as_text().get_bytes(row));
                samples[column_index].add_value(row_count, None);
                occurrences.entry(value.to_vec()).or_default().push(Occurrence { column_index, row_count });
            }
            first_row = (first_row + stride - batch.row_count() % stride) % stride;
        })?;
    }

    let sources_by_target = parallel::map_each(&columns, |target| {
        let mut hits = vec![SampleTotals::default(); columns.len()];
        target.for_each_batch(context, |batch| {
            for value in batch.get_column(1).as_text().iter() {
                let Some(occurrences) = occurrences.get(value) else { continue };
                let integer = parse::parse_integer(value);
                for &Occurrence { column_index, row_count } in occurrences {
                    hits[column_index].add_value(row_count, integer);
                }
            }
        })?;
        let to_target = |(source_index, hits): (usize, SampleTotals)| {
            Some((source_index, estimate_target([&columns[source_index], target], samples[source_index], hits)?))
        };
        Ok(hits.into_iter().enumerate().filter_map(to_target).collect::<Vec<_>>())
    })?;
    let mut targets_by_source: Vec<Vec<Target>> = columns.iter().map(|_| Vec::new()).collect();
    for (source_index, target) in sources_by_target.into_iter().flatten() {
        targets_by_source[source_index].push(target);
    }

    let mut pairs = BTreeSet::new();
    for (source, mut targets) in columns.iter().zip(targets_by_source) {
        if targets.iter().any(|target| target.name_match.indicates_key()) {
            targets.retain(|target| target.name_match.indicates_key());
        }
        targets.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut seen = BTreeSet::new();
        let table_indices = targets.iter().map(|target| target.table_index).filter(|&index| seen.insert(index));
        let to_pair = |index: usize| [index.min(source.table_index), index.max(source.table_index)];
        pairs.extend(table_indices.take(MAX_TARGETS_PER_COLUMN).map(to_pair));
    }
    Ok(pairs)
}

/// Scales `hits`, the part of the `sample` of `source` that occurs in `target`, to the whole column. Returns `None` if
/// `target` can be neither the referenced key nor a column of a composite one.
fn estimate_target([source, target]: [&CountedColumn; 2], sample: SampleTotals, hits: SampleTotals) -> Option<Target> {
    // The threshold is half of `MIN_MATCHED_FRACTION`, to allow for sampling error.
    let matched_fraction = hits.row_count as f64 / sample.row_count as f64;
    if source.table_index == target.table_index || matched_fraction < MIN_MATCHED_FRACTION / 2.0 {
        return None;
    }
    let shared_value_count =
        (source.candidate.distinct_count * hits.value_count / sample.value_count).min(target.candidate.distinct_count);
    let overlap = KeyOverlap {
        candidates: [source, target].map(|column| Arc::clone(column.candidate)),
        shared_value_count,
        max_shared_integer: (hits.integer_count == hits.value_count).then_some(hits.max_integer),
        matched_row_counts: [
            (matched_fraction * source.candidate.row_count as f64) as u64,
            (shared_value_count as f64 / target.candidate.compute_uniqueness()) as u64,
        ],
        has_duplicates: [hits.row_count > hits.value_count, false],
    };
    let name_match = overlap.compare_names();
    let is_candidate = name_match >= NameMatch::Same
        || overlap.is_unique_on(1) && (overlap.has_reference_evidence() || source.candidate.looks_like_foreign_key());
    is_candidate.then(|| Target { table_index: target.table_index, name_match, score: overlap.compute_score() })
}

/// Returns the candidates of `tables` that have a value.
fn list_columns<'a>(tables: &'a [ValueCounts], context: &Context) -> Result<Vec<CountedColumn<'a>>> {
    let mut columns = Vec::new();
    for (table_index, table) in tables.iter().enumerate() {
        let mut morsels = vec![Vec::new(); table.candidates.len()];
        for morsel in 0..table.counts.morsel_count() {
            let batch = table.counts.read_morsel(morsel, &[0], context)?;
            if let Some(&candidate_index) = batch.get_column(0).as_ints().first() {
                morsels[candidate_index as usize].push(morsel);
            }
        }
        let candidates = table.candidates.iter().zip(morsels).filter(|(_, morsels)| !morsels.is_empty());
        columns.extend(candidates.map(|(candidate, morsels)| CountedColumn { table_index, table, candidate, morsels }));
    }
    Ok(columns)
}

impl CountedColumn<'_> {
    /// Calls `visit` with each batch of the column's row counts and values.
    fn for_each_batch(&self, context: &Context, mut visit: impl FnMut(&Batch)) -> Result<()> {
        for &morsel in &self.morsels {
            context.check_cancelled()?;
            visit(&self.table.counts.read_morsel(morsel, &[1, 2], context)?);
        }
        Ok(())
    }
}
