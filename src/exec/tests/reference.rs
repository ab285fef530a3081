//! Row-at-a-time reference implementations of aggregation, ordering and window functions.

use std::cmp::Ordering::{self, Equal, Greater};
use std::collections::{HashMap, HashSet};

use crate::plan::{Aggregate, AggregateFunction, Expr, FrameBound, SortKey, WindowCall, WindowFunction};
use crate::table::{Type, Value};

use super::test_table::{Row, TestTable};

fn compare_values(key: &SortKey, a: &Value, b: &Value) -> Ordering {
    let is_reversed = if a.is_null() || b.is_null() { key.nulls_first } else { key.descending };
    if is_reversed { b.cmp(a) } else { a.cmp(b) }
}

pub fn compare_rows(table: &TestTable, keys: &[SortKey], a: &Row, b: &Row) -> Ordering {
    let compare_key =
        |key: &SortKey| compare_values(key, table.evaluate_expr(&key.expr, a), table.evaluate_expr(&key.expr, b));
    keys.iter().map(compare_key).find(|order| order.is_ne()).unwrap_or(Equal)
}

/// Returns the keys and aggregates of each group, in order of first appearance.
pub fn compute_aggregates(table: &TestTable, keys: &[Expr], aggregates: &[Aggregate]) -> Vec<Row> {
    let mut groups: Vec<(Row, Vec<&Row>)> = Vec::from_iter(keys.is_empty().then(Default::default));
    let mut index_by_key: HashMap<Row, usize> = HashMap::from_iter(keys.is_empty().then(Default::default));
    for row in &table.rows {
        let key: Row = keys.iter().map(|key| table.evaluate_expr(key, row).clone()).collect();
        let group_index = *index_by_key.entry(key.clone()).or_insert(groups.len());
        if group_index == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[group_index].1.push(row);
    }
    let aggregate_group = |rows: Vec<&Row>| {
        aggregates.iter().map(|aggregate| compute_aggregate(table, aggregate, rows.clone())).collect::<Row>()
    };
    groups.into_iter().map(|(key, rows)| [key, aggregate_group(rows)].concat()).collect()
}

fn compute_aggregate<'a>(table: &TestTable, aggregate: &'a Aggregate, mut rows: Vec<&'a Row>) -> Value {
    use AggregateFunction::*;
    let Aggregate { function, arguments, distinct, filter, order_by: order, ty } = aggregate;
    let get_argument = |argument: usize, row: &'a Row| table.evaluate_expr(&arguments[argument], row);
    rows.retain(|row| filter.as_ref().is_none_or(|filter| *table.evaluate_expr(filter, row) == Value::Bool(true)));
    rows.retain(|row| arguments.iter().all(|argument| !table.evaluate_expr(argument, row).is_null()));
    rows.sort_by(|a, b| compare_rows(table, order, a, b));
    if *distinct && (arguments.len() == 1 || *function == StringAgg) {
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert(get_argument(0, row)));
    }
    let values = || rows.iter().map(|row| get_argument(0, row));
    let scale_factor = || 10f64.powi(arguments[0].ty.as_decimal().map_or(0, |decimal| decimal.scale.into()));
    let numbers = || values().map(|value| value.to_approximate_f64().unwrap() / scale_factor());
    let mean = || numbers().sum::<f64>() / rows.len() as f64;
    match *function {
        Count => Value::Int(rows.len() as i64),
        _ if rows.is_empty() => Value::Null,
        Sum if *ty == Type::Double => Value::Float(numbers().sum()),
        Sum => Value::Int128(
            values()
                .map(|value| match *value {
                    Value::Int(value) => value.into(),
                    Value::Int128(value) => value,
                    _ => unreachable!(),
                })
                .sum(),
        ),
        Avg => Value::Float(mean()),
        Min | BoolAnd => values().min().unwrap().clone(),
        Max | BoolOr => values().max().unwrap().clone(),
        AnyValue => get_argument(0, rows[0]).clone(),
        ArgMin => get_argument(0, rows.iter().min_by_key(|row| get_argument(1, row)).unwrap()).clone(),
        ArgMax => get_argument(0, rows.iter().rev().max_by_key(|row| get_argument(1, row)).unwrap()).clone(),
        StringAgg => {
            let texts = values().map(|value| if let Value::Text(text) = value { &**text } else { unreachable!() });
            texts.collect::<Vec<_>>().join("+").as_str().into()
        }
        Median => {
            let mut numbers: Vec<f64> = numbers().collect();
            numbers.sort_by(f64::total_cmp);
            Value::Float(numbers[(rows.len() - 1) / 2].midpoint(numbers[rows.len() / 2]))
        }
        Variance { is_population: false } | Stddev { is_population: false } if rows.len() == 1 => Value::Null,
        Variance { is_population: population } | Stddev { is_population: population } => {
            let (mean, degrees_of_freedom) = (mean(), rows.len() - usize::from(!population));
            let variance = numbers().map(|number| (number - mean).powi(2)).sum::<f64>() / degrees_of_freedom as f64;
            Value::Float(if matches!(function, Stddev { .. }) { variance.sqrt() } else { variance })
        }
    }
}

