-- The queries of weir.cql in Flink SQL. Each is headed by the format of its results.
CREATE TABLE person (id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING, `dateTime` BIGINT, extra STRING,
  rt AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR rt AS rt - INTERVAL '0.001' SECOND) WITH ('connector' = 'filesystem', 'path' = '${DATA}/person', 'format' = 'json');
CREATE TABLE auction (id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, `dateTime` BIGINT, expires BIGINT, seller BIGINT, category BIGINT, extra STRING,
  rt AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR rt AS rt - INTERVAL '0.001' SECOND) WITH ('connector' = 'filesystem', 'path' = '${DATA}/auction', 'format' = 'json');
CREATE TABLE bid (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `dateTime` BIGINT, extra STRING,
  rt AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR rt AS rt - INTERVAL '0.001' SECOND) WITH ('connector' = 'filesystem', 'path' = '${DATA}/bid', 'format' = 'json');
CREATE TABLE side (sideKey BIGINT, sideValue STRING) WITH ('connector' = 'filesystem', 'path' = '${DATA}/side', 'format' = 'json');
CREATE VIEW winning AS SELECT a.id, a.category, a.seller, a.expires, MAX(b.price) AS price
  FROM auction a JOIN bid b ON a.id = b.auction WHERE b.`dateTime` BETWEEN a.`dateTime` AND a.expires GROUP BY a.id, a.category, a.seller, a.expires;

-- q0: json
${SINK} SELECT auction, bidder, price, `dateTime`, extra FROM bid;
-- q1: json
${SINK} SELECT auction, bidder, price * 908 / 1000 AS price, `dateTime`, extra FROM bid;
-- q2: json
${SINK} SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;
-- q3: json
${SINK} SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
-- q4: debezium-json
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '2s';
SET 'table.exec.mini-batch.size' = '50000';
${SINK} SELECT category, SUM(price) / COUNT(*) AS mean FROM winning GROUP BY category;
-- q5: json
CREATE VIEW counts AS SELECT auction, window_start, window_end, COUNT(*) AS bids
  FROM TABLE(HOP(TABLE bid, DESCRIPTOR(rt), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY auction, window_start, window_end;
${SINK} SELECT c.auction, TIMESTAMPDIFF(SECOND, TIMESTAMP '2026-01-01 00:00:00', c.window_end) * CAST(1000 AS BIGINT) + 1767225600000 AS ends, c.bids
  FROM counts c JOIN (SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end) m
  ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids >= m.most;
-- q6: debezium-json
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '2s';
SET 'table.exec.mini-batch.size' = '50000';
${SINK} SELECT seller, SUM(price) / COUNT(*) AS mean
  FROM (SELECT seller, price, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id) AS place FROM winning) WHERE place <= 10 GROUP BY seller;
-- q7: json
${SINK} SELECT b.auction, b.price, b.bidder, b.`dateTime`, b.extra FROM (SELECT * FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(rt), INTERVAL '10' SECOND))) b
  JOIN (SELECT window_start, window_end, MAX(price) AS most FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(rt), INTERVAL '10' SECOND)) GROUP BY window_start, window_end) m
  ON b.price = m.most AND b.window_start = m.window_start AND b.window_end = m.window_end;
-- q8: json
${SINK} SELECT p.id, p.name, TIMESTAMPDIFF(SECOND, TIMESTAMP '2026-01-01 00:00:00', p.window_start) * CAST(1000 AS BIGINT) + 1767225600000 AS starts
  FROM (SELECT id, name, window_start, window_end FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(rt), INTERVAL '10' SECOND)) GROUP BY id, name, window_start, window_end) p
  JOIN (SELECT seller, window_start, window_end FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(rt), INTERVAL '10' SECOND)) GROUP BY seller, window_start, window_end) a
  ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end;
