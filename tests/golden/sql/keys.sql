# 1.10 and 1.1 are one number, but perhaps two keys.
file parts.csv
code,n
1.1,1
1.10,2
2.25,3

SELECT sum(code) AS total FROM parts WHERE code = 1.1;
----
note: $DIRECTORY/parts.csv: column 'code' is read as numbers, so '1.1' and '1.10' are equal; --type code=TEXT keeps them as written
total
2.2

SELECT c, count(*) AS n FROM (SELECT code AS c FROM parts) GROUP BY c;
----
warning: $DIRECTORY/parts.csv: the key 'code' is read as numbers, so values that differ only in trailing zeros, as 1.10 and 1.1 do, are equal; if they are identifiers, use --type code=TEXT
c,n
1.1,2
2.25,1

# Text that is nearly all numbers sorts by value, wherever it is sorted.
file sizes.csv
size
10
9
100
n/k
1
2
3
4
5
6
7
8
11
12
13
14
15
16
17
18
19
20

SELECT size, rank() OVER (ORDER BY size) AS place FROM sizes ORDER BY size DESC LIMIT 3;
----
warning: $DIRECTORY/sizes.csv, line 5: column 'size' is read as text, because it contains numbers except for 'n/k'; to read that as NULL, use --null 'n/k'; to accept text, use --type size=TEXT
size,place
100,21
20,20
19,19

SELECT string_agg(size, ' ' ORDER BY size) AS sizes FROM sizes WHERE size IN ('10', '9', '100');
----
sizes
9 10 100
