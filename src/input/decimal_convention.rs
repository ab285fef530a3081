//! Resolves what a column's own values leave ambiguous, such as whether `1.234` is a fraction or a grouped integer.
//!
//! The table's other columns may decide, unless the file is comma-delimited. However, files with different delimiters
//! come from different programs, so within a glob one kind of file never decides for another.

use super::inference::{
    Conventions, DelimiterKind, FindingKind, InferredType, TypeOverrides, TypeStatistics, infer_type,
};
use super::inference_pass::{InferencePass, PendingColumn};
use super::reader::Reader;
use crate::runtime::Result;
use crate::table::parse::DecimalSeparator;

/// A column's type statistics, for each kind of delimiter among its files.
#[derive(Debug, Default)]
pub struct ColumnTypeStatistics(Vec<(DelimiterKind, TypeStatistics)>);

impl ColumnTypeStatistics {
    pub fn add(&mut self, reader: &dyn Reader, type_statistics: &TypeStatistics) {
        let delimiter = reader.get_delimiter_kind();
        match self.0.iter_mut().find(|(kind, _)| *kind == delimiter) {
            Some((_, totals)) => totals.merge(type_statistics),
            None => self.0.push((delimiter, type_statistics.clone())),
        }
    }

    pub fn merge_all(&self) -> TypeStatistics {
        let mut merged = TypeStatistics::default();
        self.0.iter().for_each(|(_, type_statistics)| merged.merge(type_statistics));
        merged
    }

    /// Returns the kind of delimiter, if all files have the same one.
    fn get_common_delimiter(&self) -> Option<DelimiterKind> {
        if let [(delimiter, _)] = self.0[..] { Some(delimiter) } else { None }
    }
}

pub struct DecimalConvention {
    /// The separator that the table's columns prove, if some required column depends on it.
    decimal_separator: Option<DecimalSeparator>,
}

impl DecimalConvention {
    pub fn infer(pass: &InferencePass, pending_columns: &[PendingColumn]) -> Result<Self> {
        let find_delimiter = |pending: &PendingColumn| {
            let delimiter = pending.type_statistics.get_common_delimiter().filter(|&kind| kind != DelimiterKind::Comma);
            delimiter.filter(|_| pending.type_statistics.merge_all().has_ambiguous_separator())
        };
        let point = Some(DecimalSeparator::Point);
        let decimal_separator = match pending_columns.iter().find_map(find_delimiter) {
            None => None,
            // If the first block confirms the default separator, the remaining blocks are not read.
            Some(DelimiterKind::Other) if pass.blocks.len() > 1 && find_proven_separator(pass, 1)? == point => point,
            Some(_) => find_proven_separator(pass, pass.blocks.len())?,
        };
        Ok(Self { decimal_separator })
    }

    pub fn infer_column_type(&self, statistics: &ColumnTypeStatistics, overrides: TypeOverrides) -> InferredType {
        let infer = |type_statistics: &TypeStatistics, delimiter, decimal_separator| {
            infer_type(type_statistics, overrides, Conventions { delimiter, decimal_separator, date_order: None })
        };
        if let [(delimiter, type_statistics)] = &statistics.0[..] {
            return infer(type_statistics, *delimiter, self.decimal_separator);
        }
        let combined = infer(&statistics.merge_all(), DelimiterKind::Other, None);
        if combined.format.ty.is_text() {
            return combined;
        }
        // Each kind of file must yield the same values on its own. The semicolon has no default separator.
        let has_comma = combined.format.decimal_separator == Some(DecimalSeparator::Comma);
        let infer_separately = |(delimiter, type_statistics): &(DelimiterKind, TypeStatistics)| {
            let is_contradicted = has_comma && type_statistics.has_ambiguous_separator();
            infer(type_statistics, if is_contradicted { DelimiterKind::Semicolon } else { *delimiter }, None)
        };
        let is_ambiguous = |inferred: &InferredType| {
            use FindingKind::{AmbiguousDateOrder, AmbiguousDecimalSeparator, UnprovenDecimalComma};
            inferred.findings.iter().any(|finding| {
                matches!(finding.kind, AmbiguousDecimalSeparator | UnprovenDecimalComma | AmbiguousDateOrder)
            })
        };
        statistics.0.iter().map(infer_separately).find(is_ambiguous).unwrap_or(combined)
    }
}

/// Returns the decimal separator that the first `block_count` blocks prove, unless none is proven or columns disagree.
/// It reads all columns, including those that the query does not use.
fn find_proven_separator(pass: &InferencePass, block_count: usize) -> Result<Option<DecimalSeparator>> {
    let columns: Vec<usize> = (0..pass.file_set.columns.len()).collect();
    let (_, pending_columns) =
        InferencePass { blocks: &pass.blocks[..block_count], cache_policy: None, ..*pass }.infer_blocks(&columns)?;
    let mut separators: Vec<_> = pending_columns
        .iter()
        .filter_map(|pending| pending.type_statistics.merge_all().find_proven_separator())
        .collect();
    separators.dedup();
    Ok(if let [separator] = separators[..] { Some(separator) } else { None })
}
