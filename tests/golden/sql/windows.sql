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

SELECT id, row_number() OVER w AS n, rank() OVER (ORDER BY w) AS r, dense_rank() OVER (ORDER BY w) AS d
FROM b WINDOW w AS (PARTITION BY k ORDER BY id DESC);
----
id,n,r,d
1,2,1,1
2,1,2,2
3,2,3,3
4,1,5,4
5,1,6,5
6,1,3,3

SELECT id, lag(w) OVER o AS before, lead(w, 2, 0.5) OVER o AS later, lag(w, 0) OVER o AS same FROM b WINDOW o AS (ORDER BY id);
----
id,before,later,same
1,NULL,20.0,5
2,5,25.0,15
3,15,NULL,20
4,20,20.0,25
5,25,0.5,NULL
6,NULL,0.5,20

SELECT id, sum(w) OVER (ORDER BY k) AS peers, sum(w) OVER (ORDER BY k, id ROWS UNBOUNDED PRECEDING) AS running,
  avg(w) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS moving, count(*) OVER () AS n FROM b;
----
id,peers,running,moving,n
1,20,5,10.0,6
2,20,20,13.333333333333334,6
3,60,40,20.0,6
4,85,85,22.5,6
5,60,60,22.5,6
6,60,60,20.0,6

SELECT id, sum(w) OVER (p ORDER BY id) AS s, count(*) FILTER (WHERE w > 10) OVER p AS f FROM b WINDOW p AS (PARTITION BY k);
----
id,s,f
1,5,1
2,20,1
3,20,2
4,25,1
5,NULL,0
6,40,2

SELECT id, percent_rank() OVER o AS p, round(cume_dist() OVER o, 2) AS c, ntile(4) OVER (ORDER BY id) AS t, ntile(9) OVER (ORDER BY id) AS u
FROM b WINDOW o AS (ORDER BY w);
----
id,p,c,t,u
1,0.0,0.17,1,1
2,0.2,0.33,1,2
3,0.4,0.67,2,3
4,0.8,0.83,2,4
5,1.0,1.0,3,5
6,0.4,0.67,4,6

SELECT id, first_value(v) OVER o AS f, last_value(v) OVER o AS l, nth_value(v, 2) OVER o AS n FROM a WINDOW o AS (ORDER BY id);
----
id,f,l,n
1,10,10,NULL
2,10,20,20
3,10,NULL,20
4,10,40,20
5,10,50,20

SELECT id, last_value(v IGNORE NULLS) OVER o AS filled, lag(v IGNORE NULLS) OVER o AS before, lead(v, 1, 0 IGNORE NULLS) OVER o AS later
FROM a WINDOW o AS (ORDER BY id);
----
id,filled,before,later
1,10,NULL,20
2,20,10,40
3,20,20,40
4,40,20,50
5,50,40,0

SELECT id, count(DISTINCT w) OVER (PARTITION BY k) AS d, count(DISTINCT w) OVER (ORDER BY id) AS so_far FROM b;
----
id,d,so_far
1,2,1
2,2,2
3,1,3
4,1,4
5,0,4
6,1,4

SELECT id, string_agg(id, '' ORDER BY id DESC) OVER (PARTITION BY k) AS s FROM b;
----
id,s
1,21
2,21
3,63
4,4
5,5
6,63

SELECT k, sum(w) AS total, sum(sum(w)) OVER (ORDER BY k) AS running, rank() OVER (ORDER BY sum(w) DESC) AS r FROM b GROUP BY k;
----
k,total,running,r
1,20,20,3
2,40,60,1
NULL,25,85,2
3,NULL,60,4

SELECT * FROM b QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) = 1;
----
id,k,w
2,1,15
4,NULL,25
5,3,NULL
6,2,20

SELECT id, count(*) OVER (PARTITION BY k) AS twins FROM b WHERE id > 1 QUALIFY twins > 1;
----
id,twins
3,2
6,2

SELECT id FROM b ORDER BY count(*) OVER (PARTITION BY k), id;
----
id
4
5
1
2
3
6

SELECT DISTINCT k, max(w) OVER (PARTITION BY k) AS top FROM b;
----
k,top
1,15
2,20
NULL,25
3,NULL

SELECT id, count(*) OVER (ORDER BY w RANGE BETWEEN 5 PRECEDING AND 2.5 FOLLOWING) AS near,
  sum(id) OVER (ORDER BY w DESC RANGE 5 PRECEDING) AS above,
  sum(id) OVER (ORDER BY DATE '2026-01-01' + CAST(w AS INT) RANGE INTERVAL 6 DAYS PRECEDING) AS week FROM b;
----
id,near,above,week
1,1,1,1
2,1,11,2
3,3,13,11
4,3,4,13
5,1,5,5
6,3,13,11

SELECT lag(nullif(id, 2) IGNORE NULLS) OVER w AS x, first_value(1 + abs(nullif(id, 1)) IGNORE NULLS) OVER w AS y,
  lag(nullif(id, 2) RESPECT NULLS) OVER w AS z FROM R WINDOW w AS (ORDER BY id) ORDER BY id;
----
x,y,z
NULL,NULL,NULL
1,3,1
1,3,NULL
3,3,3
