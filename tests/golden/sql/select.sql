file a.csv
id,k,v
1,1,10
2,2,20
3,2,
4,,40
5,7,50

SELECT 1, 'x', NULL, TRUE, -2.50, 1e3, 1_000;
----
1,'x',NULL,true,-2.50,1e3,1_000
1,x,NULL,true,-2.50,1000.0,1000

SELECT id + 1, upper('a'), (v), a.K FROM a WHERE id = 1;
----
(id + 1),upper('a'),v,k
2,A,10,1

SELECT COUNT(*), sum(v) FROM a;
----
count_star(),sum(v)
5,120

FROM a WHERE id < 3;
----
id,k,v
1,1,10
2,2,20

FROM a SELECT v, id, WHERE id = 2;
----
v,id
20,2

TABLE R;
----
id,hoge
1,a1
2,a2
3,a3
4,a4

# Without ORDER BY a table keeps its order.
SELECT id FROM a WHERE v > 10;
---- ordered
id
2
4
5

SELECT * EXCLUDE (k) REPLACE (v * 2 AS v) RENAME (id AS n) FROM a WHERE id = 1;
----
n,v
1,20

SELECT x, y, v FROM a AS t (x, y) WHERE x = 2;
----
x,y,v
2,2,20

SELECT _line, id FROM a WHERE id = 5;
----
_line,id
6,5

SELECT a.id FROM '$DIRECTORY/a.csv' WHERE v = 50;
----
id
5

SELECT count(*) AS n FROM read_csv('$DIRECTORY/a.csv') t WHERE t.k = 2;
----
n
2

# An alias serves later items and WHERE, but a column of the same name comes first.
SELECT v * 2 AS twice, twice + 1 AS more FROM a WHERE more > 50;
----
twice,more
80,81
100,101

SELECT v + 1 AS v, v AS old FROM a WHERE v = 10;
----
v,old
11,10

# Precedence is PostgreSQL's.
SELECT 'a' || 1 + 2 AS a, 2 * 3 ^ 2 AS b, -2 ^ 2 AS c, 1 IS DISTINCT FROM 2 AND FALSE AS d, NOT 1 = 2 AS e, 2 - -1 AS f;
----
a,b,c,d,e,f
a3,18.0,4.0,false,true,3

SELECT -9223372036854775808 AS least, - id * 2 AS n FROM a WHERE id = 1;
----
least,n
-9223372036854775808,-2

SELECT id, v > 15 IS TRUE AS t, v > 15 IS NOT FALSE AS nf, v NOT BETWEEN 15 AND 40 AS outside FROM a;
----
id,t,nf,outside
1,false,false,true
2,true,true,false
3,false,true,NULL
4,true,true,false
5,true,true,true

SELECT id, CASE k WHEN 1 THEN 'one' WHEN 2 THEN 'two' END AS word, k IN (1, NULL) AS i, k NOT IN (1, 7) AS o FROM a;
----
id,word,i,o
1,one,true,false
2,two,NULL,true
3,two,NULL,true
4,NULL,NULL,NULL
5,NULL,NULL,false

SELECT id FROM a WHERE (k, v) IN ((1, 10), (2, 21), (7, 50));
----
id
1
5

SELECT id, (k, v) < (2, 30) AS lt, (k, v) >= (2, 20) AS ge, (k, v) <> (2, 20) AS ne FROM a;
----
id,lt,ge,ne
1,true,false,true
2,true,true,false
3,NULL,NULL,NULL
4,NULL,NULL,true
5,false,true,true

SELECT substring('abcdef' FROM 2 FOR 3) AS a, substring('abc' FOR 2) AS b, position('c' IN 'abc') AS c,
  trim(LEADING '0' FROM '0070') AS d, ceil(1.2) AS e, extract('month' FROM DATE '2026-02-03') AS f;
----
a,b,c,d,e,f
bcd,ab,3,70,2,2

SELECT 'a%' LIKE 'a!%' ESCAPE '!' AS a, 'Ab' NOT ILIKE 'a_' AS b, 'abc' SIMILAR TO 'a.c' AS c, 'abc' !~ 'b' AS d, E'a\tb' = 'a' || chr(9) || 'b' AS e;
----
a,b,c,d,e
true,false,true,false,true

SELECT DATE '2026-01-31' + INTERVAL (id) DAY AS a, TIMESTAMP '2026-01-01' + INTERVAL '1 day 2 hours' AS b, '12'::INT + 1 AS c FROM a WHERE id = 2;
----
a,b,c
2026-02-02 00:00:00,2026-01-02 02:00:00,13

SELECT DISTINCT k FROM a ORDER BY k DESC;
----
k
7
2
1
NULL

