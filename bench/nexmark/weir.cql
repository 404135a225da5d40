-- The Nexmark queries. Times are epoch milliseconds and means are whole numbers, so that results can be compared exactly.
-- Flink has mini-batches of 50,000 rows in q4, q6 and q15 to q17. Here the last three have a slide of as many events, and q4 and q6 give every change.
CREATE STREAM person (id BIGINT, name VARCHAR, emailAddress VARCHAR, creditCard VARCHAR, city VARCHAR, state VARCHAR, dateTime BIGINT, extra VARCHAR)
  FROM '${DATA}/person.jsonl' TIMESTAMP BY dateTime LATENESS 0 SECONDS;
CREATE STREAM auction (id BIGINT, itemName VARCHAR, description VARCHAR, initialBid BIGINT, reserve BIGINT, dateTime BIGINT, expires BIGINT, seller BIGINT, category BIGINT, extra VARCHAR)
  FROM '${DATA}/auction.jsonl' TIMESTAMP BY dateTime LATENESS 0 SECONDS;
CREATE STREAM bid (auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, dateTime BIGINT, extra VARCHAR)
  FROM '${DATA}/bid.jsonl' TIMESTAMP BY dateTime LATENESS 0 SECONDS;
CREATE TABLE side (sideKey BIGINT PRIMARY KEY, sideValue VARCHAR) FROM '${DATA}/side.jsonl';
CREATE VIEW winning AS SELECT a.id, a.category, a.seller, a.expires, MAX(b.price) AS price
  FROM auction AS a JOIN bid AS b ON a.id = b.auction WHERE b.dateTime BETWEEN a.dateTime AND a.expires GROUP BY a.id, a.category, a.seller, a.expires;

-- q0: pass through
SELECT auction, bidder, price, dateTime, extra FROM bid;
-- q1: convert a currency
SELECT auction, bidder, price * 908 / 1000 AS price, dateTime, extra FROM bid;
-- q2: select
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;
-- q3: local items
SELECT p.name, p.city, p.state, a.id FROM auction AS a JOIN person AS p ON a.seller = p.id WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
-- q4: mean price of a category
SELECT category, SUM(price) / COUNT(*) AS mean FROM winning GROUP BY category;
-- q5: hot items
CREATE VIEW counts AS SELECT auction, window_end AS ends, COUNT(*) AS bids FROM bid [HOP 10 SECONDS SLIDE 2 SECONDS] GROUP BY auction;
SELECT c.auction, EPOCH_MS(c.ends) AS ends, c.bids FROM counts AS c JOIN (SELECT ends, MAX(bids) AS most FROM counts GROUP BY ends) AS m ON c.ends = m.ends AND c.bids >= m.most;
-- q6: mean price of a seller's last ten
SELECT seller, SUM(price) / COUNT(*) AS mean FROM (SELECT seller, expires, id, price FROM winning PARTITION BY seller ORDER BY expires DESC, id LIMIT 10) AS w GROUP BY seller;
-- q7: highest bid
SELECT b.auction, b.price, b.bidder, b.dateTime, b.extra FROM bid [TUMBLE 10 SECONDS] AS b JOIN (SELECT MAX(price) AS most FROM bid [TUMBLE 10 SECONDS]) AS m ON b.price = m.most;
-- q8: new users
SELECT p.id, p.name, EPOCH_MS(p.starts) AS starts FROM (SELECT id, name, window_start AS starts FROM person [TUMBLE 10 SECONDS] GROUP BY id, name) AS p
  JOIN (SELECT seller FROM auction [TUMBLE 10 SECONDS] GROUP BY seller) AS a ON p.id = a.seller;
-- q9: winning bids (keys: 1)
SELECT a.id, a.itemName, a.description, a.initialBid, a.reserve, a.dateTime, a.expires, a.seller, a.category, a.extra, b.bidder, b.price, b.dateTime AS bidTime, b.extra AS bidExtra
  FROM auction AS a JOIN bid AS b ON a.id = b.auction WHERE b.dateTime BETWEEN a.dateTime AND a.expires PARTITION BY a.id ORDER BY b.price DESC, b.dateTime, b.extra LIMIT 1;
