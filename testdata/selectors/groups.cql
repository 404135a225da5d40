-- status: 3
CREATE STREAM orders (ts TIMESTAMP, amount BIGINT) FROM 'orders.jsonl' TIMESTAMP BY ts
  PARTITION BY SELECTOR (redwood = "site = 'rw'", paloalto = "site = 'pa'");
CREATE QUERY totals AS SELECT SELECTOR_GROUP(), SUM(amount) AS total FROM orders [TUMBLE 1 MINUTE] GROUP BY SELECTOR_GROUP();
CREATE QUERY star AS SELECT * FROM orders WHERE SELECTOR_GROUP() = 'paloalto';
CREATE QUERY unmatched AS SELECT reason, raw FROM errors;
