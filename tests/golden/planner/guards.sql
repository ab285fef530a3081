CREATE TABLE kinds AS FROM (VALUES (1, 'number', 2), (2, 'word', 0)) t(id, name, unit);
CREATE TABLE settings AS FROM (VALUES (1, '7', 4), (2, 'seven', 0), (1, '3', 2)) t(kind, value, n);

# A term on one table guards a cast on another, with two tables and when three are reordered.
SELECT value FROM settings JOIN kinds ON kind = id WHERE name = 'number' AND CAST(value AS BIGINT) > 5;
----
value
7

SELECT value FROM settings, R, kinds WHERE kind = kinds.id AND name = 'number' AND R.id = kind AND CAST(value AS BIGINT) > 5;
----
value
7

# A subquery guards too.
SELECT value FROM settings WHERE kind IN (SELECT id FROM kinds WHERE name = 'number') AND 8 // n = 2;
----
value
7

# A key that can fail is computed only for the rows that its side's earlier terms let through.
SELECT value, hoge FROM settings LEFT JOIN R ON kind = 1 AND CAST(value AS BIGINT) = R.id;
----
value,hoge
7,NULL
seven,NULL
3,a3

# After another key, it is tested on that key's pairs.
SELECT value FROM settings JOIN kinds ON name = 'number' AND kind = id AND CAST(value AS BIGINT) = unit + 1;
----
value
3

# A view's filter guards its columns.
SELECT * FROM (SELECT 8 // n AS share FROM settings WHERE n <> 0) WHERE share > 2;
----
share
4

# A term common to the branches of an OR stays behind the guard that each gives it.
SELECT value FROM settings WHERE (n > 3 AND 8 // n > 1) OR (n = 2 AND 8 // n > 1);
----
value
7
3

# A constant that fails does so only when a row reaches it.
SELECT CASE WHEN n < 0 THEN 1 // 0 ELSE n END AS n FROM settings;
----
n
4
0
2

SELECT CASE WHEN n = 0 THEN 1 // 0 ELSE n END AS n FROM settings;
----
error: division by zero: 1 // 0
  help: write nullif(divisor, 0) to get NULL instead

# Arithmetic that the ranges prove safe goes down to its table, and a division waits.
EXPLAIN SELECT value FROM settings JOIN kinds ON kind = id WHERE n * 2 + 1 > 5 AND 8 // unit > 1;
----
Project value                                                             ~1 row
└─ NestedLoopJoin inner (build: right)                                    ~1 row
   │  on: kind = id AND 8 // unit > 1
   │  why: both inputs (~1 row and ~2 rows) are within the nested-loop limit of
   │    100 rows
   ├─ Filter n * 2 + 1 > 5                                                ~1 row
   │  └─ Scan settings (kind, value, n)                                  ~3 rows
   └─ Scan kinds (id, unit)                                              ~2 rows

# A comparison within one table is no join's key, and so waits for a subquery before it.
SELECT id FROM R WHERE id IN (SELECT hoge_id FROM S) AND 3 // (4 - id) = id;
----
id
1
3

# A filter from a join above must not leave rows unmatched where that raises an error.
SELECT count(total) AS n FROM range(490) c(k) LEFT JOIN (
  SELECT a.k, sum(1 // coalesce(b.k + 1, 0)) AS total FROM range(500) a(k) LEFT JOIN range(9000) b(k) ON a.k = b.k GROUP BY a.k
) s USING (k);
----
n
490