-- q10: log with the day and minute
SELECT auction, bidder, price, dateTime, extra, TO_CHAR(ELEMENT_TIME, 'YYYY-MM-DD') AS dt, TO_CHAR(ELEMENT_TIME, 'HH24:MI') AS hm FROM bid;
-- q11: user sessions
SELECT bidder, COUNT(*) AS bids, EPOCH_MS(window_start) AS starts, EPOCH_MS(window_end) AS ends FROM bid [SESSION 10000500 MICROSECONDS PARTITION BY bidder] GROUP BY bidder;
-- q12: bids of a user in a window
SELECT bidder, COUNT(*) AS bids, EPOCH_MS(window_start) AS starts, EPOCH_MS(window_end) AS ends FROM bid [TUMBLE 10 SECONDS] GROUP BY bidder;
-- q13: join with a side input
SELECT b.auction, b.bidder, b.price, b.dateTime, s.sideValue FROM bid AS b JOIN side AS s ON MOD(b.auction, 10000) = s.sideKey;
-- q14: calculate
SELECT auction, bidder, price * 908 / 1000 AS price,
    CASE WHEN HOUR(ELEMENT_TIME) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(ELEMENT_TIME) <= 6 OR HOUR(ELEMENT_TIME) >= 20 THEN 'nightTime' ELSE 'otherTime' END AS part,
    dateTime, extra, LENGTH(extra) - LENGTH(REPLACE(extra, 'c', '')) AS cs
  FROM bid WHERE price * 908 / 1000 > 1000000 AND price * 908 / 1000 < 50000000;
-- q15: statistics of a day (keys: 1)
ISTREAM(SELECT TO_CHAR(TO_TIMESTAMP(dateTime, 'ms'), 'YYYY-MM-DD') AS dt,
    COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS bids1, COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2, COUNT(*) FILTER (WHERE price >= 1000000) AS bids3,
    COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders1,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS bidders2, COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS bidders3,
    COUNT(DISTINCT auction) AS auctions, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS auctions1,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS auctions2, COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS auctions3
  FROM bid [RANGE UNBOUNDED SLIDE 5 SECONDS] GROUP BY 1);
-- q16: statistics of a channel (keys: 2)
ISTREAM(SELECT channel, TO_CHAR(TO_TIMESTAMP(dateTime, 'ms'), 'YYYY-MM-DD') AS dt, MAX(TO_CHAR(TO_TIMESTAMP(dateTime, 'ms'), 'HH24:MI')) AS hm,
    COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS bids1, COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2, COUNT(*) FILTER (WHERE price >= 1000000) AS bids3,
    COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders1,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS bidders2, COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS bidders3,
    COUNT(DISTINCT auction) AS auctions, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS auctions1,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS auctions2, COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS auctions3
  FROM bid [RANGE UNBOUNDED SLIDE 5 SECONDS] GROUP BY 1, 2);
-- q17: statistics of an auction (keys: 2)
ISTREAM(SELECT auction, TO_CHAR(TO_TIMESTAMP(dateTime, 'ms'), 'YYYY-MM-DD') AS dt,
    COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS bids1, COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2, COUNT(*) FILTER (WHERE price >= 1000000) AS bids3,
    MIN(price) AS lowest, MAX(price) AS highest, SUM(price) / COUNT(*) AS mean, SUM(price) AS total
  FROM bid [RANGE UNBOUNDED SLIDE 5 SECONDS] GROUP BY 1, 2);
-- q18: last bid (keys: 2)
SELECT * FROM bid PARTITION BY bidder, auction ORDER BY dateTime DESC, extra LIMIT 1;
-- q19: top ten prices
SELECT * FROM bid PARTITION BY auction ORDER BY price DESC, dateTime, extra LIMIT 10;
-- q20: expand bids with their auction
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.dateTime, b.extra, a.itemName, a.description, a.initialBid, a.reserve, a.dateTime AS opened, a.expires, a.seller, a.category, a.extra AS auctionExtra
  FROM bid AS b JOIN auction AS a ON b.auction = a.id WHERE a.category = 10;
-- q21: add a channel id
SELECT auction, bidder, price, channel,
    CASE WHEN LOWER(channel) = 'apple' THEN '0' WHEN LOWER(channel) = 'google' THEN '1' WHEN LOWER(channel) = 'facebook' THEN '2' WHEN LOWER(channel) = 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channelId
  FROM bid WHERE LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu') OR REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) IS NOT NULL;
-- q22: split a URL
SELECT auction, bidder, price, channel, SPLIT_PART(url, '/', 4) AS dir1, SPLIT_PART(url, '/', 5) AS dir2, SPLIT_PART(url, '/', 6) AS dir3 FROM bid;
