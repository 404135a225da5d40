-- Columns of a match, aggregates over matches, absences, and rounds that fail across a long gap.
CREATE STREAM beats (host VARCHAR);
CREATE STREAM stops (host VARCHAR);

CREATE QUERY bundled AS SELECT * MATCHING b := beats FOLLOWED BY stops(host = b.host) AND NOT beats(host = 'never');
CREATE QUERY gap AS
  SELECT b.ELEMENT_TIME - a.ELEMENT_TIME AS gap, ELEMENT_TIME AS seen MATCHING a := beats FOLLOWED BY b := beats(host = a.host);
CREATE QUERY per_host AS SELECT b.host, COUNT(*) AS beats MATCHING EVERY b := beats GROUP BY b.host;
CREATE QUERY silent AS
  SELECT b.host MATCHING EVERY b := beats FOLLOWED BY (NOT beats(host = b.host) AND NOT stops(host = b.host)) WITHIN 5 SECONDS;
CREATE QUERY until_neither AS SELECT b.host MATCHING EVERY b := beats AND (NOT stops AND NOT beats(host = 'y'));
CREATE QUERY until_both AS SELECT b.host MATCHING EVERY b := beats AND (NOT stops OR NOT beats(host = 'y'));
CREATE QUERY at_once AS SELECT b.host MATCHING b := beats(host = 'y') FOLLOWED BY NOT stops;
CREATE QUERY quick AS SELECT b.host MATCHING EVERY ((b := beats FOLLOWED BY stops) WITHIN 1 NANOSECOND);

AT 1000 INSERT INTO beats VALUES ('x'), ('y');
AT 3000 INSERT INTO beats VALUES ('x');
AT 4000 INSERT INTO stops VALUES ('y');
AT 86400000 INSERT INTO beats VALUES ('z');
INSERT INTO stops VALUES ('x');
