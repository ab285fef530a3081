//! Traces a row back to its source file and line number.

use super::runner::PlanRunner;
use crate::plan::{ColumnId, ColumnInfo, LogicalNode, LogicalPlan, Scan};
use crate::planner::tree;
use crate::runtime::Result;
use crate::table::Value;

/// The columns that locate a row.
#[derive(Debug, Clone)]
pub struct RowLocation {
    pub line: ColumnId,
    pub file: FileOrigin,
}

#[derive(Debug, Clone)]
pub enum FileOrigin {
    /// The table was created by SQL, so `line` is a row number.
    None,
    Single(String),
    /// The table is a glob, and this column holds each row's file name.
    Multiple(ColumnId),
}

/// Returns whether `*` excludes `column`, as it does `_file` and `_line`.
pub fn is_hidden(column: &ColumnInfo) -> bool {
    column.origin.as_ref().is_some_and(|origin| origin.table.fields()[origin.column_index].is_hidden)
}

impl RowLocation {
    /// Extends `plan` to output the location of each row in the table that `column` comes from. Returns `None` if
    /// `column` is a constant, or passes through an aggregate or a union.
    pub fn add_to_plan(plan: &mut LogicalPlan, column: ColumnId, runner: &mut PlanRunner) -> Result<Option<Self>> {
        match &mut plan.node {
            LogicalNode::Scan(scan) => {
                if let Some(location) = Self::from_file_scan(scan, runner)? {
                    return Ok(Some(location));
                }
                let line;
                (*plan, line) = runner.add_row_numbers(plan.clone());
                Ok(Some(Self { line, file: FileOrigin::None }))
            }
            LogicalNode::Project(exprs) => {
                let source =
                    exprs.iter().find(|(id, _)| *id == column).and_then(|(_, expr)| expr.collect_columns().pop_first());
                let Some(source) = source else { return Ok(None) };
                let location = Self::add_to_plan(&mut plan.inputs[0], source, runner)?;
                for id in location.iter().flat_map(Self::columns) {
                    if exprs.iter().all(|(output_id, _)| *output_id != id) {
                        exprs.push(runner.pass_through(id));
                    }
                }
                Ok(location)
            }
            LogicalNode::Aggregate { .. } | LogicalNode::Union { .. } => Ok(None),
            _ => match plan.inputs.iter_mut().find(|input| tree::outputs_column(input, column)) {
                Some(input) => Self::add_to_plan(input, column, runner),
                None => Ok(None),
            },
        }
    }

    /// Returns the file column, if there are several files, followed by the line column.
    pub fn columns(&self) -> Vec<ColumnId> {
        match self.file {
            FileOrigin::Multiple(file) => vec![file, self.line],
            FileOrigin::None | FileOrigin::Single(_) => vec![self.line],
        }
    }

    fn from_file_scan(scan: &Scan, runner: &PlanRunner) -> Result<Option<Self>> {
        let fields = scan.table.fields();
        let find_hidden_column = |name: &str| {
            scan.columns
                .iter()
                .find(|&&(_, field_index)| fields[field_index].is_hidden && fields[field_index].name == name)
        };
        let (Some(&(line, _)), Some(&(file, field_index))) = (find_hidden_column("_line"), find_hidden_column("_file"))
        else {
            return Ok(None);
        };
        // Files are scanned in sequence, so there is only one if the first and last rows have the same file name.
        let read_file_name = |morsel_indices: &mut dyn Iterator<Item = usize>, use_last_row: bool| -> Result<Value> {
            for morsel_index in morsel_indices {
                let batch = scan.table.read_morsel(morsel_index, &[field_index], runner.context)?;
                if batch.row_count() > 0 {
                    return Ok(batch.get_column(0).get_value(if use_last_row { batch.row_count() - 1 } else { 0 }));
                }
            }
            Ok(Value::Null)
        };
        let morsel_indices = 0..scan.table.morsel_count();
        let file = match (
            read_file_name(&mut morsel_indices.clone(), false)?,
            read_file_name(&mut morsel_indices.rev(), true)?,
        ) {
            (Value::Text(first), Value::Text(last)) if first == last => FileOrigin::Single(first.to_string()),
            _ => FileOrigin::Multiple(file),
        };
        Ok(Some(Self { line, file }))
    }
}
