//! Binds table functions: `range`, `generate_series`, and DuckDB's `read_*` file functions.

use sqlparser::ast::{FunctionArg, FunctionArgExpr, Ident, TableAlias, TableFunctionArgs};

use super::Relation;
use super::file_function::FILE_FUNCTIONS;
use crate::runtime::{Error, Result};
use crate::sql::bind::scope::unknown_name_error;
use crate::sql::bind::{Binder, WithSpan, reject_unsupported};

const SERIES_FUNCTIONS: [&str; 2] = ["range", "generate_series"];

impl Binder<'_> {
    pub(super) fn bind_table_function(
        &mut self,
        name: &Ident,
        TableFunctionArgs { args, settings }: &TableFunctionArgs,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        reject_unsupported([(settings.is_some(), "SETTINGS")])?;
        let name = name.value.to_lowercase();
        let expect_positional = |argument| match argument {
            &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) => Ok(expr),
            _ => Err(Error::unsupported(format!("this argument of {name}"))).with_span_of(argument),
        };
        if FILE_FUNCTIONS.contains(&name.as_str()) {
            return self.bind_file_function(&name, args, alias);
        }
        if !SERIES_FUNCTIONS.contains(&name.as_str()) {
            return Err(unknown_name_error(
                "table function",
                &name,
                SERIES_FUNCTIONS.into_iter().chain(FILE_FUNCTIONS),
            ));
        }
        let arguments = args.iter().map(expect_positional).collect::<Result<Vec<_>>>()?;
        self.bind_series(&name, &arguments, alias)
    }
}
