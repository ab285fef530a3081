//! The normalizations that can make two representations of a key equal.
//!
//! Each has two implementations: [`NormalizationSet::apply`] evaluates it quickly on millions of keys, and
//! [`NormalizationSet::build_expr`] builds the equivalent SQL expression. Both apply the same steps in the same order.
//! That order is monotonic: adding a normalization never separates two equal keys, so the full set defines a
//! canonical form.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Reason;
use crate::expr::functions::{repair_encoding, strip_accents, to_lowercase};
use crate::plan::Expr;
use crate::runtime::Result;
use crate::sql::typing;
use crate::table::{Type, parse};

/// The variants are in the order of their [`Reason`]s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Normalization {
    RepairEncoding,
    Trim,
    RemoveSpaces,
    Lowercase,
    Nfkc,
    RemoveInvisible,
    StripAccents,
    StripLeadingZeros,
    RemovePunctuation,
    StripPrefix,
    /// Truncates a timestamp to its date. It has no effect on text.
    TruncateToDate,
}

use Normalization::*;

const ALL: [Normalization; 11] = [
    RepairEncoding,
    Trim,
    RemoveSpaces,
    Lowercase,
    Nfkc,
    RemoveInvisible,
    StripAccents,
    StripLeadingZeros,
    RemovePunctuation,
    StripPrefix,
    TruncateToDate,
];

/// The normalizations that remove a character class, each with the regular expression of that class.
const REMOVAL_PATTERNS: [(Normalization, &str); 3] =
    [(RemoveSpaces, r"\s"), (RemoveInvisible, r"[\p{C}\p{DI}]"), (RemovePunctuation, r"[\pP\pS]")];

static REMOVAL_REGEXES: LazyLock<[(Normalization, Regex); 3]> = LazyLock::new(|| {
    REMOVAL_PATTERNS.map(|(normalization, class)| (normalization, Regex::new(class).expect("the class is valid")))
});

/// For each ASCII character, the normalizations that remove it.
static ASCII_REMOVED_BY: LazyLock<[NormalizationSet; 128]> = LazyLock::new(|| {
    std::array::from_fn(|c| {
        let removes = |class: &Regex| class.is_match(char::from(c as u8).encode_utf8(&mut [0; 4]));
        REMOVAL_REGEXES.iter().filter(|(_, class)| removes(class)).map(|&(normalization, _)| normalization).collect()
    })
});

/// A bit set of normalizations. Numeric order ranks sets by their last member.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct NormalizationSet(pub u16);

impl FromIterator<Normalization> for NormalizationSet {
    fn from_iter<I: IntoIterator<Item = Normalization>>(normalizations: I) -> Self {
        Self(normalizations.into_iter().fold(0, |set, normalization| set | 1 << normalization as u16))
    }
}

impl NormalizationSet {
    pub const ALL: Self = Self((1 << ALL.len()) - 1);

    pub fn contains(self, normalization: Normalization) -> bool {
        self.0 >> normalization as u16 & 1 == 1
    }

    /// Returns the reason for the first normalization in the set, which must not be empty.
    pub fn to_reason(self) -> Reason {
        match ALL[self.0.trailing_zeros() as usize] {
            RepairEncoding => Reason::Encoding,
            Trim | RemoveSpaces => Reason::Spaces,
            Lowercase => Reason::LetterCase,
            Nfkc | RemoveInvisible => Reason::UnicodeForm,
            StripAccents => Reason::Accents,
            StripLeadingZeros => Reason::LeadingZeros,
            RemovePunctuation | StripPrefix => Reason::Punctuation,
            TruncateToDate => Reason::TimeOfDay,
        }
    }

    /// Returns a minimal set that makes `a` and `b` equal, preferring earlier normalizations, or `None` if none does.
    pub fn find_minimal([a, b]: [&[u8]; 2], prefix: &str, [a_buffer, b_buffer]: &mut [Vec<u8>; 2]) -> Option<Self> {
        if a == b {
            return Some(Self::default());
        }
        let mut makes_equal = |normalizations: Self| {
            normalizations.apply(a, prefix, a_buffer) == normalizations.apply(b, prefix, b_buffer)
        };
        let minimize = |normalizations: Self, makes_equal: &mut dyn FnMut(Self) -> bool| {
            let try_remove = |normalizations: Self, &normalization: &Normalization| {
                Some(Self(normalizations.0 & !(1 << normalization as u16)))
                    .filter(|&subset| makes_equal(subset))
                    .unwrap_or(normalizations)
            };
            ALL.iter().rev().fold(normalizations, try_remove)
        };
        let common_case = [Trim, Lowercase, StripLeadingZeros]
            .into_iter()
            .map(|normalization| Self::from_iter([normalization]))
            .find(|&normalizations| makes_equal(normalizations));
        let normalizations =
            common_case.or_else(|| makes_equal(Self::ALL).then(|| minimize(Self::ALL, &mut makes_equal)))?;
        // Keys such as `-`, `?` and `0` all normalize to the empty string, which is no evidence of similarity.
        let erases_key = normalizations.apply(a, prefix, a_buffer).is_empty()
            && (normalizations.contains(RemovePunctuation)
                || normalizations.contains(StripPrefix)
                || a.contains(&b'0') != b.contains(&b'0'));
        // Removing a decimal point or a sign changes a number's value, so that is no evidence either.
        let changes_number = normalizations.contains(RemovePunctuation)
            && parse::parse_double(a).zip(parse::parse_double(b)).is_some_and(|(a, b)| a != b);
        let changes_letters = normalizations.contains(StripAccents) && list_letter_marks(a) != list_letter_marks(b);
        (!erases_key && !changes_number && !changes_letters && have_compatible_digit_groups(a, b))
            .then_some(normalizations)
    }

