-- The queries of kafka.cql in Flink SQL.
SET 'execution.checkpointing.interval' = '1s';
SET 'execution.checkpointing.dir' = 'file://${STATE}';
CREATE TABLE bid (auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, rt AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR rt AS rt - INTERVAL '0.001' SECOND)
  WITH ('connector' = 'kafka', 'topic' = '${INPUT}-bids', 'properties.bootstrap.servers' = '${BROKER}', 'format' = 'json',
    'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset', 'properties.max.poll.records' = '10000');
CREATE TABLE auction (id BIGINT, seller BIGINT, category BIGINT, `dateTime` BIGINT, rt AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR rt AS rt - INTERVAL '0.001' SECOND)
  WITH ('connector' = 'kafka', 'topic' = '${INPUT}-auctions', 'properties.bootstrap.servers' = '${BROKER}', 'format' = 'json',
    'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset', 'properties.max.poll.records' = '10000');

-- filter: a third of the bids
SELECT auction, bidder, price, `dateTime` FROM bid WHERE price > 1000000;
-- window: totals for each auction
SELECT auction, TIMESTAMPDIFF(SECOND, TIMESTAMP '2026-01-01 00:00:00', window_end) * CAST(1000 AS BIGINT) + 1767225600000 AS ends, COUNT(*) AS bids, SUM(price) AS total
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(rt), INTERVAL '10' SECOND)) GROUP BY auction, window_start, window_end HAVING SUM(price) > 0;
-- join: each bid with its auction of the last 10 seconds
SELECT b.auction, b.bidder, b.price, b.`dateTime`, a.seller, a.category FROM bid b JOIN auction a ON b.auction = a.id AND a.rt BETWEEN b.rt - INTERVAL '9.999' SECOND AND b.rt;
