//! The tokens that stand for a missing value among numbers, dates, times and booleans.

/// Returns whether `field` represents NULL in a non-text column.
#[inline]
pub fn is_null_token(field: &[u8]) -> bool {
    is_standard_null_token(field) || is_placeholder(field.trim_ascii())
}

/// Returns whether `field` is blank, or a token that has no meaning other than NULL, so that it needs no note.
#[inline]
pub fn is_standard_null_token(field: &[u8]) -> bool {
    let field = field.trim_ascii();
    let equals = |token: &[u8]| field.eq_ignore_ascii_case(token);
    match field.len() {
        0 => true,
        2 => equals(b"NA") || equals(b"\\N") || equals("\u{a0}".as_bytes()),
        3 => equals(b"N/A"),
        4 => equals(b"NULL") || equals(b"#N/A"),
        _ => false,
    }
}

/// Returns whether the trimmed `field` is a placeholder of a statistical office, of Python, or of a database that has
/// zero dates. `NaN` is not one, because that is how a DOUBLE is written.
#[inline]
fn is_placeholder(field: &[u8]) -> bool {
    match field {
        b"." | b".." | b"..." | b"-" | b"--" | b":" | b"?" | b"None" | b"nan" | b"NaT" | b"<NA>" => true,
        [0xe2, ..] => ["–", "—", "…"].iter().any(|token| token.as_bytes() == field),
        [b'0', b'0', b'0', b'0', b'-' | b'/', b'0', b'0', b'-' | b'/', b'0', b'0', time @ ..]
        | [b'0', b'0', b'.' | b'/', b'0', b'0', b'.' | b'/', b'0', b'0', b'0', b'0', time @ ..] => {
            time.iter().all(|byte| b"0:. TZ".contains(byte))
        }
        _ => false,
    }
}
