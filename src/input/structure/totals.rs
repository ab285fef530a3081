//! Decides which candidate rows are totals, by comparing their numbers with the sums of the rows that they could cover.
//!
//! A total covers the rows back to an earlier total or to the header, so subtotals may nest. It may instead precede its
//! rows, and then covers those up to the next candidate, or all of them.

use super::RowLocation;
use crate::input::inference::NumberSum;

/// An exact match in a single column is no coincidence if it covers this many rows.
const CONCLUSIVE_ROW_COUNT: usize = 8;

/// The relative difference that rounding the rows may cause.
const ROUNDING_TOLERANCE: f64 = 0.005;

/// Number of earlier totals back to which a candidate is compared.
const MAX_SEARCHED_BOUNDARIES: usize = 256;

/// The sums of consecutive rows, with one entry per numeric column. A sum that was not computed is NaN.
#[derive(Debug, Clone)]
pub struct RowSums {
    pub row_count: usize,
    pub sums: Vec<NumberSum>,
}

impl RowSums {
    fn combine(&self, other: &Self, row_count: usize, operator: fn(NumberSum, NumberSum) -> NumberSum) -> Self {
        Self {
            row_count,
            sums: self.sums.iter().zip(&other.sums).map(|(&left, &right)| operator(left, right)).collect(),
        }
    }

    fn add(&self, other: &Self) -> Self {
        self.combine(other, self.row_count + other.row_count, std::ops::Add::add)
    }

    fn subtract(&self, other: &Self) -> Self {
        self.combine(other, self.row_count - other.row_count, std::ops::Sub::sub)
    }
}

/// A number in a candidate row.
#[derive(Debug, Clone, Copy)]
pub struct CandidateNumber {
    pub value: NumberSum,
    /// Whether it equals or follows the number above it, as a year or a row number does.
    pub continues_column: bool,
    pub precedes_label: bool,
}

/// A row that has the label of a total, or that ends the table and lacks a label.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub location: RowLocation,
    pub label: Option<String>,
    /// One entry per numeric column.
    pub numbers: Vec<Option<CandidateNumber>>,
    /// Whether it is the first row of the table, or one of the last.
    pub is_at_edge: bool,
    /// Whether it lacks a key that the row above has.
    pub lacks_key: bool,
}

/// The rows of a table, in order.
#[derive(Debug, Clone)]
pub enum Section {
    Rows(RowSums),
    Candidate(Candidate),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Classification {
    Data,
    /// The row resembles a total, but that is not proven.
    PossibleTotal,
    Total,
}

impl Candidate {
    /// Compares the row with `covered`. `magnitude` holds the running sums, whose rounding errors `covered` inherits.
    fn compare(&self, covered: &RowSums, magnitude: &RowSums) -> Classification {
        let (mut match_count, mut near_count, mut mismatch_count) = (0, 0, 0);
        for ((number, sum), running_sum) in self.numbers.iter().zip(&covered.sums).zip(&magnitude.sums) {
            let Some(number) = number.filter(|_| !sum.total.is_nan()) else { continue };
            let (value, difference) = (number.value.total.abs(), (number.value.total - sum.total).abs());
            let is_match = difference <= 1e-9 * value.max(1.0) + 1e-13 * running_sum.total.abs();
            if number.continues_column && (!is_match || number.precedes_label)
                || is_match && value == 0.0 && !sum.has_negative
            {
                continue;
            }
            match_count += usize::from(is_match);
            mismatch_count += usize::from(!is_match);
            near_count += usize::from(!is_match && difference <= ROUNDING_TOLERANCE * value);
        }
        let is_proven = match covered.row_count {
            0 => false,
            1 | 2 => mismatch_count == 0,
            3..CONCLUSIVE_ROW_COUNT => match_count >= mismatch_count,
            _ => true,
        };
        match (match_count > 0 && is_proven, &self.label) {
            (true, Some(_)) => Classification::Total,
            _ if covered.row_count < 2 => Classification::Data,
            (true, None) => Classification::PossibleTotal,
            (false, Some(_)) if match_count + near_count > 0 && match_count + 2 * near_count >= mismatch_count => {
                Classification::PossibleTotal
            }
            (false, _) => Classification::Data,
        }
    }

