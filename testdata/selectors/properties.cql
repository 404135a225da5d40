CREATE STREAM orders (ts TIMESTAMP, amount BIGINT) FROM 'orders.jsonl' TIMESTAMP BY ts WITH (selector = 'n IS NOT NULL');
CREATE STREAM zips (ts TIMESTAMP) FROM 'zips.csv' TIMESTAMP BY ts;
CREATE QUERY without AS SELECT * FROM orders [TUMBLE 1 MINUTE] WHERE amount = 20;
CREATE QUERY shown AS SELECT *, PROPERTY('site'), PROPERTY('n') AS n, PROPERTY('tags') AS tags FROM orders;
CREATE QUERY compared AS SELECT amount, PROPERTY('n') + 1 AS next FROM orders WHERE PROPERTY('site') = 'rw' AND PROPERTY('n') > 4;
CREATE QUERY grouped AS SELECT PROPERTY('site') AS site, SUM(amount) AS total FROM orders [TUMBLE 1 MINUTE] GROUP BY PROPERTY('site');
CREATE QUERY joined AS ISTREAM(SELECT o.amount, PROPERTY(z, 'zip') AS zip FROM orders [RANGE 5] AS o JOIN zips [RANGE 5] AS z
  ON PROPERTY(o, 'site') = PROPERTY(z, 'site'));
CREATE QUERY keyed AS SELECT COUNT(*) AS n FROM orders [PARTITION BY PROPERTY('site') ROWS 1];
CREATE QUERY cells AS SELECT PROPERTY('zip') AS zip FROM 'zips.csv' WHERE PROPERTY('zip') <> 'x';
CREATE QUERY recognized AS SELECT * FROM orders MATCH_RECOGNIZE (MEASURES B.amount AS amount PATTERN (A B)
  DEFINE A AS PROPERTY('site') = 'rw', B AS PROPERTY(B, 'site') <> PROPERTY(A, 'site'));
CREATE QUERY matched AS SELECT b.amount MATCHING a := orders(PROPERTY('site') = 'pa') FOLLOWED BY b := orders(PROPERTY('site') = 'rw');
