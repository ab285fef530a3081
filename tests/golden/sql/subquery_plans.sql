# The common subqueries become plain joins, with no second reading of the outer table.
EXPLAIN SELECT hoge FROM R WHERE NOT EXISTS (SELECT * FROM S WHERE hoge_id = id AND fuga <> hoge);
----
Project hoge                                                             ~2 rows
└─ NestedLoopJoin anti (build: right)                                    ~2 rows
   │  on: hoge_id = id AND fuga <> hoge
   │  why: both inputs (~4 rows and ~4 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Scan R (id, hoge)                                                  ~4 rows
   └─ Scan S (hoge_id, fuga)                                             ~4 rows

EXPLAIN SELECT hoge FROM R WHERE hoge < (SELECT max(fuga) FROM S WHERE hoge_id = id);
----
Project hoge                                                              ~1 row
└─ NestedLoopJoin inner (build: right)                                    ~1 row
   │  on: hoge_id = id AND hoge < max(fuga)
   │  why: both inputs (~4 rows and ~3 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Scan R (id, hoge)                                                  ~4 rows
   └─ Aggregate max(fuga)                                                ~3 rows
      │  by: hoge_id
      └─ Scan S (hoge_id, fuga)                                          ~4 rows

EXPLAIN SELECT hoge, (SELECT fuga FROM S WHERE hoge_id = id ORDER BY fuga DESC LIMIT 1) AS latest FROM R;
----
Project hoge, fuga                                                       ~4 rows
└─ NestedLoopJoin single (build: right)                                  ~4 rows
   │  on: hoge_id = id
   │  why: both inputs (~4 rows and ~3 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Scan R (id, hoge)                                                  ~4 rows
   └─ Filter row_number <= 1                                             ~3 rows
      └─ TopNPerPartition 1 by row_number() AS row_number                ~3 rows
         │  partition: hoge_id
         │  order: fuga DESC
         └─ Scan S (hoge_id, fuga)                                       ~4 rows

# Neither column has a NULL, so one join is enough.
EXPLAIN SELECT hoge FROM R WHERE id NOT IN (SELECT hoge_id FROM S);
----
Project hoge                                                              ~1 row
└─ NestedLoopJoin anti (build: right)                                     ~1 row
   │  on: id = hoge_id
   │  why: both inputs (~4 rows and ~4 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Scan R (id, hoge)                                                  ~4 rows
   └─ Scan S (hoge_id)                                                   ~4 rows

# An inequality cannot pass an aggregate, so this joins the distinct outer values.
EXPLAIN SELECT hoge, (SELECT count(*) FROM S WHERE hoge_id < id) AS n FROM R;
----
Project hoge, coalesce(count_star(), 0) AS n                             ~4 rows
└─ NestedLoopJoin left (build: right)                                    ~4 rows
   │  on: R.id IS NOT DISTINCT FROM R.id
   │  why: both inputs (~4 rows and ~4 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Scan R (id, hoge)                                                  ~4 rows
   └─ Aggregate count(*)                                                 ~4 rows
      │  by: R.id
      └─ NestedLoopJoin inner (build: right)                             ~5 rows
         │  on: hoge_id < R.id
         │  why: both inputs (~4 rows and ~4 rows) are within the nested-loop
         │    limit of 100 rows
         ├─ Distinct R.id                                                ~4 rows
         │  └─ Scan R (id)                                               ~4 rows
         └─ Scan S (hoge_id)                                             ~4 rows
