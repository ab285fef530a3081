//! CASE with many branches that each compare one subject with a constant, as in `CASE code WHEN 1 THEN … END`.
//!
//! A hash lookup assigns each row its branch, and each branch is evaluated on its own rows. The time is linear in rows
//! plus branches, whereas testing the branches in order takes their product. UNPIVOT and SUMMARIZE have a branch per
//! column.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::eval_context::EvalContext;
use super::logic::as_constant_comparison;
use super::operands::{Kernel, ScalarOrArray};
use super::program::Node;
use crate::plan::{Comparison, Expr};
use crate::runtime::Result;
use crate::table::{Batch, Column, Encoded, LazyColumn, SelectionVector, Value, Values};

/// With fewer branches, one vectorized pass per branch is faster than partitioning the rows.
const MIN_BRANCHES: usize = 32;

pub struct Switch<'a> {
    pub subject: &'a Expr,
    /// Maps each value of `subject`, including NULL, to an index into `results`.
    pub index_kernel: Kernel,
    /// The result of each branch, and then the ELSE result.
    pub results: Vec<&'a Expr>,
}

impl<'a> Switch<'a> {
    /// Matches the `arguments` of a CASE. The subject must be stored as integers or as text.
    pub fn from_case(arguments: &'a [Expr]) -> Option<Self> {
        let (branches, [else_result]) = arguments.as_chunks::<2>() else { return None };
        if branches.len() < MIN_BRANCHES {
            return None;
        }
        let (subject, ..) = as_constant_comparison(&branches[0][0])?;
        let (mut index_by_int, mut index_by_text) = (HashMap::new(), HashMap::<Box<[u8]>, i64>::new());
        for (index, [condition, _]) in (0..).zip(branches) {
            match as_constant_comparison(condition).filter(|&(operand, ..)| operand == subject)? {
                (_, Comparison::Eq, &Value::Int(constant)) => index_by_int.entry(constant).or_insert(index),
                (_, Comparison::Eq, Value::Text(text)) => index_by_text.entry(text.as_bytes().into()).or_insert(index),
                _ => return None,
            };
        }
        let else_index = branches.len() as i64;
        let index_kernel: Kernel = Box::new(move |operands| {
            let column = operands.get_column(0);
            let find_index = |row| match &column.values {
                _ if column.is_null(row) => None,
                Values::Text(text) => index_by_text.get(text.get_bytes(row)),
                _ => index_by_int.get(&column.as_ints()[row]),
            };
            let indices = (0..column.len()).map(|row| find_index(row).copied().unwrap_or(else_index));
            Ok(Column::new(indices.collect::<Vec<_>>(), None))
        });
        let results = branches.iter().map(|[_, result]| result).chain([else_result]).collect();
        Some(Self { subject, index_kernel, results })
    }
}

pub fn eval_switch(context: &EvalContext, node: &Node) -> Result<LazyColumn> {
    let (index_column, results) = (context.evaluate(node.arguments[0])?, &node.arguments[1..]);
    let result_indices = ScalarOrArray::new(index_column.get_decoded().as_ints());
    let mut rows_by_result = vec![Vec::new(); results.len()];
    (0..context.row_count).for_each(|row| rows_by_result[result_indices.get(row) as usize].push(row as u32));

    // `source_rows` has the index of each row's value in the concatenation of `values`.
    let (mut values, mut source_rows, mut value_count) = (Vec::new(), vec![0; context.row_count], 0);
    for (&result, rows) in results.iter().zip(rows_by_result).filter(|(_, rows)| !rows.is_empty()) {
        let selection = SelectionVector::new(rows);
        let rows = selection.row_indices().clone();
        let value = context.select_rows(selection).evaluate(result).map(Cow::into_owned)?;
        for (offset, &row) in rows.iter().enumerate() {
            source_rows[row as usize] = (value_count + offset.min(value.len() - 1)) as u32;
        }
        value_count += value.len();
        values.push(value);
    }
    let concatenated = Encoded::concat(node.ty.physical_type(), &values.iter().collect::<Vec<_>>());
    Ok(Batch::new([concatenated], value_count).take(SelectionVector::new(source_rows)).columns()[0].clone())
}
