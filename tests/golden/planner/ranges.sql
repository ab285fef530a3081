# Joins under inequalities whose pairs are never listed. Every result is also checked with the rewrites disabled.
CREATE TABLE t AS
  SELECT i AS id, nullif(i % 3, 2) AS k, nullif(i * 37 % 101, 7) AS x, nullif(i * 53 % 997, 11) AS y, i / 8 AS f,
    's' || (i * 7 % 89) AS s, DATE '2026-01-01' + i % 300 AS day
  FROM range(700) r(i);

# A band.
EXPLAIN SELECT a.id, sum(b.y) AS total FROM t a JOIN t b ON b.x > a.x - 30 AND b.x <= a.x GROUP BY a.id;
----
Project id, sum_1                                                      ~700 rows
└─ Aggregate sum(sum_1) AS sum_1                                       ~700 rows
   │  by: id
   └─ Project id, sum_in_range AS sum_1                                ~700 rows
      └─ Filter is_group IS NULL AND count_in_range > 0                ~700 rows
         └─ Window                                                     ~790 rows
            │  sum(sum_1) after lower through upper AS sum_in_range,
            │  count(is_group) after lower through upper AS count_in_range
            │  order: position
            └─ UnionAll                                                ~790 rows
               ├─ Project                                              ~700 rows
               │  │  id, a.x - 30 AS position, a.x - 30 AS lower, a.x AS upper,
               │  │  NULL AS is_group, NULL AS sum_1
               │  └─ Scan t AS a (id, x)                               ~700 rows
               └─ Project                                               ~90 rows
                  │  NULL AS id, b.x AS position, NULL AS lower, NULL AS upper,
                  │  TRUE AS is_group, sum_1
                  └─ Filter b.x IS NOT NULL                             ~90 rows
                     └─ Aggregate sum(y) AS sum_1                      ~100 rows
                        │  by: b.x
                        └─ Scan t AS b (x, y)                          ~700 rows

SELECT count(*) AS n, sum(pairs) AS pairs, sum(total) AS total, sum(top) AS top, sum(weighted) AS weighted FROM (
  SELECT a.id, count(*) AS pairs, sum(b.f) AS total, max(b.y) AS top, sum(a.y) AS weighted
  FROM t a JOIN t b ON b.x > a.x - 30 AND b.x <= a.x GROUP BY a.id);
----
n,pairs,total,top,weighted
693,122742,5351817.375,686926,61004085

SELECT count(total) AS n, sum(total) AS total
FROM (SELECT (SELECT sum(y) FROM t b WHERE b.day BETWEEN a.day - 200 AND a.day + 100 AND b.k IS NOT DISTINCT FROM a.k) AS total FROM t a);
----
n,total
700,57821884

# Bands of varying width, some of them empty, in an outer join.
SELECT count(*) AS n, count(b.id) AS matched, sum(b.y) AS total, min(b.s) AS first FROM t a LEFT JOIN t b ON b.y >= a.x AND b.y < a.y;
----
n,matched,total,first
218057,218013,79006650,s0

# `<>` has matches on both sides.
EXPLAIN SELECT count(*) AS n FROM t a JOIN t b ON a.x <> b.x;
----
Project coalesce(sum_1, 0)                                                ~1 row
└─ Aggregate sum(count_1) AS sum_1                                        ~1 row
   └─ Project                                                          ~700 rows
      │  coalesce(sum_in_range + sum_in_range, sum_in_range, sum_in_range) AS
      │  count_1
      └─ Filter                                                        ~700 rows
         │  is_group IS NULL AND (count_in_range > 0 OR count_in_range > 0)
         └─ Window                                                     ~790 rows
            │  sum(count_1) before excluded AS sum_in_range, sum(count_1) after
            │  excluded AS sum_in_range, count(is_group) before excluded AS
            │  count_in_range, count(is_group) after excluded AS count_in_range
            │  order: position
            └─ UnionAll                                                ~790 rows
               ├─ Project                                              ~700 rows
               │  │  a.x AS position, a.x AS excluded, NULL AS is_group, NULL AS
               │  │  count_1
               │  └─ Scan t AS a (x)                                   ~700 rows
               └─ Project                                               ~90 rows
                  │  b.x AS position, NULL AS excluded, TRUE AS is_group,
                  │  count_1
                  └─ Filter b.x IS NOT NULL                             ~90 rows
                     └─ Aggregate count(*) AS count_1                  ~100 rows
                        │  by: b.x
                        └─ Scan t AS b (x)                             ~700 rows

SELECT b.k, count(*) AS n, sum(b.y) AS total, min(b.y + b.id) AS low, max(b.s) AS high, arg_max(b.s, b.id) AS last
FROM t a JOIN t b ON a.k = b.k AND a.x <> b.x GROUP BY b.k;
----
k,n,total,low,high,last
0,52806,26298304,0,s9,s66
1,52806,26049437,29,s9,s73

