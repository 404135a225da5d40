-- The cases of the suite "wide". k has 1,000 values, many has one for every two rows, and hot is nearly always the same.
CREATE STREAM s (ts BIGINT, id BIGINT, k BIGINT, many VARCHAR, hot BIGINT, v BIGINT, x DOUBLE, d DECIMAL(10,2), t VARCHAR, at TIMESTAMP, j JSON)
  FROM '${DATA}/events.jsonl' TIMESTAMP BY ts;

-- json-in: the floor: read and count
SELECT COUNT(*) FROM s [TUMBLE 1 SECOND];
-- json-out: all columns out
SELECT * FROM s;
-- inferred: no declaration
SELECT * FROM '${DATA}/events.jsonl';
-- csv-in: read CSV
SELECT k, x, t FROM '${DATA}/events.csv';
-- csv-out: write CSV
INSERT INTO '${OUT}/out.csv' SELECT * FROM s;
-- gzip-in: read gzip
SELECT k, x, t FROM '${DATA}/events.jsonl.gz';
-- gzip-out: write gzip
INSERT INTO '${OUT}/out.jsonl.gz' SELECT * FROM s;
-- zstd-in: read zstd
SELECT k, x, t FROM '${DATA}/events.jsonl.zst';
-- zstd-out: write zstd
INSERT INTO '${OUT}/out.jsonl.zst' SELECT * FROM s;
-- topic: through the embedded broker
INSERT INTO 'topic://t' SELECT id, k, x, t FROM s; SELECT * FROM 'topic://t';
-- selector: a selector on a file
SELECT id FROM '${DATA}/events.jsonl' WITH (selector = "k < 500 AND t LIKE '%Site-1%'");
-- long-strings: a twentieth of the rows, with keys of 4 kB
SELECT t, COUNT(*) FROM '${DATA}/long.jsonl' TIMESTAMP BY ts [TUMBLE 10 SECONDS] GROUP BY t;
-- columns: a twentieth of the rows, with 200 columns
SELECT * FROM '${DATA}/columns.jsonl' TIMESTAMP BY ts [ROWS 10];
-- jittered: out of order within the lateness
SELECT k, SUM(x) FROM '${DATA}/jittered.jsonl' TIMESTAMP BY ts LATENESS 1 SECOND [TUMBLE 10 SECONDS] GROUP BY k;
-- shuffled: in no order at all
SELECT k, SUM(x) FROM '${DATA}/shuffled.jsonl' TIMESTAMP BY ts [TUMBLE 10 SECONDS] GROUP BY k;
-- numbers: arithmetic and mathematics
SELECT ROUND(SQRT(x) * LN(x + 1) + POWER(v, 2) / 3, 2), MOD(v * 7, 11), ABS(v - 500) FROM s;
-- decimals: exact arithmetic
SELECT d * 1.19 + 0.05, ROUND(d / 3, 2), CAST(x AS DECIMAL(12,3)) FROM s;
-- text: functions of text
SELECT UPPER(t), SUBSTRING(t, 7, 4) || many, REPLACE(t, 'Site', 'Shop'), LENGTH(t) FROM s WHERE t LIKE '%Site-1%' OR v > 100;
-- regexps: regular expressions
SELECT REGEXP_EXTRACT(t, 'Site-([0-9]+)', 1), REGEXP_REPLACE(t, '[0-9]+', '#') FROM s WHERE REGEXP_LIKE(t, '^Order [1-8]');
-- dates: functions of time
SELECT DATE_TRUNC('week', at), TO_CHAR(at, 'YYYY-MM-DD HH24:MI'), DATE_PART('hour', at, 'Europe/Berlin'), ADD_MONTHS(at, 1) FROM s;
-- casts: conversions
SELECT CAST(x AS VARCHAR), CAST(CAST(v AS VARCHAR) AS BIGINT), TRY_CAST(t AS DOUBLE), TO_CHAR(x, '9,990.00') FROM s;
-- hashes: digests
SELECT MD5(t), SHA256(many) FROM s;
-- nested: JSON paths
SELECT j.os, j.items[1], JSON_ARRAY_LENGTH(j.items) FROM s;
-- unnest: three rows from each
SELECT id, item FROM s, UNNEST(j.items) AS u (item);
-- range: a result for every row
SELECT k, SUM(x), MAX(v) FROM s [RANGE 1 MINUTE] GROUP BY k;
-- range-many: many keys
SELECT many, SUM(x), MAX(v) FROM s [RANGE 1 HOUR] GROUP BY many;
-- range-hot: one hot key
SELECT hot, SUM(x), MAX(v) FROM s [RANGE 1 HOUR] GROUP BY hot;
-- slide: a long window with a short slide
SELECT k, AVG(x), STDDEV(x) FROM s [RANGE 1 HOUR SLIDE 10 SECONDS] GROUP BY k;
-- hop: overlapping windows
SELECT k, MIN(x), COUNT(DISTINCT v) FROM s [HOP 1 MINUTE SLIDE 10 SECONDS] GROUP BY k;
-- session: many sessions
SELECT many, COUNT(*) FROM s [SESSION 1 MINUTE PARTITION BY many] GROUP BY many;
-- session-hot: one session that never ends
SELECT hot, COUNT(*) FROM s [SESSION 1 MINUTE PARTITION BY hot] GROUP BY hot;
-- rows: the last rows of each key
SELECT k, AVG(x) FROM s [PARTITION BY k ROWS 100] GROUP BY k;
-- range-on: a window over a value
SELECT SUM(v) FROM s [RANGE 100000 ON id];
-- median: aggregates that keep their values
SELECT MEDIAN(x), PERCENTILE_DISC(0.99) WITHIN GROUP (ORDER BY x) FROM s [RANGE 1 HOUR];
-- distinct: distinct rows
ISTREAM(SELECT DISTINCT many FROM s [RANGE 1 HOUR]);
-- except: a set operation
SELECT k FROM s [RANGE 1 SECOND] EXCEPT SELECT v FROM s [RANGE 500 MS];
-- top: the top ten of a long window
SELECT id, x FROM s [RANGE 1 HOUR] ORDER BY x DESC LIMIT 10;
-- top-keys: the top three of each key
SELECT k, id, x FROM s PARTITION BY k ORDER BY x DESC LIMIT 3;
-- over: running values
SELECT SUM(x) OVER (PARTITION BY k RANGE INTERVAL '1' HOUR PRECEDING), LAG(v) OVER (PARTITION BY many) FROM s;
-- join: two long windows
ISTREAM(SELECT a.id, b.id FROM s [RANGE 1 HOUR] AS a JOIN s [RANGE 1 HOUR] AS b ON a.many = b.many);
-- join-hot: a hot key that meets few rows
ISTREAM(SELECT a.id, b.id FROM s [RANGE 1 HOUR] AS a JOIN s [NOW] AS b ON a.hot = b.id);
-- outer-join: an outer join
SELECT a.id, b.id FROM s [RANGE 1 SECOND] AS a LEFT JOIN s [RANGE 1 SECOND] AS b ON a.k = b.v;
-- lookup: a large table
CREATE TABLE known (many VARCHAR PRIMARY KEY, x DOUBLE) FROM '${DATA}/jittered.jsonl'; SELECT s.id, known.x FROM s JOIN known ON s.many = known.many;
-- subquery: a correlated subquery
ISTREAM(SELECT id FROM s [NOW] AS a WHERE x > (SELECT AVG(x) FROM s [RANGE 1 MINUTE] AS b WHERE b.k = a.k));
-- exists: an anti-join
ISTREAM(SELECT id FROM s [NOW] AS a WHERE NOT EXISTS (SELECT * FROM s [RANGE 1 HOUR] AS b WHERE b.many = a.t));
-- eql: RETAIN with OUTPUT
SELECT k, SUM(v) FROM s RETAIN 10000 EVENTS GROUP BY k OUTPUT LAST EVERY 10 SECONDS;
-- unique: the newest for many values
SELECT COUNT(*) FROM s RETAIN 1 HOUR WITH UNIQUE many;
-- recognize: a pattern for many keys
SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY many MEASURES b.id AS id PATTERN (a b+) WITHIN 10 MINUTES DEFINE b AS x > PREV(x)) AS m;
-- recognize-sum: a pattern with an aggregate
SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES SUM(a.v) AS total PATTERN (a+ b) DEFINE a AS SUM(a.v) < 5000, b AS v > 900) AS m;
-- matching: an absence
SELECT a.id MATCHING EVERY a := s FOLLOWED BY (NOT s(many = a.many)) WITHIN 1 MINUTE;
-- queries: 1,000 or 10,000 filters
ONCE PER 200 ROWS SELECT id FROM s WHERE many = 'key-#';
-- windows: 100 or 1,000 windowed queries
ONCE PER 2000 ROWS SELECT SUM(x * v) / SUM(v + 1) FROM s [RANGE 1 MINUTE] WHERE many = 'key-#';
-- inserts: 10,000 or 100,000 statements
CREATE STREAM typed (id BIGINT, t VARCHAR); SELECT COUNT(*) FROM typed [RANGE 1 SECOND];
ONCE PER 20 ROWS AT # INSERT INTO typed VALUES (#, 'row #');
-- updates: 1,000 or 10,000 of a table
CREATE TABLE rates (id BIGINT PRIMARY KEY, rate BIGINT); SELECT SUM(rate) FROM rates;
ONCE PER 200 ROWS AT # INSERT INTO rates VALUES (#, 1); UPDATE rates SET rate = 2 WHERE id = #;
