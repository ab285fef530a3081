//! Logical SQL types and the physical types that store them.

use std::fmt;

use super::TextKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum Type {
    /// The type of `NULL` and of a column with no values. It converts to every other type.
    Null,
    Boolean,
    BigInt,
    Decimal(Decimal),
    Double,
    Text(TextKind),
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970-01-01 00:00:00, without a time zone.
    Timestamp,
    /// Microseconds since 1970-01-01T00:00:00Z. Formatting and day boundaries use `offset`, in seconds east of UTC.
    TimestampTz {
        offset: i32,
    },
    /// A packed [`Interval`](super::Interval).
    Interval,
}

/// A fixed-point type, stored as an integer multiple of 10^-`scale`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Decimal {
    /// The maximum number of digits, including fractional digits.
    pub precision: u8,
    pub scale: u8,
    /// The minimum number of fractional digits printed. At most `scale`.
    pub display_scale: u8,
}

/// The in-memory representation of a [`Type`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum PhysicalType {
    Bool,
    /// `i64`.
    Int,
    /// `i128`.
    Int128,
    /// `f64`.
    Float,
    Text,
}

impl Decimal {
    pub const MAX_PRECISION: u8 = 38;
    /// The maximum precision of a decimal that is stored in 64 bits.
    pub const MAX_INT64_PRECISION: u8 = 18;

    /// Creates a decimal type that prints all `scale` fractional digits.
    pub const fn new(precision: u8, scale: u8) -> Self {
        Self { precision, scale, display_scale: scale }
    }
}

impl Type {
    pub const TEXT: Self = Self::Text(TextKind::Plain);

    pub(crate) fn physical_type(self) -> PhysicalType {
        match self {
            Self::Null | Self::Boolean => PhysicalType::Bool,
            Self::Decimal(decimal) if decimal.precision > Decimal::MAX_INT64_PRECISION => PhysicalType::Int128,
            Self::Interval => PhysicalType::Int128,
            Self::BigInt | Self::Decimal(_) => PhysicalType::Int,
            Self::Date | Self::Time | Self::Timestamp | Self::TimestampTz { .. } => PhysicalType::Int,
            Self::Double => PhysicalType::Float,
            Self::Text(_) => PhysicalType::Text,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::BigInt | Self::Decimal(_) | Self::Double)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// Returns whether this is DATE, TIMESTAMP or TIMESTAMPTZ.
    pub fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz { .. })
    }

    /// Returns the equivalent decimal type of BIGINT or DECIMAL.
    pub fn as_decimal(self) -> Option<Decimal> {
        match self {
            Self::BigInt => Some(Decimal::new(19, 0)),
            Self::Decimal(decimal) => Some(decimal),
            _ => None,
        }
    }

    /// Returns whether equal values of `self` and `other` are stored identically, so they compare without a cast.
    pub(crate) fn has_same_representation(self, other: Self) -> bool {
        match (self.as_decimal(), other.as_decimal()) {
            (Some(a), Some(b)) => a.scale == b.scale && self.physical_type() == other.physical_type(),
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Null => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::BigInt => "BIGINT",
            Self::Decimal(Decimal { precision, scale, .. }) => return f.pad(&format!("DECIMAL({precision},{scale})")),
            Self::Double => "DOUBLE",
            Self::Text(_) => "TEXT",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::TimestampTz { .. } => "TIMESTAMPTZ",
            Self::Interval => "INTERVAL",
        })
    }
}
