//! Inequality conditions in the sort-merge join.
//!
//! Each inequality is normalized to `build >= probe` over `i64` values. Build rows with equal keys are sorted by the
//! first inequality, so the rows that satisfy it are a suffix of the key's run. Within that suffix, a segment tree of
//! maxima finds each run of rows that satisfy the second inequality in O(log N), however many rows it skips.

use super::ordinal_encoder::OrdinalEncoder;
use super::search::gallop_partition_point;
use crate::join::candidates::{Run, pack_match_range};
use crate::join::keys::UNMATCHABLE_KEY;
use crate::join::union_index::MAX_CANDIDATE_ENTRIES;
use crate::join::{BUILD, PROBE};
use crate::runtime::cpu::{prefetch, run_vectorized};
use crate::runtime::{Context, Result, parallel};
use crate::table::sort::{self, KeyColumn};
use crate::table::{BATCH_ROWS, Batch, Column, Type, format, gather};

/// An inequality between a build column and a probe column that have the same physical representation.
#[derive(Debug, Clone, Copy)]
pub struct Inequality {
    pub columns: [usize; 2],
    pub ty: Type,
    pub is_build_greater: bool,
    pub is_strict: bool,
}

struct InequalityEncoder {
    inequality: Inequality,
    ordinal_encoder: OrdinalEncoder,
}

impl InequalityEncoder {
    /// Encodes the rows of `batch` so that the inequality becomes `build >= probe`. Calls `reject_row` for each row
    /// that cannot satisfy it.
    fn encode(&self, side: usize, batch: &Batch, mut reject_row: impl FnMut(usize)) -> Vec<i64> {
        let ordinals = self.ordinal_encoder.encode(batch.get_column(self.inequality.columns[side]));
        ordinals.validity.iter().for_each(|validity| (!validity.inner()).set_indices().for_each(&mut reject_row));
        let flip_mask = if self.inequality.is_build_greater { 0 } else { -1 };
        let mut values: Vec<i64> = ordinals.ordinals.iter().map(|value| value ^ flip_mask).collect();
        if side == PROBE && self.inequality.is_strict {
            for (row, value) in values.iter_mut().enumerate() {
                value.checked_add(1).map_or_else(|| reject_row(row), |next| *value = next);
            }
        }
        values
    }

    /// Encodes `build_side` in parallel, and sets the `keys` of the rows that cannot match to [`UNMATCHABLE_KEY`].
    fn encode_build_side(&self, build_side: &Batch, keys: &mut [u64], context: &Context) -> Result<Column> {
        let mut values = vec![0; keys.len()];
        let slices = values.chunks_mut(BATCH_ROWS).zip(keys.chunks_mut(BATCH_ROWS));
        parallel::map_each(slices.zip((0..).step_by(BATCH_ROWS)), |((values, keys), start)| {
            let slice = build_side.slice(start, keys.len());
            values.copy_from_slice(&self.encode(BUILD, &slice, |row| keys[row] = UNMATCHABLE_KEY));
            context.check_cancelled()
        })?;
        Ok(Column::new(values, None))
    }
}

pub(super) struct RangeIndex {
    encoders: Vec<InequalityEncoder>,
    /// The encoded value for the first inequality at each sorted position.
    first_values: Vec<i64>,
    second_tree: Option<MaxTree>,
    pub stops_at_first_match: bool,
}

impl RangeIndex {
    /// Sorts the build rows by `keys` and then by the first inequality. Returns the sorted keys, the build row of each,
    /// and the index.
    pub fn sort_build_side(
        mut keys: Vec<u64>,
        build_side: &Batch,
        inequalities: &[Inequality],
        context: &Context,
    ) -> Result<(Vec<u64>, Vec<u32>, Self)> {
        let create_encoder = |&inequality: &Inequality| {
            Ok(InequalityEncoder {
                inequality,
                ordinal_encoder: OrdinalEncoder::new(build_side.get_column(inequality.columns[BUILD]), context)?,
            })
        };
        let encoders: Vec<InequalityEncoder> = inequalities.iter().map(create_encoder).collect::<Result<_>>()?;
        let encoded_columns = encoders.iter().map(|encoder| encoder.encode_build_side(build_side, &mut keys, context));
        let encoded_columns: Vec<Column> = encoded_columns.collect::<Result<_>>()?;
        let (keys, rows) = sort_by_key_and_value(keys, &encoded_columns[0], context)?;
        let sorted = |column: &Column| gather_in_parallel(column.as_ints(), &rows, context);
        let first_values = sorted(&encoded_columns[0])?;
        let second_tree = encoded_columns.get(1).map(sorted).transpose()?.map(|values| MaxTree::new(values, &keys));
        Ok((keys, rows, Self { encoders, first_values, second_tree, stops_at_first_match: false }))
    }

