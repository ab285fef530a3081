//! Proposes `SELECT DISTINCT ON` for a table whose key is nearly unique, and counts what it would discard.

use super::build_null_key_predicate;
use super::repeated::list_visible_columns;
use super::verify::{FixVerifier, Verification, describe_pairs};
use crate::diagnose::MIN_KEY_UNIQUENESS;
use crate::diagnose::explicit_join::ExplicitJoin;
use crate::diagnose::formatting::{self, format_sql};
use crate::diagnose::groups::SideRows;
use crate::diagnose::join_counts::JoinCounts;
use crate::diagnose::runner::{PlanRunner, build_count_where, build_sum};
use crate::plan::{
    Aggregate, ColumnId, ColumnRegistry, Comparison, Expr, Join, JoinKind, LogicalNode, Side, WindowCall,
    WindowFunction,
};
use crate::planner::tree::{self, ReferencedSides};
use crate::runtime::Result;
use crate::runtime::message_format::{format_thousands, pluralize};
use crate::sql::{quote_identifier, quote_string_literal};
use crate::table::Type;

/// A table of at least this many rows is nearly unique if it has one duplicate, whatever the fraction.
const MIN_ROWS_FOR_ONE_DUPLICATE: u64 = 3;

pub struct Deduplication {
    side: Side,
    /// The number of rows of the side.
    row_count: u64,
    matched_key_count: u64,
}

/// The rows that are not the first of their key.
struct DiscardedRows {
    row_count: u64,
    /// The number of them that differ from the first row of their key.
    differing_row_count: u64,
    differing_columns: Vec<ColumnId>,
}

impl Deduplication {
    /// Returns `None` unless `side` is a table whose key is nearly unique. Reads only the key groups.
    pub fn propose(verifier: &FixVerifier, side: Side, runner: &mut PlanRunner) -> Result<Option<Self>> {
        let (join, groups) = (&verifier.join, &verifier.statistics[side as usize].groups);
        // A filter above the join may select among the rows of a key, and so need a discarded one.
        let reads_side = |conjunct: &Expr| {
            !tree::references_only(conjunct, &|id| !tree::outputs_column(&join.sides[side as usize], id))
        };
        if join.post_filters.iter().any(reads_side) || format_query(join, side, &runner.columns).is_none() {
            return Ok(None);
        }
        let (group_size, is_null_key) =
            (runner.columns.to_expr(groups.row_count), build_null_key_predicate(join, groups, runner));
        let null_key_rows = Aggregate { filter: Some(is_null_key), ..build_sum(group_size.clone())? };
        let matched_keys = build_count_where(verifier.statistics[side as usize].is_matched.clone());
        let aggregates = vec![Aggregate::count_rows(), matched_keys, build_sum(group_size)?, null_key_rows];
        let [key_count, matched_key_count, row_count, null_key_row_count] =
            runner.compute_totals(groups.plan.clone(), aggregates)?[..]
        else {
            unreachable!("there are four aggregates")
        };
        // DISTINCT ON treats NULL keys as equal, and would discard rows that an outer join must keep.
        let loses_null_keys = null_key_row_count > 1 && join.join.kind.keeps_unmatched(side);
        let is_nearly_unique = key_count as f64 >= MIN_KEY_UNIQUENESS * row_count as f64
            || key_count + 1 == row_count && row_count >= MIN_ROWS_FOR_ONE_DUPLICATE;
        Ok((is_nearly_unique && !loses_null_keys).then_some(Self { side, row_count, matched_key_count }))
    }

    /// Counts the effect on `join`, whose counts are `baseline`. All columns of the side must have inferred types.
    /// Unless `must_be_unique` is set, returns `None` if a discarded row is not an exact copy.
    pub fn verify(
        &self,
        join: &ExplicitJoin,
        baseline: JoinCounts,
        must_be_unique: bool,
        runner: &mut PlanRunner,
    ) -> Result<Option<Verification>> {
        let (side, other_side) = (self.side as usize, self.side.opposite() as usize);
        let mut fixed = join.clone();
        fixed.sides[side] = fixed.sides[side].clone().filter(collect_own_conjuncts(join, self.side));
        let discarded = find_discarded_rows(&fixed, self.side, runner)?;
        if discarded.row_count == 0 || discarded.differing_row_count > 0 && !must_be_unique {
            return Ok(None);
        }
        let counts = self.count_matches(fixed, baseline, runner)?;
        // Under a residual predicate, the discarded row may be the only match of some row.
        if counts.matched_counts[other_side] < baseline.matched_counts[other_side] {
            return Ok(None);
        }

        let difference = match discarded.differing_row_count {
            0 => "all exact copies".into(),
            count => {
                let names: Vec<_> = discarded.differing_columns.iter().map(|&id| &*runner.columns[id].name).collect();
                let verb = if count == 1 { "differs" } else { "differ" };
                let names = formatting::format_name_list(&names);
                format!("of which {} {verb} from the row kept (in {names})", format_thousands(count))
            }
        };
        let effect = format!(
            "discards {} of {}, {difference}; {}",
            format_thousands(discarded.row_count),
            pluralize(self.row_count, "row"),
            describe_pairs(join, baseline, counts)
        );
        Ok(format_query(join, self.side, &runner.columns).map(|sql| Verification::Accepted { sql, effect }))
    }

