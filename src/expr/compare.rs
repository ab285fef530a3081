//! Kernels that compare operands with the same physical representation.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use arrow_buffer::BooleanBuffer;

use super::loops::repeat_bit;
use super::mixed_compare;
use super::operands::{Kernel, Operands};
use crate::plan::{Comparison, Expr};
use crate::runtime::cpu::map_items;
use crate::table::{
    Codes, Column, Encoding, Interval, LazyColumn, PhysicalType, Text, Type, Values, View, build_mask,
    build_pairwise_mask, to_float_sort_key,
};

pub fn compile_kernel(comparison: Comparison, arguments: &[Expr]) -> Kernel {
    if let Comparison::Distinct | Comparison::NotDistinct = comparison {
        let is_untyped = arguments.iter().any(|argument| argument.ty == Type::Null);
        let equality_kernel = (!is_untyped).then(|| compile_kernel(Comparison::Eq, arguments));
        return Box::new(move |operands| {
            let mut not_distinct = &operands.get_null_mask(0) & &operands.get_null_mask(1);
            if let Some(equality_kernel) = &equality_kernel {
                not_distinct |= &equality_kernel(operands)?.to_true_mask();
            }
            Ok(Column::new(if comparison == Comparison::Distinct { !&not_distinct } else { not_distinct }, None))
        });
    }
    match arguments[0].ty {
        Type::Interval => {
            Box::new(move |operands| Ok(operands.propagate_nulls(compare_intervals(comparison, operands))))
        }
        ty if ty.has_same_representation(arguments[1].ty) => Box::new(move |operands| {
            Ok(operands.propagate_nulls(compare_columns(comparison, &operands.values[0], &operands.values[1])))
        }),
        _ => mixed_compare::compile_kernel(comparison, arguments),
    }
}

/// Returns a kernel that tests whether an integer is in `range`.
pub fn compile_range_kernel(range: RangeInclusive<i64>) -> Kernel {
    Box::new(move |operands| Ok(operands.propagate_nulls(select_in_range(&operands.values[0], range.clone()))))
}

/// Returns whether `ordering`, the order of two non-NULL values, satisfies `comparison`.
#[inline]
pub fn is_satisfied(comparison: Comparison, ordering: Ordering) -> bool {
    match comparison {
        Comparison::Eq | Comparison::NotDistinct => ordering.is_eq(),
        Comparison::NotEq | Comparison::Distinct => ordering.is_ne(),
        Comparison::Lt => ordering.is_lt(),
        Comparison::LtEq => ordering.is_le(),
        Comparison::Gt => ordering.is_gt(),
        Comparison::GtEq => ordering.is_ge(),
    }
}

/// Returns the integers `x` for which `x comparison constant` is true. `comparison` is an ordering or an equality.
pub fn to_range(comparison: Comparison, constant: i64) -> RangeInclusive<i64> {
    let empty = RangeInclusive::new(i64::MAX, i64::MIN);
    match comparison {
        Comparison::Lt => constant.checked_sub(1).map_or(empty, |end| i64::MIN..=end),
        Comparison::LtEq => i64::MIN..=constant,
        Comparison::Gt => constant.checked_add(1).map_or(empty, |start| start..=i64::MAX),
        Comparison::GtEq => constant..=i64::MAX,
        _ => constant..=constant,
    }
}

/// Compares two columns of the same physical type, ignoring NULL masks. Either side may be a scalar.
pub fn compare_columns(comparison: Comparison, left: &LazyColumn, right: &LazyColumn) -> BooleanBuffer {
    match comparison {
        Comparison::Eq if left.len() < right.len() => compare_eq_or_lt(comparison, right, left),
        Comparison::Eq | Comparison::Lt => compare_eq_or_lt(comparison, left, right),
        Comparison::Gt => compare_eq_or_lt(Comparison::Lt, right, left),
        _ => !&compare_columns(comparison.negate(), left, right),
    }
}

/// Evaluates `=` or `<`, to which all other comparisons are reduced.
fn compare_eq_or_lt(comparison: Comparison, left: &LazyColumn, right: &LazyColumn) -> BooleanBuffer {
    let is_less = comparison == Comparison::Lt;
    if left.physical_type() == PhysicalType::Int {
        return match (left.len(), right.len()) {
            (_, 1) => select_in_range(left, to_range(comparison, right.get_decoded().as_ints()[0])),
            (1, _) => select_in_range(right, to_range(comparison.swap_operands(), left.get_decoded().as_ints()[0])),
            _ => compare_frame_of_reference(is_less, left, right).unwrap_or_else(|| {
                compare_by_key(is_less, left.get_decoded().as_ints(), right.get_decoded().as_ints(), |value| value)
            }),
        };
    }
    match (&left.get_decoded().values, &right.get_decoded().values) {
        (Values::Int128(left), Values::Int128(right)) => compare_by_key(is_less, left, right, |value| value),
        (Values::Float(left), Values::Float(right)) => compare_by_key(is_less, left, right, to_float_sort_key),
        (Values::Text(left), Values::Text(right)) if !is_less => select_equal_strings(left, right),
        (left, right) => BooleanBuffer::collect_bool(left.len().max(right.len()), |row| {
            is_satisfied(comparison, left.compare(row.min(left.len() - 1), right, row.min(right.len() - 1)))
        }),
    }
}

