//! Binds `read_csv` and the other file functions, whose named arguments are input options.

use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, TableAlias};

use super::Relation;
use crate::input::{Options, derive_table_name};
use crate::runtime::Result;
use crate::sql::bind::{Binder, WithSpan, syntax_error};
use crate::table::{Value, format_value};

/// The format of a file is detected, so these functions are synonyms.
pub const FILE_FUNCTIONS: [&str; 7] =
    ["read_csv", "read_csv_auto", "read_parquet", "read_json", "read_json_auto", "read_ndjson", "read_xlsx"];

impl Binder<'_> {
    pub(super) fn bind_file_function(
        &mut self,
        function_name: &str,
        arguments: &[FunctionArg],
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        let make_usage_error = || {
            syntax_error(format!("{function_name} takes a path in single quotes, then options such as header = false"))
        };
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), named_arguments @ ..] = arguments else {
            return Err(make_usage_error());
        };
        let path = self.bind_constant(path, "a path")?;
        let Some(Value::Text(path)) = path.as_literal() else { return Err(make_usage_error()) };
        let mut options = self.resolver.get_input_options().clone();
        for argument in named_arguments {
            let (name, value) = split_named_argument(argument).ok_or_else(make_usage_error).with_span_of(argument)?;
            for value in self.format_option_values(value)? {
                options.set_from_sql(name, &value).with_span_of(argument)?;
            }
        }
        self.bind_file_with_options(path, &options, alias)
    }

    pub(super) fn bind_file_with_options(
        &mut self,
        path: &str,
        options: &Options,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        self.bind_qualified_scan(self.resolver.open_file(path, options)?, path, &derive_table_name(path), alias)
    }

    /// Formats `value` as on the command line. A list repeats the option, and so does `{key: value}`, as `key=value`.
    fn format_option_values(&mut self, value: &ast::Expr) -> Result<Vec<String>> {
        let mut format_constant = |expr: &ast::Expr| {
            let constant = self.bind_constant(expr, "an input option")?;
            match constant.as_literal() {
                Some(value) if !value.is_null() => Ok(format_value(value, constant.ty)),
                _ => Err(syntax_error("an input option cannot be NULL")).with_span_of(expr),
            }
        };
        match value {
            ast::Expr::Array(array) => array.elem.iter().map(format_constant).collect(),
            ast::Expr::Dictionary(fields) => fields
                .iter()
                .map(|field| Ok(format!("{}={}", field.key.value, format_constant(&field.value)?)))
                .collect(),
            _ => Ok(vec![format_constant(value)?]),
        }
    }
}

/// Splits `name = value`, `name := value` or `name => value`.
fn split_named_argument(argument: &FunctionArg) -> Option<(&str, &ast::Expr)> {
    match argument {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
        | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg: FunctionArgExpr::Expr(value), .. } => {
            Some((&name.value, value))
        }
        FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right })) => {
            if let ast::Expr::Identifier(name) = &**left {
                Some((&name.value, right))
            } else {
                None
            }
        }
        _ => None,
    }
}
