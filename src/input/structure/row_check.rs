//! The check for rows that are not data. It runs once per file, after the first pass has confirmed its blocks.
//!
//! 1. The blocks that the reader [suspects](Reader::may_contain_non_data_rows) are [checked](BlockChecker) row by row.
//!    A clean file has none, or only its last.
//! 2. If the first row or one of the last could be a total, the other blocks are summed.
//! 3. If that does not prove it to be the only total, all blocks are checked, to find the subtotals.
//!
//! A row that is certainly not data is excluded, with a note. A doubtful one is kept, with a warning.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::RowLocation;
use super::block_check::{BlockChecker, BlockFindings, BlockPosition, Outlier, SkipReason};
use super::excluded::ExcludedRows;
use super::totals::{Candidate, Classification, Section, classify_candidates};
use crate::input::Options;
use crate::input::reader::Reader;
use crate::runtime::message_format::{pluralize, quote_value};
use crate::runtime::{Context, Level, Notice, Result, parallel};

/// Bounds the memory of the check. A file with more findings is left unchanged, with a warning.
const MAX_FINDINGS: usize = 1 << 19;

/// Number of line ranges that a hint lists.
const MAX_LISTED_RANGES: usize = 12;

#[derive(Debug, Default)]
pub struct RowCheck {
    pub excluded_rows: ExcludedRows,
    pub notices: Vec<Notice>,
}

/// Checks the file `file_name`, whose blocks have `row_counts` rows.
pub fn check_rows(
    file_name: &str,
    reader: &dyn Reader,
    row_counts: &[usize],
    options: &Options,
    context: &Context,
) -> Result<RowCheck> {
    let (mut positions, mut rows_before, row_count) = (Vec::new(), 0, row_counts.iter().sum::<usize>());
    for (block_index, &block_row_count) in row_counts.iter().enumerate().filter(|(_, row_count)| **row_count > 0) {
        positions.push(BlockPosition {
            block_index,
            rows_before,
            rows_after: row_count - rows_before - block_row_count,
        });
        rows_before += block_row_count;
    }
    let is_suspect = |position: &BlockPosition| reader.may_contain_non_data_rows(position.block_index);
    if options.keep_all_rows || !positions.iter().any(is_suspect) {
        return Ok(RowCheck::default());
    }
    let checker = BlockChecker::new(reader, positions[0].block_index, options, context)?;
    let finding_count = AtomicUsize::new(0);
    let check_block = |position: BlockPosition| {
        if finding_count.load(Ordering::Relaxed) > MAX_FINDINGS {
            return Ok(BlockFindings::default());
        }
        let findings = checker.check_block(position, context)?;
        finding_count.fetch_add(
            findings.sections.len() + findings.skipped_rows.len() + findings.outliers.len(),
            Ordering::Relaxed,
        );
        Ok(findings)
    };
    let sum_block = |BlockPosition { block_index, .. }, slots: &[usize]| {
        checker.sum_block(block_index, row_counts[block_index], slots, context)
    };
    let mut findings = parallel::map_each(&positions, |position| {
        if is_suspect(position) { check_block(*position) } else { sum_block(*position, &[]) }
    })?;
    let update_other_blocks =
        |findings: &mut [BlockFindings], read: &(dyn Fn(BlockPosition) -> Result<BlockFindings> + Sync)| {
            let other_blocks = positions.iter().zip(findings).filter(|(position, _)| !is_suspect(position));
            parallel::map_each(other_blocks, |(position, findings)| read(*position).map(|result| *findings = result))
                .map(drop)
        };
    let column_count = checker.numeric_columns.len();
    if !positions.iter().all(is_suspect) {
        let slots = find_plausible_columns(&findings, column_count);
        update_other_blocks(&mut findings, &|position| sum_block(position, &slots))?;
        let mut results = classify_candidates(findings.iter().flat_map(|block| &block.sections), column_count);
        results.retain(|(candidate, _)| candidate.label.is_some());
        let may_have_subtotals = match results[..] {
            [(Candidate { is_at_edge: true, .. }, Classification::Total)] if !slots.is_empty() => false,
            _ => results.iter().any(|(candidate, result)| {
                *result != Classification::Data || candidate.is_at_edge && !slots.is_empty()
            }),
        };
        if may_have_subtotals {
            update_other_blocks(&mut findings, &check_block)?;
        }
    }
    if finding_count.into_inner() > MAX_FINDINGS {
        let text = format!(
            "{file_name}: too many rows are labelled as totals, or do not match the column types, to check them; all \
             are read as data, which --keep-all-rows confirms"
        );
        return Ok(RowCheck { notices: vec![Notice { level: Level::Warning, text }], ..RowCheck::default() });
    }
    Ok(summarize_findings(file_name, &findings, column_count))
}

