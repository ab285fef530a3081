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

SELECT k, count(*) AS n, count(v) AS known, sum(v) AS total, min(v) AS low, avg(v) AS mean FROM a GROUP BY k;
----
k,n,known,total,low,mean
1,1,1,10,10,10.0
2,2,1,20,20,20.0
NULL,1,1,40,40,40.0
7,1,1,50,50,50.0

SELECT count(*) AS n, sum(v) AS total FROM a WHERE id > 9;
----
n,total
0,NULL

SELECT k, count(*) AS n FROM a WHERE id > 9 GROUP BY k;
----
k,n

SELECT k % 2 AS odd, (k % 2) * 10 AS tens, count(*) AS n FROM a GROUP BY odd;
----
odd,tens,n
1,10,2
0,0,2
NULL,NULL,1

SELECT k + 1, max(id) FROM a GROUP BY 1 ORDER BY max(id) DESC;
----
(k + 1),max(id)
8,5
NULL,4
3,3
2,1

SELECT k, v > 15 AS big, 'all' AS label, count(*) AS n FROM a GROUP BY ALL;
----
k,big,label,n
1,false,all,1
2,true,all,1
2,NULL,all,1
NULL,true,all,1
7,true,all,1

SELECT 2 AS two, round(avg(v) / 7, 2) AS share FROM a GROUP BY 1;
----
two,share
2,4.29

SELECT k || '-' || v AS pair, pair || '!' AS loud FROM a GROUP BY pair;
----
pair,loud
1-10,1-10!
2-20,2-20!
NULL,NULL
7-50,7-50!

SELECT k FROM b GROUP BY k HAVING count(*) > 1 AND min(w) > 5;
----
k
2

SELECT 1 AS one FROM a HAVING count(*) > 9;
----
one

# After GROUP BY, a column that is not a key is shadowed by the alias of its name.
SELECT k, sum(w) AS w FROM b GROUP BY k HAVING w > 20 AND max(w) < 25;
----
k,w
2,40

SELECT count(DISTINCT w) AS d, sum(w) FILTER (WHERE k = 1) AS f, string_agg(id, '+' ORDER BY w DESC, id) AS s, arg_max(id, w) AS m FROM b;
----
d,f,s,m
4,20,4+3+6+2+1+5,4

SELECT string_agg(id, '') WITHIN GROUP (ORDER BY id DESC) AS s FROM b;
----
s
654321

SELECT k, w, count(*) AS n, grouping(k, w) AS g FROM b GROUP BY ROLLUP (k, w);
----
k,w,n,g
1,5,1,0
1,15,1,0
2,20,2,0
NULL,25,1,0
3,NULL,1,0
1,NULL,2,1
2,NULL,2,1
NULL,NULL,1,1
3,NULL,1,1
NULL,NULL,6,3

SELECT k, w > 10 AS big, sum(id) AS total FROM b WHERE k < 3 GROUP BY CUBE (k, w > 10);
----
k,big,total
1,false,1
1,true,2
2,true,9
1,NULL,3
2,NULL,9
NULL,false,1
NULL,true,11
NULL,NULL,12

SELECT k, w, sum(k) AS keys FROM b WHERE id < 3 GROUP BY k, GROUPING SETS ((w), ());
----
k,w,keys
1,5,1
1,15,1
1,NULL,2

SELECT k, count(*) AS n FROM b WHERE id > 9 GROUP BY ROLLUP (k);
----
k,n
NULL,0

SELECT k FROM b GROUP BY ROLLUP (k) HAVING grouping(k) = 1;
----
k
NULL

SELECT k, (SELECT count(*) FROM a WHERE a.k = b.k) AS n FROM b GROUP BY ROLLUP (k);
----
k,n
1,1
2,2
NULL,0
3,0
NULL,0

SELECT k, grouping(k) AS g FROM b GROUP BY k;
----
k,g
1,0
2,0
NULL,0
3,0

SELECT k, first(v ORDER BY id DESC) AS f, last(v) AS l, last(id ORDER BY v) AS by_v, first(id) FILTER (WHERE id > 2) AS late FROM a GROUP BY k;
----
k,f,l,by_v,late
1,10,10,1,NULL
2,NULL,NULL,3,3
NULL,40,40,4,4
7,50,50,5,5

SELECT count(DISTINCT (k, w)) AS pairs, count(DISTINCT (k, w > 10, 'x')) AS triples FROM b;
----
pairs,triples
5,5

SELECT k, quantile_cont(w, 0.25) AS q, quantile_disc(w, 0.5) AS d, mode(w) AS m FROM b GROUP BY ROLLUP (k);
----
k,q,d,m
1,7.5,5,5
2,20.0,20,20
NULL,25.0,25,25
3,NULL,NULL,NULL
NULL,15.0,20,20

SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY w DESC) AS c, percentile_disc(0) WITHIN GROUP (ORDER BY w) AS d,
  quantile_cont(id, 0.5) FILTER (id > 2) AS f, mode() WITHIN GROUP (ORDER BY k) AS m FROM b;
----
c,d,f,m
9.0,5,4.5,1

FROM (SELECT w > 10 AS big, k, id FROM b) PIVOT (sum(id) FOR k IN (1, 2 AS two));
----
big,1,two
false,1,NULL
true,2,9
NULL,NULL,NULL

FROM (SELECT k, id FROM b) PIVOT (sum(id) AS total, count(*) FOR k IN (1, 9));
----
1_total,1_count_star(),9_total,9_count_star()
3,2,NULL,0

FROM a UNPIVOT (value FOR name IN (k, v AS vee)) WHERE id > 2;
----
id,name,value
3,k,2
4,vee,40
5,k,7
5,vee,50

FROM a UNPIVOT INCLUDE NULLS (value FOR name IN (k, v)) u WHERE u.id = 3;
----
id,name,value
3,k,2
3,v,NULL

# Select items with equal expressions are separate keys when grouping sets name each of them.
SELECT id AS x, id AS y, grouping(x, y) AS g FROM R WHERE id = 1 GROUP BY GROUPING SETS ((x), (y));
----
x,y,g
1,NULL,1
NULL,1,2

SELECT id AS x, id, 'k' AS first, 'k' AS second FROM R WHERE id = 1 GROUP BY GROUPING SETS ((x, 3), (id, 4));
----
x,id,first,second
1,NULL,k,NULL
NULL,1,NULL,k

SELECT x, y FROM (SELECT id AS x, id AS y FROM R WHERE id = 1) GROUP BY ROLLUP (x, y) HAVING y IS NULL;
----
x,y
1,NULL
NULL,NULL

SELECT id AS x, hoge FROM R WHERE id = 1 GROUP BY GROUPING SETS ((x), (id, hoge));
----
x,hoge
1,NULL
1,a1
