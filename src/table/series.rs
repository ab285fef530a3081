//! The virtual table behind `range` and `generate_series`: evenly spaced integers, generated on demand.

use super::{BATCH_ROWS, Batch, Column, Field, Interval, Statistics, Table, Type, Value};
use crate::runtime::{Context, Error, ErrorKind, Result};

const MORSEL_ROWS: usize = 8 * BATCH_ROWS;
const MAX_ROWS: usize = u32::MAX as usize;

#[derive(Debug)]
pub struct SeriesTable {
    field: [Field; 1],
    start: i64,
    step: i64,
    row_count: usize,
}

impl SeriesTable {
    pub fn get_function_name(is_inclusive: bool) -> &'static str {
        if is_inclusive { "generate_series" } else { "range" }
    }

    /// Creates the series with the `bounds` start, stop and step, which is empty if one of them is NULL.
    ///
    /// If the step is an interval, the values are the step numbers 0, 1, 2, … Months vary in length, so their count is
    /// an overestimate, and the caller must drop the steps that pass the stop.
    pub fn new(bounds: &[Value; 3], is_inclusive: bool) -> Result<Self> {
        let name = Self::get_function_name(is_inclusive);
        let (start, step, row_count) = match *bounds {
            [Value::Int(start), Value::Int(stop), Value::Int(step)] => {
                (start, step, count_values(name, [start, stop, step], is_inclusive)?)
            }
            [Value::Int(start), Value::Int(stop), Value::Int128(step)] => {
                let Interval { months, days, micros } = Interval::unpack(step);
                let min_days = i64::from(months) * 28 + i64::from(days);
                let min_step = min_days.saturating_mul(Interval::MICROS_PER_DAY).saturating_add(micros);
                (0, 1, count_values(name, [start, stop, min_step], true)?)
            }
            _ => (0, 1, 0),
        };
        Ok(Self { field: [Field::new(name, Type::BigInt)], start, step, row_count })
    }

    /// Every value lies between `start` and `stop`, so the result is exact even if the intermediate product wraps.
    fn generate_values(&self, row_indices: impl Iterator<Item = usize>) -> Column {
        let value_at = |row_index| self.start.wrapping_add(self.step.wrapping_mul(row_index as i64));
        Column::new(row_indices.map(value_at).collect::<Vec<i64>>(), None)
    }
}

fn count_values(name: &str, [start, stop, step]: [i64; 3], is_inclusive: bool) -> Result<usize> {
    if step == 0 {
        return Err(Error::new(ErrorKind::Value, format!("the step of {name} cannot be zero")));
    }
    let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum()) + i128::from(is_inclusive);
    match usize::try_from(distance.max(0).unsigned_abs().div_ceil(step.unsigned_abs().into())) {
        Ok(count @ ..=MAX_ROWS) => Ok(count),
        _ => Err(Error::limit_exceeded("the series is too long", MAX_ROWS, "rows")),
    }
}

impl Table for SeriesTable {
    fn fields(&self) -> &[Field] {
        &self.field
    }

    fn row_count(&self) -> usize {
        self.row_count
    }

    fn morsel_count(&self) -> usize {
        self.row_count.div_ceil(MORSEL_ROWS)
    }

    fn read_morsel(&self, morsel_index: usize, columns: &[usize], _: &Context) -> Result<Batch> {
        let row_indices = morsel_index * MORSEL_ROWS..self.row_count.min((morsel_index + 1) * MORSEL_ROWS);
        Ok(Batch::new(columns.iter().map(|_| self.generate_values(row_indices.clone())), row_indices.len()))
    }

    /// The series is monotonic, so its first and last values determine the statistics.
    fn get_statistics(&self, _: usize, _: &Context) -> Result<Statistics> {
        let endpoints = [0, self.row_count.saturating_sub(1)].into_iter().take(self.row_count);
        Ok(Statistics { row_count: self.row_count, ..Statistics::from_column(&self.generate_values(endpoints)) })
    }
}
