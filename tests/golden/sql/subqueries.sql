file a.csv
id,k,v
1,1,10
2,2,20
3,2,
4,,40
5,7,50

file b.csv
id,k,w
1,1,5
2,1,15
3,2,20
4,,25
5,3,
6,2,20

SELECT (SELECT max(w) FROM b) AS top, (SELECT w FROM b WHERE id > 9) AS missing, EXISTS (FROM b) AS any_row;
----
top,missing,any_row
25,NULL,true

SELECT id, (SELECT w FROM b WHERE b.id = a.id + 2) AS w FROM a;
----
id,w
1,20
2,25
3,NULL
4,20
5,NULL

SELECT (SELECT w FROM b WHERE b.k = a.k) FROM a;
----
error: a scalar subquery returned more than one row
  help: aggregate its rows, add LIMIT 1, or compare with IN

# An outer row with nothing to aggregate still sees a count of 0.
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k) AS n, (SELECT coalesce(sum(w), -1) + v FROM b WHERE b.k = a.k) AS s FROM a;
----
id,n,s
1,2,30
2,2,60
3,2,NULL
4,0,39
5,0,49

SELECT id FROM a WHERE (SELECT count(*) FROM b WHERE b.k = a.k) = 0;
----
id
4
5

SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k HAVING count(*) < 2) AS n FROM a;
----
id,n
1,NULL
2,NULL
3,NULL
4,0
5,0

SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k GROUP BY b.k) AS n FROM a;
----
id,n
1,2
2,2
3,2
4,NULL
5,NULL

SELECT id FROM a WHERE EXISTS (SELECT max(w) FROM b WHERE b.k = a.k);
----
id
1
2
3
4
5

SELECT id FROM a WHERE 0 IN (SELECT count(*) FROM b WHERE b.k = a.k);
----
id
4
5

SELECT id, (SELECT count(*) FROM b WHERE w < v) AS below, (SELECT count(*) FROM b WHERE a.k IS NULL) AS if_null FROM a;
----
id,below,if_null
1,1,0
2,2,0
3,0,0
4,5,6
5,5,0

SELECT id, (SELECT sum(w * a.id) FROM b WHERE b.k = a.k OR a.k IS NULL) AS s FROM a;
----
id,s
1,20
2,80
3,120
4,340
5,NULL

SELECT id, (SELECT coalesce(v - w, 99) FROM b WHERE b.id = a.id + 2) AS d, (SELECT v + 1) AS plain FROM a;
----
id,d,plain
1,-10,11
2,-5,21
3,99,NULL
4,20,41
5,NULL,51

SELECT id, (SELECT b.id FROM b WHERE b.k = a.k ORDER BY b.id DESC LIMIT 1) AS latest,
  (SELECT b.id FROM b WHERE w < v ORDER BY b.id LIMIT 1 OFFSET 1) AS second FROM a;
----
id,latest,second
1,2,NULL
2,6,2
3,6,NULL
4,NULL,2
5,NULL,2

SELECT id, (SELECT DISTINCT b.k FROM b WHERE b.k = a.k) AS k FROM a;
----
id,k
1,1
2,2
3,2
4,NULL
5,NULL

SELECT id FROM a WHERE EXISTS (SELECT * FROM b WHERE b.k = a.k AND b.id <> a.id);
----
id
1
2
3

SELECT id FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k LIMIT 1) OR id = 1;
----
id
1
4
5

SELECT id FROM a WHERE k IN (SELECT k FROM b);
----
id
1
2
3

SELECT id FROM a WHERE k NOT IN (SELECT k FROM b);
----
id

SELECT id FROM a WHERE NOT k IN (SELECT k FROM b WHERE k IS NOT NULL);
----
id
5

SELECT id FROM a WHERE k NOT IN (SELECT k FROM b WHERE id > 9);
----
id
1
2
3
4
5

SELECT id, k IN (SELECT k FROM b) AS with_null, k IN (SELECT k FROM b WHERE id < 3) AS without_null,
  k NOT IN (SELECT k FROM b WHERE b.id > a.id + 1) AS correlated FROM a;
----
id,with_null,without_null,correlated
1,true,true,NULL
2,true,false,false
3,true,false,false
4,NULL,NULL,NULL
5,NULL,false,true

SELECT id, (k, v) IN (SELECT k, w FROM b) AS i, (k, v) NOT IN (SELECT k, w FROM b WHERE id <> 4) AS o FROM a;
----
id,i,o
1,false,true
2,true,false
3,NULL,NULL
4,NULL,NULL
5,false,true

SELECT id FROM a WHERE (k, v) NOT IN (SELECT k, w FROM b);
----
id
1
5

SELECT id FROM a WHERE (k, v, 1, 1, 1) NOT IN (SELECT k, w, 1, 1, 1 FROM b);
----
id
1
5

SELECT id, v > ALL (SELECT w FROM b WHERE w > 0) AS above, v <= ANY (SELECT w FROM b) AS below,
  k <> ANY (SELECT k FROM b WHERE id < 3) AS differs, v >= ALL (SELECT w FROM b WHERE b.k = a.k) AS top FROM a;
----
id,above,below,differs,top
1,false,true,false,false
2,false,true,true,true
3,NULL,NULL,true,NULL
4,true,NULL,NULL,true
5,true,NULL,true,true

SELECT id FROM a WHERE k = ALL (SELECT k FROM b WHERE w = 20);
----
id
2
3

SELECT id, CASE WHEN EXISTS (FROM b WHERE b.k = a.k) THEN 'yes' ELSE 'no' END AS known FROM a ORDER BY (SELECT count(*) FROM b WHERE b.k = a.k), id;
----
id,known
4,no
5,no
1,yes
2,yes
3,yes

