//! Formats key values for display, and suggested fixes as SQL that can be pasted.

use std::fmt::Write;

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::is_nfc;
use unicode_width::UnicodeWidthChar;

use super::explicit_join::ExplicitJoin;
use crate::plan::{ColumnRegistry, Expr};
use crate::planner::{explain, tree};
use crate::runtime::message_format::{escape_control_chars, quote_value};
use crate::sql::quote_identifier;
use crate::table::{Type, Value, format};

/// Formats `value`. Text is quoted, with invisible characters and leading, trailing or repeated spaces made visible.
pub fn format_value(value: &Value, ty: Type) -> String {
    let Value::Text(text) = value else { return format::format_value(value, ty) };
    let is_composed = is_nfc(text);
    let mut escaped = String::new();
    for (offset, c) in text.char_indices() {
        let is_space_or_end = |neighbor: Option<char>| neighbor.is_none_or(|c| c == ' ');
        let is_invisible = match c {
            _ if c.is_ascii() => false,
            _ if is_combining_mark(c) && !matches!(c, '\u{fe00}'..='\u{fe0f}') => !is_composed,
            _ => c.is_whitespace() || c.width() == Some(0),
        };
        if c == ' '
            && (is_space_or_end(text[..offset].chars().next_back())
                || is_space_or_end(text[offset + 1..].chars().next()))
        {
            escaped.push('␣');
        } else if is_invisible {
            let _ = write!(escaped, "{}", c.escape_unicode());
        } else {
            escaped.push(c);
        }
    }
    quote_value(&escaped)
}

pub fn format_sql(expr: &Expr, columns: &ColumnRegistry) -> String {
    explain::format_sql(expr, columns, quote_identifier)
}

/// Formats `expr` as SQL, parenthesized where necessary to be an operand of `=` or AND.
pub fn format_operand(expr: &Expr, columns: &ColumnRegistry) -> String {
    let sql = format_sql(expr, columns);
    if expr.ty == Type::Boolean && !expr.arguments().is_empty() { format!("({sql})") } else { sql }
}

pub fn format_on_clause(join: &ExplicitJoin, columns: &ColumnRegistry) -> String {
    let keys = join.keys.iter().map(|key| {
        let [left, right] = key.exprs.each_ref().map(|expr| format_operand(expr, columns));
        format!("{left} {} {right}", key.comparison.as_symbol())
    });
    let residual = join.residual.iter().chain(&join.join.asof_condition);
    let residual = residual.map(|conjunct| match tree::as_disjuncts(conjunct) {
        None => format_sql(conjunct, columns),
        Some(_) => format_operand(conjunct, columns),
    });
    format!("ON {}", keys.chain(residual).collect::<Vec<_>>().join(" AND "))
}

/// Formats `the join of a and b` for a message.
pub fn format_join_name(names: &[String; 2]) -> String {
    escape_control_chars(&format!("the join of {} and {}", names[0], names[1]))
}

/// Formats the first of `tables` followed by the others, as in `orders (with order_lines)`.
pub fn format_joined_tables(tables: &[&str]) -> String {
    match tables {
        [first, others @ ..] if !others.is_empty() => format!("{first} (with {})", format_name_list(others)),
        _ => tables.concat(),
    }
}

/// Formats up to three of `names`, and the number of the others.
pub fn format_name_list(names: &[&str]) -> String {
    const MAX_LISTED_NAMES: usize = 3;
    match names.split_at_checked(MAX_LISTED_NAMES) {
        Some((listed, others @ [_, ..])) => format!("{} and {} more", listed.join(", "), others.len()),
        _ => names.join(", "),
    }
}
