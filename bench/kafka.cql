-- Kafka to Kafka, exactly once. kafka.sql and java/Streams.java have the same queries.
CREATE STREAM bid (auction BIGINT, bidder BIGINT, price BIGINT, dateTime BIGINT)
  FROM 'kafka://${BROKER}/${INPUT}-bids' TIMESTAMP BY dateTime LATENESS 0 SECONDS WITH (stop = 'latest');
CREATE STREAM auction (id BIGINT, seller BIGINT, category BIGINT, dateTime BIGINT)
  FROM 'kafka://${BROKER}/${INPUT}-auctions' TIMESTAMP BY dateTime LATENESS 0 SECONDS WITH (stop = 'latest');

-- filter: a third of the bids
SELECT auction, bidder, price, dateTime FROM bid WHERE price > 1000000;
-- window: totals for each auction
SELECT auction, EPOCH_MS(window_end) AS ends, COUNT(*) AS bids, SUM(price) AS total FROM bid [TUMBLE 10 SECONDS] GROUP BY auction HAVING SUM(price) > 0;
-- join: each bid with its auction of the last 10 seconds
ISTREAM(SELECT b.auction, b.bidder, b.price, b.dateTime, a.seller, a.category FROM bid [NOW] AS b JOIN auction [RANGE 10 SECONDS] AS a ON b.auction = a.id);
