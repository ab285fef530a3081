//! Normalizes join keys of any type and column count to one `u64` per row.
//!
//! If the value ranges of the build side's key columns fit in 63 bits together, the normalized key is exact: a
//! mixed-radix number whose digits are offsets from each column's minimum. It then sorts like the original key, and a
//! probe row outside the build side's range is rejected immediately. Otherwise the normalized key is a hash, and
//! candidate pairs must be verified against the key columns.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{BUILD, PROBE, RowPairs};
use crate::runtime::cpu::{map_items, run_vectorized};
use crate::runtime::{Context, Result, parallel};
use crate::table::sort::Ordinals;
use crate::table::{
    BATCH_ROWS, Batch, Column, Encoded, Encoding, LazyColumn, PhysicalType, SelectionVector, Type, Values,
    find_int_range, format, hash,
};

/// The normalized key of a row that cannot match any other.
pub(super) const UNMATCHABLE_KEY: u64 = u64::MAX;

/// An equality between a build column and a probe column that have the same physical representation.
#[derive(Debug, Clone, Copy)]
pub struct KeyColumns {
    pub columns: [usize; 2],
    pub ty: Type,
    pub nulls_match: bool,
}

/// Computes normalized keys for both sides of a join, with an encoding derived from the build side's values.
#[derive(Clone)]
pub struct KeyEncoder {
    keys: Vec<KeyColumns>,
    build_side: Batch,
    /// One range per key column, or `None` if normalized keys are hashes.
    ranges: Option<Vec<KeyRange>>,
    /// Whether the [collision-resistant hash](hash::hash_rows_with_siphash) is used.
    is_hardened: bool,
}

/// A range of `value_count` ordinals from `min`, in steps of 2^`shift`; short strings leave their low bits unused.
/// If NULLs match each other, NULL is encoded as the digit `value_count`.
#[derive(Clone, Copy)]
struct KeyRange {
    min: i64,
    shift: u32,
    value_count: u64,
}

impl KeyRange {
    /// Returns `None` if a non-NULL value has no ordinal, or if the size of the range overflows `u64`.
    fn from_column(column: &LazyColumn, context: &Context) -> Result<Option<Self>> {
        if let (&Encoding::FrameOfReference { base, max_offset: span, .. }, None) =
            (&column.source().encoding, column.selection())
        {
            return Ok(Some(Self { min: base, shift: 0, value_count: u64::from(span) + 1 }));
        }
        let compute_slice_range = |slice: Batch| {
            context.check_cancelled()?;
            let ordinals = Ordinals::from_column(slice.get_column(0));
            let has_all_ordinals = ordinals.missing_count() == slice.get_column(0).null_count();
            let used_bits = ordinals.ordinals.iter().fold(0, |bits, ordinal| bits | ordinal);
            let range = || find_int_range(&ordinals.ordinals, ordinals.validity.as_ref());
            Ok(has_all_ordinals.then(|| range().map(|(min, max)| (min, max, used_bits))))
        };
        // Long strings usually occur in the first rows, so checking those first avoids a full scan.
        let batch = Batch::new([column.clone()], column.len());
        if compute_slice_range(batch.slice(0, batch.row_count().min(BATCH_ROWS / 8)))?.is_none() {
            return Ok(None);
        }
        let ranges: Option<Vec<_>> =
            parallel::map_each(batch.iter_slices(), compute_slice_range)?.into_iter().collect();
        let Some(ranges) = ranges else { return Ok(None) };
        Ok(match ranges.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1), a.2 | b.2)) {
            Some((min, max, used_bits)) => {
                let shift = used_bits.trailing_zeros() % 64;
                (max.abs_diff(min) >> shift).checked_add(1).map(|value_count| Self { min, shift, value_count })
            }
            None => Some(Self { min: 0, shift: 0, value_count: 0 }),
        })
    }

    fn compute_radix(self, key: &KeyColumns) -> u64 {
        self.value_count.saturating_add(key.nulls_match.into())
    }

    #[inline(always)]
    fn encode_digit(self, ordinal: i64) -> u64 {
        // The rotation moves the low bits to the top, so an ordinal between two steps falls out of range.
        let offset = (ordinal.wrapping_sub(self.min) as u64).rotate_right(self.shift);
        if offset < self.value_count { offset } else { UNMATCHABLE_KEY }
    }

    fn encode_digits(self, key: &KeyColumns, column: &LazyColumn) -> Vec<u64> {
        if let Encoding::FrameOfReference { .. } = column.source().encoding
            && let Encoded { encoding: Encoding::FrameOfReference { base, offsets, .. }, nulls } =
                column.gather_encoded()
        {
            let mut digits = offsets.map(move |offset| self.encode_digit(base + i64::from(offset)));
            fill_invalid_rows(
                &mut digits,
                nulls.as_ref(),
                if key.nulls_match { self.value_count } else { UNMATCHABLE_KEY },
            );
            return digits;
        }
        encode_column(column, |column| {
            let Ordinals { ordinals, validity } = Ordinals::from_column(column);
            let mut digits = map_items(&ordinals, move |ordinal| self.encode_digit(ordinal));
            fill_invalid_rows(&mut digits, validity.as_ref(), UNMATCHABLE_KEY);
            fill_invalid_rows(&mut digits, column.nulls.as_ref().filter(|_| key.nulls_match), self.value_count);
            digits
        })
    }
}

