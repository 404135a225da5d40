-- The folder "killed" holds this script's state and output, in format version 1, as a crash left them. Neither may change.
CREATE STREAM raw (ts BIGINT, k BIGINT, v BIGINT) FROM 'in.jsonl' TIMESTAMP BY ts LATENESS 1 SECOND;
CREATE TABLE names (k BIGINT PRIMARY KEY, name VARCHAR);
INSERT INTO names VALUES (0, 'zero'), (1, 'one'), (2, 'a name that is too long for a short key');
CREATE VIEW s AS SELECT ts, raw.k, v, name, v * 0.5 AS d, v / 3e0 AS f FROM raw LEFT JOIN names ON raw.k = names.k WHERE ts % 997 < 2;

INSERT INTO 'out.jsonl' SELECT name, COUNT(*) AS n, SUM(f) AS f, SUM(d) AS d, MIN(v) AS least, STDDEV(v) AS spread
  FROM s [HOP 30 SECONDS SLIDE 10 SECONDS] GROUP BY name;
INSERT INTO 'out.jsonl' SELECT COUNT(DISTINCT v) AS kinds, MEDIAN(v) AS middle, MAX(name) AS name, FIRST(v) AS oldest, AVG(v) AS mean
  FROM s [RANGE 20 SECONDS SLIDE 10 SECONDS];
INSERT INTO 'out.jsonl' SELECT k, COUNT(*) AS n FROM s [SESSION 4 SECONDS PARTITION BY k] GROUP BY k;
INSERT INTO 'out.jsonl' ISTREAM(SELECT a.ts, b.v FROM s [ROWS 2] AS a LEFT JOIN s [RANGE 5 SECONDS] AS b ON a.k = b.k AND a.v < b.v) DIFFERENCE USING (ts);
INSERT INTO 'out.jsonl' SELECT k, NOW() AS since FROM (SELECT k FROM s [RANGE 9000 ON ts] EXCEPT SELECT k FROM s [ROWS 9]);
INSERT INTO 'out.jsonl' SELECT v FROM s [RANGE 20 SECONDS] ORDER BY v DESC LIMIT 2;
INSERT INTO 'out.jsonl' SELECT SUM(v) OVER (PARTITION BY k RANGE 9 SECONDS PRECEDING) AS recent FROM s LIMIT 100;
INSERT INTO 'out.jsonl' SELECT k, SUM(v) AS total FROM s RETAIN ALL WITH 3 LARGEST v GROUP BY k OUTPUT LAST EVERY 10 SECONDS;
INSERT INTO 'out.jsonl' SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES a.ts AS peak, COUNT(down.v) AS falls
  PATTERN (a down+) DEFINE down AS v < PREV(v)) AS m;
INSERT INTO 'out.jsonl' SELECT a.ts MATCHING EVERY a := s(v > 80) FOLLOWED BY (NOT s(k = a.k)) WITHIN 3 SECONDS;
