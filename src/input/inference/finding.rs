//! The results of type inference that are reported to the user.

use super::type_statistics::CellPosition;
use crate::table::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    /// The cell that serves as an example, if there is one.
    pub position: CellPosition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FindingKind {
    // Notes: a value was rewritten.
    /// Numbers were parsed from values with a currency, thousands separators, a plus sign or similar formatting.
    FormattedNumbers,
    /// A decimal comma was assumed because another column has one, although the delimiter does not suggest it.
    CommaFromOtherColumn,
    /// A token that could have another meaning, such as `-`, was read as NULL.
    TokenAsNull,
    TextFormula,
    /// The column is text, because it has no number or date to show that a token such as `NA` means NULL.
    OnlyNullTokens,

    // Warnings: the other choice would give another result.
    /// The column was read with a decimal point, although its values suggest a decimal comma.
    AssumedDecimalPoint,
    /// The column is text, because this many values are not numbers.
    NonNumericValues(usize),
    NonDateValues(usize),
    /// The column would have this type, but the file stores some of its values as strings.
    StoredAsString(Type),
    MixedDecimalSeparators,
    MixedDateOrders,
    MixedTimeZones,
    AmbiguousDecimalSeparator,
    UnprovenDecimalComma,
    AmbiguousDateOrder,
    TwoDigitYears,
    InexactAsDouble,
    TooManyDigits,
}

impl FindingKind {
    pub fn at(self, position: CellPosition) -> Finding {
        Finding { kind: self, position }
    }

    /// Returns the finding for `position`, or `None` if there is no such cell.
    pub fn if_at(self, position: CellPosition) -> Option<Finding> {
        position.is_some().then(|| self.at(position))
    }
}
