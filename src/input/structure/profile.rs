//! A coarse type for each column of a sample, against which a single row can be compared.

use crate::input::Options;
use crate::input::inference::is_null_token;
use crate::table::parse::{self, DateOrder, DecimalSeparator, LocaleNumber, ParsedDateTime};

/// Columns after these are treated as text, which bounds the cost of profiling a very wide file.
pub const MAX_PROFILED_COLUMNS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    Null,
    Number,
    /// A date, a time or a timestamp.
    Temporal,
    Boolean,
    Text,
}

impl CellKind {
    pub fn classify(cell: &[u8], options: &Options) -> Self {
        let is_date = |order| ParsedDateTime::parse(cell, order).is_some();
        if is_null_token(cell) || options.nulls.iter().any(|token| token.as_bytes() == cell) {
            Self::Null
        } else if !cell.iter().any(|byte| byte.is_ascii_digit() || !byte.is_ascii()) {
            if parse::parse_boolean(cell).is_some() && cell.trim_ascii().len() >= "true".len() {
                Self::Boolean
            } else {
                Self::Text
            }
        } else if [DecimalSeparator::Point, DecimalSeparator::Comma]
            .into_iter()
            .any(|separator| LocaleNumber::parse_ignoring_percent(cell, separator).is_some())
        {
            Self::Number
        } else if is_date(DateOrder::DayFirst) || is_date(DateOrder::MonthFirst) || parse::parse_time(cell).is_some() {
            Self::Temporal
        } else {
            Self::Text
        }
    }

    /// Returns whether the cell is neither NULL nor text.
    pub fn is_typed(self) -> bool {
        !matches!(self, Self::Null | Self::Text)
    }
}

/// How the non-NULL cells of a row compare with the typed columns that they are in.
#[derive(Debug, Clone, Copy, Default)]
pub struct RowFit {
    pub match_count: usize,
    pub mismatch_count: usize,
}

/// For each column, the kind of the majority of its non-NULL cells, or [`CellKind::Text`] if no kind has a majority.
#[derive(Debug, Clone, Default)]
pub struct ColumnProfile(Vec<CellKind>);

impl ColumnProfile {
    pub fn from_rows<'a>(rows: impl Iterator<Item = &'a [CellKind]> + Clone) -> Self {
        let column_count = rows.clone().map(<[_]>::len).max().unwrap_or(0);
        let find_majority_kind = |column: usize| {
            let kinds = rows.clone().filter_map(move |row| row.get(column)).filter(|&&kind| kind != CellKind::Null);
            let value_count = kinds.clone().count();
            [CellKind::Number, CellKind::Temporal, CellKind::Boolean]
                .into_iter()
                .find(|candidate| 2 * kinds.clone().filter(|&kind| kind == candidate).count() > value_count)
                .unwrap_or(CellKind::Text)
        };
        Self((0..column_count).map(find_majority_kind).collect())
    }

    /// Yields the index and kind of each column that is not text.
    pub fn iter_typed_columns(&self) -> impl Iterator<Item = (usize, CellKind)> {
        self.0.iter().copied().enumerate().filter(|(_, kind)| kind.is_typed())
    }

    /// Compares a row with the typed columns. `get_kind` returns the kind of the row's cell in a column.
    pub fn measure_fit(&self, get_kind: impl Fn(usize) -> CellKind) -> RowFit {
        let mut fit = RowFit::default();
        for (column, expected_kind) in self.iter_typed_columns() {
            match get_kind(column) {
                CellKind::Null => {}
                kind if kind == expected_kind => fit.match_count += 1,
                _ => fit.mismatch_count += 1,
            }
        }
        fit
    }
}
