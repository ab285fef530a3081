//! The fields of a text column that are not literal text: null tokens, and Excel's text formula `="007"`.
//!
//! Any token could be real text, as `NA` is for Namibia. So a token is NULL only if its quoting shows that it is one,
//! and the others are only recorded, for a warning if they match in a join.

use super::type_statistics::CellPosition;
use crate::input::raw_fields::{Quoting, RawFields, RawFieldsBuilder};
use crate::runtime::cpu::run_vectorized;
use crate::table::{Encoded, Encoding, Values};

/// The null tokens that are recorded, as their usual writers spell them.
const NULL_TOKENS: [&str; 18] = [
    "\\N", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "Null", "None", "nan", "NaN", "<NA>", "-", "--", ".", "..", ":",
    "?",
];
const MAX_TOKEN_LEN: u32 = 4;

/// For each first byte, a bit for each length of a marker or a null token that begins with it. Bit 7 stands for all
/// greater lengths.
static MARKER_LEN_BITS: [u8; 256] = {
    let (mut bits, mut index) = ([0; 256], 0);
    while index < NULL_TOKENS.len() {
        bits[NULL_TOKENS[index].as_bytes()[0] as usize] |= 1 << NULL_TOKENS[index].len();
        index += 1;
    }
    bits[b'=' as usize] = u8::MAX << "=\"\"".len();
    bits
};

/// Returns `false` if a field of `len` bytes that begins with `first_byte` is neither a marker nor a null token.
#[inline(always)]
fn may_be_marker(len: u32, first_byte: u8) -> bool {
    MARKER_LEN_BITS[usize::from(first_byte)] >> len.min(7) & 1 == 1
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Marker {
    /// An unquoted `\N`, as MySQL and PostgreSQL write NULL.
    EscapedNull,
    /// An unquoted `NA` or `NULL`, which is NULL if the writer quotes all text, as R does.
    UnquotedNull,
    Formula,
}

fn find_marker(fields: RawFields, row: usize) -> Option<Marker> {
    match fields.get(row) {
        b"\\N" if !fields.has_quotes(row) => Some(Marker::EscapedNull),
        b"NA" | b"NULL" if !fields.has_quotes(row) => Some(Marker::UnquotedNull),
        field @ [b'=', ..] if fields.quoting != Quoting::StringsOnly => decode_formula(field).map(|_| Marker::Formula),
        _ => None,
    }
}

/// Returns the text of a formula that consists of string literals joined by `&`, such as `="007"`.
fn decode_formula(field: &[u8]) -> Option<Vec<u8>> {
    let (mut remaining, mut text) = (field.strip_prefix(b"=\"")?.strip_suffix(b"\"")?, Vec::new());
    loop {
        remaining = match remaining {
            [] => return Some(text),
            [b'"', b'&', b'"', tail @ ..] => tail,
            [b'"'] => return None,
            [b'"', next, ..] if *next != b'"' => return None,
            [byte @ b'"', _, tail @ ..] | [byte, tail @ ..] => {
                text.push(*byte);
                tail
            }
        };
    }
}

/// The markers that a column contains.
#[derive(Debug, Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct MarkerStatistics {
    pub first_escaped_null: CellPosition,
    pub first_unquoted_null: CellPosition,
    pub first_formula: CellPosition,
    /// A bit for each entry of [`NULL_TOKENS`] that occurs, other than an escaped NULL.
    token_bits: u32,
    /// Whether some value has quotes that its content does not require.
    has_needless_quotes: bool,
    has_unquoted_value: bool,
}

impl MarkerStatistics {
    pub fn merge(&mut self, other: &Self) {
        self.first_escaped_null = self.first_escaped_null.min(other.first_escaped_null);
        self.first_unquoted_null = self.first_unquoted_null.min(other.first_unquoted_null);
        self.first_formula = self.first_formula.min(other.first_formula);
        self.token_bits |= other.token_bits;
        self.has_needless_quotes |= other.has_needless_quotes;
        self.has_unquoted_value |= other.has_unquoted_value;
    }

    /// Records the quoting of the value in `row`, which is not a null token.
    #[inline]
    pub fn observe_quoting(&mut self, fields: RawFields, row: usize) {
        let requires_quotes =
            |field: &[u8]| field.trim_ascii() != field || field.iter().any(|byte| b",;|\t\"\r\n".contains(byte));
        if fields.has_quotes(row) {
            self.has_needless_quotes = self.has_needless_quotes || !requires_quotes(fields.get(row));
        } else {
            self.has_unquoted_value = true;
        }
    }

