//! Functions that construct strings.

use unicode_segmentation::UnicodeSegmentation;

use super::Function;
use super::pattern_cache::value_error;
use super::signature::ParameterType::{Integer, Text};
use super::signature::{TEXT, define_scalar};
use super::text_parts::{count_chars, find_char_offset};
use crate::expr::operands::Operands;
use crate::plan::Expr;
use crate::runtime::{Error, ErrorKind, Result};
use crate::table::Column;

pub const FUNCTIONS: &[Function] = &[
    Function::new("concat(text, …)", "The arguments concatenated, skipping those that are NULL.")
        .with_example("concat('a', NULL, 1)", "a1")
        .with_scalar(
            define_scalar(&[Text], TEXT, |operands| eval_concat(operands, false)).mark_variadic().mark_non_strict(),
        ),
    Function::new("concat_ws(separator, text, …)", "As `concat`, with a separator between them.")
        .with_example("concat_ws('-', 'a', NULL, 'b')", "a-b")
        .with_scalar(
            define_scalar(&[Text, Text], TEXT, |operands| eval_concat(operands, true))
                .mark_variadic()
                .mark_non_strict(),
        ),
    Function::new("concat_op(text, …)", "The `||` operator: as `concat`, but NULL if any argument is.")
        .with_example("'INV-' || 42", "INV-42")
        .with_scalar(define_scalar(&[Text], TEXT, eval_concat_op).mark_variadic()),
    Function::new(
        "lpad(text, length[, fill])",
        "Padded on the left, with spaces by default, or truncated to `length`.",
    )
    .with_example("lpad('42', 5, '0')", "00042")
    .with_scalar(
        define_scalar(&[Text, Integer, Text], TEXT, eval_pad::<true>)
            .with_optional_count(1)
            .mark_fallible_if(can_pad_fail),
    ),
    Function::new("rpad(text, length[, fill])", "As `lpad`, on the right.")
        .with_example("rpad('ab', 5, '.')", "ab...")
        .with_scalar(
            define_scalar(&[Text, Integer, Text], TEXT, eval_pad::<false>)
                .with_optional_count(1)
                .mark_fallible_if(can_pad_fail),
        ),
    Function::new("repeat(text, count)", "The text repeated `count` times.")
        .with_example("repeat('ab', 3)", "ababab")
        .with_scalar(define_scalar(&[Text, Integer], TEXT, eval_repeat).mark_fallible()),
    Function::new("reverse(text)", "Backwards, with accents kept on their letters.")
        .with_example("reverse('abc')", "cba")
        .with_scalar(define_scalar(&[Text], TEXT, eval_reverse)),
    Function::new("chr(code)", "The character with this code point.")
        .with_example("chr(233)", "é")
        .with_scalar(define_scalar(&[Integer], TEXT, eval_chr).mark_fallible()),
    Function::new("md5(text)", "Its MD5 digest in hexadecimal: a fingerprint, not cryptographically secure.")
        .with_example("left(md5('a'), 8)", "0cc175b9")
        .with_scalar(define_scalar(&[Text], TEXT, eval_md5)),
];

/// Limits the bytes that one function call generates for one batch, so that a mistaken argument cannot exhaust memory.
#[derive(Default)]
pub struct OutputByteLimit(usize);

impl OutputByteLimit {
    const MAX_BYTES: usize = 512 << 20;

    #[inline]
    fn reserve(&mut self, byte_count: usize) -> Result<()> {
        self.0 = self.0.saturating_add(byte_count);
        if self.0 > Self::MAX_BYTES { Err(Self::limit_error()) } else { Ok(()) }
    }

    fn limit_error() -> Error {
        let message =
            format!("the text is too long: a function may build {} MiB for a batch of rows", Self::MAX_BYTES >> 20);
        Error::new(ErrorKind::Limit, message)
    }

    #[inline]
    pub fn append(&mut self, out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
        self.reserve(text.len())?;
        out.extend_from_slice(text);
        Ok(())
    }

    pub fn append_repeated(&mut self, out: &mut Vec<u8>, text: &[u8], repeat_count: usize) -> Result<()> {
        let (start, byte_count) = (out.len(), text.len().saturating_mul(repeat_count));
        self.reserve(byte_count)?;
        out.extend_from_slice(&text[..text.len().min(byte_count)]);
        while out.len() < start + byte_count {
            out.extend_from_within(start..start + (out.len() - start).min(start + byte_count - out.len()));
        }
        Ok(())
    }
}

