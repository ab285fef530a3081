//! Vectorized expression evaluation.
//!
//! An [`Expr`] is compiled once into a DAG in which common subexpressions share a node. A batch is evaluated one node
//! at a time, each node being a loop over whole columns. Three optimizations apply:
//!
//! - a constant remains a scalar, whatever the row count;
//! - an expression over a single dictionary-encoded column is evaluated on the dictionary;
//! - AND, OR, CASE and COALESCE evaluate an expensive operand only on the rows that still need it.
//!
//! Only a row that SQL semantics require can raise an error. The value stored under a NULL, an unused dictionary entry
//! and a row that an earlier condition has decided never do.

mod arithmetic;
pub(crate) mod calendar;
mod case;
mod cast;
mod compare;
mod conversion_hint;
pub(crate) mod decimal;
mod eval_context;
mod fallibility;
pub mod functions;
mod in_list;
pub(crate) mod interval;
mod logic;
pub(super) mod loops;
mod mixed_compare;
pub(super) mod operands;
mod program;
mod switch;
mod temporal;
#[cfg(test)]
mod tests;
mod text_meter;
mod time_format;
mod time_zone;

use std::borrow::Cow;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

pub(super) use arithmetic::overflow_error;
pub(crate) use cast::is_castable;
pub(super) use cast::narrow_unscaled;
use conversion_hint::suggest_conversion_fix;
use eval_context::EvalContext;
pub use fallibility::can_fail;
pub(crate) use fallibility::zone_mismatch_error;
pub(crate) use logic::as_constant_comparison;
pub use mixed_compare::derive_equality_keys;
use program::Program;
pub use program::is_strict;

use crate::plan::{Expr, Schema};
use crate::runtime::Result;
use crate::table::{Batch, Column, LazyColumn, Value};

/// An expression compiled for batches of one schema.
pub struct CompiledExpr(Program);

impl CompiledExpr {
    pub fn new(expr: &Expr, schema: &Schema) -> Result<Self> {
        Program::new([expr], schema).map(Self)
    }

    pub fn evaluate(&self, batch: &Batch) -> Result<LazyColumn> {
        Ok(evaluate_roots(&self.0, batch)?.swap_remove(0))
    }

    /// Returns the mask of the rows for which the expression is TRUE.
    pub fn select(&self, batch: &Batch) -> Result<BooleanBuffer> {
        if batch.row_count() == 0 {
            return Ok(BooleanBuffer::new_unset(0));
        }
        let mut mask = BooleanBufferBuilder::new(batch.row_count());
        text_meter::for_each_slice(&self.0, batch, |slice| {
            mask.append_buffer(&EvalContext::new(&self.0, slice).evaluate_predicate(self.0.roots[0])?);
            Ok(())
        })?;
        Ok(mask.finish())
    }

    /// Returns the rows of `batch` for which the expression is TRUE.
    pub fn filter(&self, batch: &Batch) -> Result<Batch> {
        Ok(batch.filter(&self.select(batch)?))
    }
}

/// A list of compiled expressions whose common subexpressions are evaluated once.
pub struct Projection(Program);

impl Projection {
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>, schema: &Schema) -> Result<Self> {
        Program::new(exprs, schema).map(Self)
    }

    /// Returns one column per expression. A plain column reference is passed through without being gathered.
    pub fn apply(&self, batch: &Batch) -> Result<Batch> {
        Ok(Batch::new(evaluate_roots(&self.0, batch)?, batch.row_count()))
    }

    /// Splits `batch` so that each slice generates a bounded amount of text, and calls `consume` with each slice and
    /// its projection.
    pub fn for_each_slice(&self, batch: &Batch, mut consume: impl FnMut(&Batch, Batch) -> Result<()>) -> Result<()> {
        text_meter::for_each_slice(&self.0, batch, |slice| consume(slice, self.apply(slice)?))
    }
}

fn evaluate_roots(program: &Program, batch: &Batch) -> Result<Vec<LazyColumn>> {
    let row_count = batch.row_count();
    if row_count == 0 {
        return Ok(program
            .roots
            .iter()
            .map(|&root| Column::new_null(program[root].ty.physical_type(), 0).into())
            .collect());
    }
    let context = EvalContext::new(program, batch);
    let values: Vec<Cow<LazyColumn>> =
        program.roots.iter().map(|&root| context.evaluate(root)).collect::<Result<_>>()?;
    // Input columns are cloned last, so that the clones include whatever the other expressions have decoded.
    Ok(values.into_iter().map(|value| operands::broadcast(value, row_count)).collect())
}

/// Evaluates `expr`, which must not reference a column.
pub fn evaluate_constant(expr: &Expr) -> Result<Value> {
    match expr.as_literal() {
        Some(value) => Ok(value.clone()),
        None => Ok(CompiledExpr::new(expr, &[])?.evaluate(&Batch::without_columns(1))?.get_decoded().get_value(0)),
    }
}
