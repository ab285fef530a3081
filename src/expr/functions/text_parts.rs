//! Functions that measure, search and slice strings. SQL positions are 1-based and count characters.

use memchr::memmem;

use super::Function;
use super::signature::ParameterType::{Integer, Text};
use super::signature::{BIGINT, BOOLEAN, TEXT, define_scalar};
use crate::expr::operands::Operands;
use crate::runtime::Result;
use crate::runtime::cpu::map_items;
use crate::table::{Column, View};

pub const FUNCTIONS: &[Function] = &[
    Function::new("length(text)", "The number of characters.")
        .with_aliases(&["len", "char_length", "character_length"])
        .with_example("length('結合')", "2")
        .with_scalar(define_scalar(&[Text], BIGINT, eval_length)),
    Function::new("strlen(text)", "The number of bytes in UTF-8.")
        .with_aliases(&["octet_length"])
        .with_example("strlen('結合')", "6")
        .with_scalar(define_scalar(&[Text], BIGINT, |operands| Ok(get_byte_lengths(operands)))),
    Function::new(
        "substring(text, start[, count])",
        "The characters from `start`, which if negative counts from the end.",
    )
    .with_aliases(&["substr"])
    .with_example("substring('INV-042', 5, 2)", "04")
    .with_scalar(define_scalar(&[Text, Integer, Integer], TEXT, eval_substring).with_optional_count(1)),
    Function::new("left(text, count)", "The first characters or, if `count` is negative, all but the last.")
        .with_example("left('INV-042', 3)", "INV")
        .with_scalar(define_scalar(&[Text, Integer], TEXT, eval_left)),
    Function::new("right(text, count)", "The last characters or, if `count` is negative, all but the first.")
        .with_example("right('INV-042', 3)", "042")
        .with_scalar(define_scalar(&[Text, Integer], TEXT, eval_right)),
    Function::new(
        "split_part(text, separator, n)",
        "The nth field, from the end if `n` is negative; empty if there is none.",
    )
    .with_example("split_part('x-y-z', '-', 2)", "y")
    .with_scalar(define_scalar(&[Text, Text, Integer], TEXT, eval_split_part)),
    Function::new("strpos(text, part)", "Where `part` first occurs, or 0. Also `position(part IN text)`.")
        .with_aliases(&["instr"])
        .with_example("strpos('ann@example.org', '@')", "4")
        .with_scalar(define_scalar(&[Text, Text], BIGINT, eval_strpos)),
    Function::new("contains(text, part)", "Whether `part` occurs.")
        .with_example("contains('joinsh', 'in')", "true")
        .with_scalar(define_scalar(&[Text, Text], BOOLEAN, eval_contains)),
    Function::new("starts_with(text, part)", "Whether the text begins with `part`.")
        .with_aliases(&["prefix"])
        .with_example("starts_with('INV-042', 'INV')", "true")
        .with_scalar(define_scalar(&[Text, Text], BOOLEAN, |operands| test_pairs(operands, <[u8]>::starts_with))),
    Function::new("ends_with(text, part)", "Whether the text ends with `part`.")
        .with_aliases(&["suffix"])
        .with_example("ends_with('a.csv', '.tsv')", "false")
        .with_scalar(define_scalar(&[Text, Text], BOOLEAN, |operands| test_pairs(operands, <[u8]>::ends_with))),
    Function::new("ascii(text)", "The code point of the first character, or 0.")
        .with_aliases(&["unicode", "ord"])
        .with_example("ascii('é')", "233")
        .with_scalar(define_scalar(&[Text], BIGINT, eval_code_point)),
];

#[inline]
pub fn is_char_start(byte: u8) -> bool {
    byte as i8 >= -0x40
}

#[inline]
pub fn count_chars(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { text.iter().filter(|&&byte| is_char_start(byte)).count() }
}

/// Returns the byte length of the first `count` characters of `text`.
#[inline]
pub fn find_char_offset(text: &[u8], count: usize) -> usize {
    let min_offset = count.min(text.len());
    if text[..min_offset].is_ascii() {
        return min_offset;
    }
    (0..text.len()).filter(|&offset| is_char_start(text[offset])).nth(count).unwrap_or(text.len())
}

/// Returns the characters in the 0-based range `start..end`, clamped to `text`.
#[inline]
fn slice_chars(text: &[u8], start: i64, end: i64) -> &[u8] {
    let start = start.max(0);
    let remaining = &text[find_char_offset(text, start as usize)..];
    &remaining[..find_char_offset(remaining, end.saturating_sub(start).max(0) as usize)]
}

