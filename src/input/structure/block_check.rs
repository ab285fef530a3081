//! Compares each row of one block with the header and with the table's column types.

use std::ops::Range;

use super::RowLocation;
use super::block_cells::BlockCells;
use super::labels::is_total_label;
use super::profile::{CellKind, ColumnProfile};
use super::totals::{Candidate, CandidateNumber, RowSums, Section};
use crate::input::Options;
use crate::input::inference::NumberSum;
use crate::input::raw_fields::RawFields;
use crate::input::reader::{RawColumn, Reader};
use crate::runtime::{Context, Result};
use crate::table::parse::DecimalSeparator;

/// Number of rows from which the column types are taken.
const PROFILE_ROWS: usize = 64;

/// A footer or a grand total is among this many last rows.
pub const TAIL_ROWS: usize = 6;

/// Why a row is certainly not data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    RepeatedHeader,
    Rule,
    Total,
}

/// A row that matches few of the typed columns.
#[derive(Debug, Clone)]
pub struct Outlier {
    pub location: RowLocation,
    pub first_cell: String,
    /// Whether it follows a blank line and consists of names.
    pub may_start_table: bool,
}

#[derive(Debug, Default)]
pub struct BlockFindings {
    pub skipped_rows: Vec<(RowLocation, SkipReason)>,
    pub outliers: Vec<Outlier>,
    /// All rows except `skipped_rows`.
    pub sections: Vec<Section>,
}

/// The position of a block's rows in their file.
#[derive(Debug, Clone, Copy)]
pub struct BlockPosition {
    pub block_index: usize,
    pub rows_before: usize,
    pub rows_after: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct NumericColumn {
    pub column: usize,
    pub decimal_separator: DecimalSeparator,
}

impl NumericColumn {
    /// Takes the decimal separator from `options`, or from the first of `cells` that allows only one, or from `default`.
    pub fn new<'a>(
        column: usize,
        mut cells: impl Iterator<Item = &'a [u8]>,
        default: DecimalSeparator,
        options: &Options,
    ) -> Self {
        let find_only_separator = |cell| {
            let mut separators = [default, default.opposite()]
                .into_iter()
                .filter(|&separator| NumberSum::from_field(cell, separator).is_some());
            separators.next().filter(|_| separators.next().is_none())
        };
        Self {
            column,
            decimal_separator: options.decimal.or_else(|| cells.find_map(find_only_separator)).unwrap_or(default),
        }
    }
}

pub struct BlockChecker<'a> {
    reader: &'a dyn Reader,
    options: &'a Options,
    profile: ColumnProfile,
    pub numeric_columns: Vec<NumericColumn>,
}

impl<'a> BlockChecker<'a> {
    /// Takes the column types from the first rows of the block `block_index`.
    pub fn new(reader: &'a dyn Reader, block_index: usize, options: &'a Options, context: &Context) -> Result<Self> {
        let cells = BlockCells::read(reader, block_index, PROFILE_ROWS, context)?;
        let classify_row = |row| cells.iter_row(row).map(|cell| CellKind::classify(cell, options)).collect();
        let kinds: Vec<Vec<CellKind>> = (0..cells.row_count).map(classify_row).collect();
        let profile = ColumnProfile::from_rows(kinds.iter().map(Vec::as_slice));
        let default_separator = reader.get_delimiter_kind().get_likelier_separator();
        let numeric_columns = (profile.iter_typed_columns().filter(|&(_, kind)| kind == CellKind::Number))
            .map(|(column, _)| {
                NumericColumn::new(
                    column,
                    (0..cells.row_count).map(|row| cells.get(row, column)),
                    default_separator,
                    options,
                )
            })
            .collect();
        Ok(Self { reader, options, profile, numeric_columns })
    }

