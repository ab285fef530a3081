//! Normalizes the syntax of a function call, and dispatches on the kind of function.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArgumentList,
    FunctionArguments, Ident, NullTreatment,
};

use crate::expr::functions::{self, signature::FunctionKind};
use crate::plan::Expr;
use crate::runtime::{Error, Result};
use crate::sql::bind::{Binder, WithSpan, reject_unsupported, split_object_name, syntax_error};
use crate::sql::typing;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    /// A scalar function, or an unknown name.
    Scalar,
    Aggregate,
    /// An aggregate that the binder rewrites in terms of other aggregates.
    DerivedAggregate,
    Grouping,
    Window,
}

impl CallKind {
    pub fn from_name(name: &str) -> Self {
        match functions::find_by_name(name).map(|function| &function.form) {
            Some(FunctionKind::Composed) => Self::DerivedAggregate,
            Some(FunctionKind::Aggregate(_) | FunctionKind::CountIf) => Self::Aggregate,
            Some(FunctionKind::Grouping) => Self::Grouping,
            Some(FunctionKind::Window) => Self::Window,
            _ => Self::Scalar,
        }
    }
}

/// A function call's syntax, with alternative forms of a clause (such as WITHIN GROUP and ORDER BY) merged.
pub struct FunctionCall<'s> {
    pub function: &'s ast::Function,
    /// The lowercase function name.
    pub name: Ident,
    pub arguments: Vec<&'s ast::Expr>,
    pub distinct: bool,
    pub filter: Option<&'s ast::Expr>,
    pub order: &'s [ast::OrderByExpr],
    pub ignores_nulls: bool,
}

impl<'s> FunctionCall<'s> {
    fn from_ast(function: &'s ast::Function) -> Result<Self> {
        let ast::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over: _,
        } = function;
        let [name] = &split_object_name(name)[..] else {
            return Err(Error::unsupported("a function's name with a dot in it"));
        };
        reject_unsupported([(*parameters != FunctionArguments::None, "a second list of arguments")])?;
        let mut call = Self {
            function,
            name: Ident { value: name.value.to_lowercase(), ..name.clone() },
            arguments: Vec::new(),
            distinct: false,
            filter: filter.as_deref(),
            order: within_group,
            ignores_nulls: *null_treatment == Some(NullTreatment::IgnoreNulls),
        };
        let FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
            FunctionArguments::None => return Ok(call),
            FunctionArguments::Subquery(_) => return Err(Error::unsupported("a list")),
            FunctionArguments::List(list) => list,
        };
        call.distinct = *duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let allows_wildcard = call.name.value == "count" && args.len() == 1 && !call.distinct;
        for argument in args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => call.arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if allows_wildcard => {}
                FunctionArg::Unnamed(_) => return Err(syntax_error("* is an argument only in count(*)")),
                _ => return Err(Error::unsupported("a named argument")).with_span_of(argument),
            }
        }
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(order) if call.order.is_empty() => call.order = order,
                FunctionArgumentClause::IgnoreOrRespectNulls(nulls) => {
                    call.ignores_nulls = *nulls == NullTreatment::IgnoreNulls
                }
                _ => return Err(Error::unsupported(format!("{clause} in a call"))),
            }
        }
        Ok(call)
    }

    /// Fails if the call has a clause that only an aggregate can have.
    pub fn reject_aggregate_clauses(&self) -> Result<()> {
        let clauses =
            [(self.distinct, "DISTINCT"), (self.filter.is_some(), "FILTER"), (!self.order.is_empty(), "ORDER BY")];
        match clauses.iter().find(|(is_present, _)| *is_present) {
            Some((_, clause)) => {
                Err(syntax_error(format!("{} is not an aggregate, so it takes no {clause}", self.name)))
            }
            None => Ok(()),
        }
    }
}

impl Binder<'_> {
    pub(super) fn bind_function_call(&mut self, function: &ast::Function) -> Result<Expr> {
        let call = FunctionCall::from_ast(function)?;
        let name = call.name.value.as_str();
        if let Some(over) = &function.over {
            return self.bind_window_call(&call, over);
        }
        reject_unsupported([(call.ignores_nulls, "IGNORE NULLS without OVER")])?;
        match CallKind::from_name(name) {
            CallKind::Aggregate => self.bind_aggregate_call(&call),
            CallKind::DerivedAggregate => self.bind_derived_aggregate(&call),
            CallKind::Grouping => call.reject_aggregate_clauses().and_then(|()| self.bind_grouping_call(&call)),
            CallKind::Scalar | CallKind::Window => {
                let bound =
                    typing::build_call_with_time(self.now, name, self.bind_exprs(call.arguments.iter().copied())?)?;
                call.reject_aggregate_clauses().map(|()| bound)
            }
        }
    }
}