    /// Returns the runs within each probe row's match range that satisfy the inequalities. Returns `None` if `probe`
    /// has several rows and a second inequality splits their ranges into more than [`MAX_CANDIDATE_ENTRIES`] runs.
    pub fn narrow_match_ranges(&self, probe: &Batch, match_ranges: &[u64]) -> Option<Vec<Run>> {
        let mut match_ranges = match_ranges.to_vec();
        let probe_values: Vec<Vec<i64>> =
            self.encoders.iter().map(|encoder| encoder.encode(PROBE, probe, |row| match_ranges[row] = 0)).collect();
        self.trim_to_lower_bounds(&mut match_ranges, &probe_values[0]);
        let full_runs = match_ranges
            .iter()
            .enumerate()
            .map(|(row, &match_range)| Run::from_match_range(row, match_range))
            .filter(|run| run.len > 0);
        let Some(max_tree) = &self.second_tree else { return Some(full_runs.collect()) };
        let mut runs = Vec::with_capacity(match_ranges.len());
        for run in full_runs {
            if let Some(&upcoming_range) = match_ranges.get(run.probe_row as usize + 16) {
                prefetch(&max_tree.entries, upcoming_range as u32 as usize);
            }
            let min_value = probe_values[1][run.probe_row as usize];
            if self.stops_at_first_match {
                let first_match = max_tree.find_match(run.start as usize, min_value);
                runs.extend(first_match.map(|start| Run { start: start as u32, len: 1, ..run }));
            } else {
                max_tree.push_matching_runs(run, min_value, &mut runs);
            }
            if runs.len() > MAX_CANDIDATE_ENTRIES && probe.row_count() > 1 {
                return None;
            }
        }
        Some(runs)
    }

    /// Advances the start of each match range past the positions whose value is below the probe row's in `values`.
    /// The binary searches of a group of rows run in lockstep, so that their cache misses overlap.
    fn trim_to_lower_bounds(&self, match_ranges: &mut [u64], values: &[i64]) {
        const GROUP_SIZE: usize = 64;
        let first_values = &self.first_values[..];
        let Some(last_position) = (first_values.len() as u32).checked_sub(1) else { return };
        for (match_ranges, numbers) in match_ranges.chunks_mut(GROUP_SIZE).zip(values.chunks(GROUP_SIZE)) {
            let (mut low, mut remaining, mut targets) = ([0u32; GROUP_SIZE], [0u32; GROUP_SIZE], [0; GROUP_SIZE]);
            for (lane, (&match_range, &value)) in match_ranges.iter().zip(numbers).enumerate() {
                (low[lane], remaining[lane], targets[lane]) = (match_range as u32, (match_range >> 32) as u32, value);
            }
            // Only the loads remain scalar; the other loops are vectorised.
            run_vectorized(
                #[inline(always)]
                || {
                    let (mut middles, mut middle_values) = ([0; GROUP_SIZE], [0; GROUP_SIZE]);
                    for _ in 0..u32::BITS
                        - remaining.iter().fold(0, |combined_bits, len| combined_bits | len).leading_zeros()
                    {
                        (0..GROUP_SIZE)
                            .for_each(|lane| middles[lane] = (low[lane] + remaining[lane] / 2).min(last_position));
                        middles.iter().for_each(|&middle| prefetch(first_values, middle as usize));
                        (0..GROUP_SIZE).for_each(|lane| middle_values[lane] = first_values[middles[lane] as usize]);
                        for lane in 0..GROUP_SIZE {
                            low[lane] += if middle_values[lane] < targets[lane] {
                                remaining[lane] - remaining[lane] / 2
                            } else {
                                0
                            };
                            remaining[lane] /= 2;
                        }
                    }
                },
            );
            for (slot, low) in match_ranges.iter_mut().zip(low) {
                *slot = pack_match_range(low, *slot as u32 + (*slot >> 32) as u32 - low);
            }
        }
    }

    /// Formats the value of `row` in the column of the first inequality.
    pub fn format_value(&self, side: usize, batch: &Batch, row: usize) -> String {
        let Inequality { columns, ty, .. } = self.encoders[0].inequality;
        format::format_value(&batch.get_column(columns[side]).get_value(row), ty)
    }
}

