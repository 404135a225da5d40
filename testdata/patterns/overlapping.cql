-- Matches that share their last rows, with DISTINCT, and with a row that spoils only the matches that hold it.
-- status: 3
CREATE STREAM s (v BIGINT);
CREATE QUERY sums AS SELECT * FROM s MATCH_RECOGNIZE (
  MEASURES COUNT(*) AS n, COUNT(DISTINCT v) AS kinds, MIN(c.v) AS least, SUM(12 / c.v) AS total, LISTAGG(v, ' ') AS listed
  AFTER MATCH SKIP TO NEXT ROW PATTERN (a c* b) DEFINE c AS v < 9, b AS v = 9) AS m;
CREATE QUERY kinds AS SELECT * FROM s MATCH_RECOGNIZE (
  MEASURES LISTAGG(v, ' ') AS listed PATTERN (a+) DEFINE a AS COUNT(DISTINCT v) <= 2) AS m;
AT 1000 INSERT INTO s VALUES (1), (2), (0), (3), (3), (4), (9);
