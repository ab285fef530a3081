//! A byte cursor with the scanning primitives that the value parsers share.

/// The remaining input. A method that fails to match consumes nothing.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    /// Consumes `literal`, ignoring ASCII case, and returns whether it matched.
    #[inline]
    pub fn consume(&mut self, literal: &str) -> bool {
        let is_match =
            self.0.get(..literal.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(literal.as_bytes()));
        if is_match {
            self.0 = &self.0[literal.len()..];
        }
        is_match
    }

    /// Consumes the next byte, if it is one of `bytes`.
    #[inline]
    pub fn consume_one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, remaining) = self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = remaining;
        Some(first)
    }

    #[inline]
    pub fn consume_while(&mut self, predicate: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (consumed, remaining) = self.0.split_at(self.0.iter().take_while(|byte| predicate(byte)).count());
        self.0 = remaining;
        consumed
    }

    #[inline]
    pub fn consume_digits(&mut self) -> &'a [u8] {
        self.consume_while(u8::is_ascii_digit)
    }

    /// Consumes spaces and returns whether there were any. Accepts the no-break spaces of some locales before `PM`.
    #[inline]
    pub fn consume_spaces(&mut self) -> bool {
        !self.consume_while(|&byte| byte == b' ').is_empty() || self.consume("\u{a0}") || self.consume("\u{202f}")
    }

    /// Consumes and parses an entire run of digits, if its length is in `min_digits..=max_digits`.
    #[inline]
    pub fn consume_number(&mut self, min_digits: usize, max_digits: usize) -> Option<u32> {
        let mut lookahead = *self;
        let digits = lookahead.consume_digits();
        (min_digits..=max_digits).contains(&digits.len()).then(|| {
            *self = lookahead;
            parse_digits(digits)
        })
    }
}

/// Parses at most nine ASCII `digits`.
#[inline]
pub(super) fn parse_digits(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
