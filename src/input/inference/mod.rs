//! Infers the type of a column of raw text fields, and converts the fields to values.
//!
//! A type applies to a whole column, but blocks are read in parallel and, if possible, only once. So [`infer_chunk`]
//! types each block independently: it yields [`TypeStatistics`], and values under the [`ParseFormat`] that those
//! statistics suggest. [`infer_type`] then decides the column's type from the merged statistics. A block whose format
//! differs is [widened](widen) if that is exact, and otherwise [converted](convert_fields) again.
//!
//! Common representations are parsed by SIMD kernels, which produce a [`KernelOutput`]. Fields that a kernel rejects
//! fall back to the scalar parsers.

mod collector;
mod conventions;
mod convert;
mod date_shape;
mod dates;
mod decision;
mod finding;
mod kernel;
mod null_tokens;
mod number_statistics;
mod numbers;
mod planes;
mod sum;
#[cfg(test)]
mod tests;
mod text;
mod text_markers;
mod tokens;
mod type_statistics;
pub mod widen;

pub use conventions::{Conventions, DelimiterKind};
pub use convert::ConvertedChunk;
pub use decision::{InferredType, ParseFormat, infer_type};
pub use finding::{Finding, FindingKind};
pub use null_tokens::is_null_token;
pub use sum::NumberSum;
pub use type_statistics::{CellPosition, TypeStatistics};

use self::kernel::KernelOutput;
use super::raw_fields::RawFields;
use crate::table::parse::{DateOrder, DecimalSeparator};
use crate::table::{Encoded, Type};

/// The user's overrides of type inference for one column.
#[derive(Debug, Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct TypeOverrides {
    pub ty: Option<Type>,
    pub decimal_separator: Option<DecimalSeparator>,
    pub date_order: Option<DateOrder>,
}

/// One column of one block, typed independently of the other blocks.
#[derive(Debug)]
pub struct InferredChunk {
    pub type_statistics: TypeStatistics,
    pub format: ParseFormat,
    pub converted: ConvertedChunk,
}

/// Infers a type for `fields` of block `block_index`, and converts them. Values are returned only if `keep_values`.
pub fn infer_chunk(
    fields: RawFields,
    block_index: usize,
    overrides: TypeOverrides,
    keep_values: bool,
) -> InferredChunk {
    if overrides.ty.is_some_and(Type::is_text) {
        let converted = text::convert_text(fields, keep_values);
        return InferredChunk { type_statistics: TypeStatistics::default(), format: ParseFormat::TEXT, converted };
    }
    let scan = KernelOutput::from_detected_kernel(fields, overrides.decimal_separator);
    let mut type_statistics = collector::collect_type_statistics(fields, block_index, &scan, overrides);
    let format = infer_type(&type_statistics, TypeOverrides { ty: None, ..overrides }, Conventions::OPTIMISTIC).format;
    if !format.ty.is_text()
        && let Ok(column) = convert::convert_scanned(fields, scan, format)
    {
        return InferredChunk { type_statistics, format, converted: ConvertedChunk::from_column(column, keep_values) };
    }
    // Markers are rare, and it is faster to rule them out in the converted text than in the fields.
    let markers = &mut type_statistics.markers;
    let verbatim = markers.to_rewrites().is_empty().then(|| text::convert_text(fields, keep_values));
    if verbatim.as_ref().and_then(|verbatim| verbatim.values.as_ref()).is_none_or(text_markers::may_contain_markers) {
        markers.observe_fields(fields, block_index);
    }
    let format = ParseFormat { text_rewrites: markers.to_rewrites(), ..ParseFormat::TEXT };
    let converted = verbatim
        .filter(|_| format.text_rewrites.is_empty())
        .unwrap_or_else(|| rewrite_text(fields, format, keep_values));
    InferredChunk { type_statistics, format, converted }
}

fn rewrite_text(fields: RawFields, format: ParseFormat, keep_values: bool) -> ConvertedChunk {
    format.text_rewrites.apply(fields, |fields| text::convert_text(fields, keep_values))
}

/// Converts `fields` with a known `format`. The error is the row index of a value that cannot be converted.
pub fn convert_fields(fields: RawFields, format: ParseFormat, keep_values: bool) -> Result<ConvertedChunk, usize> {
    if format.ty.is_text() {
        return Ok(rewrite_text(fields, format, keep_values));
    }
    convert::convert_scanned(fields, KernelOutput::from_format(fields, format), format)
        .map(|column| ConvertedChunk::from_column(column, keep_values))
}

/// Like [`convert_fields`], but computes no statistics, and returns `None` on failure.
pub fn parse_values(fields: RawFields, format: ParseFormat) -> Option<Encoded> {
    if format.ty.is_text() {
        return rewrite_text(fields, format, true).values;
    }
    convert::convert_scanned(fields, KernelOutput::from_format(fields, format), format).ok().map(Encoded::encode)
}