SELECT id FROM a ORDER BY k DESC NULLS FIRST, v NULLS FIRST;
----
id
4
5
3
2
1

SELECT k, v FROM a ORDER BY ALL DESC;
----
k,v
7,50
2,20
2,NULL
1,10
NULL,40

SELECT id AS v, v AS id FROM a ORDER BY id DESC LIMIT 2;
----
v,id
5,50
4,40

SELECT id FROM a ORDER BY -v, 1 LIMIT 1 + 1 OFFSET 1;
----
id
4
2

SELECT id FROM a ORDER BY id OFFSET 3 ROWS FETCH FIRST 1 ROW ONLY;
----
id
4

SELECT id FROM a ORDER BY id LIMIT ALL OFFSET 4;
----
id
5

SELECT DISTINCT ON (k) k, id FROM a ORDER BY k, id DESC;
----
k,id
1,1
2,3
7,5
NULL,4

SELECT DISTINCT ON (k) * FROM a;
----
id,k,v
1,1,10
2,2,20
4,NULL,40
5,7,50

# Each row is placed by its first copy.
SELECT DISTINCT k FROM a ORDER BY id DESC;
----
k
7
NULL
2
1

VALUES (1, 'a'), (2.5, NULL) ORDER BY 1 DESC;
----
col0,col1
2.5,NULL
1.0,a

SELECT * FROM (VALUES (1, (SELECT max(v) FROM a)), (2, 0)) t (n, top);
----
n,top
1,50
2,0

SELECT * FROM range(3);
----
range
0
1
2

SELECT i FROM generate_series(10, 1, -4) t (i);
----
i
10
6
2

SELECT count(*) AS n, sum(range) AS total FROM range(5, 200000, 3);
----
n,total
66665,6666566665

SELECT CAST(d AS DATE) AS d FROM generate_series(DATE '2026-01-01', DATE '2026-04-01', INTERVAL 1 MONTH) t (d);
----
d
2026-01-01
2026-02-01
2026-03-01
2026-04-01

SELECT count(*) AS n FROM range(DATE '2026-03-01', DATE '2026-02-01', INTERVAL '-1 day');
----
n
28

WITH big AS (SELECT * FROM a WHERE v > 10), pairs (l, r) AS (SELECT x.id, y.id FROM big x JOIN big y ON x.v < y.v)
SELECT * FROM pairs;
----
l,r
2,4
2,5
4,5

WITH a AS (SELECT id FROM a WHERE id = 1) SELECT * FROM a, (WITH a AS (SELECT 9 AS nine) FROM a);
----
id,nine
1,9

# Words that other systems reserve are names.
file words.csv
top,view,format,interval,date,order,金額（税込）
1,2,3,4,5,6,7

SELECT top, view, format, interval - 1 AS i, date, words.order, 金額（税込） FROM words;
----
top,view,format,i,date,order,金額（税込）
1,2,3,3,5,6,7

# This is text plus a number until the file has been read.
file days.csv
id,day,nothing
1,2026-01-31,
2,,

SELECT coalesce(day, '2026-01-01') + 1 AS next FROM days;
----
next
2026-02-01
2026-01-02

SELECT n FROM (SELECT 1 AS n, coalesce(day, '2026-01-01') + 1 AS unused FROM '$DIRECTORY/days.csv');
----
n
1
1

SELECT nothing + 1 AS a, upper(nothing) AS b FROM days;
----
a,b
NULL,NULL
NULL,NULL

SELECT id, v ISNULL AS unknown, 2 ** id AS power, 'Abc' ~* 'a' AS found, (FROM R SELECT max(hoge)) AS top FROM main.a WHERE k IN [2];
----
id,unknown,power,found,top
2,false,4.0,true,a4
3,true,8.0,true,a4

FROM a WHERE k IS DISTINCT FROM 2 AND trim(BOTH '0' FROM v) = '1' UNION ALL FROM a SELECT 0, 0, 0 WHERE id = 1;
----
id,k,v
1,1,10
0,0,0

file span.csv
day
2026-01-03
2026-01-01

SELECT CAST(d AS DATE) AS d FROM generate_series((SELECT min(day) FROM span), (SELECT max(day) FROM span), INTERVAL 1 DAY) t (d);
----
d
2026-01-01
2026-01-02
2026-01-03

SELECT count(*) AS n FROM range((SELECT max(v) FROM '$DIRECTORY/a.csv'));
----
n
50

SELECT * FROM R, range(id);
----
error: an argument of range that references a column of another table is not supported
  at: range

SELECT now() = (SELECT current_timestamp) AS one_instant;
----
one_instant
true
