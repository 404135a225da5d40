-- status: 3
-- A query that calls PROPERTY has a scan of its own, and a late row is still reported once.
CREATE STREAM orders (ts TIMESTAMP) FROM 'orders.jsonl' TIMESTAMP BY ts LATENESS 0 SECONDS WITH (selector = 'amount > 30');
CREATE QUERY plain AS SELECT COUNT(*) AS n FROM orders [TUMBLE 1 MINUTE];
CREATE QUERY by_site AS SELECT PROPERTY('site') AS site FROM orders [TUMBLE 1 MINUTE];
CREATE QUERY late AS SELECT raw FROM errors;
