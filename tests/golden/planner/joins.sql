CREATE TABLE a AS SELECT i AS id, i % 10 AS k, i % 7 AS x FROM range(200) t(i);
CREATE TABLE b AS SELECT i AS id, i % 20 AS k, nullif(i % 5, 0) AS y FROM range(400) t(i);
CREATE TABLE c AS SELECT i AS id, i % 3 AS z FROM range(10) t(i);
CREATE TABLE big AS SELECT i AS id, i * 7919 % 30011 AS k, i % 200 AS a_id FROM range(30000) t(i);

# Each algorithm, for its reason.
EXPLAIN SELECT hoge, fuga FROM R JOIN S ON id = hoge_id;
----
Project hoge, fuga                                                       ~4 rows
└─ NestedLoopJoin inner (build: right)                                   ~4 rows
   │  on: id = hoge_id
   │  why: both inputs (~4 rows and ~4 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Scan R (id, hoge)                                                  ~4 rows
   └─ Scan S (hoge_id, fuga)                                             ~4 rows

EXPLAIN SELECT x, y FROM a JOIN b USING (id);
----
Project x, y                                                           ~200 rows
└─ SortMergeJoin inner (build: left)                                   ~200 rows
   │  on: a.id = b.id
   │  why: both inputs (~200 rows and ~400 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan b (id, y)                                                   ~400 rows

EXPLAIN SELECT l.id, r.id FROM big l JOIN big r USING (k);
----
Project l.id, r.id                                                  ~30,000 rows
└─ MpcJoin inner (build: right)                                     ~30,000 rows
   │  on: l.k = r.k
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows
   │  distribution: broadcast, because the build side (~30,000 rows) is within
   │    the broadcast limit of 200,000 rows
   ├─ Scan big AS l (id, k)                                         ~30,000 rows
   └─ Scan big AS r (id, k)                                         ~30,000 rows

EXPLAIN SELECT l.k, r.k FROM big l JOIN big r USING (id);
----
Project l.k, r.k                                                    ~30,000 rows
└─ SortMergeJoin inner (build: right)                               ~30,000 rows
   │  on: l.id = r.id
   │  why: both inputs (~30,000 rows and ~30,000 rows) are sorted on the key,
   │    and neither is over 16 times the other
   ├─ Scan big AS l (id, k)                                         ~30,000 rows
   └─ Scan big AS r (id, k)                                         ~30,000 rows

EXPLAIN SELECT k, z FROM c JOIN big USING (id);
----
Project k, z                                                            ~10 rows
└─ MpcJoin inner (build: left)                                          ~10 rows
   │  on: c.id = big.id
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows,
   │    and is over 16 times the other (~10 rows)
   │  distribution: broadcast, because the build side (~10 rows) is within the
   │    broadcast limit of 200,000 rows
   ├─ Scan c (id, z)                                                    ~10 rows
   └─ Scan big (id, k)                                              ~30,000 rows

EXPLAIN SELECT x, y FROM a JOIN b ON a.id * b.id = 12;
----
Project x, y                                                         ~8,000 rows
└─ NestedLoopJoin inner (build: left)                                ~8,000 rows
   │  on: a.id * b.id = 12
   │  why: the condition has no key or range, so every pair is tested
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan b (id, y)                                                   ~400 rows

# Two inputs that are only expected to be tiny are not trusted to a nested loop.
EXPLAIN SELECT l.id FROM big l JOIN big r USING (k) WHERE l.id < 5 AND r.id < 5;
----
Project l.id                                                              ~1 row
└─ SortMergeJoin inner (build: right)                                     ~1 row
   │  on: l.k = r.k
   │  why: both inputs (~5 rows and ~5 rows) are within the sort-merge limit of
   │    10,000 rows
   ├─ Filter l.id < 5                                                    ~5 rows
   │  └─ Scan big AS l (id, k)                                      ~30,000 rows
   └─ Filter r.id < 5                                                    ~5 rows
      └─ Scan big AS r (id, k)                                      ~30,000 rows

# Ranges are searched. Beside a key, only if the key leaves many candidates.
EXPLAIN SELECT l.id FROM big l JOIN big r ON l.a_id = r.a_id AND l.k BETWEEN r.k AND r.k + 5;
----
Project id                                                          ~30,000 rows
└─ SortMergeJoin inner (build: right)                               ~30,000 rows
   │  on: l.a_id = r.a_id AND l.k >= r.k AND l.k <= r.k + 5
   │  why: a range condition requires a search of sorted rows
   ├─ Scan big AS l (id, k, a_id)                                   ~30,000 rows
   └─ Scan big AS r (k, a_id)                                       ~30,000 rows

EXPLAIN SELECT l.id FROM big l JOIN big r ON l.id = r.id AND l.k < r.k;
----
Project l.id                                                        ~10,000 rows
└─ SortMergeJoin inner (build: right)                               ~10,000 rows
   │  on: l.id = r.id AND l.k < r.k
   │  lookup: l.id = r.id
   │  why: both inputs (~30,000 rows and ~30,000 rows) are sorted on the key,
   │    and neither is over 16 times the other
   ├─ Scan big AS l (id, k)                                         ~30,000 rows
   └─ Scan big AS r (id, k)                                         ~30,000 rows

EXPLAIN SELECT x, y FROM a JOIN b ON abs(a.id - b.id) < 2;
----
Project x, y                                                        ~26,667 rows
└─ SortMergeJoin inner (build: left)                                ~26,667 rows
   │  on: abs(a.id - b.id) < 2
   │  lookup: CAST(a.id AS DOUBLE) >= (CAST(b.id AS DOUBLE) - 2.0) -
   │    (abs(CAST(b.id AS DOUBLE)) + 2.0) * 1e-14 AND CAST(a.id AS DOUBLE) <=
   │    (CAST(b.id AS DOUBLE) + 2.0) + (abs(CAST(b.id AS DOUBLE)) + 2.0) * 1e-14
   │  why: a range condition requires a search of sorted rows
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan b (id, y)                                                   ~400 rows

EXPLAIN SELECT x, y FROM a JOIN b ON a.id + b.id > 590;
----
Project x, y                                                        ~26,667 rows
└─ SortMergeJoin inner (build: left)                                ~26,667 rows
   │  on: a.id + b.id > 590
   │  lookup: CAST(a.id AS DOUBLE) >= (590.0 - CAST(b.id AS DOUBLE)) - (590.0 +
   │    abs(CAST(b.id AS DOUBLE))) * 1e-14
   │  why: a range condition requires a search of sorted rows
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan b (id, y)                                                   ~400 rows

EXPLAIN SELECT l.id FROM big l JOIN big r ON l.k = r.k OR l.id = r.id;
----
Project l.id                                                        ~60,000 rows
└─ MpcJoin inner (build: right)                                     ~60,000 rows
   │  on: l.k = r.k OR l.id = r.id
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows
   │  distribution: broadcast, because the 2 branches of the OR have no common
   │    key to partition by
   ├─ Scan big AS l (id, k)                                         ~30,000 rows
   └─ Scan big AS r (id, k)                                         ~30,000 rows

# A left join whose order shows holds its right side. Under an aggregate it holds the smaller.
EXPLAIN SELECT z, k FROM c LEFT JOIN big USING (id);
----
Project z, k                                                            ~10 rows
└─ MpcJoin left (build: right)                                          ~10 rows
   │  on: c.id = big.id
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows,
   │    and is over 16 times the other (~10 rows)
   │  distribution: broadcast, because the build side (~30,000 rows) is within
   │    the broadcast limit of 200,000 rows
   ├─ Scan c (id, z)                                                    ~10 rows
   └─ Scan big (id, k)                                              ~30,000 rows

EXPLAIN SELECT sum(z), max(k) FROM c LEFT JOIN big USING (id);
----
Aggregate sum(z), max(k)                                                  ~1 row
└─ MpcJoin left (build: left)                                           ~10 rows
   │  on: c.id = big.id
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows,
   │    and is over 16 times the other (~10 rows)
   │  distribution: broadcast, because the build side (~10 rows) is within the
   │    broadcast limit of 200,000 rows
   ├─ Scan c (id, z)                                                    ~10 rows
   └─ Scan big (id, k)                                              ~30,000 rows

# A right side that is too large to hold is streamed, and the left order is restored.
EXPLAIN SELECT c.id, i FROM c LEFT JOIN range(200000) t(i) ON i = 20 - 3 * c.id;
----
Sort position                                                           ~10 rows
└─ MpcJoin left (build: left)                                           ~10 rows
   │  on: i = 20 - 3 * id
   │  why: an input (~200,000 rows) exceeds the sort-merge limit of 10,000 rows,
   │    and is over 16 times the other (~10 rows)
   │  distribution: broadcast, because the build side (~10 rows) is within the
   │    broadcast limit of 200,000 rows
   ├─ Window row_number() AS position                                   ~10 rows
   │  └─ Scan c (id)                                                    ~10 rows
   └─ Scan range AS t (i)                                          ~200,000 rows

SELECT c.id, i FROM c LEFT JOIN range(200000) t(i) ON i = 20 - 3 * c.id;
---- default
id,i
0,20
1,17
2,14
3,11
4,8
5,5
6,2
7,NULL
8,NULL
9,NULL

# The order survives a left join's becoming an inner one.
SELECT c.id, b.id FROM c LEFT JOIN b ON b.id = 20 - 3 * c.id WHERE y > 0 LIMIT 3;
---- default
c.id,b.id
1,17
2,14
3,11

# Joins are ordered by cost, through a view, and a semi join goes to its table.
CREATE VIEW sales AS SELECT big.id, big.k + 1 AS next, a.k FROM big JOIN a ON a_id = a.id;
EXPLAIN SELECT next FROM sales JOIN c ON sales.k = c.id WHERE z = 1 AND c.id IN (SELECT y FROM b);
----
Project big.k + 1 AS next                                            ~3,600 rows
└─ MpcJoin inner (build: right)                                      ~3,600 rows
   │  on: a_id = a.id
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows,
   │    and is over 16 times the other (~24 rows)
   │  distribution: broadcast, because the build side (~24 rows) is within the
   │    broadcast limit of 200,000 rows
   ├─ Scan big (k, a_id)                                            ~30,000 rows
   └─ SortMergeJoin inner (build: right)                                ~24 rows
      │  on: a.k = c.id
      │  why: both inputs (~200 rows and ~1 row) are within the sort-merge limit
      │    of 10,000 rows
      ├─ Scan a (id, k)                                                ~200 rows
      └─ SortMergeJoin semi (build: left)                                 ~1 row
         │  on: c.id = y
         │  why: both inputs (~3 rows and ~400 rows) are within the sort-merge
         │    limit of 10,000 rows
         ├─ Filter z = 1                                                 ~3 rows
         │  └─ Scan c (id, z)                                           ~10 rows
         └─ Scan b (y)                                                 ~400 rows

# Pairs are counted, not listed.
EXPLAIN SELECT x, count(*), sum(big.id), avg(a.id) FROM a JOIN big ON a.k = big.a_id % 10 GROUP BY x;
----
Project x, coalesce(sum_1, 0), sum_2, sum_3 / coalesce(sum_4, 0)         ~7 rows
└─ Aggregate                                                             ~7 rows
   │  sum(count_1) AS sum_1, sum(sum_2) AS sum_2, sum(a.id * count_1) AS sum_3,
   │  sum(count_1) FILTER (WHERE a.id IS NOT NULL) AS sum_4
   │  by: x
   └─ SortMergeJoin inner (build: right)                             ~4,000 rows
      │  on: k = a_id % 10
      │  why: both inputs (~200 rows and ~200 rows) are within the sort-merge
      │    limit of 10,000 rows
      ├─ Scan a (id, k, x)                                             ~200 rows
      └─ Aggregate count(*) AS count_1, sum(big.id) AS sum_2           ~200 rows
         │  by: a_id
         └─ Scan big (id, a_id)                                     ~30,000 rows

EXPLAIN SELECT count(*) AS n, sum(r.k) AS total FROM big l JOIN big r USING (a_id);
----
Project coalesce(sum_1, 0), sum_2                                         ~1 row
└─ Aggregate sum(count_1) AS sum_1, sum(sum_2) AS sum_2                   ~1 row
   └─ MpcJoin inner (build: right)                                  ~30,001 rows
      │  on: l.a_id = r.a_id
      │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000
      │    rows, and is over 16 times the other (~200 rows)
      │  distribution: broadcast, because the build side (~200 rows) is within
      │    the broadcast limit of 200,000 rows
      ├─ Scan big AS l (a_id)                                       ~30,000 rows
      └─ Aggregate count(*) AS count_1, sum(k) AS sum_2                ~200 rows
         │  by: r.a_id
         └─ Scan big AS r (k, a_id)                                 ~30,000 rows

EXPLAIN SELECT a.id, count(big.id) FROM a LEFT JOIN (FROM big UNION ALL FROM big) big ON a.id = a_id GROUP BY a.id;
----
Project a.id, coalesce(sum_1, 0)                                       ~200 rows
└─ Aggregate sum(count_1) AS sum_1                                     ~200 rows
   │  by: a.id
   └─ SortMergeJoin left (build: right)                                ~200 rows
      │  on: a.id = big.a_id
      │  why: both inputs (~200 rows and ~200 rows) are within the sort-merge
      │    limit of 10,000 rows
      ├─ Scan a (id)                                                   ~200 rows
      └─ Aggregate count(big.id) AS count_1                            ~200 rows
         │  by: big.a_id
         └─ Project id, a_id                                        ~60,000 rows
            └─ UnionAll                                             ~60,000 rows
               ├─ Scan big (id, a_id)                               ~30,000 rows
               └─ Scan big (id, a_id)                               ~30,000 rows

# A median cannot be begun early.
EXPLAIN SELECT median(r.k) FROM big l JOIN big r USING (a_id);
----
Aggregate median(k)                                                       ~1 row
└─ MpcJoin inner (build: left)                                   ~4,500,103 rows
   │  on: l.a_id = r.a_id
   │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000 rows
   │  distribution: broadcast, because the build side (~30,000 rows) is within
   │    the broadcast limit of 200,000 rows
   ├─ Scan big AS l (a_id)                                          ~30,000 rows
   └─ Scan big AS r (k, a_id)                                       ~30,000 rows

# Many-to-many joins are reduced first. The tree of keys above was not.
EXPLAIN SELECT l.id, r.id FROM big l JOIN big m ON l.a_id = m.a_id JOIN big r ON m.k % 100 = r.a_id;
----
Project l.id, r.id                                             ~675,014,806 rows
└─ Reduce by semi-joins among 3 inputs                         ~675,014,806 rows
   │  why: a join could multiply rows that a later join discards
   └─ MpcJoin inner (build: left)                              ~675,014,806 rows
      │  on: l.a_id = m.a_id
      │  why: an input (~4,499,996 rows) exceeds the sort-merge limit of 10,000
      │    rows, and is over 16 times the other (~30,000 rows)
      │  distribution: broadcast, because the build side (~30,000 rows) is
      │    within the broadcast limit of 200,000 rows
      ├─ Member 1                                                   ~30,000 rows
      │  └─ Scan big AS l (id, a_id)                                ~30,000 rows
      └─ MpcJoin inner (build: right)                            ~4,499,996 rows
         │  on: k % 100 = r.a_id
         │  why: an input (~30,000 rows) exceeds the sort-merge limit of 10,000
         │    rows
         │  distribution: broadcast, because the build side (~30,000 rows) is
         │    within the broadcast limit of 200,000 rows
         ├─ Member 2                                                ~30,000 rows
         │  └─ Scan big AS m (k, a_id)                              ~30,000 rows
         └─ Member 3                                                ~30,000 rows
            └─ Scan big AS r (id, a_id)                             ~30,000 rows

# A forced algorithm falls back to another if it does not support the join condition.
SET join_algorithm = 'mpc';
EXPLAIN SELECT x, y FROM a JOIN b ON a.id < b.id;
----
Project x, y                                                        ~26,667 rows
└─ SortMergeJoin inner (build: left)                                ~26,667 rows
   │  on: a.id < b.id
   │  why: join_algorithm = 'mpc' does not apply: a range condition requires a
   │    search of sorted rows
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan b (id, y)                                                   ~400 rows

SET join_algorithm = 'nested_loop';
EXPLAIN SELECT x, z FROM a ASOF JOIN c MATCH_CONDITION (a.id >= c.id);
----
Project x, z                                                           ~200 rows
└─ SortMergeJoin ASOF left (build: right)                              ~200 rows
   │  nearest: a.id >= c.id
   │  why: join_algorithm = 'nested_loop' does not apply: an ASOF join searches
   │    sorted rows for the closest match
   ├─ Scan a (id, x)                                                   ~200 rows
   └─ Scan c (id, z)                                                    ~10 rows
