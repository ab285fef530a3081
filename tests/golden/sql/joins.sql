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

SELECT * FROM a JOIN b ON a.k = b.k;
----
warning: the join of a and b is many-to-many: the key 2 on 2 rows of a and 2 rows of b makes 4 pairs; if this is intended, SET expect_joins = 'many_to_many'
a.id,a.k,v,b.id,b.k,w
1,1,10,1,1,5
1,1,10,2,1,15
2,2,20,3,2,20
2,2,20,6,2,20
3,2,NULL,3,2,20
3,2,NULL,6,2,20

SELECT * FROM a LEFT JOIN b USING (k, id);
----
id,k,v,w
1,1,10,5
2,2,20,NULL
3,2,NULL,20
4,NULL,40,NULL
5,7,50,NULL

SELECT k, a.k, b.k FROM a RIGHT JOIN b USING (k);
----
warning: the join of a and b is many-to-many: the key 2 on 2 rows of a and 2 rows of b makes 4 pairs; if this is intended, SET expect_joins = 'many_to_many'
a.k,a.k,b.k
1,1,1
1,1,1
2,2,2
2,2,2
2,2,2
2,2,2
NULL,NULL,NULL
3,NULL,3

SELECT *, a.k AS ak FROM a FULL JOIN b USING (id, k);
----
id,k,v,w,ak
1,1,10,5,1
2,2,20,NULL,2
3,2,NULL,20,2
4,NULL,40,NULL,NULL
5,7,50,NULL,7
2,1,NULL,15,NULL
4,NULL,NULL,25,NULL
5,3,NULL,NULL,NULL
6,2,NULL,20,NULL

SELECT b.* FROM a NATURAL JOIN b;
----
id,k,w
1,1,5
3,2,20

SELECT id, count(*) AS n FROM a FULL JOIN b USING (id) FULL JOIN (SELECT 6 AS id UNION ALL SELECT 9) c USING (id) GROUP BY id;
----
id,n
1,1
2,1
3,1
4,1
5,1
6,1
9,1

SELECT * FROM a SEMI JOIN b USING (k);
----
id,k,v
1,1,10
2,2,20
3,2,NULL

SELECT id FROM a ANTI JOIN b ON a.k = b.k AND w > 10;
----
id
4
5

SELECT count(*) AS n FROM a, b CROSS JOIN R;
----
n
120

SELECT a.id, b.id, hoge FROM a LEFT JOIN (b JOIN R ON b.w = R.id * 5) ON a.k = b.k;
----
warning: the join of a and b is many-to-many: the key 2 on 2 rows of a and 2 rows of b (with R) makes 4 pairs; if this is intended, SET expect_joins = 'many_to_many'
a.id,b.id,hoge
1,1,a1
1,2,a3
2,3,a4
2,6,a4
3,3,a4
3,6,a4
4,NULL,NULL
5,NULL,NULL

SELECT * EXCLUDE (b.id, k) FROM a JOIN b ON a.id = b.id WHERE a.id = 1;
----
id,v,w
1,10,5

SELECT a.id FROM a JOIN b ON a.id = b.k ORDER BY id DESC;
----
id
3
2
2
1
1

# Clashing names keep their qualifiers outside the subquery.
SELECT a.id, "b.id" FROM (SELECT * FROM a JOIN b USING (k)) WHERE w = 5;
----
id,b.id
1,1

SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND w = (SELECT max(w) FROM b x WHERE x.k = a.k AND x.id <= b.id);
----
warning: the join of a and b is many-to-many: the key 2 on 2 rows of a and 2 rows of b makes 4 pairs; if this is intended, SET expect_joins = 'many_to_many'
a.id,b.id
1,1
1,2
2,3
2,6
3,3
3,6

SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND b.id = (SELECT max(id) FROM b x WHERE x.k = a.k);
----
a.id,b.id
1,2
2,6
3,6
4,NULL
5,NULL

SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND b.id NOT IN (SELECT id FROM R WHERE id < 3);
----
warning: the join of a and b is many-to-many: 2 rows of a and 2 rows of b make 4 pairs; if this is intended, SET expect_joins = 'many_to_many'
a.id,b.id
1,NULL
2,3
2,6
3,3
3,6
4,NULL
5,NULL

SELECT a.id, t.w FROM a LEFT JOIN LATERAL (SELECT w FROM b WHERE b.k = a.k ORDER BY w DESC LIMIT 1) t ON TRUE;
----
id,w
1,15
2,20
3,20
4,NULL
5,NULL

SELECT a.id, n FROM a, LATERAL (SELECT count(*) AS n FROM b WHERE b.w < a.v);
----
id,n
1,1
2,2
3,0
4,5
5,5

SELECT id, x FROM a, (VALUES (k), (v)) t (x) WHERE id < 3;
----
id,x
1,1
1,10
2,2
2,20

file trades.csv
s,t
A,1
A,5
A,7
B,9
C,4

file quotes.csv
s,t,bid
A,2,10
A,7,11
B,3,20

SELECT x.s, x.t, bid FROM trades x ASOF JOIN quotes q ON x.s = q.s AND x.t >= q.t;
----
s,t,bid
A,5,10
A,7,11
B,9,20

SELECT x.s, x.t, bid FROM trades x ASOF LEFT JOIN quotes q ON q.t < x.t AND x.s = q.s;
----
s,t,bid
A,1,NULL
A,5,10
A,7,10
B,9,20
C,4,NULL

SELECT x.t, bid FROM trades x ASOF JOIN quotes q ON x.t <= q.t;
----
t,bid
1,10
5,11
7,11
4,11

SELECT * FROM trades ASOF JOIN quotes USING (s, t);
----
s,t,bid
A,5,10
A,7,11
B,9,20

# MATCH_CONDITION keeps the rows that have no partner.
SELECT x.s, x.t, bid FROM trades x ASOF JOIN quotes q MATCH_CONDITION (x.t >= q.t) ON x.s = q.s;
----
s,t,bid
A,1,NULL
A,5,10
A,7,11
B,9,20
C,4,NULL

SELECT a.id, hoge FROM a LEFT JOIN b JOIN R ON b.w = R.id * 5 ON a.k = b.k;
----
warning: the join of a and b is many-to-many: the key 2 on 2 rows of a and 2 rows of b (with R) makes 4 pairs; if this is intended, SET expect_joins = 'many_to_many'
id,hoge
1,a1
1,a3
2,a4
2,a4
3,a4
3,a4
4,NULL
5,NULL