    pub fn check_block(&self, position: BlockPosition, context: &Context) -> Result<BlockFindings> {
        let BlockPosition { block_index, rows_before, rows_after } = position;
        let cells = BlockCells::read(self.reader, block_index, usize::MAX, context)?;
        let line_numbers = self.reader.read_line_numbers(block_index, context)?.decode();
        let locate = |row: usize| {
            let count_line_ends = |cell: &[u8]| memchr::memchr_iter(b'\n', cell).count();
            let line_end_count = if self.reader.get_speculative_blocks().is_some() {
                cells.iter_row(row).map(count_line_ends).sum()
            } else {
                0
            };
            let first_line = line_numbers.as_ints()[row] as u64;
            RowLocation { block_index, row_index: row, first_line, last_line: first_line + line_end_count as u64 }
        };
        let follows_blank_line = |row: usize| {
            let (line, lines) = (line_numbers.as_ints()[row] as u64, line_numbers.as_ints());
            row > 0
                && lines[row] > lines[row - 1] + 1
                && line > locate(row - 1).last_line + 1
                && !self.options.is_line_skipped(line - 1)
        };
        let (mut findings, mut run_start, mut is_in_footer) = (BlockFindings::default(), 0, false);
        for row in 0..cells.row_count {
            let (is_first, is_in_tail) = (rows_before + row == 0, rows_after + cells.row_count - row <= TAIL_ROWS);
            let mut candidate = None;
            if let Some(reason) = self.find_skip_reason(&cells, row) {
                findings.skipped_rows.push((locate(row), reason));
            } else {
                let is_set_apart = follows_blank_line(row);
                is_in_footer |= is_in_tail && is_set_apart;
                candidate = self.make_candidate(&cells, row, is_first, is_in_tail, &locate);
                if candidate.is_none() {
                    if self.is_outlier(&cells, row, is_first || is_set_apart)
                        || is_in_tail && self.is_footer(&cells, row, is_in_footer)
                    {
                        let is_name = |cell| CellKind::classify(cell, self.options) == CellKind::Text;
                        let first_cell = cells.iter_row(row).find(|cell| !cell.is_empty()).unwrap_or_default();
                        findings.outliers.push(Outlier {
                            location: locate(row),
                            first_cell: String::from_utf8_lossy(first_cell).into(),
                            may_start_table: is_set_apart && cells.iter_row(row).take(2).all(is_name),
                        });
                        is_in_footer |= is_in_tail;
                    }
                    continue;
                }
            }
            is_in_footer |= is_in_tail && candidate.as_ref().is_some_and(|candidate| candidate.label.is_some());
            findings.sections.extend(self.sum_rows(&cells, run_start..row));
            findings.sections.extend(candidate.map(Section::Candidate));
            run_start = row + 1;
        }
        findings.sections.extend(self.sum_rows(&cells, run_start..cells.row_count));
        Ok(findings)
    }

    fn find_skip_reason(&self, cells: &BlockCells, row: usize) -> Option<SkipReason> {
        // Concatenated files may each start with a byte-order mark, which also keeps a quoted name from being unquoted.
        let is_name = |(cell, name): (&[u8], &String)| match cell.strip_prefix("\u{feff}".as_bytes()) {
            Some([b'"', cell @ .., b'"'] | cell) => cell == name.trim().as_bytes(),
            None => cell == name.trim().as_bytes(),
        };
        let is_rule_byte = |byte: &u8| b"-=+|: ".contains(byte);
        let first_cell = cells.iter_row(row).find(|cell| !cell.is_empty()).unwrap_or_default();
        // In a single column of text, either may be a value.
        if cells.columns.len() == 1 && self.profile.iter_typed_columns().next().is_none() && row > 0 {
            None
        } else if !first_cell.is_empty() && cells.iter_row(row).zip(self.reader.column_names()).all(is_name) {
            (cells.columns.len() > 1 || self.profile.iter_typed_columns().next().is_some())
                .then_some(SkipReason::RepeatedHeader)
        } else {
            let is_rule = matches!(first_cell, [b'-', b'-', ..] | [b'=', b'=', ..] | [b'+' | b':', b'-', ..])
                || cells.get(row, 0) == b"-" && cells.iter_row(row).any(|cell| cell.len() > 2);
            // A row of missing values, such as `,--`, has fewer dashes.
            let is_rule =
                is_rule && (!cells.get(row, 0).is_empty() || cells.iter_row(row).skip(1).all(|cell| cell.len() > 2));
            (is_rule && cells.iter_row(row).flatten().all(is_rule_byte)).then_some(SkipReason::Rule)
        }
    }

    /// Returns whether the row matches few of the typed columns. One mismatch counts only if the row `starts_section`.
    fn is_outlier(&self, cells: &BlockCells, row: usize, starts_section: bool) -> bool {
        let get_kind = |column| CellKind::classify(cells.get(row, column), self.options);
        let has_no_leading_digit =
            |(column, _): &(usize, _)| cells.get(row, *column).first().is_some_and(|byte| !byte.is_ascii_digit());
        let min_mismatch_count = if starts_section { 1 } else { 2 };
        // Counting the cells that could be text is much faster than classifying all of them.
        self.profile.iter_typed_columns().filter(has_no_leading_digit).count() >= min_mismatch_count && {
            let fit = self.profile.measure_fit(get_kind);
            fit.mismatch_count >= min_mismatch_count && fit.mismatch_count > 2 * fit.match_count
        }
    }

