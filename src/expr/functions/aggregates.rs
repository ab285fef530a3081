//! Registry entries for aggregate and window functions. Their operators implement them, so they have no kernels here.

use super::Function;
use super::signature::FunctionKind::{Aggregate, Composed, CountIf, Grouping};
use crate::plan::AggregateFunction::{
    AnyValue, ArgMax, ArgMin, Avg, BoolAnd, BoolOr, Count, Max, Median, Min, Stddev, StringAgg, Sum, Variance,
};

pub const AGGREGATES: &[Function] = &[
    Function::new("count([x])", "The number of values that are not NULL; `count(*)` counts rows.")
        .with_example("count(DISTINCT hoge_id) FROM S", "3")
        .with_form(Aggregate(Count)),
    Function::new("count_if(condition)", "The number of rows where it is true.")
        .with_aliases(&["countif"])
        .with_example("count_if(hoge_id = 2) FROM S", "2")
        .with_form(CountIf),
    Function::new("sum(x)", "The total, which is exact unless `x` is a DOUBLE.")
        .with_example("sum(id) FROM R", "10")
        .with_form(Aggregate(Sum)),
    Function::new("avg(x)", "The mean.")
        .with_aliases(&["mean"])
        .with_example("avg(id) FROM R", "2.5")
        .with_form(Aggregate(Avg)),
    Function::new("min(x)", "The minimum value.").with_example("min(hoge) FROM R", "a1").with_form(Aggregate(Min)),
    Function::new("max(x)", "The maximum value.").with_example("max(hoge) FROM R", "a4").with_form(Aggregate(Max)),
    Function::new("median(x)", "The middle value, or halfway between two numbers or times.")
        .with_example("median(id) FROM R", "2.5")
        .with_form(Aggregate(Median)),
    Function::new("quantile_cont(x, fraction)", "The quantile at `fraction`, interpolated between values.")
        .with_aliases(&["percentile_cont"])
        .with_example("quantile_cont(id, 0.25) FROM R", "1.75")
        .with_form(Composed),
    Function::new("quantile_disc(x, fraction)", "As `quantile_cont`, but always one of the values.")
        .with_aliases(&["quantile", "percentile_disc"])
        .with_example("quantile_disc(id, 0.5) FROM R", "2")
        .with_form(Composed),
    Function::new("mode(x)", "The most frequent value.").with_example("mode(hoge_id) FROM S", "2").with_form(Composed),
    Function::new("first(x)", "The first value, even if it is NULL.")
        .with_example("first(hoge ORDER BY id DESC) FROM R", "a4")
        .with_form(Composed),
    Function::new("last(x)", "The last value, even if it is NULL.")
        .with_example("last(hoge) FROM R", "a4")
        .with_form(Composed),
    Function::new("any_value(x)", "The first value that is not NULL.")
        .with_aliases(&["arbitrary"])
        .with_example("any_value(hoge) FROM R", "a1")
        .with_form(Aggregate(AnyValue)),
    Function::new("arg_min(x, y)", "`x` from the first row where `y` is at its minimum.")
        .with_aliases(&["argmin", "min_by"])
        .with_example("arg_min(hoge, id) FROM R", "a1")
        .with_form(Aggregate(ArgMin)),
    Function::new("arg_max(x, y)", "`x` from the first row where `y` is at its maximum.")
        .with_aliases(&["argmax", "max_by"])
        .with_example("arg_max(hoge, id) FROM R", "a4")
        .with_form(Aggregate(ArgMax)),
    Function::new("string_agg(text[, separator])", "The values concatenated, by default separated by commas.")
        .with_aliases(&["group_concat", "listagg"])
        .with_example("string_agg(fuga, '+' ORDER BY fuga DESC) FROM S", "c4+c3+c2+c1")
        .with_form(Aggregate(StringAgg)),
    Function::new("stddev(x)", "The standard deviation of a sample.")
        .with_aliases(&["stddev_samp"])
        .with_example("stddev(id) FROM R WHERE id < 4", "1.0")
        .with_form(Aggregate(Stddev { is_population: false })),
    Function::new("stddev_pop(x)", "The standard deviation of a whole population.")
        .with_example("stddev_pop(id) FROM R WHERE id < 3", "0.5")
        .with_form(Aggregate(Stddev { is_population: true })),
    Function::new("variance(x)", "The variance of a sample.")
        .with_aliases(&["var_samp"])
        .with_example("variance(id) FROM R WHERE id < 3", "0.5")
        .with_form(Aggregate(Variance { is_population: false })),
    Function::new("var_pop(x)", "The variance of a whole population.")
        .with_example("var_pop(id) FROM R", "1.25")
        .with_form(Aggregate(Variance { is_population: true })),
    Function::new("bool_and(condition)", "Whether it is true on every row.")
        .with_aliases(&["every"])
        .with_example("bool_and(id > 1) FROM R", "false")
        .with_form(Aggregate(BoolAnd)),
    Function::new("bool_or(condition)", "Whether it is true on some row.")
        .with_example("bool_or(id > 1) FROM R", "true")
        .with_form(Aggregate(BoolOr)),
    Function::new("grouping(key, …)", "Under ROLLUP and the like, a bit for each key that the row is not grouped by.")
        .with_aliases(&["grouping_id"])
        .with_example("grouping(hoge_id) AS g FROM S GROUP BY ROLLUP (hoge_id) ORDER BY g", "0, 0, 0, 1")
        .with_form(Grouping),
];

