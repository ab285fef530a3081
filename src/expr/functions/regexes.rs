//! Regular expression functions. Matching takes time linear in the length of the text.

use std::cell::LazyCell;

use regex::{Regex, RegexBuilder};

use super::Function;
use super::mixed_text::CLEANED_TEXT;
use super::pattern_cache::{PatternArguments, as_constant_text, compile_pattern_kernel, value_error};
use super::regex_syntax::translate_pattern;
use super::signature::ParameterType::{Integer, Text};
use super::signature::{BOOLEAN, TEXT, define_prepared_scalar, define_scalar};
use super::text_building::OutputByteLimit;
use crate::expr::operands::{Kernel, Operands};
use crate::plan::Expr;
use crate::runtime::Result;
use crate::runtime::message_format::{pluralize, quote_value};
use crate::table::{Column, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "regexp_matches(text, pattern[, options])",
        "Whether the pattern occurs. Options: `i` any letter case, `s` lets `.` match a line end, `l` literal.",
    )
    .with_aliases(&["regexp_like"])
    .with_example("regexp_matches('INV-42', '[0-9]+$')", "true")
    .with_scalar(
        define_prepared_scalar(&[Text, Text, Text], BOOLEAN, compile_matches::<false>)
            .with_optional_count(1)
            .mark_pattern_fallible(),
    ),
    Function::new("regexp_full_match(text, pattern[, options])", "Whether the pattern matches the whole text.")
        .with_example("regexp_full_match('INV-42', '[0-9]+')", "false")
        .with_scalar(
            define_prepared_scalar(&[Text, Text, Text], BOOLEAN, compile_matches::<true>)
                .with_optional_count(1)
                .mark_pattern_fallible(),
        ),
    Function::new(
        "regexp_extract(text, pattern[, group[, options]])",
        "The first match, or a group of it; else empty.",
    )
    .with_example("regexp_extract('INV-042', '-0*([0-9]+)', 1)", "42")
    .with_scalar(
        define_prepared_scalar(&[Text, Text, Integer, Text], TEXT, compile_extract)
            .with_optional_count(2)
            .mark_pattern_fallible(),
    ),
    Function::new(
        "regexp_replace(text, pattern, new[, options])",
        "With the first match replaced, or all with the option `g`. In `new`, `\\1` is the first group.",
    )
    .with_example("regexp_replace('(03) 12-34', '[^0-9]', '', 'g')", "031234")
    .with_scalar(
        define_prepared_scalar(&[Text, Text, Text, Text], CLEANED_TEXT, compile_replace)
            .with_optional_count(1)
            .mark_pattern_fallible(),
    ),
    Function::new("regexp_escape(text)", "A pattern that matches just this text.")
        .with_example("regexp_escape('1.5')", "1\\.5")
        .with_scalar(define_scalar(&[Text], TEXT, eval_escape)),
];

struct Pattern {
    regex: Regex,
    is_global: bool,
}

fn compile_pattern<const FULL_MATCH: bool>(pattern: &str, options: &str) -> Result<Pattern> {
    if let Some(unknown) = options.matches(|c| !"cigslmnp".contains(c)).next() {
        let error = value_error(format!("{} is not an option of a regular expression", quote_value(unknown)));
        return Err(error.with_help("the options are i, c, s, m, n, p, l and g"));
    }
    let source = if options.contains('l') { regex::escape(pattern) } else { translate_pattern(pattern) };
    let build = |source: &str| {
        let mut builder = RegexBuilder::new(source);
        builder.case_insensitive(options.rfind('i') > options.rfind('c'));
        builder.dot_matches_new_line(options.rfind('s') > options.rfind(['m', 'n', 'p']));
        builder.build().map_err(|error| {
            // The `regex` crate's error spans several lines, and the last one has the reason.
            let text = error.to_string();
            let reason = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            value_error(format!("{} is not a regular expression: {reason}", quote_value(pattern)))
        })
    };
    let mut regex = build(&source)?;
    if FULL_MATCH {
        regex = build(&format!(r"\A(?:{source})\z"))?;
    }
    Ok(Pattern { regex, is_global: options.contains('g') })
}

fn compile_matches<const FULL_MATCH: bool>(arguments: &[Expr]) -> Result<Kernel> {
    compile_pattern_kernel(
        arguments,
        PatternArguments::new(1).with_options(2),
        compile_pattern::<FULL_MATCH>,
        |operands, patterns| {
            let text = operands.get_strings(0);
            operands.test_rows(|row| Ok(patterns.get(row)?.regex.is_match(text.get_str(row))))
        },
    )
}

