//! Conditional functions, and utility functions for scripts.

use super::pattern_cache::value_error;
use super::signature::ParameterType::{Any, Common, Text};
use super::signature::{FIRST_TYPE, FunctionKind, Macro, ReturnType, TEXT, define_scalar};
use super::{Function, mixed_text};
use crate::expr::loops;
use crate::expr::operands::Operands;
use crate::runtime::Result;
use crate::runtime::message_format::escape_control_chars;
use crate::table::{Column, Encoded, LazyColumn, PhysicalType, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("coalesce(x, …)", "The first argument that is not NULL.")
        .with_aliases(&["ifnull", "nvl"])
        .with_example("coalesce(NULL, 2, 3)", "2")
        .with_form(FunctionKind::Macro(Macro::Coalesce)),
    Function::new("nullif(x, y)", "NULL if they are equal, and otherwise `x`.")
        .with_example("1 / nullif(0, 0)", "NULL")
        .with_form(FunctionKind::Macro(Macro::NullIf)),
    Function::new("if(condition, x, y)", "`x` if the condition is true, and otherwise `y`.")
        .with_aliases(&["iif"])
        .with_example("if(1 < 2, 'yes', 'no')", "yes")
        .with_form(FunctionKind::Macro(Macro::If)),
    Function::new("greatest(x, …)", "The greatest argument that is not NULL.")
        .with_example("greatest(1, NULL, 3)", "3")
        .with_scalar(
            define_scalar(&[Common], FIRST_TYPE, eval_extremum::<true>)
                .mark_variadic()
                .mark_non_strict()
                .mark_fallible_if(mixed_text::is_compared_by_value),
        ),
    Function::new("least(x, …)", "The least argument that is not NULL.")
        .with_example("least('b', 'a')", "a")
        .with_scalar(
            define_scalar(&[Common], FIRST_TYPE, eval_extremum::<false>)
                .mark_variadic()
                .mark_non_strict()
                .mark_fallible_if(mixed_text::is_compared_by_value),
        ),
    Function::new("typeof(x)", "The name of its type.")
        .with_example("typeof(1.50)", "DECIMAL(3,2)")
        .with_scalar(define_scalar(&[Any], TEXT, eval_typeof).mark_non_strict()),
    Function::new("getenv(name)", "An environment variable; empty if it is not set.")
        .with_example("getenv('NO_SUCH_VARIABLE') = ''", "true")
        .with_scalar(define_scalar(&[Text], TEXT, eval_getenv)),
    Function::new("error(message)", "Stops the statement with this error, if a row reaches it.")
        .with_example("CASE WHEN count(*) = 0 THEN error('R is empty') ELSE 'ok' END FROM R", "ok")
        .with_scalar(define_scalar(&[Text], ReturnType::Fixed(Type::Null), eval_error).mark_fallible()),
];

fn eval_extremum<const GREATEST: bool>(operands: &Operands) -> Result<Column> {
    let operand_indices = 0..operands.operand_count();
    if operands.ty.physical_type() == PhysicalType::Int && operands.combine_validity().is_none() {
        let select = |a: i64, b: i64| if GREATEST { a.max(b) } else { a.min(b) };
        let first = operands.get_column(0).as_ints().to_vec();
        return Ok(operands.propagate_nulls(operand_indices.skip(1).fold(first, |extrema, operand_index| {
            loops::zip(&extrema, operands.get_column(operand_index).as_ints(), select)
        })));
    }
    let keys: Vec<Column> = operand_indices
        .clone()
        .map(|operand_index| mixed_text::build_comparison_keys(operands, operand_index))
        .collect::<Result<_>>()?;
    let find_source_index = |row: usize| {
        let compare_keys = |a: &usize, b: &usize| keys[*a].values.compare(row, &keys[*b].values, row);
        let candidates = operand_indices.clone().filter(|&operand_index| !keys[operand_index].is_null(row));
        let best_index = if GREATEST { candidates.max_by(compare_keys) } else { candidates.min_by(compare_keys) };
        (best_index.unwrap_or(0) * operands.row_count + row) as u32
    };
    let source_indices: Vec<u32> = (0..operands.row_count).map(find_source_index).collect();
    let columns: Vec<LazyColumn> =
        operand_indices.map(|operand_index| operands.broadcast_column(operand_index).into()).collect();
    Ok(Encoded::concat(operands.ty.physical_type(), &columns.iter().collect::<Vec<_>>()).decode().take(&source_indices))
}

fn eval_typeof(operands: &Operands) -> Result<Column> {
    Ok(Column::repeat(PhysicalType::Text, &Value::from(operands.types[0].to_string().as_str()), operands.row_count))
}

fn eval_getenv(operands: &Operands) -> Result<Column> {
    let names = operands.get_strings(0);
    operands.write_strings(|row, out| {
        out.extend_from_slice(std::env::var_os(names.get_str(row)).unwrap_or_default().to_string_lossy().as_bytes());
        Ok(())
    })
}

fn eval_error(operands: &Operands) -> Result<Column> {
    operands.test_rows(|row| Err(value_error(escape_control_chars(operands.get_strings(0).get_str(row)))))
}
