file a.csv
id,k,v
1,1,10
2,2,20
3,2,
4,,40
5,7,50

CREATE TABLE t (id INTEGER PRIMARY KEY, name VARCHAR(20) NOT NULL, price DECIMAL(6, 2), day DATE, UNIQUE (name, day));

INSERT INTO t VALUES (1, 'x', 1.005, '2026-01-31'), ('2', 7, NULL, NULL);

INSERT INTO t (name, id) SELECT hoge, id + 10 FROM R WHERE id < 3;

INSERT INTO t BY NAME SELECT 'z' AS NAME, 3 AS id;

FROM t;
----
id,name,price,day
1,x,1.01,2026-01-31
2,7,NULL,NULL
11,a1,NULL,NULL
12,a2,NULL,NULL
3,z,NULL,NULL

DESCRIBE t;
----
column_name,column_type
id,BIGINT
name,TEXT
price,"DECIMAL(6,2)"
day,DATE

INSERT INTO t VALUES (1, 'again', 0, NULL);
----
error: duplicate key: two rows of t would have id = '1'
  help: a PRIMARY KEY or UNIQUE value may appear only once

INSERT INTO t (id) VALUES (4);
----
error: t.name cannot be NULL
  help: it is NOT NULL or in the primary key

INSERT INTO t VALUES (4, 'short');
----
error: INSERT supplies 2 values for 4 columns
  help: name the columns: INSERT INTO t (a, b) …
  at: t

INSERT INTO t (id, name, ID) VALUES (4, 'x', 5);
----
error: ID is named twice
  at: ID

INSERT INTO t VALUES ('four', 'x', 0, NULL);
----
error: cannot cast 'four' to BIGINT
  help: TRY_CAST(x AS BIGINT) returns NULL for such values, and --null declares a null token
  at: 'four'

UPDATE t SET price = (SELECT v FROM a WHERE a.id = t.id), name = upper(name) WHERE id < 3;

DELETE FROM t AS x WHERE x.id NOT IN (SELECT id FROM a) OR price > 15;

FROM t;
----
id,name,price,day
1,X,10.00,2026-01-31
3,z,NULL,NULL

UPDATE t SET id = 1;
----
error: duplicate key: two rows of t would have id = '1'
  help: a PRIMARY KEY or UNIQUE value may appear only once

TRUNCATE t; SELECT count(*) AS n FROM t;
----
n
0

CREATE TABLE t (x INT);
----
error: the table t already exists
  help: write CREATE OR REPLACE, or choose another name

CREATE TABLE IF NOT EXISTS t (x INT); CREATE OR REPLACE TABLE t (n, m) AS SELECT id, k FROM a WHERE id = 1; FROM t;
----
n,m
1,1

CREATE TABLE twins AS SELECT 1 AS x, 2 AS x, 3 AS x_2; FROM twins;
----
x,x_3,x_2
1,2,3

# An inferred type widens, and a declared one rounds.
file prices.csv
price,n
1.50,1
2.25,2

INSERT INTO prices VALUES (3, 3); INSERT INTO prices VALUES (1234.567, '4.5'); FROM prices;
----
price,n
1.50,1
2.25,2
3.00,3
1234.567,4.5

CREATE VIEW big (n, value) AS SELECT id, v FROM a WHERE v > 20; SELECT big.n FROM big JOIN big other USING (n);
----
n
4
5

# A view sees the tables, and not the WITH queries of its user.
WITH a AS (SELECT 1 AS id, 99 AS v) SELECT count(*) AS n FROM big;
----
n
2

INSERT INTO big VALUES (1, 2);
----
error: big is a view, and cannot be changed
  at: big

CREATE VIEW bigger AS FROM big; CREATE OR REPLACE VIEW big AS FROM bigger;
----
error: in the view bigger: the view big refers to itself
  at: bigger

DROP VIEW big; FROM bigger;
----
error: in the view bigger: no table is named big
  help: the choices are a, bigger, prices, R, S, t, twins
  at: bigger

DROP VIEW bigger; DROP TABLE IF EXISTS twins, absent; SHOW TABLES;
----
name
a
prices
R
S
t

DROP TABLE price;
----
error: no table or view is named price
  help: did you mean prices?
  at: price

CREATE INDEX by_k ON a (k DESC, v);
----
note: joinsh does not use indexes, so the statement has no effect

DESCRIBE SELECT id, v / 2 AS half, 'x' AS label FROM a;
----
column_name,column_type
id,BIGINT
half,DOUBLE
label,TEXT

SUMMARIZE SELECT k, 'x' || v AS label FROM a;
----
column_name,column_type,min,max,distinct_values,avg,std,median,count,null_percentage
k,BIGINT,1,7,3,3.0,2.70801280154532,2.0,5,20.00
label,TEXT,x10,x50,4,NULL,NULL,NULL,5,20.00

COPY (SELECT id FROM a WHERE id < 3) TO '$DIRECTORY/out.txt' (DELIMITER '\t', HEADER); FROM '$DIRECTORY/out.txt';
----
id
1
2

# An UPDATE or DELETE by unique key rewrites one chunk of a large table, and still enforces every constraint.
CREATE TABLE accounts (id INTEGER PRIMARY KEY, code TEXT UNIQUE, balance INTEGER NOT NULL);
INSERT INTO accounts SELECT range, 'c' || range, 0 FROM range(9000);
INSERT INTO accounts SELECT range, 'c' || range, 0 FROM range(9000, 11000);
UPDATE accounts SET balance = balance + 5 WHERE id = 10;
UPDATE accounts SET balance = (SELECT sum(balance) + 1 FROM accounts) WHERE code = 'c10500';
UPDATE accounts SET balance = 9 WHERE id = 11 AND balance > 0;
UPDATE accounts SET balance = 9 WHERE id = -1;
DELETE FROM accounts WHERE id = 10999;
UPDATE accounts SET id = 10999, balance = 7 WHERE id = 12;
INSERT INTO accounts VALUES (12, NULL, 8);

UPDATE accounts SET id = 10000 WHERE id = 10;
----
error: duplicate key: two rows of accounts would have id = '10000'
  help: a PRIMARY KEY or UNIQUE value may appear only once

UPDATE accounts SET code = 'c11' WHERE id = 10;
----
error: duplicate key: two rows of accounts would have code = 'c11'
  help: a PRIMARY KEY or UNIQUE value may appear only once

UPDATE accounts SET balance = NULL WHERE id = 10;
----
error: accounts.balance cannot be NULL
  help: it is NOT NULL or in the primary key

INSERT INTO accounts VALUES (10999, NULL, 0);
----
error: duplicate key: two rows of accounts would have id = '10999'
  help: a PRIMARY KEY or UNIQUE value may appear only once

SELECT *, (SELECT count(*) FROM accounts) AS row_count FROM accounts WHERE balance > 0;
----
id,code,balance,row_count
10,c10,5,11000
10999,c12,7,11000
10500,c10500,6,11000
12,NULL,8,11000
