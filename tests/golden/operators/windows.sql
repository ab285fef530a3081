file readings.csv
site,hour,level
b,3,30
a,2,5
a,1,7
b,1,
a,2,1
a,,4

# Rows keep the file's order.
SELECT site, hour, row_number() OVER w AS n, rank() OVER w AS place, dense_rank() OVER w AS dense, row_number() OVER () AS line FROM readings WINDOW w AS (PARTITION BY site ORDER BY hour);
---- ordered
site,hour,n,place,dense,line
b,3,2,2,2,1
a,2,2,2,2,2
a,1,1,1,1,3
b,1,1,1,1,4
a,2,3,2,2,5
a,NULL,4,4,3,6

# Peers are summed together, unless the frame counts rows.
SELECT site, hour, sum(level) OVER w AS by_peers, sum(level) OVER (w ROWS UNBOUNDED PRECEDING) AS by_rows, max(level) OVER (w ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING) AS ahead FROM readings WINDOW w AS (PARTITION BY site ORDER BY hour);
---- ordered
site,hour,by_peers,by_rows,ahead
b,3,30,30,NULL
a,2,13,12,4
a,1,7,7,5
b,1,NULL,NULL,30
a,2,13,13,4
a,NULL,17,17,NULL

# A default stands for a missing row, not for a NULL.
SELECT level, lag(level, 1, -1) OVER w AS before, lead(level, 2) OVER w AS after, first_value(level) OVER w AS first, last_value(level) OVER w AS last FROM readings WINDOW w AS (PARTITION BY site ORDER BY hour);
---- ordered
level,before,after,first,last
30,NULL,NULL,NULL,30
5,7,4,7,1
7,-1,1,7,7
NULL,-1,NULL,NULL,NULL
1,5,NULL,7,1
4,1,NULL,7,4

SELECT level, median(level) OVER w AS middle, string_agg(site, '') OVER w AS sites, count(*) FILTER (WHERE level > 4) OVER w AS high FROM readings WINDOW w AS (ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);
---- ordered
level,middle,sites,high
30,30.0,b,1
5,17.5,ba,2
7,7.0,baa,3
NULL,6.0,aab,2
1,4.0,aba,1
4,2.5,baa,0

SELECT site, hour, level FROM readings ORDER BY hour DESC NULLS FIRST, site LIMIT 4;
----
site,hour,level
a,NULL,4
b,3,30
a,2,5
a,2,1

# The first row of each partition: ties go to the earliest, and NULLs come last.
CREATE TABLE picks AS SELECT i AS id, nullif(i % 4, 0) AS k, CASE WHEN i % 4 <> 3 AND i > 2 THEN i * 5 % 3 END AS v FROM range(40) t(i);

FROM picks QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) = 1;
----
id,k,v
3,3,NULL
4,NULL,2
10,2,2
13,1,2

SELECT id, row_number() OVER (ORDER BY 'x' || v) AS place FROM picks QUALIFY place <= 1;
----
id,place
6,1

SELECT id FROM picks QUALIFY row_number() OVER (PARTITION BY k, v / 2) = 1 AND id > 5;
----
id
6
8
9
10
12
13
14

SELECT id FROM picks WHERE id < 0 QUALIFY row_number() OVER (ORDER BY v) = 1;
----
id

# Top-n per partition gives the rows of the whole window, which `+ 0` hides from the planner.
CREATE TABLE scores AS SELECT i AS id, i % 3 AS k, nullif(i * 7919 % 1009, 5) AS v, repeat('ab', i % 7) || i % 11 AS t FROM range(20000) r(i);

CREATE VIEW ranked AS
  SELECT 1 AS test, id, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS n FROM scores
  UNION ALL SELECT 2, id, rank() OVER (PARTITION BY k ORDER BY v) FROM scores
  UNION ALL SELECT 3, id, row_number() OVER (PARTITION BY k, t ORDER BY v NULLS FIRST, id DESC) FROM scores
  UNION ALL SELECT 4, id, row_number() OVER (PARTITION BY k ORDER BY t DESC, v / 2) FROM scores
  UNION ALL SELECT 5, id, row_number() OVER (PARTITION BY t) FROM scores
  UNION ALL SELECT 6, id, rank() OVER (ORDER BY v / 4 DESC) FROM scores;

SELECT test, count(*) AS kept, count(whole.id) AS expected, count(top.id) AS actual
FROM (FROM ranked WHERE n < 25) top FULL JOIN (FROM ranked WHERE n + 0 < 25) whole USING (test, id, n) GROUP BY test;
----
test,kept,expected,actual
1,72,72,72
2,80,80,80
3,5544,5544,5544
4,72,72,72
5,1848,1848,1848
6,40,40,40

EXPLAIN SELECT id FROM scores QUALIFY rank() OVER (PARTITION BY k ORDER BY v DESC) <= 3;
----
Project id                                                          ~20,000 rows
└─ Filter rank <= 3                                                 ~20,000 rows
   └─ TopNPerPartition 3 by rank() AS rank                          ~20,000 rows
      │  partition: k
      │  order: v DESC
      └─ Scan scores (id, k, v)                                     ~20,000 rows
