//! Translates a regular expression from RE2's syntax, which DuckDB uses, to that of the `regex` crate.
//!
//! | in RE2 | in `regex` |
//! |---|---|
//! | `\<` and `\>` are literals | word boundaries |
//! | `\Q…\E` quotes its contents | an error |
//! | `{` is a literal unless it starts a repetition | an error |
//! | in a class, `[` is a literal | a nested class |
//! | in a class, `&&`, `--` and `~~` are literals | set operators |
//!
//! A set operator is kept if a class follows it, as in `[a-z&&[^aeiou]]`.

use std::sync::LazyLock;

use regex::Regex;

/// Splits a pattern into the units that are translated. An escape includes its braces, as in `\p{Greek}`.
static TOKEN_REGEX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\A(?:\\Q.*?(?:\\E|\z)|\\[pPxuUb]\{[0-9A-Za-z_=:^! -]+\}|\\[pP][A-Z]|\\.|\[:\^?[a-z]+:\]|\{[0-9]+(?:,[0-9]*)?\}|.)")
        .expect("the built-in pattern is a valid regular expression")
});

pub fn translate_pattern(pattern: &str) -> String {
    let (mut translated, mut remaining) = (String::with_capacity(pattern.len()), pattern);
    while let Some(token) = peek_token(remaining) {
        if token.starts_with('[') {
            translate_class(&mut remaining, &mut translated);
            continue;
        }
        remaining = &remaining[token.len()..];
        match token {
            "{" => translated.push_str(r"\{"),
            _ => push_token(token, &mut translated),
        }
    }
    translated
}

fn peek_token(remaining: &str) -> Option<&str> {
    match remaining.chars().next()? {
        '\\' | '[' | '{' => TOKEN_REGEX.find(remaining).map(|token| token.as_str()),
        c => Some(&remaining[..c.len_utf8()]),
    }
}

fn push_token(token: &str, translated: &mut String) {
    match token.strip_prefix(r"\Q") {
        Some(quoted) => translated.push_str(&regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted))),
        None if matches!(token, r"\<" | r"\>") => translated.push_str(&token[1..]),
        None => translated.push_str(token),
    }
}

/// Returns whether `text` starts with a named class, such as `\d`, `\pL` or `[:alpha:]`.
fn starts_with_named_class(text: &str) -> bool {
    matches!(text.as_bytes(), [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P', ..] | [b'[', b':', ..])
}

/// Translates the class at the start of `remaining`. An unclosed class stays unclosed.
fn translate_class(remaining: &mut &str, translated: &mut String) {
    let (mut depth, mut previous) = (0, ClassItem::Operator);
    while let Some(mut token) = peek_token(remaining) {
        let after_operator = ["&&", "--", "~~"].iter().find_map(|operator| remaining.strip_prefix(operator));
        previous = match (token, previous) {
            (_, ClassItem::Operator) if token.starts_with('[') && (depth == 0 || token == "[") => {
                (depth, token) = (depth + 1, if remaining.starts_with("[^") { "[^" } else { "[" });
                translated.push_str(token);
                ClassItem::Open
            }
            _ if after_operator.is_some_and(|operand| operand.starts_with('[') || starts_with_named_class(operand)) => {
                token = &remaining[..2];
                translated.push_str(token);
                ClassItem::Operator
            }
            ("]", _) if previous != ClassItem::Open => {
                depth -= 1;
                translated.push(']');
                ClassItem::Set
            }
            ("-", ClassItem::Character) if !remaining.starts_with("-]") => {
                translated.push('-');
                ClassItem::RangeDash
            }
            _ => {
                if matches!(token, "[" | "]" | "-" | "&" | "~") {
                    translated.push('\\');
                }
                push_token(token, translated);
                if previous == ClassItem::RangeDash || starts_with_named_class(token) {
                    ClassItem::Set
                } else {
                    ClassItem::Character
                }
            }
        };
        *remaining = &remaining[token.len()..];
        if depth == 0 {
            return;
        }
    }
}

/// The previous item of a class, which determines the meaning of `[`, `]` and `-`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ClassItem {
    Open,
    /// A set operator, or the position before the outermost class.
    Operator,
    Character,
    RangeDash,
    /// A complete range or class.
    Set,
}
