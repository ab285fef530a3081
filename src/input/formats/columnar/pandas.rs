//! The columns that pandas stores as metadata or as bare integers.

use std::ops::Range;

use serde::Deserialize;

use crate::input::formats::errors::DecodeError;
use crate::table::{Column, Encoded, Statistics, Type, Value, parse};

/// A named index of evenly spaced integers. pandas stores its bounds instead of its values.
#[derive(Debug, Deserialize)]
pub struct RangeIndex {
    pub name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// Extracts the index from `metadata`. Like pandas, it ignores one that does not have `row_count` values.
    pub fn parse(metadata: &str, row_count: usize) -> Option<Self> {
        #[derive(Deserialize)]
        struct Metadata {
            index_columns: [RangeIndex; 1],
        }
        let [index] = serde_json::from_str::<Metadata>(metadata).ok()?.index_columns;
        let (distance, step) = (i128::from(index.stop) - i128::from(index.start), i128::from(index.step));
        let value_count = (distance + step - step.signum()).checked_div(step)?.max(0);
        (value_count == row_count as i128).then_some(index)
    }

    fn get_value(&self, row: usize) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row as i64))
    }

    pub fn read(&self, rows: &Range<usize>) -> Encoded {
        Column::new(rows.clone().map(|row| self.get_value(row)).collect::<Vec<_>>(), None).into()
    }

    pub fn get_statistics(&self, rows: &Range<usize>) -> Statistics {
        let (first, last) = (self.get_value(rows.start), self.get_value(rows.end.saturating_sub(1)));
        let range = (!rows.is_empty()).then(|| (Value::Int(first.min(last)), Value::Int(first.max(last))));
        Statistics { row_count: rows.len(), null_count: 0, range, is_sorted: self.step > 0 }
    }
}

/// The unit of a period column, whose values are ordinals that count periods from 1970.
#[derive(Debug, Clone, Copy)]
pub enum PeriodFrequency {
    /// Period 0 starts `offset` months after January 1970.
    Months {
        length: i64,
        offset: i64,
    },
    /// Period 0 starts `offset` days after 1970-01-01.
    Days {
        length: i64,
        offset: i64,
    },
    BusinessDays,
    Micros(i64),
}

impl PeriodFrequency {
    /// Parses the metadata of the extension type, such as `{"freq": "Q-DEC"}`.
    pub fn parse(metadata: &str) -> Option<Self> {
        const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
        const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
        let metadata: serde_json::Value = serde_json::from_str(metadata).ok()?;
        // A multiple, as in `2M`, lengthens the periods but does not change the unit of their ordinals.
        let frequency = metadata["freq"].as_str()?.trim_start_matches(|c: char| c.is_ascii_digit());
        let (unit, anchor) = frequency.split_once('-').unwrap_or((frequency, ""));
        let find_anchor = |names: &[&str]| names.iter().position(|&name| name == anchor).map(|index| index as i64);
        Some(match unit {
            // The anchor is the last month of the fiscal year, or the last day of the week.
            "Y" | "A" => Self::Months { length: 12, offset: find_anchor(&MONTHS)? - 11 },
            "Q" => Self::Months { length: 3, offset: find_anchor(&MONTHS)? - 11 },
            "M" => Self::Months { length: 1, offset: 0 },
            "W" => Self::Days { length: 7, offset: find_anchor(&WEEKDAYS)? - 10 },
            "D" => Self::Days { length: 1, offset: 0 },
            "B" => Self::BusinessDays,
            "h" | "H" => Self::Micros(3_600_000_000),
            "min" | "T" => Self::Micros(60_000_000),
            "s" | "S" => Self::Micros(1_000_000),
            "ms" | "L" => Self::Micros(1_000),
            "us" | "U" => Self::Micros(1),
            _ => return None,
        })
    }

    pub fn get_type(self) -> Type {
        if let Self::Micros(_) = self { Type::Timestamp } else { Type::Date }
    }

    /// Converts `ordinals` to the start of each period, as a value of [`Self::get_type`].
    pub fn to_start_times(self, ordinals: &Column) -> Result<Column, DecodeError> {
        let convert = |(row, &ordinal)| if ordinals.is_null(row) { Some(0) } else { self.to_start_time(ordinal) };
        let starts: Option<Vec<i64>> = ordinals.as_ints().iter().enumerate().map(convert).collect();
        let starts = starts.ok_or_else(|| DecodeError::Unsupported("a period outside the years 1 to 9999".into()))?;
        Ok(Column::new(starts, ordinals.nulls.clone()))
    }

    fn to_start_time(self, ordinal: i64) -> Option<i64> {
        const VALID_DAYS: Range<i64> = -719_162..2_932_897;
        let days = match self {
            Self::Micros(length) => return ordinal.checked_mul(length),
            _ if i32::try_from(ordinal).is_err() => return None,
            Self::Months { length, offset } => {
                let months = 1970 * 12 + ordinal * length + offset;
                let year = u32::try_from(months.div_euclid(12)).ok().filter(|year| (1..10_000).contains(year))?;
                parse::days_from_civil(year, months.rem_euclid(12) as u32 + 1, 1).into()
            }
            Self::Days { length, offset } => ordinal * length + offset,
            // 1970-01-01 was three days after a Monday.
            Self::BusinessDays => (ordinal + 3).div_euclid(5) * 7 + (ordinal + 3).rem_euclid(5) - 3,
        };
        VALID_DAYS.contains(&days).then_some(days)
    }
}
