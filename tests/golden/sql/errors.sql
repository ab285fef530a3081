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

SELEKT 1;
----
error: syntax error: expected a statement, found 'SELEKT'
  help: did you mean SELECT?
  at: SELEKT

SELECT * FORM a;
----
error: syntax error: expected the end of the statement, found 'FORM'
  help: did you mean FROM?
  at: FORM

SELECT id FROM a WHERE;
----
error: syntax error: expected an expression, found ';'
  at: ;

SELECT 'é', 'open FROM a;
----
error: this quote is never closed
  at: '

SELECT id FROM a END WHERE id = 1;
----
error: syntax error: expected the end of the statement, found 'END'
  at: END

SELECT TOP 5 id FROM a;
----
error: syntax error: expected the end of the statement, found '5'
  help: write LIMIT at the end, not TOP
  at: 5

SELECT * FROM aa;
----
error: no table is named aa
  help: did you mean a?
  at: aa

SELECT hoeg FROM R;
----
error: no column is named hoeg
  help: did you mean hoge?
  at: hoeg

SELECT R.fuga FROM R, S;
----
error: no column of R is named fuga
  help: did you mean S.fuga?
  at: fuga

SELECT x.id FROM a;
----
error: no table in FROM is named x
  help: the choices are a
  at: x

SELECT id FROM a WHERE k = "nothing like it";
----
error: no column is named "nothing like it"
  help: text goes in single quotes: 'nothing like it'
  at: "nothing like it"

SELECT id FROM a JOIN b ON a.k = b.k;
----
error: the column name id is ambiguous
  help: write a.id or b.id
  at: id

SELECT id FROM (SELECT * FROM a JOIN b USING (k));
----
error: no column is named id
  help: did you mean "a.id" or "b.id"?
  at: id

SELECT * FROM a JOIN a ON TRUE;
----
error: two tables in FROM are named a
  help: give one an alias: a AS other
  at: a

SELECT * FROM a JOIN b;
----
error: this JOIN has no condition
  help: add ON or USING, or write CROSS JOIN to pair every row with every other
  at: b

SELECT * FROM a JOIN b USING (v);
----
error: no column on the right of the join is named v
  help: the choices are id, k, w
  at: v

SELECT * FROM R NATURAL JOIN S;
----
error: the two sides of this NATURAL JOIN share no column name
  help: use JOIN … ON, or CROSS JOIN to pair every row with every other
  at: S

SELECT w FROM a SEMI JOIN b USING (k);
----
error: no column is named w
  help: the choices are id, k, v
  at: w

SELECT * FROM a ASOF JOIN b ON a.k = b.k;
----
error: an ASOF join needs exactly one inequality between its two sides
  help: write it like ON a.key = b.key AND a.time >= b.time
  at: b

SELECT * FROM a FULL JOIN (SELECT a.k) t ON TRUE;
----
error: a subquery on the right of a RIGHT or FULL join cannot refer to the left
  at: (SELECT a.k) t

SELECT *;
----
error: * needs a FROM clause
  at: *

SELECT * EXCLUDE (idd) FROM a;
----
error: no column of * is named idd
  help: did you mean id?
  at: idd

SELECT * FROM R t (x, y, z);
----
error: t has only 2 columns
  at: z

SELECT k, v FROM a GROUP BY k;
----
error: v must be in GROUP BY or inside an aggregate
  help: add it to GROUP BY, or write any_value(v)
  at: v

SELECT k, (SELECT max(w) FROM b WHERE w = v) FROM a GROUP BY k;
----
error: v must be in GROUP BY or inside an aggregate
  help: add it to GROUP BY, or write any_value(v)
  at: v

SELECT id FROM a WHERE sum(v) > 1;
----
error: an aggregate is not allowed in WHERE
  help: filter by it with HAVING
  at: sum

SELECT rank() OVER (ORDER BY v) AS r FROM a WHERE r = 1;
----
error: a window function is not allowed in WHERE
  help: filter by it with QUALIFY
  at: rank

SELECT sum(count(*)) FROM a;
----
error: an aggregate is not allowed in an aggregate
  help: compute it in a subquery
  at: count

SELECT count(*) FROM a GROUP BY 1;
----
error: an aggregate is not allowed in GROUP BY
  help: compute it in a subquery
  at: count

SELECT id FROM a ORDER BY 2;
----
error: ORDER BY 2 is not a position in the result, which has 1 column
  at: 2

SELECT id FROM a ORDER BY 'id';
----
error: ORDER BY a text constant has no effect
  help: a name goes in double quotes
  at: 'id'

SELECT row_number() FROM a;
----
error: row_number is a window function
  help: add OVER (ORDER BY …)
  at: row_number

SELECT lower(k) OVER () FROM a;
----
error: lower is not an aggregate or a window function, so it takes no OVER
  at: lower(k)

SELECT lower(DISTINCT k) FROM a;
----
error: lower is not an aggregate, so it takes no DISTINCT
  at: lower(DISTINCT k)

