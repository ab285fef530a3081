//! `printf` and `format`: two syntaxes for a template with placeholders.

use std::sync::LazyLock;

use regex::Regex;

use super::Function;
use super::number_notation::{TrailingZeros, format_fixed_point, format_scientific, format_significant};
use super::pattern_cache::{PatternArguments, compile_pattern_kernel, value_error};
use super::signature::ParameterType::{Any, Text};
use super::signature::{ScalarFunction, TEXT, define_prepared_scalar};
use super::text_building::OutputByteLimit;
use super::text_parts::find_char_offset;
use crate::expr::decimal::Number;
use crate::expr::operands::{Kernel, Operands};
use crate::plan::Expr;
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, Result};
use crate::table::{Type, format};

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "printf(template, x, …)",
        "Fills `%s`, `%d`, `%x`, `%f`, `%e` and `%g`. Modifiers: `-` (left-align), `+`, `0`, `,` (thousands), a width \
         and `.precision`.",
    )
    .with_example("printf('%05d %,.2f', 42, 1234.5)", "00042 1,234.50")
    .with_scalar(define_template_scalar(|arguments| compile_template_kernel(arguments, parse_printf_template))),
    Function::new(
        "format(template, x, …)",
        "Fills `{}`, or `{:…}` with `<` or `>` and the modifiers of `printf`. `{:.2f}` has two decimals, and `{:.2}` two \
         significant digits.",
    )
    .with_example("format('{}: {:.1f}', 'n', 2.25)", "n: 2.3")
    .with_scalar(define_template_scalar(|arguments| compile_template_kernel(arguments, parse_brace_template))),
];

const fn define_template_scalar(prepare: fn(&[Expr]) -> Result<Kernel>) -> ScalarFunction {
    define_prepared_scalar(&[Text, Any], TEXT, prepare).with_optional_count(1).mark_variadic().mark_fallible()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Printf,
    /// Unlike in `printf`, text is left-aligned by default, and an integer takes no precision.
    Braces,
}

struct Placeholder {
    /// The literal text between the previous placeholder and this one.
    prefix: String,
    flags: String,
    width: usize,
    precision: Option<u8>,
    conversion: String,
    syntax: Syntax,
}

struct Template {
    placeholders: Vec<Placeholder>,
    suffix: String,
}

fn parse_printf_template(template: &str, _: &str) -> Result<Template> {
    static TOKEN_REGEX: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"%([-+0,]*)([0-9]{0,6})(,?)(?:\.([0-9]{1,2}))?([sdixfeg])|%%?"));
    parse_template(template, &TOKEN_REGEX, Syntax::Printf)
}

fn parse_brace_template(template: &str, _: &str) -> Result<Template> {
    static TOKEN_REGEX: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"\{(?::([<>+0]*)([0-9]{0,6})(,?)(?:\.([0-9]{1,2}))?([sdxfeg]?))?\}|\{\{?|\}\}?")
    });
    parse_template(template, &TOKEN_REGEX, Syntax::Braces)
}

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the built-in pattern is a valid regular expression")
}

/// Parses `template`. `token_regex` matches either a placeholder, with five capture groups, or a single or doubled
/// special character.
fn parse_template(template: &str, token_regex: &Regex, syntax: Syntax) -> Result<Template> {
    let (mut placeholders, mut prefix, mut copied_offset) = (Vec::new(), String::new(), 0);
    for captures in token_regex.captures_iter(template) {
        let token = captures.get_match();
        prefix.push_str(&template[copied_offset..token.start()]);
        copied_offset = token.end();
        let part = |group| captures.get(group).map_or("", |part| part.as_str());
        match token.as_str() {
            "%%" | "{{" | "}}" => prefix.push_str(&token.as_str()[1..]),
            "%" | "{" | "}" => {
                let error =
                    value_error(format!("cannot parse the placeholder at {}", quote_value(&template[token.start()..])));
                return Err(error.with_help(format!("write {0}{0} for the character itself", token.as_str())));
            }
            _ => placeholders.push(Placeholder {
                prefix: std::mem::take(&mut prefix),
                flags: [part(1), part(3)].concat(),
                width: part(2).parse().unwrap_or(0),
                precision: part(4).parse().ok(),
                conversion: part(5).into(),
                syntax,
            }),
        }
    }
    Ok(Template { placeholders, suffix: prefix + &template[copied_offset..] })
}

