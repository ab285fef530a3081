# Joins that must not try or list every pair.
CREATE TABLE t AS SELECT i % 3 AS g, nullif(i % 100, 0) AS k FROM range(600) t(i);

EXPLAIN SELECT a.g FROM t a JOIN t b ON a.k = b.k OR (a.k IS NULL AND b.k IS NULL);
----
Project g                                                            ~3,600 rows
└─ SortMergeJoin inner (build: right)                                ~3,600 rows
   │  on: a.k = b.k OR (a.k IS NULL AND b.k IS NULL)
   │  why: both inputs (~600 rows and ~600 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan t AS a (g, k)                                               ~600 rows
   └─ Scan t AS b (k)                                                  ~600 rows

SELECT count(*) AS n FROM t a JOIN t b ON a.k = b.k OR (a.k IS NULL AND b.k IS NULL AND a.g <> b.g);
----
n
3588

EXPLAIN SELECT count(*) FROM t a, t b, t c WHERE a.g = b.g AND b.g = c.g;
----
Project coalesce(sum_1, 0)                                                ~1 row
└─ Aggregate sum(count_1) AS sum_1                                        ~1 row
   └─ SortMergeJoin inner (build: right)                               ~600 rows
      │  on: a.g = b.g
      │  why: both inputs (~600 rows and ~3 rows) are within the sort-merge
      │    limit of 10,000 rows
      ├─ Scan t AS a (g)                                               ~600 rows
      └─ Project b.g, coalesce(sum_1, 0) AS count_1                      ~3 rows
         └─ Aggregate sum(count_1) AS sum_1                              ~3 rows
            │  by: b.g
            └─ SortMergeJoin inner (build: right)                      ~600 rows
               │  on: b.g = c.g
               │  why: both inputs (~600 rows and ~3 rows) are within the
               │    sort-merge limit of 10,000 rows
               ├─ Scan t AS b (g)                                      ~600 rows
               └─ Aggregate count(*) AS count_1                          ~3 rows
                  │  by: c.g
                  └─ Scan t AS c (g)                                   ~600 rows

SELECT count(*) AS n FROM t a, t b, t c WHERE a.g = b.g AND b.g = c.g;
---- default
warning: the join of a and b is many-to-many: the key 0 on 200 rows of a and 200 rows of b makes 40,000 pairs; if this is intended, SET expect_joins = 'many_to_many'
warning: the join of b and c is many-to-many: the key 0 on 40,000 rows of b (with a) and 200 rows of c makes 8,000,000 pairs; if this is intended, SET expect_joins = 'many_to_many'
n
24000000

# Under one inequality, running totals stand for the pairs.
CREATE TABLE events AS SELECT nullif(i % 2, i % 50) AS g, nullif(i * 7 % 451, 3) AS t, nullif(i % 9, 4) AS v FROM range(900) t(i);

EXPLAIN SELECT count(*) FROM events a JOIN events b ON a.t < b.t;
----
Project coalesce(sum_1, 0)                                                ~1 row
└─ Aggregate sum(count_1) AS sum_1                                        ~1 row
   └─ Project sum_in_range AS count_1                                  ~900 rows
      └─ Filter is_group IS NULL AND count_in_range > 0                ~900 rows
         └─ Window                                                   ~1,305 rows
            │  sum(count_1) after lower AS sum_in_range, count(is_group) after
            │  lower AS count_in_range
            │  order: position
            └─ UnionAll                                              ~1,305 rows
               ├─ Project                                              ~900 rows
               │  │  a.t AS position, a.t AS lower, NULL AS is_group, NULL AS
               │  │  count_1
               │  └─ Scan events AS a (t)                              ~900 rows
               └─ Project                                              ~405 rows
                  │  b.t AS position, NULL AS lower, TRUE AS is_group, count_1
                  └─ Filter b.t IS NOT NULL                            ~405 rows
                     └─ Aggregate count(*) AS count_1                  ~450 rows
                        │  by: b.t
                        └─ Scan events AS b (t)                        ~900 rows

SELECT count(*) AS n, sum(a.v) AS own, sum(b.v) AS other, count(b.v) AS known, min(b.v) AS least
FROM events a JOIN events b ON a.t < b.t;
----
n,own,other,known,least
402305,1425444,1440868,357703,0

SELECT count(*) AS n, count(b.t) AS paired, max(b.t + b.v) AS most, avg(b.v) AS mean
FROM events a LEFT JOIN events b ON a.t - 100 >= b.t;
----
n,paired,most,mean
244550,244350,356,3.98508590811887

SET expect_joins = 'many_to_many';

SELECT a.g, count(*) AS n, sum(a.v) AS total FROM events a JOIN events b ON a.g IS NOT DISTINCT FROM b.g AND a.t / 2 > b.t / 3
GROUP BY ALL;
----
g,n,total
NULL,840,3336
0,123882,442041
1,123984,440189

SELECT sum(t * so_far) AS checksum, count(so_far) AS known
FROM (SELECT t, (SELECT sum(v) FROM events b WHERE b.g = a.g AND b.t <= a.t) AS so_far FROM events a);
----
checksum,known
199148969,861

SELECT count(*) AS n, sum(b.v * 2) AS doubled, sum(coalesce(b.v, 1)) AS padded FROM events b RIGHT JOIN events a ON b.t < a.t - 30;
----
n,doubled,padded
350396,2481390,1279955

SELECT count(*) AS n, sum(b.v * 2) AS doubled FROM events b RIGHT JOIN events a ON b.t < a.t - 30;
----
n,doubled
350396,2481390