/// Sorts by `keys` and then by `values`, and returns the sorted keys with their row indices. Time series usually arrive
/// ordered by `values`, in which case a stable sort of `keys` is sufficient.
fn sort_by_key_and_value(mut keys: Vec<u64>, values: &Column, context: &Context) -> Result<(Vec<u64>, Vec<u32>)> {
    if values.as_ints().is_sorted() {
        return sort::sort_words(&keys, context);
    }
    if values.as_ints().is_sorted_by(|a, b| a >= b) {
        keys.reverse();
        let (sorted, mut rows) = sort::sort_words(&keys, context)?;
        rows.iter_mut().for_each(|row| *row = keys.len() as u32 - 1 - *row);
        return Ok((sorted, rows));
    }
    // As a signed column with `UNMATCHABLE_KEY` as NULL, the keys are sorted on only the bits that their range needs.
    let validity = keys.contains(&UNMATCHABLE_KEY).then(|| keys.iter().map(|&key| key != UNMATCHABLE_KEY).collect());
    let keys = Column::new(keys.into_iter().map(u64::cast_signed).collect::<Vec<_>>(), validity);
    let rows = sort::sort_indices(&[KeyColumn::ascending(&keys), KeyColumn::ascending(values)], keys.len(), context)?;
    Ok((gather_in_parallel(keys.as_ints(), &rows, context)?.into_iter().map(i64::cast_unsigned).collect(), rows))
}

/// Returns the elements of `values` at the indices `rows`.
fn gather_in_parallel(values: &[i64], rows: &[u32], context: &Context) -> Result<Vec<i64>> {
    let mut gathered = vec![0; rows.len()];
    parallel::map_each(gathered.chunks_mut(BATCH_ROWS).zip(rows.chunks(BATCH_ROWS)), |(gathered, rows)| {
        gathered.copy_from_slice(&gather(values, rows));
        context.check_cancelled()
    })?;
    Ok(gathered)
}

/// The encoded values for the second inequality, with a segment tree of their maxima.
struct MaxTree {
    /// For each position, its value and the maximum from there to the end of its key's run.
    entries: Vec<[i64; 2]>,
    /// Whether the values are non-increasing within every run, as when both inequalities use one build column.
    is_descending: bool,
    /// An implicit binary tree with its root at index 1 and the values as leaves. Empty if `is_descending`.
    tree: Vec<i64>,
}

impl MaxTree {
    fn new(values: Vec<i64>, keys: &[u64]) -> Self {
        let mut entries: Vec<[i64; 2]> = values.iter().map(|&value| [value; 2]).collect();
        for position in (1..entries.len()).rev().filter(|&position| keys[position - 1] == keys[position]) {
            entries[position - 1][1] = entries[position - 1][1].max(entries[position][1]);
        }
        let is_descending = entries.iter().all(|[value, suffix_max]| value == suffix_max);
        let mut tree = Vec::new();
        if !is_descending {
            let leaf_count = values.len().next_power_of_two();
            tree = vec![i64::MIN; 2 * leaf_count];
            tree[leaf_count..leaf_count + values.len()].copy_from_slice(&values);
            (1..leaf_count).rev().for_each(|node| tree[node] = tree[2 * node].max(tree[2 * node + 1]));
        }
        Self { entries, is_descending, tree }
    }

    /// Appends to `runs` the maximal subranges of `run` whose values are at least `min_value`. `run` must extend to the
    /// last row of its key.
    #[inline]
    fn push_matching_runs(&self, run: Run, min_value: i64, runs: &mut Vec<Run>) {
        let (mut start, end) = (run.start as usize, (run.start + run.len) as usize);
        let is_match = |position: usize| self.entries[position][0] >= min_value;
        while start < end
            && let Some(first_match) = self.find_match(start, min_value)
        {
            start = first_match;
            let run_end = match self.is_descending {
                true => gallop_partition_point(start + 1, end, is_match),
                false => (start + 1..end).find(|&position| !is_match(position)).unwrap_or(end),
            };
            runs.push(Run { probe_row: run.probe_row, start: start as u32, len: (run_end - start) as u32 });
            start = run_end;
        }
    }

    /// Returns the first position from `start` to the end of its key's run whose value is at least `min_value`.
    #[inline]
    fn find_match(&self, start: usize, min_value: i64) -> Option<usize> {
        let [value, suffix_max] = self.entries[start];
        (suffix_max >= min_value)
            .then(|| if value >= min_value { start } else { self.find_next_at_least(start, min_value) })
    }

    /// Returns the first position after `start` whose value is at least `min_value`. Such a position must exist.
    fn find_next_at_least(&self, start: usize, min_value: i64) -> usize {
        let leaf_count = self.tree.len() / 2;
        let mut node = leaf_count + start;
        while self.tree[node] < min_value {
            node = (node + 1) >> (node + 1).trailing_zeros();
        }
        while node < leaf_count {
            node = 2 * node + usize::from(self.tree[2 * node] < min_value);
        }
        node - leaf_count
    }
}