SELECT (SELECT min(k) FROM b) IN (SELECT k FROM a) AS nested;
----
nested
true

# The innermost query reads both of those around it.
SELECT id FROM a WHERE EXISTS (FROM b WHERE b.k = a.k AND EXISTS (FROM b c WHERE c.k = b.k AND c.id <> b.id AND c.w < a.v));
----
id
1

SELECT id, (SELECT max((SELECT count(*) FROM R WHERE R.id < a.id AND R.id <= b.id)) FROM b) AS n FROM a;
----
id,n
1,0
2,1
3,2
4,3
5,4

SELECT id, (SELECT sum(x) FROM (SELECT w AS x FROM b WHERE b.k = a.k UNION SELECT v UNION ALL SELECT 1)) AS s FROM a;
----
id,s
1,31
2,21
3,21
4,41
5,51

SELECT id, (SELECT count(*) FROM R LEFT JOIN b ON b.k = R.id AND w < v) AS n FROM a;
----
id,n
1,4
2,5
3,4
4,6
5,6

SELECT id, (SELECT count(*) FROM (FROM b WHERE b.k = a.k) x FULL JOIN (FROM R WHERE R.id < a.id) y ON x.id = y.id) AS n FROM a;
----
id,n
1,2
2,3
3,4
4,3
5,4

SELECT id, (SELECT count(*) FROM (FROM b WHERE b.k = a.k) x RIGHT JOIN R ON x.k = R.id) AS n FROM a;
----
id,n
1,5
2,5
3,5
4,4
5,4

SELECT id, (SELECT max(n) FROM (SELECT count(*) AS n FROM b WHERE b.k = a.k UNION ALL SELECT -1)) AS n FROM a;
----
id,n
1,2
2,2
3,2
4,0
5,0

SELECT id, (SELECT sum(r) FROM (SELECT rank() OVER (ORDER BY w) AS r FROM b WHERE b.k = a.k)) AS s FROM a;
----
id,s
1,3
2,2
3,2
4,NULL
5,NULL

SELECT id, (WITH mine AS (FROM b WHERE b.k = a.k) SELECT count(*) FROM mine x, mine y) AS n FROM a;
----
id,n
1,4
2,4
3,4
4,0
5,0

SELECT k, count(*) AS n FROM b GROUP BY k HAVING count(*) > (SELECT count(*) FROM a WHERE a.k = b.k);
----
k,n
1,2
NULL,1
3,1

SELECT k FROM b GROUP BY k HAVING max(w) IN (SELECT v FROM a);
----
k
2

# An aggregate of outer columns belongs to the outer query.
SELECT k FROM b GROUP BY k HAVING EXISTS (FROM a WHERE v = max(w));
----
k
2

SELECT sum((SELECT max(w) FROM b WHERE b.k = a.k)) AS total FROM a;
----
total
55

SELECT (SELECT count(*) FROM b WHERE b.k = a.k) AS partners, count(*) AS n FROM a GROUP BY partners;
----
partners,n
2,3
0,2

SELECT id, (SELECT max(w) FROM b WHERE b.k = a.k) AS top, top + 1 AS more FROM a WHERE top > 15;
----
id,top,more
2,20,21
3,20,21

SELECT id * 5 AS fives, (SELECT count(*) FROM b WHERE w = fives) AS n FROM a;
----
fives,n
5,1
10,0
15,1
20,2
25,1

# As text, these are two groups. Both equal the number.
file codes.csv
code
1
1.0
x

SELECT id, (SELECT count(*) FROM codes WHERE code = a.id) AS n FROM a WHERE id < 3;
----
warning: $DIRECTORY/codes.csv, line 4: column 'code' is read as text, because it contains numbers except for 'x'; to read that as NULL, use --null 'x'; to accept text, use --type code=TEXT
id,n
1,2
2,0

# Rows that no outer row asks for cause no error.
SELECT id, (SELECT 100 // (w - 5) FROM b WHERE b.id = a.id + 1) AS q,
  (SELECT (SELECT c.w FROM b c WHERE c.k = b.k) FROM b WHERE b.id = a.id + 3) AS w
FROM a WHERE id < 3;
----
id,q,w
1,10,NULL
2,6,NULL

# A term that can fail sees only the rows that an earlier subquery kept.
SELECT id FROM b WHERE id IN (SELECT id FROM a WHERE id > 1) AND 100 // (w - 5) = 10;
----
id
2

SELECT (SELECT hoge FROM R WHERE R.id = a.k) AS hoge, count(*) AS n FROM a GROUP BY (SELECT hoge FROM R WHERE R.id = a.k);
----
hoge,n
a1,1
a2,2
NULL,2

# An aggregate belongs to the innermost query whose columns it references, even through a subquery.
SELECT (SELECT max((SELECT R.id)) FILTER (WHERE R.id < 3)) AS x, (SELECT sum((SELECT count(*) FROM S WHERE hoge_id = R.id))) AS y FROM R;
----
x,y
2,4

SELECT hoge_id, (SELECT count(*) FILTER (WHERE EXISTS (FROM R WHERE id = o.hoge_id))) AS n FROM S o GROUP BY hoge_id;
----
hoge_id,n
1,1
2,2
3,1

SELECT id, (SELECT max((SELECT R.id + S.hoge_id)) FROM S) AS x, (SELECT sum((SELECT 1)) FROM S) AS y FROM R WHERE id < 3;
----
id,x,y
1,4,4
2,5,4

# Either operand of an ASOF inequality can reference the outer query.
SELECT id, t FROM R, LATERAL (SELECT t FROM (VALUES (4)) l(x) ASOF JOIN (VALUES (1), (2)) r(t) ON x >= t + id);
----
id,t
1,2
2,2
3,1