/// Writes `normalized_key` to every row that `validity` marks as invalid.
fn fill_invalid_rows(normalized_keys: &mut [u64], validity: Option<&NullBuffer>, normalized_key: u64) {
    validity
        .into_iter()
        .for_each(|validity| (!validity.inner()).set_indices().for_each(|row| normalized_keys[row] = normalized_key));
}

/// Applies `encode` to `column`. Dictionary-encoded text without NULLs is encoded once per dictionary entry.
fn encode_column(column: &LazyColumn, encode: impl Fn(&Column) -> Vec<u64>) -> Vec<u64> {
    match (column.physical_type() == PhysicalType::Text).then(|| column.try_as_dictionary()).flatten() {
        Some((values, codes, None)) => {
            let encoded_dictionary = encode(&Column::new(values, None));
            codes.map(|code| encoded_dictionary[code as usize])
        }
        _ => encode(column.get_decoded()),
    }
}

impl KeyEncoder {
    pub fn new(keys: Vec<KeyColumns>, build_side: &Batch, context: &Context) -> Result<Self> {
        let ranges = keys.iter().map(|key| KeyRange::from_column(&build_side.columns()[key.columns[BUILD]], context));
        let ranges: Option<Vec<KeyRange>> = ranges.collect::<Result<_>>()?;
        let mut encoder = Self { keys, build_side: build_side.clone(), ranges, is_hardened: false };
        if encoder.compute_domain_size().is_none() {
            encoder.ranges = None;
        }
        Ok(encoder)
    }

    pub(super) fn to_hardened(&self) -> Self {
        Self { is_hardened: true, ..self.clone() }
    }

    pub(super) fn is_hardened(&self) -> bool {
        self.is_hardened
    }

    pub(super) fn build_side(&self) -> &Batch {
        &self.build_side
    }

    /// Returns the exclusive upper bound of the normalized keys, or `None` if they are hashes.
    pub(super) fn compute_domain_size(&self) -> Option<u64> {
        let mut radices =
            self.ranges.as_ref()?.iter().zip(&self.keys).map(|(range, key)| range.compute_radix(key).max(1));
        radices.try_fold(1u64, u64::checked_mul).filter(|&domain_size| domain_size <= 1 << 63)
    }

    /// Returns `self` if normalized keys are hashes, and so need verification.
    pub(super) fn as_inexact(&self) -> Option<&Self> {
        self.ranges.is_none().then_some(self)
    }