pub fn push_chars(out: &mut Vec<u8>, chars: impl Iterator<Item = char>) {
    chars.for_each(|c| out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()));
}

fn eval_concat(operands: &Operands, has_separator: bool) -> Result<Column> {
    let parts = usize::from(has_separator)..operands.operand_count();
    let parts: Vec<_> = parts
        .map(|operand_index| (operands.get_strings(operand_index), operands.get_null_mask(operand_index)))
        .collect();
    let (separator, mut byte_limit) = (operands.get_strings(0), OutputByteLimit::default());
    operands.write_strings_with_nulls(operands.get_validity(0).filter(|_| has_separator), |row, out| {
        for (index, (part, _)) in parts.iter().filter(|(_, null_mask)| !null_mask.value(row)).enumerate() {
            if has_separator && index > 0 {
                byte_limit.append(out, separator.get_bytes(row))?;
            }
            byte_limit.append(out, part.get_bytes(row))?;
        }
        Ok(())
    })
}

fn eval_concat_op(operands: &Operands) -> Result<Column> {
    let parts: Vec<_> =
        (0..operands.operand_count()).map(|operand_index| operands.get_strings(operand_index)).collect();
    let mut byte_limit = OutputByteLimit::default();
    operands.write_strings(|row, out| parts.iter().try_for_each(|part| byte_limit.append(out, part.get_bytes(row))))
}

fn can_pad_fail(arguments: &[Expr]) -> bool {
    arguments[1..].iter().any(|argument| argument.as_literal().is_none_or(|value| *value == "".into()))
}

fn eval_pad<const LEFT: bool>(operands: &Operands) -> Result<Column> {
    let (text, lengths) = (operands.get_strings(0), operands.get_ints(1));
    let fills = (operands.operand_count() > 2).then(|| operands.get_strings(2));
    let mut byte_limit = OutputByteLimit::default();
    operands.write_strings(|row, out| {
        let length = lengths.get(row).max(0) as usize;
        let text = &text.get_bytes(row)[..find_char_offset(text.get_bytes(row), length)];
        let (padding_length, fill) =
            (length - count_chars(text), fills.map_or(&b" "[..], |fills| fills.get_bytes(row)));
        if !LEFT {
            out.extend_from_slice(text);
        }
        if padding_length > 0 {
            let repeat_count = padding_length
                .checked_div(count_chars(fill))
                .ok_or_else(|| value_error("cannot pad with empty text"))?;
            byte_limit.append_repeated(out, fill, repeat_count)?;
            out.extend_from_slice(&fill[..find_char_offset(fill, padding_length % count_chars(fill))]);
        }
        if LEFT {
            out.extend_from_slice(text);
        }
        Ok(())
    })
}

fn eval_repeat(operands: &Operands) -> Result<Column> {
    let (text, counts, mut byte_limit) = (operands.get_strings(0), operands.get_ints(1), OutputByteLimit::default());
    operands
        .write_strings(|row, out| byte_limit.append_repeated(out, text.get_bytes(row), counts.get(row).max(0) as usize))
}

fn eval_reverse(operands: &Operands) -> Result<Column> {
    let text = operands.get_strings(0);
    operands.write_strings(|row, out| {
        match text.get_bytes(row) {
            ascii if ascii.is_ascii() => out.extend(ascii.iter().rev()),
            _ => out.extend(text.get_str(row).graphemes(true).rev().flat_map(str::bytes)),
        }
        Ok(())
    })
}

fn eval_md5(operands: &Operands) -> Result<Column> {
    let text = operands.get_strings(0);
    operands.write_strings(|row, out| {
        let nibbles = md5::compute(text.get_bytes(row)).0.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        out.extend(nibbles.map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
        Ok(())
    })
}

fn eval_chr(operands: &Operands) -> Result<Column> {
    let codes = operands.get_ints(0);
    operands.write_strings(|row, out| {
        let c = u32::try_from(codes.get(row)).ok().and_then(char::from_u32);
        let c = c.ok_or_else(|| value_error(format!("no character has the code {}", codes.get(row))))?;
        push_chars(out, std::iter::once(c));
        Ok(())
    })
}
