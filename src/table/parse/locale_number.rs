//! Parsing of locale-formatted numbers, as exported by spreadsheets: `1.234,50 €`, `($5.00)`, `9,- EUR`.

use super::{Currency, ParsedDecimal, parse_decimal, parse_double};

/// The character between the integer and fractional parts. The opposite character may be the thousands separator.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub enum DecimalSeparator {
    #[default]
    Point,
    Comma,
}

impl DecimalSeparator {
    pub fn as_byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }

    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Positional,
    /// `12E3`: an unsigned exponent after an integer mantissa, which could also be an identifier.
    BareExponent,
    Exponent,
    /// `NaN` or `inf`.
    NonFinite,
}

/// A parsed number and the properties of its textual format.
#[derive(Debug, Clone)]
pub struct LocaleNumber {
    /// The number in canonical format, in the first `len` bytes.
    canonical: [u8; Self::MAX_LEN],
    len: u8,
    /// The number of digits before the decimal separator, excluding leading zeros.
    pub integer_digits: u8,
    pub fraction_digits: u8,
    pub notation: Notation,
    pub is_negative: bool,
    pub has_plus_sign: bool,
    /// Whether the integer part is zero-padded, as in `007`.
    pub has_leading_zero: bool,
    /// Whether the text contains a point or a comma, so that its value depends on the decimal separator.
    pub depends_on_separator: bool,
    /// Whether the text contains thousands separators.
    pub has_digit_grouping: bool,
    /// Whether the text is also a valid IPv4 address, such as `10.200.100.200`.
    pub is_ip_address: bool,
    pub currency: Option<Currency>,
    /// Whether a dash stands for a zero fraction, as in `9,-`, or for a zero amount, as in `$-`.
    pub has_dash_for_zero: bool,
    /// Whether the text has parentheses or a trailing minus as its sign, a dash for zero, or full-width digits.
    pub has_unusual_format: bool,
}

impl LocaleNumber {
    const MAX_LEN: usize = 96;

    /// Parses a number that uses `decimal_separator`.
    pub fn parse(text: &[u8], decimal_separator: DecimalSeparator) -> Option<Self> {
        // Fast path: only `NaN`, `inf` and a currency begin with a letter.
        if let [first, tail @ ..] = text
            && first.is_ascii_alphabetic()
            && !matches!(text, [b'n' | b'N', b'a' | b'A', ..] | [b'i' | b'I', b'n' | b'N', ..])
            && !tail.iter().take(3).any(|&byte| matches!(byte, b' ' | b'$' | 0x80..))
            && !matches!(text, [b'R', b'p' | b's', ..] | [b'k', b'r', ..])
        {
            return None;
        }
        let mut number = Self {
            canonical: [0; Self::MAX_LEN],
            len: 0,
            integer_digits: 0,
            fraction_digits: 0,
            notation: Notation::Positional,
            is_negative: false,
            has_plus_sign: false,
            has_leading_zero: false,
            depends_on_separator: false,
            has_digit_grouping: false,
            is_ip_address: false,
            currency: None,
            has_dash_for_zero: false,
            has_unusual_format: false,
        };
        // The canonical format is at most one byte, the sign, longer than `text`.
        let text = Some(text.trim_ascii()).filter(|text| text.len() < Self::MAX_LEN)?;
        let normalized;
        let mut text = std::str::from_utf8(text).ok()?;
        if !text.is_ascii() {
            number.has_unusual_format = text.contains(|c| ('０'..='９').contains(&c));
            normalized = text.chars().map(normalize_char).collect::<String>();
            text = normalized.trim_ascii();
        }
        let body = number.strip_sign_and_currency(text)?.as_bytes();
        if number.is_negative {
            number.push(b"-");
        }
        if body.first()?.is_ascii_alphabetic() {
            number.notation = Notation::NonFinite;
            number.push(body);
            return (number.currency.is_none() && parse_double(body).is_some()).then_some(number);
        }
        number.parse_digits(body, decimal_separator)?;
        Some(number)
    }

    /// Like [`Self::parse`], but ignores a trailing percent sign.
    pub fn parse_ignoring_percent(text: &[u8], decimal_separator: DecimalSeparator) -> Option<Self> {
        Self::parse(text.trim_ascii().strip_suffix(b"%").unwrap_or(text), decimal_separator)
    }

    /// Returns the exact value, if it has at most 38 digits.
    pub fn to_decimal(&self) -> Option<ParsedDecimal> {
        parse_decimal(self.canonical())
    }

    /// Returns the nearest double, or `None` on overflow.
    pub fn to_double(&self) -> Option<f64> {
        parse_double(self.canonical())
    }