    /// Returns the normalized key, or [`UNMATCHABLE_KEY`], for each row of `batch`. `side` is [`BUILD`] or [`PROBE`].
    pub(super) fn normalize_keys(&self, side: usize, batch: &Batch) -> Vec<u64> {
        let column = |key: &KeyColumns| &batch.columns()[key.columns[side]];
        let Some(ranges) = &self.ranges else {
            let mut normalized_keys = match &self.keys[..] {
                keys if self.is_hardened => {
                    hash::hash_rows_with_siphash(keys.iter().map(|key| column(key).get_decoded()), batch.row_count())
                }
                [key] => encode_column(column(key), |column| hash::hash_rows([column], column.len())),
                keys => hash::hash_rows(keys.iter().map(|key| column(key).get_decoded()), batch.row_count()),
            };
            normalized_keys.iter_mut().for_each(|normalized_key| *normalized_key >>= 1);
            for key in self.keys.iter().filter(|key| !key.nulls_match) {
                fill_invalid_rows(&mut normalized_keys, column(key).gather_nulls().as_ref(), UNMATCHABLE_KEY);
            }
            return normalized_keys;
        };
        let mut key_digits = self
            .keys
            .iter()
            .zip(ranges)
            .map(|(key, range)| (range.compute_radix(key), range.encode_digits(key, column(key))));
        let mut normalized_keys = key_digits.next().map_or_else(|| vec![0; batch.row_count()], |(_, digits)| digits);
        for (radix, digits) in key_digits {
            run_vectorized(
                #[inline(always)]
                || {
                    for (normalized_key, &digit) in normalized_keys.iter_mut().zip(&digits) {
                        let combined = normalized_key.wrapping_mul(radix).wrapping_add(digit);
                        *normalized_key = if *normalized_key == UNMATCHABLE_KEY || digit == UNMATCHABLE_KEY {
                            UNMATCHABLE_KEY
                        } else {
                            combined
                        };
                    }
                },
            );
        }
        normalized_keys
    }

    /// Keeps the `pairs` whose key columns are equal, which removes hash collisions.
    pub(super) fn verify_pairs(&self, probe: &Batch, pairs: RowPairs) -> RowPairs {
        self.keys.iter().fold(pairs, |pairs, key| {
            let build_keys =
                self.build_side.project(&[key.columns[BUILD]]).take(SelectionVector::new(pairs.build.clone()));
            let equal_mask =
                compute_equal_mask(build_keys.get_column(0), probe.get_column(key.columns[PROBE]), &pairs.probe);
            pairs.filter(&equal_mask)
        })
    }

    /// Formats the key of `row` for display.
    pub fn format_key(&self, side: usize, batch: &Batch, row: usize) -> String {
        let row = batch.slice(row, 1);
        let format_key_column = |key: &KeyColumns| match row.get_column(key.columns[side]).get_value(0) {
            value if value.is_null() => "NULL".to_owned(),
            value => format::format_value(&value, key.ty),
        };
        match &self.keys[..] {
            [key] => format_key_column(key),
            keys => format!("({})", keys.iter().map(format_key_column).collect::<Vec<_>>().join(", ")),
        }
    }
}

/// Returns a mask whose bit `i` is set if `build[i]` equals `probe[probe_rows[i]]`. NULL equals NULL.
fn compute_equal_mask(build: &Column, probe: &Column, probe_rows: &[u32]) -> BooleanBuffer {
    let probe_row = |index: usize| probe_rows[index] as usize;
    let values_equal = match (&build.values, &probe.values) {
        (Values::Int(a), Values::Int(b)) => {
            BooleanBuffer::collect_bool(probe_rows.len(), |index| a[index] == b[probe_row(index)])
        }
        (Values::Text(a), Values::Text(b)) => BooleanBuffer::collect_bool(probe_rows.len(), |index| {
            a.prefetch_ahead(index);
            a.is_equal(index, b, probe_row(index))
        }),
        (a, b) => BooleanBuffer::collect_bool(probe_rows.len(), |index| a.compare(index, b, probe_row(index)).is_eq()),
    };
    if build.nulls.is_none() && probe.nulls.is_none() {
        return values_equal;
    }
    BooleanBuffer::collect_bool(probe_rows.len(), |index| {
        match (build.is_null(index), probe.is_null(probe_row(index))) {
            (false, false) => values_equal.value(index),
            (a, b) => a == b,
        }
    })
}
