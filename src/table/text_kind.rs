//! What type inference found in a text column, so that quantities are never ordered as text.

use super::parse::DateOrder::{self, DayFirst, MonthFirst};
use super::parse::DecimalSeparator::{self, Comma, Point};

/// The content of a text column. It affects ordering, arithmetic and casts, but not equality with other text.
///
/// A value is conforming if it parses as its kind describes. ORDER BY sorts conforming values by value and the others
/// last. The exceptions are [`Self::Quantities`] and [`Self::UnparsedDates`], whose non-conforming values usually have
/// an order that is unknown: ordering one that has a digit is an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum TextKind {
    Plain,
    /// Mostly numbers.
    Numbers(DecimalSeparator),
    /// Numbers with units, flags or several currencies, or numbers whose decimal separator is unknown (`None`).
    Quantities(Option<DecimalSeparator>),
    /// Mostly dates or timestamps.
    Dates(DateOrder),
    /// Mostly times of day or durations.
    Times,
    /// Dates or times whose format is ambiguous or unknown, such as `03/04/2026` and `Jan-26`.
    UnparsedDates,
}

/// The name of each kind in file metadata.
const NAMES: [(TextKind, &str); 9] = [
    (TextKind::Numbers(Point), "numbers"),
    (TextKind::Numbers(Comma), "numbers with a decimal comma"),
    (TextKind::Quantities(Some(Point)), "quantities"),
    (TextKind::Quantities(Some(Comma)), "quantities with a decimal comma"),
    (TextKind::Quantities(None), "ambiguous numbers"),
    (TextKind::Dates(DayFirst), "dates"),
    (TextKind::Dates(MonthFirst), "month-first dates"),
    (TextKind::Times, "times"),
    (TextKind::UnparsedDates, "unparsed dates"),
];

impl TextKind {
    pub fn is_date_like(self) -> bool {
        matches!(self, Self::Dates(_) | Self::UnparsedDates)
    }

    pub fn is_number_like(self) -> bool {
        matches!(self, Self::Numbers(_) | Self::Quantities(_))
    }

    /// Returns whether ORDER BY accepts every value.
    pub fn is_orderable(self) -> bool {
        !matches!(self, Self::Quantities(_) | Self::UnparsedDates)
    }

    /// Returns the decimal separator of number-like text, if it is known.
    pub fn get_decimal_separator(self) -> Option<DecimalSeparator> {
        match self {
            Self::Numbers(decimal_separator) => Some(decimal_separator),
            Self::Quantities(decimal_separator) => decimal_separator,
            _ => None,
        }
    }

    /// Returns the kind of a column that has the values of both `self` and `other`. It never applies the decimal
    /// separator or the date order of one to the values of the other.
    #[must_use]
    pub fn unify(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Plain, kind) | (kind, Self::Plain) => kind,
            _ if self.is_number_like() || other.is_number_like() => Self::Quantities(
                self.get_decimal_separator().filter(|&separator| other.get_decimal_separator() == Some(separator)),
            ),
            _ => Self::UnparsedDates,
        }
    }

    /// Returns the name that file metadata records, or `None` for plain text.
    pub fn to_name(self) -> Option<&'static str> {
        NAMES.iter().find(|&&(kind, _)| kind == self).map(|&(_, name)| name)
    }

    /// Inverts [`Self::to_name`]. An unknown `name` means plain text.
    pub fn from_name(name: &str) -> Self {
        NAMES.iter().find(|&&(_, candidate)| candidate == name).map_or(Self::Plain, |&(kind, _)| kind)
    }
}
