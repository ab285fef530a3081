//! LIKE, ILIKE and string similarity metrics.

use memchr::memmem::Finder;

use super::pattern_cache::{PatternArguments, compile_pattern_kernel, value_error};
use super::signature::ParameterType::Text;
use super::signature::{BIGINT, BOOLEAN, DOUBLE, ScalarFunction, define_prepared_scalar, define_scalar};
use super::text_building::push_chars;
use super::text_parts::{find_char_offset, is_char_start};
use super::{Function, cleaning};
use crate::expr::operands::{Kernel, Operands};
use crate::plan::Expr;
use crate::runtime::message_format::{format_thousands, quote_value};
use crate::runtime::{Cancel, Error, ErrorKind, Result};
use crate::table::{Column, Values};

pub const FUNCTIONS: &[Function] = &[
    Function::new("like(text, pattern[, escape])", "The LIKE operator: `%` is any text, and `_` any one character.")
        .with_aliases(&["like_escape"])
        .with_example("'joinsh' LIKE 'j_in%'", "true")
        .with_scalar(define_like_scalar(compile_like)),
    Function::new("ilike(text, pattern[, escape])", "The ILIKE operator: LIKE in any letter case.")
        .with_aliases(&["ilike_escape"])
        .with_example("'Ärger' ILIKE 'ä%'", "true")
        .with_scalar(define_like_scalar(compile_ilike)),
    Function::new(
        "levenshtein(a, b)",
        "The edit distance: the fewest character insertions, deletions and substitutions.",
    )
    .with_aliases(&["editdist3"])
    .with_example("levenshtein('kitten', 'sitting')", "3")
    .with_scalar(define_scalar(&[Text, Text], BIGINT, |operands| {
        eval_string_metric(operands, |a, b| strsim::levenshtein(a, b) as i64)
    })),
    Function::new("damerau_levenshtein(a, b)", "As `levenshtein`, where swapping adjacent characters is one edit.")
        .with_example("damerau_levenshtein('form', 'from')", "1")
        .with_scalar(define_scalar(&[Text, Text], BIGINT, |operands| {
            eval_string_metric(operands, |a, b| strsim::damerau_levenshtein(a, b) as i64)
        })),
    Function::new("jaro_winkler_similarity(a, b)", "Similarity from 0 to 1, favoring a common prefix.")
        .with_example("round(jaro_winkler_similarity('martha', 'marhta'), 3)", "0.961")
        .with_scalar(define_scalar(&[Text, Text], DOUBLE, |operands| {
            eval_string_metric(operands, strsim::jaro_winkler)
        })),
];

const fn define_like_scalar(prepare: fn(&[Expr]) -> Result<Kernel>) -> ScalarFunction {
    define_prepared_scalar(&[Text, Text, Text], BOOLEAN, prepare).with_optional_count(1).mark_fallible_if(|arguments| {
        arguments.len() > 2 && arguments[1..].iter().any(|argument| argument.as_literal().is_none())
    })
}

/// Represents `_` in a [`Segment`]. This byte never occurs in UTF-8.
const ANY_CHAR: u8 = 0xff;

/// A part of a pattern that contains no `%`. It matches a fixed number of characters, so its leftmost match is always
/// optimal and no backtracking is needed.
struct Segment {
    finder: Finder<'static>,
    has_wildcard: bool,
}

impl Segment {
    /// Matches at the start of `text`, and returns the bytes after the match.
    #[inline]
    fn strip_prefix<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.finder.needle().iter().try_fold(text, |remaining, &expected| match (expected, remaining.split_first()?) {
            (ANY_CHAR, _) => Some(&remaining[find_char_offset(remaining, 1)..]),
            (_, (&byte, after)) => (byte == expected).then_some(after),
        })
    }

    /// Matches at the end of `text`, and returns the bytes before the match.
    #[inline]
    fn strip_suffix<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.finder.needle().iter().try_rfold(text, |remaining, &expected| match (expected, remaining.split_last()?) {
            (ANY_CHAR, _) => Some(&remaining[..remaining.iter().rposition(|&byte| is_char_start(byte))?]),
            (_, (&byte, before)) => (byte == expected).then_some(before),
        })
    }

    /// Returns the bytes after the leftmost match in `text`.
    #[inline]
    fn skip_past_match<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        if self.has_wildcard {
            return (0..text.len())
                .filter(|&offset| is_char_start(text[offset]))
                .find_map(|offset| self.strip_prefix(&text[offset..]));
        }
        Some(&text[self.finder.find(text)? + self.finder.needle().len()..])
    }
}

