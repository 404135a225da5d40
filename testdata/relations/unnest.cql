-- status: 3
CREATE STREAM orders (id BIGINT, body JSON);
CREATE QUERY lines AS SELECT id, n, item.sku, item.qty * 2 AS doubled FROM orders, UNNEST(body.items) WITH ORDINALITY AS t (item, n);
CREATE QUERY padded AS SELECT id, tag FROM orders [ROWS 1] LEFT JOIN UNNEST(body.tags) AS tag ON TRUE;
CREATE QUERY first AS SELECT body.items[1].sku AS sku FROM orders;
AT 1000 INSERT INTO orders VALUES (1, CAST('{"items":[{"sku":"a","qty":1},{"sku":"b","qty":2}],"tags":["x",null]}' AS JSON));
AT 2000 INSERT INTO orders VALUES (2, CAST('{"items":[]}' AS JSON));
AT 3000 INSERT INTO orders VALUES (3, CAST('{"items":7}' AS JSON));
