-- A selector reads undeclared fields, with their case. What it turns away is neither bad nor late, and makes no step.
CREATE STREAM orders (ts TIMESTAMP, amount BIGINT) FROM 'orders.jsonl' TIMESTAMP BY ts LATENESS 0 SECONDS
  WITH (selector = "site IN ('rw', 'pa')");
CREATE QUERY steps AS RSTREAM(SELECT SUM(amount) AS total FROM orders [ROWS 2]);
-- A JSON value has its own type.
CREATE QUERY typed AS SELECT amount FROM 'orders.jsonl' WITH (selector = 'n > 4');
CREATE QUERY nested AS SELECT amount FROM 'orders.jsonl' WITH (selector = 'tags IS NOT NULL OR vip');
-- A CSV cell takes the type of what it meets.
CREATE QUERY as_number AS SELECT ts FROM 'zips.csv' WITH (selector = 'zip = 7');
CREATE QUERY as_text AS SELECT ts FROM 'zips.csv' WITH (selector = "zip = '007' OR site IS NULL");
CREATE TABLE places (zip VARCHAR PRIMARY KEY) FROM 'zips.csv' WITH (selector = "site = 'pa'");
CREATE QUERY loaded AS SELECT * FROM places;
CREATE STREAM payments (amount DOUBLE) FROM 'demo://payments'
  PARTITION BY SELECTOR (redwood = "site = 'rw'", paloalto = "site = 'pa'") WITH (rows = 100, selector = "brand LIKE 'V%'");
CREATE QUERY sampled AS SELECT SELECTOR_GROUP() AS site, COUNT(*) AS n FROM payments [TUMBLE 1 MINUTE] GROUP BY SELECTOR_GROUP();
CREATE QUERY filtered AS SELECT site, COUNT(*) AS n FROM 'demo://payments' WITH (rows = 100) [TUMBLE 1 MINUTE] WHERE brand = 'Visa' GROUP BY site;
