//! Computes the final values of aggregates from accumulator states.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::accumulator::{Moments, SumState, create_overflow_error};
use crate::expr::{decimal, loops, narrow_unscaled, overflow_error};
use crate::runtime::Result;
use crate::table::{Column, Decimal, Interval, LazyColumn, PhysicalType, Type, Values};

/// How to compute an aggregate. Each `usize` is the index of a state column; `scale` is the argument's decimal scale.
pub(super) enum Finalizer {
    Null,
    Identity(usize),
    Count { row_count_column: usize, null_count_column: usize },
    ExactSum(usize),
    Mean { sum_column: usize, row_count_column: usize, null_count_column: usize, scale: u8 },
    Midpoint { min_column: usize, max_column: usize, scale: u8 },
    Variance { moments_column: usize, is_population: bool, is_stddev: bool, scale: u8 },
}

impl Finalizer {
    pub fn finalize(&self, states: &[LazyColumn], group_count: usize, ty: Type) -> Result<LazyColumn> {
        let count_non_null = |row_count_column: usize, null_count_column: usize| {
            let pairs = states[row_count_column]
                .get_decoded()
                .as_ints()
                .iter()
                .zip(states[null_count_column].get_decoded().as_ints());
            pairs.map(|(row_count, null_count)| row_count - null_count).collect::<Vec<i64>>()
        };
        let column = match *self {
            Self::Null => Column::new_null(ty.physical_type(), group_count),
            Self::Identity(state_column) => return Ok(states[state_column].clone()),
            Self::Count { row_count_column, null_count_column } => {
                Column::new(count_non_null(row_count_column, null_count_column), None)
            }
            Self::ExactSum(sum_column) => cast_exact_sums(states[sum_column].get_decoded(), ty.physical_type())?,
            Self::Mean { sum_column, row_count_column, null_count_column, scale } => compute_means(
                states[sum_column].get_decoded(),
                &count_non_null(row_count_column, null_count_column),
                scale,
                ty,
            ),
            Self::Midpoint { min_column, max_column, scale } => {
                compute_midpoints(states[min_column].get_decoded(), states[max_column].get_decoded(), scale, ty)?
            }
            Self::Variance { moments_column, is_population, is_stddev, scale } => {
                let columns: Vec<&Column> = states[moments_column..][..3].iter().map(LazyColumn::get_decoded).collect();
                let (read_moments, scale_factor) = (Moments::create_reader(&columns), 10f64.powi(scale.into()));
                let degrees_of_freedom = |row| read_moments(row).count - if is_population { 0.0 } else { 1.0 };
                let compute_result = |row| match read_moments(row).squared_deviations / degrees_of_freedom(row).max(1.0)
                {
                    // The deviation of an infinity from an infinite mean is undefined.
                    _ if !read_moments(row).mean.is_finite() => f64::NAN,
                    variance if is_stddev => variance.sqrt() / scale_factor,
                    variance => variance / (scale_factor * scale_factor),
                };
                let validity = BooleanBuffer::collect_bool(group_count, |row| degrees_of_freedom(row) > 0.0);
                Column::new((0..group_count).map(compute_result).collect::<Vec<_>>(), Some(NullBuffer::new(validity)))
            }
        };
        Ok(column.into())
    }
}

/// Converts 64-bit or 128-bit `sums` to `physical_type`, and fails if one is out of range.
fn cast_exact_sums(sums: &Column, physical_type: PhysicalType) -> Result<Column> {
    let values: Values = match (&sums.values, physical_type) {
        (Values::Int(sums), PhysicalType::Int128) => sums.iter().map(|&sum| i128::from(sum)).collect::<Vec<_>>().into(),
        (Values::Int128(sums), PhysicalType::Int) => sums
            .iter()
            .map(|&sum| i64::try_from(sum).map_err(|_| create_overflow_error()))
            .collect::<Result<Vec<_>>>()?
            .into(),
        (Values::Int128(sums), _)
            if sums.iter().any(|sum| sum.unsigned_abs() >= const { 10u128.pow(Decimal::MAX_PRECISION as u32) }) =>
        {
            return Err(create_overflow_error());
        }
        (values, _) => values.clone(),
    };
    Ok(Column::new(values, sums.nulls.clone()))
}

fn compute_means(sums: &Column, counts: &[i64], scale: u8, ty: Type) -> Column {
    fn map_counts<T>(counts: &[i64], compute_mean: impl Fn(usize, i64) -> T) -> Vec<T> {
        counts.iter().enumerate().map(|(row, &count)| compute_mean(row, count.max(1))).collect()
    }
    let scale_factor = 10f64.powi(scale.into());
    let read_sum = i128::create_reader(&[sums]);
    let divide_rounded = |sum: i128, count: i64| (sum + sum.signum() * i128::from(count / 2)) / i128::from(count);
    let values: Values = match (&sums.values, ty) {
        (Values::Float(sums), _) => map_counts(counts, |row, count| sums[row] / count as f64).into(),
        (Values::Int(sums), Type::Double) => {
            map_counts(counts, |row, count| sums[row] as f64 / (count as f64 * scale_factor)).into()
        }
        (_, Type::Double) => {
            map_counts(counts, |row, count| read_sum(row) as f64 / (count as f64 * scale_factor)).into()
        }
        (_, Type::Interval) => {
            map_counts(counts, |row, count| divide_interval(Interval::unpack(read_sum(row)), count)).into()
        }
        _ => map_counts(counts, |row, count| divide_rounded(read_sum(row), count) as i64).into(),
    };
    Column::new(values, sums.nulls.clone())
}

/// Returns the values halfway between `minima` and `maxima`, which are doubles, or decimals of `scale`.
fn compute_midpoints(minima: &Column, maxima: &Column, scale: u8, ty: Type) -> Result<Column> {
    if ty == Type::Double {
        return Ok(Column::new(
            loops::zip(minima.as_floats(), maxima.as_floats(), f64::midpoint),
            minima.nulls.clone(),
        ));
    }
    let (read_min, read_max) = (i128::create_reader(&[minima]), i128::create_reader(&[maxima]));
    let rescale = |unscaled| decimal::rescale(unscaled, scale, decimal::get_scale(ty));
    let compute_midpoint = |row| match minima.is_null(row) {
        true => Some(0),
        false => Some(rescale(read_min(row))?.midpoint(rescale(read_max(row))?))
            .filter(|&midpoint| decimal::fits_type(midpoint, ty)),
    };
    let midpoints: Option<Vec<i128>> = (0..minima.len()).map(compute_midpoint).collect();
    Ok(narrow_unscaled(
        Column::new(midpoints.ok_or_else(|| overflow_error("the median", ty))?, minima.nulls.clone()),
        ty,
    ))
}

/// Returns `sum / count`, packed. The remainder of the months carries into days, and that of the days into time.
fn divide_interval(sum: Interval, count: i64) -> i128 {
    let (months, count) = (i128::from(sum.months), i128::from(count));
    let days = i128::from(sum.days) + months % count * 30;
    let micros = i128::from(sum.micros) + days % count * i128::from(Interval::MICROS_PER_DAY);
    let mean =
        Interval { months: (months / count) as i32, days: (days / count) as i32, micros: (micros / count) as i64 };
    mean.pack().expect("the mean of intervals is in range if their sum is")
}