#[inline(always)]
fn compare_by_key<T: Copy, K: Ord + Copy>(
    is_less: bool,
    left: &[T],
    right: &[T],
    to_key: impl Fn(T) -> K + Copy,
) -> BooleanBuffer {
    match (left, right, is_less) {
        (_, &[b], true) => build_mask(left, move |a| to_key(a) < to_key(b)),
        (_, &[b], false) => build_mask(left, move |a| to_key(a) == to_key(b)),
        (&[a], _, _) => build_mask(right, move |b| to_key(a) < to_key(b)),
        (_, _, true) => build_pairwise_mask(left, right, move |a, b| to_key(a) < to_key(b)),
        (_, _, false) => build_pairwise_mask(left, right, move |a, b| to_key(a) == to_key(b)),
    }
}

/// Compares two frame-of-reference columns with 16-bit offsets, such as dates, without decoding them.
fn compare_frame_of_reference(is_less: bool, left: &LazyColumn, right: &LazyColumn) -> Option<BooleanBuffer> {
    let get_base = |column: &LazyColumn| match column.source().encoding {
        Encoding::FrameOfReference { base, offsets: Codes::U16(_), .. } => Some(base),
        _ => None,
    };
    let base_difference = get_base(right)?.saturating_sub(get_base(left)?).clamp(-1 << 17, 1 << 17) as i32;
    let get_offsets = |column: &LazyColumn| match column.gather_encoded().encoding {
        Encoding::FrameOfReference { offsets: Codes::U16(offsets), .. } => Some(offsets),
        _ => None,
    };
    let (left, right) = (get_offsets(left)?, get_offsets(right)?);
    Some(match is_less {
        true => build_pairwise_mask(&left, &right, move |a, b| i32::from(a) - i32::from(b) < base_difference),
        false => build_pairwise_mask(&left, &right, move |a, b| i32::from(a) - i32::from(b) == base_difference),
    })
}

/// Returns the mask of the rows of an integer column that are in `range`. A frame-of-reference column is not decoded,
/// and is not read at all if its bounds determine the result.
fn select_in_range(column: &LazyColumn, range: RangeInclusive<i64>) -> BooleanBuffer {
    let (mut min, mut max) = range.into_inner();
    if let Encoding::FrameOfReference { base, max_offset: span, .. } = column.source().encoding {
        let column_max = base + i64::from(span);
        (min, max) = (min.max(base), max.min(column_max));
        if min > max || (min, max) == (base, column_max) {
            return repeat_bit(min <= max, column.len());
        }
        if let Encoding::FrameOfReference { offsets, .. } = column.gather_encoded().encoding {
            return select_codes_in_range(&offsets, (min - base) as u32, (max - min) as u32);
        }
    }
    if min > max {
        return repeat_bit(false, column.len());
    }
    let width = max.abs_diff(min);
    build_mask(column.get_decoded().as_ints(), move |value| value.wrapping_sub(min) as u64 <= width)
}

/// Returns the mask of the `codes` in `min..=min + width`.
pub fn select_codes_in_range(codes: &Codes, min: u32, width: u32) -> BooleanBuffer {
    macro_rules! build_range_mask {
        ($codes:ident as $code_type:ty) => {{
            let Ok(min) = <$code_type>::try_from(min) else { return repeat_bit(false, codes.len()) };
            let width = width.min((<$code_type>::MAX - min).into()) as $code_type;
            build_mask($codes, move |code| code.wrapping_sub(min) <= width)
        }};
    }
    match codes {
        Codes::U8(codes) => build_range_mask!(codes as u8),
        Codes::U16(codes) => build_range_mask!(codes as u16),
        Codes::U32(codes) => build_mask(codes, move |code| code.wrapping_sub(min) <= width),
    }
}

/// Tests strings for equality. If all strings on one side are inline, comparing the views is sufficient.
fn select_equal_strings(left: &Text, right: &Text) -> BooleanBuffer {
    let views_equal = |a: [u64; 2], b: [u64; 2]| (a[0] ^ b[0]) | (a[1] ^ b[1]) == 0;
    match (bytemuck::cast_slice(left.views()), bytemuck::cast_slice(right.views())) {
        (views, &[constant]) if View(right.views()[0]).is_inline() => {
            build_mask(views, move |view| views_equal(view, constant))
        }
        (_, [_]) => BooleanBuffer::collect_bool(left.len(), |row| left.is_equal(row, right, 0)),
        (a, b) if left.buffers().is_empty() || right.buffers().is_empty() => build_pairwise_mask(a, b, views_equal),
        _ => BooleanBuffer::collect_bool(left.len(), |row| left.is_equal(row, right, row)),
    }
}

/// Compares intervals by total length, so that one day equals 24 hours.
fn compare_intervals(comparison: Comparison, operands: &Operands) -> BooleanBuffer {
    let to_lengths =
        |operand_index| Column::new(map_items(&operands.get_i128s(operand_index), Interval::get_total_micros), None);
    compare_columns(comparison, &to_lengths(0).into(), &to_lengths(1).into())
}
