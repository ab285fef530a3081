//! Recognizes text that looks like a date or a time, in formats that the parsers do not accept.
//!
//! A value is reduced to a signature with one letter per word or number, which is compared with a list of layouts.

use crate::table::parse;

/// Longer text is prose, even if it begins with a date.
const MAX_VALUE_LEN: usize = 48;

/// The signatures of dates. `Y` is a year, `N` a number of one or two digits, `M` an English month name, `Q` a prefix
/// of a quarter or week number, and `w` any other word.
const DATE_LAYOUTS: [&str; 17] = [
    "NMY", "MNY", "NMN", "YMN", "NwY", "NwYw", "NwwwY", "NNY", "YNN", "YwNwNw", "YwNw", "MY", "MN", "NM", "YM", "QNY",
    "QNN",
];

/// Returns whether `text` looks like a date, a month, a quarter, a time of day or a duration.
pub fn is_date_like(text: &str) -> bool {
    let Some(signature) = compute_signature(text) else { return false };
    let is_time = |signature: &str| {
        let seconds = signature.strip_prefix("N:N");
        seconds.is_some_and(|seconds| seconds.matches(':').count() <= 2) || signature == "Np" || signature == "NuNu"
    };
    let is_date_time = |signature: &str| {
        DATE_LAYOUTS.iter().filter_map(|layout| signature.strip_prefix(layout)).any(|time| {
            // A connective may precede the time: `at`, the `T` of ISO 8601, or the colon of an access log.
            time.is_empty() || is_time(time.strip_prefix(['w', ':']).unwrap_or(time))
        })
    };
    let is_time_alone =
        signature.matches(':').count() <= 2 && signature.len() <= "N:N:N#w".len() && is_time(&signature);
    // The output of `date` puts the year last: `Sat Jan 31 21:05:00 PST 2026`.
    let is_unix_date = signature.starts_with("wMNN:N") && signature.ends_with('Y');
    let without_weekday = signature.strip_prefix('w').filter(|date| date.contains('Y') && date.contains(['M', 'w']));
    is_time_alone
        || is_unix_date
        || is_date_time(&signature)
        || without_weekday.is_some_and(is_date_time)
        || is_numeric_month(text)
}

/// Returns whether `text` begins with a year and a zero-padded month, or is a zero-padded 24-hour time. The order of
/// such text is already chronological.
pub fn is_ordered_as_text(text: &[u8]) -> bool {
    match text {
        [b'0'..=b'9', _, _, _, b'-' | b'/' | b'.', b'0'..=b'9', b'0'..=b'9', day @ ..] => match day {
            [] | [_, b'0'..=b'9', b'0'..=b'9'] => true,
            [_, b'0'..=b'9', b'0'..=b'9', _, time @ ..] => is_ordered_as_text(time),
            _ => false,
        },
        [b'0'..=b'9', b'0'..=b'9', b':', suffix @ ..] => !suffix.iter().any(|byte| matches!(byte, b'M' | b'm')),
        _ => false,
    }
}

/// Returns whether `text` is a month with a year or a day, such as `1/2026`, `2026-1` or `01/26`. `1/2` is not.
fn is_numeric_month(text: &str) -> bool {
    let is_month = |text: &str| text.len() <= 2 && matches!(text.parse(), Ok(1..=12u8));
    let Some((first, second)) = text.split_once(['/', '-', '.']) else { return false };
    let is_padded_pair = matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'/', b'0'..=b'9', b'0'..=b'9']);
    is_month(first) && (is_padded_pair || is_year(second)) || is_month(second) && (is_padded_pair || is_year(first))
}

fn is_year(digits: &str) -> bool {
    matches!(digits.as_bytes(), [b'1', b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0', b'0'..=b'9', b'0'..=b'9'])
}

/// Returns the letters of [`DATE_LAYOUTS`], with `:` for a colon, `#` for any other number, `p` for AM or PM, and `u`
/// for a unit of time. Returns `None` if `text` cannot be a date.
fn compute_signature(text: &str) -> Option<String> {
    let (mut remaining, mut signature) = (Some(text).filter(|text| text.len() <= MAX_VALUE_LEN)?, String::new());
    while let Some(first) = remaining.chars().next() {
        let find_end =
            |is_same_class: fn(char) -> bool| remaining.find(|c| !is_same_class(c)).unwrap_or(remaining.len());
        let token_len = match first {
            '0'..='9' => find_end(|c| c.is_ascii_digit()),
            _ if first.is_alphabetic() => find_end(char::is_alphabetic),
            _ => first.len_utf8(),
        };
        let token;
        (token, remaining) = remaining.split_at(token_len);
        signature.push(match (first, token) {
            // `16:9` is a ratio.
            ('0'..='9', _) if token.len() == 1 && signature.ends_with(':') => return None,
            ('0'..='9', _) if token.len() <= 2 => 'N',
            ('0'..='9', _) if is_year(token) => 'Y',
            // Only a fraction of a second or a UTC offset is a longer number.
            ('0'..='9', _) => signature.contains(':').then_some('#')?,
            (':', _) => ':',
            (' ' | '-' | '/' | '.' | ',' | '\'' | '+' | '(' | ')' | '\u{a0}' | '\u{202f}', _) => continue,
            (_, "st" | "nd" | "rd" | "th") => continue,
            (_, "Q" | "W" | "KW") if signature.is_empty() => 'Q',
            (_, "am" | "pm" | "AM" | "PM") => 'p',
            (_, "h" | "hr" | "m" | "min" | "s" | "sec") => 'u',
            _ if parse::is_english_month_name(token) => 'M',
            _ => first.is_alphabetic().then_some('w')?,
        });
    }
    Some(signature)
}
