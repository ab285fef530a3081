//! Escapes strings for each text format. Most strings need no escaping, which a vectorized test establishes for a whole
//! strip of rows at once.

use std::io::Write;

use super::cells::CellWriter;
use crate::runtime::cpu::run_vectorized;
use crate::table::format::ShortText;
use crate::table::{Text, View};

/// The lower half of the view of `\N`: its length and its zero-padded bytes.
const NULL_TOKEN_VIEW: u64 = u64::from_le_bytes(*b"\x02\0\0\0\\N\0\0");

/// The escaping rules of a format.
pub(super) trait EscapeRules: Copy + Send + Sync {
    /// Whether strings are quoted even if they contain no special byte.
    const ALWAYS_QUOTED: bool;
    const EMPTY: ShortText;
    /// Whether the string `\N` is escaped, because a reader takes it for NULL otherwise.
    const ESCAPES_NULL_TOKEN: bool = false;

    /// Returns whether a string that contains `byte` may need [`Self::escape`].
    fn is_special(self, byte: u8) -> bool;

    /// Appends the escaped form of `text` to `out`.
    fn escape(text: &[u8], out: &mut Vec<u8>);
}

/// RFC 4180. A field is quoted if it contains a quote, a line break or one of these delimiter bytes.
#[derive(Clone, Copy)]
pub(super) struct Delimited<const N: usize>(pub [u8; N]);

impl<const N: usize> EscapeRules for Delimited<N> {
    const ALWAYS_QUOTED: bool = false;
    const EMPTY: ShortText = ShortText::new(b"\"\"");
    const ESCAPES_NULL_TOKEN: bool = true;

    #[inline(always)]
    fn is_special(self, byte: u8) -> bool {
        let is_quote_or_line_break = (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        self.0.iter().fold(is_quote_or_line_break, |has_match, &delimiter| has_match | (byte == delimiter))
    }

    fn escape(text: &[u8], out: &mut Vec<u8>) {
        out.push(b'"');
        let mut start = 0;
        for quote in memchr::memchr_iter(b'"', text) {
            // The quote ends this segment and also begins the next, so it is written twice.
            out.extend_from_slice(&text[start..=quote]);
            start = quote;
        }
        out.extend_from_slice(&text[start..]);
        out.push(b'"');
    }
}

#[derive(Clone, Copy)]
pub(super) struct Json;

impl EscapeRules for Json {
    const ALWAYS_QUOTED: bool = true;
    const EMPTY: ShortText = ShortText::EMPTY;

    #[inline(always)]
    fn is_special(self, byte: u8) -> bool {
        (byte < b' ') | (byte == b'"') | (byte == b'\\')
    }

    fn escape(text: &[u8], out: &mut Vec<u8>) {
        let _ = serde_json::to_writer(out, &String::from_utf8_lossy(text));
    }
}

/// A Markdown table cell, escaped so that it renders as literal text and never as markup.
#[derive(Clone, Copy)]
pub(super) struct Markdown;

impl EscapeRules for Markdown {
    const ALWAYS_QUOTED: bool = false;
    const EMPTY: ShortText = ShortText::EMPTY;

    #[inline(always)]
    fn is_special(self, byte: u8) -> bool {
        // 0xc2 is the first UTF-8 byte of the C1 control characters.
        (byte < b' ') | b"\\|<>&*_`[]~$\x7f\xc2".iter().fold(false, |has_match, &special| has_match | (byte == special))
    }

    fn escape(text: &[u8], out: &mut Vec<u8>) {
        let is_alphanumeric_at = |offset: usize| text.get(offset).is_some_and(u8::is_ascii_alphanumeric);
        for (offset, c) in String::from_utf8_lossy(text).char_indices() {
            let _ = match c {
                '\r' if text.get(offset + 1) == Some(&b'\n') => Ok(()),
                '\n' | '\r' => write!(out, "<br>"),
                '_' if is_alphanumeric_at(offset.wrapping_sub(1)) && is_alphanumeric_at(offset + 1) => write!(out, "_"),
                _ if c.is_control() => write!(out, "&#{};", u32::from(c)),
                _ if c.is_ascii() && Self.is_special(c as u8) => write!(out, "\\{c}"),
                _ => write!(out, "{c}"),
            };
        }
    }
}

/// The object-safe interface of [`EscapeRules`], whose loops are monomorphized for each format.
pub(super) trait Escaper: Send + Sync {
    /// Appends the escaped form of `text` to `out`, even if it contains no special byte.
    fn write_escaped(&self, text: &[u8], out: &mut Vec<u8>);

    /// Appends `text` to `out`, escaping it if necessary.
    fn write(&self, text: &[u8], out: &mut Vec<u8>);

    /// Fills one cell for each of `views`, which belong to `text`.
    fn fill_cells(&self, text: &Text, views: &[u128], cells: &mut CellWriter);
}

impl<R: EscapeRules> Escaper for R {
    fn write_escaped(&self, text: &[u8], out: &mut Vec<u8>) {
        R::escape(text, out);
    }

    fn write(&self, text: &[u8], out: &mut Vec<u8>) {
        if R::ALWAYS_QUOTED || text.is_empty() || has_special_byte(*self, text) {
            R::escape(text, out);
        } else {
            out.extend_from_slice(text);
        }
    }