/// Returns the numeric columns, by slot, in which a candidate at either end of the table is large enough to be a total.
fn find_plausible_columns(findings: &[BlockFindings], column_count: usize) -> Vec<usize> {
    let is_plausible = |sections: &[Section], index: usize, slot: usize| {
        let Section::Candidate(candidate @ Candidate { is_at_edge: true, .. }) = &sections[index] else { return false };
        let Some(number) = candidate.numbers[slot].filter(|number| !number.continues_column) else { return false };
        match sections.get(index.checked_sub(1).unwrap_or(1)) {
            Some(Section::Rows(rows)) => {
                number.value.total.abs() > 0.99 * rows.sums[slot].total.abs()
                    || candidate.label.is_some() && rows.sums[slot].has_negative
            }
            _ => candidate.label.is_some(),
        }
    };
    let has_plausible_total = |&slot: &usize| {
        findings.iter().any(|block| (0..block.sections.len()).any(|index| is_plausible(&block.sections, index, slot)))
    };
    (0..column_count).filter(has_plausible_total).collect()
}

fn summarize_findings(file_name: &str, findings: &[BlockFindings], column_count: usize) -> RowCheck {
    let candidates = classify_candidates(findings.iter().flat_map(|block| &block.sections), column_count);
    let select =
        |expected| candidates.iter().filter(move |(_, result)| *result == expected).map(|(candidate, _)| *candidate);
    let totals = select(Classification::Total).map(|candidate| (candidate.location, SkipReason::Total));
    let skipped_rows: Vec<_> = findings.iter().flat_map(|block| &block.skipped_rows).copied().chain(totals).collect();
    let mut notices = Vec::new();
    let mut report = |level, locations: &[RowLocation], describe: &dyn Fn(String) -> String| {
        if let Some(first) = locations.first() {
            let description = describe(pluralize(locations.len() as u64, "row"));
            notices.push(Notice { level, text: format!("{file_name}, line {}: {description}", first.first_line) });
        }
    };
    for (reason, description) in [
        (SkipReason::RepeatedHeader, "repeating the header"),
        (SkipReason::Rule, "of dashes"),
        (SkipReason::Total, "labelled as a total and equal to the sum of other rows"),
    ] {
        let locations: Vec<_> = skipped_rows.iter().filter(|row| row.1 == reason).map(|row| row.0).collect();
        report(Level::Note, &locations, &|rows| {
            format!("skipped {rows} {description}; --keep-all-rows keeps such rows")
        });
    }
    let locations: Vec<_> = select(Classification::PossibleTotal).map(|candidate| candidate.location).collect();
    report(Level::Warning, &locations, &|rows| {
        format!("kept {rows} that may be a total of other rows; {}", format_skip_hint(&locations))
    });
    let outliers: Vec<&Outlier> = findings.iter().flat_map(|block| &block.outliers).collect();
    let table_index = outliers.iter().position(|outlier| outlier.may_start_table);
    let locations: Vec<_> =
        outliers[..table_index.unwrap_or(outliers.len())].iter().map(|outlier| outlier.location).collect();
    report(Level::Warning, &locations, &|rows| {
        let (first_cell, hint) = (quote_value(&outliers[0].first_cell), format_skip_hint(&locations));
        format!("kept {rows} that may be a header, units or a footer, starting with {first_cell}; {hint}")
    });
    if let Some(Outlier { location, first_cell, .. }) = table_index.map(|index| outliers[index]) {
        report(Level::Warning, &[*location], &|_| {
            format!(
                "a second table may start with {}, and is read as part of the first; use --skip-lines {}- to read only \
                 the first, or --skip {} to read only the second",
                quote_value(first_cell),
                location.first_line,
                location.first_line - 1
            )
        });
    }
    RowCheck { excluded_rows: skipped_rows.iter().map(|(location, _)| location).collect(), notices }
}

/// Returns the hint for the rows at `locations`, which are in file order.
fn format_skip_hint(locations: &[RowLocation]) -> String {
    let format_range = |rows: &[RowLocation]| match (rows[0].first_line, rows[rows.len() - 1].last_line) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let mut ranges = locations.chunk_by(|above, below| above.last_line + 1 == below.first_line).map(format_range);
    let listed_ranges = ranges.by_ref().take(MAX_LISTED_RANGES).collect::<Vec<_>>().join(",");
    let object = if ranges.next().is_some() {
        "the first of them"
    } else if locations.len() > 1 {
        "them"
    } else {
        "it"
    };
    format!("use --skip-lines {listed_ranges} to drop {object}, or --keep-all-rows to confirm")
}
