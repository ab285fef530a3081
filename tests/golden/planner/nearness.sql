# The bounds around a difference must lose no pair: not at the ends of a type, nor by rounding.
CREATE TABLE whole AS FROM (VALUES (9223372036854775807), (9223372036854775806), (9223372036854775800), (0), (1), (NULL)) t(n);
CREATE TABLE real AS SELECT CAST(n AS DOUBLE) AS n FROM (VALUES ('0.1'), ('0.3'), ('0.4'), ('NaN'), ('inf'), ('-inf')) t(n);
CREATE TABLE times AS SELECT DATE '2026-01-30' + i AS day, TIMESTAMP '2026-01-30 23:59:00' + i * INTERVAL 40 SECOND AS at FROM range(6) t(i);

SELECT count(*) AS n FROM whole a JOIN whole b ON abs(a.n - b.n) <= 1;
----
n
9

SELECT count(*) AS n FROM real a JOIN real b ON abs(a.n - b.n) <= 0.2;
----
n
7

SELECT count(*) AS n FROM real a JOIN real b ON a.n - b.n > 0.1;
----
n
23

SELECT count(*) AS n FROM whole a JOIN real b ON a.n < b.n;
----
n
13

SELECT count(*) AS n FROM times a JOIN times b ON abs(a.day - b.day) < 2;
----
n
16

SELECT count(*) AS n FROM times a JOIN times b ON a.at - b.at BETWEEN INTERVAL 1 SECOND AND INTERVAL 80 SECOND;
----
n
9

SELECT count(*) AS n FROM real a JOIN real b ON a.n + b.n = 0.7;
----
n
2

SELECT count(*) AS n FROM real a JOIN real b ON a.n + b.n > 0.5;
----
n
24

SELECT count(*) AS n FROM times a JOIN times b ON a.day - b.day = 1;
----
n
5

SELECT count(*) AS n FROM times a JOIN times b ON abs(date_diff('minute', a.at, b.at)) < 1;
----
n
10

SELECT count(*) AS n FROM times a JOIN times b ON date_diff('month', a.day, b.day) = 1;
----
n
8

SELECT count(*) AS n FROM times a JOIN times b ON date_diff('week', a.day, b.day) = 0;
----
n
36

SELECT count(*) AS n FROM times a JOIN times b ON abs(epoch(a.at - b.at)) <= 40;
----
n
16

CREATE TABLE many AS SELECT TIMESTAMP '2026-01-30' + i * INTERVAL 40 SECOND AS at FROM range(200) t(i);

EXPLAIN SELECT count(*) AS n FROM many a JOIN many b ON abs(date_diff('minute', a.at, b.at)) < 1;
----
Aggregate count(*)                                                        ~1 row
└─ SortMergeJoin inner (build: right)                               ~13,333 rows
   │  on: abs(date_diff('minute', a.at, b.at)) < 1
   │  lookup: (CAST(date_diff('minute', TIMESTAMP '1970-01-01 00:00:00', a.at)
   │    AS DOUBLE) - 1.0) - (abs(CAST(date_diff('minute', TIMESTAMP '1970-01-01
   │    00:00:00', a.at) AS DOUBLE)) + 1.0) * 1e-14 <= CAST(date_diff('minute',
   │    TIMESTAMP '1970-01-01 00:00:00', b.at) AS DOUBLE) AND
   │    (CAST(date_diff('minute', TIMESTAMP '1970-01-01 00:00:00', a.at) AS
   │    DOUBLE) + 1.0) + (abs(CAST(date_diff('minute', TIMESTAMP '1970-01-01
   │    00:00:00', a.at) AS DOUBLE)) + 1.0) * 1e-14 >= CAST(date_diff('minute',
   │    TIMESTAMP '1970-01-01 00:00:00', b.at) AS DOUBLE)
   │  why: a range condition requires a search of sorted rows
   ├─ Scan many AS a (at)                                              ~200 rows
   └─ Scan many AS b (at)                                              ~200 rows
