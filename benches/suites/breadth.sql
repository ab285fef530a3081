-- Operations that accompany joins: awkward keys and text, many groups, sorts, windows, wide and tiny tables.
-- table: visits
SELECT i AS visit_id, CASE WHEN unit(i, 1) < 0.6 THEN NULL ELSE pick(i, 2, scaled(500000)) END AS member_id,
       'https://example.org/catalogue/' || md5(pick(i, 3, scaled(400000))::VARCHAR) || '/index.html' AS url,
       pick(i, 4, 50000) AS shop, DATE '2024-01-01' + pick(i, 5, 20)::INT AS day, 'c' || pick(i, 6, 30000) AS city,
       (pick(i, 7, 90000) / 100)::DECIMAL(9, 2) AS spent, ' Ref-' || pick(i, 8, scaled(500000)) || ' ' AS code FROM seq(3000000);
-- table: members
SELECT i AS member_id, ['Müller, Jörg', '山田 "太郎"', 'Åse Ødegård', 'José, Núñez'][1 + pick(i, 9, 4)] || ' ' || i AS name, 'ref-' || i AS code FROM seq(500000) ORDER BY unit(i, 10);
-- table: pages
SELECT 'https://example.org/catalogue/' || md5(i::VARCHAR) || '/index.html' AS url, pick(i, 11, 100) AS section FROM seq(400000) ORDER BY unit(i, 12);
-- table: targets
SELECT i // 20 AS shop, DATE '2024-01-01' + (i % 20)::INT AS day, 'c' || pick(i, 13, 30000) AS city, pick(i, 14, 1000) AS goal FROM range(1000000) t(i) ORDER BY unit(i, 15);
-- table: survey
PIVOT (SELECT i AS member_id, 'q' || q AS question, pick(i * 200 + q, 20, 1000) AS answer FROM seq(100000), range(200) t(q)) ON question USING first(answer) ORDER BY member_id;
-- table: few_l
SELECT i AS k, 'left ' || pick(i, 16, 1000) AS a FROM range(1000) t(i) ORDER BY unit(i, 17);
-- table: few_r
SELECT pick(i, 18, 1200) AS k, pick(i, 19, 1000) AS b FROM range(1000) t(i);
-- query: quoted_text
SELECT v.visit_id, m.name FROM visits v INNER JOIN members m ON v.visit_id % 500000 = m.member_id;
-- query: long_key
SELECT v.visit_id, p.section FROM visits v INNER JOIN pages p ON v.url = p.url;
-- query: composite_key
SELECT v.visit_id, t.goal, t.city FROM visits v INNER JOIN targets t ON v.shop = t.shop AND v.day = t.day;
-- query: null_keys
SELECT v.visit_id, m.code FROM visits v LEFT JOIN members m ON v.member_id = m.member_id;
-- query: computed_key
SELECT v.visit_id, m.member_id FROM visits v INNER JOIN members m ON lower(trim(v.code)) = m.code;
-- query: wide
SELECT s.*, m.code FROM survey s INNER JOIN members m ON s.member_id = m.member_id;
-- query: tiny
SELECT l.a, r.b FROM few_l l INNER JOIN few_r r ON l.k = r.k;
-- query: some_groups
SELECT shop, count(*) AS n, sum(spent) AS total, max(day) AS latest FROM visits GROUP BY shop;
-- query: text_groups
SELECT city, count(*) AS n, sum(spent) AS total FROM visits GROUP BY city;
-- query: many_groups
SELECT url, count(*) AS n, sum(spent) AS total FROM visits GROUP BY url;
-- query: distinct_rows
SELECT DISTINCT shop, day FROM visits;
-- query: count_distinct
SELECT day, count(DISTINCT member_id) AS n FROM visits GROUP BY day;
-- query: medians
SELECT day, median(shop) AS middle FROM visits GROUP BY day;
-- query: sort_numbers
SELECT shop, visit_id, day FROM visits ORDER BY shop, visit_id;
-- query: sort_text
SELECT url, visit_id FROM visits ORDER BY url, visit_id;
-- query: top_rows
SELECT visit_id, city, shop FROM visits ORDER BY shop DESC, visit_id LIMIT 100;
-- query: latest_each
SELECT visit_id, shop FROM (SELECT visit_id, shop, row_number() OVER (PARTITION BY shop ORDER BY visit_id DESC) AS place FROM visits) t WHERE place = 1 ORDER BY shop;
-- query: running_total
SELECT visit_id, sum(spent) OVER (PARTITION BY city ORDER BY visit_id) AS so_far FROM visits;
