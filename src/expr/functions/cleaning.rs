//! Text normalization functions, which map different representations of a key to the same value.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;
use memchr::memmem;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Function;
use super::mixed_text::CLEANED_TEXT;
use super::pattern_cache::{PatternArguments, compile_pattern_kernel, value_error};
use super::signature::ParameterType::Text;
use super::signature::{define_prepared_scalar, define_scalar};
use super::text_building::{OutputByteLimit, push_chars};
use crate::expr::operands::{Kernel, Operands};
use crate::plan::Expr;
use crate::runtime::Result;
use crate::runtime::message_format::quote_value;
use crate::table::Column;

pub const FUNCTIONS: &[Function] = &[
    Function::new("lower(text)", "In lower case.")
        .with_aliases(&["lcase"])
        .with_example("lower('ÄB')", "äb")
        .with_scalar(define_scalar(&[Text], CLEANED_TEXT, |operands| {
            convert_case(operands, |byte| byte.to_ascii_lowercase(), to_lowercase)
        })),
    Function::new("upper(text)", "In upper case.")
        .with_aliases(&["ucase"])
        .with_example("upper('äb')", "ÄB")
        .with_scalar(define_scalar(&[Text], CLEANED_TEXT, |operands| {
            convert_case(operands, |byte| byte.to_ascii_uppercase(), to_uppercase)
        })),
    Function::new("trim(text[, characters])", "Without these characters, or else spaces of any width, at either end.")
        .with_aliases(&["btrim"])
        .with_example("trim('  a b ')", "a b")
        .with_scalar(define_scalar(&[Text, Text], CLEANED_TEXT, eval_trim::<true, true>).with_optional_count(1)),
    Function::new("ltrim(text[, characters])", "As `trim`, at the start only.")
        .with_example("ltrim('00420', '0')", "420")
        .with_scalar(define_scalar(&[Text, Text], CLEANED_TEXT, eval_trim::<true, false>).with_optional_count(1)),
    Function::new("rtrim(text[, characters])", "As `trim`, at the end only.")
        .with_example("rtrim('12.5%', '%')", "12.5")
        .with_scalar(define_scalar(&[Text, Text], CLEANED_TEXT, eval_trim::<false, true>).with_optional_count(1)),
    Function::new("replace(text, old, new)", "With every `old` replaced.")
        .with_example("replace('03-12-34', '-', '')", "031234")
        .with_scalar(define_scalar(&[Text, Text, Text], CLEANED_TEXT, eval_replace)),
    Function::new("translate(text, from, to)", "With each character of `from` replaced by its match in `to`, if any.")
        .with_example("translate('1.234,5', ',.', '.')", "1234.5")
        .with_scalar(define_scalar(&[Text, Text, Text], CLEANED_TEXT, eval_translate)),
    Function::new("normalize(text[, form])", "In a Unicode normal form: NFC (the default), NFD, NFKC or NFKD.")
        .with_aliases(&["nfc_normalize"])
        .with_example("normalize('ＡＢ１２', 'NFKC')", "AB12")
        .with_scalar(
            define_prepared_scalar(&[Text, Text], CLEANED_TEXT, compile_normalize)
                .with_optional_count(1)
                .mark_pattern_fallible(),
        ),
    Function::new("strip_accents(text)", "Without accents and other combining marks.")
        .with_example("strip_accents('Gonçalves')", "Goncalves")
        .with_scalar(define_scalar(&[Text], CLEANED_TEXT, eval_strip_accents)),
    Function::new("repair_encoding(text)", "Restores UTF-8 that was misread as Windows-1252 or Latin-1.")
        .with_example("repair_encoding('MalmÃ¶')", "Malmö")
        .with_scalar(define_scalar(&[Text], CLEANED_TEXT, eval_repair_encoding)),
];

/// Maps `c` to a single lowercase character, so that a string keeps its character count.
pub fn to_lowercase(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn to_uppercase(c: char) -> char {
    let mut upper = c.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}

#[inline(always)]
fn convert_case(
    operands: &Operands,
    convert_ascii: impl Fn(u8) -> u8 + Copy,
    convert_char: fn(char) -> char,
) -> Result<Column> {
    let text = operands.get_column(0).as_text();
    if text.buffers().is_empty() && text.views().inner().is_ascii() {
        // All strings are inline, so the views can be converted in place. A length byte is never a letter.
        let mut views = text.views().to_vec();
        bytemuck::cast_slice_mut(&mut views).iter_mut().for_each(|byte| *byte = convert_ascii(*byte));
        return Ok(operands.propagate_nulls(text.with_views(views)));
    }
    operands.write_strings(|row, out| {
        match text.get_bytes(row) {
            ascii if ascii.is_ascii() => out.extend(ascii.iter().copied().map(convert_ascii)),
            _ => push_chars(out, text.get_str(row).chars().map(convert_char)),
        }
        Ok(())
    })
}

/// Returns whether `c` is a Unicode space separator. A tab is not one.
fn is_space(c: char) -> bool {
    c.is_whitespace() && !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}')
}

