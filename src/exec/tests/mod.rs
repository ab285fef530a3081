//! Compares aggregates, sorts and windows with reference implementations, on seeded tables whose sizes, encodings and
//! keys reach every fast path. Each case runs on one and on several threads, with and without a low memory limit.

mod reference;
mod test_table;

use crate::exec::{aggregate, sort, window};
use crate::plan::{
    Aggregate, AggregateFunction, Expr, FrameBound, SortKey, WindowCall, WindowFrame, WindowFunction, WindowStrategy,
};
use crate::runtime::{Context, ErrorKind};
use crate::table::{Decimal, Type, Value};
use test_table::{Rng, Row, TestTable};

fn assert_rows_match(actual: &Row, expected: &Row, description: &dyn std::fmt::Debug) {
    let is_close = |(a, b): (&Value, &Value)| match (a, b) {
        (Value::Float(a), Value::Float(b)) => (a - b).abs() <= 1e-9 * b.abs().max(1.0),
        _ => a == b,
    };
    let is_match = actual.len() == expected.len() && actual.iter().zip(expected).all(is_close);
    assert!(is_match, "actual {actual:?}\nexpected {expected:?}\nin {description:?}");
}

fn generate_sort_keys(table: &TestTable, rng: &mut Rng, count: usize) -> Vec<SortKey> {
    let generate_key =
        |_| SortKey { expr: table.choose_column(rng), descending: rng.is_one_in(2), nulls_first: rng.is_one_in(2) };
    (0..count).map(generate_key).collect()
}

fn generate_aggregate(table: &TestTable, rng: &mut Rng) -> Aggregate {
    use AggregateFunction::*;
    let (argument, second_argument, is_population) =
        (table.choose_column(rng), table.choose_column(rng), rng.is_one_in(2));
    let numeric_column = table.get_column(rng.choose_item(&["few", "huge", "wide", "float", "price"]));
    let get_sum_type = |decimal: Decimal| Type::Decimal(Decimal::new(38, decimal.scale));
    let (function, ty, arguments) = match rng.next_below(13) {
        0 => (Count, Type::BigInt, vec![]),
        1 => (Count, Type::BigInt, vec![argument]),
        2 | 3 => (Sum, numeric_column.ty.as_decimal().map_or(Type::Double, get_sum_type), vec![numeric_column]),
        4 => (Avg, Type::Double, vec![table.get_column(rng.choose_item(&["few", "float", "price"]))]),
        5 | 6 => (rng.choose_item(&[Min, Max]), argument.ty, vec![argument]),
        7 => (AnyValue, argument.ty, vec![argument]),
        8 => (rng.choose_item(&[ArgMin, ArgMax]), argument.ty, vec![argument, second_argument]),
        9 => (StringAgg, Type::TEXT, vec![table.get_column("tag"), Expr::literal("+".into(), Type::TEXT)]),
        10 => (Median, Type::Double, vec![table.get_column(rng.choose_item(&["few", "float", "price"]))]),
        11 => (
            rng.choose_item(&[Variance { is_population }, Stddev { is_population }]),
            Type::Double,
            vec![table.get_column("price")],
        ),
        _ => (rng.choose_item(&[BoolAnd, BoolOr]), Type::Boolean, vec![table.get_column("flag")]),
    };
    Aggregate { filter: rng.is_one_in(4).then(|| table.get_column("flag")), ..Aggregate::new(function, arguments, ty) }
}

#[test]
fn aggregation_matches_reference() {
    let large_keys: [&[&str]; 9] = [
        &[],
        &["tag", "few"],
        &["rising"],
        &["rising", "tag"],
        &["drifting"],
        &["huge"],
        &["name"],
        &["dense", "flag"],
        &["unique", "float"],
    ];
    let large_table = TestTable::new(40_000, 1);
    for seed in 0..120 {
        let rng = &mut Rng::new(seed);
        let small_table = TestTable::new(rng.choose_item(&[0, 1, 40, 700]), seed);
        let (table, keys): (_, Vec<Expr>) = match large_keys.get(seed as usize) {
            Some(names) => (&large_table, names.iter().map(|name| large_table.get_column(name)).collect()),
            None => (&small_table, (0..rng.next_below(4)).map(|_| small_table.choose_column(rng)).collect()),
        };
        let mut aggregates: Vec<Aggregate> = (0..rng.next_below(5)).map(|_| generate_aggregate(table, rng)).collect();
        for aggregate in aggregates.iter_mut().filter(|aggregate| !aggregate.arguments.is_empty()) {
            aggregate.distinct = rng.is_one_in(4);
            if aggregate.distinct && aggregate.function == AggregateFunction::StringAgg {
                aggregate.order_by = vec![SortKey::ascending(aggregate.arguments[0].clone())];
            } else if rng.is_one_in(3) {
                aggregate.order_by = generate_sort_keys(table, rng, 2);
            }
        }
        let mut expected = reference::compute_aggregates(table, &keys, &aggregates);
        let (keys, aggregates) = (table.attach_column_ids(keys), table.attach_column_ids(aggregates));
        for mut actual in table.run_operator(|input| aggregate::build_operator(input, &keys, &aggregates, [0.0; 2])) {
            // Only a large input may emit its groups out of first-appearance order.
            if table.rows.len() > 100 {
                actual.sort_by(|a, b| a[..keys.len()].cmp(&b[..keys.len()]));
                expected.sort_by(|a, b| a[..keys.len()].cmp(&b[..keys.len()]));
            }
            assert_eq!(actual.len(), expected.len(), "seed {seed}");
            actual.iter().zip(&expected).for_each(|(a, b)| assert_rows_match(a, b, &(seed, &keys, &aggregates)));
        }
    }
}