SELECT a.k, count(*) AS n, count(b.y) AS matched FROM t a LEFT JOIN t b ON a.k = b.k AND a.s <> b.s GROUP BY a.k;
----
k,n,matched
0,54120,54120
1,53658,53658
NULL,233,0

# arg_max, and a bound on text.
SELECT count(best) AS n, sum(best) AS total FROM (SELECT a.id, arg_max(b.x, b.id) AS best FROM t a JOIN t b ON b.y < a.y GROUP BY a.id);
----
n,total
698,47179

SELECT sum((SELECT count(*) FROM t b WHERE b.s < a.s || a.id)) AS n FROM t a;
----
n
250018

# The n closest matches.
SET expect_joins = 'many_to_many';

EXPLAIN FROM t a, LATERAL (SELECT b.id FROM t b WHERE b.day < a.day ORDER BY b.day DESC LIMIT 3);
----
Project a.id, k, x, y, f, s, a.day, id                               ~2,186 rows
└─ SortMergeJoin inner (build: left)                                 ~2,186 rows
   │  on: a.day IS NOT DISTINCT FROM a.day
   │  why: both inputs (~700 rows and ~900 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan t AS a (id, k, x, y, f, s, day)                             ~700 rows
   └─ Project b.id AS id, a.day                                        ~900 rows
      └─ Sort b.day DESC                                               ~900 rows
         └─ Project a.day, b.id, b.day                                 ~700 rows
            └─ Filter row_number <= 3                                  ~700 rows
               └─ TopNPerPartition 3 by row_number() AS row_number     ~700 rows
                  │  partition: a.day
                  │  order: b.day DESC
                  └─ Project a.day, b.id, b.day                        ~700 rows
                     └─ SortMergeJoin inner (build: left)              ~700 rows
                        │  on: b.day < a.day AND a.day <= displaced_at
                        │  why: a range condition requires a search of sorted
                        │    rows
                        ├─ Distinct a.day                              ~300 rows
                        │  └─ Scan t AS a (day)                        ~700 rows
                        └─ Window lag(b.day, 3) AS displaced_at        ~700 rows
                           │  order: b.day DESC
                           └─ Scan t AS b (id, day)                    ~700 rows

SELECT count(*) AS n, sum(b.id) AS total
FROM t a, LATERAL (SELECT b.id FROM t b WHERE b.k = a.k AND b.x <= a.x ORDER BY b.x DESC, b.id LIMIT 3 OFFSET 1) b;
----
n,total
1379,521357

SELECT count(*) AS n, sum(b.f) AS total FROM t a, LATERAL (SELECT b.f FROM t b WHERE b.f > a.f ORDER BY b.f LIMIT 2) b;
----
n,total
1397,61162.375

# EXISTS with `<>` needs only the extremes of each key.
EXPLAIN SELECT id FROM t a WHERE EXISTS (FROM t b WHERE a.k = b.k AND a.x <> b.x);
----
Project id                                                             ~234 rows
└─ SortMergeJoin semi (build: right)                                   ~234 rows
   │  on: a.k = k AND (a.x <> min OR a.x <> max)
   │  lookup: a.k = k
   │  why: both inputs (~700 rows and ~2 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan t AS a (id, k, x)                                           ~700 rows
   └─ Aggregate min(b.x) AS min, max(b.x) AS max                         ~2 rows
      │  by: b.k AS k
      └─ Scan t AS b (k, x)                                            ~700 rows

SELECT count(*) FILTER (WHERE EXISTS (FROM t b WHERE a.k = b.k AND a.id % 2 <> b.id % 3 + 0 * b.x)) AS some,
  count(*) FILTER (WHERE NOT EXISTS (FROM t b WHERE a.x <> b.x // 1000)) AS none
FROM t a;
----
some,none
233,14

# EXISTS under two inequalities stops at the first match, also if the left input is the smaller.
SELECT count(*) AS n, sum(id) AS total FROM t a WHERE id < 300 AND NOT EXISTS (FROM t b WHERE b.x > a.x AND b.y > a.y AND b.s = a.s);
----
n,total
107,17744

# NOT IN over more columns than have keys.
SELECT count(*) FILTER (WHERE is_absent) AS absent, count(*) FILTER (WHERE is_absent IS NULL) AS unknown
FROM (SELECT (id % 5, id % 7, k, id % 2, x % 9, y % 4) NOT IN (SELECT id % 5, id % 7, k, 0, x % 9, y % 3 FROM t) AS is_absent FROM t);
----
absent,unknown
471,150
