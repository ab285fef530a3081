CREATE TABLE a AS SELECT i AS id, i % 10 AS k, i % 7 AS x FROM range(200) t(i);
CREATE TABLE b AS SELECT i AS id, i % 20 AS k, nullif(i % 5, 0) AS y FROM range(400) t(i);
CREATE TABLE c AS SELECT i AS id, i % 3 AS z FROM range(10) t(i);

# Constants fold and move to the right, and NOT enters what it can.
EXPLAIN SELECT id FROM a WHERE NOT (1 + 1 > x OR k = 3);
----
Project id                                                              ~60 rows
└─ Filter x >= 2 AND k <> 3                                             ~60 rows
   └─ Scan a (id, k, x)                                                ~200 rows

# An OR of equalities is a list.
EXPLAIN SELECT id FROM a WHERE x = 3 OR 1 = x OR k = 9 OR x IN (3, 5);
----
Project id                                                              ~74 rows
└─ Filter x IN (1, 3, 5) OR k = 9                                       ~74 rows
   └─ Scan a (id, k, x)                                                ~200 rows

# A term that every branch has comes out of the OR, however it is turned, and can then be a key.
EXPLAIN SELECT a.id FROM a, c WHERE (a.k = c.id AND x < z) OR (c.id = a.k AND x > z + 3);
----
Project a.id                                                           ~100 rows
└─ SortMergeJoin inner (build: right)                                  ~100 rows
   │  on: k = c.id AND (x < z OR x > z + 3)
   │  lookup: k = c.id
   │  why: both inputs (~200 rows and ~10 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan a (id, k, x)                                                ~200 rows
   └─ Scan c (id, z)                                                    ~10 rows

# A filter that nothing passes reads nothing.
EXPLAIN SELECT id FROM a WHERE x = NULL;
----
Limit 0                                                                  ~0 rows
└─ Scan a (id)                                                         ~200 rows

# The statistics answer IS NULL for a column that has none, and not for one that has.
EXPLAIN SELECT id FROM b WHERE k IS NOT NULL AND y IS NOT NULL;
----
Project id                                                             ~360 rows
└─ Filter y IS NOT NULL                                                ~360 rows
   └─ Scan b (id, y)                                                   ~400 rows

# So NOT IN is one anti join, unless a NULL could make it unknown.
EXPLAIN SELECT id FROM a WHERE k NOT IN (SELECT z FROM c);
----
Project id                                                             ~140 rows
└─ SortMergeJoin anti (build: right)                                   ~140 rows
   │  on: k = z
   │  why: both inputs (~200 rows and ~10 rows) are within the sort-merge limit
   │    of 10,000 rows
   ├─ Scan a (id, k)                                                   ~200 rows
   └─ Scan c (z)                                                        ~10 rows

EXPLAIN SELECT id FROM a WHERE k NOT IN (SELECT y FROM b);
----
Project id                                                             ~120 rows
└─ NestedLoopJoin anti (build: right)                                  ~120 rows
   │  why: there is no join condition, so every pair matches
   ├─ SortMergeJoin anti (build: right)                                ~120 rows
   │  │  on: k = b.y
   │  │  why: both inputs (~200 rows and ~400 rows) are within the sort-merge
   │  │    limit of 10,000 rows
   │  ├─ Scan a (id, k)                                                ~200 rows
   │  └─ Scan b (y)                                                    ~400 rows
   └─ Distinct b.y IS NULL AS y_is_null                                  ~2 rows
      └─ Filter b.y IS NULL                                             ~80 rows
         └─ Scan b (y)                                                 ~400 rows

# LIMIT goes through a projection and into a sort.
EXPLAIN SELECT id + 1 AS next FROM (SELECT * FROM a ORDER BY x DESC) LIMIT 3 OFFSET 2;
----
Project id + 1 AS next                                                   ~3 rows
└─ Limit 3, skipping 2                                                   ~3 rows
   └─ Sort x DESC, keeping the first 5                                   ~5 rows
      └─ Scan a (id, x)                                                ~200 rows

# What nothing reads is not computed, and cannot fail.
SELECT count(id) AS n FROM (SELECT id, 1 // x AS ratio FROM a);
----
n
200