pub const WINDOW_FUNCTIONS: &[Function] = &[
    Function::new("row_number()", "The row's position in its partition, from 1.")
        .with_example("row_number() OVER (PARTITION BY hoge_id ORDER BY fuga) FROM S ORDER BY fuga", "1, 1, 2, 1"),
    Function::new("rank()", "The position of the first row that ties with it.")
        .with_example("rank() OVER (ORDER BY hoge_id) FROM S ORDER BY fuga", "1, 2, 2, 4"),
    Function::new("dense_rank()", "As `rank`, without gaps.")
        .with_example("dense_rank() OVER (ORDER BY hoge_id) FROM S ORDER BY fuga", "1, 2, 2, 3"),
    Function::new("percent_rank()", "The fraction of the other rows that come before it.")
        .with_example("percent_rank() OVER (ORDER BY id) FROM R WHERE id < 4 ORDER BY id", "0.0, 0.5, 1.0"),
    Function::new("cume_dist()", "The fraction of the rows that come before it or tie with it.")
        .with_example("cume_dist() OVER (ORDER BY hoge_id) FROM S ORDER BY fuga", "0.25, 0.75, 0.75, 1.0"),
    Function::new("ntile(buckets)", "The row's bucket number, among `buckets` of nearly equal size.")
        .with_example("ntile(3) OVER (ORDER BY id) FROM R ORDER BY id", "1, 1, 2, 3"),
    Function::new("lag(x[, rows[, default]])", "`x` on an earlier row.")
        .with_example("lag(id) OVER (ORDER BY id) FROM R ORDER BY id", "NULL, 1, 2, 3"),
    Function::new("lead(x[, rows[, default]])", "`x` on a later row.")
        .with_example("lead(id, 2, 0) OVER (ORDER BY id) FROM R ORDER BY id", "3, 4, 0, 0"),
    Function::new("first_value(x)", "`x` on the first row of the frame.").with_example(
        "first_value(fuga) OVER (PARTITION BY hoge_id ORDER BY fuga) FROM S ORDER BY fuga",
        "c1, c2, c2, c4",
    ),
    Function::new("last_value(x)", "`x` on the last row of the frame.")
        .with_example("last_value(fuga) OVER (PARTITION BY hoge_id) FROM S ORDER BY fuga", "c1, c3, c3, c4"),
    Function::new("nth_value(x, n)", "`x` on the nth row of the frame.")
        .with_example("nth_value(hoge, 2) OVER (ORDER BY id) FROM R ORDER BY id", "NULL, a2, a2, a2"),
];
