file sales.csv
shop,day,amount,item,paid
north,2026-01-01,1.50,tea,true
south,2026-01-01,4.00,cake,false
north,2026-01-03,,tea,true
,2026-01-04,2.25,,
north,2026-01-08,10.00,a pot of darjeeling,false
south,2026-01-09,4.00,tea,false

# Groups come in order of first appearance, and NULL is one of them.
SELECT shop, count(*) AS n, count(amount) AS priced, sum(amount) AS total, avg(amount) AS mean, min(item) AS least FROM sales GROUP BY shop;
---- ordered
shop,n,priced,total,mean,least
north,3,2,11.50,5.75,a pot of darjeeling
south,2,2,8.00,4.0,cake
NULL,1,1,2.25,2.25,NULL

SELECT count(*) AS n, sum(amount) AS total, median(amount) AS middle, string_agg(item, '') AS items, count(DISTINCT shop) AS shops FROM sales WHERE day > '2030-01-01';
----
n,total,middle,items,shops
0,NULL,NULL,NULL,0

SELECT shop, count(DISTINCT item) AS items, sum(DISTINCT amount) AS prices, count(*) FILTER (WHERE paid) AS paid, string_agg(DISTINCT item, '+' ORDER BY item DESC) AS list FROM sales GROUP BY shop;
----
shop,items,prices,paid,list
north,2,11.50,2,tea+a pot of darjeeling
south,2,4.00,0,tea+cake
NULL,0,2.25,0,NULL

SELECT shop, arg_max(item, amount) AS dearest, any_value(item ORDER BY day DESC) AS latest, median(amount) AS middle, bool_or(paid) AS some, bool_and(paid) AS every FROM sales GROUP BY shop;
----
shop,dearest,latest,middle,some,every
north,a pot of darjeeling,a pot of darjeeling,5.75,true,false
south,cake,tea,4.00,false,false
NULL,NULL,NULL,2.25,NULL,NULL

# FILTER guards its argument.
SELECT sum(6 // (id - 1)) FILTER (WHERE id > 1) AS n FROM R;
----
n
11

# Each text follows its own row's separator.
SELECT string_agg(hoge, CASE WHEN id < 4 THEN id::TEXT END) AS joined FROM R;
----
joined
a12a23a3a4

# Large values do not drown their spread.
SELECT var_samp(x) AS sample, var_pop(x) AS population, stddev(x) FILTER (WHERE x = 1000000000001) AS lone FROM (SELECT 1000000000000 + id AS x FROM R WHERE id < 4);
----
sample,population,lone
1.0,0.6666666666666666,NULL

SELECT avg(day) AS mean, median(day) AS middle, median(item) AS item, sum(day::TIMESTAMP - TIMESTAMP '2026-01-01') AS total, avg(day::TIMESTAMP - TIMESTAMP '2026-01-01') AS wait FROM sales;
----
mean,middle,item,total,wait
2026-01-04 08:00:00,2026-01-03 12:00:00,tea,20 days,3 days 08:00:00

SELECT count(DISTINCT x) AS n FROM (VALUES (0.0::DOUBLE), (-(0.0::DOUBLE)), ('nan'::DOUBLE), (-('nan'::DOUBLE))) t(x);
----
n
2

SELECT sum(9223372036854775807 - id) AS exact FROM R;
----
exact
36893488147419103218

SELECT sum(CAST('99999999999999999999999999999999999999' AS DECIMAL(38,0))) FROM R;
----
error: overflow: the sum is too large for its type
  help: to sum numbers approximately, cast them to DOUBLE
