//! The result rows of `.why`.

use std::fmt::{self, Display};

use super::verify::Verification;
use crate::diagnose::runner;
use crate::plan::Query;
use crate::table::{Type, Value};

/// Why rows did or did not match. Each row is counted under the first applicable variant up to [`Self::NoPartner`].
/// The last two variants count some of those rows again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Matched,
    NullKey,
    /// One key is UTF-8 that was misread as Windows-1252 or Latin-1, as in `MalmÃ¶`.
    Encoding,
    Spaces,
    LetterCase,
    /// The keys differ in Unicode composition, in character width, or by invisible characters.
    UnicodeForm,
    Accents,
    LeadingZeros,
    /// The keys differ in punctuation, or by a constant prefix.
    Punctuation,
    /// A date is compared with a timestamp on the same day.
    TimeOfDay,
    /// Exactly one column of a composite key differs.
    OneKeyColumn,
    /// The key matched, but the residual predicate did not.
    OtherCondition,
    NoPartner,
    /// Matched rows with a duplicate key, which multiply the rows of the other side.
    RepeatedKey,
    /// Unmatched rows that an outer join preserved and WHERE then removed.
    DroppedByWhere,
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Matched => "matched",
            Self::NullKey => "null key",
            Self::Encoding => "encoding",
            Self::Spaces => "spaces",
            Self::LetterCase => "letter case",
            Self::UnicodeForm => "unicode form",
            Self::Accents => "accents",
            Self::LeadingZeros => "leading zeros",
            Self::Punctuation => "punctuation",
            Self::TimeOfDay => "time of day",
            Self::OneKeyColumn => "one key column",
            Self::OtherCondition => "other condition",
            Self::NoPartner => "no partner",
            Self::RepeatedKey => "repeated key",
            Self::DroppedByWhere => "dropped by WHERE",
        })
    }
}

/// The rows of one join side that share a [`Reason`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The 1-based position of the join in the query.
    pub join: usize,
    pub table: String,
    pub reason: Reason,
    pub rows: u64,
    /// The most frequent key among the rows and its line, followed by its near match if it has one.
    pub example: Option<String>,
    /// An ON clause to use instead or, for repeated keys, possibly a query to join in place of the table.
    pub fix: Option<String>,
    /// The counted effect of `fix`, or the reason that the candidate fix was rejected.
    pub effect: Option<String>,
}

impl Finding {
    pub(super) fn set_verification(&mut self, verification: Verification) {
        (self.fix, self.effect) = match verification {
            Verification::NoCandidate => (None, None),
            Verification::Rejected(reason) => (None, Some(reason)),
            Verification::Accepted { sql, effect } => (Some(sql), Some(effect)),
        };
    }

    /// Builds a query whose rows are `findings`. The effect of a fix follows it as a SQL comment, and the reason for a
    /// rejection follows the example.
    pub(crate) fn to_query(findings: &[Self]) -> Query {
        let (number, text) = (Type::BigInt, Type::TEXT);
        let fields =
            [("join", number), ("table", text), ("finding", text), ("rows", number), ("example", text), ("fix", text)];
        let to_row = |finding: &Self| {
            let (mut example, mut fix) = (finding.example.clone(), finding.fix.clone());
            match (&finding.effect, &mut fix, &mut example) {
                // A table or column name in the effect must not open or close a comment.
                (Some(effect), Some(fix), _) => {
                    *fix += &format!(" /* {} */", effect.replace("*/", "* /").replace("/*", "/ *"));
                }
                (Some(reason), None, Some(example)) => *example += &format!("; {reason}"),
                _ => {}
            }
            vec![
                Value::Int(finding.join as i64),
                finding.table.as_str().into(),
                finding.reason.to_string().as_str().into(),
                Value::Int(finding.rows as i64),
                example.as_deref().map_or(Value::Null, Value::from),
                fix.as_deref().map_or(Value::Null, Value::from),
            ]
        };
        runner::build_values_query(&fields, &findings.iter().map(to_row).collect::<Vec<_>>())
    }
}
