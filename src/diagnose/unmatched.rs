//! Builds the query behind `.unmatched`: the rows of a table that had no match.

use super::Diagnosis;
use super::explicit_join::{ExplicitJoin, remove_duplicate_names};
use super::key_matches::mark_matched_rows;
use super::row_location::{FileOrigin, RowLocation, is_hidden};
use super::runner::PlanRunner;
use crate::plan::{ColumnId, ColumnRegistry, Expr, LogicalNode, LogicalPlan, Query, Side, SortKey};
use crate::runtime::message_format::{escape_control_chars, quote_value};
use crate::runtime::{Error, ErrorKind, Result};

impl Diagnosis<'_> {
    /// Builds, without running it, a query for the rows of `table` that had no match in some join whose condition
    /// reads that table. Each row appears once, in file order, with its line number.
    pub fn build_unmatched_query(&self, table: &str) -> Result<Query> {
        let joins = self.require_joins()?;
        let mut runner = self.create_runner();
        let table = self.resolve_table_name(table, &joins)?;
        let sides = joins.iter().flat_map(|join| Side::BOTH.map(|side| (join, side)));
        let sides = sides.filter(|&(join, side)| list_side_tables(join, side, &self.query.columns).contains(&table));
        let mut branches =
            sides.map(|(join, side)| UnmatchedRows::new(join, side, table, &mut runner)).collect::<Result<Vec<_>>>()?;
        // Subqueries may use the same alias for different tables. Keep the first table.
        let first_branch = branches[0].clone();
        branches.retain(|branch| {
            branch.output[0] == first_branch.output[0] && branch.output.len() == first_branch.output.len()
        });

        let ids: Vec<_> = first_branch.output.iter().map(|&(_, id)| runner.add_column(runner.columns[id].ty)).collect();
        let mut project_branch = |branch: UnmatchedRows| {
            let exprs = branch.output.iter().map(|&(_, id)| runner.define_column(runner.columns.to_expr(id))).collect();
            branch.plan.with_parent(LogicalNode::Project(exprs))
        };
        let inputs: Vec<_> = branches.into_iter().map(&mut project_branch).collect();
        let may_have_duplicates = joins.len() > 1 && first_branch.location_column_count > 0;
        let sources = inputs.iter().map(LogicalPlan::output_columns).collect();
        let mut plan = LogicalPlan::new(LogicalNode::Union { columns: ids.clone(), sources }, inputs);
        if may_have_duplicates {
            let keys = ids.iter().map(|&id| runner.pass_through(id)).collect();
            plan = plan.with_parent(LogicalNode::Aggregate { keys, aggregates: Vec::new() });
        }
        if first_branch.location_column_count > 0 {
            let keys = ids[ids.len() - first_branch.location_column_count..]
                .iter()
                .map(|&id| SortKey::ascending(runner.columns.to_expr(id)));
            plan = plan.with_parent(LogicalNode::Sort { keys: keys.collect(), limit: None });
        }
        let output = first_branch.output.into_iter().map(|(name, _)| name).zip(ids).collect();
        Ok(Query { plan, columns: runner.columns, output })
    }

    /// Returns the qualifier of `table` in `joins`. A table with exactly one alias also resolves by its own name.
    fn resolve_table_name(&self, table: &str, joins: &[ExplicitJoin]) -> Result<&str> {
        let sides =
            joins.iter().flat_map(|join| Side::BOTH.map(|side| list_side_tables(join, side, &self.query.columns)));
        let joined_names = remove_duplicate_names(sides.flatten());
        let is_table = |name: &str| name.to_lowercase() == table.to_lowercase();
        if let Some(name) = joined_names.iter().find(|name| is_table(name)) {
            return Ok(name);
        }
        let mut aliases = Vec::new();
        self.query.plan.walk(&mut |plan| match &plan.node {
            LogicalNode::Scan(scan) if is_table(&scan.name) => {
                aliases.extend(joined_names.iter().copied().find(|&name| scan.alias.as_deref() == Some(name)));
            }
            _ => {}
        });
        let format_names = |names: &[&str]| escape_control_chars(&names.join(", "));
        let (problem, help) = match aliases[..] {
            [alias] => return Ok(alias),
            [] => ("joins no table", format!("it joins {}", format_names(&joined_names))),
            _ => ("joins more than one", format!("use one of the aliases {}", format_names(&aliases))),
        };
        Err(Error::new(ErrorKind::Name, format!("the last query {problem} {}", quote_value(table))).with_help(help))
    }
}

/// Returns the tables of `side` that the join condition reads, or all tables of `side` if it reads none.
fn list_side_tables<'c>(join: &ExplicitJoin, side: Side, columns: &'c ColumnRegistry) -> Vec<&'c str> {
    let referenced_columns =
        Some(join.find_condition_columns(side)).filter(|referenced_columns| !referenced_columns.is_empty());
    let ids = referenced_columns.unwrap_or_else(|| join.sides[side as usize].output_columns());
    ids.into_iter().filter_map(|id| columns[id].qualifier.as_deref()).collect()
}

/// A table's unmatched rows in one join.
#[derive(Clone)]
struct UnmatchedRows {
    plan: LogicalPlan,
    output: Vec<(String, ColumnId)>,
    /// The number of trailing `output` columns that hold the row's location.
    location_column_count: usize,
}

impl UnmatchedRows {
    fn new(join: &ExplicitJoin, side: Side, table: &str, runner: &mut PlanRunner) -> Result<Self> {
        let mut plan = join.sides[side as usize].clone();
        let to_output_column = |id: ColumnId| {
            let column = &runner.columns[id];
            (!is_hidden(column) && column.qualifier.as_deref() == Some(table)).then(|| (column.name.clone(), id))
        };
        let mut output: Vec<_> = plan.output_columns().into_iter().filter_map(to_output_column).collect();
        let location = RowLocation::add_to_plan(&mut plan, output[0].1, runner)?;
        let location_columns = match location {
            Some(RowLocation { line, file: FileOrigin::Multiple(file) }) => {
                vec![("_file".into(), file), ("_line".into(), line)]
            }
            Some(RowLocation { line, file: FileOrigin::Single(_) }) => vec![("_line".into(), line)],
            Some(RowLocation { line, file: FileOrigin::None }) => vec![("_row".into(), line)],
            None => Vec::new(),
        };
        output.extend(location_columns.iter().cloned());
        // The NULL padding from an earlier outer join is not a row of the table.
        let is_padding = Expr::from_conjuncts(output.iter().map(|&(_, id)| runner.columns.to_expr(id).into_is_null()));
        let (plan, matched) = mark_matched_rows(join, side, plan, runner);
        let conjuncts = [!runner.columns.to_expr(matched)].into_iter().chain(location.map(|_| !is_padding));
        Ok(Self { plan: plan.filter(conjuncts), output, location_column_count: location_columns.len() })
    }
}