/// Converts `count` to a number of characters from the start of `text`. A negative `count` is relative to the end.
#[inline]
fn resolve_char_index(text: &[u8], count: i64) -> i64 {
    if count < 0 { count_chars(text) as i64 + count } else { count }
}

fn get_byte_lengths(operands: &Operands) -> Column {
    operands.propagate_nulls(map_items(operands.get_column(0).as_text().views(), |view| View(view).byte_len() as i64))
}

fn eval_length(operands: &Operands) -> Result<Column> {
    let text = operands.get_column(0).as_text();
    if text.buffers().is_empty() && text.views().inner().is_ascii() {
        return Ok(get_byte_lengths(operands));
    }
    operands.map_rows(|row| Ok(count_chars(text.get_bytes(row)) as i64))
}

fn eval_substring(operands: &Operands) -> Result<Column> {
    let (starts, counts) = (operands.get_ints(1), operands.get_ints_or(2, &[i64::MAX]));
    operands.slice_strings(|row, text| {
        let start = resolve_char_index(text, starts.get(row)) - i64::from(starts.get(row) >= 0);
        let end = start.saturating_add(counts.get(row));
        Ok(slice_chars(text, start.min(end), start.max(end)))
    })
}

fn eval_left(operands: &Operands) -> Result<Column> {
    let counts = operands.get_ints(1);
    operands.slice_strings(|row, text| Ok(slice_chars(text, 0, resolve_char_index(text, counts.get(row)))))
}

fn eval_right(operands: &Operands) -> Result<Column> {
    let counts = operands.get_ints(1);
    operands.slice_strings(|row, text| match counts.get(row) {
        0 => Ok(&text[..0]),
        count => Ok(slice_chars(text, resolve_char_index(text, count.saturating_neg()), i64::MAX)),
    })
}

/// Returns a closure that searches a string for a row's second operand. The finder is rebuilt only when that changes.
fn build_searcher<'a>(operands: &'a Operands) -> impl FnMut(usize, &[u8]) -> Option<usize> + 'a {
    let needles = operands.get_strings(1);
    let mut finder = memmem::Finder::new(needles.get_bytes(0));
    move |row, text| {
        if !std::ptr::eq(finder.needle(), needles.get_bytes(row)) {
            finder = memmem::Finder::new(needles.get_bytes(row));
        }
        finder.find(text)
    }
}

fn eval_split_part(operands: &Operands) -> Result<Column> {
    let (separators, field_numbers, mut find) =
        (operands.get_strings(1), operands.get_ints(2), build_searcher(operands));
    operands.slice_strings(|row, text| {
        let (separator, field_number) = (separators.get_bytes(row), field_numbers.get(row));
        if separator.is_empty() {
            let start = resolve_char_index(text, field_number) - i64::from(field_number >= 0);
            return Ok(slice_chars(text, start, start.saturating_add(1)));
        }
        let skip_count = match field_number {
            ..0 => memmem::find_iter(text, separator).count() as i64 + 1 + field_number,
            _ => field_number - 1,
        };
        let remaining =
            (0..skip_count).try_fold(text, |remaining, _| Some(&remaining[find(row, remaining)? + separator.len()..]));
        Ok(remaining
            .filter(|_| skip_count >= 0)
            .map_or(&text[..0], |remaining| &remaining[..find(row, remaining).unwrap_or(remaining.len())]))
    })
}

fn eval_strpos(operands: &Operands) -> Result<Column> {
    let (text, mut find) = (operands.get_strings(0), build_searcher(operands));
    operands.map_rows(|row| {
        Ok(find(row, text.get_bytes(row)).map_or(0, |offset| count_chars(&text.get_bytes(row)[..offset]) as i64 + 1))
    })
}

fn eval_contains(operands: &Operands) -> Result<Column> {
    let (text, mut find) = (operands.get_strings(0), build_searcher(operands));
    operands.test_rows(|row| Ok(find(row, text.get_bytes(row)).is_some()))
}

fn test_pairs(operands: &Operands, predicate: impl Fn(&[u8], &[u8]) -> bool) -> Result<Column> {
    let (text, needles) = (operands.get_strings(0), operands.get_strings(1));
    operands.test_rows(|row| Ok(predicate(text.get_bytes(row), needles.get_bytes(row))))
}

fn eval_code_point(operands: &Operands) -> Result<Column> {
    let text = operands.get_strings(0);
    operands.map_rows(|row| Ok(text.get_str(row).chars().next().map_or(0, |c| i64::from(u32::from(c)))))
}
