file staff.csv
id,name,boss,share
1,Ann,,1
2,Bo,1,0.5
3,Cy,1,0.25
4,Di,2,0.5

WITH RECURSIVE tree (id, path, depth, share) AS (
  SELECT id, name, 0, 1 FROM staff WHERE boss IS NULL
  UNION ALL
  SELECT s.id, path || '/' || name, depth + 1, t.share * s.share FROM staff s JOIN tree t ON s.boss = t.id)
SELECT path, depth, CAST(share AS DOUBLE) AS share FROM tree;
----
path,depth,share
Ann,0,1.0
Ann/Bo,1,0.5
Ann/Cy,1,0.25
Ann/Bo/Di,2,0.25

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT count(*) AS n, sum(x.i) AS total FROM n x JOIN n y USING (i);
----
n,total
100,5050

# Without ALL, a cycle ends.
WITH RECURSIVE ring AS (VALUES (0), (0) UNION SELECT (col0 + 1) % 3 FROM ring) FROM ring;
----
col0
0
1
2

WITH RECURSIVE plain AS (SELECT 1 AS i UNION ALL SELECT 2), empty AS (FROM plain WHERE i > 5 UNION ALL SELECT i + 1 FROM empty)
SELECT (SELECT sum(i) FROM plain) AS plain, count(*) AS n FROM empty;
----
plain,n
3,0

WITH RECURSIVE n AS (FROM n UNION ALL SELECT 1) FROM n;
----
error: n cannot refer to itself here
  help: a recursive query must be SELECT … UNION [ALL] SELECT …, and only the last SELECT may refer to it
  at: n

SELECT (WITH RECURSIVE n (i) AS (SELECT id UNION ALL SELECT i - 1 FROM n WHERE i > 0) SELECT count(*) FROM n) FROM R;
----
error: a recursive query that references an outer query is not supported
  at: WITH RECURSIVE n (i) AS (SELECT id UNION ALL SELECT i - 1 FROM n WHERE i > 0) SELECT count(*) FROM n

# A LIMIT stops the recursion, and EXPLAIN does not start it.
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) FROM n LIMIT 3;
---- ordered
i
1
2
3

EXPLAIN WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i // (i - i) FROM n) FROM n;
----
Project i                                                            ~1,000 rows
└─ RecursiveUnion n (i)                                              ~1,000 rows
   ├─ Distinct 1                                                          ~1 row
   │  └─ Project 1                                                        ~1 row
   │     └─ Scan one row                                                  ~1 row
   └─ Distinct (i // (i - i))                                             ~1 row
      └─ SortMergeJoin anti (build: left)                                 ~1 row
         │  on: (i // (i - i)) IS NOT DISTINCT FROM i
         │  why: both inputs (~1 row and ~10,000 rows) are within the sort-merge
         │    limit of 10,000 rows
         ├─ Project i // (i - i)                                          ~1 row
         │  └─ CteScan n (i)                                              ~1 row
         └─ CteScan n, all iterations (i)                           ~10,000 rows

# The working table's types widen to those of the recursive term. A scale that never stops growing gives DOUBLE.
WITH RECURSIVE n (i, parent, total, product) AS (
  SELECT 1, NULL, 0, 1 UNION ALL SELECT i + 1, i, total + 0.25, product * 0.5 FROM n WHERE i < 3)
FROM n;
---- ordered
i,parent,total,product
1,NULL,0.00,1.0
2,1,0.25,0.5
3,2,0.50,0.25

# A CTE within the recursive term sees each iteration's rows, and one outside it is computed once.
WITH RECURSIVE edges AS (SELECT hoge_id AS source, max(hoge_id) + 1 AS target FROM S GROUP BY hoge_id),
  reached (id) AS (
    SELECT min(source) FROM edges
    UNION (WITH next AS (SELECT DISTINCT target FROM edges JOIN reached ON source = id)
           SELECT a.target FROM next a JOIN next b USING (target)))
FROM reached;
----
id
1
2
3
4

# The bounds of a series may be subqueries.
SELECT count(*) AS n, max(i) AS last FROM generate_series((SELECT min(id) FROM staff), (SELECT max(id) * 10000 FROM staff)) t(i);
----
n,last
40000,40000

SELECT day::DATE AS day FROM range(DATE '2026-03-31', DATE '2026-01-01', (SELECT INTERVAL '-1 month' * min(id) FROM staff)) t(day);
---- ordered
day
2026-03-31
2026-02-28
2026-01-31
