//! Flat (decoded) columns, which are the input and output of kernels.

use std::cmp::Ordering;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::{PhysicalType, Text, Value, to_float_sort_key};
use crate::runtime::cpu::prefetch;

/// Values of one [`PhysicalType`]. Clones and slices share the underlying buffers.
#[derive(Debug, Clone)]
pub enum Values {
    Bool(BooleanBuffer),
    Int(ScalarBuffer<i64>),
    Int128(ScalarBuffer<i128>),
    Float(ScalarBuffer<f64>),
    Text(Text),
}

/// Values with a validity bitmap. The slot of a NULL row contains a well-formed but unspecified value.
#[derive(Debug, Clone)]
pub struct Column {
    pub(crate) values: Values,
    pub(crate) nulls: Option<NullBuffer>,
}

/// Returns `items[row]` for each `row` in `row_indices`.
#[inline]
pub fn gather<T: Copy, R: Copy + Into<u32>>(items: &[T], row_indices: &[R]) -> Vec<T> {
    /// Above this size, reads from `items` are likely to miss the L2 cache.
    const MAX_CACHED_BYTES: usize = 256 << 10;
    /// The prefetch distance in rows. Without prefetching, a core overlaps far fewer cache misses than it could.
    const PREFETCH_DISTANCE: usize = 64;
    let get_item = |&row: &R| items[row.into() as usize];
    if size_of_val(items) <= MAX_CACHED_BYTES || row_indices.len() < PREFETCH_DISTANCE {
        return row_indices.iter().map(get_item).collect();
    }
    let mut gathered = Vec::with_capacity(row_indices.len());
    gathered.extend(row_indices.iter().zip(&row_indices[PREFETCH_DISTANCE..]).map(|(row, &prefetch_row)| {
        prefetch(items, prefetch_row.into() as usize);
        get_item(row)
    }));
    gathered.extend(row_indices[gathered.len()..].iter().map(get_item));
    gathered
}

pub(super) fn gather_bits<R: Copy + Into<u32>>(bits: &BooleanBuffer, row_indices: &[R]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(row_indices.len(), |index| bits.value(row_indices[index].into() as usize))
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Bool(values) => values.len(),
            Self::Int(values) => values.len(),
            Self::Int128(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Text(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn physical_type(&self) -> PhysicalType {
        match self {
            Self::Bool(_) => PhysicalType::Bool,
            Self::Int(_) => PhysicalType::Int,
            Self::Int128(_) => PhysicalType::Int128,
            Self::Float(_) => PhysicalType::Float,
            Self::Text(_) => PhysicalType::Text,
        }
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        match self {
            Self::Bool(values) => Self::Bool(values.slice(start, len)),
            Self::Int(values) => Self::Int(values.slice(start, len)),
            Self::Int128(values) => Self::Int128(values.slice(start, len)),
            Self::Float(values) => Self::Float(values.slice(start, len)),
            Self::Text(text) => Self::Text(text.with_views(text.views().slice(start, len))),
        }
    }

    pub(crate) fn take<R: Copy + Into<u32>>(&self, row_indices: &[R]) -> Self {
        match self {
            Self::Bool(values) => Self::Bool(gather_bits(values, row_indices)),
            Self::Int(values) => gather(values, row_indices).into(),
            Self::Int128(values) => gather(values, row_indices).into(),
            Self::Float(values) => gather(values, row_indices).into(),
            Self::Text(text) => Self::Text(text.with_views(gather(text.views(), row_indices))),
        }
    }

    pub fn get_value(&self, row: usize) -> Value {
        match self {
            Self::Bool(values) => Value::Bool(values.value(row)),
            Self::Int(values) => Value::Int(values[row]),
            Self::Int128(values) => Value::Int128(values[row]),
            Self::Float(values) => Value::Float(values[row]),
            Self::Text(text) => text.get_str(row).into(),
        }
    }

    /// Compares `row` with `other_row` of `other`, which must have the same physical type, in the order of [`Value`].
    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.value(row).cmp(&b.value(other_row)),
            (Self::Int(a), Self::Int(b)) => a[row].cmp(&b[other_row]),
            (Self::Int128(a), Self::Int128(b)) => a[row].cmp(&b[other_row]),
            (Self::Float(a), Self::Float(b)) => to_float_sort_key(a[row]).cmp(&to_float_sort_key(b[other_row])),
            (Self::Text(a), Self::Text(b)) => a.compare(row, b, other_row),
            _ => unreachable!("compared {:?} with {:?}", self.physical_type(), other.physical_type()),
        }
    }

    /// Returns the size of these values, excluding the parts of shared buffers that they do not reference.
    pub fn size_bytes(&self) -> usize {
        match self {
            Self::Bool(values) => values.len().div_ceil(8),
            Self::Int(_) | Self::Float(_) => 8 * self.len(),
            Self::Int128(_) => 16 * self.len(),
            Self::Text(text) => 16 * text.len() + text.count_non_inline_bytes(),
        }
    }
}