    fn fill_cells(&self, text: &Text, views: &[u128], cells: &mut CellWriter) {
        fill_cells(*self, text, views, cells);
    }
}

#[inline(always)]
fn has_special_byte<R: EscapeRules>(rules: R, bytes: &[u8]) -> bool {
    bytes.iter().fold(false, |has_match, &byte| has_match | rules.is_special(byte))
}

fn fill_cells<R: EscapeRules>(rules: R, text: &Text, views: &[u128], cells: &mut CellWriter) {
    run_vectorized(
        #[inline(always)]
        || {
            let RemainingWork { has_long, may_need_escaping } = copy_inline(rules, views, cells.slots);
            if R::ALWAYS_QUOTED {
                cells.quote_all();
            } else if R::EMPTY.byte_len() > 0 {
                cells.slots.iter_mut().for_each(|slot| *slot = if slot.byte_len() == 0 { R::EMPTY } else { *slot });
            }
            let is_null_token = |view: &u128| R::ESCAPES_NULL_TOKEN && *view as u64 == NULL_TOKEN_VIEW;
            if may_need_escaping || views.iter().fold(false, |has_match, view| has_match | is_null_token(view)) {
                for (row, view) in views.iter().enumerate() {
                    if View(*view).is_inline() && has_special_byte(rules, text.resolve(view)) || is_null_token(view) {
                        cells.write_cell(row, |out| R::escape(text.resolve(view), out));
                    }
                }
            }
            if has_long {
                copy_long(rules, text, views, cells);
            }
        },
    );
}

/// What is left to do for a strip after [`copy_inline`].
struct RemainingWork {
    /// Whether any string is not inline.
    has_long: bool,
    /// False if no inline string contains a special byte.
    may_need_escaping: bool,
}

/// Copies the inline strings to `slots`.
#[inline(always)]
fn copy_inline<R: EscapeRules>(rules: R, views: &[u128], slots: &mut [ShortText]) -> RemainingWork {
    // Each string is padded with letters, so that the test for special bytes can ignore its length.
    const PADDING: u64 = u64::from_le_bytes([b'x'; 8]);
    let mut has_long = false;
    for (slot, &[first, second]) in slots.iter_mut().zip(bytemuck::cast_slice::<u128, [u64; 2]>(views)) {
        let is_inline = first as u32 <= View::MAX_INLINE_LEN as u32;
        has_long |= !is_inline;
        let (len, low, high) =
            if is_inline { (first & 15, first >> 32 | second << 32, second >> 32) } else { (0, 0, 0) };
        let padding = PADDING << (len % 8 * 8);
        let (low, high) = if len < 8 { (low | padding, PADDING) } else { (low, high | padding) };
        *slot = ShortText::from_words(low, high, len);
    }
    let mut special_flags = [0u8; 64];
    let (slot_groups, remainder) = slots.as_chunks::<4>();
    for slot_group in slot_groups {
        for (flag, &byte) in
            special_flags.iter_mut().zip(bytemuck::cast_ref::<_, [u8; 64]>(&slot_group.map(|slot| slot.0)))
        {
            *flag |= u8::from(rules.is_special(byte));
        }
    }
    // The shift discards the last byte of a slot, which is its length.
    let has_special_in_groups =
        special_flags.as_chunks::<16>().0.iter().any(|&slot| u128::from_le_bytes(slot) << 8 != 0);
    let may_need_escaping =
        has_special_in_groups || remainder.iter().any(|slot| has_special_byte(rules, slot.as_bytes()));
    RemainingWork { has_long, may_need_escaping }
}

#[inline(always)]
fn copy_long<R: EscapeRules>(rules: R, text: &Text, views: &[u128], cells: &mut CellWriter) {
    let iter_long_views = || views.iter().map(|&view| View(view)).enumerate().filter(|(_, view)| !view.is_inline());
    let get_buffer_tail = |view: View| &text.buffers()[view.get_location().0][view.get_location().1..];
    // Gathered strings are scattered in memory, so prefetch them all to overlap the cache misses.
    iter_long_views().for_each(|(_, view)| text.prefetch(view));
    for (row, view) in iter_long_views() {
        let (source, len) = (get_buffer_tail(view), view.byte_len());
        cells.write_cell(
            row,
            #[inline(always)]
            |out| {
                let start = out.len();
                out.extend(R::ALWAYS_QUOTED.then_some(b'"'));
                if copy_unescaped(rules, source, len, out) {
                    out.extend(R::ALWAYS_QUOTED.then_some(b'"'));
                } else {
                    out.truncate(start);
                    R::escape(&source[..len], out);
                }
            },
        );
    }
}

/// Appends the first `len` bytes of `source`. Returns false if one is special; the caller must then truncate `out`.
#[inline(always)]
fn copy_unescaped<R: EscapeRules>(rules: R, source: &[u8], len: usize, out: &mut Vec<u8>) -> bool {
    const WIDTH: usize = 32;
    let Some(padded) = source.get(..len.next_multiple_of(WIDTH)) else {
        out.extend_from_slice(&source[..len]);
        return !has_special_byte(rules, &source[..len]);
    };
    let (end, mut remaining_len) = (out.len() + len, len);
    for chunk in padded.as_chunks::<WIDTH>().0 {
        let chunk_len = remaining_len.min(WIDTH) as u8;
        if chunk
            .iter()
            .zip(0..WIDTH as u8)
            .fold(false, |has_match, (&byte, offset)| has_match | (rules.is_special(byte) & (offset < chunk_len)))
        {
            return false;
        }
        out.extend_from_slice(chunk);
        remaining_len -= usize::from(chunk_len);
    }
    out.truncate(end);
    true
}