fn to_group_index(group: i64) -> Result<usize> {
    usize::try_from(group).map_err(|_| value_error(format!("the group number {group} is negative")))
}

fn compile_extract(arguments: &[Expr]) -> Result<Kernel> {
    if let Some(&Value::Int(group)) = arguments.get(2).and_then(Expr::as_literal) {
        to_group_index(group)?;
    }
    compile_pattern_kernel(
        arguments,
        PatternArguments::new(1).with_options(3),
        compile_pattern::<false>,
        |operands, patterns| {
            let (strings, groups) = (operands.get_strings(0), operands.get_ints_or(2, &[0]));
            operands.slice_strings(|row, text| {
                let regex = &patterns.get(row)?.regex;
                let regex_match = match to_group_index(groups.get(row))? {
                    0 => regex.find(strings.get_str(row)),
                    group => regex.captures(strings.get_str(row)).and_then(|regex_match| regex_match.get(group)),
                };
                Ok(&text[regex_match.map_or(0..0, |regex_match| regex_match.range())])
            })
        },
    )
}

enum ReplacementPart<'a> {
    Literal(&'a str),
    Group(usize),
}

/// Splits `replacement` at its group references. Fails if `regex` lacks one of those groups.
fn parse_replacement<'a>(replacement: &'a str, regex: &Regex, parts: &mut Vec<ReplacementPart<'a>>) -> Result<()> {
    parts.clear();
    let mut remaining = replacement;
    while let Some((literal, escaped)) = remaining.split_once('\\') {
        let (part, escaped_len) = match escaped.bytes().next() {
            Some(digit @ b'0'..=b'9') => (ReplacementPart::Group((digit - b'0').into()), 1),
            next => (ReplacementPart::Literal("\\"), usize::from(next == Some(b'\\'))),
        };
        if let ReplacementPart::Group(group) = part
            && group >= regex.captures_len()
        {
            let group_count = pluralize(regex.captures_len() as u64 - 1, "group");
            let error =
                value_error(format!("the replacement refers to group {group}, but the pattern has {group_count}"));
            return Err(error.with_help(r"write \\ for a backslash"));
        }
        parts.extend([ReplacementPart::Literal(literal), part]);
        remaining = &escaped[escaped_len..];
    }
    parts.push(ReplacementPart::Literal(remaining));
    Ok(())
}

fn compile_replace(arguments: &[Expr]) -> Result<Kernel> {
    let pattern_arguments = PatternArguments::new(1).with_options(3);
    if let Some(replacement) = as_constant_text(&arguments[2]).filter(|replacement| replacement.contains('\\'))
        && let Some(pattern) = pattern_arguments.compile_constant(arguments, compile_pattern::<false>)?
    {
        parse_replacement(replacement, &pattern.regex, &mut Vec::new())?;
    }
    compile_pattern_kernel(arguments, pattern_arguments, compile_pattern::<false>, |operands, patterns| {
        let (strings, replacements) = (operands.get_strings(0), operands.get_strings(2));
        let (mut parts, mut byte_limit) = (Vec::new(), OutputByteLimit::default());
        operands.write_strings(|row, out| {
            let (Pattern { regex, is_global }, text) = (patterns.get(row)?, strings.get_str(row));
            parse_replacement(replacements.get_str(row), regex, &mut parts)?;
            let mut copied_offset = 0;
            for regex_match in regex.find_iter(text).take(if *is_global { usize::MAX } else { 1 }) {
                out.extend_from_slice(&text.as_bytes()[copied_offset..regex_match.start()]);
                copied_offset = regex_match.end();
                let groups = LazyCell::new(|| regex.captures_at(text, regex_match.start()));
                for part in &parts {
                    let expansion = match *part {
                        ReplacementPart::Literal(literal) => literal,
                        ReplacementPart::Group(group) => {
                            groups.as_ref().and_then(|groups| groups.get(group)).map_or("", |group| group.as_str())
                        }
                    };
                    byte_limit.append(out, expansion.as_bytes())?;
                }
            }
            out.extend_from_slice(&text.as_bytes()[copied_offset..]);
            Ok(())
        })
    })
}

fn eval_escape(operands: &Operands) -> Result<Column> {
    let text = operands.get_strings(0);
    operands.write_strings(|row, out| {
        out.extend_from_slice(regex::escape(text.get_str(row)).as_bytes());
        Ok(())
    })
}
