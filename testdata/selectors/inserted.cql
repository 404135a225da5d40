-- status: 3
-- INSERT stands in for the broker, and the selectors read its columns.
CREATE STREAM orders (ts TIMESTAMP, site VARCHAR, n BIGINT) FROM 'kafka://broker:9092/orders' TIMESTAMP BY ts
  PARTITION BY SELECTOR (redwood = "site = 'rw'", paloalto = "site = 'pa'")
  WITH (durable = 'billing', subscription = 'singleton', selector = 'n > 0 AND N IS NULL', exchange = 'kafka://broker:9092', exchange_tls = true);
CREATE STREAM more (ts TIMESTAMP, site VARCHAR, n BIGINT) TIMESTAMP BY ts;
INSERT INTO orders SELECT * FROM more;
CREATE QUERY counts AS RSTREAM(SELECT SELECTOR_GROUP() AS g, COUNT(*) AS c FROM orders [ROWS 10] GROUP BY SELECTOR_GROUP());
CREATE QUERY fields AS SELECT ISTREAM PROPERTY('site') AS site, PROPERTY('Site') AS other FROM orders [NOW] WHERE PROPERTY('n') > 1;
CREATE QUERY unmatched AS SELECT reason, raw FROM errors;
INSERT INTO orders VALUES (1000, 'rw', 1), (9000, 'rw', 0), (2000, 'pa', 2), (10, 'pa', -1), (3000, 'ny', 1);
INSERT INTO more VALUES (4000, 'rw', 3), (5000, 'rw', 0), (6000, 'la', 1);

CREATE TABLE rates (pair VARCHAR PRIMARY KEY, rate DOUBLE) WITH (selector = "pair LIKE 'EUR%'");
CREATE QUERY euro AS SELECT * FROM rates;
AT 9000 INSERT INTO rates VALUES ('EURUSD', 1.1), ('GBPUSD', 1.3);
AT 9500 UPDATE rates SET rate = 1.2;
