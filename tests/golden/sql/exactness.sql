# Comparisons never round or overflow.
SELECT t FROM (VALUES ('1.00000000000000000001'), ('02'), ('3.0'), ('4e0'), ('x'), ('4.5'), (NULL)) v(t)
WHERE t NOT IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17);
----
t
1.00000000000000000001
x
4.5

CREATE TABLE large AS FROM (VALUES (99999999999999999999999999999999999999), (2), (NULL)) v(n);
CREATE TABLE fine AS FROM (VALUES (2.000), (1.999), (NULL)) v(n);

SELECT count(*) FILTER (WHERE a.n = b.n) AS same, count(*) FILTER (WHERE a.n <> b.n) AS other,
  count(*) FILTER (WHERE b.n < a.n) AS less FROM large a, fine b;
----
same,other,less
1,3,3

SELECT count(*) AS n FROM large a JOIN fine b ON a.n IS NOT DISTINCT FROM b.n;
----
n
2

SELECT count(*) AS n FROM fine b JOIN large a ON b.n < a.n;
----
n
3

SELECT n FROM large WHERE n NOT IN (SELECT n FROM fine WHERE n > 0) AND n <> 0.5;
----
n
99999999999999999999999999999999999999

# Intervals of one length are equal in joins, groups and ranks, however they are spelt.
CREATE TABLE spans AS FROM (VALUES (1, INTERVAL 2 DAY), (2, INTERVAL 48 HOUR), (3, INTERVAL 49 HOUR)) t(id, span);

SELECT a.id, b.id FROM spans a JOIN spans b ON a.span > b.span ORDER BY ALL;
----
a.id,b.id
3,1
3,2

SELECT span, count(*) AS n, (SELECT count(DISTINCT span) FROM spans) AS lengths FROM spans GROUP BY span ORDER BY span;
----
span,n,lengths
2 days,2,2
49:00:00,1,2

SELECT id, rank() OVER (ORDER BY span) AS place FROM spans ORDER BY span, id;
----
id,place
1,1
2,1
3,3
