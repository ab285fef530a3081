//! Groups one join side by key, with the row count and the source lines of each distinct key.

use std::cmp::Reverse;
use std::path::is_separator;

use super::explicit_join::{EquiKey, ExplicitJoin};
use super::formatting;
use super::row_location::{FileOrigin, RowLocation};
use super::runner::{PlanRunner, Record, build_sum};
use crate::plan::AggregateFunction::{ArgMax, ArgMin, Count, Max, Min};
use crate::plan::{ColumnId, Comparison, Expr, LogicalNode, LogicalPlan, Side};
use crate::runtime::Result;
use crate::runtime::message_format::{escape_control_chars, format_thousands, pluralize};
use crate::sql::typing;
use crate::table::{Batch, Type, Value};

/// The rows of one join side, optionally with their location in the table that the key comes from.
#[derive(Debug, Clone)]
pub struct SideRows {
    pub name: String,
    pub plan: LogicalPlan,
    pub key: Vec<Expr>,
    pub location: Option<RowLocation>,
}

impl SideRows {
    pub fn with_location(join: &ExplicitJoin, side: Side, runner: &mut PlanRunner) -> Result<Self> {
        let mut rows = Self::without_location(join, side, runner);
        if let Some(column) = rows.key.iter().find_map(|key| key.collect_columns().pop_first()) {
            rows.location = RowLocation::add_to_plan(&mut rows.plan, column, runner)?;
        }
        Ok(rows)
    }

    pub fn without_location(join: &ExplicitJoin, side: Side, runner: &PlanRunner) -> Self {
        let (name, plan) = (join.names[side as usize].clone(), join.sides[side as usize].clone());
        Self { name, plan, key: join.get_key_exprs(side, &runner.columns), location: None }
    }

    /// Groups the rows by key and by `extra_columns`, which keep their column ids.
    pub fn group_by_key(self, extra_columns: &[ColumnId], runner: &mut PlanRunner) -> KeyGroups {
        let mut keys: Vec<_> = self.key.into_iter().map(|key| runner.define_column(key)).collect();
        let key = keys.iter().map(|&(id, _)| id).collect();
        keys.extend(extra_columns.iter().map(|&id| runner.pass_through(id)));

        let mut aggregates = Vec::new();
        let mut add_aggregate =
            |function, arguments: &[ColumnId]| aggregates.push_mut(runner.define_aggregate(function, arguments)).0;
        let row_count = add_aggregate(Count, &[]);
        let location_range = self.location.map(|RowLocation { line, file }| {
            [(Min, ArgMin), (Max, ArgMax)].map(|(line_aggregate, file_aggregate)| RowLocation {
                line: add_aggregate(line_aggregate, &[line]),
                file: match file {
                    FileOrigin::Multiple(file) => FileOrigin::Multiple(add_aggregate(file_aggregate, &[file, line])),
                    ref constant => constant.clone(),
                },
            })
        });
        KeyGroups {
            name: self.name,
            plan: self.plan.with_parent(LogicalNode::Aggregate { keys, aggregates }),
            key,
            row_count,
            location_range,
        }
    }
}

#[derive(Debug, Clone)]
pub struct KeyGroups {
    pub name: String,
    pub plan: LogicalPlan,
    pub key: Vec<ColumnId>,
    /// The number of rows in the group.
    pub row_count: ColumnId,
    /// The locations of the group's first and last row.
    location_range: Option<[RowLocation; 2]>,
}

/// The total row count of a set of groups, and its largest group.
#[derive(Debug, Clone)]
pub struct GroupSummary {
    pub row_count: u64,
    /// Ties are broken by the lowest first line.
    pub largest_group: Record,
}

impl KeyGroups {
    /// Returns these groups with `transform` applied to their plan. It may remove rows and add columns.
    pub fn map_plan(&self, transform: impl FnOnce(LogicalPlan) -> LogicalPlan) -> Self {
        Self { plan: transform(self.plan.clone()), ..self.clone() }
    }

    pub fn filter(&self, conjuncts: impl IntoIterator<Item = Expr>) -> Self {
        self.map_plan(|plan| plan.filter(conjuncts))
    }

    /// Merges the groups that have equal values of `key`, which is computed from their key columns.
    pub fn regroup(&self, key: Vec<Expr>, runner: &mut PlanRunner) -> Result<Self> {
        let keys: Vec<_> = key.into_iter().map(|key| runner.define_column(key)).collect();
        let key: Vec<_> = keys.iter().map(|&(id, _)| id).collect();
        let sum = build_sum(runner.columns.to_expr(self.row_count))?;
        let sum_column = runner.add_column(sum.ty);
        let (row_count, as_bigint) =
            runner.define_column(typing::build_cast(runner.columns.to_expr(sum_column), Type::BigInt, false)?);
        let outputs = key.iter().map(|&id| runner.pass_through(id)).chain([(row_count, as_bigint)]).collect();
        let plan = self.plan.clone().with_parent(LogicalNode::Aggregate { keys, aggregates: vec![(sum_column, sum)] });
        let plan = plan.with_parent(LogicalNode::Project(outputs));
        Ok(Self { name: self.name.clone(), plan, key, row_count, location_range: None })
    }

    pub fn materialize(mut self, runner: &PlanRunner) -> Result<Self> {
        self.plan = runner.materialize(self.plan)?;
        Ok(self)
    }

    /// Returns the groups that have more than one row.
    pub fn filter_duplicates(&self, runner: &PlanRunner) -> Self {
        self.filter([Expr::compare(Comparison::Gt, runner.columns.to_expr(self.row_count), Expr::integer(1))])
    }