    fn to_row_sums(&self) -> RowSums {
        RowSums {
            row_count: 1,
            sums: self.numbers.iter().map(|number| number.map_or_default(|number| number.value)).collect(),
        }
    }
}

/// Classifies each candidate of `sections`, whose rows have `column_count` numeric columns.
pub fn classify_candidates<'a>(
    sections: impl Iterator<Item = &'a Section>,
    column_count: usize,
) -> Vec<(&'a Candidate, Classification)> {
    let no_rows = RowSums { row_count: 0, sums: vec![NumberSum::default(); column_count] };
    // `runs[index]` are the rows before `candidates[index]`.
    let (mut runs, mut candidates) = (vec![no_rows.clone()], Vec::new());
    for section in sections {
        match section {
            Section::Rows(rows) => runs[candidates.len()] = runs[candidates.len()].add(rows),
            Section::Candidate(candidate) => {
                candidates.push(candidate);
                runs.push(no_rows.clone());
            }
        }
    }
    // A boundary is the running sum at the header, or at a total that no later total covers yet.
    let (mut running_sums, mut boundaries, mut results) = (runs[0].clone(), vec![no_rows], Vec::new());
    for (&candidate, next_run) in candidates.iter().zip(&runs[1..]) {
        // A single row equals its neighbor too often, unless there is a pattern of totals.
        let may_cover = |rows: &RowSums| rows.row_count > 1 || candidates.len() > 1 || next_run.row_count == 0;
        let compare = |rows: &RowSums| {
            if may_cover(rows) { candidate.compare(rows, &running_sums) } else { Classification::Data }
        };
        let searched =
            std::iter::once(0).chain(boundaries.len().saturating_sub(MAX_SEARCHED_BOUNDARIES)..boundaries.len());
        let compare_from = |index: usize| (compare(&running_sums.subtract(&boundaries[index])), index);
        // Among equal results, the later boundary wins.
        let (classification, boundary_index) =
            searched.map(compare_from).fold((compare(next_run), boundaries.len() - 1), std::cmp::max);
        if classification != Classification::Data {
            boundaries.truncate(boundary_index + 1);
            boundaries.push(running_sums.clone());
        } else {
            running_sums = running_sums.add(&candidate.to_row_sums());
            // A first row may yet prove to be the grand total, which the subtotals below it do not cover.
            boundaries.extend((running_sums.row_count == 1).then(|| running_sums.clone()));
        }
        running_sums = running_sums.add(next_run);
        results.push((candidate, classification));
    }
    if let Some((candidate, classification)) = results.first_mut()
        && runs[0].row_count == 0
        && *classification == Classification::Data
        && running_sums.row_count > 2
    {
        *classification = candidate.compare(&running_sums.subtract(&candidate.to_row_sums()), &running_sums);
    }
    flag_unproven_totals(&mut results);
    results
}

/// Marks as possible totals the labelled rows that look like totals although their sums do not match.
fn flag_unproven_totals(results: &mut [(&Candidate, Classification)]) {
    let total_count = results.iter().filter(|(_, classification)| *classification == Classification::Total).count();
    // A row before the last total is covered by it, and so is data.
    let covered_count = results
        .iter()
        .rposition(|(_, classification)| *classification == Classification::Total)
        .map_or(0, |index| index + 1);
    let unproven_count = results[covered_count..].iter().filter(|(candidate, _)| candidate.label.is_some()).count();
    // If most rows with such a label are not sums, the label is a name and the matches may be coincidences.
    let is_name = unproven_count > total_count + 2;
    for (index, (candidate, classification)) in results.iter_mut().enumerate() {
        let follows_totals = total_count > 0 && index >= covered_count && !is_name;
        let is_unproven = candidate.label.is_some() && (follows_totals || candidate.is_at_edge && candidate.lacks_key);
        if *classification == Classification::Data && is_unproven || *classification == Classification::Total && is_name
        {
            *classification = Classification::PossibleTotal;
        }
    }
}