    /// Counts `join` with only the first row of each key of the side.
    fn count_matches(
        &self,
        mut join: ExplicitJoin,
        baseline: JoinCounts,
        runner: &mut PlanRunner,
    ) -> Result<JoinCounts> {
        if join.matches_by_key_group() {
            let mut matched_counts = baseline.matched_counts;
            matched_counts[self.side as usize] = self.matched_key_count;
            return Ok(JoinCounts { matched_counts, pair_count: matched_counts[self.side.opposite() as usize] });
        }
        let (row_number, key) = (runner.add_column(Type::BigInt), join.get_key_exprs(self.side, &runner.columns));
        let is_first = Expr::compare(Comparison::Eq, runner.columns.to_expr(row_number), Expr::integer(1));
        let rows = &mut join.sides[self.side as usize];
        *rows = rows.clone().add_row_numbers(row_number, key, Vec::new()).filter([is_first]);
        JoinCounts::compute(&join, runner)
    }
}

/// Compares each row of `side` that repeats a key with the first row of that key.
fn find_discarded_rows(join: &ExplicitJoin, side: Side, runner: &mut PlanRunner) -> Result<DiscardedRows> {
    let rows = SideRows::without_location(join, side, runner);
    let duplicates = rows.clone().group_by_key(&[], runner).filter_duplicates(runner).materialize(runner)?;
    let operands = rows.key.iter().cloned().zip(duplicates.get_key_exprs(runner));
    let condition = Expr::from_conjuncts(operands.map(|(a, b)| Expr::compare(Comparison::NotDistinct, a, b)));
    let repeated_rows = rows.plan.join(duplicates.plan, Join::new_implicit(JoinKind::Semi, condition));

    let mut compared_columns = list_visible_columns(join, side, &runner.columns);
    compared_columns.retain(|&id| runner.columns[id].ty != Type::Null);
    let row_number = runner.add_column(Type::BigInt);
    let (mut calls, mut differences) = (vec![(row_number, WindowCall::new(WindowFunction::RowNumber))], Vec::new());
    for &id in &compared_columns {
        let column = runner.columns.to_expr(id);
        let (first_value, ty) = (runner.add_column(column.ty), column.ty);
        differences.push(Expr::compare(Comparison::Distinct, column.clone(), runner.columns.to_expr(first_value)));
        calls.push((
            first_value,
            WindowCall { arguments: vec![column], ty, ..WindowCall::new(WindowFunction::FirstValue) },
        ));
    }
    let discarded_rows = repeated_rows
        .with_parent(LogicalNode::Window { partition_by: rows.key, order_by: Vec::new(), calls })
        .filter([Expr::compare(Comparison::Gt, runner.columns.to_expr(row_number), Expr::integer(1))]);
    let mut aggregates = vec![Aggregate::count_rows(), build_count_where(Expr::from_disjuncts(differences.clone()))];
    aggregates.extend(differences.into_iter().map(build_count_where));
    let totals = runner.compute_totals(discarded_rows, aggregates)?;
    let differing_columns = compared_columns.into_iter().zip(&totals[2..]).filter(|&(_, &count)| count > 0);
    Ok(DiscardedRows {
        row_count: totals[0],
        differing_row_count: totals[1],
        differing_columns: differing_columns.map(|(id, _)| id).collect(),
    })
}

/// Returns the ON conjuncts that the retained row of `side` must satisfy: those that read only that side, unless the
/// join preserves its unmatched rows.
fn collect_own_conjuncts(join: &ExplicitJoin, side: Side) -> Vec<Expr> {
    let is_own = |conjunct: &&Expr| {
        ReferencedSides::from_expr(conjunct, &join.sides[1]) == ReferencedSides::Only(side)
            && !join.join.kind.keeps_unmatched(side)
    };
    join.residual.iter().filter(is_own).cloned().collect()
}

/// Formats a query that keeps one row per key of `side`, if that side is a table with its original column names. A
/// subquery or an earlier join may have duplicates for reasons that this would not fix.
fn format_query(join: &ExplicitJoin, side: Side, columns: &ColumnRegistry) -> Option<String> {
    let mut plan = &join.sides[side as usize];
    let mut conjuncts = Vec::new();
    if let LogicalNode::Filter(condition) = &plan.node {
        conjuncts.extend_from_slice(tree::as_conjuncts(condition));
        plan = &plan.inputs[0];
    }
    let LogicalNode::Scan(scan) = &plan.node else { return None };
    if scan.columns.iter().any(|&(id, field_index)| columns[id].name != scan.table.fields()[field_index].name) {
        return None;
    }
    conjuncts.extend(collect_own_conjuncts(join, side));
    let filter = if conjuncts.is_empty() {
        String::new()
    } else {
        format!(" WHERE {}", format_sql(&Expr::from_conjuncts(conjuncts), columns))
    };
    let qualifier = &join.names[side as usize];
    let table =
        if scan.name.contains(['.', '/']) { quote_string_literal(&scan.name) } else { quote_identifier(&scan.name) };
    let alias = if *qualifier == scan.name { String::new() } else { format!(" AS {}", quote_identifier(qualifier)) };
    let key: Vec<_> = join.keys.iter().map(|key| format_sql(&key.exprs[side as usize], columns)).collect();
    Some(format!("SELECT DISTINCT ON ({}) * FROM {table}{alias}{filter}", key.join(", ")))
}
