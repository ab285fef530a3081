CREATE TABLE sales AS SELECT i AS id, i % 4 AS region, i % 5 AS year, i % 7 AS amount FROM range(1000) t(i);

# An aggregate with two scans is computed once, for the columns and rows that either reads.
EXPLAIN WITH totals AS (SELECT region, year, sum(amount) AS total, count(*) AS n FROM sales GROUP BY ALL)
SELECT region, b.total - a.total AS growth FROM totals a JOIN totals b USING (region) WHERE a.year = 1 AND b.year = 2;
----
With                                                                     ~4 rows
├─ MaterializedCte totals (region, year, sum(amount))                    ~8 rows
│  └─ Aggregate sum(amount)                                              ~8 rows
│     │  by: sales.region, sales.year
│     └─ Filter sales.year IN (1, 2)                                   ~400 rows
│        └─ Scan sales (region, year, amount)                        ~1,000 rows
└─ Project a.region, total - total AS growth                             ~4 rows
   └─ SortMergeJoin inner (build: right)                                 ~4 rows
      │  on: a.region = b.region
      │  why: both inputs (~4 rows and ~4 rows) are within the sort-merge limit
      │    of 10,000 rows
      ├─ Project sales.region AS region, sum(amount) AS total            ~4 rows
      │  └─ Filter sales.year = 1                                        ~4 rows
      │     └─ CteScan totals (region, year, sum(amount))               ~20 rows
      └─ Project sales.region AS region, sum(amount) AS total            ~4 rows
         └─ Filter sales.year = 2                                        ~4 rows
            └─ CteScan totals (region, year, sum(amount))               ~20 rows

WITH totals AS (SELECT region, year, sum(amount) AS total, count(*) AS n FROM sales GROUP BY ALL)
SELECT region, b.total - a.total AS growth FROM totals a JOIN totals b USING (region) WHERE a.year = 1 AND b.year = 2;
----
region,growth
1,2
2,-4
3,-4
0,3

# A filter costs no more than a buffer, so it is inlined, unless the query says otherwise.
EXPLAIN WITH early AS (SELECT id FROM sales WHERE year = 0) FROM early UNION ALL FROM early;
----
UnionAll                                                               ~200 rows
├─ Project sales.id AS id                                              ~100 rows
│  └─ Filter sales.year = 0                                            ~100 rows
│     └─ Scan sales (id, year)                                       ~1,000 rows
└─ Project sales.id AS id                                              ~100 rows
   └─ Filter sales.year = 0                                            ~100 rows
      └─ Scan sales (id, year)                                       ~1,000 rows

EXPLAIN WITH early AS MATERIALIZED (SELECT id FROM sales WHERE year = 0) FROM early;
----
With                                                                   ~100 rows
├─ MaterializedCte early (id)                                          ~100 rows
│  └─ Project sales.id                                                 ~100 rows
│     └─ Filter year = 0                                               ~100 rows
│        └─ Scan sales (id, year)                                    ~1,000 rows
└─ Project sales.id AS id                                              ~100 rows
   └─ CteScan early (id)                                               ~100 rows

EXPLAIN WITH last AS NOT MATERIALIZED (SELECT max(id) AS id FROM sales) FROM last UNION ALL FROM last;
----
UnionAll                                                                 ~2 rows
├─ Project max(id) AS id                                                  ~1 row
│  └─ Aggregate max(sales.id)                                             ~1 row
│     └─ Scan sales (id)                                             ~1,000 rows
└─ Project max(id) AS id                                                  ~1 row
   └─ Aggregate max(sales.id)                                             ~1 row
      └─ Scan sales (id)                                             ~1,000 rows

# A join that outputs more rows than it reads is inlined, so each scan can avoid listing them.
EXPLAIN WITH pairs AS (SELECT a.id FROM sales a, sales b) (FROM pairs LIMIT 1) UNION ALL (FROM pairs LIMIT 2);
----
UnionAll                                                                 ~3 rows
├─ Project a.id AS id                                                     ~1 row
│  └─ Limit 1                                                             ~1 row
│     └─ NestedLoopJoin cross (build: right)                     ~1,000,000 rows
│        │  why: there is no join condition, so every pair matches
│        ├─ Scan sales AS a (id)                                     ~1,000 rows
│        └─ Scan sales AS b                                          ~1,000 rows
└─ Project a.id AS id                                                    ~2 rows
   └─ Limit 2                                                            ~2 rows
      └─ NestedLoopJoin cross (build: right)                     ~1,000,000 rows
         │  why: there is no join condition, so every pair matches
         ├─ Scan sales AS a (id)                                     ~1,000 rows
         └─ Scan sales AS b                                          ~1,000 rows

# A materialized CTE keeps its order, and does not run if no scan does.
WITH last AS (SELECT id FROM sales ORDER BY id DESC LIMIT 2) FROM last UNION ALL FROM last;
---- ordered
id
999
998
999
998

WITH failing AS MATERIALIZED (SELECT error('ran') AS e FROM sales) FROM failing LIMIT 0;
----
e

# ROLLUP and CUBE read their input once.
EXPLAIN SELECT region, year, sum(amount) AS total FROM sales GROUP BY ROLLUP (region, year);
----
With                                                                    ~25 rows
├─ MaterializedCte grouping sets (region, year, sum_1)                  ~20 rows
│  └─ Aggregate sum(amount) AS sum_1                                    ~20 rows
│     │  by: sales.region AS region, sales.year AS year
│     └─ Scan sales (region, year, amount)                           ~1,000 rows
└─ UnionAll                                                             ~25 rows
   ├─ Project region, year, sum_1                                       ~20 rows
   │  └─ Aggregate sum(sum_1) AS sum_1                                  ~20 rows
   │     │  by: region, year
   │     └─ CteScan grouping sets (region, year, sum_1)                 ~20 rows
   ├─ Project region, NULL AS year, sum_1                                ~4 rows
   │  └─ Aggregate sum(sum_1) AS sum_1                                   ~4 rows
   │     │  by: region
   │     └─ CteScan grouping sets (region, sum_1)                       ~20 rows
   └─ Project NULL AS region, NULL AS year, sum_1                         ~1 row
      └─ Aggregate sum(sum_1) AS sum_1                                    ~1 row
         └─ CteScan grouping sets (sum_1)                               ~20 rows

SELECT region, count(*) AS n, avg(amount) FILTER (WHERE id < 4) AS mean FROM sales WHERE region < 2 GROUP BY CUBE (region);
----
region,n,mean
0,250,0.0
1,250,1.0
NULL,500,0.5

SELECT region, count(*) AS n FROM sales WHERE id < 0 GROUP BY ROLLUP (region);
----
region,n
NULL,0
