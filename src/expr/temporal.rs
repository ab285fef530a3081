//! Kernels for arithmetic on dates, times and intervals.

use super::arithmetic::{division_by_zero_error, format_operation, overflow_error};
use super::calendar::{self, DAY, VALID_DAYS};
use super::decimal::{self, power_of_ten};
use super::interval;
use super::loops::{zip, zip_flagged};
use super::operands::{Operands, ScalarOrArray};
use crate::plan::Arithmetic;
use crate::runtime::{Error, Result};
use crate::table::{Column, Interval, Type};

/// Evaluates `op`. The first operand must be the date or time if there is one, and otherwise the interval.
pub fn eval_arithmetic(op: Arithmetic, operands: &Operands) -> Result<Column> {
    let out_of_range = |row| overflow_error(&format_operation(op, operands, row), operands.ty);
    let apply_sign = |packed| match op {
        Arithmetic::Subtract => interval::negate(Interval::unpack(packed)),
        _ => Some(Interval::unpack(packed)),
    };
    let right = operands.get_i128s(1);
    let right = ScalarOrArray::new(&right);
    match (operands.types[0], operands.types[1]) {
        (Type::Date, Type::Date) => Ok(operands.propagate_nulls(zip(
            operands.get_column(0).as_ints(),
            operands.get_column(1).as_ints(),
            i64::wrapping_sub,
        ))),
        (Type::Date, Type::BigInt) => shift_days(op, operands, out_of_range),
        (Type::Interval, right_type) => {
            let left = ScalarOrArray::new(operands.get_column(0).as_int128s());
            let denominator = power_of_ten(decimal::get_scale(right_type));
            let compute = |left, right| match op {
                Arithmetic::Add | Arithmetic::Subtract => interval::add(left, apply_sign(right)?),
                Arithmetic::Multiply => interval::scale(left, right, denominator),
                _ => interval::scale(left, denominator, right),
            };
            operands.map_rows(|row| match (op, right.get(row)) {
                (Arithmetic::Divide, 0) => Err(division_by_zero_error(op, operands, row)),
                (_, right) => compute(Interval::unpack(left.get(row)), right)
                    .and_then(Interval::pack)
                    .ok_or_else(|| out_of_range(row)),
            })
        }
        (ty, right_type @ (Type::Interval | Type::Time)) if operands.ty != Type::Interval => {
            let left = operands.get_ints(0);
            let compute = |local_micros: i64, right: i128| match (ty, right_type) {
                (_, Type::Time) => local_micros.checked_add(right as i64),
                (Type::Time, _) => Some(local_micros + apply_sign(right)?.micros % DAY),
                _ => calendar::add_interval(local_micros, apply_sign(right)?),
            };
            operands.map_rows(|row| {
                let local_micros = compute(calendar::to_local(left.get(row), ty), right.get(row));
                Ok(calendar::to_stored(local_micros.ok_or_else(|| out_of_range(row))?, operands.ty))
            })
        }
        _ => {
            let left = operands.get_ints(0);
            let to_interval = |micros: i64| Interval::from_duration(micros).pack();
            operands.map_rows(|row| {
                left.get(row).checked_sub(right.get(row) as i64).and_then(to_interval).ok_or_else(|| out_of_range(row))
            })
        }
    }
}

fn shift_days(op: Arithmetic, operands: &Operands, out_of_range: impl Fn(usize) -> Error) -> Result<Column> {
    let sign = if op == Arithmetic::Subtract { -1 } else { 1 };
    // A sum that wraps around is far outside the valid dates, so it is flagged too.
    let (days, needs_recheck) =
        zip_flagged(operands.get_column(0).as_ints(), operands.get_column(1).as_ints(), |date, days| {
            let shifted = date.wrapping_add(days.wrapping_mul(sign));
            (shifted, !VALID_DAYS.contains(&shifted))
        });
    if needs_recheck {
        return operands
            .map_rows(|row| Some(days[row]).filter(|day| VALID_DAYS.contains(day)).ok_or_else(|| out_of_range(row)));
    }
    Ok(operands.propagate_nulls(days))
}

pub fn negate(operands: &Operands) -> Result<Column> {
    let intervals = operands.get_column(0).as_int128s();
    operands.map_rows(|row| {
        let negated = interval::negate(Interval::unpack(intervals[row])).and_then(Interval::pack);
        negated.ok_or_else(|| overflow_error(&format!("-({})", operands.format_value(0, row)), Type::Interval))
    })
}
