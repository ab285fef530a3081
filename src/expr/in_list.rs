//! The kernel for IN with a list of constants. Uses one comparison per value, a bitmap or a hash set, depending on the
//! length and range of the list.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use hashbrown::HashSet;

use super::compare;
use super::loops::repeat_bit;
use super::operands::Kernel;
use crate::plan::Comparison;
use crate::table::{Codes, Column, LazyColumn, PhysicalType, Value, Values, View, build_mask, to_float_sort_key};
use crate::with_codes;

/// Up to this many vectorized comparison passes are faster than one pass of lookups.
const MAX_PASSES: usize = 4;
/// Integers with a smaller range than this are stored as a bitmap, which then fits the L2 cache.
const MAX_BITMAP_SPAN: u64 = 1 << 22;

enum ValueSet {
    Linear(Vec<LazyColumn>),
    /// One bit per integer from `min` upwards, followed by a clear sentinel bit for all out-of-range values.
    Bitmap {
        min: i64,
        bits: BooleanBuffer,
    },
    /// `fixed_width` has the bit patterns of numbers and the views of inline strings.
    Hashed {
        fixed_width: HashSet<u128>,
        long_strings: HashSet<Box<[u8]>>,
    },
}

pub fn compile_kernel(list: &[Value]) -> Kernel {
    let (values, has_null) = match list {
        [values @ .., Value::Null] => (values, true),
        values => (values, false),
    };
    let set = ValueSet::new(values);
    Box::new(move |operands| {
        let matches = set.select_members(&operands.values[0]);
        let validity = has_null.then(|| NullBuffer::new(matches.clone()));
        Ok(Column::new(matches, NullBuffer::union(operands.combine_validity().as_ref(), validity.as_ref())))
    })
}

impl ValueSet {
    fn new(values: &[Value]) -> Self {
        if values.len() <= MAX_PASSES {
            return Self::Linear(
                values.iter().map(|value| Column::repeat(get_physical_type(value), value, 1).into()).collect(),
            );
        }
        if let [Value::Int(min), .., Value::Int(max)] = *values
            && max.abs_diff(min) < MAX_BITMAP_SPAN
        {
            let mut bits = BooleanBufferBuilder::new(0);
            bits.append_n(max.abs_diff(min) as usize + 2, false);
            for value in Column::from_values(PhysicalType::Int, values).as_ints() {
                bits.set_bit(value.abs_diff(min) as usize, true);
            }
            return Self::Bitmap { min, bits: bits.finish() };
        }
        let (mut fixed_width, mut long_strings) = (HashSet::new(), HashSet::new());
        for value in values {
            match value {
                Value::Text(text) if text.len() > View::MAX_INLINE_LEN => long_strings.insert(text.as_bytes().into()),
                Value::Text(text) => fixed_width.insert(View::new(text.as_bytes(), 0, 0).0),
                Value::Int(value) => fixed_width.insert(*value as u128),
                Value::Int128(value) => fixed_width.insert(*value as u128),
                Value::Float(value) => fixed_width.insert(to_float_sort_key(*value) as u128),
                Value::Bool(_) | Value::Null => unreachable!("a BOOLEAN list has at most MAX_PASSES values"),
            };
        }
        Self::Hashed { fixed_width, long_strings }
    }

    fn select_members(&self, column: &LazyColumn) -> BooleanBuffer {
        match self {
            Self::Linear(values) => {
                let gathered = LazyColumn::from(column.gather_encoded());
                let masks = values.iter().map(|value| compare::compare_columns(Comparison::Eq, &gathered, value));
                masks.reduce(|union, mask| &union | &mask).unwrap_or_else(|| repeat_bit(false, column.len()))
            }
            Self::Bitmap { min, bits } => {
                let (bytes, sentinel_index) = (bits.values(), bits.len() as u64 - 1);
                build_mask(column.get_decoded().as_ints(), |value| {
                    let bit = (value.wrapping_sub(*min) as u64).min(sentinel_index) as usize;
                    bytes[bit / 8] >> (bit % 8) & 1 == 1
                })
            }
            Self::Hashed { fixed_width, long_strings } => {
                let values = &column.get_decoded().values;
                BooleanBuffer::collect_bool(values.len(), |row| match values {
                    Values::Text(text) if !View(text.views()[row]).is_inline() => {
                        long_strings.contains(text.get_bytes(row))
                    }
                    Values::Text(text) => fixed_width.contains(&text.views()[row]),
                    Values::Int(values) => fixed_width.contains(&(values[row] as u128)),
                    Values::Int128(values) => fixed_width.contains(&(values[row] as u128)),
                    Values::Float(values) => fixed_width.contains(&(to_float_sort_key(values[row]) as u128)),
                    Values::Bool(_) => unreachable!("a BOOLEAN list has at most MAX_PASSES values"),
                })
            }
        }
    }
}

fn get_physical_type(value: &Value) -> PhysicalType {
    match value {
        Value::Null | Value::Bool(_) => PhysicalType::Bool,
        Value::Int(_) => PhysicalType::Int,
        Value::Int128(_) => PhysicalType::Int128,
        Value::Float(_) => PhysicalType::Float,
        Value::Text(_) => PhysicalType::Text,
    }
}

/// Returns `bits[code]` for each of `codes`.
pub fn gather_bits(bits: &BooleanBuffer, codes: &Codes) -> BooleanBuffer {
    if !bits.has_false() {
        return repeat_bit(true, codes.len());
    }
    if bits.set_slices().nth(MAX_PASSES).is_none() {
        let runs = bits.set_slices();
        let masks =
            runs.map(|(start, end)| compare::select_codes_in_range(codes, start as u32, (end - 1 - start) as u32));
        return masks.reduce(|union, mask| &union | &mask).unwrap_or_else(|| repeat_bit(false, codes.len()));
    }
    let table: Vec<bool> = bits.iter().collect();
    with_codes!(codes, codes => build_mask(codes, |code| table[code as usize]))
}