/// Implements the conversion from a native buffer to [`Values`], and the typed accessor on [`Column`].
macro_rules! impl_values_conversions {
    ($variant:ident, $owned:ty, $accessor:ident -> $borrowed:ty) => {
        impl From<$owned> for Values {
            fn from(values: $owned) -> Self {
                Self::$variant(values.into())
            }
        }

        impl Column {
            /// Returns the typed values. Panics if the column has another physical type, which the plan rules out.
            #[inline]
            #[track_caller]
            pub(crate) fn $accessor(&self) -> &$borrowed {
                match &self.values {
                    Values::$variant(values) => values,
                    other => unreachable!("expected {:?}, got {:?}", PhysicalType::$variant, other.physical_type()),
                }
            }
        }
    };
}

impl_values_conversions!(Bool, BooleanBuffer, as_bools -> BooleanBuffer);
impl_values_conversions!(Int, Vec<i64>, as_ints -> [i64]);
impl_values_conversions!(Int128, Vec<i128>, as_int128s -> [i128]);
impl_values_conversions!(Float, Vec<f64>, as_floats -> [f64]);
impl_values_conversions!(Text, Text, as_text -> Text);

impl Column {
    pub(crate) fn new(values: impl Into<Values>, nulls: Option<NullBuffer>) -> Self {
        Self { values: values.into(), nulls: nulls.filter(|nulls| nulls.null_count() > 0) }
    }

    /// Builds a column from `values`, each of which must be NULL or of `physical_type`.
    pub(crate) fn from_values(physical_type: PhysicalType, values: &[Value]) -> Self {
        macro_rules! unwrap_values {
            ($pattern:pat => $value:expr) => {
                values.iter().map(|value| match value {
                    $pattern => $value,
                    Value::Null => Default::default(),
                    other => unreachable!("{other:?} in a column of {physical_type:?}"),
                })
            };
        }
        let typed_values: Values = match physical_type {
            PhysicalType::Bool => unwrap_values!(Value::Bool(value) => *value).collect::<BooleanBuffer>().into(),
            PhysicalType::Int => unwrap_values!(Value::Int(value) => *value).collect::<Vec<_>>().into(),
            PhysicalType::Int128 => unwrap_values!(Value::Int128(value) => *value).collect::<Vec<_>>().into(),
            PhysicalType::Float => unwrap_values!(Value::Float(value) => *value).collect::<Vec<_>>().into(),
            PhysicalType::Text => unwrap_values!(Value::Text(value) => &**value).collect::<Text>().into(),
        };
        Self::new(typed_values, Some(values.iter().map(|value| !value.is_null()).collect()))
    }

    pub(crate) fn repeat(physical_type: PhysicalType, value: &Value, row_count: usize) -> Self {
        let single_row = Self::from_values(physical_type, std::slice::from_ref(value));
        Self::new(
            single_row.values.take(&vec![0u8; row_count]),
            value.is_null().then(|| NullBuffer::new_null(row_count)),
        )
    }

    pub(crate) fn new_null(physical_type: PhysicalType, row_count: usize) -> Self {
        Self::repeat(physical_type, &Value::Null, row_count)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn null_count(&self) -> usize {
        self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }

    pub fn get_value(&self, row: usize) -> Value {
        if self.is_null(row) { Value::Null } else { self.values.get_value(row) }
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        Self::new(self.values.slice(start, len), self.nulls.as_ref().map(|nulls| nulls.slice(start, len)))
    }

    pub(crate) fn take<R: Copy + Into<u32>>(&self, row_indices: &[R]) -> Self {
        Self::new(
            self.values.take(row_indices),
            self.nulls.as_ref().map(|nulls| gather_bits(nulls.inner(), row_indices).into()),
        )
    }

    /// Returns a mask of the rows of a boolean column that are TRUE, treating NULL as false.
    pub(crate) fn to_true_mask(&self) -> BooleanBuffer {
        self.nulls.as_ref().map_or_else(|| self.as_bools().clone(), |nulls| self.as_bools() & nulls.inner())
    }
}