fn compile_template_kernel(arguments: &[Expr], compile: fn(&str, &str) -> Result<Template>) -> Result<Kernel> {
    compile_pattern_kernel(arguments, PatternArguments::new(0), compile, |operands, templates| {
        let mut byte_limit = OutputByteLimit::default();
        operands.write_strings(|row, out| {
            let template = templates.get(row)?;
            if template.placeholders.len() >= operands.operand_count() {
                return Err(value_error(format!(
                    "{} has more placeholders than values",
                    quote_value(&operands.format_value(0, row))
                )));
            }
            for (operand_index, placeholder) in (1..).zip(&template.placeholders) {
                out.extend_from_slice(placeholder.prefix.as_bytes());
                placeholder.write(operands, operand_index, row, out, &mut byte_limit)?;
            }
            out.extend_from_slice(template.suffix.as_bytes());
            Ok(())
        })
    })
}

impl Placeholder {
    fn write(
        &self,
        operands: &Operands,
        operand_index: usize,
        row: usize,
        out: &mut Vec<u8>,
        byte_limit: &mut OutputByteLimit,
    ) -> Result<()> {
        let (column, ty) = (operands.get_column(operand_index), operands.types[operand_index]);
        let value = column.get_value(row.min(column.len() - 1));
        let number = Number::from_value(&value, ty).filter(|_| self.conversion != "s");
        let mut text = format::format_value(&value, ty);
        match number {
            Some(number) => text = self.format_number(number, ty, text)?,
            None if !matches!(self.conversion.as_str(), "" | "s") => return Err(self.conversion_error(&text)),
            None => text.truncate(find_char_offset(text.as_bytes(), self.precision.map_or(usize::MAX, usize::from))),
        }
        let is_left_aligned = self.flags.contains(['-', '<'])
            || self.syntax == Syntax::Braces && number.is_none() && !self.flags.contains('>');
        let (padding_offset, padding) = match () {
            () if is_left_aligned => (text.len(), b" "),
            () if self.flags.contains('0') && number.is_none_or(|number| number.to_double().is_finite()) => {
                (usize::from(number.is_some() && text.starts_with(['-', '+'])), b"0")
            }
            () => (0, b" "),
        };
        byte_limit.append(out, &text.as_bytes()[..padding_offset])?;
        byte_limit.append_repeated(out, padding, self.width.saturating_sub(text.chars().count()))?;
        byte_limit.append(out, &text.as_bytes()[padding_offset..])
    }

    fn format_number(&self, number: Number, ty: Type, default_text: String) -> Result<String> {
        let to_integer = || {
            let is_exact = |&unscaled: &i128| number.compare(Number::Exact { unscaled, scale: 0 }).is_eq();
            let integer =
                number.to_unscaled(0).filter(is_exact).filter(|&integer| integer >= 0 || self.conversion != "x");
            integer.ok_or_else(|| self.conversion_error(&default_text))
        };
        let (precision, min_digits) = (self.precision.unwrap_or(6), self.precision.map_or(0, usize::from));
        let mut text = match (self.conversion.as_str(), self.precision) {
            ("", None) => default_text,
            (conversion @ ("" | "d" | "x"), Some(_))
                if self.syntax == Syntax::Braces && (ty == Type::BigInt || !conversion.is_empty()) =>
            {
                let error = value_error(format!("the integer {default_text} cannot be formatted with a precision"));
                return Err(error.with_help(format!("write {{:.{precision}f}} for a fixed number of decimals")));
            }
            ("d" | "i", _) => {
                to_integer().map(|integer| format!("{integer:00$}", min_digits + usize::from(integer < 0)))?
            }
            ("x", _) => format!("{:0min_digits$x}", to_integer()?),
            _ if !number.to_double().is_finite() => default_text,
            ("e", _) => format_scientific(number, precision),
            ("g", _) => format_significant(number, precision, TrailingZeros::Trim),
            ("", _) => format_significant(number, precision, TrailingZeros::Keep),
            _ => format_fixed_point(number, precision),
        };
        if self.flags.contains(',') {
            let start = usize::from(text.starts_with('-'));
            let digit_count = text[start..].bytes().take_while(u8::is_ascii_digit).count();
            (1..digit_count)
                .rev()
                .filter(|index| (digit_count - index) % 3 == 0)
                .for_each(|index| text.insert(start + index, ','));
        }
        if self.flags.contains('+') && !text.starts_with('-') {
            text.insert(0, '+');
        }
        Ok(text)
    }

    fn conversion_error(&self, value: &str) -> Error {
        value_error(format!("{} is not valid for the conversion {}", quote_value(value), self.conversion))
            .with_help("s accepts any value, f, e and g any number, and d and x an integer")
    }
}
