//! Splits the text after a dot command into arguments.

use crate::runtime::{Error, ErrorKind, Result};

/// Splits `line` at whitespace, except inside quotes that start an argument or follow an `=`.
///
/// Outside single quotes, a backslash escapes a space or punctuation and is otherwise literal, so `\N` and `#N/A` need
/// no quoting. A semicolon attached to the last argument is dropped, because SQL users type it by habit.
pub fn split_arguments(line: &str) -> Result<Vec<String>> {
    let line = line.trim();
    let line = line.strip_suffix(';').filter(|prefix| !prefix.ends_with([' ', '=', '\\'])).unwrap_or(line);
    let (mut arguments, mut argument, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, quote) {
            (_, None) if c.is_whitespace() => arguments.extend(argument.take()),
            ('"' | '\'', None) if argument.as_ref().is_none_or(|argument| argument.ends_with('=')) => {
                quote = Some(c);
                argument.get_or_insert_default();
            }
            (_, Some(open_quote)) if c == open_quote => quote = None,
            ('\\', None | Some('"')) => {
                let escaped = chars.next_if(|&next| next == ' ' || next.is_ascii_punctuation());
                argument.get_or_insert_default().push(escaped.unwrap_or(c));
            }
            _ => argument.get_or_insert_default().push(c),
        }
    }
    match quote {
        Some(open_quote) => Err(Error::new(ErrorKind::Syntax, format!("a {open_quote} is never closed"))),
        None => Ok(arguments.into_iter().chain(argument).collect()),
    }
}