    /// Records the field in `row` of block `block_index`, if it is a marker or a null token.
    pub fn observe_field(&mut self, fields: RawFields, block_index: usize, row: usize) {
        let (marker, position) = (find_marker(fields, row), CellPosition::new(block_index, row));
        if let Some(marker) = marker {
            let first_position = match marker {
                Marker::EscapedNull => &mut self.first_escaped_null,
                Marker::UnquotedNull => &mut self.first_unquoted_null,
                Marker::Formula => &mut self.first_formula,
            };
            *first_position = position.min(*first_position);
        }
        if marker != Some(Marker::EscapedNull)
            && let Some(index) = NULL_TOKENS.iter().position(|token| token.as_bytes() == fields.get(row))
        {
            self.token_bits |= 1 << index;
        }
    }

    /// Calls [`Self::observe_field`] for all `fields`.
    pub fn observe_fields(&mut self, fields: RawFields, block_index: usize) {
        for (row, (&start, &end)) in fields.starts.iter().zip(fields.ends).enumerate() {
            if may_be_marker(end.wrapping_sub(start), fields.bytes[start as usize]) {
                self.observe_field(fields, block_index, row);
            }
        }
    }

    fn is_all_text_quoted(&self) -> bool {
        self.has_needless_quotes && !self.has_unquoted_value
    }

    pub fn to_rewrites(self) -> TextRewrites {
        TextRewrites {
            has_escaped_nulls: self.first_escaped_null.is_some(),
            has_unquoted_nulls: self.first_unquoted_null.is_some().then(|| self.is_all_text_quoted()),
            has_formulas: self.first_formula.is_some(),
        }
    }

    /// Returns the null tokens that remain text, although nothing shows that they are meant as text.
    pub fn list_doubtful_tokens(&self) -> Vec<&'static str> {
        let token_bits = if self.to_rewrites().has_unquoted_nulls == Some(true) { 0 } else { self.token_bits };
        (0..).zip(NULL_TOKENS).filter(|&(index, _)| token_bits >> index & 1 == 1).map(|(_, token)| token).collect()
    }
}

/// Returns `false` if `text` cannot contain a marker or a null token. It is much faster than a scan of the fields.
pub fn may_contain_markers(text: &Encoded) -> bool {
    let (Encoding::Flat(Values::Text(values)) | Encoding::Dictionary { values: Values::Text(values), .. }) =
        &text.encoding
    else {
        return true;
    };
    // The first word of a view is the length, and the second begins with the first byte. The same three operations on
    // all four words vectorize, and leave the minimum length less 1, and 0 if some first byte is `=`.
    let views: &[[u32; 4]] = bytemuck::cast_slice(values.views());
    let (masks, offsets) = ([u32::MAX, 0xff, 0, 0], [1, b'='.into(), 0, 0]);
    let [min_len_less_one, min_distance, ..] = run_vectorized(
        #[inline(always)]
        move || {
            views.iter().fold([u32::MAX; 4], |minima, view| {
                std::array::from_fn(|word| minima[word].min((view[word] & masks[word]).wrapping_sub(offsets[word])))
            })
        },
    );
    (min_len_less_one < MAX_TOKEN_LEN || min_distance == 0)
        && views.iter().any(|&[len, prefix, ..]| {
            let is_token = |token: &&str| Some(token.as_bytes()) == prefix.to_le_bytes().get(..len as usize);
            may_be_marker(len, prefix as u8) && (prefix as u8 == b'=' || NULL_TOKENS.iter().any(is_token))
        })
}

/// The markers that the conversion of a text column replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct TextRewrites {
    pub has_escaped_nulls: bool,
    /// Whether an unquoted `NA` or `NULL` is NULL. `None` if there is no such field.
    pub has_unquoted_nulls: Option<bool>,
    pub has_formulas: bool,
}

impl TextRewrites {
    pub const NONE: Self = Self { has_escaped_nulls: false, has_unquoted_nulls: None, has_formulas: false };

    pub fn is_empty(self) -> bool {
        !self.has_escaped_nulls && self.has_unquoted_nulls != Some(true) && !self.has_formulas
    }

    /// Calls `visit` with the rewritten `fields`.
    pub fn apply<T>(self, fields: RawFields, visit: impl FnOnce(RawFields) -> T) -> T {
        let is_null = |row| match find_marker(fields, row) {
            Some(Marker::EscapedNull) => self.has_escaped_nulls,
            Some(Marker::UnquotedNull) => self.has_unquoted_nulls == Some(true),
            _ => false,
        };
        if self.is_empty() {
            return visit(fields);
        } else if !self.has_formulas {
            return fields.with_nulls(is_null, visit);
        }
        let mut builder = RawFieldsBuilder::default();
        for row in 0..fields.len() {
            match decode_formula(fields.get(row)).filter(|_| fields.quoting != Quoting::StringsOnly) {
                Some(text) => builder.push_string(&text),
                None if fields.is_null(row) || is_null(row) => builder.push_null(),
                None => builder.push_string(fields.get(row)),
            }
        }
        visit(builder.as_fields())
    }
}
