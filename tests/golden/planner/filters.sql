CREATE TABLE a AS SELECT i AS id, i % 10 AS k, i % 7 AS x FROM range(200) t(i);
CREATE TABLE b AS SELECT i AS id, i % 20 AS k, nullif(i % 5, 0) AS y FROM range(400) t(i);
CREATE TABLE c AS SELECT i AS id, i % 3 AS z FROM range(10) t(i);

# WHERE makes a join of a comma, and each table takes its own terms.
EXPLAIN SELECT a.id FROM a, b WHERE a.id = b.id AND x = 1 AND y = 2;
----
Project a.id                                                             ~6 rows
└─ SortMergeJoin inner (build: right)                                    ~6 rows
   │  on: a.id = b.id
   │  why: both inputs (~29 rows and ~80 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Filter x = 1                                                      ~29 rows
   │  └─ Scan a (id, x)                                                ~200 rows
   └─ Filter y = 2                                                      ~80 rows
      └─ Scan b (id, y)                                                ~400 rows

# In a left join, WHERE reaches only the left side and ON only the right.
EXPLAIN SELECT a.id FROM a LEFT JOIN b ON a.id = b.id AND x = 1 AND y = 2 WHERE a.k = 3 AND coalesce(b.k, 0) < 9;
----
Project a.id                                                             ~7 rows
└─ Filter coalesce(b.k, 0) < 9                                           ~7 rows
   └─ SortMergeJoin left (build: right)                                 ~20 rows
      │  on: a.id = b.id AND x = 1
      │  lookup: a.id = b.id
      │  why: both inputs (~20 rows and ~80 rows) are within the sort-merge
      │    limit of 10,000 rows
      ├─ Filter a.k = 3                                                 ~20 rows
      │  └─ Scan a (id, k, x)                                          ~200 rows
      └─ Filter y = 2                                                   ~80 rows
         └─ Scan b (id, k, y)                                          ~400 rows

# Neither side of a full join takes anything.
EXPLAIN SELECT a.id FROM a FULL JOIN b ON a.id = b.id AND x = 1 WHERE y IS DISTINCT FROM 2;
----
Project a.id                                                           ~360 rows
└─ Filter y IS DISTINCT FROM 2                                         ~360 rows
   └─ SortMergeJoin full (build: left)                                 ~400 rows
      │  on: a.id = b.id AND x = 1
      │  lookup: a.id = b.id
      │  why: both inputs (~200 rows and ~400 rows) are within the sort-merge
      │    limit of 10,000 rows
      ├─ Scan a (id, x)                                                ~200 rows
      └─ Scan b (id, y)                                                ~400 rows

# A filter that rejects NULL makes an outer join less outer, also from the condition of a later join.
EXPLAIN SELECT a.id FROM a FULL JOIN b ON a.id = b.id WHERE abs(x) > 1;
----
Project a.id                                                           ~142 rows
└─ SortMergeJoin left (build: left)                                    ~142 rows
   │  on: a.id = b.id
   │  why: both inputs (~142 rows and ~400 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Filter abs(x) > 1                                                ~142 rows
   │  └─ Scan a (id, x)                                                ~200 rows
   └─ Scan b (id)                                                      ~400 rows

EXPLAIN SELECT count(*) FROM a LEFT JOIN b ON a.id = b.id JOIN c ON b.y = c.id;
----
Aggregate count(*)                                                        ~1 row
└─ SortMergeJoin inner (build: right)                                  ~200 rows
   │  on: y = c.id
   │  why: both inputs (~200 rows and ~10 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ SortMergeJoin inner (build: left)                                ~200 rows
   │  │  on: a.id = b.id
   │  │  why: both inputs (~200 rows and ~400 rows) are within the sort-merge
   │  │    limit of 10,000 rows
   │  ├─ Scan a (id)                                                   ~200 rows
   │  └─ Scan b (id, y)                                                ~400 rows
   └─ Scan c (id)                                                       ~10 rows

# A test for the missing partner is an anti join. A test of a column that partners can lack is not.
EXPLAIN SELECT a.id, y FROM a LEFT JOIN b ON a.x = b.y WHERE b.y IS NULL;
----
Project id, NULL AS y                                                   ~86 rows
└─ SortMergeJoin anti (build: right)                                    ~86 rows
   │  on: x = y
   │  why: both inputs (~200 rows and ~400 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan b (y)                                                       ~400 rows

EXPLAIN SELECT a.id FROM a LEFT JOIN b ON a.id = b.id WHERE b.y IS NULL;
----
Project a.id                                                            ~20 rows
└─ Filter y IS NULL                                                     ~20 rows
   └─ SortMergeJoin left (build: right)                                ~200 rows
      │  on: a.id = b.id
      │  why: both inputs (~200 rows and ~400 rows) are within the sort-merge
      │    limit of 10,000 rows
      ├─ Scan a (id)                                                   ~200 rows
      └─ Scan b (id, y)                                                ~400 rows

# Constants pass along equalities, but not from a number to text.
EXPLAIN SELECT x, y FROM a JOIN b ON a.id = b.id WHERE a.id < 5;
----
Project x, y                                                             ~5 rows
└─ SortMergeJoin inner (build: right)                                    ~5 rows
   │  on: a.id = b.id
   │  why: both inputs (~5 rows and ~5 rows) are within the sort-merge limit of
   │    10,000 rows
   ├─ Filter a.id < 5                                                    ~5 rows
   │  └─ Scan a (id, x)                                                ~200 rows
   └─ Filter b.id < 5                                                    ~5 rows
      └─ Scan b (id, y)                                                ~400 rows

EXPLAIN SELECT x, fuga FROM a JOIN S ON a.id = S.fuga WHERE a.id < 5;
----
Project x, fuga                                                          ~4 rows
└─ NestedLoopJoin inner (build: right)                                   ~4 rows
   │  on: id = fuga
   │  why: both inputs (~5 rows and ~4 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Filter id < 5                                                      ~5 rows
   │  └─ Scan a (id, x)                                                ~200 rows
   └─ Scan S (fuga)                                                      ~4 rows

# An OR across tables implies a filter only for a table that is in all its branches.
EXPLAIN SELECT a.id FROM a JOIN b USING (id) WHERE (x = 1 AND y = 2) OR (x = 3 AND y = 4) OR x = 5;
----
Project a.id                                                            ~43 rows
└─ SortMergeJoin inner (build: left)                                    ~43 rows
   │  on: a.id = b.id AND ((x = 1 AND y = 2) OR (x = 3 AND y = 4) OR x = 5)
   │  lookup: a.id = b.id
   │  why: both inputs (~86 rows and ~400 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Filter x IN (1, 3, 5)                                             ~86 rows
   │  └─ Scan a (id, x)                                                ~200 rows
   └─ Scan b (id, y)                                                   ~400 rows

# Filters pass an aggregate on its keys and a window on its partition, and never a limit.
EXPLAIN SELECT * FROM (SELECT k, sum(x) AS total FROM a GROUP BY k) WHERE k = 1 AND total > 5;
----
Project k, sum(x) AS total                                                ~1 row
└─ Filter sum(x) > 5                                                      ~1 row
   └─ Aggregate sum(x)                                                    ~1 row
      │  by: k
      └─ Filter k = 1                                                   ~20 rows
         └─ Scan a (k, x)                                              ~200 rows

EXPLAIN SELECT n FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY id) AS n FROM a) WHERE k = 1 AND x = 2;
----
Project rank AS n                                                        ~2 rows
└─ Filter x = 2                                                          ~2 rows
   └─ Window rank() AS rank                                             ~20 rows
      │  partition: k
      │  order: id
      └─ Filter k = 1                                                   ~20 rows
         └─ Scan a (id, k, x)                                          ~200 rows

EXPLAIN SELECT id FROM (SELECT * FROM a LIMIT 50) WHERE x = 2;
----
Project id                                                               ~5 rows
└─ Filter x = 2                                                          ~5 rows
   └─ Limit 50                                                          ~50 rows
      └─ Scan a (id, x)                                                ~200 rows

EXPLAIN SELECT * FROM (SELECT k FROM a UNION ALL SELECT y FROM b) WHERE k = 2;
----
Project k                                                               ~60 rows
└─ UnionAll                                                             ~60 rows
   ├─ Filter k = 2                                                      ~20 rows
   │  └─ Scan a (k)                                                    ~200 rows
   └─ Filter y = 2                                                      ~40 rows
      └─ Scan b (y)                                                    ~400 rows

# A filter on the right of an ASOF join must not change which row is nearest.
SELECT a.id FROM a ASOF JOIN c MATCH_CONDITION (a.id >= c.id) WHERE a.id < 6 AND z = 0;
----
id
0
3
