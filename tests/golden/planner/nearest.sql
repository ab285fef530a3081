# A range join of which only the nearest partners matter runs as an ASOF join.
CREATE TABLE sales AS SELECT i AS id, i % 2 AS item, nullif(i, 7) AS day FROM range(80) t(i);
CREATE TABLE prices AS SELECT i % 2 AS item, nullif(3 * i + 5, 11) AS day, 100 + i AS price FROM range(40) t(i);

EXPLAIN SELECT (SELECT price FROM prices p WHERE p.item = s.item AND p.day <= s.day ORDER BY day DESC LIMIT 1) FROM sales s;
----
Project price                                                           ~80 rows
└─ NestedLoopJoin single (build: right)                                 ~80 rows
   │  on: s.item IS NOT DISTINCT FROM s.item AND s.day IS NOT DISTINCT FROM
   │    s.day
   │  why: both inputs (~80 rows and ~79 rows) are within the nested-loop limit
   │    of 100 rows
   ├─ Scan sales AS s (item, day)                                       ~80 rows
   └─ Filter row_number <= 1                                            ~79 rows
      └─ TopNPerPartition 1 by row_number() AS row_number               ~79 rows
         │  partition: s.item, s.day
         │  order: p.day DESC
         └─ Project price, p.day, s.item, s.day                         ~79 rows
            └─ SortMergeJoin ASOF inner (build: right)                  ~79 rows
               │  on: s.item = p.item
               │  nearest: s.day >= p.day
               │  why: an ASOF join searches sorted rows for the closest match
               ├─ Distinct s.item, s.day                                ~79 rows
               │  └─ Scan sales AS s (item, day)                        ~80 rows
               └─ Scan prices AS p (item, day, price)                   ~40 rows

SELECT count(price) AS n, sum(price) AS total FROM (
  SELECT (SELECT price FROM prices p WHERE p.item = s.item AND p.day <= s.day ORDER BY day DESC LIMIT 1) AS price FROM sales s);
----
n,total
73,8146

SELECT sum((SELECT max(day) FROM prices p WHERE p.day < s.day)) AS before,
  sum((SELECT min(day) FROM prices p WHERE p.day > s.day)) AS after,
  sum((SELECT min(day) FROM prices p WHERE p.day < s.day)) AS farthest FROM sales s;
----
before,after,farthest
2984,3326,365

SELECT count(*) AS n, sum(price) AS total FROM (
  SELECT price FROM sales s LEFT JOIN prices p ON p.day <= s.day
  QUALIFY row_number() OVER (PARTITION BY s.id ORDER BY p.day DESC) = 1);
----
n,total
80,8297

SELECT s.item, max(p.day) AS latest FROM prices p JOIN sales s ON p.day < s.day GROUP BY 1;
----
item,latest
0,77
1,77

# Here a group spans the matches of several rows, or the query requires more than the first match.
SELECT p.item, max(p.day) AS latest FROM sales s JOIN prices p ON p.day < s.day WHERE s.id > 10 GROUP BY 1;
----
item,latest
0,77
1,74

SELECT count(*) AS n, sum(price) AS total FROM (
  SELECT price FROM sales s JOIN prices p ON p.day <= s.day
  QUALIFY row_number() OVER (PARTITION BY s.id ORDER BY p.day DESC) <= 2);
----
n,total
146,16319

# Further sort keys choose among the nearest rows.
CREATE TABLE offers AS SELECT i AS id, i % 2 AS item, i // 8 * 5 AS day, i * 37 % 101 AS price FROM range(120) t(i);

EXPLAIN SELECT s.id, price FROM sales s JOIN offers o ON o.item = s.item AND o.day <= s.day
QUALIFY row_number() OVER (PARTITION BY s.id ORDER BY o.day DESC, price) = 1;
----
Project id, price                                                       ~80 rows
└─ Filter row_number = 1                                                ~80 rows
   └─ TopNPerPartition 1 by row_number() AS row_number                  ~80 rows
      │  partition: id
      │  order: o.day DESC, price
      └─ Project id, o.day, price                                       ~80 rows
         └─ SortMergeJoin ASOF inner (build: right)                     ~80 rows
            │  on: s.item = o.item
            │  nearest: s.day >= o.day
            │  why: an ASOF join searches sorted rows for the closest match
            ├─ Scan sales AS s (id, item, day)                          ~80 rows
            └─ Filter row_number = 1                                    ~30 rows
               └─ TopNPerPartition 1 by row_number() AS row_number      ~30 rows
                  │  partition: o.item, o.day
                  │  order: price
                  └─ Scan offers AS o (item, day, price)               ~120 rows

SELECT count(price) AS n, sum(id * price) AS checksum FROM (SELECT id,
  (SELECT price FROM offers o WHERE o.item = s.item AND o.day <= s.day ORDER BY day DESC, o.id DESC LIMIT 1) AS price FROM sales s);
----
n,checksum
79,163965