SELECT rank() OVER w FROM a;
----
error: no window is named w
  at: w

SELECT id + DATE '2026-01-01' * v FROM a;
----
error: cannot compute DATE * BIGINT
  at: '2026-01-01' * v

SELECT lenght('x');
----
error: there is no function lenght
  help: did you mean length?
  at: lenght('x')

SELECT (SELECT id, k FROM a);
----
error: a scalar subquery must have 1 column, not 2
  at: SELECT id, k FROM a

SELECT 1 IN (SELECT id, k FROM a);
----
error: cannot compare 1 value with a subquery that has 2 columns
  at: 1 IN (SELECT id, k FROM a)

SELECT id FROM a UNION SELECT id, k FROM b;
----
error: UNION has 1 column on its left and 2 columns on its right
  help: UNION BY NAME fills gaps with NULL
  at: SELECT id, k FROM b

SELECT id FROM a UNION SELECT DATE '2026-01-01';
----
error: in the column id, BIGINT and DATE have no common type
  help: cast both sides to one type
  at: SELECT id FROM a

VALUES (1, 2), (3);
----
error: this row has 1 value, and the first has 2
  at: (3)

SELECT id FROM a LIMIT -1;
----
error: LIMIT cannot be negative
  at: 1

SELECT * FROM range(1, 5, 0);
----
error: the step of range cannot be zero
  at: range

# What is not implemented is refused by name.
SELECT id FROM a LIMIT (SELECT 1);
----
error: LIMIT that is not a constant is not supported
  at: SELECT 1

SELECT id FROM a ORDER BY id FETCH FIRST 1 ROW WITH TIES;
----
error: FETCH … WITH TIES is not supported
  help: filter by rank() or percent_rank() with QUALIFY

SELECT id FROM a FOR UPDATE;
----
error: FOR UPDATE is not supported

SELECT id INTO t FROM a;
----
error: SELECT … INTO is not supported
  help: write CREATE TABLE … AS SELECT …

SELECT * FROM a TABLESAMPLE (10 PERCENT);
----
error: TABLESAMPLE is not supported
  help: write WHERE _line % n = 0, or use LIMIT
  at: a

SELECT sum(v) OVER (ORDER BY id GROUPS 1 PRECEDING) FROM a;
----
error: GROUPS with an offset is not supported
  help: use RANGE over a dense_rank
  at: 1

SELECT 'a' COLLATE nocase;
----
error: COLLATE is not supported
  help: compare lower(x) or strip_accents(x)
  at: 'a' COLLATE nocase

SELECT CAST(1 AS BLOB);
----
error: the type 'BLOB' is not supported
  help: the types are BOOLEAN, BIGINT, DECIMAL(p, s) up to 38 digits, DOUBLE, TEXT, DATE, TIME, TIMESTAMP, TIMESTAMPTZ and INTERVAL
  at: 1

SELECT * FROM read_csv('a.csv', heder = false);
----
error: there is no input option 'heder'
  help: did you mean header?
  at: heder = false

CREATE TABLE t (x INT DEFAULT 1);
----
error: DEFAULT is not supported
  at: DEFAULT

CREATE TABLE t (x INT CHECK (x > 0));
----
error: CHECK is not supported
  at: CHECK

INSERT INTO R VALUES (1, 'x') ON CONFLICT DO NOTHING;
----
error: ON CONFLICT is not supported
  at: ON CONFLICT

COPY a TO 'out.csv' (PARTITION_BY k);
----
error: the COPY option 'PARTITION_BY k' is not supported
  at: PARTITION_BY k

ALTER TABLE a ADD COLUMN x INT;
----
error: ALTER is not supported
  at: ALTER

SELECT * FROM a, (SELECT sum(a.v) FROM b);
----
error: an aggregate is not allowed in FROM
  help: compute it in a subquery
  at: sum

SELECT string_agg(hoge ORDER BY hoge, '_') FROM R;
----
error: ORDER BY a text constant has no effect
  help: arguments go before ORDER BY, as in string_agg(x, ', ' ORDER BY x)
  at: '_'

SELECT id FROM R ORDER BY -1;
----
error: ORDER BY -1 is not a position in the result, which has 1 column
  help: write DESC after the position to reverse the order
  at: 1

SELECT count(*) FROM R GROUP BY -1;
----
error: GROUP BY -1 is not a position in the result, which has 1 column
  at: 1

FROM R ANY LEFT JOIN S ON id = hoge_id;
----
error: ANY JOIN is not supported
  help: join a subquery that has DISTINCT ON (key); for an alias, write AS ANY
  at: ANY

FROM (FROM R) positional JOIN S ON true;
----
error: POSITIONAL JOIN is not supported
  help: add row_number() OVER () to each table, and join on it; for an alias, write AS positional
  at: positional

SELECT hoge GLOB 'a*' FROM R;
----
error: the operator 'GLOB' is not supported
  at: GLOB
