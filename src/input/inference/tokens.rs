//! Counts the values without digits in a text column, such as `pending` among amounts.

use crate::input::raw_fields::RawFields;

/// A column with more distinct tokens than this is prose, and their counts are dropped.
const MAX_TOKENS: usize = 16;

/// A column with more repeated tokens than this is categorical, and its few values with digits are categories too.
const MAX_REPEATED_TOKENS: usize = 6;

#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
struct TokenCount {
    /// The token's length and leading bytes.
    key: u128,
    count: usize,
}

/// The frequency of each token. The result does not depend on the order of insertions and merges.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct TokenCounts {
    tokens: Vec<TokenCount>,
    has_overflowed: bool,
}

#[inline]
fn compute_key(fields: RawFields, row: usize) -> u128 {
    let len = fields.get(row).len();
    let prefix = u128::from_le_bytes(fields.load_bytes(fields.starts[row])) & ((1 << (8 * len.min(15))) - 1);
    prefix << 8 | u128::from(len as u8)
}

impl TokenCounts {
    /// Counts another occurrence of the field in `row` if it was inserted before, and returns whether it was.
    #[inline]
    pub fn count_if_known(&mut self, fields: RawFields, row: usize) -> bool {
        !self.tokens.is_empty() && self.find_token(compute_key(fields, row)).map(|token| token.count += 1).is_some()
    }

    pub fn insert(&mut self, fields: RawFields, row: usize) {
        self.add(TokenCount { key: compute_key(fields, row), count: 1 });
    }

    pub fn merge(&mut self, other: &Self) {
        self.has_overflowed |= other.has_overflowed;
        other.tokens.iter().for_each(|&token| self.add(token));
    }

    /// Returns the total number of occurrences of the tokens that repeat, or 0 if there are too many such tokens.
    pub fn count_repeated(&self) -> usize {
        let counts = || self.tokens.iter().map(|token| token.count).filter(|&count| count > 1);
        if self.has_overflowed || counts().count() > MAX_REPEATED_TOKENS { 0 } else { counts().sum() }
    }

    fn find_token(&mut self, key: u128) -> Option<&mut TokenCount> {
        self.tokens.iter_mut().find(|token| token.key == key)
    }

    fn add(&mut self, added: TokenCount) {
        if let Some(token) = self.find_token(added.key) {
            token.count += added.count;
        } else if self.tokens.len() < MAX_TOKENS {
            self.tokens.push(added);
        } else {
            self.has_overflowed = true;
        }
    }
}
