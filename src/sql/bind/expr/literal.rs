//! Binds literals and type names.

use sqlparser::ast::{self, DataType};

use crate::expr::functions::find_integer_range;
use crate::plan::{Arithmetic, Expr};
use crate::runtime::message_format::quote_value;
use crate::runtime::{Error, ErrorKind, Result};
use crate::sql::bind::{Binder, reject_unsupported};
use crate::sql::typing;
use crate::table::{Type, parse};

pub fn build_text_literal(string: &str) -> Expr {
    Expr::literal(string.into(), Type::TEXT)
}

pub fn bind_literal(literal: &ast::Value) -> Result<Expr> {
    use ast::Value::*;
    match literal {
        Number(digits, false) => typing::parse_number(&digits.replace('_', "")),
        SingleQuotedString(string) | NationalStringLiteral(string) => Ok(build_text_literal(string)),
        DollarQuotedString(string) => Ok(build_text_literal(&string.value)),
        Boolean(boolean) => Ok(Expr::boolean(*boolean)),
        Null => Ok(Expr::null(Type::Null)),
        Placeholder(_) => {
            Err(Error::unsupported("a parameter").with_help("getenv('NAME') reads an environment variable"))
        }
        other => Err(Error::unsupported(format!("the literal {}", quote_value(&other.to_string())))),
    }
}

pub fn resolve_data_type(data_type: &DataType) -> Result<Type> {
    let name = data_type.to_string();
    parse::parse_type_name(&name).ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, format!("the type {} is not supported", quote_value(&name))).with_help(
            "the types are BOOLEAN, BIGINT, DECIMAL(p, s) up to 38 digits, DOUBLE, TEXT, DATE, TIME, TIMESTAMP, \
             TIMESTAMPTZ and INTERVAL",
        )
    })
}

/// Builds a cast that is written in the query. A narrow integer type is stored in a wider one, so its range is checked
/// separately.
pub fn build_explicit_cast(value: Expr, data_type: &DataType, is_try_cast: bool) -> Result<Expr> {
    let (cast, type_name) =
        (typing::build_cast(value, resolve_data_type(data_type)?, is_try_cast)?, data_type.to_string());
    if find_integer_range(&type_name).is_none() {
        return Ok(cast);
    }
    let function_name = if is_try_cast { "try_check_range" } else { "check_range" };
    typing::build_call(function_name, vec![cast, build_text_literal(&type_name.to_ascii_uppercase())])
}

impl Binder<'_> {
    /// Binds `INTERVAL '2 days'`, `INTERVAL 2 DAY` or `INTERVAL (n) DAY`.
    pub(super) fn bind_interval(&mut self, ast_interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            ast_interval;
        let has_precision = leading_precision.is_some() || fractional_seconds_precision.is_some();
        reject_unsupported([(has_precision, "the precision of an interval"), (last_field.is_some(), "INTERVAL … TO")])?;
        let unit = leading_field.as_ref().map(|unit| unit.to_string().to_lowercase());
        match (&**value, unit) {
            (ast::Expr::Value(count), Some(unit)) => {
                let count = count.clone().into_string().unwrap_or_else(|| count.to_string());
                typing::parse_interval(&format!("{count} {unit}"))
            }
            (count, Some(unit)) => typing::build_arithmetic(
                Arithmetic::Multiply,
                self.bind_expr(count)?,
                typing::parse_interval(&format!("1 {unit}"))?,
            ),
            (duration, None) => typing::build_cast(self.bind_expr(duration)?, Type::Interval, false),
        }
    }
}