    /// Normalizes the UTF-8 `text` into `buffer`. `prefix` is what [`Normalization::StripPrefix`] removes.
    pub fn apply<'b>(self, text: &[u8], prefix: &str, buffer: &'b mut Vec<u8>) -> &'b [u8] {
        buffer.clear();
        if self.contains(StripPrefix) && !prefix.is_empty() {
            self.normalize_characters(prefix.as_bytes(), buffer);
        }
        let prefix_len = buffer.len();
        self.normalize_characters(text, buffer);
        let (prefix, mut normalized) = buffer.split_at(prefix_len);
        while let (true, [b' ', rest @ ..] | [rest @ .., b' ']) = (self.contains(Trim), normalized) {
            normalized = rest;
        }
        normalized = normalized.strip_prefix(prefix).unwrap_or(normalized);
        while let (true, [b'0', rest @ ..]) = (self.contains(StripLeadingZeros), normalized) {
            normalized = rest;
        }
        normalized
    }

    /// Applies the character-level normalizations to `text`, and appends the result to `output`.
    fn normalize_characters(self, text: &[u8], output: &mut Vec<u8>) {
        if text.is_ascii() {
            let (start, removed_by) = (output.len(), &*ASCII_REMOVED_BY);
            output.extend_from_slice(text);
            let (appended, mut written_len) = (&mut output[start..], 0);
            for &c in text {
                appended[written_len] = if self.contains(Lowercase) { c.to_ascii_lowercase() } else { c };
                written_len += usize::from(removed_by[usize::from(c & 127)].0 & self.0 == 0);
            }
            return output.truncate(start + written_len);
        }
        let mut text = String::from_utf8_lossy(text).into_owned();
        if self.contains(RepairEncoding) {
            text = repair_encoding(&text).into_owned();
        }
        if self.contains(Nfkc) {
            text = text.nfkc().collect();
        }
        if self.contains(StripAccents) {
            text = strip_accents(&text).collect();
        }
        for (_, class) in REMOVAL_REGEXES.iter().filter(|&&(normalization, _)| self.contains(normalization)) {
            text = class.replace_all(&text, "").into_owned();
        }
        if self.contains(Lowercase) {
            text = text.chars().map(to_lowercase).collect();
        }
        output.extend_from_slice(text.as_bytes());
    }

    /// Wraps `text` in the function calls that apply these normalizations.
    pub fn build_expr(self, text: Expr, prefix: &str) -> Result<Expr> {
        let mut normalized_prefix = Vec::new();
        self.normalize_characters(prefix.as_bytes(), &mut normalized_prefix);
        let prefix_pattern =
            format!("^{}", regex::escape(&String::from_utf8_lossy(&normalized_prefix)).replace(r"\-", "-"));

        let mut calls = vec![
            (RepairEncoding, "repair_encoding", vec![]),
            (Nfkc, "normalize", vec!["NFKC"]),
            (StripAccents, "strip_accents", vec![]),
        ];
        calls.extend(
            REMOVAL_PATTERNS.map(|(normalization, class)| (normalization, "regexp_replace", vec![class, "", "g"])),
        );
        calls.push((Lowercase, "lower", vec![]));
        if !self.contains(RemoveSpaces) {
            calls.push((Trim, "trim", vec![]));
        }
        if !prefix.is_empty() {
            calls.push((StripPrefix, "regexp_replace", vec![&prefix_pattern, ""]));
        }
        calls.push((StripLeadingZeros, "ltrim", vec!["0"]));
        calls.retain(|&(normalization, ..)| self.contains(normalization));
        calls.into_iter().try_fold(text, |text, (_, function_name, literals)| {
            let literals = literals.into_iter().map(|literal| Expr::literal(literal.into(), Type::TEXT));
            typing::build_call(function_name, std::iter::once(text).chain(literals).collect())
        })
    }
}

/// Returns the combining marks of `text` that are not accents. Indic vowel signs and the kana voicing marks are such
/// marks, and removing one yields a different word.
fn list_letter_marks(text: &[u8]) -> Vec<char> {
    let is_accent = |c: char| ('\u{300}'..='\u{36f}').contains(&c);
    repair_encoding(&String::from_utf8_lossy(text)).nfkd().filter(|&c| is_combining_mark(c) && !is_accent(c)).collect()
}

/// Returns whether one key separates its digits at every position where the other does. That holds for `555-0100` and
/// `5550100`, but not for `1/11/2020` and `11/1/2020`, which are different values.
fn have_compatible_digit_groups(a: &[u8], b: &[u8]) -> bool {
    // Bit `n` is set if a separator has `n` digits after it. Counting from the end ignores prefixes and leading zeros.
    let [a, b] = [a, b].map(|text| {
        let groups = text.rsplit(|byte| !byte.is_ascii_digit()).filter(|group| !group.is_empty());
        let (mut separators, mut digit_count) = (0u128, 0);
        for group in groups {
            separators |= 1u128.unbounded_shl(digit_count) & !1;
            digit_count += group.len() as u32;
        }
        separators
    });
    a & b == a || a & b == b
}