    /// Returns whether one of the last rows is a remark, which matches no typed column and leaves most columns empty.
    fn is_footer(&self, cells: &BlockCells, row: usize, is_in_footer: bool) -> bool {
        let fit = self.profile.measure_fit(|column| CellKind::classify(cells.get(row, column), self.options));
        let first_cell = cells.get(row, 0);
        let count_words = |cell: &[u8]| cell.iter().filter(|byte| matches!(byte, b' ' | b':' | b'(' | b'*')).count();
        let is_prose =
            || (0..row.min(PROFILE_ROWS)).all(|other| count_words(first_cell) > count_words(cells.get(other, 0)) + 1);
        let is_single_cell = cells.columns.len() > 1 && cells.iter_row(row).skip(1).all(<[u8]>::is_empty);
        is_single_cell && row > 0 && fit.match_count == 0 && (is_in_footer || fit.mismatch_count > 0 || is_prose())
    }

    fn make_candidate(
        &self,
        cells: &BlockCells,
        row: usize,
        is_first: bool,
        is_in_tail: bool,
        locate: &impl Fn(usize) -> RowLocation,
    ) -> Option<Candidate> {
        let is_numeric = |column| self.numeric_columns.iter().any(|numeric| numeric.column == column);
        let label_column = cells.label_columns.iter().copied().find(|&column| is_total_label(cells.get(row, column)));
        if label_column.is_none() && !is_in_tail {
            return None;
        }
        let neighbor = if row > 0 { row - 1 } else { 1.min(cells.row_count - 1) };
        let is_missing_key = |column: usize| {
            (column == 0 || !is_numeric(column))
                && cells.get(row, column).is_empty()
                && !cells.get(neighbor, column).is_empty()
        };
        let lacks_key = (0..cells.columns.len()).any(is_missing_key)
            || self.profile.iter_typed_columns().any(|(column, _)| Some(column) == label_column);
        let parse_number = |&NumericColumn { column, decimal_separator }: &NumericColumn| {
            let parse = |row| NumberSum::from_field(cells.get(row, column), decimal_separator);
            let value = parse(row)?;
            let step = row.checked_sub(1).and_then(parse).map(|above| value.total - above.total);
            let precedes_label = label_column.is_none_or(|label_column| column < label_column);
            Some(CandidateNumber { value, continues_column: step == Some(0.0) || step == Some(1.0), precedes_label })
        };
        let numbers: Vec<_> = self.numeric_columns.iter().map(parse_number).collect();
        ((label_column.is_some() || lacks_key) && numbers.iter().any(Option::is_some)).then(|| Candidate {
            location: locate(row),
            label: label_column.map(|column| String::from_utf8_lossy(cells.get(row, column)).into()),
            numbers,
            is_at_edge: is_first || is_in_tail,
            lacks_key,
        })
    }

    fn sum_rows(&self, cells: &BlockCells, rows: Range<usize>) -> Option<Section> {
        let sum_column = |numeric: &NumericColumn| {
            let fields = cells.columns[numeric.column].as_fields();
            let fields = RawFields { starts: &fields.starts[rows.clone()], ends: &fields.ends[rows.clone()], ..fields };
            NumberSum::from_fields(fields, numeric.decimal_separator)
        };
        (!rows.is_empty()).then(|| {
            Section::Rows(RowSums {
                row_count: rows.len(),
                sums: self.numeric_columns.iter().map(sum_column).collect(),
            })
        })
    }

    /// Sums the numeric columns at `slots` over a block, without checking its rows. The other sums are NaN.
    pub fn sum_block(
        &self,
        block_index: usize,
        row_count: usize,
        slots: &[usize],
        context: &Context,
    ) -> Result<BlockFindings> {
        let mut sums = vec![NumberSum { total: f64::NAN, has_negative: false }; self.numeric_columns.len()];
        let stored_sum = self.reader.get_block_sum(block_index).and_then(|(column, sum)| {
            Some((*slots.iter().find(|&&slot| self.numeric_columns[slot].column == column)?, sum))
        });
        if let Some((slot, sum)) = stored_sum {
            sums[slot] = sum;
        } else if !slots.is_empty() {
            context.check_cancelled()?;
            let columns: Vec<usize> = slots.iter().map(|&slot| self.numeric_columns[slot].column).collect();
            let mut remaining_slots = slots.iter();
            self.reader.read_block(block_index, &columns, context, &mut |raw| {
                if let (RawColumn::Text(fields), Some(&slot)) = (raw, remaining_slots.next()) {
                    sums[slot] = NumberSum::from_fields(fields, self.numeric_columns[slot].decimal_separator);
                }
                Ok(())
            })?;
        }
        Ok(BlockFindings { sections: vec![Section::Rows(RowSums { row_count, sums })], ..BlockFindings::default() })
    }
}