pub struct ReferenceWindow<'a> {
    table: &'a TestTable,
    partition: Vec<SortKey>,
    order: &'a [SortKey],
    sorted_rows: Vec<&'a Row>,
}

impl<'a> ReferenceWindow<'a> {
    pub fn new(table: &'a TestTable, partition: &[Expr], order: &'a [SortKey]) -> Self {
        let partition: Vec<SortKey> = partition.iter().cloned().map(SortKey::ascending).collect();
        let mut sorted_rows: Vec<&Row> = table.rows.iter().collect();
        sorted_rows
            .sort_by(|a, b| compare_rows(table, &partition, a, b).then_with(|| compare_rows(table, order, a, b)));
        Self { table, partition, order, sorted_rows }
    }

    pub fn evaluate_call(&self, call: &WindowCall, row_index: usize) -> Value {
        let (table, row) = (self.table, &self.table.rows[row_index]);
        let find_equal_range = |rows: &[&Row], keys: &[SortKey]| {
            let count_rows_before = |limit| rows.partition_point(|other| compare_rows(table, keys, other, row) < limit);
            count_rows_before(Equal)..count_rows_before(Greater)
        };
        let rows = &self.sorted_rows[find_equal_range(&self.sorted_rows, &self.partition)];
        let (position, peers) =
            (rows.iter().position(|other| std::ptr::eq(*other, row)).unwrap(), find_equal_range(rows, self.order));
        let resolve_bound = |bound, partition_bound, peer_bound, row_bound: usize| match bound {
            FrameBound::Unbounded => partition_bound,
            FrameBound::Peers => peer_bound,
            FrameBound::Value(argument) => rows.partition_point(|other| {
                let (key, bound) = (&self.order[0], table.evaluate_expr(&call.arguments[argument], row));
                compare_values(key, table.evaluate_expr(&key.expr, other), bound)
                    < if row_bound > position { Greater } else { Equal }
            }),
            FrameBound::Comparison { .. } => unreachable!("no test case has this bound"),
            FrameBound::Rows(offset) => (row_bound as i128 + i128::from(offset)).clamp(0, rows.len() as i128) as usize,
        };
        let frame = resolve_bound(call.frame.start, 0, peers.start, position)
            ..resolve_bound(call.frame.end, rows.len(), peers.end, position + 1);
        let frame = rows.get(frame).unwrap_or_default();
        let get_first_argument =
            |row: Option<&&Row>| row.map(|row| table.evaluate_expr(&call.arguments[0], row).clone());
        match call.function {
            WindowFunction::RowNumber => Value::Int(position as i64 + 1),
            WindowFunction::Rank => Value::Int(peers.start as i64 + 1),
            WindowFunction::DenseRank => Value::Int(
                rows[..=position].chunk_by(|a, b| compare_rows(table, self.order, a, b).is_eq()).count() as i64,
            ),
            WindowFunction::Shift(offset) => {
                get_first_argument(position.checked_add_signed(offset as isize).and_then(|position| rows.get(position)))
                    .unwrap_or_else(|| table.evaluate_expr(&call.arguments[1], row).clone())
            }
            WindowFunction::FirstValue => get_first_argument(frame.first()).unwrap_or_default(),
            WindowFunction::LastValue => get_first_argument(frame.last()).unwrap_or_default(),
            WindowFunction::Aggregate(function) => {
                let bounds = [call.frame.start, call.frame.end];
                let argument_count =
                    call.arguments.len() - bounds.iter().filter(|bound| matches!(bound, FrameBound::Value(_))).count();
                let unfiltered = Aggregate::new(function, &call.arguments[..argument_count], call.ty);
                compute_aggregate(table, &Aggregate { filter: call.filter.clone(), ..unfiltered }, frame.to_vec())
            }
        }
    }
}