-- q9: debezium-json
${SINK} SELECT id, itemName, description, initialBid, reserve, `dateTime`, expires, seller, category, extra, bidder, price, bidTime, bidExtra
  FROM (SELECT a.id, a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime`, a.expires, a.seller, a.category, a.extra, b.bidder, b.price, b.`dateTime` AS bidTime, b.extra AS bidExtra,
      ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.`dateTime`, b.extra) AS place
    FROM auction a JOIN bid b ON a.id = b.auction WHERE b.`dateTime` BETWEEN a.`dateTime` AND a.expires) WHERE place <= 1;
-- q10: json
${SINK} SELECT auction, bidder, price, `dateTime`, extra, DATE_FORMAT(rt, 'yyyy-MM-dd') AS dt, DATE_FORMAT(rt, 'HH:mm') AS hm FROM bid;
-- q11: json
${SINK} SELECT bidder, COUNT(*) AS bids, MIN(`dateTime`) AS starts, MAX(`dateTime`) + 10000 AS ends FROM bid GROUP BY bidder, SESSION(rt, INTERVAL '10' SECOND);
-- q12: json
${SINK} SELECT bidder, COUNT(*) AS bids, TIMESTAMPDIFF(SECOND, TIMESTAMP '2026-01-01 00:00:00', window_start) * CAST(1000 AS BIGINT) + 1767225600000 AS starts,
    TIMESTAMPDIFF(SECOND, TIMESTAMP '2026-01-01 00:00:00', window_end) * CAST(1000 AS BIGINT) + 1767225600000 AS ends
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(rt), INTERVAL '10' SECOND)) GROUP BY bidder, window_start, window_end;
-- q13: json
${SINK} SELECT b.auction, b.bidder, b.price, b.`dateTime`, s.sideValue FROM bid b JOIN side s ON MOD(b.auction, 10000) = s.sideKey;
-- q14: json
${SINK} SELECT auction, bidder, price * 908 / 1000 AS price,
    CASE WHEN HOUR(rt) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(rt) <= 6 OR HOUR(rt) >= 20 THEN 'nightTime' ELSE 'otherTime' END AS part,
    `dateTime`, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', '')) AS cs
  FROM bid WHERE price * 908 / 1000 > 1000000 AND price * 908 / 1000 < 50000000;
-- q15: debezium-json
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '2s';
SET 'table.exec.mini-batch.size' = '50000';
${SINK} SELECT DATE_FORMAT(rt, 'yyyy-MM-dd') AS dt,
    COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS bids1,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2, COUNT(*) FILTER (WHERE price >= 1000000) AS bids3,
    COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders1,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS bidders2, COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS bidders3,
    COUNT(DISTINCT auction) AS auctions, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS auctions1,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS auctions2, COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS auctions3
  FROM bid GROUP BY DATE_FORMAT(rt, 'yyyy-MM-dd');
-- q16: debezium-json
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '2s';
SET 'table.exec.mini-batch.size' = '50000';
${SINK} SELECT channel, DATE_FORMAT(rt, 'yyyy-MM-dd') AS dt, MAX(DATE_FORMAT(rt, 'HH:mm')) AS hm,
    COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS bids1,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2, COUNT(*) FILTER (WHERE price >= 1000000) AS bids3,
    COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders1,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS bidders2, COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS bidders3,
    COUNT(DISTINCT auction) AS auctions, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS auctions1,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS auctions2, COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS auctions3
  FROM bid GROUP BY channel, DATE_FORMAT(rt, 'yyyy-MM-dd');
-- q17: debezium-json
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '2s';
SET 'table.exec.mini-batch.size' = '50000';
${SINK} SELECT auction, DATE_FORMAT(rt, 'yyyy-MM-dd') AS dt,
    COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS bids1,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2, COUNT(*) FILTER (WHERE price >= 1000000) AS bids3,
    MIN(price) AS lowest, MAX(price) AS highest, SUM(price) / COUNT(*) AS mean, SUM(price) AS total
  FROM bid GROUP BY auction, DATE_FORMAT(rt, 'yyyy-MM-dd');
-- q18: debezium-json
${SINK} SELECT auction, bidder, price, channel, url, `dateTime`, extra
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY `dateTime` DESC, extra) AS place FROM bid) WHERE place <= 1;
-- q19: debezium-json
${SINK} SELECT auction, bidder, price, channel, url, `dateTime`, extra
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, `dateTime`, extra) AS place FROM bid) WHERE place <= 10;
-- q20: json
${SINK} SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.`dateTime`, b.extra, a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime` AS opened, a.expires, a.seller, a.category, a.extra AS auctionExtra
  FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10;
-- q21: json
${SINK} SELECT auction, bidder, price, channel,
    CASE WHEN LOWER(channel) = 'apple' THEN '0' WHEN LOWER(channel) = 'google' THEN '1' WHEN LOWER(channel) = 'facebook' THEN '2' WHEN LOWER(channel) = 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channelId
  FROM bid WHERE LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu') OR REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) IS NOT NULL;
-- q22: json
${SINK} SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3) AS dir1, SPLIT_INDEX(url, '/', 4) AS dir2, SPLIT_INDEX(url, '/', 5) AS dir3 FROM bid;