    /// Returns the number with `.` as its decimal separator, and without a currency or thousands separators.
    pub fn canonical(&self) -> &[u8] {
        &self.canonical[..self.len.into()]
    }

    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.canonical[usize::from(self.len)] = byte;
            self.len += 1;
        }
    }

    /// Strips and records at most one sign and one currency, in either order, and returns the remaining text.
    fn strip_sign_and_currency<'a>(&mut self, mut text: &'a str) -> Option<&'a str> {
        let is_digit = |byte: Option<u8>| byte.is_some_and(|byte| byte.is_ascii_digit());
        while !(is_digit(text.bytes().next()) && is_digit(text.bytes().next_back())) {
            let has_sign = self.is_negative || self.has_plus_sign;
            let (first, last) = (text.chars().next()?, text.chars().next_back()?);
            text = match (first, last) {
                _ if text == "-" && self.currency.is_some() && !has_sign => {
                    (self.has_dash_for_zero, self.has_unusual_format) = (true, true);
                    "0"
                }
                (_, '-') if text.trim_end_matches('-').ends_with(['.', ',']) => {
                    (self.has_dash_for_zero, self.has_unusual_format) = (true, true);
                    text.trim_end_matches('-')
                }
                ('(', ')') if !has_sign => {
                    (self.is_negative, self.has_unusual_format) = (true, true);
                    &text[1..text.len() - 1]
                }
                ('-' | '+', _) if !has_sign && !text[1..].starts_with(' ') => {
                    (self.is_negative, self.has_plus_sign) = (first == '-', first == '+');
                    &text[1..]
                }
                // Accounting formats put the sign last. Without a separator, a grade or an open range is more likely.
                (_, '-') if !has_sign && text.contains(['.', ',']) => {
                    (self.is_negative, self.has_unusual_format) = (true, true);
                    &text[..text.len() - 1]
                }
                _ if self.currency.is_none()
                    && let Some((currency, remaining)) = Currency::strip(text) =>
                {
                    self.currency = Some(currency);
                    remaining
                }
                _ => break,
            }
            .trim_ascii();
        }
        Some(text)
    }

    fn parse_digits(&mut self, body: &[u8], decimal_separator: DecimalSeparator) -> Option<()> {
        let mut cursor = super::cursor::Cursor(body);
        let first_group = cursor.consume_digits();
        self.push(first_group);
        self.has_leading_zero = first_group.len() > 1 && first_group[0] == b'0';
        let mut integer_digits = first_group.iter().skip_while(|&&digit| digit == b'0').count();
        if let Some(group_separator) = cursor.consume_one_of(&[decimal_separator.opposite().as_byte(), b' ', b'\'']) {
            if !(1..=3).contains(&first_group.len()) || first_group[0] == b'0' {
                return None;
            }
            loop {
                let group = cursor.consume_digits();
                self.push(group);
                integer_digits += group.len();
                match (group.len(), cursor.consume_one_of(&[group_separator])) {
                    (3, None) => break,
                    (3, Some(_)) => {}
                    // Indian numbering uses groups of two digits above the first thousand.
                    (2, Some(b',')) if first_group.len() <= 2 => {}
                    _ => return None,
                }
            }
            self.depends_on_separator = group_separator == decimal_separator.opposite().as_byte();
            self.is_ip_address = group_separator == b'.' && is_ip_address(body);
            self.has_digit_grouping = true;
        }
        self.integer_digits = integer_digits as u8;
        if cursor.consume_one_of(&[decimal_separator.as_byte()]).is_some() {
            let fraction_digits = cursor.consume_digits();
            self.push(b".");
            self.push(fraction_digits);
            (self.fraction_digits, self.depends_on_separator) = (fraction_digits.len() as u8, true);
        }
        if first_group.is_empty() && self.fraction_digits == 0 {
            return None;
        }
        let exponent = cursor.0;
        if cursor.consume("e") {
            let is_bare = cursor.consume_one_of(b"+-").is_none() && !self.depends_on_separator;
            self.notation = if is_bare { Notation::BareExponent } else { Notation::Exponent };
            cursor.consume_number(1, 3)?;
            self.push(exponent);
        }
        cursor.is_at_end().then_some(())
    }
}

/// Maps a full-width or typographic character to its standard equivalent.
fn normalize_char(c: char) -> char {
    match c {
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        '\u{2010}'..='\u{2014}' | '\u{2212}' => '-',
        '’' => '\'',
        '￥' => '¥',
        '￡' => '£',
        '￦' => '₩',
        _ => c,
    }
}

fn is_ip_address(text: &[u8]) -> bool {
    std::str::from_utf8(text).is_ok_and(|text| text.parse::<std::net::Ipv4Addr>().is_ok())
}