/// A LIKE pattern, split at each `%`.
struct Pattern(Vec<Segment>);

impl Pattern {
    fn new(pattern: &str, escape: &str, fold_case: fn(char) -> char) -> Result<Self> {
        if escape.chars().count() > 1 {
            return Err(value_error(format!("the ESCAPE {} is more than one character", quote_value(escape))));
        }
        let trailing_escape =
            || value_error(format!("the pattern {} ends with its ESCAPE character", quote_value(pattern)));
        let (mut segments, mut current_segment) = (Vec::new(), Vec::new());
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            match c {
                _ if escape.starts_with(c) => {
                    push_chars(
                        &mut current_segment,
                        std::iter::once(fold_case(chars.next().ok_or_else(trailing_escape)?)),
                    );
                }
                '%' => segments.push(std::mem::take(&mut current_segment)),
                '_' => current_segment.push(ANY_CHAR),
                _ => push_chars(&mut current_segment, std::iter::once(fold_case(c))),
            }
        }
        let build_segment = |bytes: Vec<u8>| Segment {
            finder: Finder::new(&bytes).into_owned(),
            has_wildcard: bytes.contains(&ANY_CHAR),
        };
        Ok(Self(segments.into_iter().chain([current_segment]).map(build_segment).collect()))
    }

    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        match &self.0[..] {
            [first, middle @ .., last] => {
                let interior = first.strip_prefix(text).and_then(|remaining| last.strip_suffix(remaining));
                interior.is_some_and(|remaining| {
                    middle.iter().try_fold(remaining, |remaining, segment| segment.skip_past_match(remaining)).is_some()
                })
            }
            segments => segments[0].strip_prefix(text).is_some_and(<[u8]>::is_empty),
        }
    }
}

fn compile_like(arguments: &[Expr]) -> Result<Kernel> {
    let compile = |pattern: &str, escape: &str| Pattern::new(pattern, escape, |c| c);
    compile_pattern_kernel(arguments, PatternArguments::new(1).with_options(2), compile, |operands, patterns| {
        let text = operands.get_strings(0);
        operands.test_rows(|row| Ok(patterns.get(row)?.matches(text.get_bytes(row))))
    })
}

fn compile_ilike(arguments: &[Expr]) -> Result<Kernel> {
    let compile = |pattern: &str, escape: &str| Pattern::new(pattern, escape, cleaning::to_lowercase);
    compile_pattern_kernel(arguments, PatternArguments::new(1).with_options(2), compile, |operands, patterns| {
        let (text, mut lowered) = (operands.get_strings(0), Vec::new());
        operands.test_rows(|row| {
            lowered.clear();
            match text.get_bytes(row) {
                ascii if ascii.is_ascii() => lowered.extend(ascii.iter().map(u8::to_ascii_lowercase)),
                _ => push_chars(&mut lowered, text.get_str(row).chars().map(cleaning::to_lowercase)),
            }
            Ok(patterns.get(row)?.matches(&lowered))
        })
    })
}

/// Applies a string metric to each row. Every metric takes time, and Damerau-Levenshtein also memory, proportional to
/// the product of the two lengths, so that product is limited.
fn eval_string_metric<T: Default + Clone>(operands: &Operands, metric: fn(&str, &str) -> T) -> Result<Column>
where
    Vec<T>: Into<Values>,
{
    const MAX_LENGTH_PRODUCT: u64 = 25_000_000;
    let (a, b) = (operands.get_strings(0), operands.get_strings(1));
    operands.map_rows(|row| {
        let (a, b) = (a.get_str(row), b.get_str(row));
        if a.len() as u64 * b.len() as u64 > MAX_LENGTH_PRODUCT {
            let (a, b) = (format_thousands(a.len() as u64), format_thousands(b.len() as u64));
            let error = Error::new(ErrorKind::Limit, format!("texts of {a} and {b} bytes are too long to compare"));
            return Err(error.with_help("compare their prefixes, as in left(x, 1000)"));
        }
        Cancel::check_current_thread()?;
        Ok(metric(a, b))
    })
}
