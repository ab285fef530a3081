//! Formatting helpers for user-facing messages.

use std::fmt::Write;

/// Formats `number` with thousands separators: `1,234,567`.
pub fn format_thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_thousands(number / 1000), number % 1000),
    }
}

/// Formats `count` with the singular or plural of `noun`: `1 row`, `2,000 rows`.
pub fn pluralize(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_thousands(count), if count == 1 { "" } else { "s" })
}

/// Returns the candidate with the smallest edit distance from `name`, if it is close enough to be a likely typo.
pub fn find_closest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let max_distance = name.chars().count().div_ceil(3).min(4);
    let plausible = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(name.len()) <= 4 * max_distance);
    let scored = plausible.map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate));
    scored
        .filter(|&(distance, _)| distance <= max_distance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, closest)| closest)
}

/// Escapes control characters, line separators and bidirectional overrides, so that `text` is safe on a terminal.
pub fn escape_control_chars(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(escaped, "{}", c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Formats a user's value for a message: single-quoted, [escaped](escape_control_chars), and truncated if long.
pub fn quote_value(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("'{}…'", escape_control_chars(&text[..end])),
        None => format!("'{}'", escape_control_chars(text)),
    }
}