    pub fn get_key_exprs(&self, runner: &PlanRunner) -> Vec<Expr> {
        self.key.iter().map(|&id| runner.columns.to_expr(id)).collect()
    }

    /// Returns the key of `group` as literal expressions.
    pub fn get_key_literals(&self, group: &Record, runner: &PlanRunner) -> Vec<Expr> {
        self.key.iter().map(|&id| Expr::literal(group[id].clone(), runner.columns[id].ty)).collect()
    }

    /// Runs the plan and summarizes its groups. Returns `None` if there are none.
    pub fn summarize(&self, runner: &PlanRunner) -> Result<Option<GroupSummary>> {
        let ids = self.plan.output_columns();
        let find_index = |id| ids.iter().position(|&other| other == id).expect("the plan outputs the group columns");
        let (count_index, line_index) =
            (find_index(self.row_count), self.location_range.as_ref().map(|[first, _]| find_index(first.line)));
        let summarize_batch = |batch: Batch| {
            let (row_counts, lines) =
                (batch.get_column(count_index).as_ints(), line_index.map(|line| batch.get_column(line).as_ints()));
            let (sum, max_count) =
                row_counts.iter().fold((0, 0), |(sum, max_count), &rows| (sum + rows, rows.max(max_count)));
            let largest_rows = (0..row_counts.len()).filter(|&row| row_counts[row] == max_count);
            let earliest = largest_rows.map(|row| (lines.map_or(0, |lines| lines[row]), row)).min();
            let (line, row) = earliest.expect("batches are never empty");
            let summary = GroupSummary { row_count: sum as u64, largest_group: Record::new(&ids, &batch, row) };
            let rank = (Reverse(max_count), line);
            Ok((rank, summary))
        };
        let batches = runner.run(self.plan.clone(), &ids, |input| input.map_collect(summarize_batch))?;
        let row_count = batches.iter().map(|(_, summary)| summary.row_count).sum();
        Ok(batches.into_iter().min_by_key(|&(rank, _)| rank).map(|(_, summary)| GroupSummary { row_count, ..summary }))
    }

    /// Formats the key of `group`, as in `'x'` or `(7, 'x')`.
    pub fn format_key(&self, group: &Record, runner: &PlanRunner) -> String {
        let values: Vec<_> =
            self.key.iter().map(|&id| formatting::format_value(&group[id], runner.columns[id].ty)).collect();
        if let [value] = &values[..] { value.clone() } else { format!("({})", values.join(", ")) }
    }

    /// Formats the key and the lines of `group`, as in `'x' on lines 3 and 5`.
    pub fn format_group(&self, group: &Record, runner: &PlanRunner) -> String {
        format!("{} on {}", self.format_key(group, runner), self.format_lines(group, None))
    }

    /// Formats the key, the lines and the file or table of `group`, as in `'x' on lines 3 and 5 of b.csv`.
    pub fn format_group_with_source(&self, group: &Record, runner: &PlanRunner) -> String {
        let source = match &self.location_range {
            Some([RowLocation { file: FileOrigin::Single(path), .. }, _]) => {
                path.rsplit(is_separator).next().unwrap_or(path)
            }
            _ => &self.name,
        };
        format!("{} on {}", self.format_key(group, runner), self.format_lines(group, Some(source)))
    }

    fn format_lines(&self, group: &Record, source: Option<&str>) -> String {
        let row_count = group.get_u64(self.row_count);
        let source_suffix = source.map(|source| format!(" of {}", escape_control_chars(source))).unwrap_or_default();
        // A row that INSERT added to a file-backed table has no line number.
        let Some(location_range) = self.location_range.as_ref().filter(|[first, _]| !group[first.line].is_null())
        else {
            return pluralize(row_count, "row") + &source_suffix;
        };
        let [first, last] = location_range.each_ref().map(|location| match location.file {
            FileOrigin::Multiple(file) if let Value::Text(path) = &group[file] => {
                format!("{} of {}", group.get_u64(location.line), escape_control_chars(path))
            }
            _ => group.get_u64(location.line).to_string(),
        });
        let unit = if matches!(location_range[0].file, FileOrigin::None) { "row" } else { "line" };
        let source_suffix = if matches!(location_range[0].file, FileOrigin::Multiple(_)) { "" } else { &source_suffix };
        match row_count {
            1 => format!("{unit} {first}{source_suffix}"),
            _ if first == last => format!("{unit} {first}{source_suffix}, {} times", format_thousands(row_count)),
            2 => format!("{unit}s {first} and {last}{source_suffix}"),
            _ => format!("{unit}s {first}, {last} and {} more{source_suffix}", format_thousands(row_count - 2)),
        }
    }
}

/// Builds the conjuncts that compare `left` with `right` pairwise, each with the operator of its join key.
pub fn build_key_equalities(keys: &[EquiKey], left: Vec<Expr>, right: Vec<Expr>) -> Result<Vec<Expr>> {
    let pairs = keys.iter().zip(left.into_iter().zip(right));
    pairs
        .map(|(key, (left_expr, right_expr))| typing::build_comparison(key.comparison, left_expr, right_expr))
        .collect()
}

/// Builds the condition that a group of `left` and a group of `right` have equal keys.
pub fn build_key_condition(keys: &[EquiKey], left: &KeyGroups, right: &KeyGroups, runner: &PlanRunner) -> Result<Expr> {
    build_key_equalities(keys, left.get_key_exprs(runner), right.get_key_exprs(runner)).map(Expr::from_conjuncts)
}