fn eval_trim<const START: bool, const END: bool>(operands: &Operands) -> Result<Column> {
    fn trim_matching(text: &[u8], trims_start: bool, trims_end: bool, should_trim: impl Fn(char) -> bool) -> &[u8] {
        let is_retained = |byte: Option<&u8>| byte.is_none_or(|&byte| byte.is_ascii() && !should_trim(byte.into()));
        if is_retained(text.first()) && is_retained(text.last()) {
            return text;
        }
        let text = std::str::from_utf8(text).expect("text is UTF-8");
        let text = if trims_start { text.trim_start_matches(&should_trim) } else { text };
        if trims_end { text.trim_end_matches(&should_trim) } else { text }.as_bytes()
    }
    if operands.operand_count() == 1 {
        return operands.slice_strings(|_, text| Ok(trim_matching(text, START, END, is_space)));
    }
    let characters = operands.get_strings(1);
    operands.slice_strings(|row, text| {
        let should_trim = |c: char| match c.is_ascii() {
            true => characters.get_bytes(row).contains(&(c as u8)),
            false => characters.get_str(row).contains(c),
        };
        Ok(trim_matching(text, START, END, should_trim))
    })
}

fn eval_replace(operands: &Operands) -> Result<Column> {
    let [text, old, new] = [0, 1, 2].map(|operand_index| operands.get_strings(operand_index));
    let mut finder = memmem::Finder::new(old.get_bytes(0));
    let mut byte_limit = OutputByteLimit::default();
    operands.write_strings(|row, out| {
        if finder.needle() != old.get_bytes(row) {
            finder = memmem::Finder::new(old.get_bytes(row));
        }
        let mut remaining = text.get_bytes(row);
        while let Some(offset) = finder.find(remaining).filter(|_| !finder.needle().is_empty()) {
            out.extend_from_slice(&remaining[..offset]);
            byte_limit.append(out, new.get_bytes(row))?;
            remaining = &remaining[offset + finder.needle().len()..];
        }
        out.extend_from_slice(remaining);
        Ok(())
    })
}

fn eval_translate(operands: &Operands) -> Result<Column> {
    let [text, from, to] = [0, 1, 2].map(|operand_index| operands.get_strings(operand_index));
    operands.write_strings(|row, out| {
        let (from, to) = (from.get_str(row), to.get_str(row));
        let translate_char =
            |c| from.chars().position(|candidate| candidate == c).map_or(Some(c), |index| to.chars().nth(index));
        push_chars(out, text.get_str(row).chars().filter_map(translate_char));
        Ok(())
    })
}

/// Calls `write` for each non-ASCII string of the first operand. ASCII strings are copied unchanged.
fn map_non_ascii(
    operands: &Operands,
    mut write: impl FnMut(usize, &str, &mut Vec<u8>) -> Result<()>,
) -> Result<Column> {
    let text = operands.get_strings(0);
    if operands.operand_count() == 1 && text.text.iter().all(<[u8]>::is_ascii) {
        return Ok(operands.get_column(0).clone());
    }
    operands.write_strings(|row, out| {
        if !text.get_bytes(row).is_ascii() {
            return write(row, text.get_str(row), out);
        }
        out.extend_from_slice(text.get_bytes(row));
        Ok(())
    })
}

fn compile_normalize(arguments: &[Expr]) -> Result<Kernel> {
    fn parse_normal_form(name: &str, _: &str) -> Result<fn(&str, &mut Vec<u8>)> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "" | "NFC" => |text, out| push_chars(out, text.nfc()),
            "NFD" => |text, out| push_chars(out, text.nfd()),
            "NFKC" => |text, out| push_chars(out, text.nfkc()),
            "NFKD" => |text, out| push_chars(out, text.nfkd()),
            _ => {
                let error = value_error(format!("{} is not a normal form", quote_value(name)));
                return Err(error.with_help("use NFC, NFD, NFKC or NFKD"));
            }
        })
    }
    compile_pattern_kernel(arguments, PatternArguments::new(1), parse_normal_form, |operands, forms| {
        map_non_ascii(operands, |row, text, out| forms.get(row).map(|write| write(text, out)))
    })
}

pub fn strip_accents(text: &str) -> impl Iterator<Item = char> {
    text.nfd().filter(|&c| !is_combining_mark(c)).nfc()
}

fn eval_strip_accents(operands: &Operands) -> Result<Column> {
    map_non_ascii(operands, |_, text, out| {
        push_chars(out, strip_accents(text));
        Ok(())
    })
}

/// Encodes `text` as Windows-1252 or Latin-1 and decodes the bytes as UTF-8, for as long as both steps succeed. Correct
/// text is returned unchanged, because its accented letters are not valid UTF-8 sequences in those encodings.
pub fn repair_encoding(text: &str) -> Cow<'_, str> {
    let encode_char = |c: char| {
        u8::try_from(c).ok().or_else(|| match WINDOWS_1252.encode(c.encode_utf8(&mut [0; 4])) {
            (bytes, _, false) => bytes.first().copied(),
            _ => None,
        })
    };
    let mut text = Cow::Borrowed(text);
    while !text.is_ascii()
        && let Some(bytes) = text.chars().map(encode_char).collect::<Option<Vec<u8>>>()
        && let Ok(decoded) = String::from_utf8(bytes)
    {
        text = Cow::Owned(decoded);
    }
    text
}

fn eval_repair_encoding(operands: &Operands) -> Result<Column> {
    map_non_ascii(operands, |_, text, out| {
        out.extend_from_slice(repair_encoding(text).as_bytes());
        Ok(())
    })
}