#[test]
fn sort_and_top_n_match_reference() {
    let large_table = TestTable::new(20_000, 2);
    for seed in 0..120 {
        let rng = &mut Rng::new(seed);
        let small_table = TestTable::new(rng.choose_item(&[0, 1, 40, 1500]), seed);
        let table = if seed < 6 { &large_table } else { &small_table };
        let keys = generate_sort_keys(table, rng, 1 + seed as usize % 3);
        let limit = rng.choose_item(&[None, None, Some(0), Some(1), Some(10), Some(300), Some(9000)]);
        let mut expected = table.rows.clone();
        expected.sort_by(|a, b| reference::compare_rows(table, &keys, a, b));
        expected.truncate(limit.unwrap_or(usize::MAX));
        for actual in table.run_operator(|input| sort::build_operator(input, &keys, limit)) {
            assert!(actual == expected, "seed {seed}: {keys:?}, limit {limit:?}");
        }
    }
}

fn generate_window_call(table: &TestTable, rng: &mut Rng) -> WindowCall {
    use WindowFunction::*;
    let mut generate_bound = || match rng.next_below(4) {
        0 => FrameBound::Unbounded,
        1 => FrameBound::Peers,
        _ => FrameBound::Rows(rng.choose_item(&[0, 0, -1, 2, -30, 9000, -20_000, i64::MAX, i64::MIN])),
    };
    let (frame, argument) = (WindowFrame { start: generate_bound(), end: generate_bound() }, table.choose_column(rng));
    let (function, ty, arguments, filter) = match rng.next_below(8) {
        0 | 1 => (rng.choose_item(&[RowNumber, Rank, DenseRank]), Type::BigInt, vec![], None),
        2 => {
            let default = if rng.is_one_in(2) { argument.clone() } else { Expr::null(argument.ty) };
            (Shift(rng.choose_item(&[0, 1, -1, 3, -10_000, i64::MIN])), argument.ty, vec![argument, default], None)
        }
        3 => (rng.choose_item(&[FirstValue, LastValue]), argument.ty, vec![argument], None),
        _ => match generate_aggregate(table, rng) {
            // `string_agg` over long frames has a quadratic result size.
            aggregate if aggregate.function == AggregateFunction::StringAgg && table.rows.len() > 1000 => {
                return generate_window_call(table, rng);
            }
            aggregate => (Aggregate(aggregate.function), aggregate.ty, aggregate.arguments, aggregate.filter),
        },
    };
    WindowCall { function, arguments, filter, frame, ty }
}

#[test]
fn window_functions_and_frames_match_reference() {
    let large_table = TestTable::new(26_000, 3);
    for seed in 0..90 {
        let rng = &mut Rng::new(seed);
        let small_table = TestTable::new(rng.choose_item(&[0, 1, 40, 300]), seed);
        let partitions: [&[&str]; 5] = [&[], &["flag"], &["dense"], &[], &["few", "tag"]];
        let table = if seed < 5 { &large_table } else { &small_table };
        let partition: Vec<Expr> = partitions[seed as usize % 5].iter().map(|name| table.get_column(name)).collect();
        let mut order = generate_sort_keys(table, rng, seed as usize % 3);
        let mut calls: Vec<WindowCall> = (0..8).map(|_| generate_window_call(table, rng)).collect();
        if let [key] = &mut order[..] {
            // RANGE bounds are the key itself or, in a small table, non-monotonic values.
            key.expr = table.get_column(rng.choose_item(&["dense", "drifting"]));
            for call in calls.iter_mut().filter(|call| !matches!(call.function, WindowFunction::Shift(_))) {
                for bound in [&mut call.frame.start, &mut call.frame.end].into_iter().filter(|_| rng.is_one_in(2)) {
                    *bound = FrameBound::Value(call.arguments.len());
                    let is_non_monotonic = table.rows.len() < 1000 && call.arguments.len() % 2 == 1;
                    call.arguments.push(if is_non_monotonic { table.get_column("few") } else { key.expr.clone() });
                }
            }
        }
        check_window(table, &partition, &order, calls, WindowStrategy::Sort);
    }
}

#[test]
fn whole_partition_aggregates_match_reference() {
    let large_table = TestTable::new(20_000, 4);
    for seed in 0..60 {
        let rng = &mut Rng::new(seed);
        let small_table = TestTable::new(rng.choose_item(&[0, 1, 40, 300]), seed);
        let (table, partition): (_, Vec<Expr>) = match ["tag", "name", "unique"].get(seed as usize) {
            Some(name) => (&large_table, vec![large_table.get_column(name)]),
            None => (&small_table, (0..rng.next_below(4)).map(|_| small_table.choose_column(rng)).collect()),
        };
        let generate_call = |_| {
            let Aggregate { function, arguments, filter, ty, .. } = generate_aggregate(table, rng);
            WindowCall { arguments, filter, ty, ..WindowCall::new(WindowFunction::Aggregate(function)) }
        };
        check_window(table, &partition, &[], (0..4).map(generate_call).collect(), WindowStrategy::Hash);
    }
}

fn check_window(
    table: &TestTable,
    partition: &[Expr],
    order: &[SortKey],
    calls: Vec<WindowCall>,
    strategy: WindowStrategy,
) {
    let calls = table.attach_column_ids(calls);
    let reference_window = reference::ReferenceWindow::new(table, partition, order);
    for actual in table.run_operator(|input| window::build_operator(input, partition, order, &calls, strategy)) {
        assert_eq!(actual.len(), table.rows.len());
        for row in (0..actual.len()).step_by(actual.len() / 12 + 1) {
            let values = calls.iter().map(|(_, call)| reference_window.evaluate_call(call, row));
            let expected = table.rows[row].iter().cloned().chain(values).collect();
            assert_rows_match(&actual[row], &expected, &(actual.len(), row, partition, order, &calls));
        }
    }
}

#[test]
fn running_aggregates_over_one_large_partition_are_correct() {
    let table = TestTable::new_permutation();
    let create_call = |function, ty, start, end| WindowCall {
        function,
        arguments: vec![table.get_column("n")],
        filter: None,
        frame: WindowFrame { start, end },
        ty,
    };
    let (sum, max) = (AggregateFunction::Sum, AggregateFunction::Max);
    let calls = table.attach_column_ids(vec![
        create_call(WindowFunction::Aggregate(sum), Type::BigInt, FrameBound::Unbounded, FrameBound::Peers),
        create_call(WindowFunction::Aggregate(max), Type::BigInt, FrameBound::Rows(7), FrameBound::Unbounded),
    ]);
    let order = [SortKey { descending: true, ..SortKey::ascending(table.get_column("n")) }];
    let compute_expected_row = |row: &Row| {
        let Value::Int(n) = row[0] else { unreachable!() };
        let following_max = if n >= 7 { Value::Int(n - 7) } else { Value::Null };
        vec![
            Value::Int(n),
            Value::Int((n + TestTable::PERMUTATION_ROWS - 1) * (TestTable::PERMUTATION_ROWS - n) / 2),
            following_max,
        ]
    };
    for actual in table.run_operator(|input| window::build_operator(input, &[], &order, &calls, WindowStrategy::Sort)) {
        assert!(actual.into_iter().eq(table.rows.iter().map(compute_expected_row)));
    }
}

#[test]
fn oversized_aggregate_partitions_are_repartitioned() {
    let table = TestTable::new_permutation();
    let (keys, counts) =
        (table.attach_column_ids(vec![table.get_column("n")]), table.attach_column_ids(vec![Aggregate::count_rows()]));
    for mut actual in table.run_operator(|input| aggregate::build_operator(input, &keys, &counts, [0.0; 2])) {
        actual.sort();
        assert!(actual.into_iter().eq((0..TestTable::PERMUTATION_ROWS).map(|n| vec![Value::Int(n), Value::Int(1)])));
    }
}

#[test]
fn cancelled_sort_returns_cancelled_error() {
    let (table, context) = (TestTable::new(10, 0), Context::default());
    let keys = [SortKey::ascending(table.get_column("few"))];
    let mut operator = sort::build_operator(table.create_pipeline(&context), &keys, None).unwrap();
    context.cancel.cancel();
    assert_eq!(operator.advance_stage().unwrap_err().kind(), ErrorKind::Cancelled);
}
